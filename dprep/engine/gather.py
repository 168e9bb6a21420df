"""How each kind of request is answered: from a block, from several, and at the end of the pass."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from dprep.data.block import Block
from dprep.data.source import Held, Source
from dprep.data.types import Names
from dprep.movement import Collect, Collected, Kept, Scan, Scanned, Side, Stored
from dprep.summary import Grouped, Summary, TooLargeError

Put = Callable[[Sequence[Any]], Any]
"""Sets values aside, and gives their `Stored` by position."""
Sides = dict[str, Sequence[Stored]]
"""For each token, one value per block."""
_GIVEN: Side[Any] = Side("given")


class Gatherer:
    """Tasks call `of` on each block and `combine` the results in order; the driver finishes."""

    def of(self, block: Block) -> Any:
        raise NotImplementedError

    def combine(self, parts: Sequence[Any]) -> Any:
        return [*part for part in parts]

    def finish(self, total: Any, sides: Sides) -> Any:
        """The answer, or a `Round` that leads to it."""
        return total


@dataclass(frozen=True)
class Round:
    """Work that is left once a pass has ended: a task for each of `given`, which gets only that."""

    work: Callable[[Any], Any]
    given: Sequence[Any]
    finish: Callable[[list[Any], Sides], Any]
    """From the tasks' results to the answer, or to another round."""

    def as_pass(self, in_memory: bool) -> tuple[_Calling, Source, Sides]:
        """A pass over blank blocks, whose sides are what is given."""
        count = len(self.given)
        source = Source({}, [Held(Block({}, 0))] * count, [[0]] * count, in_memory)
        return _Calling(self.work), source, {_GIVEN.token: list(map(Kept, self.given))}


@dataclass(frozen=True)
class _Calling:
    work: Callable[[Any], Any]
    reads: Names = ()

    def on_block(self, block: Block) -> Any:
        return self.work(_GIVEN.of(block))

    def on_part(self, results: Iterator[Any]) -> list[Any]:
        return list(results)

    def combine(self, *results: list[Any]) -> list[Any]:
        return [*result for result in results]


@dataclass(frozen=True)
class Merging(Gatherer):
    """Answers a `Summary` with its state."""

    summary: Summary[Any]

    def of(self, block: Block) -> Any:
        return self._tried(self.summary.of, block)

    def combine(self, parts: Sequence[Any]) -> Any:
        refusal = next((part for part in parts if isinstance(part, TooLargeError)), None)
        return refusal or self._tried(self.summary.combine, parts)

    def finish(self, total: Any, sides: Sides) -> Any:
        return total if isinstance(total, TooLargeError) else self.summary.in_order(total)

    def _tried(self, work: Callable[[Any], Any], argument: Any) -> Any:
        try:
            return work(argument)
        except TooLargeError as error:
            if self.summary.tentative:
                return TooLargeError(str(error))  # without the traceback, which holds the block
            raise


@dataclass(frozen=True)
class Scanning(Gatherer):
    """Answers a `Scan`."""

    scan: Scan
    put: Put

    def of(self, block: Block) -> list[Stored]:
        return [self.put([self.scan.summary.of(block)])[0]]

    def finish(self, total: list[Stored], sides: Sides) -> Scanned:
        summary, direction = self.scan.summary, -1 if self.scan.backward else 1
        carry: Grouped[Any] | None = None
        contexts = []
        for stored in total[::direction]:
            edge: Grouped[Any] = stored.load()
            if carry is None:
                context, carry = summary.select(edge.state, np.full(len(edge.keys), -1)), edge
            else:
                found = carry.keys.find(edge.keys)
                context = summary.select(carry.state, np.where(found < len(carry.keys), found, -1))
                carry = summary.combine([carry, edge][::direction])
            contexts.append(self.put([context])[0])
        assert carry is not None
        sides[token := uuid.uuid4().hex] = contexts[::direction]
        return Scanned(summary.finish(*summary.in_order(carry)), Side(token))


@dataclass(frozen=True)
class Collecting(Gatherer):
    """Answers a `Collect`."""

    collect: Collect
    put: Put

    def of(self, block: Block) -> list[tuple[Stored, int]]:
        packed = self.collect.pack(block) if block.rows else block
        rows = packed.rows if isinstance(packed, Block) else block.rows
        return [(self.put([packed])[0], rows)] if rows else []

    def finish(self, total: list[tuple[Stored, int]], sides: Sides) -> list[Collected]:
        return collected(total)


def collected(blocks: Sequence[tuple[Stored, int]]) -> list[Collected]:
    """Number the rows of blocks that were set aside, and leave out the empty ones."""
    stops = accumulate(rows for _, rows in blocks)
    pairs = zip(blocks, stops, strict=True)
    return [Collected(stored, stop - rows, rows) for (stored, rows), stop in pairs if rows]
