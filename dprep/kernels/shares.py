"""Sharing out whole rows, in exact arithmetic."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from dprep.kernels.jit import I1, I2


def as_written(share: float) -> Fraction:
    """The fraction that the user meant: 0.35 is 7/20, although the float is a little less."""
    return Fraction(repr(share))


def round_half_up(value: Fraction) -> int:
    """The nearest whole number, upwards from a half."""
    return math.floor(value + Fraction(1, 2))


def apportion(total: int, weights: I1 | Sequence[int]) -> I1:
    """Share `total` by largest remainder. Ties go to the earliest."""
    exact = np.array(weights, object)  # the products can pass 64 bits
    whole = max(exact.sum(), 1)
    shares: I1 = (exact * total // whole).astype(np.int64)
    order = np.argsort(-(exact * total % whole), kind="stable")
    shares[order[: total - shares.sum()]] += 1
    return shares


def split_sizes(sizes: I1, shares: Sequence[float]) -> I2:
    """The rows of each stratum in each part, such that the parts' totals are exact too."""
    fractions = [as_written(share) for share in shares]
    unit = math.lcm(*(fraction.denominator for fraction in fractions))
    left, parts = sizes, []
    for total in apportion(int(sizes.sum()), [int(fraction * unit) for fraction in fractions]):
        parts.append(apportion(int(total), left))
        left = left - parts[-1]
    return np.stack(parts, axis=1)


def fold_sizes(sizes: I1, folds: int) -> I2:
    """Rows dealt out like cards: folds differ by one row at most, in all and in each stratum."""
    dealt: I2 = (np.cumsum(np.r_[0, sizes])[:, None] + np.arange(folds)[::-1]) // folds
    return np.diff(dealt, axis=0)
