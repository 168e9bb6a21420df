"""Random draws that are functions of a seed and a position, so that no cut of the data shows."""

import math
import zlib
from typing import Any

import numpy as np

from dprep.kernels.jit import F1, F2, F3, I1, I2, U1, helper, kernel, summing

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_BATCH = 512
TILE = 2**12
"""The most rows that are resampled together: their counts stay in the cache."""


def stream_keys(seed: int, purpose: str, count: int) -> U1:
    """Keys of independent streams. Steps that share a seed differ in `purpose`."""
    return _stream_keys(seed, zlib.crc32(purpose.encode()), count)


@helper
def _hash(key: np.uint64, counter: int | np.uint64) -> np.uint64:
    """The SplitMix64 generator's output at a position."""
    z = key + (np.uint64(counter) + np.uint64(1)) * _GOLDEN
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@helper
def _stir(x: Any, bound: Any, y: Any, key: Any, turn: int, count: int) -> None:
    """Add a hash of y to x, modulo its bound. The hash is Wellons's lowbias32."""
    salt = np.uint32(_hash(_GOLDEN, turn))
    for i in range(count):
        z = np.uint32(np.uint32(y[i] * np.uint32(0x9E3779B1)) + np.uint32(key[i] ^ salt))
        z = np.uint32(np.uint32(z ^ (z >> np.uint32(16))) * np.uint32(0x7FEB352D))
        z = np.uint32(np.uint32(z ^ (z >> np.uint32(15))) * np.uint32(0x846CA68B))
        total = np.uint32(x[i] + np.uint32((np.uint64(z) * np.uint64(bound[i])) >> np.uint64(32)))
        x[i] = min(total, np.uint32(total - bound[i]))


@helper
def _uniform(key: np.uint64, counter: int) -> float:
    return float((_hash(key, counter) >> np.uint64(12)) + 0.5) / 2.0**52


@helper
def _normal(key: np.uint64, counter: int) -> float:
    radius = math.sqrt(-2 * math.log(_uniform(key, 2 * counter)))
    return radius * math.cos(2 * math.pi * _uniform(key, 2 * counter + 1))


@helper
def _gamma(key: np.uint64, shape: int) -> float:
    """Marsaglia and Tsang's method, for a shape of 1 or more."""
    d = shape - 1 / 3
    attempt = 0
    while True:
        x = _normal(key, 2 * attempt)
        v = (1 + x / math.sqrt(9 * d)) ** 3
        u = _uniform(key, 4 * attempt + 2)
        if v > 0 and math.log(u) < x * x / 2 + d * (1 - v + math.log(v)):
            return d * v
        attempt += 1


@kernel
def _stream_keys(seed: int, purpose: int, count: int) -> U1:
    base = _hash(_hash(np.uint64(seed), 0), purpose)
    keys = np.empty(count, np.uint64)
    for i in range(count):
        keys[i] = _hash(base, i)
    return keys


@kernel
def normals(keys: U1, stream: I1, position: I1) -> F1:
    """Standard normal draws, one for each position of a stream."""
    result = np.empty(len(position))
    for i in range(len(position)):
        result[i] = _normal(keys[stream[i]], position[i])
    return result


def shuffle(keys: U1, sizes: I1, stratum: I1, rank: I1) -> I1:
    """Where a random permutation of its stratum sends each rank.

    A Feistel network permutes a rectangle that just covers the stratum, and is applied again to
    the few ranks that it sends outside. Small rectangles mix slowly, so they need more rounds.
    Rows go through each round a batch at a time, in 32 bits, which compiles to vector code.
    """
    widths = np.ceil(np.sqrt(np.maximum(sizes, 4))).astype(np.int64)
    heights = np.maximum(np.ceil(sizes / widths), 2).astype(np.int64)
    rounds = 4 if (sizes > 4096).all() else 12
    return _shuffle(keys, sizes, widths, heights, rounds, stratum, rank)


@kernel
def _shuffle(
    keys: U1, sizes: I1, widths: I1, heights: I1, rounds: int, stratum: I1, rank: I1
) -> I1:
    result, active = rank.copy(), np.empty(_BATCH, np.int64)
    row, column = np.empty(_BATCH, np.uint32), np.empty(_BATCH, np.uint32)
    width, height, key = np.empty_like(row), np.empty_like(row), np.empty_like(row)
    for start in range(0, len(rank), _BATCH):
        count = min(_BATCH, len(rank) - start)
        for i in range(count):
            active[i] = start + i
        while count:
            for i in range(count):
                s, position = stratum[active[i]], result[active[i]]
                width[i], height[i], key[i] = widths[s], heights[s], keys[s] + np.uint64(sizes[s])
                row[i] = int((position + 0.5) / widths[s])
                column[i] = position - row[i] * widths[s]
            for turn in range(rounds):
                _stir(row, height, column, key, 2 * turn, count)
                _stir(column, width, row, key, 2 * turn + 1, count)
            outside = 0
            for i in range(count):
                at = active[i]
                result[at] = np.int64(row[i]) * np.int64(width[i]) + np.int64(column[i])
                active[outside] = at
                outside += result[at] >= sizes[stratum[at]]
            count = outside
    return result


@kernel
def multiplicities(keys: U1, sizes: I1, draws: I1, stratum: I1, rank: I1) -> I1:
    """How often each rank comes up in `draws` draws with replacement from its stratum.

    The draws are sorted uniform numbers. The middle one of any run of them is Beta distributed
    between the run's neighbours, so a search finds those in one block's ranks without the rest.
    """
    first, count = sizes.copy(), np.zeros(len(sizes), np.int64)
    for i in range(len(rank)):
        first[stratum[i]] = min(first[stratum[i]], rank[i])
        count[stratum[i]] += 1
    offset = np.cumsum(count) - count - first
    hits = np.zeros(len(rank), np.int64)
    for s in np.flatnonzero(count):
        runs = [(0, draws[s], 0.0, float(sizes[s]))]
        while runs:
            start, stop, low, high = runs.pop()
            if start == stop or high < first[s] or low >= first[s] + count[s]:
                continue
            middle = (start + stop) // 2
            left = _gamma(_hash(keys[s], 2 * middle), middle - start + 1)
            right = _gamma(_hash(keys[s], 2 * middle + 1), stop - middle)
            value = min(low + (high - low) * left / (left + right), high)
            drawn = min(int(value), sizes[s] - 1)
            if first[s] <= drawn < first[s] + count[s]:
                hits[offset[s] + drawn] += 1
            runs.append((start, middle, low, value))
            runs.append((middle + 1, stop, value, high))
    result: I1 = hits[offset[stratum] + rank]
    return result


@helper
def _resample(key: np.uint64, rows: int, draws: int, counts: Any) -> None:
    """Count how often each row comes up. A hash makes five draws; any past the rows are void."""
    mask = np.uint64(0)
    while mask + np.uint64(1) < rows:
        mask += mask + np.uint64(1)
    for i in range(int(mask) + 1):
        counts[i] = 0
    counter, limit = 0, np.uint64(rows)
    while draws >= 5:
        bits = _hash(key, counter)
        for turn in range(5):
            row = (bits >> np.uint64(12 * turn)) & mask
            counts[row] += 1
            draws -= int(row < limit)
        counter += 1
    while draws:
        row = _hash(key, counter) & mask
        counts[row] += 1
        draws -= int(row < limit)
        counter += 1


@summing
def _weighted(counts: Any, x: F2, j: int, start: int, rows: int) -> tuple[float, ...]:
    """The sums of four rows of x, so that each count is loaded once for all."""
    a = b = c = d = 0.0
    for i in range(rows):
        at, weight = np.uint64(start + i), float(counts[i])
        a += weight * x[j, at]
        b += weight * x[j + 1, at]
        c += weight * x[j + 2, at]
        d += weight * x[j + 3, at]
    return a, b, c, d


@kernel
def resampled_counts(key: U1, tile: int, rows: int, first: int, draws: I1) -> I2:
    """How often each row of a tile is drawn, for each resample from number `first` on."""
    counts = np.empty((len(draws), TILE), np.int64)
    for b in range(len(draws)):
        _resample(_hash(_hash(key[0], tile), first + b), rows, draws[b], counts[b])
    return counts[:, :rows]


@kernel
def resampled_sums(x: F2, starts: I1, sizes: I1, keys: U1, tile: int, draws: I2) -> F3:
    """The sums of `x` over one tile of each group, of shape (groups, resamples, columns).

    `x` is (columns, rows), with columns in fours. Group g's tile is the `sizes[g]` rows from
    `starts[g]`, and has `draws[g, b]` draws in resample b.
    """
    sums = np.empty((len(keys), draws.shape[1], len(x)))
    counts = np.empty(TILE, np.int32)
    for g in range(len(keys)):
        key = _hash(keys[g], tile)
        for b in range(draws.shape[1]):
            _resample(_hash(key, b), sizes[g], draws[g, b], counts)
            for j in range(0, len(x), 4):
                for k, total in enumerate(_weighted(counts, x, j, starts[g], sizes[g])):
                    sums[g, b, j + k] = total
    return sums
