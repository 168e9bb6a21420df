"""The results of the passes and parts that are done, for a run that resumes.

A run that is given the same answers asks the same questions, so it resumes by starting again from
the top, with the answers read from scratch.
"""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from dprep.errors import writing
from dprep.io.scratch import Scratch, pickled, store, unpickled
from dprep.io.storage import Location

PART_BYTES = 2**20
"""A part with a larger result is quicker done again than stored on every run."""
_TOTAL = "total"


class Journal:
    """Hands out an entry for each graph in turn."""

    def __init__(self, scratch: Scratch, fingerprint: str) -> None:
        self._scratch, self._key = scratch, fingerprint

    def next(self, question: str) -> Entry:
        """Its name depends on all before it, so once two runs part they never meet again."""
        self._key = hashlib.sha256(f"{self._key} {question}".encode()).hexdigest()[:24]
        self._scratch.create()
        with writing(folder := self._scratch.passes / self._key):
            folder.make_folder()
            return Entry(folder, frozenset(each.name for each in folder.children()))


@dataclass(frozen=True)
class Entry:
    """One graph's results. Tasks call it as their memo."""

    folder: Location
    done: frozenset[str]

    def __call__(self, number: int, compute: Callable[[], Any]) -> Any:
        return self._recall(str(number), compute, PART_BYTES)

    def total(self, compute: Callable[[], Any]) -> Any:
        """The result of the whole graph."""
        return self._recall(_TOTAL, compute, float("inf"))

    def reused(self, parts: int) -> int:
        """How many of its parts an earlier run did."""
        return parts if _TOTAL in self.done else sum(name.isdigit() for name in self.done)

    def _recall(self, name: str, compute: Callable[[], Any], most: float) -> Any:
        file = self.folder / name
        if name in self.done:
            return unpickled(memoryview(bytearray(file.read())), file)
        pieces = pickled(result := compute(), file)
        if sum(piece.nbytes for piece in pieces) <= most:
            store(file, pieces)
        return result
