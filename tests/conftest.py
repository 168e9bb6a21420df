import gc
import logging
from contextlib import ExitStack
from dataclasses import replace

import dask.config
import pytest
import stores
from support import Jobs, readings

from dprep.data import hashing
from dprep.data.budget import Budget, budget, within

stores.isolate()
gc.set_threshold(100_000)  # as the command line does; a search through all that is imported is slow

IDLE = {
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "1s",
    "distributed.admin.system-monitor.interval": "10s",
    "distributed.worker.memory.monitor-interval": "10s",
    "distributed.scheduler.work-stealing-interval": "1s",
}
"""A cluster that watches itself as closely as usual takes a good part of a core."""


@pytest.fixture
def jobs(tmp_path):
    return Jobs(tmp_path)


@pytest.fixture
def shrink():
    """Changes sizes of the budget, so that a small table goes the way of a large one."""
    with ExitStack() as stack:
        yield lambda **sizes: stack.enter_context(within(replace(budget(), **sizes)))


@pytest.fixture(scope="session")
def table():
    return readings()


@pytest.fixture(scope="session")
def cluster():
    """Two worker processes on loopback. It is no default: tests pass its address."""
    from distributed import LocalCluster

    with dask.config.set(IDLE):
        running = LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            silence_logs=logging.CRITICAL,
        )
    with running:
        yield running


@pytest.fixture
def tiny_buckets():
    """A few dozen rows each."""
    with within(Budget(block_bytes=8000, bucket_bytes=4000)):
        yield


@pytest.fixture(params=["hashed", "colliding"])
def collisions(request, monkeypatch):
    """Runs a test again with hashes that hardly tell keys apart."""
    if request.param == "colliding":
        scramble = hashing.scramble
        monkeypatch.setattr(hashing, "scramble", lambda bits: scramble(bits) >> 63 << 63)
