"""Curves through points, evaluated between them.

Series lie end to end in `t` and `y`, and `t` rises in each. A place `at[i]` lies between the
points `right[i] - 1` and `right[i]` of one series.
"""

import numpy as np

from dprep.kernels.jit import F1, I1, OutF1, helper, kernel


@helper
def _basis(knots: F1, degree: int, span: int, at: float, values: OutF1) -> int:
    """The B-splines that are not zero at a place, by de Boor's recurrence.

    The search for its span of knots goes onward from `span`, and the span is returned.
    """
    while span < len(knots) - degree - 2 and knots[span + 1] <= at:
        span += 1
    values[0] = 1.0
    for order in range(1, degree + 1):
        carried = 0.0
        for k in range(order):
            left, right = knots[span + k + 1 - order], knots[span + k + 1]
            share = values[k] / (right - left)
            values[k] = carried + (right - at) * share
            carried = (at - left) * share
        values[order] = carried
    return span


@kernel
def splines(t: F1, y: F1, bounds: I1, at: F1, right: I1, highest: int) -> F1:
    """The interpolating spline of each series, with SciPy's not-a-knot ends."""
    result, values, done = np.empty(len(at)), np.empty(highest + 1), 0
    for series in range(len(bounds) - 1):
        start, stop = bounds[series], bounds[series + 1]
        if done == len(at) or right[done] >= stop:
            continue
        count = stop - start
        degree = min(highest, count - 1)
        knots = np.empty(count + degree + 1)
        for i in range(degree + 1):
            knots[i], knots[count + i] = t[start], t[stop - 1]
        for i in range(degree + 1, count):  # at points for an odd degree, else midway
            knots[i] = 0.5 * (t[start + i - (degree + 1) // 2] + t[start + i - 1 - degree // 2])

        # The system is banded and totally positive, so elimination needs no pivoting.
        band, weights, span = np.zeros((count, 2 * degree + 1)), y[start:stop].copy(), degree
        for i in range(count):
            span = _basis(knots, degree, span, t[start + i], values)
            for k in range(degree + 1):
                band[i, span + k - i] = values[k]
            for earlier in range(max(0, span - degree), i):
                factor = band[i, earlier - i + degree] / band[earlier, degree]
                weights[i] -= factor * weights[earlier]
                for k in range(1, degree + 1):
                    band[i, earlier - i + degree + k] -= factor * band[earlier, degree + k]
        for i in range(count - 1, -1, -1):
            for k in range(1, min(degree, count - 1 - i) + 1):
                weights[i] -= band[i, degree + k] * weights[i + k]
            weights[i] /= band[i, degree]

        span = degree
        while done < len(at) and right[done] < stop:
            span = _basis(knots, degree, span, at[done], values)
            result[done] = 0.0
            for k in range(degree + 1):
                result[done] += values[k] * weights[span - degree + k]
            done += 1
    return result
