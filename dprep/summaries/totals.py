"""Statistics of the groups of some rows at hand, which can be merged with those of more rows."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.columns import ArrowColumn, Column, concatenate
from dprep.data.groups import Groups, Keys
from dprep.data.ordering import Ordering
from dprep.data.types import Array, Floats, Ints
from dprep.errors import Error
from dprep.kernels import grouped
from dprep.summaries.moments import Moments, MomentState

type Totals = Mapping[tuple[str, str], Any]
"""For a column and a kind of state, that state for each group."""

NEEDS: Mapping[str, tuple[str, ...]] = {
    "count": ("count",),
    "sum": ("sum",),
    "mean": ("infinities", "moments"),
    "std": ("moments",),
    **{pick: (pick,) for pick in ("first", "last", "min", "max")},
}
"""The states that each statistic follows from."""
_MOMENTS = Moments(("x",), by=("group",))


def numbered_groups(codes: Ints, count: int) -> Groups:
    """Groups whose keys do not matter."""
    return Groups(Keys(("",), (pa.nulls(count),)), codes)


def state_of(kind: str, column: Column, type_: pa.DataType, grouping: Groups) -> Any:
    """One kind of state."""
    codes, groups = grouping.codes, len(grouping)
    if kind == "count":
        return grouping.sizes - np.bincount(codes[column.missing()], minlength=groups)
    if kind == "moments":
        return _MOMENTS.partial(Block({"x": column}, len(codes)), grouping)
    if kind == "infinities":
        rows = np.flatnonzero(np.isinf(column.floats()))
        return np.bincount(codes[rows], column.floats()[rows], groups).astype(float)
    if kind != "sum":
        return _picked(kind, column, codes, groups)
    if not (pa.types.is_integer(type_) or type_ == pa.bool_()):
        return grouped.totals(column.floats(), codes, groups)[:, :2]
    # The halves of an integer are summed apart, so that an overflow can be told.
    present, halves = ~column.missing(), np.zeros((3, groups), np.int64)
    values, codes = arrays.to_numpy(column.typed(type_))[present], codes[present]
    values = values if values.dtype.itemsize == 8 else values.astype(np.int64)
    for total, each in zip(halves, (1, values >> 32, values & 0xFFFFFFFF), strict=True):
        np.add.at(total, codes, np.asarray(each, np.int64))
    return _carried(halves.T)


def merged(kind: str, a: Any, b: Any) -> Any:
    """The state of the rows of `a`, followed by those of `b`."""
    if kind == "moments":
        return _MOMENTS.merge(a, b)
    if isinstance(a, np.ndarray):
        with np.errstate(invalid="ignore", over="ignore"):
            return _carried(a + b) if a.shape[1:] == (3,) else a + b
    if kind in ("first", "last") and not (end := a if kind == "first" else b).missing().any():
        return end
    groups = len(a.arrow())
    return _picked(kind, concatenate([a, b]), np.tile(np.arange(groups), 2), groups)


def statistic_of(totals: Totals, name: str, statistic: str) -> Column | pa.Array | Array:
    """A statistic of a column. It is missing for a group with no value, but for the count."""
    state = totals[name, NEEDS[statistic][-1]]
    if statistic == "sum":
        return _sum(name, state)
    if statistic == "mean":
        return np.where(state.infinite[:, 0] > 0, totals[name, "infinities"], _mean(state))
    if statistic == "std":
        squares = np.where(state.low == state.high, 0, state.squares)
        defined = (state.present > 1) & (state.infinite == 0)
        return np.sqrt(squares / np.where(defined, state.present - 1, np.nan))[:, 0]
    picked: Column | Array = state
    return picked


def _mean(state: MomentState) -> Floats:
    return np.where(state.present > 0, state.mean + state.residue, np.nan)[:, 0]


def _carried(halves: Ints) -> Ints:
    count, high, low = halves.T
    return np.stack([count, high + (low >> 32), low & 0xFFFFFFFF], axis=1)


def _sum(name: str, state: Array) -> pa.Array | Floats:
    if state.dtype.kind == "f":
        return np.where(state[:, 0] > 0, state[:, 1], np.nan)
    count, high, low = state.T
    if (high != high.astype(np.int32)).any():
        raise Error(f"a sum of column {name!r} is too large for int64. Cast it to float64 first.")
    return arrays.from_numpy(high << 32 | low, count == 0)


def _picked(pick: str, column: Column, codes: Ints, groups: int) -> Column:
    """Each group's first, last, least or greatest value. It keeps its type and every bit."""
    rows = Block({"x": column}, len(codes))
    if pick in ("min", "max"):
        word = Ordering.of(rows, ("x",), ("x",) * (pick == "min")).word(rows, "x")
        chosen = grouped.greatest_rows(*word, codes, groups)
    else:
        chosen = grouped.end_rows(column.missing(), codes, groups, pick == "last")
    return ArrowColumn(arrays.take(column.arrow(), chosen, chosen < 0))
