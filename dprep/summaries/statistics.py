"""What the jackknife and the bootstrap share: the statistics, and what is said of an estimate."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from dprep.data.block import Block
from dprep.data.groups import Keys
from dprep.data.types import Floats, Names
from dprep.errors import Error
from dprep.summaries.comoments import CoMoments
from dprep.summaries.moments import Moments
from dprep.summaries.pairwise import pairwise
from dprep.summary import Fit

StatisticName = Literal["mean", "variance", "std", "median", "correlation"]

ROUNDING = 1e-13
"""What is left of a sum of squares, as a share, when the rows that remain are all equal."""


class Estimates(NamedTuple):
    """Arrays of shape (groups, units), NaN where the values are too few."""

    groups: Keys
    count: Floats  # type: ignore[assignment]
    estimate: Floats
    bias: Floats
    se: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True)
class Statistic:
    """A statistic of each unit in each group. A unit is a column, or for correlation, the two."""

    name: StatisticName
    columns: Names
    by: Names
    ddof: int

    @property
    def units(self) -> list[str]:
        """The name of each."""
        return [", ".join(self.columns)] if self.name == "correlation" else list(self.columns)

    def values(self, block: Block) -> Floats:
        """Of shape (units, variables, rows), with NaN in all variables where one has a gap."""
        x = block.matrix(self.columns)
        if self.name != "correlation":
            return x[:, None]
        return np.where(np.isnan(x).any(axis=0), np.nan, x)[None]

    def moments(self) -> Fit[tuple[Keys, CoMoments]]:
        """The groups, and their co-moments with a second axis for the unit."""
        if self.name == "correlation":
            groups, rows, mean, squares, products = yield from pairwise(self.columns, self.by)
            count, mean = rows[:, :1, 1], mean[:, None, [0, 1], [1, 0]]
            scatter = np.where(np.eye(2), squares[:, :, ::-1].diagonal(0, 1, 2)[:, None], products)
            scatter = scatter[:, None]
        else:
            found = yield Moments(self.columns, by=self.by)
            groups, own = found.groups, slice(len(found.groups))
            count, mean = found.count[own], found.mean[own, :, None]
            scatter = found.squares[own, :, None, None]
        return groups, CoMoments(count, mean, np.zeros_like(mean), scatter)

    def of(self, moments: CoMoments) -> Floats:
        """The statistic, from co-moments with any leading axes. Not for the median."""
        rows, mean, residue, scatter = moments
        if self.name == "mean":
            return np.where(rows > 0, mean[..., 0] + residue[..., 0], np.nan)
        if self.name == "correlation":
            spreads = np.sqrt(scatter[..., 0, 0]) * np.sqrt(scatter[..., 1, 1])
            return np.clip(scatter[..., 0, 1] / np.where(spreads > 0, spreads, np.nan), -1, 1)
        variance = scatter[..., 0, 0] / np.where(rows > self.ddof, rows - self.ddof, np.nan)
        return variance if self.name == "variance" else np.sqrt(variance)


def refuse_infinite_middle(columns: Names, values: Floats) -> None:
    """Refuse order statistics, of shape (groups, columns, wanted), that are infinite."""
    if (spoilt := np.isinf(values).any(axis=(0, 2))).any():
        raise Error(
            f"column {columns[spoilt.argmax()]!r} has infinite values within reach of its median. "
            "Make them missing first, or leave the column out."
        )
