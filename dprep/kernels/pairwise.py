"""Sums for pairs of columns, each over the rows in which both have a value."""

import numpy as np

from dprep.kernels.jit import F2, F3, I1, kernel


@kernel
def pair_sums(x: F2, codes: I1, groups: int, left: I1, right: I1) -> F3:
    """Per pair and group: the count, the first a and b, and about those, sums of a, b, aa, ab, bb.

    `x` is (columns, rows), and each pair is a `left` and a `right` one.
    """
    result = np.zeros((len(left), groups, 8))
    for pair in range(len(left)):
        first, second, sums = x[left[pair]], x[right[pair]], result[pair]
        for i in range(len(codes)):
            a, b, code = first[i], second[i], np.uint64(codes[i])
            if a == a and b == b:
                if sums[code, 0] == 0:
                    sums[code, 1], sums[code, 2] = a, b
                a, b = a - sums[code, 1], b - sums[code, 2]
                sums[code, 0] += 1
                sums[code, 3] += a
                sums[code, 4] += b
                sums[code, 5] += a * a
                sums[code, 6] += a * b
                sums[code, 7] += b * b
    return result
