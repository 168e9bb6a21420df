"""The exchange: blocks deal out their rows, a task works on each bucket, and results go home."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from dprep.data.block import Block
from dprep.data.series import inverted
from dprep.engine.gather import Gatherer, Put, Round, Sides, collected
from dprep.engine.pieces import Cut, Pieces
from dprep.engine.relay import SENDER, Relay, Spans, split_off
from dprep.movement import Exchange, Side, Stored


@dataclass(frozen=True)
class Scattering(Gatherer):
    """Answers an `Exchange`."""

    exchange: Exchange
    put: Put

    @property
    def _spans(self) -> Spans:
        return Spans.over(self.exchange.buckets)

    def of(self, block: Block) -> list[Cut]:
        rows, buckets = self.exchange.scatter(block)
        return [self._spans.deal(rows, buckets, self.put, self.exchange.gives == "side")]

    def finish(self, total: list[Cut], sides: Sides) -> Any:
        if self.exchange.work is None:
            return Relay(self.put, _as_they_are).of(self._spans, total, sides)
        home, answer = None, _as_they_are
        if self.exchange.gives == "rows":
            answer = _as_rows
        elif self.exchange.gives == "side":
            home = Spans.over(len(total), self.exchange.buckets)
            back = Relay(self.put, partial(_as_side, [each.note for each in total]))
            answer = partial(back.of, home)

        def on_buckets(piles: list[Pieces], sides: Sides) -> Round:
            return Round(partial(self._on_bucket, home), list(enumerate(piles)), answer)

        return Relay(self.put, on_buckets, home is not None).of(self._spans, total, sides)

    def _on_bucket(self, home: Spans | None, bucket: tuple[int, Pieces]) -> Any:
        assert self.exchange.work is not None
        number, pile = bucket
        held = [pile.load()]  # so that the work can let go of them
        if home and SENDER in held[0]:
            held[0], senders = split_off(held[0], SENDER)
        elif home:
            senders = np.repeat(np.arange(len(pile.blocks), dtype=np.int32), pile.sizes())
        result = self.exchange.work(number, held.pop())
        if home:
            return home.deal(result, senders, self.put)
        if self.exchange.gives == "rows":
            return self.put([Block(result.columns, result.rows)])[0], result.rows
        return self.put([result])[0] if self.exchange.gives == "stored" else result


def _as_they_are(results: list[Any], sides: Sides) -> Any:
    return results


def _as_rows(results: list[Any], sides: Sides) -> Any:
    return collected(results)


def _as_side(orders: Sequence[Stored], piles: list[Pieces], sides: Sides) -> Side[Block]:
    sides[token := uuid.uuid4().hex] = list(map(_Homeward, piles, orders, strict=True))
    return Side(token)


@dataclass(frozen=True)
class _Homeward:
    """A block's results. They come back bucket by bucket, in the order that it sent them."""

    pile: Pieces
    order: Stored

    def load(self) -> Block:
        rows = self.pile.load()
        order = self.order.load()
        return rows if order is None else rows.take(inverted(order.astype(np.int64)))
