"""Durations as users write them, and the column that a series runs along."""

import re
from dataclasses import dataclass
from datetime import timedelta
from fractions import Fraction
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
from pydantic import BeforeValidator

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.types import Array, kind_of
from dprep.errors import Error, JobError
from dprep.parameters import InPython

DAY = 86_400 * 10**9
_UNITS = {
    "ns nanosecond": 1,
    "us microsecond": 10**3,
    "ms millisecond": 10**6,
    "s sec second": 10**9,
    "m min minute": 60 * 10**9,
    "h hr hour": 3_600 * 10**9,
    "d day": DAY,
    "w week": 7 * DAY,
}
_NANOSECONDS = {
    spelling: size
    for names, size in _UNITS.items()
    for name in names.split()
    for spelling in (name, name + "s" * (len(name) > 2))
}
_TERM = r"\s*(\d+(?:\.\d+)?)\s*([A-Za-z]+)\s*"


def nanoseconds(duration: str) -> Fraction:
    """The length of a duration such as 90s or 1h30min. Raises ValueError."""
    terms = re.findall(_TERM, duration) if re.fullmatch(f"(?:{_TERM})+", duration) else []
    # To pandas, M and MS are months.
    known = all(unit.lower() in _NANOSECONDS and unit not in ("M", "MS") for _, unit in terms)
    if known and (total := sum(Fraction(n) * _NANOSECONDS[unit.lower()] for n, unit in terms)):
        return Fraction(total)
    raise ValueError(
        f"{duration!r} is neither a number nor a duration above zero, such as 30s, 15min, 3h, 1d "
        "or 2w. Months and years have no fixed length, so give days"
    )


def _span(value: Any) -> Any:
    if isinstance(value, timedelta):
        return _span(f"{value // timedelta(microseconds=1)}us")
    if isinstance(value, str) and not value.strip().isdecimal():
        nanoseconds(value)
        return value
    value = int(value) if isinstance(value, str) else value
    if isinstance(value, bool) or (isinstance(value, int | float) and value <= 0):
        raise ValueError(f"it should be a number above 0 or a duration, not {value}")
    return value


Span = Annotated[int | str, BeforeValidator(_span), InPython(timedelta)]
"""A number of rows, or a duration."""
Interval = Annotated[int | float | str, BeforeValidator(_span), InPython(timedelta)]
"""A difference between two numbers, or a duration."""


@dataclass(frozen=True)
class Along:
    """A column of times or numbers that orders a series."""

    name: str
    type: pa.DataType

    @property
    def is_whole(self) -> bool:
        """Whether values are counted exactly, as integers or as the ticks of a clock."""
        return pa.types.is_integer(self.type) or kind_of(self.type) == "temporal"

    def of(self, block: Block) -> Array:
        """The column as int64 or float64."""
        column = block[self.name]
        if column.missing().any() or not (self.is_whole or np.isfinite(column.floats()).all()):
            raise Error(
                f"column {self.name!r} has missing or infinite values, whose rows have no place "
                f"in a series. Drop them first, for example: drop_missing: {{columns: {self.name}}}"
            )
        if not self.is_whole:
            return block.floats(self.name)
        return arrays.to_numpy(column.typed(self.type)).astype(np.int64, copy=False)

    def array(self, values: Array) -> pa.Array:
        """The inverse of `of`."""
        if kind_of(self.type) != "temporal":
            return arrays.from_numpy(values).cast(self.type)
        return arrays.from_numpy(values.astype(f"i{self.type.byte_width}")).view(self.type)

    def ticks(self, duration: str) -> Fraction:
        """A duration, in the units that `of` gives."""
        if kind_of(self.type) not in ("temporal", "empty"):
            raise JobError(
                f"{duration} is a duration, but column {self.name!r} holds {self.type}, not times. "
                "Cast it to a timestamp first, or give a number."
            )
        unit = "d" if self.type == pa.date32() else getattr(self.type, "unit", "ms")
        return min(nanoseconds(duration) / _NANOSECONDS[unit], Fraction(2**63 - 1))
