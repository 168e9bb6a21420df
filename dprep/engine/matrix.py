"""A Dask Array that computes in half the memory."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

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
        on_threads = get_scheduler(collections=[self]) is dask.threaded.get
        if options or name != self.name or not on_threads:
            return super().compute(**options)  # type: ignore[no-untyped-call]
        left = x.compute()
        with ThreadPoolExecutor(thread_count()) as pool:
            return measure(left, left if y is x else y.compute(), pool.map)
