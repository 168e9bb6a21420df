"""Columns: choosing, naming and typing them."""

from collections import Counter
from typing import Annotated, Any

import pyarrow as pa
from pydantic import Field, field_validator

from dprep.data.block import Block
from dprep.data.casting import converted
from dprep.data.types import HIDDEN, Names, kind_of, parse_type, visible
from dprep.errors import Error, JobError, unknown
from dprep.parameters import InPython, Name
from dprep.registry import register
from dprep.scope import Effect, Made, Scope, Selector
from dprep.step import SelectingStep, Selection, Step

CATEGORY = pa.dictionary(pa.int32(), pa.string())
_COMMON_TYPES = {
    **dict.fromkeys(["int", "integer"], "int64"),
    **dict.fromkeys(["float", "double"], "float64"),
    **dict.fromkeys(["string", "str", "text"], "string"),
    **dict.fromkeys(["bool", "boolean"], "bool"),
    **dict.fromkeys(["timestamp", "datetime"], "timestamp[us]"),
    **{name: name for name in ("int8", "int16", "int32", "int64", "float32", "float64")},
    "date": "date32",
    "time": "time64[us]",
    "category": str(CATEGORY),
}


@register
class Select(SelectingStep):
    """Keep these columns, and drop the others.

    A list of names also gives their order. A pattern or a type leaves the order as it is, and
    keeps the target and the passthrough columns too, unless `except` names them.
    """

    columns: Selection = Field(description="Names, or {type, match, except}.")

    takes = None
    takes_markers = True
    keeps_units = True
    examples = ({"columns": ["id", "label", "wind", "temp"]}, {"columns": {"type": "numeric"}})

    def effect(self, scope: Scope, learnt: None) -> Effect:
        kept, order = set(scope.columns), None
        if isinstance(self.columns, Selector):
            kept |= {*scope.passthrough, scope.target or ""} - {*self.columns.except_}
        else:
            order = scope.columns
        return Effect(drops=tuple(n for n in visible(scope.types) if n not in kept), order=order)


@register
class Drop(SelectingStep):
    """Drop these columns. A split stays in force when its column is dropped."""

    columns: Selection = Field(description="Names, or {type, match, except}.")

    takes = None
    keeps_units = True
    examples = ({"columns": ["time", "sunny"]}, {"columns": {"match": "h*"}})

    def effect(self, scope: Scope, learnt: None) -> Effect:
        if len(scope.columns) == len(visible(scope.types)):
            raise JobError("it would leave no column.")
        return Effect(drops=scope.columns)


@register
class Rename(Step):
    """Give columns new names, all at once, so that two may swap.

    A column keeps its place and its role: a renamed target is still the target.
    """

    names: dict[Name, Name] = Field(min_length=1, description="Old name: new name.")

    examples = ({"names": {"temp": "celsius", "city": "town"}},)

    @field_validator("names")
    @classmethod
    def _are_distinct(cls, names: dict[str, str]) -> dict[str, str]:
        ((name, count),) = Counter(names.values()).most_common(1)
        if count > 1:
            raise ValueError(f"{count} columns cannot all be called {name!r}")
        if any(not new or new.startswith(HIDDEN) for new in names.values()):
            raise ValueError("a new name cannot be empty, or start with a NUL character")
        return names

    def select(self, scope: Scope) -> Names:
        return scope.select(tuple(self.names), None, ())

    def effect(self, scope: Scope, learnt: None) -> Effect:
        adds = {
            new: Made(scope.types[old], (old,), old in scope.markers, old in scope.complete)
            for old, new in self.names.items()
        }
        order = tuple(self.names.get(name, name) for name in scope.types)
        return Effect(adds=adds, drops=tuple(self.names), order=order, renames=self.names)

    def apply(self, block: Block, scope: Scope, prepared: None) -> Block:
        return block.write({new: block[old] for old, new in self.names.items() if old in block})

    def inverse(self) -> Step:
        return Rename(names={new: old for old, new in self.names.items()})


@register
class Cast(Step):
    """Change the types of columns. A value that does not fit is an error, and is never lost.

    So 1.5 fits no integer, 2 no boolean, and noon no date; only a float may be rounded, to a
    narrower float. In text, spaces around a value do not count, blank text is missing, dates and
    times are ISO 8601, and yes and no are booleans. A time that gains or loses a zone is in UTC.
    To round, or to read other formats, use `derive`.
    """

    types: dict[Name, Annotated[str, InPython(Any)]] = Field(
        min_length=1,
        description="Column: int, float, string, bool, date, time, timestamp or category; or one "
        "of Arrow's types, such as int8, float32, decimal(10, 2) and timestamp[ms, tz=UTC].",
    )

    keeps_units = True
    examples = ({"types": {"visits": "int16", "temp": "float32", "sunny": "string"}},)

    @field_validator("types", mode="before")
    @classmethod
    def _are_types(cls, types: Any) -> Any:
        if not isinstance(types, dict):
            return types
        spelt = {name: getattr(each, "__name__", str(each)) for name, each in types.items()}
        # Arrow calls float32 "float", which here is as wide as Python's.
        spelt |= {name: "float32" for name, each in types.items() if each is pa.float32()}
        for text in spelt.values():
            _type_named(text)
        return spelt

    def select(self, scope: Scope) -> Names:
        return scope.select(tuple(self.types), None, ())

    def effect(self, scope: Scope, learnt: None) -> Effect:
        made = {}
        for name in scope.columns:
            old, new = scope.types[name], self._type(name, scope)
            try:
                converted(name, pa.nulls(1, old), new)
            except pa.ArrowException, Error:
                raise JobError(
                    f"column {name!r} holds {old}, which cannot be cast to {new}. Use derive."
                ) from None
            never_blank = pa.types.is_integer(old) or kind_of(old) == "boolean"
            made[name] = Made(new, (name,), complete=never_blank and name in scope.complete)
        return Effect(made)

    def _type(self, name: str, scope: Scope) -> pa.DataType:
        old, new = scope.types[name], _type_named(self.types[name])
        return old if new == CATEGORY and pa.types.is_dictionary(old) else new

    def apply(self, block: Block, scope: Scope, prepared: None) -> Block:
        results = {}
        for _, name in block.among(scope.columns):
            try:
                results[name] = converted(name, block[name].arrow(), self._type(name, scope))
            except Error as error:
                raise Error(
                    f"{error} Choose a wider type, or use derive, where round rounds and "
                    "try_cast makes such values missing."
                ) from None
        return block.write(results)


def _type_named(text: str) -> pa.DataType:
    try:
        return parse_type(_COMMON_TYPES.get(text.strip().lower(), text.strip()))
    except ValueError:
        raise ValueError(unknown("type", text, _COMMON_TYPES)) from None
