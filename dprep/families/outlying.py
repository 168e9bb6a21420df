"""Bases for steps that find outliers. They differ in the verdict, and share the four actions."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
from pydantic import Field, model_validator

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.columns import Column
from dprep.data.groups import Keys
from dprep.data.types import Array, Flags, Floats, Names, fractional
from dprep.errors import counted, listed
from dprep.families.columnwise import By, ColumnStep
from dprep.learnt import PerColumn
from dprep.scope import Effect, Made, Scope
from dprep.summaries.moments import refuse_infinite

FLAG = "outlier"
MAD_SCALE = 1.482602218505602
"""The standard deviation of a normal distribution whose median absolute deviation is 1."""


class OutlierStep(ColumnStep):
    """Flags, drops, clips or blanks. A missing value is never an outlier."""

    action: Literal["flag", "drop", "clip", "blank"] = Field(
        "flag", description="What to do with outliers. New data has no rows dropped."
    )
    by: By = ()

    keeps_units = True

    @model_validator(mode="after")
    def _has_use_for_suffix(self) -> Self:
        if self.suffix and self.action == "drop":
            raise ValueError("dropping rows writes no column, so leave out suffix")
        return self

    @property
    def skips_new(self) -> bool:
        return self.action == "drop" if self.on_new is None else self.on_new == "skip"

    def output_type(self, type_: pa.DataType) -> pa.DataType:
        return fractional(type_) if self.action == "clip" else type_

    def completes(self, name: str, scope: Scope) -> bool:
        return self.action == "clip" and name in scope.complete

    def flags(self, scope: Scope) -> dict[str, str]:
        """Each flag, with a column that it is about."""
        raise NotImplementedError

    def effect(self, scope: Scope, learnt: Any) -> Effect:
        if self.action == "drop":
            read = (*self.sources(name, scope) for name in scope.columns)
            return Effect(rows=tuple(dict.fromkeys(read)))
        if self.action == "flag":
            made = {
                flag: Made(pa.bool_(), self.sources(name, scope), marker=True, complete=True)
                for flag, name in self.flags(scope).items()
            }
            return Effect(adds=made)
        return super().effect(scope, learnt)


class ValueOutliers(OutlierStep):
    """Judges each value by itself: it is an outlier if it is strictly outside its bounds."""

    def bounds(self, block: Block, scope: Scope, prepared: Any) -> Iterator[tuple[str, Any, Any]]:
        """For each column that the pass needs: its name, and the least and greatest usual value.

        Bounds are scalars or one per row, and NaN bounds nothing. They are None for a column
        that had nothing to learn from.
        """
        raise NotImplementedError

    def output_name(self, name: str) -> str:
        return name + (self.suffix or (f"_{FLAG}" if self.action == "flag" else ""))

    def flags(self, scope: Scope) -> dict[str, str]:
        return {self.output_name(name): name for name in scope.columns}

    def apply(self, block: Block, scope: Scope, prepared: Any) -> Block:
        results: dict[str, Any] = {}
        dropped = np.zeros(block.rows, bool)
        for name, low, high in self.bounds(block, scope, prepared):
            x, output = block.floats(name), self.output_name(name)
            outside = np.zeros(block.rows, bool) if low is None else (x < low) | (x > high)
            block.tally["outliers"] += int(np.count_nonzero(outside))
            if self.action == "drop":
                dropped |= outside
            elif self.action == "flag":
                results[output] = outside
            elif self.action == "blank" or low is None:
                results[output] = _blanked(block[name], outside)
            else:
                results[output] = self.finished(_clipped(x, outside, low, high), name, scope)
        return block.write(results).filter(~dropped)


class RowOutliers(OutlierStep):
    """Judges whole rows by their distance from a centre. `clip` moves a row straight toward it."""

    def reach(self, x: Floats, block: Block, prepared: Any) -> tuple[Floats, Floats]:
        """Each row's distance as a multiple of the greatest usual one, and its centre.

        `x` is (columns, rows), finite or NaN, and free to be overwritten. The centres broadcast
        to its shape. A row beyond 1 is an outlier, and one at NaN is not. A value whose centre
        is NaN took no part, and is left as it is.
        """
        raise NotImplementedError

    def idle(self, prepared: Any) -> list[int]:
        """The positions of the columns that held nothing to learn from."""
        return list(prepared.unlearnt())

    def sources(self, name: str, scope: Scope) -> Names:
        return scope.columns + self.key_columns()

    def flags(self, scope: Scope) -> dict[str, str]:
        return {FLAG + (self.suffix or ""): scope.columns[0]}

    def apply(self, block: Block, scope: Scope, prepared: Any) -> Block:
        x = block.matrix(scope.columns)
        infinite = np.isinf(x)
        if self.action == "clip":
            refuse_infinite(scope.columns, np.count_nonzero(infinite, axis=1))
        x[infinite] = np.nan
        reach, centre = self.reach(x, block, prepared)
        outside = (reach > 1) | infinite.any(axis=0)
        block.tally["outliers"] += int(np.count_nonzero(outside))
        if self.action == "drop":
            return block.filter(~outside)
        if self.action == "flag":
            return block.write(dict.fromkeys(self.flags(scope), outside))
        results: dict[str, Any] = {}
        idle, centre = self.idle(prepared), np.broadcast_to(centre, x.shape)
        for j, name in enumerate(scope.columns):
            output = self.output_name(name)
            if j in idle:
                results[output] = block[name]
            elif self.action == "blank":
                results[output] = _blanked(block[name], outside)
            else:
                values = block.floats(name).copy()
                at = np.flatnonzero(outside & ~np.isnan(centre[j]))
                values[at] = centre[j, at] + (values[at] - centre[j, at]) / reach[at]
                results[output] = self.finished(values, name, scope)
        return block.write(results)


@dataclass(frozen=True, eq=False)
class Bounds(PerColumn):
    """The least and the greatest usual value. They are infinite where there is no spread."""

    low: Floats
    high: Floats

    @classmethod
    def around(cls, groups: Keys, low: Floats, high: Floats, spread: Floats) -> Bounds:
        """These bounds, wherever there is a spread to judge by."""
        flat = spread == 0
        return cls(groups, np.where(flat, -np.inf, low), np.where(flat, np.inf, high))

    def notes(self, columns: Names) -> list[str]:
        return no_spread(self.groups, columns, np.isinf(self.high))


class BoundsStep(ValueOutliers):
    """Learns `Bounds` for each column and group."""

    is_formula = True

    def bounds(
        self, block: Block, scope: Scope, prepared: PerColumn
    ) -> Iterator[tuple[str, Any, Any]]:
        codes = prepared.groups.locate(block) if self.by else None
        for j, name in block.among(scope.columns):
            if j in prepared.unlearnt():
                yield name, None, None
            else:
                yield name, *self.usual(block.floats(name), prepared.at(j, codes))

    def usual(self, x: Floats, learnt: Any) -> tuple[Floats, Floats]:
        """The bounds for one column, given the numbers learnt for each row's group."""
        return learnt.low, learnt.high


def no_spread(groups: Keys, columns: Names, flat: Flags) -> list[str]:
    """What the run says of groups and columns whose spread is 0."""
    counts = np.count_nonzero(flat[: len(groups)], axis=0)
    places = [
        f"{name} ({counted(int(count), 'group')})" if groups.names else name
        for name, count in zip(columns, counts, strict=True)
        if count
    ]
    return [f"the spread is 0, so nothing is an outlier in: {listed(places)}"] if places else []


def _clipped(x: Floats, outside: Flags, low: Floats, high: Floats) -> Floats:
    if not outside.any():
        return x
    at, clipped = np.flatnonzero(outside), x.copy()
    low, high = (np.broadcast_to(bound, x.shape)[at] for bound in (low, high))
    clipped[at] = np.where(x[at] < low, low, high)
    return clipped


def _blanked(column: Column, outside: Flags) -> Column | pa.Array | Array:
    """The column with more gaps, and in its own type, so that large integers keep every digit."""
    if not outside.any():
        return column
    values = column.arrow()
    if values.type in (pa.float32(), pa.float64()):
        return np.where(outside, np.nan, column.floats())
    return arrays.take(values, np.arange(len(outside)), outside)
