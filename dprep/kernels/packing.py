"""Between columns and rows. A row that is held together costs one cache miss to move, not many."""

import numpy as np

from dprep.kernels.jit import F2, I1, kernel


@kernel
def to_rows(columns: F2, places: I1) -> F2:
    """The transpose, with the i-th value of each column in row `places[i]`."""
    rows = np.empty((len(places), len(columns)))
    for i in range(len(places)):
        place = np.uint64(places[i])
        for j in range(len(columns)):
            rows[place, j] = columns[j, i]
    return rows


@kernel
def to_columns(rows: F2, places: I1) -> F2:
    """The inverse of `to_rows`."""
    columns = np.empty((rows.shape[1], len(places)))
    for i in range(len(places)):
        place = np.uint64(places[i])
        for j in range(len(columns)):
            columns[j, i] = rows[place, j]
    return columns
