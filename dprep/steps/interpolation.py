"""Missing values along a series."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
from pydantic import Field, model_validator

from dprep.data.columns import Column
from dprep.data.series import Series
from dprep.data.times import Span
from dprep.data.types import Array, Flags, Floats, Ints, Names
from dprep.errors import Error
from dprep.families.series import AlongName, Reader, SeriesColumnStep, read_in_order
from dprep.kernels import curves
from dprep.registry import register
from dprep.scope import Scope
from dprep.summaries.edges import Nearest
from dprep.summary import Fit

SPLINE_POINTS = 24
"""For each degree, the points on either side beyond which a spline's pull is lost in rounding."""


@dataclass(frozen=True)
class Gaps:
    """The missing cells of one column, among the values of their series."""

    series: Series
    points: Ints
    """The rows that have a value."""
    bounds: Ints
    """Where each series starts among the points."""
    rows: Ints
    """The rows that have none."""
    right: Ints
    """For each of those, the next of the points."""

    @classmethod
    def of(cls, series: Series, missing: Flags) -> Gaps:
        """All gaps of a column."""
        points, rows = np.flatnonzero(~missing), np.flatnonzero(missing)
        bounds = np.searchsorted(points, series.bounds)
        return cls(series, points, bounds, rows, rows - np.arange(len(rows)))

    def only(self, kept: Flags) -> Gaps:
        """Some of the missing cells."""
        return Gaps(self.series, self.points, self.bounds, self.rows[kept], self.right[kept])

    def sides(self) -> tuple[Ints, Ints]:
        """How many points each cell's series has before it, and after it."""
        codes = self.series.codes[self.rows]
        return self.right - self.bounds[codes], self.bounds[codes + 1] - self.right

    def lengths(self, timed: bool) -> Array:
        """The rows in each cell's gap, or the time from the value before it to the one after."""
        (before, after), series = self.sides(), self.series
        codes = series.codes[self.rows]
        start = np.where(before, self.points.take(self.right - 1), series.bounds[codes])
        stop = self.points.take(self.right, mode="clip")
        stop = np.where(after, stop, series.bounds[codes + 1] - 1)
        if timed:
            return np.asarray(series.times[stop] - series.times[start])
        return np.asarray(series.rank[stop] - series.rank[start] + 1 - (before > 0) - (after > 0))


@register
class ImputeInterpolate(SeriesColumnStep):
    """Fill each gap from the values around it in its series.

    Gaps at the ends of a series stay, except that `forward` carries the last value on to the end
    and `backward` the first back to the start. Those two take columns of any type, and keep it.
    `polynomial` passes through the `degree + 1` values around the gap, half on either side (the
    odd one before it) where the series has them. `spline` equals SciPy's `make_interp_spline`
    through the whole series, to rounding. Both lower the degree for a series with too few values,
    and need distinct times. A gap longer than `max_gap` is left whole, as in R's zoo; its duration
    runs from the value before it to the value after it.
    """

    method: Literal["linear", "forward", "backward", "polynomial", "spline"] = Field(
        "linear", description="What to draw through the values."
    )
    degree: int = Field(3, ge=1, le=7, description="Of the polynomial or the spline.")
    along: AlongName = None
    max_gap: Span | None = Field(None, description="The longest gap to fill: rows, or a duration.")

    examples = (
        {"along": "time", "by": "sensor", "max_gap": "2h"},
        {"method": "forward", "max_gap": 1},
        {"method": "polynomial", "degree": 2, "by": "city"},
        {"method": "spline", "along": "time"},
    )

    @model_validator(mode="after")
    def _degree_is_used(self) -> Self:
        if self.degree != 3 and not self._is_curve:
            raise ValueError("degree needs method: polynomial or spline")
        return self

    @property
    def takes(self) -> Any:  # type: ignore[override]
        """Copying a value needs no arithmetic."""
        return None if self._copies else ("numeric",)

    @property
    def _copies(self) -> bool:
        return self.method in ("forward", "backward")

    @property
    def _is_curve(self) -> bool:
        return self.method in ("polynomial", "spline")

    def select(self, scope: Scope) -> Names:
        self._longest(scope)
        return super().select(scope)

    def output_type(self, type_: pa.DataType) -> pa.DataType:
        return type_ if self._copies else super().output_type(type_)

    def prepare(self, scope: Scope, learnt: None) -> Fit[Reader]:
        depth = {"polynomial": self.degree, "spline": SPLINE_POINTS * self.degree}
        reach = Nearest(depth.get(self.method, 1))
        looks_ahead = self.method != "forward" or self.max_gap is not None
        edges = self.kept_rows(scope, reach, reach if looks_ahead else None)
        remedy = "merge those rows first, or use method: linear." if self._is_curve else None
        formula = partial(self._formula, self._longest(scope))
        return (yield from read_in_order(formula, edges, remedy, on_floats=not self._copies))

    def _longest(self, scope: Scope) -> int | None:
        timed = isinstance(self.max_gap, str)
        return math.floor(self.ticks(str(self.max_gap), scope)) if timed else self.max_gap  # type: ignore[return-value]

    def _formula(self, longest: int | None, series: Series) -> Callable[[str], Column | Floats]:
        return partial(self._copied if self._copies else self._drawn, series, longest)

    def _fillable(self, gaps: Gaps, longest: int | None) -> Gaps:
        before, after = gaps.sides()
        needed = {"forward": before, "backward": after}.get(self.method, np.minimum(before, after))
        gaps = gaps.only(needed > 0)
        if longest is None:
            return gaps
        return gaps.only(gaps.lengths(isinstance(self.max_gap, str)) <= longest)

    def _copied(self, series: Series, longest: int | None, name: str) -> Column:
        gaps = self._fillable(Gaps.of(series, series.missing(name)), longest)
        sources = np.arange(len(series))
        sources[gaps.rows] = gaps.points[gaps.right - (self.method == "forward")]
        return series.take(name, sources)

    def _drawn(self, series: Series, longest: int | None, name: str) -> Floats:
        y = series.floats(name).copy()
        gaps = self._fillable(Gaps.of(series, np.isnan(y)), longest)
        if len(gaps.rows):
            with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
                if self.method == "spline":
                    drawn = _spline(gaps, y, self.degree, name)
                else:
                    drawn = _polynomial(gaps, y, self.degree if self._is_curve else 1)
            y[gaps.rows] = np.where(np.isinf(drawn), np.nan, drawn)
        return y


def _polynomial(gaps: Gaps, y: Floats, degree: int) -> Floats:
    """Neville's scheme. Times are subtracted before they become floats, so none is rounded."""
    (before, after), t = gaps.sides(), gaps.series.times
    count = np.minimum(degree + 1, before + after)
    first = gaps.right - np.clip((count + 1) // 2, count - after, before)
    rows = [gaps.points.take(first + k, mode="clip") for k in range(degree + 1)]
    offsets, values = [(t[row] - t[gaps.rows]).astype(float) for row in rows], [y[r] for r in rows]
    for step in range(1, degree + 1):
        for k in range(degree + 1 - step):
            width = offsets[k + step] - offsets[k]
            joined = values[k] + (values[k] - values[k + 1]) * (offsets[k] / width)
            values[k] = np.where((k + step < count) & (width > 0), joined, values[k])
    return np.asarray(values[0])


def _spline(gaps: Gaps, y: Floats, degree: int, name: str) -> Floats:
    if np.isinf(y).any():
        raise Error(
            f"column {name!r} has an infinite value, which would spoil the whole spline. "
            "Make it missing first, or leave the column out."
        )
    series = gaps.series
    t = series.times - series.times[series.spread(series.bounds[:-1])]
    return curves.splines(
        t[gaps.points], y[gaps.points], gaps.bounds, t[gaps.rows], gaps.right, degree
    )
