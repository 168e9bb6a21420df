"""All pairs of two sets of points, a tile at a time, so that no matrix is ever held."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.source import Source
from dprep.data.types import Array, Floats, Names
from dprep.kernels import distances
from dprep.movement import Collected
from dprep.summaries.moments import refuse_infinite

Metric: TypeAlias = Literal["euclidean", "manhattan"]

TILE_PAIRS = 2**20
"""The pairs measured, or held for writing, at a time."""
QUERY_ROWS = 512
"""The left points of one task, which reads all the right points once."""


class Points(NamedTuple):
    """Rows as a (columns, rows) matrix, with their ids if they have any."""

    values: Floats
    ids: pa.Array | None = None

    @classmethod
    def of(cls, columns: Names, id_: str | None, block: Block) -> "Points":
        """A block's rows."""
        values = block.matrix(columns)
        refuse_infinite(columns, np.isinf(values).sum(axis=1))
        return cls(values, None if id_ is None else pa.concat_arrays([block[id_].arrow()]))

    def label(self, positions: Array, start: int) -> pa.Array:
        """The ids of these rows, or else their row numbers."""
        if self.ids is None:
            return arrays.from_numpy(positions + start)
        return arrays.take(self.ids, positions)


def measure(metric: Metric, x: Floats, y: Floats) -> Floats:
    """The distances between the points of two (columns, points) matrices."""
    out = np.empty((x.shape[1], y.shape[1]))
    kernel, power = (distances.euclidean, 2) if metric == "euclidean" else (distances.manhattan, 1)
    kernel(x, y, out)
    if np.isnan(x).any() or np.isnan(y).any():
        distances.mend_gaps(x, y, out, power)
    return out


@dataclass(frozen=True)
class Pairs:
    """Lists pairs as `left, right, distance`, ordered by the rows of left and then of right."""

    metric: Metric
    right: Sequence[Collected]
    once: bool
    """Whether both sides are one table, so that a pair is listed once, with the earlier left."""
    max_distance: float | None

    def source(self, left: Sequence[Collected], ids: tuple[pa.DataType, pa.DataType]) -> Source:
        """The list, yet to be computed."""
        parts = [
            _Query(self, block, start, min(start + QUERY_ROWS, block.rows))
            for block in left
            for start in range(0, block.rows, QUERY_ROWS)
        ]
        types = {"left": ids[0], "right": ids[1], "distance": pa.float64()}
        return Source(types, parts or [_Query(self, None, 0, 0)])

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
        x: Points = left.stored.load()
        rows, width = np.arange(start, stop), max(TILE_PAIRS // (stop - start), 1)
        for right in self.right:
            first = max(left.start + start + 1 - right.start, 0) if self.once else 0
            y: Points | None = None
            for at in range(first, right.rows, width):
                y = y or right.stored.load()
                tile = measure(self.metric, x.values[:, start:stop], y.values[:, at : at + width])
                keep = np.ones(tile.shape, bool)
                if self.max_distance is not None:
                    keep = tile <= self.max_distance
                if self.once and right.start + at < left.start + stop:
                    keep &= left.start + rows[:, None] < right.start + at + np.arange(tile.shape[1])
                i, j = np.nonzero(keep)
                columns = {
                    "row": i,
                    "left": x.label(i + start, left.start),
                    "right": y.label(j + at, right.start),
                    "distance": tile[keep],
                }
                yield Block({}, len(i)).write(columns)


@dataclass(frozen=True)
class _Query:
    pairs: Pairs
    left: Collected | None
    start: int
    stop: int

    def read(self, columns: Names) -> Iterator[Block]:
        yield Block({}, 0).write(dict.fromkeys(columns, pa.nulls(0)))
        if self.left is None:
            return
        step = self.stop - self.start
        if self.pairs.max_distance is None:  # every pair stays, so their number is known
            step = max(TILE_PAIRS // max(sum(block.rows for block in self.pairs.right), 1), 1)
        for start in range(self.start, self.stop, step):
            yield from self.pairs.blocks(self.left, start, min(start + step, self.stop))
