"""How rows in memory leave a settled plan."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from itertools import accumulate, batched
from typing import Any

import numpy as np
import pyarrow as pa

from dprep.data.block import Block
from dprep.data.budget import BAND
from dprep.data.columns import Column, NumpyColumn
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
        bands = [self.computed]
        if not self.moved_by and (len(sizes) > 1 or len(self.computed) > BAND):
            starts = execution.per_part([*accumulate(sizes[:-1], initial=0)])
            sink = _Placing({n: self.types.get(n) for n in self.computed}, sum(sizes), starts)
            if goes_by_column(execution.plan):
                bands = list(batched(self.computed, BAND, strict=False))
        columns: dict[str, Column] = {}
        for band in bands:
            parts = execution.deliver("transform", band, sink, counting=False)
            with sharing(thread_count()):
                joined = Block.join([*blocks for blocks in parts])
            columns |= joined.columns
        return Block(columns, joined.rows)


@dataclass(frozen=True)
class _Placing:
    """Has each task put its numbers in their place in the result, so that none are held twice.

    Columns of one type share a matrix, which gets its memory far sooner than they would apart.
    """

    types: Mapping[str, pa.DataType | None]
    rows: int
    start: Side[int]
    wholes: dict[tuple[Any, Any], dict[str, NumpyColumn]] = field(default_factory=dict)

    def __call__(self, blocks: Iterator[Block]) -> list[Block]:
        (block,) = blocks
        start, placed = self.start.of(block), {}
        for name, column in block.columns.items():
            if isinstance(column, NumpyColumn) and name in self.types:
                whole = self._wholes(self.types[name], column.dtype)[name]
                whole.values[start : start + block.rows] = column.values
                placed[name] = whole.slice(start, start + block.rows)
        return [block.write(placed)]

    def _wholes(self, type_: pa.DataType | None, dtype: Any) -> dict[str, NumpyColumn]:
        if (type_, dtype) not in self.wholes:
            names = [name for name, own in self.types.items() if own == type_]
            # Only the first task's is kept, and the others cost nothing until written to.
            room = map(NumpyColumn, np.empty((len(names), self.rows), dtype))
            self.wholes.setdefault((type_, dtype), dict(zip(names, room, strict=True)))
        return self.wholes[type_, dtype]


def goes_by_column(plan: Plan) -> bool:
    """Whether every step takes one column at a time."""
    return all(stage.step.is_formula for stage in plan.stages)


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
