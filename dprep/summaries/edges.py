"""What a block must know of the rows before and after it, in order to go on with its series."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dprep.data.block import Block
from dprep.data.groups import Groups, Keys
from dprep.data.series import Series, ranges
from dprep.data.times import Along
from dprep.data.types import Flags, Floats, Ints, Names, Types
from dprep.errors import Error, sized
from dprep.kernels import windows
from dprep.summaries.extents import Extent
from dprep.summary import Grouped, Summary

WINDOW_LIMIT = 64 * 2**20
"""The bytes that one window may take, in all its columns."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Edges[S](Summary[S]):
    """The state of each series at one end of some rows, for a `Scan` to hand on."""

    types: Types
    """The types of `columns`."""
    along: Along | None
    backward: bool = False
    """Whether this is for the rows before these, and so describes how these begin."""
    only: Keys | None = None
    """The series to describe, if not all."""

    @property
    def reads(self) -> Names:
        return self.columns + self.by + ((self.along.name,) if self.along else ())

    @abstractmethod
    def as_rows(self, state: S) -> Series:
        """Rows that have the same effect on their neighbours as all those that were summarised."""

    @abstractmethod
    def depth(self, extent: Extent) -> Floats | int:
        """About how many rows that takes for each series."""

    def of(self, block: Block) -> Grouped[S]:
        return super().of(block.filter(holds(self.only, block)) if self.only is not None else block)

    def finish(self, keys: Keys, state: S) -> None:
        return None


def holds(keys: Keys, block: Block) -> Flags:
    """Which rows belong to these series."""
    return keys.locate(block) < len(keys) if len(keys) else np.zeros(block.rows, bool)


class Reach(ABC):
    """How far a step reads to one side of a row."""

    @abstractmethod
    def keeps(self, series: Series, columns: Names, backward: bool) -> Flags:
        """The rows that one just after each series could read, or with `backward`, just before."""

    @abstractmethod
    def depth(self, extent: Extent) -> Floats | int:
        """About how many those are."""


@dataclass(frozen=True)
class Within(Reach):
    """Every row up to a distance, in rows or in time."""

    distance: int
    timed: bool

    def keeps(self, series: Series, columns: Names, backward: bool) -> Flags:
        t = series.times if self.timed else series.rank
        end = t[series.spread(series.bounds[:-1] if backward else series.bounds[1:] - 1)]
        kept: Flags = (t - end if backward else end - t).view(np.uint64) <= self.distance
        check_window(int(np.bincount(series.codes[kept]).max(initial=0)), len(columns))
        return kept

    def depth(self, extent: Extent) -> Floats | int:
        if not self.timed:
            return self.distance
        span = extent.last.astype(float) - extent.first
        return np.asarray(extent.rows * np.minimum(1, self.distance / np.maximum(span, 1)))


@dataclass(frozen=True)
class Nearest(Reach):
    """So many values of each column, however long the gaps between them."""

    count: int

    def keeps(self, series: Series, columns: Names, backward: bool) -> Flags:
        kept = np.zeros(len(series), bool)
        for name in columns:
            present = np.flatnonzero(~series.missing(name))
            bounds = np.searchsorted(present, series.bounds)
            counts = np.minimum(np.diff(bounds), self.count)
            kept[present[ranges(bounds[:-1] if backward else bounds[1:] - counts, counts)]] = True
        return kept

    def depth(self, extent: Extent) -> int:
        return self.count


def check_window(rows: int, columns: int) -> None:
    """Refuse a window that would pass the limit."""
    if (size := rows * columns * 8) > WINDOW_LIMIT:
        raise Error(
            f"a window of {rows:,} rows needs {sized(size)} of memory, and the limit is "
            f"{sized(WINDOW_LIMIT)}. Lower size, take fewer columns in one step, or resample first."
        )


class EdgeRows(NamedTuple):
    """The rows that were kept, series by series. The arrays are those of a `Series`."""

    sizes: Ints
    lengths: Ints
    rank: Ints
    rows: pa.Table


@dataclass(frozen=True, eq=False, kw_only=True)
class KeptRows(Edges[EdgeRows]):
    """The rows within reach, and the first and last of each series, which tell where it ends."""

    reach: Reach

    def partial(self, block: Block, groups: Groups) -> EdgeRows:
        return self._thinned(Series.of(block, groups, self.along))

    def merge(self, a: EdgeRows, b: EdgeRows) -> EdgeRows:
        return self._thinned(Series.join([self.as_rows(a), self.as_rows(b)]))

    def select(self, state: EdgeRows, positions: Ints) -> EdgeRows:
        starts = np.cumsum(state.sizes) - state.sizes
        starts, sizes, lengths = (
            np.append(each, 0)[positions] for each in (starts, state.sizes, state.lengths)
        )
        rows = ranges(starts, sizes)
        table = Block.of(state.rows).take(rows).table(self._types)
        return EdgeRows(sizes, lengths, state.rank[rows], table)

    def as_rows(self, state: EdgeRows) -> Series:
        return Series([Block.of(state.rows)], None, *state[:3], self.along)

    def depth(self, extent: Extent) -> Floats | int:
        return self.reach.depth(extent) + 2

    @property
    def _types(self) -> Types:
        return {**self.types, **({self.along.name: self.along.type} if self.along else {})}

    def _thinned(self, series: Series) -> EdgeRows:
        kept = self.reach.keeps(series, self.columns, self.backward)
        seen = series.sizes > 0
        kept[series.bounds[:-1][seen]] = kept[series.bounds[1:][seen] - 1] = True
        rows = np.flatnonzero(kept)
        block = Block({name: series.take(name, rows) for name in self._types}, len(rows))
        sizes = np.diff(np.searchsorted(rows, series.bounds))
        return EdgeRows(sizes, series.lengths, series.rank[rows], block.table(self._types))


class Level(NamedTuple):
    """Arrays of shape (series, columns)."""

    present: Floats
    first: Floats
    gained: Floats
    """What the values would raise a level of zero to."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Levels(Edges[Level]):
    """Exponential smoothing over some rows is an affine map of the level that they start from."""

    alpha: float

    def partial(self, block: Block, groups: Groups) -> Level:
        each = [
            windows.gains(block.floats(name), groups.codes, len(groups), self.alpha)
            for name in self.columns
        ]
        return Level(*np.transpose(each, (2, 1, 0)))

    def merge(self, a: Level, b: Level) -> Level:
        first = np.where(a.present > 0, a.first, b.first)
        return Level(a.present + b.present, first, self._after(b, a.gained))

    def as_rows(self, state: Level) -> Series:
        """One row that holds the level, since smoothing starts from the first value."""
        levels = np.where(state.present > 0, self._after(state, state.first), np.nan)
        block = Block({}, len(levels)).write(dict(zip(self.columns, levels.T, strict=True)))
        ones = np.ones(len(levels), np.int64)
        return Series([block], None, ones, ones, ones - 1, None)

    def depth(self, extent: Extent) -> int:
        return 3

    def _after(self, state: Level, level: Floats) -> Floats:
        with np.errstate(invalid="ignore"):  # the step refuses an infinity when it meets it
            return np.asarray((1 - self.alpha) ** state.present * level + state.gained)
