"""The loops of selection: counting values in bins, and sorting many short runs at once."""

from collections.abc import Iterator

import numpy as np

from dprep.data.types import Floats, Ints
from dprep.kernels.jit import F1, I1, U1, OutI1, helper, kernel


@helper
def _place(x: F1, slots: I1, scale: F1, bins: int, i: int) -> np.uint64:
    slot = slots[min(i, len(slots) - 1)]
    scaled = x[i] * scale[np.uint64(slot)]
    number = np.int64(scaled if abs(scaled) < 2.0**62 else 0.0)
    return np.uint64(slot * bins + (number & (bins - 1)))


@kernel
def count_in_bins(x: F1, slots: I1, scale: F1, bins: int, counts: OutI1) -> None:
    """Count each finite x at `int(x * scale)` modulo `bins` in its slot; one may serve for all."""
    for i in range(len(x)):
        counts[_place(x, slots, scale, bins, i)] += abs(x[i]) < np.inf


@kernel
def find_in_bins(x: F1, slots: I1, scale: F1, bins: int, wanted: U1) -> tuple[I1, F1]:
    """The values, and their places, that are counted at the places whose bits are set."""
    places, values, count = np.empty(len(x), np.int64), np.empty(len(x)), 0
    for i in range(len(x)):
        place = _place(x, slots, scale, bins, i)
        if wanted[place >> np.uint64(6)] >> (place & np.uint64(63)) & 1 and abs(x[i]) < np.inf:
            places[count], values[count] = place, x[i]
            count += 1
    return places[:count].copy(), values[:count].copy()


class Runs:
    """Rows that each belong to one of `count` runs.

    Runs of about one length are padded with NaN into the rows of a matrix, which NumPy sorts with
    vector instructions several times faster than any compiled loop sorts them one by one.
    """

    def __init__(self, codes: Ints, count: int) -> None:
        self.count, self._classes = count, list[tuple[Ints, Ints | None]]()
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
