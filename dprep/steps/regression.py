"""Filling and smoothing by regression."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import Field

from dprep.data.block import Block
from dprep.data.types import Flags, Floats, Names
from dprep.errors import listed
from dprep.families.columnwise import By, ColumnStep
from dprep.learnt import Learnt, per_group_table
from dprep.parameters import NameList
from dprep.registry import register
from dprep.scope import Effect, Scope
from dprep.summaries.least_squares import LinearModel, solve
from dprep.summaries.moments import refuse_infinite
from dprep.summaries.regression import RFactors
from dprep.summary import Fit


@dataclass(frozen=True, eq=False)
class Regressions(Learnt):
    """A model for each column, and the terms that some of them leave out."""

    models: list[LinearModel]
    collinear: list[str]

    def unlearnt(self) -> list[int]:
        return [j for j, model in enumerate(self.models) if np.isnan(model.weights[-1, 0])]

    def notes(self, columns: Names) -> list[str]:
        note = f"left out, as constant or collinear: {listed(self.collinear)}"
        return [note] if self.collinear else []

    def table(self, columns: Names) -> pa.Table:
        first = self.models[0]
        labels = {
            "column": [name for name in columns for _ in first.terms],
            "term": first.terms * len(columns),
        }
        values = {"coefficient": np.hstack([model.coefficients for model in self.models])}
        return per_group_table(first.groups, labels, values, overall=True)


class RegressionStep(ColumnStep):
    """Fits each column to the predictors, and replaces some of its values by the fitted ones."""

    predictors: NameList = Field(min_length=1, description="The columns to predict from.")
    degree: int = Field(1, ge=1, le=20, description="The highest power of each predictor.")
    by: By = ()

    keeps_units = True

    def replaced(self, x: Floats) -> Flags:
        """Which values give way to fitted ones."""
        raise NotImplementedError

    def key_columns(self) -> Names:
        return tuple(dict.fromkeys(self.predictors + self.by))

    def effect(self, scope: Scope, learnt: Any) -> Effect:
        scope.require(self.predictors, ("numeric", "boolean"))
        return super().effect(scope, learnt)

    def fit(self, scope: Scope) -> Fit[Regressions]:
        asked = (RFactors(self.predictors, name, self.degree, by=self.by) for name in scope.columns)
        solutions = [solve(factors) for factors in (yield tuple(asked))]
        terms = np.array(solutions[0].model.terms)
        lost = np.array([each.collinear[-1] & (each.factors.rows[-1] > 0) for each in solutions])
        return Regressions([each.model for each in solutions], terms[lost.any(axis=0)].tolist())

    def apply(self, block: Block, scope: Scope, prepared: Regressions) -> Block:
        results: dict[str, Any] = {}
        idle, keys = prepared.unlearnt(), block.only(self.key_columns())
        for j, name in block.among(scope.columns):
            if j in idle:
                results[self.output_name(name)] = block[name]
                continue
            x = block.floats(name).copy()
            at = np.flatnonzero(self.replaced(x))
            fitted = prepared.models[j].predict(rows := keys.take(at))
            if (unknown := ~np.isfinite(fitted)).any():
                given = rows.filter(unknown).matrix(self.predictors)
                complete = ~np.isnan(given).any(axis=0)
                refuse_infinite(self.predictors, np.isinf(given[:, complete]).sum(axis=1))
                block.tally["missing_predictors"] += int(unknown.sum())
            x[at[~unknown]] = fitted[~unknown]
            results[self.output_name(name)] = self.finished(x, name, scope)
        return block.write(results)


@register
class ImputeRegression(RegressionStep):
    """Fill each gap with its least-squares prediction from other columns.

    Each column has its own model: an intercept and the powers of each predictor, fitted on the
    rows that have the column and all predictors. Terms that earlier ones determine are left out,
    as in R's lm. A gap stays where a predictor is missing too, which the run counts; `impute_em`
    fills those.
    """

    examples = (
        {"predictors": ["temp"]},
        {"columns": ["humid"], "predictors": ["temp", "visits"], "degree": 2, "by": "city"},
    )

    def replaced(self, x: Floats) -> Flags:
        return np.isnan(x)


@register
class SmoothRegression(RegressionStep):
    """Replace each value by its least-squares prediction from other columns.

    The models are those of `impute_regression`. Gaps stay gaps. A value stays as it is where a
    predictor is missing, which the run counts.
    """

    examples = ({"columns": ["humid", "wind"], "predictors": ["temp"], "suffix": "_fit"},)

    def completes(self, name: str, scope: Scope) -> bool:
        return name in scope.complete

    def replaced(self, x: Floats) -> Flags:
        return ~np.isnan(x)
