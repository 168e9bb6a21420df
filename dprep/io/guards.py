"""What may be replaced, and what may not."""

import json
import os
import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from dprep.data.types import Names, Types
from dprep.errors import JobError, listed
from dprep.io.listing import File, is_pattern
from dprep.io.marks import SUCCESS, is_ours
from dprep.io.storage import Location, redacted

RECORD = "run.json"
SUBMITTED = "submitted/"
"""The folder in the results that holds the states and logs of submitted jobs. It stays."""
_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}
"""What file browsers leave in any folder that they show."""


def stale_output(folder: Location, overwrite: object) -> list[str]:
    """The files of an output that a run would replace. Refuses unless all of them may go."""
    names = _names(folder)
    _check(folder, names, _foreign(folder, names), overwrite)
    return sorted(names, key=lambda name: name != SUCCESS)


def stale_results(folder: Location, overwrite: object) -> list[str]:
    """The same for results, which are the files that their run.json lists."""
    names = [name for name in _names(folder) if not name.startswith(SUBMITTED)]
    try:
        known = {*json.loads((folder / RECORD).read())["files"], *_LITTER}
    except FileNotFoundError, ValueError, KeyError, TypeError:
        known = _LITTER
    foreign = [name for name in names if name.split("/")[0] not in known]
    foreign += _foreign(folder, [name for name in names if "/" in name])
    _check(folder, names, foreign, overwrite)
    return sorted(names, key=lambda name: (name != RECORD, name != "pipeline.json"))


def check_partitions(
    folder: Location, names: Sequence[str], by: Names, types: Types | None
) -> None:
    """Refuse to put partitions beside others with which they would not read as one table."""
    parts = {posixpath.dirname(name): name for name in names if name.endswith(".parquet")}
    for partition, name in parts.items():
        keys = tuple(unquote(each.partition("=")[0]) for each in PurePosixPath(partition).parts)
        if keys != by and (keys or _footer(folder / name).num_rows):
            raise JobError(
                f"{folder} is partitioned by {listed(keys)}, and the job by {listed(by)}. "
                "Set overwrite: true to replace all of it, or write elsewhere."
            )
    name = max((name for partition, name in parts.items() if partition), default="")
    if name and types:
        with (folder / name).opened("rb") as file:
            old = {each.name: each.type for each in pq.read_schema(file)}
        new = {each.name: each.type for each in _as_read(types) if each.name not in by}
        if differ := [n for n in old | new if old.get(n) != new.get(n)]:
            was, now = (each.get(differ[0], "absent") for each in (old, new))
            raise JobError(
                f"column {differ[0]!r} is {was} in the partitions in {folder}, and would be {now} "
                "in the new ones. Make them agree, or set overwrite: true to replace all of it."
            )


def check_apart(
    destinations: Sequence[Location], inputs: Iterable[str], files: Iterable[File] = ()
) -> None:
    """Refuse destinations that overlap each other, or what is read now or on the next run."""
    paths = [_comparable(path) for path in inputs]
    read = {path for path in paths if not is_pattern(path)}
    read |= {os.path.realpath(file.path) for file in files if file.filesystem is None}
    places = [_comparable(str(each)) for each in destinations]
    for number, place in enumerate(places):
        clashes = [path for path in read if _nested(path, place)]
        clashes += [p for p in paths if is_pattern(p) and number == 0 and _matches(p, place)]
        if clashes:
            raise JobError(f"{place} overlaps the input {min(clashes)}. Write somewhere else.")
        for other in places[:number]:
            if _nested(other, place):
                raise JobError(f"{other} and {place} overlap. Keep output and results apart.")


def _names(folder: Location) -> list[str]:
    if folder.is_file():
        raise JobError(_foreign_message(folder, folder.name))
    return sorted(folder.files())


def _check(folder: Location, names: list[str], foreign: Iterable[str], overwrite: object) -> None:
    if stranger := next(iter(foreign), None):
        raise JobError(_foreign_message(folder, stranger))
    if names and not overwrite:
        raise JobError(f"{folder} exists. Set overwrite: true, or pass --overwrite, to replace it.")


def _foreign_message(folder: Location, name: str) -> str:
    return (
        f"{folder} holds {name}, which dprep did not write, so it is not replaced. "
        "Choose another folder, or remove this one yourself."
    )


def _foreign(folder: Location, names: Sequence[str]) -> Iterator[str]:
    names = [name for name in names if posixpath.basename(name) not in {SUCCESS, *_LITTER}]
    with ThreadPoolExecutor(16) as pool:  # a remote footer is mostly waiting
        marked = (pool.map if folder.filesystem else map)(is_ours, (folder / n for n in names))
        yield from [name for name, ours in zip(names, marked, strict=True) if not ours]


def _footer(file: Location) -> pq.FileMetaData:
    with file.opened("rb") as stream:
        return pq.read_metadata(stream)


def _as_read(types: Types) -> pa.Schema:
    """Parquet gives some types back as others, such as seconds as milliseconds."""
    pq.write_metadata(pa.schema(types), sink := pa.BufferOutputStream())
    return pq.read_schema(pa.BufferReader(sink.getvalue()))


def _comparable(path: str) -> str:
    if "://" not in path:
        return os.path.realpath(path)
    return re.sub(r"^s3a:", "s3:", redacted(path))


def _nested(a: str, b: str) -> bool:
    a, b = a.rstrip("/") + "/", b.rstrip("/") + "/"
    return a.startswith(b) or b.startswith(a)


def _matches(pattern: str, folder: str) -> bool:
    """Whether a pattern would find files written to this folder."""
    file = f"{folder}/part-00000.parquet"
    if "**" in pattern.split("/"):
        return fnmatchcase(file, pattern.replace("**/", "*"))
    wanted, parts = PurePosixPath(pattern).parts, PurePosixPath(file).parts
    return len(wanted) <= len(parts) and all(map(fnmatchcase, parts, wanted, strict=False))
