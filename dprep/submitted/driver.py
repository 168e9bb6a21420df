"""The task that runs a submitted job from one of the workers.

Dask starts it again when its worker is lost, even if it still runs there or had finished.
"""

import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

lazy from distributed import Reschedule, get_worker, secede
lazy from distributed.worker import WORKER_ANY_RUNNING

from dprep.engine.runners import Cluster, Graph, client_of
from dprep.errors import Error, JobError, counted, without_secrets
from dprep.job import Job
from dprep.runs import run
from dprep.submitted.state import CANCELLED, State, Submission, now

BEAT_SECONDS = 1.0


@dataclass(frozen=True, repr=False)
class Order:
    """What a driver is given. It has no repr, since Dask logs that and a job holds credentials."""

    job: Job
    submission: Submission
    state: State


def drive(order: Order) -> None:
    """Run the job, unless it has ended, and leave its ending in its results."""
    if order.submission.has_ended():
        return
    secede()  # or a cluster of one thread would have none left for the job's tasks
    worker = get_worker()
    attempt = _Attempt(order, worker.address)
    with attempt.beating():
        ending = _ending(order, attempt, worker)
        if ending[0] != "done" and worker.status not in WORKER_ANY_RUNNING:
            attempt.say("Its worker is closing. The job goes on if Dask has another.")
            raise Reschedule
        attempt.say(ending[2])
    if ending[0] == "done" or attempt.is_latest():
        order.submission.end(*ending)


class _Attempt:
    """The log and the heartbeat of one driver."""

    def __init__(self, order: Order, worker: str) -> None:
        self.submission, self.number = order.submission, order.submission.new_attempt()
        self._state: State = order.state | {"state": "running", "worker": worker}
        self._lines, self._saved, self._stop = list[str](), 0, False
        self.say(f"Started {'again ' * (self.number > 1)}on worker {worker}.")

    def say(self, text: str) -> None:
        self._lines.append(f"{now()[:19]}Z {without_secrets(text)}\n")

    def progress(self, title: str, parts: int) -> Callable[[], None]:
        self.check()
        self.say(f"{title} ({counted(parts, 'part')})")
        self._state |= {"pass": title, "parts": parts, "parts_done": 0}
        return self._tick

    def check(self, afresh: bool = False) -> None:
        """Stop the run as Ctrl-C would, if that was asked for."""
        if self._stop or (afresh and self.submission.must_stop()):
            raise KeyboardInterrupt

    def is_latest(self) -> bool:
        """One that was given up for lost leaves the ending to its successor."""
        return not self.submission.log_of(self.number + 1).exists()

    @contextmanager
    def beating(self) -> Iterator[None]:
        def keep_beating() -> None:
            while not over.wait(BEAT_SECONDS):
                self._beat()

        over, heart = threading.Event(), threading.Thread(target=keep_beating, daemon=True)
        self._beat()
        heart.start()
        try:
            yield
        finally:
            over.set()
            heart.join()
            self._beat()

    def _tick(self) -> None:
        self.check()
        self._state["parts_done"] += 1

    def _beat(self) -> None:
        with suppress(Exception):  # a store has errors of its own; the next beat may get through
            self.submission.beat(self._state)
            self._stop = self.submission.must_stop()
            if len(lines := self._lines[:]) > self._saved:
                text = "".join(lines).encode(errors="backslashreplace")
                self.submission.log_of(self.number).write(text)
                self._saved = len(lines)


class _Stoppable(Cluster):
    """A cluster that looks out for `dprep cancel`, and signs the run with the job's ID."""

    def __init__(self, client: Any, attempt: _Attempt) -> None:
        super().__init__(client)
        self._attempt = attempt

    def run(
        self, graph: Graph, result: Any, watched: Sequence[Any], tick: Callable[[], None]
    ) -> Any:
        self._attempt.check()
        return super().run(graph, result, watched, tick)

    def waiting(self) -> None:
        self._attempt.check()

    def describe(self) -> str:
        where = f"{super().describe()}, as job {self._attempt.submission.id}"
        self._attempt.check(afresh=True)  # the commit comes next
        return where


def _ending(order: Order, attempt: _Attempt, worker: Any) -> tuple[str, int, str]:
    ending = CANCELLED
    try:
        if not order.submission.record():
            attempt.check()
            # The name makes it show the worker's certificate, which is the one that is here.
            options = {"name": "worker", "security": worker.security}
            with client_of(worker.scheduler.address, **options) as client:
                runner, again = _Stoppable(client, attempt), attempt.number > 1
                record = run(order.job, progress=attempt.progress, runner=runner, wait=again)
                return _done(record, attempt)
    except KeyboardInterrupt:
        pass
    except Error as error:
        ending = "failed", 2 if isinstance(error, JobError) else 1, str(error)
    except Exception as error:
        attempt.say(traceback.format_exc().rstrip())
        ending = "failed", 1, without_secrets(f"{type(error).__name__}: {error}")
    if earlier := order.submission.record():
        return _done(earlier, attempt)
    return ending


def _done(record: dict[str, Any], attempt: _Attempt) -> tuple[str, int, str]:
    for step in record["steps"]:
        for note in step["notes"]:
            attempt.say(f"{step['step']}: {note}")
    rows, output = counted(record["input"]["rows"], "row"), record["output"]
    wrote = f", and wrote {counted(output['rows'], 'row')} to {output['path']}" if output else ""
    return "done", 0, f"Read {rows}{wrote}, in {record['seconds']:.1f} s."
