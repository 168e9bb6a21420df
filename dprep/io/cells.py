"""From a CSV file to its cells, as text, by DuckDB's reader.

DuckDB finds the delimiter. Its other guesses are turned off, since they lose rows without a word:
it skips all that comes before a long row, and takes a cell that starts with # for a remark.
"""

import csv
import functools
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from dprep.data import arrays
from dprep.data.budget import budget
from dprep.errors import Error, counted
from dprep.io.decoding import ROW_BYTES, decode
from dprep.io.dialect import Csv
from dprep.io.listing import File
from dprep.io.schemas import refuse_repeats

_HEAD_LINES = 200
_NUMBER = r"[-+]?[\d.,]*\d"


class Layout(NamedTuple):
    """Where the table is in a file."""

    delimiter: str
    names: list[str]
    skip: int
    """The lines above the first row of values."""
    padded: bool
    """Whether spaces stand round the names, and so are no part of the values either."""


def read_cells(
    file: File, options: Csv, database: Any, folder: Path
) -> tuple[Layout, Iterator[pa.RecordBatch]]:
    """A file's layout, and its rows without the blank ones. `folder` takes a copy meanwhile."""
    copy = folder / "text"
    decode(file, options, copy)
    with copy.open(encoding="utf-8") as text:
        head = list(islice(text, (options.skip or 0) + _HEAD_LINES))
    if len(head) <= (options.skip or 0) or not "".join(head).strip():
        return Layout(",", [], 0, False), iter(())
    layout = _layout(
        head, options.delimiter or _delimiter(head, options, database, folder), options
    )
    row_bytes = sum(map(len, head)) / len(head) + 8 * len(layout.names)
    rows = max(1, int(budget().block_bytes / row_bytes))
    return layout, _batches(copy, layout, options, database, rows)


def _delimiter(head: list[str], options: Csv, database: Any, folder: Path) -> str:
    lines = [line for line in head[options.skip or 0 :] if line.strip(" \n")]
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?\n', lines[0])):  # Excel's own note
        return declared[1]
    (sample := folder / "head").write_text("".join(lines), "utf-8")
    # A delimiter that splits the header like the rest wins over one that splits more often.
    strict = [{"skip": above} for above in range(min(len(lines), 4))]
    for more in (*strict, {}, {"ignore_errors": True}, {"null_padding": True}):
        given = {"quote": options.quote, "comment": options.comment or "", "header": False, **more}
        with suppress(duckdb.InvalidInputException):
            query = f"SELECT Delimiter, len(Columns) FROM {_call('sniff_csv', given)}"
            values = {"path": str(sample), **given}
            ((delimiter, columns),) = database.execute(query, values).fetchall()
            if columns > 1:
                return str(delimiter)
    return ","


def _layout(head: list[str], delimiter: str, options: Csv) -> Layout:
    """The header is the first row that is more than a title."""
    skip = options.skip or 0
    lines = ["\n" if line[0] == options.comment else line[:100_000] for line in head[skip:]]
    quote = options.quote or None
    reader = csv.reader(lines, delimiter=delimiter, quotechar=quote, skipinitialspace=True)
    rows, start = [], skip
    with suppress(csv.Error):  # a cell that is too long for it, which DuckDB will judge
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                rows.append((cells, start, skip + reader.line_num))
            start = skip + reader.line_num
    if not rows:
        raise Error("it has no header. Say where that is, with csv: {skip: LINES}.")
    width = Counter(len(cells) for cells, _, _ in rows[::-1]).most_common(1)[0][0]
    at = 0
    if options.skip is None:
        at = next((i for i, row in enumerate(rows) if not _is_title(row[0], width)), 0)
    names, start, stop = rows[at]
    below = [cells for cells, _, _ in rows[at + 1 :]]
    if at and options.header is None and not _may_name(names):
        raise Error(
            f"line {rows[0][1] + 1} has too few names for {counted(width, 'column')}, and line "
            f"{start + 1} has numbers. Say which is the header, and what parts the cells, with "
            f"csv: {{skip: LINES, delimiter: CHARACTER}}."
        )
    used = max(i + 1 for cells in (names, *below) for i, cell in enumerate(cells) if cell)
    names = names[:used]  # spreadsheets save empty columns too
    if options.header is False:
        return Layout(delimiter, [f"column{i}" for i in range(len(names))], start, False)
    if not all(names[1:]) and options.header is None and below and _may_name(below[0]):
        raise Error(
            f"line {start + 1} leaves columns without a name, so the header may be the next row. "
            f"Say which, with csv: {{skip: {stop}}} or {{header: true}}."
        )
    names = [name or f"column{i}" for i, name in enumerate(names)]
    refuse_repeats(names, f"line {start + 1}")
    padded = head[start].count(delimiter + " ") + head[start].count(" " + delimiter)
    return Layout(delimiter, names, stop, padded >= max(len(names) - 1, 1))


def _may_name(cells: list[str]) -> bool:
    return not any(re.fullmatch(_NUMBER, cell) for cell in cells)


def _is_title(cells: list[str], width: int) -> bool:
    """A title fills one cell, or a few from the left. The header of an index starts with none."""
    filled = sum(map(bool, cells))
    return width > 1 and bool(cells[0]) and all(cells[:filled]) and filled <= width / 2


def _batches(
    copy: Path, layout: Layout, options: Csv, database: Any, rows: int
) -> Iterator[pa.RecordBatch]:
    given = {
        "auto_detect": False,
        "header": False,
        "columns": {f"c{i}": "VARCHAR" for i in range(len(layout.names))},
        "delim": layout.delimiter,
        "quote": options.quote,
        "escape": options.escape or options.quote,
        "comment": options.comment or "",
        "skip": layout.skip,
        "null_padding": options.null_padding,
        "parallel": not options.null_padding,  # which cannot tell where a quoted cell ends
        "hive_partitioning": False,
        "max_line_size": ROW_BYTES,
        "buffer_size": 2 * ROW_BYTES,
    }
    query = f"FROM {_call('read_csv', given)}"
    with database.cursor() as cursor:
        # A vector of 2,048 rows is the least that it holds, however wide they are.
        cursor.execute(f"SET memory_limit = '{400 + len(layout.names)}MB'")
        try:
            for batch in cursor.sql(query, params={"path": str(copy), **given}).to_arrow_reader(
                rows
            ):
                yield _without_blanks(batch.rename_columns(layout.names), layout)
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            raise Error(_misfit(str(error), layout)) from None
    copy.unlink()


def _without_blanks(batch: pa.RecordBatch, layout: Layout) -> pa.RecordBatch:
    """Nor with the header again, as where files were joined. In one column, a blank is a gap."""
    if layout.padded:
        batch = pa.record_batch(list(map(pc.ascii_trim_whitespace, batch.columns)), layout.names)
    if batch.num_columns == 1:
        return batch

    def is_idle(column: pa.Array, name: str) -> pa.Array:
        return pc.is_in(column, arrays.texts([None, "", " ", name, "\ufeff" + name]))

    if not is_idle(batch[0], layout.names[0]).true_count:
        return batch
    idle = functools.reduce(pc.and_, map(is_idle, batch.columns, layout.names))
    return batch.filter(pc.invert(idle))


def _misfit(message: str, layout: Layout) -> str:
    """DuckDB's own remedies are to ignore errors."""
    line = re.search(r"Error on Line: (\d+)\nOriginal Line: ?\n*(.*)", message)
    reason = message[line.end() if line else 0 :]
    header = f"the header's {len(layout.names)}"
    if "Maximum line size" in reason or "maximum line size" in reason:
        finding = "starts a row of over 2 MB. Look for a quote that is left open"
    elif "unterminated quote" in reason:
        finding = (
            "has a quote that is not closed where its cell ends. Mend it, or set "
            "csv: {escape: '\\'} or {quote: ''}"
        )
    elif not (found := re.search(r"Columns: \d+ Found: (\d+)", reason)):
        finding = f"cannot be read: {reason.strip().splitlines()[0].rstrip('.')}"
    elif int(found[1]) < len(layout.names):
        finding = (
            f"has fewer cells than {header}. Fill such rows up with csv: {{null_padding: true}}, "
            "or leave out last lines with {skipfooter: LINES}"
        )
    else:
        finding = (
            f"has more cells than {header}. Put quotes round cells that hold "
            f"{layout.delimiter!r}, or set csv: {{delimiter: CHARACTER, skip: LINES}}"
        )
    return f"line {int(line[1]):,} ({line[2][:60]!r}) {finding}." if line else f"a line {finding}."


def _call(function: str, options: dict[str, Any]) -> str:
    return f"{function}($path, {', '.join(f'{name} = ${name}' for name in options)})"
