"""Class counts in intervals of a column, and passes that look into some of them more closely."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dprep.data.block import Block
from dprep.data.groups import Groups, Keys
from dprep.data.types import Array, Flags, Floats, Ints
from dprep.errors import Error, sized
from dprep.kernels.cuts import count_cells
from dprep.summaries.narrowing import from_bits, ordered_bits
from dprep.summary import Summary

_INFINITY = int(np.array(np.inf).view(np.int64))


class Intervals(NamedTuple):
    """Disjoint, in rising order, and together holding every value that has a class.

    The bounds are inclusive, as ordered bits, so an interval whose two are equal is one value.
    """

    low: Ints
    high: Ints
    counts: Array
    """Of shape (intervals, classes)."""

    @classmethod
    def starting(cls, knots: Ints) -> Intervals:
        """All floats, not yet counted, with a new interval at each knot."""
        low = np.sort(np.append(knots[knots <= _INFINITY], -_INFINITY))
        low = low[np.append(True, low[1:] > low[:-1])]
        return cls(low, np.append(low[1:] - 1, _INFINITY), np.zeros((len(low), 0)))

    @classmethod
    def of(cls, values: Floats, which: Ints, codes: Array, classes: int, dtype: type) -> Intervals:
        """One for each distinct value, given each row's value and class."""
        counts = np.bincount(which * classes + codes, minlength=len(values) * classes)
        return cls(bits := ordered_bits(values), bits, counts.astype(dtype).reshape(-1, classes))

    @classmethod
    def sorted(cls, *parts: Intervals) -> Intervals:
        """Several lists as one."""
        joined = cls(*map(np.concatenate, zip(*parts, strict=True)))
        return joined.take(np.argsort(joined.low, kind="stable"))

    def take(self, positions: Ints) -> Intervals:
        """Some of the intervals."""
        return Intervals(*(each.take(positions, axis=0) for each in self))

    def joined(self, begins: Flags) -> Intervals:
        """Each interval that `begins` marks, merged with those that follow until the next."""
        if begins.all():
            return self
        first = np.flatnonzero(begins)
        counts = np.add.reduceat(self.counts, first, dtype=self.counts.dtype)
        return Intervals(self.low[first], self.high[np.append(first[1:], 0) - 1], counts)

    def around(self, boundaries: Ints) -> tuple[Floats, Floats]:
        """The values either side of the starts of these intervals."""
        return from_bits(self.high[boundaries - 1]), from_bits(self.low[boundaries])


class Cells(NamedTuple):
    """What a pass saw of one column."""

    counts: Array
    """Bytes, so that millions can be merged for every block; 16 bits once many have wrapped."""
    wrapped: Ints
    """A count's position, for each time that it passed the greatest of its type."""
    seen: Ints
    """Each range's least and greatest bits."""
    values: Floats
    codes: Array

    def totals(self, dtype: type) -> Array:
        """The true counts."""
        totals: Array = self.counts.astype(dtype)
        np.add.at(totals, self.wrapped, 256**self.counts.itemsize)
        return totals

    def widened(self) -> Cells:
        """The same with counts of 16 bits."""
        if self.counts.itemsize == 2:
            return self
        totals = self.totals(np.int64)
        wrapped = np.repeat(np.arange(len(totals)), totals >> 16)
        return self._replace(counts=totals.astype(np.uint16), wrapped=wrapped)


@dataclass(frozen=True, eq=False)
class Ranges:
    """What to do with each interval of a column: skip it, fetch its values, or cut it in cells."""

    starts: Floats
    rules: Ints
    first_cells: Ints
    """The first cell of each range, and then how many cells there are."""

    @classmethod
    def of(cls, intervals: Intervals, parts: Ints) -> Ranges:
        """`parts` is SKIP, FETCH, or about how many cells to make."""
        opened = np.flatnonzero((parts > 0) | (np.diff(parts, prepend=0) != 0))
        low, high, parts = intervals.low[opened], intervals.high[opened], parts[opened]
        width = (high - low).view(np.uint64) / np.maximum(parts, 1)
        shift = np.log2(np.maximum(width, 1)).round().clip(max=62).astype(np.int64)
        shift = np.where(parts > 0, shift, parts)
        # Small neighbours share a range. A full one may be all ties, which only its own would show.
        is_small = (parts > 1) & (parts <= 64) & (intervals.counts.size > 0)
        goes_on = is_small[1:] & is_small[:-1] & (np.diff(shift) == 0) & (low[1:] == high[:-1] + 1)
        begins, ends = np.append(True, ~goes_on), np.append(~goes_on, True)
        low, high, shift = low[begins], high[ends], shift[begins]
        first = np.cumsum(np.append(0, ((high >> shift) - (low >> shift) + 1) * (shift >= 0)))
        rules = np.column_stack([shift, first[:-1] - (low >> shift)])
        return cls(from_bits(low), rules, first)

    @cached_property
    def _focus(self) -> tuple[float, float]:
        """A centre and a scale for the guide to the ranges. They affect only its speed."""
        starts = self.starts[abs(self.starts) < 1e300]
        if len(starts) < 2:
            return 0.0, 1.0
        low, centre, high = starts[np.arange(1, 4) * len(starts) // 4]
        return centre, 1 / max(high - low, 1e-300)

    def count(self, x: Floats, codes: Ints, classes: int) -> Cells:
        """Look at one block."""
        counts = np.zeros(self.first_cells[-1] * classes + 1, np.uint8)
        wrapped, seen, rows = count_cells(
            x, codes, classes, self.starts, self.rules, *self._focus, counts
        )
        return Cells(counts[:-1], np.sort(wrapped), seen, x[rows], codes[rows].astype(np.uint16))

    def filled(self, cells: Cells, classes: int, dtype: type) -> Intervals:
        """The cells that hold a value."""
        counts = cells.totals(dtype).reshape(-1, classes)
        held = np.flatnonzero(np.einsum("ij->i", counts))
        owner = np.repeat(np.arange(len(self.starts)), np.diff(self.first_cells))[held]
        (shift, offset), (least, most) = self.rules.take(owner, 0).T, cells.seen.take(owner, 0).T
        low = (held - offset) << shift
        high = np.minimum(low + ((1 << shift) - 1), most)
        return Intervals(np.maximum(low, least), high, counts.take(held, axis=0))


@dataclass(frozen=True, eq=False, kw_only=True)
class _ByClass[S](Summary[S]):
    classes: Keys

    @property
    def reads(self) -> tuple[str, ...]:
        return self.columns + self.classes.names


@dataclass(frozen=True, eq=False, kw_only=True)
class Opening(_ByClass[list[Cells]]):
    """Answered by each column's `Cells`."""

    ranges: list[Ranges]

    def partial(self, block: Block, groups: Groups) -> list[Cells]:
        codes = self.classes.locate(block)
        pairs = zip(self.columns, self.ranges, strict=True)
        return [each.count(block.floats(name), codes, len(self.classes)) for name, each in pairs]

    def merge(self, a: list[Cells], b: list[Cells]) -> list[Cells]:
        return list(map(_added, a, b, strict=True))


def _added(a: Cells, b: Cells) -> Cells:
    if a.counts.dtype != b.counts.dtype or len(a.wrapped) > len(a.counts) // 8 + 4096:
        a, b = a.widened(), b.widened()
    counts = a.counts + b.counts
    wrapped = np.sort(np.concatenate([a.wrapped, b.wrapped, np.flatnonzero(counts < a.counts)]))
    seen = np.minimum(a.seen, b.seen)
    seen[:, 1] = np.maximum(a.seen[:, 1], b.seen[:, 1])
    return Cells(counts, wrapped, seen, np.append(a.values, b.values), np.append(a.codes, b.codes))


@dataclass(frozen=True, eq=False, kw_only=True)
class Distinct(_ByClass[list[Intervals]]):
    """Answered by each column's `Intervals`, one for each distinct value."""

    rows: int

    def partial(self, block: Block, groups: Groups) -> list[Intervals]:
        codes, classes = self.classes.locate(block), len(self.classes)
        state: list[Intervals] = []
        for name in self.columns:
            x = block.floats(name)
            known = (x == x) & (codes < classes)
            values, which = np.unique(x[known], return_inverse=True)
            self._check(state, len(values))
            state.append(Intervals.of(values, which, codes[known], classes, count_type(self.rows)))
        return state

    def merge(self, a: list[Intervals], b: list[Intervals]) -> list[Intervals]:
        state: list[Intervals] = []
        for both in map(Intervals.sorted, a, b, strict=True):
            begins = np.diff(both.low, prepend=-_INFINITY - 1) != 0
            self._check(state, int(begins.sum()))
            state.append(both.joined(begins))
        return state

    def _check(self, done: list[Intervals], upcoming: int) -> None:
        sizes = [*(len(each.low) for each in done), upcoming]
        if (size := sum(sizes) * (16 + 4 * len(self.classes))) > self.limit:
            raise Error(
                f"column {self.columns[np.argmax(sizes)]!r} has {max(sizes):,} distinct values or "
                f"more, and those of all columns need over {sized(size)} of memory; the limit is "
                f"{sized(self.limit)}. Set start_bins, or take fewer columns in one step."
            )


def count_type(rows: int) -> type:
    """The narrowest type that is fast and holds any count."""
    return np.uint32 if rows < 2**32 else np.int64


class Sampled(NamedTuple):
    """Some rows, each with the share of its block that was taken up to it."""

    shares: Floats
    values: Floats
    """Of shape (rows, columns)."""


@dataclass(frozen=True)
class Glimpse(Summary[Sampled]):
    """An even share of each block's rows. It depends on the cut, so it may only guide a search."""

    def partial(self, block: Block, groups: Groups) -> Sampled:
        steps = np.arange(min(self._size, block.rows))
        positions = (steps * 0.6180339887498949 % 1 * block.rows).astype(np.int64)
        values = block.take(positions).matrix(self.columns).T
        return Sampled((steps + 0.5) / max(block.rows, 1), values)

    def merge(self, a: Sampled, b: Sampled) -> Sampled:
        shares, values = map(np.concatenate, zip(a, b, strict=True))
        first = np.argsort(shares, kind="stable")[: self._size]
        return Sampled(shares[first], values.take(first, axis=0))

    @property
    def _size(self) -> int:
        return min(max(2**20 // len(self.columns), 256), 2**13)
