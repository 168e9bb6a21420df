"""Bases for steps that map each level of a column to something else."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import pyarrow as pa
from pydantic import Field

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.casting import as_text, converted
from dprep.data.groups import Keys, canonical
from dprep.data.types import Array, Flags, Ints, Kind, Names, kind_of, plain
from dprep.errors import Error, JobError
from dprep.families.columnwise import ColumnStep
from dprep.learnt import Learnt
from dprep.scope import Effect, Made, Scope, Selector
from dprep.step import SelectingStep

Unseen = Annotated[
    Literal["missing", "fail"], Field(description="What becomes of a level that is not known.")
]


@dataclass(frozen=True, eq=False)
class Levels(Learnt):
    """Each column's levels. Missing is not one of them."""

    levels: list[Keys]

    def unlearnt(self) -> list[int]:
        return [j for j, levels in enumerate(self.levels) if not len(levels)]

    def details(self, column: int) -> Mapping[str, Array]:
        """What `table` shows beside each of a column's levels."""
        return {"position": np.arange(len(self.levels[column]))}

    def table(self, columns: Names) -> pa.Table:
        return pa.concat_tables(
            arrays.table(
                {"column": [name] * len(levels), "level": labels_of(levels), **self.details(j)}
            )
            for j, (name, levels) in enumerate(zip(columns, self.levels, strict=True))
        )


def labels_of(levels: Keys) -> pa.Array:
    """One column's levels as text."""
    return as_text(levels.values[0])


def levels_given(name: str, texts: Sequence[str], type_: pa.DataType) -> Keys:
    """Levels that a job writes out, in the type of their column."""
    type_ = pa.string() if kind_of(type_) == "empty" else plain(type_)
    try:
        levels = Keys((name,), (canonical(converted(name, arrays.texts(texts), type_)),))
    except (Error, pa.ArrowException) as error:
        raise JobError(str(error)) from None
    if len(levels.union([])[0]) < len(levels):
        raise JobError(f"a level of column {name!r} is given twice.")
    return levels


def labelled(codes: Ints, labels: pa.Array, missing: Flags) -> pa.Array:
    """Each row's label, as text that is never expanded."""
    return pa.DictionaryArray.from_arrays(
        arrays.from_numpy(codes.astype(np.int32), missing), labels
    )


def in_place(scope: Scope, made: Mapping[str, Sequence[tuple[str, Made]]], keep: bool) -> Effect:
    """Several columns for each of some: where it stood, or if it is kept, at the end."""
    adds: dict[str, Made] = {}
    for name, columns in made.items():
        for new, column in columns:
            if new in adds:
                raise Error(
                    f"columns {adds[new].sources[0]!r} and {name!r} would both give a column "
                    f"{new!r}. Rename one of them first."
                )
            adds[new] = column
    if keep:
        return Effect(adds=adds)
    places = ([new for new, _ in made[name]] if name in made else [name] for name in scope.types)
    return Effect(adds=adds, drops=tuple(made), order=tuple([*each for each in places]))


class LevelStep(SelectingStep):
    """Takes text and categories by default, and other columns that hold levels when asked to."""

    takes: ClassVar[tuple[Kind, ...]] = ("categorical", "numeric", "boolean", "temporal")

    def select(self, scope: Scope) -> Names:
        chosen = self.columns or Selector()
        asked = isinstance(chosen, tuple) or chosen.type is not None
        kinds: Any = self.takes if asked else ["categorical"]
        return scope.select(self.columns, kinds, self.key_columns())

    def locate(self, block: Block, levels: Keys) -> tuple[Ints, Flags]:
        """Each row's position among the levels, or `len(levels)`; and where it is the latter."""
        codes = levels.locate(block)
        self.meet_unseen(block, levels.names[0], unknown := codes == len(levels))
        return codes, unknown

    def meet_unseen(self, block: Block, name: str, unknown: Flags) -> None:
        """Count or refuse the values, in these rows, that are not simply missing."""
        if not unknown.any() or not (unseen := unknown & ~block[name].missing()).any():
            return
        if getattr(self, "unseen", None) == "fail":
            value = as_text(block[name].take(np.flatnonzero(unseen)[:1]).arrow())[0].as_py()
            raise Error(
                f"column {name!r} holds {value!r:.80}, which is not one of its known levels. "
                "Correct it, or set unseen: missing."
            )
        block.tally[f"unseen in {name}"] += int(unseen.sum())


class RecodingStep(LevelStep, ColumnStep):
    """Writes one column for each that it selects, from the `Levels` that it learnt."""

    def recode(self, block: Block, column: int, learnt: Any) -> pa.Array | Array:
        """The result for the column at this position."""
        raise NotImplementedError

    def apply(self, block: Block, scope: Scope, prepared: Levels) -> Block:
        idle = prepared.unlearnt()
        return block.write(
            {
                self.output_name(name): block[name]
                if j in idle
                else self.recode(block, j, prepared)
                for j, name in block.among(scope.columns)
            }
        )
