"""Settings of the process that passes run in."""

import ctypes
import functools
import platform
from typing import Any

_TRIM_THRESHOLD, _TOP_PAD, _MMAP_THRESHOLD = -1, -2, -3


def single_threaded_blas() -> Any:
    """Tasks are the parallelism; and BLAS rounds differently with another number of threads."""
    return _thread_pools().limit(limits=1)


@functools.cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


def free_memory() -> int:
    """The bytes that this process could still take."""
    import psutil  # type: ignore[import-untyped]

    return int(psutil.virtual_memory().available)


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
