import logging
from contextlib import ExitStack
from dataclasses import replace

import pytest
from support import Jobs, readings

from dprep.data.budget import budget, within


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

    with LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        silence_logs=logging.CRITICAL,
    ) as running:
        yield running
