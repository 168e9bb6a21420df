"""Analyses as plain functions, and the distance matrix."""

import inspect
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, get_args

import numpy as np

from dprep.data.block import Block
from dprep.data.source import Source
from dprep.data.types import Floats, Names
from dprep.engine.collections import Lazy, tiled
from dprep.engine.process import reuse_freed_memory
from dprep.engine.route import Route
from dprep.errors import JobError, blame, unknown
from dprep.frames.given import accept
from dprep.pairs import Metric, Points, measure
from dprep.pipeline import Pipeline
from dprep.scope import Scope
from dprep.step import Analysis

TILE_BYTES = 16 * 2**20


def as_function(analysis: type[Analysis]) -> Callable[..., Any]:
    """`function(data, **parameters)`, which returns the analysis's result as a DataFrame."""

    def function(data: Any, **parameters: Any) -> Any:
        tables = {}
        if not isinstance(parameters.get("reference"), str | None):
            tables["reference"], parameters["reference"] = parameters["reference"], "reference"
        step = analysis(**parameters)
        return Pipeline([step], tables=tables).fit(data).results_[step.result_name]

    function.__name__ = function.__qualname__ = analysis.step_name()
    function.__doc__ = analysis.__doc__
    data = inspect.Parameter("data", inspect.Parameter.POSITIONAL_OR_KEYWORD)
    own = inspect.signature(analysis).parameters.values()
    vars(function)["__signature__"] = inspect.Signature([data, *own])
    return function


def distance_matrix(
    x: Any, y: Any = None, *, metric: Metric = "euclidean", columns: Sequence[Any] | None = None
) -> Any:
    """The distance from each row of `x` to each row of `y` (or of `x`), as a lazy Dask Array.

    Both may be data of any kind. `columns` defaults to the numeric columns of `x`, and `y` must
    have the same. Gaps are treated as in the `distances` analysis.
    """
    if metric not in get_args(Metric):
        raise JobError(unknown("metric", str(metric), get_args(Metric)))
    source = accept(x).source
    scope = Scope(source.types, passthrough=source.passthrough)
    names = scope.select(columns if columns is None else tuple(map(str, columns)), ["numeric"], ())
    left = right = _rows(source, names)
    if y is not None:
        other = accept(y).source
        with blame("y"):
            Scope(other.types).require(names, ["numeric"])
            if columns is None and hasattr(y, "dtype") and len(other.types) != len(source.types):
                raise JobError(f"it has {len(other.types)} columns, and x has {len(source.types)}.")
        right = _rows(other, names)
    # Tiles as wide as they can be, since whole rows are what is most often read.
    width = int(np.clip(right.shape[0], 1, TILE_BYTES // 8 // 64))
    return tiled(partial(_tile, metric), left, right, (TILE_BYTES // 8 // width, width))


def _rows(source: Source, columns: Names) -> Any:
    lazy = Lazy(source, {}, Route(columns, {}, []))
    rows = None if source.sizes is None else [sum(sizes) for sizes in source.sizes]
    array = lazy.array(partial(_matrix, columns), np.empty((0, len(columns))), rows)
    return array.compute_chunk_sizes() if rows is None else array


def _matrix(columns: Names, block: Block) -> Floats:
    return Points.of(columns, None, block).values.T


def _tile(metric: Metric, x: Floats, y: Floats) -> Floats:
    reuse_freed_memory()
    return measure(metric, x.T, y.T)
