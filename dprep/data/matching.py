"""Finding equal rows among very many. Hashes suggest, and the values themselves decide.

Missing equals missing, NaN is null, and -0.0 is 0.0, inside lists and structs too.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dprep.data import arrays
from dprep.data.columns import Column
from dprep.data.groups import Groups, canonical
from dprep.data.hashing import flattened, hash_rows
from dprep.data.types import Array, Flags, Ints, is_text, plain
from dprep.kernels.grouped import end_rows
from dprep.kernels.lookup import probe


@dataclass(frozen=True, eq=False)
class Index:
    """Some rows, ready to be searched by their keys."""

    keys: Sequence[pa.Array]
    first: Ints
    """For each row, the first with its key."""
    slots: Ints
    strays: Ints
    """The rows whose hash leads to another key."""

    @classmethod
    def of(cls, keys: Sequence[pa.Array], hashes: Array | None = None) -> Index:
        """Index the rows of these columns."""
        slots = np.zeros(1 << (3 * len(keys[0]) // 2).bit_length(), np.int64)
        first = probe(slots, hash_rows(keys) if hashes is None else hashes, True)
        later = np.flatnonzero(first != np.arange(len(first)))
        strays = later[~_same(keys, later, keys, first[later])]
        if len(strays):
            first[strays] = strays[_first_equal(_taken(keys, strays))]
        return cls(keys, first, slots, strays)

    def distinct(self) -> Ints:
        """The first row with each key, in row order."""
        return np.flatnonzero(self.first == np.arange(len(self.first)))

    def find(self, keys: Sequence[pa.Array], hashes: Array | None = None) -> Ints:
        """For other rows with the same types, the first row here with their key, or else -1."""
        if hashes is None and _repeat(keys):
            groups = Groups.of_arrays(("",) * len(keys), keys)
            return self.find(groups.keys.values).take(groups.codes)
        found = probe(
            np.require(self.slots, None, "W"), hash_rows(keys) if hashes is None else hashes, False
        )
        hits = np.flatnonzero(found >= 0)
        wrong = hits[~_same(keys, hits, self.keys, found[hits])]
        if len(wrong):
            both = list(
                map(_end_to_end, _taken(self.keys, self.strays), _taken(keys, wrong), strict=True)
            )
            rows = np.concatenate([self.strays, np.full(len(wrong), -1)])
            found[wrong] = rows[_first_equal(both)[len(self.strays) :]]
        return found


def numbered(keys: Sequence[pa.Array]) -> tuple[Ints, Ints]:
    """The first row with each key, in row order, and each row's key as a position in that."""
    if not _repeat(keys):
        index = Index.of(keys)
        rows, codes = index.distinct(), np.empty_like(index.first)
        codes[rows] = np.arange(len(rows))
        return rows, codes.take(index.first)
    groups = Groups.of_arrays(("",) * len(keys), keys)
    firsts = end_rows(np.zeros(len(groups.codes), bool), groups.codes, len(groups), False)
    return firsts, groups.codes


def _repeat(keys: Sequence[pa.Array]) -> bool:
    """Whether their dictionaries show that a few rows stand for all."""
    coded = all(pa.types.is_dictionary(key.type) and is_text(key.type.value_type) for key in keys)
    return coded and 4 * math.prod(len(key.dictionary) + 1 for key in keys) < len(keys[0])


def comparable(column: Column, type_: pa.DataType) -> pa.Array:
    """A column as keys. In a slice of pandas' objects, floats may all look like integers."""
    if is_text(type_):
        return column.coded
    array = column.arrow()
    return array if plain(array.type) == plain(type_) else column.typed(type_)


def _taken(keys: Sequence[pa.Array], positions: Ints) -> list[pa.Array]:
    return [arrays.take(array, positions) for array in keys]


def _end_to_end(a: pa.Array, b: pa.Array) -> pa.Array:
    return pa.concat_arrays([a, b] if _share_levels(a, b) else [canonical(a), canonical(b)])


def _share_levels(a: pa.Array, b: pa.Array) -> bool:
    coded = pa.types.is_dictionary(a.type) and a.type == b.type
    return bool(coded and len(a.dictionary) < len(a) and a.dictionary.equals(b.dictionary))


def _codes(array: pa.Array) -> Ints:
    """Numbers that are equal just where these values are."""
    return Groups.of_arrays(("",), [flattened(array, _codes)]).codes


def _first_equal(keys: Sequence[pa.Array]) -> Ints:
    """`Index.first`, by a slower way that needs no hashes of ours."""
    codes = Groups.of_arrays(("",) * len(keys), [flattened(key, _codes) for key in keys]).codes
    return np.unique(codes, return_index=True)[1][codes]


def _same(left: Sequence[pa.Array], these: Ints, right: Sequence[pa.Array], those: Ints) -> Flags:
    """Whether these rows on the left equal those on the right, pair by pair."""
    same = np.ones(len(these), bool)
    for a, b in zip(left, right, strict=True) if len(same) else ():
        a, b = arrays.take(a, these), arrays.take(b, those)
        simple = pa.types.is_primitive(plain(a.type)) or is_text(plain(a.type))
        if not simple or a.type == pa.null() or _share_levels(a, b):
            same &= np.equal(*np.split(_codes(_end_to_end(a, b)), 2))
            continue
        a, b = canonical(a), canonical(b)
        equal = arrays.to_numpy(pc.equal(a, b))
        if a.null_count or b.null_count:
            gaps = arrays.missing_in(a), arrays.missing_in(b)
            equal = np.where(gaps[0] | gaps[1], gaps[0] & gaps[1], equal)
        same &= equal
    return same
