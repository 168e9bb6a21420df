"""Splitting.

Sizes are exact, and the rows are the same however the data is cut.
"""

import datetime
import math
import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Annotated, Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BeforeValidator, Field, model_validator

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.columns import Column
from dprep.data.groups import Groups, Keys
from dprep.data.types import Array, Floats, Ints, Names
from dprep.errors import Error, JobError, counted, listed, unknown
from dprep.families.columnwise import Seed
from dprep.kernels import binned, draws, shares
from dprep.parameters import InPython, Name, NameList, as_list
from dprep.registry import register
from dprep.scope import PART, Effect, Made, Scope
from dprep.step import Step
from dprep.steps.sampling import Strata
from dprep.summaries.counts import Counts, Dealer, Ranking, rank_rows
from dprep.summaries.quantiles import order_statistics
from dprep.summary import Fit

Assign = Callable[[Block], Ints]


def _times(value: Any) -> Any:
    return [
        each.isoformat() if isinstance(each, datetime.date) else each for each in as_list(value)
    ]


Times = Annotated[
    tuple[int | float | str, ...],
    BeforeValidator(_times, json_schema_input_type=float | str | list[float | str]),
    InPython(datetime.date | list[datetime.date]),
]


class PartitionStep(Step):
    """Deals the rows, or whole groups of them, into parts of exact sizes."""

    by: Strata = ()
    group: NameList = Field((), description="Keep these keys' rows together; sizes count keys.")
    along: Name | None = Field(
        None, description="Cut by this time or number, earliest first. Equal times stay together."
    )
    at: Times = Field((), description="With along: the times at which the later parts start.")
    shuffle: bool = Field(True, description="If false, cut in row order.")
    seed: Seed = 0

    runs_on_new = False

    def shared(self, strata: Ints) -> Ints:
        """How many of each stratum go to each part, of shape (strata, parts)."""
        raise NotImplementedError

    @model_validator(mode="after")
    def _cuts_one_way(self) -> Self:
        if self.at and not self.along:
            raise ValueError("at needs along, the column that holds the times")
        if self.along and self.group:
            raise ValueError("give either along or group")
        return self

    def key_columns(self) -> Names:
        return tuple(dict.fromkeys(self.by + self.group + ((self.along,) if self.along else ())))

    def select(self, scope: Scope) -> Names:
        if self.along:
            scope.require([self.along], ["numeric", "temporal"])
            _ticks(self.at, scope.types[self.along])
        return ()

    def prepare(self, scope: Scope, learnt: None) -> Fit[Assign]:
        if self.along and self.at:
            return partial(_by_start, self.along, _ticks(self.at, scope.types[self.along]))
        if self.along:
            found = yield from order_statistics(
                (self.along,), self._last_ranks, self.by, overall=False
            )
            empty = self._through(found.count[:, 0]) == 0
            return partial(
                _by_end, self.along, found.groups, np.where(empty, -np.inf, found.values[:, 0])
            )
        if self.group:
            keys, _ = yield Counts(by=self.key_columns(), sort=self.shuffle)
            strata = self._strata_of(keys)
            parts = self._dealer(strata.sizes)(strata.codes, strata.ranks())
            return partial(_by_key, keys, parts)
        ranking = yield from rank_rows(self.by)
        return partial(_by_rank, ranking, self._dealer(ranking.sizes))

    def _through(self, strata: Ints) -> Ints:
        """The rows up to the end of each part but the last, with each stratum cut by itself."""
        counts, which = np.unique(np.append(strata, 0), return_inverse=True)
        sizes = np.concatenate([self.shared(count) for count in counts[:, None]])
        return np.cumsum(sizes, axis=1)[which[:-1], :-1]

    def _last_ranks(self, count: Ints, *_: Any) -> Ints:
        return np.maximum(self._through(count[:, 0]) - 1, 0)[:, None]

    def _dealer(self, strata: Ints) -> Dealer:
        streams = draws.stream_keys(self.seed, self.step_name(), len(strata))
        return Dealer(self.shared(strata), streams if self.shuffle else None)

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


def _ticks(times: Sequence[int | float | str], type_: pa.DataType) -> Array:
    """Times as the column counts them. One without a zone is in the column's."""
    ticks = []
    for time in times:
        try:
            if not pa.types.is_temporal(type_):
                ticks.append(float(time))
                continue
            text, zone = arrays.texts([str(time)]), getattr(type_, "tz", None)
            if zone and not re.search(r":\d\d(\.\d+)?(Z|[+-][\d:]+)$", str(time)):
                text = pc.assume_timezone(text.cast(pa.timestamp(type_.unit)), zone)
            ticks.append(arrays.to_numpy(text.cast(type_))[0])
        except ValueError, pa.ArrowException:
            raise JobError(
                f"at: {time!r} is no {type_}. Write a time as 2026-03-01 or 2026-03-01T12:00."
            ) from None
    if any(a >= b for a, b in pairwise(ticks)):
        raise JobError("at: the times must increase.")
    return np.array(ticks)


def _known(block: Block, along: str) -> Column:
    if block[along].missing().any():
        raise Error(f"column {along!r} has gaps, whose rows belong to no part. Drop them first.")
    return block[along]


def _by_start(along: str, starts: Array, block: Block) -> Ints:
    column = _known(block, along)
    times = column.floats() if starts.dtype.kind == "f" else arrays.to_numpy(column.arrow())
    return np.searchsorted(starts, times, "right")


def _by_end(along: str, strata: Keys, ends: Floats, block: Block) -> Ints:
    return binned.locate(_known(block, along).floats(), strata.locate(block), ends)


def _by_key(keys: Keys, parts: Ints, block: Block) -> Ints:
    return parts[keys.locate(block)]


def _by_rank(ranking: Ranking, dealer: Dealer, block: Block) -> Ints:
    return dealer(*ranking.of(block))


@register
class Split(PartitionStep):
    """Add a column that names each row's part. Later steps learn from the part `train` alone.

    With one time `at`, the parts are train and test; with two, train, valid and test.
    """

    fractions: dict[Name, Annotated[float, Field(ge=0)]] = Field(
        {}, description="Each part's share of the rows; they add up to 1. Needed without at."
    )
    into: Name = Field("split", description="The name of the new column.")

    examples = (
        {"fractions": {"train": 0.8, "test": 0.2}, "by": "label", "seed": 7},
        {"fractions": {"train": 0.6, "valid": 0.2, "test": 0.2}, "group": "sensor"},
        {"fractions": {"train": 0.8, "test": 0.2}, "along": "time"},
        {"along": "time", "at": "2026-03-02"},
    )

    @property
    def parts(self) -> Names:
        """Their names, in order."""
        return tuple(self.fractions) or ("train", *["valid"] * (len(self.at) - 1), "test")

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        if bool(self.at) == bool(self.fractions) or len(self.fractions) == 1 or len(self.at) > 2:
            raise ValueError(
                "give either the fractions of two or more parts, or one or two times at"
            )
        if not self.at and not math.isclose(total := sum(self.fractions.values()), 1, rel_tol=1e-9):
            raise ValueError(f"the fractions add up to {total:g}, and must add up to 1")
        return self

    def shared(self, strata: Ints) -> Ints:
        return shares.split_sizes(strata, list(self.fractions.values()))

    def effect(self, scope: Scope, learnt: None) -> Effect:
        if self.learn_from not in (None, *self.parts):
            raise JobError(unknown("part", str(self.learn_from), self.parts))
        made = Made(pa.string(), self.key_columns(), marker=True)
        return Effect({PART: made}, adds={self.into: made}, parts=self.parts)

    def apply(self, block: Block, scope: Scope, prepared: Assign) -> Block:
        codes = arrays.from_numpy(prepared(block).astype(np.int32))
        parts: Any = pa.DictionaryArray.from_arrays(codes, arrays.texts(self.parts))
        return block.write({self.into: parts, PART: parts})


@register
class Folds(PartitionStep):
    """Add a column that numbers each row's fold from 0, for cross-validation."""

    k: int = Field(5, ge=2, le=100_000, description="The number of folds, unless at gives them.")
    into: Name = Field("fold", description="The name of the new column.")

    examples = ({"k": 5, "by": "label"}, {"k": 3, "group": "sensor", "shuffle": False})

    def shared(self, strata: Ints) -> Ints:
        return shares.fold_sizes(strata, self.k)

    def _dealer(self, strata: Ints) -> Dealer:
        if 0 < strata.sum() < self.k:
            what = counted(strata.sum(), "group" if self.group else "row")
            raise Error(f"{what} cannot fill {self.k} folds. Lower k.")
        return super()._dealer(strata)

    def effect(self, scope: Scope, learnt: None) -> Effect:
        return Effect(
            adds={self.into: Made(pa.int32(), self.key_columns(), marker=True, complete=True)}
        )

    def apply(self, block: Block, scope: Scope, prepared: Assign) -> Block:
        return block.write({self.into: prepared(block).astype(np.int32)})
