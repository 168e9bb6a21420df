"""The pieces of an exchange. There may be hundreds to a block, so each must cost little."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, cast

import numpy as np
import pyarrow as pa

from dprep.data.block import Block
from dprep.data.columns import ArrowColumn, Column, NumpyColumn
from dprep.data.types import HIDDEN, Array, Names
from dprep.engine.gather import Put
from dprep.io.scratch import load_all
from dprep.movement import Kept, Stored


@dataclass(frozen=True, slots=True)
class Piece:
    """Some rows. Arrow's columns stay in a batch, which is cut, stored and joined in one call."""

    names: Names
    batch: pa.RecordBatch
    rest: Block | None
    """The other columns, if there are any, or if the batch has none."""

    @property
    def rows(self) -> int:
        return self.rest.rows if self.rest else int(self.batch.num_rows)

    def __reduce__(self) -> tuple[Any, ...]:
        if not self.batch.num_columns:
            return _unpacked, (self.names, None, self.rest)
        with pa.ipc.new_stream(sink := pa.BufferOutputStream(), self.batch.schema) as stream:
            stream.write_batch(self.batch)
        return _unpacked, (self.names, sink.getvalue(), self.rest)


def _unpacked(names: Names, data: pa.Buffer | None, rest: Block | None) -> Piece:
    batch = pa.record_batch({}) if data is None else pa.ipc.open_stream(data).read_next_batch()
    return Piece(names, batch, rest)


def _cut(rows: Block, sizes: Array) -> list[Piece]:
    """A piece with no rows, and then one for each size but 0."""
    edges = [0, 0, *np.cumsum(sizes[sizes > 0]).tolist()]
    plain = (name for name, column in rows.columns.items() if _is_plain(name, column))
    held = {name: _for_pieces(rows[name].arrow(), len(edges)) for name in plain}
    # Arrow ends a name at a NUL, with which hidden ones start.
    names, batch = tuple(rows.columns), pa.record_batch({repr(n): a for n, a in held.items()})
    rest = rows.only(name for name in names if name not in held)
    apart = rest.columns or not held
    return [
        Piece(names, batch[a:b], rest.slice(a, b) if apart else None) for a, b in pairwise(edges)
    ]


def _is_plain(name: str, column: Column) -> bool:
    """Ordered categories are not, since Arrow would join them with no care for their order."""
    if isinstance(column, NumpyColumn):  # a step's own hashes and row numbers are
        return name.startswith(HIDDEN) and column.values.dtype.kind in "iu"
    return isinstance(column, ArrowColumn) and not getattr(column.array.type, "ordered", False)


def _for_pieces(array: pa.Array, count: int) -> pa.Array:
    """Every piece would hold all of a dictionary, which may be far more than its own values."""
    levels = len(array.dictionary) if pa.types.is_dictionary(array.type) else 0
    return array.dictionary_decode() if levels > max(1024, len(array) / count) else array


def joined(pieces: Sequence[Piece], columns: Names | None = None) -> Block:
    """Pieces end to end, with all their columns or those of these that they have."""
    pieces = [piece for piece in pieces if piece.rows] or pieces[:1]
    first = pieces[0]
    names = [name for name in first.names if columns is None or name in columns]
    if any(not piece.batch.schema.equals(first.batch.schema) for piece in pieces):
        return Block.join([joined([piece], columns) for piece in pieces])
    rests = [piece.rest.only(names) for piece in pieces if piece.rest]
    rows = Block.join(rests) if rests else Block({}, sum(piece.rows for piece in pieces))
    if held := [name for name in names if name not in rows]:
        labels = list(map(repr, held))
        batches = [p.batch if columns is None else p.batch.select(labels) for p in pieces]
        batch = pa.concat_batches(batches) if len(batches) > 1 else batches[0]
        rows = rows.write(dict(zip(held, batch.columns, strict=True)))
    return rows.only(names)


class Cut(NamedTuple):
    """What one block dealt out: its pieces, set aside, and the rows of each."""

    shelf: Any
    sizes: Array

    @classmethod
    def of(cls, rows: Block, sizes: Array, put: Put, note: Any = None) -> Cut:
        """Set aside rows that are in the order of their pieces."""
        return cls(put([note, *_cut(rows, sizes)]), sizes.astype(np.uint32))

    @property
    def note(self) -> Stored:
        """What was set aside with them."""
        return cast(Stored, self.shelf[0])

    def piece(self, number: int) -> Stored:
        """The empty ones are all one, since sorted rows leave most of them empty."""
        place = np.count_nonzero(self.sizes[: number + 1]) if self.sizes[number] else 0
        return cast(Stored, self.shelf[1 + place])


@dataclass(frozen=True)
class Pieces:
    """A `Pile`."""

    blocks: Sequence[Cut]
    bucket: int

    def sizes(self) -> list[int]:
        """The rows from each block."""
        return [int(block.sizes[self.bucket]) for block in self.blocks]

    @property
    def rows(self) -> int:
        return sum(self.sizes())

    @property
    def in_memory(self) -> bool:
        return all(isinstance(block.note, Kept) for block in self.blocks)

    def load(self, columns: Names | None = None) -> Block:
        return next(self.batches(self.rows, columns))

    def batches(self, rows: int, columns: Names | None = None) -> Iterator[Block]:
        batch: list[Stored] = []
        size = 0
        for block in [each for each in self.blocks if each.sizes[self.bucket]] or self.blocks[:1]:
            more = int(block.sizes[self.bucket])
            if batch and size + more > rows:
                yield joined(load_all(batch), columns)
                batch, size = [], 0
            batch.append(block.piece(self.bucket))
            size += more
        yield joined(load_all(batch), columns)
