"""Regression."""

from typing import Literal, Self

import numpy as np
import pyarrow as pa
from pydantic import Field, model_validator

from dprep.data import arrays
from dprep.data.types import Names
from dprep.families.columnwise import By, Seed
from dprep.learnt import per_group_table
from dprep.parameters import Name
from dprep.registry import register
from dprep.scope import Scope
from dprep.step import Analysis, SupervisedStep
from dprep.steps.splitting import Folds
from dprep.summaries import validation
from dprep.summaries.least_squares import solve
from dprep.summaries.regression import RFactors
from dprep.summary import Fit


class LinearAnalysis(SupervisedStep, Analysis):
    """An analysis of the regression of `target` on the selected columns."""

    degree: int = Field(1, ge=1, le=20, description="The highest power of each column.")
    ridge: float = Field(0, ge=0, description="The weight of the squared coefficients.")

    also_takes = ("boolean",)
    target_kinds = ("numeric", "boolean")


@register
class Regression(LinearAnalysis):
    """Least-squares coefficients and their standard errors, by QR, from the rows with no gap.

    The terms are the intercept, then the powers of each column in turn; booleans, which are
    taken when asked for, count as 0 and 1.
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
        factors = yield RFactors(scope.columns, self.target_in(scope), self.degree, by=self.by)
        solution = solve(factors, self.ridge)
        solution.refuse_collinear()
        known = np.where(solution.collinear.any(axis=1, keepdims=True), np.nan, 1)
        values = {"coefficient": solution.model.coefficients, "se": solution.standard_errors()}
        values = {name: (each * known)[: len(factors.groups)] for name, each in values.items()}
        return per_group_table(factors.groups, {"term": solution.model.terms}, values)


@register
class CrossValidate(LinearAnalysis):
    """How well `regression` predicts rows that it was not fitted to.

    `kfold` gives a row for each fold. It deals all rows as the `folds` step does, then leaves out
    those with a gap; for strata or groups, run that step first and name its column in `fold`.
    `out_of_bag` gives a row for each bootstrap resample, tested on the rows that it did not draw.
    `leave_one_out` gives one row, with no fold, and refits nothing.

    `r2` is scikit-learn's, about the mean of the rows tested, and missing if they are all equal.
    A term that only the rows held out could settle is left out of that fit.
    """

    method: Literal["kfold", "leave_one_out", "out_of_bag"] = Field(
        "kfold", description="Which rows to hold out."
    )
    k: int = Field(5, ge=2, le=100_000, description="For kfold: the number of folds.")
    shuffle: bool = Field(True, description="For kfold: if false, cut in row order.")
    fold: Name | None = Field(None, description="For kfold: a column that gives each row's fold.")
    resamples: int = Field(100, ge=1, le=10_000, description="For out_of_bag: how many to draw.")
    seed: Seed = 0

    examples = (
        {"target": "humid", "k": 10, "seed": 7},
        {"target": "humid", "fold": "sensor", "ridge": 1},
        {"target": "humid", "columns": ["temp"], "degree": 2, "method": "leave_one_out"},
        {"target": "humid", "method": "out_of_bag", "resamples": 20},
    )

    @model_validator(mode="after")
    def _all_have_an_effect(self) -> Self:
        used = {"kfold": ("fold",) if self.fold else ("k", "shuffle"), "out_of_bag": ("resamples",)}
        for name in ("k", "shuffle", "fold", "resamples"):
            changed = getattr(self, name) != type(self).model_fields[name].default
            if changed and name not in used.get(self.method, ()):
                cause = "fold" if self.method == "kfold" and self.fold else f"method {self.method}"
                raise ValueError(f"{name} has no effect with {cause}. Leave it out")
        return self

    @property
    def passes(self) -> int:  # type: ignore[override]
        """Leverages need the fit first."""
        return 2 if self.method == "leave_one_out" else 1

    def key_columns(self) -> Names:
        return super().key_columns() + (() if self.fold is None else (self.fold,))

    def fit(self, scope: Scope) -> Fit[pa.Table]:
        by = () if self.fold is None else (self.fold,)
        summary = RFactors(scope.columns, self.target_in(scope), self.degree, by=by)
        if self.method == "leave_one_out":
            errors = yield from validation.leave_one_out(summary, self.ridge)
        elif self.method == "out_of_bag":
            errors = yield from validation.out_of_bag(
                summary, self.ridge, self.resamples, self.seed
            )
        else:
            dealing = Folds(k=self.k, shuffle=self.shuffle, seed=self.seed)
            folds = None if by else (yield from dealing.prepare(scope, None))
            errors = yield from validation.k_fold(summary, self.ridge, folds, self.k)
        mse = errors.squares / np.where(errors.rows > 0, errors.rows, np.nan)
        return arrays.table(
            {
                "fold": errors.folds.values[0] if errors.folds.names else pa.nulls(1, pa.int64()),
                "rows": errors.rows.astype(np.int64),
                "mse": mse,
                "rmse": np.sqrt(mse),
                "r2": 1 - errors.squares / np.where(errors.spread > 0, errors.spread, np.nan),
            }
        )
