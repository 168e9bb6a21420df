"""Random draws that are functions of a seed and a position, so that no cut of the data shows."""

import math
import zlib

import numpy as np

from dprep.kernels.jit import F1, I1, U1, helper, kernel

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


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
def _below(bits: np.uint64, bound: np.uint64) -> np.uint64:
    return ((bits >> np.uint64(32)) * bound) >> np.uint64(32)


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


@kernel
def shuffle(keys: U1, sizes: I1, stratum: I1, rank: I1) -> I1:
    """Where a random permutation of its stratum sends each rank.

    A Feistel network permutes a rectangle that just covers the stratum, and is applied again to
    the few ranks that it sends outside. Small rectangles mix slowly, so they get more rounds.
    """
    widths = np.ceil(np.sqrt(np.maximum(sizes, 4))).astype(np.uint64)
    heights = np.maximum(np.ceil(sizes / widths), 2).astype(np.uint64)
    result = np.empty(len(rank), np.int64)
    for i in range(len(rank)):
        s = stratum[i]
        width, height, size = widths[s], heights[s], np.uint64(sizes[s])
        key = keys[s] + size
        row, column = divmod(np.uint64(rank[i]), width)
        while True:
            for turn in range(3 if size > 4096 else 5 if size > 64 else 12):
                row += _below(_hash(key + np.uint64(turn << 40), column), height)
                row -= height if row >= height else np.uint64(0)
                column += _below(_hash(~key + np.uint64(turn << 40), row), width)
                column -= width if column >= width else np.uint64(0)
            if row * width + column < size:
                break
        result[i] = row * width + column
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
