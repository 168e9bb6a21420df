"""A tile's worth of points, in the forms that metrics ask for."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dprep.data.types import Array, Flags, Floats
lazy from dprep.kernels import distances

TILE = 128, 1024
"""The left and right points measured at a time, so that their distances stay in the cache."""


@dataclass(frozen=True, eq=False)
class Points:
    """Each form is worked out once, and from each point alone: its tile changes no bit of it."""

    values: Floats
    """Of shape (columns, points), NaN where missing."""

    def __len__(self) -> int:
        return int(self.values.shape[1])

    @property
    def width(self) -> int:
        """The number of columns."""
        return len(self.values)

    def tiles(self, size: int) -> Iterator[tuple[slice, Points]]:
        """So many points at a time, with their place."""
        for start in range(0, len(self), size):
            at = slice(start, min(start + size, len(self)))
            yield at, Points(self.values[:, at])

    @cached_property
    def panels(self) -> Floats:
        """As the kernels take them."""
        return in_panels(self.values, 8)

    @cached_property
    def has_gaps(self) -> bool:
        """Whether any value is missing."""
        return bool(np.isnan(self.values.min(initial=0)))

    @cached_property
    def is_binary(self) -> bool:
        """Whether all values are 0 or 1."""
        return bool(((self.values == 0) | (self.values == 1)).all())

    @cached_property
    def present(self) -> Points:
        """A bit for each value that is not missing."""
        return _bits(self.values == self.values)

    @cached_property
    def zeros(self) -> Points:
        """A bit for each 0."""
        return _bits(self.values == 0)

    @cached_property
    def total(self) -> Floats:
        """Each point's sum, taken column by column: `sum` has another order for a lone point."""
        return np.array(np.add.accumulate(self.values)[-1])

    @cached_property
    def filled(self) -> Points:
        """With 0 in the gaps."""
        return Points(np.nan_to_num(self.values)) if self.has_gaps else self

    @cached_property
    def direction(self) -> Points:
        """Scaled so that the squared distance of two points is 1 - cosine; NaN if there is a gap.

        The zero vector points along an axis of its own.
        """
        largest = np.abs(self.values).max(axis=0)
        scaled = np.vstack([self.values / np.where(largest == 0, 1, largest), largest == 0])
        return Points(scaled / np.sqrt(2 * Points(scaled * scaled).total))

    @cached_property
    def shape(self) -> Points:
        """The direction of each point once its own mean is taken off."""
        shifted = self.values - self.values[0]
        return Points(shifted - Points(shifted).total / self.width).direction


def fold(term: str, x: Points, y: Points, p: float = 0, weights: Floats | float = 1) -> Floats:
    """For each pair, the total over the columns of one of `kernels.distances.Term`."""
    out = np.empty((-(-len(x) // 4) * 4, 8 * len(y.panels)))
    weights = np.full(x.width, weights, float)
    distances.fold(distances.Term[term].value, x.panels, y.panels, weights, p, out)
    return out[: len(x), : len(y)]


def in_panels(values: Array, lanes: int) -> Array:
    """(columns, points) as (panels, columns, lanes), with zeros to fill the last panel."""
    if spare := -values.shape[1] % lanes:
        values = np.hstack([values, np.zeros((len(values), spare), values.dtype)])
    return np.ascontiguousarray(values.reshape(len(values), -1, lanes).transpose(1, 0, 2))


def _bits(flags: Flags) -> Points:
    """64 columns in the bytes of one."""
    padded = np.zeros((flags.shape[1], -(-len(flags) // 64) * 64), bool)
    padded[:, : len(flags)] = flags.T
    return Points(np.packbits(padded, axis=1).view(np.float64).T)
