"""What happens to each block in one pass: which columns are read, and which steps applied."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.columns import Column
from dprep.data.groups import canonical
from dprep.data.types import HIDDEN, Flags, Names, Types, kind_of
from dprep.engine.stage import Stage
from dprep.errors import blame
from dprep.scope import PART, Effect, Made, Scope, sources_of
from dprep.step import Step
from dprep.summary import Request

Counters = defaultdict[int, Counter[str]]
"""What each stage did, by its position."""
_ROW = HIDDEN + "row"
_LANE_ROWS = 30_000
"""With fewer rows, a call for each column costs more than the cache saves."""


@dataclass(frozen=True)
class Tap:
    """A request, answered from the rows as they reach the stage at `position`."""

    position: int
    request: Request
    part: str | None
    place: str = field(compare=False)

    @property
    def reads(self) -> Names:
        """The columns that it needs."""
        return self.request.reads + ((PART,) if self.part else ())

    def rows_of(self, block: Block) -> Block:
        """What the request sees of a block."""
        seen = block.only(self.request.reads)
        return seen.filter(_in_part(block, self.part)) if self.part else seen


@dataclass(frozen=True)
class Op:
    """A ready stage, as workers get it."""

    position: int
    step: Step
    scope: Scope
    effect: Effect
    prepared: Any
    part: str | None
    place: str

    def apply(self, block: Block) -> Block:
        """Apply the step, to the rows of its part if it is confined to one."""
        inside = _in_part(block, self.part) if self.part else None
        if inside is None or inside.all():
            return self.step.apply(block, self.scope, self.prepared)
        block = block.write({_ROW: np.arange(block.rows)})
        done = self.step.apply(block.filter(inside), self.scope, self.prepared)
        rest = block.filter(~inside)
        rest = rest.write({name: pa.nulls(rest.rows) for name in done.columns if name not in rest})
        both = Block.join([done, rest])
        return both.take(np.argsort(arrays.to_numpy(both[_ROW].arrow()), kind="stable"))

    @cached_property
    def is_columnwise(self) -> bool:
        """Whether each column that it writes comes from one column alone, and from no other row."""
        alone = all(len(made.sources) == 1 for made in self.effect.writes.values())
        return alone and self.step.is_formula and self.part is None and self.effect.rows is None

    def run(self, block: Block, counters: Counters | None, count_rows: bool = True) -> Block:
        """Apply the step, and count what it did if there are counters."""
        with blame(self.place):
            if counters is None:
                return self.apply(block)
            counter, start = counters[self.position], time.perf_counter()
            after = self.apply(Block(block.columns, block.rows, block.sides, counter))
        counter["nanoseconds"] += int((time.perf_counter() - start) * 1e9)
        counter["rows_in"] += block.rows * count_rows
        counter["rows_out"] += after.rows * count_rows
        for name in block.columns if self.effect.rows is None else ():
            if (made := self.effect.replaces.get(name)) and name in after and name != PART:
                kinds = {kind_of(self.scope.types[name]), kind_of(made.type)}
                counter["cells_changed"] += _changed(block[name], after[name], kinds, made)
        return after


@dataclass(frozen=True)
class Route:
    """The work of one pass on any block."""

    reads: Names
    conform: Types
    """Columns of new data to bring to the type that was fitted, as all missing if not read."""
    stops: Sequence[tuple[Tap | Op, Names]]
    """Each with the columns that are still needed after it."""
    origin: int | None = None
    """The position of the stage whose new table is read, if not the input."""

    @property
    def taps(self) -> list[Tap]:
        """The requests, in the order in which a block reaches them."""
        return [stop for stop, _ in self.stops if isinstance(stop, Tap)]

    def run(
        self,
        block: Block,
        visit: Callable[[Block], None] | None = None,
        counters: Counters | None = None,
    ) -> Block:
        """Take a block through the steps, and show it to `visit` at each tap."""
        for name, type_ in self.conform.items():
            has_values = name in block and not block[name].missing().all()
            array = block[name].arrow() if has_values else pa.nulls(block.rows, type_)
            block = block.write({name: array.cast(type_, safe=False)})
        for columnwise, group in groupby(self.stops, _is_columnwise):
            stops = list(group)
            if columnwise and block.rows >= _LANE_ROWS and (stops[1:] or counters is not None):
                block = _in_lanes(stops, block, counters)
                continue
            for stop, needed in stops:
                if isinstance(stop, Op):
                    block = stop.run(block, counters)
                elif visit:
                    with blame(stop.place):
                        visit(stop.rows_of(block))
                block = block.only(needed)
        return block


def _is_columnwise(entry: tuple[Tap | Op, Names]) -> bool:
    return isinstance(entry[0], Op) and entry[0].is_columnwise


def _in_lanes(ops: Sequence[tuple[Any, Names]], block: Block, counters: Counters | None) -> Block:
    """Take each column through all the steps while it is in the cache."""
    results: dict[str, Column] = {}
    for number, name in enumerate(block.columns):
        lane = block.only([name])
        for op, _ in ops:
            lane = op.run(lane, counters, count_rows=number == 0)
        results |= lane.only(ops[-1][1]).columns
    return block.write(results).only(ops[-1][1])


def sources(stage: Stage, needed: Mapping[str, None]) -> dict[str, None] | None:
    """What a stage reads in order to give `needed`; None if that does not depend on it."""
    writes = stage.effect.writes
    wanted = [name for name in needed if name in writes]
    if not wanted and stage.effect.rows is None and not stage.effect.rebuilds:
        return None
    reads = [*(stage.effect.rows or ()), *sources_of(writes[name] for name in wanted)]
    if stage.confined_to:
        reads += [PART, *(name for name in wanted if name in stage.scope.types)]
    return dict.fromkeys([*(name for name in needed if name not in writes), *reads])


def trace(
    stages: Sequence[Stage],
    available: Types,
    conform: Types,
    taps: Iterable[Tap] = (),
    output: Iterable[str] = (),
) -> Route | None:
    """Work backwards from what is wanted. None if that depends on a stage that is not ready."""
    needed = dict.fromkeys(output)
    stops: list[tuple[Tap | Op, Names]] = []
    taps = list(taps)
    for position in range(len(stages), -1, -1):
        if position < len(stages) and (needed or stops or not taps):
            stage = stages[position]
            if (before := sources(stage, needed)) is not None:
                if not stage.ready:
                    return None
                if stage.effect.rebuilds:
                    return Route(tuple(needed), {}, stops[::-1], position)
                state = stage.scope, stage.effect, stage.prepared, stage.confined_to, stage.place
                stops.append((Op(position, stage.step, *state), tuple(needed)))
                needed = before
        for tap in reversed(taps):
            if tap.position == position:
                stops.append((tap, tuple(needed)))
                needed = needed | dict.fromkeys(tap.reads)
    stops.reverse()
    reads = tuple(name for name in available if name in needed)
    return Route(reads, {name: conform[name] for name in needed if name in conform}, stops)


def _in_part(block: Block, part: str) -> Flags:
    parts = block[PART].arrow()
    if not pa.types.is_dictionary(parts.type):
        parts = parts.dictionary_encode()
    wanted = np.array([name == part for name in parts.dictionary.to_pylist()], bool)
    return wanted.take(arrays.to_numpy(parts.indices))


def _changed(old: Column, new: Column, kinds: set[Any], made: Made) -> int:
    if old is new:
        return 0
    if kinds == {"numeric"}:
        a, b = old.floats(), new.floats()
        still_missing = 0 if made.complete else np.count_nonzero((a != a) & (b != b))
        return int(np.count_nonzero(a != b) - still_missing)
    before, after = old.missing(), new.missing()
    if len(kinds) > 1 or "other" in kinds:
        return int(np.count_nonzero(~(before & after)))
    a, b = _comparable(old.arrow(), new.arrow())
    differ = pc.not_equal(a, b).true_count if a.type == b.type else (~before & ~after).sum()
    return int(differ + np.count_nonzero(before != after))


def _comparable(a: pa.Array, b: pa.Array) -> Iterable[pa.Array]:
    """Text in dictionaries is compared by its codes, rather than spelt out."""
    coded = a.type == b.type == pa.dictionary(pa.int32(), pa.string())
    if coded and not (a.dictionary.null_count or b.dictionary.null_count):
        return (each.indices for each in pa.chunked_array([a, b]).unify_dictionaries().chunks)
    return canonical(a), canonical(b)
