"""Where passes leave what later passes need, so that it does not pile up in memory."""

import array
import atexit
import hashlib
import io
import os
import pickle
import re
import tempfile
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
lazy import psutil

from dprep.data.types import Ints
from dprep.errors import Error, writing
from dprep.io.lock import machine
from dprep.io.storage import Location
from dprep.movement import Kept, Stored

INLINE_BYTES = 2 * 2**10
"""Smaller values travel in the graph."""
_ALIGN = 64


@dataclass(frozen=True)
class Filed:
    """A value in a file."""

    file: Location
    start: int
    stop: int

    def load(self) -> Any:
        return load_all([self])[0]


@dataclass(frozen=True)
class Shelf:
    """Several values in one file."""

    file: Location
    edges: Ints

    def __getitem__(self, number: int) -> Stored:
        return Filed(self.file, int(self.edges[number]), int(self.edges[number + 1]))


def load_all(stored: Sequence[Stored]) -> list[Any]:
    """Many values, which an object store is asked for all at once."""
    ranges = [(each.file, each.start, each.stop) for each in stored if isinstance(each, Filed)]
    try:
        views = iter(ranges[0][0].views(ranges) if ranges else ())
    except FileNotFoundError:
        raise _out_of_reach(ranges[0][0]) from None
    return [
        unpickled(next(views), each.file) if isinstance(each, Filed) else each.load()
        for each in stored
    ]


def keep(values: Sequence[Any]) -> Any:
    """What `Scratch.put` does, for data that is in memory anyway."""
    return [Kept(value) for value in values]


class Scratch:
    """A folder of one run's own, inside `parent` or else among the temporary files.

    Unless it is `resumable`, it is of no use once its process has ended. Its name then tells which
    that is, so that a later one can delete what a killed one left.
    """

    def __init__(self, parent: Location | None, resumable: bool = False) -> None:
        self.parent, self.name, self.created = parent, "", False
        self._resumable, self._is_needed = resumable, False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        if not self._is_needed:
            self.remove()

    @property
    def folder(self) -> Location:
        if not self.name:
            owner = "" if self._resumable else f"-{_machine_code()}-{os.getpid()}"
            self.name = f".dprep-{uuid.uuid4().hex[:12]}{owner}"
        return (self.parent or Location.of(tempfile.gettempdir())) / self.name

    @property
    def passes(self) -> Location:
        """For the files that only a run of the same job on the same input can use."""
        return self.folder / "passes"

    def create(self) -> None:
        """Make the folder. Only the driver does, so that a worker that cannot see it finds out."""
        if not self.created:
            self.created, mode = True, 0o777 if self.parent else 0o700
            self.parent = self.folder.parent  # workers may have other temporary folders
            with writing(self.folder):
                self.folder.make_folder(mode)
                self.passes.make_folder()
            if not self._resumable:
                _remove_abandoned(self.parent)

    def remove(self) -> None:
        """Delete the folder and all in it."""
        if self.created:
            self.folder.remove()

    def remove_at_exit(self) -> None:
        """For a lazy result, which may be computed at any time."""
        if self.created:
            atexit.register(self.folder.remove)
            self._is_needed = True

    def file(self, name: str) -> Location:
        """A place for the driver to write a file of its own."""
        self.create()
        return self.folder / name

    def put(self, values: Sequence[Any]) -> Any:
        """Set values aside, to be loaded by position. Each call writes a file of its own."""
        file = self.passes / uuid.uuid4().hex
        values = [pickled(value, file) for value in values]
        sizes = [sum(piece.nbytes for piece in pieces) for pieces in values]
        if sum(sizes) <= INLINE_BYTES + 2 * _ALIGN * len(values):
            return keep([unpickled(memoryview(b"".join(pieces)), file) for pieces in values])
        store(file, [*pieces for pieces in values])
        return Shelf(file, np.cumsum([0, *sizes]))


def _machine_code() -> str:
    return hashlib.sha256(machine().encode()).hexdigest()[:12]


def _remove_abandoned(parent: Location) -> None:
    name = re.compile(rf"\.dprep-[0-9a-f]{{12}}-{_machine_code()}-(\d{{1,9}})")
    with suppress(OSError):  # not everyone may list a shared folder
        for each in parent.children():
            if (owner := name.fullmatch(each.name)) and not psutil.pid_exists(int(owner[1])):
                with suppress(OSError):  # it is another user's
                    each.remove()


def store(file: Location, pieces: Sequence[memoryview]) -> None:
    """Write a file in scratch."""
    with writing(f"scratch, in {file.parent}"):
        try:
            with file.created() as stream:
                for piece in pieces:
                    stream.write(piece)
        except FileNotFoundError:
            raise _out_of_reach(file) from None


def pickled(value: Any, file: Location) -> list[memoryview]:
    """The bytes of a value that is bound for this file. Its arrays are aligned, and not copied."""
    buffers: list[pickle.PickleBuffer] = []
    kind = _PicklerForStores if file.filesystem else pickle.Pickler
    kind(skeleton := io.BytesIO(), 5, buffer_callback=buffers.append).dump(value)
    pieces, spans, at = [], [], 0
    for piece in (memoryview(skeleton.getvalue()), *(buffer.raw() for buffer in buffers)):
        pieces += [piece, memoryview(bytes(-piece.nbytes % _ALIGN))]
        spans += [at, at + piece.nbytes]
        at = spans[-1] + pieces[-1].nbytes
    padding = [0] * (-(len(spans) + 1) % (_ALIGN // 8))
    return [*pieces, memoryview(array.array("q", [*padding, *spans, len(buffers) + 1])).cast("B")]


def unpickled(view: memoryview, file: Location) -> Any:
    """The inverse of `pickled`. The arrays are views."""
    count = view[-8:].cast("q")[0]
    ends = view[-8 - 16 * count : -8].cast("q")
    spans = zip(ends[::2], ends[1::2], strict=True)
    skeleton, *buffers = (view[start:stop] for start, stop in spans)
    unpickler = _Unpickler(io.BytesIO(skeleton), buffers=buffers)
    unpickler.beside = file
    return unpickler.load()


class _PicklerForStores(pickle.Pickler):
    """Leaves out the file system of a value that refers to another, since it holds credentials."""

    def persistent_id(self, value: Any) -> str | None:
        return value.path if isinstance(value, Location) else None


class _Unpickler(pickle.Unpickler):
    beside: Location

    def persistent_load(self, path: str) -> Location:
        return replace(self.beside, path=path)


def _out_of_reach(file: Location) -> Error:
    return Error(f"a worker cannot reach {file}. Set scratch to a folder that all workers share.")
