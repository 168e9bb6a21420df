"""Exact data preparation for Parquet tables larger than memory.

Type checkers read `__init__.pyi` in place of this file; `dprep/stub.py` writes it.
"""

import importlib
from typing import Any

from dprep.errors import Error as Error
from dprep.errors import JobError as JobError
from dprep.version import VERSION

__version__ = VERSION
_HOMES = {
    "Pipeline": "pipeline",
    "load": "pipeline",
    "run": "runs",
    "distance_matrix": "functions",
    "Input": "io.inputs",
}


def __getattr__(name: str) -> Any:
    """Everything is imported on first use: steps by class, and analyses also as functions."""
    if name in _HOMES:
        return getattr(importlib.import_module(f"dprep.{_HOMES[name]}"), name)
    if name.startswith("_") or (step := _exported().get(name)) is None:
        raise AttributeError(f"module 'dprep' has no attribute {name!r}")
    if name != step.__name__:
        step = importlib.import_module("dprep.functions").as_function(step)
    globals()[name] = step
    return step


def __dir__() -> list[str]:
    return sorted(["Error", "JobError", *_HOMES, *_exported()])


def _exported() -> dict[str, Any]:
    from dprep.registry import registered
    from dprep.step import Analysis

    steps = registered()
    analyses = {name: step for name, step in steps.items() if issubclass(step, Analysis)}
    return {step.__name__: step for step in steps.values()} | analyses
