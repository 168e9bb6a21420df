"""Means of several columns together, and the sums of products of their deviations."""

from typing import NamedTuple

import numpy as np

from dprep.data.groups import Groups
from dprep.data.types import Floats


class CoMoments(NamedTuple):
    """A summary state, of shapes (groups,), (groups, columns) and (groups, columns, columns)."""

    rows: Floats
    mean: Floats
    residue: Floats
    """What rounding took from `mean`."""
    scatter: Floats

    @classmethod
    def of(cls, x: Floats, groups: Groups) -> CoMoments:
        """The state of a complete matrix of shape (columns, rows)."""
        rows = groups.sizes.astype(float)
        divisor = np.maximum(rows, 1)[:, None]
        with np.errstate(over="ignore", invalid="ignore"):
            mean = groups.sums(x) / divisor
            first, second = groups.products(x, mean)
            residue = first / divisor
            return cls(rows, mean, residue, second - outer(first, residue))

    def merge(self, other: CoMoments) -> CoMoments:
        """The state of both sets of rows."""
        rows = self.rows + other.rows
        share = other.rows / np.maximum(rows, 1)
        seen = self.rows[:, None] > 0
        base = np.where(seen, self.mean, other.mean)
        residue = np.where(seen, self.residue, other.residue)
        with np.errstate(over="ignore", invalid="ignore"):
            delta = (other.mean - base) + (other.residue - residue)
            step = delta * share[:, None]
            mean = base + step
            scatter = self.scatter + other.scatter + outer(delta * self.rows[:, None], step)
            return CoMoments(rows, mean, residue + (step - (mean - base)), scatter)


def outer(a: Floats, b: Floats) -> Floats:
    """The outer product of each group's two vectors."""
    return a[:, :, None] * b[:, None, :]
