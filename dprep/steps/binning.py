"""Discretisation."""

from itertools import pairwise
from typing import Annotated

import numpy as np
from pydantic import Field, field_validator

from dprep.data.types import Floats
from dprep.families.binwise import MOST_BINS, BinStep, Edges, midpoints, quantile_cuts
from dprep.families.columnwise import Seed
from dprep.registry import register
from dprep.scope import Scope
from dprep.summaries.histogram import even_edges
from dprep.summaries.kmeans import kmeans
from dprep.summaries.moments import Moments
from dprep.summary import Fit, together

Bins = Annotated[int, Field(ge=1, le=MOST_BINS, description="How many bins to make.")]


@register
class BinWidth(BinStep):
    """Cut the range from the least value to the greatest into bins of equal width.

    As in every `bin_` step, the result is an int32 code from 0, or with `labels` an ordered
    category such as `(2.5, 5]`. Bins are closed on the right and the outer ones are unbounded, so
    any new value has a bin, and a missing one stays missing. Values are compared as float64. The
    run says which columns end with one bin, as a constant one does, or with fewer than asked.
    """

    bins: Bins = 10

    examples = ({}, {"columns": ["temp"], "bins": 4, "labels": True, "suffix": "_bin"})

    def fit(self, scope: Scope) -> Fit[Edges]:
        moments = yield Moments(scope.columns)
        return Edges.of(
            list(map(self._cuts, moments.min[0], moments.max[0], strict=True)), self.bins
        )

    def _cuts(self, low: float, high: float) -> Floats | None:
        cuts = even_edges(np.array(low), np.array(high), self.bins)
        return None if np.isnan(low) else cuts[cuts < high]


@register
class BinQuantile(BinStep):
    """Cut at exact quantiles, so that bins hold equal shares of the rows, as pandas' `qcut` does.

    Equal values share a bin. Edges that ties make equal are merged, and an edge at the greatest
    value is left out, since nothing is above it.
    """

    bins: Bins = 10

    passes = 2
    examples = ({}, {"columns": ["wind", "visits"], "bins": 4, "labels": True})

    def fit(self, scope: Scope) -> Fit[Edges]:
        return Edges.of((yield from quantile_cuts(scope.columns, self.bins)), self.bins)


@register
class BinKMeans(BinStep):
    """Cut midway between the centres that k-means finds in each column by itself.

    The centres are those of the `kmeans` analysis, so they are a local optimum from seeded starts.
    A column with fewer distinct values than `bins` gets a bin for each.
    """

    bins: int = Field(10, ge=1, le=1000, description="How many bins to make.")
    seed: Seed = 0

    passes = 3
    examples = ({"bins": 3},)

    def fit(self, scope: Scope) -> Fit[Edges]:
        fits = (kmeans((name,), self.bins, seed=self.seed) for name in scope.columns)
        cuts = []
        for name, found in zip(scope.columns, (yield from together(*fits)), strict=True):
            centres = np.sort(found.centres[0, found.rows[0] > 0, 0])
            cuts.append(midpoints(name, centres[:-1], centres[1:]) if len(centres) else None)
        return Edges.of(cuts, self.bins)


@register
class BinEdges(BinStep):
    """Cut at given edges: n of them make n + 1 bins. A value on an edge is in the bin below it."""

    edges: tuple[float, ...] = Field(min_length=1, description="The inner edges, in rising order.")

    has_round_edges = True
    examples = ({"columns": ["temp"], "edges": [0, 10, 20], "labels": True},)

    @field_validator("edges")
    @classmethod
    def _rising(cls, edges: tuple[float, ...]) -> tuple[float, ...]:
        for low, high in pairwise(edges):
            if low > high:
                raise ValueError(f"they must rise, but {high:g} comes after {low:g}")
        return edges

    def prepare(self, scope: Scope, learnt: None) -> Fit[Edges]:
        yield from ()
        return Edges.of([np.array(self.edges)] * len(scope.columns))
