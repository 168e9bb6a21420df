"""Jobs: what they hold, and reading them from YAML with the line of every mistake."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, model_validator
lazy from ruamel.yaml import YAML
lazy from ruamel.yaml.error import YAMLError

from dprep.data.budget import Memory
from dprep.errors import JobError, listed
from dprep.io.inputs import Folder, Input, Output
from dprep.parameters import Name, NameList, Parameters, Place, findings
from dprep.registry import find
from dprep.step import Step

MOST_BYTES = 2**20
MOST_VALUES = 200_000
"""In one job, with aliases expanded."""


class Settings(Parameters):
    """A job for dprep: what to read, the steps to take, and where to write."""

    input: Input = Field(description="The table to prepare.")
    steps: list[Any] | None = Field(None, description="Steps and analyses, in order.")
    pipeline: Folder | None = Field(None, description="Or a pipeline.json to apply as it is.")
    passthrough: NameList = Field((), description="Columns that steps take only by name.")
    target: Name | None = Field(None, description="Likewise; and what supervised steps predict.")
    tables: dict[str, Input] = Field({}, description="Other tables that steps refer to.")
    output: Output | None = Field(None, description="Leave out to only fit and analyse.")
    results: Folder | None = Field(None, description="Default: the output's path + .dprep")
    scratch: Folder | None = Field(None, description="For temporary files, shared by workers.")
    overwrite: bool | Literal["partitions"] = Field(
        False,
        description="Replace output and results that dprep wrote, or only the partitions written.",
    )
    report: bool = Field(True, description="Write report.html into the results.")
    memory: Memory | None = Field(None, description="The most that a process takes, as in 1GB.")
    block_rows: int | None = Field(None, ge=1, description="The most rows in a block.")

    @model_validator(mode="after")
    def _has_steps(self) -> Self:
        if (self.steps is None) == (self.pipeline is None):
            raise ValueError("give either steps or pipeline (steps: [] copies the input)")
        if self.pipeline and (self.passthrough or self.target):
            raise ValueError("a pipeline brings its own passthrough and target")
        if self.overwrite == "partitions" and not (self.output and self.output.partition_by):
            raise ValueError("overwrite: partitions needs output: {path, partition_by}")
        return self


@dataclass(frozen=True)
class Job:
    """A job that has been checked as far as that needs no data."""

    settings: Settings
    steps: list[Step]
    file: Path | None
    document: Any
    """What was written, which knows its lines."""

    @property
    def base(self) -> Path:
        """Where relative paths start."""
        return self.file.absolute().parent if self.file else Path.cwd()

    def place(self, *keys: str | int) -> str:
        """Where something stands in the job, to start a message with."""
        return _place(self.file, self.document, keys)


def read_job(job: str | os.PathLike[str] | Mapping[str, Any], **overrides: Any) -> Job:
    """Check a job file, or a mapping of the same shape. All mistakes are reported together."""
    file = None if isinstance(job, Mapping) else Path(job)
    document = job if file is None else _parse(file)
    if not isinstance(document, Mapping):
        raise JobError(f"{file}: a job is a mapping with keys such as input, steps and output.")
    values = _plain(document, iter(range(MOST_VALUES)), file)
    for key, value in overrides.items():
        # --overwrite allows what the job asks for, and must not widen it to all partitions.
        if value is not None and (given := values.get(key)) != "partitions":
            values[key] = given | {"path": value} if isinstance(given, dict) else value
    mistakes: list[tuple[Place, str]] = []
    try:
        settings = Settings.model_validate(values)
    except ValidationError as error:
        mistakes += findings(Settings, error, "key")
    entries = values["steps"] if isinstance(values.get("steps"), list) else []
    steps = [_step(entry, ("steps", i), mistakes) for i, entry in enumerate(entries)]
    if mistakes:
        raise JobError("\n".join(f"{_place(file, document, at)}: {text}" for at, text in mistakes))
    return Job(settings, [step for step in steps if step], file, document)


def _step(entry: Any, at: Place, mistakes: list[tuple[Place, str]]) -> Step | None:
    if isinstance(entry, Step):
        return entry
    entry = {entry: {}} if isinstance(entry, str) else entry
    if not isinstance(entry, dict) or len(entry) != 1:
        keys = f"; this has {listed(entry)}" if isinstance(entry, dict) else ""
        text = f"a step is one name with its parameters indented under it{keys}."
        mistakes.append((at, f"{text} For example: - impute_mean: {{by: city}}"))
        return None
    ((name, parameters),) = entry.items()
    try:
        kind = find(str(name))
        if not isinstance(parameters, dict | None):
            raise JobError(f"{name}: parameters go by name, as in {name}: {{columns: [x]}}")
        return kind.model_validate(parameters or {})
    except JobError as error:
        mistakes.append((at, str(error)))
    except ValidationError as error:
        mistakes += [
            ((*at, name, *keys), f"{name}: {text}") for keys, text in findings(kind, error)
        ]
    return None


def _parse(file: Path) -> Any:
    try:
        with file.open("rb") as stream:
            content = stream.read(MOST_BYTES + 1)
        if len(content) > MOST_BYTES or content.startswith(b"PAR1"):
            raise JobError(f"{file} is no job file, which is YAML of 1 MB at most.")
        return YAML().load(content)
    except OSError as error:
        raise JobError(f"cannot read {file}: {error.strerror}.") from None
    except RecursionError:
        raise JobError(f"{file} is nested too deeply.") from None
    except (YAMLError, ValueError, TypeError) as error:
        raise JobError(_yaml_message(file, error)) from None


def _yaml_message(file: Path, error: Exception) -> str:
    """Without the library's excerpt of the file, which may hold a credential."""
    mark = getattr(error, "problem_mark", None)
    if hasattr(error, "reason"):
        return f"{file} is not UTF-8 text ({error.reason}). Save it as UTF-8."
    problem = str(getattr(error, "problem", None) or error).partition(" with value")[0]
    remedy = " Indent with spaces." if "'\\t'" in problem else ""
    return f"{file}{f':{mark.line + 1}' if mark else ''}: not valid YAML: {problem}.{remedy}"


def _plain(value: Any, budget: Iterator[int], file: Path | None, depth: int = 0) -> Any:
    """Python's own types in place of the parser's. Aliases can make a small file a huge job."""
    if next(budget, None) is None or depth > 50:
        raise JobError(f"{file or 'the job'} has over {MOST_VALUES:,} values or 50 levels of them.")
    if isinstance(value, Mapping):
        return {key: _plain(each, budget, file, depth + 1) for key, each in value.items()}
    if isinstance(value, list):
        return [_plain(each, budget, file, depth + 1) for each in value]
    return value


def _place(file: Path | None, node: Any, keys: Place) -> str:
    if file is None:
        return f"step {int(keys[1]) + 1}" if keys[:1] == ("steps",) and len(keys) > 1 else "job"
    line = None
    for key in keys:
        try:
            line, node = node.lc.data[key][0] + 1, node[key]
        except AttributeError, KeyError, TypeError:
            break
    return f"{file}:{line}" if line else str(file)
