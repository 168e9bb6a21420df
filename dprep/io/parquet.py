"""Parquet files as a source. Small files are grouped, and large row groups streamed."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.budget import budget
from dprep.data.source import Source, block_sizes
from dprep.data.types import Names, Types, is_text
from dprep.errors import Error, JobError, unknown
from dprep.io.listing import File
from dprep.io.parquet_file import as_now, metadata_of, open_file, reading
from dprep.io.row_groups import decoded, decoding_bytes, recut
from dprep.io.schemas import conformed, folder_type, row_bytes, unify
from dprep.io.storage import redacted

MOST_COLUMNS = 100_000
_DICTIONARY_PAGE = 1.2 * 2**20


class _Footer(NamedTuple):
    schema: pa.Schema
    groups: list[tuple[int, int]]
    """The rows of each row group, and the bytes of its values of no fixed width."""
    coded: Names
    """Text columns that are wholly dictionary-encoded, and so are best left that way."""
    complete: frozenset[str]


class _Piece(NamedTuple):
    file: File
    groups: list[int]
    coded: Names
    out_of: int
    """The number of row groups in the file."""
    rows: int = 0
    loose: int = 0


def read_parquet(
    files: Sequence[File],
    columns: Names = (),
    block_rows: int | None = None,
    fitted_on: Types | None = None,
) -> Source:
    """Read the footers, and cut the rows into parts by them alone."""
    files = list(map(as_now, files))
    footers, distinct = [], list[tuple[str, pa.Schema]]()
    with ThreadPoolExecutor(16) as pool:  # a remote footer is mostly waiting
        read = map if files[0].filesystem is None else pool.map
        for file, footer in zip(files, read(_footer, files), strict=True):
            if not distinct or footer.schema != distinct[-1][1]:
                distinct.append((redacted(file.path), footer.schema))
                _check_width(len(columns or footer.schema), distinct[-1][0])
            footers.append(footer._replace(schema=distinct[-1][1]))
    types = unify((path, _only(schema, columns)) for path, schema in distinct)
    complete = frozenset.intersection(*(each.complete for each in footers))
    for key in dict.fromkeys(key for file in files for key in file.folders if key not in types):
        values = {file.folders.get(key) for file in files}
        types[key] = folder_type(values, (fitted_on or {}).get(key))
        complete = complete if None in values else complete | {key}
    for name in columns:
        if name not in types:
            known = [*types, *(*schema.names for _, schema in distinct)]
            raise JobError(unknown("column", name, known))
    types = {name: types[name] for name in columns} or types
    _check_width(len(types), "the input")
    parts = list(_parts(files, footers, types, block_rows))
    if len(parts) == 1:
        parts = [replace(parts[0], alone=True)]
    index = (footers[0].schema.pandas_metadata or {}).get("index_columns", [])
    labels = tuple(name for name in index if isinstance(name, str))
    sizes = [part.sizes for part in parts]
    empty = _empty(files, types.keys() & (fitted_on or {}).keys())
    return Source(types, parts, sizes, False, complete, labels, _largest(parts), empty)


def _empty(files: Sequence[File], names: set[str]) -> frozenset[str]:
    """Those of these columns that hold only nulls. The first file mostly rules all out."""
    for file in files:
        if not names:
            break
        with reading(file), open_file(file) as reader:
            groups = list(map(reader.metadata.row_group, range(reader.num_row_groups)))
            names = {
                name
                for leaf, (name, *nested) in enumerate(reader.reader.column_paths)
                if name in names and not nested and groups
                if all(_is_null(group.column(leaf)) for group in groups)
            }
    return frozenset(names)


def _is_null(chunk: Any) -> bool:
    return bool(chunk.is_stats_set and chunk.statistics.null_count == chunk.num_values > 0)


def _largest(parts: Sequence[ParquetPart]) -> tuple[float, float]:
    fixed, columns = row_bytes(parts[0].types), len(parts[0].types)
    sizes = [sum(piece.rows * fixed + piece.loose for piece in part.pieces) for part in parts]
    pairs = zip(sizes, parts, strict=True)
    blocks = (size / len(part.sizes) + 16 * part.sizes[0] for size, part in pairs)
    return max(blocks), max(decoding_bytes(columns, size, _room(parts[0].types)) for size in sizes)


def _room(types: Types) -> int:
    return budget().for_width(len(types)).reader_bytes


def _check_width(columns: int, where: str) -> None:
    if columns > MOST_COLUMNS:
        raise Error(
            f"{where} has {columns:,} columns, and the limit is {MOST_COLUMNS:,}. "
            "Choose some with input: {path, columns}, or store them as one column of lists."
        )


def _only(schema: pa.Schema, columns: Names) -> pa.Schema:
    return pa.schema([each for each in schema if each.name in columns]) if columns else schema


def _footer(file: File) -> _Footer:
    with reading(file), open_file(file) as reader:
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
) -> Iterator[ParquetPart]:
    """Row groups that fit in one block share it. A larger one is a part of several blocks."""
    fixed, most = row_bytes(types), budget().for_width(len(types)).block_bytes
    pieces: list[_Piece] = []
    rows = size = 0.0

    def part() -> ParquetPart:
        sizes = block_sizes(int(rows), size / max(rows, 1), len(types), block_rows)
        return ParquetPart(pieces, sizes, types)

    for file, footer in zip(files, footers, strict=True):
        none = _Piece(file, [], footer.coded, len(footer.groups))
        for group, (count, loose) in enumerate(footer.groups):
            if not count:
                continue
            more = count * fixed + loose
            too_large = size + more + 16 * (rows + count) > most or len(pieces) >= 256
            if pieces and (too_large or rows + count > (block_rows or np.inf)):
                yield part()
                pieces, rows, size = [], 0, 0
            last = pieces.pop() if pieces and pieces[-1].file is file else none
            last = last._replace(rows=last.rows + count, loose=last.loose + loose)
            pieces.append(last._replace(groups=[*last.groups, group]))
            rows, size = rows + count, size + more
    yield part()


@dataclass(frozen=True)
class ParquetPart:
    """Some whole row groups."""

    pieces: Sequence[_Piece]
    sizes: Sequence[int]
    types: Types
    alone: bool = False
    """Whether it is the only part, so that Arrow may as well decode its columns in parallel."""

    @property
    def row_groups(self) -> list[tuple[File, list[int]]]:
        """Its files, each with the numbers of the row groups that it takes from there."""
        return [(piece.file, piece.groups) for piece in self.pieces]

    def read(self, columns: Names) -> Iterator[Block]:
        types = {name: self.types[name] for name in columns}
        if not self.pieces:
            yield Block.blank(types)
            return
        read = functools.partial(self._blocks, columns=columns, fixed=row_bytes(types))
        yield from recut(chain.from_iterable(map(read, self.pieces)), self.sizes)

    def _blocks(self, piece: _Piece, columns: Names, fixed: float) -> Iterator[Block]:
        file, size = piece.file, piece.rows * fixed + piece.loose
        sizes = self.sizes if len(self.pieces) == 1 else [piece.rows]
        if as_now(file) != file:
            raise Error(f"{file.path} has changed since its footer was read. Run again.")
        with reading(file):
            room = _room(self.types)
            options = {"read_dictionary": piece.coded} | _requests(
                file, size, len(columns), room // 4
            )
            metadata = metadata_of(file) if len(piece.groups) < piece.out_of else None
            with open_file(file, metadata=metadata, **options) as opened:
                blocks = decoded(
                    opened.reader, piece.groups, columns, sizes, size, room, self.alone
                )
                yield from map(functools.partial(self._block, file=file, columns=columns), blocks)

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


def _requests(file: File, size: float, columns: int, room: int) -> dict[str, Any]:
    """Each read from a store is a request, so they are made as large as memory allows."""
    if not file.filesystem:
        return {}
    if size <= room:
        return {"pre_buffer": True}
    return {"buffer_size": int(np.clip(room // max(columns, 1), 2**18, 2**21))}


def _constant(folders: Mapping[str, str | None], name: str, type_: pa.DataType, rows: int) -> Any:
    if folders.get(name) is None:
        return pa.nulls(rows, type_)
    value, zeros = arrays.texts([folders[name]]), arrays.from_numpy(np.zeros(rows, np.int32))
    if is_text(type_):
        return pa.DictionaryArray.from_arrays(zeros, value)
    return value.cast(type_).take(zeros)
