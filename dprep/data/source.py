"""The Source contract: whatever yields blocks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from dprep.data.block import Block
from dprep.data.budget import budget
from dprep.data.columns import Column
from dprep.data.types import Names, Types


class Part(Protocol):
    """What one task reads."""

    def read(self, columns: Names) -> Iterator[Block]:
        """These columns of its blocks, in order. The same blocks on every call, one at least."""


@dataclass(frozen=True, eq=False)
class Source:
    """A table, as parts in row order. There is one part at least, even with no rows."""

    types: Types
    parts: Sequence[Any]
    sizes: Sequence[Sequence[int]] | None = None
    """The rows in each block of each part, if that is known without reading."""
    in_memory: bool = False
    """Whether the rows are in this process, from which it would not pay to ship them."""
    complete: frozenset[str] = frozenset()
    """Columns known to hold no null."""
    passthrough: Names = ()
    """Columns that only label the rows, such as a stored pandas index."""
    largest: tuple[float, float] = (0, 0)
    """The bytes of the largest block, and the most that reading takes besides, if known."""
    empty: frozenset[str] = frozenset()
    """Columns of new data that are known to hold no value, though they have a type."""

    @property
    def rows(self) -> int | None:
        """The number of rows, if that is known without reading."""
        return None if self.sizes is None else sum(map(sum, self.sizes))

    @property
    def is_graph(self) -> bool:
        """Whether the parts are computed by a graph of the user's."""
        return False

    @property
    def is_steady(self) -> bool:
        """Whether every pass is sure to find the same rows in the same order."""
        return True

    def check_room(self, free: float, where: str) -> None:
        """Refuse a result that is known not to fit in so many bytes of "memory" or "the disk"."""

    def tasks(self, columns: Names) -> tuple[dict[Any, Any], Sequence[Any]]:
        """A Dask graph, and for each part the `Part` itself or a task that gives it."""
        return {}, self.parts


@dataclass(frozen=True)
class Held:
    """A part that is one block in memory."""

    block: Block

    def read(self, columns: Names) -> Iterator[Block]:
        """The block, with these columns."""
        yield self.block.only(columns)


@dataclass(frozen=True)
class Stretch:
    """A part that is some rows of a table in memory. A column is cut when it is first read."""

    whole: Block
    start: int
    stop: int
    cut: dict[str, Column] = field(default_factory=dict)

    def read(self, columns: Names) -> Iterator[Block]:
        """The rows, with these columns."""
        uncut = self.whole.only(name for name in columns if name not in self.cut)
        self.cut.update(uncut.slice(self.start, self.stop).columns)
        yield Block(self.cut, self.stop - self.start).only(columns)


def block_sizes(rows: int, row_bytes: float, columns: int, most: int | None = None) -> list[int]:
    """Cut rows into the fewest even blocks that keep to the budget, and to `most` rows."""
    room = budget().for_width(columns).block_bytes
    size = max(1, min(int(room / (row_bytes + 16)), most or rows))
    count = max(1, -(-rows // size))
    size = -(-rows // count)
    return [min(size, rows - start) for start in range(0, rows, size)] if rows else [0]
