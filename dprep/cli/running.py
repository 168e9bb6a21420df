"""The commands that run a job, or say what it would do."""

from pathlib import Path
from typing import Any

from dprep.cli import display
from dprep.cli.options import CsvOptions, Json, Memory, PathOrUrl, Running, here, with_csv
from dprep.errors import JobError
lazy import dprep.runs as runs
lazy from dprep.job import read_job
lazy from dprep.preview import preview


def run(
    job: Path,
    /,
    *,
    input: list[PathOrUrl] | None = None,
    output: PathOrUrl | None = None,
    options: Running | None = None,
) -> None:
    """Fit a job's steps and write its output.

    Parameters
    ----------
    job
        The job file.
    input
        Read this instead of the job's input.
    output
        Write here instead of to the job's output.
    """
    paths = {"input": input and list(map(here, input)), "output": output and here(output)}
    _run(job, options or Running(), paths)


def apply(
    pipeline: PathOrUrl,
    input: PathOrUrl,
    output: PathOrUrl,
    /,
    *,
    table: list[str] | None = None,
    options: Running | None = None,
) -> None:
    """Apply a fitted pipeline to new data.

    Parameters
    ----------
    pipeline
        A pipeline.json, or the results folder that holds one.
    input
        The new data: a file, a folder or a quoted pattern.
    output
        The folder to write.
    table
        NAME=PATH, to replace one of the other tables that steps refer to.
    """
    if wrong := [each for each in table or () if "=" not in each]:
        raise JobError(f"--table takes NAME=PATH, not {wrong[0]!r}.")
    tables = dict(each.split("=", 1) for each in table or ())
    job = {"pipeline": pipeline, "input": input, "output": output, "tables": tables}
    _run(job, options or Running(), {})


def plan(
    job: Path,
    /,
    *,
    input: list[PathOrUrl] | None = None,
    memory: Memory = None,
    csv: CsvOptions = None,
    quiet: bool = False,
    as_json: Json = False,
) -> None:
    """Check a job, and print its passes, the columns that each reads, and the memory it needs.

    Parameters
    ----------
    job
        The job file.
    input
        Read this instead of the job's input.
    quiet
        Only check the job, and print errors.
    """
    checked = read_job(job, input=input and list(map(here, input)), memory=memory)
    planned = preview(with_csv(checked, csv))
    if as_json or not quiet:
        (display.print_json if as_json else display.show_plan)(planned)


def carry_out(job: Any, options: Running, **overrides: Any) -> dict[str, Any]:
    """Run a job as the options say, and return what run.json holds."""
    checked = read_job(job, overwrite=options.overwrite or None, memory=options.memory, **overrides)
    checked = with_csv(checked, options.csv)
    with display.progress_bars(options.quiet) as progress:
        return runs.run(
            checked, workers=options.workers, scheduler=options.scheduler, progress=progress
        )


def _run(job: Any, options: Running, overrides: dict[str, Any]) -> None:
    record = carry_out(job, options, **overrides)
    if options.as_json:
        display.print_json(record)
    elif not options.quiet:
        display.show_run(record)


COMMANDS = (run, apply, plan)
