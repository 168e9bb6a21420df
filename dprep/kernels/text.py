"""Loops over the bytes of strings."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from dprep.kernels.jit import I1, U1, Shape, kernel

Bytes = Annotated[NDArray[np.uint8], Shape("uint8", 1)]


@kernel
def fnv(offsets: I1, data: Bytes) -> U1:
    """The 64-bit FNV-1a hash of each string."""
    result = np.empty(len(offsets) - 1, np.uint64)
    for i in range(len(result)):
        state = np.uint64(0xCBF29CE484222325)
        for at in range(offsets[i], offsets[i + 1]):
            state = (state ^ np.uint64(data[np.uint64(at)])) * np.uint64(0x100000001B3)
        result[i] = state
    return result
