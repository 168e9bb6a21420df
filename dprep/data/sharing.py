"""Sharing columns, or other pieces of work, out among threads that have nothing else to do."""

from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context

LEAST_ROWS = 50_000
"""With fewer, starting threads takes longer than it saves."""
_threads = ContextVar("threads", default=1)


@contextmanager
def sharing(threads: int) -> Iterator[None]:
    """For the engine, around work that no other task runs beside."""
    token = _threads.set(threads)
    try:
        yield
    finally:
        _threads.reset(token)


def shared_map[T, R](function: Callable[[T], R], pieces: Collection[T], rows: int) -> list[R]:
    """`function` of each piece, whose work is about that of so many rows."""
    if rows < LEAST_ROWS or (threads := min(_threads.get(), len(pieces))) < 2:
        return list(map(function, pieces))
    with sharing(1), ThreadPoolExecutor(threads) as pool:
        started = [pool.submit(copy_context().run, function, piece) for piece in pieces]
        return [each.result() for each in started]
