"""The base of steps that cut each column into bins, and the edges that they learn."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa
from pydantic import Field

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.types import Array, Floats, Names
from dprep.errors import Error, counted, listed
from dprep.families.columnwise import ColumnStep
from dprep.learnt import Learnt
from dprep.scope import Scope
from dprep.summaries.histogram import around_edges, upper_edges
from dprep.summary import Fit

MOST_BINS = 10_000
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


def quantile_cuts(columns: Names, bins: int) -> Fit[list[Floats | None]]:
    """Each column's distinct inner edges, for bins of equal frequency."""
    found = yield from around_edges(columns, bins)
    cuts: list[Floats | None] = []
    for name, pairs, edges, count in zip(
        columns, found.values[0], upper_edges(found)[0], found.count[0], strict=True
    ):
        inner = edges < pairs[-1]
        if np.isinf(pairs.reshape(2, bins)[:, inner]).any():
            raise _infinite(name)
        cuts.append(np.unique(edges[inner]) if count else None)
    return cuts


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
