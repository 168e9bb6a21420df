"""Finding rows: by their hashes in a table, and by their keys among sorted ones."""

from typing import Annotated, TypeAlias

import numpy as np
from numpy.typing import NDArray

from dprep.kernels.jit import I1, U1, OutI1, Shape, kernel

U2: TypeAlias = Annotated[NDArray[np.uint64], Shape("uint64", 2)]


@kernel
def probe(slots: OutI1, hashes: U1, insert: bool) -> I1:
    """For each hash, the first row inserted with one that looks the same, or else -1.

    There are more slots than rows, a power of two. Each is 0, or holds half of a hash and its row
    plus one, so that a search costs one cache miss.
    """
    found, mask = np.empty(len(hashes), np.int64), len(slots) - 1
    for i in range(len(hashes)):
        tag = np.int64(hashes[i] << np.uint64(32))
        at = np.int64(hashes[i] * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32)) & mask
        while slots[at] and (slots[at] ^ tag) >> 32:
            at = (at + 1) & mask
        if insert and not slots[at]:
            slots[at] = tag | (i + 1)
        found[i] = (slots[at] & 0xFFFFFFFF) - 1
    return found


@kernel
def rank_among(cuts: U2, words: U2) -> I1:
    """How many sorted cuts are at most each row. Both are (words, rows), compared word by word."""
    found = np.zeros(words.shape[1], np.int64)
    for i in range(len(found)):
        low, size = 0, cuts.shape[1] + 1
        while size > 1:
            half, j = size >> 1, 0
            while j + 1 < len(words) and cuts[j, low + half - 1] == words[j, i]:
                j += 1
            low += half * (cuts[j, low + half - 1] <= words[j, i])
            size -= half
        found[i] = low
    return found
