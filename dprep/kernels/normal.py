"""The missing cells of a row, given its other cells, under a multivariate normal.

With precision matrix P, the missing cells m have covariance inv(P[m, m]) and mean
-inv(P[m, m]) P[m, o] z[o], so that a row's cost depends on how many cells it lacks.
All is in standard units: z = (x - mean) / std, and 0 where std is 0.
"""

import math

import numpy as np

from dprep.kernels.jit import F1, F2, F3, I1, OutF2, helper, kernel, summing


@helper
def _gather(x: F2, i: int, mean: F1, inverse_std: F1, z: F1, gaps: I1) -> int:
    """Put row i in `z`, with 0 for missing cells, whose positions go in `gaps`."""
    count = 0
    for j in range(len(z)):
        missing = x[j, i] != x[j, i]
        standard = (x[j, i] - mean[j]) * inverse_std[j]
        z[j] = standard if standard == standard else 0.0
        gaps[np.uint64(count)] = j
        count += missing
    return count


@summing
def _dot(matrix: F2, row: int, z: F1) -> float:
    total = 0.0
    for j in range(len(z)):
        total += matrix[np.uint64(row), j] * z[j]
    return total


@helper
def _condition(precision: F2, z: F1, gaps: I1, count: int, lower: F2, y: F1) -> None:
    """Factor P[m, m] as L L', and solve L y = -P[m, o] z[o]."""
    for a in range(count):
        total = -_dot(precision, gaps[a], z)
        for b in range(a + 1):
            entry = precision[gaps[a], gaps[b]]
            for c in range(b):
                entry -= lower[a, c] * lower[b, c]
            if b < a:
                lower[a, b] = entry / lower[b, b]
                total -= lower[a, b] * y[b]
            else:
                lower[a, a] = math.sqrt(entry)
        y[a] = total / lower[a, a]


@helper
def _back_substitute(lower: F2, count: int, y: F1) -> None:
    """Solve L' v = y, in place."""
    for a in range(count - 1, -1, -1):
        for b in range(a + 1, count):
            y[a] -= lower[b, a] * y[b]
        y[a] /= lower[a, a]


@kernel
def fill(x: OutF2, codes: I1, mean: F2, std: F2, precision: F3, noise: F1) -> None:
    """Fill the gaps of (columns, rows) `x` with their conditional means under each row's model.

    `noise` is empty, or has a standard normal for each gap, row by row, to draw the value instead.
    """
    width = len(x)
    inverse_std = np.where(std > 0, 1 / std, 0.0)
    z, y, gaps = np.empty(width), np.empty(width), np.empty(width + 1, np.int64)
    lower = np.empty((width, width))
    used = 0
    incomplete = np.zeros(len(codes), np.bool_)
    for j in range(width):
        for i in range(len(codes)):
            incomplete[i] |= x[j, i] != x[j, i]
    for row in np.flatnonzero(incomplete):
        i, group = int(row), codes[row]
        count = _gather(x, i, mean[group], inverse_std[group], z, gaps)
        _condition(precision[group], z, gaps, count, lower, y)
        if len(noise):
            y[:count] += noise[used : used + count]
            used += count
        _back_substitute(lower, count, y)
        for a in range(count):
            x[gaps[a], i] = mean[group, gaps[a]] + y[a] * std[group, gaps[a]]


@kernel
def expect(x: OutF2, codes: I1, weights: F1, mean: F2, std: F2, precision: F3) -> tuple[F3, F2, F1]:
    """The E step. Replaces (columns, rows) `x` by its expectation in standard units.

    Returns for each group, with each row counted by its weight: the sum of the conditional
    covariances, the number of gaps in each column, and the sum of log det P[m, m].
    """
    groups, width = mean.shape
    inverse_std = np.where(std > 0, 1 / std, 0.0)
    covariance, missing = np.zeros((groups, width, width)), np.zeros((groups, width))
    log_det = np.zeros(groups)
    z, y, gaps = np.empty(width), np.empty(width), np.empty(width + 1, np.int64)
    lower, inverse = np.empty((width, width)), np.empty((width, width))
    for i in range(len(codes)):
        group, weight = codes[i], weights[i]
        count = _gather(x, i, mean[group], inverse_std[group], z, gaps)
        _condition(precision[group], z, gaps, count, lower, y)
        _back_substitute(lower, count, y)
        for a in range(count):
            z[gaps[a]] = y[a]
        for j in range(width):
            x[j, i] = z[j]
        if weight == 0:
            continue
        for a in range(count):  # row a of `inverse` is column a of inv(L)
            inverse[a, a] = 1 / lower[a, a]
            for b in range(a + 1, count):
                entry = 0.0
                for c in range(a, b):
                    entry -= lower[b, c] * inverse[a, c]
                inverse[a, b] = entry / lower[b, b]
            missing[group, gaps[a]] += weight
            log_det[group] += 2 * weight * math.log(lower[a, a])
            for b in range(a + 1):
                entry = 0.0
                for c in range(a, count):
                    entry += inverse[a, c] * inverse[b, c]
                covariance[group, gaps[a], gaps[b]] += weight * entry
                if b < a:
                    covariance[group, gaps[b], gaps[a]] += weight * entry
    return covariance, missing, log_det
