"""Writing one part's blocks as Parquet files."""

import uuid
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import chain, starmap
from typing import NamedTuple
from urllib.parse import quote

import numpy as np
import pyarrow as pa

from dprep.data.block import Block
from dprep.data.groups import Groups
from dprep.data.types import Names, Types
from dprep.errors import Error, listed, writing
from dprep.io.encoding import Encoding
from dprep.io.listing import NULL_FOLDER
from dprep.io.storage import Location, as_os_errors

MOST_PARTITIONS = 10_000
"""The folders that one block may be spread over."""
_OPEN_FILES = 64
_MOST_CHUNKS = 2**15
"""In one file, whose writer holds about 1 kB for each column of each row group."""


class Written(NamedTuple):
    """A finished file, under a name of its own until the driver puts it in its place."""

    name: str
    folder: str
    """The partition that it belongs in."""
    rows: int


@dataclass(frozen=True)
class PartWriter:
    """A sink. Names are unique to each attempt, so a task may run twice."""

    folder: Location
    destination: Location
    """Where the files are headed, for messages."""
    types: Types
    partition_by: Names = ()
    compression: str = "snappy"
    required: frozenset[str] = frozenset()
    """Columns that have no gap, and so are written three times as fast without a mask."""

    def __call__(self, blocks: Iterator[Block]) -> list[Written]:
        files: dict[str, _File] = {}
        written = []
        with writing(self.destination), as_os_errors(), ExitStack() as stack:

            def write(partition: str, rows: Block) -> None:
                if partition in files and files[partition].chunks >= _MOST_CHUNKS:
                    written.append(files.pop(partition).finish())
                if partition not in files:
                    if len(files) == _OPEN_FILES:
                        written.append(files.pop(next(iter(files))).finish())
                    files[partition] = _File(self, partition, rows)
                    stack.callback(files[partition].abandon)
                files[partition].write(rows)

            deque(starmap(write, chain.from_iterable(map(self._partitions, blocks))), maxlen=0)
            return written + [file.finish() for file in files.values()]

    def empty(self) -> Written:
        """A file with every column and no rows."""
        with writing(self.destination):
            return _File(replace(self, partition_by=()), "", Block.blank(self.types)).finish()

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
    """One open file, with a row group for each block."""

    def __init__(self, owner: PartWriter, partition: str, first: Block) -> None:
        self.name, self.partition, self.rows, self.chunks = uuid.uuid4().hex, partition, 0, 0
        types = {n: t for n, t in owner.types.items() if n not in owner.partition_by}
        self.encoding = Encoding(types, owner.required, owner.compression, first)
        self.stream = ExitStack()
        target = self.stream.enter_context((owner.folder / self.name).opened("wb"))
        self.writer = self.encoding.writer(target)

    def write(self, block: Block) -> None:
        self.writer.write_table(table := self.encoding.table(block), row_group_size=block.rows)
        self.rows, self.chunks = self.rows + block.rows, self.chunks + table.num_columns

    def finish(self) -> Written:
        self.writer.close()
        self.stream.close()
        return Written(self.name, self.partition, self.rows)

    def abandon(self) -> None:
        """Let go of the file after a failure, which closing it would only repeat."""
        try:
            with self.stream:
                self.writer.close()
        except OSError:
            self.writer.is_open = False
