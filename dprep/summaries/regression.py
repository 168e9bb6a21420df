"""Tall-skinny QR: a small triangle that stands for all rows in least squares and PCA.

    factors = yield RFactors(predictors, target="y", degree=2)
    fitted = solve(factors).model.predict(block)  # solve is in least_squares.py

The terms are 1, then the powers of each column in turn, then the target. Powers are taken of the
distance from an origin amid the data, so neither a large offset nor a high degree costs digits.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from math import comb
from typing import NamedTuple

import numpy as np

from dprep.data.block import Block
from dprep.data.groups import Groups, Keys
from dprep.data.types import Array, Flags, Floats, Ints, Names
from dprep.errors import Error
from dprep.kernels.triangles import TALL, TINY, from_products, triangle, triangles
from dprep.summaries.moments import refuse_infinite
from dprep.summary import Summary
lazy from dprep.kernels.pairwise import Columns, complete_products


class FactorState(NamedTuple):
    """Of shapes (groups,), (groups, terms, terms), and for the rest (groups, columns)."""

    rows: Floats
    factor: Floats
    origin: Floats
    infinite: Floats
    precision: Floats
    """The relative rounding of the type that the values came in."""


@dataclass(frozen=True, eq=False)
class Factors:
    """Each group's R factor, about its means. With `by` a last row holds that of all groups.

    `factor[:, 1:, 1:]` is the factor of the centred terms. A constant column's terms are all 0.
    """

    of: RFactors
    groups: Keys
    rows: Floats
    factor: Floats
    mean: Floats
    """Of shape (groups, columns), the target last."""
    precision: Floats


@dataclass(frozen=True)
class RFactors(Summary[FactorState]):
    """Answered by `Factors`, over the rows that have no gap in the columns or the target."""

    target: str | None = None
    degree: int = 1

    @property
    def variables(self) -> Names:
        """The columns, and the target if there is one."""
        return self.columns + (() if self.target is None else (self.target,))

    @property
    def reads(self) -> Names:
        return self.variables + self.by

    def values(self, block: Block) -> Sequence[Array]:
        """The floats of each variable, which may be anything where its column's mask is false."""
        return [block[name].unmasked() for name in self.variables]

    def degrees(self, variables: int) -> list[int]:
        """The highest power of each of so many variables."""
        return [self.degree] * (variables - 1) + [self.degree if self.target is None else 1]

    def partial(self, block: Block, groups: Groups) -> FactorState:
        values = self.values(block)
        degrees = self.degrees(len(values))
        self.check_size(len(groups), 8 * (1 + sum(degrees)) ** 2)
        if state := self._unsorted(block, values, groups):
            return state
        masks = [mask for name in self.variables if (mask := block[name].mask()) is not None]
        order, sizes, infinite = complete_rows(values, masks, groups)
        origin, precision = np.zeros((2, len(groups), len(values)))
        terms = np.empty((1 + sum(degrees), sizes.sum()))
        terms[0], at = 1, 1
        with np.errstate(all="ignore"):
            for j, (x, degree) in enumerate(zip(values, degrees, strict=True)):
                x = x if order is None else x.take(order, mode="clip")
                origin[:, j] = central(x, sizes)
                precision[sizes > 0, j] = np.finfo(x.dtype).eps / 2
                centre = origin[:, j] if len(sizes) == 1 else origin[:, j].repeat(sizes)
                fill_powers(terms[at : at + degree], x, centre)
                at += degree
            factor = triangles(terms, sizes)
        return FactorState(sizes.astype(float), factor, origin, infinite, precision)

    def _unsorted(
        self, block: Block, values: Sequence[Array], groups: Groups
    ) -> FactorState | None:
        """For a few large groups, such as folds, sorting the rows would be most of the work."""
        if not self.target or self.degree > 1 or not 1 < len(groups) <= min(block.rows // TALL, 64):
            return None
        columns = Columns.of(values, [block[name].mask() for name in self.variables])
        products = complete_products(columns, groups.codes, len(groups))
        if (products.diagonal(0, 1, 2) < TINY).any() or (factor := from_products(products)) is None:
            return None
        own = columns.origin, np.zeros(len(values)), [np.finfo(x.dtype).eps / 2 for x in values]
        return FactorState(products[:, 0, 0], factor, *np.stack([own] * len(groups), axis=1))

    def merge(self, a: FactorState, b: FactorState) -> FactorState:
        rows, both = a.rows + b.rows, (a.rows > 0) & (b.rows > 0)
        origin = np.where(a.rows[:, None] > 0, a.origin, b.origin)
        factor = a.factor + b.factor
        with np.errstate(all="ignore"):
            origin[both] += ((b.origin - a.origin) * (b.rows / rows)[:, None])[both]
            sides = (self.moved(s.factor[both], (s.origin - origin)[both]) for s in (a, b))
            factor[both] = triangle(*sides)
        precision = np.maximum(a.precision, b.precision)
        return FactorState(rows, factor, origin, a.infinite + b.infinite, precision)

    def finish(self, keys: Keys, state: FactorState) -> Factors:
        if self.by:
            pairs = zip(state, self.overall(state, len(keys)), strict=True)
            state = FactorState(*map(np.concatenate, pairs))
        return self.centred(keys, state)

    def centred(self, keys: Keys, state: FactorState) -> Factors:
        """A state about its means, once it is seen to be sound."""
        degrees = self.degrees(state.origin.shape[1])
        names = self.variables * (len(degrees) // len(self.variables))  # one list column is many
        refuse_infinite(names, state.infinite.max(axis=0, initial=0))
        size = np.abs(state.factor).max(axis=(0, 1), initial=0)[1:]
        if (spoilt := (size != 0) & ~((size > 1e-145) & (size < 1e150))).any():
            raise Error(
                f"column {np.repeat(names, degrees)[spoilt.argmax()].item()!r} varies on a scale "
                "whose powers float64 cannot hold. Change its units first."
            )
        first = np.cumsum([1, *degrees[:-1]])
        mean = state.origin + state.factor[:, 0, first] / np.sqrt(state.rows.clip(1))[:, None]
        factor = self.moved(state.factor, state.origin - mean)
        return Factors(self, keys, state.rows, factor, mean, state.precision)

    def moved(self, factor: Floats, step: Floats) -> Floats:
        """The factor, or any rows of terms, once `step` is added to each variable."""
        if self.degree > 1:
            return factor @ binomials(step, self.degrees(step.shape[1]))
        return factor + factor[:, :, :1] * np.pad(step, [(0, 0), (1, 0)])[:, None]


def complete_rows(
    values: Sequence[Array], masks: list[Flags], groups: Groups
) -> tuple[Ints | None, Ints, Floats]:
    """The rows with only finite values, group by group (None for all, as they are); how many
    each group has; and the infinities, of shape (groups, columns), in rows that have no gap."""
    order = groups.order() if len(groups) > 1 else None
    infinite = np.zeros((len(groups), len(values)))
    with np.errstate(over="ignore", invalid="ignore"):
        doubtful = {j: x for j, x in enumerate(values) if not np.isfinite(x @ x)}
    if not (doubtful or masks) or not len(groups):
        return order, groups.sizes, infinite
    keep = reduce(np.logical_and, [*masks, *(x == x for x in doubtful.values())])
    spoilt = {j: np.flatnonzero(np.isinf(x) & keep) for j, x in doubtful.items()}
    for j, at in spoilt.items():
        infinite[:, j], keep[at] = np.bincount(groups.codes[at], minlength=len(groups)), False
    if order is None:
        return np.flatnonzero(keep), np.array([np.count_nonzero(keep)]), infinite
    keep = keep.take(order)
    through = np.r_[0, np.cumsum(keep, dtype=np.int32)][np.cumsum(groups.sizes)]
    return order.compress(keep), np.diff(through, prepend=0), infinite


def central(x: Array, sizes: Ints) -> Floats:
    """For groups one after another: the median of five of their values, or 0 if they have none.

    Sums about it lose little to rounding, and are exactly 0 for a constant.
    """
    origin, seen = np.zeros(len(sizes)), np.flatnonzero(sizes)
    five = np.cumsum(sizes)[seen, None] - 1 - (sizes[seen, None] - 1) * np.arange(5) // 4
    origin[seen] = np.sort(x[five])[:, 2]
    return origin


def fill_powers(out: Floats, x: Array, origin: Floats) -> None:
    """Write the powers of `x - origin`, from the first, to the rows of `out`."""
    np.subtract(x, origin, out=out[0])
    for k in range(1, len(out)):
        np.multiply(out[k - 1], out[0], out=out[k])


def binomials(step: Floats, degrees: Sequence[int]) -> Floats:
    """For each group, the triangle that turns the terms of x into those of x + step."""
    matrix = np.tile(np.eye(1 + sum(degrees)), (len(step), 1, 1))
    at = 0
    for j, degree in enumerate(degrees):
        for k in range(1, degree + 1):
            for i in range(k):
                matrix[:, at + i if i else 0, at + k] = comb(k, i) * step[:, j] ** (k - i)
        at += degree
    return matrix
