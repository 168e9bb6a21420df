"""Dask collections, in and out."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
lazy import dask.array as da
lazy import dask.config
lazy import dask.dataframe as dd
lazy from dask.task_spec import Alias, Task, TaskRef

from dprep.data.block import Block
from dprep.data.source import Held, Source
from dprep.data.types import Names
from dprep.engine.gather import Sides
from dprep.engine.graphs import map_parts
from dprep.engine.route import Route
from dprep.engine.runners import Graph
from dprep.errors import Error
lazy from dprep.engine.matrix import Matrix

_STEADY = {
    *("ReadParquetFSSpec", "FromPandas", "Projection", "Drop", "RenameFrame", "Assign", "AsType"),
    *("ArrowStringConversion", "Fillna", "Filter", "DropnaFrame", "Isin", "IsNa", "NotNull"),
    *("Add", "Sub", "Mul", "Div", "LT", "LE", "GT", "GE", "EQ", "NE", "And", "Or", "Invert"),
}
"""Dask's names for what gives the same rows in the same order each time, and costs little."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Computed(Source):
    """The partitions of a Dask DataFrame or Array, a block each."""

    project: Callable[[Names], Sequence[Any]]
    """The collections that hold these columns; all have the same partitions."""
    to_block: Callable[..., Block]

    @property
    def is_graph(self) -> bool:
        return True

    @property
    def is_steady(self) -> bool:
        return all(map(_is_steady, self.project(tuple(self.types))))

    def tasks(self, columns: Names) -> tuple[Graph, Sequence[Any]]:
        # Dask would otherwise merge partitions once it has dropped columns.
        with dask.config.set({"optimization.tune.active": False}):
            pieces = [np.ravel(_objects(each.to_delayed())) for each in self.project(columns)]
        graph = {key: task for each in pieces for key, task in dict(each[0].dask).items()}
        hold = partial(_hold, self.to_block)
        counted = [rows for (rows,) in self.sizes] if self.sizes else [None] * len(pieces[0])
        return graph, [
            Task(None, hold, rows, *(TaskRef(piece.key) for piece in own))
            for rows, *own in zip(counted, *pieces, strict=True)
        ]


def _is_steady(collection: Any) -> bool:
    """An expression that is not known here, such as a user's function, may do anything."""
    expression = getattr(collection, "expr", None)
    return expression is not None and {type(e).__name__ for e in expression.walk()} <= _STEADY


def _objects(delayed: Any) -> Any:
    if isinstance(delayed, np.ndarray):
        return delayed
    return np.fromiter(delayed, object, len(delayed))


def _hold(to_block: Callable[..., Block], counted: int | None, *partitions: Any) -> Held:
    block = to_block(*partitions)
    if counted not in (None, block.rows):
        raise Error(
            f"a partition had {counted:,} rows, and now has {block.rows:,}. "
            "Its files have changed: read them again."
        )
    return Held(block)


@dataclass(frozen=True)
class Lazy:
    """A last pass that is left for the user to compute."""

    source: Source
    sides: Sides
    route: Route

    def frame(self, convert: Callable[[Block], Any], meta: Any, divisions: Any = None) -> Any:
        """As a Dask DataFrame."""
        graph, keys = map_parts(_Converting(self.route, convert), self.source, self.sides)
        divisions = divisions or (None,) * (len(keys) + 1)
        return dd.from_graph(graph, meta, divisions, keys, "dprep")

    def array(
        self, convert: Callable[[Block], Any], meta: Any, rows: Sequence[float] | None
    ) -> Any:
        """As a Dask Array, whose chunks have these rows if that is known."""
        graph, keys = map_parts(_Converting(self.route, convert), self.source, self.sides)
        name = f"dprep-{uuid.uuid4().hex}"
        for i, key in enumerate(keys):
            chunk = (name, i, 0)[: meta.ndim + 1]
            graph[chunk] = Alias(chunk, key)
        chunks = tuple(rows or [np.nan] * len(keys)), *((size,) for size in meta.shape[1:])
        return da.Array(graph, name, chunks, meta=meta)


@dataclass(frozen=True)
class _Converting:
    route: Route
    convert: Callable[[Block], Any]

    @property
    def reads(self) -> Names:
        return self.route.reads

    def on_block(self, block: Block) -> Block:
        return self.route.run(block)

    def on_part(self, results: Iterator[Block]) -> Any:
        return self.convert(Block.join(list(results)))

    def combine(self, *results: Any) -> Any:
        raise NotImplementedError


def tiled(measure: Callable[..., Any], x: Any, y: Any, tile: tuple[int, int]) -> Any:
    """A lazy matrix with `measure(rows of x, rows of y)` in each tile. Both are Dask Arrays.

    For the whole matrix on threads it is called once, with a third argument: a parallel `map`.
    """
    left, right = x.rechunk((tile[0], -1)), y.rechunk((tile[1], -1))
    meta = np.empty((0, 0))
    options = {"concatenate": True, "align_arrays": False, "meta": meta}  # to align is to warn
    tiles = da.blockwise(measure, "ij", left, "ik", right, "jk", **options)
    matrix = Matrix(tiles.dask, tiles.name, tiles.chunks, meta=meta)
    matrix.recipe = tiles.name, measure, x, y
    return matrix
