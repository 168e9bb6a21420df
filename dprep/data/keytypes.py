"""Keys of two tables, brought to one type in which they are equal just where their values are."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dprep.data import arrays
from dprep.data.groups import canonical
from dprep.data.types import is_text, plain

_UNITS = ("s", "ms", "us", "ns")


def key_type(left: pa.DataType, right: pa.DataType) -> pa.DataType | None:
    """A type that holds every value that both can; None if theirs cannot be compared."""
    a, b = both = plain(left), plain(right)
    kinds = {_family(a), _family(b)}
    if a == b or pa.null() in both:
        return b if a == pa.null() else a
    if kinds in ({"integer"}, {"integer", "floating"}):
        return pa.uint64() if pa.uint64() in both else pa.int64()
    if kinds in ({"decimal"}, {"integer", "decimal"}):
        return pa.decimal256(76, max(getattr(each, "scale", 0) for each in both))
    if len(kinds) > 1:
        return None
    if hasattr(a, "unit") and not pa.types.is_date(a):
        return min(both, key=lambda each: _UNITS.index(each.unit))
    widest = {"floating": pa.float64(), "text": a, "binary": pa.large_binary(), "date": pa.date32()}
    return widest.get(kinds.pop())


def _family(type_: pa.DataType) -> str:
    if is_text(type_) or "binary" in str(type_):
        return "text" if is_text(type_) else "binary"
    if pa.types.is_timestamp(type_):
        return "zoned" if type_.tz else "naive"
    families = "integer", "floating", "decimal", "date", "time", "duration"
    return next((f for f in families if getattr(pa.types, f"is_{f}")(type_)), str(type_))


def as_key(array: pa.Array, type_: pa.DataType) -> pa.Array:
    """The values in such a type. One that it cannot hold could match nothing, and becomes null."""
    if plain(array.type) == type_ or (is_text(type_) and is_text(plain(array.type))):
        return array
    if array.null_count == len(array):
        return pa.nulls(len(array), type_)
    array = canonical(array)
    cast = array.cast(type_, safe=False)
    if _family(type_) in ("decimal", "floating", "binary"):
        return cast
    if _family(type_) == "integer":
        x, y = arrays.to_numpy(array), arrays.to_numpy(cast)
        x = x.astype(float) if x.dtype.kind == "f" else x
        # NumPy compares integers of any signs exactly, and floats once they are in range.
        same = (x == y) & (x < np.iinfo(y.dtype).max + 1)
    else:
        same = arrays.to_numpy(pc.equal(cast.cast(array.type, safe=False), array))
    return arrays.take(cast, np.arange(len(cast)), ~same)


def common_type(left: pa.DataType, right: pa.DataType) -> pa.DataType | None:
    """The type for a column that takes values from both; None if there is none."""
    a, b = plain(left), plain(right)
    if a == b or _family(a) == _family(b) == "text":
        return a
    if _family(a) == _family(b) == "zoned":
        b = pa.timestamp(b.unit, a.tz)
    if {_family(a), _family(b)} == {"integer", "floating"}:
        return pa.float64()
    if key_type(a, b) is None:
        return None
    schemas = [pa.schema({"": a}), pa.schema({"": b})]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except pa.ArrowException:
        return None
