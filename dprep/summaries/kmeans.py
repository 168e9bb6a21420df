"""k-means: the best of several starts on a sample, then Lloyd's steps on all rows."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from dprep.data.block import Block
from dprep.data.groups import Groups, Keys
from dprep.data.sharing import shared_map
from dprep.data.types import Flags, Floats, Ints, Names
from dprep.errors import Error
from dprep.kernels import clusters
from dprep.summaries.points import PointSample, PointState
from dprep.summary import Fit, Summary

TOLERANCE = 1e-4
MAX_ITERATIONS = 300
_ROUNDING = 1e-20


class Clusters(NamedTuple):
    """Each group's clusters, in the order of their centres: by the first column, then the next.

    A group with fewer than k distinct rows has as many clusters as those, and then NaN centres.
    """

    groups: Keys
    centres: Floats
    """Of shape (groups, k, columns). Each is the mean of the rows that are counted for it."""
    rows: Ints
    squares: Floats
    """The sum of the squared distances from those rows to the centre."""
    gaps: int
    """The rows that were left out."""
    converged: bool


def kmeans(
    columns: Names,
    k: int,
    by: Names = (),
    seed: int = 0,
    tolerance: float = TOLERANCE,
    max_iterations: int = MAX_ITERATIONS,
) -> Fit[Clusters]:
    """Cluster the rows that have no gap, by Euclidean distance.

    One pass takes the sample. If that holds every distinct row it is the only one, and the steps
    go on until no row moves. Otherwise each step is a pass, until one lowers the sum of squares by
    no more than the share `tolerance`.
    """
    groups, sample = yield PointSample(columns, 8 * k, seed, by=by)
    count, gaps = len(groups), int(sample.gaps.sum())
    if not sample.rows.any():
        centres, zeros = np.full((count, k, len(columns)), np.nan), np.zeros((count, k))
        return Clusters(groups, centres, zeros.astype(np.int64), zeros, gaps, True)
    _refuse_tiny(columns, sample)
    is_whole = (sample.copies.sum(axis=1) == sample.rows).all()
    points = _Points(sample)
    found = points.settle(points.best_start(k, seed), 0 if is_whole else TOLERANCE / 100)
    if not is_whole:

        def step(centres: Floats) -> Nearest:
            return Nearest(columns, by=by, groups=groups, centres=centres)

        found = yield from _lloyd(step, found.centres, tolerance, max_iterations)
    order = np.arange(count)[:, None], _order(found.centres)
    rows = found.rows[order].astype(np.int64)
    return Clusters(groups, found.centres[order], rows, found.squares[order], gaps, found.converged)


def nearest(x: Floats, codes: Ints, centres: Floats) -> tuple[Ints, Floats]:
    """For (columns, rows) `x`: each row's cell in (groups, k), or -1, and its squared distance."""
    if len(centres) == 1:
        return clusters.nearest(x, np.array([0, len(codes)]), centres)
    order = np.argsort(codes, kind="stable")
    edges = np.searchsorted(codes[order], np.arange(len(centres) + 1))
    labels, squares = np.empty(len(codes), np.int64), np.empty(len(codes))
    labels[order], squares[order] = clusters.nearest(x.take(order, axis=1), edges, centres)
    return labels, squares


class Tally(NamedTuple):
    """What the rows nearest to each centre add up to. Shapes are (groups, k[, columns])."""

    rows: Floats
    sums: Floats
    """Of the differences from the centre, so that a large offset costs no digits."""
    squares: Floats
    reach: Floats
    """The squared distance of the row `farthest`."""
    farthest: Floats

    @classmethod
    def of(cls, x: Floats, copies: Floats, found: tuple[Ints, Floats], centres: Floats) -> Tally:
        """The tally of (columns, rows) `x`, given what `nearest` found."""
        totals = clusters.tally(x, copies, *found, centres.reshape(-1, len(x)))
        return cls(*(each.reshape(*centres.shape[:2], *each.shape[1:]) for each in totals))


@dataclass(frozen=True, eq=False)
class Nearest(Summary[Tally]):
    """One of Lloyd's steps. Answered by a `Tally`."""

    groups: Keys = field(kw_only=True)
    centres: Floats = field(kw_only=True)

    def group(self, block: Block) -> Groups:
        return Groups(self.groups, self.groups.locate(block))

    def partial(self, block: Block, groups: Groups) -> Tally:
        x = block.matrix(self.columns)
        return Tally.of(
            x, np.ones(block.rows), nearest(x, groups.codes, self.centres), self.centres
        )

    def merge(self, a: Tally, b: Tally) -> Tally:
        later = (b.reach > a.reach) | (a.rows == 0)
        farthest = np.where(later[..., None], b.farthest, a.farthest)
        totals = a.rows + b.rows, a.sums + b.sums, a.squares + b.squares
        return Tally(*totals, np.maximum(a.reach, b.reach), farthest)


class _Found(NamedTuple):
    centres: Floats
    rows: Floats
    squares: Floats
    converged: bool


def _lloyd(
    step: Callable[[Floats], object], centres: Floats, tolerance: float, most: int
) -> Generator[object, Tally, _Found]:
    """Move each centre to the mean of its rows, again and again. Yields `step(centres)`."""
    for _ in range(most):
        tally = yield step(centres)
        means = centres + tally.sums / np.maximum(tally.rows, 1)[..., None]
        gain = np.nan_to_num(tally.rows * _squared(means - centres))
        squares = np.maximum(tally.squares - gain, 0)
        settled = gain.sum(axis=1) <= max(tolerance, _ROUNDING) * tally.squares.sum(axis=1)
        is_empty = (tally.rows == 0) & ~np.isnan(means[..., 0])
        centres, moved = _relocated(means, tally, settled | is_empty.any(axis=1))
        if converged := bool(settled.all() and not moved):
            break
    return _Found(
        np.where(tally.rows[..., None] > 0, means, np.nan), tally.rows, squares, converged
    )


def _relocated(means: Floats, tally: Tally, wanted: Flags) -> tuple[Floats, bool]:
    """Join the two clusters that cost least to join, if a centre on a far row would gain more.

    That revives a cluster that has lost its rows, and finds extremes that the sample missed.
    """
    group = np.flatnonzero(wanted)
    if not len(group):
        return means, False
    centres, rows = means[group], tally.rows[group]
    cost, _, freed = _join_cheapest(centres, rows)
    gain = np.where(rows > 0, _squared(tally.farthest[group] - centres), 0)
    centres[freed] = tally.farthest[group, gain.argmax(axis=1)]
    pays = gain.max(axis=1) > cost * (1 + 1e-9)
    result = means.copy()
    result[group[pays]] = centres[pays]
    return result, bool(pays.any())


def _join_cheapest(centres: Floats, rows: Floats) -> tuple[Floats, Any, Any]:
    """Move two centres of each group to their mean. Gives what that costs, and where they are."""
    each = np.arange(len(rows))
    cost, pair = np.full(len(rows), np.inf), np.zeros((2, len(rows)), np.int64)
    for j in range(1, rows.shape[1]):
        left, right = rows[:, :j], rows[:, j, None]
        ward = _squared(centres[:, :j] - centres[:, j, None]) * left * right
        ward = np.nan_to_num(ward / np.maximum(left + right, 1), nan=np.inf)
        cheaper = ward.min(axis=1) < cost
        cost[cheaper] = ward.min(axis=1)[cheaper]
        pair[0, cheaper], pair[1, cheaper] = ward.argmin(axis=1)[cheaper], j
    a, b = (each, pair[0]), (each, pair[1])
    share = rows[b] / np.maximum(rows[a] + rows[b], 1)
    centres[a] = centres[b] = centres[a] + (centres[b] - centres[a]) * share[:, None]
    return cost, a, b


class _Points:
    """The sample, with all groups side by side."""

    def __init__(self, sample: PointState) -> None:
        self.points, self.copies = sample.points, sample.copies
        count, size, width = self.points.shape
        self.x = np.ascontiguousarray(self.points.reshape(-1, width).T)
        self.edges = np.arange(count + 1) * size

    def best_start(self, k: int, seed: int) -> Floats:
        """Each group's best centres from 6 starts; from fewer if k is above 20."""
        rng = np.random.default_rng(seed)
        spares = [0 if number % 2 else min(k, 10) for number in range(np.clip(120 // k, 1, 6))]
        starts = [(k, _draws(k + spare, rng)) for spare in spares]
        best, *others = shared_map(self._from_start, starts, k * self.copies.size * len(starts))
        centres, least = best.centres, best.squares.sum(axis=1)
        for found in others:
            better = found.squares.sum(axis=1) < least
            centres[better], least[better] = found.centres[better], found.squares[better].sum(1)
        return centres

    def settle(self, centres: Floats, tolerance: float) -> _Found:
        """Lloyd's steps in memory."""
        steps = _lloyd(self._tally, centres, tolerance, MAX_ITERATIONS)
        try:
            tally = next(steps)
            while True:
                tally = steps.send(tally)  # type: ignore[arg-type]
        except StopIteration as stop:
            found: _Found = stop.value
            return found

    def _tally(self, centres: Floats) -> Tally:
        found = clusters.nearest(self.x, self.edges, centres)
        return Tally.of(self.x, self.copies.ravel(), found, centres)

    def _from_start(self, start: tuple[int, list[Floats]]) -> _Found:
        k, draws = start
        centres = self._spread_out(draws)
        return self.settle(centres if len(draws) == k else self._joined(centres, k), TOLERANCE)

    def _joined(self, centres: Floats, k: int) -> Floats:
        """Find too many clusters and join them down to k, which seldom misses a small one."""
        centres, rows, *_ = self.settle(centres, 10 * TOLERANCE)
        for _ in range(centres.shape[1] - k):
            over = np.count_nonzero(rows, axis=1) > k
            some, counts = centres[over], rows[over]
            _, kept, freed = _join_cheapest(some, counts)
            counts[kept] += counts[freed]
            some[freed], counts[freed] = np.nan, 0
            centres[over], rows[over] = some, counts
        order = np.argsort(rows == 0, axis=1, kind="stable")[:, :k]
        return np.take_along_axis(centres, order[..., None], axis=1)

    def _spread_out(self, draws: list[Floats]) -> Floats:
        """Greedy k-means++: of a few points drawn by squared distance, take the best."""
        count, _, width = self.points.shape
        centres, group = np.full((count, len(draws), width), np.nan), np.arange(count)
        costs = np.where(self.copies > 0, np.inf, 0)
        for j, own in enumerate(draws):
            odds, before = np.cumsum(costs if j else self.copies, axis=1), costs
            least = np.where(odds[:, -1] > 0, np.inf, -1)
            for draw in own:
                point = self.points[group, (odds > draw * odds[:, -1:]).argmax(axis=1)]
                squares = clusters.nearest(self.x, self.edges, point[:, None])[1]
                after = np.minimum(before, self.copies * squares.reshape(count, -1))
                better = (total := after.sum(axis=1)) < least
                centres[better, j], least[better] = point[better], total[better]
                costs = np.where(better[:, None], after, costs)
        return centres


def _draws(k: int, rng: np.random.Generator) -> list[Floats]:
    """For each of k centres, a uniform number for each point that is tried."""
    return [rng.random(2 + int(np.log(k)) if j else 1) for j in range(k)]


def _squared(differences: Floats) -> Floats:
    return np.asarray(np.einsum("...j,...j", differences, differences))


def _order(centres: Floats) -> Ints:
    """Differences that may be rounding, which the cut of the data changes, decide last."""
    offsets = centres - np.fmin.reduce(centres, axis=1, keepdims=True)
    extent = np.fmax.reduce(offsets, axis=(1, 2), keepdims=True)
    rounded = np.round(offsets / np.where(extent > 0, extent, 1), 9)
    return np.lexsort(np.concatenate([rounded, centres], axis=2).transpose(2, 0, 1)[::-1])


def _refuse_tiny(columns: Names, sample: PointState) -> None:
    spread = np.ptp(sample.points[sample.copies > 0], axis=0)
    if 0 < spread.max() < 1e-145:
        raise Error(
            f"column {columns[spread.argmax()]!r} varies on a scale whose square float64 cannot "
            "hold (below 1e-145). Change its units first."
        )
