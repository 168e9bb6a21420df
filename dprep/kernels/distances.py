"""Distances between two sets of points, from the differences themselves.

Close points far from the origin keep their true distance, and each entry is summed in the same
order whatever tile it falls in. Both sets are (columns, points), so the inner loop runs along
contiguous points and compiles to vector instructions.
"""

import math

import numpy as np

from dprep.kernels.jit import F2, OutF2, helper, kernel, summing

Four = tuple[float, float, float, float]

STRIP = 128
"""Points of `y` taken at a time, so that they stay in the nearest cache."""


@summing
def _add(total: float, difference: float, squared: bool, one: float) -> float:
    """Multiplying by a one that the compiler cannot see moves the addition to an idle unit."""
    return total + (difference * difference if squared else abs(difference) * one)


@helper
def _add_four(total: float, a: Four, b: Four, squared: bool, one: float) -> float:
    total = _add(_add(total, a[0] - b[0], squared, one), a[1] - b[1], squared, one)
    return _add(_add(total, a[2] - b[2], squared, one), a[3] - b[3], squared, one)


@helper
def _four(values: F2, k: int, j: int) -> Four:
    return values[k, j], values[k + 1, j], values[k + 2, j], values[k + 3, j]


@helper
def _sum_terms(x: F2, y: F2, out: F2, squared: bool) -> None:
    """Three rows of `x` and four columns at a time, which is what the registers hold."""
    width, points = y.shape
    padded, one = (width + 3) // 4 * 4, float(min(width, 1))
    strip, rows = np.zeros((padded, STRIP)), np.zeros((padded, 3))
    totals = np.empty((3, STRIP))
    for start in range(0, points, STRIP):
        size = min(STRIP, points - start)
        for k in range(width):
            for j in range(size):
                strip[k, j] = y[k, np.uint64(start + j)]
        for i in range(0, x.shape[1], 3):
            count = min(3, x.shape[1] - i)
            for k in range(width):
                for r in range(count):
                    rows[k, r] = x[k, i + r]
            totals[:] = 0
            for k in range(0, padded, 4):
                a0, a1, a2 = _four(rows, k, 0), _four(rows, k, 1), _four(rows, k, 2)
                for j in range(STRIP):
                    b = _four(strip, k, j)
                    totals[0, j] = _add_four(totals[0, j], a0, b, squared, one)
                    totals[1, j] = _add_four(totals[1, j], a1, b, squared, one)
                    totals[2, j] = _add_four(totals[2, j], a2, b, squared, one)
            for r in range(count):
                row = out[i + r, start : start + size]
                for j in range(size):
                    row[j] = math.sqrt(totals[r, j]) if squared else totals[r, j]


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
                    total = _add(total, difference, power == 2, 1.0)
                    shared += 1
            total *= len(x) / shared
            out[i, j] = math.sqrt(total) if power == 2 else total
