"""The Python API's pipeline."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa

from dprep.data.source import Source
from dprep.data.types import visible
from dprep.engine.execute import Execution
from dprep.engine.plan import Plan
from dprep.engine.process import free_memory
from dprep.engine.runners import connect
from dprep.engine.stage import Stage, with_results
from dprep.errors import Error, JobError, blame, unknown
from dprep.fitted import Fitted, place
from dprep.frames.given import Given, accept
from dprep.frames.layouts import TARGET, ArrayLayout
from dprep.io.inputs import Input
from dprep.io.scratch import Scratch
from dprep.io.storage import Location
from dprep.parameters import Name, NameList, Parameters
from dprep.scope import Scope
from dprep.step import Step

_PARAMETERS = ("steps", "passthrough", "target", "tables", "block_rows", "scratch")


class _Options(Parameters):
    passthrough: NameList
    target: Name | None


class Pipeline:
    """Steps to fit and apply, on any kind of data. It follows scikit-learn's conventions.

    Data may be a path, a Dask DataFrame or Array, pandas, NumPy, Arrow or a dict, and the same
    kind comes back; a path gives a Dask DataFrame. Paths and Dask collections are computed on the
    active Client, if there is one. The other parameters mean what they do in a job file, and
    `tables` may hold data of any kind.
    """

    fitted_: Fitted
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
    ) -> None:
        self.steps = steps
        self.passthrough = passthrough
        self.target = target
        self.tables = tables
        self.block_rows = block_rows
        self.scratch = scratch

    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn from the data. `y` stands in for a target column."""
        self._fit(X, y, applying=False)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Learn from the data, and return what `dprep run` would write."""
        return self._fit(X, y, applying=True)

    def transform(self, X: Any) -> Any:
        """Apply what was learnt to new data. Steps such as `sample` and `split` are skipped."""
        fitted = self._fitted()
        with self._scratch() as scratch:
            given = accept(X, scratch, None, self.block_rows, fitted.types)
            width = len(given.source.types)
            if isinstance(given.layout, ArrayLayout) and width != self.n_features_in_:
                raise Error(f"X has {width} columns, and {self.n_features_in_} were fitted.")
            plan = fitted.plan(given.source, self._tables(scratch, new=True))
            return self._apply(given, plan, scratch)

    def inverse_transform(self, X: Any) -> Any:
        """Undo the steps that can be undone, in whichever of their columns the data has.

        Fills and dropped rows stay as they are. A step that changed what values mean, and has no
        inverse, is an error. An array must have the columns that `transform` gives.
        """
        names = tuple(self.get_feature_names_out())
        with self._scratch() as scratch:
            inverse, optional = self._fitted().inverse(self._tables(scratch, new=True))
            given = accept(X, scratch, None, self.block_rows, inverse.types, names)
            return self._apply(given, inverse.plan(given.source, {}, optional), scratch)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write what was learnt as JSON, for `dprep.load` and `dprep apply`."""
        self._fitted().save(path)

    def _fit(self, data: Any, y: Any, applying: bool) -> Any:
        for step in self.steps:
            if not isinstance(step, Step):
                raise JobError(f"{step!r} is not a step. Write, for example, dprep.ScaleZScore().")
        options = _Options(passthrough=self.passthrough, target=self.target)
        target = TARGET if options.target is None and y is not None else options.target
        stages = [Stage(step, place(i, step)) for i, step in enumerate(self.steps)]
        with self._scratch() as scratch:
            given = accept(data, scratch, y, self.block_rows)
            scope = Scope(given.source.types, target=target, passthrough=options.passthrough)
            scope.require([*scope.passthrough, *([target] if target else [])])
            plan = Plan(stages, given.source, scope, self._tables(scratch, new=False))
            with _settled(plan, scratch, applying) as execution:
                results = _results(execution)
                output = given.result(execution) if applying else None
        self.fitted_, self.results_ = Fitted.of(plan, scope, self._table_files()), results
        return output

    def _apply(self, given: Given, plan: Plan, scratch: Scratch) -> Any:
        with _settled(plan, scratch, applying=True) as execution:
            if results := _results(execution):
                self.results_ = self.results_ | results
            return given.result(execution)

    def _scratch(self) -> Scratch:
        return Scratch(Location.of(self.scratch) if self.scratch else None)

    def _table_names(self, new: bool) -> list[str]:
        steps = (step for step in self.steps if not (new and step.skips_new))
        return list(dict.fromkeys(name for step in steps for name in step.tables()))

    def _tables(self, scratch: Scratch, new: bool) -> dict[str, Source]:
        sources = {}
        for name in self._table_names(new):
            with blame(f"table {name!r}"):
                data = (self.tables or {}).get(name, name)
                sources[name] = accept(data, scratch, None, self.block_rows).source
        return sources

    def _table_files(self) -> dict[str, Input]:
        given = {name: (self.tables or {}).get(name, name) for name in self._table_names(False)}
        return {
            name: Input.model_validate(data).resolved(Path.cwd())
            for name, data in given.items()
            if isinstance(data, str | os.PathLike | Input)
        }

    def _fitted(self) -> Fitted:
        if not hasattr(self, "fitted_"):
            raise Error("this pipeline is not fitted yet. Call fit first.")
        return self.fitted_

    # What scikit-learn asks of a transformer.

    @property
    def n_features_in_(self) -> int:
        """The number of columns that were fitted."""
        return len(self.feature_names_in_)

    @property
    def feature_names_in_(self) -> Any:
        """The names of the columns that were fitted."""
        return np.array(list(visible(self.fitted_.types)), object)

    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """The names of the columns that `transform` gives."""
        with self._scratch() as scratch:
            names = self._fitted().bound(self._tables(scratch, new=True)).types
        given = (
            {}
            if input_features is None
            else zip(self.feature_names_in_, input_features, strict=True)
        )
        renamed = dict(given)
        return np.array([renamed.get(name, name) for name in names], object)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's parameters and, if `deep`, the steps' as `<step>__<parameter>`."""
        values = {name: getattr(self, name) for name in _PARAMETERS}
        for label, step in zip(self._labels(), self.steps, strict=True) if deep else ():
            values |= {f"{label}__{name}": value for name, value in step}
        return values

    def set_params(self, **values: Any) -> Self:
        """Change parameters, by the names that `get_params` gives."""
        for key, value in values.items():
            label, _, name = key.partition("__")
            if key in _PARAMETERS:
                setattr(self, key, value)
            elif key in (known := self.get_params()):
                steps, at = list(self.steps), self._labels().index(label)
                given = {each: getattr(steps[at], each) for each in steps[at].model_fields_set}
                steps[at] = type(steps[at])(**given | {name: value})
                self.steps = steps
            else:
                raise JobError(unknown("parameter", key, known))
        return self

    def _labels(self) -> list[str]:
        names = [step.step_name() for step in self.steps]
        return [
            name if names.count(name) == 1 else f"{name}-{names[: i + 1].count(name)}"
            for i, name in enumerate(names)
        ]

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags, TransformerTags

        inputs = InputTags(allow_nan=True, categorical=True, string=True)
        return Tags(None, TargetTags(required=False), TransformerTags(), input_tags=inputs)

    def __repr__(self) -> str:
        changed = (f", {n}={getattr(self, n)!r}" for n in _PARAMETERS[1:3] if getattr(self, n))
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


@contextmanager
def _settled(plan: Plan, scratch: Scratch, applying: bool) -> Iterator[Execution]:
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
