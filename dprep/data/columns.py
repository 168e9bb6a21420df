"""One column of a block. It stays in the form that it came in until a step asks for another."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dprep.data import arrays
from dprep.data.types import Array, Flags, plain

_PROBE = 1024


class Column(ABC):
    """Values that can be seen as an Arrow array or as floats."""

    _cut_from: tuple[Column, int, int] | None = None

    @abstractmethod
    def arrow(self) -> pa.Array:
        """The values. Text may come as a dictionary array, whatever the declared type."""

    @abstractmethod
    def take(self, positions: Array) -> Column:
        """The values at these positions."""

    @abstractmethod
    def _length(self) -> int: ...

    @abstractmethod
    def _slice(self, start: int, stop: int) -> Column: ...

    def _followed_by(self, others: Sequence[Column]) -> Column | None:
        """All end to end, if that can be done without Arrow."""
        return None

    @abstractmethod
    def nbytes(self) -> float:
        """The memory that it takes, once any dictionary is spelt out."""

    def slice(self, start: int, stop: int) -> Column:
        """These consecutive values, without a copy. Joining such slices again takes none either."""
        if stop - start == self._length():
            return self
        whole, offset, _ = self._cut_from or (self, 0, 0)
        part = self._slice(start, stop)
        part._cut_from = whole, offset + start, offset + stop
        return part

    def floats(self) -> Array:
        """The values as float32 or float64, NaN where missing. Not to be written to."""
        return arrays.to_floats(self.arrow())

    def unmasked(self) -> Array:
        """The floats, but where `mask` is false they may be anything, which saves a copy."""
        return self.floats()

    def mask(self) -> Flags | None:
        """Which of the `unmasked` floats stand for themselves; None for all."""
        return None

    def present(self) -> Array:
        """The floats that are not missing."""
        return _without_nan(self.floats())

    def missing(self) -> Flags:
        """Where values are null or NaN."""
        return arrays.missing_in(self.arrow())

    @cached_property
    def coded(self) -> pa.Array:
        """The values as keys. Text that repeats is hashed once, however often it is grouped by."""
        array = self.arrow()
        is_plain = array.type in (pa.string(), pa.large_string()) and len(array) > 2 * _PROBE
        repeats = is_plain and len(array[:_PROBE].unique()) < _PROBE // 2
        return array.dictionary_encode() if repeats else array

    def typed(self, type_: pa.DataType) -> pa.Array:
        """The values with exactly this type."""
        array = self.arrow()
        if pa.types.is_dictionary(type_) and not pa.types.is_dictionary(array.type):
            array = array.cast(type_.value_type).dictionary_encode()
        return array if array.type == type_ else array.cast(type_)


class ArrowColumn(Column):
    """Values held by Arrow."""

    def __init__(self, array: pa.Array) -> None:
        self.array = array
        self._floats: Array | None = None

    def arrow(self) -> pa.Array:
        return self.array

    def floats(self) -> Array:
        if self._floats is None:
            self._floats = super().floats()
        return self._floats

    def unmasked(self) -> Array:
        return arrays.to_numpy(self.array) if self._is_masked() else self.floats()

    def mask(self) -> Flags | None:
        return arrays.valid(self.array) if self._is_masked() else None

    def _is_masked(self) -> bool:
        return self.array.null_count > 0 and self.array.type in (pa.float64(), pa.float32())

    def present(self) -> Array:
        if self._floats is not None or self.array.type != pa.float64():
            return super().present()
        values = arrays.to_numpy(self.array)
        return _without_nan(
            values.compress(arrays.valid(self.array)) if self.array.null_count else values
        )

    def take(self, positions: Array) -> Column:
        return ArrowColumn(arrays.take(self.array, positions))

    def _length(self) -> int:
        return len(self.array)

    def nbytes(self) -> float:
        if not pa.types.is_dictionary(self.array.type):
            return float(self.array.nbytes)
        levels = self.array.dictionary
        return float(len(self.array) * levels.nbytes / max(len(levels), 1))

    def _slice(self, start: int, stop: int) -> Column:
        return ArrowColumn(self.array[start:stop])

    def __reduce__(self) -> tuple[Any, ...]:
        # A slice would otherwise carry all of its parent.
        return ArrowColumn, (pa.concat_arrays([self.array]),)


class NumpyColumn(Column):
    """Numbers or booleans held by NumPy, as steps compute them."""

    def __init__(self, values: Array) -> None:
        self.values, self.dtype = values, values.dtype

    def arrow(self) -> pa.Array:
        return arrays.from_numpy(self.values)

    def floats(self) -> Array:
        is_narrow = self.values.dtype.char in "fe"
        return np.ascontiguousarray(self.values, np.float32 if is_narrow else np.float64)

    def missing(self) -> Flags:
        return np.asarray(self.values != self.values)

    def take(self, positions: Array) -> Column:
        if self.values.ndim > 1:  # packed rows, which `take` copies whole
            return NumpyColumn(self.values.take(positions, axis=0))
        return NumpyColumn(self.values[positions])

    def _length(self) -> int:
        return len(self.values)

    def nbytes(self) -> float:
        return self.values.nbytes

    def _followed_by(self, others: Sequence[Column]) -> Column | None:
        rest = [each.values for each in others if isinstance(each, NumpyColumn)]
        return (
            NumpyColumn(np.concatenate([self.values, *rest])) if len(rest) == len(others) else None
        )

    def _slice(self, start: int, stop: int) -> Column:
        return NumpyColumn(self.values[start:stop])

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickle would copy a column of a matrix twice, and once more on the way back.
        return NumpyColumn, (np.ascontiguousarray(self.values),)


def _without_nan(values: Array) -> Array:
    return values.compress(values == values) if np.isnan(values.min(initial=0)) else values


def as_column(values: Column | pa.Array | Array) -> Column:
    """Wrap what a step computed."""
    if isinstance(values, np.ndarray):
        return NumpyColumn(values)
    return values if isinstance(values, Column) else ArrowColumn(values)


def stacked(columns: Sequence[Column]) -> Array | None:
    """The one 2-D view that these columns are the rows of, if they are evenly spaced in memory."""
    held = [column.values for column in columns if isinstance(column, NumpyColumn)]
    if len(held) < max(len(columns), 2) or held[0].base is None:
        return None
    if len({(id(each.base), each.dtype, each.strides) for each in held}) > 1:
        return None
    steps = np.diff([each.__array_interface__["data"][0] for each in held])
    if (steps != steps[0]).any():
        return None
    shape, strides = (len(held), len(held[0])), (int(steps[0]), *held[0].strides)
    return np.lib.stride_tricks.as_strided(held[0], shape, strides)


def filled(column: Column, gaps: Flags, fills: pa.Array) -> pa.Array:
    """A column with `fills`, in order, in its gaps. Text stays in its dictionary, if it has one."""
    array = column.arrow()
    if not pa.types.is_dictionary(array.type):
        type_ = fills.type if pa.types.is_null(array.type) else array.type
        type_ = pa.large_string() if type_ == pa.string_view() else type_
        if not len(fills) and array.type == type_:
            return array
        positions = np.arange(len(array))
        positions[gaps] = len(array) + np.arange(len(fills))
        return arrays.take(pa.concat_arrays([array.cast(type_), fills.cast(type_)]), positions)
    if not len(fills):
        codes = array.indices.cast(pa.int32())
        return pa.DictionaryArray.from_arrays(codes, array.dictionary, ordered=array.type.ordered)
    fills = fills.cast(array.type.value_type)
    levels = pc.unique(pa.concat_arrays([array.dictionary, fills]))
    codes = pc.index_in(array.dictionary, levels).take(array.indices)
    codes = pc.replace_with_mask(codes, arrays.from_numpy(gaps), pc.index_in(fills, levels))
    return pa.DictionaryArray.from_arrays(codes, levels, ordered=array.type.ordered)


def concatenate(columns: Sequence[Column]) -> Column:
    """Pieces of one column, end to end."""
    if len(columns) == 1:
        return columns[0]
    cuts = [column._cut_from for column in columns if column._cut_from]
    if len(cuts) == len(columns) and all(a[0] is b[0] and a[2] == b[1] for a, b in pairwise(cuts)):
        return cuts[0][0].slice(cuts[0][1], cuts[-1][2])
    if joined := columns[0]._followed_by(columns[1:]):
        return joined
    pieces = [column.arrow() for column in columns]
    if len({piece.type for piece in pieces}) > 1:
        schemas = [pa.schema({"": plain(piece.type)}) for piece in pieces]
        common = pa.unify_schemas(schemas, promote_options="permissive").types[0]
        pieces = [piece.cast(common) for piece in pieces]
    if getattr(pieces[0].type, "ordered", False):
        return ArrowColumn(_in_category_order(pieces))
    return ArrowColumn(pa.concat_arrays(pieces))


def _in_category_order(pieces: Sequence[pa.Array]) -> pa.Array:
    """Ordered categories, end to end. If their orders disagree, the array has none."""
    fullest = max(pieces, key=lambda piece: len(piece.dictionary))
    joined = pa.concat_arrays([fullest[:0], *pieces])  # levels are merged as they come
    ordered = all(is_subsequence(piece.dictionary, fullest.dictionary) for piece in pieces)
    return pa.DictionaryArray.from_arrays(joined.indices, joined.dictionary, ordered=ordered)


def is_subsequence(some: pa.Array, levels: pa.Array) -> bool:
    """Whether these values are all among the levels, and in the same order."""
    return bool(levels.filter(pc.is_in(levels, some)).equals(some))
