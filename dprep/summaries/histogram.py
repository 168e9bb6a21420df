"""Counts, sums and extremes between given edges. Bins are closed on the right."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dprep.data.block import Block
from dprep.data.groups import Groups, Keys
from dprep.data.types import Floats, Ints, Names
from dprep.kernels import binned, grouped
from dprep.learnt import PerColumn
from dprep.summaries.quantiles import Quantiles, between, order_statistics
from dprep.summary import Fit, Summary


class Bins(NamedTuple):
    """Arrays of shape (groups, columns, bins). In an empty bin all are 0."""

    rows: Floats
    sum: Floats
    low: Floats
    high: Floats

    def mean(self) -> Floats:
        """The mean of each bin's members, which is exact if they are all equal."""
        return np.clip(self.sum / np.maximum(self.rows, 1), self.low, self.high)


@dataclass(frozen=True, eq=False)
class Histogram(Summary[Bins]):
    """Answered by `Bins`, which are one more than the `edges`, since the outer are unbounded.

    The edges are of shape (groups, columns, edges), for the groups in `keys`.
    """

    keys: Keys = field(kw_only=True)
    edges: Floats = field(kw_only=True)

    any_order = True

    def partial(self, block: Block, groups: Groups) -> Bins:
        count = self.edges.shape[2] + 1
        owners = self.keys.find(groups.keys)
        state = np.empty((4, len(groups), len(self.columns), count))
        first = groups.codes * count
        for j, name in enumerate(self.columns):
            x = block.floats(name)
            cells = binned.locate(x, groups.codes, self.edges[owners, j])
            if len(groups) > 1:
                cells += first
            totals = grouped.totals(x, cells, len(groups) * count)
            state[:, :, j] = totals.T.reshape(4, len(groups), count)
        np.copyto(state[2:], 0, where=state[0] == 0)
        return Bins(*state)

    def merge(self, a: Bins, b: Bins) -> Bins:
        with np.errstate(over="ignore", invalid="ignore"):
            total = a.sum + b.sum
        return Bins(
            a.rows + b.rows,
            total,
            np.where((b.rows == 0) | (a.rows > 0) & (a.low < b.low), a.low, b.low),
            np.where((b.rows == 0) | (a.rows > 0) & (a.high > b.high), a.high, b.high),
        )


def histogram(columns: Names, groups: Keys, edges: Floats) -> Fit[Bins]:
    """The bins of each group, and of all rows if the edges have a last row for those."""
    asked = [Histogram(columns, by=groups.names, keys=groups, edges=edges[: len(groups)])]
    asked[0].check_size(len(groups), 32 * len(columns) * (edges.shape[2] + 1))
    if len(edges) > len(groups):
        asked.append(Histogram(columns, keys=Keys(), edges=edges[-1:]))
    found = yield tuple(asked)
    return Bins(*map(np.concatenate, zip(*found, strict=True)))


def even_edges(low: Floats, high: Floats, bins: int) -> Floats:
    """The inner edges of bins of equal width, on a new last axis. Whole numbers are exact."""
    low, high, k = low[..., None], high[..., None], np.arange(1, bins)
    with np.errstate(over="ignore"):
        edges = low + (high - low) * k / bins
    return np.where(np.isfinite(edges), edges, low / bins * (bins - k) + high / bins * k)


def around_edges(columns: Names, bins: int, by: Names = ()) -> Fit[Quantiles]:
    """The values just below each upper edge of bins of equal frequency, and then those above."""
    return order_statistics(columns, partial(_ranks_around, bins), by)


def upper_edges(around: Quantiles) -> Floats:
    """The edges between the values that `around_edges` found. The last is the greatest value."""
    low, high = np.split(around.values, 2, axis=2)
    bins = low.shape[2]
    edges = between(around.values, _cuts(bins, around.count) % bins / bins)
    return np.where(edges < high, edges, low)


def _cuts(bins: int, count: Ints) -> Ints:
    """Ranks times `bins`. In floats, 0.7 * 90 would put an edge just below its value."""
    return np.asarray((count - 1).clip(0)[:, :, None] * np.arange(1, bins + 1))


def _ranks_around(bins: int, count: Ints) -> Ints:
    cuts = _cuts(bins, count)
    return np.concatenate([cuts // bins, -(-cuts // bins)], axis=2)


class Lookup(NamedTuple):
    """One column of a `Binned`, and each row's group."""

    arrays: dict[str, Any]
    codes: Ints | None

    def bins(self, x: Floats) -> Ints:
        """How many edges lie below each value."""
        codes = np.zeros(len(x), np.int64) if self.codes is None else self.codes
        return binned.locate(x, codes, self.arrays["edges"])

    def take(self, rows: Ints) -> Lookup:
        """The same for some of the rows."""
        return self if self.codes is None else Lookup(self.arrays, self.codes[rows])

    def pick(self, name: str, bins: Ints | int = 0) -> Any:
        """Each row's entry in one of the arrays."""
        values = self.arrays[name]
        return values.take(bins if self.codes is None else self.codes * values[0].size + bins)


@dataclass(frozen=True, eq=False)
class Binned(PerColumn):
    """Sorted edges for each group and column. Subclasses add numbers for the bins between."""

    edges: Floats

    def at(self, column: int, codes: Ints | None) -> Lookup:  # type: ignore[override]
        """A copy of all bins for every row would be too large, so rows look theirs up."""
        own = {name: np.ascontiguousarray(each[:, column]) for name, each in self.arrays().items()}
        return Lookup(own, codes)
