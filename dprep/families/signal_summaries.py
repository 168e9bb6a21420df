"""Summaries of signals. A block without a list cannot know their length, and says 0."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

import numpy as np

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.groups import Groups, Keys
from dprep.data.types import Array, Floats, Ints
from dprep.errors import Error, sized
from dprep.families.signalwise import Signal
from dprep.summaries.regression import Factors, FactorState, RFactors
from dprep.summary import Summary


class EnergyState(NamedTuple):
    """Of the signals without a gap. The last three are of shape (1, coefficients)."""

    length: Ints
    rows: Floats
    total: Floats
    """The sum of the squares of all values."""
    kept: Floats
    """The sums of the squares of the coefficients that reach the threshold."""
    mean: Floats
    squares: Floats
    """The sums of squared deviations from the mean."""


@dataclass(frozen=True, eq=False)
class Energy(Summary[EnergyState]):
    """How the signals' energy and variance are spread over the coefficients of `transform`."""

    signal: Signal = field(kw_only=True)
    transform: Callable[[Floats], Floats] = field(kw_only=True)
    threshold: float = 0

    def partial(self, block: Block, groups: Groups) -> EnergyState:
        x = self.signal.read(block)
        tiles = (self._of_tile(tile, energy) for _, tile, energy in self.signal.tiles(x))
        nothing = self._of_tile(np.zeros((len(x), 0)), np.zeros(0))
        return reduce(self.merge, tiles, nothing)

    def _of_tile(self, x: Floats, energy: Floats) -> EnergyState:
        if not (whole := ~np.isnan(energy)).all():
            x, energy = x.compress(whole, 1), energy.compress(whole)
        y = self.transform(x) if len(x) else x
        kept = row_squares(np.where(np.abs(y) < self.threshold, 0, y) if self.threshold else y)
        mean = y.sum(axis=1) / max(len(energy), 1)
        values = len(x), float(len(energy)), energy.sum(), kept, mean
        return EnergyState(
            *(np.array([each]) for each in (*values, row_squares(y - mean[:, None])))
        )

    def merge(self, a: EnergyState, b: EnergyState) -> EnergyState:
        state: EnergyState = self.signal.merged(a, b, (a.length[0], b.length[0]), _both)
        return state

    def finish(self, keys: Keys, state: EnergyState) -> EnergyState:
        return EnergyState(*(each[0] for each in state))


def row_squares(y: Floats) -> Floats:
    """The sum of squares of each row."""
    return np.asarray(np.einsum("ij,ij->i", y, y))


def _both(a: EnergyState, b: EnergyState) -> EnergyState:
    rows, delta = a.rows + b.rows, b.mean - a.mean
    share = b.rows / np.maximum(rows, 1)
    squares = a.squares + b.squares + delta * delta * (a.rows * share)
    sums = rows, a.total + b.total, a.kept + b.kept
    return EnergyState(a.length, *sums, a.mean + delta * share, squares)


@dataclass(frozen=True)
class SignalFactors(RFactors):
    """The R factor of the signals without a gap."""

    signal: Signal = field(kw_only=True)

    def values(self, block: Block) -> Sequence[Array]:
        x = self.signal.read(block)
        return x if isinstance(x, list) else list(arrays.contiguous(x))

    def partial(self, block: Block, groups: Groups) -> FactorState:
        length = self.signal.length or len(self.signal.read(block))
        if (size := 8 * (1 + length) ** 2) > self.limit:
            raise Error(
                f"signals of length {length:,} need {sized(size)} of memory, and the limit is "
                f"{sized(self.limit)}. Shorten them first, for example with reduce_dct."
            )
        if not length:
            return FactorState(np.zeros(1), np.zeros((1, 1, 1)), *np.zeros((3, 1, 0)))
        return super().partial(block, groups)

    def merge(self, a: FactorState, b: FactorState) -> FactorState:
        lengths = a.origin.shape[1], b.origin.shape[1]
        state: FactorState = self.signal.merged(a, b, lengths, super().merge)
        return state

    def finish(self, keys: Keys, state: FactorState) -> Factors:
        if not state.rows[0] and not state.infinite.any():
            raise self.signal.refuse_none()
        return super().finish(keys, state)
