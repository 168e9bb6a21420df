"""Opening one Parquet file."""

import functools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from dprep.errors import Error, InterruptedRunError, reason
from dprep.io.listing import File
from dprep.io.storage import as_os_errors, redacted

_OPTIONS = {"coerce_int96_timestamp_unit": "us", "pre_buffer": False, "buffer_size": 2**16}


@contextmanager
def reading(file: File) -> Iterator[None]:
    """Turn a failure into a refusal that names the file."""
    try:
        with as_os_errors():
            yield
    except (ConnectionError, TimeoutError) as error:
        raise InterruptedRunError(
            f"cannot reach {redacted(file.path)}: {reason(error)}. Nothing was replaced, and "
            "running the job again resumes it."
        ) from error
    except (pa.ArrowException, OSError) as error:
        cause = str(error).strip().splitlines()[0].rstrip(".")
        raise Error(
            f"cannot read {redacted(file.path)} as Parquet: {cause}. "
            "Replace the file, or leave it out of the input."
        ) from error


@contextmanager
def open_file(file: File, **options: Any) -> Iterator[Any]:
    """The file as a `ParquetFile` that streams."""
    # Given a path, pyarrow takes as long to find its file system as to parse a small footer.
    stream = file.open() if file.filesystem else pa.OSFile(file.path)
    with stream, pq.ParquetFile(stream, **_OPTIONS | options) as opened:
        yield opened


def as_now(file: File) -> File:
    """A file on a disk, with its present version."""
    if file.filesystem:
        return file
    with reading(file):
        status = os.stat(file.path)
    return replace(file, size=status.st_size, version=str(status.st_mtime_ns))


def metadata_of(file: File) -> Any:
    """A file of many row groups has a large footer, which its tasks should not each parse."""
    key = file.path, file.size, file.version, file.filesystem
    return _cached_metadata(*key) if file.version else None


@functools.lru_cache(maxsize=2)
def _cached_metadata(path: str, size: int, version: str, filesystem: Any) -> Any:
    with open_file(File(path, size, filesystem, {}, version)) as opened:
        return opened.metadata
