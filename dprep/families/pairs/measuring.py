"""What the analyses of pairs and the distance matrix share: the parameters, and what is learnt."""

from dataclasses import replace
from functools import reduce
from typing import Any, Self

import numpy as np
import pyarrow as pa
from pydantic import Field, model_validator

from dprep.data.groups import Keys
from dprep.data.types import Floats, Kind, Names, kind_of
from dprep.errors import Error, JobError, blame, counted, listed
from dprep.families.pairs.encoding import Encoding, Spread
from dprep.families.pairs.metrics import METRICS, Measure, MetricName
from dprep.movement import Elsewhere
from dprep.parameters import Name, NameList
from dprep.scope import Scope
from dprep.step import Analysis
from dprep.summaries.comoments import CoMoments
from dprep.summaries.levels import CategoryOrder, LevelCounts, OrderState
from dprep.summaries.normal import Normal
from dprep.summary import Fit, Request, together

_SAME_AS: dict[float, MetricName] = {1: "manhattan", 2: "euclidean"}
_COLLINEAR = 1e-12
"""Axes of the correlation matrix with less variance than this are rounding error."""


class Measuring(Analysis):
    """An analysis that measures between its rows, or from them to those of another table."""

    metric: MetricName = Field("euclidean", description="How to measure.")
    p: float | None = Field(None, gt=0, description="The power, for minkowski. Default: 2.")
    similarity: bool = Field(False, description="Give the similarity in place of the distance.")
    ordinal: dict[Name, NameList] = Field(
        {}, description="Levels in order, as {size: [S, M, L]}. Ordered categories need none."
    )
    asymmetric: NameList = Field(
        (), description="For gower: binary columns in which two absences are no likeness."
    )
    reference: str | None = Field(None, description="Another table, which is taken as it is.")

    takes = None

    @model_validator(mode="after")
    def _suits_the_metric(self) -> Self:
        if self.p is not None and self.metric != "minkowski":
            raise ValueError(f"p is for minkowski, and the metric is {self.metric}")
        if self.asymmetric and self.metric != "gower":
            raise ValueError(f"asymmetric is for gower, and the metric is {self.metric}")
        binary = self.ordinal if self.metric == "jaccard" else self.asymmetric
        if both := [name for name in binary if name in self.ordinal]:
            raise ValueError(f"{both[0]!r} is taken as present or absent, so it cannot be ordinal")
        if self.similarity and METRICS[self.metric].similar_from is None:
            others = [name for name, each in METRICS.items() if each.similar_from is not None]
            raise ValueError(f"{self.metric} has no similarity. These have: {listed(others, 9)}")
        return self

    @property
    def passes(self) -> int:  # type: ignore[override]
        """One for any categories, one for ranges or a covariance, and one to set points aside."""
        metric = METRICS[self.metric]
        return ("categorical" in metric.takes) + (metric.learns is not None) + 1

    def tables(self) -> Names:
        return () if self.reference is None else (self.reference,)

    def select(self, scope: Scope) -> Names:
        takes, named = METRICS[self.metric].takes, (*self.ordinal, *self.asymmetric)
        scope.require(named)
        if isinstance(self.columns, tuple):
            columns = scope.select(self.columns, None, ())
            if left_out := [name for name in named if name not in columns]:
                raise JobError(f"{left_out[0]!r} is not among columns. Add it there.")
        else:
            columns = self._picked(scope, takes, named)
        self._require(scope, columns)
        if self.reference is not None:
            with blame("reference"):
                self._require(other := self.other(scope), columns)
                other.require(self.key_columns())
                for name in (name for name in columns if name not in self.ordinal):
                    _require_alike(name, scope.types[name], other.types[name])
        return columns

    def other(self, scope: Scope) -> Scope:
        """The table on the right."""
        return scope if self.reference is None else Scope(scope.tables[self.reference])

    def on_both(self, request: Request) -> Fit[tuple[Any, ...]]:
        """The answer here and, if there is a reference, there."""
        return tuple((yield (request, *(Elsewhere(table, request) for table in self.tables()))))

    def learn(self, scope: Scope) -> Fit[tuple[Encoding, Measure]]:
        """How rows become points, and how those are measured."""
        p = self.p or 2
        name = _SAME_AS.get(p, self.metric) if self.metric == "minkowski" else self.metric
        measure = Measure(name, self.similarity, p)
        encoding = yield from self._encoding(scope)
        if (learns := measure.metric.learns) is None:
            return encoding, measure
        request = Spread(scope.columns, learns == "covariance", encoding=encoding)
        spread = reduce(request.merge, (yield from self.on_both(request)))
        if isinstance(spread, CoMoments):
            return replace(encoding, whitening=_whitening(spread)), measure
        ranges = (spread.high - spread.low)[0]
        ranges[[name in encoding.nominal for name in scope.columns]] = 0
        with np.errstate(divide="ignore", over="ignore"):
            weights = 1 / ranges
        asymmetric = tuple(map(scope.columns.index, self.asymmetric))
        return encoding, replace(measure, weights=weights, asymmetric=asymmetric)

    def _picked(self, scope: Scope, takes: tuple[Kind, ...], named: Names) -> Names:
        """A metric for amounts takes booleans only if there are no numbers."""
        try:
            picked = scope.select(self.columns, takes, self.key_columns())
        except JobError:
            picked = (
                () if named else scope.select(self.columns, _and_boolean(takes), self.key_columns())
            )
        return tuple(name for name in scope.types if name in picked or name in named)

    def _require(self, scope: Scope, columns: Names) -> None:
        metric = METRICS[self.metric]
        scope.require(columns)
        scope.require(self.asymmetric, ("boolean", "numeric"))
        for name in columns:
            ranked = name in self.ordinal or _is_ordered(scope.types[name])
            if not ranked or metric.values == "presence":
                scope.require([name], _and_boolean(metric.takes))

    def _encoding(self, scope: Scope) -> Fit[Encoding]:
        values, sides = METRICS[self.metric].values, (scope.types, self.other(scope).types)
        labels = {"categorical", "temporal"} if values == "levels" else {"categorical"}
        ordered, nominal = {}, {}
        for name in (name for name in scope.columns if name not in self.ordinal):
            in_order = [_is_ordered(side[name]) for side in sides]
            if any(in_order) and values != "levels":
                ordered[name] = self._order(name, *in_order)
            elif labels & {kind_of(side[name]) for side in sides}:
                nominal[name] = self._levels(name)
        found = yield from together(*ordered.values(), *nominal.values())
        levels = dict(zip([*ordered, *nominal], found, strict=True))
        return Encoding(
            scope.columns,
            {name: levels[name] for name in nominal},
            {name: levels[name] for name in ordered} | self.ordinal,
            unit=values == "amounts",
            presence=scope.columns if values == "presence" else self.asymmetric,
            compared=scope.columns if values == "levels" else (),
        )

    def _levels(self, name: str) -> Fit[Keys]:
        request = LevelCounts(by=(name,), remedy="Leave it out of columns.")
        here, *there = yield from self.on_both(request)
        keys: Keys = here.keys.union([each.keys for each in there])[0]
        return keys

    def _order(self, name: str, here: bool, there: bool) -> Fit[Names]:
        """An ordered category's levels, from the tables in which it is one."""
        request = CategoryOrder((name,), f"Give it, as in ordinal: {{{name}: [low, high]}}")
        elsewhere = [Elsewhere(table, request) for table in self.tables() if there]
        found = yield (request, *elsewhere) if here else tuple(elsewhere)
        levels = request.finish(Keys(), OrderState(tuple(each.values[0] for each in found)))
        return tuple(levels.values[0].cast(pa.string()).to_pylist())


def _and_boolean(kinds: tuple[Kind, ...]) -> tuple[Kind, ...]:
    return kinds if "boolean" in kinds else (*kinds, "boolean")


def _is_ordered(type_: pa.DataType) -> bool:
    return bool(pa.types.is_dictionary(type_) and type_.ordered)


def _require_alike(name: str, here: pa.DataType, there: pa.DataType) -> None:
    kinds = {kind_of(here), kind_of(there)} - {"empty"}
    if len(kinds) > 1 and kinds != {"numeric", "boolean"}:
        raise JobError(f"column {name!r} holds {there}, and in the input {here}. Cast one first.")


def _whitening(moments: CoMoments) -> tuple[Floats, Floats]:
    """Axes along which the points have unit variance. Those with no variance are left out."""
    if (rows := int(moments.rows[0])) < 2:
        raise Error(
            f"mahalanobis needs a covariance, and there are {counted(rows, 'row')} without a gap. "
            "Fill the gaps first, or take fewer columns."
        )
    normal = Normal(moments.mean, moments.scatter / (rows - 1))
    (variances,), (axes,) = normal.spectrum
    stretch = np.where(variances > _COLLINEAR, variances, np.inf) ** -0.5
    return moments.mean[0], axes * stretch / np.where(normal.std > 0, normal.std, np.inf).T
