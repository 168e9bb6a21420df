"""Expressions and rules."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, NamedTuple, Self

import numpy as np
import pyarrow as pa
from pydantic import Field, model_validator

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.casting import as_text
from dprep.data.groups import Groups
from dprep.data.source import Source
from dprep.data.types import Flags, Ints, Names, kind_of, visible
from dprep.errors import Error, JobError, blame, counted, listed
from dprep.families.expressions import SQL, Expression
from dprep.movement import Collect, source_of
from dprep.parameters import Name, NameList
from dprep.registry import register
from dprep.scope import Effect, Made, NotYetError, Scope
from dprep.step import ResultName, Step
from dprep.summary import Fit, Summary

BROKEN = "broken_rules"
"""The column that rejected rows get."""


def _together(names: Iterable[Iterable[str]]) -> Names:
    return tuple(dict.fromkeys([*each for each in names]))


class Formula(NamedTuple):
    """An expression, and the columns of the step's input that it rests on."""

    expression: Expression
    sources: Names


@register
class Derive(Step):
    """Compute columns with SQL expressions, in DuckDB's dialect. A name that is taken is replaced.

    Each expression sees the results of those before it, as in pandas' `assign`. It can use only
    its own row: aggregates, windows, subqueries, the clock and random numbers are refused, and no
    file, network or Python is in reach. It may have 100,000 characters.

    NaN counts as null, and times with a zone are in UTC. A number such as 1.5 gives floats, unless
    the expression reads or asks for decimals.
    """

    columns: dict[Name, SQL] = Field(min_length=1, description="Name: expression.")

    examples = (
        {"columns": {"chill": "temp - 0.7 * wind", "hour": "hour(time)"}},
        {"columns": {"city": "upper(city)", "busy": "visits > 5 AND city != 'OSLO'"}},
    )

    def select(self, scope: Scope) -> Names:
        return _together(formula.sources for formula in self._formulas(scope).values())

    def effect(self, scope: Scope, learnt: None) -> Effect:
        made = {n: Made(f.expression.type, f.sources) for n, f in self._formulas(scope).items()}
        return Effect(
            replaces={name: each for name, each in made.items() if name in scope.types},
            adds={name: each for name, each in made.items() if name not in scope.types},
        )

    def prepare(self, scope: Scope, learnt: None) -> Fit[dict[str, Formula]]:
        yield from ()
        return self._formulas(scope)

    def apply(self, block: Block, scope: Scope, prepared: dict[str, Formula]) -> Block:
        given = set(block.columns)
        for name, (expression, sources) in prepared.items():
            if given.issuperset(sources):
                with blame(name):
                    block = block.write({name: expression.values(block)})
        return block

    def _formulas(self, scope: Scope) -> dict[str, Formula]:
        formulas: dict[str, Formula] = {}
        for name, text in self.columns.items():
            with blame(name):
                expression = Expression.of(text, scope)
            sources = (formulas[n].sources if n in formulas else [n] for n in expression.reads)
            formulas[name] = Formula(expression, _together(sources))
            scope = replace(scope, types={**scope.types, name: expression.type})
        return formulas


@register
class Filter(Step):
    """Keep the rows where an SQL expression is true, and drop those where it is false or null.

    Expressions are as in `derive`. On new data that lacks the target, a filter on it is skipped.
    """

    where: SQL = Field(description="The condition.")

    examples = ({"where": "wind < 100 AND city IN ('Lima', 'Oslo')"},)

    def select(self, scope: Scope) -> Names:
        return Expression.condition(self.where, scope).reads

    def effect(self, scope: Scope, learnt: None) -> Effect:
        return Effect(rows=self.select(scope))

    def prepare(self, scope: Scope, learnt: None) -> Fit[Expression]:
        yield from ()
        return Expression.condition(self.where, scope)

    def apply(self, block: Block, scope: Scope, prepared: Expression) -> Block:
        return block.filter(prepared.holds(block, if_null=False))


Rules = Mapping[str, Expression]


def _broken(rules: Rules, block: Block) -> Flags:
    """Which rows break each rule, of shape (rules, rows)."""
    flags = np.empty((len(rules), block.rows), bool)
    for i, (name, rule) in enumerate(rules.items()):
        with blame(f"rule {name!r}"):
            flags[i] = ~rule.holds(block, if_null=True)
    return flags


class BreachState(NamedTuple):
    """For each rule, the rows that break it, and what the first of them holds."""

    rows: Ints
    first: tuple[str, ...]


@dataclass(frozen=True, eq=False, kw_only=True)
class Breaches(Summary[BreachState]):
    """Answered by its state."""

    rules: Rules

    def partial(self, block: Block, groups: Groups) -> BreachState:
        broken = _broken(self.rules, block)
        first = (
            _described(block.only(rule.reads).take(rows.argmax(keepdims=True)))
            if rows.any()
            else ""
            for rule, rows in zip(self.rules.values(), broken, strict=True)
        )
        return BreachState(broken.sum(axis=1), tuple(first))

    def merge(self, a: BreachState, b: BreachState) -> BreachState:
        first = (left or right for left, right in zip(a.first, b.first, strict=True))
        return BreachState(a.rows + b.rows, tuple(first))


def _described(row: Block) -> str:
    values = {name: column.arrow() for name, column in row.columns.items()}
    shown = {n: as_text(v) if kind_of(v.type) == "temporal" else v for n, v in values.items()}
    return listed(f"{name}={array[0].as_py()!r:.60}" for name, array in shown.items())


def _rejected(rules: Rules, block: Block) -> Block:
    broken = _broken(rules, block)
    rows = np.flatnonzero(broken.any(axis=0))
    row, rule = np.nonzero(broken[:, rows].T)
    starts = arrays.from_numpy(np.searchsorted(row, np.arange(len(rows) + 1)).astype(np.int32))
    names = pa.ListArray.from_arrays(starts, arrays.take(arrays.texts(list(rules)), rule))
    return Block(block.columns, block.rows).take(rows).write({BROKEN: names})


@register
class Check(Step):
    """Test every row against named rules. A rule that comes out null passes.

    Rules are SQL expressions, as in `derive`, and each sees the row as it came. The actions:

    - `fail` stops the job, and says how many rows break each rule and what the first holds.
    - `flag` adds a boolean column `<rule>_broken` for each rule.
    - `drop` moves the rows to the results, with a list `broken_rules` for each.
    - `blank` makes missing the cells that a broken rule reads.

    Rules hold for new data too, except those on a target that it lacks.
    """

    rules: dict[Name, SQL] = Field(min_length=1, description="Name: what must be true.")
    action: Literal["fail", "flag", "drop", "blank"] = Field(
        "fail", description="What to do with a row that breaks a rule."
    )
    only: NameList = Field((), description="With blank: the only columns that may be blanked.")
    name: ResultName | None = Field(None, description="With drop: the result's name, if not check.")

    keeps_units = True
    examples = (
        {"rules": {"counted": "visits >= 0"}},
        {"rules": {"calm": "wind < 100", "mild": "temp BETWEEN 0 AND 30"}, "action": "flag"},
        {"rules": {"calm": "wind < 100", "placed": "city IS NOT NULL"}, "action": "drop"},
        {"rules": {"calm": "wind < 2 * temp"}, "action": "blank", "only": ["wind"]},
    )

    @model_validator(mode="after")
    def _suits_the_action(self) -> Self:
        if self.only and self.action != "blank":
            raise ValueError("only needs action: blank")
        if self.name and self.action != "drop":
            raise ValueError("name needs action: drop")
        return self

    @property
    def audits(self) -> bool:
        return self.action in ("fail", "drop")

    @property
    def result_name(self) -> str | None:
        return (self.name or self.step_name()) if self.action == "drop" else None

    def select(self, scope: Scope) -> Names:
        return _together(rule.reads for rule in self._rules(scope).values())

    def effect(self, scope: Scope, learnt: None) -> Effect:
        rules = self._rules(scope)
        if self.action == "flag":
            flag = partial(Made, pa.bool_(), marker=True, complete=True)
            return Effect(adds={f"{name}_broken": flag(rule.reads) for name, rule in rules.items()})
        if self.action == "drop":
            if scope.pending:  # rejected rows are kept whole
                raise NotYetError
            if BROKEN in scope.types:
                raise JobError(f"rejected rows get a column {BROKEN!r}. Drop the one there is.")
            return Effect(rows=_together(rule.reads for rule in rules.values()))
        made: dict[str, Made] = {}
        for name, rule in rules.items() if self.action == "blank" else ():
            if not self._blanks(rule):
                raise JobError(f"rule {name!r} reads no column that may be blanked.")
            for column in self._blanks(rule):
                sources = made[column].sources if column in made else ()
                made[column] = Made(scope.types[column], _together([sources, rule.reads]))
        return Effect(made)

    def prepare(self, scope: Scope, learnt: None) -> Fit[Rules]:
        yield from ()
        return self._rules(scope)

    def audit(self, scope: Scope) -> Fit[Source | None]:
        rules = self._rules(scope)
        if self.action == "drop":
            types = {n: t for n, t in visible(scope.types).items() if n not in scope.gone}
            rejected = yield Collect(tuple(types), partial(_rejected, rules))
            return source_of(types | {BROKEN: pa.list_(pa.string())}, rejected)
        rows, first = yield Breaches(self.select(scope), rules=rules)
        findings = [
            f"rule {name!r} is broken by {counted(count, 'row')}; the first has {values}."
            for name, count, values in zip(rules, rows, first, strict=True)
            if count
        ]
        if findings:
            raise Error(f"{' '.join(findings)} Correct them, or set action: flag, drop or blank.")
        return None

    def apply(self, block: Block, scope: Scope, prepared: Rules) -> Block:
        rules = {name: rule for name, rule in prepared.items() if {*rule.reads} <= {*block.columns}}
        broken = dict(zip(rules, _broken(rules, block), strict=True))
        block.tally.update({f"broke {name}": int(rows.sum()) for name, rows in broken.items()})
        if self.action == "flag":
            return block.write({f"{name}_broken": rows for name, rows in broken.items()})
        if self.action == "drop":
            return block.filter(~np.any(list(broken.values()), axis=0)) if broken else block
        for name, rule in rules.items():
            for column in self._blanks(rule) if broken[name].any() else ():
                kept = arrays.take(block[column].arrow(), np.arange(block.rows), broken[name])
                block = block.write({column: kept})
        return block

    def _rules(self, scope: Scope) -> dict[str, Expression]:
        scope.require(self.only)
        rules = {}
        for name, text in self.rules.items():
            with blame(f"rule {name!r}"):
                rules[name] = Expression.condition(text, scope)
        return {name: rule for name, rule in rules.items() if scope.absent.isdisjoint(rule.reads)}

    def _blanks(self, rule: Expression) -> Names:
        return tuple(name for name in rule.reads if name in (self.only or rule.reads))
