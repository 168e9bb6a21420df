"""What several commands take."""

import os
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from dprep.errors import JobError

if TYPE_CHECKING:
    from dprep.job import Job

CsvOptions = Annotated[
    str | None,
    Parameter(name="--csv", help="""How CSV input is written, as in "{decimal_separator: ','}"."""),
]
Json = Annotated[bool, Parameter(name="--json", help="Print JSON, for scripts.")]
Memory = Annotated[
    str | None, Parameter(name="--memory", help="The most that one process may take, as in 1GB.")
]


@Parameter(name="*")
@dataclass(frozen=True)
class Running:
    """Options of the commands that run a job."""

    overwrite: bool = False
    """Replace output and results that dprep wrote."""
    workers: int | None = None
    """Start a local cluster of this many processes, instead of using threads."""
    scheduler: str | None = None
    """The address of a Dask scheduler to run on."""
    memory: Memory = None
    csv: CsvOptions = None
    quiet: bool = False
    """Print errors only."""
    as_json: Json = False


def with_csv(job: "Job", text: str | None) -> "Job":
    """The job, with the options of --csv over those of its input."""
    if text is None:
        return job
    from ruamel.yaml import YAML, YAMLError

    from dprep.io.dialect import Csv

    try:
        given = YAML(typ="safe", pure=True).load(text)
    except YAMLError:
        given = None
    if not isinstance(given, dict):
        raise JobError(f"""--csv takes a mapping, such as "{{delimiter: ';'}}", not {text!r}.""")
    source = job.settings.input
    options = Csv(**dict(source.csv or Csv()) | {str(key): each for key, each in given.items()})
    settings = job.settings.model_copy(update={"input": source.model_copy(update={"csv": options})})
    return replace(job, settings=settings)


def here(path: str) -> str:
    """A path on the command line starts here, not at the job file."""
    return path if "://" in path else os.path.abspath(os.path.expanduser(path))
