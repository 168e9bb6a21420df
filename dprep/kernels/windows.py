"""Loops over series that lie end to end.

Row i's window is the rows from `low[i]` up to `high[i]`. Neither ever decreases. NaN is skipped.
"""

import functools

import numpy as np

from dprep.kernels.jit import F1, F2, I1, I2, OutF1, helper, kernel

NETWORK_WIDTH = 11
"""Windows up to this size are sorted afresh, many side by side, which needs no branch."""
ARRAY_WIDTH = 1500
"""Up to this size one sorted array slides along. Beyond it, a tree counts the values by rank."""
_TILE = 256


@kernel
def spans(t: I1, bounds: I1, before: int, after: int) -> tuple[I1, I1, I1]:
    """The windows from `t - before` to `t + after`, and the rows whose series ends inside theirs.

    With a negative `after`, a window stops at its own row even if the next has the same time.
    """
    low, high, cut = np.empty(len(t), np.int64), np.empty(len(t), np.int64), np.empty_like(t)
    back, ahead, cuts = np.uint64(before), np.uint64(max(after, 0)), 0
    for series in range(len(bounds) - 1):
        start, stop = bounds[series], bounds[series + 1]
        left = right = start
        for i in range(start, stop):
            while np.uint64(t[i] - t[left]) > back:
                left += 1
            right = max(right, i + 1)
            while after >= 0 and right < stop and np.uint64(t[right] - t[i]) <= ahead:
                right += 1
            low[i], high[i], cut[cuts] = left, right, i
            if np.uint64(t[i] - t[start]) < back or np.uint64(t[stop - 1] - t[i]) < ahead:
                cuts += 1
    return low, high, cut[:cuts]


@kernel
def means(x: F1, low: I1, high: I1) -> F1:
    """Each window's mean.

    Nothing is ever subtracted from a sum, so a spike leaves no trace. A window is a tail of the
    rows before `middle`, whose sums are kept, and a head of those after it, whose sum grows.
    """
    result, tails, counts = np.empty(len(x)), np.empty(len(x)), np.empty(len(x), np.int32)
    middle, reached, head, count = 0, 0, 0.0, 0
    for i in range(len(x)):
        start, stop = low[i], high[i]
        if start >= middle:
            head, count = 0.0, 0
            for j in range(stop - 1, start - 1, -1):
                at = np.uint64(j)
                head += x[at] if x[at] == x[at] else 0.0
                count += x[at] == x[at]
                tails[at], counts[at] = head, count
            middle, reached, head, count = stop, stop, 0.0, 0
        while reached < stop:
            value = x[np.uint64(reached)]
            head += value if value == value else 0.0
            count += value == value
            reached += 1
        mean = (tails[np.uint64(start)] + head) / (counts[np.uint64(start)] + count)
        result[i] = mean if x[i] == x[i] else np.nan
    return result


def medians(x: F1, low: I1, high: I1, width: int, with_spread: bool = False) -> F2:
    """Each window's median and, if asked, in a second row its median absolute deviation.

    No window has more than `width` rows. The median is NaN where the row's own value is.
    """
    if width <= NETWORK_WIDTH:
        return _by_network(x, low, high, _network(width), width, 1 + with_spread)
    if width <= ARRAY_WIDTH:
        return _by_array(x, low, high, width, 1 + with_spread)
    order = np.argsort(np.where(np.isnan(x), np.inf, x))  # NaN would slow the sort
    return _by_tree(x, low, high, order, 1 + with_spread)


@functools.cache
def _network(width: int) -> I2:
    """The pairs to compare in Batcher's odd-even merge sort."""
    powers = [2**power for power in range(max(width - 1, 0).bit_length())]
    pairs = [
        (i, i + step)
        for run in powers
        for step in reversed(powers[: run.bit_length()])
        for start in range(step % run, width - step, 2 * step)
        for i in range(start, min(start + step, width - step))
        if i // (2 * run) == (i + step) // (2 * run)
    ]
    return np.array(pairs, np.int64).reshape(-1, 2)


@helper
def _between(a: float, b: float) -> float:
    return a if a == b else 0.5 * a + 0.5 * b


@kernel
def _by_network(x: F1, low: I1, high: I1, pairs: I2, width: int, rounds: int) -> F2:
    """Lane `at[k]` holds the k-th value of each window of a tile. Gaps are infinite, to sort last.

    Every loop writes to a spare lane. In place it would compile to masked stores, which are slow.
    """
    result, counts = np.empty((rounds, len(x))), np.empty(_TILE, np.int64)
    lanes, at = np.empty((width + 2, _TILE + 8)), np.arange(width + 2)  # staggered in the cache
    for first in range(0, len(x), _TILE):
        starts, stops = low[first : first + _TILE], high[first : first + _TILE]
        own, size, shifts = x[first : first + _TILE], len(starts), 0
        for i in range(size):
            counts[i], shifts = 0, shifts + (starts[i] - starts[0] != i)
        for k in range(width):
            lane, values, spare = lanes[at[k]], x[starts[0] + k :], lanes[at[width]]
            if shifts or len(values) < size:
                for i in range(size):
                    spare[i] = x[np.uint64(min(starts[i] + k, len(x) - 1))]
                values = spare
            for i in range(size):
                value = values[i]
                inside = (starts[i] + k < stops[i]) & (value == value)
                lane[i] = value if inside else np.inf
                counts[i] += inside
        for round_ in range(rounds):
            centres, found = result[0, first:], result[round_, first:]
            for k in range(width * round_):
                lane = lanes[at[k]]
                for i in range(size):
                    lane[i] = abs(lane[i] - centres[i])
            for pair in range(len(pairs)):
                p, q = pairs[pair, 0], pairs[pair, 1]
                at[p], at[q], at[width], at[width + 1] = at[width], at[width + 1], at[p], at[q]
                lesser, greater = lanes[at[p]], lanes[at[q]]
                one, other = lanes[at[width]], lanes[at[width + 1]]
                for i in range(size):
                    lesser[i], greater[i] = min(one[i], other[i]), max(one[i], other[i])
            for i in range(size):
                count = max(counts[i], 1)
                p, q = at[np.uint64((count - 1) >> 1)], at[np.uint64(count >> 1)]
                median = _between(lanes[np.uint64(p), i], lanes[np.uint64(q), i])
                found[i] = median + (0.0 if own[i] == own[i] else np.nan)
    return result


@helper
def _nth(values: F1, tree: I1, n: int) -> float:
    """The window's value of rank n: `values` are its own, or those of which `tree` counts some."""
    if not len(tree):
        return float(values[np.uint64(n)])
    at, step = 0, len(tree) >> 1
    while step:
        below = tree[np.uint64(at + step)]
        skip = below <= n
        at, n, step = at + step * skip, n - below * skip, step >> 1
    return float(values[np.uint64(at)])


@helper
def _median(values: F1, tree: I1, count: int) -> float:
    return _between(_nth(values, tree, (count - 1) >> 1), _nth(values, tree, count >> 1))


@helper
def _spread(values: F1, tree: I1, count: int, centre: float) -> float:
    """The half of the values that is nearest to the centre is a run of ranks. Find its start."""
    last = (count - 1) >> 1
    start, stop = 0, count - 1 - last
    while start < stop:
        middle = (start + stop) >> 1
        lost, gained = _nth(values, tree, middle), _nth(values, tree, middle + last + 1)
        onward = centre - lost > gained - centre
        start, stop = (middle + 1 if onward else start), (stop if onward else middle)
    inner = max(centre - _nth(values, tree, start), _nth(values, tree, start + last) - centre)
    if count & 1:
        return inner
    below = centre - _nth(values, tree, start - 1) if start else np.inf
    above = _nth(values, tree, start + last + 1) - centre if start + last + 1 < count else np.inf
    return _between(inner, min(below, above))


@helper
def _exchange(old: F1, new: OutF1, width: int, leaves: float, enters: float) -> None:
    """Take one value out of a sorted array and put another in, with no branch to mispredict."""
    for k in range(width):
        here, after = old[k + 1], old[k + 2]
        lower = old[k] if old[k] < leaves else here
        upper = here if here < leaves else after
        upper = upper if upper < enters else enters
        new[k + 1] = lower if lower > upper else upper


@kernel
def _by_array(x: F1, low: I1, high: I1, width: int, rounds: int) -> F2:
    """The sorted values are padded with infinities, which also stand for gaps and for no row."""
    result, no_tree = np.full((rounds, len(x)), np.nan), np.empty(0, np.int64)
    width = (width + 15) // 16 * 16  # whole vectors
    both = np.full((2, width + 2), np.inf)
    both[:, 0] = -np.inf
    left, right, count, turn = 0, 0, 0, 0
    for i in range(len(x)):
        if low[i] >= right:
            both[turn, 1:] = np.inf
            left, right, count = low[i], low[i], 0
        while left < low[i] or right < high[i]:
            leaves = x[left] if left < low[i] else np.nan
            enters = x[right] if right < high[i] else np.nan
            left, right = left + (left < low[i]), right + (right < high[i])
            count += int(enters == enters) - int(leaves == leaves)
            leaves = leaves if leaves == leaves else np.inf
            enters = enters if enters == enters else np.inf
            _exchange(both[turn], both[1 - turn], width, leaves, enters)
            if leaves == -np.inf:  # which is not above the one that pads the start
                both[1 - turn, 1] = min(both[turn, 2], enters)
            turn = 1 - turn
        if x[i] == x[i]:
            result[0, i] = _median(both[turn, 1:], no_tree, count)
            if rounds > 1:
                result[1, i] = _spread(both[turn, 1:], no_tree, count, result[0, i])
    return result


@kernel
def _by_tree(x: F1, low: I1, high: I1, order: I1, rounds: int) -> F2:
    """A Fenwick tree over the ranks of all values counts those that are in the window."""
    result, values = np.full((rounds, len(x)), np.nan), np.empty(len(x))
    ranks, size = np.empty(len(x), np.int64), 1
    for rank in range(len(x)):
        ranks[order[rank]], values[rank] = rank, x[order[rank]]
    while size <= len(x):
        size *= 2
    tree, left, right, count = np.zeros(size, np.int64), 0, 0, 0
    for i in range(len(x)):
        while left < low[i] or right < high[i]:
            enters = right < high[i]
            row, change = (right, 1) if enters else (left, -1)
            left, right = left + (not enters), right + enters
            if x[row] == x[row]:
                count, at = count + change, ranks[row] + 1
                while at < size:
                    tree[np.uint64(at)] += change
                    at += at & -at
        if x[i] == x[i]:
            result[0, i] = _median(values, tree, count)
            if rounds > 1:
                result[1, i] = _spread(values, tree, count, result[0, i])
    return result


@kernel
def levels(x: F1, bounds: I1, alpha: float) -> F1:
    """Exponential smoothing of each series, which starts from its first value."""
    result = np.empty(len(x))
    for series in range(len(bounds) - 1):
        level = np.nan
        for i in range(bounds[series], bounds[series + 1]):
            value = x[np.uint64(i)]
            if value == value:
                fresh = level != level or level == value  # a constant stays one, unrounded
                value = level = value if fresh else (1 - alpha) * level + alpha * value
            result[np.uint64(i)] = value
    return result


@kernel
def gains(x: F1, codes: I1, groups: int, alpha: float) -> F2:
    """Per group: the count of values, the first, and what they raise a level of zero to."""
    result = np.zeros((groups, 3))
    for i in range(len(x)):
        value, code = x[i], np.uint64(codes[i])
        if value == value:
            if not result[code, 0]:
                result[code, 1] = value
            result[code, 0] += 1
            result[code, 2] = (1 - alpha) * result[code, 2] + alpha * value
    return result
