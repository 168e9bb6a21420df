"""Columns that pandas holds, which Arrow need not be able to hold unless a step reads them."""

from collections.abc import Sequence
from functools import cached_property
from types import NoneType
from typing import Any

import numpy as np
import pyarrow as pa
lazy import pandas as pd

from dprep.data import arrays
from dprep.data.columns import Column, NumpyColumn
from dprep.data.types import Array, Flags
from dprep.errors import Error


class PandasColumn(Column):
    """An Index, or the NumPy or extension array behind a Series, which is far quicker to cut."""

    _array: pa.Array | None = None

    def __init__(self, values: Any, name: str) -> None:
        self.values, self.dtype, self.name = values, values.dtype, name

    @classmethod
    def of(cls, series: Any, name: str) -> PandasColumn:
        """A view of a Series."""
        return cls(_behind(series), name)

    def arrow(self) -> pa.Array:
        try:
            self._array = _to_arrow(self.values) if self._array is None else self._array
        except (pa.ArrowException, OverflowError) as error:
            raise Error(
                f"column {self.name!r} holds values of no one type ({error}). "
                "Convert it with astype first."
            ) from None
        return self._array

    def holds_flags(self) -> bool:
        """Whether its objects are all True, False or None, as pandas has booleans with gaps."""
        self._array = _flags(self.values) if self._array is None else self._array
        return self._array is not None and self._array.type == pa.bool_()

    def for_frame(self) -> Any:
        """Its array, or a copy where it cannot be told whether that is another frame's."""
        return self.values if isinstance(self.values, np.ndarray) else self.values.copy()

    def floats(self) -> Array:
        return NumpyColumn(self.values).floats() if self._is_of("fiu") else super().floats()

    def missing(self) -> Flags:
        return NumpyColumn(self.values).missing() if self._is_of("fiub") else super().missing()

    def _is_of(self, kinds: str) -> bool:
        return isinstance(self.values, np.ndarray) and self.dtype.kind in kinds

    def take(self, positions: Array) -> Column:
        return PandasColumn(self.values.take(positions), self.name)

    def nbytes(self) -> float:
        return float(self.values.nbytes)

    def _length(self) -> int:
        return len(self.values)

    def _slice(self, start: int, stop: int) -> Column:
        part = PandasColumn(self.values[start:stop], self.name)
        part._array = None if self._array is None else self._array[start:stop]
        return part

    def _followed_by(self, others: Sequence[Column]) -> Column | None:
        rest = [each.values for each in others if isinstance(each, PandasColumn)]
        if len(rest) < len(others):
            return None
        if isinstance(self.values, pd.Index):
            return PandasColumn(self.values.append(rest), self.name)
        pieces = [self.values, *rest]
        if all(isinstance(each, np.ndarray) and each.dtype == self.dtype for each in pieces):
            return PandasColumn(np.concatenate(pieces), self.name)
        series = (pd.Series(each, dtype=each.dtype, copy=False) for each in pieces)
        return PandasColumn.of(pd.concat(series, ignore_index=True), self.name)

    def __reduce__(self) -> tuple[Any, ...]:
        return PandasColumn, (self.values, self.name)


class FrameColumn(PandasColumn):
    """A whole column of a DataFrame whose labels are positions. It stays there until it is read."""

    def __init__(self, frame: Any, position: int, dtype: Any, name: str) -> None:
        self.frame, self.position, self.dtype, self.name = frame, position, dtype, name

    @cached_property
    def values(self) -> Any:
        """Its array."""
        return _behind(self.frame[self.position])

    def _length(self) -> int:
        return len(self.frame)


def _behind(series: Any) -> Any:
    return series.values if isinstance(series.dtype, np.dtype) else series.array


def _to_arrow(values: Any) -> pa.Array:
    """Text and categories go the short way, since `pa.array` takes longer than few rows do."""
    if isinstance(values, pd.Index):
        values = _behind(values)
    if values.dtype.name == "category":
        codes, dtype = values.codes, values.dtype
        indices, levels = arrays.from_numpy(codes, codes < 0), _to_arrow(dtype.categories)
        return pa.DictionaryArray.from_arrays(indices, levels, ordered=dtype.ordered, safe=False)
    if values.dtype.name == "str":
        return arrays.whole(values.__arrow_array__())
    if values.dtype == object and (flags := _flags(values)) is not None:
        return flags
    if not isinstance(values, np.ndarray):  # pyarrow finds a time zone only in a Series
        values = pd.Series(values, copy=False)
    return arrays.whole(pa.array(values, from_pandas=True))


def _flags(objects: Array) -> pa.Array | None:
    """There is only one of each, so their addresses tell them far sooner than their types."""
    if not {*map(type, objects[:8])} <= {bool, NoneType}:
        return None
    addresses = np.frombuffer(np.ascontiguousarray(objects), np.uintp)
    true, false, none = (addresses == id(each) for each in (True, False, None))
    return arrays.from_numpy(true, none) if (true | false | none).all() and not none.all() else None
