"""What a step sees of the table at its place in the job, and what it declares that it does."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import chain
from typing import Any, Literal, NamedTuple

import pyarrow as pa
from pydantic import Field

from dprep.data.types import HIDDEN, Kind, Names, Types, kind_of, visible
from dprep.errors import JobError, listed, unknown
from dprep.parameters import NameList, Parameters

PART = HIDDEN + "part"
"""The column that says which part of a split each row is in, whatever becomes of `split`."""


class Selector(Parameters):
    """Columns chosen by type and by name."""

    type: Literal["numeric", "categorical", "boolean", "temporal"] | None = Field(
        None, description="Only columns of this kind."
    )
    match: str | None = Field(None, description="Only names that fit this pattern, such as x*.")
    except_: NameList = Field(
        (), validation_alias="except", serialization_alias="except", description="Not these."
    )


class Made(NamedTuple):
    """A column that a step writes."""

    type: pa.DataType
    sources: Names
    """The columns that it is computed from."""
    marker: bool = False
    """Flags, codes and the like, which later steps take only when asked to."""
    complete: bool = False
    """Whether no value is ever missing, so that files and pandas need no nullable type for it."""
    hierarchy: Mapping[str, Any] | None = None
    """The concepts above its values, for `generalize`; empty until they are learnt."""


@dataclass(frozen=True)
class Effect:
    """What a step does to a table. From this the planner knows which steps can share a pass."""

    replaces: Mapping[str, Made] = field(default_factory=dict)
    adds: Mapping[str, Made] = field(default_factory=dict)
    drops: Names = ()
    rows: Names | None = None
    """The columns that decide which rows stay, and how often; None if each stays once."""
    pending: Names = ()
    """Prefixes of the marker columns that only fitting can name; "" if anything may change."""
    order: Names | None = None
    """All columns in their new order, if that is not the old one followed by those added."""
    renames: Mapping[str, str] = field(default_factory=dict)
    """Dropped columns that are added again under these names, with the roles that they had."""
    parts: Names = ()
    """The parts that the rows are split into."""
    rebuilds: bool = False
    """Whether `prepare` returns a new `Source`, with just the columns written, in place of all."""

    @property
    def writes(self) -> dict[str, Made]:
        """All columns written, old and new."""
        return {**self.replaces, **self.adds}


def sources_of(columns: Iterable[Made]) -> Iterator[str]:
    """What these are computed from. Thousands of columns may share one tuple of thousands."""
    return chain.from_iterable({id(made.sources): made.sources for made in columns}.values())


class NotYetError(Exception):
    """A step's columns depend on what an earlier step has yet to learn."""


@dataclass(frozen=True)
class Scope:
    """The table as it reaches one step."""

    types: Types
    columns: Names = ()
    """The columns that the step selected."""
    target: str | None = None
    passthrough: Names = ()
    markers: frozenset[str] = frozenset()
    complete: frozenset[str] = frozenset()
    """Columns known to have no gap."""
    hierarchies: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Those that came with columns that earlier steps made."""
    pending: Names = ()
    parts: Names = ()
    """The parts of the split before this step, if there is one."""
    part_columns: Names = ()
    """The columns in which splits name each row's part."""
    learn_from: str = "train"
    new: bool = False
    """Whether the rows are new data, rather than those that the job is fitted on."""
    is_written: bool = False
    """Whether the run goes on to write the rows, and then hands each step's tally to `tallied`."""
    absent: frozenset[str] = frozenset()
    """Columns that new data lacks and need not have, such as the target. They read as missing."""
    gone: frozenset[str] = frozenset()
    """Those, and the columns that it may lack only as long as no step reads them."""
    tables: Mapping[str, Types] = field(default_factory=dict)
    """The columns of the other tables that steps refer to."""

    @property
    def part(self) -> Names:
        """What to add to `by` so as not to read across the parts of a split."""
        return (PART,) if self.parts else ()

    def require(self, names: Collection[str], kinds: Collection[Kind] | None = None) -> None:
        """Refuse names that are not columns, or not columns of these kinds."""
        for name in names:
            if name not in self.types:
                if name.startswith(self.pending):
                    raise NotYetError
                raise JobError(unknown("column", name, visible(self.types)))
            if kinds is not None and kind_of(self.types[name]) not in (*kinds, "empty"):
                raise JobError(
                    f"column {name!r} holds {self.types[name]}, and only {' or '.join(kinds)} "
                    "columns will do here. Cast it first, or leave it out."
                )

    def select(
        self,
        columns: Names | Selector | None,
        kinds: Collection[Kind] | None,
        reserved: Names,
        markers: bool = False,
    ) -> Names:
        """The columns that a step's `columns` parameter stands for."""
        if isinstance(columns, tuple):
            self.require(columns, kinds)
            chosen = columns
        else:
            selector = columns or Selector()
            markers = markers or selector.match is not None
            if markers and self.pending:
                raise NotYetError
            self.require(selector.except_)
            left_out = {*reserved, *self.passthrough, self.target, *selector.except_}
            chosen = tuple(
                name
                for name, type_ in visible(self.types).items()
                if name not in left_out
                and (markers or name not in self.markers)
                and (kinds is None or kind_of(type_) in kinds)
                and selector.type in (None, kind_of(type_))
                and fnmatchcase(name, selector.match or "*")
            )
        if not chosen:
            found = listed(f"{name} ({type_})" for name, type_ in visible(self.types).items())
            takes = f"It takes {' or '.join(kinds)} columns, and the" if kinds else "The"
            raise JobError(f"no column is selected. {takes} table has: {found}.")
        return chosen
