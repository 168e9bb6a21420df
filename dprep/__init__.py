"""Exact data preparation for Parquet tables larger than memory.

Type checkers read `__init__.pyi` in place of this file; `dprep/stub.py` writes it.
"""

from typing import Any

from dprep.errors import Error as Error
from dprep.errors import JobError as JobError
from dprep.version import VERSION
lazy from dprep.functions import as_function as _as_function
lazy from dprep.functions import distance_matrix as distance_matrix
lazy from dprep.io.inputs import Input as Input
lazy from dprep.pipeline import Pipeline as Pipeline
lazy from dprep.pipeline import load as load
lazy from dprep.registry import registered as _registered
lazy from dprep.runs import run as run
lazy from dprep.step import Analysis as _Analysis

__version__ = VERSION


def __getattr__(name: str) -> Any:
    """Steps by class, and analyses also as functions."""
    if name.startswith("_") or (step := _exported().get(name)) is None:
        raise AttributeError(f"module 'dprep' has no attribute {name!r}")
    globals()[name] = found = step if name == step.__name__ else _as_function(step)
    return found


def __dir__() -> list[str]:
    own = "Error", "Input", "JobError", "Pipeline", "distance_matrix", "load", "run"
    return sorted([*own, *_exported()])


def _exported() -> dict[str, Any]:
    steps = _registered()
    analyses = {name: step for name, step in steps.items() if issubclass(step, _Analysis)}
    return {step.__name__: step for step in steps.values()} | analyses
