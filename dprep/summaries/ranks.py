"""Co-moments of exact average ranks, for Spearman's correlation.

Each pair is ranked afresh over the rows in which both have a value, so a column has one ranking
for each other column that has gaps. An exchange by ranges of its values sorts it once, and sends
all of those rankings home. Columns with gaps go a band at a time, which bounds a block's ranks.
"""

from dataclasses import dataclass
from functools import partial
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from dprep.data.block import Block
from dprep.data.budget import budget
from dprep.data.groups import Groups, Keys
from dprep.data.types import Array, Floats, Ints, Names
from dprep.kernels.binned import locate
from dprep.movement import Exchange, Side
from dprep.summaries.counts import Counts
from dprep.summaries.pairwise import Pairwise
from dprep.summaries.quantiles import order_statistics
from dprep.summaries.sums import Sums
from dprep.summary import Fit

BAND = 12
_CHUNK = 2**14


def pairwise_ranks(columns: Names) -> Fit[Pairwise]:
    """Ranks are from 1, and equal values share the mean of theirs."""
    _, (rows,) = yield Counts()
    buckets = 96 * rows // budget().bucket_bytes + 1
    found = yield from order_statistics(columns, partial(_evenly, buckets))
    edges = np.nan_to_num(found.values[0, :, 1:], posinf=np.inf, neginf=-np.inf)
    whole, gappy = np.flatnonzero(found.count[0] == rows), np.flatnonzero(found.count[0] < rows)
    bands = np.array_split(gappy, -(-len(gappy) // BAND)) if len(gappy) else []
    bands += [whole] if len(whole) else []

    def rankings(band: Ints, others: Ints) -> list[_Ranking]:
        masks = () if others is whole else tuple(columns[j] for j in others)
        return [_Ranking(columns[i], masks, edges[i]) for i in band]

    count, squares, products = np.zeros((3, len(columns), len(columns)))
    for a, b in combinations_with_replacement(bands, 2):
        asked = rankings(a, b) + ([] if a is b else rankings(b, a))
        tallies = yield tuple(Sums(each.reads, of_block=each.tally) for each in asked)
        sides = yield tuple(each.exchange(t[0]) for each, t in zip(asked, tallies, strict=True))
        multiply = partial(_products, sides[: len(a)], sides[-len(b) :])
        ((left, right, both),) = (yield Sums(columns[:1], of_block=multiply)) / 4
        ab, ba = np.ix_(a, b), np.ix_(b, a)
        count[ab] = [tally[0].sum(axis=1) for tally in tallies[: len(a)]]
        count[ba], products[ab], products[ba] = count[ab].T, both, both.T
        squares[ab], squares[ba] = left, right.T
    return Pairwise(Keys(), count[None], (count[None] + 1) / 2, squares[None], products[None])


def _evenly(buckets: int, count: Ints) -> Ints:
    return count[:, :, None] * np.arange(buckets) // buckets


@dataclass(frozen=True, eq=False)
class _Ranking:
    """Ranks one column among the rows that have each of `masks`, or with none, among all.

    Values fall into classes: below the first edge, equal to it, up to the next, and so on. Those
    equal to an edge may be very many, but counts alone give their rank, so they can go anywhere.
    """

    column: str
    masks: Names
    edges: Floats

    @property
    def reads(self) -> Names:
        return tuple(dict.fromkeys((self.column, *self.masks)))

    def classes(self, x: Floats) -> Ints:
        below = np.zeros(len(x), np.int64)
        if len(self.edges):
            below = locate(x, below, self.edges[None])
        return np.asarray(2 * below + (np.append(self.edges, np.nan)[below] == x))

    def tally(self, block: Block, groups: Groups) -> Ints:
        """The rows in each class, of shape (1, masks, classes)."""
        x, count = block.floats(self.column), 2 * len(self.edges) + 1
        classes = np.where(x == x, self.classes(x), count)
        gaps = [classes[np.isnan(block[name].floats())] for name in self.masks] or [classes[:0]]
        total, *lost = (np.bincount(each, minlength=count + 1)[:count] for each in (classes, *gaps))
        return np.asarray(total - np.array([lost]))

    def exchange(self, tally: Ints) -> Exchange:
        buckets = len(self.edges) + 1
        return Exchange(self.reads, buckets, self.scatter, partial(self.rank, tally), "side")

    def scatter(self, block: Block) -> tuple[Block, Ints]:
        x, gaps = block.floats(self.column), np.zeros(block.rows, np.uint16)
        for bit, name in enumerate(self.masks):
            gaps |= np.isnan(block[name].floats()) * np.uint16(1 << bit)
        buckets = self.classes(x)
        anywhere = np.flatnonzero((buckets & 1) | (x != x))
        buckets >>= 1
        buckets[anywhere] = (anywhere + len(anywhere)) % (len(self.edges) + 1)
        return Block({}, block.rows).write({"value": x, "gaps": gaps}), buckets

    def rank(self, tally: Ints, bucket: int, rows: Block) -> Block:
        """For each mask, twice the distance of each rank from their mean; 0 for a row with a gap.

        That is the number of values below it, less the number above it.
        """
        x, total = rows.floats("value"), tally.sum(axis=1, keepdims=True)
        before = np.cumsum(tally, axis=1) - tally
        classes, gaps = self.classes(x), rows.floats("gaps").astype(np.uint16)
        inside, on_edge = np.flatnonzero((x == x) & ~classes & 1), np.flatnonzero(classes & 1)
        inside = inside[np.argsort(x[inside])]
        x, gaps_inside = x[inside], gaps[inside]
        starts = np.flatnonzero(np.r_[True, x[1:] != x[:-1], True])
        kind: Any = np.int32 if total.max() < 2**30 else np.int64
        ranks, below = np.zeros((len(tally), rows.rows), kind), np.zeros(len(x) + 1, kind)
        for mask, own in enumerate(ranks):
            present = gaps_inside & np.uint16(1 << mask) == 0
            np.cumsum(present, out=below[1:])
            if len(starts) > len(x):
                doubled = below[:-1] + below[1:]
            else:
                doubled = (below[starts[:-1]] + below[starts[1:]]).repeat(np.diff(starts))
            doubled += 2 * before[mask, 2 * bucket] - total[mask, 0]
            own[inside] = doubled * present
            shared = (2 * before[mask] + tally[mask] - total[mask])[classes[on_edge]]
            own[on_edge] = shared * (gaps[on_edge] & np.uint16(1 << mask) == 0)
        return Block({}, rows.rows).write({str(mask): own for mask, own in enumerate(ranks)})


def _products(
    left: tuple[Side[Block], ...], right: tuple[Side[Block], ...], block: Block, groups: Groups
) -> Array:
    """For each left and right column: the sums of squares of either's ranks, and of products."""
    homes = {side: side.of(block) for side in dict.fromkeys(left + right)}
    sums, rows = np.zeros((1, 3, len(left), len(right))), homes[left[0]].rows

    def chunk(sides: tuple[Side[Block], ...], start: int) -> Floats:
        parts = (homes[side].slice(start, min(start + _CHUNK, rows)) for side in sides)
        return np.array([[part.floats(mask) for mask in part.columns] for part in parts])

    for start in range(0, rows, _CHUNK):
        a = chunk(left, start)
        b = (a if left == right else chunk(right, start)).transpose(1, 0, 2)
        sums[0, 0] += np.vecdot(a, a)
        sums[0, 1] += np.vecdot(b, b)
        sums[0, 2] += a[:, 0] @ b[0].T if a.shape[1] == len(b) == 1 else np.vecdot(a, b)
    return sums
