"""Sampling and splitting.

Sizes are exact, and the rows are the same however the data is cut.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
import pyarrow as pa
from pydantic import Field, model_validator

from dprep.columnwise import Seed
from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.groups import Groups, Keys
from dprep.data.types import Array, Ints, Names
from dprep.errors import Error, JobError, counted, listed, unknown
from dprep.kernels import draws, shares
from dprep.parameters import Name, NameList
from dprep.registry import register
from dprep.scope import PART, Effect, Made, Scope
from dprep.step import Step
from dprep.summaries.counts import Counts, Ranking, rank_rows
from dprep.summary import Fit

Strata = Annotated[NameList, Field(description="Keep the share of each group of these columns.")]

MOST_COPIES = 10_000_000
"""The rows that sampling with replacement may add to one block."""


@dataclass(frozen=True)
class Draw:
    """How many rows to take from each stratum."""

    ranking: Ranking
    quota: Ints
    streams: Array


@register
class Sample(Step):
    """Keep a random sample of exactly the size asked for, in the original row order."""

    n: int | None = Field(None, ge=0, lt=2**62, description="The number of rows in all.")
    fraction: float | None = Field(None, ge=0, le=1e6, description="Or their share of the rows.")
    by: Strata = ()
    allocation: Literal["proportional", "equal"] = Field(
        "proportional",
        description="How strata share the rows. With no size, equal takes the smallest stratum's.",
    )
    replace: bool = Field(False, description="Let a row be drawn more than once.")
    seed: Seed = 0

    runs_on_new = False
    examples = (
        {"fraction": 0.25, "by": "city", "seed": 7},
        {"by": "label", "allocation": "equal"},
        {"fraction": 2, "replace": True},
    )

    @model_validator(mode="after")
    def _has_one_size(self) -> Self:
        given = (self.n is not None) + (self.fraction is not None)
        if given == 2 or (given == 0 and self.allocation != "equal"):
            raise ValueError("give either n or fraction")
        if (self.fraction or 0) > 1 and not self.replace:
            raise ValueError("a fraction above 1 needs replace: true (for 10%, write 0.1)")
        return self

    def effect(self, scope: Scope, learnt: None) -> Effect:
        return Effect(rows=self.by)

    def prepare(self, scope: Scope, learnt: None) -> Fit[Draw]:
        ranking = yield from rank_rows(self.by)
        sizes, total = ranking.sizes, self._total(ranking.sizes)
        if total and not sizes.any():
            raise Error(f"there are no rows to draw {total:,} from.")
        equal = self.allocation == "equal"
        quota = shares.apportion(total, np.ones_like(sizes) if equal else sizes)
        if not self.replace and (quota > sizes).any():
            short = int((quota > sizes).argmax())
            raise Error(
                f"{ranking.keys.describe(short) or 'the table'} has "
                f"{counted(sizes[short], 'row')}, and {quota[short]:,} are wanted. "
                "Ask for fewer, or set replace: true."
            )
        return Draw(ranking, quota, draws.stream_keys(self.seed, "sample", len(sizes)))

    def _total(self, sizes: Ints) -> int:
        if self.fraction is not None:
            return shares.round_half_up(shares.as_written(self.fraction) * int(sizes.sum()))
        return len(sizes) * int(sizes.min(initial=2**62)) if self.n is None else self.n

    def apply(self, block: Block, scope: Scope, prepared: Draw) -> Block:
        ranking, quota, streams = prepared.ranking, prepared.quota, prepared.streams
        stratum, rank = ranking.of(block)
        if not self.replace:
            return block.filter(
                draws.shuffle(streams, ranking.sizes, stratum, rank) < quota[stratum]
            )
        if (expected := (quota / np.maximum(ranking.sizes, 1))[stratum].sum()) > MOST_COPIES:
            raise Error(
                f"a block of {counted(block.rows, 'row')} would grow to {expected:,.0f}, and the "
                f"limit is {MOST_COPIES:,}. Ask for fewer rows, or set a smaller block_rows."
            )
        copies = draws.multiplicities(streams, ranking.sizes, quota, stratum, rank)
        return block.take(np.repeat(np.arange(block.rows), copies))


Assign = Callable[[Block], Ints]


class PartitionStep(Step):
    """Deals the rows, or whole groups of them, into parts of exact sizes."""

    by: Strata = ()
    group: NameList = Field((), description="Keep these keys' rows together; sizes count keys.")
    shuffle: bool = Field(True, description="If false, cut in row order.")
    seed: Seed = 0

    runs_on_new = False

    def sizes(self, strata: Ints) -> Ints:
        """How many of each stratum go to each part, of shape (strata, parts)."""
        raise NotImplementedError

    def key_columns(self) -> Names:
        return tuple(dict.fromkeys(self.by + self.group))

    def prepare(self, scope: Scope, learnt: None) -> Fit[Assign]:
        if self.group:
            keys, _ = yield Counts(by=self.key_columns(), sort=self.shuffle)
            strata = self._strata_of(keys)
            parts = self._dealer(strata.sizes)(strata.codes, strata.ranks())
            return partial(_by_key, keys, parts)
        ranking = yield from rank_rows(self.by)
        return partial(_by_rank, ranking, self._dealer(ranking.sizes))

    def _dealer(self, strata: Ints) -> "Dealer":
        streams = draws.stream_keys(self.seed, self.step_name(), len(strata))
        return Dealer(self.sizes(strata), streams if self.shuffle else None)

    def _strata_of(self, keys: Keys) -> Groups:
        block = Block({}, len(keys)).write(keys.columns())
        groups = Groups.of(block, self.group)
        if len(groups) < len(keys):
            raise Error(
                f"{groups.keys.describe(int(groups.sizes.argmax()))} has rows in several strata of "
                f"{listed(self.by)}, so it cannot be kept together. Leave out by, or add its "
                "columns to group."
            )
        return Groups.of(block, self.by)


@dataclass(frozen=True)
class Dealer:
    """Finds the part of each rank: shuffle the stratum, then cut it at the parts' sizes."""

    sizes: Ints
    streams: Array | None

    def __call__(self, stratum: Ints, rank: Ints) -> Ints:
        strata = self.sizes.sum(axis=1)
        if self.streams is not None:
            rank = draws.shuffle(self.streams, strata, stratum, rank)
        position = (np.cumsum(strata) - strata)[stratum] + rank
        cell: Ints = np.searchsorted(np.cumsum(self.sizes), position, "right")
        return cell % len(self.sizes.T)


def _by_key(keys: Keys, parts: Ints, block: Block) -> Ints:
    return parts[keys.locate(block)]


def _by_rank(ranking: Ranking, dealer: Dealer, block: Block) -> Ints:
    return dealer(*ranking.of(block))


@register
class Split(PartitionStep):
    """Add a column that names each row's part. Later steps learn from the part `train` alone."""

    fractions: dict[Name, Annotated[float, Field(ge=0)]] = Field(
        min_length=2, description="Each part's share of the rows; they add up to 1."
    )
    into: Name = Field("split", description="The name of the new column.")

    examples = (
        {"fractions": {"train": 0.8, "test": 0.2}, "by": "label", "seed": 7},
        {"fractions": {"train": 0.6, "valid": 0.2, "test": 0.2}, "group": "sensor"},
    )

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        if not math.isclose(total := sum(self.fractions.values()), 1, rel_tol=1e-9):
            raise ValueError(f"the fractions add up to {total:g}, and must add up to 1")
        return self

    def sizes(self, strata: Ints) -> Ints:
        return shares.split_sizes(strata, list(self.fractions.values()))

    def effect(self, scope: Scope, learnt: None) -> Effect:
        if self.learn_from not in (None, *self.fractions):
            raise JobError(unknown("part", str(self.learn_from), self.fractions))
        made = Made(pa.string(), self.key_columns(), marker=True)
        return Effect({PART: made}, adds={self.into: made}, parts=tuple(self.fractions))

    def apply(self, block: Block, scope: Scope, prepared: Assign) -> Block:
        codes = arrays.from_numpy(prepared(block).astype(np.int32))
        parts: Any = pa.DictionaryArray.from_arrays(codes, arrays.texts(list(self.fractions)))
        return block.write({self.into: parts, PART: parts})


@register
class Folds(PartitionStep):
    """Add a column that numbers each row's fold from 0, for cross-validation."""

    k: int = Field(5, ge=2, le=100_000, description="The number of folds.")
    into: Name = Field("fold", description="The name of the new column.")

    examples = ({"k": 5, "by": "label"}, {"k": 3, "group": "sensor", "shuffle": False})

    def sizes(self, strata: Ints) -> Ints:
        if 0 < strata.sum() < self.k:
            what = counted(strata.sum(), "group" if self.group else "row")
            raise Error(f"{what} cannot fill {self.k} folds. Lower k.")
        return shares.fold_sizes(strata, self.k)

    def effect(self, scope: Scope, learnt: None) -> Effect:
        return Effect(
            adds={self.into: Made(pa.int32(), self.key_columns(), marker=True, complete=True)}
        )

    def apply(self, block: Block, scope: Scope, prepared: Assign) -> Block:
        return block.write({self.into: prepared(block).astype(np.int32)})
