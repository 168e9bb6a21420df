"""Column types: the kinds that steps select by, and their names in saved files."""

import re
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

Names = tuple[str, ...]
Types = Mapping[str, pa.DataType]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]
Array = NDArray[Any]
Kind = Literal["numeric", "categorical", "boolean", "temporal", "empty", "other"]

HIDDEN = "\0"
"""Starts the names of columns that travel with the rows but that users never see."""


def visible(types: Types) -> dict[str, pa.DataType]:
    """The columns that users see."""
    return {name: type_ for name, type_ in types.items() if not name.startswith(HIDDEN)}


def is_text(type_: pa.DataType) -> bool:
    """Whether values are strings, in any of Arrow's plain layouts."""
    return type_ in (pa.string(), pa.large_string(), pa.string_view())


def plain(type_: pa.DataType) -> pa.DataType:
    """The type of the values, whether or not they are held in a dictionary."""
    return type_.value_type if pa.types.is_dictionary(type_) else type_


def kind_of(type_: pa.DataType) -> Kind:
    """Which family a type belongs to. Arrow's null type, which holds no value, is `empty`."""
    if pa.types.is_integer(type_) or pa.types.is_floating(type_) or pa.types.is_decimal(type_):
        return "numeric"
    if is_text(type_) or pa.types.is_dictionary(type_):
        return "categorical"
    if pa.types.is_boolean(type_):
        return "boolean"
    if pa.types.is_temporal(type_):
        return "temporal"
    return "empty" if pa.types.is_null(type_) else "other"


def fractional(type_: pa.DataType) -> pa.DataType:
    """The type of a result that may be fractional: float32 stays, the rest become float64."""
    return pa.float32() if type_ in (pa.float32(), pa.float16()) else pa.float64()


def parse_type(text: str) -> pa.DataType:
    """The inverse of `str(type)`, for types that are not nested. Raises ValueError."""
    if match := re.fullmatch(r"timestamp\[(\w+), *tz=(.+)]", text):
        return pa.timestamp(*match.groups())
    if match := re.fullmatch(r"decimal(32|64|128|256|)\((\d+), *(-?\d+)\)", text):
        return getattr(pa, f"decimal{match[1] or 128}")(int(match[2]), int(match[3]))
    if match := re.fullmatch(r"dictionary<values=(.+), indices=(\w+), ordered=([01])>", text):
        return pa.dictionary(parse_type(match[2]), parse_type(match[1]), match[3] == "1")
    if match := re.fullmatch(r"fixed_size_binary\[(\d+)]", text):
        return pa.binary(int(match[1]))
    if match := re.fullmatch(r"(large_)?list<\w+: (.+?)( not null)?>", text):
        return (pa.large_list if match[1] else pa.list_)(parse_type(match[2]))
    if match := re.fullmatch(r"fixed_size_list<\w+: (.+?)( not null)?>\[(\d+)]", text):
        return pa.list_(parse_type(match[1]), int(match[3]))
    return pa.type_for_alias(text)
