"""Estimation."""

import numpy as np
import pyarrow as pa
from pydantic import Field

from dprep.columnwise import By
from dprep.errors import JobError, unknown
from dprep.learnt import per_group_table, refuse_unlearnt
from dprep.parameters import Name
from dprep.registry import register
from dprep.scope import Scope
from dprep.step import Analysis
from dprep.steps.em import MaxIterations, Tolerance
from dprep.summaries.comoments import outer
from dprep.summaries.em import estimate_normal
from dprep.summary import Fit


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
        groups, model, observed, _, expect = yield from estimate_normal(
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
        return per_group_table(groups, labels, {"value": values})
