"""Folders that appear whole or not at all, and never take the place of anything else."""

import json
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from itertools import takewhile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from dprep.errors import JobError, writing
from dprep.io.listing import File, is_pattern
from dprep.io.writer import MARK, Written

_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}
"""What file browsers leave in any folder that they show."""


class Staged:
    """A folder that is built beside its destination."""

    def __init__(self, destination: Path) -> None:
        self.destination = destination
        self._root = destination.with_name(f".{destination.name}.{uuid.uuid4().hex[:12]}")
        self.unsorted = self._root / "unsorted"
        """Where tasks write. Only the files that they return are taken from here."""
        self.folder = self._root / "new"
        self._old = self._root / "old"

    def create(self) -> None:
        """Make the empty folder."""
        self.unsorted.mkdir(parents=True)
        self.folder.mkdir()

    def swap(self) -> None:
        """Put the folder in its place, keeping what was there until `remove`."""
        if self.destination.exists():
            shutil.copymode(self.destination, self.folder)
            self.destination.rename(self._old)
        self.folder.rename(self.destination)

    def unswap(self) -> None:
        """Undo as much of `swap` as was done."""
        if not self.folder.exists():
            self.destination.rename(self.folder)
        if self._old.exists():
            self._old.rename(self.destination)

    def remove(self) -> None:
        """Delete all that is not at the destination."""
        shutil.rmtree(self._root, ignore_errors=True)


@contextmanager
def staging(destinations: Sequence[Path]) -> Iterator[list[Staged]]:
    """Folders to fill. On leaving without an error they all replace their destinations."""
    folders = [Staged(destination) for destination in destinations]
    made = {p for d in destinations for p in takewhile(lambda p: not p.exists(), d.parents)}
    swapped: list[Staged] = []
    try:
        for folder in folders:
            with writing(folder.destination):
                folder.create()
        yield folders
        for folder in folders:
            swapped.append(folder)
            with writing(folder.destination):
                folder.swap()
    except BaseException:
        for folder in swapped:
            folder.unswap()  # should this fail, the old folder is not removed below
        for folder in folders:
            folder.remove()
        for parent in sorted(made, reverse=True):
            with suppress(OSError):
                parent.rmdir()
        raise
    for folder in folders:
        folder.remove()


def arrange(files: Sequence[Written], folder: Path) -> None:
    """Move files into a folder, under names that sort in row order."""
    digits = max(5, len(str(len(files))))
    with writing(folder):
        for number, file in enumerate(files):
            (folder / file.folder).mkdir(parents=True, exist_ok=True)
            file.path.rename(folder / file.folder / f"part-{number:0{digits}}.parquet")
        (folder / "_SUCCESS").touch()


def check_free(path: Path, overwrite: bool, foreign: Callable[[Path], Iterator[Path]]) -> None:
    """Refuse a destination that holds anything, unless all of it is dprep's and may go."""
    if not path.exists() or (path.is_dir() and not any(path.iterdir())):
        return
    if stranger := next(foreign(path), None) if path.is_dir() else path:
        raise JobError(
            f"{path} holds {stranger.name}, which dprep did not write, so it is not replaced. "
            "Choose another folder, or remove this one yourself."
        )
    if not overwrite:
        raise JobError(f"{path} exists. Set overwrite: true, or pass --overwrite, to replace it.")


def foreign_to_output(folder: Path) -> Iterator[Path]:
    """The files in an output folder that dprep did not write."""
    for path in sorted(folder.rglob("*")):
        ours = path.name == "_SUCCESS" or (
            re.match(r"part-\d+\.parquet$", path.name) and _marked(path)
        )
        if not (ours or path.name in _LITTER or (path.is_dir() and not path.is_symlink())):
            yield path


def foreign_to_results(folder: Path) -> Iterator[Path]:
    """The files in a results folder that its run.json does not list."""
    try:
        listed = set(json.loads((folder / "run.json").read_bytes())["files"])
    except (OSError, ValueError, KeyError, TypeError):
        listed = set()
    for path in sorted(folder.iterdir()):
        if path.name not in listed | _LITTER:
            yield path
        elif path.is_dir():
            yield from foreign_to_output(path)


def check_apart(destinations: Sequence[Path], inputs: Iterable[str], files: Iterable[File]) -> None:
    """Refuse destinations that overlap each other, or what is read now or on the next run."""
    local = [os.path.abspath(path) for path in inputs if "://" not in path]
    read = {os.path.realpath(path) for path in local if not is_pattern(path)}
    read |= {os.path.realpath(file.path) for file in files if file.filesystem is None}
    for number, destination in enumerate(destinations):
        place = str(destination)
        clashes = [path for path in read if _nested(path, place)]
        clashes += [p for p in local if is_pattern(p) and number == 0 and _matches(p, destination)]
        if clashes:
            raise JobError(f"{place} overlaps the input {min(clashes)}. Write somewhere else.")
        for other in destinations[:number]:
            if _nested(str(other), place):
                raise JobError(f"{other} and {place} overlap. Keep output and results apart.")


def _nested(a: str, b: str) -> bool:
    a, b = a.rstrip(os.sep) + os.sep, b.rstrip(os.sep) + os.sep
    return a.startswith(b) or b.startswith(a)


def _matches(pattern: str, folder: Path) -> bool:
    """Whether a pattern would find files written to this folder."""
    wanted, parts = Path(os.path.realpath(pattern)).parts, (folder / "part-00000.parquet").parts
    if "**" in wanted:
        return fnmatchcase(str(Path(*parts)), str(Path(*wanted)).replace("**/", "*"))
    return len(wanted) <= len(parts) and all(map(fnmatchcase, parts, wanted))


def _marked(path: Path) -> bool:
    try:
        return MARK in (pq.read_metadata(path).metadata or {})
    except (pa.ArrowException, OSError):
        return False
