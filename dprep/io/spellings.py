"""How numbers, times and truth values are spelt in text."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from dprep.data import arrays
from dprep.data.casting import converted
from dprep.errors import Error, JobError
from dprep.io.dialect import Csv

_DAY = r"\d{4}-\d\d-\d\d"
_CLOCK = r"\d\d:\d\d(:\d\d(\.\d+)?)?"
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")
_NAMED = ("%d %b %Y", "%d-%b-%Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y")


@dataclass(frozen=True)
class Spelling:
    """One way to write the values of a type."""

    type: pa.DataType
    pattern: str
    swaps: tuple[tuple[str, str], ...] = ()
    """Replacements that lead to the spelling that Arrow reads."""
    formats: tuple[str, ...] = ()
    """Or formats for DuckDB's strptime, since Arrow's takes the 30th of February."""
    doubt: str = ""
    """Why a column that is spelt so is refused."""

    def fits(self, values: pa.Array, database: Any) -> bool:
        """Whether all the values are spelt so."""
        if pc.match_substring_regex(values, f"^({self.pattern})$").false_count:
            return False
        if self.type in (pa.float64(), pa.string()):
            return True
        with suppress(Error):
            return bool(self.read("", values, self.type, database).null_count == values.null_count)
        return False

    def read(self, name: str, values: pa.Array, type_: pa.DataType, database: Any) -> pa.Array:
        """The values in a type, which need not be this spelling's own."""
        for old, new in self.swaps:
            values = pc.replace_substring(values, old, new)
        if self.formats:
            with database.cursor() as cursor:
                cursor.register("cells", pa.table({"cell": values}))
                query = "SELECT try_strptime(cell, $formats) FROM cells"
                try:
                    times = cursor.sql(query, params={"formats": self.formats}).to_arrow_table()[0]
                except duckdb.InvalidInputException as error:
                    raise JobError(str(error).splitlines()[0]) from None
            values = arrays.whole(times)
        if type_ == pa.float64() and pa.types.is_string(values.type):
            with suppress(pa.ArrowInvalid):  # the usual case, which needs none of the care below
                if not pc.is_inf(numbers := values.cast(type_)).true_count:
                    return numbers
        return converted(name, values, type_)


def spellings(options: Csv, semicolons: bool) -> list[Spelling]:
    """Those to try, in order. The last is text, which anything fits."""
    return [
        *_own_times(options),
        Spelling(pa.bool_(), "(?i:true|false)"),
        *_numbers(options, semicolons),
        *_times(options),
        Spelling(pa.string(), "(?s:.*)"),
    ]


def _numbers(options: Csv, semicolons: bool) -> Iterator[Spelling]:
    """Leading zeros, a telephone's plus, and more digits than the type holds make a column text."""
    point = options.decimal_separator or ("," if options.thousands == "." else ".")
    swaps = [(options.thousands, "")] if options.thousands else []
    swaps += [(",", ".")] if point == "," else []

    def grouped(mark: str | None) -> str:
        return rf"|[-+]?[1-9]\d{{0,2}}({mark}\d{{2,3}})*{mark}\d{{3}}" if mark else ""

    def number(point: str, mark: str | None) -> str:
        whole = rf"-?(0|[1-9]\d{{0,14}})|\+(0|[1-9]\d{{0,6}}){grouped(mark)}"
        part = rf"([-+]?(0|[1-9]\d*){grouped(mark)})[{point}]\d*|[-+]?[{point}]\d+"
        return rf"({whole}|{part})([eE][-+]?\d{{1,3}})?|[-+]?(?i:inf|infinity)"

    mark = options.thousands and f"[{re.escape(options.thousands)}]"
    yield Spelling(pa.int64(), rf"-?(0|[1-9]\d*)|\+(0|[1-9]\d{{0,6}}){grouped(mark)}", (*swaps,))
    if semicolons and not (options.decimal_separator or options.thousands):
        either = "csv: {decimal_separator: '.'} or {thousands: '.'}"
        doubt = f"in which the point may group thousands. Set {either}"
        yield Spelling(pa.float64(), rf"-?\d{{1,3}}{grouped('[.]')}", doubt=doubt)
    yield Spelling(pa.float64(), number(point, mark), (*swaps,))
    yield Spelling(pa.float64(), f"\u2212?({number(point, mark)})", (*swaps, ("\u2212", "-")))
    either = "csv: {decimal_separator: ','} or {thousands: ','}"
    doubt = (
        f"a number with a decimal comma or grouped digits. Say which marks it has, as in {either}"
    )
    for other, marks in ((",", "[. '\u2019\u00a0\u202f]"), (".", "[, '\u2019\u00a0\u202f]")):
        yield Spelling(pa.string(), number(other, marks), doubt=doubt)


def _own_times(options: Csv) -> Iterator[Spelling]:
    if own := options.timestampformat:
        zone = "UTC" if re.search("%[zZ]", own) else None
        yield Spelling(pa.timestamp("us", zone), ".*", formats=(own,))
    if options.dateformat:
        yield from _dates(".*", options.dateformat)


def _times(options: Csv) -> Iterator[Spelling]:
    yield Spelling(pa.date32(), _DAY)
    for unit in ("us", "ns"):
        yield Spelling(pa.timestamp(unit), f"{_DAY}([T ]{_CLOCK})?")
        yield Spelling(pa.timestamp(unit, "UTC"), rf"{_DAY}[T ]{_CLOCK}(Z|[-+]\d\d(:?\d\d)?)")
    yield Spelling(pa.time64("us"), _CLOCK)
    yield from _dates(r"\d{4}[-/.]\d\d?[-/.]\d\d?", "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d")
    yield from _dates(r"(\d\d?[ -]\pL+|\pL+ \d\d?,)[ -]\d{4}", *_NAMED)
    either = "csv: {dateformat: '%d/%m/%Y'} or '%m/%d/%Y'"
    doubt = f"a date whose day may come first or second. Set {either}"
    low, year_last = "(0?[1-9]|1[0-2])", r"\d\d?[-/.]\d\d?[-/.]\d{4}"
    yield Spelling(pa.string(), rf"{low}[-/.]{low}[-/.]\d{{4}}( \d.*)?", doubt=doubt)
    if not options.dateformat:  # else a column that breaks the given order is a mistake
        yield from _dates(year_last, "%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y")
        yield from _dates(year_last, "%m/%d/%Y", "%m.%d.%Y", "%m-%d-%Y")
    doubt = f"and its dates have no one certain format. Set {either}, with %y for a short year"
    short = r"\d\d?/\d\d?/\d\d|[0-3]\d[-.][0-3]\d[-.]\d\d"
    yield Spelling(pa.string(), rf"({year_last}|{short})( \d.*)?", doubt=doubt)


def _dates(pattern: str, *formats: str) -> Iterator[Spelling]:
    yield Spelling(pa.date32(), pattern, formats=formats)
    timed = tuple(day + clock for day in formats for clock in _CLOCKS)
    yield Spelling(pa.timestamp("us"), rf"{pattern}( \d.*)?", formats=timed)
