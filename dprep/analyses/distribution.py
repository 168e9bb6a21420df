"""Distributions."""

from typing import Annotated, Any

import numpy as np
import pyarrow as pa
from pydantic import BeforeValidator, Field

from dprep.columnwise import By
from dprep.learnt import per_group_table
from dprep.registry import register
from dprep.scope import Scope
from dprep.step import Analysis
from dprep.summaries.quantiles import quantiles
from dprep.summary import Fit


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, int | float) else value


Shares = Annotated[
    tuple[Annotated[float, Field(ge=0, le=1)], ...],
    BeforeValidator(_listed, json_schema_input_type=float | list[float]),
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
