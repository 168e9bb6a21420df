"""The base for steps that take each row as a signal, and replace it by coefficients."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from dprep.data import signals
from dprep.data.block import Block
from dprep.data.types import Array, Floats, Ints, Names, fractional, kind_of, visible
from dprep.errors import Error, JobError, counted, listed
from dprep.learnt import Learnt
from dprep.scope import Effect, Made, Scope
from dprep.step import SelectingStep, Step

_TILE = 2**18
"""Values that are transformed at a time, so that they stay in the cache."""


@dataclass(frozen=True)
class Signal:
    """Where a table's signals are."""

    columns: Names
    is_packed: bool
    length: int
    """0 if only the lists can tell."""

    @classmethod
    def of(cls, scope: Scope, length: int = 0) -> Signal:
        """The signal in the selected columns."""
        length = length or signals.declared_length(scope.columns, scope.types) or 0
        return cls(scope.columns, signals.is_packed(scope.columns, scope.types), length)

    def read(self, block: Block) -> Array | list[Array]:
        """The values in each position of the signal: in one 2-D view, if they are held as one."""
        if self.is_packed:
            return signals.unpacked(block, self.columns[0], self.length)
        view = block.stacked(self.columns)
        return [block[name].floats() for name in self.columns] if view is None else view

    def tiles(
        self, x: Array | list[Array], grows_to: int = 1
    ) -> Iterator[tuple[slice, Floats, Floats]]:
        """Some signals at a time, with the sum of squares of each: NaN if it has a gap."""
        step = max(1, _TILE // max(len(x), grows_to))
        for start in range(0, len(x[0]) if len(x) else 0, step):
            rows = slice(start, start + step)
            if isinstance(x, list):
                tile = np.concatenate([each[rows] for each in x], dtype=float).reshape(len(x), -1)
            else:
                tile = x[:, rows].astype(float, copy=False)
            energy = np.einsum("ij,ij->j", tile, tile)
            if (spoilt := energy > 1e300).any():
                largest = np.abs(tile[:, spoilt]).max(axis=1).argmax()
                raise Error(
                    f"column {self.columns[0 if self.is_packed else largest]!r} has a value that "
                    "is infinite or beyond 1e150, which would spoil every coefficient. Make such "
                    "values missing first."
                )
            yield rows, tile, energy

    def merged(self, a: Any, b: Any, lengths: tuple[int, int], merge: Callable[..., Any]) -> Any:
        """Merge two states, of which those that saw no list have a length of 0."""
        if not all(lengths):
            return a if lengths[0] else b
        if lengths[0] != lengths[1]:
            raise signals.ragged(self.columns[0], *lengths)
        return merge(a, b)

    def refuse_none(self) -> Error:
        """The refusal of a table with nothing to learn from."""
        return Error(
            f"no row has a whole signal in {listed(self.columns)}, so there is nothing to learn "
            "from. Fill the gaps first, or leave out the columns that are empty."
        )


@dataclass(frozen=True, eq=False)
class Projection(Learnt):
    """Base of what a `SignalStep` learns."""

    length: int
    kept: Ints
    """The numbers of the coefficients that are written."""


class SignalStep(SelectingStep):
    """Replaces the selected columns, or one column of lists, by `<prefix>_<number>` columns."""

    takes = ("numeric", "other", "categorical")  # `select` narrows these
    prefix: ClassVar[str]

    def forward(self, x: Floats, learnt: Any) -> Floats:
        """The kept coefficients of (length, rows) `x`, in a fresh array."""
        raise NotImplementedError

    def backward(self, y: Floats, learnt: Any) -> Floats:
        """The signals that have these coefficients, and 0 for the others."""
        raise NotImplementedError

    def count(self, length: int) -> int | None:
        """How many coefficients are kept, if they are the first so many whatever the data."""
        raise NotImplementedError

    def limited(self, keep: int | None, length: int, size: int) -> int:
        """`keep`, or all `size` coefficients that a signal of this length has."""
        if (keep or 0) > size:
            raise JobError(
                f"keep is {keep:,}, but a signal of length {length:,} has only "
                f"{counted(size, 'coefficient')}. Lower keep, or leave it out to keep all."
            )
        return keep or size

    def select(self, scope: Scope) -> Names:
        if not isinstance(self.columns, tuple):
            others = (n for n, t in scope.types.items() if kind_of(t) == "other")
            left_out = tuple(name for name in others if not signals.is_list(scope.types[name]))
            columns = scope.select(self.columns, ("numeric", "other"), left_out)
        else:
            columns = scope.select(self.columns, None, ())
        # Dask declares a column of objects as text, so only its values can tell.
        maybe = pa.string() if len(columns) == 1 else None
        lists = [n for n in columns if signals.is_list(scope.types[n]) or scope.types[n] == maybe]
        if lists and len(columns) > 1:
            raise JobError(
                f"a signal is one column of lists, or several columns of numbers, but {lists[0]!r} "
                f"holds lists and is one of {listed(columns)}. Name the signal in columns."
            )
        scope.require(() if lists else columns, ["numeric"])
        return columns

    def names(self, kept: Ints) -> Names:
        """The columns for these coefficients."""
        return tuple(f"{self.prefix}_{number}" for number in kept.tolist())

    def effect(self, scope: Scope, learnt: Projection | None) -> Effect:
        if learnt:
            kept = learnt.kept
        elif (length := Signal.of(scope).length) and (count := self.count(length)):
            kept = np.arange(count)
        else:
            return Effect(drops=scope.columns, pending=("",))
        made = Made(signals.value_type(scope.columns, scope.types), scope.columns)
        return Effect(adds=dict.fromkeys(self.names(kept), made), drops=scope.columns)

    def apply(self, block: Block, scope: Scope, prepared: Projection) -> Block:
        signal, dtype = Signal.of(scope, prepared.length), _dtype(scope)
        y = np.empty((len(prepared.kept), block.rows), dtype)
        for rows, tile, energy in signal.tiles(signal.read(block)):
            with np.errstate(invalid="ignore"):
                coefficients = self.forward(tile, prepared)
            np.copyto(coefficients, np.nan, where=np.isnan(energy))
            self.observe(block, coefficients, energy, prepared)
            y[:, rows] = coefficients
        if gaps := np.count_nonzero(np.isnan(y[0])):
            block.tally["signals with a gap"] += int(gaps)
        return block.write(dict(zip(self.names(prepared.kept), y, strict=True)))

    def observe(self, block: Block, coefficients: Floats, energy: Floats, learnt: Any) -> None:
        """Count what was computed, in the block's tally."""

    def inverse(self) -> Step:
        return Restore(of=self)


def _dtype(scope: Scope) -> Any:
    narrow = signals.value_type(scope.columns, scope.types) == pa.float32()
    return np.float32 if narrow else np.float64


class Restore(Step):
    """Undoes a `SignalStep`: the signal takes the place that it had."""

    of: SignalStep
    before: Any = None
    """The scope of that step."""

    def undoing(self, scope: Scope) -> Step:
        return Restore(of=self.of, before=scope)

    def effect(self, scope: Scope, learnt: Projection) -> Effect:
        made = {name: Made(self._type(name), scope.columns) for name in self.before.columns}
        present = made.keys() | (scope.types.keys() - {*scope.columns})
        order = tuple(name for name in visible(self.before.types) if name in present)
        return Effect(adds=made, drops=scope.columns, order=order)

    def _type(self, name: str) -> pa.DataType:
        type_ = self.before.types[name]
        if not signals.is_packed(self.before.columns, self.before.types):
            return fractional(type_)
        values = signals.value_type((name,), self.before.types)
        if pa.types.is_large_list(type_):
            return pa.large_list(values)
        return pa.list_(values, getattr(type_, "list_size", -1))

    def apply(self, block: Block, scope: Scope, prepared: Projection) -> Block:
        signal, coefficients = Signal.of(self.before, prepared.length), Signal.of(scope)
        x = np.empty((signal.length, block.rows), _dtype(self.before))
        for rows, tile, energy in coefficients.tiles(coefficients.read(block), signal.length):
            x[:, rows] = np.where(np.isnan(energy), np.nan, self.of.backward(tile, prepared))
        if signal.is_packed:
            (name,) = signal.columns
            return block.write({name: signals.packed(x, self._type(name))})
        narrow = {name for name in signal.columns if self._type(name) == pa.float32()}
        pairs = zip(signal.columns, x, strict=True)
        return block.write(
            {n: v.astype(np.float32, copy=False) if n in narrow else v for n, v in pairs}
        )
