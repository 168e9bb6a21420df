"""Table: the order of rows."""

from typing import Annotated, Self

from pydantic import Field, StrictBool, model_validator

from dprep.data.source import Source
from dprep.data.types import Names
from dprep.errors import unknown
from dprep.families.rebuilding import carried, reporting, require_keys, sort_rows
from dprep.parameters import NameList
from dprep.registry import register
from dprep.scope import Effect, Scope
from dprep.step import Step
from dprep.summary import Fit


@register
class Sort(Step):
    """Put the rows in the order of some columns. Rows with equal keys keep their order.

    Missing values come last in either direction, as in pandas. Text is in the order of its code
    points, so `B` comes before `a`, and ordered categories are in their own order. Rows keep their
    pandas index, and their part of a split.
    """

    by: NameList = Field(min_length=1, description="The keys, the most important first.")
    descending: Annotated[
        StrictBool | tuple[StrictBool, ...] | NameList, Field(union_mode="left_to_right")
    ] = Field(False, description="True for all keys, a list with one for each, or their names.")

    keeps_units = True
    examples = ({"by": "temp"}, {"by": ["city", "visits"], "descending": ["visits"]})

    @model_validator(mode="after")
    def _descends_by_keys(self) -> Self:
        for each in () if isinstance(self.descending, bool) else self.descending:
            if isinstance(each, str) and each not in self.by:
                raise ValueError("descending: " + unknown("key", each, self.by))
            if isinstance(each, bool) and len(self.descending) != len(self.by):  # type: ignore[arg-type]
                raise ValueError("descending needs one true or false for each key in by")
        return self

    def effect(self, scope: Scope, learnt: None) -> Effect:
        require_keys({name: scope.types[name] for name in self.by})
        made = carried(scope)
        return Effect(adds=made, rows=self.by, renames={n: n for n in made}, rebuilds=True)

    def prepare(self, scope: Scope, learnt: None) -> Fit[Source]:
        source = yield from sort_rows(scope.types, self.by, self._descending())
        return reporting(source, source.rows or 0)

    def _descending(self) -> Names:
        if isinstance(self.descending, bool):
            return self.by if self.descending else ()
        pairs = zip(self.by, self.descending, strict=False)
        return tuple(str(key if each is True else each) for key, each in pairs if each is not False)
