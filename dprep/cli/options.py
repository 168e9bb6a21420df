"""What several commands take."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter
lazy from ruamel.yaml import YAML
lazy from ruamel.yaml.error import YAMLError

from dprep.errors import JobError
lazy from dprep.io.dialect import Csv
lazy from dprep.job import Job
lazy from dprep.registry import registered
lazy from dprep.step import Analysis

if TYPE_CHECKING:
    PathOrUrl = str
else:  # always text, so that a URL keeps its slashes; Path has shells complete the names of files
    PathOrUrl = str | Path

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


def with_csv(job: Job, text: str | None) -> Job:
    """The job, with the options of --csv over those of its input."""
    if text is None:
        return job
    if not isinstance(given := parse_yaml(text), dict):
        raise JobError(f"""--csv takes a mapping, such as "{{delimiter: ';'}}", not {text!r}.""")
    source = job.settings.input
    options = Csv(**dict(source.csv or Csv()) | {str(key): each for key, each in given.items()})
    settings = job.settings.model_copy(update={"input": source.model_copy(update={"csv": options})})
    return replace(job, settings=settings)


def parse_yaml(text: str) -> Any:
    """An option's value as a job file would have it; the text itself, if that is no YAML."""
    try:
        return YAML(typ="safe", pure=True).load(text)
    except YAMLError:
        return text


def step_names(context: Any = None, analyses: bool = False) -> list[str]:
    """What a shell completes."""
    return [n for n, kind in registered().items() if issubclass(kind, Analysis) or not analyses]


def here(path: str) -> str:
    """A path on the command line starts here, not at the job file."""
    return path if "://" in path else os.path.abspath(os.path.expanduser(path))
