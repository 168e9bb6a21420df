"""How far each series goes: its rows, the blocks that it is in, and its first and last time."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dprep.data.block import Block
from dprep.data.groups import Groups, Keys
from dprep.data.series import Series
from dprep.data.times import Along
from dprep.data.types import Array, Ints, Names
from dprep.errors import Error, counted
from dprep.summary import Summary


class Extent(NamedTuple):
    """One value for each series. Without `along`, the last four are zero."""

    rows: Ints
    blocks: Ints
    first: Array
    last: Array
    falls: Ints
    """The rows whose time is before that of the row before."""
    repeats: Ints
    """And those whose time is the same."""


@dataclass(frozen=True)
class Extents(Summary[Extent]):
    """Answered by the keys and their `Extent`. Refuses a series that goes back in time."""

    along: Along | None = None
    if_repeated: str | None = None
    """The remedy, if a time that is repeated is to be refused too."""

    @property
    def reads(self) -> Names:
        return self.by + ((self.along.name,) if self.along else ())

    def partial(self, block: Block, groups: Groups) -> Extent:
        sizes, zero = groups.sizes, np.zeros(len(groups), np.int64)
        if self.along is None or not block.rows:
            return Extent(sizes, np.sign(sizes), zero, zero, zero, zero)
        series = Series.of(block, groups, self.along)
        t, follows = series.times, series.rank[1:] > 0
        falls, repeats = (
            np.bincount(series.codes[1:][follows & found], minlength=len(groups))
            for found in (t[1:] < t[:-1], t[1:] == t[:-1])
        )
        first, last = t[series.bounds[:-1]], t[series.bounds[1:] - 1]
        return Extent(sizes, np.sign(sizes), first, last, falls, repeats)

    def merge(self, a: Extent, b: Extent) -> Extent:
        rows, blocks = a.rows + b.rows, a.blocks + b.blocks
        if self.along is None:
            return a._replace(rows=rows, blocks=blocks)
        meet = (a.rows > 0) & (b.rows > 0)
        return Extent(
            rows,
            blocks,
            np.where(a.rows > 0, a.first, b.first),
            np.where(b.rows > 0, b.last, a.last),
            a.falls + b.falls + (meet & (b.first < a.last)),
            a.repeats + b.repeats + (meet & (b.first == a.last)),
        )

    def finish(self, keys: Keys, state: Extent) -> tuple[Keys, Extent]:
        name = self.along and self.along.name
        several = "If the table holds several series, name their key in by."
        if state.falls.any():
            raise Error(
                f"column {name!r} decreases {_where(keys, state.falls)}, and a series must be in "
                f"order. {several} Otherwise sort it first: sort: {{by: {name}}}"
            )
        if self.if_repeated and state.repeats.any():
            raise Error(
                f"column {name!r} repeats a value {_where(keys, state.repeats)}. {several} "
                f"Otherwise {self.if_repeated}"
            )
        return keys, state


def series_name(keys: Keys, position: int) -> str:
    """One series, for a message."""
    pairs = keys.columns().items()
    shown = {name if name.isprintable() else "part": values for name, values in pairs}
    key = Keys(tuple(shown), tuple(shown.values())).describe(position)
    return f"the series {key}".strip()


def _where(keys: Keys, counts: Ints) -> str:
    position = int(np.flatnonzero(counts)[0])
    return f"{counted(counts[position], 'time')} in {series_name(keys, position)}"
