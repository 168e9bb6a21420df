"""Writes `__init__.pyi`, which tells editors and type checkers what `dprep` imports lazily."""

import inspect
import types
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import PydanticUndefined

import dprep
from dprep.functions import DistanceMatrix, distance_matrix
from dprep.io.inputs import Input
from dprep.parameters import InPython
from dprep.registry import registered
from dprep.step import Analysis, Step

_PATH = "str | os.PathLike[str]"
_HEAD = """\
# `make docs` writes this file from the steps' own fields.
# ruff: noqa: E501, F401, I001, UP013

import datetime
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Protocol, Required, TypedDict

import pandas as pd  # type: ignore[import-untyped, unused-ignore]

{imports}

__version__: str

class _Array(Protocol):
    def tolist(self) -> Any: ...
"""


class _Stub:
    """Spells the types that parameters take, and collects what those need."""

    def __init__(self) -> None:
        self.imports: set[str] = set()
        self.dicts: dict[str, str] = {}

    def parameters(self, model: type[BaseModel], **others: str | None) -> str:
        """The keyword parameters. `others` gives some another type, or leaves them out."""
        fields = sorted(model.model_fields.items(), key=lambda pair: pair[0] in Step.model_fields)
        spelt = ((n, f, others[n] if n in others else self.field(f)) for n, f in fields)
        return ", ".join(f"{name}: {hint}{_default(field)}" for name, field, hint in spelt if hint)

    def field(self, field: FieldInfo) -> str:
        """The type of all that a field takes."""
        return self.union(Annotated[field.annotation, None, *field.metadata])

    def union(self, *hints: Any) -> str:
        """Any of these types."""
        choices = dict.fromkeys([*self.choices(hint) for hint in hints])
        return "Any" if "Any" in choices else " | ".join(sorted(choices, key="None".__eq__))

    def choices(self, hint: Any) -> Iterator[str]:
        """The members of a union. Containers are read-only, so that `list[str]` fits as well."""
        origin, inner = get_origin(hint), get_args(hint)
        if origin is Annotated:
            yield from self.choices(Union[*_taken(inner[0], inner[1:])])
        elif origin in (Union, types.UnionType):
            yield from (*self.choices(each) for each in inner)
        elif origin is Literal:
            yield f"Literal[{', '.join(map(repr, inner))}]"
        elif origin in (list, tuple):
            yield f"Sequence[{self.union(*(each for each in inner if each is not ...))}]"
            yield "_Array"
        elif origin is dict:  # a Mapping's keys must have exactly the type that it names
            key = self.union(inner[0])
            yield f"Mapping[{key if key == 'str' else 'Any'}, {self.union(inner[1])}]"
        elif hint in (None, type(None)):
            yield "None"
        elif isinstance(hint, type) and issubclass(hint, BaseModel):
            yield self.as_dict(hint)
        elif hint.__module__ == "datetime":
            yield f"datetime.{hint.__name__}"
        else:
            yield hint.__name__ if hint.__module__ == "builtins" else "Any"

    def as_dict(self, model: type[BaseModel]) -> str:
        """The name of a TypedDict with a model's fields."""
        keys = {
            key: f"Required[{self.field(field)}]" if field.is_required() else self.field(field)
            for name, field in model.model_fields.items()
            for key in (field.serialization_alias or name, name)
        }
        name, body = f"_{model.__name__}Dict", ", ".join(f"{k!r}: {t}" for k, t in keys.items())
        self.dicts[name] = f"{name} = TypedDict({name!r}, {{{body}}}, total=False)"
        return name

    def declare(self, model: type[BaseModel], **others: str) -> Iterator[str]:
        """A class that adds only a constructor to the real one, and for an analysis a function."""
        name = model.__name__
        self.imports.add(f"from {model.__module__} import {name} as _{name}")
        yield f"class {name}(_{name}):"
        yield f"    def __init__(self, *, {self.parameters(model, **others)}) -> None: ..."
        if issubclass(model, Analysis):
            head = f"{model.step_name()}(data: Any, *, {self.parameters(model, reference='Any')})"
            yield _function(f"{head} -> pd.DataFrame", model)


def stub() -> str:
    """The text of the file, for ruff to lay out."""
    writer = _Stub()
    steps = (step for step in registered().values() if step.__module__.startswith("dprep."))
    body = [*writer.declare(step) for step in steps]
    body += writer.declare(Input, path=f"{_PATH} | Sequence[{_PATH}]")
    left_out = dict.fromkeys(["reference", "name", *Step.model_fields])
    options = writer.parameters(DistanceMatrix, **left_out)
    head = f"distance_matrix(x: Any, y: Any = None, *, {options}) -> Any"
    body.append(_function(head, distance_matrix))
    for each in (dprep.Error, dprep.JobError, dprep.Pipeline, dprep.load, dprep.run):
        writer.imports.add(f"from {each.__module__} import {each.__name__} as {each.__name__}")
    imports = "\n".join(sorted(writer.imports, key=str.lower))
    return "\n".join([_HEAD.format(imports=imports), *writer.dicts.values(), *body]) + "\n"


def _taken(hint: Any, notes: tuple[Any, ...]) -> list[Any]:
    """What a value may be before validators make it a `hint`."""
    written = (getattr(note, "json_schema_input_type", PydanticUndefined) for note in notes)
    hints = [each for each in written if each is not PydanticUndefined] or [hint]
    return hints + [note.hint for note in notes if isinstance(note, InPython)]


def _default(field: FieldInfo) -> str:
    is_plain = isinstance(field.default, str | int | float | None)
    return "" if field.is_required() else f" = {field.default!r}" if is_plain else " = ..."


def _function(head: str, documented: Any) -> str:
    summary = inspect.cleandoc(documented.__doc__).splitlines()[0]
    return f'def {head}:\n    """{summary}"""'


if __name__ == "__main__":
    Path(dprep.__file__).with_suffix(".pyi").write_text(stub())
