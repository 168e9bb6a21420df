"""What each page is made from. Templates escape every value, and a page may load nothing."""

import base64
import functools
import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
lazy import jinja2

from dprep.data import arrays
from dprep.data.types import Names
from dprep.engine.stage import Stage
from dprep.errors import cell, counted, listed, sized
from dprep.io.storage import redacted
from dprep.learnt import Learnt
from dprep.reference import flow
from dprep.report import charts, findings, text
from dprep.step import Analysis, Step

_START = '<!doctype html>\n<html lang="en" data-written-by="dprep">'
SHOWN_ROWS, SHOWN_COLUMNS, SHOWN_CARDS, SHOWN_BARS = 50, 20, 1000, 5000
_TEMPLATES = Path(__file__).with_name("templates")


def run_page(
    record: Mapping[str, Any], stages: Sequence[Stage], tables: Mapping[str, pa.Table]
) -> str:
    """report.html, from what run.json holds and from the results that are single files."""
    steps = []
    for stage, done in zip(stages, record["steps"], strict=True):
        learnt = None if stage.skipped else stage.learnt
        step = _step(stage.step, stage.scope.columns, learnt) | done
        if not stage.skipped and (name := stage.step.result_name):
            step["file"] = f"{name}.parquet"
            # The results of other steps are whole rows of the data, and a report gets passed on.
            if isinstance(stage.step, Analysis) and name in tables:
                step |= _result(stage, tables[name])
        steps.append(step)
    return _page("run.html", record, steps=steps)


def profile_page(record: Mapping[str, Any], profile: pa.Table) -> str:
    """The page of a run that only profiled its input."""
    return _page("profile.html", record, profile=_profile(profile))


def steps_fragment(steps: Iterable[tuple[Step, Names, Any]]) -> str:
    """Steps and what they learnt, for a notebook, whose own style it takes."""
    return _render("notebook.html", steps=[_step(*each) for each in steps])


def run_fragment(record: Mapping[str, Any]) -> str:
    """The same for what run.json holds."""
    return _render("notebook.html", record=record, steps=record["steps"])


def is_page(path: Path) -> bool:
    """Whether a file is a page that dprep wrote."""
    with path.open("rb") as file:
        return file.read(len(_START)) == _START.encode()


def _step(step: Step, columns: Names, learnt: Any) -> dict[str, Any]:
    given = step.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    for key, value in given.items():
        given[key] = redacted(value) if isinstance(value, str) else value
    view: dict[str, Any] = {
        "step": step.step_name(),
        "columns": columns,
        "parameters": flow(given)[1:-1],
    }
    if not isinstance(learnt, Learnt):
        return view
    with suppress(NotImplementedError):  # which must not cost a step of one's own its run
        view["table"] = _corner(learnt.table(columns))
    return view | {"notes": learnt.notes(columns), "changes": getattr(learnt, "changes", ())}


def _result(stage: Stage, table: pa.Table) -> dict[str, Any]:
    step, names = stage.step, stage.scope.columns
    if step.step_name() == "profile":
        return {"profile": _profile(table)}
    if step.step_name() == "correlation" and not step.key_columns():
        matrix = np.array([arrays.to_floats(arrays.whole(table[name])) for name in names])
        return {"heat": charts.heat(names, matrix)}
    if step.step_name() == "histogram" and not step.key_columns() and len(table) <= SHOWN_BARS:
        return {"histograms": charts.histograms(table.to_pylist())}
    changes = json.loads((table.schema.metadata or {}).get(b"changes", "[]"))
    return {"table": _corner(table), "changes": changes}


def _corner(table: pa.Table) -> dict[str, Any]:
    """The first rows and columns, and the size of the whole."""
    corner = table.select(range(min(table.num_columns, SHOWN_COLUMNS)))[:SHOWN_ROWS]
    return {
        "names": corner.column_names,
        "rows": text.rows_of(corner),
        "height": table.num_rows,
        "width": table.num_columns,
    }


def _profile(table: pa.Table) -> dict[str, Any]:
    rows = [row | {"position": j} for j, row in enumerate(table.to_pylist())]
    compared = {row["column"]: row["correlations"] for row in rows if row.get("correlations")}
    matrix = np.array(list(compared.values()), float)
    return {
        "columns": rows[:SHOWN_CARDS],
        "width": len(rows),
        "rows": rows[0]["rows"],
        "missing": sum(row["missing"] for row in rows) / max(rows[0]["rows"] * len(rows), 1),
        "findings": list(findings.by_kind(rows)),
        "gappy": sorted((row for row in rows if row.get("gaps")), key=lambda row: -row["missing"]),
        "heat": compared and charts.heat(list(compared), matrix),
        "has_pictures": "gaps" in rows[0],
    }


def _page(template: str, record: Mapping[str, Any], **values: Any) -> str:
    """The browser runs only the style and the script that have these very hashes."""
    assets = {kind: (_TEMPLATES / f"page.{kind}").read_text("utf-8") for kind in ("css", "js")}
    hashes = {
        kind: base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
        for kind, source in assets.items()
    }
    path = (record["output"] or {}).get("path") or record["input"]["path"][0]
    title = path.rstrip("/").rpartition("/")[2]
    page = _render(template, record=record, title=title, assets=assets, hashes=hashes, **values)
    return f"{_START}\n{page}\n"


def _render(template: str, **values: Any) -> str:
    page: str = _environment().get_template(template).render(values)
    return page.encode(errors="replace").decode()  # a file's name need not be Unicode


@functools.cache
def _environment() -> Any:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_TEMPLATES),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    formats = cell, counted, listed, sized, text.percent, text.rounded
    shapes = charts.bands, charts.bars, charts.box, charts.descent, findings.findings_of
    environment.filters |= {each.__name__: each for each in (*formats, *shapes)}
    environment.globals["kinds"] = findings.KINDS
    return environment
