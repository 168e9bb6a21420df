"""A first job for a table, from its profile. What could lose something is only suggested."""

import os
import re
import textwrap
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from dprep.analyses.profile import STAND_IN_TEXT
from dprep.data.types import Kind, kind_of, parse_type
from dprep.errors import counted
from dprep.io.inputs import resolve
from dprep.io.listing import is_pattern
from dprep.io.storage import redacted
from dprep.reference import flow
from dprep.report.findings import Row, findings_of

MOST_LEVELS = 20
"""For one-hot columns."""


class Entry(NamedTuple):
    """One step, with the reason for it. With no columns to work on, it is left out."""

    reason: str
    step: str
    parameters: dict[str, Any]
    is_on: bool = True


def starter_job(rows: Sequence[Row], data: str, csv: Any, job: Path, target: str | None) -> str:
    """The text of a job that is to be saved as `job`."""
    ids = [row["column"] for row in rows if "likely id" in _kinds(row) and row["column"] != target]
    others = [row for row in rows if row["column"] not in {*ids, target}]
    size = f"{counted(rows[0]['rows'], 'row')} and {counted(len(rows), 'column')}"
    lines = _comment(
        f"A first job for a table of {size}. As it stands, it drops no row or column, and changes "
        "no value that is there. To turn a step on, take away its #. `dprep steps` lists all."
    )
    source, output = _paths(data, job.resolve().parent)
    if redacted(source) != source:
        lines += _comment("The address holds a credential, so set DPREP_INPUT to it.")
        source = "${DPREP_INPUT}"
    lines += [f"input: {flow({'path': source, 'csv': csv} if csv else source)}"]
    if ids:
        lines += [
            *_comment("Likely ids, which steps take only by name."),
            f"passthrough: {flow(ids)}",
        ]
    if target is not None:
        lines += [f"target: {flow(target)}"]
    lines += ["steps:"]
    label = next((row for row in rows if row["column"] == target), None)
    for entry in _entries(others, {row["column"] for row in rows}, label):
        if entry.parameters.get("columns") != []:
            line = f"  {'' if entry.is_on else '# '}- {entry.step}: {flow(entry.parameters)}"
            lines += [*_comment(entry.reason, "  "), line, ""]
    return "\n".join([*lines, f"output: {flow(output)}", ""])


def _entries(rows: Sequence[Row], taken: set[str], target: Row | None) -> Iterator[Entry]:
    def where(test: Callable[[Row], Any], among: Sequence[Row]) -> dict[str, Any]:
        return {"columns": [row["column"] for row in among if test(row)]}

    def flags(selection: dict[str, Any], usual: str) -> dict[str, Any]:
        suffix = _unused(usual, lambda s: any(name + s in taken for name in selection["columns"]))
        return selection if suffix == usual else selection | {"suffix": suffix}

    varied = [row for row in rows if (row["distinct"] or 0) > 1]
    sound = [row for row in varied if not _kinds(row) & {"stand-ins", "infinite"}]
    # Filling or scaling makes floats, which would round decimals and the largest integers.
    numbers = [
        row
        for row in sound
        if _kind(row) == "numeric" and not row["type"].startswith("decimal")
        if 1e-130 < (row["std"] or 0) < 1e130
        if "int" not in row["type"] or max(-row["min"], row["max"]) < 2**53
    ]
    levels = [row for row in sound if _kind(row) in ("categorical", "boolean")]
    # By default a step takes neither ids nor the target, and they may be all there is.
    profile = {"pictures": True} | ({} if rows else {"columns": sorted(taken)})
    yield Entry("Draws the table as it came, in report.html among the results.", "profile", profile)
    yield Entry(
        "A model cannot learn from rows that have no target.",
        "drop_missing",
        where(lambda row: row["missing"], [target] if target else []),
        False,
    )
    column = _unused("split", taken.__contains__)
    yield Entry(
        "If a model is to be tested, split first: later steps then learn from train alone.",
        "split",
        {"fractions": {"train": 0.8, "test": 0.2}}
        | ({} if column == "split" else {"into": column}),
        target is not None,
    )
    if rules := {r["column"]: _not_stand_in(r) for r in varied if "stand-ins" in _kinds(r)}:
        reason = "Blanks values that may mean missing. Then add their columns to the steps below."
        yield Entry(reason, "check", {"rules": rules, "action": "blank"}, False)
    yield Entry(
        "Empty or constant, so they tell nothing.",
        "drop",
        where(lambda row: _kinds(row) & {"empty", "constant"}, rows),
        False,
    )
    yield Entry(
        "Flags values far beyond the quartiles. Other actions: blank, clip, drop.",
        "outliers_iqr",
        flags(where(lambda row: "outliers" in _kinds(row), numbers), "_outlier") | {"threshold": 3},
    )
    yield Entry(
        "Marks the gaps, so that filling them loses nothing.",
        "flag_missing",
        flags(where(lambda row: row["missing"], varied), "_missing"),
    )
    yield Entry(
        "Fills numbers that are at least half there. impute_em uses the rest of the row too.",
        "impute_median",
        where(_is_fillable, numbers),
    )
    yield Entry(
        "Fills with the commonest value.", "impute_mode", where(_is_fillable, levels), False
    )
    yield Entry("For models that need one scale.", "scale_zscore", where(bool, numbers), False)
    texts = [row for row in levels if _kind(row) == "categorical"]
    yield Entry(
        "Too many levels for a column each, so keeps the commonest. Or try encode_target.",
        "pool_rare",
        where(lambda row: row["distinct"] > MOST_LEVELS, texts) | {"max_levels": MOST_LEVELS},
        False,
    )
    yield Entry("For models that need numbers.", "encode_onehot", where(bool, texts), False)


def _paths(data: str, folder: Path) -> tuple[str, str]:
    """Input and output, from the job's folder. The output is new, and outside the input."""
    path = resolve(data, Path.cwd())
    root = Path(os.path.dirname(re.split(r"[*?[]", path)[0]) if is_pattern(path) else path)
    name = re.sub(r"\W+", "_", Path(redacted(path)).name.partition(".")[0]).strip("_") or "data"
    is_inside = (folder / "out").is_relative_to(root.resolve())
    output = str(root.resolve().parent / f"{name}_prepared" if is_inside else folder / "out" / name)
    output = _unused(output, lambda each: os.path.lexists(each) or os.path.lexists(f"{each}.dprep"))
    is_relative = "://" not in data and not data.startswith(("/", "~", "$"))
    source = os.path.relpath(path, folder) if is_relative else data
    return source, os.path.relpath(output, folder)


def _unused(name: str, is_taken: Callable[[str], bool]) -> str:
    return next(each for n in count(1) if not is_taken(each := name + str(n) * (n > 1)))


def _not_stand_in(row: Row) -> str:
    """As a rule in SQL."""
    name = '"{}"'.format(row["column"].replace('"', '""'))
    if _kind(row) == "numeric":
        return f"{name} NOT IN ({dict(findings_of(row))['stand-ins']})"
    return f"lower(trim({name})) NOT IN {STAND_IN_TEXT}"


def _is_fillable(row: Row) -> bool:
    return bool(0 < row["missing"] <= row["rows"] / 2)


def _kinds(row: Row) -> set[str]:
    return {finding.kind for finding in findings_of(row)}


def _kind(row: Row) -> Kind:
    try:
        return kind_of(parse_type(row["type"]))
    except ValueError:  # a type that steps only carry along
        return "other"


def _comment(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(text, 100, initial_indent=f"{indent}# ", subsequent_indent=f"{indent}# ")
