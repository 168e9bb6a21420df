"""The base for steps that read rows in order. Their formulas see only contiguous series.

A series reaches the formula in one of three ways. If it lies in one block, it is there already. If
it runs through several, a scan hands each of them the edges of the rest. And if so many series are
interleaved that the edges would be as large as the data, an exchange brings each one together.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
from pydantic import Field

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.budget import budget
from dprep.data.columns import Column, as_column
from dprep.data.groups import Groups, Keys
from dprep.data.series import Series, inverted, ranges
from dprep.data.times import Along
from dprep.data.types import HIDDEN, Array, Ints, Names
from dprep.errors import JobError
from dprep.families.columnwise import ColumnStep
from dprep.kernels import packing
from dprep.movement import Exchange, Scan, Side
from dprep.parameters import Name, NameList
from dprep.scope import Scope
from dprep.step import SelectingStep
from dprep.summaries.edges import Edges, KeptRows, Reach, holds
from dprep.summaries.extents import Extent, Extents
from dprep.summary import Fit

AlongName = Annotated[
    Name | None, Field(description="The column of times or numbers. It must not decrease.")
]
Formula = Callable[[Series], Callable[[str], Column | Array]]
"""Is given some series, and then asked for the new values of each column, one for every row."""

CHEAP_EDGES = 100_000
"""So many rows of edges, over all blocks, are scanned however small the table is."""
_SERIES, _PACKED = HIDDEN + "series", HIDDEN + "packed"


class SeriesStep(SelectingStep):
    """Works on each series by itself. No series reaches across the parts of a split."""

    by: NameList = Field((), description="The key of each series. Series may be interleaved.")

    def key_columns(self) -> Names:
        along = getattr(self, "along", None)
        return tuple(dict.fromkeys(self.by + (() if along is None else (along,))))

    def select(self, scope: Scope) -> Names:
        self.axis(scope)
        return super().select(scope)

    def sources(self, name: str, scope: Scope) -> Names:
        """The columns that the result for this column is computed from."""
        return (name, *self.key_columns(), *scope.part)

    def axis(self, scope: Scope) -> Along | None:
        """The column that the series run along, if the step has one."""
        if (name := getattr(self, "along", None)) is None:
            return None
        if name in self.by:
            raise JobError(f"column {name!r} cannot be both along and by.")
        scope.require([name], ("temporal", "numeric"))
        return Along(name, scope.types[name])

    def ticks(self, duration: str, scope: Scope) -> Any:
        """A duration, in the units of `along`."""
        if (along := self.axis(scope)) is None:
            raise JobError(f"{duration} is a duration, so name the column of times in along.")
        return along.ticks(duration)

    def edge_fields(self, scope: Scope) -> dict[str, Any]:
        """What every `Edges` of this step is made with."""
        types = {name: scope.types[name] for name in scope.columns}
        by = self.by + scope.part
        return {"columns": scope.columns, "by": by, "types": types, "along": self.axis(scope)}

    def kept_rows(self, scope: Scope, before: Reach, after: Reach | None) -> list[Edges[Any]]:
        """The edges for a formula that reads so far before each row, and after it."""
        sides = [(before, False), (after, True)]
        fields = self.edge_fields(scope)
        return [KeptRows(**fields, reach=reach, backward=back) for reach, back in sides if reach]


class SeriesColumnStep(SeriesStep, ColumnStep):
    """Writes what the `Reader` that `prepare` returns gives for each column."""

    keeps_units = True

    def apply(self, block: Block, scope: Scope, prepared: Reader) -> Block:
        written: dict[str, Column | Array] = {}
        for name, column in prepared.of(block).columns.items():
            narrow = self.output_type(scope.types[name]) == pa.float32()
            values = self.finished(column.floats(), name, scope) if narrow else column
            written[self.output_name(name)] = values
        return block.write(written)


@dataclass(frozen=True)
class Reader:
    """Gives each block what a formula makes of its rows, as if it had seen whole series."""

    formula: Formula
    edges: Sequence[Edges[Any]]
    """Those before a block and, if the formula looks ahead, those after it."""
    contexts: Sequence[Side[Any]] = ()
    exchanged: Side[Block] | None = None
    """The results for the series that were not scanned, unless each lies in one block."""

    def of(self, block: Block) -> Block:
        """The new values of those of the step's columns that are in the block."""
        first = self.edges[0]
        block, names = block.only(first.reads), [name for _, name in block.among(first.columns)]
        if first.only is None or (scanned := holds(first.only, block)).all():
            return self._alone(block, names, self.contexts)
        if self.exchanged is None:
            rest = self._alone(block.filter(~scanned), names)
        else:
            rest = _unpacked(self.exchanged.of(block), first.columns).only(names)
        if not scanned.any():
            return rest
        both = Block.join([rest, self._alone(block.filter(scanned), names, self.contexts)])
        return both.take(inverted(np.argsort(scanned, kind="stable")))

    def _alone(
        self, block: Block, names: Sequence[str], contexts: Sequence[Side[Any]] = ()
    ) -> Block:
        first = self.edges[0]
        own = Series.of(block, first.group(block), first.along)
        pairs = zip(self.edges, contexts if block.rows else (), strict=False)
        return _evaluate(self.formula, names, own, *(e.as_rows(c.of(block)) for e, c in pairs))


def read_in_order(
    formula: Formula,
    edges: Sequence[Edges[Any]],
    if_repeated: str | None = None,
    on_floats: bool = True,
) -> Fit[Reader]:
    """Make the passes that let each block evaluate a formula.

    `if_repeated` is as in `Extents`. A formula that is `on_floats` reads and gives nothing else.
    """
    first = edges[0]
    extents = Extents(by=first.by, along=first.along, if_repeated=if_repeated)
    if not first.by:
        _, *scans = yield (extents, *(Scan(each, each.backward) for each in edges))
        return Reader(formula, edges, [scan.context for scan in scans])

    keys, extent = yield extents
    scanned, exchanges = extent.blocks > 1, []
    if _are_interleaved(extent, sum(each.depth(extent) for each in edges)):
        # A series that would overfill a bucket is still scanned. There can be few of those.
        most = budget().bucket_bytes // (12 * len(first.columns) + 48)  # with room to work
        scanned = extent.rows > most
        if not scanned.all():
            rows = extent.rows[~scanned]
            _, buckets = np.unique((np.cumsum(rows) - rows) // most, return_inverse=True)
            sent = keys.take(np.flatnonzero(~scanned))
            exchanges = [_Regrouping(formula, first, sent, buckets, on_floats).request()]
    if not scanned.all():
        edges = [replace(each, only=keys.take(np.flatnonzero(scanned))) for each in edges]
    scans = [Scan(each, each.backward) for each in edges if scanned.any()]
    scans, sides = (yield tuple(scans), tuple(exchanges)) if scans or exchanges else ([], [])
    return Reader(formula, edges, [scan.context for scan in scans], *sides)


def _are_interleaved(extent: Extent, depth: Any) -> bool:
    """Whether a scan, which carries every series' edges past every block, would cost too much."""
    spanning = extent.blocks > 1
    carried = np.minimum(extent.rows, depth)[spanning].sum()
    blocks = max(extent.blocks.max(initial=0), (extent.blocks - 1).sum() / max(1, len(spanning)))
    return bool(carried * blocks > max(CHEAP_EDGES, extent.rows.sum() / 8))


def _evaluate(formula: Formula, names: Sequence[str], own: Series, *context: Series) -> Block:
    """The formula's values for the rows of `own`, in the order that they came in."""
    series = Series.join([context[0], own, *context[1:]]) if context else own
    earlier = context[0].sizes if context else np.zeros_like(own.sizes)
    compute = formula(series)
    results = (as_column(compute(name)) for name in names)
    if series.order is None:
        start = int(earlier.sum())
        columns = [column.slice(start, start + len(own)) for column in results]
    else:
        home = ranges(series.bounds[:-1] + earlier, own.sizes)
        home = home if own.order is None else home[inverted(own.order)]
        columns = [column.take(home) for column in results]
    return Block(dict(zip(names, columns, strict=True)), len(own))


@dataclass(frozen=True)
class _Regrouping:
    """The exchange that brings each of some series together, and evaluates a formula there."""

    formula: Formula
    edges: Edges[Any]
    keys: Keys
    buckets: Ints
    """The bucket of each key. Those of one bucket are consecutive."""
    packs: bool
    """Whether the columns travel as one array of floats, row by row, which is twice as fast."""

    def request(self) -> Exchange:
        count = int(self.buckets[-1]) + 1
        return Exchange(self.edges.reads, count, self._scatter, self._work, "side")

    def _scatter(self, block: Block) -> tuple[Block, Ints]:
        edges, series = self.edges, self.keys.locate(block)
        leaves = series < len(self.keys)
        rows = block.only(name for name in edges.reads if name not in edges.by)
        if self.packs:
            packed = packing.to_rows(block.matrix(edges.columns), np.arange(block.rows))
            rows = rows.only([edges.along.name] if edges.along else []).write({_PACKED: packed})
        rows = rows.write({_SERIES: series.astype(np.int32)})
        return rows.filter(leaves), self.buckets[series[leaves]]

    def _work(self, bucket: int, rows: Block) -> Block:
        names, along = self.edges.columns, self.edges.along
        start, stop = np.searchsorted(self.buckets, [bucket, bucket + 1])
        codes = arrays.to_numpy(rows[_SERIES].arrow()) - start
        groups = Groups(self.keys.take(np.arange(start, stop)), codes)
        if not self.packs:
            return _evaluate(self.formula, names, Series.of(rows, groups, along))
        order = groups.order()
        columns = packing.to_columns(rows[_PACKED].floats(), order)
        rows = rows.only([along.name] if along else []).take(order)
        rows = rows.write(dict(zip(names, columns, strict=True)))
        compute = self.formula(Series.of(rows, Groups(groups.keys, codes[order]), along))
        for name, column in zip(names, columns, strict=True):
            column[:] = compute(name)
        return Block({}, rows.rows).write({_PACKED: packing.to_rows(columns, order)})


def _unpacked(rows: Block, names: Names) -> Block:
    if _PACKED not in rows:
        return rows
    columns = packing.to_columns(rows[_PACKED].floats(), np.arange(rows.rows))
    return Block({}, rows.rows).write(dict(zip(names, columns, strict=True)))
