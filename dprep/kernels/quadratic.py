"""Quadratic forms, with a matrix for each group."""

import numpy as np

from dprep.kernels.jit import F1, F2, F3, I1, kernel


@kernel
def forms(x: F2, codes: I1, centre: F2, scale: F2, matrix: F3) -> F1:
    """`z' M z` for each row of (columns, rows) `x`, where `z` is standardised and M symmetric.

    A column whose scale is 0 takes no part.
    """
    width = len(x)
    result, z = np.empty(len(codes)), np.empty(width)
    for i in range(len(codes)):
        code, total = np.uint64(codes[i]), 0.0
        for j in range(width):
            z[j] = (x[j, i] - centre[code, j]) / scale[code, j] if scale[code, j] > 0 else 0.0
            cross = 0.0
            for k in range(j):
                cross += matrix[code, j, k] * z[k]
            total += z[j] * (2 * cross + matrix[code, j, j] * z[j])
        result[i] = total
    return result
