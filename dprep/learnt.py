"""What steps learn: plain data, which pipeline.json holds and `dprep show` prints."""

import base64
import dataclasses
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self, get_args, get_origin, get_type_hints

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dprep.data import arrays
from dprep.data.groups import Keys
from dprep.data.types import Array, Flags, Ints, Names, is_text, parse_type
from dprep.errors import Error, JobError
from dprep.io.storage import Location

READABLE_VALUES = 10_000
"""A larger array is saved as its little-endian bytes, which nobody would read as numbers."""


@dataclass(frozen=True, eq=False)
class Learnt:
    """Base of what `fit` returns. Field names are part of the saved format.

    Fields may be JSON scalars, NumPy arrays, Arrow arrays, `Keys`, other dataclasses, and
    `list`s of one of those. An Arrow table is saved as a Parquet file, named after its field.
    """

    def table(self, columns: Names) -> pa.Table:
        """What was learnt, for people to read."""
        raise NotImplementedError

    def completed(self) -> Self:
        """What the engine keeps of what `fit` returned."""
        return self

    def tallied(self, tally: Mapping[str, Any]) -> Self:
        """The same, with what `apply` counted in the output, for `table` and `notes` alone."""
        return self

    def unlearnt(self) -> list[int]:
        """The positions of the columns that held nothing to learn from."""
        return []

    def notes(self, columns: Names) -> list[str]:
        """What the run should say."""
        return []


@dataclass(frozen=True, eq=False)
class PerColumn(Learnt):
    """Numbers for each group and column.

    Every other field is an array of shape (groups, columns, ...). With `by`, one more row at the
    end holds the overall values, which groups that are new get. NaN there means nothing learnt.
    """

    groups: Keys

    def arrays(self) -> dict[str, Array]:
        """The numbers, by name."""
        return {name: getattr(self, name) for name in list(self.__dataclass_fields__)[1:]}

    def completed(self) -> Self:
        """The same, with the overall values wherever a group had nothing to learn from."""
        fields = self.arrays()
        group, column = np.nonzero(self._gaps())
        for name, values in fields.items() if len(group) else ():
            fields[name] = values = values.copy()
            values[group, column] = values[-1, column]
        return dataclasses.replace(self, **fields)  # type: ignore[arg-type]

    def at(self, column: int, codes: Ints | None) -> Self:
        """One column's numbers: for each row's group, or as scalars if there are no groups."""
        fields: dict[str, Any] = {
            name: values[column, 0] if codes is None else values[column].take(codes, axis=0)
            for name, values in self._by_column.items()
        }
        return type(self)(self.groups, **fields)

    def unlearnt(self) -> list[int]:
        return self._unlearnt

    @cached_property
    def _by_column(self) -> dict[str, Array]:
        return {name: values.swapaxes(0, 1).copy() for name, values in self.arrays().items()}

    @cached_property
    def _unlearnt(self) -> list[int]:
        return np.flatnonzero(self._gaps()[-1]).tolist()

    def _gaps(self) -> Flags:
        fields = self.arrays().values()
        gaps = [np.isnan(each).all(axis=tuple(range(2, each.ndim))) for each in fields]
        return np.asarray(np.logical_or.reduce(gaps))

    def table(self, columns: Names) -> pa.Table:
        values = {name: numbers for name, numbers in self.arrays().items() if numbers.ndim == 2}
        return per_group_table(self.groups, {"column": columns}, values, overall=True)


def refuse_unlearnt(columns: list[str]) -> None:
    """Refuse columns that were asked for by name, but hold nothing to learn from."""
    if columns:
        raise Error(
            f"column {columns[0]!r} has too few values to learn from. Leave it out of columns."
        )


def per_group_table(
    groups: Keys, labels: Mapping[str, Any], values: Mapping[str, Array], overall: bool = False
) -> pa.Table:
    """A long table, with the same `labels` down each group and `values` of shape (groups, labels).

    With `overall`, the values have a last row for all groups together.
    """
    inner = arrays.table(labels)
    count = len(groups) + (overall and bool(groups.names))
    group, label = np.divmod(np.arange(count * len(inner)), max(len(inner), 1))
    last = group == len(groups)
    body = {name: arrays.take(arrays.whole(inner[name]), label) for name in labels} | dict(values)
    if count > len(groups):
        body["overall"] = last
    keys = {
        f"by_{name}" if name in body else name: arrays.take(array, group, last)
        for name, array in groups.columns().items()
    }
    return arrays.table(keys | body)


def encode(value: Any, files: dict[str, pa.Buffer], name: str = "") -> Any:
    """Learnt data as JSON values. Tables go into `files`, to be written beside those."""
    if dataclasses.is_dataclass(value):
        names = [each.name for each in dataclasses.fields(value)]
        return {name: encode(getattr(value, name), files, name) for name in names}
    if isinstance(value, pa.Table):
        pq.write_table(value, sink := pa.BufferOutputStream(), use_dictionary=False)
        data = sink.getvalue()
        files[file := f"{name}-{_digest(data)}.parquet"] = data
        return {"file": file}
    if isinstance(value, np.ndarray):
        stored = {"type": value.dtype.name, "shape": value.shape}
        if value.size <= READABLE_VALUES:
            return stored | {"values": value.ravel().tolist()}
        data = value.astype(value.dtype.newbyteorder("<"), copy=False).tobytes()
        return stored | {"base64": base64.b64encode(data).decode()}
    if isinstance(value, pa.Array):
        return {"type": str(value.type), "values": _encode_values(value)}
    if isinstance(value, list | tuple):
        return [encode(each, files, name) for each in value]
    return value.item() if isinstance(value, np.generic) else value


def decode(hint: Any, value: Any, folder: Location) -> Any:
    """The inverse of `encode`, guided by the declared type, so that a file names no code."""
    origin = get_origin(hint) or hint
    if isinstance(origin, type) and dataclasses.is_dataclass(origin):
        hints = get_type_hints(origin)
        names = [each.name for each in dataclasses.fields(origin)]
        return origin(**{name: decode(hints[name], value[name], folder) for name in names})
    if origin in (list, tuple):
        return origin(decode(get_args(hint)[0], each, folder) for each in value)
    if origin is pa.Table:
        return _read_table(folder / Path(value["file"]).name)
    if origin is pa.Array:
        return _decode_values(parse_type(value["type"]), value["values"])
    if origin in (int, float, str, bool):
        return origin(value)
    if "base64" in value:
        dtype = np.dtype(value["type"]).newbyteorder("<")
        return np.frombuffer(base64.b64decode(value["base64"]), dtype).reshape(value["shape"])
    return np.array(value["values"], np.dtype(value["type"])).reshape(value["shape"])


def _digest(data: Any) -> str:
    """Files are named by what they hold, so that saving one pipeline never spoils another."""
    return hashlib.sha256(data).hexdigest()[:16]


def _read_table(path: Location) -> pa.Table:
    if not path.is_file():
        raise JobError(f"it needs {path.name} beside it. Copy both, or the whole folder.")
    if not path.name.endswith(f"{_digest(data := path.read())}.parquet"):
        raise JobError(f"{path.name} is not as it was saved. Copy it again, or fit again.")
    return pq.ParquetFile(pa.BufferReader(data)).read()


def _stored_as(type_: pa.DataType) -> pa.DataType:
    if pa.types.is_temporal(type_):
        return pa.int32() if type_.bit_width == 32 else pa.int64()
    return pa.string() if pa.types.is_decimal(type_) else type_


def _is_bytes(type_: pa.DataType) -> bool:
    return "binary" in str(type_) and not is_text(type_)


def _encode_values(array: pa.Array) -> list[Any]:
    values: list[Any] = array.cast(_stored_as(array.type)).to_pylist()
    if _is_bytes(array.type):
        return [None if each is None else base64.b64encode(each).decode() for each in values]
    return values


def _decode_values(type_: pa.DataType, values: list[Any]) -> pa.Array:
    if _is_bytes(type_):
        values = [None if each is None else base64.b64decode(each) for each in values]
    if pa.types.is_floating(type_):
        return arrays.from_numpy(np.array(values, float)).cast(type_)
    return pa.array(values, _stored_as(type_)).cast(type_)
