"""From an ID, a job file or a results folder to submitted jobs.

An ID is noted with its results both on the machine that submitted it and on the scheduler.
"""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dprep.engine.runners import Cluster, client_of
from dprep.errors import Error, JobError
from dprep.io.storage import Location
from dprep.job import Job, read_job
from dprep.opening import destinations
from dprep.submitted.state import FOLDER, ID, State, Submission

MOST_LISTED = 20
_CONNECT_SECONDS = 3


@dataclass(frozen=True)
class Found:
    """A submitted job, and its scheduler if that is known."""

    submission: Submission
    scheduler: str | None

    def state(self) -> State:
        """A job that is silent because it waits for a busy worker is not dead."""
        state = self.submission.state()
        if state["state"] == "dead" and self.scheduler:
            with suppress(Error), client_of(self.scheduler, timeout=_CONNECT_SECONDS) as client:
                if task_state(client, self.submission) and client.nthreads():
                    return state | {"state": "queued"}
        return state


def task_state(client: Any, submission: Submission) -> str | None:
    """What the scheduler says of the job's driver, if it knows of it."""
    with Cluster(client).connected():
        states = client.sync(client.scheduler.get_task_status, keys=[submission.key])
    state: str | None = states[submission.key]
    return state


def remember(submission: Submission, job: Job, scheduler: str, client: Any) -> None:
    """Note where the results are. The credentials for them stay in the job file."""
    note = {"results": str(submission.results)}
    client.set_metadata(["dprep", submission.id], note)
    with suppress(OSError):  # with no home to write in, the scheduler's note must do
        _notes().make_folder(0o700)
        own = note | {"job": str(job.file), "scheduler": scheduler}
        (_notes() / submission.id).write(json.dumps(own).encode())


def recent(scheduler: str | None) -> list[Found]:
    """The last jobs from this machine, and on the scheduler, whose results are still there."""
    notes = _scheduler_notes(scheduler) if scheduler else {}
    own = {each.name for each in _notes().children() if ID.fullmatch(each.name)}
    found = []
    for id_ in sorted(own | notes.keys())[-MOST_LISTED:]:
        with suppress(Error):  # such as a store that needs credentials which are not set now
            found.append(_noted(id_, _own_note(id_) or notes[id_], scheduler))
    return found


def find(what: str, scheduler: str | None) -> list[Found]:
    """The job of an ID or of its own folder; or all jobs of a job file or a results folder."""
    if ID.fullmatch(what):
        if note := _own_note(what) or (_scheduler_notes(scheduler).get(what) if scheduler else {}):
            return [_noted(what, note, scheduler)]
        raise JobError(
            f"job {what} is not known here. Give --scheduler, or its job file or results folder."
        )
    place = Location.of(what)
    if ID.fullmatch(place.name) and place.parent.name == FOLDER:
        submissions = [Submission(place.parent.parent, place.name)]
    elif place.is_file():
        submissions = Submission.all_in(destinations(read_job(what)).results)
    else:
        submissions = Submission.all_in(place)
    if not submissions:
        raise JobError(f"{what} is no ID, job file or results folder of a submitted job.")
    last = submissions[-MOST_LISTED:]
    return [Found(each, scheduler or _own_note(each.id).get("scheduler")) for each in last]


def _notes() -> Location:
    home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return Location.of(Path(home, "dprep", FOLDER))


def _own_note(id_: str) -> dict[str, str]:
    with suppress(OSError, ValueError):
        return dict(json.loads((_notes() / id_).read()))
    return {}


def _scheduler_notes(scheduler: str) -> dict[str, dict[str, str]]:
    with client_of(scheduler, timeout=_CONNECT_SECONDS) as client, Cluster(client).connected():
        return dict(client.get_metadata("dprep", {}))


def _noted(id_: str, note: Mapping[str, str], scheduler: str | None) -> Found:
    results = None
    if "://" in note["results"] and os.path.isfile(note.get("job", "")):
        job = read_job(note["job"])
        if folder := job.settings.results or job.settings.output:
            results = folder.model_copy(update={"path": note["results"]}).location(job.base)
    submission = Submission(results or Location.of(note["results"]), id_)
    return Found(submission, note.get("scheduler") or scheduler)
