"""Whatever a user passes as data: its source, and the way to give the same kind back."""

import os
import sys
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
lazy from dask.dataframe.utils import UNKNOWN_CATEGORIES

from dprep.data.block import Block
from dprep.data.budget import BAND
from dprep.data.columns import NumpyColumn
from dprep.data.source import Source, Stretch, block_sizes
from dprep.data.types import Names, Types, is_text, kind_of, visible
from dprep.engine.collections import Computed, Lazy
from dprep.engine.execute import Execution
from dprep.engine.outlet import Outlet, goes_by_column, moved_by, untouched
from dprep.engine.plan import Plan
from dprep.errors import Error
from dprep.frames.arrow import ArrowLayout, PolarsLayout, streamed
from dprep.frames.layouts import (
    TARGET,
    ArrayLayout,
    DictLayout,
    Layout,
    PandasLayout,
    ShapeError,
    vector,
)
from dprep.frames.pandas_columns import PandasColumn
from dprep.io.inputs import Input
from dprep.io.scratch import Scratch


@dataclass(frozen=True)
class Given:
    """Data of any kind."""

    source: Source
    layout: Layout

    def result(self, execution: Execution) -> Any:
        """The data after every step of a settled plan. For a path, a Dask DataFrame."""
        lazy, restore, empty = self._lazy(execution)
        return lazy.frame(restore, restore(empty))

    def returning(self, container: str) -> Given:
        """The same, to come back as "pandas" or "polars" if it is an array or frame in memory."""
        return self

    def cut_for(self, plan: Plan) -> Source:
        """The plan's source, in the blocks that suit its steps."""
        return plan.source

    def is_blank(self, name: str) -> bool:
        """Whether a Dask collection has no value in a column. Other kinds know without a pass."""
        return False

    def _lazy(self, execution: Execution) -> tuple[Lazy, Any, Block]:
        plan = execution.plan
        types = plan.bound.types
        carried = [name for name in self.layout.carries if name in plan.bound.scope.types]
        route = plan.last_route([*types, *carried])
        lazy = Lazy(plan.source_of(route), execution.sides[plan.source_of(route)], route)
        empty = Block({}, 0).write({name: _no_rows(type_) for name, type_ in types.items()})
        return lazy, partial(self.layout.restore, types, plan.bound.scope.complete), empty


@dataclass(frozen=True)
class InMemory(Given):
    """Data that is in this process, and comes back at once."""

    whole: Block
    block_rows: int | None

    @property
    def signature(self) -> Hashable:
        """All that planning knows of the data, but for its length."""
        source = self.source
        return tuple(source.types.items()), source.complete, source.empty, self.layout.carries

    def as_new(self, fitted_on: Types, target: str | None) -> InMemory:
        """With its empty columns known, where that matters. pandas makes floats of any."""
        floats = (n for n, t in self.source.types.items() if pa.types.is_floating(t))
        odd = {n for n in floats if n in fitted_on and kind_of(fitted_on[n]) != "numeric"}
        odd |= self.source.types.keys() & {target}
        empty = frozenset(n for n in odd if self.whole.rows and self.whole[n].missing().all())
        return replace(self, source=replace(self.source, empty=empty)) if empty else self

    def cut_for(self, plan: Plan) -> Source:
        """Columns take more memory in a longer block only if a step works on them together."""
        selected = {*stage.scope.columns for stage in plan.bound.stages}
        width = BAND if goes_by_column(plan) else max(len(selected), BAND)
        if len(plan.bound.stages) < len(plan.stages) or width >= len(self.whole.columns):
            return plan.source
        return replace(plan.source, **_cut(self.whole, width, self.block_rows))

    def returning(self, container: str) -> Given:
        kind = {"pandas": PandasLayout, "polars": PolarsLayout}.get(container)
        if kind is None or isinstance(self.layout, (kind, DictLayout)):
            return self
        return replace(self, layout=kind())

    def result(self, execution: Execution) -> Any:
        outlet = Outlet.of(execution.plan, self.layout.carries)
        return self.restored(outlet, outlet.gather(execution))

    def restored(self, outlet: Outlet, computed: Block) -> Any:
        """What was computed, with the columns that needed no computing, as this kind of data."""
        block = computed.write({name: self.whole[old] for name, old in outlet.untouched.items()})
        return self.layout.restore(outlet.types, outlet.complete, block)


@dataclass(frozen=True)
class _DaskFrame(Given):
    frame: Any

    def is_blank(self, name: str) -> bool:
        return not self.frame.iloc[:, list(self.source.types).index(name)].count().compute()

    def result(self, execution: Execution) -> Any:
        lazy, restore, empty = self._lazy(execution)
        sample, kept = self.layout.block(self.frame._meta), untouched(execution.plan)
        meta = empty.write({name: sample[old] for name, old in kept.items() if old in sample})
        rebuilt = any(stage.effect.rebuilds for stage in execution.plan.stages)
        known = self.frame.known_divisions and not rebuilt
        return lazy.frame(restore, restore(meta), self.frame.divisions if known else None)


@dataclass(frozen=True)
class _DaskArray(Given):
    array: Any

    def is_blank(self, name: str) -> bool:
        column = self.array[:, int(name)] if self.array.ndim == 2 else self.array
        return bool((column != column).all().compute())

    def result(self, execution: Execution) -> Any:
        lazy, restore, empty = self._lazy(execution)
        rows = None if moved_by(execution.plan) else self.array.chunks[0]
        return lazy.array(restore, restore(empty), rows)


def _no_rows(type_: pa.DataType) -> pa.Array:
    """A column for Dask's meta, which would take no categories to mean that there are none."""
    if not (pa.types.is_dictionary(type_) and is_text(type_.value_type)):
        return pa.nulls(0, type_)
    # `to_parquet` takes the width of the codes from these, and one byte would often be too few.
    levels = pa.array([UNKNOWN_CATEGORIES, *map(str, range(128))], type_.value_type)
    codes = pa.nulls(0, type_.index_type)
    return pa.DictionaryArray.from_arrays(codes, levels, ordered=type_.ordered)


def accept(
    data: Any,
    scratch: Scratch,
    y: Any = None,
    block_rows: int | None = None,
    fitted_on: Types | None = None,
    names: Names = (),
) -> Given:
    """Take a path, a Dask DataFrame or Array, pandas, Polars, NumPy, Arrow or a dict.

    An array's columns get `names`, if there are any, and else their positions.
    """
    if _is_a(data, "dask.dataframe", "DataFrame"):
        return _dask_frame(data, y)
    if _is_a(data, "dask.array", "Array"):
        return _dask_array(data, y, names)
    paths = data if isinstance(data, list | tuple) and data else [data]
    if isinstance(data, Input) or all(isinstance(path, str | os.PathLike) for path in paths):
        if y is not None:
            raise Error("with a path, name the target column: Pipeline(steps, target=...).")
        spec = data if isinstance(data, Input) else Input(path=paths)
        return Given(spec.open(scratch, block_rows, fitted_on)[0], PandasLayout())
    layout: Layout
    if isinstance(data, Mapping) and not hasattr(data, "toarray"):
        layout = DictLayout.of(data, fitted_on or {})
    elif _is_a(data, "pandas", "DataFrame"):
        layout = PandasLayout.of(data)
    elif hasattr(data, "__arrow_c_stream__") and not hasattr(data, "to_frame"):
        kind = PolarsLayout if _is_a(data, "polars", "DataFrame") else ArrowLayout
        layout = kind.of(data := streamed(data))
    else:
        layout = ArrayLayout.of(data := _as_array(data), names)
    return _in_memory(layout, _with_target(layout, data, y), block_rows)


def _as_array(data: Any) -> Any:
    for method, what in {"to_frame": "one column", "toarray": "sparse", "collect": "lazy"}.items():
        if hasattr(data, method):
            raise ShapeError(f"this {type(data).__name__} is {what}. Call its {method}() first.")
    if not (isinstance(data, list | tuple) or hasattr(data, "__array__")):
        raise ShapeError(
            f"cannot take a {type(data).__name__}. Give a path, a pandas, Polars or Dask "
            "DataFrame, a NumPy or Dask Array, an Arrow table, or a dict."
        )
    array = np.asanyarray(data)
    # NumPy would make text of the numbers in rows that hold both.
    return np.array(data, object) if array.dtype.kind == "U" and array is not data else array


def one_target(y: Any) -> Any:
    """`y` as a vector. Several targets are for the model that follows, and give None."""
    y = y if y is None or hasattr(y, "shape") else np.asarray(y)
    if len(getattr(y, "shape", ())) != 2:
        return y
    if y.shape[1] != 1:
        return None
    return y.iloc[:, 0] if hasattr(y, "iloc") else y[:, 0]


def _is_a(data: Any, module: str, name: str) -> bool:
    """`isinstance`, without importing what the user has not."""
    return module in sys.modules and isinstance(data, getattr(sys.modules[module], name))


def _with_target(layout: Layout, data: Any, y: Any = None) -> Block:
    block = layout.block(data)
    if y is None:
        return block
    y = y if hasattr(y, "iloc") else np.asarray(y)
    if y.shape != (block.rows,):
        raise ShapeError(
            f"y must have one value for each of {block.rows:,} rows; its shape is {y.shape}."
        )
    return block.write({TARGET: vector(y, "y")})


def _complete(block: Block) -> frozenset[str]:
    """The columns whose dtype has no way to be missing."""
    held = (
        (n, c.dtype) for n, c in block.columns.items() if isinstance(c, NumpyColumn | PandasColumn)
    )
    return frozenset(n for n, dtype in held if isinstance(dtype, np.dtype) and dtype.kind in "biu")


def _in_memory(layout: Layout, whole: Block, block_rows: int | None) -> Given:
    cut = _cut(whole, len(whole.columns), block_rows)
    source = Source(layout.types(whole), **cut, in_memory=True, complete=_complete(whole))
    return InMemory(source, layout, whole, block_rows)


def _cut(whole: Block, width: int, block_rows: int | None) -> dict[str, Any]:
    sizes = block_sizes(whole.rows, 8 * width, width, block_rows)
    cuts = zip(accumulate(sizes), sizes, strict=True)
    return {"parts": [Stretch(whole, at - n, at) for at, n in cuts], "sizes": [[n] for n in sizes]}


def _computed(layout: Layout, meta: Block, project: Any, parts: int) -> Source:
    # An empty sample tells nothing of what objects are; Dask's own guess is text.
    types = {n: pa.string() if t == pa.null() else t for n, t in layout.types(meta).items()}
    to_block = partial(_with_target, layout)
    return Computed(
        types, [None] * parts, complete=_complete(meta), project=project, to_block=to_block
    )


def _same_parts(y: Any, count: int) -> None:
    if y is not None and getattr(y, "npartitions", None) != count:
        raise Error("y must be a Dask collection with the same partitions as X.")


def _dask_frame(frame: Any, y: Any) -> Given:
    layout = PandasLayout.of(frame._meta)
    _same_parts(y, frame.npartitions)

    def project(columns: Names) -> list[Any]:
        labels = [layout.labels[name] for name in visible(dict.fromkeys(columns))]
        return [frame[labels or list(frame.columns[:1])], *([y] if TARGET in columns else [])]

    meta = _with_target(layout, frame._meta, getattr(y, "_meta", None))
    return _DaskFrame(_computed(layout, meta, project, frame.npartitions), layout, frame)


def _dask_array(array: Any, y: Any, names: Names) -> Given:
    layout = ArrayLayout.of(array, names)
    if array.ndim == 2 and array.numblocks[1] > 1:
        array = array.rechunk({0: "auto" if array.shape[0] >= 0 else None, 1: -1})
    if hasattr(y, "rechunk") and y.shape == array.shape[:1]:
        y = y.rechunk(array.chunks[:1])
    _same_parts(y, array.npartitions)

    def project(columns: Names) -> list[Any]:
        return [array, y] if TARGET in columns else [array]

    empty = np.empty((0, *array.shape[1:]), array.dtype)
    meta = _with_target(layout, empty, None if y is None else np.empty(0, y.dtype))
    return _DaskArray(_computed(layout, meta, project, array.npartitions), layout, array)
