"""Sums for pairs of columns, each over the rows in which both have a value."""

from collections.abc import Sequence

import numpy as np
from numba import carray

from dprep.data.types import Array, Flags, Floats
from dprep.kernels import lanes
from dprep.kernels.jit import F1, F2, F3, I1, I2, OutF2, borrowing, kernel

_PANEL = 264
"""The rows worked on at a time. With a power of two, columns would evict each other."""
_BAND = 32
"""The columns that stay in the cache while all others pass."""


def all_sums(values: Sequence[Array], masks: Sequence[Flags | None], origin: Floats) -> Floats:
    """For columns i and j: the rows that have both, and about the origin, sums of i, ii and ij."""
    rows, width = len(values[0]), len(values)
    everywhere = np.ones(rows, bool)
    floats = [np.ascontiguousarray(x, float) for x in values]
    flags = [everywhere if mask is None else np.ascontiguousarray(mask, bool) for mask in masks]
    addresses = np.array([[each.ctypes.data for each in kind] for kind in (floats, flags)])
    sums = _all_sums(addresses, rows, origin)[:, :width, :width]
    products = np.triu(sums[3]) + np.triu(sums[3], 1).T
    present, first = (sums[k].diagonal()[:, None] for k in (0, 1))
    lost = sums[:3].mT * (1 - np.eye(width))
    second = products.diagonal()[:, None]
    return np.array([present - lost[0], first - lost[1], second - lost[2], products])


@borrowing
def _add_products(z: F2, start: int, stop: int, out: OutF2) -> None:
    """Of these columns with all up to them, two by two."""
    for i in range(0, stop, 2):
        for j in range(max(i, start), stop, 2):
            ac = ad = bc = bd = lanes.spread(0.0)
            for at in range(0, _PANEL, 8):
                a, b = lanes.load(z, i * _PANEL + at), lanes.load(z, (i + 1) * _PANEL + at)
                c, d = lanes.load(z, j * _PANEL + at), lanes.load(z, (j + 1) * _PANEL + at)
                ac, ad = lanes.times_plus(a, c, ac), lanes.times_plus(a, d, ad)
                bc, bd = lanes.times_plus(b, c, bc), lanes.times_plus(b, d, bd)
            out[i, j] += lanes.total(ac)
            out[i, j + 1] += lanes.total(ad)
            out[i + 1, j] += lanes.total(bc)
            out[i + 1, j + 1] += lanes.total(bd)


@kernel
def _all_sums(addresses: I2, rows: int, origin: F1) -> F3:
    """With gaps as zeros: counts, sums, squares and products.

    The first three are at j, i over the rows that lack j, which are usually few. The diagonals of
    the first two are over all rows.
    """
    width = len(origin)
    even = width + width % 2
    sums, z = np.zeros((4, even, even)), np.zeros((even, _PANEL))
    present, gaps = np.zeros((width, _PANEL), np.uint8), np.empty(_PANEL, np.uint64)
    counts = np.empty(width, np.int64)
    for start in range(0, rows, _PANEL):
        height = min(_PANEL, rows - start)
        for j in range(width):
            x = carray(lanes.pointer(addresses[0, j] + 8 * start), height, np.float64)
            mask = carray(lanes.pointer(addresses[1, j] + start), height, np.uint8)
            count, centre, first = 0, origin[j], lanes.spread(0.0)
            for at in range(height):
                there = (mask[at] != 0) & (x[at] == x[at])
                z[j, at], present[j, at] = x[at] - centre if there else 0.0, there
                count += there
            for at in range(height, _PANEL):
                z[j, np.uint64(at)] = 0
            for at in range(0, _PANEL, 8):
                first = lanes.plus(first, lanes.load(z, j * _PANEL + at))
            counts[j] = count
            sums[0, j, j] += count
            sums[1, j, j] += lanes.total(first)
        for j in range(0, even, _BAND):
            _add_products(z, j, min(j + _BAND, even), sums[3])
        for j in range(width):
            found = 0
            for at in range(height if counts[j] < height else 0):
                gaps[np.uint64(found)] = at
                found += 1 - present[j, at]
            for i in range(width if found else 0):
                count, total, squares = 0, 0.0, 0.0
                for gap in range(found):
                    value = z[i, gaps[gap]]
                    count += present[i, gaps[gap]]
                    total, squares = total + value, squares + value * value
                sums[0, j, i] += count
                sums[1, j, i] += total
                sums[2, j, i] += squares
    return sums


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
