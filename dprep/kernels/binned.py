"""Finding the bin of each value."""

import numpy as np

from dprep.kernels.jit import F1, F2, I1, kernel

_FEW = 24
"""So many edges are quicker to compare with, in vector code, than to search."""


@kernel
def locate(x: F1, codes: I1, edges: F2) -> I1:
    """How many of its group's sorted edges lie below each value: its bin, closed on the right.

    NaN gets 0. The search runs over a tile of rows at a time and without branches, so that the
    rows' loads overlap.
    """
    width, flat = edges.shape[1], edges.ravel()
    result = np.zeros(len(x), np.int64)
    for start in range(0, len(x) if width else 0, 256):
        values, owners, found = x[start:][:256], codes[start:][:256], result[start:][:256]
        left = width
        if len(edges) == 1 and width <= _FEW:
            for edge in flat:
                for i in range(len(values)):
                    found[i] += edge < values[i]
            continue
        while left:
            step = max(left // 2, 1)
            for i in range(len(values)):
                edge = flat[np.uint64(owners[i] * width + found[i] + step - 1)]
                found[i] += step * (edge < values[i])
            left -= step
    return result
