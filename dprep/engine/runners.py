"""Where graphs run: on Dask's threads, on a local cluster, or on someone else's."""

import logging
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any, Protocol

from dprep.errors import Error, JobError

Graph = dict[Any, Any]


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
        import dask.threaded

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
        from distributed import KilledWorker, as_completed

        futures = self.client.get(graph, [result, *watched], sync=False)
        try:
            for future in as_completed(futures, loop=self.client.loop):
                if future.status != "finished" or future is futures[0]:
                    future.result()
                else:
                    tick()
            return futures[0].result()
        except KilledWorker as error:
            raise Error(
                "workers kept dying on one task, most often for lack of memory. "
                "Give them more, or set a smaller block_rows."
            ) from error
        finally:
            self.client.cancel(futures)

    def describe(self) -> str:
        return f"a cluster of {len(self.client.nthreads())} workers"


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
    elif workers or (scheduler := scheduler or _configured_scheduler()):
        with ExitStack() as stack:
            address = stack.enter_context(_local_cluster(workers)) if workers else scheduler
            yield Cluster(stack.enter_context(_client(address)))
    else:
        yield Threads()


def thread_count() -> int:
    """Dask's setting `num_workers`, or else the number of cores."""
    import dask.config
    import dask.system

    return int(dask.config.get("num_workers", None) or dask.system.CPU_COUNT)


def _active_client() -> Any:
    if "distributed" not in sys.modules:
        return None
    try:
        return sys.modules["distributed"].default_client()
    except ValueError:
        return None


def _configured_scheduler() -> str | None:
    import dask.config

    address: str | None = dask.config.get("scheduler-address", None)
    return address


def _client(address: Any) -> Any:
    from distributed import Client

    try:
        return Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise Error(f"cannot reach the scheduler at {address}: {error}") from error


@contextmanager
def _local_cluster(workers: int) -> Iterator[Any]:
    from distributed import LocalCluster

    environment = dict(os.environ)
    # A scheduler runs any code that it is sent, so nothing listens beyond this machine.
    options: dict[str, Any] = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    try:
        with LocalCluster(
            n_workers=workers, threads_per_worker=1, silence_logs=logging.CRITICAL, **options
        ) as cluster:
            yield cluster
    finally:  # Dask leaves its workers' settings in our environment
        for name in os.environ.keys() - environment.keys():
            del os.environ[name]
        os.environ.update(environment)
