"""Clusters."""

import pyarrow as pa

from dprep.data.types import Names
from dprep.learnt import refuse_unlearnt
from dprep.registry import register
from dprep.scope import Scope
from dprep.step import Analysis
from dprep.steps.clusters import Clustering
from dprep.summary import Fit


@register
class KMeans(Clustering, Analysis):
    """The k-means clusters: how many rows each has, and their mean.

    Distances are Euclidean, so scale the columns first. Rows with a gap are left out. No cluster
    is empty, so there are fewer than `k` if the distinct rows are. They are numbered in the order
    of their centres, by the first column and then the next.

    The start is the best of 6 runs (fewer if `k` is above 20) of k-means++ on up to 16,000
    distinct rows, chosen by a hash of their values. If those are all, the run goes on until no row
    moves. Otherwise each of Lloyd's steps is a pass over all rows. Like any k-means it finds a
    local optimum, which depends on `seed`, but not on how the rows are cut.
    """

    examples = ({"k": 3}, {"columns": ["temp", "wind"], "k": 2, "by": "city"})

    def select(self, scope: Scope) -> Names:
        return self.distinct_names(super().select(scope))

    def fit(self, scope: Scope) -> Fit[pa.Table]:
        found = yield from self.own_clusters(scope)
        if isinstance(self.columns, tuple):
            refuse_unlearnt([scope.columns[j] for j in found.unlearnt()])
        return found.table(scope.columns)
