"""The maximum-likelihood normal for data with gaps, by EM with SQUAREM acceleration."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from dprep.data.groups import Keys
from dprep.data.types import Flags, Floats, Names
from dprep.errors import Error, counted
from dprep.summaries.comoments import outer
from dprep.summaries.moments import Moments, MomentValues
from dprep.summaries.normal import FLOOR, Expectation, Expected, Normal, Patterns, PatternSums
from dprep.summary import Fit, TooLargeError, ask, together


class Estimate(NamedTuple):
    """Where EM stopped."""

    groups: Keys
    model: Normal
    observed: Flags
    """Of shape (groups, columns): whether there was any value to learn from."""
    changes: list[float]
    """How far each iteration moved the parameters, in standard deviations."""
    expect: Callable[[Normal], Fit[Expected]]


def estimate_normal(
    columns: Names,
    by: Names,
    tolerance: float,
    max_iterations: int,
    start: Mapping[str, float] | None = None,
    iterations: int | None = None,
) -> Fit[Estimate]:
    """Iterate to convergence, or take exactly `iterations` plain steps.

    One pass serves all iterations if the patterns of gaps are few. Otherwise each takes a pass.
    """
    moments, patterns = yield from together(ask(Moments(columns, by=by)), _patterns(columns, by))
    groups = moments.groups

    def expect(model: Normal) -> Fit[Expected]:
        if patterns is not None:
            return patterns.expect(model)  # type: ignore[no-any-return]
        return (yield Expectation(columns, groups, model, by=by))  # type: ignore[no-any-return]

    Expectation(by=by).check_size(len(groups), 16 * len(columns) ** 2)
    model = _first_guess(moments, [(start or {}).get(name, np.nan) for name in columns])
    changes: list[float] = []
    if iterations is None:
        model = yield from _converge(model, expect, tolerance, max_iterations, groups, changes)
    for _ in range(iterations or 0):
        model, before = model.maximise((yield from expect(model))), model
        changes.append(float(_distance(before, model).max(initial=0)))
    return Estimate(groups, model, moments.count[: len(groups)] > 0, changes, expect)


def _patterns(columns: Names, by: Names) -> Fit[Patterns | None]:
    try:
        patterns: Patterns = yield PatternSums(columns, by=by)
    except TooLargeError:
        return None
    return patterns


def _first_guess(moments: MomentValues, start: list[float]) -> Normal:
    """Independent columns. One with no value in a group counts as constant there."""
    mean = np.nan_to_num(moments.mean[: len(moments.groups)])
    variance = np.nan_to_num(moments.variance()[: len(moments.groups)])
    mean = np.where(np.isnan(start) | (variance == 0), mean, start)
    return Normal(mean, variance[:, :, None] * np.eye(len(start)))


def _converge(
    model: Normal,
    expect: Callable[[Normal], Fit[Expected]],
    tolerance: float,
    max_iterations: int,
    groups: Keys,
    changes: list[float],
) -> Fit[Normal]:
    """Take two steps, leap along the curve that they trace, and keep the leap if it is likelier."""
    trail, fallback, likelihood = [model], None, np.zeros(len(groups))
    done, reach = np.zeros(len(groups), bool), np.full(len(groups), 4.0)
    for _ in range(max_iterations):
        sums = yield from expect(model)
        stepped, before, likelihood = model.maximise(sums), likelihood, model.log_likelihood(sums)
        change = _distance(model, stepped)
        if fallback is not None:
            worse = ~(likelihood >= before - 1e-9 * np.abs(before)) & ~done
            stepped, change = _choose(worse, fallback, stepped), np.where(worse, np.inf, change)
            reach = np.where(worse, np.maximum(reach / 16, 2), reach * 2).clip(max=1e4)
            trail, fallback = [], None
        changes.append(float(change[~done & np.isfinite(change)].max(initial=0)))
        model = _choose(done, model, stepped)
        done |= change <= np.maximum(tolerance, _noise(model))
        if done.all():
            return model
        trail.append(model)
        if len(trail) == 3:
            model, fallback = _choose(done, model, _leap(*trail, reach=reach)), model
    slowest = int(np.where(done, 0, change).argmax())
    where = f" for {groups.describe(slowest)}" if groups.names else ""
    raise Error(
        f"EM did not converge{where} in {counted(max_iterations, 'iteration')}: the last moved the "
        f"estimate by {change[slowest]:.1e} standard deviations. Raise max_iterations or "
        "tolerance, or leave out columns that are nearly all missing."
    )


def _vector(model: Normal, unit: Floats) -> Floats:
    covariance = model.covariance / outer(unit, unit)
    return np.hstack([model.mean / unit, covariance.reshape(len(unit), unit.shape[1] ** 2)])


def _difference(a: Normal, b: Normal, like: Normal) -> Floats:
    """`b - a` as one vector per group, in the standard units of `like`."""
    unit = np.where(like.std > 0, like.std, 1)
    return _vector(Normal(b.mean - a.mean, b.covariance - a.covariance), unit)


def _distance(a: Normal, b: Normal) -> Floats:
    return np.asarray(np.abs(_difference(a, b, b)).max(axis=1))


def _noise(model: Normal) -> Floats:
    """The change that rounding alone can cause, below which no iteration can get."""
    condition = model.spectrum[0][:, -1] / np.maximum(model.spectrum[0][:, 0], FLOOR)
    offset = (np.abs(model.mean) / np.where(model.std > 0, model.std, np.inf)).max(axis=1)
    return np.asarray(2 * np.finfo(float).eps * (condition + offset))


def _leap(first: Normal, second: Normal, third: Normal, *, reach: Floats) -> Normal:
    """Varadhan and Roland's extrapolation, where it gives a valid covariance matrix."""
    step = _difference(first, second, first)
    bend = _difference(second, third, first) - step
    ratio = np.linalg.norm(step, axis=1) / np.maximum(np.linalg.norm(bend, axis=1), 1e-300)
    length = np.clip(ratio, 1, reach)

    def along(a: Floats, b: Floats, c: Floats, length: Floats) -> Floats:
        return a + 2 * length * (b - a) + length**2 * ((c - b) - (b - a))

    best, settled = third, np.zeros(len(length), bool)
    for _ in range(4):
        leap = Normal(
            along(first.mean, second.mean, third.mean, length[:, None]),
            along(first.covariance, second.covariance, third.covariance, length[:, None, None]),
        )
        valid = ((leap.std > 0) == (third.std > 0)).all(axis=1) & (leap.spectrum[0][:, 0] > 0)
        best, settled = _choose(valid & ~settled, leap, best), settled | valid
        if settled.all():
            break
        length = (length + 1) / 2
    return best


def _choose(where: Flags, a: Normal, b: Normal) -> Normal:
    if where.all() or not where.any():
        return a if where.any() else b
    mean = np.where(where[:, None], a.mean, b.mean)
    return Normal(mean, np.where(where[:, None, None], a.covariance, b.covariance))
