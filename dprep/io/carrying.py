"""Columns that no step touches go from the input to the output as they are stored.

The output then has the input's row groups, so the other columns wait until one is whole.
"""

import re
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import batched, chain
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from dprep.data.block import Block
from dprep.data.budget import budget
from dprep.data.source import Source
from dprep.data.types import is_text, plain
from dprep.errors import writing
from dprep.io.encoding import Encoding, schema_of
from dprep.io.listing import File
from dprep.io.parquet import ParquetPart
from dprep.io.parquet_file import metadata_of, open_file, reading
from dprep.io.schemas import row_bytes
from dprep.io.splicing import ENCODINGS, Chunk, Spliced
from dprep.io.writer import PartWriter, Written
from dprep.movement import Side

LEAST_ROWS = 2**14
"""Row groups that are shorter on average are better merged."""
LEAST_SHARE = 1 / 8
"""Of the columns. With fewer to copy, waiting costs the others more than is saved."""
HELD_BLOCKS = 4
"""What waits may take as much memory as so many blocks."""
_SCANNED_ROWS, _BAND_VALUES = 4096, 2**19
_FAULTY_WRITERS = re.compile(r"parquet-cpp version|parquet-mr($| version 1\.[0-7]\.)")
"""Readers make up for their faults only in files that bear their names."""


def carriable(source: Source, untouched: Mapping[str, str], writer: PartWriter) -> dict[str, str]:
    """Those untouched columns that are best copied, each with its name in the input.

    None are in an object store, where checking the copy would mean fetching it.
    """
    pieces = [*part.row_groups for part in source.parts if isinstance(part, ParquetPart)]
    count = sum(len(groups) for _, groups in pieces)
    remote = writer.folder.filesystem or any(file.filesystem for file, _ in pieces)
    if remote or writer.partition_by or not 0 < LEAST_ROWS * count <= (source.rows or 0):
        return {}
    nullable = writer.types.keys() - writer.required
    names = {new: old for new, old in untouched.items() if new in nullable}
    least, longest, loose = LEAST_SHARE * len(writer.types), 0, dict[str, int]()
    for file in {file.path: file for file, _ in pieces}.values():
        if len(names) < least:
            return {}
        with reading(file), open_file(file) as opened:
            stored = _Stored(opened)
            names = {n: old for n, old in names.items() if stored.suits(old, writer, n)}
            longest = max([longest, *(group.num_rows for group in stored.groups)])
            loose |= {n: max(size, loose.get(n, 0)) for n, size in stored.loose_bytes().items()}
    others = {name: type_ for name, type_ in writer.types.items() if name not in names}
    held = longest * row_bytes(others) + sum(loose[n] for n in loose.keys() - {*names.values()})
    return names if len(names) >= least and held <= HELD_BLOCKS * budget().block_bytes else {}


class _Stored:
    """How one file holds its columns."""

    def __init__(self, opened: Any) -> None:
        self.metadata, self.paths = opened.metadata, opened.reader.column_paths
        self.types = {each.name: plain(each.type) for each in opened.schema_arrow}
        self.leaves = _flat_leaves(opened)
        self.groups = list(map(self.metadata.row_group, range(opened.num_row_groups)))

    def suits(self, name: str, writer: PartWriter, new: str) -> bool:
        """Whether a column's chunks are as good as those that the writer would make."""
        if name not in self.leaves or _FAULTY_WRITERS.match(self.metadata.created_by or ""):
            return False
        own, type_ = self.types[name], plain(writer.types[new])
        column = self.metadata.schema.column(self.leaves[name])
        same = own == type_ or (is_text(own) and is_text(type_))
        if not same or (column.physical_type, column.max_definition_level) != (_physical(own), 1):
            return False
        chunks = [group.column(self.leaves[name]) for group in self.groups if group.num_rows]
        codec = writer.compression.replace("none", "uncompressed").upper()
        usual = (c.compression == codec and ENCODINGS.keys() >= {*c.encodings} for c in chunks)
        return all(usual) and _are_compact(chunks, own)

    def loose_bytes(self) -> dict[str, int]:
        """For each column of no fixed width, about the most that a row group's takes decoded."""
        sizes = {name: 0 for name, type_ in self.types.items() if not pa.types.is_primitive(type_)}
        for leaf, (name, *nested) in enumerate(self.paths):
            chunks = (group.column(leaf) for group in self.groups if name in sizes)
            each = (max(c.total_uncompressed_size, 8 * bool(nested) * c.num_values) for c in chunks)
            if most := max(each, default=0):
                sizes[name] += most
        return sizes


def _flat_leaves(opened: Any) -> dict[str, int]:
    return {path[0]: j for j, path in enumerate(opened.reader.column_paths) if len(path) == 1}


def _physical(type_: pa.DataType) -> str | None:
    """How a type is stored, if there is no more to its storage than this."""
    if pa.types.is_integer(type_) or pa.types.is_timestamp(type_) or type_ == pa.date32():
        return "INT64" if type_.bit_width == 64 else "INT32"
    others = {"bool": "BOOLEAN", "float": "FLOAT", "double": "DOUBLE"}
    return "BYTE_ARRAY" if is_text(type_) else others.get(str(type_))


def _are_compact(chunks: Sequence[Any], type_: pa.DataType) -> bool:
    """Whether encoding them again would save less than 5%, as far as a footer can tell."""
    size = sum(chunk.total_compressed_size for chunk in chunks)
    nulls = sum(chunk.statistics.null_count or 0 for chunk in chunks if chunk.is_stats_set)
    values = sum(chunk.num_values for chunk in chunks) - nulls
    if pa.types.is_floating(type_):
        return bool(size <= 1.05 * type_.byte_width * values + nulls)
    if is_text(type_) or type_ == pa.bool_():
        return True
    return size <= 2 * values or all("DELTA_BINARY_PACKED" in each.encodings for each in chunks)


@dataclass(frozen=True)
class Carrier:
    """A sink for blocks that lack the carried columns."""

    writer: PartWriter
    carried: Mapping[str, str]
    row_groups: Side[Sequence[tuple[File, list[int]]]]
    """Those that the block's part was read from."""

    @property
    def computed(self) -> dict[str, pa.DataType]:
        """The columns that the blocks must have."""
        return {n: type_ for n, type_ in self.writer.types.items() if n not in self.carried}

    def __call__(self, blocks: Iterator[Block]) -> list[Written]:
        first = next(blocks)
        encoding = Encoding(self.computed, self.writer.required, self.writer.compression, first)
        # Arrow would spell out a column's text as soon as its dictionary changed.
        table = pa.concat_tables(map(encoding.table, chain([first], blocks))).unify_dictionaries()
        written = []
        for file, groups in self.row_groups.of(first):
            written.append(self._write(file, groups, encoding, table))
            table = table.slice(written[-1].rows)
        return written

    def _write(self, file: File, groups: list[int], encoding: Encoding, table: pa.Table) -> Written:
        with reading(file), open_file(file, metadata=metadata_of(file)) as opened:
            metadata, leaves = opened.metadata, _flat_leaves(opened)
        target = self.writer.folder / uuid.uuid4().hex
        with (
            writing(self.writer.destination),
            pa.OSFile(file.path) as stored,
            pa.OSFile(target.path, "wb") as stream,
        ):
            spliced = Spliced(stream, schema_of(self.writer.types, self.writer.required))
            for group in map(metadata.row_group, groups):
                made = _encoded(encoding, table.slice(spliced.rows, group.num_rows))
                chunks = [
                    Chunk(group.column(leaves[self.carried[name]]), stored)
                    if name in self.carried
                    else next(made)
                    for name, *_ in spliced.paths
                ]
                spliced.add(chunks, group.num_rows)
            spliced.close()
        # Damage in the input must stop the run, as it does in a column that is decoded.
        with reading(file), open_file(replace(file, path=target.path)) as copy:
            copied = [leaf for name, leaf in _flat_leaves(copy).items() if name in self.carried]
            if copy.reader.scan_contents(copied, _SCANNED_ROWS) != spliced.rows:
                raise OSError("it has fewer rows than its footer promised")
        return Written(target.name, "", spliced.rows)


def _encoded(encoding: Encoding, table: pa.Table) -> Iterator[Chunk]:
    """A few columns at a time, so that one buffer's memory serves for all."""
    for band in batched(table.column_names, -(-_BAND_VALUES // len(table)), strict=False):
        data = encoding.in_memory(table.select(band))
        group = pq.read_metadata(pa.BufferReader(data)).row_group(0)
        read = pa.BufferReader(data)
        yield from (Chunk(group.column(leaf), read) for leaf in range(group.num_columns))
