"""What the likelihood of a Box-Cox or Yeo-Johnson exponent needs of the rows."""

import numpy as np

from dprep.kernels.jit import F1, I1, OutF2, kernel


@kernel
def add_sums(u: F1, z: F1, grown: F1, codes: I1, result: OutF2) -> None:
    """Add to each group's sums, given `z = power * u` and `grown = exp(z)`. NaN is skipped.

    With y = (exp(z) - 1) / power: they are of u, then of y and its first three derivatives by the
    power, then of the same for y squared.
    """
    for i in range(len(u)):
        t, w, e, code = u[i], z[i], grown[i], np.uint64(codes[i])
        if t != t:
            continue
        # f is (exp(w) - 1) / w. Near 0 its derivatives cancel, so they come from the series.
        if abs(w) < 0.02:
            f3 = 1 / 4 + w * (1 / 5 + w * (1 / 12 + w * (1 / 42 + w * (1 / 192 + w / 1080))))
            f2 = (e - w * f3) * (1 / 3)
            f1 = (e - w * f2) * (1 / 2)
            f = e - w * f1
        else:
            over = 1 / w
            f = (e - 1) * over
            f1 = (e - f) * over
            f2 = (e - 2 * f1) * over
            f3 = (e - 3 * f2) * over
        square = t * t
        y, y1, y2, y3 = t * f, square * f1, square * t * f2, square * square * f3
        result[code, 0] += t
        result[code, 1] += y
        result[code, 2] += y1
        result[code, 3] += y2
        result[code, 4] += y3
        result[code, 5] += y * y
        result[code, 6] += 2 * y * y1
        result[code, 7] += 2 * (y1 * y1 + y * y2)
        result[code, 8] += 2 * (3 * y1 * y2 + y * y3)
