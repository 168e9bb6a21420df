"""The commands that look at data with no job file."""

import json
import os
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter
lazy import pyarrow as pa

from dprep.cli import display
from dprep.cli.options import PathOrUrl, Running, here, parse_yaml, step_names
from dprep.errors import JobError, unknown, writing
lazy from dprep.cli.analysing import analysed, analysis_named, free_file, is_result, parameter
lazy from dprep.cli.results import print_rows, show_profile, show_result
lazy from dprep.io.storage import Location
lazy from dprep.reference import job_schema
lazy from dprep.report import is_page, profile_page
lazy from dprep.starter import starter_job

Data = Annotated[
    PathOrUrl, Parameter(help="Parquet or CSV: a file, a folder, a quoted pattern or a URL.")
]
Approximate = Annotated[
    bool, Parameter(help="Take one pass, and estimate distinct counts, quartiles and modes.")
]
Scratch = Annotated[
    PathOrUrl | None, Parameter(help="A folder for temporary files, which all workers must reach.")
]
SCHEMA = "dprep.schema.json"


def profile(
    input: Data,
    /,
    *,
    html: Path | None = None,
    approximate: Approximate = False,
    scratch: Scratch = None,
    options: Running | None = None,
) -> None:
    """Describe each column, and say what deserves a look.

    Parameters
    ----------
    html
        Write a report with pictures to this file, which takes one more pass.
    """
    options = options or Running()
    if html:
        free_file(html, options.overwrite, is_page)
    record, table = _profile(input, options, scratch, approximate=approximate, pictures=bool(html))
    if html:
        with writing(html):  # looked at again, since a run may be long
            free_file(html, options.overwrite, is_page).write(profile_page(record, table).encode())
    if options.as_json:
        print_rows([table])
    elif not options.quiet:
        show_profile(table.to_pylist())
        display.say(f"\nReport: {html}" if html else "\nFor pictures, add --html FILE.")


def analyze(
    name: Annotated[str, Parameter(completer=partial(step_names, analyses=True))],
    input: Data,
    /,
    *,
    output: Path | None = None,
    scratch: Scratch = None,
    options: Running | None = None,
    **parameters: str,
) -> None:
    """Run one analysis, such as correlation.

    Parameters
    ----------
    name
        The analysis. `dprep steps` lists them, and `dprep steps NAME` gives the parameters.
    output
        Write the result to this Parquet file.
    parameters
        The analysis's own, as in --by city --q 0.1,0.9 --similarity true. In [] or {}, YAML.
    """
    options, kind = options or Running(), analysis_named(name)
    given = {key.replace("-", "_"): text for key, text in parameters.items()}
    if output:
        if output.resolve().is_relative_to(Path(here(input)).resolve()):
            raise JobError(f"{output} overlaps the input. Write somewhere else.")
        free_file(output, options.overwrite, is_result)
    values = {key: parameter(kind, key, text) for key, text in given.items()}
    with analysed(name, values, input, options, scratch) as result:
        if output:
            result.save(free_file(output, options.overwrite, is_result))
        if options.as_json:
            print_rows(result.pieces())
        elif not options.quiet:
            show_result(result.pieces(), result.source.rows or 0)


def init(
    input: Data,
    job: Path = Path("job.yaml"),
    /,
    *,
    target: str | None = None,
    approximate: Approximate = False,
    scratch: Scratch = None,
    options: Running | None = None,
) -> None:
    """Profile a table, and write a commented job for it that runs as it is.

    Parameters
    ----------
    job
        The file to write. One that exists is never replaced.
    target
        The column to predict. The job then splits the rows before it learns anything.
    """
    options = options or Running()
    if os.path.lexists(job):
        raise JobError(
            f"{job} exists, and init replaces nothing. Give another name after the data."
        )
    rows = _profile(input, options, scratch, approximate=approximate)[1].to_pylist()
    if target not in (None, *(names := [row["column"] for row in rows])):
        raise JobError("--target: " + unknown("column", str(target), names))
    csv = options.csv and parse_yaml(options.csv)
    text = f"# yaml-language-server: $schema={SCHEMA}\n{starter_job(rows, input, csv, job, target)}"
    schema = job.with_name(SCHEMA)
    with writing(job):
        job.parent.mkdir(parents=True, exist_ok=True)
        if not os.path.lexists(schema):
            Location.of(schema).write(json.dumps(job_schema()).encode())
        Location.of(job).create(text.encode())
    if options.as_json:
        display.print_json({"job": str(job), "schema": str(schema)})
    elif not options.quiet:
        display.say(f"Wrote {job}, and {SCHEMA} for editors. Read it, and then: dprep run {job}")


def _profile(
    data: str, options: Running, scratch: str | None, **parameters: bool
) -> tuple[dict[str, Any], pa.Table]:
    with analysed("profile", parameters, data, options, scratch) as result:
        return result.record, pa.concat_tables(result.pieces())


COMMANDS = (profile, analyze, init)
