"""Recursive cuts by entropy, exact without a sort.

One pass counts the classes in fine intervals. Those counts bound the gain of any cut inside an
interval, so only a few can hold a node's best cut, and the next pass opens just those. It does so
for the whole tree at once: below a cut that is still in doubt, the best boundary stands in for it.
"""

import heapq
import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from dprep.data.budget import budget
from dprep.data.types import Array, Flags, Floats, Ints, Names
from dprep.errors import Error, sized
from dprep.kernels.cuts import FETCH, SKIP, best_cut
from dprep.summaries.classes import Classes, information
from dprep.summaries.intervals import Cells, Glimpse, Intervals, Opening, Ranges, count_type
from dprep.summaries.narrowing import ordered_bits
from dprep.summary import Fit

CELLS = 2**23
"""The counts that one pass takes, over all columns and classes."""
GRAIN = 32
"""The rows in a cell, if there are cells enough."""
MARGIN = 0.5
"""The nats by which a node's gains are expected to shift when the cuts above it settle."""
MOST_FOR_INFO = 1000


class Stop(NamedTuple):
    """When to stop. With neither, the MDL rule decides."""

    max_bins: int | None = None
    max_info: float | None = None


def entropy_bins(columns: Names, target: str, stop: Stop) -> Fit[list[Intervals]]:
    """Each column's bins; none if it has no value with a class. Inner bounds are true values."""
    (classes, sizes), sample = yield Classes(by=(target,)), Glimpse(columns)
    rows, room = int(sizes.sum()), _room(len(columns), len(classes))
    searches = [
        _Search(name, stop, len(classes), rows, *_first_look(values, rows, room))
        for name, values in zip(columns, sample.values.T, strict=True)
    ]
    while left := [search for search in searches if search.ranges]:
        names, ranges = tuple(s.name for s in left), [s.ranges for s in left if s.ranges]
        found = yield Opening(names, classes=classes, ranges=ranges)
        for search, cells in zip(left, found, strict=True):
            search.advance(cells, _room(len(left), len(classes)))
    return [search.intervals for search in searches]


def _room(columns: int, classes: int) -> int:
    """The intervals that a pass may add to each column."""
    return max(CELLS // (columns * max(classes, 3)), 16)


def _first_look(sample: Floats, rows: int, room: int) -> tuple[Intervals, Ints]:
    """Intervals, and into how many parts to cut each so that all are about as full."""
    if rows <= min(room, 2**16):
        return Intervals.starting(np.zeros(0, np.int64)), np.array([FETCH])
    bits = np.sort(ordered_bits(sample[sample == sample]))
    ties, octaves = bits[2:][bits[2:] == bits[:-2]], bits >> 52 << 52
    # Cells are even in the bits of a float, and so in its value only within an octave.
    knots = [bits[::64], bits[-1:], octaves, octaves + 2**52, ties, ties + 1]
    intervals = Intervals.starting(np.concatenate(knots))
    share = np.diff(np.searchsorted(bits, intervals.low), append=len(bits)) / max(len(bits), 1)
    return intervals, np.ceil(share * min(room, rows / GRAIN)).astype(np.int64) + 1


class _Cut(NamedTuple):
    """The best that is known for one node."""

    gain: float
    """In nats, times the rows. 0 if the node is not to be cut."""
    row: int
    """How many of the column's values are below the cut."""


@dataclass
class _Search:
    """The search in one column. Once `ranges` is None, its intervals are the bins."""

    name: str
    stop: Stop
    classes: int
    rows: int
    intervals: Intervals
    parts: Array
    settled: dict[tuple[int, int], _Cut] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.ranges: Ranges | None = Ranges.of(self.intervals, self.parts)

    def advance(self, cells: Cells, room: int) -> None:
        """Take in what a pass saw, and decide what the next must open."""
        is_first = not self.intervals.counts.size
        self.intervals, self.ranges = self._opened(cells), None
        if not len(self.intervals.low):
            return
        tree = _Tree(self.intervals, self.stop, self.settled)
        begins = tree.grow(self.name)
        if not tree.in_doubt:
            self.intervals, self.parts = self.intervals.joined(begins), np.zeros(0, np.int64)
            return
        sizes, order = np.diff(tree.rows), np.concatenate(tree.wanted)
        if is_first:  # Ties and skew overfill some cells, which are likely to be wanted later.
            order = np.append(order, np.flatnonzero(tree.varied & (sizes > 8 * sizes.mean())))
        self.settled, self.parts = tree.settled, _parts(sizes, order, room)
        if len(sizes) > room // 2:  # What the search did not tell apart need not be kept apart.
            begins[:: 3 * len(sizes) // room + 1] = True
            begins |= tree.visited[:-1] | (self.parts != SKIP) | np.roll(self.parts != SKIP, 1)
            self.intervals, self.parts = self.intervals.joined(begins), self.parts[begins]
        if (size := self.intervals.counts.nbytes) > budget().state_bytes // 4:
            raise Error(
                f"so many cuts of column {self.name!r} are nearly as good as the best that their "
                f"counts need over {sized(size)} of memory. Round it first, or pool rare classes."
            )
        self.ranges = Ranges.of(self.intervals, self.parts)

    def _opened(self, cells: Cells) -> Intervals:
        assert self.ranges is not None
        old, shape = self.intervals, (self.classes, count_type(self.rows))
        values, which = np.unique(cells.values, return_inverse=True)
        parts = [
            self.ranges.filled(cells, *shape),
            Intervals.of(values, which, cells.codes, *shape),
        ]
        if not old.counts.size:
            return parts[1] if len(values) else parts[0]
        new = Intervals.sorted(old.take(np.flatnonzero(self.parts == SKIP)), *parts)
        if new.counts.sum() != old.counts.sum():
            raise Error(f"column {self.name!r} changed between two passes. Save the input first.")
        return new


def _parts(sizes: Ints, order: Ints, room: int) -> Array:
    """Open the wanted intervals as finely as there is room for, and the first in `order` anyway."""
    order = order[np.sort(np.unique(order, return_index=True)[1])]
    wanted, parts = sizes[order], np.full(len(sizes), SKIP, np.int32)
    is_fetched = wanted <= 1024  # a fuller one may be all ties
    cells = np.maximum(wanted // GRAIN, 8)
    if np.where(is_fetched, wanted / 2, cells).sum() > room:  # a value takes less than a cell
        cells = np.maximum(wanted * (0.75 * room / wanted.sum()), 8).astype(np.int64)
        is_fetched = wanted <= cells
    count = 1 + np.searchsorted(np.cumsum(np.where(is_fetched, wanted / 2, cells)), room)
    parts[order[:count]] = np.where(is_fetched, FETCH, cells)[:count]
    return parts


class _Tree:
    """The cuts as far as some intervals tell, and the intervals that leave them in doubt."""

    def __init__(self, intervals: Intervals, stop: Stop, known: dict[tuple[int, int], _Cut]):
        self.counts, self.stop, self.known = intervals.counts, stop, known
        self.before = np.zeros((len(self.counts) + 1, self.counts.shape[1]), np.int64)
        self.before[1:] = self.counts
        np.cumsum(self.before, axis=0, out=self.before)
        self.rows: Ints = np.einsum("ij->i", self.before)
        self.varied: Flags = intervals.low < intervals.high
        self.visited = np.zeros(len(self.rows), bool)
        self.settled: dict[tuple[int, int], _Cut] = {}
        self.wanted: list[Ints] = []
        self.in_doubt = False

    def grow(self, name: str) -> Flags:
        """Cut, best gain first. Gives the intervals that begin a bin."""
        begins: Flags = np.arange(len(self.counts)) == 0
        (max_bins, max_info), bins = self.stop, 1
        excess = float(information(self.before[-1]))
        excess -= ((max_info or 0) * math.log(2) + 1e-10) * self.rows[-1]
        most = max_bins or (math.inf if max_info is None else MOST_FOR_INFO)
        heap: list[tuple[float, int, int, int, bool]] = []
        nodes = [(0, len(self.counts), True)]
        while bins < most and excess > 0:
            for start, stop, is_sure in nodes:
                cut, is_settled = self._cut(start, stop, is_sure)
                if cut.gain:
                    at = int(np.searchsorted(self.rows, cut.row))
                    self.visited[at] = True
                    rounded = float(f"{cut.gain:.11e}")  # so that equal gains go left first
                    heapq.heappush(heap, (-rounded, start, at, stop, is_sure and is_settled))
            if not heap:
                return begins
            loss, start, at, stop, is_sure = heapq.heappop(heap)
            begins[at], bins, excess = True, bins + 1, excess + loss
            nodes = [(start, at, is_sure), (at, stop, is_sure)]
        if max_info is not None and not max_bins and excess > 0 and self._is_out_of_reach():
            raise Error(
                f"column {name!r} needs more than {most:,} bins to bring the entropy down to "
                f"{max_info:g} bits. Raise max_info, or set max_bins too."
            )
        return begins

    def _is_out_of_reach(self) -> bool:
        """Each cut can at best make one interval pure, and merging intervals gains nothing."""
        least = np.sort(information(self.counts))[: -MOST_FOR_INFO + 1].sum() / math.log(2)
        return not self.in_doubt or bool(least > (self.stop.max_info or 0) * self.rows[-1])

    def _cut(self, start: int, stop: int, is_sure: bool) -> tuple[_Cut, bool]:
        """A node's cut, and whether it is beyond doubt. `is_sure` says that the node itself is."""
        node = int(self.rows[start]), int(self.rows[stop])
        if node in self.known:
            self.settled[node] = self.known[node]
            return self.known[node], True
        counts, is_mdl = self.before[stop] - self.before[start], self.stop == Stop()
        if np.count_nonzero(counts) < 2:
            return _Cut(0, 0), True
        total, margin = float(information(counts)), 0 if is_sure else MARGIN
        needed = max(_least_needed(counts) if is_mdl else 0, 1e-13 * (node[1] - node[0]))
        at, cost, near, by = best_cut(
            self.before, start, stop, total - needed, margin, self.visited
        )
        self.wanted.append(near[self.varied[near] & (by <= margin)])
        is_settled = not (self.varied[near] & (by <= 0)).any()
        if is_mdl and total - cost >= needed:
            needed = _needed(counts, self.before[at] - self.before[start])
            needed -= 0 if is_settled else 2 * MARGIN
        cut = _Cut(total - cost if total - cost >= needed else 0, int(self.rows[at]))
        self.in_doubt |= not is_settled
        if is_settled:
            self.settled[node] = cut
        return cut, is_settled


def _weight(counts: Ints) -> float:
    """The classes that are present, times their entropy."""
    return float(np.count_nonzero(counts) * information(counts) / counts.sum())


def _fixed_cost(counts: Ints) -> float:
    classes = int(np.count_nonzero(counts))
    return math.log(counts.sum() - 1) + math.log(3**classes - 2) - _weight(counts)


def _needed(counts: Ints, left: Ints) -> float:
    """The gain, in nats times rows, that Fayyad and Irani's rule asks of a cut."""
    return _fixed_cost(counts) + _weight(left) + _weight(counts - left)


def _least_needed(counts: Ints) -> float:
    """No cut that gains less is accepted.

    Such a cut leaves one side nearly the entropy h of the node, and so e**h classes at least.
    """
    fixed, entropy = _fixed_cost(counts), float(information(counts) / counts.sum())
    kept = max(entropy - max(fixed + entropy * math.exp(entropy), 0) / counts.sum(), 0)
    return float(fixed + kept * math.exp(kept))
