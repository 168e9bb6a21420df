"""Smoothing and outliers along a series."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
from pydantic import Field

from dprep.data.block import Block
from dprep.data.series import Series
from dprep.data.times import Span
from dprep.data.types import Floats, Ints, Names
from dprep.errors import Error
from dprep.families.outlying import MAD_SCALE, ValueOutliers
from dprep.families.series import AlongName, Reader, SeriesColumnStep, SeriesStep, read_in_order
from dprep.kernels import windows
from dprep.registry import register
from dprep.scope import Scope
from dprep.summaries.edges import Levels, Within, check_window
from dprep.summary import Fit

_SIZE = "The window: a number of rows, or a duration such as 3h."


@dataclass(frozen=True)
class Windows:
    """The window of each row of some series."""

    low: Ints
    high: Ints
    width: int
    cut: Ints
    """The rows whose window reaches beyond an end of their series."""

    @classmethod
    def of(cls, series: Series, before: Within, after: Within | None) -> Windows:
        """The windows that reach so far."""
        t = series.times if before.timed else series.rank
        ahead = after.distance if after else -1
        low, high, cut = windows.spans(t, series.bounds, before.distance, ahead)
        return cls(low, high, int((high - low).max(initial=1)), cut)


class WindowStep(SeriesStep):
    """Computes each row's value from the window around it."""

    size: Span = Field(description=_SIZE)
    along: AlongName = None
    center: bool = Field(True, description="If false, the window ends at its row.")

    def compute(self, series: Series, around: Windows, name: str) -> Floats:
        """The result for one column."""
        raise NotImplementedError

    def select(self, scope: Scope) -> Names:
        columns = super().select(scope)
        self._reach(scope)
        check_window(self.size if isinstance(self.size, int) else 0, len(columns))
        return columns

    def prepare(self, scope: Scope, learnt: None) -> Fit[Reader]:
        reach = self._reach(scope)
        formula = partial(self._formula, *reach)
        return (yield from read_in_order(formula, self.kept_rows(scope, *reach)))

    def _reach(self, scope: Scope) -> tuple[Within, Within | None]:
        if isinstance(self.size, int):
            after = (self.size - 1) // 2 * self.center
            return Within(self.size - 1 - after, False), Within(after, False) if after else None
        side = self.ticks(self.size, scope) / (1 + self.center)
        return Within(math.ceil(side) - 1, True), Within(int(side), True) if self.center else None

    def _formula(
        self, before: Within, after: Within | None, series: Series
    ) -> Callable[[str], Floats]:
        return partial(self.compute, series, Windows.of(series, before, after))


@register
class SmoothWindow(WindowStep, SeriesColumnStep):
    """Replace each value by the mean or median of the window around it.

    Windows are those of pandas' `rolling`: an even size has one row more before than after, and a
    duration leaves out its start. They read the original values and skip missing ones, which stay
    missing. A row is at an edge if its window reaches before the first row or time of its series,
    or past the last. One window may take 67 MB, which is 8 million values over all columns.
    """

    statistic: Literal["mean", "median"] = Field("mean", description="What to take of a window.")
    edges: Literal["keep", "shrink", "blank"] = Field(
        "keep", description="At an edge: keep the value, use the rows that there are, or blank it."
    )

    examples = (
        {"size": 5, "statistic": "median", "by": "sensor"},
        {"size": "6h", "along": "time", "center": False, "edges": "shrink", "suffix": "_6h"},
    )

    def compute(self, series: Series, around: Windows, name: str) -> Floats:
        x = series.floats(name)
        if self.statistic == "mean":
            y = windows.means(x, around.low, around.high)
        else:
            y = windows.medians(x, around.low, around.high, around.width)[0]
        if self.edges != "shrink":
            y[around.cut] = x[around.cut] if self.edges == "keep" else np.nan
        return y


@register
class SmoothExponential(SeriesColumnStep):
    """Replace each value by `alpha` times itself plus `1 - alpha` times the result before it.

    This is pandas' `ewm(adjust=False, ignore_na=True).mean()`, but a missing value stays missing.
    """

    alpha: float = Field(gt=0, le=1, description="The weight of the newest value.")

    examples = ({"alpha": 0.3}, {"alpha": 0.05, "by": "sensor", "suffix": "_level"})

    def prepare(self, scope: Scope, learnt: None) -> Fit[Reader]:
        levels = Levels(**self.edge_fields(scope), alpha=self.alpha)
        return (yield from read_in_order(self._formula, [levels]))

    def _formula(self, series: Series) -> Callable[[str], Floats]:
        def smoothed(name: str) -> Floats:
            if np.isinf(x := series.floats(name)).any():
                raise Error(
                    f"column {name!r} has an infinite value, which would spoil all that follow it. "
                    "Make it missing first, or leave the column out."
                )
            return windows.levels(x, series.bounds, self.alpha)

        return smoothed


@register
class OutliersWindow(WindowStep, ValueOutliers):
    """Find values far from the median of their window, in its scaled MADs (Hampel's test).

    Windows are those of `smooth_window`, and shrink at the ends of a series, as in MATLAB. Where a
    window's MAD is 0, as when most of its values are equal, its row is no outlier.
    """

    size: Span = Field(7, description=_SIZE)
    threshold: float = Field(3, gt=0, description="How many scaled MADs are usual.")

    examples = (
        {"size": 9, "by": "sensor"},
        {"columns": ["temp", "wind"], "size": "3h", "along": "time", "action": "clip"},
        {"columns": "wind", "action": "drop"},
    )

    def compute(self, series: Series, around: Windows, name: str) -> Floats:
        """The nearest usual value to each, and NaN where there is no spread to judge by."""
        x = series.floats(name)
        median, spread = windows.medians(x, around.low, around.high, around.width, True)
        reach = np.where(spread > 0, self.threshold * MAD_SCALE * spread, np.nan)
        with np.errstate(invalid="ignore"):
            return np.asarray(np.minimum(np.maximum(x, median - reach), median + reach))

    def bounds(self, block: Block, scope: Scope, prepared: Any) -> Iterator[tuple[str, Any, Any]]:
        for name, column in prepared.of(block).columns.items():
            nearest = column.floats()
            unjudged = np.isnan(nearest) & ~np.isnan(block.floats(name))
            block.tally["values_whose_window_has_no_spread"] += int(np.count_nonzero(unjudged))
            yield name, nearest, nearest
