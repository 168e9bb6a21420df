"""Keeping each query's nearest points so far, in a heap with the farthest (then latest) on top."""

import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from dprep.kernels import lanes
from dprep.kernels.jit import F2, F3, I1, I2, OutF2, Shape, borrowing, helper, kernel

Words3 = Annotated[NDArray[np.int32], Shape("int32", 3)]
OutWords2 = Annotated[NDArray[np.int32], Shape("int32", 2, written=True)]
OutI2 = Annotated[NDArray[np.int64], Shape("int64", 2, written=True)]


@helper
def _precedes(distance: float, row: int, other_distance: float, other_row: int) -> bool:
    return distance < other_distance or (distance == other_distance and row < other_row)


@borrowing
def _offer(
    i: int, j: int, distance: float, y: F3, numbers: I1, bars: I2, best: F2, rows: I2
) -> None:
    """Let point j take the place of query i's farthest.

    `bars` holds for each query a row that it must not take, and a column that a point must have.
    """
    row, k, at = numbers[j], best.shape[1], 0
    if not _precedes(distance, row, best[i, 0], rows[i, 0]) or row == bars[i, 0]:
        return
    if bars[i, 1] >= 0 and math.isnan(y[j // 8, bars[i, 1], j % 8]):
        return
    while 2 * at + 1 < k:
        child, last = 2 * at + 1, min(2 * at + 2, k - 1)
        if _precedes(best[i, child], rows[i, child], best[i, last], rows[i, last]):
            child = last
        if _precedes(best[i, child], rows[i, child], distance, row):
            break
        best[i, at], rows[i, at] = best[i, child], rows[i, child]
        at = child
    best[i, at], rows[i, at] = distance, row


@kernel
def keep(tile: F2, y: F3, numbers: I1, bars: I2, best: OutF2, rows: OutI2) -> None:
    """Take in a tile of distances from the queries to the points with these row numbers."""
    count = len(numbers)
    for i in range(len(best)):
        for first in range(0, count, 8):
            top = best[i, 0]
            whole = first + 8 <= count
            if whole and lanes.below(lanes.spread(top), lanes.load(tile, i * count + first)) == 255:
                continue
            for j in range(first, min(first + 8, count)):
                if tile[i, j] <= top:
                    _offer(i, j, tile[i, j], y, numbers, bars, best, rows)


@borrowing
def _aim(i: int, left: OutWords2, squares: F2, reach: float, width: int) -> None:
    """Take from a query's squares what a column may add, if a point within reach is to come in."""
    groups, total = squares.shape[1], 0
    allowed = int(min((reach + 1.001) ** 2 + 1, 2**30 // width)) * (width // groups)
    for g in range(groups):
        rest = 0 if math.isnan(squares[i, g]) else int(squares[i, g]) - allowed
        total += rest
        if left.shape[1] > 2 * width:
            left[i, g - width] = rest & 0x7FFF | rest >> 15 << 16
    left[i, 0] = total


@borrowing
def _measure(i: int, j: int, x: F2, y: F3) -> tuple[float, int]:
    """The squares and the shared columns of a query and a point, in the bits that `fold` gives."""
    total, shared, width = 0.0, 0, x.shape[1]
    for k in range(width):
        difference = lanes.item(x, i * width + k) - lanes.item(y, (j // 8 * width + k) * 8 + j % 8)
        if difference == difference:
            total, shared = lanes.times_plus(difference, difference, total), shared + 1
    return total, shared


@helper
def _distance(squares: float, shared: int, width: int, tolerance: float) -> float:
    if tolerance:
        return 1.0 if abs(squares - 1) < tolerance else min(squares, 2.0)
    return math.sqrt(squares * width / shared if shared < width else squares)


@borrowing
def _word(left: OutWords2, at: int) -> Any:
    return lanes.spread(lanes.item(left, at))


@helper
def _length(distance: float, angles: bool) -> float:
    return math.sqrt(distance) if angles else distance


@kernel
def sift(
    left: OutWords2,
    squares: F2,
    right: Words3,
    scale: float,
    tolerance: float,
    x: F2,
    y: F3,
    numbers: I1,
    bars: I2,
    best: OutF2,
    rows: OutI2,
) -> int:
    """Take in the pairs whose product of `left` and `right` is negative, measured anew.

    `pairs/sieve.py` says what these hold. Distances are angles if there is a `tolerance`, and else
    lengths. Returns how many queries are done: it gives up if so many pairs pass, as ties do, that
    it would be quicker to measure all.
    """
    depth, width, angles = left.shape[1], x.shape[1], tolerance > 0
    measured, scale = 0, scale / math.sqrt(width)
    for i in range(len(x)):
        _aim(i, left, squares, scale * _length(best[i, 0], angles), width)
    for first in range(0, len(x), 4):
        if measured > len(numbers) * (first / 32 + len(x) / 256):
            return first
        for panel in range(len(right)):
            b, at = lanes.load(right, panel * depth * 16), first * depth
            t0 = lanes.whole_plus(_word(left, at), b)
            t1 = lanes.whole_plus(_word(left, at + depth), b)
            t2 = lanes.whole_plus(_word(left, at + 2 * depth), b)
            t3 = lanes.whole_plus(_word(left, at + 3 * depth), b)
            for k in range(1, depth):
                b, at = lanes.load(right, (panel * depth + k) * 16), first * depth + k
                t0 = lanes.pair_products(_word(left, at), b, t0)
                t1 = lanes.pair_products(_word(left, at + depth), b, t1)
                t2 = lanes.pair_products(_word(left, at + 2 * depth), b, t2)
                t3 = lanes.pair_products(_word(left, at + 3 * depth), b, t3)
            if not lanes.negative(lanes.either(lanes.either(t0, t1), lanes.either(t2, t3))):
                continue
            passed = lanes.negative(t0) | lanes.negative(t1) << 16
            passed |= lanes.negative(t2) << 32 | lanes.negative(t3) << 48
            while passed:
                bit = lanes.lowest(passed)
                i, j, passed = first + bit // 16, 16 * panel + bit % 16, passed & passed - 1
                total, shared = _measure(i, j, x, y)
                distance = _distance(total, shared, width, tolerance)
                _offer(i, j, distance, y, numbers, bars, best, rows)
                _aim(i, left, squares, scale * _length(best[i, 0], angles), width)
                measured += 1
    return len(x)
