"""A hash of text that is the same in every process, on every machine and in every version."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from dprep.kernels.jit import I1, Shape, helper, kernel

Bytes = Annotated[NDArray[np.uint8], Shape("uint8", 1)]
_WORD = 0xFFFFFFFF


@helper
def _rotated(x: Any, bits: int) -> Any:
    return (x << bits | x >> (32 - bits)) & _WORD


@helper
def _scrambled(x: Any) -> Any:
    return _rotated(x * 0xCC9E2D51 & _WORD, 15) * 0x1B873593 & _WORD


@kernel
def murmur(data: Bytes, offsets: I1, seed: int) -> I1:
    """Appleby's 32-bit MurmurHash3 of the bytes between each pair of offsets, with a sign."""
    hashes = np.empty(len(offsets) - 1, np.int64)
    for i in range(len(hashes)):
        state, word, size = seed, 0, offsets[i + 1] - offsets[i]
        for at in range(size):
            word |= np.int64(data[offsets[i] + at]) << 8 * (at % 4)  # type: ignore[assignment]
            if at % 4 == 3:
                state, word = (_rotated(state ^ _scrambled(word), 13) * 5 + 0xE6546B64) & _WORD, 0
        state ^= _scrambled(word) ^ size
        state = (state ^ state >> 16) * 0x85EBCA6B & _WORD
        state = (state ^ state >> 13) * 0xC2B2AE35 & _WORD
        state ^= state >> 16
        hashes[i] = state - (state >> 31 << 32)
    return hashes
