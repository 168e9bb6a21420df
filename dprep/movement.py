"""Requests that move data between blocks, for what no summary can tell."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from dprep.data.block import Block
from dprep.data.types import Names
from dprep.summary import Request, Summary

T = TypeVar("T")


class Stored(Protocol):
    """A value that is held in memory or in a scratch file."""

    def load(self) -> Any:
        """The value. Its arrays are read-only."""


@dataclass(frozen=True)
class Side(Generic[T]):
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

    Answered by a list of `Collected`, in row order and without the empty blocks.
    """

    columns: Names
    pack: Callable[[Block], Any]

    @property
    def reads(self) -> Names:
        return self.columns


class Collected(NamedTuple):
    """What one block set aside."""

    stored: Stored
    start: int
    rows: int


@dataclass(frozen=True)
class Elsewhere(Request):
    """Answer a request from another table, which is taken as it is."""

    table: str
    request: Request

    @property
    def reads(self) -> Names:
        return ()
