"""Checks on what DuckDB makes of CSV files. Left alone, it loses rows and digits without a word."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from dprep.data.types import is_text
from dprep.errors import Error, counted, listed
from dprep.io.dialect import Csv
from dprep.io.schemas import refuse_repeats

ENCODING = "Name the right one, as in csv: {encoding: cp1252} for Western Windows, or utf-16."
_DELIMITERS = ",;|\t"
_PADDED_TITLE = r'(?:(?:"[^"\n]*"|[^,;\t\n]*)[,;\t]{2,}\n+)++(?=.)'
_WIDER = {frozenset({"BIGINT", "DOUBLE"}): "DOUBLE", frozenset({"DATE", "TIMESTAMP"}): "TIMESTAMP"}
_SPOILT = {
    "BIGINT": r"-0\d.*|0[xXbB].*|\+\d{7,}",
    "DOUBLE": r"-0\d.*|[-+]?\d{16,}",
    "BOOLEAN": "(?i)yes|no|[tfyn]",
}
"""Cells that a type would not give back, so that their column stays text."""
_GROUPED = r"[-+]?(\d+|\d{1,3}([ ,.'\x{a0}\x{202f}]\d{3})+)([.,]\d+)?"
_PLACES = "[A-Z]{2,3}|(?i:EMEA|APAC|APJ|LATAM|MENA|Europe|Asia.*|Africa|Oceania|.*America)"
"""Beside these, NA may be Namibia or North America."""
_LOW = "(0?[1-9]|1[0-2])[-/.]"


def literal(value: Any) -> str:
    """A value in SQL."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{literal(k)}: {literal(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(literal, value))}]"
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else str(value)


def past_title(copy: Path, options: Csv) -> Csv:
    """DuckDB skips a title, unless a spreadsheet has filled its row up with delimiters."""
    with copy.open(encoding="utf-8") as text:
        title = re.match(_PADDED_TITLE, "".join(islice(text, 20)))
    if options.skip is not None or not title:
        return options
    return options.model_copy(update={"skip": title[0].count("\n")})


def header(copy: Path, found: dict[str, Any], options: Csv) -> tuple[list[str], bool]:
    """The names as they are written, and whether spaces follow the delimiters."""
    delimiter, skip, width = found["Delimiter"], found["SkipRows"], len(found["Columns"])
    with copy.open(encoding="utf-8") as text:
        above = "".join(line for line in islice(text, skip) if line[0] != options.comment)
        lines = [line[:100_000] for line in islice(text, 20)]  # the most that `csv` takes
    if lines[:1] == ["\n"] and width > 1:
        raise Error(f"line {skip + 1}, which should be the header, is blank. Set csv: skip higher.")
    if "\0" in "".join(lines[:1]):
        raise Error(f"it has zero bytes, so its encoding is not UTF-8. {ENCODING}")
    names = [name.strip() for name in next(_rows(lines, delimiter, options), [])]
    names = (names + [""] * width)[:width]
    parts_header = {each for each in _DELIMITERS if each in "".join(lines[:1])}
    if options.skip is None and parts_header & set(above):  # rows, and not a title
        raise misfit(copy, options)
    bare = "".join(line for line in lines if line[0] != options.quote)
    if width == 1 and not options.delimiter and set(_DELIMITERS) & set(bare):
        raise misfit(copy, options)
    if options.header is None and not found["HasHeader"]:
        if above.strip() and options.skip is None:
            raise misfit(copy, options)
        raise Error(
            f"the first row ({listed(names)}) may be names or values. Say which, with "
            "csv: {header: true} or {header: false}."
        )
    if not found["HasHeader"]:
        names = [""] * width
    elif not all(names):  # spreadsheets save empty columns too
        rows = _rows(lines, delimiter, options)
        names = names[: max((i + 1 for row in rows for i, x in enumerate(row) if x), default=1)]
        if options.header is None and options.skip is None and not all(names[1:]):
            raise Error(
                f"line {skip + 1} leaves columns without a name, and may be a title. Count the "
                "lines above the header, and set csv: {skip: LINES}."
            )
    names = [name or f"column{i}" for i, name in enumerate(names)]
    refuse_repeats(names, f"line {skip + 1}")
    return names, "".join(lines[:1]).count(f"{delimiter} ") >= max(width - 1, 1)


def misfit(copy: Path, options: Csv) -> Error:
    """For a file in which DuckDB finds no one table: the first line that is out of step."""
    with copy.open(encoding="utf-8") as text:
        start = "".join(islice(text, options.skip or 0, (options.skip or 0) + 3))
        delimiter = options.delimiter or max(_DELIMITERS, key=start.count)
        text.seek(0)
        rows, width = _rows(islice(text, options.skip, None), delimiter, options, strict=True), 0
        finding = "its rows make no one table"
        try:
            if row := next((r for r in rows if r and len(r) != (width := width or len(r))), None):
                finding = f"has {counted(len(row), 'cell')}, and the first row {width}"
        except csv.Error as error:
            finding = f"has a quote that is left open, or a very long cell ({error})"
    place = f"line {rows.line_num + (options.skip or 0):,} " * finding.startswith("has")
    return Error(
        f"{place}{finding}. Mend it, or set what fits under csv: skip (lines above the header), "
        "delimiter, decimal_separator, null_padding (for short rows), quote or escape."
    )


def _rows(lines: Any, delimiter: str, options: Csv, strict: bool = False) -> Any:
    quote = options.quote or None
    return csv.reader(
        lines, delimiter=delimiter, quotechar=quote, skipinitialspace=True, strict=strict
    )


@dataclass
class Column:
    """One column of the input, in all its files."""

    name: str
    cell: str
    """Its name in the files of text."""
    given: pa.DataType | None
    files: dict[str, str] = field(default_factory=dict)
    """DuckDB's type for it in each."""
    formats: set[str] = field(default_factory=set)
    semicolons: bool = False
    type: str | None = None
    """In all files together; None if it has no value."""
    marks: Sequence[str] = ()

    def note(self, type_: str, found: dict[str, Any], file: str | None) -> None:
        """Take in what DuckDB found in one file, if the column is to be read."""
        if file:
            self.files[file] = type_
            self.semicolons |= found["Delimiter"] == ";"
            format_ = found["DateFormat" if type_ == "DATE" else "TimestampFormat"]
            self.formats.update(
                [format_] if format_ and type_.startswith(("DATE", "TIMES")) else []
            )

    def value(self, options: Csv) -> str:
        """The SQL that gives its values."""
        cell = self.cell
        if self.marks:
            cell = f"CASE WHEN {cell} NOT IN {literal(self.marks)} THEN {cell} END"
        if self.type in ("BIGINT", "DOUBLE"):
            for old, new in ((options.thousands, ""), (options.decimal_separator, ".")):
                cell = f"replace({cell}, {literal(old)}, '{new}')" if old else cell
        if self.type is None or (self.given and pa.types.is_decimal(self.given)):
            return cell
        if self.formats and self.type != "VARCHAR":
            timed = f"try_strptime({cell}, {literal(sorted(self.formats))})"
            return f"coalesce({timed}::{self.type}, {cell}::{self.type})"
        return f"({cell})::{self.type}"

    def arrow_type(self, read_as: pa.DataType) -> pa.DataType:
        """The type to store it in."""
        type_ = self.given or (read_as if self.type else pa.null())
        return pa.null() if not self.files else pa.string() if is_text(type_) else type_


def settle(columns: Sequence[Column], options: Csv, database: Any) -> None:
    """Give each column one type and its marks for missing, or refuse what has two readings."""
    marks = options.marks
    met = {each.name: _type(each, marks, database) for each in columns}
    typed = [each for each in columns if each.type != "VARCHAR"]
    used = {*met[each.name] for each in typed}
    has_blanks = any("" in each for each in met.values())
    for each in columns:
        each.marks = [mark for mark in marks if mark in met[each.name] and mark]
        if each.type and not (each.given and is_text(each.given)):
            _refuse_ambiguous(each, marks, options, database)
        if each.type == "VARCHAR" and options.nullstr is None:
            each.marks = _text_marks(each, options, used, has_blanks, database)


def _ask(column: Column, what: str, marks: Sequence[str], database: Any, by: str = "") -> Any:
    """Aggregates of each `cell`, and of `x`, which is the same but null for a mark."""
    files = f"read_parquet({literal(list(column.files))})"
    x = f"CASE WHEN cell NOT IN {literal(marks)} THEN cell END"
    cells = f"SELECT {column.cell} AS cell, {x} AS x FROM {files}"
    return database.execute(f"SELECT {what} FROM ({cells}) {by}").fetchall()


def _like(pattern: str) -> str:
    return f"regexp_full_match(x, {literal(pattern)})"


def _type(column: Column, marks: Sequence[str], database: Any) -> set[str]:
    """Set the type that holds every file's values. Gives the marks met, and "" for none."""
    spoilt = "|".join(f"({_SPOILT[each]})" for each in _SPOILT if each in column.files.values())
    odd = f"CASE WHEN contains(x, '.') THEN false ELSE {_like(spoilt)} END"
    what = "DISTINCT CASE WHEN x IS NULL THEN coalesce(cell, '') END"
    # A spoilt cell comes as None.
    met = {mark for (mark,) in _ask(column, what, marks, database, f"WHERE x IS NULL OR {odd}")}
    types = frozenset(column.files.values())
    if "VARCHAR" in types:  # which is also what DuckDB calls a column without a value
        types = frozenset(
            type_
            for file, type_ in column.files.items()
            if type_ != "VARCHAR"
            or _ask(
                replace(column, files={file: type_}),
                "1",
                marks,
                database,
                "WHERE x NOTNULL LIMIT 1",
            )
        )
    column.type = _WIDER.get(types, "VARCHAR") if len(types) > 1 else next(iter(types), None)
    if column.type in ("HUGEINT", "BIGNUM") or None in met:
        column.type = "VARCHAR"
    if column.given and is_text(column.given):
        column.type = "VARCHAR"
    return met - {None}


def _refuse_ambiguous(column: Column, marks: Sequence[str], options: Csv, database: Any) -> None:
    def refuse(finding: str, remedy: str) -> None:
        raise Error(
            f"column {column.name!r} has {finding}. Set csv: {remedy}; or keep it as text with "
            f"{{types: {{{column.name}: string}}}}."
        )

    def example(every: str, some: str = ".*") -> Any:
        """A cell of one pattern, if every cell is of another. Most columns fail at once."""
        if _ask(column, "1", marks, database, f"WHERE NOT {_like(every)} LIMIT 1"):
            return None
        return _ask(column, f"min(x) FILTER ({_like(some)})", marks, database)[0][0]

    is_string = column.type == "VARCHAR"
    if is_string and (cell := example(_GROUPED, r".*([^-+.\d]|\..*\.).*")):
        remedy = "{decimal_separator: ','} or {thousands: ','}, or both as they are here"
        refuse(f"{cell!r}, with a decimal comma or grouped digits", remedy)
    unsaid = not (options.decimal_separator or options.thousands)
    may_group = column.type == "DOUBLE" and column.semicolons and unsaid
    if may_group and (cell := example(r"-?(\d{1,3}|[1-9]\d{0,2}\.\d{3})", r".*\..*")):
        remedy = "{decimal_separator: '.'} or {decimal_separator: ',', thousands: '.'}"
        refuse(f"{cell!r}, in which the point may group thousands", remedy)
    said = column.formats and column.formats <= {options.dateformat, options.timestampformat}
    if is_string or (str(column.type).startswith(("DATE", "TIMESTAMP")) and not said):
        cell = example(rf"({_LOW * 2}\d{{4}}|\d\d?/\d\d?/\d\d)( .*)?")
        if is_string or len(column.formats) != 1 or "%y" in min(column.formats):
            cell = cell or example(
                r"\d\d?[-/.]\d\d?[-/.]\d{4}( .*)?" if is_string else r"\d\d?\D.*"
            )
        if cell:
            remedy = "{dateformat: '%d/%m/%Y'} or '%m/%d/%Y' (timestampformat, if it has a time)"
            refuse(f"{cell!r}, a date in no certain order", remedy)
    if is_string and not column.given:
        # Codes such as C536379 may stand among whole numbers, but not among measurements.
        other, code = "NOT " + _like(r" *[-+]?[\d.,]+([eE][-+]?\d+)? *"), r"-?\w+([-/]\w+)*"
        what = f"count(x), count(x) FILTER ({other}), min(x) FILTER ({other})"
        ((count, others, cell),) = _ask(column, what, marks, database)
        no_codes = "total", "totals", column.name.lower()
        if 0 < others <= count / 4 and (not example(code) or cell.lower() in no_codes):
            remedy = "{nullstr: [...]} to all that means missing, or mend those"
            refuse(f"numbers, but for {counted(others, 'cell')} such as {cell!r:.60}", remedy)


def _text_marks(
    column: Column, options: Csv, used: set[str], has_blanks: bool, database: Any
) -> list[str]:
    """In text, a mark means missing only if it does so among the input's numbers or times too.

    So does NA among words, if no cell is empty, since that is how R writes.
    """
    if column.name in options.types:
        return [] if is_text(column.given) else list(column.marks)
    if "NA" in column.marks:
        what = f"coalesce(bool_or({_like(_PLACES)}), true)"
        ((may_be_code,),) = _ask(column, what, column.marks, database)
        if may_be_code and "NA" in used:
            raise Error(
                f"column {column.name!r} has NA, which may be text, such as Namibia's code, or "
                f"mean missing. Set csv: {{types: {{{column.name}: string}}}} or {{nullstr: NA}}."
            )
        used = used if may_be_code or has_blanks else used | {"NA"}
    return [mark for mark in column.marks if mark in used]
