"""Loops for supervised bins: counting classes in cells, the best cut by entropy, and ChiMerge."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from dprep.data.types import Array
from dprep.kernels.jit import F1, F2, I1, I2, OutF1, OutF2, Shape, helper, kernel

Marks = Annotated[NDArray[np.bool_], Shape("bool_", 1, written=True)]
Tallies = Annotated[NDArray[np.uint8], Shape("uint8", 1, written=True)]

SKIP, FETCH = -1, -2
"""In place of a shift: a range whose values are ignored, or returned one by one."""
_SIDE = 24 * 1024
_BATCH = 1024
_ONE = np.uint64(1)
_TIE = 1e-14
"""Costs that are this close, in nats per row, differ by rounding alone."""


@helper
def _slot(x: float, centre: float, scale: float) -> int:
    """A place in the guide that rises with x: 1,024 to the octave, either side of the centre."""
    bits = int(np.float64((x - centre) * scale + 0.0).view(np.int64))
    size = min(max(((bits >> 42) & 0x1FFFFF) - (1023 - 12) * 1024, 0), _SIDE - 1)
    return _SIDE + (size ^ (bits >> 63))


@helper
def _guide(starts: F1, rules: I2, centre: float, scale: float) -> tuple[Array, Array]:
    """For each slot: the first range that it touches, and whether it touches one that is wanted."""
    guide, is_live, at = np.zeros(2 * _SIDE + 1, np.uint32), np.zeros(2 * _SIDE + 1, np.uint8), 0
    for r in range(len(starts)):
        end = _slot(starts[r + 1], centre, scale) if r + 1 < len(starts) else 2 * _SIDE - 1
        guide[at + 1 : end + 1] = r
        if rules[r, 0] != SKIP:
            is_live[at : end + 1] = 1
        at = end
    guide[-1] = len(starts) - 1
    return guide, is_live


@kernel
def count_cells(
    x: F1, codes: I1, classes: int, starts: F1, rules: I2, centre: float, scale: float, out: Tallies
) -> tuple[I1, I2, I1]:
    """Count each class in the cells of the ranges that begin at `starts`.

    A range's rule is a shift and an offset, which turn a value's ordered bits into its cell. Gives
    the counts that wrapped, each range's least and greatest bits, and the rows to fetch.
    """
    guide, is_live = _guide(starts, rules, centre, scale)
    seen = np.empty((len(starts), 2), np.int64)
    seen[:, 0], seen[:, 1] = 2**63 - 1, -(2**63 - 1)
    wrapped, wraps = np.empty((len(x) >> 8) + 1, np.int64), 0
    fetched, fetches = np.empty(len(x), np.int64), 0
    slots, rows, places = np.empty((3, _BATCH), np.uint32)
    # Short loops with few branches, so that the processor can wait for many cache misses at once.
    for start in range(0, len(x), _BATCH):
        values, labels = x[start : start + _BATCH], codes[start : start + _BATCH]
        for i in range(len(values)):
            is_known = (values[i] == values[i]) & (labels[i] < classes)
            slots[i] = _slot(values[i], centre, scale) if is_known else 2 * _SIDE
        live = counted = 0
        for i in range(len(values)):
            rows[np.uint64(live)] = i
            live += is_live[slots[i]]
        for i in range(live):
            row = rows[i]
            value = values[row]
            first, last = np.uint64(guide[slots[row]]), np.uint64(guide[slots[row] + _ONE])
            while first < last:
                middle = (first + last + _ONE) >> _ONE
                is_above = value >= starts[middle]
                first, last = middle if is_above else first, last if is_above else middle - _ONE
            shift = rules[first, 0]
            if shift < 0:
                fetched[fetches] = start + row
                fetches += shift == FETCH
                continue
            raw = np.float64(value).view(np.int64)
            bits = ((raw & (2**63 - 1)) ^ (raw >> 63)) - (raw >> 63)
            if bits < seen[first, 0] or bits > seen[first, 1]:
                seen[first, 0], seen[first, 1] = (
                    min(seen[first, 0], bits),
                    max(seen[first, 1], bits),
                )
            places[np.uint64(counted)] = ((bits >> shift) + rules[first, 1]) * classes + labels[row]
            counted += 1
        for i in range(counted):
            # Memory is safe even if the rows are not those that the ranges were made for.
            place = min(places[i], np.uint32(len(out) - 1))
            out[place] += 1
            if out[place] == 0:
                wrapped[wraps] = place
                wraps += 1
    return wrapped[:wraps], seen, fetched[:fetches]


@helper
def _term(left: float, right: float, n_left: float, n_right: float) -> float:
    cost = left * np.log(n_left / left) if left else 0.0
    return cost + (right * np.log(n_right / right) if right else 0.0)


@helper
def _least_cost(before: I2, start: int, stop: int, a: int, b: int) -> float:
    """No cut from boundary a to boundary b costs less, and if a is b, that one costs just this.

    The cost of a side is n log n less the sum of c log c over its classes. With the tangent in
    place of n log n, which is convex, each class has a concave term of its own, least at an end.
    """
    n_left = n_right = cost = 0.0
    for c in range(before.shape[1]):
        middle = (before[a, c] + before[b, c]) / 2
        n_left += middle - before[start, c]
        n_right += before[stop, c] - middle
    for c in range(before.shape[1]):
        first, last = before[start, c], before[stop, c]
        term = _term(before[a, c] - first, last - before[a, c], n_left, n_right)
        if before[b, c] > before[a, c]:
            term = min(term, _term(before[b, c] - first, last - before[b, c], n_left, n_right))
        cost += term
    return cost


@kernel
def best_cut(
    before: I2, start: int, stop: int, ceiling: float, margin: float, visited: Marks
) -> tuple[int, float, I1, F1]:
    """The boundary with the least entropy on its two sides, by branch and bound.

    `before` counts each class before each boundary. Gives the leftmost best one and its cost in
    nats, and the intervals in which a cut might come within `margin` of that and of `ceiling`,
    each with how near it might come.
    """
    tie = _TIE * (before[stop].sum() - before[start].sum())
    margin += 100 * tie
    best, spans, done = np.inf, [(start, stop)], 0
    leaders, single = [(stop, np.inf)], [(start, np.inf)]
    while done < len(spans):
        a, b = spans[done]
        done += 1
        bound = _least_cost(before, start, stop, a, b)
        if bound > min(best, ceiling) + margin:
            continue
        if b - a == 1:
            single.append((a, bound))
            continue
        middle = (a + b) // 2
        visited[middle] = True
        cost = _least_cost(before, start, stop, middle, middle)
        if cost <= best + tie:
            best = min(best, cost)
            leaders.append((middle, cost))
        spans.append((a, middle))
        spans.append((middle, b))
    at, least = stop, np.inf
    for boundary, cost in leaders:
        if cost <= best + tie and boundary < at:
            at, least = boundary, cost
    intervals, excess = np.empty(len(single) - 1, np.int64), np.empty(len(single) - 1)
    for i in range(len(intervals)):
        intervals[i], bound = single[i + 1]
        excess[i] = bound - min(best, ceiling) - 100 * tie
    return at, least, intervals, excess


@helper
def _chi_square(counts: F2, a: int, b: int) -> float:
    """Summed as one fraction, so that small tables with equal statistics give the same float."""
    n_a = n_b = top = 0.0
    for c in range(counts.shape[1]):
        n_a += counts[a, c]
        n_b += counts[b, c]
    bottom = 1.0
    for c in range(counts.shape[1]):
        both = max(counts[a, c] + counts[b, c], 1.0)
        difference = counts[a, c] * n_b - counts[b, c] * n_a
        top, bottom = top * both + difference * difference * bottom, bottom * both
        if bottom > 1e100:
            top, bottom = top / bottom, 1.0
    return top / (bottom * (n_a * n_b))


@helper
def _update(tree: OutF1, leaf: int, value: float) -> None:
    node = np.uint64(leaf)
    while node and tree[node] != value:
        tree[node] = value
        value = min(value, tree[node ^ _ONE])
        node >>= _ONE


@kernel
def chimerge(counts: OutF2, threshold: float, fewest: int, most: int) -> I1:
    """Merge intervals in place. Gives for each the one that follows it, or 0 if it is gone."""
    count, size = len(counts), 1
    while size < count:
        size *= 2
    # A tournament over the pairs, each at its left interval. Unlike a heap it keeps ties in order.
    tree = np.full(2 * size, np.inf)
    for i in range(count - 1):
        tree[size + i] = _chi_square(counts, i, i + 1)
    for node in range(size - 1, 0, -1):
        tree[node] = min(tree[2 * node], tree[2 * node + 1])
    previous, following = np.arange(-1, count), np.arange(1, count + 1)
    while count > fewest and (tree[1] <= threshold or count > most):
        node, lowest = 1, tree[1]
        while node < size:
            node = 2 * node + (tree[np.uint64(2 * node)] != lowest)
        a = node - size
        b = following[a]
        after = following[a] = following[b]
        previous[after], following[b] = a, 0
        for c in range(counts.shape[1]):
            counts[a, c] += counts[b, c]
        count -= 1
        _update(tree, size + b, np.inf)
        if previous[a] >= 0:
            _update(tree, size + previous[a], _chi_square(counts, previous[a], a))
        _update(tree, node, _chi_square(counts, a, after) if after < len(counts) else np.inf)
    return following
