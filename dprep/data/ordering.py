"""Sorting rows by keys of any plain type. Each key becomes unsigned words that sort as it does."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.groups import canonical
from dprep.data.types import Array, Flags, Ints, Names
from dprep.kernels.lookup import rank_among

_SIGN = np.uint64(2**63)


class Word(NamedTuple):
    """A uint64 for each value, which is 0 where that is missing."""

    values: Array
    missing: Flags


@dataclass(frozen=True, eq=False)
class Ordering:
    """Missing values come last either way, and text is in the order of its code points."""

    names: Names
    descending: Names = ()
    levels: Mapping[str, pa.Array] = field(default_factory=dict)
    """For ordered categories, their order. One block's dictionary may hold only some."""

    @classmethod
    def of(cls, sample: Block, names: Names, descending: Names = ()) -> Ordering:
        """By these columns, with categories in the order that they have in the sample."""
        held = {name: sample[name].arrow() for name in names if name in sample}
        levels = {n: a.dictionary for n, a in held.items() if getattr(a.type, "ordered", False)}
        return cls(names, descending, levels)

    def order(self, rows: Block) -> Ints:
        """The positions that sort the rows. Equal ones keep their order."""
        words = []
        for values, missing in (self.word(rows, name) for name in self.names):
            if missing.any():
                words.append(missing.astype(np.uint64))
                values = np.where(missing, values.max(), values)
            words.append(values)
        return _argsort(words, rows.rows)

    def rank(self, rows: Block, cuts: Block, ties: tuple[Ints, Ints] | None = None) -> Ints:
        """How many of the sorted `cuts` are at most each row. `ties` is a last key for both."""
        if not cuts.rows:
            return np.zeros(rows.rows, np.int64)
        pairs: list[Sequence[Array]] = []
        for name in self.names:
            ours, theirs = (self.word(each, name, cuts[name].arrow()) for each in (rows, cuts))
            if ours.missing.any() or theirs.missing.any():
                pairs.append((ours.missing, theirs.missing))
            pairs.append((ours.values, theirs.values))
        sides = zip(*pairs, *([ties] if ties else []), strict=True)
        of_rows, of_cuts = (np.stack(each, dtype=np.uint64, casting="unsafe") for each in sides)
        return rank_among(of_cuts, of_rows)

    def word(self, rows: Block, name: str, against: pa.Array | None = None) -> Word:
        """One key. With `against`, the words need only compare rightly with those of its values."""
        array = rows[name].arrow()
        missing = arrays.missing_in(array)
        if missing.all():
            return Word(np.zeros(rows.rows, np.uint64), missing)
        if name in self.levels:
            array = pc.index_in(canonical(array), canonical(self.levels[name]))
        values = _words(array, against)
        values = ~values if name in self.descending else values
        return Word(values * ~missing if missing.any() else values, missing)


def _words(array: pa.Array, against: pa.Array | None) -> Array:
    if pa.types.is_dictionary(array.type):
        words = arrays.from_numpy(_words(array.dictionary, against))
        return arrays.to_numpy(words.take(array.indices))
    if pa.types.is_floating(array.type):
        with np.errstate(invalid="ignore"):
            bits = np.add(arrays.to_numpy(array), 0.0, dtype=float).view(np.int64)
        return np.asarray((bits ^ (bits >> 63)).view(np.uint64) ^ (~bits.view(np.uint64) & _SIGN))
    if pa.types.is_primitive(array.type):
        values = arrays.to_numpy(array)
        signed = values.dtype.kind == "i"
        return values.astype(np.int64).view(np.uint64) ^ _SIGN if signed else values.astype("u8")
    if against is None:
        coded = _plain(array).dictionary_encode()
        return arrays.to_numpy(pc.rank(coded.dictionary).take(coded.indices))
    values = _plain(array)
    known = pc.unique(_plain(against).cast(values.type)).drop_null().sort()
    below = arrays.to_numpy(pc.search_sorted(known, values)).astype(np.uint64)
    return np.asarray(2 * below + arrays.to_numpy(pc.is_in(values, known)))


def _plain(array: pa.Array) -> pa.Array:
    """As text or bytes. A decimal's sort as it does once they are big-endian, and unsigned."""
    array = canonical(array)
    if pa.types.is_decimal(array.type):
        width, (valid, data) = array.type.byte_width, array.buffers()
        flipped = np.frombuffer(data, np.uint8, (array.offset + len(array)) * width)
        flipped = flipped.reshape(-1, width)[:, ::-1].copy()
        flipped[:, 0] ^= 0x80
        buffers = [valid, pa.py_buffer(flipped)]
        array = pa.Array.from_buffers(pa.binary(width), len(array), buffers, offset=array.offset)
    return array.cast(pa.binary()) if pa.types.is_fixed_size_binary(array.type) else array


def _argsort(words: Sequence[Array], rows: int) -> Ints:
    """A radix sort with few, wide digits: NumPy sorts each with its row's place in the low bits.

    That uses vector instructions, and is several times as fast as a stable `argsort`.
    """
    order, places, shift = None, np.arange(rows, dtype=np.uint64), np.uint64(rows.bit_length())
    for digit in _digits(words, 64 - int(shift)) if rows else ():
        packed = (digit if order is None else digit.take(order)) << shift
        packed |= places
        packed.sort()
        packed &= (np.uint64(1) << shift) - np.uint64(1)
        order = packed.view(np.int64) if order is None else order.take(packed.view(np.int64))
    return np.arange(rows) if order is None else order


def _digits(words: Sequence[Array], width: int) -> Iterator[Array]:
    """The bits in which rows differ, from the least. Those above `width` in a digit are spare."""
    digit, used = np.zeros(1, np.uint64), 0
    for word in reversed(words):
        word = word - word.min()
        left = int(word.max()).bit_length()
        while left:
            digit, taken = digit | word << np.uint64(used), min(left, width - used)
            left, used = left - taken, used + taken
            word = word >> np.uint64(taken) if left else word
            if used == width:
                yield digit
                digit, used = np.zeros(1, np.uint64), 0
    if used:
        yield digit
