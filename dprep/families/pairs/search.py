"""The exact nearest points of some queries, from candidates that stream past."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from dprep.data.types import Floats, Ints
from dprep.families.pairs.metrics import Measure
from dprep.families.pairs.points import TILE, Points
from dprep.families.pairs.sieve import Sieve
lazy from dprep.kernels import nearest

NOBODY = np.iinfo(np.int64).max
"""The row of a neighbour that was not found."""


class Candidates(NamedTuple):
    """Points with their row numbers."""

    values: Floats
    numbers: Ints

    @classmethod
    def shuffled(cls, values: Floats) -> Candidates:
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
    best = np.full((len(queries), k), np.inf if max_distance is None else max_distance, float)
    rows, bars = np.full(best.shape, NOBODY), np.full((len(queries), 2), -1)
    for column, given in enumerate([other_than, having]):
        bars[:, column] = -1 if given is None else given
    sieve, tiles = Sieve.of(measure, queries), list(queries.tiles(TILE[0]))
    for values, numbers in candidates:
        for at, points in Points(values).tiles(sieve.size if sieve else TILE[1]):
            inputs = sieve and sieve.inputs(points)
            done = nearest.sift(*inputs, numbers[at], bars, best, rows) if inputs else 0
            for some, y in points.tiles(TILE[1]) if done < len(queries) else ():
                for whole, x in tiles[done // TILE[0] :]:
                    own = slice(max(whole.start, done), whole.stop)
                    tile = measure.between(x, y)[own.start - whole.start :]
                    nearest.keep(tile, y.panels, numbers[at][some], bars[own], best[own], rows[own])
    order = np.lexsort((rows, best))
    return Nearest(np.take_along_axis(best, order, 1), np.take_along_axis(rows, order, 1))
