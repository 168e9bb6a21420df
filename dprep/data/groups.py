"""Grouping, written once: numbering keys, finding them again, and reducing over them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.types import Array, Floats, Ints, Names, is_text, plain
from dprep.errors import Error
from dprep.kernels import grouped

_FEW_ROWS = 16
"""So many keys are found sooner in a dict than Arrow can hash those that they are sought among."""
_DICT_KEYS = 100_000
_PROBE = 4096


@dataclass(frozen=True, eq=False)
class Keys:
    """Distinct values of some columns, one row per group. With no columns there is one group."""

    names: Names = ()
    values: tuple[pa.Array, ...] = ()

    def __len__(self) -> int:
        return len(self.values[0]) if self.values else 1

    def take(self, positions: Array) -> Keys:
        """The keys at these positions."""
        return Keys(self.names, tuple(arrays.take(array, positions) for array in self.values))

    def order(self) -> Ints:
        """The positions that sort the keys, missing ones last."""
        if not self.values:
            return np.zeros(1, np.int64)
        table = pa.Table.from_arrays(list(self.values), [str(j) for j in range(len(self.names))])
        by = [(name, "ascending") for name in table.column_names]
        return arrays.to_numpy(pc.sort_indices(table, sort_keys=by)).astype(np.int64)

    def union(self, others: Sequence[Keys]) -> tuple[Keys, list[Ints]]:
        """All keys, these first, and where these and each of the others are among them."""
        parts = [self, *others]
        if not self.values:
            return self, [np.zeros(1, np.int64)] * len(parts)
        columns = zip(self.names, *(part.values for part in parts), strict=True)
        joined = [_joined(name, pieces) for name, *pieces in columns]
        groups = Groups.of_arrays(self.names, joined)
        return groups.keys, np.split(groups.codes, np.cumsum([len(part) for part in parts])[:-1])

    def find(self, other: Keys) -> Ints:
        """Where each of the other keys is among these; `len(self)` for one that is not."""
        if len(other) <= _FEW_ROWS and self._positions and other._types() == self._types():
            return np.array(
                [self._positions.get(key, len(self)) for key in other._rows()], np.int64
            )
        if len(other.values) == 1 and self._table and other.values[0].type == self.values[0].type:
            (least, table), values = self._table, other.values[0]
            offsets = (arrays.to_numpy(values) - least).view(np.uint64)
            found = table.take(np.minimum(offsets, len(table) - 2).view(np.int64))
            return np.where(arrays.valid(values), found, table[-1]) if values.null_count else found
        return np.minimum(self.union([other])[1][1], len(self))

    def _types(self) -> list[pa.DataType]:
        return [array.type for array in self.values]

    def _rows(self) -> list[tuple[Any, ...]]:
        return list(zip(*(array.to_pylist() for array in self.values), strict=True))

    @cached_property
    def _positions(self) -> dict[tuple[Any, ...], int]:
        """For text and whole numbers, which Python compares as Arrow does."""
        exact = all(is_text(type_) or pa.types.is_integer(type_) for type_ in self._types())
        rows = self._rows() if exact and len(self) <= _DICT_KEYS else []
        return {key: position for position, key in enumerate(rows)}

    @cached_property
    def _table(self) -> tuple[np.int64, Ints] | None:
        """For whole numbers in a narrow range: positions by offset, then of others and of null."""
        if len(self.values) != 1 or not pa.types.is_signed_integer(self.values[0].type):
            return None
        missing = arrays.missing_in(self.values[0])
        known = arrays.to_numpy(self.values[0])[~missing].astype(np.int64)
        if not len(known) or (span := int(known.max()) - int(known.min())) > 16 * len(known) + 1000:
            return None
        table = np.full(span + 3, len(self))
        table[known - known.min()] = np.flatnonzero(~missing)
        table[-1] = missing.argmax() if missing.any() else len(self)
        return known.min(), table

    def locate(self, block: Block) -> Ints:
        """The position of each row's key among these; `len(self)` for one that is not here."""
        if not self.values:
            return np.zeros(block.rows, np.int64)
        keys, codes = _keys_of(block, self.names)
        return self.find(keys) if codes is None else self.find(keys).take(codes)

    def describe(self, position: int) -> str:
        """One key, for a message."""
        pairs = zip(self.names, self.values, strict=True)
        return ", ".join(f"{name}={array[position].as_py()!r}" for name, array in pairs)

    def columns(self) -> dict[str, pa.Array]:
        """The keys as columns of a result."""
        return dict(zip(self.names, self.values, strict=True))


@dataclass(frozen=True, eq=False)
class Groups:
    """The group of each row of a block. Reductions return one value per key."""

    keys: Keys
    codes: Ints

    @staticmethod
    def of(block: Block, by: Names) -> Groups:
        """Group a block's rows by some of its columns. Missing is a group of its own."""
        if not by:
            return Whole(Keys(), np.zeros(block.rows, np.int64))
        return Groups.of_arrays(by, [block[name].coded for name in by])

    @staticmethod
    def of_arrays(names: Names, columns: Sequence[pa.Array]) -> Groups:
        """Group rows by these arrays. Keys are numbered in order of appearance."""
        codes, levels = _number(names[0], columns[0])
        values = [levels]
        for name, column in zip(names[1:], columns[1:], strict=True):
            inner, levels = _number(name, column)
            codes, pairs = _number(name, arrays.from_numpy(codes * len(levels) + inner))
            left, right = np.divmod(arrays.to_numpy(pairs), max(len(levels), 1))
            values = [*(arrays.take(array, left) for array in values), arrays.take(levels, right)]
        return Groups(Keys(names, tuple(values)), codes)

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def sizes(self) -> Ints:
        """The number of rows in each group."""
        return np.bincount(self.codes, minlength=len(self))

    def ranks(self) -> Ints:
        """Each row's position among the rows of its group."""
        return grouped.ranks(self.codes, len(self))

    def order(self) -> Ints:
        """The positions that bring each group's rows together, keeping their order."""
        return grouped.order(self.codes, np.cumsum(self.sizes) - self.sizes)

    def spread(self, values: Array) -> Array:
        """One value per group, as something that broadcasts to one per row."""
        return values.take(self.codes, axis=-1)

    def sums(self, x: Floats) -> Floats:
        """For (columns, rows) `x`: its sums, of shape (groups, columns)."""
        return grouped.sums(x, self.codes, len(self))

    def products(self, x: Floats, centre: Floats) -> tuple[Floats, Floats]:
        """For (columns, rows) `x`: the sums of `x - centre`, and of its outer products."""
        return grouped.products(x, self.codes, centre)


class Whole(Groups):
    """All rows in one group, where NumPy's reductions need no compiled loop."""

    @cached_property
    def sizes(self) -> Ints:
        return np.array([len(self.codes)])

    def ranks(self) -> Ints:
        return np.arange(len(self.codes))

    order = ranks

    def spread(self, values: Array) -> Array:
        return values

    def sums(self, x: Floats) -> Floats:
        return np.asarray(x.sum(axis=1)[None])

    def products(self, x: Floats, centre: Floats) -> tuple[Floats, Floats]:
        x = x - centre.T
        return x.sum(axis=1)[None], (x @ x.T)[None]


def _keys_of(block: Block, by: Names) -> tuple[Keys, Ints | None]:
    """Keys to look up, and each row's among them; or one for each row, where that is quicker."""
    columns = [block[name].coded for name in by]
    if block.rows <= _FEW_ROWS or (len(by) == 1 and not pa.types.is_dictionary(columns[0].type)):
        return Keys(by, tuple(map(canonical, columns))), None
    groups = Groups.of_arrays(by, columns)
    return groups.keys, groups.codes


def canonical(array: pa.Array) -> pa.Array:
    """Values in the one form that keys compare in: NaN is null, -0.0 is 0.0, text is a string."""
    array = array.storage if isinstance(array, pa.ExtensionArray) else array
    if pa.types.is_floating(type_ := plain(array.type)):
        return arrays.from_numpy(arrays.to_floats(array.cast(type_)) + 0.0)
    type_ = pa.string() if is_text(type_) else type_
    return array if array.type == type_ else array.cast(type_)


def _number(name: str, array: pa.Array) -> tuple[Ints, pa.Array]:
    """Each value's code, and the distinct values in order of appearance."""
    if pa.types.is_dictionary(array.type):
        # A dictionary may hold values that are unused, or the same value twice.
        codes, used = _number_plain(array.indices)
        merged, levels = _number(name, array.dictionary.take(used))
        return codes if len(levels) == len(used) else merged.take(codes), levels
    if pa.types.is_nested(array.type):
        raise Error(f"column {name!r} holds {array.type}, which cannot be a key.")
    if pa.types.is_null(array.type):
        return np.zeros(len(array), np.int64), array[:1]
    return _number_plain(canonical(array))


def _number_plain(array: pa.Array) -> tuple[Ints, pa.Array]:
    """Whole numbers in a narrow range are looked up, which is several times as fast as hashing."""
    is_whole = pa.types.is_signed_integer(array.type) or pa.types.is_boolean(array.type)
    if not is_whole or len(array) < 2 * _PROBE:
        return _hashed(array)
    values = arrays.to_numpy(array)
    least = int(values.min())
    if (span := int(values.max()) - least + 1) > _PROBE:
        return _hashed(array)
    slots = np.subtract(values, least, dtype=np.int64)
    if array.null_count:
        slots[np.flatnonzero(~arrays.valid(array))] = span
    used, table = _distinct(slots[:_PROBE]), np.full(span + 1, -1)
    table[used] = np.arange(len(used))
    codes = table.take(slots, mode="clip")
    if len(used) < span + bool(array.null_count) and len(late := np.flatnonzero(codes < 0)):
        used = np.concatenate([used, _distinct(slots[late])])
        table[used] = np.arange(len(used))
        codes[late] = table.take(slots[late])
    return codes, arrays.from_numpy((used + least).astype(values.dtype), used == span)


def _hashed(array: pa.Array) -> tuple[Ints, pa.Array]:
    encoded = pc.dictionary_encode(array, null_encoding="encode")
    return arrays.to_numpy(encoded.indices).astype(np.int64), encoded.dictionary


def _distinct(values: Ints) -> Ints:
    return arrays.to_numpy(pc.unique(arrays.from_numpy(values)))


def _joined(name: str, pieces: Sequence[pa.Array]) -> pa.Array:
    """Keys of several tables, end to end, in a type that holds them all."""
    types = {piece.type for piece in pieces if piece.null_count < len(piece)} or {pieces[0].type}
    try:
        schemas = [pa.schema({"": type_}) for type_ in types]
        common = pa.unify_schemas(schemas, promote_options="permissive").types[0]
        blank = (pa.nulls(len(p), common) if p.null_count == len(p) else p for p in pieces)
        return pa.concat_arrays([piece.cast(common) for piece in blank])
    except pa.ArrowException:
        found = " and ".join(sorted(map(str, types)))
        raise Error(
            f"column {name!r} holds keys of types that cannot be compared: {found}. Cast it first."
        ) from None
