"""Where passes leave what later passes need, so that it does not pile up in memory."""

import pickle
import shutil
import tempfile
import uuid
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dprep.errors import Error, writing
from dprep.movement import Stored

INLINE_BYTES = 16 * 2**10
"""Smaller values travel in the graph."""
_ALIGN = 64


@dataclass(frozen=True)
class Kept:
    """A value in memory."""

    value: Any

    def load(self) -> Any:
        return self.value


@dataclass(frozen=True)
class Filed:
    """A value in a file, which is mapped, so that only the arrays that are used are read."""

    path: Path
    spans: tuple[tuple[int, int], ...]

    def load(self) -> Any:
        try:
            data = np.memmap(self.path, mode="r").data
        except FileNotFoundError:
            raise _out_of_reach(self.path.parent) from None
        skeleton, *buffers = (data[start:stop] for start, stop in self.spans)
        return pickle.loads(skeleton, buffers=buffers)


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

    def put(self, value: Any) -> Stored:
        """Set a value aside. Each call writes a file of its own, so a task may run twice."""
        buffers: list[pickle.PickleBuffer] = []
        skeleton = pickle.dumps(value, protocol=5, buffer_callback=buffers.append)
        if len(skeleton) + sum(buffer.raw().nbytes for buffer in buffers) <= INLINE_BYTES:
            return Kept(pickle.loads(skeleton, buffers=[bytes(b.raw()) for b in buffers]))
        if not self.folder.is_dir():
            raise _out_of_reach(self.folder)
        path, spans = self.folder / uuid.uuid4().hex, []
        with writing(path), path.open("wb") as file:
            for data in (memoryview(skeleton), *(buffer.raw() for buffer in buffers)):
                spans.append((file.tell(), file.tell() + file.write(data)))
                file.write(bytes(-file.tell() % _ALIGN))
        return Filed(path, tuple(spans))


def _out_of_reach(folder: Path) -> Error:
    return Error(f"a worker cannot reach {folder}. Set scratch to a folder that all workers share.")
