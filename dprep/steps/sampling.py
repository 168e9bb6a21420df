"""Sampling.

Sizes are exact, and the rows are the same however the data is cut.
"""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from dprep.data.block import Block
from dprep.data.types import Array, Ints
from dprep.errors import Error, counted
from dprep.families.columnwise import Seed
from dprep.kernels import draws, shares
from dprep.parameters import NameList
from dprep.registry import register
from dprep.scope import Effect, Scope
from dprep.step import Step
from dprep.summaries.counts import Ranking, rank_rows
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
