"""How rows in memory leave a settled plan."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from itertools import accumulate
from typing import Any

import numpy as np

from dprep.data.block import Block
from dprep.data.columns import NumpyColumn
from dprep.data.sharing import sharing
from dprep.data.types import Names, Types
from dprep.engine.execute import Execution, Sink
from dprep.engine.plan import Plan
from dprep.engine.process import single_threaded_blas
from dprep.engine.route import Route
from dprep.engine.runners import thread_count
from dprep.movement import Side


@dataclass(frozen=True)
class Outlet:
    """The last pass, less the columns that need not go through it. It holds none of the rows."""

    types: Types
    complete: frozenset[str]
    untouched: Mapping[str, str]
    """Columns that are the input's own, each with the name that it had there."""
    computed: Names
    route: Route
    moved_by: str | None

    @classmethod
    def of(cls, plan: Plan, carries: Iterable[str]) -> Outlet:
        """That of a settled plan, for the visible columns and these hidden ones."""
        bound, mover = plan.bound, moved_by(plan)
        wanted = [*bound.types, *(name for name in carries if name in bound.scope.types)]
        kept = {} if mover else untouched(plan)
        computed = tuple(name for name in wanted if name not in kept)
        route = plan.last_route(computed)
        return cls(bound.types, bound.scope.complete, kept, computed, route, mover)

    def run(self, block: Block) -> Block:
        """The computed columns of one block, in this thread, if the plan took no pass."""
        # The limit is the whole process's, and setting it would add a tenth to one row's time.
        with single_threaded_blas() if block.rows > 1 else nullcontext():
            return self.route.run(block.only(self.route.reads))

    def gather(self, execution: Execution) -> Block:
        """The computed columns of all blocks."""
        sizes = [*sizes for sizes in execution.plan.source.sizes or ()]
        if not (self.computed or self.moved_by):
            return Block({}, sum(sizes))
        sink: Sink = list
        if len(sizes) > 1 and not self.moved_by:
            sink = _Placing(sum(sizes), execution.per_part([*accumulate(sizes[:-1], initial=0)]))
        parts = execution.deliver("transform", self.computed, sink, counting=False)
        with sharing(thread_count()):
            return Block.join([*blocks for blocks in parts])


@dataclass(frozen=True)
class _Placing:
    """Has each task put its numbers in their place in the result, so that none are held twice."""

    rows: int
    start: Side[int]
    wholes: dict[tuple[str, Any], NumpyColumn] = field(default_factory=dict)

    def __call__(self, blocks: Iterator[Block]) -> list[Block]:
        (block,) = blocks
        start, placed = self.start.of(block), {}
        for name, column in block.columns.items():
            if isinstance(column, NumpyColumn):
                # Only the first task's is kept, and the others cost nothing until written to.
                room = NumpyColumn(np.empty(self.rows, column.values.dtype))
                whole = self.wholes.setdefault((name, column.values.dtype), room)
                whole.values[start : start + block.rows] = column.values
                placed[name] = whole.slice(start, start + block.rows)
        return [block.write(placed)]


def moved_by(plan: Plan) -> str | None:
    """The place of the first step that may drop, add or reorder rows."""
    moving = (s for s in plan.stages if s.effect.rows is not None or s.effect.rebuilds)
    return next((stage.place for stage in moving), None)


def untouched(plan: Plan) -> dict[str, str]:
    """The columns that come through every step as they are, each with its name in the input."""
    origins = {name: name for name in plan.source.types}
    for effect in (stage.effect for stage in plan.stages):
        moved = {new: origins[old] for old, new in effect.renames.items() if old in origins}
        written = effect.writes
        origins = {name: old for name, old in origins.items() if name not in written} | moved
    before, after = plan.source.types, plan.bound.scope.types
    return {name: old for name, old in origins.items() if after.get(name) == before[old]}
