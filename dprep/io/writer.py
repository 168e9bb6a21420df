"""Writing one part's blocks as Parquet files."""

import base64
import uuid
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.groups import Groups
from dprep.data.types import Names, Types, is_text
from dprep.errors import Error, listed, writing
from dprep.io.listing import NULL_FOLDER
from dprep.version import VERSION

MARK = b"dprep"
"""The key in a footer that tells that dprep wrote the file."""
MOST_PARTITIONS = 10_000
"""The folders that one block may be spread over."""
_OPEN_FILES = 64


class Written(NamedTuple):
    """A finished file, under a name of its own until the driver puts it in its place."""

    path: Path
    folder: str
    """The partition that it belongs in."""
    rows: int


@dataclass(frozen=True)
class PartWriter:
    """A sink. Names are unique to each attempt, so a task may run twice."""

    folder: Path
    types: Types
    partition_by: Names = ()
    compression: str = "snappy"

    def __call__(self, blocks: Iterator[Block]) -> list[Written]:
        files: dict[str, _File] = {}
        written = []
        with writing(self.folder), ExitStack() as stack:
            for block in blocks:
                for partition, rows in self._partitions(block):
                    if partition not in files:
                        if len(files) == _OPEN_FILES:
                            written.append(files.pop(next(iter(files))).finish())
                        files[partition] = _File(self, partition, rows)
                        stack.callback(files[partition].abandon)
                    files[partition].write(rows)
            return written + [file.finish() for file in files.values()]

    def empty(self) -> Written:
        """A file with every column and no rows."""
        block = Block({}, 0).write({name: pa.nulls(0, type_) for name, type_ in self.types.items()})
        with writing(self.folder):
            return _File(PartWriter(self.folder, self.types), "", block).finish()

    def _partitions(self, block: Block) -> Iterator[tuple[str, Block]]:
        if not (self.partition_by and block.rows):
            yield from [("", block)] if block.rows else []
            return
        groups = Groups.of(block, self.partition_by)
        if len(groups) > MOST_PARTITIONS:
            raise Error(
                f"partition_by: {listed(self.partition_by)} would make at least {len(groups):,} "
                f"folders, and the limit is {MOST_PARTITIONS:,}. Partition by a coarser key."
            )
        values = zip(
            *(key.cast(pa.string()).to_pylist() for key in groups.keys.values), strict=True
        )
        positions = np.split(np.argsort(groups.codes, kind="stable"), np.cumsum(groups.sizes)[:-1])
        for key, rows in zip(values, positions, strict=True):
            names = (
                f"{quote(name, safe='')}={NULL_FOLDER if value is None else quote(value, safe='')}"
                for name, value in zip(self.partition_by, key, strict=True)
            )
            yield "/".join(names), block.take(rows)


class _File:
    """One open file. Its first block decides how each column is encoded."""

    def __init__(self, owner: PartWriter, partition: str, first: Block) -> None:
        self.path, self.partition, self.rows = owner.folder / uuid.uuid4().hex, partition, 0
        types = {n: t for n, t in owner.types.items() if n not in owner.partition_by}
        # Text that is held in a dictionary is written from it, and is plain text to readers.
        coded = [n for n, t in types.items() if is_text(t) and _is_dictionary(first[n].arrow())]
        self.coded = set(coded)
        self.types = types | dict.fromkeys(coded, pa.dictionary(pa.int32(), pa.string()))
        repeating = [n for n, t in types.items() if n in self.coded or _repeats(first, n, t)]
        self.writer = pq.ParquetWriter(
            self.path,
            pa.schema(self.types),
            use_dictionary=repeating,
            compression=owner.compression,
            store_schema=False,
            use_compliant_nested_type=True,
        )
        schema = base64.b64encode(pa.schema(types).serialize().to_pybytes())
        self.writer.add_key_value_metadata({b"ARROW:schema": schema, MARK: VERSION.encode()})

    def write(self, block: Block) -> None:
        used = {name: _without_unused(block[name].typed(self.types[name])) for name in self.coded}
        self.writer.write_table(block.write(used).table(self.types), row_group_size=block.rows)
        self.rows += block.rows

    def finish(self) -> Written:
        self.writer.close()
        return Written(self.path, self.partition, self.rows)

    def abandon(self) -> None:
        """Let go of the file after a failure, which closing it would only repeat."""
        try:
            self.writer.close()
        except OSError:
            self.writer.is_open = False


def _is_dictionary(array: pa.Array) -> bool:
    return bool(pa.types.is_dictionary(array.type))


def _repeats(block: Block, name: str, type_: pa.DataType) -> bool:
    """Whether a dictionary would pay. Trying one in vain takes longer than the rest of writing."""
    if pa.types.is_dictionary(type_):
        return True
    if not (pa.types.is_primitive(type_) or is_text(type_) or pa.types.is_decimal(type_)):
        return False
    if type_ in (pa.null(), pa.bool_(), pa.string_view()) or not block.rows:
        return False
    size = min(block.rows, 2048)
    positions = np.unique(np.random.default_rng(0).integers(block.rows, size=2 * size))
    sample = block[name].take(positions).typed(type_)
    counts = arrays.to_numpy(sample.value_counts().field("counts"))
    # Values seen twice, as a share of those seen, tell how few the distinct values are.
    return bool((counts > 1).sum() >= len(counts) * min(0.5, len(positions) / block.rows))


def _without_unused(array: Any) -> pa.Array:
    """Values of rows that were dropped must not reach the file through its dictionary."""
    codes = arrays.to_numpy(array.indices.drop_null())
    used = np.zeros(len(array.dictionary), bool)
    used[codes] = True
    if used.all():
        return array
    renumbered = arrays.from_numpy(np.cumsum(used, dtype=np.int32) - 1).take(array.indices)
    return pa.DictionaryArray.from_arrays(
        renumbered, array.dictionary.filter(arrays.from_numpy(used))
    )
