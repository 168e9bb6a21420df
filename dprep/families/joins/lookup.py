"""Joins in which a left row has one match at most, and so can stay where it is.

A small right table goes to every block. Otherwise it is dealt to buckets, each block sends its
distinct keys there, and the values that they find come home.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.hashing import hash_rows, spread_over
from dprep.data.matching import Index, numbered
from dprep.data.types import HIDDEN, Flags, Ints, Types
from dprep.families.joins.sides import Right, Sides, buckets_by_key, gather_right
from dprep.movement import Elsewhere, Exchange, Pile, Side
from dprep.summaries.survey import buckets_for, survey
from dprep.summary import Fit

FEW_REPEATS = 8
"""A block with no key more often sends them all, and so need not match up the answers."""
_FOUND, _HASH = HIDDEN + "found", HIDDEN + "hash"


@dataclass(frozen=True, eq=False)
class Lookup:
    """Where a block finds its matches."""

    sides: Sides
    right: Right | Side[Block]

    def of(self, block: Block) -> tuple[Flags, dict[str, pa.Array]]:
        """Which rows have a match, and the values that each brings."""
        keys = self.sides.left(block)
        if isinstance(self.right, Right):
            found = self.right.find(keys)
            return found >= 0, self.sides.picked(self.right.rows, found)
        answers = self.right.of(block)
        if answers.rows < block.rows:
            answers = answers.take(numbered(keys)[1])
        values = {name: column.arrow() for name, column in answers.columns.items()}
        return arrays.to_numpy(values.pop(_FOUND)), values


def look_up(sides: Sides, types: Types) -> Fit[Lookup]:
    """Prepare for left rows with these columns."""
    size, right = yield from gather_right(sides)
    if right is not None:
        return Lookup(sides, right)
    left = yield from survey({name: types[name] for name in sides.left_keys})
    buckets = buckets_for(size.bytes + left.bytes + left.rows * size.bytes / size.rows)
    deal = Exchange(tuple(sides.right_types), buckets, partial(_deal, sides, buckets))
    piles = yield Elsewhere(sides.table, deal)
    ask, answer = partial(_ask, sides, buckets), partial(_answer, sides, piles)
    return Lookup(sides, (yield Exchange(sides.left_keys, buckets, ask, answer, "side")))


def _deal(sides: Sides, buckets: int, block: Block) -> tuple[Block, Ints]:
    rows = block.write({name: block[name].arrow() for name in block.columns})
    distinct = Right(sides, rows).distinct()
    rows = rows.take(distinct) if len(distinct) < rows.rows else rows
    return rows, buckets_by_key(sides.right(rows), buckets)


def _ask(sides: Sides, buckets: int, block: Block) -> tuple[Block, Ints]:
    hashes = hash_rows(keys := sides.left(block))
    rows = block.write({**dict(zip(sides.left_keys, keys, strict=True)), _HASH: hashes})
    index = Index.of(keys, hashes)
    if np.bincount(index.first).max(initial=0) > FEW_REPEATS:
        rows, hashes = rows.take(distinct := index.distinct()), hashes.take(distinct)
    return rows, spread_over(hashes, buckets)


def _answer(sides: Sides, piles: list[Pile], bucket: int, rows: Block) -> Block:
    right = Right(sides, piles[bucket].load())
    found = right.find(sides.left(rows), arrays.to_numpy(rows[_HASH].arrow()))
    values = {**sides.picked(right.rows, found), _FOUND: np.asarray(found >= 0)}
    return Block({}, rows.rows).write(values)
