"""The loops of k-means. Points are (columns, rows), so that inner loops run along the rows."""

import numpy as np

from dprep.kernels.jit import F1, F2, F3, I1, U1, helper, kernel, summing

LARGEST = 1e150
"""The squares of larger values overflow."""
_STRIP = 128


@helper
def _mix(z: np.uint64) -> np.uint64:
    z = (z ^ (z >> np.uint64(32))) * np.uint64(0xBF58476D1CE4E5B9)
    return z ^ (z >> np.uint64(29))


@kernel
def hashes(x: F2, seed: int) -> U1:
    """A hash of each point's values, or 0 if one of them is missing or beyond `LARGEST`."""
    keys = np.full(x.shape[1], _mix(_mix(~np.uint64(seed))))
    usable = np.ones(x.shape[1], np.bool_)
    for j in range(len(x)):
        for i in range(len(keys)):
            value = x[j, i] + 0.0  # -0.0 is 0.0
            usable[i] &= abs(value) < LARGEST
            keys[i] = _mix(keys[i] ^ np.float64(value).view(np.uint64))
    for i in range(len(keys)):
        keys[i] = _mix(_mix(keys[i])) | np.uint64(1) if usable[i] else np.uint64(0)
    return keys


@summing
def _add_square(total: float, difference: float) -> float:
    return total + difference * difference


@kernel
def nearest(x: F2, edges: I1, centres: F3) -> tuple[I1, F1]:
    """Each point's nearest centre among its group's, and the squared distance to it.

    Group g has the points from `edges[g]` to `edges[g + 1]`. Centres are numbered through all
    groups, and ties go to the first. Where there is none, as for a gap, the number is -1.
    """
    _, k, width = centres.shape
    labels, squares = np.full(x.shape[1], -1), np.full(x.shape[1], np.inf)
    strip, total = np.empty((width, _STRIP)), np.empty(_STRIP)
    for group in range(len(centres)):
        for start in range(edges[group], edges[group + 1], _STRIP):
            size = min(_STRIP, edges[group + 1] - start)
            label, least = labels[start : start + size], squares[start : start + size]
            for j in range(width):
                for i in range(size):
                    strip[j, i] = x[j, np.uint64(start + i)]
            for number in range(k):
                centre = centres[group, number]
                total[:] = 0
                for j in range(0, width - 3, 4):
                    a, b, c, d = centre[j], centre[j + 1], centre[j + 2], centre[j + 3]
                    for i in range(size):
                        some = _add_square(total[i], strip[j, i] - a)
                        some = _add_square(some, strip[j + 1, i] - b)
                        some = _add_square(some, strip[j + 2, i] - c)
                        total[i] = _add_square(some, strip[j + 3, i] - d)
                for j in range(width - width % 4, width):
                    a = centre[j]
                    for i in range(size):
                        total[i] = _add_square(total[i], strip[j, i] - a)
                for i in range(size):
                    closer = total[i] < least[i]
                    label[i] = group * k + number if closer else label[i]
                    least[i] = total[i] if closer else least[i]
    return labels, squares


@kernel
def tally(x: F2, weight: F1, labels: I1, squares: F1, centres: F2) -> tuple[F1, F2, F1, F1, F2]:
    """Per centre: its weight, the sums of `x - centre` and of squares, and its farthest point."""
    k, width = centres.shape
    rows, sums, total = np.zeros(k), np.zeros((k, width)), np.zeros(k)
    reach, farthest = np.zeros(k), np.zeros((k, width))
    for i in range(len(labels)):
        if labels[i] < 0 or weight[i] == 0:
            continue
        label, count = np.uint64(labels[i]), weight[i]
        if squares[i] > reach[label] or rows[label] == 0:
            reach[label] = squares[i]
            for j in range(width):
                farthest[label, j] = x[j, i]
        rows[label] += count
        total[label] += count * squares[i]
        for j in range(width):
            sums[label, j] += count * (x[j, i] - centres[label, j])
    return rows, sums, total, reach, farthest
