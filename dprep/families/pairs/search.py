"""The exact nearest points of some queries, from candidates that stream past."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dprep.data.types import Floats, Ints
from dprep.families.pairs.metrics import Measure
from dprep.families.pairs.points import TILE, Points
from dprep.families.pairs.sieve import Sieve
from dprep.families.pairs.tree import Tree
lazy from dprep.kernels import nearest

NOBODY = np.iinfo(np.int64).max
"""The row of a neighbour that was not found."""


class Candidates(NamedTuple):
    """Points with their row numbers."""

    values: Floats
    numbers: Ints
    tree: Tree | None = None

    @classmethod
    def shuffled(cls, values: Floats) -> Candidates:
        """In a sorted table, each row on the way to a query would be its nearest so far."""
        order = np.random.default_rng(0).permutation(values.shape[1])
        return cls(values.take(order, axis=1), order)

    def take(self, positions: Ints) -> Candidates:
        """Some of the points."""
        return Candidates(self.values.take(positions, axis=1), self.numbers[positions])


class Nearest(NamedTuple):
    """Of shape (queries, k), nearest first, and of equals the earliest. `NOBODY` comes last."""

    distances: Floats
    rows: Ints


def most_queries(k: int, width: int, by_tree: bool = False) -> int:
    """How many to search for at a time: enough to repay reading the candidates, in some 50 MB."""
    return int(np.clip(2**20 // (k + width), 1, 2**15 if by_tree else 2**13))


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
    found = _Search(measure, queries, bars, best, rows)
    for each in candidates:
        if each.tree:
            found.look_up(each, each.tree)
        else:
            found.scan(each)
    order = np.lexsort((rows, best))
    return Nearest(np.take_along_axis(best, order, 1), np.take_along_axis(rows, order, 1))


@dataclass(frozen=True, eq=False)
class _Search:
    """Some queries, and their nearest so far. No candidate may be shown to a query twice."""

    measure: Measure
    queries: Points
    bars: Ints
    best: Floats
    rows: Ints

    def scan(self, candidates: Candidates) -> None:
        """Try every pair."""
        sieve, (values, numbers, _) = self._sieve, candidates
        if not len(self.queries):
            return
        for at, points in Points(values).tiles(sieve.size if sieve else TILE[1]):
            inputs, done = sieve and sieve.inputs(points), 0
            if inputs:
                done = nearest.sift(*inputs, numbers[at], self.bars, self.best, self.rows)
            for some, y in points.tiles(TILE[1]) if done < len(self.queries) else ():
                for whole, x in self._tiles[done // TILE[0] :]:
                    self._keep(whole, x, y, numbers[at][some], done)

    def look_up(self, candidates: Candidates, tree: Tree) -> None:
        """Try the pairs that the tree cannot rule out. Ties call for longer lists."""
        left, k = np.arange(len(self.queries)), self.best.shape[1] + 1  # one may be the query
        for count in (k + 1, 8 * k):
            if TILE[0] * count > len(tree.held):
                break
            sure, lists = tree.nearest(self.queries.values[:, left], k, count)
            with self._only(left[sure]) as some:
                for whole, x in some._tiles:
                    values, numbers, _ = candidates.take(np.unique(lists[whole]))
                    some._keep(whole, x, Points(values), numbers)
                some.scan(candidates.take(tree.apart))
            left = np.delete(left, sure)
        with self._only(left) as rest:
            rest.scan(candidates)

    @contextmanager
    def _only(self, at: Ints) -> Iterator[_Search]:
        queries = Points(self.queries.values.take(at, axis=1))
        yield (some := _Search(self.measure, queries, self.bars[at], self.best[at], self.rows[at]))
        self.best[at], self.rows[at] = some.best, some.rows

    def _keep(self, whole: slice, x: Points, y: Points, numbers: Ints, first: int = 0) -> None:
        own = slice(max(whole.start, first), whole.stop)
        tile = self.measure.between(x, y)[own.start - whole.start :]
        nearest.keep(tile, y.panels, numbers, self.bars[own], self.best[own], self.rows[own])

    @cached_property
    def _sieve(self) -> Sieve | None:
        return Sieve.of(self.measure, self.queries)

    @cached_property
    def _tiles(self) -> list[tuple[slice, Points]]:
        return list(self.queries.tiles(TILE[0]))
