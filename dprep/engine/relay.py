"""Dealing rows out to any number of piles.

If each of a million blocks cut a piece for each of a million piles, the pieces would be all the
cost. So with many piles a block cuts one piece for each span of them, and in further rounds tasks
join some pieces of a span and cut them again. Each round is linear, and keeps the order of rows.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import count, islice
from typing import Any, NamedTuple

import numpy as np

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.types import HIDDEN, Ints
from dprep.engine.gather import Put, Round, Sides
from dprep.engine.pieces import Cut, Pieces

DIRECT = 512
"""Up to so many pieces cost a block less than another round would."""
FAN = 128
"""The most pieces that rows are cut into at a time, once there are rounds."""
SENDER = HIDDEN + "sender"
"""On request, rows that are relayed say which of the first cuts they were in."""
_PILE = HIDDEN + "pile"


class Spans(NamedTuple):
    """The piles from `first` to `stop`, with a piece for each `width` of them."""

    first: int
    stop: int
    width: int
    fan: int

    @classmethod
    def over(cls, piles: int, senders: float = np.inf) -> Spans:
        """All the piles, to be reached in the fewest and most even rounds."""
        if min(piles, senders) <= DIRECT:
            return cls(0, piles, 1, 1)
        rounds = next(rounds for rounds in count(1) if FAN**rounds >= piles)
        fan = next(fan for fan in count(2) if fan**rounds >= piles)
        return cls(0, piles, fan ** (rounds - 1), fan)

    @property
    def starts(self) -> range:
        """The first pile of each piece."""
        return range(self.first, self.stop, self.width)

    def inside(self, start: int) -> Spans:
        """How the next round cuts the piece that starts here."""
        return Spans(start, min(start + self.width, self.stop), self.width // self.fan, self.fan)

    def deal(self, rows: Block, piles: Ints, put: Put, with_order: bool = False) -> Cut:
        """Store a piece for each span, and on request note the order that the rows were put in."""
        if self.width > 1:
            rows = rows.write({_PILE: arrays.from_numpy(piles.astype(np.int32))})
        piles = piles - self.first if self.first else piles
        rows, order = by_pile(rows, piles, self.stop - self.first)
        spans = piles // self.width if self.width > 1 else piles
        sizes = np.bincount(spans, minlength=len(self.starts))
        note = (
            order.astype(np.min_scalar_type(rows.rows))
            if with_order and order is not None
            else None
        )
        return Cut.of(rows, sizes, put, note)


def by_pile(rows: Block, piles: Ints, count: int) -> tuple[Block, Ints | None]:
    """The rows in the order of their piles, and that order if it is a new one."""
    rows = Block(rows.columns, rows.rows)
    if not (piles[1:] < piles[:-1]).any():
        return rows, None
    order = np.argsort(piles.astype(np.min_scalar_type(count)), kind="stable")
    return rows.take(order), order


@dataclass(frozen=True)
class Relay:
    """Takes what was dealt to its piles, and then hands those to `then`."""

    put: Put
    then: Callable[[list[Pieces], Sides], Any]
    with_senders: bool = False

    def of(self, spans: Spans, cuts: list[Cut], sides: Sides) -> Any:
        """The first round, or if none is needed, what `then` gives."""
        return self._next([(spans, cuts)], sides, self.with_senders)

    def _next(self, dealt: list[tuple[Spans, list[Cut]]], sides: Sides, mark: bool = False) -> Any:
        if dealt[0][0].width == 1:
            piles = [Pieces(cuts, i) for spans, cuts in dealt for i in range(len(spans.starts))]
            return self.then(piles, sides)
        most = 2 * max(int(each.sizes.sum()) for _, cuts in dealt for each in cuts)
        legs, counts = [], []
        for spans, cuts in dealt:
            runs = {at: cuts[at : at + spans.fan] for at in range(0, len(cuts), spans.fan)}
            for i, inner in enumerate(map(spans.inside, spans.starts)):
                legs += [_Leg(Pieces(run, i), inner, at) for at, run in runs.items()]
                counts.append((inner, len(runs)))
        return Round(partial(_relayed, self.put, most, mark), legs, partial(self._after, counts))

    def _after(
        self, counts: list[tuple[Spans, int]], results: list[list[Cut]], sides: Sides
    ) -> Any:
        rest = iter(results)
        dealt = [(spans, [*leg for leg in islice(rest, legs)]) for spans, legs in counts]
        return self._next(dealt, sides)


class _Leg(NamedTuple):
    pieces: Pieces
    spans: Spans
    sender: int


def _relayed(put: Put, most: int, mark: bool, leg: _Leg) -> list[Cut]:
    """Sorted rows may all be for one span, so no more than `most` are held at a time."""
    stops, start = np.cumsum(leg.pieces.sizes()), 0

    def again(rows: Block) -> Cut:
        nonlocal start
        if mark:
            senders = leg.sender + np.searchsorted(stops, start + np.arange(rows.rows), "right")
            rows = rows.write({SENDER: arrays.from_numpy(senders.astype(np.int32))})
        start += rows.rows
        return leg.spans.deal(*split_off(rows, _PILE), put)

    return list(map(again, leg.pieces.batches(most)))


def split_off(rows: Block, name: str) -> tuple[Block, Ints]:
    """The rows without one of the relay's own columns, and that column."""
    others = (each for each in rows.columns if each != name)
    return rows.only(others), arrays.to_numpy(rows[name].arrow())
