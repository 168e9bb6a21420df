"""How each column of a Parquet file is encoded and compressed."""

import base64
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.types import Types, is_text, kind_of
from dprep.io.marks import MARK
from dprep.version import VERSION

_PAGE_ROWS = 2**17


class Encoding:
    """The choices for one file, which its first block decides."""

    def __init__(self, types: Types, required: frozenset[str], codec: str, first: Block) -> None:
        # Text that is held in a dictionary is written from it, and is plain text to readers.
        coded = [n for n, t in types.items() if is_text(t) and _is_dictionary(first[n].arrow())]
        self._logical, self._coded = schema_of(types, required), set(coded)
        self._types = {**types, **dict.fromkeys(coded, pa.dictionary(pa.int32(), pa.string()))}
        self._schema = schema_of(self._types, required)
        self._whole_floats = [n for n in types if n in required and pa.types.is_floating(types[n])]
        samples = _samples(first, {n: t for n, t in types.items() if n not in self._coded})
        repeating = [name for name, sample in samples.items() if _repeats(sample, first.rows)]
        dense = {name for name, sample in samples.items() if _is_dense(sample)} - {*repeating}
        # Differences take half the time and room that plain integers take with a codec, and plain
        # booleans half the time of runs.
        whole = (
            n for n in samples if pa.types.is_integer(types[n]) or kind_of(types[n]) == "temporal"
        )
        encodings = {name: "DELTA_BINARY_PACKED" for name in whole if name not in repeating}
        encodings |= {name: "PLAIN" for name, type_ in types.items() if type_ == pa.bool_()}
        compression: Any = codec
        if codec in ("snappy", "lz4") and not any(map(pa.types.is_nested, types.values())):
            compression = {name: "none" if name in dense else codec for name in types}
        categories = [name for name, type_ in self._types.items() if pa.types.is_dictionary(type_)]
        self._options = {
            "use_dictionary": repeating + categories,
            "column_encoding": encodings or None,
            "compression": compression,
            "write_batch_size": _PAGE_ROWS // 8,
            "max_rows_per_page": _PAGE_ROWS,
        }

    def writer(self, stream: Any) -> Any:
        """A `ParquetWriter` for what `table` gives."""
        return marked_writer(stream, self._schema, self._logical, **self._options)

    def in_memory(self, table: pa.Table) -> pa.Buffer:
        """Some columns of what `table` gives, as a file of one row group."""
        sink = pa.BufferOutputStream()
        pq.write_table(table, sink, len(table), store_schema=False, **self._options)
        return sink.getvalue()

    def table(self, block: Block) -> pa.Table:
        """A block, in the form that it is written from."""
        used = {name: _without_unused(block[name].typed(self._types[name])) for name in self._coded}
        for name in self._whole_floats:
            used[name] = arrays.from_numpy(block[name].floats(), arrays.NO_GAPS)
        return pa.table(block.write(used).table(self._types).columns, schema=self._schema)


def schema_of(types: Types, required: frozenset[str]) -> pa.Schema:
    """These columns, of which only the required ones can hold no null."""
    return pa.schema((name, type_, name not in required) for name, type_ in types.items())


def marked_writer(stream: Any, schema: pa.Schema, logical: pa.Schema, **options: Any) -> Any:
    """A `ParquetWriter` whose file reads back as `logical`, and is known for dprep's."""
    writer = pq.ParquetWriter(stream, schema, store_schema=False, **options)
    stored = base64.b64encode(logical.serialize().to_pybytes())
    writer.add_key_value_metadata({b"ARROW:schema": stored, MARK: VERSION.encode()})
    return writer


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
    if pa.types.is_primitive(sample.type):  # sorting takes a fifth of the time of hashing
        bits = np.sort(arrays.to_numpy(sample).view(f"u{sample.type.byte_width}"))
        again = bits[1:] == bits[:-1]
        seen = len(bits) - int(np.count_nonzero(again))
        twice = np.count_nonzero(again) - np.count_nonzero(again[1:] & again[:-1])
    else:
        counts = arrays.to_numpy(sample.value_counts().field("counts"))
        seen, twice = len(counts), np.count_nonzero(counts > 1)
    # Values seen twice, as a share of those seen, tell how few the distinct values are.
    return bool(twice >= seen * min(0.5, len(sample) / rows))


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
