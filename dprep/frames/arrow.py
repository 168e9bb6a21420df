"""Arrow tables, Polars frames and other Arrow streams as blocks, and blocks as those again."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa
lazy import polars as pl

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.types import Types, is_text
from dprep.errors import Error
from dprep.frames.layouts import Layout
from dprep.io.schemas import refuse_repeats


def streamed(data: Any) -> pa.Table | pa.RecordBatch:
    """All rows of whatever offers Arrow's stream interface."""
    try:
        table = data if isinstance(data, pa.Table | pa.RecordBatch) else pa.table(data)
    except pa.ArrowException as error:
        raise Error(f"cannot take this {type(data).__name__} as an Arrow table: {error}") from None
    refuse_repeats(table.schema.names, "the table")
    return table


@dataclass(frozen=True)
class ArrowLayout(Layout):
    """Few of Arrow's kernels take views of text or bytes, so steps get those in the plain form."""

    given: Mapping[str, pa.DataType] = field(default_factory=dict)

    @classmethod
    def of(cls, table: pa.Table | pa.RecordBatch) -> ArrowLayout:
        """The layout of this table."""
        return cls(dict(zip(table.schema.names, table.schema.types, strict=True)))

    def block(self, data: Any) -> Block:
        columns = zip(self.given.items(), data.columns, strict=True)
        return Block({}, data.num_rows).write(
            {name: _cast(column, _without_views(type_)) for (name, type_), column in columns}
        )

    def restore(self, types: Types, complete: frozenset[str], block: Block) -> Any:
        columns = [self._column(name, block[name].typed(type_)) for name, type_ in types.items()]
        return pa.Table.from_arrays(columns, list(types))

    def _column(self, name: str, array: pa.Array) -> pa.Array:
        given = self.given.get(name, array.type)
        return _cast(array, given) if _without_views(given) == array.type else array


class PolarsLayout(ArrowLayout):
    """An Enum is an ordered dictionary. Only users who have Polars get here."""

    def restore(self, types: Types, complete: frozenset[str], block: Block) -> Any:
        table = block.table(types)
        enums = {
            name: pl.Enum(arrays.whole(table[name]).dictionary.to_pylist())
            for name, type_ in types.items()
            if getattr(type_, "ordered", False) and is_text(type_.value_type)
        }
        frame = pl.DataFrame(table)
        return frame.cast(enums) if enums else frame  # type: ignore[arg-type]


def _cast(column: pa.ChunkedArray | pa.Array, type_: pa.DataType) -> pa.Array:
    if pa.types.is_dictionary(type_) and not len(column):  # a cast would lose the levels
        array = arrays.whole(column)
        levels = array.dictionary.cast(type_.value_type)
        return pa.DictionaryArray.from_arrays(array.indices, levels, ordered=type_.ordered)
    return arrays.whole(column if column.type == type_ else column.cast(type_))


@functools.lru_cache(maxsize=256)
def _without_views(type_: pa.DataType) -> pa.DataType:
    def inner(child: pa.Field) -> pa.Field:
        return child.with_type(_without_views(child.type))

    if pa.types.is_dictionary(type_):
        return pa.dictionary(type_.index_type, _without_views(type_.value_type), type_.ordered)
    if pa.types.is_struct(type_):
        return pa.struct(map(inner, type_))
    if pa.types.is_large_list(type_):
        return pa.large_list(inner(type_.value_field))
    if pa.types.is_list(type_) or pa.types.is_fixed_size_list(type_):
        return pa.list_(inner(type_.value_field), getattr(type_, "list_size", -1))
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    return next((new for old, new in plain.items() if type_ == old), type_)
