"""Distributions."""

from typing import Annotated

import numpy as np
import pyarrow as pa
from pydantic import BeforeValidator, Field

from dprep.data import arrays
from dprep.families.columnwise import By
from dprep.learnt import per_group_table
from dprep.parameters import as_list
from dprep.registry import register
from dprep.scope import Scope
from dprep.step import Analysis
from dprep.summaries.histogram import even_edges, histogram
from dprep.summaries.moments import Moments
from dprep.summaries.quantiles import quantiles
from dprep.summary import Fit

Shares = Annotated[
    tuple[Annotated[float, Field(ge=0, le=1)], ...],
    BeforeValidator(as_list, json_schema_input_type=float | list[float]),
]


@register
class Quantiles(Analysis):
    """Exact quantiles of each column, interpolated linearly as NumPy's are."""

    q: Shares = Field((0.25, 0.5, 0.75), min_length=1, description="Shares from 0 to 1.")
    by: By = ()

    passes = 2
    examples = ({}, {"columns": ["temp", "wind"], "q": [0.01, 0.99], "by": "city"})

    def fit(self, scope: Scope) -> Fit[pa.Table]:
        found = yield from quantiles(
            scope.columns, self.q, self.by, overall=False, allow_infinite=True
        )
        labels = {
            "column": [name for name in scope.columns for _ in self.q],
            "q": np.tile(self.q, len(scope.columns)),
        }
        return per_group_table(found.groups, labels, {"value": found.values})


@register
class Histogram(Analysis):
    """Counts in bins of equal width between each column's least and greatest value.

    Bins are closed on the right, and the first on the left too. Each group has its own bins. A
    constant column has one bin, and an empty one has none.
    """

    bins: int = Field(10, ge=1, le=100_000, description="The number of bins.")
    by: By = ()

    passes = 2
    examples = ({}, {"columns": ["temp"], "bins": 4, "by": "city"})

    def fit(self, scope: Scope) -> Fit[pa.Table]:
        moments = yield Moments(scope.columns, by=self.by)
        groups = moments.groups
        low, high = moments.min[: len(groups)], moments.max[: len(groups)]
        inner = even_edges(low, high, self.bins)
        counts = (yield from histogram(scope.columns, groups, inner)).rows.astype(np.int64)
        edges = np.concatenate([low[..., None], inner, high[..., None]], axis=2)
        labels = {"column": [name for name in scope.columns for _ in range(self.bins)]}
        values = {"low": edges[..., :-1], "high": edges[..., 1:], "count": counts}
        real = (edges[..., :-1] < edges[..., 1:]) | (counts > 0)
        return per_group_table(groups, labels, values).filter(arrays.from_numpy(real.ravel()))
