"""Parquet files as a source. Small files are grouped, and large row groups streamed."""

import functools
import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.budget import budget
from dprep.data.source import Source, block_sizes
from dprep.data.types import Names, Types, is_text
from dprep.errors import Error, JobError, unknown
from dprep.io.listing import File
from dprep.io.schemas import conformed, folder_type, row_bytes, unify
from dprep.io.storage import redacted

_OPTIONS = {"coerce_int96_timestamp_unit": "us", "pre_buffer": False, "buffer_size": 2**16}
_DICTIONARY_PAGE = 1.2 * 2**20
_PAGE_ROWS = 2**17
_WIDE, _AT_ONCE = 48, 8


class _Footer(NamedTuple):
    schema: pa.Schema
    groups: list[tuple[int, int]]
    """The rows of each row group, and the bytes of its values of no fixed width."""
    coded: Names
    """Text columns that are wholly dictionary-encoded, and so are best left that way."""
    complete: frozenset[str]


@dataclass(frozen=True)
class _Piece:
    file: File
    groups: list[int]
    coded: Names


def read_parquet(
    files: Sequence[File],
    columns: Names = (),
    block_rows: int | None = None,
    fitted_on: Types | None = None,
) -> Source:
    """Read the footers, and cut the rows into parts by them alone."""
    footers, distinct = [], list[tuple[str, pa.Schema]]()
    with ThreadPoolExecutor(16) as pool:  # a remote footer is mostly waiting
        read = map if files[0].filesystem is None else pool.map
        for file, footer in zip(files, read(_footer, files), strict=True):
            if not distinct or footer.schema != distinct[-1][1]:
                distinct.append((redacted(file.path), footer.schema))
            footers.append(footer._replace(schema=distinct[-1][1]))
    types = unify((path, _only(schema, columns)) for path, schema in distinct)
    complete = frozenset.intersection(*(each.complete for each in footers))
    for key in dict.fromkeys(key for file in files for key in file.folders if key not in types):
        values = {file.folders.get(key) for file in files}
        types[key] = folder_type(values, (fitted_on or {}).get(key))
        complete = complete if None in values else complete | {key}
    for name in columns:
        if name not in types:
            known = [*types, *(name for _, schema in distinct for name in schema.names)]
            raise JobError(unknown("column", name, known))
    types = {name: types[name] for name in columns} or types
    parts = list(_parts(files, footers, types, block_rows))
    if len(parts) == 1:
        parts = [replace(parts[0], alone=True)]
    index = (footers[0].schema.pandas_metadata or {}).get("index_columns", [])
    labels = tuple(name for name in index if isinstance(name, str))
    return Source(types, parts, [part.sizes for part in parts], False, complete, labels)


def _only(schema: pa.Schema, columns: Names) -> pa.Schema:
    return pa.schema([each for each in schema if each.name in columns]) if columns else schema


@contextmanager
def _reading(file: File) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        reason = str(error).strip().splitlines()[0].rstrip(".")
        raise Error(
            f"cannot read {redacted(file.path)} as Parquet: {reason}. "
            "Replace the file, or leave it out of the input."
        ) from error


def _footer(file: File) -> _Footer:
    with _reading(file), pq.ParquetFile(file.open(), **_OPTIONS) as reader:
        schema, metadata = reader.schema_arrow, reader.metadata
        groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
        sizes, coded, complete = np.zeros(len(groups), np.int64), [], []
        leaves = [path[0] for path in reader.reader.column_paths]
        types = dict(zip(schema.names, schema.types, strict=True))
        for leaf, name in enumerate(leaves):
            type_ = types[name]
            if pa.types.is_floating(type_) or pa.types.is_temporal(type_):
                continue
            chunks = [group.column(leaf) for group in groups]
            if pa.types.is_integer(type_) or pa.types.is_boolean(type_):
                if all(c.is_stats_set and c.statistics.null_count == 0 for c in chunks):
                    complete.append(name)
                continue
            if is_text(type_) and all(map(_is_coded, chunks)):
                coded.append(name)
            each = 8 if pa.types.is_nested(type_) else 0  # encoded values may be far smaller
            sizes += np.array(
                [max(c.total_uncompressed_size, each * c.num_values) for c in chunks], int
            )
        rows = [(group.num_rows, int(size)) for group, size in zip(groups, sizes, strict=True)]
        return _Footer(schema, rows, tuple(coded), frozenset(complete))


def _is_coded(chunk: Any) -> bool:
    small = chunk.total_uncompressed_size <= _DICTIONARY_PAGE + 2.2 * chunk.num_values
    encodings = " ".join(chunk.encodings)
    return small and "DICTIONARY" in encodings and "DELTA" not in encodings


def _parts(
    files: Sequence[File], footers: Sequence[_Footer], types: Types, block_rows: int | None
) -> Iterator["_ParquetPart"]:
    """Row groups that fit in one block share it. A larger one is a part of several blocks."""
    fixed, most = row_bytes(types), budget().block_bytes
    pieces: list[_Piece] = []
    rows = size = 0.0

    def part() -> _ParquetPart:
        return _ParquetPart(pieces, block_sizes(int(rows), size / max(rows, 1), block_rows), types)

    for file, footer in zip(files, footers, strict=True):
        for group, (count, loose) in enumerate(footer.groups):
            if not count:
                continue
            more = count * fixed + loose
            too_large = size + more + 16 * (rows + count) > most or len(pieces) >= 256
            if pieces and (too_large or rows + count > (block_rows or np.inf)):
                yield part()
                pieces, rows, size = [], 0, 0
            last = pieces.pop() if pieces and pieces[-1].file is file else _Piece(file, [], ())
            pieces.append(_Piece(file, [*last.groups, group], footer.coded))
            rows, size = rows + count, size + more
    yield part()


@dataclass(frozen=True)
class _ParquetPart:
    pieces: Sequence[_Piece]
    sizes: Sequence[int]
    types: Types
    alone: bool = False
    """Whether it is the only part, so that Arrow may as well decode its columns in parallel."""

    def read(self, columns: Names) -> Iterator[Block]:
        if not self.pieces:
            yield Block({}, 0).write({name: pa.nulls(0, self.types[name]) for name in columns})
            return
        batches = chain.from_iterable(self._batches(piece, columns) for piece in self.pieces)
        held: list[Block] = []
        for size in self.sizes:
            while sum(batch.rows for batch in held) < size:
                try:
                    held.append(next(batches))
                except StopIteration:
                    path = redacted(self.pieces[-1].file.path)
                    raise Error(f"{path} has fewer rows than its footer promised.") from None
            held = [Block.join(held)]
            if held[0].rows > size:  # Arrow ends a batch early where an array would overflow
                held = [held[0].slice(0, size), held[0].slice(size, held[0].rows)]
            yield held.pop(0)

    def _batches(self, piece: _Piece, columns: Names) -> Iterator[Block]:
        file = piece.file
        with _reading(file):
            options = {"metadata": _metadata(file), "read_dictionary": piece.coded, **_OPTIONS}
            with pq.ParquetFile(file.open(), **options) as reader:
                blocks = self._decoded(reader, piece.groups, columns)
                yield from map(functools.partial(self._block, file=file, columns=columns), blocks)

    def _decoded(self, file: Any, groups: list[int], columns: Names) -> Iterator[Block]:
        # By position, since pyarrow takes the name "a.b" to mean a field of "a" as well.
        reader, wanted = file.reader, set(columns)
        leaves = {i: path[0] for i, path in enumerate(reader.column_paths) if path[0] in wanted}
        # To stream a column takes about three pages of buffers, and wide tables have hundreds.
        # Numbers that fill only one page are smaller once decoded, so they are read in advance.
        early: list[int] = []
        rows = sum(file.metadata.row_group(i).num_rows for i in groups)
        if len(leaves) > _WIDE and rows <= _PAGE_ROWS:
            early = [i for i, name in leaves.items() if pa.types.is_primitive(self.types[name])]
        ahead: dict[str, pa.Array] = {}
        for at in range(0, len(early), _AT_ONCE):
            some = reader.read_row_groups(groups, early[at : at + _AT_ONCE], self.alone)
            ahead |= zip(some.column_names, map(arrays.whole, some.columns), strict=True)
        start, rest = 0, sorted(leaves.keys() - early)
        for batch in reader.iter_batches(self.sizes[0], groups, rest, self.alone):
            stop = start + batch.num_rows
            yield Block.of(batch).write({name: each[start:stop] for name, each in ahead.items()})
            start = stop

    def _block(self, stored: Block, file: File, columns: Names) -> Block:
        values = {}
        for name in columns:
            type_ = self.types[name]
            try:
                if name in stored:
                    values[name] = conformed(stored[name].arrow(), type_)
                else:
                    values[name] = _constant(file.folders, name, type_, stored.rows)
            except pa.ArrowException as error:
                raise Error(
                    f"column {name!r} of {redacted(file.path)} does not fit {type_}, which the "
                    f"other files need ({error}). Rewrite the files with one type."
                ) from None
        return Block({}, stored.rows).write(values)


def _constant(folders: Mapping[str, str | None], name: str, type_: pa.DataType, rows: int) -> Any:
    if folders.get(name) is None:
        return pa.nulls(rows, type_)
    value, zeros = arrays.texts([folders[name]]), arrays.from_numpy(np.zeros(rows, np.int32))
    if is_text(type_):
        return pa.DictionaryArray.from_arrays(zeros, value)
    return value.cast(type_).take(zeros)


def _metadata(file: File) -> Any:
    """A file of many row groups has a large footer, which its tasks should not each parse."""
    if file.filesystem is not None:
        return None
    status = os.stat(file.path)
    return _local_metadata(file.path, (status.st_ino, status.st_size, status.st_mtime_ns))


@functools.lru_cache(maxsize=2)
def _local_metadata(path: str, version: object) -> Any:
    return pq.read_metadata(path)
