"""Parameters as users write them, and Pydantic's findings in their words."""

import datetime
from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, get_args

import numpy as np
from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from dprep.errors import JobError, unknown

type Place = tuple[str | int, ...]


@dataclass(frozen=True)
class InPython:
    """Tells type checkers of a type that a parameter takes too, and that no job file can hold."""

    hint: Any


def _name(value: Any) -> Any:
    """An array's columns are named by position, and a year makes a fine column name."""
    if not isinstance(value, int | np.integer) or isinstance(value, bool):
        return value
    return str(value).zfill(getattr(value, "_width", None) or 0)  # as YAML had it: 007, not 7


def _names(value: Any) -> Any:
    if isinstance(value, str | int):
        return (value,)
    if value is None or isinstance(value, dict | set) or not hasattr(value, "__iter__"):
        return () if value is None else value
    names = [_name(each) for each in value]
    seen = set()
    for name in names:
        if isinstance(name, str) and name in seen:
            raise ValueError(f"{name!r} is given twice")
        seen.add(str(name))
    return names


def as_list(value: Any) -> list[Any]:
    """One value may stand for a list of one. What has no order is no list."""
    is_list = isinstance(value, Iterable) and not isinstance(value, str | Mapping | Set)
    return list(value) if is_list else [value]


def as_written(value: Any) -> str:
    """A value of a column as text, from which it can be read in whatever type the column has."""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if value is None or isinstance(value, dict | list | tuple | set):
        raise ValueError(f"{value!r:.60} is not a single value")
    return str(_name(value))


Name = Annotated[str, BeforeValidator(_name, json_schema_input_type=str | int)]
NameList = Annotated[
    tuple[Name, ...], BeforeValidator(_names, json_schema_input_type=str | int | list[str | int])
]


class _Refusing(type(BaseModel)):  # type: ignore[misc]
    """Makes a constructor's refusal a `dprep.Error`, and leaves nested validation as it is."""

    def __call__(cls, *arguments: Any, **values: Any) -> Any:
        if arguments:
            raise JobError(f"{cls.__name__} takes parameters by name, as in columns=['x'].")
        try:
            return super().__call__(**values)
        except ValidationError as error:
            messages = [message for _, message in findings(cls, error)]
            raise JobError(f"{cls.__name__}: {' '.join(messages)}") from None


if TYPE_CHECKING:
    _Base = BaseModel
else:

    class _Base(BaseModel, metaclass=_Refusing, defer_build=True):
        pass


class Parameters(_Base):
    """A frozen set of named values, in which a misspelt name is an error."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", defer_build=True, validate_by_name=True, allow_inf_nan=False
    )


def findings(
    model: Any, error: ValidationError, noun: str = "parameter"
) -> Iterator[tuple[Place, str]]:
    """Each thing that is wrong, with the keys that lead to it."""
    said = set()
    for problem in error.errors(include_url=False):
        place = tuple(key for key in problem["loc"] if not str(key).startswith("<"))
        name = next((key for key in reversed(place) if isinstance(key, str)), "")
        if place[:1] in said and problem["type"] != "extra_forbidden":
            continue  # the other branches of a union
        said.add(place[:1])
        if problem["type"] == "extra_forbidden":
            inner = model.model_fields[place[0]].annotation if len(place) > 1 else model
            yield place, unknown(noun, name, _field_names(inner))
        elif problem["type"] == "missing":
            yield place, f"{noun} {name!r} is required."
        elif problem["type"] == "value_error":
            reason = str(problem["ctx"]["error"]).rstrip(".")
            yield place, f"{place[0]}: {reason}." if place else f"{reason}."
        else:
            wanted = problem["msg"].replace("Input should", "should").replace("tuple", "list")
            # Credentials live in storage_options, so no mapping is ever echoed.
            scalar = not isinstance(problem["input"], dict | list) and name != "storage_options"
            got = f", not {problem['input']!r:.60}" if scalar else ""
            got += ". Put it in quotes" * (scalar and problem["type"] == "string_type")
            yield place, f"{place[0] if place else 'it'} {wanted[0].lower()}{wanted[1:]}{got}."


def _field_names(hint: Any) -> list[str]:
    if isinstance(hint, type) and issubclass(hint, BaseModel):
        return [each.serialization_alias or name for name, each in hint.model_fields.items()]
    return [*_field_names(inner) for inner in get_args(hint)]
