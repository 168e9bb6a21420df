"""Information."""

from typing import ClassVar

import numpy as np
import pyarrow as pa
from pydantic import Field

from dprep.data import arrays
from dprep.data.groups import Groups
from dprep.data.types import Array, Kind, kind_of
from dprep.families.binwise import MOST_BINS
from dprep.learnt import refuse_unlearnt
from dprep.registry import register
from dprep.scope import Scope
from dprep.step import Analysis, SupervisedStep
from dprep.summaries.classes import Classes, information
from dprep.summaries.counts import Counts
from dprep.summaries.entropy import Stop, entropy_bins
from dprep.summary import Fit, ask, together


@register
class InformationGain(SupervisedStep, Analysis):
    """How many bits each column tells about the class.

    `entropy` is that of the class once the column is known, and `gain` is how much less that is
    than before. Both are over the rows that have the column and a class. A numeric column is first
    cut as `bin_entropy` cuts it, as R's FSelector does; cast it to text to take each value as a
    level. The target is as for `bin_entropy`.
    """

    max_bins: int | None = Field(
        None, ge=2, le=MOST_BINS, description="Cut numbers into so many bins, not by the MDL rule."
    )

    takes: ClassVar[tuple[Kind, ...]] = ("numeric", "categorical", "boolean")
    passes = 4
    examples = ({}, {"columns": ["temp", "city"], "max_bins": 2})

    def fit(self, scope: Scope) -> Fit[pa.Table]:
        target = self.target_in(scope)
        numeric = tuple(name for name in scope.columns if kind_of(scope.types[name]) == "numeric")
        others = [name for name in scope.columns if name not in numeric]
        first = ask(Classes(by=(target,)))
        first = entropy_bins(numeric, target, Stop(self.max_bins)) if numeric else first
        bins, *levels = yield from together(first, *(_by_level(name, target) for name in others))
        found = dict(zip(others, levels, strict=True))
        for j, name in enumerate(numeric):
            found[name] = bins[j].counts.sum(axis=0), information(bins[j].counts).sum()
        if isinstance(self.columns, tuple):
            refuse_unlearnt([name for name in scope.columns if not found[name][0].any()])
        in_order = [found[name] for name in scope.columns]
        rows, before, after = np.transpose(
            [(each.sum(), information(each), left) for each, left in in_order]
        )
        per_row = np.where(rows > 0, rows * np.log(2), np.nan)
        gain = np.maximum(before - after, 0) / per_row
        return arrays.table({"column": scope.columns, "entropy": after / per_row, "gain": gain})


def _by_level(name: str, target: str) -> Fit[tuple[Array, float]]:
    """The count of each class, and the information that is left within the levels."""
    keys, rows = yield Counts(by=(name, target))
    known = np.flatnonzero(~np.logical_or(*map(arrays.missing_in, keys.values)))
    level, label = (Groups.of_arrays((name,), [each]).codes for each in keys.take(known).values)
    rows = rows[known]
    return np.bincount(label, rows), (rows * np.log(np.bincount(level, rows)[level] / rows)).sum()
