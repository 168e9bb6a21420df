"""How many pairs of rows show each pattern of levels, among all the pairs of a table."""

from functools import partial
from typing import NamedTuple

import numpy as np

from dprep.data.block import Block
from dprep.data.types import Flags, Floats, Ints
from dprep.families.entities.agreement import Methods, cleaned, compared, packed, unpacked
from dprep.families.entities.blocking import CHUNK, Blocking, Candidates, pairs_within
from dprep.movement import Collect
from dprep.summaries.counts import Ranking
from dprep.summary import Fit, together

DRAWN_ROWS = 2**14
DRAWN_PAIRS = 2**18


class Patterns(NamedTuple):
    """Pairs that a rule finds are counted, and the rest are estimated from random pairs."""

    levels: Ints
    """Of shape (columns, patterns)."""
    pairs: Floats
    found: Flags
    """Whether each rule finds each pattern, of shape (rules, patterns)."""
    rows: int
    stands_for: float
    """How many pairs each random one stands for."""


def count_patterns(blocking: Blocking, ranking: Ranking, seed: int) -> Fit[Patterns]:
    """One pass. A table of up to 724 rows has all its pairs counted."""
    rows, names = int(ranking.sizes[0]), list(blocking.methods)
    shares, drawn = yield from together(
        blocking.visit(ranking, _counted), _random_pairs(blocking.methods, ranking, seed)
    )

    def found(patterns: Ints) -> Flags:
        equal = unpacked(patterns, len(names)) == 0
        keys = ([names.index(key) for key in rule] for rule in blocking.rules)
        return np.array([equal[own].all(axis=0) for own in keys])

    patterns, pairs = _counted(drawn)
    stands_for = max(rows * (rows - 1) / 2 / max(pairs.sum(), 1), 1)
    others = ~found(patterns).any(axis=0)
    total = patterns[others], pairs[others] * stands_for
    for share in shares:
        total = _added(total, share.load())
    return Patterns(unpacked(total[0], len(names)), total[1], found(total[0]), rows, stands_for)


def _counted(candidates: Candidates) -> tuple[Ints, Floats]:
    total = np.zeros(0, np.int64), np.zeros(0)
    for left, right in candidates.pairs:
        patterns = packed(column.levels(left, right) for column in candidates.columns.values())
        distinct, pairs = np.unique(patterns, return_counts=True)
        total = _added(total, (distinct, pairs.astype(float)))
    return total


def _added(a: tuple[Ints, Floats], b: tuple[Ints, Floats]) -> tuple[Ints, Floats]:
    patterns, which = np.unique(np.concatenate([a[0], b[0]]), return_inverse=True)
    return patterns, np.bincount(which, np.concatenate([a[1], b[1]])).astype(float)


def _random_pairs(methods: Methods, ranking: Ranking, seed: int) -> Fit[Candidates]:
    """Some rows in a ring, in random order, each paired with the next few."""
    rows = int(ranking.sizes[0])
    size = min(rows, DRAWN_ROWS)
    numbers = np.random.default_rng(seed).choice(rows, size, replace=False)
    blocks = yield Collect(tuple(methods), partial(_drawn, methods, ranking, numbers))
    if not blocks:
        return Candidates({}, numbers, iter(()))
    drawn = Block.join([block.stored.load() for block in blocks])
    columns = compared(drawn.take(np.argsort(np.argsort(numbers))), methods)
    if size * (size - 1) // 2 <= DRAWN_PAIRS:
        return Candidates(columns, numbers, pairs_within(np.array([size])))
    chunks = (np.divmod(np.arange(at, at + CHUNK), size) for at in range(0, DRAWN_PAIRS, CHUNK))
    return Candidates(columns, numbers, ((left, (left + 1 + by) % size) for by, left in chunks))


def _drawn(methods: Methods, ranking: Ranking, numbers: Ints, block: Block) -> Block:
    return cleaned(block.filter(np.isin(ranking.of(block)[1], numbers)), methods)
