"""Outliers."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
from pydantic import Field
lazy from scipy.special import chdtri

from dprep.data.block import Block
from dprep.data.groups import Keys
from dprep.data.types import Flags, Floats, Names
from dprep.families.columnwise import QuantileRange
from dprep.families.outlying import MAD_SCALE, Bounds, BoundsStep, RowOutliers, no_spread
from dprep.kernels import quadratic
from dprep.learnt import Learnt, per_group_table
from dprep.registry import register
from dprep.scope import Scope
from dprep.summaries.complete import CompleteRows
from dprep.summaries.histogram import Binned, Lookup, even_edges, histogram
from dprep.summaries.moments import Moments
from dprep.summaries.normal import FLOOR, Normal
from dprep.summaries.quantiles import quantiles
from dprep.summary import Fit


@register
class OutliersZScore(BoundsStep):
    """Find values far from the mean, in standard deviations.

    Outliers inflate the standard deviation and so can hide each other; `outliers_mad` is not
    fooled.
    """

    threshold: float = Field(3, gt=0, description="How many standard deviations are usual.")
    ddof: int = Field(0, ge=0, description="Subtracted from n in the variance.")

    examples = ({}, {"columns": ["temp", "wind"], "by": "city", "threshold": 2, "action": "drop"})

    def fit(self, scope: Scope) -> Fit[Bounds]:
        moments = yield Moments(scope.columns, by=self.by)
        reach = self.threshold * moments.std(self.ddof)
        return Bounds.around(moments.groups, moments.mean - reach, moments.mean + reach, reach)


@register
class OutliersIQR(BoundsStep):
    """Find values beyond Tukey's fences, which stand some interquartile ranges off the quartiles.

    Where the two quartiles are equal, nothing is an outlier.
    """

    threshold: float = Field(1.5, ge=0, description="How many interquartile ranges are usual.")

    passes = 2
    examples = ({}, {"columns": ["wind", "visits"], "by": "city", "action": "clip"})

    def fit(self, scope: Scope) -> Fit[Bounds]:
        found = yield from quantiles(scope.columns, [0.25, 0.75], self.by)
        low, high = np.moveaxis(found.values, 2, 0)
        reach = self.threshold * (high - low)
        return Bounds.around(found.groups, low - reach, high + reach, high - low)


@register
class OutliersMAD(BoundsStep):
    """Find values far from the median, in median absolute deviations.

    The MAD is scaled by 1.4826, so that it estimates the standard deviation of normal data. Where
    it is 0, as when most values are equal, nothing is an outlier.
    """

    threshold: float = Field(3.5, gt=0, description="How many scaled MADs are usual.")

    passes = 4
    examples = ({}, {"columns": ["wind", "visits"], "by": "label", "action": "blank"})

    def fit(self, scope: Scope) -> Fit[Bounds]:
        median = (yield from quantiles(scope.columns, [0.5], self.by)).values[..., 0]
        found = yield from quantiles(scope.columns, [0.5], self.by, around=median)
        reach = self.threshold * MAD_SCALE * found.values[..., 0]
        return Bounds.around(found.groups, median - reach, median + reach, reach)


@register
class OutliersPercentile(BoundsStep):
    """Find values outside a range of quantiles. With `clip` this is winsorising.

    Where the two quantiles are equal, nothing is an outlier.
    """

    range: QuantileRange = (0.01, 0.99)

    passes = 2
    examples = ({}, {"range": [0, 0.9], "action": "clip", "suffix": "_capped"})

    def fit(self, scope: Scope) -> Fit[Bounds]:
        found = yield from quantiles(scope.columns, self.range, self.by)
        low, high = np.moveaxis(found.values, 2, 0)
        return Bounds.around(found.groups, low, high, high - low)


@dataclass(frozen=True, eq=False)
class RareBins(Binned):
    """Which bins are rare, and the nearest values of common bins on either side of each."""

    rare: Flags
    below: Floats
    above: Floats

    def notes(self, columns: Names) -> list[str]:
        return no_spread(self.groups, columns, np.count_nonzero(self.rare, axis=2) == 0)

    def table(self, columns: Names) -> pa.Table:
        values = {
            "low": self.above[..., 0],
            "high": self.below[..., -1],
            "rare_bins": self.rare[..., 1:-1].sum(axis=2),
        }
        return per_group_table(self.groups, {"column": columns}, values, overall=True)


@register
class OutliersHistogram(BoundsStep):
    """Find values in the rare bins of an equal-width histogram.

    The fullest bin is never rare. Infinities, and new values beyond the fitted range, are
    outliers. `clip` gives the nearest value that was seen in a bin that is not rare.
    """

    bins: int = Field(10, ge=2, le=100_000, description="How many bins.")
    threshold: float = Field(
        0.01, gt=0, lt=1, description="A bin is rare if it holds a smaller share of the values."
    )

    passes = 2
    examples = ({}, {"by": "label", "bins": 5, "threshold": 0.05, "action": "clip"})

    def fit(self, scope: Scope) -> Fit[RareBins]:
        moments = yield Moments(scope.columns, by=self.by, skip_infinite=True)
        low, high = moments.min[..., None], moments.max[..., None]
        inner = even_edges(moments.min, moments.max, self.bins)
        # Two more bins hold whatever lies outside the range.
        edges = np.concatenate([np.nextafter(low, -np.inf), inner, high], axis=2)
        bins = yield from histogram(scope.columns, moments.groups, edges)
        share = bins.rows / np.maximum(moments.count, 1)[..., None]
        share[..., [0, -1]] = 0
        rare = share < np.minimum(self.threshold, share.max(axis=2, keepdims=True))
        below = np.fmax.accumulate(np.where(rare, np.nan, bins.high), axis=2)
        above = np.fmin.accumulate(np.where(rare, np.nan, bins.low)[..., ::-1], axis=2)[..., ::-1]
        sides = np.fmin(below, above), np.fmax(below, above)  # at the ends, both are the one side
        return RareBins(moments.groups, edges, rare & (low != high), *sides)

    def usual(self, x: Floats, learnt: Lookup) -> tuple[Floats, Floats]:
        bins = learnt.bins(x)
        at = np.flatnonzero(learnt.pick("rare", bins))
        below, above = (learnt.take(at).pick(side, bins[at]) for side in ("below", "above"))
        nearest = np.full(len(x), np.nan)
        nearest[at] = np.where(x[at] - below <= above - x[at], below, above)
        return nearest, nearest


@dataclass(frozen=True, eq=False)
class Ellipsoid(Learnt):
    """A mean and covariance for each group. With `by`, one more at the end is for all rows."""

    groups: Keys
    mean: Floats
    covariance: Floats
    observed: Flags
    """For each column, whether it had anything to learn from."""
    limits: Floats
    """The greatest usual distance, for a row with 0, 1, 2... independent values."""

    @cached_property
    def normal(self) -> Normal:
        """The model, which keeps its precision matrices once they are worked out."""
        return Normal(self.mean, self.covariance)

    @cached_property
    def rank(self) -> Floats:
        """The number of directions in which each group varies."""
        constant = (self.normal.std == 0).sum(axis=1)
        return np.asarray((self.normal.spectrum[0] > FLOOR).sum(axis=1) - constant)

    def unlearnt(self) -> list[int]:
        return np.flatnonzero(~self.observed).tolist()

    def notes(self, columns: Names) -> list[str]:
        return no_spread(self.groups, columns, (self.normal.std == 0) & self.observed)

    def table(self, columns: Names) -> pa.Table:
        values = {"mean": self.mean, "std": self.normal.std}
        values = {name: np.where(self.observed, each, np.nan) for name, each in values.items()}
        return per_group_table(self.groups, {"column": columns}, values, overall=True)


@register
class OutliersMahalanobis(RowOutliers):
    """Find rows far from the mean, allowing for the columns' spreads and correlations.

    The mean and covariance (divisor n, as in scikit-learn) come from the rows without gaps. A
    group with no more such rows than columns gets the overall ones. A row with gaps is judged by
    the values that it has. Constant columns take no part, collinear ones count once, and a row
    that breaks their relation is an outlier. The flag is `outlier`; `clip` moves a row straight
    toward the mean, and `blank` blanks all its selected values.
    """

    alpha: float = Field(
        0.001, gt=0, lt=1, description="The share of normal data that would count as outliers."
    )
    threshold: float | None = Field(
        None, gt=0, description="The greatest usual distance, in place of the one from alpha."
    )

    examples = ({}, {"columns": ["temp", "humid"], "by": "city", "threshold": 2, "action": "clip"})

    def fit(self, scope: Scope) -> Fit[Ellipsoid]:
        width = len(scope.columns)
        # Moments refuse infinities, and tell of empty columns, which leave no row complete.
        moments, found = yield Moments(scope.columns), CompleteRows(scope.columns, by=self.by)
        observed = moments.count[-1] > 0
        used = np.flatnonzero(observed)
        if 0 < len(used) < width:
            found = yield CompleteRows(tuple(scope.columns[j] for j in used), by=self.by)
        groups, sums = found
        enough = sums.rows > len(used)
        own = np.where(enough, np.arange(len(enough)), -1)
        mean, covariance = np.zeros((len(own), width)), np.zeros((len(own), width, width))
        if enough[-1]:
            mean[:, used] = (sums.mean + sums.residue)[own]
            covariance[:, used[:, None], used] = sums.scatter[own] / sums.rows[own, None, None]
        limits = np.sqrt(chdtri(np.arange(width + 1).clip(1), self.alpha))
        limits[:] = self.threshold or limits
        return Ellipsoid(groups, mean, covariance, observed & enough[-1], limits)

    def reach(self, x: Floats, block: Block, prepared: Ellipsoid) -> tuple[Floats, Floats]:
        model, codes = prepared.normal, prepared.groups.locate(block)
        own = codes if self.by else np.zeros(1, np.int64)
        varies = (model.std > 0).T[:, own]
        freedom = np.minimum((varies & ~np.isnan(x)).sum(axis=0), prepared.rank[own])
        # With its gaps at their expectations, a row is as far out as its other values put it.
        model.fill(x, codes, np.empty(0))
        squares = quadratic.forms(x, codes, model.mean, model.std, model.precision)
        centre = np.where(model.std > 0, model.mean, np.nan).T[:, own]
        return np.sqrt(squares.clip(0)) / prepared.limits[freedom], centre
