"""Missing values: from the nearest rows."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
import pyarrow as pa
from pydantic import Field

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.budget import budget
from dprep.data.types import Floats, Ints, Names
from dprep.errors import Error, counted, sized
from dprep.families.columnwise import ColumnStep
from dprep.families.pairs.encoding import Encoding
from dprep.families.pairs.metrics import Measure
from dprep.families.pairs.points import Points
from dprep.families.pairs.search import NOBODY, Candidates, most_queries, search
from dprep.learnt import Learnt
from dprep.movement import Collect, Exchange, Side
from dprep.registry import register
from dprep.scope import Scope
from dprep.summaries.counts import Counts
from dprep.summaries.moments import Moments
from dprep.summary import Fit

FEW_DONORS = 5000
"""With more, a block is too much work for one task, and its rows are dealt out to several."""


@dataclass(frozen=True, eq=False)
class Donors(Learnt):
    """The fitted rows that have any value, and each column's mean."""

    donors: pa.Table
    mean: Floats

    @cached_property
    def candidates(self) -> tuple[Candidates, Ints]:
        """The rows to search among, and where each row is among them."""
        found = Candidates.shuffled(Block.of(self.donors).matrix(self.donors.column_names))
        return found, np.argsort(found.numbers)

    def __reduce__(self) -> tuple[Any, ...]:
        return Donors, (self.donors, self.mean)

    def unlearnt(self) -> list[int]:
        return np.flatnonzero(np.isnan(self.mean)).tolist()

    def notes(self, columns: Names) -> list[str]:
        return [f"keeps {counted(len(self.donors), 'row')} of the data, as donors"]

    def table(self, columns: Names) -> pa.Table:
        counts = np.array([len(each) - each.null_count for each in self.donors.columns])
        return arrays.table({"column": columns, "donors": counts, "mean": self.mean})


@register
class ImputeKNN(ColumnStep):
    """Fill each gap with the mean of the k nearest rows that have a value there.

    It follows scikit-learn's `KNNImputer`: distances are Euclidean over the selected columns that
    both rows have, so scale those first, and a row that shares no column with any donor gets the
    column's mean. Of equally near donors the earliest is taken.

    The fitted rows are the donors. They are saved as `donors-<hash>.parquet` beside pipeline.json,
    so whoever gets the pipeline gets these columns of the data. By default they may take up to
    134 MB, which is 1.4 million rows of 12 columns; time grows with the gaps times the donors. With
    over 5,000 donors the search is a pass of its own, which `transform` makes when it is called.
    """

    k: int = Field(5, ge=1, description="How many donors.")
    weights: Literal["uniform", "distance"] = Field(
        "uniform", description="Whether donors count alike, or by one over their distance."
    )

    keeps_units = True
    examples = ({}, {"columns": ["temp", "wind"], "k": 3, "weights": "distance", "suffix": "_knn"})

    def completes(self, name: str, scope: Scope) -> bool:
        return True

    def sources(self, name: str, scope: Scope) -> Names:
        return scope.columns

    def fit(self, scope: Scope) -> Fit[Donors]:
        columns = scope.columns
        moments, blocks = yield Moments(columns), Collect(columns, Encoding(columns))
        rows = sum(block.rows for block in blocks)
        if (size := 8 * rows * len(columns)) > (most := budget().state_bytes // 2):  # held twice
            raise Error(
                f"{rows:,} donor rows need {sized(size)} of memory, and the limit is "
                f"{sized(most)}. Fit on a sample and apply that pipeline to all rows, or "
                "use impute_em."
            )
        x = np.hstack([np.empty((len(columns), 0)), *(block.stored.load() for block in blocks)])
        x = x.compress(~np.isnan(x).all(axis=0), axis=1)
        return Donors(arrays.table(dict(zip(columns, x, strict=True))), moments.mean[0])

    def prepare(
        self, scope: Scope, learnt: Donors | None
    ) -> Fit[tuple[Donors | None, Side[Block] | None]]:
        if learnt is None or len(learnt.donors) <= FEW_DONORS:
            return learnt, None
        rows = int((yield Counts()).rows[0])
        size = 8 * rows * len(scope.columns)
        buckets = max(min(rows // 8192, 256), size // budget().bucket_bytes, 1)
        scatter = partial(_deal, scope.columns, buckets)
        work = partial(self._fill_bucket, scope.columns, learnt)
        return learnt, (yield Exchange(scope.columns, buckets, scatter, work, "side"))

    def apply(
        self, block: Block, scope: Scope, prepared: tuple[Donors, Side[Block] | None]
    ) -> Block:
        (learnt, side), x = prepared, Encoding(scope.columns)(block)
        if side is None:
            self._fill(x, learnt)
        elif (gappy := np.isnan(x).any(axis=0)).any():
            x[:, gappy] = side.of(block).matrix(scope.columns)
        idle = learnt.unlearnt()
        results: dict[str, Any] = {
            self.output_name(name): block[name] if j in idle else self.finished(x[j], name, scope)
            for j, name in enumerate(scope.columns)
        }
        return block.write(results)

    def _fill_bucket(self, columns: Names, learnt: Donors, number: int, rows: Block) -> Block:
        self._fill(x := Encoding(columns)(rows), learnt)
        return rows.write(dict(zip(columns, x, strict=True)))

    def _fill(self, x: Floats, learnt: Donors) -> None:
        """Fill (columns, rows) `x` in place. Each gap is a query, since its donors are its own."""
        gaps = np.isnan(x)
        column, row = np.nonzero(gaps & ~gaps.all(axis=0) & ~np.isnan(learnt.mean)[:, None])
        fills, k = np.empty(len(row)), min(self.k, len(learnt.donors))
        for start in range(0, len(row), size := most_queries(k, len(x))):
            at = slice(start, start + size)
            fills[at] = self._from_donors(Points(x[:, row[at]]), column[at], learnt, k)
        np.copyto(x, learnt.mean[:, None], where=gaps)
        x[column, row] = fills

    def _from_donors(self, queries: Points, column: Ints, learnt: Donors, k: int) -> Floats:
        candidates, places = learnt.candidates
        distances, rows = search(Measure(), queries, [candidates], k, having=column)
        found = rows != NOBODY
        values = candidates.values[column[:, None], places[rows * found]]
        weights = found.astype(float)
        with np.errstate(divide="ignore", invalid="ignore"):
            if self.weights == "distance":  # twins, if there are any, take all the weight
                weights = np.where(distances[:, :1] == 0, distances == 0, 1 / distances)
            means = (weights * np.where(found, values, 0)).sum(axis=1) / weights.sum(axis=1)
        return np.where(found[:, 0], means, learnt.mean[column])


def _deal(columns: Names, buckets: int, block: Block) -> tuple[Block, Ints]:
    """The rows with a gap, in even runs."""
    rows = block.filter(np.any([block[name].missing() for name in columns], axis=0))
    return rows, np.arange(rows.rows) * buckets // max(rows.rows, 1)
