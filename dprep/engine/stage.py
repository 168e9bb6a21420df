"""A step at its place in a job, and the table that each step sees."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from dprep.data.types import Names, Types, kind_of, visible
from dprep.errors import JobError, blame, listed, unknown
from dprep.scope import PART, Effect, Made, NotYetError, Scope, sources_of
from dprep.step import Analysis, Step


@dataclass(eq=False)
class Stage:
    """One step in one run."""

    step: Step
    place: str
    """What its errors start with."""
    columns: Names | None = None
    fitted: bool = False
    learnt: Any = None
    """What `fit` returned: for an analysis, its result."""
    ready: bool = False
    prepared: Any = None
    audited: bool = False
    findings: Any = None
    """What `audit` returned."""
    skipped: str | None = None
    """Why the step does not run on this data."""
    scope: Scope = field(default_factory=lambda: Scope({}))
    effect: Effect = field(default_factory=Effect)
    passes: list[int] = field(default_factory=list)

    @property
    def must_audit(self) -> bool:
        """Whether the step has yet to audit this data."""
        return self.step.audits and not (self.audited or self.skipped)

    @property
    def result(self) -> Any:
        """Its table in the results: an Arrow table or a `Source`."""
        return self.learnt if isinstance(self.step, Analysis) else self.findings

    @property
    def confined_to(self) -> str | None:
        """The one part of a split that the step runs on, since the others are new data to it."""
        return self.scope.learn_from if self.scope.parts and self.step.skips_new else None

    @property
    def learns_from(self) -> str | None:
        """The one part of a split that `fit` sees. An analysis sees all, unless told otherwise."""
        everything = isinstance(self.step, Analysis) and self.step.learn_from is None
        return self.scope.learn_from if self.scope.parts and not everything else None


@dataclass(frozen=True)
class Bound:
    """The stages whose columns are known by now, and the table after the last of them."""

    stages: Sequence[Stage]
    scope: Scope
    blank: frozenset[str]
    """Columns that new data may lack, and those made from them alone. They count as missing."""
    unmade: Types
    """Columns that skipped steps would have added, such as `split`, which later ones may name."""

    @property
    def types(self) -> dict[str, Any]:
        """The columns that users get."""
        return {n: t for n, t in visible(self.scope.types).items() if n not in self.blank}


def with_results(stages: Sequence[Stage]) -> dict[str, Stage]:
    """The stages that have a table in the results, by its name."""
    named: dict[str, Stage] = {}
    for stage in stages:
        if (name := stage.step.result_name) and not stage.skipped:
            if name in named:
                raise JobError(f"{stage.place}: two results are named {name!r}. Set name on one.")
            named[name] = stage
    return named


def bind(
    stages: Sequence[Stage],
    scope: Scope,
    blank: frozenset[str] = frozenset(),
    lacking: frozenset[str] = frozenset(),
) -> Bound:
    """Give each stage its scope and effect, as far as what has been learnt allows.

    New data may be without the columns in `blank`, and those in `lacking` if no step reads them.
    """
    unmade: dict[str, Any] = {}
    for count, stage in enumerate(stages):
        try:
            if "" in scope.pending:
                raise NotYetError
            with blame(stage.place):
                _bind_one(stage, scope, blank, lacking)
        except NotYetError:
            return Bound(stages[:count], scope, blank | lacking, unmade)
        effect, gone = stage.effect, blank | lacking
        if stage.skipped:
            added = {name: made for name, made in effect.adds.items() if name not in scope.types}
            scope, stage.effect = _after(scope, Effect(adds=added), stage), Effect()
            blank = blank.union(added)
            unmade |= {name: made.type for name, made in added.items()}
            continue
        writes = _computed(stage)
        empty = {n for n, made in writes.items() if made.sources and gone.issuperset(made.sources)}
        blank, lacking = (blank - writes.keys()) | empty, lacking - writes.keys()
        scope = _after(scope, effect, stage)
    return Bound(stages, scope, blank | lacking, unmade)


def _bind_one(stage: Stage, scope: Scope, blank: frozenset[str], lacking: frozenset[str]) -> None:
    step = stage.step
    scope.require(step.key_columns())
    if stage.columns is None or not (stage.fitted or _kinds_hold(stage, scope)):
        stage.columns = step.select(scope)
    if scope.new and step.skips_new:
        stage.skipped = "skipped on new data"
    elif scope.new:
        scope.require(stage.columns, getattr(step, "takes", None))
    stage.scope = replace(scope, columns=stage.columns, absent=blank, gone=blank | lacking)
    stage.effect = effect = step.effect(stage.scope, stage.learnt)
    if step.learn_from and not effect.parts:
        stage.scope = replace(stage.scope, learn_from=step.learn_from)
    if absent := blank.intersection(effect.rows or ()):
        stage.skipped = stage.skipped or f"skipped, since the data has no {listed(sorted(absent))}"
    if stage.skipped:
        return
    reads = {*(effect.rows or ()), *sources_of(_computed(stage).values())}
    reads.update(stage.columns if step.audits else ())
    if absent := lacking & (reads if stage.fitted else {*stage.columns, *step.key_columns()}):
        present = [name for name in visible(scope.types) if name not in lacking | blank]
        raise JobError(
            f"it was fitted with {min(absent)!r}, but " + unknown("column", min(absent), present)
        )
    for name in effect.adds:
        if name in scope.types and name not in effect.drops and not effect.rebuilds:
            raise JobError(f"it would add a column {name!r}, and there is one. Rename that first.")
    if effect.rebuilds and scope.parts and (stage.confined_to or PART not in effect.writes):
        raise JobError("it makes new rows, which belong to no part. Put it before the split.")
    uses_part = stage.confined_to or (stage.learns_from and type(step).fit is not Step.fit)
    if uses_part and stage.scope.learn_from not in scope.parts:
        raise JobError(
            f"the split has no part {stage.scope.learn_from!r} to learn from. "
            f"Set learn_from to one of: {listed(scope.parts)}."
        )
    if step.learn_from and not (scope.parts or effect.parts or scope.new):
        raise JobError("learn_from names a part, but no split comes before this step.")


def _computed(stage: Stage) -> dict[str, Made]:
    """The columns written, less those that a new table only carries over, and can do without."""
    writes, selected = stage.effect.writes, stage.scope.columns
    if not stage.effect.rebuilds:
        return writes
    return {n: made for n, made in writes.items() if made.sources != (n,) or n in selected}


def _kinds_hold(stage: Stage, scope: Scope) -> bool:
    """False once an earlier step has left as it was a column that it was expected to convert."""
    before, after = stage.scope.types, scope.types
    changed = (n for n in stage.scope.columns if n in after and after[n] != before[n])
    return all(kind_of(after[name]) == kind_of(before[name]) for name in changed)


def _after(scope: Scope, effect: Effect, stage: Stage) -> Scope:
    drops = set(scope.types if effect.rebuilds else effect.drops)
    types = {name: type_ for name, type_ in scope.types.items() if name not in drops}
    types |= {name: made.type for name, made in effect.writes.items()}
    if effect.order is not None:
        types = {name: types[name] for name in effect.order} | types
    markers = {name for name, made in effect.writes.items() if made.marker}
    whole = {name for name, made in effect.writes.items() if made.complete}
    old = {effect.renames.get(name, name): tree for name, tree in scope.hierarchies.items()}
    changed = effect.writes.keys() - {*effect.renames.values()}
    changed -= {n for n, made in effect.writes.items() if effect.rebuilds and made.sources == (n,)}
    new = {n: made.hierarchy for n, made in effect.writes.items() if made.hierarchy is not None}
    scope = replace(
        scope,
        types=types,
        hierarchies={n: tree for n, tree in old.items() if n in types and n not in changed} | new,
        target=scope.target and effect.renames.get(scope.target, scope.target),
        passthrough=tuple(effect.renames.get(name, name) for name in scope.passthrough),
        part_columns=tuple(effect.renames.get(name, name) for name in scope.part_columns),
        complete=(scope.complete - effect.writes.keys()).union(() if stage.confined_to else whole),
        markers=(scope.markers - drops) | markers,
        pending=scope.pending + effect.pending,
    )
    if not effect.parts:
        return scope
    kept = [part for part in scope.parts if stage.confined_to not in (None, part)]
    parts = tuple(dict.fromkeys([*effect.parts, *kept]))
    scope = replace(scope, part_columns=(*scope.part_columns, *effect.adds))
    return replace(scope, parts=parts, learn_from=stage.step.learn_from or "train")
