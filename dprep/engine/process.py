"""Settings of the process that passes run in."""

import ctypes
import functools
import platform
import sys
import threading
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path
from typing import Any

lazy import psutil
lazy from threadpoolctl import ThreadpoolController

from dprep.data.budget import budget

USABLE = 0.8
"""The share of its limit at which Dask pauses a worker."""
_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3
_TURNS: dict[int, threading.Semaphore] = {}


class _OneBlasThread:
    """Tasks are the parallelism; and BLAS rounds differently with another number of threads.

    The limit is the whole process's, so the first to enter sets it and the last to leave lifts it.
    """

    def __init__(self) -> None:
        self._lock, self._inside, self._limit = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._limit.enter_context(_thread_pools().limit(limits=1))
            self._inside += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._limit.close()


_ONE_BLAS_THREAD = _OneBlasThread()


def single_threaded_blas() -> AbstractContextManager[None]:
    """What the driver and every task compute within."""
    return _ONE_BLAS_THREAD


@functools.cache
def _thread_pools() -> Any:
    return ThreadpoolController()


def most_tasks() -> int:
    """How many tasks fit in this process at once."""
    limit = None
    if "distributed" in sys.modules:
        with suppress(ValueError):  # this is no worker
            limit = sys.modules["distributed"].get_worker().memory_manager.memory_limit
    return budget().tasks(int(USABLE * limit) if limit else memory_ceiling())


def turn() -> threading.Semaphore:
    """What a task holds while it runs, since others' schedulers may start more than would fit."""
    return _TURNS.setdefault(most := most_tasks(), threading.Semaphore(most))


@functools.cache
def memory_ceiling(root: Path = Path("/")) -> int:
    """The machine's memory, or less if a container or a batch system allows less."""
    # distributed.system knows some of this, but takes most of a second to import.
    limits = [int(psutil.virtual_memory().total)]
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            own = Path(line.split(":", 2)[2].lstrip("/"))
            for group in (own, *own.parents):
                for file in (group / "memory.max", "memory" / group / "memory.limit_in_bytes"):
                    with suppress(OSError, ValueError):  # absent, or "max"
                        limits.append(int((root / "sys/fs/cgroup" / file).read_text()))
    return min(limits)


def free_memory() -> int:
    """The bytes that this process could still take."""
    left = memory_ceiling() - psutil.Process().memory_info().rss
    return int(min(psutil.virtual_memory().available, left))


@functools.cache
def reuse_freed_memory() -> None:
    """Have glibc keep one block's arrays for the next.

    By default it hands them back to the kernel, and faulting them in again takes a third of a pass.
    """
    limits = {_TRIM_THRESHOLD: 2**26, _TOP_PAD: 2**24, _MMAP_THRESHOLD: 2**25}
    for setting in limits.items() if _glibc() else ():
        _glibc().mallopt(*setting)


def release_freed_memory() -> None:
    """Hand back what a pass has freed, since the next may need pieces of other sizes."""
    if _glibc():
        _glibc().malloc_trim(0)


@functools.cache
def _glibc() -> Any:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
