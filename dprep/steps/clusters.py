"""Clusters: fewer rows, and outliers, by k-means.

The clusters are those of the `kmeans` analysis, which says how they are found.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import Field

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.groups import Keys
from dprep.data.source import Source
from dprep.data.types import Floats, Ints, Names, fractional, visible
from dprep.errors import Error, JobError, counted, listed
from dprep.families.columnwise import By, Seed
from dprep.families.outlying import RowOutliers
from dprep.families.rebuilding import types_of
from dprep.learnt import Learnt
from dprep.movement import source_of
from dprep.registry import register
from dprep.scope import Effect, Made, Scope
from dprep.step import SelectingStep
from dprep.summaries.counts import Ranking, rank_rows
from dprep.summaries.kmeans import MAX_ITERATIONS, TOLERANCE, kmeans, nearest
from dprep.summaries.moments import Moments
from dprep.summary import Fit, together

CLUSTER, ROWS = "cluster", "rows"


@dataclass(frozen=True, eq=False)
class Centres(Learnt):
    """Each group's clusters. One that is not there has no rows, and NaN for a centre."""

    groups: Keys
    centres: Floats
    """Of shape (groups, k, columns), and NaN in a column that had nothing to learn from."""
    rows: Ints
    radius: Floats
    """The root of the mean squared distance from a cluster's rows to its centre."""
    gaps: int
    converged: bool

    def unlearnt(self) -> list[int]:
        return np.flatnonzero(np.isnan(self.centres).all(axis=(0, 1))).tolist()

    def notes(self, columns: Names) -> list[str]:
        found, k = np.count_nonzero(self.rows[: len(self.groups)], axis=1), self.rows.shape[1]
        where = f" in {counted(int((found < k).sum()), 'group')}" * bool(self.groups.names)
        notes = {
            f"{counted(self.gaps, 'row')} with a gap took no part in the clusters": self.gaps,
            f"too few distinct rows for {k:,} clusters{where}": (found < k).any(),
            "stopped at max_iterations, with the centres still moving": not self.converged,
        }
        return [note for note, holds in notes.items() if holds]

    def table(self, columns: Names) -> pa.Table:
        group, cluster = np.nonzero(self.rows[: len(self.groups)])
        counts = {CLUSTER: cluster, ROWS: self.rows[group, cluster]}
        centres = dict(zip(columns, self.centres[group, cluster].T, strict=True))
        values = self.groups.take(group).columns() | centres
        counts = {f"_{name}" if name in values else name: each for name, each in counts.items()}
        return arrays.table(self.groups.take(group).columns() | counts | centres)


class Clustering(SelectingStep):
    """Whatever is built on k-means."""

    by: By = ()
    k: int = Field(8, ge=1, le=10_000, description="The number of clusters.")
    seed: Seed = 0
    tolerance: float = Field(
        TOLERANCE, ge=0, description="Stop once a pass lowers the sum of squares by this share."
    )
    max_iterations: int = Field(MAX_ITERATIONS, ge=1, description="Or after this many passes.")

    passes = 3

    def clusters(self, columns: Names, by: Names) -> Fit[Centres]:
        """The clusters, in those of the columns that have a value."""
        settings = self.k, by, self.seed, self.tolerance, self.max_iterations
        found, used = (yield from kmeans(columns, *settings)), np.arange(len(columns))
        if found.gaps and not found.rows.any():
            used = np.flatnonzero((yield Moments(columns)).count[0])
            if 0 < len(used) < len(columns):
                found = yield from kmeans(tuple(columns[j] for j in used), *settings)
        centres = np.full((*found.rows.shape, len(columns)), np.nan)
        centres[..., used] = found.centres[..., : len(used)]
        radius = np.sqrt(found.squares / np.maximum(found.rows, 1))
        return Centres(found.groups, centres, found.rows, radius, found.gaps, found.converged)

    def own_clusters(self, scope: Scope) -> Fit[Centres]:
        """Each group's clusters, for a table of them."""
        found = yield from self.clusters(scope.columns, self.by)
        if found.gaps and not found.rows.any():
            raise Error(
                f"every row has a gap in {listed(scope.columns)}, so there is nothing to cluster. "
                "Fill the gaps first, or select fewer columns."
            )
        return found

    def distinct_names(self, columns: Names) -> Names:
        """The columns, once it is seen that a table of clusters can hold them."""
        if taken := {*columns, *self.by} & {CLUSTER, ROWS} or {*columns} & {*self.by}:
            raise JobError(
                f"the result would have two columns named {min(taken)!r}. Rename it first, or "
                "leave it out of columns."
            )
        return columns


Reduced = Source | tuple[Centres, Ranking]


@register
class ReduceClusters(Clustering):
    """Replace the rows by k-means centres, and their counts.

    The table becomes the `by` columns, `cluster`, `rows` and the selected columns. Rows with a gap
    are left out, and the run says how many. After a split only the training rows are replaced, and
    hold nothing in the other columns. With `on_new: run`, new data gets clusters of its own.
    """

    runs_on_new = False
    examples = ({"k": 3}, {"columns": ["temp", "humid"], "k": 4, "by": "label", "seed": 7})

    def select(self, scope: Scope) -> Names:
        return self.distinct_names(super().select(scope))

    def effect(self, scope: Scope, learnt: Centres | None) -> Effect:
        sources = scope.columns + self.by
        counts = dict.fromkeys([CLUSTER, ROWS], Made(pa.int64(), sources, True, complete=True))
        centres = {name: Made(fractional(scope.types[name]), sources) for name in scope.columns}
        if self._is_confined(scope):
            blanked = {name: Made(scope.types[name], ()) for name in self._others(scope)}
            return Effect(centres | blanked, counts, rows=self.by)
        keys = {name: Made(scope.types[name], (name,), name in scope.markers) for name in self.by}
        return Effect(adds=keys | counts | centres, rebuilds=True)

    def fit(self, scope: Scope) -> Fit[Centres]:
        return (yield from self.own_clusters(scope))

    def prepare(self, scope: Scope, learnt: Centres) -> Fit[Reduced]:
        if self._is_confined(scope):
            return learnt, (yield from rank_rows(self.by))
        learnt = (yield from self.fit(scope)) if scope.new else learnt
        types = types_of(self.effect(scope, learnt))
        if not learnt:  # `dprep plan` has fitted nothing
            return source_of(types, [])
        return source_of(types, Block.of(Block.of(learnt.table(scope.columns)).table(types)))

    def apply(self, block: Block, scope: Scope, prepared: tuple[Centres, Ranking]) -> Block:
        """The other parts keep their places, so the centres take those of each group's first."""
        learnt, ranking = prepared
        group, rank = learnt.groups.locate(block), ranking.of(block)[1]
        kept = rank < np.count_nonzero(learnt.rows, axis=1)[group]
        block, at = block.filter(kept), (group[kept], rank[kept])
        results: dict[str, Any] = {CLUSTER: rank[kept], ROWS: learnt.rows[at]}
        for name, values in zip(scope.columns, learnt.centres[at].T, strict=True):
            results[name] = arrays.from_numpy(values).cast(fractional(scope.types[name]))
        blanks = {name: pa.nulls(block.rows, scope.types[name]) for name in self._others(scope)}
        return block.write(results | blanks)

    def _is_confined(self, scope: Scope) -> bool:
        return bool(scope.parts) and self.skips_new

    def _others(self, scope: Scope) -> list[str]:
        kept = {*scope.columns, *self.by, *scope.part_columns}
        shown = {*visible(scope.types), scope.target}
        return [name for name in scope.types if name in shown - kept]


@dataclass(frozen=True, eq=False)
class Spheres(Centres):
    """With `by`, one more set at the end is for all rows together."""

    limit: Floats
    """The greatest usual distance from each centre; NaN if its cluster is too small to count."""

    def notes(self, columns: Names) -> list[str]:
        notes = super().notes(columns)
        if small := np.count_nonzero(((self.rows > 0) & np.isnan(self.limit))[: len(self.groups)]):
            notes.append(f"{counted(int(small), 'cluster')} had too few rows to count")
        if np.isinf(self.limit).any():
            notes.append("where the spread is 0, nothing is an outlier")
        return notes

    def table(self, columns: Names) -> pa.Table:
        own = slice(len(self.groups))
        limit = arrays.from_numpy(self.limit[own][self.rows[own] > 0])
        return super().table(columns).append_column("_" * ("limit" in columns) + "limit", limit)


@register
class OutliersCluster(Clustering, RowOutliers):
    """Find rows far from their k-means centre, in radii of its cluster. Scale the columns first.

    A radius is the root mean square of the cluster's distances; one that is 0 gives way to that of
    all clusters. Extreme rows form small clusters of their own, so those under `min_rows` do not
    count, and a group with no other gets the overall ones. A row with gaps is judged by the values
    that it has. The flag is `outlier`; `clip` moves a row straight toward its centre, and `blank`
    blanks all its selected values.
    """

    threshold: float = Field(3, gt=0, description="How many radii are usual.")
    min_rows: int | None = Field(
        None, ge=1, description="For a cluster to count. Default: a tenth of the mean, and 2."
    )

    examples = (
        {"k": 3},
        {"columns": ["temp", "wind"], "k": 2, "by": "label", "threshold": 2, "action": "clip"},
    )

    def fit(self, scope: Scope) -> Fit[Spheres]:
        levels = dict.fromkeys([self.by, ()])
        fits = yield from together(*(self.clusters(scope.columns, by) for by in levels))
        centres, rows, radius = (
            np.concatenate([getattr(fit, name) for fit in fits])
            for name in ("centres", "rows", "radius")
        )
        least = self.min_rows or np.maximum(rows.mean(axis=1, keepdims=True) / 10, 2)
        weight = np.where(rows >= least, rows, 0)
        pooled = np.sqrt((weight * radius**2).sum(axis=1) / np.maximum(weight.sum(axis=1), 1))
        spread = np.where(radius > 0, radius, np.where(pooled > 0, pooled, np.inf)[:, None])
        limit = np.where(weight > 0, self.threshold * spread, np.nan)
        found = replace(fits[0], centres=centres, rows=rows, radius=radius)
        return Spheres(**vars(found), limit=limit)

    def reach(self, x: Floats, block: Block, prepared: Spheres) -> tuple[Floats, Floats]:
        counts, used = ~np.isnan(prepared.limit), np.delete(np.arange(len(x)), prepared.unlearnt())
        if not counts.any():
            return np.full(block.rows, np.nan), x
        centres = np.where(counts[..., None], prepared.centres, np.nan)
        codes = prepared.groups.locate(block)
        codes[np.count_nonzero(counts, axis=1)[codes] == 0] = len(centres) - 1
        known = x if len(used) == len(x) else x[used]
        cell, squares = nearest(known, codes, centres[..., used])
        # Rows with a gap found no centre, nor did those so far out that the squares overflow.
        at = np.flatnonzero(cell < 0)
        some = known[:, at].T
        for number in reversed(range(self.k) if len(at) else ()):
            with np.errstate(over="ignore"):
                partial = np.nansum((some - centres[:, number][:, used][codes[at]]) ** 2, axis=1)
            closer = counts[codes[at], number] & (partial <= squares[at])
            cell[at[closer]] = codes[at[closer]] * self.k + number
            squares[at[closer]] = partial[closer]
        with np.errstate(invalid="ignore"):
            reach = np.sqrt(squares) / np.where(cell < 0, np.nan, prepared.limit.take(cell))
        return reach, centres.reshape(-1, len(x))[cell].T if self.action == "clip" else x
