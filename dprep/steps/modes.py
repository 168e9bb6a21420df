"""Missing values: the commonest value."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.columns import as_column, filled
from dprep.data.groups import Keys
from dprep.data.types import Names, plain
from dprep.families.columnwise import By, ColumnStep
from dprep.learnt import Learnt, per_group_table
from dprep.registry import register
from dprep.scope import Scope
from dprep.summaries.counts import Counts
from dprep.summaries.frequencies import modes
from dprep.summary import Fit, ask, together


@dataclass(frozen=True, eq=False)
class Modes(Learnt):
    """For each column, a value per group and then the overall one; null if there is none."""

    groups: Keys
    values: list[pa.Array]

    def unlearnt(self) -> list[int]:
        return [j for j, values in enumerate(self.values) if values.null_count]

    def table(self, columns: Names) -> pa.Table:
        count = len(self.values[0])
        by_group = np.arange(len(columns) * count).reshape(-1, count).T.ravel()
        texts = arrays.take(pa.concat_arrays([v.cast(pa.string()) for v in self.values]), by_group)
        return per_group_table(self.groups, {"column": columns}, {"value": texts}, overall=True)


@register
class ImputeMode(ColumnStep):
    """Fill each gap with its column's commonest value; the smallest, if several tie.

    Columns keep their type. The counts are exact for any number of distinct values.
    """

    by: By = ()

    takes = ("numeric", "categorical", "boolean", "temporal")
    keeps_units = True
    examples = ({"columns": ["city", "visits", "sunny"]}, {"by": "sensor"})

    def output_type(self, type_: pa.DataType) -> pa.DataType:
        if pa.types.is_dictionary(type_):  # new data may need room for one more level
            return pa.dictionary(pa.int32(), type_.value_type, type_.ordered)
        return type_

    def completes(self, name: str, scope: Scope) -> bool:
        return True

    def fit(self, scope: Scope) -> Fit[Modes]:
        levels = dict.fromkeys([self.by, ()])
        fits = (modes(name, by) for name in scope.columns for by in levels)
        (groups, _), *found = yield from together(ask(Counts(by=self.by)), *fits)
        values = []
        for j, name in enumerate(scope.columns):
            own, overall = found[j * len(levels)].keys, found[(j + 1) * len(levels) - 1].keys
            options = pa.concat_arrays([own.values[-1], overall.values[-1]])
            places = np.full(len(groups) + bool(self.by), len(own))
            if self.by:
                places[groups.find(Keys(self.by, own.values[:-1]))] = np.arange(len(own))
            chosen = arrays.take(options, places, places >= len(options))
            values.append(chosen.cast(plain(scope.types[name])))
        return Modes(groups, values)

    def apply(self, block: Block, scope: Scope, prepared: Modes) -> Block:
        codes, idle = prepared.groups.locate(block), prepared.unlearnt()
        results: dict[str, Any] = {}
        for j, name in block.among(scope.columns):
            column, gaps = block[name], block[name].missing()
            if j not in idle:
                values = prepared.values[j]
                fills = arrays.take(values, codes[gaps]) if gaps.any() else values[:0]
                column = as_column(filled(column, gaps, fills))
            results[self.output_name(name)] = column
        return block.write(results)
