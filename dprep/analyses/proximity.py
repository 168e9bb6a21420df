"""Proximity."""

from dataclasses import replace
from functools import partial

import pyarrow as pa
from pydantic import Field

from dprep.data.source import Source
from dprep.data.types import Names, plain
from dprep.errors import blame
from dprep.movement import Collect, Elsewhere
from dprep.pairs import Metric, Pairs, Points
from dprep.parameters import Name
from dprep.registry import register
from dprep.scope import Scope
from dprep.step import Analysis
from dprep.summary import Fit


@register
class Distances(Analysis):
    """The distance between each two rows, once, or from each row to each row of another table.

    Columns in which either row has a gap are left out, and the sum is scaled up to all columns,
    as in R's `dist`. Two rows that share no column have no distance.
    """

    metric: Metric = Field("euclidean", description="How to measure.")
    id: Name | None = Field(None, description="The column that names rows. Default: positions.")
    reference: str | None = Field(None, description="Another table, which is taken as it is.")
    max_distance: float | None = Field(None, ge=0, description="List only pairs this close.")

    examples = ({"columns": ["temp", "wind"], "id": "id", "max_distance": 1.5},)

    def key_columns(self) -> Names:
        return () if self.id is None else (self.id,)

    def tables(self) -> Names:
        return () if self.reference is None else (self.reference,)

    def fit(self, scope: Scope) -> Fit[Source]:
        points = Collect(
            scope.columns + self.key_columns(), partial(Points.of, scope.columns, self.id)
        )
        if self.reference is None:
            other = scope
            left = right = yield points
        else:
            other = replace(scope, types=scope.tables[self.reference], pending=())
            with blame("reference"):
                other.require(scope.columns, self.takes)
                other.require(self.key_columns())
            left, right = yield points, Elsewhere(self.reference, points)
        ids = [plain(side.types[self.id]) if self.id else pa.int64() for side in (scope, other)]
        pairs = Pairs(self.metric, right, self.reference is None, self.max_distance)
        return pairs.source(left, (ids[0], ids[1]))
