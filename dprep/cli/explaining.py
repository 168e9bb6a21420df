"""The commands that explain steps and pipelines."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from dprep.cli import display
from dprep.cli.options import Json, step_names
lazy from dprep.fitted import Fitted
lazy from dprep.reference import describe, flow, job_schema, reference_page
lazy from dprep.registry import find, registered


def show(pipeline: Path, /, *, as_json: Json = False) -> None:
    """Print what each step of a fitted pipeline learnt.

    Parameters
    ----------
    pipeline
        A pipeline.json, or the results folder that holds one.
    """
    steps = []
    for step, columns, learnt in Fitted.load(pipeline).steps:
        given = step.model_dump(mode="json", by_alias=True, exclude_defaults=True)
        table = learnt and learnt.table(columns)
        steps.append(
            {
                "step": step.step_name(),
                "parameters": given if as_json else flow(given),
                "learnt": table.to_pylist() if as_json and learnt else table,
                "notes": learnt.notes(columns) if learnt else [],
            }
        )
    (display.print_json if as_json else display.show_learnt)(steps)


def steps(
    name: Annotated[str | None, Parameter(completer=step_names)] = None,
    /,
    *,
    markdown: bool = False,
    as_json: Json = False,
) -> None:
    """List the steps and analyses, or explain one.

    Parameters
    ----------
    name
        The one to explain.
    markdown
        Print the whole reference as Markdown.
    """
    entries = [describe(step) for step in ([find(name)] if name else registered().values())]
    if markdown:
        print(reference_page(), end="")
    elif as_json:
        display.print_json(entries[0] if name else entries)
    elif name:
        display.show_step(entries[0])
    else:
        rows = ([each["name"], each["description"].splitlines()[0]] for each in entries)
        display.table(["name", "does"], rows)


def schema() -> None:
    """Print the JSON Schema of job files, for editors."""
    display.print_json(job_schema())


COMMANDS = (show, steps, schema)
