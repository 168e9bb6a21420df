"""Encoding."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pyarrow as pa
from pydantic import BeforeValidator, Field

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.casting import as_text
from dprep.data.groups import Groups, Keys
from dprep.data.types import Array, Ints, Names, plain
from dprep.errors import Error, JobError, counted
from dprep.families.columnwise import ColumnStep
from dprep.families.levelwise import (
    Levels,
    LevelStep,
    RecodingStep,
    Unseen,
    labelled,
    labels_of,
    levels_given,
)
from dprep.kernels import hashing
from dprep.parameters import Name, as_written
from dprep.registry import register
from dprep.scope import Effect, Made, Scope
from dprep.step import Step
from dprep.summaries.levels import CategoryOrder, LevelCounts
from dprep.summary import Fit

Order = Annotated[
    list[Annotated[str, BeforeValidator(as_written, json_schema_input_type=str | float | bool)]],
    Field(min_length=1),
]


@register
class EncodeOrdinal(RecodingStep):
    """Replace each level by its code, from 0.

    Levels are in `order`, or an ordered category's own order, or else sorted. A value that `order`
    leaves out is unseen. Missing stays missing.
    """

    order: Order | dict[Name, Order] | None = Field(
        None, description="The levels from the lowest up; or such a list for each column."
    )
    unit: bool = Field(False, description="Spread the codes from 0 to 1. A lone level gets 0.")
    unseen: Unseen = "missing"

    examples = ({}, {"order": {"city": ["Oslo", "Lima", "Pune"]}, "unit": True})

    def select(self, scope: Scope) -> Names:
        if not isinstance(self.order, dict):
            return super().select(scope)
        named = scope.select(tuple(self.order), self.takes, ())
        columns = super().select(scope) if self.columns else named
        if left_out := set(named) - set(columns):
            raise JobError(f"order names {min(left_out)!r}, which is not among the columns.")
        return columns

    def output_type(self, type_: pa.DataType) -> pa.DataType:
        return pa.float64() if self.unit else pa.int32()

    def fit(self, scope: Scope) -> Fit[Levels]:
        given = self.order or {}
        orders = given if isinstance(given, dict) else dict.fromkeys(scope.columns, given)
        levels = {n: levels_given(n, order, scope.types[n]) for n, order in orders.items()}
        asked = {
            name: CategoryOrder((name,))
            if getattr(scope.types[name], "ordered", False)
            else LevelCounts(by=(name,))
            for name in scope.columns
            if name not in levels
        }
        answers = (yield tuple(asked.values())) if asked else ()
        for name, found in zip(asked, answers, strict=True):
            levels[name] = found if isinstance(found, Keys) else found.keys
        return Levels([levels[name] for name in scope.columns])

    def recode(self, block: Block, column: int, learnt: Levels) -> pa.Array:
        codes, unknown = self.locate(block, levels := learnt.levels[column])
        values = codes / max(len(levels) - 1, 1) if self.unit else codes.astype(np.int32)
        return arrays.from_numpy(values, unknown)

    def inverse(self) -> Step:
        return DecodeOrdinal(unit=self.unit)


class DecodeOrdinal(Step):
    """Undoes `encode_ordinal`: each code gives the nearest level."""

    unit: bool

    def effect(self, scope: Scope, learnt: Levels) -> Effect:
        pairs = zip(scope.columns, learnt.levels, strict=True)
        return Effect(
            {name: Made(each.values[0].type, (name,)) for name, each in pairs if len(each)}
        )

    def apply(self, block: Block, scope: Scope, prepared: Levels) -> Block:
        for j, name in block.among(scope.columns):
            if count := len(prepared.levels[j]):
                codes = np.rint(block.floats(name) * (max(count - 1, 1) if self.unit else 1))
                if (outside := (codes < 0) | (codes >= count)).any():
                    value = block.floats(name)[outside.argmax()]
                    raise Error(f"column {name!r} holds {value:g}, which is the code of no level.")
                at = np.nan_to_num(codes).astype(np.int64)
                levels = prepared.levels[j].values[0]
                block = block.write({name: arrays.take(levels, at, np.isnan(codes))})
        return block


@dataclass(frozen=True, eq=False)
class Frequencies(Levels):
    """The rows that hold each level."""

    rows: list[Ints]

    def details(self, column: int) -> Mapping[str, Array]:
        return {"rows": self.rows[column]}


@register
class EncodeCount(RecodingStep):
    """Replace each level by the number of rows that held it. Missing stays missing."""

    share: bool = Field(False, description="Give its share of the values that are not missing.")
    unseen: Unseen = "missing"

    examples = ({}, {"columns": ["city", "visits"], "share": True, "suffix": "_share"})

    def output_type(self, type_: pa.DataType) -> pa.DataType:
        return pa.float64() if self.share else pa.int64()

    def fit(self, scope: Scope) -> Fit[Frequencies]:
        counts = yield tuple(LevelCounts(by=(name,)) for name in scope.columns)
        return Frequencies([each.keys for each in counts], [each.rows for each in counts])

    def recode(self, block: Block, column: int, learnt: Frequencies) -> pa.Array:
        codes, unknown = self.locate(block, learnt.levels[column])
        rows = learnt.rows[column].take(codes, mode="clip")
        return arrays.from_numpy(rows / learnt.rows[column].sum() if self.share else rows, unknown)


@register
class EncodeHash(LevelStep, ColumnStep):
    """Replace each value by the number of a bucket, from 0, and learn nothing.

    It suits columns with very many levels, and `encode_onehot` can follow it. The bucket is the
    column that scikit-learn's FeatureHasher gives to the value as text, and never changes. Missing
    stays missing. Later steps take the buckets only by name.
    """

    buckets: int = Field(64, ge=2, lt=2**31, description="The number of buckets.")
    seed: int = Field(0, ge=0, lt=2**32, description="Another seed gives other buckets.")

    takes = ("categorical", "numeric", "boolean")
    examples = ({}, {"columns": ["sensor", "visits"], "buckets": 4, "suffix": "_bucket"})

    def effect(self, scope: Scope, learnt: None) -> Effect:
        made = {self.output_name(n): Made(pa.int32(), (n,), marker=True) for n in scope.columns}
        return Effect(adds=made) if self.suffix else Effect(replaces=made)

    def apply(self, block: Block, scope: Scope, prepared: None) -> Block:
        columns = block.among(scope.columns)
        return block.write(
            {self.output_name(n): self._hashed(block[n].arrow()) for _, n in columns}
        )

    def _hashed(self, array: pa.Array) -> pa.Array:
        if pa.types.is_dictionary(array.type) and len(array.dictionary) <= len(array):
            return self._hashed(array.dictionary).take(array.indices)
        texts = as_text(array.cast(plain(array.type)))
        _, offsets, data = texts.buffers()
        offsets = np.frombuffer(offsets or bytes(4), np.int32)[texts.offset :][: len(texts) + 1]
        hashes = hashing.murmur(
            np.frombuffer(data or b"", np.uint8), offsets.astype(np.int64), self.seed
        )
        buckets = (np.abs(hashes) % self.buckets).astype(np.int32)
        return arrays.from_numpy(buckets, arrays.missing_in(texts))


@dataclass(frozen=True, eq=False)
class Common(Frequencies):
    """The levels that are kept."""

    pooled: list[int]
    """How many others each column had."""

    def unlearnt(self) -> list[int]:
        return [j for j in super().unlearnt() if not self.pooled[j]]

    def notes(self, columns: Names) -> list[str]:
        pairs = zip(columns, self.pooled, strict=True)
        return [f"pooled {counted(count, 'level')} of {name}" for name, count in pairs if count]


@register
class PoolRare(RecodingStep):
    """Replace the rare levels, and those that are new, by one level. The result is text.

    A level is kept if it meets every limit given; with none, `min_share` is 0.01. Missing stays
    missing.
    """

    min_count: int | None = Field(None, ge=1, description="The fewest rows that a level may have.")
    min_share: float | None = Field(
        None, ge=0, le=1, description="Its least share of the values that are not missing."
    )
    max_levels: int | None = Field(
        None, ge=1, description="Keep this many of the commonest; ties go to the smallest."
    )
    other: Name = Field("other", description="The name of the pooled level.")

    examples = ({"min_share": 0.25, "columns": ["city"]}, {"max_levels": 2, "other": "rest"})

    def output_type(self, type_: pa.DataType) -> pa.DataType:
        return pa.string()

    def fit(self, scope: Scope) -> Fit[Common]:
        counts = yield tuple(LevelCounts(by=(name,)) for name in scope.columns)
        pairs = [(each, self._kept(each.rows)) for each in counts]
        return Common(
            [each.keys.take(kept) for each, kept in pairs],
            [each.rows[kept] for each, kept in pairs],
            [len(each.rows) - len(kept) for each, kept in pairs],
        )

    def _kept(self, rows: Ints) -> Ints:
        unlimited = self.min_count is self.min_share is self.max_levels is None
        least = 0.01 if unlimited else self.min_share or 0
        kept = np.flatnonzero((rows >= (self.min_count or 0)) & (rows / rows.sum() >= least))
        return np.sort(kept[np.argsort(-rows[kept], kind="stable")[: self.max_levels]])

    def recode(self, block: Block, column: int, learnt: Common) -> pa.Array:
        levels = learnt.levels[column]
        labels = pa.concat_arrays([labels_of(levels), arrays.texts([self.other])])
        distinct = Groups.of_arrays(levels.names, [labels])  # a level may have that name already
        codes = distinct.codes.take(levels.locate(block))
        return labelled(codes, labels_of(distinct.keys), block[levels.names[0]].missing())
