"""The commands for jobs that outlive the client."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from dprep.cli import display
from dprep.cli.options import CsvOptions, Json, Memory, here, with_csv
from dprep.errors import Error, JobError
lazy from dprep.engine.runners import configured_scheduler
lazy from dprep.job import read_job
lazy from dprep.submitted.finding import Found, find, recent
lazy from dprep.submitted.sending import send
lazy from dprep.submitted.state import CANCELLED

Scheduler = Annotated[
    str | None, Parameter(help="The address of the scheduler. Default: Dask's configuration.")
]
Which = Annotated[
    str, Parameter(name="ID", help="Or a job file or a results folder, for its latest job.")
]
POLL_SECONDS = 0.25
_DEAD = (
    "It has stopped without a word, with its worker or its scheduler. "
    "Submit it again, and it goes on from where it was."
)


def submit(
    job: Path,
    /,
    *,
    input: list[str] | None = None,
    output: str | None = None,
    overwrite: bool = False,
    scheduler: Scheduler = None,
    memory: Memory = None,
    csv: CsvOptions = None,
    wait: bool = False,
    quiet: bool = False,
    as_json: Json = False,
) -> None:
    """Check a job, hand it to a cluster, and print its ID. It runs on without this command.

    Parameters
    ----------
    job
        The job file.
    input
        Read this instead of the job's input.
    output
        Write here instead of to the job's output.
    overwrite
        Replace output and results that dprep wrote.
    wait
        Follow the job's log, and exit with its code.
    quiet
        Print only the ID and errors.
    """
    paths = {"input": input and list(map(here, input)), "output": output and here(output)}
    checked = read_job(job, overwrite=overwrite or None, memory=memory, **paths)
    if not (scheduler := _or_configured(scheduler)):
        raise JobError("submit needs a cluster. Give --scheduler, or set DASK_SCHEDULER_ADDRESS.")
    found = send(with_csv(checked, csv), scheduler)
    if not as_json:
        print(found.submission.id, flush=True)
    with _reading():
        state = _follow(found, None if quiet else sys.stderr) if wait else found.state()
    if as_json:
        display.print_json(state)
    if wait and state["state"] != "done":
        if quiet or state["state"] == "dead":  # otherwise the log has said it
            print(display.printable(_detail(state)), file=sys.stderr)
        sys.exit(state.get("code", 1))


def status(id: str | None = None, /, *, scheduler: Scheduler = None, as_json: Json = False) -> None:
    """Say whether submitted jobs are queued, running, done, failed, cancelled or dead.

    Parameters
    ----------
    id
        Or a job file or a results folder, for its jobs. Default: the latest jobs.
    """
    with _reading():
        try:
            jobs = find(id, _or_configured(scheduler)) if id else recent(_or_configured(scheduler))
        except Error as error:
            if id:
                raise
            print(display.printable(error), file=sys.stderr)
            jobs = recent(None)
        one = id is not None and id.rstrip("/").endswith(jobs[0].submission.id)
        states = [jobs[0].state()] if one else [state for _, state in _in_order(jobs)]
    if as_json:
        display.print_json(states[0] if one else states)
    elif one:
        facts = states[0] | {"detail": _detail(states[0])}
        for key in ("id", "state", "detail", "job", "results", "submitted", "worker", "ended"):
            if facts.get(key):
                display.say(f"{key + ':':11}{facts[key]}")
    else:
        rows = ([each["id"], each["state"], each["results"], _detail(each)] for each in states)
        display.table(["id", "state", "results", "detail"], rows)


def logs(id: Which, /, *, follow: bool = False, scheduler: Scheduler = None) -> None:
    """Print the log of a submitted job.

    Parameters
    ----------
    follow
        Go on printing until the job ends.
    """
    with _reading():
        found = _latest(id, scheduler)
        if follow:
            _follow(found, sys.stdout)
        else:
            print(display.printable("".join(found.submission.logs())), end="")


def cancel(id: Which, /, *, scheduler: Scheduler = None) -> None:
    """Stop a submitted job, and wait until it has. A cancelled job replaces nothing."""
    with _reading():
        found = _latest(id, scheduler)
        if not found.submission.has_ended():
            found.submission.ask_to_stop()
        # A driver looks for the request after it has said that it runs, and before it commits.
        while (state := found.submission.state()["state"]) == "running":
            time.sleep(POLL_SECONDS)
        if state in ("queued", "dead"):
            found.submission.end(*CANCELLED)
        elif state != "cancelled":
            raise Error(f"job {found.submission.id} had already ended: {state}.")
    display.say(CANCELLED[2])


def _or_configured(scheduler: str | None) -> str | None:
    return scheduler or configured_scheduler()


def _latest(what: str, scheduler: str | None) -> Found:
    """One that is under way comes before any that is not."""
    jobs = find(what, _or_configured(scheduler))
    ordered = _in_order(jobs) if len(jobs) > 1 else []
    live = [found for found, state in ordered if state["state"] in ("queued", "running")]
    latest = (live or [found for found, _ in ordered] or jobs)[-1]
    latest.submission.state()  # which fails if its folder is gone
    return latest


def _in_order(jobs: list[Found]) -> list[tuple[Found, dict[str, Any]]]:
    """With their states, less those whose folders are gone."""
    pairs = []
    for found in jobs:
        with suppress(FileNotFoundError):
            pairs.append((found, found.state()))
    return sorted(pairs, key=lambda pair: pair[1]["submitted"])


def _follow(found: Found, stream: Any) -> dict[str, Any]:
    """Print the log as it grows, and give the last state."""
    shown: dict[int, int] = {}
    try:
        while True:
            state = found.state()
            for driver, text in enumerate(found.submission.logs() if stream else ()):
                new, shown[driver] = text[shown.get(driver, 0) :], len(text)
                print(display.printable(new), end="", file=stream, flush=True)
            if state["state"] not in ("queued", "running"):
                return state
            time.sleep(POLL_SECONDS)
    except KeyboardInterrupt:
        print(f"The job goes on. To stop it: dprep cancel {found.submission.id}", file=sys.stderr)
        sys.exit(130)


def _detail(state: dict[str, Any]) -> str:
    if state["state"] == "running" and "pass" in state:
        return f"{state['pass']} ({state['parts_done']:,} of {state['parts']:,})"
    return _DEAD if state["state"] == "dead" else str(state.get("message", ""))


@contextmanager
def _reading() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Error(f"cannot reach the job's files in its results: {error}") from error


COMMANDS = (submit, status, logs, cancel)
