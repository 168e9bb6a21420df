"""Joins that make new rows: those that repeat left rows, or add the unmatched right ones.

Both tables go to piles, which are paired a batch at a time, so that no key can be too heavy. With a
small right table the left piles are stretches of rows. Otherwise both are dealt by key, and the
result is sorted back into order.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from dprep.data.block import Block
from dprep.data.budget import budget
from dprep.data.groups import Groups
from dprep.data.source import Held, Source
from dprep.data.types import Flags, Ints, Names, Types
from dprep.families.joins.sides import Right, Sides, buckets_by_key, gather_right
from dprep.families.rebuilding import ROW, elsewhere, reporting, row_numbers, set_aside, sort_rows
from dprep.movement import Exchange, Pile
from dprep.summaries.counts import Ranking, rank_rows
from dprep.summaries.sums import Sums
from dprep.summaries.survey import buckets_for, survey
from dprep.summary import Fit, ask, together

_COUNTS = ("unmatched", "unmatched_right")


@dataclass(frozen=True, eq=False)
class Pairing:
    """A join of a left table with these columns, into a table with those."""

    sides: Sides
    left_types: Types
    types: Types
    keeps_left: bool
    keeps_right: bool

    def table(self) -> Fit[Source]:
        """The joined rows, in the left table's order and then in the right's."""
        size, small = yield from gather_right(self.sides)
        left, ranking = yield from together(survey(self.left_types), rank_rows())
        row_bytes = left.row_bytes + size.bytes / max(size.rows, 1)
        batch = max(int(budget().block_bytes / max(row_bytes, 1)), 1)
        buckets = buckets_for(left.bytes + (0 if small else size.bytes))
        stretch = left.rows // buckets + 1 if small else None
        scatter = partial(self._deal_left, ranking, buckets, stretch)
        lefts = yield Exchange(tuple(self.left_types), buckets, scatter)
        piles = [] if small else (yield from self._right_piles(buckets, left.rows))
        rights: Sequence[Pile | Right] = [small] * buckets if small else piles
        pairs = list(zip(lefts, rights, strict=True))
        parts: list[_Pairs | _Unmatched] = [_Pairs(self, *pair, batch) for pair in pairs]
        if self.keeps_right:
            groups = [(lefts, small)] if small else [([ours], theirs) for ours, theirs in pairs]
            parts += [_Unmatched(self, ours, theirs, batch) for ours, theirs in groups]
        types = self.types if small else {**self.types, ROW: pa.int64()}
        lazy = Source(types, parts, in_memory=all(each.in_memory for each in (*lefts, *piles)))
        counting = ask(Sums(tuple(types), of_block=_counts))
        source, (counts,) = yield from elsewhere(lazy, together(set_aside(types), counting))
        if not source.rows:  # a block of the left table's own keeps its pandas index and dtypes
            source = Source(types, [Held(next(parts[0].read(tuple(types))))], [[0]], True)
        elif not small:
            source = yield from elsewhere(source, sort_rows(types, (ROW,)))
        source = Source(self.types, source.parts, source.sizes, source.in_memory)
        names = _COUNTS[: 1 + self.keeps_right]
        return reporting(source, left.rows, dict(zip(names, counts.tolist(), strict=False)))

    def _right_piles(self, buckets: int, first: int) -> Fit[list[Pile]]:
        table: str | Source = self.sides.table
        types, ranking = self.sides.right_types, None
        if self.keeps_right:  # a Dask collection must be pinned before its rows are numbered
            table = yield from elsewhere(table, set_aside(types))
            ranking = yield from elsewhere(table, rank_rows())
        scatter = partial(self._deal_right, ranking, first, buckets)
        piles: list[Pile] = yield from elsewhere(
            table, ask(Exchange(tuple(types), buckets, scatter))
        )
        return piles

    def _deal_left(
        self, ranking: Ranking, buckets: int, stretch: int | None, block: Block
    ) -> tuple[Block, Ints]:
        numbers = row_numbers(ranking, block)
        if self.keeps_right:  # pandas' columns could not take the gaps of the rows to come
            block = block.write({name: block[name].arrow() for name in block.columns})
        if stretch:
            return block, numbers // stretch
        return block.write({ROW: numbers}), buckets_by_key(self.sides.left(block), buckets)

    def _deal_right(
        self, ranking: Ranking | None, first: int, buckets: int, block: Block
    ) -> tuple[Block, Ints]:
        rows = block.write({name: block[name].arrow() for name in block.columns})
        if self.sides.unique:
            Right(self.sides, rows)  # refuses a heavy key before it can fill a bucket
        rows = rows.write({ROW: first + row_numbers(ranking, block)}) if ranking else rows
        return rows, buckets_by_key(self.sides.right(rows), buckets)

    def batches(self, right: Pile | Right, rows: int) -> Iterator[Right]:
        """Right rows to search. Repeated keys can only be found in a whole pile."""
        if isinstance(right, Right):
            return iter([right])
        blocks = right.batches(right.rows if self.sides.unique else 2 * rows)
        return map(partial(Right, self.sides), blocks)


@dataclass(frozen=True)
class _Pairs:
    """The rows that come from one pile of left rows."""

    pairing: Pairing
    left: Pile
    right: Pile | Right
    batch: int

    def read(self, columns: Names) -> Iterator[Block]:
        sides = self.pairing.sides
        total = self.right.rows.rows if isinstance(self.right, Right) else self.right.rows
        for left in self.left.batches(2 * self.batch):
            keys, unmatched, seen = sides.left(left), np.ones(left.rows, bool), 0
            for right in self.pairing.batches(self.right, self.batch):
                found, seen = right.find(keys), seen + right.rows.rows
                unmatched &= found < 0
                lone = unmatched & (seen == total)
                tally = Counter(unmatched=int(np.count_nonzero(lone)))
                for rows, matches in _paired(
                    right, found, lone & self.pairing.keeps_left, self.batch
                ):
                    made = sides.combined(left.take(rows), sides.picked(right.rows, matches))
                    yield Block(made.only(columns).columns, made.rows, tally=tally)
                    tally = Counter()


def _paired(right: Right, found: Ints, lone: Flags, batch: int) -> Iterator[tuple[Ints, Ints]]:
    """Left rows and their matches, so many at a time and once at least. `lone` rows get -1."""
    order, starts, sizes = right.runs
    counts = sizes[found] + lone
    stops, order = np.cumsum(counts), np.append(order, -1)
    total = int(counts.sum())
    for start in range(0, max(total, 1), batch):
        pairs = np.arange(start, min(start + batch, total))
        rows = np.searchsorted(stops, pairs, "right")
        yield rows, order[starts[found[rows]] + pairs - (stops[rows] - counts[rows])]


@dataclass(frozen=True)
class _Unmatched:
    """The right rows that no row of some left piles matches."""

    pairing: Pairing
    lefts: Sequence[Pile]
    right: Pile | Right
    batch: int

    def read(self, columns: Names) -> Iterator[Block]:
        sides = self.pairing.sides
        for right in self.pairing.batches(self.right, self.batch):
            wanted = np.zeros(right.rows.rows + 1, bool)
            for pile in self.lefts:
                for left in pile.batches(2 * self.batch, sides.left_keys):
                    wanted[right.find(sides.left(left))] = True
            wanted[-1] = False
            rows = right.rows.filter(~wanted[right.find(sides.right(right.rows))])
            left = Block.blank(self.pairing.left_types, rows.rows).write(rows.only([ROW]).columns)
            made = sides.combined(left, sides.picked(rows, np.arange(rows.rows)))
            tally = Counter(unmatched_right=rows.rows)
            yield Block(made.only(columns).columns, made.rows, tally=tally)


def _counts(block: Block, groups: Groups) -> Ints:
    return np.array([[block.tally[name] for name in _COUNTS]])
