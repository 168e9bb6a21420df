"""The exact nearest points of some queries, from candidates that stream past."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dprep.data.types import Array, Floats, Ints
from dprep.pairs.metrics import Measure, rounding
from dprep.pairs.points import TILE, Points, in_panels

NOBODY = np.iinfo(np.int64).max
"""The row of a neighbour that was not found."""
_SIEVE_QUERIES = 64
"""For fewer, preparing the candidates costs more than the sieve saves."""


class Candidates(NamedTuple):
    """Points with their row numbers."""

    values: Floats
    numbers: Ints

    @classmethod
    def shuffled(cls, values: Floats) -> "Candidates":
        """In a sorted table, each row on the way to a query would be its nearest so far."""
        order = np.random.default_rng(0).permutation(values.shape[1])
        return cls(values.take(order, axis=1), order)


class Nearest(NamedTuple):
    """Of shape (queries, k), nearest first, and of equals the earliest. `NOBODY` comes last."""

    distances: Floats
    rows: Ints


def most_queries(k: int, width: int) -> int:
    """How many to search for at a time: enough to repay reading the candidates, in some 50 MB."""
    return int(np.clip(2**20 // (k + width), 1, 8192))


def search(
    measure: Measure,
    queries: Points,
    candidates: Iterable[Candidates],
    k: int,
    max_distance: float | None = None,
    other_than: Ints | None = None,
    having: Ints | None = None,
) -> Nearest:
    """Each query's k nearest. The order of the candidates does not show.

    `other_than` is a row for each query to pass over, and `having` a column that its neighbours
    must have.
    """
    from dprep.kernels import nearest

    best = np.full((len(queries), k), np.inf if max_distance is None else max_distance, float)
    rows, bars = np.full(best.shape, NOBODY), np.full((len(queries), 2), -1)
    for column, given in enumerate([other_than, having]):
        bars[:, column] = -1 if given is None else given
    sieve, tiles, rest = Sieve.of(measure, queries), list(queries.tiles(TILE[0])), 0
    for values, numbers in candidates:
        for at, y in Points(values).tiles(TILE[1]):
            if sieve and not rest and (inputs := sieve.inputs(y)):
                measured = nearest.sift(*inputs, numbers[at], bars, best, rows)
                # Many ties, or clusters too tight for float32, make measuring all pairs quicker.
                rest = 4 * (measured > len(queries) * len(y) // 2)
                continue
            rest = max(rest - 1, 0)
            for own, x in tiles:
                tile = measure.between(x, y)
                nearest.keep(tile, y.panels, numbers[at], bars[own], best[own], rows[own])
    order = np.lexsort((rows, best))
    return Nearest(np.take_along_axis(best, order, 1), np.take_along_axis(rows, order, 1))


@dataclass(frozen=True, eq=False)
class Sieve:
    """Rules out pairs by one float32 product, and never one that could come in.

    For centred points a and b, and t the square of the farthest distance kept, the product of
    [-2a, 1, (1-e)aa - (1+e)t] and [b, (1-e)bb, 1] is the square of their distance less t, less
    e(aa + bb + t). With n terms, float32 errs by under 2(n+3)(aa + bb + t) / 2**24, and e is twice
    that factor: so a pair within reach comes out negative. Where there are gaps, each column has
    a square of its own, and in place of 1 a flag that says that it is present.
    """

    space: str
    queries: Points
    centre: Floats
    scale: float

    @classmethod
    def of(cls, measure: Measure, queries: Points) -> "Sieve | None":
        """A sieve for these queries, if the metric allows one."""
        space = measure.metric.space
        if space is None or len(queries) < _SIEVE_QUERIES:
            return None
        queries = _in_space(space, queries)
        # Medians, since an outlier would draw the centre away from all the others.
        sample = np.sort(queries.values[:, :: len(queries) // _SIEVE_QUERIES], axis=1)
        middle = (sample == sample).sum(axis=1, keepdims=True) // 2
        centre = np.nan_to_num(np.take_along_axis(sample, middle, 1))
        spread = np.median(np.nan_to_num(np.abs(sample - centre)).max(axis=0))
        return cls(space, queries, centre, 1 / spread if spread > 1e-140 else 1.0)

    def inputs(
        self, points: Points
    ) -> tuple[Array, Floats, Array, float, float, Floats, Floats] | None:
        """The first arguments of `sift`. None for angles with gaps, which are no lengths."""
        gaps, angles = self.queries.has_gaps or points.has_gaps, self.space != "values"
        if gaps and angles:
            return None
        points = _in_space(self.space, points)
        b, squares, flags = self._terms(points, gaps)
        right = in_panels(np.vstack([b, squares, flags], dtype=np.float32), 16)
        left, own = self._with_gaps if gaps else self._without_gaps
        scale = self.scale * (1 + self._margin)
        return left, own, right, scale, angles * rounding(points), self._rows, points.panels

    @property
    def _margin(self) -> float:
        return (3 * self.queries.width + 3) * 2.0**-22

    @cached_property
    def _rows(self) -> Floats:
        return np.ascontiguousarray(self.queries.values.T)

    @cached_property
    def _with_gaps(self) -> tuple[Array, Floats]:
        return self._left(gaps=True)

    @cached_property
    def _without_gaps(self) -> tuple[Array, Floats]:
        return self._left(gaps=False)

    def _left(self, gaps: bool) -> tuple[Array, Floats]:
        a, squares, flags = self._terms(self.queries, gaps)
        left = np.zeros((len(self.queries) + 3, len(a) + 2 * len(flags)), np.float32)
        left[:-3] = np.vstack([-2 * a, flags, squares]).T
        return left, np.ascontiguousarray(squares.T)

    def _terms(self, points: Points, gaps: bool) -> tuple[Floats, Floats, Array]:
        """Clipping keeps float32 finite, and only ever brings points closer."""
        values = ((points.values - self.centre) * self.scale).clip(-1e12, 1e12)
        if not gaps:
            squares = np.einsum("kj,kj->j", values, values)[None]
            return values, squares * (1 - self._margin), np.ones(squares.shape, bool)
        present = values == values
        values[~present] = 0
        return values, values * values * (1 - self._margin), present


def _in_space(space: str, points: Points) -> Points:
    form: Points = points if space == "values" else getattr(points, space)
    return form
