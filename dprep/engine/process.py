"""Settings of the process that passes run in."""

import ctypes
import functools
import platform
from typing import Any

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -2, -3, -8


def single_threaded_blas() -> Any:
    """Tasks are the parallelism; and BLAS rounds differently with another number of threads."""
    return _thread_pools().limit(limits=1)


@functools.cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@functools.cache
def reuse_freed_memory() -> None:
    """Have glibc keep one block's arrays for the next.

    By default it hands them back to the kernel, and faulting them in again takes a third of a pass.
    """
    if platform.libc_ver()[0] == "glibc":
        limits = {_TRIM_THRESHOLD: 64, _TOP_PAD: 16, _MMAP_THRESHOLD: 32}
        for setting, megabytes in limits.items():
            ctypes.CDLL(None).mallopt(setting, megabytes * 2**20)
        ctypes.CDLL(None).mallopt(_ARENA_MAX, 1)  # or each thread keeps its own
