"""In a few columns, a k-d tree tells which points are worth measuring, and decides no more."""

from dataclasses import dataclass
from typing import Any

import numpy as np
lazy from scipy.spatial import KDTree

from dprep.data.budget import budget
from dprep.data.types import Flags, Floats, Ints

MOST_COLUMNS = 6
"""With more, measuring every pair is as quick."""
FEWEST_POINTS = 8192
_PROBE = 32


@dataclass(frozen=True, eq=False)
class Tree:
    """The points of a block. Those with a gap are `apart`."""

    index: Any
    held: Ints
    apart: Ints
    norm: float

    @classmethod
    def of(cls, values: Floats, norm: float) -> Tree | None:
        """A tree for these (columns, points), if they are enough for one to pay."""
        if len(held := np.flatnonzero(whole := _are_whole(values))) < FEWEST_POINTS:
            return None
        held = held[_index(values.T[held]).indices]  # so that a leaf is in one place
        return cls(_index(values.T[held]), held, np.flatnonzero(~whole), norm)

    def nearest(self, queries: Floats, k: int, count: int) -> tuple[Ints, Ints]:
        """Those queries whose k nearest are surely among `count` points here, and those points."""
        asked = np.flatnonzero(_are_whole(queries))
        asked = asked[_index(queries.T[asked]).indices]  # neighbours in turn, for the cache
        for some in (asked[:: len(asked) // _PROBE + 1], asked):  # among ties a tree is slow
            distances, points = self.index.query(queries.T[some], count, p=self.norm)
            sure = distances[:, -1] > _beyond_rounding(distances[:, k - 1])
            if 4 * sure.sum() < len(some):
                break
        return some[sure], self.held[points[sure]]

    def within(self, queries: Floats, distance: float) -> Ints | None:
        """In order, all points that may be this close to any query. None if that could be most."""
        if not _are_whole(queries).all():
            return None
        reach, own = _beyond_rounding(min(distance, 1e152)), _index(queries.T)
        if own.count_neighbors(self.index, reach, self.norm) > len(self.held):
            return None
        pairs = own.sparse_distance_matrix(self.index, reach, self.norm, "ndarray")
        return np.union1d(self.held[pairs["j"]], self.apart)


def most_points(columns: int) -> int:
    """How many go into one tree. Every query visits every tree, so they are made large."""
    return budget().bucket_bytes // (8 * columns + 24)


def _index(points: Floats) -> Any:
    return KDTree(points, leafsize=32, balanced_tree=False)


def _are_whole(values: Floats) -> Flags:
    return np.asarray(~np.isnan(values).any(axis=0))


def _beyond_rounding(distance: Any) -> Any:
    return distance * (1 + 1e-9) + 1e-145
