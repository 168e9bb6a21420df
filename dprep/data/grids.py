"""Evenly spaced times or numbers, with an origin for each series."""

from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dprep.data import arrays
from dprep.data.times import Along
from dprep.data.types import Array, Ints, kind_of
from dprep.errors import JobError

_SLACK = 1e-6
"""The share of a step by which a float may fall short of a grid point, and still count as on it."""


@dataclass(frozen=True, eq=False)
class Grid:
    """The points `origin + k * step`, for k from 0."""

    along: Along
    step: float
    origins: Array = field(default_factory=lambda: np.zeros(0))

    @classmethod
    def of(cls, along: Along, every: float | str) -> Grid:
        """A grid of this spacing, which has no origins yet."""
        if kind_of(along.type) == "temporal" and not isinstance(every, str):
            raise JobError(f"column {along.name!r} holds times, so give every a unit, as in 15min.")
        step = along.ticks(every) if isinstance(every, str) else every
        if along.is_whole and step != int(step):
            raise JobError(
                f"column {along.name!r} holds {along.type}, which cannot go in steps of {every}. "
                "Cast it to a finer type first."
            )
        return cls(along, min(int(step), 2**63 - 1) if along.is_whole else float(step))

    def starting(self, first: Array) -> Grid:
        """The grid for series that start at these times."""
        origins = self._read(first)
        if pa.types.is_timestamp(self.along.type) or pa.types.is_time(self.along.type):
            origins = origins - self._local(first) % self._day % self.step
        return replace(self, origins=origins)

    def steps(self, t: Array, series: Ints) -> Ints:
        """The number of the last point that is not after each time."""
        offsets = self._read(t) - self.origins[series]
        if self.along.is_whole:
            steps = offsets.view(np.uint64) // np.uint64(self.step)
        else:
            # A float is known to one unit in its last place, which may be far more than the slack.
            unit = np.finfo("f4" if self.along.type == pa.float32() else "f8").eps
            blur = unit * (np.abs(t) + np.abs(self.origins[series])) / self.step
            steps = np.floor(offsets / self.step + np.clip(blur, _SLACK, 0.25))
        return np.asarray(np.minimum(steps, 2**62), np.int64)

    def times(self, steps: Ints, series: Ints) -> pa.Array:
        """These points, in the column's own type."""
        t = self.origins[series] + steps * self.step
        if not self._follows_clock:
            return self.along.array(t)
        local = arrays.from_numpy(t).view(pa.timestamp(self.along.type.unit))
        return pc.assume_timezone(
            local, self.along.type.tz, ambiguous="earliest", nonexistent="latest"
        )

    @property
    def _day(self) -> int:
        return int(self.along.ticks("1d"))

    @property
    def _follows_clock(self) -> bool:
        """Whether steps are whole days in a time zone, where some have 23 or 25 hours."""
        return bool(getattr(self.along.type, "tz", None)) and self.step % self._day == 0

    def _local(self, t: Array) -> Array:
        zoned = getattr(self.along.type, "tz", None)
        return arrays.to_numpy(pc.local_timestamp(self.along.array(t))) if zoned else t

    def _read(self, t: Array) -> Array:
        return self._local(t) if self._follows_clock else t
