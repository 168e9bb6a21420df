"""Profiles and other results on the terminal."""

import shutil
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa
from pydantic_core import to_json

from dprep.cli.display import SHOWN_ROWS, say, table
from dprep.errors import counted, listed
from dprep.report.findings import Row, by_kind
from dprep.report.text import rows_of


def print_rows(pieces: Iterable[pa.Table]) -> None:
    """Print a JSON list of any length, a row to a line. JSON has no infinity, so that is text."""
    before = "["
    for batch in (*piece.to_batches(10_000) for piece in pieces):
        for row in rows_of(batch):
            named = dict(zip(batch.column_names, row, strict=True))
            line = to_json(named, inf_nan_mode="strings", ensure_ascii=True, bytes_mode="base64")
            print(before, line.decode())
            before = ","
    print("[]" if before == "[" else "]")


def show_result(pieces: Iterable[pa.Table], rows: int) -> None:
    """As much of a table as a screen holds."""
    seen = []
    for piece in pieces:
        seen.append(piece[:SHOWN_ROWS])
        if sum(map(len, seen)) >= SHOWN_ROWS:
            break
    start = pa.concat_tables(seen)[:SHOWN_ROWS]
    room = max((shutil.get_terminal_size().columns if sys.stdout.isatty() else 160) // 11, 2)
    table(start.column_names[:room], (row[:room] for row in rows_of(start)))
    if rows > SHOWN_ROWS or start.num_columns > room:
        size = f"{counted(rows, 'row')} and {counted(start.num_columns, 'column')}"
        say(f"\nThe start of {size}; --json or --output gives all.")


def show_profile(rows: Sequence[Row]) -> None:
    """The columns with numbers, the others, and last, where they stay in view, the findings."""
    numbers = [row for row in rows if row["min"] is not None]
    others = [row for row in rows if row["min"] is None]
    for some, keys in (
        (numbers, ("min", "median", "max", "mean", "std")),
        (others, ("least", "greatest", "mode")),
    ):
        if some:
            headers = "column", "type", "missing", "distinct", *keys
            table(headers, ([_brief(key, row[key]) for key in headers] for row in some))
            say()
    say(f"{counted(rows[0]['rows'], 'row')}, {counted(len(rows), 'column')}.")
    for kind, found in by_kind(rows):
        named = (
            f"{row['column']} ({detail})" if detail else row["column"] for row, detail in found
        )
        say(f"{kind.capitalize()}: {listed(named, 8)}".replace("\n", r"\n"))


def _brief(key: str, value: Any) -> Any:
    """Short enough for 80 characters to hold a row. A time keeps its seconds."""
    if key == "type":
        return value.partition("[")[0].partition("<")[0]
    if isinstance(value, float) and abs(value) < 1000:
        return float(f"{value:.4g}")
    if key != "column" and isinstance(value, str) and len(value) > 20:
        return f"{value[:19]}…"
    return value
