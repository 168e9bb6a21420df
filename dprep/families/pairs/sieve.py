"""Ruling out pairs by a product of 16-bit integers, and never one that could be among the nearest.

Points are clipped to a box, which only brings them closer, and rounded to a grid, which moves a
difference by one step at most. So if the root mean square of a pair's differences is within t
steps, that of the rounded points a and b is within t + 1. With r just above the square of that,

    sum(aa - r) + sum(bb) - 2ab

is then negative, and it is worked out exactly. Gaps are zeros, and further products take off each
square whose partner is missing.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dprep.data.types import Array, Floats
from dprep.families.pairs.metrics import Measure, rounding
from dprep.families.pairs.points import Points, in_panels

_FEWEST_QUERIES = 64
"""For fewer, preparing the candidates costs more than the sieve saves."""
_LONGEST = 16_000
"""The steps from the centre of the box to a corner, so that no sum passes 2**30."""
_TAKE_OFF = -(2**31) | 0xFFFF
"""The pair -1 and -2**15. A square is held as its low 15 bits and the rest, and this negates it."""


@dataclass(frozen=True, eq=False)
class Sieve:
    """A grid that suits some queries."""

    space: str
    queries: Points
    centre: Floats
    scale: float
    """The steps in a unit."""

    @classmethod
    def of(cls, measure: Measure, queries: Points) -> Sieve | None:
        """A sieve for these queries, if the metric allows one."""
        space = measure.metric.space
        if space is None or len(queries) < _FEWEST_QUERIES:
            return None
        queries = _in_space(space, queries)
        # Order statistics, since an outlier would leave all the others on one point of the grid.
        sample = np.sort(queries.values[:, :: len(queries) // _FEWEST_QUERIES], axis=1)
        middle = (sample == sample).sum(axis=1, keepdims=True) // 2
        centre = np.nan_to_num(np.take_along_axis(sample, middle, 1))
        sizes = np.sort(np.fmax.reduce(np.abs(queries.values - centre), initial=0))
        side = min(sizes[-1], 4 * sizes[len(sizes) * 95 // 100] or np.inf)
        return cls(space, queries, centre, _steps(queries) / (side if side > 1e-140 else 1))

    @property
    def size(self) -> int:
        """How many points to take at a time, so that their integers stay in the cache."""
        words = self.queries.width * (5 if self.queries.has_gaps else 1) // 2 + 1
        return int(np.clip(2**12 // words, 4, 256)) * 16

    def inputs(
        self, points: Points
    ) -> tuple[Array, Floats, Array, float, float, Floats, Floats] | None:
        """The first arguments of `sift`. None for angles with gaps, which are no lengths."""
        gaps, angles = self.queries.has_gaps or points.has_gaps, self.space != "values"
        if gaps and angles:
            return None
        points = _in_space(self.space, points)
        b, missing = self._rounded(points)
        squares = b * b
        words = [squares.sum(axis=0, dtype=np.int32), _paired(b)]
        if gaps:
            words += [squares & 0x7FFF | squares >> 15 << 16, missing * np.int32(_TAKE_OFF)]
        right = in_panels(np.vstack(words), 16)
        right[-1, 0, len(points) % 16 or 16 :] = 2**30  # what fills the last panel must not pass
        left, own = self._with_gaps if gaps else self._without_gaps
        return left, own, right, self.scale, angles * rounding(points), self._rows, points.panels

    @cached_property
    def _rows(self) -> Floats:
        return np.ascontiguousarray(self.queries.values.T)

    @cached_property
    def _with_gaps(self) -> tuple[Array, Floats]:
        a, missing = self._rounded(self.queries)
        left = _left(a, missing * np.int32(_TAKE_OFF), np.zeros_like(a))
        return left, np.where(missing, np.nan, a * a).T.copy()

    @cached_property
    def _without_gaps(self) -> tuple[Array, Floats]:
        a, _ = self._rounded(self.queries)
        return _left(a), (a * a).sum(axis=0, dtype=float)[:, None]

    def _rounded(self, points: Points) -> tuple[Array, Array]:
        values, steps = points.values - self.centre, _steps(points)
        np.copyto(values, 0, where=(missing := np.isnan(values)))
        values *= self.scale
        return np.rint(values.clip(-steps, steps, values), values).astype(np.int32), missing


def _steps(points: Points) -> int:
    return max(int(_LONGEST / points.width**0.5), 1)


def _left(a: Array, *more: Array) -> Array:
    """A row for each query, and three to spare. `sift` fills in the words that hold r."""
    words = np.vstack([np.zeros_like(a[0]), _paired(-2 * a), *more])
    return np.ascontiguousarray(np.pad(words.T, [(0, 3), (0, 0)]))


def _paired(values: Array) -> Array:
    """Two columns in each int32."""
    words = values[::2] & 0xFFFF
    words[: len(values) // 2] |= values[1::2] << 16
    return words


def _in_space(space: str, points: Points) -> Points:
    form: Points = points if space == "values" else getattr(points, space)
    return form
