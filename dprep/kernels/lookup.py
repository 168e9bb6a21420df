"""Finding rows: by their hashes in a table, and by their keys among sorted ones."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from dprep.kernels.jit import I1, U1, OutI1, Shape, helper, kernel

U2 = Annotated[NDArray[np.uint64], Shape("uint64", 2)]
_AHEAD = 256


@helper
def _home(hash_: Any) -> Any:
    return np.int64(hash_ * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(32))


@kernel
def probe(slots: OutI1, hashes: U1, insert: bool) -> I1:
    """For each hash, the first row inserted with one that looks the same, or else -1.

    There are more slots than rows, a power of two. Each is 0, or holds half of a hash and its row
    plus one, so that a search costs one cache miss.
    """
    found, mask = np.empty(len(hashes), np.int64), len(slots) - 1
    for i in range(len(hashes)):
        if i % _AHEAD == 0:  # reads that depend on no branch wait for memory together
            for j in range(i, min(i + _AHEAD, len(hashes))):
                found[j] = slots[_home(hashes[j]) & mask]
        tag, at = np.int64(hashes[i] << np.uint64(32)), _home(hashes[i]) & mask
        while slots[at] and (slots[at] ^ tag) >> 32:
            at = (at + 1) & mask
        if insert and not slots[at]:
            slots[at] = tag | (i + 1)
        found[i] = (slots[at] & 0xFFFFFFFF) - 1
    return found


@kernel
def rank_among(cuts: U2, words: U2) -> I1:
    """How many sorted cuts are at most each row. Both are (words, rows), compared word by word."""
    found, size = np.zeros(words.shape[1], np.int64), cuts.shape[1] + 1
    while size > 1:  # all rows take each step of the search, so that none waits for its last
        half = size >> 1
        for i in range(len(found)):
            at, j = np.uint64(found[i] + half - 1), 0
            while j + 1 < len(words) and cuts[j, at] == words[j, i]:
                j += 1
            found[i] += half * (cuts[j, at] <= words[j, i])
        size -= half
    return found
