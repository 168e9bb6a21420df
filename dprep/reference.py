"""What the steps' own declarations tell: the job schema, the help and the reference page."""

import html
import inspect
import json
import re
import sys
from itertools import groupby
from typing import Any, Literal, get_args, get_origin

from pydantic.json_schema import models_json_schema

from dprep.job import Settings
from dprep.registry import registered
from dprep.step import Analysis, Step


def job_schema() -> dict[str, Any]:
    """A JSON Schema of job files, for editors."""
    steps = registered()
    models: Any = [(model, "validation") for model in (Settings, *steps.values())]
    references, shared = models_json_schema(models)
    schema: dict[str, Any] = shared["$defs"].pop("Settings")
    named = {
        name: {"anyOf": [references[step, "validation"], {"type": "null"}]}
        for name, step in steps.items()
    }
    one = {"properties": named, "additionalProperties": False, "minProperties": 1}
    entry = {"anyOf": [{"type": "object", **one, "maxProperties": 1}, {"enum": list(steps)}]}
    schema["properties"]["steps"] = {"type": "array", "items": entry}
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "dprep job"}
    return schema | head | shared


def describe(step: type[Step]) -> dict[str, Any]:
    """One step: what it does, its parameters, and examples."""
    common = list(Step.model_fields)
    fields = sorted(step.model_fields.items(), key=lambda pair: pair[0] in common)
    parameters = [
        {
            "name": name,
            "default": "required" if field.is_required() else flow(field.default),
            "description": " ".join([field.description or "", *_choices(field.annotation)]),
        }
        for name, field in fields
    ]
    return {
        "name": step.step_name(),
        "class": step.__name__,
        "family": str(sys.modules[step.__module__].__doc__).splitlines()[0].rstrip("."),
        "analysis": issubclass(step, Analysis),
        "description": inspect.cleandoc(step.__doc__ or ""),
        "parameters": parameters,
        "examples": [f"- {step.step_name()}: {flow(example)}" for example in step.examples],
    }


def flow(value: Any) -> str:
    """A value as one would write it on one line of YAML."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{flow(key)}: {flow(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(flow, value)) + "]"
    if isinstance(value, str) and re.fullmatch(r"(?i)(?!(true|false|null)$)[a-z_]\w*", value):
        return value
    text = json.dumps(value, ensure_ascii=False)  # YAML has no surrogate pairs
    return "".join(each if each.isprintable() else f"\\U{ord(each):08x}" for each in text)


def reference_page() -> str:
    """docs/reference.md."""
    lines = [
        "# Steps and analyses",
        "",
        "`dprep steps --markdown` writes this page from the code, and `dprep steps NAME` shows one "
        "entry. Every step also takes `on_new` and `learn_from`; those and `columns` are explained "
        "under [job files](jobs.md).",
    ]
    for family, steps in groupby(map(describe, registered().values()), lambda each: each["family"]):
        lines += ["", f"## {family}"]
        for step in steps:
            call = f"`dprep.{step['name']}(data)`, " if step["analysis"] else ""
            lines += ["", f"### {step['name']}", "", step["description"], ""]
            lines += [f"In Python: {call}`dprep.{step['class']}`.", ""]
            lines += ["| Parameter | Default | Meaning |", "|---|---|---|"]
            lines += [
                f"| `{each['name']}` | `{each['default']}` | {_inline(each['description'])} |"
                for each in step["parameters"]
                if each["name"] not in Step.model_fields
            ]
            lines += ["", "```yaml", *step["examples"], "```"]
    return "\n".join(lines) + "\n"


def _inline(text: str) -> str:
    return html.escape(text, quote=False)


def _choices(hint: Any) -> list[str]:
    if get_origin(hint) is Literal:
        return [f"One of: {', '.join(map(str, get_args(hint)))}."]
    return []
