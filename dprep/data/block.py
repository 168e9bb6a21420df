"""A block: some consecutive rows of a table, small enough to hold."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from operator import methodcaller
from typing import Any

import numpy as np
import pyarrow as pa

from dprep.data import arrays
from dprep.data.columns import ArrowColumn, Column, as_column, concatenate, stacked
from dprep.data.sharing import shared_map
from dprep.data.types import Array, Flags, Floats, Types


@dataclass(frozen=True, slots=True)
class Block:
    """Named columns of equal length. Methods return a new block and leave this one as it is."""

    columns: Mapping[str, Column]
    rows: int
    sides: Mapping[str, Any] = field(default_factory=dict)
    """What earlier passes worked out for this very block. Read through a `Side`."""
    tally: Counter[str] = field(default_factory=Counter)
    """Where a step counts what the run should report, such as unseen levels."""

    @classmethod
    def of(cls, table: pa.Table | pa.RecordBatch) -> Block:
        """An Arrow table as a block."""
        columns = [ArrowColumn(arrays.whole(column)) for column in table.columns]
        return cls(dict(zip(table.schema.names, columns, strict=True)), table.num_rows)

    @classmethod
    def blank(cls, types: Types, rows: int = 0) -> Block:
        """So many rows with nothing in them."""
        return cls(
            {name: ArrowColumn(pa.nulls(rows, type_)) for name, type_ in types.items()}, rows
        )

    @classmethod
    def join(cls, blocks: Sequence[Block]) -> Block:
        """Blocks with the same columns, end to end."""
        if len(blocks) == 1:
            return blocks[0]
        first, rows = blocks[0], sum(block.rows for block in blocks)
        pieces = [[block[name] for block in blocks] for name in first.columns]
        return first._with(shared_map(concatenate, pieces, rows), rows)

    def __getitem__(self, name: str) -> Column:
        return self.columns[name]

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def floats(self, name: str) -> Floats:
        """A column as float64, NaN where missing. Not to be written to."""
        return self.columns[name].floats().astype(np.float64, copy=False)

    def matrix(self, names: Sequence[str]) -> Floats:
        """A fresh float64 array of shape (columns, rows), NaN where missing."""
        if (view := self.stacked(names)) is not None and view.strides[1] > view.itemsize:
            return arrays.contiguous(view, np.float64)
        return np.array([self.columns[name].floats() for name in names], np.float64)

    def stacked(self, names: Sequence[str]) -> Array | None:
        """A view of shape (columns, rows), if these are columns of one 2-D array."""
        return stacked([self.columns[name] for name in names])

    def among(self, names: Sequence[str]) -> Iterator[tuple[int, str]]:
        """Those of `names` that this pass needs, each with its position in `names`."""
        return ((j, name) for j, name in enumerate(names) if name in self.columns)

    def write(self, columns: Mapping[str, Column | pa.Array | Array]) -> Block:
        """Replace or add columns."""
        written = {name: as_column(values) for name, values in columns.items()}
        return Block({**self.columns, **written}, self.rows, self.sides, self.tally)

    def only(self, names: Iterable[str]) -> Block:
        """Those of these columns that are here."""
        columns = {name: self.columns[name] for name in names if name in self.columns}
        return Block(columns, self.rows, self.sides, self.tally)

    def take(self, positions: Array) -> Block:
        """The rows at these positions."""
        taken = shared_map(methodcaller("take", positions), self.columns.values(), len(positions))
        return self._with(taken, len(positions))

    def spread(self, types: Types, places: Array, rows: int) -> Block:
        """So many rows, with the values of these columns in these places and null elsewhere."""
        source = np.full(rows, -1)
        source[places] = np.arange(len(places))
        empty = source < 0

        def placed(name: str) -> Column:
            return ArrowColumn(arrays.take(self[name].typed(types[name]), source, empty))

        return self.only(types)._with(shared_map(placed, types, rows), rows)

    def slice(self, start: int, stop: int) -> Block:
        """These consecutive rows, without a copy."""
        return self._with([each.slice(start, stop) for each in self.columns.values()], stop - start)

    def filter(self, keep: Flags) -> Block:
        """The rows where `keep` is true."""
        return self if keep.all() else self.take(np.flatnonzero(keep))

    def table(self, types: Types) -> pa.Table:
        """These columns, with these types, as an Arrow table."""
        columns = [self.columns[name].typed(type_) for name, type_ in types.items()]
        return pa.Table.from_arrays(columns, list(types))

    def _with(self, columns: Iterable[Column], rows: int) -> Block:
        return Block(dict(zip(self.columns, columns, strict=True)), rows, self.sides, self.tally)
