"""Running a job: from its file to its output and results."""

import datetime
import json
import os
import posixpath
import shutil
import time
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from dprep.data.budget import estimate, within
from dprep.data.source import Source
from dprep.data.types import Types
from dprep.engine.execute import Execution, Sink, silent
from dprep.engine.journal import Journal
from dprep.engine.outlet import moved_by, untouched
from dprep.engine.readiness import check_cluster
from dprep.engine.runners import Runner, connect
from dprep.engine.stage import with_results
from dprep.errors import InterruptedRunError, blame, writing
from dprep.fitted import Fitted
from dprep.io import guards
from dprep.io.carrying import Carrier, carriable
from dprep.io.commit import Staged, staged
from dprep.io.marks import MARK, SUCCESS
from dprep.io.scratch import Scratch
from dprep.io.workspace import Workspace, is_committing
from dprep.io.writer import PartWriter
from dprep.job import Job, read_job
from dprep.learnt import Learnt
from dprep.opening import Destinations, OpenJob, check_partition_keys, destinations, open_job
from dprep.record import Record, record_of
from dprep.report import run_page
from dprep.version import VERSION

ONE_FILE_ROWS = 1_000_000
"""A result with more rows is a folder of files."""


def run(
    job: str | os.PathLike[str] | Mapping[str, Any] | Job,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    memory: int | str | None = None,
    wait: bool = False,
    progress: Callable[[str, int], Callable[[], None]] = silent,
    runner: Runner | None = None,
) -> dict[str, Any]:
    """Run a job file, or a dict of the same shape, and return what run.json holds.

    It runs on a new local cluster of `workers`, on `scheduler`, on the active Client, or else on
    threads. It goes on from where an interrupted run of the same job stopped. While another run
    writes the same output it refuses, or with `wait`, waits. Every refusal is a `dprep.Error`.
    """
    started = datetime.datetime.now(datetime.UTC)
    job = job if isinstance(job, Job) else read_job(job, memory=memory)
    places = destinations(job)
    folders = _staged(places)
    workspace = Workspace(folders, places.scratch if job.settings.scratch else None)
    with within(job.settings.memory), workspace.held(wait):
        opened = open_job(job, workspace.scratch)
        fingerprint = opened.fingerprint()
        if workspace.recovered == fingerprint and (record := _finished(opened)):
            return Record(record)
        _find_stale(opened, folders)
        with nullcontext(runner) if runner else connect(workers, scheduler) as runner:
            _check_cluster(opened, runner, places)
            workspace.begin(fingerprint)
            journal = Journal(workspace.scratch, fingerprint)
            execution = Execution(opened.plan, runner, workspace.scratch, progress, journal)
            try:
                record = _stage(opened, execution, folders, started)
            except Exception as error:
                if not isinstance(error, InterruptedRunError):
                    opened.check_unchanged()  # which may be the cause
                raise
        opened.check_unchanged()
        _find_stale(opened, folders)  # again, since a run may be long
        workspace.commit()
    return Record(record)


def check(job: Job, runner: Runner) -> OpenJob:
    """Refuse what `run` would refuse before its first pass, and leave nothing behind."""
    places = destinations(job)
    with within(job.settings.memory), Scratch(None) as scratch:
        opened = open_job(job, scratch, dry=True)
    if not is_committing(folders := _staged(places)):
        _find_stale(opened, folders)
    _check_cluster(opened, runner, places)
    return opened


def _staged(places: Destinations) -> list[Staged]:
    return [staged(each, in_place=each is places.results) for each in places.replaced]


def _check_cluster(opened: OpenJob, runner: Runner, places: Destinations) -> None:
    folders = {use: each.parent for use, each in places._asdict().items() if each}
    needed = estimate(1, *opened.plan.source.largest)
    check_cluster(runner, opened.files, folders | {"scratch": places.scratch}, needed)


def _finished(opened: OpenJob) -> dict[str, Any] | None:
    """The record of a run that was interrupted only as it committed, unless its files are gone."""
    with suppress(FileNotFoundError):
        if not opened.output or (opened.output / SUCCESS).exists():
            return dict(json.loads((opened.results / guards.RECORD).read()))
    return None


def _find_stale(opened: OpenJob, folders: list[Staged]) -> None:
    settings, (*outputs, results) = opened.job.settings, folders
    for output in outputs:
        with writing(output.destination):
            stale = guards.stale_output(output.destination, settings.overwrite)
            if settings.output and settings.overwrite == "partitions":
                types = opened.plan.bound.types if output.change.new else None
                by = settings.output.partition_by
                guards.check_partitions(output.destination, stale, by, types)
                stale = _replaced_partitions(output, stale)
        output.change.stale = stale
    with writing(results.destination):
        results.change.stale = guards.stale_results(results.destination, settings.overwrite)


def _replaced_partitions(output: Staged, old: list[str]) -> list[str]:
    """Outside any partition there is only the mark, and the one file of a table with no rows."""
    written = {posixpath.dirname(name) for name in output.change.new}
    if any(posixpath.dirname(name) for name in old):
        new = output.change.new.items()
        output.change.new = {n: at for n, at in new if posixpath.dirname(n) or n == SUCCESS}
    return [name for name in old if posixpath.dirname(name) in written]


def _stage(
    opened: OpenJob, execution: Execution, folders: list[Staged], started: datetime.datetime
) -> dict[str, Any]:
    """Make every file, and return the record."""
    output, results = folders[0] if opened.output else None, folders[-1]
    execution.settle(applying=output is not None)
    for stage in () if results.work.filesystem else opened.plan.stages:
        if isinstance(stage.learnt, Source):
            with blame(stage.place):
                stage.learnt.check_room(shutil.disk_usage(results.work.path).free, "the disk")
    rows = _write_output(opened, execution, output) if output else None
    with writing(opened.results):
        tables = _write_results(opened, execution, results)
        report = results.add("report.html") if opened.job.settings.report else None
        record = record_of(opened, execution, rows)
        names = {name.split("/")[0] for name in results.change.new}
        record["files"] = sorted([*names, guards.RECORD])
        record["started"] = started.isoformat(timespec="seconds")
        record["seconds"] = round(time.time() - started.timestamp(), 3)
        if report:
            report.write(run_page(record, opened.plan.stages, tables).encode())
        results.add(guards.RECORD).write(text := json.dumps(record, indent=2).encode() + b"\n")
    return dict(json.loads(text))


def _write_output(opened: OpenJob, execution: Execution, staged: Staged) -> int:
    check_partition_keys(opened.job, opened.plan)
    output, types = opened.job.settings.output, opened.plan.bound.types
    assert output is not None
    written = {*stage.effect.writes for stage in opened.plan.stages}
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
        files = [*part for part in execution.deliver("write", *_sink(opened, execution, writer))]
        staged.add_table(files or [writer.empty()])
    for position, stage in enumerate(() if opened.fitted else opened.plan.stages):
        if isinstance(stage.learnt, Learnt):
            stage.learnt = stage.learnt.tallied(execution.counters.get(position, {}))
    return sum(file.rows for file in files)


def _sink(opened: OpenJob, execution: Execution, writer: PartWriter) -> tuple[Types, Sink]:
    """The columns that the last pass must give, and what writes them."""
    plan = opened.plan
    keeps_row_groups = not (moved_by(plan) or opened.job.settings.block_rows)
    if keeps_row_groups and (carried := carriable(plan.source, untouched(plan), writer)):
        row_groups = execution.per_part([part.row_groups for part in plan.source.parts])
        carrier = Carrier(writer, carried, row_groups)
        return carrier.computed, carrier
    return writer.types, writer


def _write_results(opened: OpenJob, execution: Execution, staged: Staged) -> dict[str, pa.Table]:
    """Returns those that are small enough to be one file."""
    (opened.fitted or Fitted.of(opened.plan, opened.scope, opened.tables)).write(staged.add)
    tables = {}
    for name, stage in with_results(opened.plan.stages).items():
        result = stage.result
        if isinstance(result, Source):
            writer = PartWriter(staged.unsorted, staged.destination, result.types)
            parts = execution.drain(name, result, writer)
            files = [*part for part in parts] or [writer.empty()]
            stage.passes.append(len(execution.passes))
            if sum(file.rows for file in files) > ONE_FILE_ROWS:
                staged.add_table(files, f"{name}.parquet")
                continue
            contents = (pa.BufferReader((staged.unsorted / file.name).read()) for file in files)
            result = pa.concat_tables(pq.ParquetFile(each).read() for each in contents)
        with staged.add(f"{name}.parquet").opened("wb") as stream:
            pq.write_table(result.replace_schema_metadata({MARK: VERSION}), stream)
        tables[name] = result
    return tables
