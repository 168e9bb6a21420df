"""The second half of an exchange: a task per bucket, and the way home."""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import Any

import numpy as np

from dprep.data.block import Block
from dprep.data.source import Held, Source
from dprep.data.types import Names
from dprep.engine.gather import Put, Sides, collected
from dprep.movement import Exchange, Side


@dataclass(frozen=True)
class Buckets:
    """The work on the buckets. `shelves` has each block's pieces."""

    exchange: Exchange
    shelves: Sequence[Any]
    put: Put
    reads: Names = ("bucket",)

    def source(self, in_memory: bool) -> Source:
        """A part for each bucket, which holds just its number."""
        numbers = np.arange(self.exchange.buckets)[:, None]
        parts = [Held(Block({}, 1).write({"bucket": number})) for number in numbers]
        return Source({}, parts, [[1]] * len(parts), in_memory)

    def on_block(self, block: Block) -> Any:
        number = int(block.floats("bucket")[0])
        pieces = [shelf[number].load() for shelf in self.shelves]
        edges = list(accumulate((piece.rows for piece in pieces), initial=0))
        pieces = [Block.join([piece for piece in pieces if piece.rows] or pieces[:1])]
        result = self.exchange.work(number, pieces.pop())
        if self.exchange.gives == "results":
            return result
        result = Block(result.columns, result.rows)
        if self.exchange.gives == "rows":
            return self.put([result])[0], result.rows
        return self.put([result.slice(*edges[i : i + 2]) for i in range(len(self.shelves))])

    def on_part(self, results: Iterator[Any]) -> list[Any]:
        return list(results)

    def combine(self, *results: list[Any]) -> list[Any]:
        return list(chain.from_iterable(results))

    def finish(self, results: list[Any], sides: Sides) -> Any:
        """The answer to the exchange."""
        if self.exchange.gives != "side":
            return collected(results) if self.exchange.gives == "rows" else results
        orders = (shelf[self.exchange.buckets] for shelf in self.shelves)
        sides[token := uuid.uuid4().hex] = [_Homeward(results, *pair) for pair in enumerate(orders)]
        return Side(token)


@dataclass(frozen=True)
class _Homeward:
    shelves: Sequence[Any]
    block: int
    order: Any

    def load(self) -> Block:
        pieces = [shelf[self.block].load() for shelf in self.shelves]
        rows = Block.join([piece for piece in pieces if piece.rows] or pieces[:1])
        if (order := self.order.load()) is None:
            return rows
        back = np.empty_like(order)
        back[order] = np.arange(len(order))
        return rows.take(back)
