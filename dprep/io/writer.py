"""Writing one part's blocks as Parquet files."""

import base64
import uuid
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import chain, starmap
from typing import Any, NamedTuple
from urllib.parse import quote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.groups import Groups
from dprep.data.types import Names, Types, is_text, kind_of
from dprep.errors import Error, listed, writing
from dprep.io.listing import NULL_FOLDER
from dprep.io.marks import MARK
from dprep.io.storage import Location, as_os_errors
from dprep.version import VERSION

MOST_PARTITIONS = 10_000
"""The folders that one block may be spread over."""
_OPEN_FILES = 64
_MOST_CHUNKS = 2**15
"""In one file, whose writer holds about 1 kB for each column of each row group."""
_PAGE_ROWS = 2**17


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
    """One open file. Its first block decides how each column is encoded."""

    def __init__(self, owner: PartWriter, partition: str, first: Block) -> None:
        self.name, self.partition, self.rows = uuid.uuid4().hex, partition, 0
        types = {n: t for n, t in owner.types.items() if n not in owner.partition_by}
        # Text that is held in a dictionary is written from it, and is plain text to readers.
        coded = [n for n, t in types.items() if is_text(t) and _is_dictionary(first[n].arrow())]
        self.coded = set(coded)
        self.types = types | dict.fromkeys(coded, pa.dictionary(pa.int32(), pa.string()))
        self.schema = pa.schema((n, t, n not in owner.required) for n, t in self.types.items())
        self.whole_floats = [
            n for n in types if n in owner.required and pa.types.is_floating(types[n])
        ]
        samples = _samples(first, {n: t for n, t in types.items() if n not in self.coded})
        repeating = [name for name, sample in samples.items() if _repeats(sample, first.rows)]
        dense = {name for name, sample in samples.items() if _is_dense(sample)} - {*repeating}
        # Differences take half the time and room that plain integers take with a codec.
        whole = (
            n for n in samples if pa.types.is_integer(types[n]) or kind_of(types[n]) == "temporal"
        )
        encodings = {name: "DELTA_BINARY_PACKED" for name in whole if name not in repeating}
        compression: Any = owner.compression
        if compression in ("snappy", "lz4") and not any(map(pa.types.is_nested, types.values())):
            compression = {name: "none" if name in dense else compression for name in types}
        self.stream, self.chunks = ExitStack(), 0
        self.writer = pq.ParquetWriter(
            self.stream.enter_context((owner.folder / self.name).opened("wb")),
            self.schema,
            use_dictionary=repeating
            + [n for n, t in self.types.items() if pa.types.is_dictionary(t)],
            column_encoding=encodings or None,
            compression=compression,
            store_schema=False,
            write_batch_size=_PAGE_ROWS // 8,
            max_rows_per_page=_PAGE_ROWS,
        )
        logical = pa.schema(each.with_type(types[each.name]) for each in self.schema)
        stored = base64.b64encode(logical.serialize().to_pybytes())
        self.writer.add_key_value_metadata({b"ARROW:schema": stored, MARK: VERSION.encode()})

    def write(self, block: Block) -> None:
        used = {name: _without_unused(block[name].typed(self.types[name])) for name in self.coded}
        for name in self.whole_floats:
            used[name] = arrays.from_numpy(block[name].floats(), arrays.NO_GAPS)
        columns = block.write(used).table(self.types).columns
        self.writer.write_table(pa.table(columns, schema=self.schema), row_group_size=block.rows)
        self.rows, self.chunks = self.rows + block.rows, self.chunks + len(columns)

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


def _is_dictionary(array: pa.Array) -> bool:
    return bool(pa.types.is_dictionary(array.type))


def _samples(block: Block, types: Types) -> dict[str, pa.Array]:
    """Some values of each plain column, to choose its encoding by."""
    plain = {
        name: type_
        for name, type_ in types.items()
        if kind_of(type_) in ("numeric", "temporal") or type_ in (pa.string(), pa.large_string())
    }
    scattered = np.arange(min(block.rows, 2048)) * 2654435761 % max(block.rows, 1)
    sample = block.only(plain).take(np.sort(scattered))
    return {name: sample[name].typed(type_).drop_null() for name, type_ in plain.items()}


def _repeats(sample: pa.Array, rows: int) -> bool:
    """Whether a dictionary would pay. Trying one in vain takes longer than the rest of writing."""
    if not len(sample) or sample.type == pa.float16():
        return False
    counts = arrays.to_numpy(sample.value_counts().field("counts"))
    # Values seen twice, as a share of those seen, tell how few the distinct values are.
    return bool((counts > 1).sum() >= len(counts) * min(0.5, len(sample) / rows))


def _is_dense(sample: pa.Array) -> bool:
    """Whether these are floats that a fast codec would shrink by less than 5%."""
    if not pa.types.is_floating(sample.type):
        return False
    data = arrays.to_numpy(sample).tobytes()
    return len(pa.compress(data, "snappy")) > 0.95 * len(data)


def _without_unused(array: Any) -> pa.Array:
    """Values of rows that were dropped must not reach the file through its dictionary."""
    used = np.zeros(len(array.dictionary), bool)
    for indices in (array.indices[:4096], array.indices):  # a few rows often use them all
        if not used.all():
            used[arrays.to_numpy(indices.drop_null())] = True
    if used.all():
        return array
    renumbered = arrays.from_numpy(np.cumsum(used, dtype=np.int32) - 1).take(array.indices)
    return pa.DictionaryArray.from_arrays(
        renumbered, array.dictionary.filter(arrays.from_numpy(used))
    )
