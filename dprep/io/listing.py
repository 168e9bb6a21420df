"""From what users write as input to a list of files, in row order."""

import os
import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import unquote

lazy import fsspec

from dprep.errors import Error, InterruptedRunError, JobError
from dprep.io.marks import refuse_unfinished
from dprep.io.storage import as_os_errors, filesystem_of, redacted

NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"
_NOT_DATA = {
    ".crc",
    ".db",
    ".dprep",
    ".html",
    ".ini",
    ".json",
    ".log",
    ".md",
    ".txt",
    ".yaml",
    ".yml",
}


@dataclass(frozen=True)
class File:
    """One input file."""

    path: str
    size: int
    filesystem: Any
    """An fsspec file system, or None for this machine's."""
    folders: Mapping[str, str | None]
    """The keys and values of the Hive folders above it."""
    version: str = ""
    """What changes when it is written again."""

    def open(self, in_order: bool = False) -> Any:
        """What pyarrow reads it through. Reading ahead pays only if it is read `in_order`."""
        if self.filesystem is None:
            return self.path
        options: dict[str, Any] = {} if in_order else {"cache_type": "none"}
        if in_order and "http" in self.filesystem.protocol:
            options["block_size"] = 0  # one request, since not every server gives ranges
        return self.filesystem.open(self.path, size=self.size, **options)


def is_pattern(path: str) -> bool:
    """Whether a path has wildcards, and is not just a file with an odd name."""
    return bool(re.search(r"[*?[]", path)) and not os.path.exists(path)


def list_files(paths: Sequence[str], storage_options: Mapping[str, Any]) -> list[File]:
    """The files under each path in turn, with numbers in their names compared as numbers."""
    found, roots = [], []
    for path in paths:
        try:
            with as_os_errors():
                filesystem, root, infos = _search(path, storage_options)
                remote = None if "file" in filesystem.protocol else filesystem
                if root is not None:
                    refuse_unfinished(infos, remote)
        except (OSError, ValueError) as error:
            kind = (
                InterruptedRunError if isinstance(error, ConnectionError | TimeoutError) else Error
            )
            raise kind(f"cannot list {redacted(path)}: {error}") from error
        if not infos:
            raise JobError(f"there is no Parquet or CSV file at {redacted(path)}.")
        roots.append(os.path.dirname(*infos) if root is None else root)
        ordered = sorted(infos, key=_natural)
        found += [(name, infos[name], remote) for name in ordered]
    top = len(PurePosixPath(posixpath.commonpath([f"/{root}" for root in roots])).parts)
    return [
        File(name, info["size"], system, _folders(name, top), _version(info))
        for name, info, system in found
    ]


def _version(info: Mapping[str, Any]) -> str:
    return str(next((info[key] for key in ("ETag", "etag", "mtime") if key in info), ""))


def _search(path: str, options: Mapping[str, Any]) -> tuple[Any, str | None, dict[str, Any]]:
    """The file system, the folder searched (None for one named file), and each file's details."""
    if "://" in path:
        filesystem, path = filesystem_of(path, options)
    else:
        filesystem, path = fsspec.filesystem("file"), os.path.abspath(path)
    if filesystem.isfile(path):
        return filesystem, None, {path: _info(filesystem, path)}
    root = os.path.dirname(re.split(r"[*?[]", path)[0]) if is_pattern(path) else path
    if not is_pattern(path) and not filesystem.isdir(path):
        return filesystem, root, {}
    if is_pattern(path):
        pending = filesystem.glob(path, detail=True)
    elif "file" in filesystem.protocol:
        pending = {root: {"type": ""}}
    else:  # one request, however many folders there are
        found = filesystem.find(root, detail=True)
        pending = {name: info for name, info in found.items() if not name.endswith("/")}
    infos: dict[str, Any] = {}
    while pending:
        name, info = pending.popitem()
        if not _is_data(PurePosixPath(name).parts[len(PurePosixPath(root).parts) :]):
            continue
        if info["type"] == "file" and not info.get("islink"):
            infos[name] = info
        elif filesystem.isdir(name):  # fsspec's own walk does not follow links
            entries = filesystem.ls(name, detail=True)
            pending |= {each["name"]: each for each in entries if each["name"].rstrip("/") != name}
        else:
            infos[name] = _info(filesystem, name)
    return filesystem, root, infos


def _info(filesystem: Any, path: str) -> Any:
    return filesystem.info(os.path.realpath(path) if "file" in filesystem.protocol else path)


def _is_data(parts: Sequence[str]) -> bool:
    """Anything else must be Parquet or CSV, so that no data is passed over without a word."""
    names = [part for part in parts if "=" not in part or part[0] == "."]
    return not any(n[0] in "._" or PurePosixPath(n).suffix.lower() in _NOT_DATA for n in names)


def _natural(path: str) -> list[Any]:
    pieces = [re.split(r"([0-9]+)", part) for part in path.split("/")]
    return [([int(t) if i % 2 else t for i, t in enumerate(each)], each) for each in pieces]


def _folders(path: str, top: int) -> dict[str, str | None]:
    pairs = (part.partition("=") for part in PurePosixPath("/", path).parts[top:-1])
    return {
        unquote(key): None if value == NULL_FOLDER else unquote(value)
        for key, equals, value in pairs
        if key and equals
    }
