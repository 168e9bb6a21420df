"""The bytes of a file that may be compressed, as its name says."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa

from dprep.errors import Error, counted, listed, reason
from dprep.io.listing import File
from dprep.io.storage import redacted

_CODECS = {".gz": "gzip", ".zst": "zstd", ".bz2": "bz2"}
PACKED = (*_CODECS, ".zip")


@contextmanager
def unpacked(file: File) -> Iterator[Any]:
    """A stream of what the file holds. A zip must hold one file."""
    suffix = PurePosixPath(redacted(f"://{file.path}")).suffix.lower()
    if suffix != ".zip":
        with pa.input_stream(file.open(in_order=True), _CODECS.get(suffix)) as stream:
            yield stream
        return
    try:
        with pa.input_stream(file.open(), None) as raw, zipfile.ZipFile(raw) as archive:
            # macOS adds a folder of its own to every zip.
            names = [n for n in archive.namelist() if n[-1:] != "/" and "__MACOSX/" not in n]
            if len(names) != 1:
                raise Error(f"it holds {counted(len(names), 'file')}: {listed(names)}. Unzip it.")
            with archive.open(names[0]) as stream:
                yield stream
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:  # or has a password
        raise Error(f"cannot unzip it: {reason(error)}. Unzip it yourself.") from error
