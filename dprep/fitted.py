"""A fitted pipeline, and pipeline.json, which holds one."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pyarrow as pa
from pydantic import ValidationError
from pydantic_core import from_json, to_json

from dprep.data.source import Source
from dprep.data.types import Names, Types, parse_type, visible
from dprep.engine.plan import Plan
from dprep.engine.stage import Bound, Stage, bind
from dprep.errors import JobError, blame, reason, writing
from dprep.io.inputs import Input
from dprep.io.storage import Location
from dprep.learnt import decode, encode
from dprep.registry import find
from dprep.scope import Scope
from dprep.step import Analysis, Step
from dprep.version import VERSION

FORMAT = 1
NAME = "pipeline.json"


class FittedStep(NamedTuple):
    """A step, the columns that it selected, and what it learnt."""

    step: Step
    columns: Names
    learnt: Any


@dataclass(frozen=True, eq=False)
class Fitted:
    """All that it takes to treat new data as the fitted data was treated."""

    steps: Sequence[FittedStep]
    types: Types
    """The columns of the data that it was fitted on."""
    passthrough: Names
    target: str | None
    tables: Mapping[str, Input]
    """Where the other tables were, for those that were files."""
    digest: bytes = b""
    """Of the file that it was loaded from."""

    @classmethod
    def of(cls, plan: Plan, scope: Scope, tables: Mapping[str, Input]) -> Fitted:
        """What a settled plan learnt."""
        steps = [
            FittedStep(each.step, each.scope.columns, each.learnt if each.step.learns() else None)
            for each in plan.stages
        ]
        types = {
            n: t for n, t in plan.source.types.items() if n in (scope.target, *visible({n: t}))
        }
        return cls(steps, types, scope.passthrough, scope.target, tables)

    def plan(
        self,
        source: Source,
        tables: Mapping[str, Source],
        optional: Iterable[str] | None = None,
        dry: bool = False,
    ) -> Plan:
        """A plan for new data, which may lack the `optional` columns: by default, the target."""
        optional = [self.target or ""] if optional is None else list(optional)
        return Plan(self._stages(), source, self._scope(), tables, self.types, optional, dry)

    def bound(self, tables: Mapping[str, Source]) -> Bound:
        """What each step does to new data with the fitted columns."""
        others = {name: table.types for name, table in tables.items()}
        return bind(self._stages(), replace(self._scope(), new=True, tables=others))

    def inverse(self, tables: Mapping[str, Source]) -> tuple[Fitted, set[str]]:
        """The steps that undo these, and the columns that their data may lack."""
        bound, steps = self.bound(tables), list[FittedStep]()
        types: dict[str, pa.DataType] = {}
        required, restored, given_as = set[str](), set[str](), dict[str, str]()
        for stage in reversed(bound.stages):
            if stage.skipped:
                continue
            if undo := stage.step.inverse():
                written, keys = stage.effect.writes, undo.key_columns()
                steps.append(FittedStep(undo.undoing(stage.scope), tuple(written), stage.learnt))
                read = {name: made.type for name, made in written.items()}
                read |= {key: stage.scope.types[key] for key in keys}
                types = {n: t for n, t in read.items() if n not in restored} | types
                # Columns that are undone together cannot be left out one by one.
                renames = stage.effect.renames
                needed = read if stage.effect.drops and not renames else keys
                required.update(given_as.get(name, name) for name in needed)
                given_as |= {old: given_as.get(new, new) for old, new in renames.items()}
                restored.update(stage.effect.drops)
            elif (stage.effect.replaces or stage.effect.drops) and not stage.step.keeps_units:
                raise JobError(f"{stage.place}: it has no inverse, so the pipeline has none.")
        return replace(self, steps=steps, types=types), types.keys() - required

    def _scope(self) -> Scope:
        return Scope(self.types, target=self.target, passthrough=self.passthrough)

    def _stages(self) -> list[Stage]:
        return [
            Stage(step, place(i, step), columns, not isinstance(step, Analysis), learnt)
            for i, (step, columns, learnt) in enumerate(self.steps)
        ]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write pipeline.json, whole or not at all, and beside it any tables that were learnt."""
        file = Location.of(path)
        with writing(file):
            self.write(lambda name: file if name == NAME else file.parent / name)

    def write(self, place_of: Callable[[str], Location]) -> None:
        """The same, to the place that is given for each file's name."""
        head = {
            "format": FORMAT,
            "dprep": VERSION,
            "input": {name: str(type_) for name, type_ in self.types.items()},
            "passthrough": self.passthrough,
            "target": self.target,
            "tables": {name: table.public() for name, table in self.tables.items()},
        }
        files: dict[str, Any] = {}
        # Defaults are written too, so that a later change to one changes no saved pipeline.
        steps = (
            {
                "step": step.step_name(),
                "parameters": step.model_dump(mode="json", by_alias=True),
                "columns": columns,
                "learnt": encode(learnt, files),
            }
            for step, columns, learnt in self.steps
        )
        with place_of(NAME).created() as file:  # a line for each step
            file.write(json.dumps(head, indent=2)[:-2].encode() + b',\n  "steps": [')
            for i, step in enumerate(steps):
                file.write(b",\n    " if i else b"\n    ")
                file.write(to_json(step, inf_nan_mode="strings"))
            file.write(b"\n  ]\n}\n")
            for name, data in files.items():
                place_of(name).write(data.to_pybytes())

    @classmethod
    def load(cls, path: str | os.PathLike[str] | Location) -> Fitted:
        """Read pipeline.json, or the one in a results folder. No code that it names is run."""
        file = path if isinstance(path, Location) else Location.of(path)
        try:
            file = file if file.is_file() or not file.exists() else file / NAME
            saved = from_json((content := file.read()).decode("utf-8-sig"))
            if saved["format"] > FORMAT:
                raise JobError(f"{file} is from dprep {saved['dprep']}; upgrade to read it.")
            with blame(str(file)):
                steps = [_load_step(file.parent, **each) for each in saved["steps"]]
            types = {name: _load_type(text) for name, text in saved["input"].items()}
            with blame(str(file)):
                tables = _load_tables(saved["tables"], steps)
            return cls(
                steps,
                types,
                tuple(saved["passthrough"]),
                saved["target"],
                tables,
                hashlib.sha256(content).digest(),
            )
        except OSError as error:
            raise JobError(f"cannot read {file}: {reason(error)}.") from None
        except (
            ValidationError,
            pa.ArrowException,
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
        ) as error:
            found = f"{type(error).__name__}: {str(error).splitlines()[0]}"
            raise JobError(f"{file} is not a whole pipeline.json ({found}).") from None


def place(position: int, step: Step) -> str:
    """What errors start with, for a step that comes from no job file."""
    return f"step {position + 1}: {step.step_name()}"


def _load_step(
    folder: Location, step: str, parameters: Any, columns: list[str], learnt: Any
) -> FittedStep:
    kind = find(step)
    learnt = decode(kind.learns(), learnt, folder) if kind.learns() else None
    return FittedStep(kind.model_validate(parameters), tuple(columns), learnt)


def _load_tables(saved: Any, steps: Sequence[FittedStep]) -> dict[str, Input]:
    """dprep saves no variables, which in a stranger's file could send a secret to his server."""
    tables = {n: Input.model_validate(each | {"storage_options": {}}) for n, each in saved.items()}
    named = (name for each in steps for name in each.step.tables() if name not in tables)
    for path in (*named, *(*table.path for table in tables.values())):
        if "${" in path:
            raise JobError(f"table {path!r} names a variable. Write its path out.")
    return tables


def _load_type(text: str) -> pa.DataType:
    try:
        return parse_type(text)
    except ValueError:  # a nested type, which steps only carry along
        return pa.binary()
