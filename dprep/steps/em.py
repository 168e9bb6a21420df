"""Missing values: from a multivariate normal."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
from pydantic import Field

from dprep.data.block import Block
from dprep.data.groups import Keys
from dprep.data.types import Flags, Floats, Names
from dprep.errors import counted
from dprep.families.columnwise import By, ColumnStep, Seed
from dprep.kernels import draws
from dprep.learnt import Learnt, per_group_table
from dprep.registry import register
from dprep.scope import Scope
from dprep.summaries.counts import Ranking, rank_rows
from dprep.summaries.em import estimate_normal
from dprep.summaries.moments import refuse_infinite
from dprep.summaries.normal import Normal
from dprep.summary import Fit, together

Tolerance = Annotated[
    float, Field(gt=0, description="Stop once no parameter moves by more standard deviations.")
]
MaxIterations = Annotated[int, Field(ge=1, description="Fail after this many.")]


@dataclass(frozen=True, eq=False)
class NormalModel(Learnt):
    """A normal for each group. With `by`, one more at the end is for all rows together."""

    groups: Keys
    mean: Floats
    covariance: Floats
    observed: Flags
    changes: list[float]

    @cached_property
    def normal(self) -> Normal:
        """The model, which keeps its precision matrices once they are worked out."""
        return Normal(self.mean, self.covariance)

    def unlearnt(self) -> list[int]:
        return np.flatnonzero(~self.observed[-1]).tolist()

    def notes(self, columns: Names) -> list[str]:
        return [f"converged in {counted(len(self.changes), 'iteration')}"]

    def table(self, columns: Names) -> pa.Table:
        values = {"mean": self.mean, "std": self.normal.std}
        values = {name: np.where(self.observed, each, np.nan) for name, each in values.items()}
        return per_group_table(self.groups, {"column": columns}, values, overall=True)


@register
class ImputeEM(ColumnStep):
    """Fill each gap with its expectation given the rest of its row.

    The model is the maximum-likelihood multivariate normal, found by EM. Constant and collinear
    columns are fine.
    """

    by: By = ()
    draw: bool = Field(False, description="Add the conditional noise, which keeps the variance.")
    seed: Seed = 0
    tolerance: Tolerance = 1e-10
    max_iterations: MaxIterations = 1000

    keeps_units = True
    examples = ({}, {"columns": ["temp", "wind"], "by": "label", "draw": True, "suffix": "_em"})

    def completes(self, name: str, scope: Scope) -> bool:
        return True

    def sources(self, name: str, scope: Scope) -> Names:
        return scope.columns + self.by

    def fit(self, scope: Scope) -> Fit[NormalModel]:
        limits = self.tolerance, self.max_iterations
        levels = dict.fromkeys([self.by, ()])
        fits = yield from together(*(estimate_normal(scope.columns, by, *limits) for by in levels))
        return NormalModel(
            fits[0].groups,
            np.concatenate([fit.model.mean for fit in fits]),
            np.concatenate([fit.model.covariance for fit in fits]),
            np.concatenate([fit.observed for fit in fits]),
            max((fit.changes for fit in fits), key=len),
        )

    def prepare(self, scope: Scope, learnt: NormalModel) -> Fit[tuple[NormalModel, Ranking | None]]:
        return learnt, (yield from rank_rows()) if self.draw else None

    def apply(
        self, block: Block, scope: Scope, prepared: tuple[NormalModel, Ranking | None]
    ) -> Block:
        model, ranking = prepared
        x, codes = block.matrix(scope.columns), model.groups.locate(block)
        if np.isinf(x).any():
            refuse_infinite(scope.columns, (np.isinf(x) & np.isnan(x).any(axis=0)).sum(axis=1))
        noise = np.empty(0)
        if ranking:
            row, column = np.nonzero(np.isnan(x).T)
            streams = draws.stream_keys(self.seed, "impute_em", len(x))
            noise = draws.normals(streams, column, ranking.of(block)[1][row])
        overall = None if model.observed[:-1].all() else x.copy()
        model.normal.fill(x, codes, noise)
        if overall is not None:  # for the columns in which a group had no value
            model.normal.fill(overall, np.full_like(codes, len(model.groups)), noise)
            x = np.where(model.observed[codes].T, x, overall)
        idle = model.unlearnt()
        results: dict[str, Any] = {
            self.output_name(name): block[name] if j in idle else self.finished(x[j], name, scope)
            for j, name in enumerate(scope.columns)
        }
        return block.write(results)
