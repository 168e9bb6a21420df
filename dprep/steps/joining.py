"""Integration: columns from another table."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

import numpy as np
import pyarrow as pa
from pydantic import Discriminator, Field, Tag, model_validator

from dprep.data.block import Block
from dprep.data.keytypes import common_type, key_type
from dprep.data.source import Source
from dprep.data.types import HIDDEN, Names, Types, fractional, kind_of, visible
from dprep.errors import JobError, blame, listed
from dprep.families.joins.lookup import Lookup, look_up
from dprep.families.joins.pairing import Pairing
from dprep.families.joins.sides import Brought, Sides
from dprep.families.rebuilding import carried, is_index, require_keys, types_of
from dprep.parameters import Name, NameList
from dprep.registry import register
from dprep.scope import Effect, Made, Scope
from dprep.step import Step
from dprep.summary import Fit

Keys = Annotated[
    Annotated[NameList, Tag("<names>")] | Annotated[dict[Name, Name], Tag("<pairs>")],
    Discriminator(lambda value: "<pairs>" if isinstance(value, dict) else "<names>"),
]


@register
class Join(Step):
    """Add the columns of another table, from the row whose keys are equal.

    | `how` | Keeps |
    |---|---|
    | `left` | every row, with missing values where there is no match |
    | `inner` | the rows that have a match |
    | `right`, `outer` | what `inner` and `left` do, and then the other table's unmatched rows |
    | `semi`, `anti` | the rows that have a match, or that have none; no column is added |

    Rows keep their order, and several matches of one row come in the other table's. A missing key
    matches nothing, and the run counts the rows that are `unmatched`. Numbers match by their exact
    value whatever their types, and times whatever their units and zones. Text does not match
    numbers, nor does a time with a zone match one without: those are errors.

    The other table is read again for new data, and may be of any size. If it takes up to 50 MB it
    is held in memory, and with no `many`, `right` or `outer` the join then needs no pass of its
    own. `right` and `outer` drop a pandas index, and must come before a `split`.
    """

    table: str = Field(description="The other table: a name from tables, or a path.")
    keys: Keys = Field(description="Columns of both tables, or {name here: name there}.")
    how: Literal["left", "inner", "right", "outer", "semi", "anti"] = Field(
        "left", description="Which rows to keep."
    )
    many: bool = Field(False, description="Let a key come several times in the other table.")
    suffix: str | None = Field(
        None, min_length=1, description="Added to the other table's names, where both have one."
    )
    conflicts: Literal["left", "right", "mean"] | None = Field(
        None, description="Or make one column of the two, which is this where both have a value."
    )

    keeps_units = True
    examples = (
        {"table": "cities", "keys": {"city": "name"}},
        {"table": "repairs", "keys": "sensor", "how": "anti"},
        {"table": "repairs", "keys": "sensor", "how": "outer", "many": True},
    )

    @model_validator(mode="after")
    def _is_clear(self) -> Self:
        if not self.keys:
            raise ValueError("keys should name a column at least")
        if self.suffix and self.conflicts:
            raise ValueError("give suffix or conflicts, not both")
        if (self.suffix or self.conflicts) and self._filters:
            raise ValueError(f"how: {self.how} adds no column, so it takes no suffix or conflicts")
        return self

    def key_columns(self) -> Names:
        return tuple(self.keys)

    def tables(self) -> Names:
        return (self.table,)

    def effect(self, scope: Scope, learnt: None) -> Effect:
        keys, before = self.key_columns(), carried(scope)
        brought = self._sides(scope).brought
        adds = {n: Made(b.type, keys) for n, b in brought.items() if not b.conflicts}
        merges = {n: Made(b.type, (n, *keys)) for n, b in brought.items() if b.conflicts}
        if not self._rebuilds:
            return Effect(merges, adds, rows=None if self.how == "left" else keys)
        kept = {name: name for name in before if name not in merges}
        if self._keeps_right:
            names, kept = (n for n in before if n[:1] != HIDDEN or n == scope.target), {}
            before = {name: before[name]._replace(complete=False) for name in names}
        return Effect(adds=before | merges | adds, rows=keys, renames=kept, rebuilds=True)

    def prepare(self, scope: Scope, learnt: None) -> Fit[Lookup | Source]:
        if not self._rebuilds:
            return look_up(self._sides(scope), scope.types)
        types = types_of(self.effect(scope, None))
        left = {name: type_ for name, type_ in scope.types.items() if name in types}
        keeps_left = self.how in ("left", "outer")
        return Pairing(self._sides(scope), left, types, keeps_left, self._keeps_right).table()

    def apply(self, block: Block, scope: Scope, prepared: Lookup) -> Block:
        matched, values = prepared.of(block)
        block.tally["unmatched"] += block.rows - int(np.count_nonzero(matched))
        block = prepared.sides.combined(block, values)
        return block if self.how == "left" else block.filter(matched != (self.how == "anti"))

    @property
    def _filters(self) -> bool:
        return self.how in ("semi", "anti")

    @property
    def _keeps_right(self) -> bool:
        return self.how in ("right", "outer")

    @property
    def _rebuilds(self) -> bool:
        return self._keeps_right or (self.many and not self._filters)

    def _sides(self, scope: Scope) -> Sides:
        there = scope.tables[self.table]
        pairs = self.keys if isinstance(self.keys, dict) else {key: key for key in self.keys}
        with blame(f"table {self.table!r}"):
            Scope(there).require(pairs.values())
        require_keys({name: scope.types[name] for name in pairs})
        types = tuple(self._type(key_type, scope, *pair) for pair in pairs.items())
        brought = dict(() if self._filters else self._brought(scope, there, pairs))
        read = {n: there[n] for n in (*pairs.values(), *(b.source for b in brought.values()))}
        unique = not (self.many or self._filters)
        return Sides(self.table, tuple(pairs), tuple(pairs.values()), types, brought, read, unique)

    def _brought(
        self, scope: Scope, there: Types, pairs: dict[str, str]
    ) -> Iterator[tuple[str, Brought]]:
        for name, key in pairs.items() if self._keeps_right else ():
            yield name, Brought(key, self._type(common_type, scope, name, key), "left")
        others = [n for n in visible(there) if n not in pairs.values() and not is_index(n)]
        shared = [name for name in others if name in scope.types]
        if shared and not (self.suffix or (self.conflicts and pairs.keys().isdisjoint(shared))):
            raise JobError(
                f"both tables have {listed(map(repr, shared))}. Set suffix to keep both"
                + (
                    "."
                    if self.conflicts
                    else ", or conflicts to left, right or mean to merge them."
                )
            )
        for name in others:
            if name not in shared:
                yield name, Brought(name, there[name])
            elif self.conflicts:
                yield name, Brought(name, self._merged_type(scope, name), self.conflicts)
            elif (renamed := f"{name}{self.suffix}") in scope.types or renamed in others:
                raise JobError(f"there is a column {renamed!r} already. Choose another suffix.")
            else:
                yield renamed, Brought(name, there[name])

    def _merged_type(self, scope: Scope, name: str) -> pa.DataType:
        type_ = self._type(common_type, scope, name, name)
        if self.conflicts == "mean" and kind_of(type_) not in ("numeric", "empty"):
            raise JobError(f"column {name!r} holds {type_}, which has no mean. Set suffix instead.")
        return fractional(type_) if self.conflicts == "mean" else type_

    def _type(self, choose: Any, scope: Scope, left: str, right: str) -> pa.DataType:
        ours, theirs = scope.types[left], scope.tables[self.table][right]
        if (type_ := choose(ours, theirs)) is None:
            raise JobError(
                f"column {left!r} holds {ours}, and {right!r} of table {self.table!r} holds "
                f"{theirs}, which cannot be compared. Cast one of them first."
            )
        return type_
