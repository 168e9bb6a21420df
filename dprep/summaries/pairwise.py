"""Co-moments of each two columns, over the rows in which both have a value."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dprep.data.block import Block
from dprep.data.groups import Groups, Keys
from dprep.data.types import Floats, Names
from dprep.summaries.comoments import CoMoments, outer
from dprep.summaries.moments import Moments
from dprep.summary import Fit, Summary
lazy from dprep.kernels.pairwise import Columns, all_sums, pair_sums

_CANCELLED = 1e-4
"""A pair that keeps less than this share of a column's squares is summed again by itself."""


class Pairwise(NamedTuple):
    """Of shape (groups, columns, columns). Entry i, j is of the rows that have both i and j."""

    groups: Keys
    rows: Floats
    mean: Floats
    """Of column i."""
    squares: Floats
    """Of the deviations of column i; exactly 0 where it is constant."""
    products: Floats

    def covariance(self, ddof: int) -> Floats:
        """With divisor `rows - ddof`, and NaN where that is not positive."""
        return self.products / np.where(self.rows > ddof, self.rows - ddof, np.nan)

    def correlation(self) -> Floats:
        """Pearson's, and NaN where either column is constant."""
        spread = np.sqrt(np.where(self.squares > 0, self.squares, np.nan))
        values = (self.products / spread / spread.mT).clip(-1, 1)
        return np.where(np.eye(spread.shape[1], dtype=bool), spread / spread, values)


def pairwise(columns: Names, by: Names = ()) -> Fit[Pairwise]:
    """One pass. Infinities, and scales whose squares float64 cannot hold, are refused."""
    found: Pairwise = yield _PairMoments(columns, by=by)
    squares, size = (np.diagonal(each, 0, 1, 2) for each in (found.squares, abs(found.mean)))
    doubtful = ~np.isfinite(squares) | (squares < 1e-290) & (size > 0) & (size < 1e-130)
    if doubtful.any():  # Moments can tell what is wrong
        yield Moments(tuple(columns[j] for j in np.flatnonzero(doubtful.any(axis=0))))
    return found


@dataclass(frozen=True)
class _PairMoments(Summary[CoMoments]):
    """The state has a second axis, for each column paired with itself and with each later one."""

    def partial(self, block: Block, groups: Groups) -> CoMoments:
        left, right = np.triu_indices(len(self.columns))
        self.check_size(len(groups), 72 * len(left))
        sums, slow = np.zeros((len(groups), len(left), 8)), np.ones(len(left), bool)
        with np.errstate(all="ignore"):
            if len(groups) == 1:
                own = [block[name] for name in self.columns]
                columns = Columns.of([c.unmasked() for c in own], [c.mask() for c in own])
                origin, (rows, first, second, products) = columns.origin, all_sums(columns)
                kept = second - first**2 / np.maximum(rows, 1)
                unsure = (kept < _CANCELLED * second.diagonal()[:, None]) & (rows > 0)
                i, j, slow = (left, right), (right, left), (unsure | unsure.T)[left, right]
                parts = origin[left], origin[right], first[i], first[j], second[i], products[i]
                sums[0] = np.where(rows[i] > 0, [rows[i], *parts, second[j]], 0).T
            if slow.any():
                x = block.matrix(self.columns)
                found = pair_sums(x, groups.codes, len(groups), left[slow], right[slow])
                sums[:, slow] = found.transpose(1, 0, 2)
            flat = sums.reshape(-1, 8)
            residue = flat[:, 3:5] / np.maximum(flat[:, :1], 1)
            scatter = flat[:, [[5, 6], [6, 7]]] - outer(flat[:, 3:5], residue)
        return self._by_group(CoMoments(flat[:, 0], flat[:, 1:3], residue, scatter))

    def merge(self, a: CoMoments, b: CoMoments) -> CoMoments:
        a, b = (CoMoments(*(x.reshape(-1, *x.shape[2:]) for x in state)) for state in (a, b))
        return self._by_group(a.merge(b))

    def _by_group(self, state: CoMoments) -> CoMoments:
        pairs = len(self.columns) * (len(self.columns) + 1) // 2
        return CoMoments(*(x.reshape(-1, pairs, *x.shape[1:]) for x in state))

    def finish(self, keys: Keys, state: CoMoments) -> Pairwise:
        left, right = np.triu_indices(width := len(self.columns))
        mean, scatter = state.mean + state.residue, state.scatter
        matrices = np.zeros((4, len(keys), width, width))
        for side, (i, j) in enumerate([(left, right), (right, left)]):
            squares = np.maximum(scatter[..., side, side], 0)
            matrices[:, :, i, j] = state.rows, mean[..., side], squares, scatter[..., 0, 1]
        return Pairwise(keys, *matrices)
