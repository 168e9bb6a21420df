"""Finding given ranks in groups too large to hold, by narrowing down the values that can be them.

One pass counts the values in fine bins, which tells the bin that holds each rank. The next pass
fetches just those bins. A bin that skew or ties overfill is first split again, by the bits of its
values, which takes a few passes at most. Whole numbers in a short range need only the first pass.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dprep.data.block import Block
from dprep.data.groups import Groups, Keys
from dprep.data.types import Array, Flags, Floats, Ints, Names
from dprep.kernels import grouped
from dprep.kernels.selection import Runs, count_in_bins, find_in_bins
from dprep.movement import Exchange
from dprep.summary import Fit, Summary

FETCH = 2**21
"""The most values in a bin that is fetched."""
MOST_BINS = 2**14


@dataclass(frozen=True, eq=False)
class Values:
    """The values to rank. A slot is one column of one of the groups in `keys`."""

    columns: Names
    keys: Keys
    around: Floats | None

    @property
    def slots(self) -> int:
        """How many there are."""
        return len(self.columns) * len(self.keys)

    def of(self, block: Block) -> Iterator[tuple[Ints, Floats]]:
        """For each column read: the slots (one for all rows, or one each) and the values."""
        codes = np.zeros(1, np.int64)
        if self.keys.names:
            codes = self.keys.locate(block)
            block, codes = block.filter(codes < len(self.keys)), codes[codes < len(self.keys)]
        for j, name in block.among(self.columns):
            x = block.floats(name)
            yield (
                j * len(self.keys) + codes,
                x if self.around is None else abs(x - self.around[codes, j]),
            )


class Spread(NamedTuple):
    """Per slot. A finite x is in the bin `int(x / 2**exponent)`, counted at that modulo `bins`."""

    low: Floats
    high: Floats
    infinite: Ints
    """Minus and plus."""
    halves: Flags
    """Whether all are multiples of a half, as whole numbers are, less their median or not."""
    counts: Ints

    @property
    def exponent(self) -> Ints:
        """Of the narrowest power-of-two width with which the bins cover the values."""
        return _exponent(self.low, self.high, self.counts.shape[-1])

    def bins(self, slots: Ints | Flags) -> Ints:
        """The bins of some slots, from that of their least value upwards."""
        low = np.where(self.low <= self.high, self.low, 0)[slots]
        first = np.ldexp(low, -self.exponent[slots]).astype(np.int64)
        return first[:, None] + np.arange(self.counts.shape[-1])

    def coarsened(self, exponent: Ints) -> Ints:
        """The counts in wider bins."""
        wider = (exponent > self.exponent) & (self.low <= self.high)
        if not wider.any():
            return self.counts
        counts, bins, mask = self.counts.copy(), self.bins(wider), self.counts.shape[-1] - 1
        held = np.take_along_axis(counts[wider], bins & mask, axis=1)
        merged = np.sign(bins) * (abs(bins) >> (exponent - self.exponent)[wider, None].clip(max=63))
        places = np.arange(len(bins))[:, None] * (mask + 1) + (merged & mask)
        counts[wider] = np.bincount(places.ravel(), held.ravel(), held.size).reshape(held.shape)
        return counts


def _exponent(low: Floats, high: Floats, bins: int) -> Ints:
    low, high = np.where(low <= high, [low, high], 0)
    by_range = np.frexp(np.maximum((high / 2 - low / 2) / (bins - 3), 1e-300))[1] + 1
    by_size = np.frexp(np.maximum(np.maximum(-low, high), 1e-280))[1] - 53
    return np.asarray(np.maximum(by_range, by_size), np.int64)


@dataclass(frozen=True, eq=False, kw_only=True)
class _Binning(Summary[Spread]):
    """The state is that of all groups together, so its first axis is the slot."""

    values: Values
    bins: int

    def partial(self, block: Block, groups: Groups) -> Spread:
        count, bins = len(self.values.keys), self.bins
        spreads, counts = [], np.zeros((len(self.values.columns), count * bins), np.int64)
        for j, (slot, x) in enumerate(self.values.of(block)):
            slot, infinite = slot - j * count, np.zeros((count, 2), np.int64)
            low, high = _extremes(slot, x, count)
            if np.isneginf(low).any() or np.isposinf(high).any():
                which = np.broadcast_to(slot, x.shape)[np.isinf(x)]
                np.add.at(infinite, (which, (x[np.isinf(x)] > 0).astype(int)), 1)
                low, high = _extremes(slot, x := np.where(np.isinf(x), np.nan, x), count)
            count_in_bins(x, slot, np.ldexp(1.0, -_exponent(low, high, bins)), bins, counts[j])
            halves = _are_halves(x[:64]) and _are_halves(x)
            spreads.append((low, high, infinite, np.full(count, halves)))
        low, high, infinite, all_halves = map(np.concatenate, zip(*spreads, strict=True))
        return Spread(low, high, infinite, all_halves, counts.reshape(-1, bins))

    def merge(self, a: Spread, b: Spread) -> Spread:
        low, high = np.minimum(a.low, b.low), np.maximum(a.high, b.high)
        exponent = _exponent(low, high, self.bins)
        counts = a.coarsened(exponent) + b.coarsened(exponent)
        return Spread(low, high, a.infinite + b.infinite, a.halves & b.halves, counts)


def _are_halves(x: Floats) -> bool:
    with np.errstate(over="ignore"):
        twice = 2 * x
    return not (np.floor(twice) < twice).any()


def _extremes(slot: Ints, x: Floats, count: int) -> tuple[Floats, Floats]:
    if count == 1:
        return np.fmin.reduce(x, initial=np.inf)[None], np.fmax.reduce(x, initial=-np.inf)[None]
    _, _, low, high = grouped.totals(x, slot, count).T
    return low, high


@dataclass(frozen=True, eq=False)
class _Cells:
    """Ranges of values, sorted, each inside one bin of the first pass. Bounds are ordered bits."""

    values: Values
    scale: Floats
    bins: int
    place: Ints
    low: Ints
    high: Ints

    def inside(self, block: Block) -> tuple[Ints, Floats]:
        """The block's values that are in a cell, with their cells."""
        wanted = np.zeros(self.values.slots * self.bins, bool)
        wanted[self.place] = True
        bits = np.packbits(wanted, bitorder="little").view(np.uint64)
        found = [find_in_bins(x, s, self.scale, self.bins, bits) for s, x in self.values.of(block)]
        places, x = map(np.concatenate, zip(*found, strict=True))
        ordered = ordered_bits(x)
        cell, stop = (np.searchsorted(self.place, places, side) for side in ("left", "right"))
        while (open_ := stop - cell > 1).any():
            middle = (cell + stop) // 2
            above = open_ & (ordered >= self.low[middle])
            cell, stop = np.where(above, middle, cell), np.where(open_ & ~above, middle, stop)
        keep = (self.low[cell] <= ordered) & (ordered <= self.high[cell])
        return cell[keep], x[keep]

    @property
    def reads(self) -> Names:
        """The columns that have a cell, and the keys."""
        columns, keys = self.values.columns, self.values.keys
        having = np.unique(self.place // (self.bins * len(keys)))
        return (*(columns[j] for j in having), *keys.names)

    def take(self, cells: Array) -> _Cells:
        """Some of the cells."""
        return replace(self, place=self.place[cells], low=self.low[cells], high=self.high[cells])


def ordered_bits(x: Floats) -> Ints:
    """Integers that compare as these floats do."""
    magnitude = abs(x).view(np.int64)
    return np.where(x < 0, -magnitude, magnitude)


def from_bits(bits: Ints) -> Floats:
    """The inverse of `ordered_bits`."""
    return np.asarray(np.copysign(abs(bits).view(float), bits))


class _Split(NamedTuple):
    """Of shape (cells, bins); `low` and `high` are the ordered bits of the values seen."""

    counts: Ints
    low: Ints
    high: Ints


@dataclass(frozen=True, eq=False, kw_only=True)
class _Splitting(Summary[_Split]):
    cells: _Cells
    bins: int

    def partial(self, block: Block, groups: Groups) -> _Split:
        cell, x = self.cells.inside(block)
        low, high, bits = self.cells.low, self.cells.high, ordered_bits(x)
        width = (high - low).view(np.uint64) // np.uint64(self.bins) + np.uint64(1)
        places = cell * self.bins + ((bits - low[cell]).view(np.uint64) // width[cell]).view(
            np.int64
        )
        size = len(low) * self.bins
        state = (
            np.bincount(places, minlength=size),
            np.full(size, 2**63 - 1),
            np.full(size, -(2**63)),
        )
        np.minimum.at(state[1], places, bits)
        np.maximum.at(state[2], places, bits)
        return _Split(*(each.reshape(-1, self.bins) for each in state))

    def merge(self, a: _Split, b: _Split) -> _Split:
        return _Split(a.counts + b.counts, np.minimum(a.low, b.low), np.maximum(a.high, b.high))


def narrow(values: Values, ranks: Callable[[Ints], Ints]) -> Fit[tuple[Ints, Floats]]:
    """Each group's count of each column, and the values at `ranks(count)`."""
    reads, bins = values.columns + values.keys.names, _bins(values.slots)
    _Binning(by=values.keys.names, values=values, bins=bins).check_size(values.slots, 8 * bins)
    spread: Spread = yield _Binning(reads, values=values, bins=bins)
    finite = spread.counts.sum(axis=1)
    count = (finite + spread.infinite.sum(axis=1)).reshape(len(values.columns), -1).T
    wanted = ranks(count).transpose(1, 0, 2).reshape(values.slots, -1) - spread.infinite[:, :1]
    found = np.where(wanted < 0, -np.inf, np.inf)
    slot, which = np.nonzero((wanted >= 0) & (wanted < finite[:, None]))
    numbers = spread.bins(np.arange(values.slots))
    counts = np.take_along_axis(spread.counts, numbers & (bins - 1), axis=1)
    hit, cell, rank = _descend(counts, slot, wanted[slot, which])
    owner, number = hit // bins, numbers.ravel()[hit]
    single = (spread.halves & (spread.exponent < 0))[owner]
    edges = np.where(single, number, [number - (number <= 0), number + (number >= 0)]).astype(float)
    with np.errstate(over="ignore"):
        edges = np.ldexp(edges, spread.exponent[owner]).clip(spread.low[owner], spread.high[owner])
    place, size = owner * bins + (number & (bins - 1)), counts.ravel()[hit]
    order = np.argsort(place)
    cells = _Cells(values, np.ldexp(1.0, -spread.exponent), bins, place, *ordered_bits(edges))
    found[slot, which] = yield from _resolve(
        cells.take(order), size[order], np.argsort(order)[cell], rank
    )
    return count, found.reshape(len(values.columns), len(values.keys), -1).transpose(1, 0, 2)


def _bins(slots: int) -> int:
    return int(np.clip(2 ** int(np.log2(2**20 / slots)), 64, MOST_BINS))


def _descend(counts: Ints, row: Ints, rank: Ints) -> tuple[Ints, Ints, Ints]:
    """For ranks in rows of counts: the bins hit, each rank's among those, and its rank there."""
    through = np.cumsum(counts)
    before = through - counts.ravel()
    position = before[row * counts.shape[1]] + rank
    bins = np.searchsorted(through, position, "right")
    hit, cell = np.unique(bins, return_inverse=True)
    return hit, cell, position - before[bins]


def _resolve(cells: _Cells, size: Ints, cell: Ints, rank: Ints) -> Fit[Floats]:
    """The value at each rank of a cell. One pass fetches the small cells and splits the large."""
    found = from_bits(cells.low)[cell]  # right where all are tied
    varied = cells.low < cells.high
    small, large = varied & (size <= FETCH), varied & (size > FETCH)
    fetched, split = (np.flatnonzero(each[cell]) for each in (small, large))
    requests: list[object] = []
    if small.any():
        bucket = (np.cumsum(size[small]) - size[small]) // FETCH
        asks = (np.cumsum(small) - 1)[cell[fetched]], rank[fetched]
        some = cells.take(small)
        scatter, work = partial(_fetch, some, bucket), partial(_pick, bucket, *asks)
        requests.append(Exchange(some.reads, int(bucket[-1]) + 1, scatter, work))
    if large.any():
        some = cells.take(large)
        requests.append(_Splitting(some.reads, cells=some, bins=_bins(4 * int(large.sum()))))
    answers: Any = (yield tuple(requests)) if requests else ()
    for asked, picked in answers[0] if small.any() else ():
        found[fetched[asked]] = picked
    if large.any():
        counts, low, high = answers[-1]
        hit, inner, rank = _descend(counts, (np.cumsum(large) - 1)[cell[split]], rank[split])
        parents = cells.take(np.flatnonzero(large)[hit // counts.shape[1]])
        cells = replace(parents, low=low.ravel()[hit], high=high.ravel()[hit])
        found[split] = yield from _resolve(cells, counts.ravel()[hit], inner, rank)
    return found


def _fetch(cells: _Cells, bucket: Ints, block: Block) -> tuple[Block, Ints]:
    cell, x = cells.inside(block)
    return Block({}, len(x)).write({"cell": cell.astype(np.int32), "x": x}), bucket[cell]


def _pick(bucket: Ints, cell: Ints, rank: Ints, number: int, rows: Block) -> tuple[Ints, Floats]:
    first, stop = np.searchsorted(bucket, [number, number + 1])
    asked = np.flatnonzero(bucket[cell] == number)
    cell, rank, picked = cell[asked] - first, rank[asked], np.empty(len(asked))
    runs = Runs(rows.floats("cell").astype(np.int64) - first, int(stop - first))
    for which, values in runs.sorted(rows.floats("x")):
        here = np.isin(cell, which)
        picked[here] = values[np.searchsorted(which, cell[here]), rank[here]]
    return asked, picked
