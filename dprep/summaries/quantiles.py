"""Exact order statistics and quantiles, for many columns and groups in shared passes.

Groups that are small are brought together by an exchange and sorted. Large ones are narrowed down.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dprep.data.block import Block
from dprep.data.budget import budget
from dprep.data.groups import Keys
from dprep.data.sharing import shared_map
from dprep.data.types import HIDDEN, Floats, Ints, Names
from dprep.errors import Error
from dprep.kernels.selection import Runs
from dprep.movement import Exchange
from dprep.summaries.counts import Counts
from dprep.summaries.narrowing import Values, narrow
from dprep.summary import Fit, together

Ranks = Callable[[Ints], Ints] | Ints
FEW_SLOTS = 4096
"""With no more groups times columns than this, counting in bins beats moving the rows."""
_GROUP = HIDDEN + "group"


class Quantiles(NamedTuple):
    """Of shapes (groups, columns) and (groups, columns, wanted); NaN where there is no value.

    With `by` a last row holds the overall values.
    """

    groups: Keys
    count: Ints  # type: ignore[assignment]
    values: Floats


def quantiles(
    columns: Names,
    q: Sequence[float],
    by: Names = (),
    around: Floats | None = None,
    overall: bool = True,
    allow_infinite: bool = False,
) -> Fit[Quantiles]:
    """Quantiles as NumPy interpolates them. See `order_statistics` for the parameters."""
    shares = np.array(q, float)
    found = yield from order_statistics(columns, partial(_around, shares), by, around, overall)
    values = between(found.values, np.maximum(found.count - 1, 0)[:, :, None] * shares % 1)
    spoilt = (~np.isfinite(values) & (found.count > 0)[:, :, None]).any(axis=(0, 2))
    if spoilt.any() and not allow_infinite:
        raise Error(
            f"column {columns[spoilt.argmax()]!r} has infinite values where a quantile is needed. "
            "Make them missing first, or leave the column out."
        )
    return found._replace(values=values)


def between(pairs: Floats, weight: Floats) -> Floats:
    """Interpolate as NumPy does. The last axis of `pairs` has the lower values, then the upper."""
    low, high = np.split(pairs, 2, axis=2)
    with np.errstate(invalid="ignore", over="ignore"):
        near = np.where(
            weight < 0.5, low + (high - low) * weight, high - (high - low) * (1 - weight)
        )
        far_apart = low * (1 - weight) + high * weight
    return np.where(low == high, low, np.where(np.isfinite(near), near, far_apart))


def _around(shares: Floats, count: Ints) -> Ints:
    position = np.maximum(count - 1, 0)[:, :, None] * shares
    return np.concatenate([np.floor(position), np.ceil(position)], axis=2).astype(np.int64)


def order_statistics(
    columns: Names, ranks: Ranks, by: Names = (), around: Floats | None = None, overall: bool = True
) -> Fit[Quantiles]:
    """The values at given ranks, from 0, among those that are not missing.

    `ranks` maps counts of shape (groups, columns) to ranks of shape (groups, columns, wanted). It
    is called on some groups and columns at a time, so each rank must follow from its count alone.
    It may also be the ranks themselves, in the shape of `Quantiles.values`.
    With `around`, shaped as `Quantiles.count`, the values are the distances from those centres.
    """
    levels = dict.fromkeys([by, ()] if overall else [by])
    centres = [around] * 2 if around is None else [around, around[-1:]]
    wanted: list[Ranks] = [ranks] * 2 if callable(ranks) else [ranks, ranks[-1:]]
    fits = (_ranked(columns, *each) for each in zip(wanted, levels, centres, strict=False))
    keys, counts, values = zip(*(yield from together(*fits)), strict=True)
    return Quantiles(keys[0], np.concatenate(counts), np.concatenate(values))


def _ranked(columns: Names, ranks: Ranks, by: Names, around: Floats | None) -> Fit[Quantiles]:
    keys, rows = yield (counts := Counts(by=by))
    shape = len(keys), len(columns), _wanted(ranks, np.s_[:1], np.ones((1, 1), np.int64)).shape[2]
    counts.check_size(len(keys), 8 * shape[1] * shape[2])
    bucket_rows = budget().bucket_bytes // (8 * len(columns) + 16) + 1
    few = len(keys) * len(columns) <= FEW_SLOTS and rows.sum() > bucket_rows
    is_large = few | (rows > bucket_rows)

    def values_of(groups: Ints) -> Values:
        return Values(columns, keys.take(groups), None if around is None else around[groups])

    large, small = np.flatnonzero(is_large), np.flatnonzero(~is_large)
    bucket = (np.cumsum(rows[small]) - rows[small]) // bucket_rows
    of_large = partial(_wanted, ranks, large)
    of_small = ranks if callable(ranks) else ranks[small]
    fits = [(large, narrow(values_of(large), of_large))] if len(large) else []
    fits += [(small, _sort(values_of(small), of_small, bucket))] if len(small) else []
    count, values = np.zeros(shape[:2], np.int64), np.empty(shape)
    answers = yield from together(*(fit for _, fit in fits))
    for (groups, _), answer in zip(fits, answers, strict=True):
        count[groups], values[groups] = answer
    return Quantiles(keys, count, np.where(count[:, :, None] > 0, values + 0.0, np.nan))


def _wanted(ranks: Ranks, where: Any, count: Ints) -> Ints:
    return ranks(count) if callable(ranks) else ranks[where]


def _sort(values: Values, ranks: Ranks, bucket: Ints) -> Fit[tuple[Ints, Floats]]:
    scatter, work = (
        partial(_scatter, values, bucket),
        partial(_select, values.columns, ranks, bucket),
    )
    reads = values.columns + values.keys.names
    counts, found = zip(*(yield Exchange(reads, int(bucket[-1]) + 1, scatter, work)), strict=True)
    return np.concatenate(counts), np.concatenate(found)


def _scatter(values: Values, bucket: Ints, block: Block) -> tuple[Block, Ints]:
    slots, columns = zip(*values.of(block), strict=True)
    group = np.broadcast_to(slots[0], len(columns[0])).astype(np.int32)
    rows = dict(zip(values.columns, columns, strict=True)) | {_GROUP: group}
    return Block({}, len(group)).write(rows), bucket[group]


def _select(
    columns: Names, ranks: Ranks, bucket: Ints, number: int, rows: Block
) -> tuple[Ints, Floats]:
    first, stop = np.searchsorted(bucket, [number, number + 1])
    runs = Runs(rows.floats(_GROUP).astype(np.int64) - first, int(stop - first))
    count = np.zeros((runs.count, len(columns)), np.int64)
    found = np.empty(_wanted(ranks, np.s_[first:stop], count).shape)

    def select(j: int) -> None:
        for groups, values in runs.sorted(rows.floats(columns[j])):
            count[groups, j] = present = np.isnan(values).argmax(axis=1)
            wanted = _wanted(ranks, np.s_[first + groups, j : j + 1], present[:, None])
            found[groups, j] = np.take_along_axis(values, wanted[:, 0], axis=1)

    shared_map(select, range(len(columns)), rows.rows)
    return count, found
