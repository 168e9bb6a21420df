"""Rows laid out series by series, which is how everything that reads in order sees them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dprep.data.block import Block
from dprep.data.columns import Column, concatenate
from dprep.data.groups import Groups
from dprep.data.times import Along
from dprep.data.types import Array, Flags, Floats, Ints


@dataclass(frozen=True, eq=False)
class Series:
    """Some rows of several series, end to end. A column is put in that order when it is read."""

    pieces: Sequence[Block]
    order: Ints | None
    """Where each row is in the pieces; None if they are in order as they stand."""
    sizes: Ints
    """The rows of each series that are at hand."""
    lengths: Ints
    """The rows of each series, with those that were left out."""
    rank: Ints
    """Each row's position in its series, counting those that were left out."""
    along: Along | None

    @classmethod
    def of(cls, block: Block, groups: Groups, along: Along | None) -> Series:
        """All rows of a block, with a series for each group."""
        in_order = len(groups) < 2 or (groups.codes[1:] >= groups.codes[:-1]).all()
        order, sizes = None if in_order else groups.order(), groups.sizes
        return cls([block], order, sizes, sizes, ranges(np.zeros_like(sizes), sizes), along)

    @classmethod
    def join(cls, parts: Sequence[Series]) -> Series:
        """Consecutive stretches of the same series, as one."""
        sizes, lengths = sum(part.sizes for part in parts), np.zeros_like(parts[0].lengths)
        assert isinstance(sizes, np.ndarray)
        order, rank = np.empty((2, sizes.sum()), np.int64)
        free, offset = np.cumsum(sizes) - sizes, 0
        for part in parts:
            places = ranges(free, part.sizes)
            order[places] = offset + (np.arange(len(part)) if part.order is None else part.order)
            rank[places] = part.rank + part.spread(lengths)
            free, lengths = free + part.sizes, lengths + part.lengths
            offset += sum(piece.rows for piece in part.pieces)
        pieces = [*part.pieces for part in parts]
        in_order = len(sizes) == 1 and all(part.order is None for part in parts)
        return cls(pieces, None if in_order else order, sizes, lengths, rank, parts[0].along)

    def __len__(self) -> int:
        return len(self.rank)

    @cached_property
    def bounds(self) -> Ints:
        """Where each series starts, and where the last one stops."""
        return np.concatenate([[0], np.cumsum(self.sizes)])

    @cached_property
    def codes(self) -> Ints:
        """The series of each row."""
        return self.spread(np.arange(len(self.sizes)))

    @cached_property
    def times(self) -> Array:
        """Each row's place along its series: its time, or else its rank."""
        if self.along is None:
            return self.rank
        return self._arranged([self.along.of(piece) for piece in self.pieces])

    def spread(self, values: Array) -> Array:
        """One value per series, as one per row."""
        return np.repeat(values, self.sizes)

    def floats(self, name: str) -> Floats:
        """A column as float64, NaN where missing. Not to be written to."""
        return self._arranged([piece.floats(name) for piece in self.pieces])

    def missing(self, name: str) -> Flags:
        """Where a column has no value."""
        return self._arranged([piece[name].missing() for piece in self.pieces])

    def take(self, name: str, rows: Ints) -> Column:
        """These rows of a column of any type."""
        pieces = [piece for piece in self.pieces if piece.rows] or self.pieces[:1]
        column = concatenate([piece[name] for piece in pieces])
        return column.take(rows if self.order is None else self.order[rows])

    def _arranged(self, pieces: Sequence[Array]) -> Array:
        values = np.concatenate(pieces) if len(pieces) > 1 else pieces[0]
        return values if self.order is None else values.take(self.order, mode="clip")


def ranges(starts: Ints, sizes: Ints) -> Ints:
    """`arange(start, start + size)` for each pair, end to end."""
    shifts = np.repeat(starts - (np.cumsum(sizes) - sizes), sizes)
    return np.asarray(shifts + np.arange(len(shifts)))


def inverted(order: Ints) -> Ints:
    """The permutation that undoes this one."""
    back = np.empty_like(order)
    back[order] = np.arange(len(order))
    return back
