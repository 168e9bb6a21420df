"""Rows as signals: the values of several columns, or of one column of lists."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.types import Array, Names, Types, fractional, kind_of
from dprep.errors import Error, JobError, counted


def is_list(type_: pa.DataType) -> bool:
    """Whether each value is a list of numbers."""
    kinds = pa.ListType | pa.LargeListType | pa.FixedSizeListType
    return isinstance(type_, kinds) and kind_of(type_.value_type) in ("numeric", "empty")


def is_packed(columns: Names, types: Types) -> bool:
    """Whether the signal is one column of lists."""
    return kind_of(types[columns[0]]) not in ("numeric", "empty")


def declared_length(columns: Names, types: Types) -> int | None:
    """The number of values in a signal, if the types tell."""
    if not is_packed(columns, types):
        return len(columns)
    return getattr(types[columns[0]], "list_size", None)


def value_type(columns: Names, types: Types) -> pa.DataType:
    """The type of what is computed from the signal: float32 only if all its values are."""
    found = {fractional(getattr(types[name], "value_type", types[name])) for name in columns}
    return found.pop() if len(found) == 1 else pa.float64()


def unpacked(block: Block, name: str, length: int = 0) -> Array:
    """A column of lists as floats of shape (length, rows), without a copy if none is missing.

    With a length of 0 the lists tell theirs, and it stays 0 if there are none.
    """
    lists = block[name].arrow()
    if lists.null_count == len(lists):
        return np.full((length, len(lists)), np.nan)
    if not is_list(lists.type):
        raise JobError(f"column {name!r} holds {lists.type}, and a signal is a list of numbers.")
    present = lists.drop_null()
    sizes = arrays.to_numpy(pc.list_value_length(present))
    if not sizes.all():
        raise Error(f"column {name!r} has an empty list, which is no signal. Make it missing.")
    length = length or int(sizes[0])
    if (other := sizes != length).any():
        raise ragged(name, length, int(sizes[other.argmax()]))
    values = arrays.to_floats(present.flatten()).reshape(-1, length)
    if not lists.null_count:
        return values.T
    spread = np.full((len(lists), length), np.nan, values.dtype)
    spread[arrays.valid(lists)] = values
    return spread.T


def packed(x: Array, type_: pa.DataType) -> pa.Array:
    """The inverse of `unpacked`. A signal that is all gaps becomes a missing list."""
    values = arrays.from_numpy(x.T.ravel())
    gaps = arrays.from_numpy(np.asarray(np.isnan(x).all(axis=0)))
    return pa.FixedSizeListArray.from_arrays(values, len(x), mask=gaps).cast(type_)


def ragged(name: str, length: int, other: int) -> Error:
    """The refusal of lists that differ in length."""
    return Error(
        f"column {name!r} is ragged: a list has {counted(other, 'value')}, where others have "
        f"{length:,}. Signals must all be of one length, so pad, cut or drop those that differ."
    )
