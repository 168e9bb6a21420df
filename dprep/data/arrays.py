"""Between Arrow and NumPy.

pyarrow's own conversions import pandas, which takes longer than a small job does.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dprep.data.types import Array, Flags, fractional, is_text

NO_GAPS = np.zeros(0, bool)
"""For `from_numpy`, when it need not look."""
_MANY, _CACHED = 1000, 2**14
_NUMBERS = "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"
_DTYPES = {pa.from_numpy_dtype(code).id: np.dtype(code) for code in _NUMBERS}
_ODD_WIDTHS = pa.null().id, pa.bool_().id, pa.month_day_nano_interval().id


def from_numpy(values: Array, missing: Flags | None = None) -> pa.Array:
    """Numbers or booleans as an Arrow array, without a copy. By default NaN becomes null."""
    values = np.ascontiguousarray(values)
    if missing is None and values.dtype.kind == "f":
        missing = np.isnan(values)
    validity = _bits(~missing) if missing is not None and missing.any() else None
    data = _bits(values) if values.dtype == bool else pa.py_buffer(values)
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), [validity, data])


def to_numpy(array: pa.Array) -> Array:
    """A read-only view of numbers, booleans or the ticks of times. Null slots hold anything."""
    type_, length = array.type, len(array)
    if (dtype := _DTYPES.get(type_.id)) is None:
        if pa.types.is_boolean(type_):
            return _flags(array.buffers()[1], array.offset, length)
        dtype = np.dtype(f"i{type_.byte_width}")
    if not length:
        return np.empty(0, dtype)
    values = np.frombuffer(array.buffers()[1], dtype, length, array.offset * dtype.itemsize)
    values.setflags(write=False)
    return values


def to_floats(array: pa.Array) -> Array:
    """Numbers, or the ticks of times, as float32 or float64, with NaN where they are missing."""
    if pa.types.is_decimal(array.type):
        array = array.cast(pa.string())  # the direct cast is not correctly rounded
    if pa.types.is_temporal(array.type):
        array = array.view(pa.int32() if array.type.bit_width == 32 else pa.int64())
    if array.type != fractional(array.type):
        array = array.cast(fractional(array.type), safe=False)
    values = to_numpy(array)
    if not array.null_count:
        return values
    all_ones_where_null = valid(array).view(np.int8) - 1  # and a float of all ones is a NaN
    floats: Array = (values.view(f"i{values.itemsize}") | all_ones_where_null).view(values.dtype)
    return floats


def without_gaps(x: Array, fill: Array) -> Array:
    """Floats with `fill`, one for all or one each, in place of NaN. `np.where` takes far longer."""
    gaps, filled = np.flatnonzero(np.isnan(x)), x.copy()
    filled[gaps] = fill if fill.size == 1 else fill[gaps]
    return filled


def contiguous(matrix: Array, dtype: Any = None) -> Array:
    """A copy in C order. A transposed matrix goes in strips, which is several times as fast."""
    result = np.empty(matrix.shape, dtype or matrix.dtype)
    for rows in strips(matrix):
        result[:, rows] = matrix[:, rows]
    return result


def strips(matrix: Array) -> Iterator[slice]:
    """For a shape of (columns, rows): as many rows at a time as stay in the cache."""
    step = max(128, 2**15 // max(len(matrix), 1))
    return (slice(start, start + step) for start in range(0, matrix.shape[1], step))


def valid(array: pa.Array) -> Flags:
    """Where an array that has nulls has none."""
    return _flags(array.buffers()[0], array.offset, len(array))


def missing_in(array: pa.Array) -> Flags:
    """Where values are null or NaN."""
    if pa.types.is_dictionary(array.type):
        is_plain = is_text(array.type.value_type) and not array.dictionary.null_count
        array = array.indices if is_plain else array.dictionary_decode()
    if pa.types.is_floating(array.type):
        nan: Flags = np.isnan(to_numpy(array))
        return nan | ~valid(array) if array.null_count else nan
    if is_text(array.type) or (pa.types.is_primitive(array.type) and array.type != pa.null()):
        return ~valid(array) if array.null_count else np.zeros(len(array), bool)
    return to_numpy(pc.is_null(array, nan_is_null=True))


def texts(values: Sequence[str | None]) -> pa.Array:
    """A few Python strings, such as column names, as an Arrow array."""
    encoded = [(value or "").encode() for value in values]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    validity = _bits(np.array([value is not None for value in values], bool))
    buffers = [validity, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(values), buffers)


def text(value: str) -> pa.Array:
    """The same for one string, in a third of the time."""
    data = value.encode()
    buffers = [None, pa.py_buffer(np.array([0, len(data)], np.int32)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.string(), 1, buffers)


def table(columns: Mapping[str, pa.Array | Array | Sequence[str | None]]) -> pa.Table:
    """A result table from Arrow arrays, NumPy arrays and lists of strings."""

    def convert(values: pa.Array | Array | Sequence[str | None]) -> pa.Array:
        if isinstance(values, np.ndarray):
            return from_numpy(values.ravel())
        return texts(values) if isinstance(values, list | tuple) else values

    return pa.Table.from_arrays([convert(values) for values in columns.values()], list(columns))


def take(array: pa.Array, positions: Array, missing: Flags | None = None) -> pa.Array:
    """The values at `positions`, and null where `missing`."""
    if len(positions) < _MANY or not len(array):
        return array.take(from_numpy(positions, missing))
    if pa.types.is_dictionary(array.type):
        indices = take(array.indices, positions, missing)
        return pa.DictionaryArray.from_buffers(
            array.type, len(indices), indices.buffers(), array.dictionary
        )
    if not (pa.types.is_primitive(array.type) and array.type.id not in _ODD_WIDTHS):
        return array.take(from_numpy(positions, missing))
    # NumPy is twice as fast as Arrow, which stops at each value to see to its null.
    mode: Any = "raise" if missing is None else "clip"
    present = valid(array).take(positions, mode=mode) if array.null_count else None
    if missing is not None:
        present = ~missing if present is None else present & ~missing
    source = to_numpy(array)
    if 8 * len(positions) > len(source) > _CACHED:  # a sweep is quicker than scattered first reads
        source[:: 64 // source.itemsize].max()
    values = pa.py_buffer(source.take(positions, mode=mode))
    validity = None if present is None or present.all() else _bits(present)
    return pa.Array.from_buffers(array.type, len(positions), [validity, values])


def whole(column: pa.ChunkedArray | pa.Array) -> pa.Array:
    """A table's column as one array."""
    if isinstance(column, pa.Array):
        return column
    if column.num_chunks == 0:
        return pa.nulls(0, column.type)
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _bits(flags: Flags) -> pa.Buffer:
    return pa.py_buffer(np.packbits(flags, bitorder="little"))


def _flags(buffer: pa.Buffer | None, offset: int, length: int) -> Flags:
    packed = np.frombuffer(buffer or b"", np.uint8)[offset // 8 :]
    return np.unpackbits(packed, count=offset % 8 + length, bitorder="little")[offset % 8 :].view(
        bool
    )
