"""Hashes of values that are the same in every process, on every machine and in every release."""

from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dprep.data import arrays
from dprep.data.groups import canonical
from dprep.data.types import Array, Ints
from dprep.kernels import text

_ODD = 0x9E3779B97F4A7C15


def scramble(bits: Array) -> Array:
    """A one-to-one map of uint64 whose high bits depend on all the bits given."""
    mixed = bits >> 32
    mixed ^= bits
    mixed *= np.uint64(_ODD)
    return mixed


def unscramble(bits: Array) -> Array:
    """The inverse of `scramble`."""
    bits = bits * np.uint64(pow(_ODD, -1, 2**64))
    bits ^= bits >> 32
    return bits


def bits_of(values: Array) -> Array:
    """Numbers as uint64 that are equal just where they are."""
    wide: Array = (
        np.add(values, 0.0, dtype=float) if values.dtype.kind == "f" else values.astype(np.int64)
    )
    return wide.view(np.uint64)


def hash_values(array: pa.Array) -> Array:
    """A well-mixed uint64 for each value. Missing values hash to 0."""
    if pa.types.is_dictionary(array.type) and len(array.dictionary) < len(array):
        hashes = arrays.from_numpy(hash_values(array.dictionary)).take(array.indices)
        return _zero_where_null(arrays.to_numpy(hashes), hashes)
    array = canonical(flattened(array, hash_values))
    if array.null_count == len(array):
        return np.zeros(len(array), np.uint64)
    if pa.types.is_primitive(array.type):
        bits = bits_of(arrays.to_numpy(array))
    else:
        array = array.cast(pa.string()) if pa.types.is_decimal(array.type) else array
        array = array.cast(pa.large_binary())
        _, offsets, data = array.buffers()
        ends = np.frombuffer(offsets, np.int64, len(array) + 1, 8 * array.offset)
        bits = text.fnv(ends, np.frombuffer(data or b"", np.uint8))
    return _zero_where_null(scramble(scramble(bits + np.uint64(1))), array)


def _zero_where_null(hashes: Array, array: pa.Array) -> Array:
    return hashes * arrays.valid(array) if array.null_count else hashes


def flattened(array: pa.Array, number: Callable[[pa.Array], Array]) -> pa.Array:
    """Each list, map or struct as bytes: 8 for each of its members, which `number` gives."""
    if isinstance(array, pa.ExtensionArray):
        return flattened(array.storage, number)
    if not pa.types.is_nested(array.type):
        return array
    if pa.types.is_struct(array.type):
        members = np.array([number(each) for each in array.flatten()]).T.ravel()
        sizes = np.full(len(array), array.type.num_fields)
    else:
        if pa.types.is_map(array.type):
            array = array.cast(pa.list_(array.type.field(0)))
        members = number(array.flatten())
        sizes = np.nan_to_num(arrays.to_floats(pc.list_value_length(array))).astype(np.int64)
    ends = 8 * np.cumulative_sum(sizes, include_initial=True)
    valid = np.packbits(~arrays.missing_in(array), bitorder="little")
    buffers = [pa.py_buffer(each) for each in (valid, ends, members)]
    return pa.Array.from_buffers(pa.large_binary(), len(array), buffers)


def hash_rows(keys: Iterable[pa.Array]) -> Array:
    """A uint64 for each row of these columns, the same for equal rows."""
    mixed = np.zeros(1, np.uint64)
    for array in keys:
        mixed = scramble(mixed + hash_values(array))
    return mixed


def spread_over(hashes: Array, count: int) -> Ints:
    """One of `count` buckets for each hash."""
    return ((hashes >> 32) * np.uint64(count) >> 32).view(np.int64)


def buckets_of(keys: Iterable[pa.Array], count: int) -> Ints:
    """One of `count` buckets for each row of these columns, the same for equal rows."""
    return spread_over(hash_rows(keys), count)
