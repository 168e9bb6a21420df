"""Encoding."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, Literal, NamedTuple

import numpy as np
import pyarrow as pa
from pydantic import Field

from dprep.data.block import Block
from dprep.data.groups import Keys
from dprep.data.types import Array, Floats, kind_of
from dprep.errors import Error
from dprep.families.columnwise import Seed
from dprep.families.levelwise import Levels, LevelStep, in_place, labels_of
from dprep.registry import register
from dprep.scope import Effect, Made, Scope
from dprep.step import SupervisedStep
from dprep.summaries.targets import Folding, Spreads, TargetMoments, deal_folds, levels_in
from dprep.summary import Fit

MOST_CLASSES = 100


@dataclass(frozen=True, eq=False)
class TargetMeans(Levels):
    """What each level becomes on new data."""

    classes: Keys
    """Of no column, if the target is continuous."""
    means: list[Floats]
    """Of shape (levels + 1, outputs), with the mean of all rows last."""

    def suffixes(self) -> list[str]:
        """What each output adds to a column's name."""
        labels = labels_of(self.classes).to_pylist() if len(self.classes) > 2 else []
        return [f"_{label}" for label in labels] or [""]

    def details(self, column: int) -> Mapping[str, Array]:
        return {f"mean{s}": self.means[column][:-1, i] for i, s in enumerate(self.suffixes())}


class Encodings(NamedTuple):
    """What `apply` looks values up in."""

    learnt: TargetMeans
    folding: Folding | None
    tables: list[Floats]
    """Of shape (folds + 1, levels + 1, outputs). The last fold is that of rows not learnt from."""


@register
class EncodeTarget(SupervisedStep, LevelStep):
    """Replace each level by its mean of the target, drawn toward the mean of all rows.

    It is scikit-learn's TargetEncoder. The rows that it learns from are dealt into folds, as by
    `folds`, and each gets what the other folds give, so that no row's value rests on its own
    target. Other parts of a split, and new data, get what all folds give.

    A target of two classes gives the share of the later one. With more, up to 100, each class gives
    a column `<column>_<class>`. Unlike in scikit-learn, missing stays missing, and a target of
    integers is continuous unless `classes` is set. A missing target is skipped. By default a new
    level is missing too, so impute after this step for a model that takes no gaps.
    """

    classes: bool = Field(False, description="Take a target of numbers as classes, as text is.")
    smooth: Literal["auto"] | Annotated[float, Field(ge=0)] = Field(
        "auto", description="The overall mean's weight, in rows; auto sets it by empirical Bayes."
    )
    k: int = Field(5, ge=2, le=100, description="The number of folds.")
    seed: Seed = 0
    unseen: Literal["missing", "mean", "fail"] = Field(
        "missing", description="What becomes of a level that is not known."
    )
    suffix: str | None = Field(
        None, min_length=1, description="Write to <column><suffix>, and keep the original."
    )

    target_kinds = ("numeric", "boolean", "categorical")
    examples = ({}, {"columns": ["sensor"], "target": "temp", "smooth": 10, "suffix": "_temp"})

    def _has_classes(self, scope: Scope) -> bool:
        return self.classes or kind_of(scope.types[self.target_in(scope)]) == "categorical"

    def effect(self, scope: Scope, learnt: TargetMeans | None) -> Effect:
        idle, suffixes = (learnt.unlearnt(), learnt.suffixes()) if learnt else ([], [""])
        part = () if scope.new else scope.part
        made = {
            name: [
                (name + (self.suffix or "") + suffix, Made(pa.float64(), (name, *part)))
                for suffix in suffixes
            ]
            for j, name in enumerate(scope.columns)
            if j not in idle
        }
        effect = in_place(scope, made, keep=bool(self.suffix))
        if len(suffixes) == 1 and not self.suffix:
            effect = Effect(replaces=effect.adds)
        return replace(effect, pending=("",) if not learnt and self._has_classes(scope) else ())

    def _requests(self, scope: Scope, folding: Folding | None) -> tuple[TargetMoments, ...]:
        target, has_classes = self.target_in(scope), self._has_classes(scope)
        return tuple(TargetMoments.by_level(n, target, has_classes, folding) for n in scope.columns)

    def fit(self, scope: Scope) -> Fit[TargetMeans]:
        answers = yield self._requests(scope, None)
        target = self.target_in(scope)
        classes = levels_in(answers[0].groups, target) if self._has_classes(scope) else Keys()
        if len(classes) > MOST_CLASSES:
            raise Error(
                f"the target has {len(classes):,} classes, and the limit is {MOST_CLASSES}. Pool "
                "them with pool_rare, or cast the target if it holds numbers."
            )
        levels = [levels_in(a.groups, name) for a, name in zip(answers, scope.columns, strict=True)]
        spreads = [Spreads.of(a, each, classes, 1) for a, each in zip(answers, levels, strict=True)]
        if not spreads[0].rows.any():
            raise Error("the target has no value to learn from.")
        return TargetMeans(levels, classes, [self._means(each.pooled()) for each in spreads])

    def _means(self, levels: Spreads) -> Floats:
        """Micci-Barreca's blend of each level's mean with the mean of all rows."""
        count, mean, squares = levels
        everyone = levels.pooled()
        with np.errstate(divide="ignore", invalid="ignore"):
            variance = everyone.squares / everyone.rows
            rows = squares / count / variance if self.smooth == "auto" else self.smooth
            weight = np.nan_to_num(count / (count + rows))
        weight[-1] = 0  # the rows with no level
        means = everyone.mean + weight * (mean - everyone.mean)
        return np.where(everyone.rows > 0, means, np.nan)

    def prepare(self, scope: Scope, learnt: TargetMeans) -> Fit[Encodings]:
        if scope.new:
            return Encodings(learnt, None, [means[None] for means in learnt.means])
        folding = yield from deal_folds(scope, self.k, self.seed)
        answers, tables = (yield self._requests(scope, folding)), []
        for answer, levels, means in zip(answers, learnt.levels, learnt.means, strict=True):
            folds = Spreads.of(answer, levels, learnt.classes, self.k)
            others = (self._means(folds.without(fold).pooled()) for fold in range(self.k))
            tables.append(np.stack([*others, means]))
        return Encodings(learnt, folding, tables)

    def apply(self, block: Block, scope: Scope, prepared: Encodings) -> Block:
        learnt, folding, tables = prepared
        folds, results = folding.of(block) if folding else 0, {}
        for j, name in block.among(scope.columns):
            if not len(levels := learnt.levels[j]):
                continue
            codes, unknown = self.locate(block, levels)
            missing = block[name].missing() if self.unseen == "mean" else unknown
            cells = folds * (len(levels) + 1) + codes
            for i, suffix in enumerate(learnt.suffixes()):
                means = tables[j][:, :, i].take(cells)
                results[name + (self.suffix or "") + suffix] = np.where(missing, np.nan, means)
        return block.write(results)
