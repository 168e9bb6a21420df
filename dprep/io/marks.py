"""How dprep knows its own files, and whether a table of them is whole."""

import posixpath
import re
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from dprep.errors import Error
from dprep.io.storage import InStore, Location, OnDisk

MARK = b"dprep"
"""The key in a footer that tells that dprep wrote the file."""
SUCCESS = "_SUCCESS"
WORK = ".dprep-work"
"""How the name of a destination's work folder ends."""
_PART = re.compile(r"part-\d{5,}\.parquet")


def is_ours(file: Location) -> bool:
    """Whether this is a part of a table that dprep wrote, under the name that it gave."""
    try:
        if not _PART.fullmatch(file.name):
            return False
        with file.opened("rb") as stream:
            return MARK in (pq.read_metadata(stream).metadata or {})
    except ConnectionError, TimeoutError:
        raise
    except pa.ArrowException, OSError:
        return False


def refuse_unfinished(paths: Iterable[str], filesystem: Any) -> None:
    """Refuse the files that a folder or a pattern gave, if dprep has not finished their table."""
    parts = (path for path in paths if _PART.fullmatch(posixpath.basename(path)) or WORK in path)
    for table, path in {re.sub(r"(/[^/=]+=[^/]*)*/[^/]*$", "", p): p for p in parts}.items():
        file = InStore(path, filesystem) if filesystem else OnDisk(path)
        folder = file.parent
        while len(folder.path) > len(table) and not (folder / SUCCESS).exists():
            folder = folder.parent  # an output may itself be named like a partition
        if f"{WORK}/" in path or (not (folder / SUCCESS).exists() and is_ours(file)):
            raise Error(
                f"{folder} is unfinished output of dprep: it has no {SUCCESS}. Let the job that "
                f"writes it end, or run that again. If you copied it, copy {SUCCESS} too."
            )
