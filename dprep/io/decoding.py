"""A CSV file as plain UTF-8 on this machine's disk.

DuckDB by itself reads no URL, few encodings, no mix of line endings, and no line of spaces.
"""

import codecs
import io
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import TextIO

import pyarrow as pa

from dprep.errors import Error
from dprep.io.dialect import PACKED, Csv
from dprep.io.listing import File
from dprep.io.storage import redacted

ROW_BYTES = 2**21
"""The longest row, which is DuckDB's own default."""
_BLANK = re.compile(r"\n[ \t,;|]+(?=\n)")
_TOTALS = r'(?i)[",;|\t ]*((grand )?totals?|sum):?[" ]*[,;|\t].*'


def decode(file: File, options: Csv, copy: Path) -> None:
    """Write the copy, in which each line keeps its number."""
    packing = PACKED.get(PurePosixPath(redacted(f"://{file.path}")).suffix.lower())
    with io.BufferedReader(pa.input_stream(file.open(in_order=True), packing)) as stream:
        text = io.TextIOWrapper(stream, _encoding(stream.peek(4)[:4], options.encoding))
        with copy.open("w", encoding="utf-8", newline="") as out:
            older = last = ""
            try:
                for piece in _pieces(text, options.quote):
                    out.write(older)
                    older, last = last, piece
            except UnicodeError as error:
                at = getattr(error, "start", 0)
                near = getattr(error, "object", b"")[max(at - 12, 0) : at + 12]
                raise Error(
                    f"it is not {text.encoding} near {repr(near)[1:]}. Name its encoding, as in "
                    "csv: {encoding: cp1252} for Western Windows."
                ) from None
            out.write(_without_footer(older + last, options.skipfooter))


def _encoding(start: bytes, given: str | None) -> str:
    if start.startswith((b"PK\3\4", b"PAR1", b"\x1f\x8b", b"\xd0\xcf\x11\xe0")):
        raise Error("it is not text, but a workbook, an archive or Parquet. Check its name.")
    if start.startswith(codecs.BOM_UTF8):
        return "utf-8-sig"
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if 0 in start and not given:
        raise Error("it has zero bytes. Name its encoding, as in csv: {encoding: utf-16-le}.")
    return given or "utf-8"


def _pieces(text: TextIO, quote: str) -> Iterator[str]:
    """Whole lines. Those of only spaces and delimiters are emptied, unless they are in quotes."""
    quotes = 0
    while piece := text.read(2**18) + text.readline(ROW_BYTES):
        piece, kept, start, seen = "\n" + piece, [], 1, 0
        for blank in _BLANK.finditer(piece):
            quotes += piece.count(quote or "\0", seen, seen := blank.end())
            if quotes % 2 == 0:
                kept.append(piece[start : blank.start() + 1])
                start = blank.end()
        quotes += piece.count(quote or "\0", seen)
        yield "".join([*kept, piece[start:]])


def _without_footer(end: str, lines: int | None) -> str:
    end = end.rstrip("\n\x1a")
    rest, _, last = end.rpartition("\n")
    if lines is None and rest and re.fullmatch(_TOTALS, last):
        raise Error(
            f"its last row ({last[:60]!r}) may hold totals, which would spoil every statistic. "
            "Leave it out with csv: {skipfooter: 1}, or keep it with {skipfooter: 0}."
        )
    end = end if last.strip() else rest
    return end.rsplit("\n", lines or 0)[0].rstrip("\n") + "\n"
