"""The exchange: blocks deal out their rows, a task works on each bucket, and results go home."""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise
from typing import Any

import numpy as np

from dprep.data.block import Block
from dprep.data.source import Held, Source
from dprep.data.types import Ints, Names
from dprep.engine.gather import Gatherer, Put, Sides, collected
from dprep.engine.pieces import Cut, Pieces, cut, joined
from dprep.io.scratch import load_all
from dprep.movement import Exchange, Side


class BucketWork:
    """What is left to do on each bucket, once a pass has filled them."""

    reads: Names = ("bucket",)

    @property
    def count(self) -> int:
        """How many buckets there are."""
        raise NotImplementedError

    def on_bucket(self, number: int) -> Any:
        """The work on one."""
        raise NotImplementedError

    def finish(self, results: list[Any], sides: Sides) -> Any:
        """The answer to the request."""
        raise NotImplementedError

    def source(self, in_memory: bool) -> Source:
        """A part for each bucket, which holds just its number."""
        numbers = np.arange(self.count)[:, None]
        parts = [Held(Block({}, 1).write({"bucket": number})) for number in numbers]
        return Source({}, parts, [[1]] * len(parts), in_memory)

    def on_block(self, block: Block) -> Any:
        return self.on_bucket(int(block.floats("bucket")[0]))

    def on_part(self, results: Iterator[Any]) -> list[Any]:
        return list(results)

    def combine(self, *results: list[Any]) -> list[Any]:
        return list(chain.from_iterable(results))


@dataclass(frozen=True)
class Scattering(Gatherer):
    """Each block stores a piece for each bucket, and then their order."""

    exchange: Exchange
    put: Put

    def of(self, block: Block) -> list[Any]:
        rows, edges, order = _ordered(*self.exchange.scatter(block), self.exchange.buckets)
        order = order if self.exchange.gives == "side" else None
        return [Cut(self.put([*cut(rows, edges), order]), np.diff(edges).astype(np.uint32))]

    def finish(self, total: list[Cut], sides: Sides) -> BucketWork | list[Pieces]:
        if self.exchange.work is None:
            return [Pieces(total, number) for number in range(self.exchange.buckets)]
        return _Buckets(self.exchange, total, self.put)


def by_bucket(rows: Block, buckets: Ints, count: int) -> tuple[list[Block], Ints | None]:
    """The rows of each bucket, and the order that they were put in, if that is a new one."""
    rows, edges, order = _ordered(rows, buckets, count)
    return [rows.slice(start, stop) for start, stop in pairwise(edges)], order


def _ordered(rows: Block, buckets: Ints, count: int) -> tuple[Block, list[int], Ints | None]:
    rows, order = Block(rows.columns, rows.rows), None
    if (buckets[1:] < buckets[:-1]).any():
        order = np.argsort(buckets.astype(np.min_scalar_type(count)), kind="stable")
        rows = rows.take(order)
    return rows, [0, *np.cumsum(np.bincount(buckets, minlength=count)).tolist()], order


@dataclass(frozen=True)
class _Buckets(BucketWork):
    exchange: Exchange
    blocks: Sequence[Cut]
    put: Put

    @property
    def count(self) -> int:
        return self.exchange.buckets

    def on_bucket(self, number: int) -> Any:
        assert self.exchange.work is not None
        pieces = Pieces(self.blocks, number)
        result = self.exchange.work(number, pieces.load())
        if self.exchange.gives == "results":
            return result
        if self.exchange.gives == "stored":
            return self.put([result])[0]
        result = Block(result.columns, result.rows)
        if self.exchange.gives == "rows":
            return self.put([result])[0], result.rows
        return self.put(cut(result, list(accumulate(pieces.sizes(), initial=0))))

    def finish(self, results: list[Any], sides: Sides) -> Any:
        if self.exchange.gives != "side":
            return collected(results) if self.exchange.gives == "rows" else results
        orders = (block.shelf[self.exchange.buckets] for block in self.blocks)
        sides[token := uuid.uuid4().hex] = [_Homeward(results, *pair) for pair in enumerate(orders)]
        return Side(token)


@dataclass(frozen=True)
class _Homeward:
    shelves: Sequence[Any]
    block: int
    order: Any

    def load(self) -> Block:
        rows = joined(load_all([shelf[self.block] for shelf in self.shelves]))
        if (order := self.order.load()) is None:
            return rows
        back = np.empty_like(order)
        back[order] = np.arange(len(order))
        return rows.take(back)
