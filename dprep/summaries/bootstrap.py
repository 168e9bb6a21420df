"""The bootstrap, with all resamples in one pass.

An exchange brings each tile of a group's rows to one bucket. A bucket finishes the groups that it
holds whole, so that their resamples never pile up, and sets aside its share of the others.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial, reduce
from itertools import groupby

import numpy as np

from dprep.data.block import Block
from dprep.data.types import HIDDEN, Array, Floats, Ints
from dprep.kernels import draws
from dprep.kernels.draws import TILE
from dprep.movement import Exchange
from dprep.summaries.comoments import CoMoments
from dprep.summaries.counts import Ranking, rank_rows
from dprep.summaries.jackknife import acceleration, kurtosis
from dprep.summaries.medians import resample_medians
from dprep.summaries.regression import central
from dprep.summaries.resamples import BATCH, Resampling, finished, tile_draws
from dprep.summaries.statistics import ROUNDING, Estimates
from dprep.summary import Fit, together

_GROUP, _TILE = HIDDEN + "group", HIDDEN + "tile"


def bootstrap(of: Resampling) -> Fit[Estimates]:
    """The estimate and the sample's shape take a pass each, and then come the resamples."""
    statistic = of.statistic
    if statistic.name == "median":
        return (yield from resample_medians(of))
    ranking, (groups, moments) = yield from together(rank_rows(statistic.by), statistic.moments())
    shape = None
    if of.interval == "studentized":
        shape = yield from kurtosis(statistic, groups, moments)
    elif of.interval == "bca":
        shape = yield from acceleration(statistic, groups, moments)
        shape *= np.sqrt(moments.rows / of.size) if of.size else 1
    streams, estimate = draws.stream_keys(of.seed, "bootstrap", len(groups)), statistic.of(moments)
    tiles = _Tiles(of, ranking, of.bucket_rows(ranking.sizes), streams, moments, shape)
    return finished(groups, moments.rows, estimate, (yield from tiles.descriptions()))


@dataclass(frozen=True, eq=False)
class _Tiles:
    """Resamples statistics that follow from sums."""

    of: Resampling
    ranking: Ranking
    bucket_rows: int
    streams: Array
    sample: CoMoments
    shape: Floats | None
    """For BCa the acceleration, and for a studentized interval the kurtosis."""

    def descriptions(self) -> Fit[Floats]:
        statistic, sizes = self.of.statistic, self.ranking.sizes
        scatter = partial(self.scatter, np.cumsum(sizes) - sizes)
        buckets, reads = int(sizes.sum()) // self.bucket_rows + 1, statistic.columns + statistic.by
        stored = yield Exchange(reads, buckets, scatter, self.work, "stored")
        described = np.full((*self.sample.rows.shape, 4), np.nan)

        def shares() -> Iterator[tuple[int, CoMoments]]:
            for groups, whole, rest in (each.load() for each in stored):
                described[groups] = whole
                yield from rest

        for group, pieces in groupby(shares(), lambda share: share[0]):
            total = reduce(CoMoments.merge, (piece for _, piece in pieces))
            whole = (each.reshape(-1, self.of.resamples, *each.shape[1:]) for each in total)
            described[group] = self.described(CoMoments(*whole), group)
        return described

    def described(self, resamples: CoMoments, groups: Ints | int) -> Floats:
        sample = CoMoments(*(each[groups] for each in self.sample))
        values, estimate = map(self.of.statistic.of, (resamples, sample))
        shape = None if self.shape is None else self.shape[groups]
        if shape is None or self.of.interval == "bca":
            return self.of.described(values, estimate, shape)
        described = self.of.described(values, estimate)
        described[..., 2:] = self.of.studentized(resamples, sample, shape)
        return described

    def scatter(self, starts: Ints, block: Block) -> tuple[Block, Ints]:
        group, rank = self.ranking.of(block)
        tile = rank // TILE
        rows = {name: block[name].floats() for name in self.of.statistic.columns}
        rows |= {_GROUP: group.astype(np.int32), _TILE: tile.astype(np.int32)}
        return Block({}, block.rows).write(rows), (starts[group] + tile * TILE) // self.bucket_rows

    def work(self, number: int, rows: Block) -> tuple[Ints, Floats, list[tuple[int, CoMoments]]]:
        """The groups that are here, their descriptions, and the co-moments of those in part."""
        statistic, resamples = self.of.statistic, self.of.resamples
        rows = rows.take(np.argsort(rows.floats(_GROUP), kind="stable"))
        group, tile = (rows.floats(name).astype(np.int64) for name in (_GROUP, _TILE))
        edges = np.flatnonzero(np.diff(group, prepend=-1, append=-2))
        groups, sizes = group[edges[:-1]], np.diff(edges)
        described, rest = np.empty((len(groups), len(statistic.units), 4)), []
        step = BATCH // (resamples * 4 * len(statistic.columns)) + 1
        for first in range(0, len(groups), step):
            batch = slice(first, first + step)
            start, stop = edges[first], edges[min(first + step, len(groups))]
            x = statistic.values(rows.slice(start, stop))
            if self.of.interval == "studentized":
                x = np.hstack([x, self.scores(x, group[start:stop]) ** 2])
            moments = self.resampled(x, groups[batch], sizes[batch], tile[edges[:-1][batch]])
            described[batch] = self.described(moments, groups[batch])
            for at in np.flatnonzero(sizes[batch] < self.ranking.sizes[groups[batch]]):
                flat = (each[at].reshape(-1, *each.shape[3:]).copy() for each in moments)
                rest.append((int(groups[first + at]), CoMoments(*flat)))
        return groups, described, rest

    def scores(self, x: Floats, group: Ints) -> Floats:
        """Each value's z-score in its group."""
        rows, mean, squares = (
            each[group].reshape(len(group), -1).T[:, None]
            for each in (self.sample.rows, self.sample.mean, self.sample.scatter)
        )
        return np.asarray((x - mean) / np.sqrt(np.where(squares > 0, squares / rows.clip(1), 1)))

    def resampled(self, x: Floats, groups: Ints, sizes: Ints, first_tile: Ints) -> CoMoments:
        """Co-moments with the axes (groups, units, resamples), of groups one after another."""
        (units, variables, rows), starts = x.shape, np.cumsum(sizes) - sizes
        present, origin = x[:, 0] == x[:, 0], np.zeros((len(groups), units, 1, variables))
        for unit, variable in np.ndindex(units, variables):
            counts = np.add.reduceat(present[unit], starts, dtype=np.int64)
            origin[:, unit, 0, variable] = centre = central(
                x[unit, variable, present[unit]], counts
            )
            x[unit, variable] = np.where(present[unit], x[unit, variable] - centre.repeat(sizes), 0)
        # What is summed: each variable, each product of two, and the rows that have a value.
        left, right = np.triu_indices(0 if self.of.statistic.name == "mean" else variables)
        gappy = np.flatnonzero(~present.all(axis=1))
        parts = [x.reshape(-1, rows), (x[:, left] * x[:, right]).reshape(-1, rows), present[gappy]]
        ends = np.cumsum([len(part) for part in parts])
        terms = np.concatenate([*parts, np.zeros((-ends[-1] % 4, rows))])
        sums, drawn = self.summed(terms, groups, sizes, first_tile)
        first, products, counted, _ = np.split(sums, ends, axis=1)
        count = drawn[:, None].repeat(units, axis=1)
        count[:, gappy] = counted
        first = first.reshape(len(groups), units, variables, -1).swapaxes(2, 3)
        residue = first / np.maximum(count, 1)[..., None]
        scatter = np.zeros((*first.shape, variables))
        if len(left):
            products = products.reshape(len(groups), units, len(left), -1).swapaxes(2, 3)
            kept = products - first[..., left] * residue[..., right]
            kept[abs(kept) <= ROUNDING * abs(products)] = 0
            scatter[..., left, right] = scatter[..., right, left] = kept
        return CoMoments(count, np.broadcast_to(origin, first.shape), residue, scatter)

    def summed(
        self, terms: Floats, groups: Ints, sizes: Ints, first_tile: Ints
    ) -> tuple[Floats, Floats]:
        """Sums of shape (groups, terms, resamples), and the draws of shape (groups, resamples)."""
        whole, resamples = self.ranking.sizes[groups], self.of.resamples
        size = whole if self.of.size is None else np.full(len(groups), self.of.size)
        drawn, edges = size[:, None].repeat(resamples, axis=1), np.r_[0, np.cumsum(sizes)]
        sums = np.zeros((len(groups), resamples, len(terms)))
        keys, small = self.streams[groups], np.flatnonzero(whole <= TILE)
        spans = edges[small], sizes[small]
        sums[small] = draws.resampled_sums(terms, *spans, keys[small], 0, drawn[small])
        for at in np.flatnonzero(whole > TILE):
            starts = np.arange(edges[at], edges[at + 1], TILE)
            tiles = range(first_tile[at], first_tile[at] + len(starts))
            shares = tile_draws(int(keys[at]), whole[at], drawn[at].copy(), tiles)
            drawn[at] = 0
            for tile, start, share in zip(tiles, starts, shares, strict=True):
                span = np.array([start]), np.array([min(TILE, edges[at + 1] - start)])
                sums[at] += draws.resampled_sums(terms, *span, keys[[at]], tile, share[None])[0]
                drawn[at] += share
        return sums.swapaxes(1, 2), drawn.astype(float)
