"""Distances between two sets of points, from the differences themselves.

Close points far from the origin keep their true distance, and each entry is summed in the same
order whatever tile it falls in. Both sets are (columns, points), so the inner loop runs along
contiguous points and compiles to vector instructions.
"""

import math

import numpy as np

from dprep.kernels.jit import F2, OutF2, helper, kernel

STRIP = 256
"""Points of `y` taken at a time, so that they stay in the nearest cache."""


@helper
def _term(difference: float, squared: bool) -> float:
    return difference * difference if squared else abs(difference)


@helper
def _sum_terms(x: F2, y: F2, out: F2, squared: bool) -> None:
    width, points = y.shape
    padded = (width + 7) // 8 * 8
    strip, a, total = np.zeros((padded, STRIP)), np.zeros(padded), np.empty(STRIP)
    for start in range(0, points, STRIP):
        size = min(STRIP, points - start)
        strip[:width, :size] = y[:, start : start + size]
        for i in range(x.shape[1]):
            for k in range(width):
                a[k] = x[k, i]
            total[:] = 0
            for k in range(0, padded, 8):
                a0, a1, a2, a3 = a[k], a[k + 1], a[k + 2], a[k + 3]
                a4, a5, a6, a7 = a[k + 4], a[k + 5], a[k + 6], a[k + 7]
                b = strip[k : k + 8]
                for j in range(STRIP):
                    total[j] += (
                        (_term(a0 - b[0, j], squared) + _term(a1 - b[1, j], squared))
                        + (_term(a2 - b[2, j], squared) + _term(a3 - b[3, j], squared))
                    ) + (
                        (_term(a4 - b[4, j], squared) + _term(a5 - b[5, j], squared))
                        + (_term(a6 - b[6, j], squared) + _term(a7 - b[7, j], squared))
                    )
            row = out[i, start : start + size]
            for j in range(size):
                row[j] = math.sqrt(total[j]) if squared else total[j]


@kernel
def euclidean(x: F2, y: F2, out: OutF2) -> None:
    """The root of the sum of squared differences; NaN where either point has a gap."""
    _sum_terms(x, y, out, True)


@kernel
def manhattan(x: F2, y: F2, out: OutF2) -> None:
    """The sum of absolute differences; NaN where either point has a gap."""
    _sum_terms(x, y, out, False)


@kernel
def mend_gaps(x: F2, y: F2, out: OutF2, power: float) -> None:
    """Redo the NaN entries from the columns that both points have, scaled up to all columns."""
    for i in range(x.shape[1]):
        for j in range(y.shape[1]):
            if out[i, j] == out[i, j]:
                continue
            total, shared = 0.0, 0
            for k in range(len(x)):
                difference = x[k, i] - y[k, j]
                if difference == difference:
                    total += _term(difference, power == 2)
                    shared += 1
            total *= len(x) / shared
            out[i, j] = math.sqrt(total) if power == 2 else total
