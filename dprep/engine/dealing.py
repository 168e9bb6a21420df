"""Summaries of very many groups.

When a block holds nearly as many groups as rows, its state is larger than the block, and merging
such states costs more than moving the rows. Such a block deals its rows out by key instead, and a
task for each bucket summarises a share of the groups.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dprep.data.block import Block
from dprep.data.budget import budget
from dprep.data.groups import Groups, canonical
from dprep.data.hashing import buckets_of
from dprep.engine.gather import Gatherer, Put, Round, Sides
from dprep.engine.relay import by_pile
from dprep.summary import Grouped, Summary

BUCKETS = 16
PROBE_ROWS = 8192
"""A block is dealt out if over half of so many of its rows differ in their keys."""


class Dealt(NamedTuple):
    """The merged state of the blocks with few groups, if any, and the rows of the others."""

    states: list[Grouped[Any]]
    shelves: list[Any]


@dataclass(frozen=True)
class Dealing(Gatherer):
    """Answers a summary for which the order of the rows does not matter."""

    summary: Summary[Any]
    put: Put

    def of(self, block: Block) -> Dealt:
        by = self.summary.by
        if len(Groups.of(block.slice(0, min(block.rows, PROBE_ROWS)), by)) <= PROBE_ROWS // 2:
            return Dealt([self.summary.of(block)], [])
        keys = {name: canonical(block[name].arrow()) for name in by}
        plain = (n for n, c in block.columns.items() if pa.types.is_floating(c.arrow().type))
        rows = Block(block.columns, block.rows).write({n: block[n].floats() for n in plain} | keys)
        rows, _ = by_pile(rows, buckets := buckets_of(keys.values(), BUCKETS), BUCKETS)
        edges = [0, *np.cumsum(np.bincount(buckets, minlength=BUCKETS)).tolist()]
        return Dealt([], [self.put([rows.slice(*each) for each in pairwise(edges)])])

    def combine(self, parts: Sequence[Dealt]) -> Dealt:
        states, shelves = [*part.states for part in parts], [*part.shelves for part in parts]
        return Dealt([self.summary.combine(states)] if states else [], shelves)

    def finish(self, total: Dealt, sides: Sides) -> Any:
        if not total.shelves:
            return self.summary.in_order(total.states[0])
        rest = _Summarising(self.summary, total)
        return Round(rest.on_bucket, range(BUCKETS), rest.finish)


@dataclass(frozen=True)
class _Summarising:
    summary: Summary[Any]
    dealt: Dealt

    def on_bucket(self, number: int) -> Grouped[Any]:
        states = map(self.summary.of, self._blocks(number))
        total = reduce(lambda a, b: self.summary.combine([a, b]), states)
        self.summary.check_state(total, BUCKETS)
        return total

    def _blocks(self, number: int) -> Iterator[Block]:
        held, most = list[Block](), budget().bucket_bytes // 2
        for shelf in self.dealt.shelves:
            if held and sum(piece.rows for piece in held) * 8 * len(held[0].columns) > most:
                yield Block.join(held)
                held = []
            held.append(shelf[number].load())
        yield Block.join(held)

    def finish(self, results: list[Any], sides: Sides) -> Grouped[Any]:
        """No two buckets share a group, so each is copied to its places in the sorted whole."""
        keys, places = results[0].keys.union([each.keys for each in results[1:]])
        order, kind = keys.order(), type(results[0].state)
        fields = [np.empty((len(keys), *a.shape[1:]), a.dtype) for a in results[0].state]
        sorted_places = np.argsort(order)
        for place in places:
            for whole, own in zip(fields, results.pop(0).state, strict=True):
                whole[sorted_places[place]] = own
        total = Grouped(keys.take(order), kind(*fields))
        return self.summary.in_order(self.summary.combine([total, *self.dealt.states]))
