"""A job with all checked that can be without reading a row."""

import functools
import hashlib
import inspect
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dprep.engine.plan import Plan
from dprep.engine.stage import Stage, with_results
from dprep.errors import Error, JobError, blame, listed
from dprep.fitted import Fitted
from dprep.io.guards import check_apart
from dprep.io.inputs import Input
from dprep.io.listing import File
from dprep.io.scratch import Scratch
from dprep.io.storage import Location, redacted
from dprep.job import Job
from dprep.scope import Scope


class Destinations(NamedTuple):
    """Where a job writes."""

    output: Location | None
    results: Location
    scratch: Location
    """The folder below which its temporary files go."""

    @property
    def replaced(self) -> list[Location]:
        """The output, if there is one, and the results."""
        return [self.output, self.results] if self.output else [self.results]


def destinations(job: Job) -> Destinations:
    """From the job alone."""
    settings = job.settings
    with blame(job.place("output")):
        output = settings.output.destination(job.base) if settings.output else None
        if settings.results:
            results = settings.results.destination(job.base)
        elif output:
            results = output.parent / f"{output.name}.dprep"
        elif job.file:
            results = Location.of(job.file.with_suffix(".dprep"))
        else:
            raise JobError("give output or results, so that there is somewhere to write.")
        beside = (output or results).parent
        found = Destinations(
            output, results, settings.scratch.location(job.base) if settings.scratch else beside
        )
        inputs = [settings.input, *settings.tables.values()]
        read = [*each.resolved(job.base).path for each in inputs]
        read += [str(settings.pipeline.location(job.base))] if settings.pipeline else []
        check_apart(found.replaced, read)
        if any(f"{found.scratch}/".startswith(f"{each}/") for each in found.replaced):
            raise JobError(
                f"scratch is in a folder that the run replaces. Move it: {found.scratch}"
            )
    return found


@dataclass(frozen=True)
class OpenJob:
    """A job with its footers read and its columns checked."""

    job: Job
    plan: Plan
    scope: Scope
    fitted: Fitted | None
    """The pipeline that it applies, if it fits none."""
    inputs: list[Input]
    tables: dict[str, Input]
    files: list[File]
    input_files: list[File]
    """Without those of the other tables."""
    output: Location | None
    results: Location

    def fingerprint(self) -> str:
        """The same for runs that do the same, bit for bit: the job, the files and the code."""
        digest, settings = hashlib.sha256(), self.job.settings
        steps = [stage.step for stage in self.plan.stages]
        facts = [
            settings.model_dump(exclude={"steps", "overwrite"}),
            [[step.step_name(), step.model_dump()] for step in steps],
            [settings.overwrite == "partitions", self.output, self.results],
            [np.__version__, pa.__version__, list(_versions(self.files))],
        ]
        digest.update(json.dumps(facts, default=repr).encode())
        own = (Path(getattr(inspect.getmodule(step), "__file__", __file__)) for step in steps)
        digest.update(_code_digest() + b"".join(path.read_bytes() for path in own))
        digest.update(self.fitted.digest if self.fitted else b"")
        return digest.hexdigest()

    def check_unchanged(self) -> None:
        """Refuse to go on if the input is no longer what was opened."""
        try:
            now = {*_versions([*each.files() for each in self.inputs])}
        except JobError:
            now = set()
        if changed := now.symmetric_difference(_versions(self.files)):
            raise Error(
                f"the input changed during the run: {listed(sorted({c[0] for c in changed}), 3)}. "
                "Nothing was replaced. Run the job again once it is at rest."
            )


def open_job(job: Job, scratch: Scratch, dry: bool = False) -> OpenJob:
    """Check all that can be checked before any data is read."""
    settings, fitted = job.settings, None
    if settings.pipeline:
        with blame(job.place("pipeline")):
            fitted = Fitted.load(settings.pipeline.location(job.base))
    with blame(job.place("input")):
        main = settings.input.resolved(job.base)
        source, files = main.open(scratch, settings.block_rows, fitted.types if fitted else None)
    own = files
    known = {**(fitted.tables if fitted else {}), **settings.tables}
    steps = [each.step for each in fitted.steps if not each.step.skips_new] if fitted else job.steps
    specs, tables = dict(fitted.tables) if fitted else {}, {}
    for name in dict.fromkeys([*step.tables() for step in steps]):
        with blame(f"{job.place('tables', name)}: table {name!r}"):
            specs[name] = (known.get(name) or Input(path=(name,))).resolved(job.base)
            tables[name], more = specs[name].open(scratch, settings.block_rows)
            files = files + more
    scope = Scope(source.types, target=settings.target, passthrough=settings.passthrough)
    for key, names in {"passthrough": scope.passthrough, "target": [scope.target]}.items():
        with blame(f"{job.place(key)}: {key}"):
            scope.require([name for name in names if name is not None])
    if fitted:
        plan = fitted.plan(source, tables, dry=dry)
    else:
        places = (f"{job.place('steps', i)}: {step.step_name()}" for i, step in enumerate(steps))
        scope = replace(scope, is_written=settings.output is not None)
        plan = Plan(list(map(Stage, steps, places, strict=True)), source, scope, tables, dry=dry)
    with_results(plan.stages)
    check_partition_keys(job, plan)
    inputs = [main, *(specs[name] for name in tables)]
    to = destinations(job)
    with blame(job.place("output")):
        check_apart(to.replaced, [*each.path for each in inputs], files)
    return OpenJob(job, plan, scope, fitted, inputs, specs, files, own, to.output, to.results)


def check_partition_keys(job: Job, plan: Plan) -> None:
    """Refuse a `partition_by` that the output's columns do not allow."""
    by = job.settings.output.partition_by if job.settings.output else ()
    if not by or len(plan.bound.stages) < len(plan.stages) or plan.bound.scope.pending:
        return  # checked again once the columns are known
    with blame(f"{job.place('output', 'partition_by')}: partition_by"):
        kinds: Any = ("numeric", "categorical", "boolean", "temporal")
        Scope(plan.bound.types).require(by, kinds)
        if len(by) == len(plan.bound.types):
            raise JobError(f"{listed(by)} would leave no column for the files.")


@functools.cache
def _code_digest() -> bytes:
    paths = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).digest()


def _versions(files: list[File]) -> Iterator[tuple[str, int, str]]:
    return ((redacted(file.path), file.size, file.version) for file in files)
