"""Where passes leave what later passes need, so that it does not pile up in memory."""

import pickle
import shutil
import tempfile
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dprep.data.types import Ints
from dprep.errors import Error, writing
from dprep.movement import Kept, Stored

INLINE_BYTES = 2 * 2**10
"""Smaller values travel in the graph."""
MAPPED_BYTES = 2**20
"""Smaller values are read. A mapping holds its file open, and a bucket has a piece per block."""
_ALIGN = 64


@dataclass(frozen=True)
class Filed:
    """A value in a file. A large one is mapped, so that only the arrays that are used are read."""

    path: Path
    start: int
    stop: int

    def load(self) -> Any:
        try:
            view = self._view()
        except FileNotFoundError:
            raise _out_of_reach(self.path.parent) from None
        count = view[-8:].cast("q")[0]
        ends = view[-8 - 16 * count : -8].cast("q")
        spans = zip(ends[::2], ends[1::2], strict=True)
        skeleton, *buffers = (view[start:stop] for start, stop in spans)
        return pickle.loads(skeleton, buffers=buffers)

    def _view(self) -> memoryview:
        if (size := self.stop - self.start) > MAPPED_BYTES:
            return np.memmap(self.path, mode="r", offset=self.start, shape=size).data
        with open(self.path, "rb") as file:
            file.seek(self.start)
            return memoryview(file.read(size))


@dataclass(frozen=True)
class Shelf:
    """Several values in one file."""

    path: Path
    edges: Ints

    def __getitem__(self, number: int) -> Stored:
        return Filed(self.path, int(self.edges[number]), int(self.edges[number + 1]))


def keep(values: Sequence[Any]) -> Any:
    """What `Scratch.put` does, for data that is in memory anyway."""
    return [Kept(value) for value in values]


class Scratch:
    """A folder of one run's own, inside `parent` or else among the temporary files."""

    def __init__(self, parent: Path | None) -> None:
        self.folder, self.created = parent or Path(), False
        self._is_temporary = parent is None

    def create(self) -> None:
        """Make the folder. Only the driver does, so that a worker that cannot see it finds out."""
        if self.created:
            return
        parent = Path(tempfile.gettempdir()) if self._is_temporary else self.folder
        self.folder, self.created = parent / f".dprep-{uuid.uuid4().hex[:12]}", True
        with writing(self.folder):
            self.folder.mkdir(0o700 if self._is_temporary else 0o777, parents=True)

    def remove(self) -> None:
        """Delete the folder and all in it."""
        if self.created:
            shutil.rmtree(self.folder, ignore_errors=True)

    def put(self, values: Sequence[Any]) -> Any:
        """Set values aside, to be loaded by position. Each call writes a file of its own."""
        pickled = [_pickled(value) for value in values]
        if sum(piece.nbytes for pieces in pickled for piece in pieces) <= INLINE_BYTES:
            return keep([pickle.loads(p[0], buffers=map(bytes, p[1:])) for p in pickled])
        if not self.folder.is_dir():
            raise _out_of_reach(self.folder)
        path, edges = self.folder / uuid.uuid4().hex, [0]
        with writing(self.folder), path.open("wb", 2**20) as file:
            for pieces in pickled:
                spans, at = [], 0
                for piece in pieces:
                    spans += [at, at + file.write(piece)]
                    at = spans[-1] + file.write(bytes(-spans[-1] % _ALIGN))
                padding = [0] * (-(len(spans) + 1) % (_ALIGN // 8))
                file.write(np.array([*padding, *spans, len(pieces)], np.int64).data)
                edges.append(file.tell())
        return Shelf(path, np.array(edges))


def _pickled(value: Any) -> list[memoryview]:
    buffers: list[pickle.PickleBuffer] = []
    skeleton = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
    return [memoryview(skeleton), *(buffer.raw() for buffer in buffers)]


def _out_of_reach(folder: Path) -> Error:
    return Error(f"a worker cannot reach {folder}. Set scratch to a folder that all workers share.")
