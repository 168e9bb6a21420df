"""A Parquet file that is put together from the column chunks of others, as they are stored.

No library offers that. Pages need no change, so only the footer's list of row groups is written
here, with the field numbers of the format's parquet.thrift; pyarrow then checks and rewrites it.
"""

import struct
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from dprep.io.encoding import marked_writer

ENCODINGS = {"PLAIN": 0, "PLAIN_DICTIONARY": 2, "RLE": 3, "BIT_PACKED": 4}
ENCODINGS |= {"DELTA_BINARY_PACKED": 5, "RLE_DICTIONARY": 8}
"""Those that dprep writes itself, and their older names."""
_CODECS = {"UNCOMPRESSED": 0, "SNAPPY": 1, "GZIP": 2, "BROTLI": 4, "ZSTD": 6, "LZ4": 7}
_TYPES = "BOOLEAN INT32 INT64 INT96 FLOAT DOUBLE BYTE_ARRAY FIXED_LEN_BYTE_ARRAY".split()  # noqa: SIM905
_PACKED = {"BOOLEAN": "?", "INT32": "<i", "INT64": "<q", "FLOAT": "<f", "DOUBLE": "<d"}
_MAGIC = b"PAR1"
_COPIED_BYTES = 2**20
_I32, _I64, _BINARY, _LIST, _STRUCT = 5, 6, 8, 9, 12


class Chunk(NamedTuple):
    """One leaf column of one row group."""

    metadata: Any
    file: pa.NativeFile


class Spliced:
    """Writes a file of this schema to a stream."""

    def __init__(self, stream: Any, schema: pa.Schema) -> None:
        marked_writer(sink := pa.BufferOutputStream(), schema, schema).close()
        self._empty = sink.getvalue().to_pybytes()
        self.paths: list[list[str]] = pq.ParquetFile(sink.getvalue()).reader.column_paths
        self._stream, self._at, self._groups = stream, len(_MAGIC), list[_Value]()
        self.rows = 0
        stream.write(_MAGIC)

    def add(self, chunks: Sequence[Chunk], rows: int) -> None:
        """A row group, from a chunk for each of `paths`."""
        start = self._at
        columns = list(map(self._copied, chunks, self.paths, strict=True))
        decoded = sum(chunk.metadata.total_uncompressed_size for chunk in chunks)
        sizes = {2: decoded, 3: rows, 5: start, 6: self._at - start}
        self._groups.append(_struct({1: _list(columns, _STRUCT), **sizes}))
        self.rows += rows

    def close(self) -> None:
        """Write the footer."""
        # An empty file's, less the byte that ends it. A field that comes again replaces the first.
        template = self._empty[len(_MAGIC) : -9]
        footer = template + _struct({3: self.rows, 4: _list(self._groups, _STRUCT)}).data
        file = _MAGIC + footer + struct.pack("<I", len(footer)) + _MAGIC
        pq.read_metadata(pa.BufferReader(file)).write_metadata_file(sink := pa.BufferOutputStream())
        self._stream.write(sink.getvalue()[len(_MAGIC) :])

    def _copied(self, chunk: Chunk, path: list[str]) -> _Value:
        own, size = chunk.metadata, chunk.metadata.total_compressed_size
        apart = own.has_dictionary_page and 0 < own.dictionary_page_offset < own.data_page_offset
        start = own.dictionary_page_offset if apart else own.data_page_offset
        chunk.file.seek(start)
        for at in range(0, size, _COPIED_BYTES):
            self._stream.write(chunk.file.read_buffer(min(_COPIED_BYTES, size - at)))
        fields = {
            1: _whole(_TYPES.index(own.physical_type), _I32),
            2: _list([_whole(ENCODINGS[each], _I32) for each in own.encodings], _I32),
            3: _list([_binary(name.encode()) for name in path], _BINARY),
            4: _whole(_CODECS[own.compression], _I32),
            5: own.num_values,
            6: own.total_uncompressed_size,
            7: size,
            9: self._at + own.data_page_offset - start,
            11: self._at if apart else None,
            12: _statistics(own.statistics) if own.is_stats_set else None,
        }
        self._at += size
        return _struct({2: 0, 3: _struct(fields)})


def _statistics(known: Any) -> _Value:
    def stored(value: Any) -> _Value:
        form = _PACKED.get(known.physical_type)
        return _binary(struct.pack(form, value) if form else value)

    ends = {5: stored(known.max_raw), 6: stored(known.min_raw)} if known.has_min_max else {}
    return _struct({3: known.null_count, **ends})


# Thrift's compact protocol.


class _Value(NamedTuple):
    kind: int
    data: bytes


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _whole(number: int, kind: int = _I64) -> _Value:
    return _Value(kind, _varint(2 * number))  # none is negative


def _binary(data: bytes) -> _Value:
    return _Value(_BINARY, _varint(len(data)) + data)


def _list(values: Sequence[_Value], kind: int) -> _Value:
    head = bytes([0xF0 | kind]) + _varint(len(values))
    return _Value(_LIST, b"".join([head, *(value.data for value in values)]))


def _struct(fields: Mapping[int, _Value | int | None]) -> _Value:
    values = {n: _whole(v) if isinstance(v, int) else v for n, v in fields.items() if v is not None}
    pieces = (bytes([value.kind, 2 * number]) + value.data for number, value in values.items())
    return _Value(_STRUCT, b"".join([*pieces, b"\0"]))
