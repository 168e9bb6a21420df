"""Discretisation at round numbers."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import Field

from dprep.data import arrays
from dprep.data.types import Floats, Ints, Names, fractional
from dprep.families.binwise import BinStep, Edges, interval_labels
from dprep.registry import register
from dprep.scope import Effect, Scope
from dprep.summaries.quantiles import quantiles
from dprep.summary import Fit

_PARTS = {1: 5, 2: 4, 3: 3, 4: 4, 5: 5, 6: 3, 8: 4, 9: 3, 10: 5}


@dataclass(frozen=True, eq=False)
class NestedEdges(Edges):
    """Edges in levels, each of which cuts the bins of the one before."""

    depths: list[Ints]
    """For each edge, the first level that has it, from 1; 0 for the outer two."""

    @cached_property
    def hierarchies(self) -> list[dict[str, Any]]:
        """For each column: its levels' labels, nested, down to each bin's code."""
        return list(map(_hierarchy, self.edges, self.depths, strict=True))

    def table(self, columns: Names) -> pa.Table:
        depths = np.concatenate([each[1:] for each in self.depths])
        return super().table(columns).append_column("depth_of_high", arrays.from_numpy(depths))


def _hierarchy(edges: Floats, depths: Ints) -> dict[str, Any]:
    top: dict[str, Any] = {}
    nodes, deepest = [top] * (len(edges) - 1), depths.max(initial=1)
    for depth in range(1, deepest + 1):
        labels, level = interval_labels(edges[depths <= depth]), np.cumsum(depths <= depth) - 1
        for code, node in enumerate(nodes):
            nodes[code] = node.setdefault(
                labels[level[code]], [str(code)] if depth == deepest else {}
            )
    return top


@register
class BinNatural(BinStep):
    """Cut at round numbers, by the 3-4-5 rule of Han and Kamber.

    The 5th and 95th percentiles are rounded outwards at their leading digit, the unit. A range of
    3, 6 or 9 units makes 3 equal bins; 7 make bins of 2, 3 and 2; 2, 4 or 8 make 4; and 1, 5 or 10
    make 5. Then the ends are fitted to the least and greatest value, each rounded outwards at its
    own leading digit: an outer bin shrinks to it, or one more bin reaches out to it. Each further
    level of `depth` cuts every bin by the same rule.

    What the textbook leaves open is settled so:

    - Both ends are treated alike, so all-negative data gives the mirror image of positive data, and
      a minimum below the rounded low gets a bin of its own. Bins beyond the data are dropped.
    - Where the percentiles are less than half a unit apart, as 1990 and 2020 are, the unit is the
      leading digit of their difference. Where they are equal, the extremes take their place.
    - More than ten units, as from -9000 to 9000, are rounded again at the next digit up.
    - An extreme is rounded no finer than a tenth of the unit, and no coarser than the unit of the
      range from it to the other end.
    - A bin that is no whole number of units wide is cut where it would be if rounded outwards.

    Labels show the round outer edges, as in `[-400, 0]`, but new values beyond them still fall in
    the outer bins. Edges are exact decimals, however small.

    The levels are a concept hierarchy: later in the job, `generalize` with a `level` and no
    `hierarchy` turns the codes or labels into that level's labels.
    """

    depth: int = Field(1, ge=1, le=5, description="How many levels of bins to make.")

    passes = 2
    has_round_edges = True
    examples = ({}, {"columns": ["temp", "wind"], "depth": 2, "labels": True})

    def fit(self, scope: Scope) -> Fit[NestedEdges]:
        found = yield from quantiles(scope.columns, [0, 0.05, 0.95, 1])
        levels = [
            self._levels(values, fractional(scope.types[name]) == pa.float32())
            for name, values in zip(scope.columns, found.values[0], strict=True)
        ]
        return NestedEdges([edges for edges, _ in levels], 0, [depths for _, depths in levels])

    def effect(self, scope: Scope, learnt: NestedEdges | None) -> Effect:
        made = dict(super().effect(scope, learnt).writes)
        for j, name in enumerate(map(self.output_name, scope.columns)):
            hierarchy = (learnt.hierarchies[j] or None) if learnt else {}
            made[name] = made[name]._replace(hierarchy=hierarchy)
        return Effect(adds=made) if self.suffix else Effect(replaces=made)

    def _levels(self, values: Floats, is_narrow: bool) -> tuple[Floats, Ints]:
        if np.isnan(values[0]):
            return np.zeros(0), np.zeros(0, np.int64)
        # The shortest decimal that gives the float, so that 0.3 is not rounded down to 0.2.
        decimals = [Fraction(str(np.float32(x) if is_narrow else x)) for x in values]
        if decimals[0] == decimals[-1]:
            return np.array([float(decimals[0])] * 2), np.zeros(2, np.int64)
        top = _top_level(*decimals)
        depths = dict.fromkeys(top, 1) | {top[0]: 0, top[-1]: 0}
        for depth in range(2, self.depth + 1):
            depths |= {cut: depth for pair in pairwise(sorted(depths)) for cut in _inside(*pair)}
        largest = Fraction(np.finfo(float).max)
        exact = sorted(depths, key=depths.__getitem__)
        floats = [float(max(-largest, min(edge, largest))) for edge in exact]
        edges, first = np.unique(floats, return_index=True)
        return edges, np.array([depths[exact[i]] for i in first])


def _top_level(least: Fraction, low: Fraction, high: Fraction, most: Fraction) -> list[Fraction]:
    low, high = (low, high) if low < high else (least, most)
    unit = _unit(low, high)
    edges = _rounded_split(low, high, unit)
    edges = _reaching(edges, least, unit)
    return _mirrored(_reaching(_mirrored(edges), -most, unit))


def _reaching(edges: list[Fraction], least: Fraction, unit: Fraction) -> list[Fraction]:
    """The edges with their lower end fitted to the least value."""
    digit = min(max(_leading(least), unit / 10), max(_unit(least, edges[-1]), unit))
    start = max([least // digit * digit, *(edge for edge in edges if edge <= least)])
    return [start, *(edge for edge in edges if edge > least)]


def _mirrored(edges: list[Fraction]) -> list[Fraction]:
    return [-edge for edge in reversed(edges)]


def _inside(low: Fraction, high: Fraction) -> list[Fraction]:
    """The next level's edges within a bin."""
    unit = _leading(high - low)
    edges = _rounded_split(low, high, unit) if (high - low) % unit else _split(low, high, unit)
    return [edge for edge in edges if low < edge < high]


def _rounded_split(low: Fraction, high: Fraction, unit: Fraction) -> list[Fraction]:
    while math.ceil(high / unit) - low // unit > 10:
        unit *= 10
    return _split(low // unit * unit, math.ceil(high / unit) * unit, unit)


def _split(low: Fraction, high: Fraction, unit: Fraction) -> list[Fraction]:
    """The rule itself."""
    if (units := (high - low) // unit) == 7:
        return [low + unit * i for i in (0, 2, 5, 7)]
    return [low + (high - low) * i / _PARTS[units] for i in range(_PARTS[units] + 1)]


def _unit(low: Fraction, high: Fraction) -> Fraction:
    unit = _leading(max(-low, high))
    return unit if 2 * (high - low) >= unit else _leading(high - low)


def _leading(x: Fraction) -> Fraction:
    """The place value of the first digit: 100 for -351, and 0 for 0."""
    unit = Fraction(10) ** (len(str(abs(x.numerator))) - len(str(x.denominator)))
    return (unit if unit <= abs(x) else unit / 10) * bool(x)
