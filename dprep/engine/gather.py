"""How each kind of request is answered: from a block, from several, and at the end of the pass."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise
from typing import Any

import numpy as np

from dprep.data.block import Block
from dprep.movement import Collect, Collected, Exchange, Scan, Scanned, Side, Stored
from dprep.summary import Grouped, Request, Summary, TooLargeError

Put = Callable[[Sequence[Any]], Any]
"""Sets values aside, and gives their `Stored` by position."""
Sides = dict[str, Sequence[Stored]]
"""For each token, one value per block."""


class Gatherer:
    """A task calls `of` on each block and `add`s the results in order; `finish` is the driver's."""

    def of(self, block: Block) -> Any:
        raise NotImplementedError

    def start(self) -> Any:
        return None

    def add(self, total: Any, own: Any) -> Any:
        return own if total is None else self.combine([total, own])

    def end(self, total: Any) -> Any:
        return total

    def combine(self, parts: Sequence[Any]) -> Any:
        return list(chain.from_iterable(parts))

    def finish(self, total: Any, sides: Sides) -> Any:
        return total


def gatherer(request: Request, put: Put) -> Gatherer:
    """The way to answer a request."""
    if isinstance(request, Summary):
        return _Merging(request) if request.accumulator() is None else _Accumulating(request)
    if isinstance(request, Scan):
        return _Scanning(request, put)
    if isinstance(request, Exchange):
        return _Scattering(request, put)
    assert isinstance(request, Collect)
    return _Collecting(request, put)


@dataclass(frozen=True)
class _Merging(Gatherer):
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


class _Accumulating(_Merging):
    def of(self, block: Block) -> Block:
        return block

    def start(self) -> Any:
        return self.summary.accumulator()

    def add(self, total: Any, own: Block) -> Any:
        total.add(own)
        return total

    def end(self, total: Any) -> Any:
        return total.total()


@dataclass(frozen=True)
class _Scanning(Gatherer):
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
class _Collecting(Gatherer):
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


@dataclass(frozen=True)
class _Scattering(Gatherer):
    """The first half of an exchange: each block stores a piece per bucket, then their order."""

    exchange: Exchange
    put: Put

    def of(self, block: Block) -> list[Any]:
        rows, buckets = self.exchange.scatter(block)
        rows, count = Block(rows.columns, rows.rows), self.exchange.buckets
        order = None
        if (buckets[1:] < buckets[:-1]).any():
            order = np.argsort(buckets.astype(np.min_scalar_type(count)), kind="stable")
            rows, buckets = rows.take(order), buckets[order]
        edges = np.searchsorted(buckets, np.arange(count + 1)).tolist()
        pieces = [rows.slice(start, stop) for start, stop in pairwise(edges)]
        return [self.put([*pieces, order if self.exchange.gives == "side" else None])]
