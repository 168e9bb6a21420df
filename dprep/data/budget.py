"""How large the pieces of work may be."""

from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(frozen=True)
class Budget:
    """Sizes in bytes, once decoded. They never depend on the number of workers."""

    block_bytes: int = 24 * 2**20
    bucket_bytes: int = 48 * 2**20


_current = ContextVar("budget", default=Budget())  # noqa: B039 (it is frozen)


def budget() -> Budget:
    """That of the run in progress, for sources, `fit` and `prepare`. Tasks are told theirs."""
    return _current.get()
