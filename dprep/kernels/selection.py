"""The loops of selection: counting values in bins, and sorting many short runs at once."""

from collections.abc import Iterator

import numpy as np

from dprep.data.types import Floats, Ints
from dprep.kernels.jit import F1, I1, U1, OutI1, helper, kernel

_RUN = 1024


@helper
def _places(x: F1, slots: I1, scale: F1, bins: int, places: OutI1) -> None:
    """By themselves, these loops are turned into vector code."""
    if len(slots) == 1:
        factor, first = scale[slots[0]], slots[0] * bins
        for i in range(len(x)):
            places[i] = first + _bin(x[i] * factor, bins)
    else:
        for i in range(len(x)):
            places[i] = slots[i] * bins + _bin(x[i] * scale[np.uint64(slots[i])], bins)


@helper
def _bin(scaled: float, bins: int) -> np.int64:
    return np.int64(scaled if abs(scaled) < 2.0**62 else 0.0) & (bins - 1)


@kernel
def count_in_bins(x: F1, slots: I1, scale: F1, bins: int, counts: OutI1) -> None:
    """Count each finite x at `int(x * scale)` modulo `bins` in its slot; one may serve for all."""
    places = np.empty(_RUN, np.int64)
    for start in range(0, len(x), _RUN):
        some = x[start : start + _RUN]
        _places(some, slots if len(slots) == 1 else slots[start:], scale, bins, places)
        for i in range(len(some)):
            counts[np.uint64(places[i])] += abs(some[i]) < np.inf


@kernel
def find_in_bins(x: F1, slots: I1, scale: F1, bins: int, wanted: U1) -> tuple[I1, F1]:
    """The values, and their places, that are counted at the places whose bits are set."""
    found, values, count = np.empty(len(x) + 1, np.int64), np.empty(len(x) + 1), np.uint64(0)
    places = np.empty(_RUN, np.int64)
    for start in range(0, len(x), _RUN):
        some = x[start : start + _RUN]
        _places(some, slots if len(slots) == 1 else slots[start:], scale, bins, places)
        for i in range(len(some)):  # with no branch, which gaps and ties would make unforeseeable
            place = np.uint64(places[i])
            found[count], values[count] = places[i], some[i]
            bit = wanted[place >> np.uint64(6)] >> (place & np.uint64(63))
            count += bit & np.uint64(abs(some[i]) < np.inf)
    return found[:count].copy(), values[:count].copy()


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
