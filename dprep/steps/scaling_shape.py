"""Scaling that changes the shape of a distribution."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
from pydantic import Field
lazy from scipy.special import ndtr, ndtri

from dprep.data.block import Block
from dprep.data.types import Array, Floats, Ints, Names
from dprep.errors import Error
from dprep.families.columnwise import InvertibleStep
from dprep.learnt import PerColumn, per_group_table
from dprep.registry import register
from dprep.scope import Scope
from dprep.summaries.counts import Counts
from dprep.summaries.histogram import Binned, Lookup
from dprep.summaries.moments import Moments
from dprep.summaries.power import estimate_powers, transform, untransform
from dprep.summaries.quantiles import between, order_statistics
from dprep.summary import Fit, ask, together

_TAIL = 1e-7 - np.finfo(float).eps
"""The least probability that becomes a normal score, as in scikit-learn."""


@dataclass(frozen=True, eq=False)
class Power(PerColumn):
    """`(transform(x) - shift) / scale`, where the transform is measured from a pivot."""

    exponent: Floats
    pivot: Floats
    shift: Floats
    scale: Floats


@register
class ScalePower(InvertibleStep):
    """Raise to the power that makes the values most nearly normal, as PowerTransformer does.

    The exponent is the maximum-likelihood one, short of overflow, and 1 for a constant column.
    Each pass serves all columns and groups, and four or five are usual. The inverse of a number
    that the transform cannot give is missing.
    """

    method: Literal["yeo-johnson", "box-cox"] = Field(
        "yeo-johnson", description="Box-Cox takes only values above 0."
    )
    standardize: bool = Field(True, description="Then scale to mean 0 and variance 1.")

    passes = 4
    examples = (
        {},
        {"columns": ["humid"], "method": "box-cox", "by": "city", "standardize": False},
    )

    @property
    def offset(self) -> float:
        """What is added to magnitudes before they are raised."""
        return float(self.method == "yeo-johnson")

    def completes(self, name: str, scope: Scope) -> bool:
        return name in scope.complete

    def fit(self, scope: Scope) -> Fit[Power]:
        moments = yield Moments(scope.columns, by=self.by)
        for name, least in zip(scope.columns, moments.min[-1], strict=True):
            self._check_sign(name, least)
        found = yield from estimate_powers(scope.columns, moments, self.offset)
        if self.standardize:
            return Power(moments.groups, *found)
        zero, rows = np.zeros_like(found.exponent), np.arange(len(found.exponent))
        plain = Power(moments.groups, found.exponent, zero + 1 - self.offset, zero, zero + 1)
        for j, name in enumerate(scope.columns):
            with np.errstate(over="ignore", invalid="ignore"):
                low, high = (
                    self.finished(self.formula(x[:, j], plain.at(j, rows)), name, scope)
                    for x in (moments.min, moments.max)
                )
                lost = (moments.min < moments.max)[:, j] & ((low == high) | np.isinf(high - low))
            if lost.any():
                raise Error(
                    f"column {name!r} has the exponent {found.exponent[lost.argmax(), j]:.4g}, "
                    "whose powers floats cannot hold or tell apart. Set standardize to true."
                )
        return plain

    def formula(self, x: Floats, learnt: Power) -> Array:
        y = transform(x, learnt.exponent, learnt.pivot, self.offset)
        y -= learnt.shift
        y /= learnt.scale
        return y

    def backward(self, y: Floats, learnt: Power) -> Array:
        with np.errstate(divide="ignore"):
            y = y * learnt.scale + learnt.shift
            return untransform(y, learnt.exponent, learnt.pivot, self.offset)

    def apply(self, block: Block, scope: Scope, prepared: PerColumn) -> Block:
        for j, name in () if self.offset else block.among(scope.columns):
            if j not in prepared.unlearnt():
                self._check_sign(name, np.fmin.reduce(block.floats(name), initial=1))
        return super().apply(block, scope, prepared)

    def _check_sign(self, name: str, least: float) -> None:
        if least <= 0 and not self.offset:
            raise Error(
                f"column {name!r} holds {least}, and Box-Cox takes only values above 0. "
                "Use the method yeo-johnson."
            )


@dataclass(frozen=True, eq=False)
class Ladder(Binned):
    """Evenly spaced quantiles as edges."""

    def table(self, columns: Names) -> pa.Table:
        ends = {"min": self.edges[..., 0], "max": self.edges[..., -1]}
        return per_group_table(self.groups, {"column": columns}, ends, overall=True)


@register
class ScaleQuantile(InvertibleStep):
    """Replace each value by its place in the distribution, as QuantileTransformer does.

    The quantiles are exact, with no subsampling. They are NumPy's `averaged_inverted_cdf`, as in
    scikit-learn from 1.10, and places between them are interpolated. Tied values get the middle of
    their places, but the least value and any below it get 0, and the greatest 1. Normal scores stop
    at 5.2 either way. A constant column becomes 0.
    """

    distribution: Literal["uniform", "normal"] = Field("uniform", description="Of the result.")
    quantiles: int = Field(1000, ge=2, le=100_000, description="How many to learn.")

    passes = 2
    examples = ({}, {"by": "city", "distribution": "normal", "quantiles": 20})

    def completes(self, name: str, scope: Scope) -> bool:
        return name in scope.complete

    def fit(self, scope: Scope) -> Fit[Ladder]:
        keys, _ = yield (counts := Counts(by=self.by))
        counts.check_size(len(keys), 64 * len(scope.columns) * self.quantiles)
        ranked = order_statistics(scope.columns, self._ranks, self.by)
        _, found = yield from together(ask(Moments(scope.columns)), ranked)  # no infinities
        return Ladder(found.groups, between(found.values, np.array(0.5)))

    def _ranks(self, count: Ints) -> Ints:
        # Rounded just as scikit-learn rounds them, since that decides where a run of ties ends.
        position = count[:, :, None] * (np.linspace(0, 1, self.quantiles) * 100 / 100) - 1
        ranks = np.concatenate([np.ceil(position), np.floor(position) + 1], axis=2)
        return np.asarray(np.minimum(ranks, count[:, :, None] - 1).clip(0), np.int64)

    def formula(self, x: Floats, learnt: Lookup) -> Array:
        last = self.quantiles - 1
        rung = learnt.bins(x).clip(1, last)
        below, above = learnt.pick("edges", rung - 1), learnt.pick("edges", rung)
        with np.errstate(divide="ignore"):
            place: Floats = rung - (above - x) / (above - below)
        tied = np.flatnonzero(x == above)
        place[tied] = (rung[tied] + learnt.take(tied).bins(np.nextafter(x[tied], np.inf)) - 1) / 2
        place /= last
        low, high = learnt.pick("edges", 0), learnt.pick("edges", last)
        place[x >= high] = 1
        place[x <= low] = 0
        if self.distribution == "uniform":
            return place
        scores: Floats = ndtri(place.clip(_TAIL, 1 - _TAIL))
        scores[(x == low) & (low == high)] = 0
        return scores

    def backward(self, y: Floats, learnt: Lookup) -> Array:
        if self.distribution == "normal":
            y = ndtr(y)
            y = np.where(np.minimum(y, 1 - y) < 1.00001 * _TAIL, y.round(), y)
        steps = self.quantiles - 1
        place = y.clip(0, 1) * steps
        rung = np.fmin(place, steps - 1).astype(np.int64)
        pairs = np.stack([learnt.pick("edges", rung), learnt.pick("edges", rung + 1)], axis=1)
        x = between(pairs[None], (place - rung)[:, None]).ravel()
        return np.where(np.isnan(y), np.nan, x)
