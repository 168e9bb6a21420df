"""Analyses as plain functions, and the distance matrix."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from dprep.data.block import Block
from dprep.data.source import Source
from dprep.data.types import Floats
from dprep.engine.collections import Lazy, tiled
from dprep.engine.execute import Execution
from dprep.engine.plan import Plan
from dprep.engine.process import reuse_freed_memory
from dprep.engine.route import Route
from dprep.engine.runners import connect
from dprep.engine.stage import Stage
from dprep.errors import JobError, unknown
from dprep.families.pairs.encoding import Encoding
from dprep.families.pairs.matrix import matrix
from dprep.families.pairs.measuring import Measuring
from dprep.families.pairs.metrics import METRICS, Measure, MetricName
from dprep.frames.given import accept
from dprep.io.scratch import Scratch
from dprep.pipeline import Pipeline
from dprep.scope import Scope
from dprep.step import Analysis
from dprep.summary import Fit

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


class DistanceMatrix(Measuring):
    """Learns what the matrix needs to know of both tables."""

    def fit(self, scope: Scope) -> Fit[tuple[Encoding, Measure]]:
        return self.learn(scope)


def distance_matrix(x: Any, y: Any = None, *, metric: MetricName = "euclidean", **more: Any) -> Any:
    """The distance from each row of `x` to each row of `y` (or of `x`), as a lazy Dask Array.

    Both may be data of any kind. The metrics, the treatment of gaps, and the parameters `columns`,
    `p`, `similarity`, `ordinal` and `asymmetric` are those of the `distances` analysis. What has to
    be learnt first (categories, ranges, a covariance) is read when this is called.
    """
    if metric not in METRICS:
        raise JobError(unknown("metric", str(metric), METRICS))
    if "reference" in more:
        raise JobError("give the other table as y.")
    scratch = Scratch(None)
    source, tables = (
        accept(x, scratch).source,
        {} if y is None else {"y": accept(y, scratch).source},
    )
    stage = Stage(
        DistanceMatrix(metric=metric, reference="y" if tables else None, **more), "distance_matrix"
    )
    if more.get("columns") is None and hasattr(y, "dtype"):
        widths = len(tables["y"].types), len(source.types)
        if widths[0] != widths[1]:
            raise JobError(f"y has {widths[0]} columns, and x has {widths[1]}.")
    plan = Plan([stage], source, Scope(source.types), tables)
    with connect(threads=all(each.in_memory for each in (source, *tables.values()))) as runner:
        Execution(plan, runner, scratch).settle(applying=False)
    scratch.remove_at_exit()
    encoding, measure = stage.learnt
    left = _rows(source, encoding)
    right = _rows(tables["y"], encoding) if tables else left
    # Tiles as wide as they can be, since whole rows are what is most often read.
    width = int(np.clip(right.shape[0], 1, TILE_BYTES // 8 // 256))
    return tiled(partial(_tile, measure), left, right, (TILE_BYTES // 8 // width, width))


def _rows(source: Source, encoding: Encoding) -> Any:
    lazy = Lazy(source, {}, Route(encoding.columns, {}, []))
    rows = None if source.sizes is None else [sum(sizes) for sizes in source.sizes]
    array = lazy.array(partial(_points, encoding), np.empty((0, len(encoding.columns))), rows)
    return array.compute_chunk_sizes() if rows is None else array


def _points(encoding: Encoding, block: Block) -> Floats:
    return encoding(block).T


def _tile(measure: Measure, x: Floats, y: Floats, run: Callable[..., Any] = map) -> Floats:
    reuse_freed_memory()
    return matrix(measure, x, y, run)
