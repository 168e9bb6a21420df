"""Integration: repeated rows."""

from functools import partial
from typing import Literal

import numpy as np
import pyarrow as pa
from pydantic import Field

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.hashing import hash_rows, spread_over
from dprep.data.matching import Index, comparable
from dprep.data.types import HIDDEN, Array, Ints, Names, Types, visible
from dprep.errors import JobError
from dprep.families.rebuilding import ROW, is_index
from dprep.movement import Exchange, Side
from dprep.parameters import Name
from dprep.registry import register
from dprep.scope import Effect, Made, NotYetError, Scope
from dprep.step import SelectingStep, Selection
from dprep.summaries.survey import survey
from dprep.summary import Fit

_HASH = HIDDEN + "hash"


@register
class DropDuplicates(SelectingStep):
    """Keep one of each set of rows that are equal, in the original row order.

    Values of any type are compared exactly, lists included. Missing equals missing, and -0.0 equals
    0.0. But with `columns`, rows in which all of those are missing are kept, since two people with
    no address are not one person. Whole rows include `passthrough` and the target, but no pandas
    index. After a `split`, each part is searched by itself, so drop duplicates before it.
    """

    columns: Selection | None = Field(
        None, description="Names, or {type, match, except}. Default: the whole row."
    )
    keep: Literal["first", "last", "none"] = Field(
        "first", description="Which of equal rows stays."
    )
    action: Literal["drop", "flag"] = Field(
        "drop", description="Drop the others, or mark them in a new boolean column."
    )
    missing: Literal["distinct", "equal"] = Field(
        "distinct", description="With columns: whether rows that lack all of them are duplicates."
    )
    into: Name = Field("duplicate", description="With flag: the name of the new column.")

    takes = None
    keeps_units = True
    examples = (
        {},
        {"columns": ["city", "visits"], "keep": "last"},
        {"columns": ["sensor", "visits", "sunny"], "keep": "none", "action": "flag"},
    )

    def select(self, scope: Scope) -> Names:
        if self.columns is not None:
            return super().select(scope)
        if scope.pending:
            raise NotYetError
        left_out = scope.gone.union(scope.part_columns)
        return tuple(n for n in visible(scope.types) if not (n in left_out or is_index(n)))

    def effect(self, scope: Scope, learnt: None) -> Effect:
        if not (keys := self._compared(scope)):
            raise JobError("there is no column to compare.")
        if self.action == "drop":
            return Effect(rows=keys)
        return Effect(adds={self.into: Made(pa.bool_(), keys, marker=True, complete=True)})

    def prepare(self, scope: Scope, learnt: None) -> Fit[Side[Block]]:
        keys = self._compared(scope) + scope.part
        types = {name: scope.types[name] for name in keys}
        buckets = (yield from survey(types)).buckets
        scatter = partial(self._scatter, self._compared(scope), types, buckets)
        side: Side[Block] = yield Exchange(
            keys, buckets, scatter, partial(self._judge, keys), "side"
        )
        return side

    def apply(self, block: Block, scope: Scope, prepared: Side[Block]) -> Block:
        stays = np.zeros(block.rows + 1, bool)
        stays[_numbers(prepared.of(block), ROW)] = True
        stays = stays[:-1] | self._exempt(self._compared(scope), block)
        block.tally["duplicates"] += block.rows - int(np.count_nonzero(stays))
        return block.filter(stays) if self.action == "drop" else block.write({self.into: ~stays})

    def _compared(self, scope: Scope) -> Names:
        """The whole row of new data may have other columns than were fitted."""
        return self.select(scope) if self.columns is None else scope.columns

    def _exempt(self, columns: Names, block: Block) -> Array:
        lacking = np.full(block.rows, self.columns is not None and self.missing == "distinct")
        for name in columns:
            lacking = lacking & block[name].missing() if lacking.any() else lacking
        return lacking

    def _scatter(
        self, columns: Names, types: Types, buckets: int, block: Block
    ) -> tuple[Block, Ints]:
        """One row for each key, so that no key can overfill its bucket."""
        values = {name: comparable(block[name], type_) for name, type_ in types.items()}
        marks = {_HASH: hash_rows(values.values()), ROW: np.arange(block.rows, dtype=np.int32)}
        rows = block.write(values | marks).filter(~self._exempt(columns, block))
        chosen, positions = self._chosen(tuple(types), rows)
        rows = (rows.take(chosen) if len(chosen) < rows.rows else rows).write({ROW: positions})
        return rows, spread_over(_numbers(rows, _HASH), buckets)

    def _judge(self, keys: Names, bucket: int, rows: Block) -> Block:
        """Each row's position in its block if it stays, and else -1."""
        chosen, positions = self._chosen(keys, rows)
        verdicts = np.full(rows.rows, -1, np.int32)
        verdicts[chosen] = positions
        return Block({}, rows.rows).write({ROW: verdicts})

    def _chosen(self, keys: Names, rows: Block) -> tuple[Ints, Array]:
        """The row that stands for each key, and its position at home, or -1 if it goes too."""
        index = Index.of([rows[name].arrow() for name in keys], _numbers(rows, _HASH))
        chosen, positions = index.distinct(), _numbers(rows, ROW)
        if self.keep == "none":
            positions = np.where(np.bincount(index.first, minlength=rows.rows) > 1, -1, positions)
        elif self.keep == "last":
            last = np.zeros(rows.rows, np.int64)
            np.maximum.at(last, index.first, np.arange(rows.rows))
            chosen = last[chosen]
        return chosen, positions[chosen]


def _numbers(rows: Block, name: str) -> Array:
    return arrays.to_numpy(rows[name].arrow())
