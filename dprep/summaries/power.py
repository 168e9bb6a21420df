"""Box-Cox and Yeo-Johnson transforms, and their maximum-likelihood exponents.

Both are `expm1(power * u) / power`, where u is the logarithm of `|x| + offset`, signed as x is. The
offset is 0 for Box-Cox and 1 for Yeo-Johnson, whose power for negative x is the exponent less 2.
Measuring u from a pivot amid the data changes the result only by a shift and a scale, and keeps
the digits that a power of -50 would take from values such as years.

The log-likelihood is concave in the exponent. A pass gives three derivatives of it, for one step of
Halley's method, which triples the number of correct digits.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dprep.data.block import Block
from dprep.data.groups import Groups, Keys
from dprep.data.types import Floats, Names
from dprep.errors import Error
from dprep.kernels import power
from dprep.summaries.moments import MomentValues
from dprep.summary import Fit, Summary, together

_LARGEST = 300
"""The most that `power * u` may be, so that squares and their sums stay finite."""
_MOST_PASSES = 60


def log_ratio(x: Floats, pivot: Any, offset: float) -> Floats:
    """u for values on the pivot's side of 0, accurate both near the pivot and far from it."""
    step = x - pivot
    u: Floats = np.minimum(np.abs(x), np.abs(pivot))
    u += offset
    np.divide(np.abs(step), u, out=u)
    np.copysign(np.log1p(u, out=u), step, out=u)
    return u


def from_log_ratio(u: Floats, pivot: Any, offset: float) -> Floats:
    """The inverse of `log_ratio`."""
    if not offset:
        return np.asarray(pivot * np.exp(u))
    side = np.sign(np.where(pivot == 0, u, pivot))
    return np.asarray(pivot + side * (np.abs(pivot) + offset) * np.expm1(side * u))


def transform(x: Floats, exponent: Any, pivot: Any, offset: float) -> Floats:
    """The transform, shifted and scaled to have the value 0 and the slope 1 in u at the pivot."""
    near = x.copy()
    near[across := np.flatnonzero(x * np.sign(pivot) < 0)] = 0
    y = _over(np.expm1, log_ratio(near, pivot, offset), _power(near + pivot, exponent))
    if len(across):
        exponent, pivot = (np.broadcast_to(each, x.shape)[across] for each in (exponent, pivot))
        y[across] += _slope_at_zero(exponent, pivot) * transform(x[across], exponent, 0.0, offset)
    return y


def untransform(y: Floats, exponent: Any, pivot: Any, offset: float) -> Floats:
    """The inverse of `transform`. NaN where no value gives y."""
    u = _over(np.log1p, y, _power(np.where(pivot == 0, y, pivot), exponent))
    x = from_log_ratio(u, pivot, offset)
    if offset and np.any(pivot):
        beyond = y - transform(np.zeros_like(y), exponent, pivot, offset)
        at = np.flatnonzero(beyond * np.sign(pivot) < 0)
        exponent, pivot = (np.broadcast_to(each, x.shape)[at] for each in (exponent, pivot))
        x[at] = untransform(beyond[at] / _slope_at_zero(exponent, pivot), exponent, 0.0, offset)
    return x


def _power(side: Floats, exponent: Any) -> Any:
    negative = side < 0
    return exponent - 2.0 * negative if negative.any() else exponent


def _over(function: Any, u: Floats, power: Any) -> Floats:
    """`function(power * u) / power`, whose limit at a power of 0 is u."""
    flat = np.abs(power) < 1e-100
    result: Floats = function(power * u)
    result /= np.where(flat, 1, power)
    return np.where(flat, u, result) if flat.any() else result


def _slope_at_zero(exponent: Floats, pivot: Floats) -> Floats:
    return np.asarray(np.exp(_power(pivot, exponent) * log_ratio(0 * pivot, pivot, 1)))


class _Sums(NamedTuple):
    values: Floats
    """Of shape (groups, columns, 9), as `kernels.power.add_sums` gives them."""


@dataclass(frozen=True, eq=False, kw_only=True)
class _PowerSums(Summary[_Sums]):
    keys: Keys
    exponent: Floats
    pivot: Floats
    offset: float

    any_order = True

    def partial(self, block: Block, groups: Groups) -> _Sums:
        sums, own = np.zeros((len(self.columns), len(groups), 9)), self.keys.find(groups.keys)
        with np.errstate(over="ignore", invalid="ignore"):
            for j, name in enumerate(self.columns):
                x, pivot = block.floats(name), groups.spread(self.pivot[own, j])
                u = log_ratio(x, pivot, self.offset)
                z = u * _power(x + pivot, groups.spread(self.exponent[own, j]))
                power.add_sums(u, z, np.exp(z), groups.codes, sums[j])
        return _Sums(sums.swapaxes(0, 1))

    def merge(self, a: _Sums, b: _Sums) -> _Sums:
        return _Sums(a.values + b.values)

    def finish(self, keys: Keys, state: _Sums) -> Floats:
        return state.values


class Powers(NamedTuple):
    """Arrays of shape (groups, columns). The mean and deviation are those of `transform`."""

    exponent: Floats
    pivot: Floats
    mean: Floats
    std: Floats


def estimate_powers(columns: Names, moments: MomentValues, offset: float) -> Fit[Powers]:
    """The likeliest exponents, for the groups of these moments and their overall row."""
    keys = moments.groups
    levels = [(keys, np.s_[: len(keys)])] + [(Keys(), np.s_[-1:])] * bool(keys.names)
    known = np.array([moments.count, moments.min, moments.mean, moments.max])
    fits = (_estimate(columns, groups, offset, *known[:, rows]) for groups, rows in levels)
    return Powers(*np.concatenate((yield from together(*fits)), axis=1))


def _estimate(
    columns: Names,
    keys: Keys,
    offset: float,
    count: Floats,
    low: Floats,
    mean: Floats,
    high: Floats,
) -> Fit[Floats]:
    # The start is the logarithm, or with both signs the identity. Neither can overflow.
    mixed, active = (low < 0) & (high > 0), low < high
    pivot = np.where(mixed, 0, mean)
    exponent = np.where(mixed | ~active, 1.0, 2.0 * (pivot < 0))
    found = np.where(count > 0, [exponent, pivot, 0 * count, 0 * count + 1], np.nan)
    # The answer lies above one and below the other. A step that leaves them gives way to bisection.
    above, below = np.full_like(count, -np.inf), np.full_like(count, np.inf)
    for number in range(_MOST_PASSES):
        if not len(used := np.flatnonzero(active.any(axis=0))):
            return found
        request = _PowerSums(
            tuple(columns[j] for j in used),
            by=keys.names,
            keys=keys,
            exponent=exponent[:, used],
            pivot=pivot[:, used],
            offset=offset,
        )
        request.check_size(len(keys), 72 * len(used))
        sums = np.zeros((*count.shape, 9))
        sums[:, used] = yield request
        with np.errstate(all="ignore"):
            u, *derivatives = np.moveaxis(sums, 2, 0) / count
            y, variance = derivatives[:4], _variance(derivatives[:4], derivatives[4:])
            slope, step, settled = _halley(u, variance)
            if (spoilt := active & ~np.isfinite(step)).any():
                raise Error(
                    f"column {columns[spoilt.any(axis=0).argmax()]!r} spans more powers of ten "
                    "than float64 can transform. Clip it first."
                )
            above, below = np.where(slope < 0, [exponent, below], [above, exponent])
            before = pivot
            if number == 0:  # the mean of u is a safer pivot than that of x
                pivot = np.where(mixed | ~active, pivot, from_log_ratio(u, pivot, offset))
                pivot = pivot.clip(low, high)
            least = 2 * (low < 0) + _LARGEST / -np.abs(log_ratio(low, pivot, offset))
            most = 2 * (pivot < 0) + _LARGEST / np.abs(log_ratio(high, pivot, offset))
            step = (exponent + step).clip(least, most) - exponent
            done = active & (settled | (np.abs(step) <= 1e-14 * np.abs(exponent)))
            ends = exponent + step, before, _taylor(y, step), np.sqrt(_taylor(variance, step))
            found, active = np.where(done, ends, found), active & ~done
            inside = (above < exponent + step) & (exponent + step < below)
            onward = np.where(inside, exponent + step, (above + below) / 2)
            exponent = np.where(active, onward, exponent)
    raise Error(
        f"the exponent of column {columns[active.any(axis=0).argmax()]!r} did not settle in "
        f"{_MOST_PASSES} passes. Use scale_quantile instead."
    )


def _variance(y: list[Floats], squares: list[Floats]) -> list[Floats]:
    """The variance and its derivatives, from those of the mean and of the mean square."""
    return [
        squares[0] - y[0] ** 2,
        squares[1] - 2 * y[0] * y[1],
        squares[2] - 2 * (y[1] ** 2 + y[0] * y[2]),
        squares[3] - 2 * (3 * y[1] * y[2] + y[0] * y[3]),
    ]


def _halley(u: Floats, variance: list[Floats]) -> tuple[Floats, Floats, Any]:
    """For the loss `log(variance) / 2 - exponent * u`: its slope, the step to take, and whether
    that is so short that it ends at the minimum."""
    a, b, c = (each / variance[0] for each in variance[1:])
    slope, third = a / 2 - u, (c - 3 * a * b + 2 * a**3) / 2
    bend = np.maximum(b - a * a, 1e-13 * np.abs(b)) / 2
    newton = -slope / bend
    settled = np.abs(newton) * np.maximum(np.sqrt(bend), np.abs(third) / bend) < 2e-4
    return slope, newton / (1 + newton * third / (2 * bend)).clip(0.02, 10), settled


def _taylor(derivatives: list[Floats], step: Floats) -> Floats:
    value, first, second, third = derivatives
    return value + step * (first + step * (second / 2 + step * third / 6))
