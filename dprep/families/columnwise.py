"""Bases for steps that map each column by a formula, with numbers learnt per group."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
from pydantic import AfterValidator, Field

from dprep.data.block import Block
from dprep.data.types import Array, Floats, Names, fractional
from dprep.errors import JobError
from dprep.learnt import PerColumn
from dprep.parameters import NameList
from dprep.scope import Effect, Made, Scope
from dprep.step import SelectingStep, Step

By = Annotated[NameList, Field(description="Work on each group of these columns by itself.")]
Seed = Annotated[int, Field(ge=0, lt=2**63, description="The same seed gives the same draw.")]


def rising(pair: tuple[float, float]) -> tuple[float, float]:
    """Refuse a range whose ends are equal or the wrong way round."""
    if pair[0] >= pair[1]:
        raise ValueError("the lower end comes first, and must be less than the upper")
    return pair


_Share = Annotated[float, Field(ge=0, le=1)]
QuantileRange = Annotated[
    tuple[_Share, _Share], AfterValidator(rising), Field(description="Two quantiles, from 0 to 1.")
]


class ColumnStep(SelectingStep):
    """Writes one column for each that it selects: in its place, or with `suffix` beside it."""

    suffix: str | None = Field(
        None, min_length=1, description="Write to <column><suffix>, and keep the original."
    )

    def select(self, scope: Scope) -> Names:
        columns = super().select(scope)
        if shared := set(columns) & set(self.key_columns()):
            raise JobError(f"column {min(shared)!r} is a key of this step, so it cannot change it.")
        return columns

    def output_name(self, name: str) -> str:
        """Where the result for this column goes."""
        return name + (self.suffix or "")

    def output_type(self, type_: pa.DataType) -> pa.DataType:
        """The type of the result, for a column of this type."""
        return fractional(type_)

    def completes(self, name: str, scope: Scope) -> bool:
        """Whether the result for this column can have no gap."""
        return False

    def sources(self, name: str, scope: Scope) -> Names:
        """The columns that the result for this column is computed from."""
        return (name, *self.key_columns())

    def effect(self, scope: Scope, learnt: Any) -> Effect:
        idle = learnt.unlearnt() if learnt else ()
        made = {
            self.output_name(name): Made(
                scope.types[name] if j in idle else self.output_type(scope.types[name]),
                self.sources(name, scope),
                complete=self.completes(name, scope) and j not in idle,
            )
            for j, name in enumerate(scope.columns)
        }
        return Effect(adds=made) if self.suffix else Effect(replaces=made)

    def finished(self, values: Array, name: str, scope: Scope) -> Array:
        """Computed floats, rounded to the type that the column is to have."""
        narrow = values.dtype == np.float64 and self.output_type(scope.types[name]) == pa.float32()
        return values.astype(np.float32) if narrow else values


class FormulaStep(ColumnStep):
    """Learns a `PerColumn`, and maps each value by `formula`."""

    by: By = ()

    is_formula = True

    def formula(self, x: Floats, learnt: Any) -> Array:
        """The result for one column, given the numbers learnt for each row's group."""
        raise NotImplementedError

    def apply(self, block: Block, scope: Scope, prepared: PerColumn) -> Block:
        codes = prepared.groups.locate(block) if self.by else None
        idle = prepared.unlearnt()
        results: dict[str, Any] = {}
        with np.errstate(over="ignore", invalid="ignore"):
            for j, name in block.among(scope.columns):
                results[self.output_name(name)] = (
                    block[name]
                    if j in idle
                    else self.finished(
                        self.formula(block.floats(name), prepared.at(j, codes)), name, scope
                    )
                )
        return block.write(results)


class InvertibleStep(FormulaStep):
    """A `FormulaStep` that `inverse_transform` can undo."""

    def backward(self, y: Floats, learnt: Any) -> Array:
        """The inverse of `formula`."""
        raise NotImplementedError

    def inverse(self) -> Step:
        return Inverse(of=self, by=self.by)


class Inverse(FormulaStep):
    """Undoes a step, in whichever of the columns that it wrote are there."""

    of: InvertibleStep

    def formula(self, x: Floats, learnt: Any) -> Array:
        return self.of.backward(x, learnt)


@dataclass(frozen=True, eq=False)
class Affine(PerColumn):
    """`(x - shift) / scale`."""

    shift: Floats
    scale: Floats


class AffineStep(InvertibleStep):
    """Learns a shift and a scale."""

    def completes(self, name: str, scope: Scope) -> bool:
        return name in scope.complete

    def formula(self, x: Floats, learnt: Affine) -> Array:
        y = x - learnt.shift
        y /= learnt.scale
        return y

    def backward(self, y: Floats, learnt: Affine) -> Array:
        return y * learnt.scale + learnt.shift


def divisor(spread: Floats) -> Floats:
    """A spread to divide by. A constant column has none, and is only shifted."""
    return np.where(spread == 0, 1.0, spread)
