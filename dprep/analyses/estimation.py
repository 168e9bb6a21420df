"""Estimation."""

import json
from functools import partial
from typing import Literal

import numpy as np
import pyarrow as pa
from pydantic import Field

from dprep.data.block import Block
from dprep.data.groups import Groups
from dprep.data.types import Ints, Names
from dprep.errors import Error, JobError, counted, unknown
from dprep.families.columnwise import By
from dprep.learnt import per_group_table, refuse_unlearnt
from dprep.parameters import Name
from dprep.registry import register
from dprep.scope import Scope
from dprep.step import Analysis
from dprep.steps.em import MaxIterations, Tolerance
from dprep.summaries.comoments import outer
from dprep.summaries.em import estimate_normal
from dprep.summaries.moments import Moments
from dprep.summaries.sums import Sums
from dprep.summary import Fit

_SUPPORT = {"bernoulli": "0 and 1", "poisson": "whole numbers from 0", "exponential": "0 or more"}


@register
class MLE(Analysis):
    """The maximum-likelihood parameters of a distribution for each column, with standard errors.

    They are `mean` and `std` (divisor n) for normal, `p` for bernoulli, and `rate` for poisson and
    exponential. `se` is from the Fisher information. A value that the distribution cannot give is
    refused. An exponential of nothing but zeros has no rate.
    """

    distribution: Literal["normal", "bernoulli", "poisson", "exponential"] = Field(
        "normal", description="The family to fit."
    )
    by: By = ()

    also_takes = ("boolean",)
    examples = (
        {},
        {"distribution": "bernoulli", "columns": ["sunny"], "by": "city"},
        {"distribution": "poisson", "columns": ["visits"]},
    )

    def select(self, scope: Scope) -> Names:
        if self.distribution == "bernoulli":
            return scope.select(self.columns, ("numeric", "boolean"), self.key_columns())
        return super().select(scope)

    def fit(self, scope: Scope) -> Fit[pa.Table]:
        names, moments = scope.columns, Moments(scope.columns, by=self.by)
        if self.distribution == "normal":
            found = yield moments
        else:
            found, (wrong,) = yield moments, Sums(names, of_block=partial(self._impossible, names))
            if wrong.any():
                raise Error(
                    f"column {names[wrong.argmax()]!r} has {counted(wrong.max(), 'value')} that "
                    f"{self.distribution} cannot give: it takes {_SUPPORT[self.distribution]}. "
                    "Leave the column out, or choose another distribution."
                )
        if isinstance(self.columns, tuple):
            refuse_unlearnt([names[j] for j in np.flatnonzero(found.count[-1] == 0)])
        mean, std, rate = found.mean, found.std(), 1 / np.where(found.mean, found.mean, np.nan)
        # Each parameter, and its standard error times the root of n.
        parameters = {
            "normal": {"mean": (mean, std), "std": (std, std / np.sqrt(2))},
            "bernoulli": {"p": (mean, std)},
            "poisson": {"rate": (mean, np.sqrt(abs(mean)))},
            "exponential": {"rate": (rate, rate)},
        }[self.distribution]
        value, spread = np.stack(list(parameters.values()), axis=-1)[:, : len(found.groups)]
        se = spread / np.sqrt(found.count[: len(found.groups), :, None])
        labels = {
            "column": [name for name in names for _ in parameters],
            "parameter": list(parameters) * len(names),
        }
        return per_group_table(found.groups, labels, {"value": value, "se": se})

    def _impossible(self, names: Names, block: Block, groups: Groups) -> Ints:
        counts = np.zeros((1, len(names)), np.int64)
        for j, x in enumerate(block[name].present() for name in names):
            wrong = x < 0 if self.distribution == "exponential" else x != abs(np.floor(x))
            counts[0, j] = np.count_nonzero(wrong | (x > 1) & (self.distribution == "bernoulli"))
        return counts


@register
class EM(Analysis):
    """The maximum-likelihood mean and covariance (divisor n) of columns with gaps.

    `loglik` is that of the observed cells in the columns that are not constant.
    """

    by: By = ()
    start: dict[Name, float] = Field({}, description="Means to start from. Default: as observed.")
    tolerance: Tolerance = 1e-10
    max_iterations: MaxIterations = 1000
    iterations: int | None = Field(None, ge=0, description="Take exactly so many plain steps.")

    examples = ({}, {"columns": ["temp", "wind"], "start": {"temp": 0}, "iterations": 3})

    def fit(self, scope: Scope) -> Fit[pa.Table]:
        names = scope.columns
        for name in self.start.keys() - names:
            raise JobError("start: " + unknown("selected column", name, names))
        groups, model, observed, changes, expect = yield from estimate_normal(
            names, self.by, self.tolerance, self.max_iterations, self.start, self.iterations
        )
        if isinstance(self.columns, tuple):
            refuse_unlearnt([names[j] for j in np.flatnonzero(~observed.any(axis=0))])
        likelihood = model.log_likelihood((yield from expect(model)))
        known, width = np.where(observed, 1.0, np.nan), len(names)
        covariance = (model.covariance * outer(known, known)).reshape(-1, width**2)
        labels = {
            "parameter": ["mean"] * width + ["covariance"] * width**2 + ["loglik"],
            "column": [*names, *(name for name in names for _ in names), None],
            "other": [*[None] * width, *names * width, None],
        }
        values = np.hstack([model.mean * known, covariance, likelihood[:, None]])
        table = per_group_table(groups, labels, {"value": values})
        return table.replace_schema_metadata({"changes": json.dumps(changes)})  # for the report
