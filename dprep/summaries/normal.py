"""A multivariate normal, and the two ways to take its E step over data with gaps."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dprep.data.block import Block
from dprep.data.groups import Groups, Keys
from dprep.data.types import Floats, Ints
from dprep.kernels import normal
from dprep.summaries.comoments import CoMoments, outer
from dprep.summary import Summary

FLOOR = 1e-8
"""The least eigenvalue that a correlation matrix is given, so that collinear columns invert."""


class Expected(NamedTuple):
    """What an E step sums for each group, in the standard units of the model that it used."""

    rows: Floats
    first: Floats
    products: Floats
    covariance: Floats
    missing: Floats
    log_det: Floats


@dataclass(frozen=True, eq=False)
class Normal:
    """A mean and a covariance matrix for each group."""

    mean: Floats
    covariance: Floats

    @cached_property
    def std(self) -> Floats:
        """The standard deviations."""
        return np.asarray(np.sqrt(self.covariance.diagonal(axis1=1, axis2=2).clip(0)))

    @cached_property
    def spectrum(self) -> tuple[Floats, Floats]:
        """Eigenvalues and vectors of the correlations; a constant column correlates with none."""
        scale = np.where(self.std > 0, self.std, np.inf)
        correlation = self.covariance / outer(scale, scale)
        np.einsum("gjj->gj", correlation)[:] = 1
        values, vectors = np.linalg.eigh(correlation)
        return values, vectors

    @cached_property
    def precision(self) -> Floats:
        """The inverse of the correlation matrix."""
        values, vectors = self.spectrum
        return (vectors / np.maximum(values, FLOOR)[:, None, :]) @ vectors.transpose(0, 2, 1)

    def fill(self, x: Floats, codes: Ints, noise: Floats) -> None:
        """Fill the gaps of (columns, rows) `x` in place, each row under its group's model."""
        normal.fill(x, codes, self.mean, self.std, self.precision, noise)

    def expect(self, x: Floats, groups: Groups, weights: Floats, centre: Floats) -> Expected:
        """The E step over the rows of `x`, which it overwrites with their expectations."""
        sums = normal.expect(x, groups.codes, weights, centre, self.std, self.precision)
        rows = np.bincount(groups.codes, weights, len(groups)).astype(float)
        return Expected(rows, *groups.products(x, np.zeros_like(centre)), *sums)

    def maximise(self, sums: Expected) -> Normal:
        """The M step."""
        rows = np.maximum(sums.rows, 1)[:, None]
        shift = sums.first / rows
        covariance = (sums.products + sums.covariance) / rows[:, :, None] - outer(shift, shift)
        return Normal(self.mean + shift * self.std, covariance * outer(self.std, self.std))

    def log_likelihood(self, sums: Expected) -> Floats:
        """Of the observed cells of the columns that vary, from this model's own E step."""
        observed = np.where(self.std > 0, sums.rows[:, None] - sums.missing, 0)
        units = observed * np.log(2 * np.pi * np.where(self.std > 0, self.std, 1) ** 2)
        log_det = sums.rows * np.log(np.maximum(self.spectrum[0], FLOOR)).sum(axis=1) + sums.log_det
        distance = np.einsum("gjk,gjk->g", self.precision, sums.products)
        return np.asarray(-(units.sum(axis=1) + log_det + distance) / 2)

    def take(self, groups: Ints) -> Normal:
        """The models of these groups, without working out their precision again."""
        taken = Normal(self.mean[groups], self.covariance[groups])
        vars(taken)["precision"] = self.precision[groups]
        return taken


@dataclass(frozen=True, eq=False)
class Expectation(Summary[Expected]):
    """An E step as a pass over the rows. Answered by `Expected`."""

    keys: Keys = Keys()  # noqa: RUF009
    model: Normal | None = None

    def partial(self, block: Block, groups: Groups) -> Expected:
        assert self.model is not None
        model = self.model.take(self.keys.find(groups.keys))
        return model.expect(block.matrix(self.columns), groups, np.ones(block.rows), model.mean)

    def merge(self, a: Expected, b: Expected) -> Expected:
        return Expected(*map(np.add, a, b, strict=True))


@dataclass(frozen=True)
class Patterns:
    """All that an E step needs of the rows, in a size that does not grow with them."""

    groups: Groups
    """The group of each pattern."""
    rows: Floats
    mean: Floats
    """Of shape (columns, patterns), NaN where the pattern has its gaps."""
    residue: Floats
    factors: Floats
    """Made-up deviations that have each pattern's scatter and its gaps: (columns, deviations)."""
    owners: Ints
    """The pattern of each deviation."""

    def expect(self, model: Normal) -> Expected:
        """The E step is linear, so it can take each pattern's mean and factors for its rows."""
        of_factors = type(self.groups)(self.groups.keys, self.groups.codes[self.owners])
        means = (self.mean - model.mean[self.groups.codes].T + self.residue) * np.sqrt(self.rows)
        means, origin = np.ascontiguousarray(means), np.zeros_like(model.mean)
        between = model.expect(means, self.groups, self.rows, origin)
        within = model.expect(self.factors.copy(), of_factors, np.zeros(len(self.owners)), origin)
        first = self.groups.sums(means * np.sqrt(self.rows))
        return between._replace(first=first, products=between.products + within.products)


@dataclass(frozen=True)
class PatternSums(Summary[CoMoments]):
    """Co-moments of the rows that share a group and a pattern of gaps. Answered by `Patterns`."""

    limit = 32 * 2**20
    tentative = True

    def group(self, block: Block) -> Groups:
        bits = np.zeros((block.rows, -(-len(self.columns) // 64) * 8), np.uint8)
        for at in range(0, len(self.columns), 8):
            eight = (np.isnan(block[name].floats()) for name in self.columns[at : at + 8])
            bits[:, at // 8] = sum(gaps.view(np.uint8) * (1 << j) for j, gaps in enumerate(eight))
        words = np.ascontiguousarray(bits.view(np.int64).T)
        gaps = {f"\0gaps{i}": word for i, word in enumerate(words)}
        return Groups.of(block.write(gaps), (*self.by, *gaps))

    def partial(self, block: Block, groups: Groups) -> CoMoments:
        width = len(self.columns)
        self.check_size(len(groups), 8 * (width + 1) ** 2)
        return CoMoments.of(block.matrix(self.columns), groups)  # NaN wherever a gap takes part

    def merge(self, a: CoMoments, b: CoMoments) -> CoMoments:
        return a.merge(b)

    def finish(self, keys: Keys, state: CoMoments) -> Patterns:
        cells = Block({}, len(keys)).write(keys.columns())
        gaps = np.isnan(state.mean.T)
        scatter = np.nan_to_num(state.scatter, posinf=0, neginf=0)  # `Moments` refuses infinities
        scale = np.sqrt(np.maximum(np.einsum("gjj->gj", scatter), 0))
        unit = np.where(scale > 0, scale, 1)
        values, vectors = np.linalg.eigh(scatter / outer(unit, unit))
        owners, which = np.nonzero(values > 1e-15)
        factors = vectors[owners, :, which] * np.sqrt(values[owners, which, None]) * scale[owners]
        return Patterns(
            Groups.of(cells, self.by),
            state.rows,
            state.mean.T,
            np.nan_to_num(state.residue.T),
            np.ascontiguousarray(np.where(gaps[:, owners], np.nan, factors.T)),
            owners,
        )
