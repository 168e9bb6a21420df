"""Hashes of values that are the same in every process, on every machine and in every release."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa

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
    array = canonical(array)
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
    hashes = scramble(scramble(bits + np.uint64(1)))
    return np.where(arrays.valid(array), hashes, np.uint64(0)) if array.null_count else hashes


def buckets_of(keys: Iterable[pa.Array], count: int) -> Ints:
    """One of `count` buckets for each row of these columns, the same for equal rows."""
    mixed = np.zeros(1, np.uint64)
    for array in keys:
        mixed = scramble(mixed + hash_values(array))
    return ((mixed >> 32) * np.uint64(count) >> 32).astype(np.int64)
