"""A Dask Array that computes in half the memory."""

from typing import Any

import dask.threaded
import numpy as np
from dask.array.core import Array
from dask.base import get_scheduler


class Matrix(Array):
    """On threads, tiles are stored in the result as they come, instead of all held and joined."""

    def compute(self, **options: Any) -> Any:
        if options or get_scheduler(collections=[self]) is not dask.threaded.get:
            return super().compute(**options)  # type: ignore[no-untyped-call]
        result = np.empty(self.shape, self.dtype)
        self.store(result, lock=False)
        return result
