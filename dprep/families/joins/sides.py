"""The two sides of a join: their keys, the right table's rows, and the columns that they make."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.budget import budget
from dprep.data.columns import ArrowColumn, Column
from dprep.data.groups import Groups, Keys, canonical
from dprep.data.hashing import hash_rows, spread_over
from dprep.data.keytypes import as_key
from dprep.data.matching import Index
from dprep.data.types import Array, Flags, Ints, Names, Types
from dprep.errors import Error
from dprep.movement import Elsewhere
from dprep.summaries.survey import ROW_BYTES
from dprep.summaries.totals import numbered_groups
from dprep.summary import Fit, Summary


class Brought(NamedTuple):
    """A column of the result that takes values from the right table."""

    source: str
    type: pa.DataType
    conflicts: str | None = None
    """How it is combined with the left column of its name, if there is one."""


@dataclass(frozen=True, eq=False)
class Sides:
    """What a join matches on, and what it brings."""

    table: str
    left_keys: Names
    right_keys: Names
    key_types: tuple[pa.DataType, ...]
    brought: Mapping[str, Brought]
    right_types: Types
    """The columns that are read there."""
    unique: bool
    """Whether a repeated right key is an error."""

    def left(self, rows: Block) -> list[pa.Array]:
        """The keys of left rows."""
        return self._keys(rows, self.left_keys)

    def right(self, rows: Block) -> list[pa.Array]:
        """The keys of right rows."""
        return self._keys(rows, self.right_keys)

    def _keys(self, rows: Block, names: Names) -> list[pa.Array]:
        return [as_key(rows[n].arrow(), t) for n, t in zip(names, self.key_types, strict=True)]

    def picked(self, right: Block, positions: Ints) -> dict[str, pa.Array]:
        """The values to bring from these right rows, and none where the position is -1."""
        sources = dict.fromkeys(each.source for each in self.brought.values())
        return {
            name: arrays.take(right[name].arrow(), positions, positions < 0) for name in sources
        }

    def combined(self, left: Block, right: Mapping[str, pa.Array]) -> Block:
        """Left rows, with the values of a right row for each."""
        results: dict[str, Any] = {}
        for name, (source, type_, conflicts) in self.brought.items():
            if conflicts is None:
                results[name] = right[source]
            elif name in left:
                sides = left[name], ArrowColumn(right[source])
                results[name] = _settled(name, *sides, type_, conflicts)
        return left.write(results)


def _settled(name: str, left: Column, right: Column, type_: pa.DataType, conflicts: str) -> Any:
    if conflicts == "mean":
        a, b = left.floats().astype(float), right.floats().astype(float)
        mean = np.where(a != a, b, np.where((b != b) | (a == b), a, a / 2 + b / 2))
        return mean.astype(np.float32) if type_ == pa.float32() else mean
    first, second = (left, right) if conflicts == "left" else (right, left)
    try:
        return pc.if_else(
            arrays.from_numpy(first.missing()), second.typed(type_), first.typed(type_)
        )
    except pa.ArrowInvalid as error:
        raise Error(
            f"column {name!r} needs {type_} for the values of both tables, and one does not fit "
            f"({error}). Cast it first."
        ) from None


def lacking(keys: list[pa.Array]) -> Flags:
    """The rows in which any key is missing, which match nothing."""
    return np.asarray(np.logical_or.reduce([arrays.missing_in(key) for key in keys]))


def buckets_by_key(keys: list[pa.Array], count: int) -> Ints:
    """The same for equal keys. Rows that match nothing may be very many, and can go anywhere."""
    buckets, anywhere = spread_over(hash_rows(keys), count), np.flatnonzero(lacking(keys))
    buckets[anywhere] = anywhere % count
    return buckets


class Right:
    """Right rows at hand, ready to be searched."""

    def __init__(self, sides: Sides, rows: Block) -> None:
        keys = sides.right(rows)
        self.rows, self._usable = rows, np.flatnonzero(~lacking(keys))
        if len(self._usable) < rows.rows:
            keys = [arrays.take(key, self._usable) for key in keys]
        self._index = index = Index.of(keys)
        if sides.unique and (again := index.first != np.arange(len(index.first))).any():
            key = Keys(sides.right_keys, tuple(map(canonical, _row(keys, again.argmax()))))
            raise Error(
                f"table {sides.table!r} has several rows with {key.describe(0)}, which would "
                "repeat the rows that they match. Choose keys that tell its rows apart, run "
                "drop_duplicates on it in a job of its own, or set many: true."
            )

    def distinct(self) -> Ints:
        """The first row with each key that could match."""
        return self._usable[self._index.distinct()]

    def find(self, keys: list[pa.Array], hashes: Array | None = None) -> Ints:
        """The first row with each of these keys, or else -1."""
        found = self._index.find(keys, hashes)
        return found if len(self._usable) == self.rows.rows else np.append(self._usable, -1)[found]

    @cached_property
    def runs(self) -> tuple[Ints, Ints, Ints]:
        """The rows grouped by key; and for the first of each key, and -1, its start and length."""
        first = self._usable[self._index.first]
        groups = numbered_groups(first, self.rows.rows + 1)
        return self._usable[groups.order()], np.cumsum(groups.sizes) - groups.sizes, groups.sizes


def _row(keys: list[pa.Array], position: Any) -> list[pa.Array]:
    return [key[int(position) : int(position) + 1] for key in keys]


class Gathering(NamedTuple):
    """A table's size, and its rows for as long as they are few."""

    rows: int
    bytes: float
    tables: tuple[pa.Table, ...]


@dataclass(frozen=True)
class Gathered(Summary[Gathering]):
    """Answered by `Gathering`. Unlike a `Collect`, it needs no scratch."""

    most_bytes: int = 0

    def partial(self, block: Block, groups: Groups) -> Gathering:
        held = {name: block[name].arrow() for name in self.columns}
        size = ROW_BYTES * block.rows + sum(ArrowColumn(each).nbytes() for each in held.values())
        return self._capped(block.rows, size, (pa.table(held),) if block.rows else ())

    def merge(self, a: Gathering, b: Gathering) -> Gathering:
        return self._capped(a.rows + b.rows, a.bytes + b.bytes, a.tables + b.tables)

    def _capped(self, rows: int, size: float, tables: tuple[pa.Table, ...]) -> Gathering:
        return Gathering(rows, size, tables if size <= self.most_bytes else ())


def gather_right(sides: Sides) -> Fit[tuple[Gathering, Right | None]]:
    """The size of the right table, and its rows if they fit in a bucket."""
    request = Gathered(tuple(sides.right_types), budget().bucket_bytes)
    found: Gathering = yield Elsewhere(sides.table, request)
    if found.bytes > request.most_bytes:
        return found, None
    blocks = list(map(Block.of, found.tables)) or [Block.blank(sides.right_types)]
    return found._replace(tables=()), Right(sides, Block.join(blocks))
