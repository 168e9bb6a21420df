"""The pairs of rows worth comparing: those that share all the keys of some rule.

Each rule is an exchange by its keys. A pair belongs to the first rule that finds it.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.budget import budget
from dprep.data.groups import Groups
from dprep.data.hashing import buckets_of
from dprep.data.types import HIDDEN, Ints, Names
from dprep.errors import Error
from dprep.families.entities.agreement import Compared, Methods, cleaned, compared
from dprep.movement import Exchange, Stored
from dprep.summaries.counts import Ranking
from dprep.summary import Fit

CHUNK = 2**17
"""About how many pairs are compared at a time."""
_NUMBER = HIDDEN + "number"
_CELL_BYTES = 100
"""An allowance for one value, in Arrow and as the Python string that RapidFuzz needs."""


class Candidates(NamedTuple):
    """Some rows, and the pairs among them."""

    columns: dict[str, Compared]
    numbers: Ints
    """Where the rows are in the table."""
    pairs: Iterator[tuple[Ints, Ints]]
    """A chunk at a time, as positions among these rows."""


@dataclass(frozen=True)
class Blocking:
    """The rules, and every column that is compared or is a key."""

    rules: tuple[Names, ...]
    methods: Methods

    def check(self, rows: int, most: int) -> Fit[None]:
        """Refuse a block of more than `most` rows. Only keys and their counts are moved."""
        if rows <= most:
            return
        if not all(self.rules):
            raise Error(
                f"all {_pairs(rows):,} pairs of {rows:,} rows would be compared. Set block to "
                "columns in which matching rows are likely to be equal."
            )
        buckets = [_buckets(rows, len(rule)) for rule in self.rules]
        found = yield tuple(
            Exchange(rule, count, partial(self._counted, rule, count), partial(_largest, rule))
            for rule, count in zip(self.rules, buckets, strict=True)
        )
        size, key = min((*rule for rule in found), key=lambda p: (-p[0], p[1]))
        if size > most:
            raise Error(
                f"{size:,} rows have {key}, which makes {_pairs(size):,} pairs, and a block may "
                f"have {most:,} rows. Add a key to that rule, blank the value if it stands for "
                "unknown, or raise max_block."
            )

    def visit(self, ranking: Ranking, work: Callable[[Candidates], Any]) -> Fit[list[Stored]]:
        """What `work` makes of each share of the pairs."""
        count = _buckets(int(ranking.sizes[0]), len(self.methods))
        found = yield tuple(
            Exchange(
                tuple(self.methods),
                count,
                partial(self._dealt, rule, count, ranking),
                partial(self._visited, position, work),
                "stored",
            )
            for position, rule in enumerate(self.rules)
        )
        return [*rule for rule in found]

    def _counted(self, rule: Names, count: int, block: Block) -> tuple[Block, Ints]:
        groups = Groups.of(cleaned(block, {key: self.methods[key] for key in rule}), rule)
        rows = Block({}, len(groups)).write({**groups.keys.columns(), _NUMBER: groups.sizes})
        return _by_key(rows, rule, count)

    def _dealt(self, rule: Names, count: int, ranking: Ranking, block: Block) -> tuple[Block, Ints]:
        rows = cleaned(block, self.methods).write({_NUMBER: ranking.of(block)[1]})
        return _by_key(rows, rule, count)

    def _visited(
        self, position: int, work: Callable[[Candidates], Any], bucket: int, rows: Block
    ) -> Any:
        groups = Groups.of(rows, self.rules[position])
        shared = np.flatnonzero(groups.sizes[groups.codes] > 1)
        rows = rows.take(shared[np.argsort(groups.codes[shared])])
        columns = compared(rows, self.methods)

        def pairs() -> Iterator[tuple[Ints, Ints]]:
            for left, right in pairs_within(groups.sizes[groups.sizes > 1]):
                for rule in self.rules[:position]:
                    found = np.all([columns[key].equal(left, right) for key in rule], axis=0)
                    left, right = left[~found], right[~found]
                yield left, right

        return work(Candidates(columns, arrays.to_numpy(rows[_NUMBER].arrow()), pairs()))


def pairs_within(sizes: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Every pair in each of some consecutive runs of rows, a chunk at a time."""
    later = np.repeat(np.cumsum(sizes), sizes) - np.arange(sizes.sum()) - 1
    before = np.cumsum(later) - later
    edges = np.searchsorted(before, np.arange(0, later.sum() + CHUNK, CHUNK))
    for start, stop in pairwise(edges):
        left = np.repeat(np.arange(start, stop), later[start:stop])
        if len(left):
            yield left, left + 1 + np.arange(len(left)) + before[start] - before[left]


def _pairs(rows: int) -> int:
    return rows * (rows - 1) // 2


def _buckets(rows: int, columns: int) -> int:
    """Enough to bound their size, and to share out the work unless there is little."""
    return max(rows * columns * _CELL_BYTES // budget().bucket_bytes + 1, min(rows // 10_000, 8))


def _by_key(rows: Block, rule: Names, count: int) -> tuple[Block, Ints]:
    """The rows that have all the keys, and their buckets."""
    if rule:
        rows = rows.filter(~np.any([rows[key].missing() for key in rule], axis=0))
    if count == 1 or not rule:
        return rows, np.zeros(rows.rows, np.int64)
    return rows, buckets_of([rows[key].arrow() for key in rule], count)


def _largest(rule: Names, bucket: int, rows: Block) -> tuple[int, str]:
    if not rows.rows:
        return 0, ""
    groups = Groups.of(rows, rule)
    sizes = np.bincount(groups.codes, rows.floats(_NUMBER))
    tied = groups.keys.take(np.flatnonzero(sizes == sizes.max()))
    return int(sizes.max()), tied.describe(int(tied.order()[0]))
