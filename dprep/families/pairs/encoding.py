"""Rows of any kinds of column as points, and the summaries that this takes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.groups import Groups, Keys
from dprep.data.types import Floats, Names
from dprep.errors import Error, listed
from dprep.families.pairs.points import Points, fold
from dprep.summaries.comoments import CoMoments
from dprep.summaries.moments import refuse_infinite
from dprep.summary import Summary

_LARGEST = 1e150
_NANOSECONDS = {"s": 1e9, "ms": 1e6, "us": 1e3, "ns": 1.0}


@dataclass(frozen=True, eq=False)
class Encoding:
    """Turns a block into a (columns, rows) matrix, NaN where missing. Booleans are 0 and 1."""

    columns: Names
    nominal: Mapping[str, Keys] = field(default_factory=dict)
    """Columns that become their value's position among these."""
    ordinal: Mapping[str, Names] = field(default_factory=dict)
    """The same, for levels that are in order and given as text."""
    unit: bool = False
    """Whether ordinal columns run from 0 to 1."""
    presence: Names = ()
    """Columns in which all that is not 0 is 1."""
    compared: Names = ()
    """Columns of which equality alone counts, so that no two integers may round to one float."""
    whitening: tuple[Floats, Floats] | None = None
    """A mean to take off, and then axes to project on, as (columns, axes)."""

    def __call__(self, block: Block) -> Floats:
        values = np.empty((len(self.columns), block.rows))
        for j, name in enumerate(self.columns):
            values[j] = self._column(name, block)
        self._check(values, block)
        if self.whitening is None or not block.rows:
            return values
        mean, axes = self.whitening
        # BLAS would round a row by its place in the block, and so set twins apart.
        return fold("products", Points(axes), Points(values - mean[:, None]))

    def _column(self, name: str, block: Block) -> Floats:
        if name in self.nominal:
            return np.where(block[name].missing(), np.nan, self.nominal[name].locate(block))
        if name in self.ordinal:
            return self._ranks(name, block)
        if pa.types.is_temporal((array := block[name].arrow()).type):
            tick = 86400e9 if array.type == pa.date32() else _NANOSECONDS[_unit(array.type)]
            return np.where(block[name].missing(), np.nan, arrays.to_numpy(array) * tick)
        values = block[name].floats()
        return np.abs(np.sign(values)) if name in self.presence else values

    def _ranks(self, name: str, block: Block) -> Floats:
        levels, texts = self.ordinal[name], block[name].arrow().cast(pa.string())
        ranks = arrays.to_floats(pc.index_in(texts, value_set=arrays.texts(levels)))
        if (strange := np.isnan(ranks) & ~block[name].missing()).any():
            raise Error(
                f"column {name!r} holds {texts[int(strange.argmax())].as_py()!r}, which is not "
                f"among its levels: {listed(levels)}. Add it to ordinal."
            )
        return ranks / max(len(levels) - 1, 1) if self.unit else ranks

    def _check(self, values: Floats, block: Block) -> None:
        largest = np.fmax.reduce(np.abs(values), axis=1, initial=0)
        if (largest >= _LARGEST).any():
            refuse_infinite(self.columns, np.isinf(values).sum(axis=1))
            raise Error(
                f"column {self.columns[largest.argmax()]!r} has values whose square float64 "
                "cannot hold (beyond 1e150). Change its units first."
            )
        for name in (self.columns[j] for j in np.flatnonzero(largest >= 2**53)):
            if name in self.compared and not pa.types.is_floating(block[name].arrow().type):
                raise Error(
                    f"column {name!r} holds numbers too long to compare as floats. "
                    "Cast it to text, or leave it out."
                )


def _unit(type_: pa.DataType) -> str:
    return str(getattr(type_, "unit", "ms"))


class Extremes(NamedTuple):
    """Of shape (1, columns), NaN where there is no value."""

    low: Floats
    high: Floats

    def merge(self, other: Extremes) -> Extremes:
        """The state of both sets of rows."""
        return Extremes(np.fmin(self.low, other.low), np.fmax(self.high, other.high))


@dataclass(frozen=True)
class Spread(Summary[Extremes | CoMoments]):
    """Answered by the `Extremes` of the points, or the `CoMoments` of those without a gap."""

    encoding: Encoding = field(kw_only=True)
    covariance: bool = False

    def partial(self, block: Block, groups: Groups) -> Extremes | CoMoments:
        x = self.encoding(block)
        if not self.covariance:
            return Extremes(
                *(f.reduce(x, axis=1, initial=np.nan)[None] for f in (np.fmin, np.fmax))
            )
        self.check_size(1, 8 * len(x) ** 2)
        x = x[:, ~np.isnan(x).any(axis=0)]
        return CoMoments.of(x, Groups.of(Block({}, x.shape[1]), ()))

    def merge(self, a: Extremes | CoMoments, b: Extremes | CoMoments) -> Extremes | CoMoments:
        return a.merge(b)  # type: ignore[arg-type]
