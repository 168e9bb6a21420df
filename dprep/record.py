"""run.json: what a run read, did and wrote."""

import platform
from typing import Any

import numpy as np
import pyarrow as pa
lazy import dask

from dprep.data.types import HIDDEN
from dprep.engine.execute import Execution
from dprep.engine.stage import Stage
from dprep.errors import listed
from dprep.learnt import Learnt
from dprep.opening import OpenJob
from dprep.report import run_fragment
from dprep.step import Analysis
from dprep.version import VERSION


class Record(dict[str, Any]):
    """What run.json holds: a dict like any other, which a notebook shows as a table of steps."""

    def _repr_html_(self) -> str:
        return run_fragment(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)  # so that whoever is sent one needs no dprep


def record_of(opened: OpenJob, execution: Execution, rows: int | None) -> dict[str, Any]:
    """For a run that has written so many rows."""
    return {
        "format": 1,
        "versions": {
            "dprep": VERSION,
            "python": platform.python_version(),
            **{module.__name__: module.__version__ for module in (dask, np, pa)},
        },
        "ran_on": execution.runner.describe(),
        "input": {
            **opened.inputs[0].public(),
            "files": len(opened.input_files),
            "bytes": sum(file.size for file in opened.input_files),
            "rows": opened.plan.source.rows,
        },
        "tables": {name: table.public() for name, table in opened.tables.items()},
        "output": opened.output and {"path": str(opened.output), "rows": rows},
        "results": str(opened.results),
        "steps": [
            _step_record(stage, execution.counters.get(position))
            for position, stage in enumerate(opened.plan.stages)
        ],
        "passes": execution.passes,
    }


def _step_record(stage: Stage, counter: Any) -> dict[str, Any]:
    """Rows and cells are counted as the output is written, for the steps that it depends on."""
    counter = counter or getattr(stage.prepared, "tally", None)  # a step that made a new table
    counts, columns = dict(counter or {}), stage.scope.columns
    notes = [stage.skipped] if stage.skipped else []
    if isinstance(stage.learnt, Learnt) and not stage.skipped:
        if idle := [columns[j] for j in stage.learnt.unlearnt()]:
            notes.append(f"left as is, with nothing to learn from: {listed(idle)}")
        notes += stage.learnt.notes(columns)
    if stage.confined_to and not stage.skipped and not isinstance(stage.step, Analysis):
        notes.append(f"ran on the part {stage.confined_to!r} alone")
    return {
        "step": stage.step.step_name(),
        "columns": list(columns),
        "added": list(stage.effect.adds),
        "rows_in": counts.pop("rows_in", None),
        "rows_out": counts.pop("rows_out", None),
        "cells_changed": counts.pop("cells_changed", 0 if counter else None),
        "passes": stage.passes,
        "seconds": round(counts.pop("nanoseconds", 0) / 1e9, 4),
        "counts": {name: int(count) for name, count in counts.items() if name[0] != HIDDEN},
        "notes": notes,
    }
