"""What each column of a CSV input holds, as told by all of its cells in all of its files."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from dprep.data import arrays
from dprep.data.types import is_text, kind_of
from dprep.errors import Error, counted
from dprep.io.spellings import Spelling

MARKS = ("NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "None", "\\N", *"?-.")
"""What programs and people write for a missing value."""


@dataclass
class Guess:
    """One column. It starts with every spelling, and gives up those that a cell does not fit."""

    name: str
    left: Sequence[Spelling]
    marks: Sequence[str]
    """What means missing, besides an empty cell."""
    type: pa.DataType | None
    """The type to read it in, if that is given."""
    met: set[str | None] = field(default_factory=set)
    """The marks that it has, and None for an empty cell."""
    example: str | None = None
    has_codes: bool = False
    """Whether any of its values is a code of a country or a region, such as NA could be."""
    count: int = 0
    """Its values so far, of which `others` do not look like numbers, such as `other`."""
    others: int = 0
    other: str = ""
    is_measure: bool = False
    """Whether it has a fraction, or anything else that a code such as C536379 would not."""
    is_clean: bool = True
    """Whether no cell is a mark, or has spaces round it."""
    is_stale: bool = False
    """Whether some cells were seen before the present spelling came to be tried."""

    @property
    def is_text(self) -> bool:
        """Whether the cells stay as they are written."""
        if self.type is not None:
            return is_text(self.type)
        return self.example is not None and len(self.left) == 1

    @property
    def _is_plain(self) -> bool:
        """Whether cells that fit its spelling need no closer look. A user's mark may fit it."""
        return self.is_clean and self.marks is MARKS and not is_text(self.left[0].type)

    def see(self, cells: pa.Array, database: Any) -> None:
        """Take some more of the cells into account."""
        if self._is_plain and self.example and self.left[0].fits(cells, database):
            self.count += len(cells) - cells.null_count
            self.met.update([None] if cells.null_count else [])
            return
        values, gaps = self._values(cells, trimmed := pc.utf8_trim_whitespace(cells))
        self.is_clean &= len(gaps) == cells.null_count and trimmed.equals(cells)
        self.met.update(mark or None for mark in gaps.unique().to_pylist())
        if not len(values := values.drop_null()):
            return
        before = self.left[0]
        tried = values[:16], values  # the first few tell most misfits
        while len(self.left) > 1 and not all(self.left[0].fits(v, database) for v in tried):
            self.left = self.left[1:]
        if self.left[0] is not before:
            self.is_stale |= self.example is not None and len(self.left) > 1
        if self.left[0] is not before or self.example is None:
            self.example = (_unlike(values, r"-?\d+") or values)[0].as_py()
        if self.type is None:
            self._count(values, before)
        if not self.has_codes and is_text(self.left[0].type):
            self.has_codes = len(_unlike(values, "[A-Z]{2,3}|EMEA|APAC")) < len(values)

    def read(self, cells: pa.Array, database: Any) -> pa.Array:
        """The cells as values."""
        if not self.is_clean:
            cells = self._values(cells, pc.utf8_trim_whitespace(cells), keep=self.is_text)[0]
        if self.is_text:
            return cells
        if self.example is None:
            return pa.nulls(len(cells), self.type or pa.null())
        return self.left[0].read(self.name, cells, self.type or self.left[0].type, database)

    def _count(self, values: pa.Array, before: Spelling) -> None:
        if before.type == pa.float64() and self.count:
            self.is_measure = True
        self.count += len(values)
        if kind_of(self.left[0].type) == "numeric":
            return
        others = _unlike(values, r"[-+]?[\d.,]+([eE][-+]?\d+)?")
        self.others += len(others)
        self.other = self.other or "".join(others[:1].to_pylist())
        if not self.is_measure:
            self.is_measure = len(_unlike(values, r"-?\w+([-/]\w+)*")) > 0

    def _values(self, cells: pa.Array, trimmed: pa.Array, keep: bool = False) -> tuple[Any, Any]:
        """The cells with nulls for gaps, and what stood in the gaps."""
        missing = pc.is_in(trimmed, arrays.texts([None, "", *self.marks]))
        values, gaps = cells if keep else trimmed, trimmed.filter(missing)
        if len(gaps) > values.null_count:
            values = arrays.take(values, np.arange(len(values)), arrays.to_numpy(missing))
        return values, gaps


def _unlike(values: pa.Array, pattern: str) -> pa.Array:
    return values.filter(pc.invert(pc.match_substring_regex(values, f"^({pattern})$")))


def refuse_doubts(guesses: Collection[Guess]) -> None:
    """Refuse a column that can be read in two ways. Another's decimal points settle one doubt."""
    has_points = any(
        each.left[0].type == pa.float64() and not each.left[0].doubt for each in guesses
    )
    for each in guesses:
        spelling = each.left[0]
        settled = has_points and spelling.type == pa.float64() and each.example.count(".") < 2
        if spelling.doubt and not settled:
            raise Error(
                f"column {each.name!r} has {each.example!r}, {spelling.doubt}; or keep it as text "
                f"with {{types: {{{each.name}: string}}}}."
            )
        if each.is_text and each.is_measure and 0 < each.others <= each.count / 4:
            raise Error(
                f"column {each.name!r} holds numbers, but for {counted(each.others, 'cell')} such "
                f"as {each.other!r:.60}. Mend those, list what means missing in csv: {{nullstr: "
                f"[...]}}, or keep it all as text with {{types: {{{each.name}: string}}}}."
            )


def settle_marks(guesses: Collection[Guess]) -> None:
    """In text, a mark means missing only if it does so among the input's numbers or times too.

    So does NA among words, if no cell is empty, since that is how R writes.
    """
    used = {mark for each in guesses if not each.is_text for mark in each.met}
    r_wrote_it = "NA" not in used and not any(None in each.met for each in guesses)
    for each in (each for each in guesses if each.is_text and each.marks):
        in_doubt = each.has_codes if "NA" in used else r_wrote_it and each.example is None
        if "NA" in each.met and in_doubt:
            raise Error(
                f"column {each.name!r} has NA, which may be text, such as Namibia's code, or mean "
                f"missing. Set csv: {{types: {{{each.name}: string}}}} to keep it, or "
                "{nullstr: NA}."
            )
        also = ["NA"] if r_wrote_it and not each.has_codes else []
        each.marks = [mark for mark in each.marks if mark in used] + also
