"""Encoding."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from pydantic import Field

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.groups import Keys
from dprep.errors import Error, counted, sized
from dprep.families.levelwise import Levels, LevelStep, Unseen, in_place, labels_of
from dprep.registry import register
from dprep.scope import Effect, Made, Scope
from dprep.step import Step
from dprep.summaries.levels import LevelCounts
from dprep.summary import Fit

MOST_BYTES = 2**30
"""What one column of one block may grow to."""


def _indicators(levels: Keys) -> list[str]:
    return [f"{levels.names[0]}_{label}" for label in labels_of(levels).to_pylist()]


@register
class EncodeOneHot(LevelStep):
    """Replace each column by an int8 column `<column>_<level>` for each level, in sorted order.

    A missing value gives all zeros, as in pandas' `get_dummies`, and so does an unseen one. Later
    steps take the new columns only by name or by pattern.
    """

    max_levels: int = Field(100, ge=1, le=100_000, description="Refuse a column that has more.")
    unseen: Unseen = "missing"

    examples = ({}, {"columns": ["city", "sunny"], "max_levels": 10})

    def effect(self, scope: Scope, learnt: Levels | None) -> Effect:
        if learnt is None:  # one column stands for those to come, so that a plan reads its source
            names = {name: [f"{name}_*"] for name in scope.columns}
        else:
            names = {each.names[0]: _indicators(each) for each in learnt.levels if len(each)}
        made = {
            name: [(new, Made(pa.int8(), (name,), marker=True, complete=True)) for new in columns]
            for name, columns in names.items()
        }
        pending = () if learnt else tuple(f"{name}_" for name in scope.columns)
        return replace(in_place(scope, made, keep=False), pending=pending)

    def fit(self, scope: Scope) -> Fit[Levels]:
        remedy = "Leave it out, raise max_levels, or use pool_rare or encode_hash first."
        counts = yield tuple(
            LevelCounts(by=(name,), most=self.max_levels, remedy=remedy) for name in scope.columns
        )
        return Levels([each.keys for each in counts])

    def apply(self, block: Block, scope: Scope, prepared: Levels) -> Block:
        for j, name in block.among(scope.columns):
            if not (count := len(levels := prepared.levels[j])):
                continue
            if count * block.rows > MOST_BYTES:
                raise Error(
                    f"the {count:,} levels of column {name!r} need {sized(count * block.rows)} for "
                    f"a block of {counted(block.rows, 'row')}. Set a smaller block_rows."
                )
            narrow = np.min_scalar_type(count)
            codes = self.locate(block, levels)[0].astype(narrow)
            ones = (codes == np.arange(count, dtype=narrow)[:, None]).view(np.int8)
            block = block.write(dict(zip(_indicators(levels), ones, strict=True)))
        return block

    def inverse(self) -> Step:
        return DecodeOneHot()


class DecodeOneHot(Step):
    """Undoes `encode_onehot`: a row gets the level of its greatest value, if that is above 0."""

    def effect(self, scope: Scope, learnt: Levels) -> Effect:
        adds, home = {}, dict[str, str]()
        for levels in filter(len, learnt.levels):
            indicators = tuple(_indicators(levels))
            adds[levels.names[0]] = Made(levels.values[0].type, indicators)
            home |= dict.fromkeys(indicators, levels.names[0])
        order = dict.fromkeys(home.get(name, name) for name in scope.types)
        return Effect(adds=adds, drops=tuple(home), order=tuple(order))

    def apply(self, block: Block, scope: Scope, prepared: Levels) -> Block:
        for levels in filter(len, prepared.levels):
            if not block.columns.keys() >= set(indicators := _indicators(levels)):
                continue
            greatest, codes = np.zeros(block.rows), np.zeros(block.rows, np.int64)
            for code, name in enumerate(indicators):
                x = block[name].floats()
                codes[x > greatest], greatest = code, np.fmax(greatest, x)
            # Undoing a scaler leaves a zero within rounding of 0.
            values = arrays.take(levels.values[0], codes, greatest < 1e-6)
            block = block.write({levels.names[0]: values})
        return block
