"""Requests that move data between blocks, for what no summary can tell."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

from dprep.data.block import Block
from dprep.data.source import Held, Source
from dprep.data.types import Ints, Names, Types
from dprep.summary import Request, Summary


class Stored(Protocol):
    """A value that is held in memory or in a scratch file."""

    def load(self) -> Any:
        """The value. Its arrays are read-only."""


@dataclass(frozen=True)
class Kept:
    """A value in memory."""

    value: Any

    def load(self) -> Any:
        """The value."""
        return self.value


@dataclass(frozen=True)
class Side[T]:
    """Something that a pass worked out for each block, and that later passes carry to it."""

    token: str

    def of(self, block: Block) -> T:
        """This block's own."""
        value: T = block.sides[self.token].load()
        return value


@dataclass(frozen=True)
class Scan(Request):
    """Tell each block the summary of all rows before it, or with `backward`, after it.

    Answered by `Scanned`. For `prepare` only, since it describes one data set's blocks.
    """

    summary: Summary[Any]
    backward: bool = False

    @property
    def reads(self) -> Names:
        return self.summary.reads


class Scanned(NamedTuple):
    """The answer to a `Scan`."""

    total: Any
    """The summary's own answer, for all rows."""
    context: Side[Any]
    """A state for the groups of one block, in the order in which the summary groups it."""


@dataclass(frozen=True, eq=False)
class Collect(Request):
    """Set aside `pack(block)` for every block, to be read again in any order.

    Answered by a list of `Collected`, in row order and without the empty blocks. `pack` may give
    a block of other rows, for `source_of`.
    """

    columns: Names
    pack: Callable[[Block], Any]
    preliminary: bool = False
    """Whether it only tells how to cut the work, so that `dprep plan` expects another pass."""

    @property
    def reads(self) -> Names:
        return self.columns


class Collected(NamedTuple):
    """What one block set aside."""

    stored: Stored
    start: int
    rows: int


@dataclass(frozen=True, eq=False)
class Exchange(Request):
    """Deal rows into buckets through scratch, and work on each bucket by itself.

    `scatter` gives the rows that a block sends, and the bucket of each. `work` gets a bucket's
    number and its rows, in row order. The answer depends on `gives`:

    - "results": a list of what `work` returned, which should be small.
    - "stored": the same as a list of `Stored`, for results that would pile up.
    - "side": `work` returns a block with a row for each that it got. A `Side` takes those home,
      in the order in which `scatter` gave them.
    - "rows": `work` returns any block. They come as a list of `Collected`, for `source_of`.

    With no `work`, the answer is a `Pile` for each bucket, for later passes to read.
    """

    columns: Names
    buckets: int
    scatter: Callable[[Block], tuple[Block, Ints]]
    work: Callable[[int, Block], Any] | None = None
    gives: Literal["results", "stored", "side", "rows"] = "results"

    @property
    def reads(self) -> Names:
        return self.columns


class Pile(Protocol):
    """The rows that were dealt to one bucket, in row order."""

    @property
    def rows(self) -> int:
        """How many there are."""

    @property
    def in_memory(self) -> bool:
        """Whether they are in this process."""

    def load(self, columns: Names | None = None) -> Block:
        """All of them."""

    def batches(self, rows: int, columns: Names | None = None) -> Iterator[Block]:
        """About so many at a time, for a pile that may be of any size. One block at least."""


@dataclass(frozen=True, eq=False)
class Rebuilt(Source):
    """A new table, with what the run should report of the step that made it."""

    tally: Mapping[str, int] = field(default_factory=dict)


def source_of(types: Types, blocks: Sequence[Collected] | Block) -> Source:
    """A new table, for the `prepare` of a step that rebuilds: blocks set aside, or one at hand."""
    if not isinstance(blocks, Block) and not blocks:
        blocks = Block.blank(types)
    if isinstance(blocks, Block):
        return Source(types, [Held(blocks)], [[blocks.rows]], in_memory=True)
    parts = [SetAside(block.stored) for block in blocks]
    in_memory = all(isinstance(block.stored, Kept) for block in blocks)
    return Source(types, parts, [[block.rows] for block in blocks], in_memory)


@dataclass(frozen=True)
class SetAside:
    """A part that is one stored block."""

    stored: Stored

    def read(self, columns: Names) -> Iterator[Block]:
        """The block, with these columns."""
        yield self.stored.load().only(columns)


@dataclass(frozen=True)
class Elsewhere(Request):
    """Answer a request from another table, which is taken as it is: a job's, or the step's own."""

    table: str | Source
    request: Request

    @property
    def reads(self) -> Names:
        return ()
