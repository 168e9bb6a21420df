"""Table: one row for each key."""

from typing import Annotated, Literal

import pyarrow as pa
from pydantic import BeforeValidator, Field

from dprep.data.source import Source
from dprep.data.types import HIDDEN, Kind, Names, fractional
from dprep.errors import JobError
from dprep.families.per_key import PerKey, Wanted
from dprep.families.rebuilding import carried, is_index, require_keys
from dprep.parameters import Name, NameList, as_list
from dprep.registry import register
from dprep.scope import Effect, Made, Scope
from dprep.step import SelectingStep
from dprep.summary import Fit

Statistic = Literal["count", "sum", "mean", "std", "min", "max", "median"]
Method = Literal["first", "last", "mode", "mean"]
_NUMBERS: tuple[Kind, ...] = ("numeric", "boolean")
_PLAIN: tuple[Kind, ...] = (*_NUMBERS, "categorical", "temporal")
_TAKES = dict.fromkeys(("sum", "mean", "std", "median"), _NUMBERS) | dict.fromkeys(
    ("min", "max", "mode"), _PLAIN
)


class PerKeyStep(SelectingStep):
    """Turns each group into a row. The parts of a split are kept apart."""

    by: NameList = Field(min_length=1, description="The keys. Missing is a key of its own.")

    takes = None

    def sources(self, scope: Scope) -> dict[str, tuple[str, str]]:
        """For each column of the result that is no key, the column and statistic that give it."""
        raise NotImplementedError

    def keys(self, scope: Scope) -> Names:
        """What rows are grouped by."""
        named = (name for name in scope.part_columns if name in scope.types)
        return tuple(dict.fromkeys((*self.by, *named, *scope.part)))

    def effect(self, scope: Scope, learnt: None) -> Effect:
        require_keys({name: scope.types[name] for name in self.by})
        before = carried(scope)
        made = {name: before[name] for name in self.keys(scope)}
        for name, (column, statistic, type_) in self._wanted(scope).items():
            if name in made:
                raise JobError(f"it would add a column {name!r}, and that is a key. Rename it.")
            marker = name == column and name in scope.markers
            made[name] = Made(type_, (column,), marker, complete=statistic == "count")
        return Effect(adds=made, rows=self.keys(scope), rebuilds=True)

    def prepare(self, scope: Scope, learnt: None) -> Fit[Source]:
        keys, wanted = self.keys(scope), self._wanted(scope)
        read = (*keys, *(each.column for each in wanted.values()))
        return PerKey({name: scope.types[name] for name in read}, keys, wanted).table()

    def _wanted(self, scope: Scope) -> dict[str, Wanted]:
        wanted = {}
        for name, (column, statistic) in self.sources(scope).items():
            scope.require([column], _TAKES.get(statistic))
            wanted[name] = Wanted(column, statistic, _type_of(statistic, scope.types[column]))
        return wanted


def _type_of(statistic: str, type_: pa.DataType) -> pa.DataType:
    whole = pa.types.is_integer(type_) or type_ == pa.bool_()
    if statistic == "count" or (statistic == "sum" and whole):
        return pa.int64()
    return fractional(type_) if _TAKES.get(statistic) == _NUMBERS else type_


@register
class Aggregate(PerKeyStep):
    """Replace the rows by one for each key, with a column `<column>_<statistic>` for each pair.

    Rows come out sorted by key, as `sort` would put them, and there may be any number of keys.
    Missing values are skipped. A group with none but those has a count of 0 and no other statistic,
    as in SQL. `std` divides by n - 1, medians are exact, and integers are summed exactly. `count`
    takes any column by name, `min` and `max` also text and times, and the others booleans. After a
    `split`, each part has rows of its own.
    """

    statistics: Annotated[
        tuple[Statistic, ...],
        BeforeValidator(as_list, json_schema_input_type=Statistic | list[Statistic]),
    ] = Field(("mean",), min_length=1, description="What to work out for each column.")

    examples = (
        {"by": "city", "statistics": ["count", "sum", "mean", "std", "min", "max", "median"]},
        {"by": ["sensor", "sunny"], "columns": ["time", "city"], "statistics": ["min", "count"]},
    )

    def select(self, scope: Scope) -> Names:
        asked = isinstance(self.columns, tuple) or (self.columns and self.columns.type)
        return scope.select(self.columns, None if asked else _NUMBERS[:1], self.by)

    def sources(self, scope: Scope) -> dict[str, tuple[str, str]]:
        return {f"{c}_{each}": (c, each) for c in scope.columns for each in self.statistics}


@register
class MergeRows(PerKeyStep):
    """Merge the rows that share a key into one, filling each column from the rows that have it.

    Rows come out sorted by key, with their columns in place. `first` and `last` go by row order, so
    `sort` first to prefer the newest, and `mode` takes the least of equally common values. Columns
    that are not selected take their first value. All rows that lack the key are merged into one.
    After a `split`, each part has rows of its own.
    """

    method: Method = Field("first", description="Which value the selected columns take.")
    methods: dict[Name, Method] = Field({}, description="Column: a method of its own.")

    keeps_units = True
    examples = (
        {"by": "sensor"},
        {"by": ["city", "label"], "method": "last", "methods": {"temp": "mean", "visits": "mode"}},
    )

    def select(self, scope: Scope) -> Names:
        scope.require(self.methods)
        if keys := [name for name in self.methods if name in self.by]:
            raise JobError(f"column {keys[0]!r} is a key, and so needs no method.")
        kinds = ("numeric",) if self.method == "mean" else _TAKES.get(self.method)
        chosen = scope.select(self.columns, kinds, self.by)
        return tuple(dict.fromkeys((*chosen, *self.methods)))

    def sources(self, scope: Scope) -> dict[str, tuple[str, str]]:
        methods = dict.fromkeys(scope.columns, self.method) | self.methods
        hidden = (n for n in scope.types if n.startswith(HIDDEN) and n != scope.target)
        left_out = {*self.keys(scope), *hidden, *filter(is_index, scope.types)}
        return {n: (n, methods.get(n, "first")) for n in scope.types if n not in left_out}

    def effect(self, scope: Scope, learnt: None) -> Effect:
        effect = super().effect(scope, learnt)
        made = {name: effect.adds[name] for name in scope.types if name in effect.adds}
        return Effect(adds=made, rows=effect.rows, rebuilds=True)
