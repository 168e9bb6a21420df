"""Count, extremes, mean and variance of each column."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dprep.data.block import Block
from dprep.data.groups import Groups, Keys
from dprep.data.types import Array, Floats, Names
from dprep.errors import Error, counted
from dprep.kernels import grouped
from dprep.summary import Summary


class MomentState(NamedTuple):
    """Arrays of shape (groups, columns), but for `rows`, which has one column."""

    rows: Floats
    present: Floats
    infinite: Floats
    low: Floats
    high: Floats
    mean: Floats
    residue: Floats
    """The true mean less `mean`, without which a small spread on a large offset is lost."""
    squares: Floats
    """The sum of squared deviations from the mean."""

    @classmethod
    def constant(cls, count: Floats, value: Floats) -> MomentState:
        """The state of `count` more copies of `value`, in rows that are already counted."""
        count = np.where(np.isnan(value), 0, count)
        value, zero = np.where(count > 0, value, 0), np.zeros_like(count)
        return cls(zero[:, :1], count, zero, value, value, value, zero, zero)


@dataclass(frozen=True)
class MomentValues:
    """Arrays of shape (groups, columns), NaN where a group has no value.

    With `by` a last row holds the overall values.
    """

    groups: Keys
    rows: Floats
    count: Floats
    infinite: Floats
    min: Floats
    max: Floats
    mean: Floats
    squares: Floats

    def variance(self, ddof: int = 0) -> Floats:
        """The variance with divisor `count - ddof`, and NaN where that is not positive."""
        return self.squares / np.where(self.count > ddof, self.count - ddof, np.nan)

    def std(self, ddof: int = 0) -> Floats:
        """The square root of the variance."""
        return np.sqrt(self.variance(ddof))


@dataclass(frozen=True)
class Moments(Summary[MomentState]):
    """Answered by `MomentValues`. An infinity is refused, or with `skip_infinite` only counted."""

    skip_infinite: bool = False

    any_order = True

    def partial(self, block: Block, groups: Groups) -> MomentState:
        if self.by:
            cells = np.zeros((len(self.columns), len(groups), 7))
            for name, own in zip(self.columns, cells, strict=True):
                grouped.add_moments(block.floats(name), groups.codes, own)
        else:
            cells = np.array([[_moments(block[name].present())] for name in self.columns])
            cells = cells.reshape(len(self.columns), 1, 7)
        return MomentState(groups.sizes[:, None].astype(float), *cells.T)

    def merge(self, a: MomentState, b: MomentState) -> MomentState:
        count = a.present + b.present
        share = b.present / np.maximum(count, 1)
        with np.errstate(over="ignore", invalid="ignore"):
            # Where one side is empty, it takes the other's place, so that nothing is rounded.
            base = np.where(a.present > 0, a.mean, b.mean)
            residue = np.where(a.present > 0, a.residue, b.residue)
            delta = np.where(b.present > 0, (b.mean - base) + (b.residue - residue), 0)
            mean = base + delta * share
            residue += delta * share - (mean - base)
            squares = a.squares + b.squares + delta * delta * (a.present * share)
        return MomentState(
            a.rows + b.rows,
            count,
            a.infinite + b.infinite,
            np.where((b.present == 0) | (a.present > 0) & (a.low < b.low), a.low, b.low),
            np.where((b.present == 0) | (a.present > 0) & (a.high > b.high), a.high, b.high),
            mean,
            residue,
            squares,
        )

    def finish(self, keys: Keys, state: MomentState) -> MomentValues:
        last = self.overall(state, len(keys)) if self.by else state
        spoilt = (last.low < last.high) & ~((last.squares > 1e-290) & (last.squares < np.inf))
        if not self.skip_infinite:
            refuse_infinite(self.columns, last.infinite[0])
        if spoilt.any() and not self.skip_infinite:
            raise Error(
                f"column {self.columns[spoilt.argmax()]!r} varies on a scale whose square "
                "float64 cannot hold (beyond 1e-145 to 1e150). Change its units first."
            )
        levels = map(_values, [state, last] if self.by else [last])
        return MomentValues(keys, *map(np.concatenate, zip(*levels, strict=True)))


def _values(state: MomentState) -> Iterator[Floats]:
    yield from (state.rows, state.present, state.infinite)
    constant, seen = state.low == state.high, state.present > 0
    yield np.where(seen, state.low, np.nan)
    yield np.where(seen, state.high, np.nan)
    yield np.where(seen, np.where(constant, state.low, state.mean + state.residue), np.nan)
    yield np.where(seen, np.where(constant, 0, state.squares), np.nan)


def refuse_infinite(columns: Names, counts: Array) -> None:
    """Name the first column that holds an infinity."""
    for name, count in zip(columns, counts, strict=True):
        if count:
            raise Error(
                f"column {name!r} has {counted(int(count), 'infinite value')}, which would spoil "
                "the result. Make them missing first, or leave the column out."
            )


def _moments(x: Array) -> tuple[float, ...]:
    """A state's fields after `rows`, by NumPy, which unlike the compiled loop starts at once."""
    x, present = x.astype(float, copy=False), len(x)
    low, high = x.min(initial=np.inf), x.max(initial=-np.inf)
    if low == -np.inf or high == np.inf:
        count, _, *rest = _moments(x[np.isfinite(x)])
        return count, present - count, *rest
    if not present:
        return (0.0,) * 7
    with np.errstate(over="ignore", invalid="ignore"):
        mean = x.sum() / present
        first = (x := x - mean).sum()
        return present, 0, low, high, mean, first / present, max(x @ x - first**2 / present, 0)
