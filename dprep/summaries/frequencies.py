"""Exact counts of each value, however many distinct values there are, and what follows of them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.budget import budget
from dprep.data.groups import Groups, Keys, canonical
from dprep.data.hashing import bits_of, buckets_of, scramble, unscramble
from dprep.data.types import HIDDEN, Array, Ints, Names, Types
from dprep.movement import Exchange
from dprep.summaries.counts import Counted, Counts
from dprep.summary import Fit, TooLargeError

_ROWS = HIDDEN + "rows"
_ENTRY_BYTES = 96
"""An allowance for one key, with its count and its place in a hash table."""


@dataclass(frozen=True)
class FewCounts(Counts):
    """`Counts`, for as long as merging them is cheap."""

    limit = 8 * 2**18
    tentative = True


def count_values[T](
    by: Names, digest: Callable[[Counted], T], route: Callable[[Keys], list[pa.Array]] | None = None
) -> Fit[list[T]]:
    """`digest` of each of several shares of the keys of `by`, with their full counts.

    Few keys take one pass, and are one share. More go through an exchange, in which keys for which
    `route` gives equal values stay together.
    """
    rows = int((yield Counts()).rows[0])
    try:
        return [digest((yield FewCounts(by=by)))]
    except TooLargeError:
        buckets = rows * _ENTRY_BYTES // budget().bucket_bytes + 1
    scatter = partial(_thinned, by, route, buckets)
    shares: list[T] = yield Exchange(by, buckets, scatter, partial(_summed, by, digest))
    return shares


def _thinned(
    by: Names, route: Callable[[Keys], list[pa.Array]] | None, buckets: int, block: Block
) -> tuple[Block, Ints]:
    groups = Groups.of(block, by)
    rows = Block({}, len(groups)).write({**groups.keys.columns(), _ROWS: groups.sizes})
    return rows, buckets_of(route(groups.keys) if route else groups.keys.values, buckets)


def _summed[T](by: Names, digest: Callable[[Counted], T], bucket: int, rows: Block) -> T:
    groups = Groups.of(rows, by)
    counts = np.bincount(groups.codes, rows.floats(_ROWS), len(groups)).astype(np.int64)
    return digest(Counted(groups.keys, counts))


def commonest(counted: Counted) -> Counted:
    """For each group of all keys but the last, the commonest value of that; ties to the least."""
    keys, rows = counted
    known = np.flatnonzero(~arrays.missing_in(keys.values[-1]))
    keys, rows = keys.take(known), rows[known]
    groups = Groups.of(Block({}, len(rows)).write(keys.columns()), keys.names[:-1])
    most = np.zeros(len(groups), np.int64)
    np.maximum.at(most, groups.codes, rows)
    tied = np.flatnonzero(rows == most[groups.codes])
    tied = tied[keys.take(tied).order()]
    first = tied[np.unique(groups.codes[tied], return_index=True)[1]]
    return Counted(keys.take(first), rows[first])


def joined(shares: list[Counted]) -> Counted:
    """Counts of different keys, end to end."""
    keys, _ = shares[0].keys.union([share.keys for share in shares[1:]])
    return Counted(keys, np.concatenate([share.rows for share in shares]))


def modes(column: str, by: Names) -> Fit[Counted]:
    """The commonest value of a column in each group that has one, as the last key."""
    return commonest(joined((yield from count_values((*by, column), commonest))))


class Tally(NamedTuple):
    """Of the values of one column that are not missing."""

    distinct: int
    mode: pa.Array
    """One value, or none."""
    mode_rows: int

    @classmethod
    def total(cls, shares: list[Tally]) -> Tally:
        """Of shares that have no value in common."""
        best = [share for share in shares if share.mode_rows == max(s.mode_rows for s in shares)]
        values = pa.concat_arrays([share.mode for share in best]).sort()
        return cls(sum(share.distinct for share in shares), values[:1], best[0].mode_rows)


def tally_numbers(types: Types) -> Fit[list[Tally]]:
    """Tally columns of numbers or times. Sorting their bits is ten times as fast as hashing."""
    if not types:
        return []
    rows = int((yield Counts()).rows[0])
    # Either a column fills several buckets, a power of two, or several columns share one.
    size = 16 * rows + 1
    depth, together = (
        int(max(np.ceil(np.log2(size / budget().bucket_bytes)), 0)),
        max(budget().bucket_bytes // size, 1),
    )
    buckets = ((len(types) - 1) // together + 1) << depth
    scatter, work = partial(_runs, tuple(types), depth, together), partial(_tallied, types)
    shares = [*bucket for bucket in (yield Exchange(tuple(types), buckets, scatter, work))]
    by_column = [[Tally(0, canonical(pa.nulls(0, type_)), 0)] for type_ in types.values()]
    for column, tally in shares:
        by_column[column].append(tally)
    return [Tally.total(each) for each in by_column]


def _starts(values: Array) -> Ints:
    """Where each run of equal values starts, and then where the last one stops."""
    return np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1], [len(values) > 0]]))


def _runs(columns: Names, depth: int, together: int, block: Block) -> tuple[Block, Ints]:
    """Each column's values, scrambled so that their high bits are a bucket, with fewer repeats."""
    keys, repeats, sizes = [], [], []
    tops = np.arange(1, 2**depth, dtype=np.uint64) << np.uint64(64 - depth)
    for name in columns:
        array = block[name].arrow()
        floating = pa.types.is_floating(array.type) or pa.types.is_null(array.type)
        bits = scramble(
            bits_of(block[name].present() if floating else arrays.to_numpy(array.drop_null()))
        )
        extra, probe = np.zeros(len(bits), np.uint8), np.sort(bits[:: len(bits) // 2048 + 1])
        if depth > 8 or (probe[1:] == probe[:-1]).sum() > len(probe) / 100:
            starts = _starts(bits := np.sort(bits))
            bits, extra = bits[starts[:-1]], np.diff(starts) - 1
        elif depth:  # thinning would not pay, so they need only be in the order of their buckets
            top = (bits >> np.uint64(64 - depth)).astype(np.uint8)
            bits = bits.take(np.argsort(top, kind="stable"))
        keys.append(bits)
        repeats.append(extra.astype(np.min_scalar_type(extra.max(initial=0))))
        sizes.append(np.diff([0, *np.searchsorted(bits, tops), len(bits)]))
    column = np.arange(len(columns), dtype=np.min_scalar_type(len(columns)))
    bucket = (column.astype(np.int32)[:, None] // together << depth) + np.arange(
        2**depth, dtype=np.int32
    )
    rows = {
        "key": np.concatenate(keys),
        "repeats": np.concatenate(repeats),
        "column": np.repeat(column, np.sum(sizes, axis=1)),
    }
    return Block({}, len(rows["key"])).write(rows), np.repeat(bucket, np.ravel(sizes))


def _tallied(types: Types, bucket: int, rows: Block) -> list[tuple[int, Tally]]:
    key, repeats, column = (
        arrays.to_numpy(rows[name].arrow()) for name in ("key", "repeats", "column")
    )
    if rows.rows and column.min() < column.max():
        order = np.argsort(column, kind="stable")
        key, repeats, column = key[order], repeats[order], column[order]
    tallies, kinds = [], list(types.values())
    for start, stop in pairwise(_starts(column)):
        own, extra, type_ = key[start:stop], repeats[start:stop], kinds[column[start]]
        bits, repeated = np.sort(own), np.flatnonzero(extra)
        again = bits[1:][bits[1:] == bits[:-1]]
        distinct, most = len(bits) - len(again), 0
        if len(again) or len(repeated):  # the mode is among the values that come more than once
            bits, which = np.unique(np.concatenate([again, own[repeated]]), return_inverse=True)
            more = np.bincount(which, np.concatenate([np.ones(len(again)), extra[repeated]]))
            bits, most = bits[more == more.max()], int(more.max())
        tallies.append(
            (int(column[start]), Tally(distinct, _least(unscramble(bits), type_), most + 1))
        )
    return tallies


def _least(bits: Array, type_: pa.DataType) -> pa.Array:
    """The least of these values of a type, given as `bits_of` has them."""
    if pa.types.is_floating(type_):
        return canonical(arrays.from_numpy(bits.view(float).min(keepdims=True)).cast(type_))
    letter = "u" if pa.types.is_unsigned_integer(type_) else "i"
    least = bits.view(f"{letter}8").min(keepdims=True).astype(f"{letter}{type_.byte_width}")
    return arrays.from_numpy(least).view(type_)
