"""Handing a job to a cluster."""

import time
from dataclasses import replace
from typing import Any

lazy from distributed import fire_and_forget

from dprep.engine.runners import Cluster, client_of
from dprep.errors import writing
from dprep.job import Job
from dprep.opening import OpenJob
from dprep.runs import check
from dprep.submitted.driver import Order, drive
from dprep.submitted.finding import Found, remember, task_state
from dprep.submitted.state import Submission, now

_PRIORITY = 1000
"""A driver gives its thread back at once, so it need not queue behind other work."""


def send(job: Job, scheduler: str) -> Found:
    """Check the job and the cluster, and return once the scheduler has taken the job over."""
    with client_of(scheduler) as client:
        cluster = Cluster(client)
        opened = check(job, cluster)
        job, submission = _pinned(opened), Submission.new(opened.results)
        state = {"state": "queued", "job": job.file and str(job.file), "submitted": now()}
        with writing(submission.results):
            submission.folder.make_folder()
            submission.beat(state)
        with cluster.connected():
            remember(submission, job, scheduler, client)
            order = Order(job, submission, state)
            future = client.submit(drive, order, key=submission.key, priority=_PRIORITY)
            # The scheduler ignores a wish to keep a task that it is still unpacking.
            while not (future.done() or task_state(client, submission)):
                time.sleep(0.01)
            fire_and_forget(future)
    return Found(submission, scheduler)


def _pinned(opened: OpenJob) -> Job:
    """The job with its paths and variables as they are here, since a worker has its own."""
    job, settings = opened.job, opened.job.settings
    pinned: dict[str, Any] = {
        key: place.resolved(job.base) for key, place in settings if hasattr(place, "resolved")
    }
    declared = {name: table.resolved(job.base) for name, table in settings.tables.items()}
    pinned["tables"] = declared | opened.tables
    file = job.file and job.file.absolute()
    return replace(job, settings=settings.model_copy(update=pinned), file=file)
