"""Reductions over rows that carry a group code."""

import numpy as np

from dprep.kernels.jit import B1, F1, F2, F3, I1, U1, OutF2, kernel


@kernel
def ranks(codes: I1, groups: int) -> I1:
    """Each row's position among the rows of its group."""
    seen = np.zeros(groups, np.int64)
    result = np.empty(len(codes), np.int64)
    for i, code in enumerate(codes):
        result[i] = seen[code]
        seen[code] += 1
    return result


@kernel
def order(codes: I1, starts: I1) -> I1:
    """A stable counting sort, given where each group starts."""
    free = starts.copy()
    result = np.empty(len(codes), np.int64)
    for i, code in enumerate(codes):
        result[free[code]] = i
        free[code] += 1
    return result


@kernel
def end_rows(missing: B1, codes: I1, groups: int, last: bool) -> I1:
    """Each group's first or last row that is not missing, or -1."""
    found, left = np.full(groups, -1), groups
    for step in range(len(codes)):
        i = len(codes) - 1 - step if last else step
        if found[np.uint64(codes[i])] < 0 and not missing[i]:
            found[codes[i]], left = i, left - 1
            if not left:
                break
    return found


@kernel
def greatest_rows(words: U1, missing: B1, codes: I1, groups: int) -> I1:
    """Each group's first row with its greatest word among those that are not missing, or -1."""
    found, best = np.full(groups, -1), np.zeros(groups, np.uint64)
    for i in range(len(codes)):
        code = np.uint64(codes[i])
        if (words[i] > best[code] or found[code] < 0) and not missing[i]:
            found[code], best[code] = i, words[i]
    return found


@kernel
def totals(x: F1, codes: I1, groups: int) -> F2:
    """Per group: the count, sum, least and greatest of the values that are not NaN."""
    result = np.zeros((groups + 1, 4))  # gaps go to the last, since a branch would be misforeseen
    result[:, 2] = np.inf
    result[:, 3] = -np.inf
    for i in range(len(x)):
        value, own = x[i], codes[i]
        code = np.uint64(own + (groups - own) * (value != value))
        low, high = result[code, 2], result[code, 3]
        result[code, 0] += 1
        result[code, 1] += value
        result[code, 2] = value if value < low else low
        result[code, 3] = value if value > high else high
    return result[:groups]


@kernel
def add_moments(x: F1, codes: I1, cells: OutF2) -> None:
    """Welford's update, about each group's first value.

    A group's cell holds: its finite values, infinite ones, least, greatest, that first value, the
    mean less it, and the sum of squared deviations.
    """
    for i in range(len(x)):
        value, code = x[i], np.uint64(codes[i])
        if not abs(value) < np.inf:
            cells[code, 1] += value == value
            continue
        count = cells[code, 0] + 1
        first = value if count == 1 else cells[code, 4]
        low = value if count == 1 else cells[code, 2]
        high = value if count == 1 else cells[code, 3]
        delta = value - first - cells[code, 5]
        step = delta / count
        cells[code, 0], cells[code, 4] = count, first
        cells[code, 2] = value if value < low else low
        cells[code, 3] = value if value > high else high
        cells[code, 5] += step
        cells[code, 6] += delta * (delta - step)


@kernel
def sums(x: F2, codes: I1, groups: int) -> F2:
    """Per group: the sums of `x`, which is (columns, rows)."""
    result = np.zeros((groups, len(x)))
    for i in range(len(codes)):
        code = np.uint64(codes[i])
        for j in range(len(x)):
            result[code, j] += x[j, i]
    return result


@kernel
def products(x: F2, codes: I1, centre: F2) -> tuple[F2, F3]:
    """Per group: the sums of `x - centre` and of its outer products. `x` is (columns, rows)."""
    groups, width = centre.shape
    first, outer = np.zeros((groups, width)), np.zeros((groups, width, width))
    row = np.empty(width)
    for i in range(len(codes)):
        code = np.uint64(codes[i])
        for j in range(width):
            row[j] = x[j, i] - centre[code, j]
            first[code, j] += row[j]
        for j in range(width):
            left = row[j]
            for k in range(j + 1):
                outer[code, j, k] += left * row[k]
    for group in range(groups):
        for j in range(width):
            for k in range(j):
                outer[group, k, j] = outer[group, j, k]
    return first, outer
