"""The Python API's pipeline."""

import os
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Self
from weakref import WeakKeyDictionary

import pyarrow as pa

from dprep.data.budget import within
from dprep.data.source import Source
from dprep.engine.execute import Execution
from dprep.engine.outlet import Outlet, moved_by
from dprep.engine.plan import Plan
from dprep.engine.process import free_memory
from dprep.engine.runners import connect
from dprep.engine.stage import Stage, with_results
from dprep.errors import JobError, blame
from dprep.estimator import Transformer, called_by_scikit_learn, refuse_moved_rows
from dprep.fitted import Fitted, place
from dprep.frames.given import Given, InMemory, accept, one_target
from dprep.frames.layouts import TARGET, ArrayLayout, ShapeError
from dprep.io.inputs import Input
from dprep.io.scratch import Scratch
from dprep.io.storage import Location
from dprep.parameters import Name, NameList, Parameters
from dprep.scope import Scope
from dprep.step import Step
lazy from dprep.report import steps_fragment

MOST_OUTLETS = 256
_outlets = WeakKeyDictionary[Fitted, dict[Hashable, Outlet | None]]()
"""Planning takes longer than a few rows do, so its result is kept for data of the same types.

The key is what was fitted, which never changes, so no refit, copy or pickle meets a stale one.
"""


class _Options(Parameters):
    passthrough: NameList
    target: Name | None


class Pipeline(Transformer):
    """Steps to fit and apply, on any kind of data. It follows scikit-learn's conventions.

    Data may be a path, a Dask DataFrame or Array, pandas, Polars, NumPy, Arrow or a dict, and the
    same kind comes back; a path gives a Dask DataFrame. Paths and Dask collections are computed on
    the active Client, if there is one. The other parameters mean what they do in a job file, and
    `tables` may hold data of any kind.
    """

    results_: dict[str, Any]
    """As pandas DataFrames: the result of each analysis, and the rows that `check` last dropped."""

    def __init__(
        self,
        steps: Sequence[Step] = (),
        *,
        passthrough: Sequence[str | int] | str = (),
        target: str | int | None = None,
        tables: Mapping[str, Any] | None = None,
        block_rows: int | None = None,
        scratch: str | os.PathLike[str] | None = None,
        memory: int | str | None = None,
    ) -> None:
        self.steps = steps
        self.passthrough = passthrough
        self.target = target
        self.tables = tables
        self.block_rows = block_rows
        self.scratch = scratch
        self.memory = memory

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the data. `y` stands in for a target column."""
        self._fit(X, y, applying=False)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Learn from the data, and return what `dprep run` would write.

        With `y`, or inside scikit-learn, steps that drop, add or reorder rows are refused.
        """
        return self._fit(X, y, applying=True, aligned=y is not None or called_by_scikit_learn())

    def transform(self, X: Any) -> Any:
        """Apply what was learnt to new data. Steps such as `sample` and `split` are skipped."""
        fitted, aligned = self._fitted(), called_by_scikit_learn()
        with self._working() as scratch:
            given = accept(X, scratch, None, self.block_rows, fitted.types)
            self._check_width(given)
            if isinstance(given, InMemory):
                given = given.as_new(fitted.types, fitted.target)
            given, tables = given.returning(self._container()), self._tables(scratch, new=True)
            if isinstance(given, InMemory) and not tables and (outlet := _outlet(fitted, given)):
                refuse_moved_rows(outlet.moved_by if aligned else None)
                return given.restored(outlet, outlet.run(given.whole))
            plan, target = fitted.plan(given.source, tables), fitted.target or ""
            if target in plan.deciding & given.source.types.keys() and given.is_blank(target):
                plan = fitted.plan(replace(given.source, empty=frozenset([target])), tables)
            refuse_moved_rows(moved_by(plan) if aligned else None)
            return self._apply(given, plan, scratch)

    def inverse_transform(self, X: Any) -> Any:
        """Undo the steps that can be undone, in whichever of their columns the data has.

        Fills and dropped rows stay as they are. A step that changed what values mean, and has no
        inverse, is an error. An array must have the columns that `transform` gives.
        """
        names = tuple(self._names_out())
        with self._working() as scratch:
            inverse, optional = self._fitted().inverse(self._tables(scratch, new=True))
            given = accept(X, scratch, None, self.block_rows, inverse.types, names)
            return self._apply(given, inverse.plan(given.source, {}, optional), scratch)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write what was learnt as JSON, for `dprep.load` and `dprep apply`."""
        self._fitted().save(path)

    def _fit(self, data: Any, y: Any, applying: bool, aligned: bool = False) -> Any:
        for step in self.steps:
            if not isinstance(step, Step):
                raise JobError(f"{step!r} is not a step. Write, for example, dprep.ScaleZScore().")
        options, y = _Options(passthrough=self.passthrough, target=self.target), one_target(y)
        target = TARGET if options.target is None and y is not None else options.target
        stages = [Stage(step, place(i, step)) for i, step in enumerate(self.steps)]
        with self._working() as scratch:
            given = accept(data, scratch, y, self.block_rows).returning(self._container())
            scope = Scope(given.source.types, target=target, passthrough=options.passthrough)
            scope.require([*scope.passthrough, *([target] if target else [])])
            plan = Plan(stages, given.source, scope, self._tables(scratch, new=False))
            with _settled(given, plan, scratch, applying) as execution:
                refuse_moved_rows(moved_by(plan) if aligned else None)
                results = _results(execution)
                output = given.result(execution) if applying else None
        self.fitted_, self.results_ = Fitted.of(plan, scope, self._table_files()), results
        return output

    def _apply(self, given: Given, plan: Plan, scratch: Scratch) -> Any:
        with _settled(given, plan, scratch, applying=True) as execution:
            if results := _results(execution):
                self.results_ = self.results_ | results
            return given.result(execution)

    def _check_width(self, given: Given) -> None:
        width = len(given.source.types)
        if isinstance(given.layout, ArrayLayout) and width != self.n_features_in_:
            remedy = " Reshape your data to (1, -1) if it is one row." * given.layout.flat
            raise ShapeError(  # in the words that scikit-learn's tools look for
                f"X has {width} features, but Pipeline is expecting {self.n_features_in_} "
                f"features as input.{remedy}"
            )

    @contextmanager
    def _working(self) -> Iterator[Scratch]:
        parent = Location.of(self.scratch) if self.scratch else None
        with within(self.memory), Scratch(parent) as scratch:
            yield scratch

    def _table_names(self, new: bool) -> list[str]:
        steps = [s for s, *_ in self._fitted().steps if not s.skips_new] if new else self.steps
        return list(dict.fromkeys([*step.tables() for step in steps]))

    def _tables(self, scratch: Scratch, new: bool) -> dict[str, Source]:
        sources = {}
        for name in self._table_names(new):
            with blame(f"table {name!r}"):
                data = (self.tables or {}).get(name, name)
                if isinstance(data, pa.RecordBatchReader):
                    raise JobError("a reader gives its rows only once. Give its read_all().")
                sources[name] = accept(data, scratch, None, self.block_rows).source
        return sources

    def _table_files(self) -> dict[str, Input]:
        given = {name: (self.tables or {}).get(name, name) for name in self._table_names(False)}
        return {
            name: Input.model_validate(data).resolved(Path.cwd())
            for name, data in given.items()
            if isinstance(data, str | os.PathLike | Input)
        }

    def _names_out(self) -> Collection[str]:
        with self._working() as scratch:
            return self._fitted().bound(self._tables(scratch, new=True)).types

    def _repr_html_(self) -> str:
        fitted = self.fitted_.steps if hasattr(self, "fitted_") else []
        is_current = fitted and [each.step for each in fitted] == list(self.steps)
        return steps_fragment(fitted if is_current else [(step, (), None) for step in self.steps])

    def __repr__(self) -> str:
        roles = ("passthrough", "target")
        changed = (f", {n}={getattr(self, n)!r}" for n in roles if getattr(self, n))
        return f"Pipeline({list(self.steps)!r}{''.join(changed)})"


def load(path: str | os.PathLike[str]) -> Pipeline:
    """Read a fitted pipeline from a pipeline.json, or from the results folder that holds one."""
    fitted = Fitted.load(path)
    pipeline = Pipeline(
        [each.step for each in fitted.steps],
        passthrough=fitted.passthrough,
        target=None if fitted.target == TARGET else fitted.target,
        tables=fitted.tables,
    )
    pipeline.fitted_, pipeline.results_ = fitted, {}
    return pipeline


def _outlet(fitted: Fitted, given: InMemory) -> Outlet | None:
    """The way through for one block, unless some step has to look at all its rows first."""
    if len(given.source.parts) > 1:
        return None
    known, signature = _outlets.setdefault(fitted, {}), given.signature
    if signature not in known:
        plan = fitted.plan(given.source, {})
        takes_passes = plan.next_pass(applying=True) is not None
        outlet = None if takes_passes else Outlet.of(plan, given.layout.carries)
        if len(known) >= MOST_OUTLETS:
            return outlet
        known[signature] = outlet
    return known[signature]


@contextmanager
def _settled(given: Given, plan: Plan, scratch: Scratch, applying: bool) -> Iterator[Execution]:
    plan.source = given.cut_for(plan)
    in_memory = all(each.in_memory for each in (plan.source, *plan.tables.values()))
    with connect(threads=in_memory) as runner:
        execution = Execution(plan, runner, scratch)
        execution.settle(applying)
        yield execution
    if applying and not plan.source.in_memory:
        scratch.remove_at_exit()


def _results(execution: Execution) -> dict[str, Any]:
    stages = with_results(execution.plan.stages)
    return {name: _to_pandas(stage.result, execution) for name, stage in stages.items()}


def _to_pandas(result: pa.Table | Source, execution: Execution) -> Any:
    if isinstance(result, Source):
        result.check_room(free_memory() / 2, "memory")  # pandas makes a copy
        parts = execution.drain("result", result, list)
        result = pa.concat_tables(block.table(result.types) for part in parts for block in part)
    return result.to_pandas()
