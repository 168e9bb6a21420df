"""Where graphs run: on Dask's threads, on a local cluster, or on someone else's."""

import logging
import os
import queue
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any, Protocol

lazy import dask.config
lazy import dask.system
lazy import dask.threaded
lazy from dask.utils import parse_timedelta
lazy from distributed import Client, KilledWorker, LocalCluster, as_completed
lazy from distributed.comm.core import CommClosedError
lazy from distributed.utils import silence_logging_cmgr

from dprep.data.budget import budget
from dprep.engine.process import most_tasks
from dprep.errors import Error, InterruptedRunError, JobError, counted
lazy import dprep.tls as tls

Graph = dict[Any, Any]

_START_SECONDS, _RESTART_SECONDS = 10, 120
"""How long a cluster may have no workers, before a run and during one, unless Dask is told."""
_PATIENCE = "distributed.scheduler.no-workers-timeout"
_LOST = (
    "the scheduler was lost, or it dropped the tasks. Nothing was replaced. "
    "Run the job again once the cluster is back."
)


class Runner(Protocol):
    """Computes Dask graphs."""

    def run(
        self, graph: Graph, result: Any, watched: Sequence[Any], tick: Callable[[], None]
    ) -> Any:
        """The value of the key `result`. Calls `tick` as each of the `watched` keys is done."""

    def describe(self) -> str:
        """Where it runs, for the record."""


class Threads:
    """Dask's threaded scheduler, in this process."""

    def run(
        self, graph: Graph, result: Any, watched: Sequence[Any], tick: Callable[[], None]
    ) -> Any:
        keys = set(watched)
        callbacks = [(None, None, None, lambda key, *_: tick() if key in keys else None, None)]
        # A pool of our own waits for running tasks after a failure, so none writes late.
        with ThreadPoolExecutor(thread_count()) as pool:
            return dask.threaded.get(graph, [result, *watched], pool=pool, callbacks=callbacks)[0]

    def describe(self) -> str:
        return "threads"


class Cluster:
    """The workers behind a `distributed.Client`."""

    def __init__(self, client: Any) -> None:
        self.client = client

    def run(
        self, graph: Graph, result: Any, watched: Sequence[Any], tick: Callable[[], None]
    ) -> Any:
        with self.connected():
            futures = self.client.get(graph, [result, *watched], sync=False)
            try:
                for future in self._completed(futures, _RESTART_SECONDS):
                    if future.status != "finished" or future is futures[0]:
                        future.result()
                    else:
                        tick()
                return futures[0].result()
            finally:
                for future in futures:  # cancelling would log a line for each on the scheduler
                    future.release()

    def describe(self) -> str:
        with self.connected():
            return f"a cluster of {counted(len(self.client.nthreads()), 'worker')}"

    def await_workers(self) -> None:
        """Wait a little for a first worker. A task is what makes an adaptive cluster start one."""
        with self.connected():
            if not self.client.nthreads():
                for future in self._completed([self.client.submit(int)], _START_SECONDS):
                    future.result()

    def waiting(self) -> None:
        """Is called several times a second while no task ends, and may raise to stop the run."""

    @contextmanager
    def connected(self) -> Iterator[None]:
        """Turn the loss of the scheduler or of workers into a refusal."""
        try:
            self._require_scheduler()
            yield
        except KilledWorker as error:
            raise InterruptedRunError(
                "workers kept dying on one task, most often for lack of memory. "
                "Give them more, or set memory (--memory) to what each has."
            ) from error
        except (CancelledError, CommClosedError) as error:
            raise InterruptedRunError(_LOST) from error
        except Exception:
            self._require_scheduler()
            raise

    def _require_scheduler(self) -> None:
        if self.client.status != "running":
            raise InterruptedRunError(_LOST)

    def _completed(self, futures: Sequence[Any], patience: float) -> Iterator[Any]:
        """The futures as they end. Dask alone would wait for ever on a cluster with no workers."""
        patience = parse_timedelta(dask.config.get(_PATIENCE, None) or patience)
        ended, seen = as_completed(futures, loop=self.client.loop), time.monotonic()
        while not ended.is_empty():
            try:
                yield ended.queue.get(timeout=0.25)
            except queue.Empty:
                self._require_scheduler()
                self.waiting()
                # Whoever made a cluster object scales it, and a batch queue may take an hour.
                if self.client.cluster or self.client.scheduler_info(n_workers=0)["n_workers"]:
                    seen = time.monotonic()
                elif time.monotonic() - seen > patience:
                    address = self.client.scheduler.address
                    raise InterruptedRunError(
                        f"the scheduler at {address} has had no workers for {patience:g} s. "
                        f"Start some with: dask worker {address}"
                    ) from None
            else:
                seen = time.monotonic()


@contextmanager
def connect(
    workers: int | None = None, scheduler: str | None = None, threads: bool = False
) -> Iterator[Runner]:
    """The runner asked for; else the active Client, Dask's configured scheduler, or threads."""
    if workers is not None and (scheduler or workers < 1):
        raise JobError("give either a number of workers, 1 or more, or a scheduler.")
    if threads:
        yield Threads()
    elif not (workers or scheduler) and (active := _active_client()):
        yield Cluster(active)
    elif workers or (scheduler := scheduler or configured_scheduler()):
        with ExitStack() as stack:
            address = stack.enter_context(_local_cluster(workers)) if workers else scheduler
            yield Cluster(stack.enter_context(client_of(str(address))))
    else:
        yield Threads()


def thread_count() -> int:
    """Dask's setting `num_workers`, or else the number of cores; fewer if memory is short."""
    return min(int(dask.config.get("num_workers", None) or dask.system.CPU_COUNT), most_tasks())


def _active_client() -> Any:
    if "distributed" not in sys.modules:
        return None
    try:
        return sys.modules["distributed"].default_client()
    except ValueError:
        return None


def configured_scheduler() -> str | None:
    """The address in Dask's own configuration."""
    address: str | None = dask.config.get("scheduler-address", None)
    return address


@contextmanager
def client_of(address: str, **options: Any) -> Iterator[Any]:
    """A new `distributed.Client`, with the certificates in Dask's configuration."""
    tls.mend()
    try:
        client = Client(address, set_as_default=False, **options)
    except Exception as error:  # for TLS alone, Dask raises four kinds
        reason = str(error.__cause__ or error).rpartition(">: ")[2].rstrip(".")
        remedy = "the address, and the certificates in" if "tls:" in address else "the address and"
        raise Error(
            f"cannot reach the scheduler at {address}: {reason}. "
            f"Check {remedy} Dask's configuration."
        ) from error
    try:
        yield client
    finally:
        # One that is trying to reconnect logs a page of tracebacks as it closes.
        with (
            silence_logging_cmgr(logging.CRITICAL) if client.status != "running" else nullcontext()
        ):
            client.close()


@contextmanager
def _local_cluster(workers: int) -> Iterator[str]:
    start: Any = LocalCluster  # naming it imports distributed, and so the settings used below
    environment = dict(os.environ)
    tls.mend()
    # A scheduler runs any code that it is sent, so nothing listens beyond this machine.
    options: dict[str, Any] = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    options |= {"memory_limit": budget().memory or "auto", "silence_logs": logging.CRITICAL}
    # Ctrl-C reaches the workers too, and each would print a traceback. They are closed from here.
    deaf = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"
    options["preload"] = [*dask.config.get("distributed.worker.preload"), deaf, "dprep.tls"]
    try:
        with (
            # A task's memory cannot be spilled, so a worker that paused would never go on.
            dask.config.set({"distributed.worker.memory.pause": False}),
            start(n_workers=workers, threads_per_worker=1, **options) as cluster,
        ):
            yield cluster.scheduler_address
    finally:  # Dask leaves its workers' settings in our environment
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)
