"""The jackknife in closed form: what leaving out a row changes follows from that row alone."""

from dataclasses import replace
from functools import partial

import numpy as np
lazy from scipy.special import betainc, ndtri, stdtrit

from dprep.data.block import Block
from dprep.data.groups import Groups, Keys
from dprep.data.types import Floats, Ints
from dprep.summaries.comoments import CoMoments
from dprep.summaries.quantiles import order_statistics
from dprep.summaries.statistics import ROUNDING, Estimates, Statistic, refuse_infinite_middle
from dprep.summaries.sums import Sums
from dprep.summary import Fit


def jackknife(statistic: Statistic, confidence: float) -> Fit[Estimates]:
    """One pass for the mean, and two for the others."""
    if statistic.name == "median":
        return (yield from _of_median(statistic, confidence))
    groups, moments = yield from statistic.moments()
    count, estimate = moments.rows, statistic.of(moments)
    if statistic.name == "mean":
        first, second = 0 * count, moments.scatter[..., 0, 0] / np.maximum(count - 1, 1) ** 2
    else:
        first, second, _ = yield from _sum_changes(statistic, groups, moments)
    if statistic.name == "variance":  # known exactly, and 0 for the unbiased one
        first = count * (statistic.ddof - 1) / ((count - 1) * (count - 1 - statistic.ddof)).clip(1)
        first[count <= statistic.ddof + 1] = np.nan
    bias, se = _bias_and_se(count, first, second)
    if statistic.name in ("variance", "std"):  # their changes are shares of the estimate
        bias, se = bias * estimate, se * estimate
    sizes, place = np.unique_inverse(count)
    reach = stdtrit(sizes - 1, (1 + confidence) / 2)[place] * se
    bounds = {"mean": (-np.inf, np.inf), "correlation": (-1, 1)}.get(statistic.name, (0, np.inf))
    low, high = np.clip([estimate - bias - reach, estimate - bias + reach], *bounds)
    return Estimates(groups, count, estimate, bias, se, low, high)


def acceleration(statistic: Statistic, groups: Keys, moments: CoMoments) -> Fit[Floats]:
    """Efron's, from the skewness of the changes; 0 where they have none."""
    first, second, third = yield from _sum_changes(statistic, groups, moments)
    mean = first / np.maximum(moments.rows, 1)
    squares, cubes = second - first * mean, third - 3 * mean * second + 2 * first * mean**2
    varies = squares > ROUNDING * second
    return np.where(varies, -cubes / 6 / np.where(varies, squares, 1) ** 1.5, 0)


def kurtosis(statistic: Statistic, groups: Keys, moments: CoMoments) -> Fit[Floats]:
    """The mean fourth power of the z-scores, from the spread of the changes in the variance."""
    variance, n = replace(statistic, name="variance", ddof=0), np.maximum(moments.rows, 1)
    first, second, _ = yield from _sum_changes(variance, groups, moments)
    return np.asarray(1 + (n * second - first**2) * (1 - 1 / n) ** 4)


class _Changes(Sums):
    any_order = True


def _sum_changes(statistic: Statistic, groups: Keys, moments: CoMoments) -> Fit[Floats]:
    changes = partial(_changes, statistic, groups, moments, statistic.of(moments))
    sums: Floats = yield _Changes(statistic.columns, by=statistic.by, of_block=changes)
    return sums.swapaxes(0, 1)


def _bias_and_se(count: Floats, first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """From the sums of the changes, and of their squares."""
    n = np.where(count > 1, count, np.nan)
    return (n - 1) / n * first, np.sqrt((n - 1) / n * np.maximum(second - first**2 / n, 0))


def _changes(
    statistic: Statistic,
    keys: Keys,
    moments: CoMoments,
    estimate: Floats,
    block: Block,
    groups: Groups,
) -> Floats:
    """The sums of the changes, of their squares and of their cubes, of shape (groups, 3, units).

    A change is about 1/n of the estimate, so it is never found as the difference of two estimates.
    It is a share of a variance or std, and for the mean, in proportion only.
    """
    own, values = keys.find(groups.keys), statistic.values(block)
    sums = np.zeros((len(groups), 3, len(values)))
    for unit, x in enumerate(values):
        n, squares = moments.rows[own, unit], moments.scatter[own, unit].diagonal(0, 1, 2).T
        with np.errstate(all="ignore"):
            # The square of z is the share of the sum of squares that leaves with the row.
            z = x - groups.spread(moments.mean[own, unit].T)
            z *= groups.spread(np.where(squares > 0, np.sqrt(n / (n - 1) / squares), 0))
            if statistic.name == "mean":
                change = -z[0]
            elif statistic.name == "correlation":
                a, b = z * z
                lost = np.where(np.maximum(a, b) < 1 - ROUNDING, a + b - a * b, np.nan)
                kept, r = np.sqrt((1 - a) * (1 - b)), groups.spread(estimate[own, unit])
                change = (r * lost / (1 + kept) - z[0] * z[1]) / kept
            else:
                freedom = groups.spread(
                    np.where(n > statistic.ddof + 1, n - statistic.ddof, np.nan)
                )
                change = np.maximum((1 - freedom * z[0] ** 2) / (freedom - 1), -1)
                if statistic.name == "std":
                    change /= 1 + np.sqrt(1 + change)
        change[np.isnan(x[0])] = 0
        sums[:, :, unit] = groups.sums(
            np.array([change, square := change * change, square * change])
        )
    return sums


def _of_median(statistic: Statistic, confidence: float) -> Fit[Estimates]:
    ranks = partial(_median_ranks, confidence)
    groups, count, values = yield from order_statistics(
        statistic.columns, ranks, statistic.by, overall=False
    )
    values[_interval_rank(confidence, count) < 0, 3:] = np.nan
    refuse_infinite_middle(statistic.columns, values)
    below, middle, above, low, high = values.transpose(2, 0, 1)
    # Leaving out a lower value moves the median up, an upper one down, and the middle one both.
    odd, half = count % 2, count // 2
    estimate = np.where(odd, middle, below / 2 + above / 2)
    up, down = (above - estimate) / (1 + odd), (below - estimate) / (1 + odd)
    second = half * (up**2 + down**2) + odd * (up + down) ** 2
    bias, se = _bias_and_se(n := count.astype(float), odd * (half + 1) * (up + down), second)
    return Estimates(groups, n, estimate, bias, se, low, high)


def _median_ranks(confidence: float, count: Ints) -> Ints:
    half, outer = count // 2, _interval_rank(confidence, count)
    ranks = np.stack([half - 1, half, count - half, outer, count - 1 - outer], axis=2)
    return np.maximum(np.minimum(ranks, count[:, :, None] - 1), 0)


def _interval_rank(confidence: float, count: Ints) -> Ints:
    """The last rank that lies above the true median seldom enough, or -1 if none does."""
    (n, place), tail = np.unique_inverse(count), (1 - confidence) / 2
    start = np.maximum(n / 2 + ndtri(tail) * np.sqrt(n) / 2 - 4, 0).astype(np.int64)
    tried = start[:, None] + np.arange(16)
    seldom = (tried < n[:, None]) & (betainc(n[:, None] - tried, tried + 1, 0.5) <= tail)
    return np.asarray((start + seldom.sum(axis=1) - 1)[place])
