"""Pairs and neighbours as tables, computed as they are written.

A task takes some left rows and streams all the right ones, so the graph stays linear.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.source import Source
from dprep.data.types import Array, Floats, Ints, Names, Types
from dprep.errors import Error, sized
from dprep.families.pairs.encoding import Encoding
from dprep.families.pairs.metrics import Measure
from dprep.families.pairs.points import Points
from dprep.families.pairs.search import NOBODY, Candidates, most_queries, search
from dprep.families.pairs.tree import Tree
from dprep.movement import Collected

TILE_PAIRS = 2**20
"""The pairs measured, or held for writing, at a time."""
QUERY_ROWS = 512
"""The left points of one task, which reads all the right points once."""
_PAIR_BYTES = 11
"""About what a pair takes in a file, with row numbers for ids."""
_SAMPLE_ROWS = 2000


class Rows(NamedTuple):
    """A block as points, with their ids if they have any."""

    values: Floats
    ids: pa.Array | None
    numbers: Ints | None = None
    """If the points are shuffled, the place of each in the block. The ids are not shuffled."""
    tree: Tree | None = None

    @classmethod
    def of(
        cls, encoding: Encoding, id_: str | None, shuffle: bool, norm: float | None, block: Block
    ) -> Rows:
        """A block's rows. With a `norm` they may get a tree."""
        ids = None if id_ is None else pa.concat_arrays([block[id_].arrow()])
        values, numbers = encoding(block), None
        if shuffle:
            values, numbers, _ = Candidates.shuffled(values)
        return cls(values, ids, numbers, Tree.of(values, norm) if norm else None)

    def label(self, positions: Array, start: int) -> pa.Array:
        """The ids of these rows, or else their row numbers."""
        if self.ids is None:
            return arrays.from_numpy(positions + start)
        return arrays.take(self.ids, positions)


@dataclass(frozen=True)
class _Listing:
    measure: Measure
    left: Sequence[Collected]
    right: Sequence[Collected]
    same: bool
    """Whether both sides are one table."""
    max_distance: float | None

    def read(self, left: Collected, start: int, stop: int) -> Iterator[Block]:
        raise NotImplementedError

    def _source(self, types: Types, size: int, check: Callable[[float, str], None]) -> Source:
        parts = [
            _Query(self, block, start, min(start + size, block.rows))
            for block in self.left
            for start in range(0, block.rows, size)
        ]
        return _Checked(types, parts or [_Query(self, None, 0, 0)], check=check)


@dataclass(frozen=True, eq=False, kw_only=True)
class _Checked(Source):
    check: Callable[[float, str], None]

    def check_room(self, free: float, where: str) -> None:
        self.check(free, where)


@dataclass(frozen=True)
class _Query:
    listing: _Listing
    left: Collected | None
    start: int
    stop: int

    def read(self, columns: Names) -> Iterator[Block]:
        yield Block({}, 0).write(dict.fromkeys(columns, pa.nulls(0)))
        if self.left is not None and self.listing.right:
            yield from self.listing.read(self.left, self.start, self.stop)


@dataclass(frozen=True)
class Pairs(_Listing):
    """`left, right, distance`, by left row and then right. In one table, left is the earlier."""

    def source(self, left_id: pa.DataType, right_id: pa.DataType) -> Source:
        """The list, yet to be computed."""
        types = {"left": left_id, "right": right_id, "distance": pa.float64()}
        return self._source(types, QUERY_ROWS, self._check_room)

    def read(self, left: Collected, start: int, stop: int) -> Iterator[Block]:
        step = stop - start
        if self.max_distance is None:  # every pair stays, so their number is known
            step = max(TILE_PAIRS // _count(self.right), 1)
        for at in range(start, stop, step):
            yield from self.blocks(left, at, min(at + step, stop))

    def blocks(self, left: Collected, start: int, stop: int) -> Iterator[Block]:
        """The pairs of some left rows. Those of several rows are held, to be put in order."""
        held, count = [], 0
        for block in self._tiles(left, start, stop):
            if stop - start == 1:
                yield block
                continue
            held.append(block)
            if (count := count + block.rows) > TILE_PAIRS:
                break
        else:
            if held:
                joined = Block.join(held)
                order = np.argsort(arrays.to_numpy(joined["row"].arrow()), kind="stable")
                yield joined if len(held) == 1 else joined.take(order)
            return
        del held
        yield from self.blocks(left, start, (start + stop) // 2)
        yield from self.blocks(left, (start + stop) // 2, stop)

    def _tiles(self, left: Collected, start: int, stop: int) -> Iterator[Block]:
        own: Rows = left.stored.load()
        x, rows = Points(own.values[:, start:stop]), left.start + np.arange(start, stop)
        for right in self.right:
            first = max(rows[0] + 1 - right.start, 0) if self.same else 0
            if first >= right.rows:
                continue
            other: Rows = right.stored.load()
            near = other.tree.within(x.values, self.max_distance or 0) if other.tree else None
            places = np.arange(first, right.rows) if near is None else near[near >= first]
            values = other.values[:, first:] if near is None else other.values[:, places]
            for at, y in Points(values).tiles(max(TILE_PAIRS // len(x), 1)):
                tile, there = self.measure.between(x, y), places[at]
                keep = np.ones(tile.shape, bool)
                if self.max_distance is not None:
                    keep = tile <= self.max_distance
                if self.same and right.start + there[0] <= rows[-1]:
                    keep &= rows[:, None] < right.start + there
                i, j = np.divmod(np.flatnonzero(keep), len(y))
                columns = {
                    "row": i,
                    "left": own.label(i + start, left.start),
                    "right": other.label(there[j], right.start),
                    "distance": self.measure.shown(tile[i, j]),
                }
                yield Block({}, len(i)).write(columns)

    def _check_room(self, free: float, where: str) -> None:
        rows = _count(self.left)
        pairs = rows * (rows - 1) // 2 if self.same else rows * _count(self.right)
        each = 24 if where == "memory" else _PAIR_BYTES
        if self.max_distance is not None and pairs * each > free:
            pairs = int(pairs * self._share_within(self.max_distance))
        if pairs * each > free:
            remedy = "set" if self.max_distance is None else "lower"
            raise Error(
                f"{'about ' * (remedy == 'lower')}{pairs:,} pairs would take "
                f"{sized(pairs * each)}, and {where} has room for {sized(free)}. Use neighbors "
                f"for each row's nearest, or {remedy} max_distance to list only close pairs."
            )

    def _share_within(self, distance: float) -> float:
        """Estimated from random rows."""
        rng = np.random.default_rng(0)
        (x, i), (y, j) = _sample(self.left, rng), _sample(self.right, rng)
        kept = self.measure.between(x, y) <= distance
        return float((kept & (i[:, None] != j) if self.same else kept).mean())


@dataclass(frozen=True)
class Neighborhoods(_Listing):
    """`row, rank, neighbor, distance`, by row and then rank. The blocks' points are shuffled."""

    k: int

    def source(self, left_id: pa.DataType, right_id: pa.DataType) -> Source:
        """The list, yet to be computed."""
        types = {"row": left_id, "rank": pa.int64(), "neighbor": right_id, "distance": pa.float64()}
        first: Rows = self.right[0].stored.load() if self.right else Rows(np.zeros((1, 0)), None)
        # Sixteen tasks, if there are rows for them, keep a small table from running on one core.
        most = most_queries(self._k, len(first.values), first.tree is not None)
        size = min(most, max(-(-_count(self.left) // 16), QUERY_ROWS))
        return self._source(types, size, self._check_room)

    def read(self, left: Collected, start: int, stop: int) -> Iterator[Block]:
        own: Rows = left.stored.load()
        assert own.numbers is not None
        at = np.flatnonzero((own.numbers >= start) & (own.numbers < stop))
        queries = Points(own.values[:, at[np.argsort(own.numbers[at])]])
        rows = np.arange(start, stop)
        itself = left.start + rows if self.same else None
        candidates = self._candidates(left)
        found = search(self.measure, queries, candidates, self._k, self.max_distance, itself)
        query, rank = np.nonzero(found.rows != NOBODY)
        if len(query):
            columns = {
                "row": own.label(rows[query], left.start),
                "rank": rank + 1,
                "neighbor": self._labels(found.rows[query, rank], own.ids is not None),
                "distance": self.measure.shown(found.distances[query, rank]),
            }
            yield Block({}, len(query)).write(columns)

    @property
    def _k(self) -> int:
        return max(min(self.k, _count(self.right) - self.same), 1)

    def _candidates(self, left: Collected) -> Iterator[Candidates]:
        """The queries' own block first, since in a sorted table it holds the nearest."""
        blocks = [self.right[at] for at in np.random.default_rng(0).permutation(len(self.right))]
        for block in sorted(blocks, key=lambda block: block.start != left.start):
            rows = block.stored.load()
            yield Candidates(rows.values, rows.numbers + block.start, rows.tree)

    def _labels(self, rows: Ints, have_ids: bool) -> pa.Array:
        if not have_ids:
            return arrays.from_numpy(rows)
        distinct, places = np.unique(rows, return_inverse=True)
        wanted = np.split(distinct, np.searchsorted(distinct, [b.start for b in self.right[1:]]))
        pieces = [
            Block({}, len(own)).write({"id": block.stored.load().label(own - block.start, 0)})
            for block, own in zip(self.right, wanted, strict=True)
            if len(own)
        ]
        return Block.join(pieces).take(places)["id"].arrow()

    def _check_room(self, free: float, where: str) -> None:
        rows = _count(self.left) * self._k
        size = rows * (32 if where == "memory" else _PAIR_BYTES)
        if size > free and self.max_distance is None:
            raise Error(
                f"{rows:,} neighbours would take {sized(size)}, and {where} has room for "
                f"{sized(free)}. Lower k, or set max_distance."
            )


def _count(blocks: Sequence[Collected]) -> int:
    return sum(block.rows for block in blocks)


def _sample(blocks: Sequence[Collected], rng: np.random.Generator) -> tuple[Points, Ints]:
    rows = np.sort(rng.integers(_count(blocks), size=_SAMPLE_ROWS))
    wanted = np.split(rows, np.searchsorted(rows, [block.start for block in blocks[1:]]))
    pairs = zip(blocks, wanted, strict=True)
    return Points(
        np.hstack([b.stored.load().values[:, at - b.start] for b, at in pairs if len(at)])
    ), rows
