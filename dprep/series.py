"""The base for steps that read rows in order. Their formulas see only contiguous series.

A series reaches the formula in one of three ways. If it lies in one block, it is there already. If
it runs through several, a scan hands each of them the edges of the rest. And if so many series are
interleaved that the edges would be as large as the data, an exchange brings each one together.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
from pydantic import Field

from dprep.columnwise import ColumnStep
from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.columns import Column, as_column
from dprep.data.groups import Groups, Keys
from dprep.data.series import Series, inverted, ranges
from dprep.data.times import Along
from dprep.data.types import HIDDEN, Array, Ints, Names, Types
from dprep.errors import JobError
from dprep.movement import BUCKET_BYTES, Exchange, Scan, Side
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
_SERIES = HIDDEN + "series"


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

    def apply(self, block: Block, scope: Scope, prepared: "Reader") -> Block:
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
            rest = self.exchanged.of(block).only(names)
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
    formula: Formula, edges: Sequence[Edges[Any]], if_repeated: str | None = None
) -> Fit[Reader]:
    """Make the passes that let each block evaluate a formula. `if_repeated` is as in `Extents`."""
    first = edges[0]
    extents = Extents(by=first.by, along=first.along, if_repeated=if_repeated)
    if not first.by:
        _, *scans = yield (extents, *(Scan(each, each.backward) for each in edges))
        return Reader(formula, edges, [scan.context for scan in scans])

    keys, extent = yield extents
    scanned, exchanges = extent.blocks > 1, []
    if _are_interleaved(extent, sum(each.depth(extent) for each in edges)):
        # A series that would overfill a bucket is still scanned. There can be few of those.
        most = BUCKET_BYTES // (8 * (len(first.columns) + 2))
        scanned = extent.rows > most
        if not scanned.all():
            rows = extent.rows[~scanned]
            buckets = (np.cumsum(rows) - rows) // most
            sent = keys.take(np.flatnonzero(~scanned))
            exchanges = [_exchange(formula, first, sent, buckets)]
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


def _exchange(formula: Formula, edges: Edges[Any], sent: Keys, buckets: Ints) -> Exchange:
    buckets = np.unique(buckets, return_inverse=True)[1]
    carried = tuple(name for name in edges.reads if name not in edges.by)
    scatter = partial(_scatter, sent, buckets, carried)
    work = partial(_whole_series, formula, edges.types, edges.along)
    return Exchange(edges.reads, int(buckets[-1]) + 1, scatter, work, "side")


def _scatter(sent: Keys, buckets: Ints, carried: Names, block: Block) -> tuple[Block, Ints]:
    series = sent.locate(block)
    rows = block.only(carried).write({_SERIES: series.astype(np.int32)})
    leaves = series < len(sent)
    return rows.filter(leaves), buckets[series[leaves]]


def _whole_series(
    formula: Formula, types: Types, along: Along | None, number: int, rows: Block
) -> Block:
    codes = arrays.to_numpy(rows[_SERIES].arrow()).astype(np.int64)
    codes -= codes.min()  # a bucket's series have consecutive numbers
    numbers = Keys((_SERIES,), (arrays.from_numpy(np.arange(codes.max() + 1)),))
    return _evaluate(formula, list(types), Series.of(rows, Groups(numbers, codes), along))
