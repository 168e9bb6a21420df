"""A sample of the distinct rows that neither the cut of the data nor its order changes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dprep.data.block import Block
from dprep.data.groups import Groups, Keys
from dprep.data.types import Array, Floats, Ints
from dprep.errors import Error
from dprep.kernels import clusters
from dprep.summaries.moments import refuse_infinite
from dprep.summary import Summary

_MOST_POINTS = 16_000
_MOST_VALUES = 2**21


class PointState(NamedTuple):
    """For each group, the points with the least hashes in order, and then zeros."""

    rows: Ints
    """All rows without a gap, sampled or not."""
    gaps: Ints
    infinite: Ints
    hashes: Array
    copies: Floats
    """How many rows of the whole table hold each point."""
    points: Floats
    """Of shape (groups, points, columns)."""


@dataclass(frozen=True)
class PointSample(Summary[PointState]):
    """Answered by the keys and their `PointState`. Rows with a gap are left out.

    A group keeps up to 16,000 points: fewer if there are many groups or columns, but `least`.
    """

    least: int = 1
    seed: int = 0

    is_ragged = True

    def partial(self, block: Block, groups: Groups) -> PointState:
        x, count = block.matrix(self.columns), len(groups)
        hashes = clusters.hashes(x, self.seed)
        unusable = np.flatnonzero(hashes == 0)
        gaps = np.bincount(groups.codes[unusable], minlength=count)
        infinite = self._infinite(x.take(unusable, 1), groups.codes[unusable], count)
        size = self._size(count)
        # Low hashes alone nearly always fill the sample, which saves sorting the others.
        for share in (1.1 * size * count / max(block.rows - len(unusable), 1), 1):
            at = np.flatnonzero((hashes > 0) & (hashes <= int(min(share, 1) * 2**64) - 1))
            chosen, copies = self._least(hashes[at], np.ones(len(at)), groups.codes[at], count)
            if share >= 1 or np.count_nonzero(copies) == size * count:
                break
        chosen, held = at[chosen], copies > 0
        points = x.T[chosen] + 0.0
        points[~held] = 0
        return PointState(
            groups.sizes - gaps, gaps, infinite, hashes[chosen] * held, copies, points
        )

    def merge(self, a: PointState, b: PointState) -> PointState:
        hashes, copies, points = map(np.hstack, zip(a[3:], b[3:], strict=True))
        group, slot = np.nonzero(copies)
        chosen, copies = self._least(hashes[group, slot], copies[group, slot], group, len(copies))
        at, held = (group[chosen], slot[chosen]), copies > 0
        points = points[at]
        points[~held] = 0
        counts = a.rows + b.rows, a.gaps + b.gaps, a.infinite + b.infinite
        return PointState(*counts, hashes[at] * held, copies, points)

    def finish(self, keys: Keys, state: PointState) -> tuple[Keys, PointState]:
        refuse_infinite(self.columns, state.infinite.sum(axis=0))
        return keys, state

    def _size(self, groups: int) -> int:
        """It only falls as groups are added, so no merge misses a point that was let go."""
        share = _MOST_VALUES // (max(groups, 1) * (len(self.columns) + 2))
        return max(self.least, min(share, _MOST_POINTS))

    def _least(self, hashes: Array, copies: Floats, codes: Ints, count: int) -> tuple[Ints, Floats]:
        """For each group, where its least distinct hashes are, and the copies of each."""
        order = np.argsort(hashes)
        if count > 1:
            order = order[np.argsort(codes[order], kind="stable")]
        hashes, codes = hashes[order], codes[order]
        is_new = np.ones(len(order), bool)
        is_new[1:] = (hashes[1:] != hashes[:-1]) | (codes[1:] != codes[:-1])
        first = np.flatnonzero(is_new)
        distinct = np.bincount(codes[first], minlength=count)
        slots = np.arange(min(self._size(count), int(distinct.max(initial=0))))
        self.check_size(count, 8 * len(slots) * (len(self.columns) + 2))
        held = slots < distinct[:, None]
        at = ((np.cumsum(distinct) - distinct)[:, None] + slots) * held
        return order[first[at]], np.add.reduceat(copies[order], first)[at] * held

    def _infinite(self, x: Floats, codes: Ints, count: int) -> Ints:
        if (huge := (np.abs(x) >= clusters.LARGEST) & np.isfinite(x)).any():
            raise Error(
                f"column {self.columns[huge.any(axis=1).argmax()]!r} has values whose square "
                "float64 cannot hold (beyond 1e150). Change its units first."
            )
        column, row = np.nonzero(np.isinf(x))
        cells = np.bincount(codes[row] * len(x) + column, minlength=count * len(x))
        return cells.reshape(count, len(x))
