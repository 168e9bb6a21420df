"""Every step and analysis, by the name that job files use."""

import functools
import importlib
import pkgutil
from typing import TypeVar

from dprep.errors import JobError, unknown
from dprep.step import Step

StepType = TypeVar("StepType", bound=type[Step])
_registered: dict[str, type[Step]] = {}


def register(step: StepType) -> StepType:
    """Make a step known to job files, the command line, saved pipelines and the law tests."""
    _registered[step.step_name()] = step
    return step


def registered() -> dict[str, type[Step]]:
    """All steps, then all analyses, family by family."""
    _load_families()
    order = sorted(_registered.items(), key=lambda pair: _family_order(pair[1]))
    return dict(order)


def find(name: str) -> type[Step]:
    """The step or analysis of this name."""
    _load_families()
    if name not in _registered:
        raise JobError(unknown("step", name, _registered))
    return _registered[name]


def _family_order(step: type[Step]) -> tuple[bool, str]:
    return step.__module__.startswith("dprep.analyses"), step.__module__


@functools.cache
def _load_families() -> None:
    for package in ("dprep.steps", "dprep.analyses"):
        for module in pkgutil.iter_modules(importlib.import_module(package).__path__):
            importlib.import_module(f"{package}.{module.name}")
