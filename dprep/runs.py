"""Running a job: from its file to its output and results."""

import datetime
import json
import os
import platform
import shutil
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dprep.data.source import Source
from dprep.data.types import HIDDEN
from dprep.engine.execute import Execution, silent
from dprep.engine.plan import Plan
from dprep.engine.runners import connect
from dprep.engine.stage import Stage, with_results
from dprep.errors import JobError, blame, listed, writing
from dprep.fitted import Fitted
from dprep.io import commit
from dprep.io.commit import Staged
from dprep.io.inputs import Input, Output, resolve
from dprep.io.listing import File
from dprep.io.scratch import Scratch
from dprep.io.storage import Location
from dprep.io.writer import MARK, PartWriter
from dprep.job import Job, read_job
from dprep.learnt import Learnt
from dprep.scope import Scope
from dprep.step import Analysis
from dprep.version import VERSION

ONE_FILE_ROWS = 1_000_000
"""A result with more rows is a folder of files."""


@dataclass(frozen=True)
class OpenJob:
    """A job with its footers read and its columns checked. No row has been read."""

    job: Job
    plan: Plan
    scope: Scope
    fitted: Fitted | None
    """The pipeline that it applies, if it fits none."""
    inputs: list[Input]
    tables: dict[str, Input]
    files: list[File]
    output: Path | None
    results: Path


def open_job(job: Job, scratch: Scratch, dry: bool = False) -> OpenJob:
    """Check all that can be checked before any data is read."""
    settings, fitted = job.settings, None
    if settings.pipeline:
        with blame(job.place("pipeline")):
            fitted = Fitted.load(resolve(settings.pipeline, job.base))
    with blame(job.place("input")):
        main = settings.input.resolved(job.base)
        source, files = main.open(scratch, settings.block_rows, fitted.types if fitted else None)
    known = {**(fitted.tables if fitted else {}), **settings.tables}
    steps = [each.step for each in fitted.steps if not each.step.skips_new] if fitted else job.steps
    specs, tables = dict(fitted.tables) if fitted else {}, {}
    for name in dict.fromkeys(name for step in steps for name in step.tables()):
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
        plan = Plan(list(map(Stage, steps, places)), source, scope, tables, dry=dry)
    with_results(plan.stages)
    _check_partitions(job, plan)
    inputs = [main, *(specs[name] for name in tables)]
    return OpenJob(
        job, plan, scope, fitted, inputs, specs, files, *_destinations(job, inputs, files)
    )


def run(
    job: str | os.PathLike[str] | Mapping[str, Any] | Job,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Callable[[str, int], Callable[[], None]] = silent,
) -> dict[str, Any]:
    """Run a job file, or a dict of the same shape, and return what run.json holds.

    It runs on a new local cluster of `workers`, on `scheduler`, on the active Client, or else on
    threads. Every refusal is a `dprep.Error`, and leaves all files as they were.
    """
    started, clock = datetime.datetime.now(datetime.UTC), time.perf_counter()
    job = job if isinstance(job, Job) else read_job(job)
    opened = open_job(job, Scratch(None))
    settings, output, results = opened.job.settings, opened.output, opened.results

    def check_free() -> None:
        if output:
            commit.check_free(output, settings.overwrite, commit.foreign_to_output)
        commit.check_free(results, settings.overwrite, commit.foreign_to_results)

    check_free()
    beside = output.parent if output else None
    parent = _local(settings.scratch, opened.job) if settings.scratch else beside
    scratch = Scratch(parent and Location.of(parent))
    with commit.staging([results, output] if output else [results]) as staged:
        try:
            with connect(workers, scheduler) as runner:
                execution = Execution(opened.plan, runner, scratch, progress)
                execution.settle(applying=output is not None)
                _check_room(opened.plan, staged[0])
                rows = _write_output(opened, execution, staged[1]) if output else None
                _write_results(opened, execution, staged[0])
                record = _record(opened, execution, rows, runner.describe())
        finally:
            scratch.remove()
        record["files"] = sorted([*os.listdir(staged[0].folder), "run.json"])
        record["started"] = started.isoformat(timespec="seconds")
        record["seconds"] = round(time.perf_counter() - clock, 3)
        with writing(results):
            (staged[0].folder / "run.json").write_text(json.dumps(record, indent=2) + "\n")
        check_free()  # again, since a run may be long
    return record


def _local(path: str, job: Job) -> Path:
    if "://" in (resolved := resolve(path, job.base)):
        raise JobError("output, results and scratch must be folders on a disk, not URLs.")
    return Path(os.path.realpath(resolved))


def _destinations(job: Job, inputs: list[Input], files: list[File]) -> tuple[Path | None, Path]:
    settings = job.settings
    with blame(job.place("output")):
        output = _local(settings.output.path, job) if settings.output else None
        if settings.results:
            results = _local(settings.results, job)
        elif output or job.file:
            results = Path(os.path.realpath(f"{output or job.file.with_suffix('')}.dprep"))  # type: ignore[union-attr]
        else:
            raise JobError("give output or results, so that there is somewhere to write.")
        read = [path for each in inputs for path in each.path]
        read += [resolve(settings.pipeline, job.base)] if settings.pipeline else []
        commit.check_apart([output, results] if output else [results], read, files)
    return output, results


def _check_partitions(job: Job, plan: Plan) -> None:
    by = job.settings.output.partition_by if job.settings.output else ()
    if not by or len(plan.bound.stages) < len(plan.stages) or plan.bound.scope.pending:
        return  # checked again once the columns are known
    with blame(f"{job.place('output', 'partition_by')}: partition_by"):
        kinds: Any = ("numeric", "categorical", "boolean", "temporal")
        Scope(plan.bound.types).require(by, kinds)
        if len(by) == len(plan.bound.types):
            raise JobError(f"{listed(by)} would leave no column for the files.")


def _check_room(plan: Plan, staged: Staged) -> None:
    for stage in plan.stages:
        if isinstance(stage.learnt, Source):
            with blame(stage.place):
                stage.learnt.check_room(shutil.disk_usage(staged.folder).free, "the disk")


def _write(writer: PartWriter, parts: list[Any], folder: Path) -> int:
    files = [file for part in parts for file in part] or [writer.empty()]
    commit.arrange(files, folder)
    return sum(file.rows for file in files)


def _write_output(opened: OpenJob, execution: Execution, staged: Staged) -> int:
    _check_partitions(opened.job, opened.plan)
    output, types = opened.job.settings.output, opened.plan.bound.types
    assert isinstance(output, Output)
    written = {name for stage in opened.plan.stages for name in stage.effect.writes}
    required = opened.plan.bound.scope.complete & written
    writer = PartWriter(
        staged.unsorted,
        staged.destination,
        types,
        output.partition_by,
        output.compression,
        required,
    )
    with writing(opened.output):
        rows = _write(writer, execution.deliver("write", types, writer), staged.folder)
    for position, stage in enumerate(() if opened.fitted else opened.plan.stages):
        if isinstance(stage.learnt, Learnt):
            stage.learnt = stage.learnt.tallied(execution.counters.get(position, {}))
    return rows


def _write_results(opened: OpenJob, execution: Execution, staged: Staged) -> None:
    fitted = opened.fitted or Fitted.of(opened.plan, opened.scope, opened.tables)
    with writing(opened.results):
        fitted.save(staged.folder / "pipeline.json")
        for name, stage in with_results(opened.plan.stages).items():
            path, result = staged.folder / f"{name}.parquet", stage.result
            if isinstance(result, Source):
                writer = PartWriter(staged.unsorted, staged.destination, result.types)
                parts = execution.drain(name, result, writer)
                stage.passes.append(len(execution.passes))
                if sum(file.rows for part in parts for file in part) > ONE_FILE_ROWS:
                    _write(writer, parts, path)
                    continue
                files = [file for part in parts for file in part] or [writer.empty()]
                result = pa.concat_tables(pq.ParquetFile(file.path).read() for file in files)
            pq.write_table(result.replace_schema_metadata({MARK: VERSION}), path)


def _record(opened: OpenJob, execution: Execution, rows: int | None, where: str) -> dict[str, Any]:
    import dask

    return {
        "format": 1,
        "versions": {
            "dprep": VERSION,
            "python": platform.python_version(),
            **{module.__name__: module.__version__ for module in (dask, np, pa)},
        },
        "ran_on": where,
        "input": {
            **opened.inputs[0].public(),
            "files": len(opened.files),
            "bytes": sum(file.size for file in opened.files),
            "rows": opened.plan.source.rows,
        },
        "tables": {name: table.public() for name, table in opened.tables.items()},
        "output": opened.output and {"path": str(opened.output), "rows": rows},
        "results": str(opened.results),
        "steps": [
            _step_record(stage, execution.counters.get(position))
            for position, stage in enumerate(opened.plan.stages)
        ],
        "passes": execution.passes,
    }


def _step_record(stage: Stage, counter: Any) -> dict[str, Any]:
    """Rows and cells are counted as the output is written, for the steps that it depends on."""
    counts, columns = dict(counter or {}), stage.scope.columns
    notes = [stage.skipped] if stage.skipped else []
    if isinstance(stage.learnt, Learnt) and not stage.skipped:
        if idle := [columns[j] for j in stage.learnt.unlearnt()]:
            notes.append(f"left as is, with nothing to learn from: {listed(idle)}")
        notes += stage.learnt.notes(columns)
    if stage.confined_to and not stage.skipped and not isinstance(stage.step, Analysis):
        notes.append(f"ran on the part {stage.confined_to!r} alone")
    return {
        "step": stage.step.step_name(),
        "columns": list(columns),
        "added": list(stage.effect.adds),
        "rows_in": counts.pop("rows_in", None),
        "rows_out": counts.pop("rows_out", None),
        "cells_changed": counts.pop("cells_changed", 0 if counter else None),
        "passes": stage.passes,
        "seconds": round(counts.pop("nanoseconds", 0) / 1e9, 4),
        "counts": {name: int(count) for name, count in counts.items() if name[0] != HIDDEN},
        "notes": notes,
    }
