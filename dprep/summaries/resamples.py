"""Resamples with replacement that no cut of the data changes.

A group's rows are cut into tiles by their rank. A resample's draws are shared between the tiles by
binomial splits down a fixed tree, then made inside each tile, which is exactly multinomial.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
lazy from scipy.special import ndtr, ndtri

from dprep.data.budget import budget
from dprep.data.groups import Keys
from dprep.data.types import Floats, Ints
from dprep.kernels.draws import TILE
from dprep.summaries.comoments import CoMoments
from dprep.summaries.statistics import Estimates, Statistic

Interval = Literal["studentized", "bca", "percentile"]

BATCH = 2**19
"""The numbers, over groups and resamples, that a bucket works on at a time."""


@dataclass(frozen=True, eq=False)
class Resampling:
    """What to resample, and how."""

    statistic: Statistic
    resamples: int
    size: int | None
    confidence: float
    interval: Interval
    seed: int

    def bucket_rows(self, sizes: Ints) -> int:
        """Even a small table gets many buckets, since the arithmetic is the cost."""
        most = budget().bucket_bytes // (32 * len(self.statistic.columns) + 32)
        return max(min(max(int(sizes.sum()) // 32, 8 * TILE), most), TILE)

    def described(self, values: Floats, estimate: Floats, skew: Floats | None = None) -> Floats:
        """The bias, standard error and interval, in place of the resamples along the last axis.

        NaN is skipped. With the acceleration `skew` the interval is BCa, and else the percentile.
        """
        values, estimate = np.sort(values), estimate[..., None]
        count = (values == values).sum(axis=-1, keepdims=True)
        n, errors = (
            np.where(count > 1, count, np.nan),
            np.where(values == values, values - estimate, 0),
        )
        bias = errors.sum(axis=-1, keepdims=True) / n
        unit = np.maximum(abs(bias), abs(errors[..., :1])).clip(1e-300)  # or squares may overflow
        scaled = errors / unit
        squares = np.maximum(np.vecdot(scaled, scaled)[..., None] - n * (bias / unit) ** 2, 0)
        se, shares = unit * np.sqrt(squares / (n - 1)), self._tails
        if skew is not None:
            # Resamples that equal the estimate but for rounding count half, as ties do in SciPy.
            differ = abs(errors) > 1e-9 * se + 1e-15 * abs(estimate)
            above = (np.sign(errors) * differ).sum(axis=-1, keepdims=True)
            z0 = ndtri(0.5 - above.clip(1 - n, n - 1) / n / 2)
            z = z0 + ndtri(shares)
            shares = np.nan_to_num(ndtr(z0 + z / np.maximum(1 - skew[..., None] * z, 1e-9)))
        return np.concatenate([bias, se, _quantiles(values, shares)], axis=-1)

    def studentized(self, resamples: CoMoments, sample: CoMoments, kurtosis: Floats) -> Floats:
        """The bootstrap-t interval of a variance or std.

        The resamples' second variable is the square of the first's z-score in the sample, from
        which their kurtosis follows. Each one's error is measured by its own standard error.
        """
        ddof, n, scatter = self.statistic.ddof, resamples.rows, resamples.scatter
        rows, mean, squares = (each.reshape(*kurtosis.shape, 1) for each in sample[:2] + sample[3:])
        with np.errstate(all="ignore"):
            variance, own = squares / rows, scatter[..., 0, 0]
            shift = 2 * (resamples.mean[..., 0] - mean + resamples.residue[..., 0]) / variance
            fourth = scatter[..., 1, 1] - 2 * shift * scatter[..., 0, 1] + shift * (shift * own)
            se = _relative_se(np.nan_to_num(1 + n * fourth * (variance / own) ** 2), n)
            errors = np.where(n > max(ddof, 1), (1 - variance * (n - ddof) / own) / se, np.nan)
            reach = _quantiles(np.sort(errors), self._tails[::-1])
            reach *= _relative_se(kurtosis[..., None], self.size or rows)
            ends = np.where(variance > 0, (1 - reach).clip(0), 1) * squares / (rows - ddof)
        ends = np.where(rows > ddof, ends, np.nan)
        return ends if self.statistic.name == "variance" else np.sqrt(ends)

    @property
    def _tails(self) -> Floats:
        return np.array([0.5 - self.confidence / 2, 0.5 + self.confidence / 2])


def _relative_se(kurtosis: Floats, n: Floats | int) -> Floats:
    """That of a variance."""
    return np.asarray(np.sqrt((kurtosis.clip(1, n) - 1 + np.divide(2, n - 1)) / n))


def _quantiles(values: Floats, shares: Floats) -> Floats:
    """Of values sorted along the last axis, with NaN last."""
    position = np.maximum((values == values).sum(axis=-1, keepdims=True) - 1, 0) * shares
    below, above = (
        np.take_along_axis(values, way(position).astype(int), -1) for way in (np.floor, np.ceil)
    )
    return np.where(np.isinf(below), below, below + (above - below) * (position % 1))


def finished(groups: Keys, count: Floats, estimate: Floats, described: Floats) -> Estimates:
    """One value says nothing of its own spread."""
    described[count < 2] = np.nan
    return Estimates(groups, count, estimate, *described.transpose(2, 0, 1))


def tile_draws(key: int, rows: int, draws: Ints, wanted: range) -> Iterator[Ints]:
    """For each wanted tile of a group, how many of each resample's `draws` fall in it."""

    def split(low: int, high: int, draws: Ints) -> Iterator[Ints]:
        if high <= wanted.start or low >= wanted.stop:
            return
        if high - low == 1:
            yield draws
            return
        middle = (low + high) // 2
        share = (middle - low) * TILE / (min(high * TILE, rows) - low * TILE)
        left = np.random.default_rng([key, low, high]).binomial(draws, share)
        yield from split(low, middle, left)
        yield from split(middle, high, draws - left)

    return split(0, -(-rows // TILE), draws) if wanted else iter(())
