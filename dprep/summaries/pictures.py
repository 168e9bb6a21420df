"""What it takes to draw a profile. Its figures are known by now, so all of this is one pass."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.groups import Groups, Keys
from dprep.data.types import Array, Floats, Ints, Names, Types, kind_of
from dprep.summaries.counts import Counted, Counts, Ranking
from dprep.summaries.histogram import even_edges, histogram
from dprep.summaries.pairwise import pairwise
from dprep.summaries.sums import Sums
from dprep.summary import Fit, ask, together

Row = Mapping[str, Any]
"""One column's row of a profile."""
BINS, BANDS, TOP = 24, 100, 6
MOST_LEVELS, MOST_COMPARED = 100_000, 1000
REDUNDANT, ENOUGH_PAIRS = 0.95, 20


def pictures(
    rows: Sequence[Row], types: Types, ends: Mapping[str, pa.Array], ranking: Ranking
) -> Fit[tuple[dict[str, pa.Array], dict[str, str]]]:
    """More columns for a profile, and a finding for each column that repeats an earlier one."""
    names = tuple(row["column"] for row in rows)
    edges, levelled, compared, gappy = dict[str, Floats](), list[str](), list[str](), list[str]()
    for name, row in zip(names, rows, strict=True):
        kind = kind_of(types[name])
        if row["min"] is not None:
            edges[name] = _edges(*_usual_range(row), row)
        elif kind == "temporal" and row["distinct"]:
            low, high = map(float, arrays.to_floats(ends[name]))
            edges[name] = _edges(low, high, {**row, "min": low, "max": high})
        elif kind in ("categorical", "boolean") and 0 < row["distinct"] <= MOST_LEVELS:
            levelled.append(name)
        if not row["infinite"] and 1e-130 < (row["std"] or 0) < 1e130:
            compared.append(name)
        if row["missing"]:
            gappy.append(name)
    counts, gaps, (correlations, redundant), *levels = yield from together(
        _counts(edges),
        _gaps(tuple(gappy), ranking),
        _correlations(tuple(compared[:MOST_COMPARED])),
        *(ask(Counts(by=(name,))) for name in levelled),
    )
    tops = dict(zip(levelled, map(_top, levels), strict=True))
    lists = {
        "edges": (edges, pa.float64()),
        "counts": (counts, pa.int64()),
        "top_values": ({name: top.keys.values[0] for name, top in tops.items()}, pa.string()),
        "top_counts": ({name: top.rows for name, top in tops.items()}, pa.int64()),
        "gaps": (gaps, pa.float64()),
        "correlations": (correlations, pa.float64()),
    }
    return {key: _lists(names, *each) for key, each in lists.items()}, redundant


def _usual_range(row: Row) -> tuple[float, float]:
    """Without the outliers, one of which would squeeze all other values into one bin."""
    if None in (row["q25"], row["q75"]) or not 0 < (reach := row["q75"] - row["q25"]) < np.inf:
        return row["min"], row["max"]
    return max(row["min"], row["q25"] - 3 * reach), min(row["max"], row["q75"] + 3 * reach)


def _edges(low: float, high: float, row: Row) -> Floats:
    """Whole numbers get bins of a whole width, or some would hold one more number than others."""
    ends = row["min"], row["max"]
    whole = all(end.is_integer() and abs(end) < 2**51 for end in ends)
    if whole and row["distinct"] <= ends[1] - ends[0] + 1:
        width = (span := np.floor(high) - np.ceil(low)) // BINS + 1
        return np.asarray(np.ceil(low) - 0.5 + width * np.arange(span // width + 2))
    inner = even_edges(np.array(low), np.array(high), BINS)
    with np.errstate(over="ignore"):
        return np.unique([np.nextafter(low, -np.inf), *inner[inner > low], high])


def _counts(edges: Mapping[str, Floats]) -> Fit[dict[str, Ints]]:
    if not edges:
        return {}
    padded = np.full((1, len(edges), BINS + 1), np.inf)
    for own, given in zip(padded[0], edges.values(), strict=True):
        own[: len(given)] = given
    found = (yield from histogram(tuple(edges), Keys(), padded)).rows[0]
    return {name: found[j, : len(edges[name]) + 1] for j, name in enumerate(edges)}


def _gaps(columns: Names, ranking: Ranking) -> Fit[dict[str, Floats]]:
    if not columns:
        return {}
    rows = int(ranking.sizes[0])
    starts = np.unique(rows * np.arange(BANDS + 1) // BANDS)
    (missing,) = yield Sums(columns, of_block=partial(_missing, columns, ranking, starts))
    return dict(zip(columns, missing / np.diff(starts), strict=True))


def _missing(columns: Names, ranking: Ranking, starts: Ints, block: Block, groups: Groups) -> Ints:
    """The gaps of each column in each band of rows."""
    cuts = starts - ranking.before.of(block).rows.sum()
    before = [np.searchsorted(np.flatnonzero(block[name].missing()), cuts) for name in columns]
    return np.diff([before])


def _correlations(columns: Names) -> Fit[tuple[dict[str, Floats], dict[str, str]]]:
    if len(columns) < 2:
        return {}, {}
    pairs = yield from pairwise(columns)
    r = pairs.correlation()[0]
    trusted = np.tril(np.where(pairs.rows[0] >= ENOUGH_PAIRS, np.nan_to_num(abs(r)), 0), -1)
    redundant = {
        columns[i]: f"redundant: correlation {r[i, j]:.2f} with {columns[j]!r}"
        for i, j in enumerate(trusted.round(9).argmax(axis=1))  # rounding breaks no tie
        if trusted[i, j] > REDUNDANT
    }
    return dict(zip(columns, r, strict=True)), redundant


def _top(counted: Counted) -> Counted:
    """A value that comes once is no more common than any other, and may identify someone."""
    repeated = np.flatnonzero((counted.rows > 1) & ~arrays.missing_in(counted.keys.values[0]))
    top = repeated[np.argsort(-counted.rows[repeated], kind="stable")[:TOP]]
    return Counted(counted.keys.take(top), counted.rows[top])


def _lists(names: Names, known: Mapping[str, Array | pa.Array], type_: pa.DataType) -> pa.Array:
    """A list for each name, which is empty if it is not among those known."""
    nothing = pa.nulls(0, type_)
    given = (known.get(name, nothing) for name in names)
    own = [(x if isinstance(x, pa.Array) else arrays.from_numpy(x)).cast(type_) for x in given]
    offsets = arrays.from_numpy(np.cumsum([0, *map(len, own)], dtype=np.int32))
    return pa.ListArray.from_arrays(offsets, pa.concat_arrays(own))
