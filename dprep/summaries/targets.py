"""A target's moments by level and by fold."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.budget import budget
from dprep.data.groups import Groups, Keys
from dprep.data.types import HIDDEN, Floats, Ints, Names
from dprep.errors import sized
from dprep.kernels import draws, shares
from dprep.scope import Scope
from dprep.summaries.counts import Dealer, Ranking, rank_rows
from dprep.summaries.moments import Moments, MomentValues
from dprep.summary import Fit, TooLargeError

FOLD = HIDDEN + "fold"


@dataclass(frozen=True, eq=False)
class Folding:
    """Deals the rows of one part into folds, by a keyed permutation of their row numbers."""

    ranking: Ranking
    part: int
    dealer: Dealer

    def of(self, block: Block) -> Ints:
        """Each row's fold; one past the last for the rows of other parts."""
        part, rank = self.ranking.of(block)
        folds, inside = np.full(block.rows, self.dealer.sizes.size), part == self.part
        folds[inside] = self.dealer(np.zeros_like(rank[inside]), rank[inside])
        return folds


def deal_folds(scope: Scope, k: int, seed: int) -> Fit[Folding]:
    """The folds that the step `folds` would make of the rows to learn from."""
    ranking = yield from rank_rows(scope.part)
    part = ranking.keys.values[0].to_pylist().index(scope.learn_from) if scope.parts else 0
    sizes = shares.fold_sizes(ranking.sizes[part : part + 1], k)
    return Folding(ranking, part, Dealer(sizes, draws.stream_keys(seed, "folds", 1)))


@dataclass(frozen=True)
class TargetMoments(Moments):
    """Moments by level, and by fold if there are folds. Classes are counted as one more key."""

    folding: Folding | None = None

    any_order = False

    @classmethod
    def by_level(
        cls, name: str, target: str, has_classes: bool, folding: Folding | None
    ) -> TargetMoments:
        """The request for one column."""
        if has_classes:
            return cls(by=(name, target), folding=folding)
        return cls((target,), by=(name,), folding=folding)

    @property
    def reads(self) -> Names:
        return super().reads + (self.folding.ranking.keys.names if self.folding else ())

    def group(self, block: Block) -> Groups:
        if self.folding is None:
            return super().group(block)
        return Groups.of(block.write({FOLD: self.folding.of(block)}), (*self.by, FOLD))

    def check_size(self, groups: int, bytes_per_group: float) -> None:
        _check_size(self.by[0], groups * max(bytes_per_group, 64))


def _check_size(name: str, size: float) -> None:
    if size > budget().state_bytes:
        raise TooLargeError(
            f"the levels of column {name!r} need {sized(size)} of memory or more, and the limit "
            f"is {sized(budget().state_bytes)}. Lower k, or use pool_rare or encode_hash first."
        )


def levels_in(groups: Keys, name: str) -> Keys:
    """The distinct values of one of the keys, sorted, and without missing."""
    levels = Groups.of_arrays((name,), [groups.columns()[name].drop_null()]).keys
    return levels.take(levels.order())


class Spreads(NamedTuple):
    """Arrays whose last axis is the output: the target, or whether it is a certain class."""

    rows: Floats
    mean: Floats
    squares: Floats

    @classmethod
    def of(cls, found: MomentValues, levels: Keys, classes: Keys, folds: int) -> Spreads:
        """Of shape (folds, levels + 1, outputs), with the rows that have no level last."""
        keys, groups = found.groups.columns(), len(found.groups)
        _check_size(levels.names[0], 24 * folds * len(levels) * len(classes))
        fold = arrays.to_numpy(keys[FOLD]) if FOLD in keys else np.zeros(groups, np.int64)
        level = levels.find(Keys(levels.names, (keys[levels.names[0]],)))
        if not classes.names:
            cells = np.zeros((3, folds + 1, len(levels) + 1, 1))
            values = np.stack([found.count, found.mean, found.squares])[:, :groups]
            cells[:, fold, level] = np.nan_to_num(values)
            return cls(*cells[:, :folds])
        rows = np.zeros((folds + 1, len(levels) + 1, len(classes) + 1))
        own = classes.find(Keys(classes.names, (keys[classes.names[0]],)))
        rows[fold, level, own] = found.rows[:groups, 0]
        rows = rows[:folds, :, :-1]
        count = rows.sum(axis=2, keepdims=True)
        rows = rows if len(classes) > 2 else rows[:, :, -1:]
        share = rows / np.maximum(count, 1)
        return cls(count, share, rows * (1 - share))

    def without(self, position: int) -> Spreads:
        """All but one place on the first axis."""
        return Spreads(*(np.delete(each, position, axis=0) for each in self))

    def pooled(self) -> Spreads:
        """Merged along the first axis, about one of the means, so that equal ones stay equal."""
        count = self.rows.sum(axis=0)
        base = np.take_along_axis(self.mean, self.rows.argmax(axis=0, keepdims=True), axis=0)[0]
        mean = base + (self.rows * (self.mean - base)).sum(axis=0) / np.maximum(count, 1)
        squares = (self.squares + self.rows * (self.mean - mean) ** 2).sum(axis=0)
        return Spreads(count, mean, squares)
