"""The bootstrap of medians.

The k-th value of a resample has a Beta-distributed rank, so exact selection is all that it takes.
Small groups are sorted and finished in buckets, and large ones are narrowed down.
"""

from functools import partial

import numpy as np

from dprep.data.block import Block
from dprep.data.groups import Keys
from dprep.data.types import HIDDEN, Floats, Ints, Names
from dprep.kernels.selection import Runs
from dprep.movement import Exchange
from dprep.summaries.counts import Counts
from dprep.summaries.narrowing import Values, narrow
from dprep.summaries.resamples import BATCH, Resampling, finished
from dprep.summaries.statistics import Estimates, refuse_infinite_middle
from dprep.summary import Fit, together

_GROUP = HIDDEN + "group"


def resample_medians(of: Resampling) -> Fit[Estimates]:
    """With the percentile interval, since a median has no acceleration to speak of."""
    columns, by = of.statistic.columns, of.statistic.by
    keys, sizes = yield Counts(by=by)
    rows = of.bucket_rows(sizes)
    large, small = np.flatnonzero(sizes > rows), np.where(sizes > rows, 0, sizes)
    bucket = np.where(small, (np.cumsum(small) - small) // rows, -1)
    found = np.full((len(keys), len(columns), 6), np.nan)
    found[:, :, 0] = 0

    def select() -> Fit[None]:
        if len(large):
            values = Values(columns, keys.take(large), None)
            count, picked = yield from narrow(values, partial(_ranks, of))
            found[large] = _described(of, columns, count, picked)

    def sort() -> Fit[None]:
        if small.any():
            tasks = partial(_scatter, columns, keys, bucket), partial(_work, of)
            for groups, described in (yield Exchange(columns + by, int(bucket.max()) + 1, *tasks)):
                found[groups] = described

    yield from together(select(), sort())
    return finished(keys, found[:, :, 0], found[:, :, 1], found[:, :, 2:])


def _ranks(of: Resampling, count: Ints) -> Ints:
    """The two middle ranks: of the values themselves, then of each resample."""
    sizes, place = np.unique_inverse(count)
    ranks = np.zeros((len(sizes), 1 + of.resamples, 2), np.int64)
    for own, n in zip(ranks, sizes.clip(1).tolist(), strict=True):
        size, random = of.size or n, np.random.default_rng([of.seed, n])
        lower = random.beta((size + 1) // 2, size // 2 + 1, of.resamples)
        step = 0 if size % 2 else random.beta(1, size // 2, of.resamples)
        own[0] = (n - 1) // 2, n // 2
        own[1:] = np.minimum(n * np.c_[lower, lower + (1 - lower) * step], n - 1)
    return ranks.reshape(len(sizes), -1)[place]


def _described(of: Resampling, columns: Names, count: Ints, picked: Floats) -> Floats:
    """The count, the median and the description, from the values at `_ranks`."""
    picked[count == 0] = np.nan
    refuse_infinite_middle(columns, picked)
    medians = picked[..., ::2] / 2 + picked[..., 1::2] / 2
    return np.dstack([count, medians[..., 0], of.described(medians[..., 1:], medians[..., 0])])


def _scatter(columns: Names, keys: Keys, bucket: Ints, block: Block) -> tuple[Block, Ints]:
    group = keys.locate(block)
    rows = {name: block[name].floats() for name in columns} | {_GROUP: group.astype(np.int32)}
    sent = bucket[group] >= 0
    return Block({}, block.rows).write(rows).filter(sent), bucket[group[sent]]


def _work(of: Resampling, number: int, rows: Block) -> tuple[Ints, Floats]:
    groups, codes = np.unique_inverse(rows.floats(_GROUP).astype(np.int64))
    columns, step = of.statistic.columns, BATCH // (2 * of.resamples) + 1
    runs, found = Runs(codes, len(groups)), np.empty((len(groups), len(columns), 6))
    for j, name in enumerate(columns if len(groups) else ()):
        for at, values in runs.sorted(rows.floats(name)):
            for batch in (slice(first, first + step) for first in range(0, len(at), step)):
                count = np.isnan(values[batch]).argmax(axis=1)[:, None]
                picked = np.take_along_axis(values[batch], _ranks(of, count)[:, 0], axis=1)
                found[at[batch], j] = _described(of, (name,), count, picked[:, None])[:, 0]
    return groups, found
