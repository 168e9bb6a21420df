"""The one shape of graph that passes take: a task per part, and a fixed tree over the results."""

import uuid
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from contextvars import copy_context
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import accumulate, count, islice
from typing import Any, Protocol

lazy from dask.task_spec import DataNode, Task, TaskRef

from dprep.data.block import Block
from dprep.data.budget import Budget, budget, within
from dprep.data.sharing import sharing
from dprep.data.source import Part, Source
from dprep.data.types import Names
from dprep.engine.gather import Sides
from dprep.engine.process import reuse_freed_memory, single_threaded_blas, turn
from dprep.engine.runners import Graph, Runner, Threads, thread_count

CHAIN = 8
"""Results are merged one by one in chains of this length, so that few wait in memory."""
MOST_TASKS = 2**15
"""With more parts than this, a task takes whole chains of them, and the graph stops growing."""
_WATCHED = 256
Progress = Callable[[int], Callable[[], None]]
"""Is told how many ticks there will be, and gives a function to call for each."""


class Work(Protocol):
    """What is done in one pass. Workers get one copy, however many tasks they run."""

    @property
    def reads(self) -> Names: ...

    def on_block(self, block: Block) -> Any: ...

    def on_part(self, results: Iterator[Any]) -> Any: ...

    def combine(self, *results: Any) -> Any: ...


Memo = Callable[[int, Callable[[], Any]], Any]
"""Gives the result of the part with this number: from an earlier run, or else by the function."""


def map_parts(
    work: Work, source: Source, sides: Sides, memo: Memo | None = None, together: int = 1
) -> tuple[Graph, list[Any]]:
    """A graph, and the key in it of the result of each part, or of so many `together`."""
    run = uuid.uuid4().hex  # a scheduler that has seen a key answers from memory
    graph, parts = source.tasks(work.reads)
    shared = f"dprep-work-{run}"
    setting = _Shared(work, memo, budget(), source.in_memory, len(parts) == 1)
    graph[shared] = DataNode(shared, setting)
    starts = range(0, len(parts), together)
    keys = [(f"dprep-part-{run}", i) for i in range(len(starts))]
    shares = _shares(source, sides)
    for key, start in zip(keys, starts, strict=True):
        own, some = _Opaque(list(islice(shares, together))), parts[start : start + together]
        graph[key] = Task(key, _task, TaskRef(shared), start, own, *some)
    return graph, keys


def reduce_parts(
    work: Work,
    source: Source,
    sides: Sides,
    runner: Runner,
    progress: Progress,
    memo: Memo | None = None,
) -> Any:
    """Do the work on every part, and combine the results in an order that never varies."""
    local = isinstance(runner, Threads) or source.in_memory
    if local and len(source.parts) == 1 and not source.is_graph:
        tick = progress(1)
        apply = _map_ahead if source.sizes is None or len(source.sizes[0]) > 1 else map
        with sharing(thread_count()):
            result = _on_part(work, source.parts[0], next(_shares(source, sides)), apply)
        tick()
        return result
    together = 1 if source.is_graph else _power(len(source.parts) / MOST_TASKS)
    graph, keys = map_parts(work, source, sides, memo, together)
    name = keys[0][0]
    shared = TaskRef(name.replace("part", "work"))
    # Holding on to a part's own result would keep it in memory.
    sample = keys[:: -(-len(keys) // _WATCHED)]
    watched = [(name.replace("part", "done"), i) for i in range(len(sample))]
    graph |= {at: Task(at, _ignore, TaskRef(key)) for at, key in zip(watched, sample, strict=True)}
    while len(keys) > 1:
        ends = []
        for i, key in enumerate(keys):
            if i % CHAIN == 0:
                ends.append(key)
                continue
            merged = (name.replace("part", "merge"), len(keys), i)
            graph[merged] = Task(merged, _combine, shared, TaskRef(ends[-1]), TaskRef(key))
            ends[-1] = merged
        keys = ends
    return (Threads() if local else runner).run(graph, keys[0], watched, progress(len(watched)))


@dataclass(frozen=True)
class _Opaque:
    """Keeps Dask from looking inside."""

    shares: Sequence[Sides]


@dataclass(frozen=True)
class _Shared:
    work: Work
    memo: Memo | None
    budget: Budget
    """Other threads and processes do not inherit the driver's."""
    in_memory: bool
    is_alone: bool


def _shares(source: Source, sides: Sides) -> Iterator[Sides]:
    """What each part's blocks get of the sides."""
    if not sides:
        while True:
            yield {}
    assert source.sizes is not None
    for sizes, stop in zip(source.sizes, accumulate(map(len, source.sizes)), strict=True):
        yield {token: values[stop - len(sizes) : stop] for token, values in sides.items()}


def _task(shared: _Shared, start: int, own: _Opaque, *parts: Part) -> Any:
    with (
        within(shared.budget),
        nullcontext() if shared.in_memory else turn(),
        single_threaded_blas(),
        sharing(thread_count() if shared.is_alone else 1),
    ):
        return _result(shared, start, own, parts, 0, _power(len(parts)))


def _result(
    shared: _Shared, start: int, own: _Opaque, parts: Sequence[Part], first: int, length: int
) -> Any:
    """The same tree as between tasks, so that the bits are the same.

    As a nested function it would refer to itself, and so hold the parts until garbage is collected.
    """
    if length > 1:
        step, stop = length // CHAIN, min(first + length, len(parts))
        results = (_result(shared, start, own, parts, i, step) for i in range(first, stop, step))
        return reduce(shared.work.combine, results)
    compute = partial(_on_part, shared.work, parts[first], own.shares[first])
    return shared.memo(start + first, compute) if shared.memo else compute()


def _power(least: float) -> int:
    """The first power of `CHAIN` that is no less."""
    return next(power for i in count() if (power := int(CHAIN**i)) >= least)


def _on_part(work: Work, part: Part, share: Sides, apply: Any = map) -> Any:
    reuse_freed_memory()

    def with_sides(block: Block, i: int) -> Block:
        return replace(block, sides={token: values[i] for token, values in share.items()})

    # Unlike a loop, `map` lets go of each block before the next is read.
    return work.on_part(apply(work.on_block, map(with_sides, part.read(work.reads), count())))


def _map_ahead(function: Callable[[Block], Any], blocks: Iterator[Block]) -> Iterator[Any]:
    """`map` on threads. One row group can only be read in order, but its blocks need not wait."""
    with ThreadPoolExecutor(threads := thread_count()) as pool:
        started = (pool.submit(copy_context().run, function, block) for block in blocks)
        pending = deque(islice(started, threads))
        while pending:
            yield pending.popleft().result()
            pending.extend(islice(started, 1))


def _combine(shared: _Shared, *results: Any) -> Any:
    with within(shared.budget), single_threaded_blas():
        return shared.work.combine(*results)


def _ignore(result: Any) -> None:
    return None
