"""Stacking tables."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Literal

import numpy as np
import pyarrow as pa
from pydantic import Discriminator, Field, Tag

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.source import Source
from dprep.data.types import Floats, Names, Types, is_text
from dprep.errors import Error, JobError, listed, unknown
from dprep.families.likeness.matches import Match, data_columns, match_columns
from dprep.families.rebuilding import carried, reporting, types_of
from dprep.io.schemas import conformed, refuse_repeats, widen
from dprep.io.storage import redacted
from dprep.learnt import Learnt
from dprep.movement import Collect, Elsewhere, source_of
from dprep.parameters import Name
from dprep.registry import register
from dprep.scope import Effect, Made, Scope
from dprep.step import Step
from dprep.summary import Fit

_POSSIBLE, _CERTAIN = 0.4, 0.55
"""A pair of columns whose score lies between these is in doubt."""

Renaming = Annotated[
    Annotated[dict[Name, Name], Tag("<names>")] | Annotated[Literal["match"], Tag("<match>")],
    Discriminator(lambda value: "<match>" if isinstance(value, str) else "<names>"),
]


@dataclass(frozen=True, eq=False)
class Alignment(Learnt):
    """The other table's columns: their own names, and their names in the union."""

    theirs: list[str]
    ours: list[str]
    scores: Floats
    """NaN for those that were not matched by their evidence."""

    def table(self, columns: Names) -> pa.Table:
        return arrays.table({"column": self.ours, "other": self.theirs, "score": self.scores})

    def notes(self, columns: Names) -> list[str]:
        pairs = [f"{a} as {b}" for a, b in zip(self.theirs, self.ours, strict=True) if a != b]
        return [f"took {listed(pairs, most=100)}"] if pairs else []


@register
class Union(Step):
    """Add the rows of another table below these.

    Columns go together by name. One that only one table has is missing in the other's rows, and
    types are widened as they are for input files: integers and floats give floats, while numbers
    and text are an error. Repeated rows stay.

    `names: match` pairs the columns by `match_schemas`, and the run says what it chose. It fails,
    with the mapping to check, if a pair scores from 0.4 to 0.55 or has a rival, or if a name that
    both tables have is paired otherwise. `source` holds `input` or the other table's name, and
    several unions may share it. Both tables pass through scratch once.
    """

    table: str = Field(description="A name from `tables`, or a path.")
    names: Renaming = Field({}, description="{its name: the name here}, or match to find them.")
    source: Name | None = Field(None, description="A column to add, naming each row's table.")

    runs_on_new = False
    keeps_units = True
    examples = ({"table": "later", "source": "from"}, {"table": "later", "names": "match"})

    def tables(self) -> Names:
        return (self.table,)

    def effect(self, scope: Scope, learnt: Alignment | None) -> Effect:
        # The labels of two tables' rows make no index.
        kept = {*data_columns(scope.types), scope.target}
        made = {n: m._replace(complete=False) for n, m in carried(scope).items() if n in kept}
        if learnt is None and self.names == "match":
            return Effect(pending=("",), rebuilds=True)
        types = scope.types
        for theirs, (name, type_) in self._other(scope, learnt).items():
            try:
                wide = widen(types.get(name, type_), type_)
            except pa.ArrowException:
                raise JobError(
                    f"column {name!r} is {types[name]}, but {theirs!r} is {type_} in the other "
                    "table. Cast this one first, or keep them apart with names."
                ) from None
            made[name] = made.get(name, Made(wide, ()))._replace(type=wide)
        if self.source is not None:
            shared = self.source in scope.markers and is_text(types[self.source])
            if self.source in made and not (shared or (scope.new and self.skips_new)):
                raise JobError(f"there is a column {self.source!r}. Give source another name.")
            made[self.source] = Made(pa.string(), (self.source,) * shared, True, complete=True)
        return Effect(adds=made, rebuilds=True)

    def fit(self, scope: Scope) -> Fit[Alignment]:
        names, scores = self.names, dict[str, float]()
        if isinstance(names, str):
            matches = yield from match_columns(scope, self.table, _POSSIBLE)
            _refuse_doubts(matches, scope.types.keys() & data_columns(scope.tables[self.table]))
            names = {each.other: each.column for each in matches}
            scores = {each.other: each.score for each in matches}
        other = self._renamed(scope, names)
        return Alignment(
            list(other),
            [name for name, _ in other.values()],
            np.array([scores.get(name, np.nan) for name in other]),
        )

    def prepare(self, scope: Scope, learnt: Alignment) -> Fit[Source]:
        types = types_of(self.effect(scope, learnt))
        ours = {name: name for name in types if name in scope.types}
        theirs = {name: old for old, (name, _) in self._other(scope, learnt).items()}
        here, there = (
            Collect(tuple(names.values()), partial(_aligned, types, names, {self.source: label}))
            for names, label in ((ours, "input"), (theirs, redacted(self.table)))
        )
        above, below = yield here, Elsewhere(self.table, there)
        return reporting(source_of(types, [*above, *below]), sum(each.rows for each in above))

    def _other(self, scope: Scope, learnt: Alignment | None) -> dict[str, tuple[str, pa.DataType]]:
        """Each column of the other table, with its name here and its type."""
        if learnt is None:
            return self._renamed(scope, {} if isinstance(self.names, str) else self.names)
        names = dict(zip(learnt.theirs, learnt.ours, strict=True))
        if scope.new and self.skips_new:  # the table is not opened, and may be long gone
            return {old: (name, pa.null()) for old, name in names.items()}
        return self._renamed(scope, {old: name for old, name in names.items() if old != name})

    def _renamed(
        self, scope: Scope, names: Mapping[str, str]
    ) -> dict[str, tuple[str, pa.DataType]]:
        types = data_columns(scope.tables[self.table])
        for old, new in names.items():
            if old not in types:
                turned = f" Its names come first: {{{new}: {old}}}." * (new in types)
                raise JobError(f"in the other table {unknown('column', old, types)}{turned}")
        refuse_repeats([names.get(old, old) for old in types], "with names, the other table")
        return {old: (names.get(old, old), type_) for old, type_ in types.items()}


def _refuse_doubts(matches: list[Match], shared: set[str]) -> None:
    doubts = [
        f"{each.column} = {each.other} "
        + (f"might be {each.rival}" if each.rival else f"scores only {each.score:.2f}")
        for each in matches
        if each.column != each.other and (each.rival or each.score < _CERTAIN)
    ]
    same = {each.column for each in matches if each.column == each.other}
    doubts += [f"the two columns {name} differ" for name in sorted(shared - same)]
    if doubts or not matches:
        pairs = {each.other: each.column for each in matches if each.other != each.column}
        mapping = json.dumps(pairs, ensure_ascii=False)
        raise Error(
            f"the match is in doubt: {listed(doubts or ['no two columns are alike'])}. "
            f"Check this mapping, and put it in the job: names: {mapping}"
        )


def _aligned(
    types: Types, names: Mapping[str, str], labels: Mapping[str | None, str], block: Block
) -> Block:
    """One table's rows, in the columns of the union."""
    columns = {}
    for name, type_ in types.items():
        if name in names:
            try:
                columns[name] = conformed(block[names[name]].arrow(), type_)
            except pa.ArrowException as error:
                raise Error(
                    f"column {names[name]!r} does not fit {type_}, which the two tables need "
                    f"({error}). Cast it first, or keep the columns apart with names."
                ) from None
        elif name in labels:
            zeros = arrays.from_numpy(np.zeros(block.rows, np.int32))
            columns[name] = pa.DictionaryArray.from_arrays(zeros, arrays.texts([labels[name]]))
        else:
            columns[name] = pa.nulls(block.rows, type_)
    return Block({}, block.rows).write(columns)
