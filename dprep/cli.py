"""The command line. Exit codes: 0 done, 1 failed, 2 wrong usage or job file."""

import gc
import json
import os
import signal
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, CycloptsError, Parameter

import dprep.display as display
from dprep.errors import Error, JobError
from dprep.version import VERSION

app = App(
    name="dprep",
    help="Exact data preparation for Parquet tables larger than memory.",
    version=VERSION,
    suppress_keyboard_interrupt=False,
    default_parameter=Parameter(negative=()),
)
Json = Annotated[bool, Parameter(name="--json", help="Print JSON, for scripts.")]


@Parameter(name="*")
@dataclass(frozen=True)
class Running:
    """Options of the commands that run a job."""

    overwrite: bool = False
    """Replace output and results that dprep wrote."""
    workers: int | None = None
    """Start a local cluster of this many processes, instead of using threads."""
    scheduler: str | None = None
    """The address of a Dask scheduler to run on."""
    quiet: bool = False
    """Print errors only."""
    as_json: Json = False


@app.command
def run(
    job: Path,
    /,
    *,
    input: list[str] | None = None,
    output: str | None = None,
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
    paths = {"input": input and list(map(_here, input)), "output": output and _here(output)}
    _run(job, options or Running(), paths)


@app.command
def apply(
    pipeline: str,
    input: str,
    output: str,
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


@app.command
def plan(job: Path, /, *, input: list[str] | None = None, as_json: Json = False) -> None:
    """Check a job, and print its passes, the columns that each reads, and the memory it needs.

    Parameters
    ----------
    job
        The job file.
    input
        Read this instead of the job's input.
    """
    from dprep.job import read_job
    from dprep.preview import preview

    planned = preview(read_job(job, input=input and list(map(_here, input))))
    (_print_json if as_json else display.show_plan)(planned)


@app.command
def show(pipeline: Path, /, *, as_json: Json = False) -> None:
    """Print what each step of a fitted pipeline learnt.

    Parameters
    ----------
    pipeline
        A pipeline.json, or the results folder that holds one.
    """
    from dprep.fitted import Fitted
    from dprep.reference import flow

    steps = []
    for step, columns, learnt in Fitted.load(pipeline).steps:
        given = step.model_dump(mode="json", by_alias=True, exclude_defaults=True)
        table = learnt and learnt.table(columns)
        steps.append(
            {
                "step": step.step_name(),
                "parameters": given if as_json else flow(given),
                "learnt": table.to_pylist() if as_json and learnt else table,
                "notes": learnt.notes(columns) if learnt else [],
            }
        )
    (_print_json if as_json else display.show_learnt)(steps)


@app.command
def steps(name: str | None = None, /, *, markdown: bool = False, as_json: Json = False) -> None:
    """List the steps and analyses, or explain one.

    Parameters
    ----------
    name
        The one to explain.
    markdown
        Print the whole reference as Markdown.
    """
    from dprep.reference import describe, reference_page
    from dprep.registry import find, registered

    entries = [describe(step) for step in ([find(name)] if name else registered().values())]
    if markdown:
        print(reference_page(), end="")
    elif as_json:
        _print_json(entries[0] if name else entries)
    elif name:
        display.show_step(entries[0])
    else:
        rows = ([each["name"], each["description"].splitlines()[0]] for each in entries)
        display.table(["name", "does"], rows)


@app.command
def schema() -> None:
    """Print the JSON Schema of job files, for editors."""
    from dprep.reference import job_schema

    _print_json(job_schema())


def _here(path: str) -> str:
    """A path on the command line starts here, not at the job file."""
    return path if "://" in path else os.path.abspath(os.path.expanduser(path))


def _run(job: Any, options: Running, overrides: dict[str, Any]) -> None:
    import dprep.runs as runs
    from dprep.job import read_job

    checked = read_job(job, overwrite=options.overwrite or None, **overrides)
    with display.progress_bars(options.quiet) as progress:
        record = runs.run(
            checked, workers=options.workers, scheduler=options.scheduler, progress=progress
        )
    if options.as_json:
        _print_json(record)
    elif not options.quiet:
        display.show_run(record)


def _print_json(value: Any) -> None:
    print(json.dumps(value, indent=2, default=str))


def main(arguments: list[str] | None = None) -> None:
    """Run a command, and turn a refusal into a message and an exit code."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that it cleans up too
    # Arrow's own allocator holds on to more, and cannot share what NumPy frees.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # tasks are the parallelism
    gc.set_threshold(100_000)  # importing makes many objects and no garbage
    try:
        app(arguments, exit_on_error=False, result_action="return_none")
    except CycloptsError:
        sys.exit(2)
    except Error as error:
        print(display.printable(error), file=sys.stderr)
        sys.exit(2 if isinstance(error, JobError) else 1)
    except MemoryError:
        sys.exit("Out of memory, and nothing was replaced. Set a smaller block_rows in the job.")
    except KeyboardInterrupt:
        print("Stopped. Nothing was replaced.", file=sys.stderr)
        sys.exit(130)
    except BrokenPipeError:  # the reader, such as head, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    finally:
        gc.freeze()  # spares the interpreter a last search for garbage
