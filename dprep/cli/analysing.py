"""An analysis with no job file: its parameters, its run, and the file that it may leave."""

import os
import re
import tempfile
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from dprep.cli.options import Running, here, parse_yaml, step_names
from dprep.cli.running import carry_out
from dprep.data.source import Source
from dprep.errors import Error, JobError, unknown, writing
from dprep.io.inputs import Input
from dprep.io.scratch import Scratch
from dprep.io.storage import Location
from dprep.registry import find
from dprep.step import Analysis

_MARK = b"dprep analyze"


@dataclass(frozen=True)
class Result:
    """What run.json would hold, and a table that may not fit in memory."""

    record: dict[str, Any]
    source: Source

    def pieces(self) -> Iterator[pa.Table]:
        """The table, a block at a time."""
        for part in self.source.parts:
            yield from (b.table(self.source.types) for b in part.read(tuple(self.source.types)))

    def save(self, file: Location) -> None:
        """Write one Parquet file, whole or not at all."""
        schema = pa.schema(self.source.types, {_MARK: b""})
        with writing(file), file.created() as stream, pq.ParquetWriter(stream, schema) as writer:
            for piece in self.pieces():
                writer.write_table(piece)


def analysis_named(name: str) -> type[Analysis]:
    """The analysis of this name, or a refusal that offers the nearest."""
    with suppress(JobError):
        if issubclass(kind := find(name), Analysis):
            return kind
    raise JobError(unknown("analysis", name, step_names(analyses=True)))


def parameter(kind: type[Analysis], name: str, text: str) -> Any:
    """A value from the command line. It stays text, so that 007 and 1.50 can name columns."""
    if text.startswith(("[", "{")):
        return parse_yaml(text)
    takes_list = name in kind.model_fields and "tuple[" in str(kind.model_fields[name].annotation)
    return text.split(",") if takes_list else text


@contextmanager
def analysed(
    name: str, parameters: Mapping[str, Any], data: str, options: Running, scratch: str | None
) -> Iterator[Result]:
    """Run a job of one analysis, whose results last until the block ends."""
    path = f"{here(scratch or tempfile.gettempdir()).rstrip('/')}/dprep-{uuid.uuid4().hex[:12]}"
    job = {"input": data, "steps": [{name: {**parameters, "name": "result"}}], "scratch": path}
    folder = Location.of(path)
    try:
        with writing(folder):
            folder.make_folder(0o700)
        try:
            record = carry_out(job | {"results": f"{path}/results", "report": False}, options)
        except Error as error:  # the user wrote no job, so it has no places to name
            raise type(error)(re.sub(r"(?m)^(job|step 1): ", "", str(error))) from None
        source, _ = Input(path=(f"{path}/results/result.parquet",)).open(Scratch(folder))
        yield Result(record, source)
    finally:
        folder.remove()


def free_file(path: Path, overwrite: bool, is_ours: Callable[[Path], bool]) -> Location:
    """Where to write, unless something is there that is to stay."""
    if not path.absolute().parent.is_dir():
        raise JobError(f"there is no folder {path.parent}. Make it first.")
    if os.path.lexists(path):
        if not (path.is_file() and os.access(path, os.R_OK) and is_ours(path)):
            raise JobError(f"this command did not write {path}, so it stays. Choose another name.")
        if not overwrite:
            raise JobError(f"{path} exists. Pass --overwrite to replace it.")
    return Location.of(path)


def is_result(path: Path) -> bool:
    """Whether `Result.save` wrote the file."""
    try:
        return _MARK in (pq.read_metadata(path).metadata or {})
    except pa.ArrowException, OSError:
        return False
