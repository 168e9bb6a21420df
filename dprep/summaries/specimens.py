"""A sample of each column's distinct values that no cut of the data changes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.groups import Groups, canonical
from dprep.data.hashing import hash_values
from dprep.data.types import Array, Ints, is_text, kind_of
from dprep.summary import Summary

KEPT = 2048
_LETTERS = 40


class Specimen(NamedTuple):
    """The values of one column that have the least hashes, and how many rows hold each."""

    values: pa.Array
    hashes: Array
    counts: Ints


@dataclass(frozen=True)
class Specimens(Summary[list[Specimen]]):
    """For columns of any type, without `by`. Two tables that share values keep the same ones.

    Numbers become float64 and times seconds since 1970, so that their type does not show. Text is
    trimmed and cut short, and of nested values nothing is kept.
    """

    def partial(self, block: Block, groups: Groups) -> list[Specimen]:
        return [_specimen(block[name].arrow()) for name in self.columns]

    def merge(self, a: list[Specimen], b: list[Specimen]) -> list[Specimen]:
        return [_merged(*pair) for pair in zip(a, b, strict=True)]


def _specimen(array: pa.Array) -> Specimen:
    if kind_of(array.type) in ("other", "empty"):
        array = pa.nulls(0, pa.string())
    values, counts = pc.value_counts(array).flatten()
    values = canonical(values)
    counts = counts.filter(values.is_valid())
    values = _comparable(values.drop_null())
    return _least(values, hash_values(values), arrays.to_numpy(counts))


def _comparable(values: pa.Array) -> pa.Array:
    type_ = values.type
    if is_text(type_):
        trimmed = pc.utf8_trim_whitespace(values.cast(pa.string()))
        return pc.utf8_slice_codeunits(trimmed, 0, _LETTERS)
    numbers = arrays.to_floats(values).astype(float)
    if pa.types.is_date(type_):
        numbers *= 86400 if type_ == pa.date32() else 1e-3
    elif kind_of(type_) == "temporal":
        numbers /= 1000 ** ["s", "ms", "us", "ns"].index(type_.unit)
    return arrays.from_numpy(numbers)


def _merged(a: Specimen, b: Specimen) -> Specimen:
    if not (len(a.values) and len(b.values)):
        return a if len(a.values) else b
    values = pa.concat_arrays([a.values, b.values])
    return _least(values, np.append(a.hashes, b.hashes), np.append(a.counts, b.counts))


def _least(values: pa.Array, hashes: Array, counts: Ints) -> Specimen:
    ordered = np.sort(hashes)
    kept = np.delete(ordered, np.flatnonzero(ordered[1:] == ordered[:-1]))[:KEPT].copy()
    rows = np.flatnonzero(hashes <= kept.max(initial=0))
    _, first, place = np.unique(hashes[rows], return_index=True, return_inverse=True)
    totals = np.bincount(place, counts[rows]).astype(np.int64)
    return Specimen(arrays.take(values, rows[first]), kept, totals)
