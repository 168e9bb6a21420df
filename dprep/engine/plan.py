"""Which pass comes next. Pure: it reads no data, and is told the answers."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa

from dprep.data.source import Source
from dprep.data.types import Names, Types, kind_of
from dprep.engine.route import Route, Tap, sources, trace
from dprep.engine.stage import Stage, bind
from dprep.errors import Error, blame
from dprep.learnt import Learnt, refuse_unlearnt
from dprep.movement import Collect, Elsewhere, Scan
from dprep.scope import Scope
from dprep.summaries.counts import Counts
from dprep.summary import Fit, Request, Summary, resume

type Table = str | Source | None
"""Another table, by its name or as a step made it; or None for the input."""


@dataclass(frozen=True)
class Pass:
    """One reading of a table."""

    route: Route
    table: Table
    stages: Sequence[Stage]
    """Those that it serves."""
    free: bool = False
    """Whether row counts that are already known answer it, so that nothing is read."""


@dataclass(eq=False)
class _Wait:
    """One request of a stage."""

    tap: Tap
    table: Table
    through: list[Stage]
    """Stages between the tap and the asker, whose effect on the answer can be worked out."""
    answered: bool = False
    answer: Any = None


@dataclass(eq=False)
class _Running:
    """A stage's `fit`, `prepare` or `audit`, stopped at a yield."""

    generator: Fit[Any]
    columns: Names
    asked: Any = None
    waits: list[_Wait] = field(default_factory=list)
    rounds: int = 0
    """The passes that a dry plan has allowed it so far."""


class Plan:
    """Gathers into one pass every request whose inputs are ready.

    With `fitted_on`, the input is new data for stages that were fitted on such columns, of which
    it may lack those in `optional`. A `dry` plan needs no answers: it takes each step to ask as
    often as it usually does.
    """

    def __init__(
        self,
        stages: Sequence[Stage],
        source: Source,
        scope: Scope,
        tables: Mapping[str, Source],
        fitted_on: Types | None = None,
        optional: Collection[str] = (),
        dry: bool = False,
    ) -> None:
        self.stages, self.source, self.tables, self.dry = stages, source, tables, dry
        absent = {n: t for n, t in (fitted_on or {}).items() if n not in source.types}
        empty = source.empty.union(n for n, t in source.types.items() if kind_of(t) == "empty")
        self._conform = absent | _retyped(stages, source.types, fitted_on or {}, empty)
        self._start = replace(
            scope,
            types={**source.types, **self._conform},
            passthrough=scope.passthrough + source.passthrough,
            complete=source.complete,
            new=fitted_on is not None,
            tables={name: table.types for name, table in tables.items()},
        )
        self._blank = frozenset(absent).intersection(optional)
        self._lacking = frozenset(absent) - self._blank
        self._running: dict[Stage, _Running] = {}
        self._counts: dict[tuple[Table, Tap], Any] = {}
        """The sizes of groups, which steps ask for again and again."""
        self._bind()
        # A target left blank is one that the data lacks, and no reason to drop every row.
        if unlabelled := self.deciding & empty.intersection(optional, [scope.target]):
            self._blank |= unlabelled
            self._bind()

    @property
    def deciding(self) -> set[str]:
        """The columns on which it depends which rows stay."""
        return {*(stage.effect.rows or ()) for stage in self.bound.stages}

    def next_pass(self, applying: bool) -> Pass | None:
        """The next pass, or None once all stages are fitted and, if `applying`, prepared."""
        while self._advance(applying):
            self._bind()
        waits = [
            (stage, wait)
            for stage in self.bound.stages
            if stage in self._running
            for wait in self._running[stage].waits
            if not wait.answered
        ]
        if known := [w for _, w in waits if (w.table, w.tap) in self._counts]:
            for wait in known:
                wait.answered, wait.answer = True, self._counts[wait.table, wait.tap]
            return self.next_pass(applying)
        routes = [(stage, wait, self._trace([wait.tap], wait.table)) for stage, wait in waits]
        ready = [(stage, wait, route) for stage, wait, route in routes if route]
        if not ready:
            return None
        table, first = ready[0][1].table, ready[0][2]
        ready = [each for each in ready if (each[1].table, each[2].origin) == (table, first.origin)]
        counted = (
            self.dry or self.source_of(first, table).sizes is not None
        ) and first.origin is None
        free = [each for each in ready if counted and not each[2].reads]
        route = self._trace(dict.fromkeys(wait.tap for _, wait, _ in free or ready), table)
        assert route is not None
        return Pass(
            route, table, list(dict.fromkeys(each[0] for each in free or ready)), bool(free)
        )

    def answer(self, done: Pass, answers: Mapping[Tap, Any]) -> None:
        """Take in what a pass found. For a summary that is its state, or the refusal to make it."""
        counts = (tap for tap in answers if type(tap.request) is Counts)
        self._counts |= {(done.table, tap): answers[tap] for tap in counts}
        for stage in done.stages:
            for wait in self._running[stage].waits:
                if not wait.answered and wait.table == done.table and wait.tap in answers:
                    wait.answered, wait.answer = True, answers[wait.tap]

    def source_of(self, route: Route, table: Table = None) -> Source:
        """The table that a route starts from."""
        if table is not None:
            return self._other(table)
        return self.source if route.origin is None else self.stages[route.origin].prepared

    def last_route(self, columns: Iterable[str]) -> Route:
        """The route that applies every step, and gives these columns."""
        route = trace(self.bound.stages, self.source.types, self._retypes(), output=columns)
        assert route is not None
        return route

    def _other(self, table: str | Source) -> Source:
        return self.tables[table] if isinstance(table, str) else table

    def _bind(self) -> None:
        self.bound = bind(self.stages, self._start, self._blank, self._lacking)

    def _retypes(self) -> Types:
        return {**self._conform, **self.bound.unmade}

    def _trace(self, taps: Iterable[Tap], table: Table) -> Route | None:
        if table is not None:
            return trace([], self._other(table).types, {}, taps)
        return trace(self.bound.stages, self.source.types, self._retypes(), taps)

    def _advance(self, applying: bool) -> bool:
        """Run each stage that can go on. True if one has learnt, which may change later columns."""
        unfitted = [i for i, stage in enumerate(self.stages) if not (stage.fitted or stage.skipped)]
        unaudited = [i + 1 for i, stage in enumerate(self.stages) if stage.must_audit]
        last = len(self.stages) if applying else max(unfitted + unaudited, default=0)
        for position, stage in enumerate(self.bound.stages):
            done = stage.ready and not stage.must_audit
            if stage.skipped or done or (stage.fitted and position >= last):
                continue
            with blame(stage.place):
                if not stage.fitted:
                    if self._resume(position, stage):
                        return True
                elif self._resume(position, stage) and stage.must_audit:
                    self._resume(position, stage)
        return False

    def _resume(self, position: int, stage: Stage) -> bool:
        """Run a stage's `fit`, `prepare` or `audit` until it waits. True if it ends instead."""
        step, scope = stage.step, stage.scope
        if stage not in self._running or self._running[stage].columns != scope.columns:
            # The last pass starts at the last new table, so it tallies no step before that.
            later = self.stages[position:]
            if len(self.bound.stages) < len(self.stages) or any(s.effect.rebuilds for s in later):
                scope = replace(scope, is_written=False)
            if stage.ready:
                start = step.audit(scope)
            else:
                start = step.prepare(scope, stage.learnt) if stage.fitted else step.fit(scope)
            self._running[stage] = _Running(start, scope.columns)
        running = self._running[stage]
        if not all(w.answered and all(s.fitted for s in w.through) for w in running.waits):
            return False
        try:
            if not (self.dry and running.waits):
                answers = iter([_finish(wait) for wait in running.waits])
                running.asked = resume(running.generator, _shaped(running.asked, answers))
            else:
                running.asked = _next_guess(stage, running)
        except StopIteration as stop:
            del self._running[stage]
            _complete(stage, stop.value)
            return True
        running.waits = [self._wait(position, stage, each) for each in _requests(running.asked)]
        return False

    def _wait(self, position: int, stage: Stage, request: Request) -> _Wait:
        """Move a request as early as it can go, where it may be ready sooner, or already asked."""
        if isinstance(request, Elsewhere):
            return _Wait(Tap(0, request.request, None, stage.place), request.table, [])
        part = stage.confined_to if stage.fitted else stage.learns_from
        tap, through = Tap(position, request, part, stage.place), list[Stage]()
        needed = dict.fromkeys(tap.reads)
        for earlier in reversed(self.stages[:position]):
            if sources(earlier, needed) is not None:
                if not isinstance(request, Summary) or earlier.confined_to:
                    break
                if not earlier.step.foresees(request, earlier.scope):
                    break
                through.insert(0, earlier)
            position -= 1
        return _Wait(replace(tap, position=position), None, through)


@dataclass(frozen=True, eq=False)
class _Guess(Request):
    """Stands in a dry plan for a request that only an answer could tell."""

    columns: Names

    @property
    def reads(self) -> Names:
        return self.columns


def _next_guess(stage: Stage, running: _Running) -> Request:
    """A step that starts by counting its groups has all its usual passes still to come."""
    asked = list(_requests(running.asked))
    reads = {*request.reads for request in asked}
    columns = stage.scope.columns or (tuple(stage.scope.types) if stage.effect.rebuilds else ())
    surveys = any(isinstance(each, Collect) and each.preliminary for each in asked)
    only_keys = reads <= {*stage.step.key_columns(), *stage.scope.part}
    only_counts = bool(columns) and (surveys or only_keys)
    numbers_rows = stage.fitted and not stage.effect.rebuilds and isinstance(asked[0], Scan)
    running.rounds += isinstance(asked[0], _Guess) or numbers_rows or not only_counts
    if running.rounds >= (1 if stage.fitted else stage.step.passes):
        raise StopIteration
    return _Guess(tuple(reads.union(columns)))


def _finish(wait: _Wait) -> Any:
    summary, total = wait.tap.request, wait.answer
    if not isinstance(summary, Summary) or isinstance(total, Error):
        return total
    for stage in wait.through:
        total = total._replace(state=stage.step.foresee(summary, total, stage.scope, stage.learnt))
    return summary.finish(*total)


def _complete(stage: Stage, result: Any) -> None:
    if stage.ready:
        stage.audited, stage.findings = True, result
        return
    if stage.fitted:
        stage.ready, stage.prepared = True, result
        return
    if isinstance(result, Learnt):
        result = result.completed()
        if isinstance(getattr(stage.step, "columns", None), tuple):
            refuse_unlearnt([stage.scope.columns[j] for j in result.unlearnt()])
    stage.fitted, stage.learnt = True, result


def _requests(asked: Any) -> Iterator[Request]:
    if isinstance(asked, Request):
        yield asked
    else:
        for each in asked:
            yield from _requests(each)


def _shaped(asked: Any, answers: Iterator[Any]) -> Any:
    """The answers, nested as the requests were."""
    if isinstance(asked, tuple):
        return type(asked)(_shaped(each, answers) for each in asked)
    return next(answers, None)


def _retyped(
    stages: Sequence[Stage], given: Types, fitted_on: Types, empty: frozenset[str]
) -> dict[str, pa.DataType]:
    """Columns whose type is an accident of the batch: all missing, or floats that are all whole."""
    selected = {*(stage.columns or ()) for stage in stages}
    return {
        name: fitted
        for name, fitted in fitted_on.items()
        if name in given and given[name] != fitted
        if (name in empty and kind_of(given[name]) != kind_of(fitted))
        or (name in selected and pa.types.is_integer(given[name]) and pa.types.is_floating(fitted))
    }
