"""Missing values in columns of any type: filling, flagging and dropping."""

import datetime
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
from pydantic import BeforeValidator, Field, TypeAdapter, model_validator

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.casting import converted
from dprep.data.columns import ArrowColumn, Column, filled
from dprep.data.types import Array, Names, fractional, kind_of, plain
from dprep.errors import Error, JobError
from dprep.families.columnwise import ColumnStep
from dprep.parameters import Name, as_written
from dprep.registry import register
from dprep.scope import Effect, Made, Scope, Selector
from dprep.step import SelectingStep
from dprep.summary import Fit

_OWN_TYPES = {
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    str: pa.string(),
    datetime.datetime: pa.timestamp("us"),
    datetime.date: pa.date32(),
}


def _builtin(value: Any) -> Any:
    """NumPy's scalars, and YAML's, which are subclasses, as Python's own."""
    if isinstance(value, np.generic):
        return value.item()
    return next((own(value) for own in (bool, int, float, str) if isinstance(value, own)), value)


Value = Annotated[
    bool | int | float | str | datetime.datetime | datetime.date | list[Any],
    BeforeValidator(_builtin),
]


@register
class ImputeConstant(ColumnStep):
    """Fill each gap with a given value.

    By default a number fills the numeric columns, text the categorical ones, and so on. A column
    keeps its type, except that a fraction makes floats of integers; a value that does not fit is
    an error. Times and durations are written as in ISO 8601.
    """

    value: Value | dict[Name, Value] = Field(description="The value, or one for each column.")

    takes = None
    keeps_units = True
    examples = ({"value": 0}, {"value": {"city": "unknown", "sunny": False, "visits": 0.5}})

    @model_validator(mode="after")
    def _names_columns_once(self) -> ImputeConstant:
        if isinstance(self.value, dict) and self.columns is not None:
            raise ValueError("value names the columns already, so leave out columns")
        return self

    def select(self, scope: Scope) -> Names:
        if isinstance(self.value, dict):
            return scope.select(tuple(self.value), None, ())
        chosen = self.columns or Selector()
        asked = isinstance(chosen, tuple) or chosen.type is not None
        return scope.select(self.columns, None if asked else [kind_of(_own_type(self.value))], ())

    def effect(self, scope: Scope, learnt: None) -> Effect:
        made = {}
        for name, fill in zip(scope.columns, self._fills(scope), strict=True):
            type_ = scope.types[name]
            if pa.types.is_dictionary(type_):  # with room for one more level
                type_ = pa.dictionary(pa.int32(), fill.type, type_.ordered)
            elif kind_of(type_) != "categorical":
                type_ = fill.type
            made[self.output_name(name)] = Made(type_, (name,), complete=True)
        return Effect(adds=made) if self.suffix else Effect(replaces=made)

    def prepare(self, scope: Scope, learnt: None) -> Fit[list[pa.Array]]:
        yield from ()
        return self._fills(scope)

    def apply(self, block: Block, scope: Scope, prepared: list[pa.Array]) -> Block:
        columns = block.among(scope.columns)
        return block.write(
            {self.output_name(n): _filled(block[n], prepared[j]) for j, n in columns}
        )

    def _fills(self, scope: Scope) -> list[pa.Array]:
        values = self.value
        values = values if isinstance(values, dict) else dict.fromkeys(scope.columns, values)
        return [_fill(name, values[name], plain(scope.types[name])) for name in scope.columns]


def _own_type(value: Any) -> pa.DataType:
    return next((t for own, t in _OWN_TYPES.items() if isinstance(value, own)), pa.binary())


def _fill(name: str, value: Any, type_: pa.DataType) -> pa.Array:
    """The value as an array of one, in the type that the column is to have."""
    if kind_of(type_) == "empty":
        type_ = _own_type(value)
    elif pa.types.is_integer(type_) and isinstance(value, float) and not value.is_integer():
        type_ = fractional(type_)
    try:
        if pa.types.is_duration(type_):
            fill = pa.array([TypeAdapter(datetime.timedelta).validate_python(value)], type_)
        elif pa.types.is_nested(type_) and isinstance(value, list):
            fill = pa.array([value], type_)
        else:
            fill = converted(name, arrays.texts([as_written(value)]), type_).cast(type_)
        if not arrays.missing_in(fill)[0]:
            return fill
    except Error, ValueError, pa.ArrowException:
        pass
    raise JobError(
        f"column {name!r} holds {type_}, which {value!r:.80} does not fit. Give each column its "
        "own value, as in value: {age: 0, city: unknown}."
    )


def _filled(column: Column, fill: pa.Array) -> pa.Array | Array:
    if fill.type in (pa.float32(), pa.float64()):
        value = arrays.to_numpy(fill)
        return arrays.without_gaps(column.floats().astype(value.dtype, copy=False), value)
    gaps = column.missing()
    if not pa.types.is_dictionary(column.arrow().type):
        column = ArrowColumn(column.arrow().cast(fill.type))
    return filled(column, gaps, arrays.take(fill, np.zeros(np.count_nonzero(gaps), np.int32)))


@register
class FlagMissing(SelectingStep):
    """Add a boolean column that tells where each column is missing: null or NaN."""

    suffix: str = Field("_missing", min_length=1, description="Flags are <column><suffix>.")

    takes = None
    examples = ({}, {"columns": ["temp", "city"], "suffix": "_gap"})

    def effect(self, scope: Scope, learnt: None) -> Effect:
        flags = {n: Made(pa.bool_(), (n,), marker=True, complete=True) for n in scope.columns}
        return Effect(adds={name + self.suffix: made for name, made in flags.items()})

    def apply(self, block: Block, scope: Scope, prepared: None) -> Block:
        columns = block.among(scope.columns)
        return block.write({name + self.suffix: block[name].missing() for _, name in columns})


@register
class DropMissing(SelectingStep):
    """Drop the rows with too many gaps. A target that new data lacks does not count."""

    max_missing: int = Field(0, ge=0, description="The most missing cells that a row may have.")

    takes = None
    examples = ({}, {"columns": ["temp", "wind", "city"], "max_missing": 1})

    def effect(self, scope: Scope, learnt: None) -> Effect:
        return Effect(rows=self._counted(scope) or scope.columns)

    def apply(self, block: Block, scope: Scope, prepared: None) -> Block:
        gaps = np.zeros(block.rows, np.min_scalar_type(len(scope.columns)))
        for name in self._counted(scope):
            gaps += block[name].missing()
        return block.filter(gaps <= self.max_missing)

    def _counted(self, scope: Scope) -> Names:
        return tuple(name for name in scope.columns if name not in scope.absent)
