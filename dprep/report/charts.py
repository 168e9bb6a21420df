"""What the charts show, in the units of their SVG. The templates draw them."""

import math
from collections.abc import Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from dprep.data.types import Floats
from dprep.report.findings import Row
from dprep.report.text import percent, rounded

MOST_CELLS_ACROSS = 30


class Bar(NamedTuple):
    """One bin. Its height is a percentage."""

    height: float
    label: str
    rows: int
    is_far: bool = False


def bars(row: Row) -> list[Bar]:
    """A column's histogram, with a bar at either end for the values beyond its edges."""
    edges, counts = row["edges"], row["counts"]
    if row["min"] is None:  # the edges of times are in ticks
        inner = [""] * (len(edges) - 1)
    elif all(edge % 1 == 0.5 for edge in edges):
        ends = ((math.ceil(low), math.floor(high)) for low, high in pairwise(edges))
        inner = [f"{low}" if low == high else f"{low} to {high}" for low, high in ends]
    else:
        inner = [f"{rounded(low)} to {rounded(high)}" for low, high in pairwise(edges)]
    labels = [f"below {rounded(edges[0])}", *inner, f"above {rounded(edges[-1])}"]
    first, *middle, last = _scaled(labels, counts)
    below, above = ([bar._replace(is_far=True)] * (bar.rows > 0) for bar in (first, last))
    return below + middle + above


def histograms(bins: Sequence[Row]) -> list[tuple[str, float, float, list[Bar]]]:
    """Each column in the result of `histogram`, with its range."""
    found = []
    for name, group in groupby(bins, lambda each: each["column"]):
        own = list(group)
        labels = [f"{rounded(each['low'])} to {rounded(each['high'])}" for each in own]
        shown = _scaled(labels, [each["count"] for each in own])
        found.append((name, own[0]["low"], own[-1]["high"], shown))
    return found


def _scaled(labels: Sequence[str], counts: Sequence[int]) -> list[Bar]:
    """The least count still shows."""
    most = max(counts)
    return list(
        map(Bar, (round(max(100 * n / most, 3), 1) for n in counts), labels, counts, strict=True)
    )


def box(row: Row) -> list[float] | None:
    """Where the quartiles lie between the least value and the greatest, as percentages."""
    figures = [row[key] for key in ("min", "q25", "median", "q75", "max")]
    if None in figures or not 0 < (span := figures[-1] - figures[0]) < math.inf:
        return None
    return [round(min(max((each - figures[0]) / span, 0), 1) * 100, 1) for each in figures[1:4]]


def bands(gaps: Sequence[float]) -> list[tuple[int, int, float, str]]:
    """Each run of bands of rows with the same gaps: its start, length, opacity and share."""
    found, start = [], 0
    for share, run in groupby(gaps):
        length = len(list(run))
        found += [(start, length, round(0.25 + 0.75 * share, 2), percent(share))] * (share > 0)
        start += length
    return found


class Heat(NamedTuple):
    """Some rows and columns of a matrix of correlations."""

    names: list[str]
    values: list[list[float]]
    total: int


def heat(names: Sequence[str], matrix: Floats) -> Heat:
    """The columns with the strongest correlations, in their own order."""
    strength = np.nan_to_num(abs(matrix - np.eye(len(names)))).max(axis=1)
    kept = np.sort(np.argsort(-strength, kind="stable")[:MOST_CELLS_ACROSS])
    return Heat([names[j] for j in kept], matrix[np.ix_(kept, kept)].tolist(), len(names))


def descent(changes: Sequence[float]) -> tuple[str, int, int]:
    """EM's changes as the points of a line, and the powers of ten at its top and its bottom."""
    powers = np.log10(np.clip(np.nan_to_num(changes), 1e-16, 1e16))
    top = math.ceil(powers.max())
    bottom = min(math.floor(powers.min()), top - 1)
    points = zip(np.linspace(0, 300, len(powers)), (top - powers) / (top - bottom), strict=True)
    return " ".join(f"{x:.1f},{90 * y:.1f}" for x, y in points), top, bottom
