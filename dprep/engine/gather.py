"""How each kind of request is answered: from a block, from several, and at the end of the pass."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import Any, Protocol

import numpy as np

from dprep.data.block import Block
from dprep.movement import Collect, Collected, Scan, Scanned, Side, Stored
from dprep.summary import Grouped, Request, Summary, TooLargeError

Put = Callable[[Any], Stored]
Sides = dict[str, Sequence[Stored]]
"""For each token, one value per block."""


class Gatherer(Protocol):
    """`of` and `combine` run in tasks, `finish` on the driver."""

    def of(self, block: Block) -> Any: ...
    def combine(self, parts: Sequence[Any]) -> Any: ...
    def finish(self, total: Any, sides: Sides) -> Any: ...


def gatherer(request: Request, put: Put) -> Gatherer:
    """The way to answer a request."""
    if isinstance(request, Summary):
        return _Merging(request)
    if isinstance(request, Scan):
        return _Scanning(request, put)
    assert isinstance(request, Collect)
    return _Collecting(request, put)


@dataclass(frozen=True)
class _Merging:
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


class _Listing:
    def combine(self, parts: Sequence[Any]) -> Any:
        return list(chain.from_iterable(parts))


@dataclass(frozen=True)
class _Scanning(_Listing):
    scan: Scan
    put: Put

    def of(self, block: Block) -> list[Stored]:
        return [self.put(self.scan.summary.of(block))]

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
            contexts.append(self.put(context))
        assert carry is not None
        sides[token := uuid.uuid4().hex] = contexts[::direction]
        return Scanned(summary.finish(*summary.in_order(carry)), Side(token))


@dataclass(frozen=True)
class _Collecting(_Listing):
    collect: Collect
    put: Put

    def of(self, block: Block) -> list[tuple[Stored, int]]:
        return [(self.put(self.collect.pack(block)), block.rows)] if block.rows else []

    def finish(self, total: list[tuple[Stored, int]], sides: Sides) -> list[Collected]:
        starts = accumulate((rows for _, rows in total), initial=0)
        return [
            Collected(stored, at, rows) for (stored, rows), at in zip(total, starts, strict=False)
        ]
