"""Discretisation."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Annotated, Any, ClassVar

import numpy as np
import pyarrow as pa
from pydantic import Field, field_validator

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.types import Array, Floats, Names
from dprep.errors import Error, counted, listed
from dprep.families.columnwise import ColumnStep, Seed
from dprep.learnt import Learnt
from dprep.registry import register
from dprep.scope import Scope
from dprep.summaries.histogram import around_cuts, even_edges
from dprep.summaries.kmeans import kmeans
from dprep.summaries.moments import Moments
from dprep.summaries.quantiles import order_statistics
from dprep.summary import Fit, together

MOST_BINS = 10_000
Bins = Annotated[int, Field(ge=1, le=MOST_BINS, description="How many bins to make.")]
LABELS = pa.dictionary(pa.int32(), pa.string(), ordered=True)


@dataclass(frozen=True, eq=False)
class Edges(Learnt):
    """Each column's edges in rising order, the outer two included; none if it had no value.

    The outer edges are only for labels: no value is beyond the first bin or the last.
    """

    edges: list[Floats]
    asked: int
    """The number of bins that was asked for, or 0."""

    @classmethod
    def of(cls, cuts: Sequence[Floats | None], asked: int = 0) -> Edges:
        """From inner edges, which may repeat; None for a column with no value."""
        edges = [[] if c is None else [[-np.inf], np.unique(c) + 0.0, [np.inf]] for c in cuts]
        return cls([np.concatenate([np.zeros(0), *each]) for each in edges], asked)

    @cached_property
    def labels(self) -> list[pa.Array]:
        """For each column, the name of each bin."""
        return [arrays.texts(interval_labels(edges)) for edges in self.edges]

    def unlearnt(self) -> list[int]:
        return [j for j, edges in enumerate(self.edges) if not len(edges)]

    def notes(self, columns: Names) -> list[str]:
        bins = {name: len(edges) - 1 for name, edges in zip(columns, self.edges, strict=True)}
        single = [name for name, count in bins.items() if count == 1]
        fewer = [f"{name} ({count})" for name, count in bins.items() if 1 < count < self.asked]
        notes = [f"only one bin: {listed(single)}"] * bool(single)
        return notes + [f"fewer than {counted(self.asked, 'bin')}: {listed(fewer)}"] * bool(fewer)

    def table(self, columns: Names) -> pa.Table:
        bins = [len(labels) for labels in self.labels]
        return arrays.table(
            {
                "column": arrays.take(arrays.texts(columns), np.repeat(range(len(bins)), bins)),
                "bin": np.concatenate([np.arange(count) for count in bins]),
                "low": np.concatenate([edges[:-1] for edges in self.edges]),
                "high": np.concatenate([edges[1:] for edges in self.edges]),
            }
        )


def interval_labels(edges: Floats) -> list[str]:
    """'(-inf, 2.5]', '(2.5, inf)'. Edges have 12 digits, or all if they need more to differ."""
    texts = [f"{edge:.12g}" for edge in edges.tolist()]
    if len(set(texts)) < len(texts) or any("e+" in text for text in texts):
        texts = [repr(edge).removesuffix(".0") for edge in edges.tolist()]
    labels = [f"({low}, {high}{']' if high != 'inf' else ')'}" for low, high in pairwise(texts)]
    if labels and np.isfinite(edges[0]):
        labels[0] = "[" + labels[0][1:]
    return labels


def bin_codes(x: Array, cuts: Array) -> Array:
    """How many of the cuts are below each value."""
    if len(cuts) > 100:
        return np.searchsorted(cuts, x).astype(np.int32)
    codes = np.zeros(len(x), np.uint8)
    for cut in cuts:  # vector comparisons beat a search, whose branches cannot be foreseen
        codes += (x > cut).view(np.uint8)
    return codes.astype(np.int32)


def midpoints(name: str, below: Floats, above: Floats) -> Floats:
    """Cuts that part neighbouring values, even those with no float between them."""
    if np.isinf(below).any() or np.isinf(above).any():
        raise _infinite(name)
    middle = below / 2 + above / 2
    return np.where((below <= middle) & (middle < above), middle, below)


def _infinite(name: str) -> Error:
    return Error(
        f"column {name!r} has infinite values where an edge is needed. "
        "Make them missing first, or leave the column out."
    )


class BinStep(ColumnStep):
    """Learns `Edges`, and replaces each value by its bin."""

    labels: bool = Field(False, description="Write ordered intervals in place of codes from 0.")

    is_formula = True
    has_round_edges: ClassVar[bool] = False
    """Whether edges are decimals such as 0.1, which the float32 0.1 must not be above."""

    def output_type(self, type_: pa.DataType) -> pa.DataType:
        return LABELS if self.labels else pa.int32()

    def sources(self, name: str, scope: Scope) -> Names:
        return (name,)

    def apply(self, block: Block, scope: Scope, prepared: Edges) -> Block:
        results: dict[str, Any] = {}
        for j, name in block.among(scope.columns):
            if not len(prepared.edges[j]):
                results[self.output_name(name)] = block[name]
                continue
            x, cuts = block[name].floats(), prepared.edges[j][1:-1]
            with np.errstate(over="ignore"):
                cuts = cuts.astype(x.dtype) if self.has_round_edges else cuts
            bins = arrays.from_numpy(bin_codes(x, cuts), np.isnan(x))
            if self.labels:
                bins = pa.DictionaryArray.from_arrays(
                    bins, prepared.labels[j], ordered=True, safe=False
                )
            results[self.output_name(name)] = bins
        return block.write(results)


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


def quantile_cuts(columns: Names, bins: int) -> Fit[list[Floats | None]]:
    """Each column's distinct inner edges.

    Ranks are worked out in integers: 0.7 * 90 in floats would put an edge just below its value.
    """
    found = yield from order_statistics(columns, partial(around_cuts, bins))
    cuts: list[Floats | None] = []
    for name, count, values in zip(columns, found.count[0], found.values[0], strict=True):
        (low, high), weight = (
            np.split(values, 2),
            (count - 1) * np.arange(1, bins + 1) % bins / bins,
        )
        with np.errstate(invalid="ignore"):
            between = low + (high / 2 - low / 2) * weight * 2
        edges = np.where(between < high, between, low)
        if np.isinf([low, high])[:, edges < high[-1]].any():
            raise _infinite(name)
        cuts.append(np.unique(edges[edges < high[-1]]) if count else None)
    return cuts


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
