"""A Dask Array that computes in half the memory."""

import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import dask.config
import dask.threaded
from dask.array.core import Array
from dask.base import get_scheduler

from dprep.engine.process import free_memory
from dprep.engine.runners import thread_count
from dprep.errors import Error, sized


class Matrix(Array):
    """On threads, the result is filled in place, instead of all tiles being held and joined."""

    recipe: tuple[str, Callable[..., Any], Any, Any]
    """The name that it has until it is assigned to, and what `tiled` was given."""

    def compute(self, **options: Any) -> Any:
        if self.nbytes > (free := free_memory()):
            raise Error(
                f"the matrix would take {sized(self.nbytes)}, and memory has room for "
                f"{sized(free)}. Compute a slice of it, or use neighbors, or distances with "
                "max_distance."
            )
        name, measure, x, y = self.recipe
        if options or name != self.name or not self._is_for_threads():
            return super().compute(**options)  # type: ignore[no-untyped-call]
        left = x.compute(scheduler=dask.threaded.get)
        right = left if y is x else y.compute(scheduler=dask.threaded.get)
        with ThreadPoolExecutor(thread_count()) as pool:
            return measure(left, right, pool.map)

    def _is_for_threads(self) -> bool:
        """To ask Dask is to import distributed, without which there can be no client."""
        if "distributed" not in sys.modules and dask.config.get("scheduler", None) is None:
            return True
        return get_scheduler(collections=[self]) is dask.threaded.get
