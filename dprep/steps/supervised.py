"""Discretisation by class."""

from typing import Self

import numpy as np
from pydantic import Field, model_validator
lazy from scipy.special import chdtri

from dprep.data.types import Floats, Names
from dprep.families.binwise import MOST_BINS, BinStep, Edges, midpoints, quantile_cuts
from dprep.kernels.cuts import chimerge
from dprep.registry import register
from dprep.scope import Scope
from dprep.step import SupervisedStep
from dprep.summaries.classes import Classes
from dprep.summaries.entropy import Stop, entropy_bins
from dprep.summaries.intervals import Distinct, Intervals, Opening, Ranges, count_type
from dprep.summaries.narrowing import ordered_bits
from dprep.summary import Fit, ask, together


def _cuts(name: str, bins: Intervals) -> Floats | None:
    return midpoints(name, *bins.around(np.arange(1, len(bins.low)))) if len(bins.low) else None


@register
class BinEntropy(SupervisedStep, BinStep):
    """Cut where the classes are told apart best, and again in each side.

    Each cut is the midpoint, among those of all neighbouring distinct values, that leaves the least
    entropy; of equally good ones, the lowest. By default a cut must pass Fayyad and Irani's MDL
    rule, as in R's `mdlp`. With `max_bins` or `max_info`, the cut that lowers the column's entropy
    most is made next, until either limit is reached or no cut gains anything. `max_info` alone may
    take up to 1,000 bins, and needing more is an error.

    Rows with no class are not learnt from. The target may have up to 2,000 classes, of any type;
    one with fractions, or whole numbers that are mostly distinct, is refused as continuous. Small
    tables take two passes, and large ones a few more.
    """

    max_bins: int | None = Field(None, ge=1, le=MOST_BINS, description="Stop at so many bins.")
    max_info: float | None = Field(
        None, ge=0, description="Stop once the class entropy within the bins is down to these bits."
    )

    passes = 4
    examples = ({}, {"columns": ["temp", "wind"], "max_bins": 4, "labels": True})

    def fit(self, scope: Scope) -> Fit[Edges]:
        stop = Stop(self.max_bins, self.max_info)
        bins = yield from entropy_bins(scope.columns, self.target_in(scope), stop)
        asked = self.max_bins if self.max_info is None else None
        return Edges.of(list(map(_cuts, scope.columns, bins, strict=True)), asked or 0)


@register
class BinChiMerge(SupervisedStep, BinStep):
    """Merge neighbouring intervals for as long as their classes do not differ significantly.

    Kerber's ChiMerge: the pair with the lowest chi-square, the leftmost of equals, is merged until
    every pair is above the critical value for `alpha`, with one degree of freedom less than there
    are classes. A class that a pair lacks adds nothing (R's `chiM` adds 0.0001 to each count).
    Cuts are midpoints between neighbouring values. The target is as for `bin_entropy`.

    The intervals to start from must fit in 256 MB, at 16 bytes each and 4 for each class, over all
    columns. On many rows chance alone leaves many bins: lower `alpha`, or set `max_bins`.
    """

    alpha: float = Field(0.05, gt=0, lt=1, description="The level of significance.")
    max_bins: int | None = Field(None, ge=1, description="Merge on while there are more bins.")
    min_bins: int = Field(1, ge=1, description="Stop on coming down to so many bins.")
    start_bins: int | None = Field(
        None, ge=2, le=MOST_BINS, description="Start from quantile bins, not every distinct value."
    )

    passes = 2
    examples = ({}, {"columns": ["temp"], "alpha": 0.01, "start_bins": 20, "max_bins": 3})

    @model_validator(mode="after")
    def _limits_agree(self) -> Self:
        if self.min_bins > (self.max_bins or self.min_bins):
            raise ValueError("min_bins is above max_bins")
        return self

    def fit(self, scope: Scope) -> Fit[Edges]:
        start = self._quantile_bins if self.start_bins else self._distinct_values
        found = yield from start(scope.columns, Classes(by=(self.target_in(scope),)))
        return Edges.of(
            list(map(_cuts, scope.columns, map(self._merged, found), strict=True)), self.min_bins
        )

    def _distinct_values(self, columns: Names, target: Classes) -> Fit[list[Intervals]]:
        classes, rows = yield target
        found: list[Intervals] = yield Distinct(columns, classes=classes, rows=int(rows.sum()))
        return found

    def _quantile_bins(self, columns: Names, target: Classes) -> Fit[list[Intervals]]:
        fits = ask(target), quantile_cuts(columns, self.start_bins or 0)
        (classes, rows), cuts = yield from together(*fits)
        bins = [Intervals.starting(ordered_bits(np.zeros(0) if c is None else c) + 1) for c in cuts]
        ranges = [Ranges.of(each, np.ones_like(each.low)) for each in bins]
        seen, found = (yield Opening(columns, classes=classes, ranges=ranges)), []
        for each, opened, cells in zip(bins, ranges, seen, strict=True):
            filled = opened.filled(cells, len(classes), count_type(rows.sum()))
            codes = np.searchsorted(each.low, filled.low, "right")
            found.append(filled.joined(np.diff(codes, prepend=0) > 0))
        return found

    def _merged(self, intervals: Intervals) -> Intervals:
        count, classes = intervals.counts.shape
        limits = chdtri(classes - 1, self.alpha), self.min_bins, self.max_bins or count
        return intervals.joined(chimerge(intervals.counts.astype(float), *limits) > 0)
