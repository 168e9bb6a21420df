"""How large a table is, and how its keys are spread, so that buckets can be cut to size."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dprep.data.block import Block
from dprep.data.budget import budget
from dprep.data.types import Floats, Ints, Names, Types
from dprep.movement import Collect
from dprep.summary import Fit

ROW_BYTES = 32
"""An allowance for each row of a bucket: its hash or rank, its place in a table, its position."""
_PER_BUCKET = 256
"""The rows sampled for each bucket's worth, with which buckets come out within a fifth."""


@dataclass(frozen=True, eq=False)
class Surveyed:
    """A table's size, and a sample of its keys."""

    rows: int
    bytes: float
    keys: Block
    numbers: Ints
    """The row number of each sampled row."""
    weights: Floats
    """The bytes that each stands for."""

    @property
    def row_bytes(self) -> float:
        """The size of an average row."""
        return self.bytes / max(self.rows, 1)

    @property
    def buckets(self) -> int:
        """How many the table fills."""
        return buckets_for(self.bytes)


class _Look(NamedTuple):
    bytes: float
    keys: Block
    positions: Ints


def buckets_for(size: float) -> int:
    """How many buckets so many bytes fill."""
    return int(size // budget().bucket_bytes) + 1


def survey(types: Types, keys: Names = ()) -> Fit[Surveyed]:
    """Weigh these columns, and sample `keys`. Only those and columns of no fixed width are read."""
    loose = tuple(name for name, type_ in types.items() if _width(type_) is None)
    fixed = ROW_BYTES + sum(_width(type_) or 0 for type_ in types.values())
    look = partial(_look, keys, loose, fixed, budget().bucket_bytes)
    blocks = yield Collect(tuple(dict.fromkeys(keys + loose)), look, preliminary=True)
    if not blocks:
        return Surveyed(0, 0, Block({}, 0), np.zeros(0, np.int64), np.zeros(0))
    sizes, samples, positions = zip(*(block.stored.load() for block in blocks), strict=True)
    counts = np.array([len(each) for each in positions])
    return Surveyed(
        sum(block.rows for block in blocks),
        sum(sizes),
        Block.join(samples),
        np.concatenate(positions) + np.repeat([block.start for block in blocks], counts),
        np.repeat(sizes / np.maximum(counts, 1), counts),
    )


def _look(keys: Names, loose: Names, fixed: int, bucket_bytes: int, block: Block) -> _Look:
    size = fixed * block.rows + sum(block[name].nbytes() for name in loose)
    count = min(block.rows, int(_PER_BUCKET * size / bucket_bytes) + 8) if keys else 0
    # One from each stretch. Even steps could keep time with series that take turns.
    within = np.random.default_rng(block.rows).random(count)
    positions = np.unique(((np.arange(count) + within) * block.rows // max(count, 1)).astype(int))
    sample = {name: _pruned(block[name].take(positions).arrow()) for name in keys}
    return _Look(size, Block({}, len(positions)).write(sample), positions)


def _pruned(array: pa.Array) -> pa.Array:
    """Without the rest of its dictionary, unless that tells the order of categories."""
    unordered = pa.types.is_dictionary(array.type) and not array.type.ordered
    return array.dictionary_decode() if unordered else array


def _width(type_: pa.DataType) -> int | None:
    if type_ == pa.null():
        return 0
    fixed = pa.types.is_primitive(type_) or pa.types.is_decimal(type_)
    return -(-type_.bit_width // 8) if fixed else None
