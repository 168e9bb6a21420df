"""The columns of a wide array that is stored row by row.

Neighbours share their lines of the cache, so reading one costs as much as reading a band of them.
"""

import threading

from dprep.data import arrays
from dprep.data.budget import BAND
from dprep.data.columns import Column, NumpyColumn
from dprep.data.types import Array


class MatrixColumn(NumpyColumn):
    """Steps read columns in turn, so each thread keeps the last band of them that it has copied."""

    def __init__(self, band: Array, position: int, last: threading.local) -> None:
        super().__init__(band[position])
        self._band, self._position, self._last = band, position, last

    def floats(self) -> Array:
        key = self._band.ctypes.data, self._band.shape
        if getattr(self._last, "key", None) != key:
            self._last.key, self._last.band = key, arrays.contiguous(self._band)
            self._last.band.setflags(write=False)
        return NumpyColumn(self._last.band[self._position]).floats()

    def _slice(self, start: int, stop: int) -> Column:
        return MatrixColumn(self._band[:, start:stop], self._position, self._last)


def in_bands(columns: Array) -> list[Column]:
    """Those of a view of shape (columns, rows)."""
    last, bands = threading.local(), (columns[j : j + BAND] for j in range(0, len(columns), BAND))
    return [MatrixColumn(band, j, last) for band in bands for j in range(len(band))]
