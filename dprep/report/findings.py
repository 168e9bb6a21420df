"""What deserves a look in a profile, sorted by kind."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from dprep.report.text import percent

Row = Mapping[str, Any]
KINDS = {
    "missing": "Columns with gaps.",
    "empty": "No value at all.",
    "infinite": "Most steps refuse these.",
    "stand-ins": "Values that may mean missing.",
    "outliers": "Over 3 IQRs beyond the quartiles.",
    "constant": "One value in every row that has any.",
    "redundant": "Nearly the same as an earlier column.",
    "likely id": "No value comes twice.",
    "spellings": "Values that differ only in case or spaces.",
    "skewed": "The mean is far from the median.",
}


class Finding(NamedTuple):
    """One thing about one column."""

    kind: str
    detail: str


def findings_of(row: Row) -> list[Finding]:
    """Those that the profile names, and those that its counts tell."""
    found = []
    if 0 < row["missing"] < row["rows"]:
        found.append(Finding("missing", percent(row["missing"] / row["rows"])))
    if row["infinite"]:
        found.append(Finding("infinite", f"{row['infinite']:,}"))
    # Values are quoted, and may hold semicolons of their own.
    for text in re.findall(r"""(?:'(?:\\.|[^'])*'|"(?:\\.|[^"])*"|[^;])+""", row["findings"]):
        kind = next(kind for kind in KINDS if text.lstrip().startswith(kind))
        found.append(Finding(kind, text.lstrip().removeprefix(kind).lstrip(": ")))
    return found


def by_kind(rows: Sequence[Row]) -> Iterator[tuple[str, list[tuple[Row, str]]]]:
    """Each kind that was found, with its columns; the gaps from the most to the fewest."""
    found = [(kind, row, detail) for row in rows for kind, detail in findings_of(row)]
    for wanted in KINDS:
        if own := [(row, detail) for kind, row, detail in found if kind == wanted]:
            yield wanted, sorted(own, key=lambda pair: -pair[0]["missing"] * (wanted == "missing"))
