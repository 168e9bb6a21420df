"""Smoothing by bins."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
from pydantic import Field

from dprep.data.groups import Keys
from dprep.data.types import Array, Floats, Names
from dprep.errors import Error, listed
from dprep.families.columnwise import FormulaStep
from dprep.learnt import per_group_table
from dprep.registry import register
from dprep.scope import Scope
from dprep.summaries.histogram import (
    Binned,
    Lookup,
    around_edges,
    even_edges,
    histogram,
    upper_edges,
)
from dprep.summaries.moments import Moments
from dprep.summaries.quantiles import between, order_statistics
from dprep.summary import Fit


@dataclass(frozen=True, eq=False)
class BinValues(Binned):
    """How many values each bin held, and the two that its members become the nearer of."""

    rows: Floats
    low: Floats
    high: Floats

    def notes(self, columns: Names) -> list[str]:
        short = (self.rows[: len(self.groups)] == 0).any(axis=(0, 2))
        names = [name for name, fewer in zip(columns, short, strict=True) if fewer]
        return [f"fewer bins than asked hold values in: {listed(names)}"] if names else []

    def table(self, columns: Names) -> pa.Table:
        count = self.rows.shape[2]
        labels = {
            "column": [name for name in columns for _ in range(count)],
            "bin": np.tile(np.arange(count), len(columns)),
        }
        values = {"up_to": self.edges, "rows": self.rows, "low": self.low, "high": self.high}
        return per_group_table(self.groups, labels, values, overall=True)


@register
class SmoothBins(FormulaStep):
    """Put the values in bins, and replace each by its bin's mean, median or nearer boundary.

    Bins are closed on the right, and the outer ones are unbounded. Equal values share a bin, so
    bins of equal frequency, which end at quantiles, may differ in size. The boundaries are a bin's
    least and greatest member, and a value midway takes the least. A new value in a bin that was
    empty joins the bin below.
    """

    bins: int = Field(10, ge=1, le=100_000, description="How many bins.")
    binning: Literal["frequency", "width"] = Field(
        "frequency", description="What the bins are equal in."
    )
    replace: Literal["mean", "median", "boundary"] = Field(
        "mean", description="What a value becomes."
    )

    keeps_units = True
    passes = 3
    examples = (
        {"bins": 3},
        {"by": "city", "replace": "median"},
        {"binning": "width", "replace": "boundary", "suffix": "_smooth"},
    )

    def completes(self, name: str, scope: Scope) -> bool:
        return name in scope.complete

    def fit(self, scope: Scope) -> Fit[BinValues]:
        groups, edges = yield from self._edges(scope.columns)
        bins = yield from histogram(scope.columns, groups, edges)
        low, high = bins.low, bins.high
        if self.replace == "mean":
            low = high = bins.mean()
        elif self.replace == "median":
            rows = bins.rows.astype(np.int64)
            first = np.where(rows > 0, rows.cumsum(axis=2) - rows, 0)
            ranks = np.concatenate([first + (rows - 1).clip(0) // 2, first + rows // 2], axis=2)
            found = yield from order_statistics(scope.columns, ranks, self.by)
            low = high = between(found.values, np.array(0.5))
        if (spoilt := (~np.isfinite([low, high]) & (bins.rows > 0)).any(axis=(0, 1, 3))).any():
            raise Error(
                f"column {scope.columns[spoilt.argmax()]!r} has infinite values, which would spoil "
                f"a bin's {self.replace}. Make them missing first, or leave the column out."
            )
        own = np.maximum.accumulate(np.where(bins.rows > 0, np.arange(self.bins), 0), axis=2)
        empty = ~bins.rows.any(axis=2, keepdims=True)
        low, high = (np.where(empty, np.nan, np.take_along_axis(x, own, 2)) for x in (low, high))
        edges = np.concatenate([edges, np.full(empty.shape, np.inf)], axis=2)
        return BinValues(groups, edges, bins.rows, low, high)

    def _edges(self, columns: Names) -> Fit[tuple[Keys, Floats]]:
        if self.binning == "width":
            moments = yield Moments(columns, by=self.by)
            return moments.groups, even_edges(moments.min, moments.max, self.bins)
        found = yield from around_edges(columns, self.bins, self.by)
        return found.groups, upper_edges(found)[..., :-1]

    def formula(self, x: Floats, learnt: Lookup) -> Array:
        bins = learnt.bins(x)
        y: Floats = learnt.pick("low", bins)
        if self.replace == "boundary":
            high = learnt.pick("high", bins)
            y = np.where(x - y <= high - x, y, high)
        y[np.isnan(x)] = np.nan
        return y
