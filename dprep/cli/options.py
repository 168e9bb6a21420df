"""What several commands take."""

import os
from dataclasses import dataclass
from typing import Annotated

from cyclopts import Parameter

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
    quiet: bool = False
    """Print errors only."""
    as_json: Json = False


def here(path: str) -> str:
    """A path on the command line starts here, not at the job file."""
    return path if "://" in path else os.path.abspath(os.path.expanduser(path))
