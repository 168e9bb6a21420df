"""One-pass summaries for profiles: gaps, the ends of ordered values, and a distinct estimate."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dprep.data.block import Block
from dprep.data.groups import Groups, Keys, canonical
from dprep.data.hashing import hash_values
from dprep.data.types import Array, Ints
from dprep.summary import Summary

KEPT_HASHES = 2**14
"""The distinct estimate's relative standard error is one over the root of this: 0.8%."""


class GapState(NamedTuple):
    """Of shapes (groups,) and (groups, columns)."""

    rows: Ints
    missing: Ints


@dataclass(frozen=True)
class Gaps(Summary[GapState]):
    """The missing values in columns of any type, without `by`."""

    def partial(self, block: Block, groups: Groups) -> GapState:
        missing = [np.count_nonzero(block[name].missing()) for name in self.columns]
        return GapState(np.array([block.rows]), np.array([missing]))

    def merge(self, a: GapState, b: GapState) -> GapState:
        return GapState(a.rows + b.rows, a.missing + b.missing)


@dataclass(frozen=True)
class Ends(Summary[list[pa.Array]]):
    """The least and the greatest value of each column, in its own type, without `by`."""

    def partial(self, block: Block, groups: Groups) -> list[pa.Array]:
        return [_ends(_distinct_enough(block[name].arrow())) for name in self.columns]

    def merge(self, a: list[pa.Array], b: list[pa.Array]) -> list[pa.Array]:
        return [
            _ends(pa.concat_arrays([x, y])) if len(x) and len(y) else x if len(x) else y
            for x, y in zip(a, b, strict=True)
        ]


def _distinct_enough(array: pa.Array) -> pa.Array:
    """The values that are not missing, with fewer repeats where that is cheap."""
    return canonical(array.unique() if pa.types.is_dictionary(array.type) else array).drop_null()


def _ends(array: pa.Array) -> pa.Array:
    if not len(array):
        return array
    ticks = array.view(pa.int64()) if pa.types.is_duration(array.type) else array
    ends = pc.min_max(ticks)
    return pa.concat_arrays([pa.repeat(ends[end], 1) for end in ("min", "max")]).view(array.type)


@dataclass(frozen=True)
class DistinctEstimate(Summary[list[Array]]):
    """How many distinct values each column has, from their least hashes; exact if they are few."""

    def partial(self, block: Block, groups: Groups) -> list[Array]:
        return [_least(hash_values(_distinct_enough(block[name].arrow()))) for name in self.columns]

    def merge(self, a: list[Array], b: list[Array]) -> list[Array]:
        return [_least(np.concatenate(pair)) for pair in zip(a, b, strict=True)]

    def finish(self, keys: Keys, state: list[Array]) -> Any:
        return [
            len(least)
            if len(least) < KEPT_HASHES
            else round((KEPT_HASHES - 1) * 2**64 / int(least[-1]))
            for least in state
        ]


def _least(hashes: Array) -> Array:
    hashes = np.sort(hashes)
    return np.delete(hashes, np.flatnonzero(hashes[1:] == hashes[:-1]))[:KEPT_HASHES].copy()
