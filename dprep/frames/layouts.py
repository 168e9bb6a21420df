"""pandas, NumPy and dicts as blocks, and blocks as those again."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
lazy import pandas as pd
lazy from pandas.api.internals import create_dataframe_from_blocks

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.budget import BAND
from dprep.data.columns import Column, NumpyColumn
from dprep.data.signals import is_list
from dprep.data.types import HIDDEN, Names, Types, is_text, plain
from dprep.errors import Error, counted
from dprep.frames.matrix_columns import in_bands
from dprep.frames.pandas_columns import FrameColumn, PandasColumn
from dprep.io.schemas import refuse_repeats

INDEX = HIDDEN + "index"
TARGET = HIDDEN + "y"
"""The column for the `y` of `fit(X, y)`."""
_COPIED_ROWS, _COPIED_COLUMNS = 10_000, 32
"""Up to so many are copied sooner than pandas can share them."""
_FLOATS = (pa.float64(), pa.float32())
_INFERRED = {"boolean": pa.bool_(), "string": pa.string()}
_OPAQUE = pa.binary()
"""The type given to values that Arrow cannot hold. No step selects it by default."""


class ShapeError(Error, ValueError):
    """Data of the wrong kind or width, for which scikit-learn expects a ValueError."""


class Layout:
    """One kind of data. An instance remembers what its blocks leave out, such as pandas' dtypes."""

    carries: tuple[str, ...] = ()
    """The hidden columns that `restore` needs."""

    def block(self, data: Any) -> Block:
        """The data as a block, without a copy."""
        raise NotImplementedError

    def types(self, block: Block) -> dict[str, pa.DataType]:
        """The type of each column."""
        return {name: type_of(column) for name, column in block.columns.items()}

    def restore(self, types: Types, complete: frozenset[str], block: Block) -> Any:
        """These columns of a block, as this kind of data."""
        raise NotImplementedError


@dataclass(frozen=True)
class PandasLayout(Layout):
    """Columns that no step writes are never converted, so they keep their dtype and objects."""

    labels: Mapping[str, Any] = field(default_factory=dict)
    dtypes: Mapping[str, tuple[pa.DataType, Any]] = field(default_factory=dict)
    axis_name: Any = None
    carries = (INDEX,)

    @classmethod
    def of(cls, frame: Any) -> PandasLayout:
        """The layout of this DataFrame."""
        labels = frame.columns.tolist()
        refuse_repeats(names := list(map(str, labels)), "the DataFrame")
        numbers = (
            (n, d) for n, d in zip(names, frame.dtypes.tolist(), strict=True) if d.kind in "iufb"
        )
        dtypes = {name: (_dtype_type(d), d) for name, d in numbers if not isinstance(d, np.dtype)}
        return cls(dict(zip(names, labels, strict=True)), dtypes, frame.columns.name)

    def block(self, data: Any) -> Block:
        pairs = enumerate(zip(map(str, data.columns.tolist()), data.dtypes.tolist(), strict=True))
        frame = data.set_axis(pd.RangeIndex(data.shape[1]), axis=1)  # `iloc` is far slower
        columns = {name: FrameColumn(frame, j, dtype, name) for j, (name, dtype) in pairs}
        return Block({**columns, INDEX: PandasColumn(data.index, "index")}, len(data))

    def restore(self, types: Types, complete: frozenset[str], block: Block) -> Any:
        """pandas copies what two frames share only once either writes to it."""
        shares = block.rows > _COPIED_ROWS or len(types) > _COPIED_COLUMNS

        def origin(numbered: tuple[int, str]) -> tuple[int, int] | None:
            """The same for columns that are side by side in a frame as they are here."""
            column = block[numbered[1]]
            if shares and isinstance(column, FrameColumn):
                return id(column.frame), column.position - numbered[0]
            return None

        index = vars(block[INDEX])["values"] if INDEX in block else pd.RangeIndex(block.rows)
        parts, used = [], set[int]()
        for shared, run in groupby(enumerate(types), origin):
            names = [name for _, name in run]
            if shared:
                parts.append(_view(block[names[0]], len(names)))
            else:
                own = (self._values(n, block[n], types[n], n in complete) for n in names)
                parts.append(_frame([_owned(each, used) for each in own], block.rows))
        first, *rest = parts or [_frame([], block.rows)]
        frame = pd.concat(parts, axis=1, ignore_index=True) if rest else first
        frame.index = index.view()
        frame.columns = pd.Index([self.labels.get(n, n) for n in types], name=self.axis_name)
        return frame

    def _values(self, name: str, column: Column, type_: pa.DataType, complete: bool) -> Any:
        """A dtype follows from the type alone, so that it never depends on the batch."""
        if isinstance(column, PandasColumn):
            return column.for_frame()
        given, dtype = self.dtypes.get(name, (None, None))
        if given == type_:
            return dtype.__from_arrow__(column.typed(type_))
        if type_ in _FLOATS:
            return column.floats().astype(type_.to_pandas_dtype(), copy=False)
        if complete and isinstance(column, NumpyColumn) and type_of(column) == type_:
            return column.values
        array = column.typed(type_)
        if (pa.types.is_integer(type_) or type_ == pa.bool_()) and not complete:
            nullable = str(type_).replace("uint", "UInt").replace("int", "Int")
            return pd.api.types.pandas_dtype(nullable.replace("bool", "boolean")).__from_arrow__(
                array
            )
        if is_text(type_):
            return pd.StringDtype("pyarrow", np.nan).__from_arrow__(array.cast(pa.large_string()))
        native = "integer", "boolean", "timestamp", "duration", "dictionary"
        if any(getattr(pa.types, f"is_{kind}")(type_) for kind in native):
            return PandasColumn.of(array.to_pandas(), name).for_frame()
        return pd.arrays.ArrowExtensionArray(array)


@dataclass(frozen=True)
class ArrayLayout(Layout):
    """Columns are named by position, and are views of the one 2-D buffer."""

    flat: bool = False
    names: Names = ()
    """What the columns are called instead."""

    @classmethod
    def of(cls, array: Any, names: Names = ()) -> ArrayLayout:
        """The layout of this NumPy or Dask array."""
        if array.dtype.kind == "c":
            raise ShapeError("Complex data not supported. Give the real and imaginary parts apart.")
        if array.ndim not in (1, 2) or array.dtype.kind not in "biufOU":
            raise ShapeError(
                f"an array must have 1 or 2 dimensions and hold numbers or text; this one has "
                f"{array.ndim} and holds {array.dtype}. Reshape it, or make it a DataFrame."
            )
        width = array.shape[1] if array.ndim == 2 else 1
        if names and width != len(names):
            raise ShapeError(
                f"X has {counted(width, 'column')}, and transform gives {len(names):,}."
            )
        return cls(array.ndim == 1, names)

    def block(self, data: Any) -> Block:
        if np.ma.isMaskedArray(data):
            data = np.ma.filled(data.astype(np.result_type(data.dtype, np.float32)), np.nan)
        matrix = np.asarray(data, data.dtype.newbyteorder("="))
        columns = matrix[None] if matrix.ndim == 1 else matrix.T
        columns.setflags(write=False)  # which tells the user's values from those that steps made
        names = self.names or map(str, range(len(columns)))
        by_rows = matrix.dtype.kind in "iuf" and columns.strides[0] == columns.itemsize
        if by_rows and min(columns.shape) > BAND:
            return Block(dict(zip(names, in_bands(columns), strict=True)), len(matrix))
        return Block({n: vector(c, n) for n, c in zip(names, columns, strict=True)}, len(matrix))

    def restore(self, types: Types, complete: frozenset[str], block: Block) -> Any:
        dtypes = [_numpy_dtype(type_, name in complete) for name, type_ in types.items()]
        dtype, made = np.result_type(*dtypes), block.stacked(list(types))
        if made is not None and made.dtype == dtype and made.flags.writeable and made.flags.forc:
            return made.T
        matrix = np.empty((len(types), block.rows), dtype)
        for j, (name, type_) in enumerate(types.items()):
            column = block[name]
            if dtypes[j].kind == "f":
                matrix[j] = column.floats()
            elif isinstance(column, NumpyColumn | PandasColumn):
                matrix[j] = column.values
            else:
                matrix[j] = column.typed(type_).to_numpy(zero_copy_only=False)
        return matrix[0] if self.flat and len(matrix) == 1 else matrix.T


@dataclass(frozen=True)
class DictLayout(Layout):
    """One row as a dict of values, or several as a dict of lists."""

    single: bool
    fitted_on: Types

    @classmethod
    def of(cls, data: Mapping[Any, Any], fitted_on: Types) -> DictLayout:
        """The layout of this dict. Python's numbers, and None, take the type that was fitted."""
        lists = {name for name, type_ in fitted_on.items() if is_list(type_)}
        columns = (_is_column(value, str(name) in lists) for name, value in data.items())
        return cls(not all(columns), fitted_on)

    def block(self, data: Any) -> Block:
        columns = {str(name): self._column(str(name), value) for name, value in data.items()}
        if len(rows := {len(values) for values in columns.values()}) != 1:
            raise Error("a dict must hold one value for each column, or lists of one length.")
        return Block({}, rows.pop()).write(columns)

    def _column(self, name: str, value: Any) -> Any:
        fitted = self.fitted_on.get(name)
        if (value is None or type(value) in (float, int)) and fitted in _FLOATS:
            return np.array([value], np.float64 if fitted == _FLOATS[0] else np.float32)
        if type(value) is int and abs(value) < 2**63:
            return np.array([value], np.int64)
        if (value is None or type(value) is str) and fitted and is_text(plain(fitted)):
            return pa.nulls(1, pa.string()) if value is None else arrays.text(value)
        try:
            return arrays.whole(pa.array([value] if self.single else value, from_pandas=True))
        except (pa.ArrowException, OverflowError) as error:
            raise Error(f"column {name!r} holds values of no one type ({error}).") from None

    def restore(self, types: Types, complete: frozenset[str], block: Block) -> Any:
        columns = {name: _as_list(block[name], type_) for name, type_ in types.items()}
        return (
            {name: values[0] for name, values in columns.items()}
            if self._is_row(block)
            else columns
        )

    def _is_row(self, block: Block) -> bool:
        return self.single and block.rows == 1


def _view(first: Any, count: int) -> Any:
    view = pd.DataFrame(first.frame.iloc[:, first.position : first.position + count])
    view.index = pd.RangeIndex(len(view))
    return view


def _owned(values: Any, used: set[int]) -> Any:
    """An array that the user may write to, without changing any other."""
    if isinstance(values, np.ndarray):
        values = values.copy() if id(values) in used else np.require(values, None, ["W", "C"])
        used.add(id(values))
    return values


def _frame(columns: list[Any], rows: int) -> Any:
    blocks = [
        (each[None] if isinstance(each, np.ndarray) else each, np.array([j]))
        for j, each in enumerate(columns)
    ]
    return create_dataframe_from_blocks(blocks, pd.RangeIndex(rows), pd.RangeIndex(len(columns)))


def _as_list(column: Column, type_: pa.DataType) -> list[Any]:
    if isinstance(column, NumpyColumn) and type_of(column) == type_:
        return [value if value == value else None for value in column.values.tolist()]
    return list(column.typed(type_).to_pylist())


def _is_column(value: Any, of_lists: bool) -> bool:
    """Whether a dict's value is many rows' values, rather than one row's."""
    if np.isscalar(value) or not (isinstance(value, list | tuple) or np.ndim(value)):
        return False
    return not of_lists or not len(value) or not all(map(np.isscalar, value))


def vector(values: Any, name: str) -> Column:
    """A 1-D NumPy array or a pandas Series as a column."""
    if isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
        return NumpyColumn(values)
    return PandasColumn.of(
        pd.Series(values, dtype=object if values.dtype == object else None), name
    )


def type_of(column: Column) -> pa.DataType:
    """A column's Arrow type, without converting it."""
    if isinstance(column, NumpyColumn):
        return pa.from_numpy_dtype(column.values.dtype)
    if not isinstance(column, PandasColumn):
        return column.arrow().type
    if column.dtype != object:
        return _dtype_type(column.dtype)
    if isinstance(column.values, pd.Index):
        return _OPAQUE
    if column.holds_flags():
        return pa.bool_()
    try:
        return _INFERRED.get(pd.api.types.infer_dtype(column.values)) or column.arrow().type
    except Error:
        return _OPAQUE


@functools.lru_cache(maxsize=64)
def _dtype_type(dtype: Any) -> pa.DataType:
    try:
        return pa.array(pd.Series([], dtype=dtype)).type
    except pa.ArrowException, TypeError:
        return _OPAQUE


def _numpy_dtype(type_: pa.DataType, complete: bool) -> Any:
    if pa.types.is_floating(type_) or (complete and type_ == pa.bool_()):
        return np.dtype(type_.to_pandas_dtype())
    if pa.types.is_integer(type_):
        return np.dtype(type_.to_pandas_dtype() if complete else float)
    return np.dtype(object)
