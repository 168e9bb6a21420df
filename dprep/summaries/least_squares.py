"""The least-squares solution from R factors, its uncertainty, and predictions."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dprep.data.block import Block
from dprep.data.groups import Keys
from dprep.data.types import Flags, Floats, Names
from dprep.errors import Error, counted, listed
from dprep.kernels.triangles import triangle
from dprep.learnt import Learnt, per_group_table
from dprep.summaries.regression import Factors, binomials, fill_powers

COLLINEAR = 1e-7
"""A term is collinear if earlier ones leave less than this share of its spread, as in R's lm."""


@dataclass(frozen=True, eq=False)
class LinearModel(Learnt):
    """A polynomial in each predictor, for each group; with `by`, a last row is for all groups."""

    groups: Keys
    predictors: list[str]
    degree: int
    origin: Floats
    """Of shape (groups, predictors)."""
    weights: Floats
    """Of 1 and the powers of `x - origin`, of shape (groups, terms). NaN if there was no row."""

    @property
    def terms(self) -> list[str]:
        """The name of each term."""
        powers = ["", *(f"^{k}" for k in range(2, self.degree + 1))]
        return ["intercept", *(name + power for name in self.predictors for power in powers)]

    @property
    def coefficients(self) -> Floats:
        """Of 1 and the powers of x itself."""
        return np.asarray(np.matvec(_to_plain(self.origin, self.degree), self.weights))

    def predict(self, block: Block) -> Floats:
        """Each row's fitted value, by the overall model if its group has none. NaN at a gap."""
        codes = self.groups.locate(block) if self.groups.names else np.zeros(1, np.int64)
        codes = np.where(np.isnan(self.weights[codes, 0]), -1, codes)
        fitted, powers = np.zeros(block.rows), np.empty((self.degree, block.rows))
        with np.errstate(over="ignore", invalid="ignore"):
            for j, name in enumerate(self.predictors):
                fill_powers(powers, block[name].floats(), self.origin[codes, j])
                for k, power in enumerate(powers, 1 + j * self.degree):
                    power *= self.weights[codes, k]
                    fitted += power
        return np.asarray(fitted + self.weights[codes, 0])

    def table(self, columns: Names) -> pa.Table:
        values = {"coefficient": self.coefficients}
        return per_group_table(self.groups, {"term": self.terms}, values, overall=True)


@dataclass(frozen=True, eq=False)
class Solution:
    """A model for each group. Collinear terms are left out of it, with a weight of 0."""

    factors: Factors
    ridge: float
    model: LinearModel
    collinear: Flags
    """Of shape (groups, terms): those that earlier terms determine."""
    inverse: Floats
    """The inverse of the terms' factor, with the ridge in it."""

    def residual_squares(self, factor: Floats) -> Floats:
        """The sum of squared errors over the rows of another factor, about the same means."""
        weights = self.model.weights.copy()
        weights[:, 0] -= self.factors.mean[:, -1]
        errors = factor[:, :, -1] - np.matvec(factor[:, :, :-1], weights)
        return np.asarray(np.vecdot(errors, errors))

    def standard_errors(self) -> Floats:
        """Of the coefficients. NaN where no degree of freedom is left."""
        rows, factor = self.factors.rows, self.factors.factor
        spread, freedom = self.inverse, rows - (~self.collinear).sum(axis=1)
        if self.ridge:  # the sandwich, with n - tr(2H - HH) degrees of freedom
            whitened = factor[:, :, :-1] @ self.inverse
            hat = whitened.mT @ whitened
            spread = self.inverse @ whitened.mT
            freedom = rows - 2 * np.trace(hat, axis1=1, axis2=2) + (hat**2).sum(axis=(1, 2))
        variance = self.residual_squares(factor) / np.where(freedom > 1e-6, freedom, np.nan)
        spread = _to_plain(self.model.origin, self.model.degree) @ spread
        return np.asarray(np.hypot.reduce(spread, axis=2) * np.sqrt(variance)[:, None])

    def refuse_collinear(self, group: int = -1) -> None:
        """Name the first term that the rows cannot settle, by default the rows of all groups."""
        names, rows = self.model.terms, int(self.factors.rows[group])
        if not self.collinear[group].any():
            return
        if rows < len(names):
            raise Error(
                f"{counted(rows, 'row')} without a gap cannot settle {len(names)} coefficients. "
                "Fill the gaps first, or take fewer columns or a lower degree."
            )
        j, factor = int(self.collinear[group].argmax()), self.factors.factor[group]
        lengths = np.linalg.norm(factor[1:], axis=0)
        shares = np.abs(self.inverse[group, :j, :j] @ factor[:j, j]) * lengths[:j]
        others = [repr(names[i]) for i in np.flatnonzero(shares > 1e-4 * lengths[j])]
        finding = f"is collinear with {listed(others)}" if others else "is constant"
        remedy = "Lower the degree" if (j - 1) % self.model.degree else "Leave it out"
        raise Error(f"{names[j]!r} {finding}, so it has no coefficient of its own. {remedy}.")


def solve(factors: Factors, ridge: float = 0) -> Solution:
    """Minimise the squared errors plus `ridge` times the squared coefficients, intercept aside."""
    degree, origin, factor = factors.of.degree, factors.mean[:, :-1], factors.factor.copy()
    count, width = len(factor), factor.shape[1] - 1
    if ridge:
        penalty = np.sqrt(ridge) * _to_plain(origin, degree)[:, 1:]
        factor = triangle(np.pad(penalty, [(0, 0), (0, 0), (0, 1)]), factor)
    lengths = np.linalg.norm(factor[:, 1:], axis=1)
    # What the rounding of the data alone could leave of a term that is a sum of others.
    noise = np.zeros((count, width))
    size = np.hypot(lengths[:, 1:width:degree], origin * np.sqrt(factors.rows)[:, None])
    noise[:, 1::degree] = factors.precision[:, :-1] * size
    inverse, collinear = np.zeros((count, width, width)), np.zeros((count, width), bool)
    for j in range(width):
        parts = np.matvec(inverse[:, :j, :j], factor[:, :j, j])
        least = COLLINEAR * lengths[:, j] + noise[:, j] + np.vecdot(np.abs(parts), noise[:, :j])
        collinear[:, j] = lost = factor[:, j, j] <= (0 if ridge else least)
        if lost.any():  # give it a row of its own, so that its row's share goes to later terms
            factor[lost, :, j] = 0
            own = np.broadcast_to(np.eye(1, width + 1, j), (int(lost.sum()), 1, width + 1))
            factor[lost] = triangle(factor[lost], own)
        inverse[:, :j, j], inverse[:, j, j] = -parts, 1
        inverse[:, :, j] *= (~lost / factor[:, j, j])[:, None]
    weights = np.matvec(inverse, factor[:, :-1, -1])
    weights[:, 0] += factors.mean[:, -1]
    weights[factors.rows == 0] = np.nan
    model = LinearModel(factors.groups, list(factors.of.columns), degree, origin, weights)
    return Solution(factors, ridge, model, collinear, inverse)


def _to_plain(origin: Floats, degree: int) -> Floats:
    """The triangle that turns weights into coefficients."""
    return binomials(-origin, [degree] * origin.shape[1])
