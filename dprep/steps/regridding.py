"""New rows from a series.

Each row works out its place in the new table, and an exchange builds that table range by range.
"""

from dataclasses import dataclass
from functools import partial
from typing import Literal, Self

import numpy as np
import pyarrow as pa
from pydantic import Field, model_validator

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.budget import budget
from dprep.data.grids import Grid
from dprep.data.groups import Keys
from dprep.data.source import Source
from dprep.data.times import Interval
from dprep.data.types import HIDDEN, Array, Ints, Names, Types, fractional, visible
from dprep.errors import Error, JobError, counted
from dprep.families.rebuilding import types_of
from dprep.families.series import SeriesStep
from dprep.movement import Exchange, source_of
from dprep.parameters import Name
from dprep.registry import register
from dprep.scope import Effect, Made, Scope
from dprep.summaries.counts import Ranking, rank_rows
from dprep.summaries.edges import check_window
from dprep.summaries.extents import Extent, Extents, series_name
from dprep.summary import Fit

MOST_ROWS = 50_000_000
"""The rows that `resample` may make, unless that is less than `MOST_GROWTH` times the input."""
MOST_GROWTH = 100
_PLACE = HIDDEN + "place"
_COUNT = HIDDEN + "count "


def _carried(scope: Scope) -> dict[str, Made]:
    """Every column as it is, but for a pandas index, which labels rows that are no more."""
    hidden = [name for name in (scope.target, *scope.part) if name and name in scope.types]
    return {
        name: Made(scope.types[name], (name,), name in scope.markers)
        for name in [*visible(scope.types), *hidden]
    }


def _places(rows: Block) -> Ints:
    return arrays.to_numpy(rows[_PLACE].arrow())


@dataclass(frozen=True)
class Layout:
    """The rows of a new table, in which series follow one another in the order of their keys."""

    keys: Keys
    starts: Ints
    """The first row of each series, and last the number of rows."""
    cuts: Ints
    """The same for each bucket."""

    @classmethod
    def of(cls, keys: Keys, rows: Ints, held: Array, columns: int) -> Layout:
        """So many rows for each series, to build which so many rows are held."""
        load, room = 16.0 * columns * held, budget().for_width(columns).bucket_bytes
        starts, loads = (np.concatenate([[0], np.cumsum(each)]) for each in (rows, load))
        even = np.linspace(0, loads[-1], int(2 * loads[-1] // room) + 2)
        return cls(keys, starts, np.unique(np.interp(even, loads, starts).round().astype(np.int64)))

    @property
    def buckets(self) -> int:
        """How many there are."""
        return len(self.cuts) - 1

    def bucket_of(self, rows: Ints) -> Ints:
        """The bucket that builds each of these rows."""
        return np.searchsorted(self.cuts, rows, "right") - 1

    def locate(self, rows: Ints) -> tuple[Ints, Ints]:
        """The series of each of these rows, and its position in that."""
        series = np.searchsorted(self.starts, rows, "right") - 1
        return series, rows - self.starts[series]

    def rows_of(self, bucket: int) -> tuple[Block, Ints, Ints]:
        """A bucket's rows with their keys, and what `locate` gives for them."""
        series, position = self.locate(np.arange(*self.cuts[bucket : bucket + 2]))
        return Block({}, len(series)).write(self.keys.take(series).columns()), series, position


@register
class Resample(SeriesStep):
    """Put each series on a regular grid, with a row of missing values for each absent time.

    The grid runs from a series' first time to its last, and each row moves back to the start of
    its interval. As in pandas, intervals count from the midnight before the first time, and whole
    days follow the column's time zone. Numbers count from the first one. Two rows in one interval
    are an error without `statistic`; with it, the columns that are not selected keep the values of
    the first row. Rows come out sorted by `by`, then by time.
    """

    along: Name = Field(description="The column of times or numbers. It must not decrease.")
    every: Interval = Field(description="The spacing: a duration such as 15min, or a number.")
    statistic: Literal["mean", "sum", "min", "max", "first", "last"] | None = Field(
        None, description="How `columns` combine the values that fall in one interval."
    )

    keeps_units = True
    examples = (
        {"along": "time", "every": "30min", "by": "sensor"},
        {"along": "time", "every": "4h", "statistic": "mean"},
    )

    @model_validator(mode="after")
    def _has_use_for_columns(self) -> Self:
        if self.columns is not None and self.statistic is None:
            raise ValueError("columns says where statistic applies, so give both or neither")
        return self

    def select(self, scope: Scope) -> Names:
        self._grid(scope)
        return super().select(scope) if self.statistic else ()

    def effect(self, scope: Scope, learnt: None) -> Effect:
        made = {name: each for name, each in _carried(scope).items() if name not in scope.part}
        for name in scope.columns if self._adds_up else ():
            made[name] = Made(fractional(scope.types[name]), (name,))
        return Effect(adds=made, rows=self.key_columns(), rebuilds=True)

    def prepare(self, scope: Scope, learnt: None) -> Fit[Source]:
        grid, types = self._grid(scope), types_of(self.effect(scope, None))
        keys, extent = yield Extents(by=self.by, along=grid.along)
        if not extent.rows.any():
            return source_of(types, [])
        grid = grid.starting(extent.first)
        rows = self._rows(grid, keys, extent)
        # Each block merges its own rows first, so that it sends one at most for an interval.
        layout = Layout.of(keys, rows, rows + extent.blocks, len(types))
        scatter = partial(self._scatter, scope.columns, grid, layout)
        build = partial(self._build, scope.columns, types, grid, layout)
        blocks = yield Exchange(tuple(types), layout.buckets, scatter, build, "rows")
        return source_of(types, blocks)

    @property
    def _adds_up(self) -> bool:
        return self.statistic in ("mean", "sum")

    def _grid(self, scope: Scope) -> Grid:
        along = self.axis(scope)
        assert along is not None
        return Grid.of(along, self.every)

    def _rows(self, grid: Grid, keys: Keys, extent: Extent) -> Ints:
        series = np.arange(len(keys))
        rows = grid.steps(extent.last, series) + 1.0
        if rows.sum() > max(MOST_ROWS, MOST_GROWTH * extent.rows.sum()):
            worst = int(rows.argmax())
            ends = grid.along.array(np.array([extent.first[worst], extent.last[worst]]))
            raise Error(
                f"{counted(extent.rows.sum(), 'row')} would become {rows.sum():,.0f}, since "
                f"{series_name(keys, worst)} runs from {ends[0]} to {ends[1]}. "
                "Raise every, or filter out stray times first."
            )
        return rows.astype(np.int64)

    def _scatter(
        self, columns: Names, grid: Grid, layout: Layout, block: Block
    ) -> tuple[Block, Ints]:
        series = layout.keys.locate(block)
        places = layout.starts[series] + grid.steps(grid.along.of(block), series)
        rows = block.only(name for name in block.columns if name not in self.key_columns())
        rows = self._merged(columns, grid, layout, rows.write({_PLACE: places}))
        return rows, layout.bucket_of(_places(rows))

    def _build(
        self, columns: Names, types: Types, grid: Grid, layout: Layout, bucket: int, rows: Block
    ) -> Block:
        rows = self._merged(columns, grid, layout, rows)
        for name in columns if self._adds_up else ():
            count, total = rows.floats(_COUNT + name), rows.floats(name)
            divisor = np.where(count > 0, count if self.statistic == "mean" else 1, np.nan)
            rows = rows.write({name: total / divisor})
        built, series, position = layout.rows_of(bucket)
        places = _places(rows) - layout.cuts[bucket]
        values = rows.spread({n: t for n, t in types.items() if n in rows}, places, built.rows)
        return built.write({**values.columns, self.along: grid.times(position, series)})

    def _merged(self, columns: Names, grid: Grid, layout: Layout, rows: Block) -> Block:
        """One row for each place, in order. Merging the results again gives the same."""
        if (np.diff(_places(rows)) < 0).any():
            rows = rows.take(np.argsort(_places(rows), kind="stable"))
        opens = np.diff(_places(rows), prepend=-1) > 0
        if self.statistic is None and not opens.all():
            series, position = layout.locate(_places(rows)[[opens.argmin()]])
            raise Error(
                f"{series_name(layout.keys, int(series[0]))} has several rows in the interval from "
                f"{grid.times(position, series)[0]}. Say how to combine them, as in statistic: "
                "mean. If the table holds several series, name their key in by."
            )
        starts, merged = np.flatnonzero(opens), rows.filter(opens)
        for name in columns:
            x = rows.floats(name)
            if self._adds_up:
                count = rows.floats(_COUNT + name) if _COUNT + name in rows else 1.0 * (x == x)
                with np.errstate(invalid="ignore", over="ignore"):
                    total = np.add.reduceat(np.where(count > 0, x, 0), starts)
                merged = merged.write({name: total, _COUNT + name: np.add.reduceat(count, starts)})
            else:
                merged = merged.write({name: rows[name].take(self._chosen(x, starts))})
        return merged

    def _chosen(self, x: Array, starts: Ints) -> Ints:
        """The row of each interval that holds its statistic, or else its first."""
        fits = x == x
        if self.statistic in ("min", "max"):
            extreme = (np.fmin if self.statistic == "min" else np.fmax).reduceat(x, starts)
            fits = x == np.repeat(extreme, np.diff(starts, append=len(x)))
        pick = np.fmax if self.statistic == "last" else np.fmin
        row = pick.reduceat(np.where(fits, np.arange(len(x)), np.nan), starts)
        return np.where(row == row, row, starts).astype(np.int64)


@register
class Segment(SeriesStep):
    """Cut each series into signals of equal length, one to a row, as the `reduce` steps take them.

    Each selected column becomes a list of `size` values. The other columns keep the value of the
    segment's first row, such as its time, and a new column numbers the segments of each series
    from 0. Rows come out sorted by `by`, then by segment.
    """

    size: int = Field(ge=1, description="The rows in a segment.")
    remainder: Literal["pad", "drop"] = Field(
        "pad", description="Fill a last segment that is short with missing values, or drop it."
    )
    into: Name = Field("segment", description="The name of the new column.")

    examples = (
        {"columns": "temp", "size": 8, "by": "sensor"},
        {"size": 32, "remainder": "drop"},
    )

    def effect(self, scope: Scope, learnt: None) -> Effect:
        check_window(self.size, len(scope.columns))
        if self.into in scope.types:
            raise JobError(f"it would add a column {self.into!r}, and there is one. Set into.")
        made = _carried(scope)
        made |= {n: Made(pa.list_(scope.types[n], self.size), (n,)) for n in scope.columns}
        made[self.into] = Made(pa.int64(), self.by, marker=True, complete=True)
        return Effect(adds=made, rows=self.by + scope.part, rebuilds=True)

    def prepare(self, scope: Scope, learnt: None) -> Fit[Source]:
        types = types_of(self.effect(scope, None))
        ranking = yield from rank_rows(self.by + scope.part)
        rows = (ranking.sizes + (self.size - 1) * (self.remainder == "pad")) // self.size
        if not rows.any():
            return source_of(types, [])
        layout = Layout.of(ranking.keys, rows, self.size * rows, len(types))
        scatter = partial(self._scatter, ranking, layout)
        build = partial(self._build, scope.columns, types, layout)
        reads = tuple(name for name in types if name != self.into)
        return source_of(types, (yield Exchange(reads, layout.buckets, scatter, build, "rows")))

    def _scatter(self, ranking: Ranking, layout: Layout, block: Block) -> tuple[Block, Ints]:
        series, rank = ranking.of(block)
        places = layout.starts[series] * self.size + rank
        rows = block.only(name for name in block.columns if name not in layout.keys.names)
        rows = rows.write({_PLACE: places}).filter(places < layout.starts[series + 1] * self.size)
        return rows, layout.bucket_of(_places(rows) // self.size)

    def _build(
        self, columns: Names, types: Types, layout: Layout, bucket: int, rows: Block
    ) -> Block:
        built, _, position = layout.rows_of(bucket)
        places = _places(rows) - layout.cuts[bucket] * self.size
        opening = np.flatnonzero(places % self.size == 0)
        others = rows.only(name for name in types if name not in columns)
        built = built.write(others.take(opening[np.argsort(places[opening])]).columns)
        members = {name: types[name].value_type for name in columns}
        for name, values in rows.spread(members, places, built.rows * self.size).columns.items():
            built = built.write(
                {name: pa.FixedSizeListArray.from_arrays(values.arrow(), self.size)}
            )
        return built.write({self.into: position})
