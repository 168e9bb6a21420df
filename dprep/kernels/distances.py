"""Folding a term over the columns, for all pairs of two sets of points.

Points come as panels, of shape (points / 8, columns, 8). Four left points meet one right panel at
a time, with all 32 totals in registers. Each pair takes its columns in order, so its total is the
same bits in whatever tile it falls.
"""

import math
from enum import IntEnum
from typing import Any

import numpy as np

from dprep.kernels import lanes
from dprep.kernels.jit import F1, F2, F3, OutF2, helper, kernel


class Term(IntEnum):
    """What a column adds to the total of a pair. From `known_squares` on, a gap adds nothing."""

    lengths = 0
    angles = 1
    sizes = 2
    products = 3
    common_bits = 4
    differing_bits = 5
    known_squares = 6
    capped_sizes = 7
    powers = 8
    greatest = 9
    least = 10


@helper
def _power(size: Any, p: float) -> Any:
    """Whole and half powers take a few multiplications, where `pow` takes a hundred."""
    if p > 16 or 2 * p != int(2 * p):
        return lanes.power(size, lanes.spread(p))
    result = lanes.spread(1.0) if p == int(p) else lanes.root(size)
    for _ in range(int(p)):
        result = lanes.times(result, size)
    return result


@helper
def _add(term: Term, total: Any, left: float, b: Any, weight: Any, p: float) -> Any:
    a, zero = lanes.spread(left), lanes.spread(0.0)
    difference = lanes.minus(a, b)
    size = lanes.size(difference)
    if term <= Term.angles:
        return lanes.times_plus(difference, difference, total)
    if term == Term.sizes:  # even with weights of one, since the multiplier would sit idle
        return lanes.times_plus(size, weight, total)
    if term == Term.products:
        return lanes.times_plus(a, b, total)
    if term == Term.common_bits:
        return lanes.common_bits(a, b, total)
    if term == Term.differing_bits:
        return lanes.differing_bits(a, b, total)
    if term == Term.known_squares:
        difference = lanes.known(difference, zero)
        return lanes.times_plus(difference, difference, total)
    if term == Term.capped_sizes:
        size = lanes.greater(lanes.times(size, weight), zero)
        return lanes.plus(total, lanes.lesser(size, lanes.spread(p)))
    if term == Term.powers:
        return lanes.plus(total, _power(lanes.greater(size, zero), p))
    return lanes.greater(size, total) if term == Term.greatest else lanes.lesser(size, total)


@helper
def _finish(term: Term, total: Any, p: float) -> Any:
    """An angle within rounding (`p`) of a right one is made right, so that such pairs tie."""
    if term == Term.angles:
        one = lanes.spread(1.0)
        off = lanes.size(lanes.minus(total, one))
        return lanes.if_below(off, lanes.spread(p), one, lanes.lesser(lanes.spread(2.0), total))
    if Term.common_bits <= term <= Term.differing_bits:
        return lanes.counted(total)
    return lanes.root(total) if term == Term.lengths else total


@helper
def _fold(term: Term, x: F3, y: F3, weights: F1, p: float, out: F2) -> None:
    width, stride = len(weights), out.shape[1]
    for i in range(0, len(out), 4):
        left = i // 8 * 8 * width + i % 8
        for j in range(0, stride, 8):
            t0 = t1 = t2 = t3 = lanes.spread(np.inf if term == Term.least else 0.0)
            for k in range(width):
                b, at = lanes.load(y, j * width + 8 * k), left + 8 * k
                weight = lanes.spread(lanes.item(weights, k))
                t0 = _add(term, t0, lanes.item(x, at), b, weight, p)
                t1 = _add(term, t1, lanes.item(x, at + 1), b, weight, p)
                t2 = _add(term, t2, lanes.item(x, at + 2), b, weight, p)
                t3 = _add(term, t3, lanes.item(x, at + 3), b, weight, p)
            lanes.store(out, i * stride + j, _finish(term, t0, p))
            lanes.store(out, (i + 1) * stride + j, _finish(term, t1, p))
            lanes.store(out, (i + 2) * stride + j, _finish(term, t2, p))
            lanes.store(out, (i + 3) * stride + j, _finish(term, t3, p))


@kernel
def fold(term: int, x: F3, y: F3, weights: F1, p: float, out: OutF2) -> None:
    """Fill `out`, whose rows come in fours. `p` is the power, the cap or the tolerance.

    The term is spelt out in each call, so that each gets a loop of its own with no branch in it.
    """
    if term == Term.lengths:
        _fold(Term.lengths, x, y, weights, p, out)
    elif term == Term.angles:
        _fold(Term.angles, x, y, weights, p, out)
    elif term == Term.sizes:
        _fold(Term.sizes, x, y, weights, p, out)
    elif term == Term.products:
        _fold(Term.products, x, y, weights, p, out)
    elif term == Term.common_bits:
        _fold(Term.common_bits, x, y, weights, p, out)
    elif term == Term.differing_bits:
        _fold(Term.differing_bits, x, y, weights, p, out)
    elif term == Term.known_squares:
        _fold(Term.known_squares, x, y, weights, p, out)
    elif term == Term.capped_sizes:
        _fold(Term.capped_sizes, x, y, weights, p, out)
    elif term == Term.powers:
        _fold(Term.powers, x, y, weights, p, out)
    elif term == Term.greatest:
        _fold(Term.greatest, x, y, weights, p, out)
    else:
        _fold(Term.least, x, y, weights, p, out)


@kernel
def mend_angles(x: F2, y: F2, centred: bool, out: OutF2) -> None:
    """Redo the NaN entries as 1 - cosine over the columns that both have. Points are rows here."""
    a, b = np.empty(x.shape[1]), np.empty(x.shape[1])
    for i in range(len(x)):
        for j in range(len(y)):
            if out[i, j] == out[i, j]:
                continue
            shared = 0
            for k in range(len(a)):
                a[shared], b[shared] = x[i, k], y[j, k]
                shared += not math.isnan(x[i, k] - y[j, k])
            a0, b0 = (a[0], b[0]) if centred else (0.0, 0.0)
            a1 = b1 = aa = bb = ab = 0.0
            for k in range(shared if centred else 0):
                a1, b1 = a1 + (a[k] - a0), b1 + (b[k] - b0)
            a1, b1 = a1 / shared, b1 / shared
            for k in range(shared):
                u, v = a[k] - a0 - a1, b[k] - b0 - b1
                aa, bb, ab = aa + u * u, bb + v * v, ab + u * v
            low, high = min(aa, bb), max(aa, bb)
            if low > 0:
                out[i, j] = min(max(1 - ab / high / math.sqrt(low / high), 0.0), 2.0)
            elif shared:
                out[i, j] = high > 0
