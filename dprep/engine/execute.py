"""Running a plan's passes."""

import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import starmap
from typing import Any, cast

import pyarrow as pa

from dprep.data.block import Block
from dprep.data.sharing import sharing
from dprep.data.source import Source
from dprep.data.types import Names
from dprep.engine.dealing import Dealing
from dprep.engine.exchange import Scattering
from dprep.engine.gather import Collecting, Gatherer, Merging, Put, Round, Scanning, Sides
from dprep.engine.graphs import Progress, reduce_parts
from dprep.engine.journal import Journal
from dprep.engine.plan import Pass, Plan
from dprep.engine.process import release_freed_memory, single_threaded_blas
from dprep.engine.route import Counters, Route, Tap
from dprep.engine.runners import Runner, Threads, thread_count
from dprep.errors import blame
from dprep.io.scratch import Scratch, keep
from dprep.movement import Collect, Exchange, Kept, Scan, SetAside, Side, Stored
from dprep.summary import Request, Summary

Sink = Callable[[Iterator[Block]], Any]
"""Takes the finished blocks of one part."""


def silent(title: str, parts: int) -> Callable[[], None]:
    """Show no progress."""
    return lambda: None


@dataclass
class Execution:
    """Takes one plan through its passes, and keeps the record of them."""

    plan: Plan
    runner: Runner
    scratch: Scratch
    progress: Callable[[str, int], Callable[[], None]] = silent
    journal: Journal | None = None
    sides: defaultdict[Source, Sides] = field(default_factory=lambda: defaultdict(dict))
    passes: list[dict[str, Any]] = field(default_factory=list)
    counters: Counters = field(default_factory=lambda: defaultdict(Counter))

    def settle(self, applying: bool) -> None:
        """Fit every stage and, if they are to be applied, prepare them."""
        with single_threaded_blas(), sharing(thread_count()):
            while (upcoming := self.plan.next_pass(applying)) is not None:
                self.plan.answer(upcoming, self._gather(upcoming))
                if not (upcoming.free or self.plan.source.in_memory or self._was_brief()):
                    release_freed_memory()

    def deliver(
        self, title: str, columns: Iterable[str], sink: Sink, counting: bool = True
    ) -> list[Any]:
        """Apply every step, hand each part's blocks to `sink`, and list what it returns."""
        work = Delivering(self.plan.last_route(columns), sink, counting)
        results, self.counters = self._pass(title, work, self.plan.source_of(work.route))
        return list(results)

    def drain(self, title: str, source: Source, sink: Sink) -> list[Any]:
        """The same for another source, such as an analysis's large result."""
        work = Delivering(Route(tuple(source.types), {}, []), sink)
        return list(self._pass(title, work, source)[0])

    def per_part(self, values: Sequence[Any]) -> Side[Any]:
        """Hand each block of the input the value for its part."""
        pairs = zip(map(Kept, values), self.plan.source.sizes or (), strict=True)
        side: Side[Any] = Side(uuid.uuid4().hex)
        self.sides[self.plan.source][side.token] = [value for value, sizes in pairs for _ in sizes]
        return side

    def _was_brief(self) -> bool:
        """Whether the last pass can have taken little memory."""
        return bool(self.passes[-1]["seconds"] < 0.05)

    def _pass(self, title: str, work: Any, source: Source) -> Any:
        self.passes.append({"for": title, "columns": list(work.reads), "seconds": 0.0})
        with single_threaded_blas():
            return self._reduce(title, work, source, self.sides[source])

    def _reduce(self, title: str, work: Any, source: Source, sides: Sides) -> Any:
        """Run one graph of the latest pass, less what an interrupted run has done of it."""
        start, record = time.perf_counter(), self.passes[-1] if self.passes else {"seconds": 0.0}
        progress: Progress = partial(self.progress, f"pass {len(self.passes)}: {title}")
        run = partial(reduce_parts, work, source, sides, self.runner, progress)
        if self.journal and len(source.parts) > 1:
            entry = self.journal.next(f"{title} {_question(work)} {len(source.parts)}")
            result = entry.total(partial(run, entry))
            if reused := entry.reused(len(source.parts)):
                record["parts_resumed"] = record.get("parts_resumed", 0) + reused
        else:
            result = run()
        record["seconds"] = round(record["seconds"] + time.perf_counter() - start, 4)
        return result

    def _gather(self, upcoming: Pass) -> dict[Tap, Any]:
        plan, taps = self.plan, upcoming.route.taps
        source = plan.source_of(upcoming.route, upcoming.table)
        unsized = source is plan.source and source.is_graph and source.sizes is None
        if unsized and any(map(_leaves_sides, taps)):
            source = plan.source = (self._sized if source.is_steady else self._pinned)(source)
        sides = self.sides[source]
        work = _Gathering(upcoming.route, [self._gatherer(tap.request, source) for tap in taps])
        if upcoming.free:
            rows = [*sizes for sizes in source.sizes or ()]
            counts = Source({}, [_Counts(rows)], [rows], in_memory=True)
            totals = reduce_parts(work, counts, sides, Threads(), partial(silent, ""))
        else:
            title = ", ".join(stage.step.step_name() for stage in upcoming.stages)
            totals = self._pass(title, work, source)
            for stage in upcoming.stages:
                stage.passes.append(len(self.passes))
        answers = {}
        for tap, each, total in zip(taps, work.gatherers, totals, strict=True):
            with blame(tap.place):
                answers[tap] = each.finish(total, sides)
                while isinstance(left := answers[tap], Round):
                    results = self._reduce("buckets", *left.as_pass(source.in_memory))
                    answers[tap] = left.finish(results, sides)
        return answers

    def _gatherer(self, request: Request, source: Source) -> Gatherer:
        if isinstance(request, Summary):
            on_disk = not (source.in_memory or source.is_graph)
            deals = on_disk and request.by and request.any_order
            return Dealing(request, self._put(source)) if deals else Merging(request)
        kinds: dict[type, Any] = {Scan: Scanning, Exchange: Scattering, Collect: Collecting}
        return cast(Gatherer, kinds[type(request)](request, self._put(source)))

    def _put(self, source: Source) -> Put:
        if source.in_memory:
            return keep
        self.scratch.create()
        return self.scratch.put

    def _sized(self, source: Source) -> Source:
        """The same, with its rows counted in one of the columns that are quickest to read."""
        column = max(source.types, key=lambda name: pa.types.is_primitive(source.types[name]))
        counting = Delivering(Route((column,), {}, []), _sizes)
        return replace(source, sizes=self._pass("count the rows", counting, source)[0])

    def _pinned(self, source: Source) -> Source:
        """A copy in scratch, since a computed collection may give its rows in another order."""
        pieces = self.drain("fix the row order", source, partial(_set_aside, self._put(source)))
        parts = [SetAside(stored) for stored, _ in pieces]
        return Source(source.types, parts, [[rows] for _, rows in pieces], False, source.complete)


def _question(work: Any) -> list[Any]:
    taps = work.route.taps if isinstance(work, _Gathering) else ()
    return [work.reads, *((type(tap.request).__name__, tap.position, tap.reads) for tap in taps)]


def _leaves_sides(tap: Tap) -> bool:
    return isinstance(tap.request, Scan) or getattr(tap.request, "gives", None) == "side"


@dataclass(frozen=True)
class _Gathering:
    route: Route
    gatherers: Sequence[Gatherer]

    @property
    def reads(self) -> Names:
        return self.route.reads

    def on_block(self, block: Block) -> list[Any]:
        gatherers, results = iter(self.gatherers), list[Any]()
        self.route.run(block, lambda rows: results.append(next(gatherers).of(rows)))
        return results

    def on_part(self, results: Iterator[list[Any]]) -> list[Any]:
        return reduce(self.combine, results)

    def combine(self, *results: list[Any]) -> list[Any]:
        totals = []
        for tap, each, *parts in zip(self.route.taps, self.gatherers, *results, strict=True):
            with blame(tap.place):
                totals.append(each.combine(parts))
        return totals


@dataclass(frozen=True)
class Delivering:
    """The work of a last pass."""

    route: Route
    sink: Sink
    counting: bool = False

    @property
    def reads(self) -> Names:
        return self.route.reads

    def on_block(self, block: Block) -> tuple[Block, Counters]:
        counters: Counters = defaultdict(Counter)
        return self.route.run(block, counters=counters if self.counting else None), counters

    def on_part(self, results: Iterator[tuple[Block, Counters]]) -> tuple[list[Any], Counters]:
        counted: list[tuple[list[Any], Counters]] = []

        def keep_counters(block: Block, counters: Counters) -> Block:
            counted.append(([], counters))
            return block

        returned = self.sink(starmap(keep_counters, results))
        return [returned], self.combine(*counted)[1]

    def combine(self, *results: tuple[list[Any], Counters]) -> tuple[list[Any], Counters]:
        total: Counters = defaultdict(Counter)
        for _, counters in results:
            for position, counter in counters.items():
                total[position].update(counter)
        return [*returned for returned, _ in results], total


@dataclass(frozen=True)
class _Counts:
    """Blocks with no columns."""

    rows: Sequence[int]

    def read(self, columns: Names) -> Iterator[Block]:
        return (Block({}, rows) for rows in self.rows)


def _sizes(blocks: Iterator[Block]) -> list[int]:
    return [block.rows for block in blocks]


def _set_aside(put: Put, blocks: Iterator[Block]) -> tuple[Stored, int]:
    (block,) = blocks
    return put([Block(block.columns, block.rows)])[0], block.rows
