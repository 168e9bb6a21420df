"""Redundant columns."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa
from pydantic import Field

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.types import Floats, Kind, Names, kind_of
from dprep.errors import counted, listed
from dprep.learnt import Learnt
from dprep.registry import register
from dprep.scope import Effect, Scope
from dprep.step import SelectingStep
from dprep.summaries.contingency import Contingency, PairCounts
from dprep.summaries.pairwise import pairwise
from dprep.summary import Fit, together


@dataclass(frozen=True, eq=False)
class Redundant(Learnt):
    """Columns to drop, by position, each with the earlier one most like it; -1 for a constant."""

    dropped: list[int]
    like: list[int]
    strength: Floats
    empty: list[int]
    uncompared: list[int]

    def table(self, columns: Names) -> pa.Table:
        return arrays.table(
            {
                "dropped": [columns[j] for j in self.dropped],
                "because": ["constant" if i < 0 else f"like {columns[i]}" for i in self.like],
                "strength": self.strength,
            }
        )

    def unlearnt(self) -> list[int]:
        return self.empty

    def notes(self, columns: Names) -> list[str]:
        dropped, wide = ([columns[j] for j in each] for each in (self.dropped, self.uncompared))
        notes = [f"dropped {counted(len(dropped), 'column')}: {listed(dropped)}"] * bool(dropped)
        return notes + [f"too many values to compare in {listed(wide)}"] * bool(wide)


@register
class DropRedundant(SelectingStep):
    """Drop constant columns, and the later of each two that go together too closely.

    Numbers are compared by the size of Pearson's correlation, and categories and booleans by
    Cramér's V, over the rows in which both have a value. The later goes even if the earlier does.

    A pair is passed over if it shares fewer than 3 rows, or under half of the later column's. So is
    a category with a new value in most rows, such as a name, which would seem to explain any other;
    it is compared only with those that have just as many values.
    """

    threshold: float = Field(0.95, ge=0, le=1, description="Drop above this; 1 for constants only.")
    max_levels: int = Field(1000, ge=2, description="Keep categories with more, uncompared.")

    takes: ClassVar[tuple[Kind, ...]] = ("numeric", "categorical", "boolean")
    keeps_units = True
    examples = ({"threshold": 0.8},)

    def effect(self, scope: Scope, learnt: Redundant | None) -> Effect:
        if learnt is None:
            return Effect(pending=("",))
        return Effect(drops=tuple(scope.columns[j] for j in learnt.dropped))

    def fit(self, scope: Scope) -> Fit[Redundant]:
        names = scope.columns
        numeric = np.array([kind_of(scope.types[name]) == "numeric" for name in names])
        measures = {_of_numbers: np.flatnonzero(numeric), self._of_levels: np.flatnonzero(~numeric)}
        kinds = {measure: at for measure, at in measures.items() if len(at)}
        fits = (measure(tuple(names[j] for j in at)) for measure, at in kinds.items())
        rows, strength = np.zeros((2, len(names), len(names)))
        for at, found in zip(kinds.values(), (yield from together(*fits)), strict=True):
            rows[np.ix_(at, at)], strength[np.ix_(at, at)] = found
        count = rows.diagonal()
        constant = (count > 0) & np.isnan(strength.diagonal())
        strength = np.triu(
            np.where(rows >= np.maximum(count / 2, 3), np.nan_to_num(strength), 0), 1
        )
        dropped = np.flatnonzero(constant | (strength.max(axis=0) > self.threshold))
        return Redundant(
            dropped.tolist(),
            np.where(constant, -1, strength.argmax(axis=0))[dropped].tolist(),
            np.where(constant, np.nan, strength.max(axis=0))[dropped],
            np.flatnonzero(count == 0).tolist(),
            np.flatnonzero(np.isnan(count)).tolist(),
        )

    def _of_levels(self, names: Names) -> Fit[tuple[Floats, Floats]]:
        """As `_of_numbers`, with NaN rows for a column that was given up."""
        rows, strength = np.full((2, len(names), len(names)), np.nan)
        for pair, cells in (yield PairCounts(names, self.max_levels)).items():
            at = names.index(pair[0]), names.index(pair[-1])
            if len(pair) == 1:
                present = cells.rows[~arrays.missing_in(cells.keys.values[0])]
                rows[at], strength[at] = present.sum(), 1 if len(present) > 1 else np.nan
                continue
            table = Contingency.of(cells)
            rows[at], _, _, cramers_v = table.chi_square()
            levels = {len(table.left.rows), len(table.right.rows)}
            strength[at] = cramers_v if len(levels) == 1 or max(levels) <= rows[at] / 2 else 0
        return rows, strength

    def apply(self, block: Block, scope: Scope, prepared: Redundant) -> Block:
        dropped = {scope.columns[j] for j in prepared.dropped}
        return block.only(name for name in block.columns if name not in dropped)


def _of_numbers(names: Names) -> Fit[tuple[Floats, Floats]]:
    """The rows that each two columns share, and how alike they are: NaN for a constant."""
    pairs = yield from pairwise(names)
    return pairs.rows[0], np.abs(pairs.correlation()[0])
