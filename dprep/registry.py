"""Every step and analysis, by the name that job files use."""

import functools
import importlib
import importlib.util
import pkgutil
from importlib.machinery import ModuleSpec
from pathlib import Path

from dprep.errors import JobError, unknown
from dprep.step import Step

_registered: dict[str, type[Step]] = {}


def register[StepType: type[Step]](step: StepType) -> StepType:
    """Make a step known to job files, the command line, saved pipelines and the law tests."""
    _registered[step.step_name()] = step
    return step


def registered() -> dict[str, type[Step]]:
    """All steps, then all analyses, family by family."""
    for family in _families():
        importlib.import_module(family.name)
    return dict(sorted(_registered.items(), key=lambda pair: _family_order(pair[1])))


def find(name: str) -> type[Step]:
    """The step or analysis of this name."""
    # Importing every family would add a third to a small job's time, and searching them does not.
    definition = f"\nclass {name.replace('_', '')}(".encode()
    for family in () if name in _registered else _families():
        if definition in Path(family.origin or "").read_bytes().lower():
            importlib.import_module(family.name)
    if name not in _registered and name not in registered():
        raise JobError(unknown("step", name, _registered))
    return _registered[name]


def _family_order(step: type[Step]) -> tuple[bool, str]:
    return step.__module__.startswith("dprep.analyses"), step.__module__


@functools.cache
def _families() -> list[ModuleSpec]:
    packages = map(importlib.import_module, ("dprep.steps", "dprep.analyses"))
    modules = (*pkgutil.iter_modules(p.__path__, f"{p.__name__}.") for p in packages)
    return [spec for module in modules if (spec := importlib.util.find_spec(module.name))]
