"""How large the pieces of work may be, and how many a process takes on at once."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import BeforeValidator
lazy from dask.utils import parse_bytes

from dprep.errors import JobError, sized

PROCESS_BYTES = 300_000_000
"""The interpreter with all the libraries that a job may load."""
LEAST_BYTES = 500_000_000
BLOCK_COPIES, BUCKET_COPIES = 6, 3
"""A task holds about this many blocks' worth, or buckets', between computing and encoding."""
BAND = 16
"""The columns of a table in memory that are read, computed and placed at a time."""
NARROW = 256
"""Up to so many columns, a block is long enough for their fixed costs not to matter."""


@dataclass(frozen=True)
class Budget:
    """Sizes in bytes, once decoded. They never depend on the machine or the number of workers."""

    block_bytes: int = 16 * 2**20
    bucket_bytes: int = 48 * 2**20
    state_bytes: int = 256 * 2**20
    """The most that one summary's state may take."""
    reader_bytes: int = 384 * 2**20
    """The most that a task's reader may hold, beside its blocks."""
    memory: int | None = None
    """The bound on a process, if the user set one."""

    @classmethod
    def of(cls, memory: int) -> Budget:
        """A quarter of the room is for what is learnt, and the rest for tasks."""
        room = memory - PROCESS_BYTES
        block = min(room // 4 // BLOCK_COPIES, cls.block_bytes)
        bucket = min(room // 4 // BUCKET_COPIES, cls.bucket_bytes)
        reader = min(max(room // 16, 60 * 2**20), cls.reader_bytes)
        return cls(block, bucket, room // 4, reader, memory)

    def for_width(self, columns: int) -> Budget:
        """A wide table gets larger blocks and buckets, for up to half of the reader's room."""
        wanted = self.block_bytes * max(columns - NARROW, 0) // NARROW
        more = min(wanted, self.reader_bytes // 2 // BLOCK_COPIES)
        return replace(
            self,
            block_bytes=self.block_bytes + more,
            bucket_bytes=self.bucket_bytes + BLOCK_COPIES * more // BUCKET_COPIES,
            reader_bytes=self.reader_bytes - BLOCK_COPIES * more,
        )

    def tasks(self, ceiling: int) -> int:
        """How many may run at once in a process that could not take more than `ceiling` anyway."""
        room = min(self.memory or ceiling, ceiling) - PROCESS_BYTES
        work = max(BLOCK_COPIES * self.block_bytes, BUCKET_COPIES * self.bucket_bytes)
        return max(3 * room // 4 // (work + self.reader_bytes), 1)


def estimate(tasks: int, block: float, reading: float) -> int:
    """The peak of a process with so many tasks at once, on such blocks, before what is learnt."""
    return int(PROCESS_BYTES + tasks * (BLOCK_COPIES * block + reading))


def _in_bytes(memory: Any) -> int:
    size = None
    with suppress(ValueError, TypeError, AttributeError, OverflowError):
        size = parse_bytes(memory)
    if size is None:
        raise ValueError(f"{memory!r} is no amount of memory. Write it as in 1GB or 800MB")
    if size < LEAST_BYTES:
        raise ValueError(f"{sized(size)} is too little. The least is {sized(LEAST_BYTES)}")
    return size


Memory = Annotated[int, BeforeValidator(_in_bytes, json_schema_input_type=str | int)]
"""A number of bytes, or a text such as "1GB"."""

_current = ContextVar("budget", default=Budget())  # noqa: B039 (it is frozen)


def budget() -> Budget:
    """That of the run in progress, on the driver and in its tasks."""
    return _current.get()


@contextmanager
def within(memory: Budget | int | str | None) -> Iterator[None]:
    """Open sources, fit and run with so much memory. None leaves the budget as it is."""
    if memory is not None and not isinstance(memory, Budget):
        try:
            memory = Budget.of(_in_bytes(memory))
        except ValueError as error:
            raise JobError(f"memory: {error}.") from None
    token = _current.set(memory or budget())
    try:
        yield
    finally:
        _current.reset(token)
