"""Sorting many short runs of values at once."""

from collections.abc import Iterator

import numpy as np

from dprep.data.types import Floats, Ints


class Runs:
    """Rows that each belong to one of `count` runs.

    Runs of about one length are padded with NaN into the rows of a matrix, which NumPy sorts with
    vector instructions several times faster than any compiled loop sorts them one by one.
    """

    def __init__(self, codes: Ints, count: int) -> None:
        self.count, self._classes = count, list[tuple[Ints, Ints]]()
        if count == 1:
            return
        sizes = np.bincount(codes, minlength=count)
        order = np.append(np.argsort(codes.astype(np.min_scalar_type(count)), kind="stable"), -1)
        starts, classes = np.cumsum(sizes) - sizes, np.ceil(4 * np.log2(sizes + 1))
        for each in np.unique(classes):
            runs = np.flatnonzero(classes == each)
            along = np.arange(sizes[runs].max() + 1)
            inside = along < sizes[runs, None]
            self._classes.append((runs, order[np.where(inside, starts[runs, None] + along, -1)]))

    def sorted(self, values: Floats) -> Iterator[tuple[Ints, Floats]]:
        """Some runs, and a sorted row for each, which ends in one NaN or more."""
        padded = np.append(values, np.nan)
        for runs, positions in self._classes or [(np.arange(self.count), None)]:
            rows = padded[None] if positions is None else padded.take(positions)
            rows.sort(axis=1)
            yield runs, rows
