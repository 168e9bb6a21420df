"""What the command line prints. Names and values from the data stay text."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

lazy from rich import box, progress
lazy from rich.console import Console
lazy from rich.table import Table
lazy from rich.text import Text

from dprep.errors import cell, counted, listed, sized

SHOWN_ROWS = 40


def printable(text: object) -> str:
    """Text with no character that a terminal would obey."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", lambda match: repr(match[0])[1:-1], str(text))


def say(text: object = "") -> None:
    """Print one line of results."""
    print(printable(text))


def print_json(value: Any) -> None:
    """Print results for scripts."""
    print(json.dumps(value, indent=2, default=str))


def table(headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print rows in columns, with numbers to the right."""
    rows = list(rows)
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for j, header in enumerate(headers):
        numbers = any(type(row[j]) in (int, float) for row in rows)
        grid.add_column(
            Text(printable(header)), justify="right" if numbers else "left", overflow="fold"
        )
    for row in rows:
        grid.add_row(*(Text(printable(cell(value))) for value in row))
    Console(width=None if sys.stdout.isatty() else 160).print(grid)


@contextmanager
def progress_bars(quiet: bool) -> Iterator[Callable[[str, int], Callable[[], None]]]:
    """A bar for each pass, on stderr, if that is a terminal."""
    if quiet or not sys.stderr.isatty():
        yield lambda title, parts: lambda: None
        return
    columns = progress.TextColumn("{task.description}", markup=False), progress.BarColumn()
    counts = progress.MofNCompleteColumn(), progress.TimeElapsedColumn()
    with progress.Progress(*columns, *counts, console=Console(stderr=True)) as bars:

        def start(title: str, parts: int) -> Callable[[], None]:
            task = bars.add_task(title, total=parts)
            return lambda: bars.advance(task)

        yield start


def show_run(record: Mapping[str, Any]) -> None:
    """What each step did."""
    rows = []
    for step in record["steps"]:
        notes = [f"added {listed(step['added'], 3)}"] if step["added"] else []
        notes += [*step["notes"], *(f"{name}: {count:,}" for name, count in step["counts"].items())]
        counts = (step[key] for key in ("rows_in", "rows_out", "cells_changed"))
        passes = ", ".join(map(str, step["passes"][:3])) + "..." * (len(step["passes"]) > 3)
        rows.append([step["step"], len(step["columns"]) or None, *counts, passes, "; ".join(notes)])
    if rows:
        table(["step", "columns", "rows in", "rows out", "cells changed", "passes", "notes"], rows)
        say()
    passes, output = counted(len(record["passes"]), "pass"), record["output"]
    say(
        f"Read {counted(record['input']['rows'], 'row')} in {passes}, in {record['seconds']:.1f} s."
    )
    if output:
        say(f"Output:  {output['path']} ({counted(output['rows'], 'row')})")
    say(f"Results: {record['results']} ({', '.join(record['files'])})")


def show_plan(plan: Mapping[str, Any]) -> None:
    """The passes that a job would take."""
    sizes = (counted(plan[f"{noun}s"], noun) for noun in ("row", "column", "file", "block"))
    say("Input: " + ", ".join(sizes) + ".\n")
    rows = (
        [number, ", ".join(each["for"]), each["table"] or "input", listed(each["columns"], 20)]
        for number, each in enumerate(plan["passes"], 1)
    )
    table(["pass", "for", "reads", "columns"], rows)
    if plan["unplanned"]:
        say(f"\nPlanned once earlier steps have named their columns: {listed(plan['unplanned'])}.")
    threads = counted(plan["threads"], "thread")
    bound = f" The bound is {sized(plan['bound'])}." if plan["bound"] else ""
    peak = f"about {sized(plan['memory'])} on {threads}"
    say(f"\nMemory: {peak}, plus what is learnt per group.{bound}")


def show_learnt(steps: Sequence[Mapping[str, Any]]) -> None:
    """What each step learnt; `learnt` is an Arrow table or None."""
    for number, step in enumerate(steps, 1):
        say(f"{number}. {step['step']}: {step['parameters']}")
        if (learnt := step["learnt"]) is not None:
            table(
                learnt.column_names, (list(row.values()) for row in learnt[:SHOWN_ROWS].to_pylist())
            )
            if len(learnt) > SHOWN_ROWS:
                say(f"... and {counted(len(learnt) - SHOWN_ROWS, 'more row')}; --json gives all.")
        for note in step["notes"]:
            say(note)
        say()


def show_step(step: Mapping[str, Any]) -> None:
    """One entry of the reference."""
    say(f"{step['name']} (dprep.{step['class']})\n\n{step['description']}\n")
    table(["parameter", "default", "meaning"], (list(each.values()) for each in step["parameters"]))
    say("\n" + "\n".join(step["examples"]))
