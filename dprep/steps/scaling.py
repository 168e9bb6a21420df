"""Scaling."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, Field

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.types import Array, Floats, Names
from dprep.errors import Error
from dprep.families.columnwise import (
    Affine,
    AffineStep,
    ColumnStep,
    InvertibleStep,
    QuantileRange,
    divisor,
    rising,
)
from dprep.learnt import PerColumn
from dprep.registry import register
from dprep.scope import Scope
from dprep.summaries.moments import Moments, refuse_infinite
from dprep.summaries.quantiles import quantiles
from dprep.summary import Fit

_TENS = np.array([float(10**k) for k in range(309)] + [np.inf])


@register
class ScaleZScore(AffineStep):
    """Subtract the mean and divide by the standard deviation. A constant column becomes 0."""

    ddof: int = Field(0, ge=0, description="Subtracted from n in the variance.")

    examples = ({}, {"columns": ["temp", "wind"], "by": "city", "ddof": 1, "suffix": "_z"})

    def fit(self, scope: Scope) -> Fit[Affine]:
        moments = yield Moments(scope.columns, by=self.by)
        return Affine(moments.groups, shift=moments.mean, scale=divisor(moments.std(self.ddof)))


@register
class ScaleCenter(AffineStep):
    """Subtract the mean."""

    ddof: int = Field(0, ge=0, description="Changes nothing; taken as `scale_zscore` takes it.")

    examples = ({"by": "city"},)

    def fit(self, scope: Scope) -> Fit[Affine]:
        moments = yield Moments(scope.columns, by=self.by)
        return Affine(moments.groups, shift=moments.mean, scale=np.ones_like(moments.mean))


@dataclass(frozen=True, eq=False)
class Extremes(PerColumn):
    """The least and the greatest value."""

    min: Floats
    max: Floats


@register
class ScaleMinMax(InvertibleStep):
    """Map the least value and the greatest exactly onto the ends of a range.

    A constant column becomes the lower end.
    """

    range: Annotated[tuple[float, float], AfterValidator(rising)] = Field(
        (0, 1), description="The lower and the upper end."
    )
    outside: Literal["extend", "clip", "fail"] = Field(
        "extend", description="What becomes of new values beyond those that were fitted."
    )

    examples = ({}, {"by": "city", "range": [-1, 1], "outside": "clip"})

    def completes(self, name: str, scope: Scope) -> bool:
        return name in scope.complete

    def fit(self, scope: Scope) -> Fit[Extremes]:
        moments = yield Moments(scope.columns, by=self.by)
        return Extremes(moments.groups, moments.min, moments.max)

    def formula(self, x: Floats, learnt: Extremes) -> Array:
        if self.outside == "clip":
            x = np.clip(x, learnt.min, learnt.max)
        share = x - learnt.min
        share /= divisor(learnt.max - learnt.min)
        return share if self.range == (0, 1) else _along(share, *self.range)

    def backward(self, y: Floats, learnt: Extremes) -> Array:
        share = (y - self.range[0]) / (self.range[1] - self.range[0])
        constant = learnt.min == learnt.max
        return _along(share, learnt.min, np.where(constant, learnt.min + 1, learnt.max))

    def apply(self, block: Block, scope: Scope, prepared: PerColumn) -> Block:
        if self.outside == "fail":
            codes = prepared.groups.locate(block) if self.by else None
            for j, name in block.among(scope.columns):
                _refuse_outside(name, block.floats(name), prepared.at(j, codes))
        return super().apply(block, scope, prepared)


def _along(share: Floats, low: Any, high: Any) -> Floats:
    """The point that far from `low` to `high`, measured from the nearer so that both are exact."""
    span = high - low
    return np.asarray(np.where(share < 0.5, low + share * span, high - (1 - share) * span))


def _refuse_outside(name: str, x: Floats, fitted: Any) -> None:
    if (outside := (x < fitted.min) | (x > fitted.max)).any():
        value, low, high = np.array(np.broadcast_arrays(x, fitted.min, fitted.max)).T[outside][0]
        raise Error(
            f"column {name!r} holds {value}, outside the fitted range of {low} to {high}. "
            "Set outside to extend or clip, or fit again."
        )


@dataclass(frozen=True, eq=False)
class Digits(PerColumn):
    """The power of ten to divide by."""

    power: Floats


@register
class ScaleDecimal(InvertibleStep):
    """Divide by the least power of ten that brings every magnitude below 1.

    The bound is strict, so 1000 becomes 0.1. The power may be negative, so 0.05 becomes 0.5. A
    column of zeros stays as it is.
    """

    examples = ({}, {"by": "sensor"})

    def completes(self, name: str, scope: Scope) -> bool:
        return name in scope.complete

    def fit(self, scope: Scope) -> Fit[Digits]:
        moments = yield Moments(scope.columns, by=self.by)
        largest = np.maximum(-moments.min, moments.max)
        power = np.floor(np.log10(divisor(largest))).clip(-300)
        for _ in range(2):  # the logarithm rounds, and so does the result
            scaled = _shifted(largest, -power)
            for j, name in enumerate(scope.columns):
                power[:, j] += self.finished(scaled[:, j], name, scope) >= 1
        return Digits(moments.groups, power)

    def formula(self, x: Floats, learnt: Digits) -> Array:
        return _shifted(x, -learnt.power)

    def backward(self, y: Floats, learnt: Digits) -> Array:
        return _shifted(y, learnt.power)


def _shifted(x: Floats, places: Floats) -> Floats:
    """`x * 10**places`, rounded once: 10 is exact where 0.1 is not."""
    whole = np.nan_to_num(places).astype(np.int64)
    y: Floats = x * _TENS.take(whole, mode="clip")
    y /= _TENS.take(-whole, mode="clip")
    return y


@register
class ScaleMaxAbs(AffineStep):
    """Divide by the greatest magnitude, which keeps zeros and signs, as MaxAbsScaler does."""

    examples = ({"by": "label"},)

    def fit(self, scope: Scope) -> Fit[Affine]:
        moments = yield Moments(scope.columns, by=self.by)
        largest = np.maximum(-moments.min, moments.max)
        return Affine(moments.groups, shift=np.zeros_like(largest), scale=divisor(largest))


@register
class ScaleRobust(AffineStep):
    """Subtract the median and divide by the interquartile range, as RobustScaler does.

    Where the two quantiles of `range` are equal, values are only shifted.
    """

    range: QuantileRange = (0.25, 0.75)

    passes = 2
    examples = ({}, {"by": "city", "range": [0.1, 0.9]})

    def fit(self, scope: Scope) -> Fit[Affine]:
        found = yield from quantiles(scope.columns, [0.5, *self.range], self.by)
        median, low, high = np.moveaxis(found.values, 2, 0)
        return Affine(found.groups, shift=median, scale=divisor(high - low))


@register
class ScaleRows(ColumnStep):
    """Divide each row by its length, as scikit-learn's Normalizer does.

    The length is that of the values that are there. A row of zeros stays as it is.
    """

    norm: Literal["l2", "l1", "max"] = Field("l2", description="How length is measured.")

    examples = ({}, {"columns": ["temp", "humid"], "norm": "l1", "suffix": "_share"})

    def completes(self, name: str, scope: Scope) -> bool:
        return name in scope.complete

    def sources(self, name: str, scope: Scope) -> Names:
        return scope.columns

    def apply(self, block: Block, scope: Scope, prepared: None) -> Block:
        x = block.matrix(scope.columns)
        for rows in arrays.strips(x):
            size = np.fmax(np.abs(x[:, rows]), 0)
            length = size.max(axis=0)
            if np.isinf(length).any():
                refuse_infinite(scope.columns, np.isinf(x).sum(axis=1))
            if self.norm != "max":
                # A power of two rounds nothing, and keeps the squares from overflow and underflow.
                x[:, rows] *= (unit := np.ldexp(1.0, -np.frexp(length)[1].clip(-1000)))
                size *= unit
                length = (
                    size.sum(axis=0)
                    if self.norm == "l1"
                    else np.sqrt(np.einsum("ij,ij->j", size, size))
                )
            x[:, rows] /= divisor(length)
        results = zip(scope.columns, x, strict=True)
        return block.write({self.output_name(n): self.finished(y, n, scope) for n, y in results})
