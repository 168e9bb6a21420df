"""Regression."""

from typing import ClassVar

import numpy as np
import pyarrow as pa
from pydantic import Field

from dprep.columnwise import By
from dprep.data.types import Kind, Names
from dprep.errors import JobError
from dprep.learnt import per_group_table
from dprep.parameters import Name
from dprep.registry import register
from dprep.scope import Scope
from dprep.step import Analysis
from dprep.summaries.least_squares import solve
from dprep.summaries.regression import RFactors
from dprep.summary import Fit


class LinearAnalysis(Analysis):
    """An analysis of the regression of `target` on the selected columns."""

    target: Name | None = Field(None, description="The column to predict. Default: the job's.")
    degree: int = Field(1, ge=1, le=20, description="The highest power of each column.")
    ridge: float = Field(0, ge=0, description="The weight of the squared coefficients.")

    takes: ClassVar[tuple[Kind, ...]] = ("numeric", "boolean")

    def key_columns(self) -> Names:
        return super().key_columns() + (() if self.target is None else (self.target,))

    def response(self, scope: Scope) -> str:
        """The column to predict."""
        if (target := self.target or scope.target) is None:
            raise JobError("there is no target. Name the column to predict, as in target: price.")
        return target

    def select(self, scope: Scope) -> Names:
        target = self.response(scope)
        scope.require([target], self.takes)
        if target in (columns := super().select(scope)):
            raise JobError(f"column {target!r} is the target. Leave it out of columns.")
        return columns


@register
class Regression(LinearAnalysis):
    """Least-squares coefficients and their standard errors, by QR, from the rows with no gap.

    The terms are the intercept, then the powers of each column in turn; booleans count as 0 and 1.
    A term that earlier ones determine, to within 1e-7 of its spread or the rounding of its type,
    is refused by name. With `by`, a group in which that happens has missing coefficients.

    `ridge` is scikit-learn's alpha: it spares the intercept, scales no column, and takes collinear
    columns. `se` is then the spread of the shrunken coefficient, and says nothing of its bias.
    """

    by: By = ()

    examples = (
        {"target": "humid", "columns": ["temp", "wind"]},
        {"target": "humid", "columns": ["temp"], "degree": 3, "ridge": 0.5, "by": "city"},
    )

    def fit(self, scope: Scope) -> Fit[pa.Table]:
        factors = yield RFactors(scope.columns, self.response(scope), self.degree, by=self.by)
        solution = solve(factors, self.ridge)
        solution.refuse_collinear()
        known = np.where(solution.collinear.any(axis=1, keepdims=True), np.nan, 1)
        values = {"coefficient": solution.model.coefficients, "se": solution.standard_errors()}
        values = {name: (each * known)[: len(factors.groups)] for name, each in values.items()}
        return per_group_table(factors.groups, {"term": solution.model.terms}, values)
