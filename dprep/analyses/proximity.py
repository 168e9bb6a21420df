"""Proximity."""

from functools import partial
from typing import Any, Self

import pyarrow as pa
from pydantic import Field, model_validator

from dprep.data.source import Source
from dprep.data.types import Names, plain
from dprep.families.pairs import tree
from dprep.families.pairs.listing import Neighborhoods, Pairs, Rows
from dprep.families.pairs.measuring import Measuring
from dprep.families.rebuilding import elsewhere, set_aside
from dprep.movement import Collect, Elsewhere
from dprep.parameters import Name
from dprep.registry import register
from dprep.scope import Scope
from dprep.summary import Fit, together


class PairAnalysis(Measuring):
    """Lists pairs of rows."""

    id: Name | None = Field(None, description="The column that names rows. Default: positions.")
    max_distance: float | None = Field(
        None,
        description="List only pairs this close; a distance even with similarity.",
    )

    @model_validator(mode="after")
    def _can_be_reached(self) -> Self:
        if (self.max_distance or 0) < 0 and self.metric != "dot":
            raise ValueError(f"max_distance should be 0 or more, not {self.max_distance}")
        return self

    def key_columns(self) -> Names:
        return () if self.id is None else (self.id,)

    def listing(self, scope: Scope, kind: Any, **more: Any) -> Fit[Source]:
        """Set both tables aside as points, for a `kind` of list to be made from them."""
        encoding, measure = yield from self.learn(scope)
        is_local = kind is Neighborhoods or self.max_distance is not None
        norm = measure.metric.norm if is_local and len(scope.columns) <= tree.MOST_COLUMNS else None
        pack = partial(Rows.of, encoding, self.id, kind is Neighborhoods, norm)
        request = Collect(scope.columns + self.key_columns(), pack)
        types = scope.types, self.other(scope).types
        if norm:
            most = tree.most_points(len(scope.columns))
            here, there = (set_aside({n: each[n] for n in request.reads}, most) for each in types)
            joined = yield from together(here, *(elsewhere(each, there) for each in self.tables()))
            sides = yield tuple(Elsewhere(each, request) for each in joined)
        else:
            sides = yield from self.on_both(request)
        ids = [plain(side[self.id]) if self.id else pa.int64() for side in types]
        pairs = kind(measure, sides[0], sides[-1], len(sides) == 1, self.max_distance, **more)
        source: Source = pairs.source(*ids)
        return source


@register
class Distances(PairAnalysis):
    """The distance between each two rows, once, or from each row to each row of another table.

    | Metric | Distance | Similarity |
    |---|---|---|
    | `euclidean`, `manhattan`, `minkowski` | the p-th root of the sum of differences to the p | |
    | `chebyshev`, `min` | the greatest and the least difference | |
    | `mahalanobis` | euclidean, once the covariance (n - 1) is divided out | |
    | `cosine`, `correlation` | 1 - similarity | the rows' cosine; their Pearson's r |
    | `dot` | minus the similarity | the sum of products |
    | `tanimoto` | 1 - similarity | xy / (xx + yy - xy) |
    | `hamming` | the number of columns that differ | |
    | `matching` | the share of columns that differ | 1 - distance |
    | `jaccard` | that share, among the columns where either is not 0 | 1 - distance |
    | `gower` | the mean of difference / range, or for categories of 0 or 1 | 1 - distance |

    By default `hamming`, `matching` and `gower` take numbers, booleans, categories and times;
    `jaccard` and `tanimoto` numbers and booleans; and the others numbers, or booleans if there are
    none. These last also take booleans (0, 1) and ordinal columns ((rank - 1) / (M - 1)) by name.
    `gower` is R's `daisy`: an ordinal column counts by its ranks. Ranges and covariance come from
    both tables together, as in SciPy's `cdist`; constant and collinear columns add nothing to
    `mahalanobis`.

    Columns in which either row has a gap are left out, and sums and counts are scaled up to all
    columns, as in R's `dist`. Two rows that share no column have no distance, nor for
    `mahalanobis` has a row with any gap. For `cosine`, `tanimoto` and `jaccard` a row of zeros is
    at 0 from another and at 1 from the rest, and for `correlation` so is a constant row.

    A list that would not fit on the disk, or from Python in memory, is refused before it is begun.
    """

    examples = (
        {"columns": ["temp", "wind"], "id": "id", "max_distance": 1.5},
        {"metric": "gower", "asymmetric": ["sunny"], "similarity": True, "max_distance": 0.2},
    )

    def fit(self, scope: Scope) -> Fit[Source]:
        return self.listing(scope, Pairs)


@register
class Neighbors(PairAnalysis):
    """Each row's k nearest among the other rows, or among those of another table.

    The search is exact, and neither table need fit in memory. Of equally near rows the earliest
    comes first. A row has fewer than k neighbours if fewer have a distance from it, or one within
    `max_distance`. Metrics, gaps and zero vectors are as in `distances`. Time grows with the square
    of the rows, but far more slowly for `euclidean`, `manhattan`, `chebyshev` and `mahalanobis` in
    up to 6 columns with few gaps and ties.
    """

    k: int = Field(5, ge=1, description="How many neighbours.")

    examples = (
        {"k": 3, "columns": ["temp", "wind", "humid"], "id": "id"},
        {"metric": "gower", "ordinal": {"label": ["cool", "warm"]}},
    )

    def fit(self, scope: Scope) -> Fit[Source]:
        return self.listing(scope, Neighborhoods, k=self.k)
