"""Sums for pairs of columns, over the rows in which both have a value, or all do."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numba import carray

from dprep.data.types import Array, Flags, Floats, Ints
from dprep.kernels import lanes
from dprep.kernels.jit import F1, F2, F3, I1, I2, OutF2, borrowing, helper, kernel

_PANEL = 264
"""The rows worked on at a time. With a power of two, columns would evict each other."""
_BAND = 32
"""The columns that stay in the cache while all others pass."""


@dataclass(frozen=True)
class Columns:
    """Columns where they lie, since to copy them into a matrix would take as long as the sums."""

    values: Sequence[Floats]
    masks: Sequence[Flags]

    @classmethod
    def of(cls, values: Sequence[Array], masks: Sequence[Flags | None]) -> Columns:
        """A value is missing where it is NaN, or where a mask is false."""
        everywhere = np.ones(len(values[0]), bool)
        return cls(
            [np.ascontiguousarray(x, float) for x in values],
            [everywhere if mask is None else np.ascontiguousarray(mask, bool) for mask in masks],
        )

    @cached_property
    def origin(self) -> Floats:
        """For each column, the median of some of its values."""
        origin = np.zeros(len(self.values))
        for j, (x, mask) in enumerate(zip(self.values, self.masks, strict=True)):
            for step in (len(x) // 64 + 1, 1):
                if len(some := x[::step][mask[::step] & np.isfinite(x[::step])]):
                    origin[j] = np.partition(some, len(some) // 2)[len(some) // 2]
                    break
        return origin

    @property
    def addresses(self) -> Ints:
        """Of shape (2, columns), and good for as long as this object lives."""
        return np.array([[each.ctypes.data for each in kind] for kind in (self.values, self.masks)])


def complete_products(columns: Columns, codes: Ints, groups: int) -> Floats:
    """For each group's rows with no gap: the products of 1 and the columns, about the origin."""
    width = len(columns.values) + 1
    products = _complete_products(columns.addresses, codes, groups, columns.origin)
    return _mirrored(products[:, :width, :width])


def all_sums(columns: Columns) -> Floats:
    """For columns i and j: the rows that have both, and about the origin, sums of i, ii and ij."""
    rows, width = len(columns.values[0]), len(columns.values)
    sums = _all_sums(columns.addresses, rows, columns.origin)[:, :width, :width]
    products = _mirrored(sums[3])
    present, first = (sums[k].diagonal()[:, None] for k in (0, 1))
    lost = sums[:3].mT * (1 - np.eye(width))
    second = products.diagonal()[:, None]
    return np.array([present - lost[0], first - lost[1], second - lost[2], products])


def _mirrored(upper: Floats) -> Floats:
    return np.where(np.tri(upper.shape[-1], dtype=bool), upper.mT, upper)


@helper
def _column(addresses: I2, j: int, start: int, rows: int) -> tuple[Any, Any]:
    x = carray(lanes.pointer(addresses[0, j] + 8 * start), rows, np.float64)
    return x, carray(lanes.pointer(addresses[1, j] + start), rows, np.uint8)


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
            x, mask = _column(addresses, j, start, height)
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
def _complete_products(addresses: I2, codes: I1, groups: int, origin: F1) -> F3:
    """Rows are sorted by group a stretch at a time, while they are in the cache."""
    width, stretch = len(origin), groups * _PANEL * 3 // 2
    even = width + 2 - width % 2
    products, z = np.zeros((groups, even, even)), np.zeros((even, _PANEL))
    complete, order = np.empty(stretch, np.uint8), np.empty((groups, stretch), np.uint32)
    for start in range(0, len(codes), stretch):
        height, sizes = min(stretch, len(codes) - start), np.zeros(groups, np.uint64)
        complete[:] = 1
        for j in range(width):
            x, mask = _column(addresses, j, start, height)
            for at in range(height):
                complete[at] &= (mask[at] != 0) & (x[at] == x[at])
        for at in range(height):
            group = np.uint64(codes[np.uint64(start + at)])
            order[group, sizes[group]] = at
            sizes[group] += complete[at]
        for g in range(groups):
            for first in range(0, np.int64(sizes[g]), _PANEL):
                count: Any = min(_PANEL, np.int64(sizes[g]) - first)
                z[:, count:], z[0, :count] = 0, 1
                for j in range(width):
                    x, centre = _column(addresses, j, start, height)[0], origin[j]
                    for at in range(count):
                        z[np.uint64(j + 1), at] = x[order[g, np.uint64(first + at)]] - centre
                _add_products(z, 0, even, products[g])
    return products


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
