"""The errors of a regression on rows that it was not fitted to."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.groups import Groups, Keys
from dprep.data.types import Array, Floats, Ints
from dprep.errors import Error, counted
from dprep.kernels import draws
from dprep.kernels.draws import TILE
from dprep.summaries.counts import Ranking, rank_rows
from dprep.summaries.least_squares import Solution, solve
from dprep.summaries.regression import Factors, FactorState, RFactors, fill_powers
from dprep.summaries.resamples import tile_draws
from dprep.summaries.sums import Sums
from dprep.summary import Fit

_PANEL_VALUES = 2**21


class Errors(NamedTuple):
    """For each set of rows held out."""

    folds: Keys
    rows: Floats
    squares: Floats
    spread: Floats
    """The sum of the target's squared deviations from its mean in those rows."""


def k_fold(
    summary: RFactors, ridge: float, folds: Callable[[Block], Ints] | None, k: int
) -> Fit[Errors]:
    """One pass. The folds are the summary's groups, or else those of `folds`, from 0 to `k`."""
    asked = _Folded(**vars(summary), folds=folds, k=k)
    keys, state = yield asked
    solve(summary.centred(Keys(), summary.overall(state, len(keys))), ridge).refuse_collinear()
    if len(keys) < 2:
        raise Error(f"column {keys.names[0]!r} has one value, so there are no folds.")
    # Each fold's complement is the k - 1 folds that follow it in a ring, merged by doubling.
    ring, run, span = np.arange(len(keys)), state, 1
    rest, reach = summary.select(state, np.full(len(keys), -1)), 1
    while span < len(keys):
        if (len(keys) - 1) & span:
            rest = summary.merge(rest, summary.select(run, np.roll(ring, -reach)))
            reach += span
        run, span = summary.merge(run, summary.select(run, np.roll(ring, -span))), 2 * span
    return _errors(summary.centred(keys, rest), summary.centred(keys, state), ridge)


def out_of_bag(summary: RFactors, ridge: float, resamples: int, seed: int) -> Fit[Errors]:
    """One pass. Fits to each bootstrap resample, and tests on the rows that it did not draw."""
    ranking, key = (yield from rank_rows()), draws.stream_keys(seed, "bootstrap", 1)
    overall, (_, state) = yield (
        summary,
        _Bagged(**vars(summary), k=2 * resamples, ranking=ranking, key=key),
    )
    solve(overall, ridge).refuse_collinear()
    keys, drawn = _numbers(resamples), np.arange(0, 2 * resamples, 2)
    train, test = (summary.centred(keys, summary.select(state, at)) for at in (drawn, drawn + 1))
    return _errors(train, test, ridge)


def leave_one_out(summary: RFactors, ridge: float) -> Fit[Errors]:
    """Two passes. A row's error without it is its residual, over 1 less its leverage."""
    solution = solve(factors := (yield summary), ridge)
    solution.refuse_collinear()
    ((squares, alone),) = yield Sums(summary.variables, of_block=partial(_press, solution))
    if alone:
        raise Error(
            f"{counted(int(alone), 'row')} cannot be predicted from the others, since a "
            "coefficient rests on one row alone. Leave out columns that vary in one row only, or "
            "set ridge."
        )
    return Errors(Keys(), factors.rows, np.array([squares]), _spread(factors))


def _errors(train: Factors, test: Factors, ridge: float) -> Errors:
    factor = test.of.moved(test.factor, test.mean - train.mean)
    return Errors(
        test.groups, test.rows, solve(train, ridge).residual_squares(factor), _spread(test)
    )


def _spread(factors: Factors) -> Floats:
    return np.asarray((factors.factor[:, 1:, -1] ** 2).sum(axis=1))


def _press(solution: Solution, block: Block, groups: Groups) -> Floats:
    model, summary = solution.model, solution.factors.of
    values, totals = [block[name].floats() for name in summary.variables], np.zeros((1, 2))
    height = _PANEL_VALUES // 4 // len(model.terms) + 1
    for start in range(0, block.rows, height):
        *predictors, y = (x[start : start + height] for x in values)
        terms = np.ones((len(model.terms), len(y)))
        with np.errstate(all="ignore"):  # a row with a gap comes out as NaN
            for j, x in enumerate(predictors):
                powers = terms[1 + j * model.degree :][: model.degree]
                fill_powers(powers, x, model.origin[:, j])
            whitened = solution.inverse[0].T @ terms
            free = 1 - np.einsum("ij,ij->j", whitened, whitened)
            errors = (y - model.weights[0] @ terms) / free
        totals += np.nansum(errors**2), np.count_nonzero((free < 1e-10) & (y == y))
    return totals


def _numbers(count: int) -> Keys:
    return Keys(("fold",), (arrays.from_numpy(np.arange(count)),))


@dataclass(frozen=True, kw_only=True)
class _Folded(RFactors):
    """Answered by the keys and the state itself."""

    k: int
    folds: Callable[[Block], Ints] | None = None

    def group(self, block: Block) -> Groups:
        return Groups(_numbers(self.k), self.folds(block)) if self.folds else super().group(block)

    def finish(self, keys: Keys, state: FactorState) -> tuple[Keys, FactorState]:  # type: ignore[override]
        return keys, state


@dataclass(frozen=True, eq=False, kw_only=True)
class _Bagged(_Folded):
    """Two groups for each resample: the rows as often as they are drawn, and those that are not."""

    ranking: Ranking
    key: Array

    __eq__, __hash__ = object.__eq__, object.__hash__

    def group(self, block: Block) -> Groups:
        return Groups(_numbers(self.k), np.zeros(0, np.int64))

    def partial(self, block: Block, groups: Groups) -> FactorState:
        self.check_size(self.k, 8 * (1 + sum(self.degrees(len(self.variables)))) ** 2)
        block = block.write({name: block[name].floats() for name in self.variables})
        rows, resamples = int(self.ranking.sizes[0]), self.k // 2
        start = int(self.ranking.before.of(block).rows[0])
        tiles = range(start // TILE, -(-(start + block.rows) // TILE) if block.rows else 0)
        shares = list(tile_draws(int(self.key[0]), rows, np.full(resamples, rows), tiles))
        states, step = [], _PANEL_VALUES // (len(self.variables) * block.rows + TILE) + 1
        for first in range(0, resamples, step):
            count = min(step, resamples - first)
            pieces = [
                draws.resampled_counts(
                    self.key, tile, min(TILE, rows - tile * TILE), first, share[first:][:count]
                )
                for tile, share in zip(tiles, shares, strict=True)
            ]
            times = np.hstack([np.zeros((count, 0), int), *pieces])[:, start % TILE :][
                :, : block.rows
            ]
            times = np.stack([times, times == 0], axis=1).reshape(2 * count, block.rows)
            positions = np.tile(np.arange(block.rows), 2 * count).repeat(times.ravel())
            codes = np.arange(2 * count).repeat(times.sum(axis=1))
            states.append(
                super().partial(block.take(positions), Groups(_numbers(2 * count), codes))
            )
        return FactorState(*map(np.concatenate, zip(*states, strict=True)))
