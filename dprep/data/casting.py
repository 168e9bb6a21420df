"""Changing the type of values, without ever losing one in silence."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dprep.data import arrays
from dprep.data.types import is_text, kind_of, plain
from dprep.errors import Error


def converted(name: str, array: pa.Array, type_: pa.DataType) -> pa.Array:
    """A column's values in another type. The first that does not fit is refused."""
    if is_text(plain(array.type)) and is_text(plain(type_)):
        return array
    array = array.cast(plain(array.type))  # a dictionary may hold values that no row has
    if (result := _fitted(array, plain(type_))) is not None:
        return result
    while len(array) > 1:
        half = array[: len(array) // 2]
        array = half if _fitted(half, plain(type_)) is None else array[len(half) :]
    shown = as_text(array)[0].as_py() if kind_of(array.type) != "other" else array[0].as_py()
    raise Error(f"column {name!r}: the value {shown!r:.80} does not fit {plain(type_)}.")


def as_text(array: pa.Array) -> pa.Array:
    """Values as people write them. A whole number reads the same as an integer and as a float."""
    if not pa.types.is_floating(array.type):
        return array if array.type == pa.string() else array.cast(pa.string())
    x = arrays.to_floats(array)
    whole = (x == np.floor(x)) & (np.abs(x) < 2.0**63)
    integers = arrays.from_numpy(np.where(whole, x, 0).astype(np.int64)).cast(pa.string())
    return pc.if_else(arrays.from_numpy(whole), integers, arrays.from_numpy(x).cast(pa.string()))


def _fitted(array: pa.Array, type_: pa.DataType) -> pa.Array | None:
    """The converted values, or None if any would be changed by more than a float's rounding."""
    try:
        if array.type == type_ or pa.types.is_null(array.type):
            return array.cast(type_)
        if is_text(type_):
            return as_text(array)
        if is_text(array.type):
            return _parsed(array.cast(pa.string()), type_)
        if kind_of(array.type) == "numeric" and pa.types.is_decimal(type_):
            return as_text(array).cast(type_)  # the direct cast rounds
        if pa.types.is_floating(array.type):
            array = arrays.from_numpy(arrays.to_floats(array))
        if pa.types.is_floating(type_) and not pa.types.is_integer(array.type):
            return _narrowed(array, type_)
        result = array.cast(type_, safe=not pa.types.is_floating(type_))
        if pa.types.is_nested(type_) or pa.types.is_decimal(array.type):
            return result
        return result if result.cast(array.type, safe=False).equals(array) else None
    except pa.ArrowInvalid:
        return None


def _narrowed(array: pa.Array, type_: pa.DataType) -> pa.Array | None:
    """Floats may round, but not to zero or to infinity."""
    x = arrays.to_floats(array)
    result = arrays.from_numpy(x).cast(type_, safe=False)
    y = arrays.to_floats(result)
    return None if ((np.isinf(x) != np.isinf(y)) | ((x == 0) != (y == 0))).any() else result


def _parsed(texts: pa.Array, type_: pa.DataType) -> pa.Array | None:
    """Spaces around a value do not count, and blank text is missing."""
    if kind_of(type_) == "other":
        return texts.cast(type_)
    texts = pc.utf8_trim_whitespace(texts)
    if (blank := arrays.to_numpy(pc.binary_length(texts)) == 0).any():
        texts = arrays.take(texts, np.arange(len(texts)), blank)
    if pa.types.is_floating(type_):
        numbers = texts.cast(pa.float64())
        infinite = texts.filter(pc.is_inf(numbers))
        spelt = pc.match_substring(infinite, "inf", ignore_case=True)
        return None if spelt.false_count else _narrowed(numbers, type_)
    if pa.types.is_time(type_):
        texts = pc.utf8_replace_slice(texts, 0, 0, "1970-01-01T").cast(pa.timestamp("ns"))
    try:
        return texts.cast(type_)
    except pa.ArrowInvalid:  # spellings that Arrow does not know
        if pa.types.is_integer(type_):
            texts = pc.replace_substring_regex(texts, r"^\+?(\d+|-\d+)(\.0*)?$", r"\1")
        elif pa.types.is_boolean(type_):
            texts = pc.replace_substring_regex(texts, r"(?i)^(yes|y|t)$", "true")
            texts = pc.replace_substring_regex(texts, r"(?i)^(no|n|f)$", "false")
        return texts.cast(type_)
