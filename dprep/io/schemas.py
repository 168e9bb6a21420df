"""One set of column types for files whose schemas drift."""

import re
from collections.abc import Iterable, Sequence

import pyarrow as pa

from dprep.data import arrays
from dprep.data.types import Types, is_text, plain
from dprep.errors import Error


def unify(schemas: Iterable[tuple[str, pa.Schema]]) -> dict[str, pa.DataType]:
    """Each column that any file has, in the narrowest type that holds it in all of them."""
    types: dict[str, pa.DataType] = {}
    origin: dict[str, str] = {}
    for path, schema in schemas:
        refuse_repeats(schema.names, path)
        for name, type_ in zip(schema.names, schema.types, strict=True):
            known = types.get(name, type_)
            try:
                types[name] = widen(known, type_)
            except pa.ArrowException:
                raise Error(
                    f"column {name!r} is {known} in {origin[name]}, but {type_} in {path}. "
                    "Rewrite one of them, or leave the column out with input: {path, columns}."
                ) from None
            if name not in origin or types[name] != known:
                origin[name] = path
    return types


def refuse_repeats(names: Sequence[str], where: str) -> None:
    """Columns are found by name, so no two may share one."""
    if len(set(names)) < len(names):
        twice = next(name for i, name in enumerate(names) if name in names[:i])
        raise Error(f"{where} has two columns named {twice!r}. Rename one.")


def folder_type(values: Iterable[str | None], fitted: pa.DataType | None) -> pa.DataType:
    """Whole numbers if that loses nothing, as it would leading zeros; otherwise text."""
    numbers = all(v is None or re.fullmatch(r"0|-?[1-9][0-9]{0,17}", v) for v in values)
    return pa.int64() if numbers and not (fitted and is_text(plain(fitted))) else pa.string()


def conformed(array: pa.Array, type_: pa.DataType) -> pa.Array:
    """One file's column in the common type. Text may stay in its dictionary."""
    if array.type == type_ or (pa.types.is_dictionary(array.type) and _same_values(array, type_)):
        return array
    if pa.types.is_null(array.type):
        return pa.nulls(len(array), type_)
    if pa.types.is_decimal(array.type) and pa.types.is_floating(type_):
        array = arrays.from_numpy(arrays.to_floats(array))
    return array.cast(type_)


def row_bytes(types: Types) -> float:
    """The size of a row's fixed-width columns, with an allowance for each of the others."""
    return sum(
        t.bit_width / 8 if pa.types.is_primitive(t) and t != pa.null() else 8
        for t in types.values()
    )


def _same_values(array: pa.Array, type_: pa.DataType) -> bool:
    return is_text(array.type.value_type) and is_text(type_)


def widen(a: pa.DataType, b: pa.DataType) -> pa.DataType:
    """The narrowest type that holds both. Raises Arrow's error if there is none."""
    if a == b or pa.types.is_null(b):
        return a
    if pa.types.is_null(a):
        return b
    if pa.types.is_dictionary(a) != pa.types.is_dictionary(b):
        a, b = plain(a), plain(b)
    if is_text(a) and is_text(b) and a != b:
        return pa.large_string()
    if pa.types.is_integer(a) != pa.types.is_integer(b) and pa.float32() in (a, b):
        a, b = (pa.float64() if each == pa.float32() else each for each in (a, b))
    pair = [pa.schema({"": a}), pa.schema({"": b})]
    return pa.unify_schemas(pair, promote_options="permissive").types[0]
