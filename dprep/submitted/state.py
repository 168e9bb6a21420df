"""What a submitted job keeps in its results, which outlast both client and scheduler.

state.json   how far it is, rewritten by its driver as a heartbeat
log-N.txt    one for each time that Dask started the driver
cancel       asks the driver to stop
end.json     how it ended. It is a file apart, so that no late heartbeat can undo it
"""

import datetime
import json
import re
import uuid
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from dprep.io.guards import RECORD, SUBMITTED
from dprep.io.storage import Location

FOLDER = SUBMITTED.rstrip("/")
ID = re.compile(r"\d{8}-\d{6}-[0-9a-f]{6}")
DEAD_SECONDS = 30.0
"""Of silence. Clocks must agree well within this."""
CANCELLED = "cancelled", 1, "Cancelled. Nothing was replaced."
State = dict[str, Any]


def now() -> str:
    """The time, as states give it."""
    return datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds")


@dataclass(frozen=True)
class Submission:
    """One submitted job."""

    results: Location
    id: str

    @classmethod
    def new(cls, results: Location) -> Self:
        """With an ID that no other has. Nothing is written yet."""
        time = datetime.datetime.now(datetime.UTC)
        return cls(results, f"{time:%Y%m%d-%H%M%S}-{uuid.uuid4().hex[:6]}")

    @classmethod
    def all_in(cls, results: Location) -> list[Self]:
        """Those that were to write these results."""
        names = (each.name for each in (results / FOLDER).children())
        return [cls(results, name) for name in names if ID.fullmatch(name)]

    @property
    def folder(self) -> Location:
        return self.results / FOLDER / self.id

    @property
    def key(self) -> str:
        """That of its driver's task."""
        return f"dprep-job-{self.id}"

    def state(self) -> State:
        """Its `state` is queued, running, dead, or else done, failed or cancelled with a `code`."""
        state = {**self._read("state.json"), "id": self.id, "results": str(self.results)}
        with suppress(FileNotFoundError):
            return state | self._read("end.json")
        heard = datetime.datetime.fromisoformat(state["heartbeat"])
        silence = (datetime.datetime.now(datetime.UTC) - heard).total_seconds()
        if silence <= DEAD_SECONDS:
            return state
        return state | ({"state": "done", "code": 0} if self.record() else {"state": "dead"})

    def record(self) -> dict[str, Any] | None:
        """Its run.json, since a driver may commit and then die before it can say so."""
        with suppress(OSError, ValueError, KeyError):
            record: dict[str, Any] = json.loads((self.results / RECORD).read())
            if record["ran_on"].endswith(self.id):
                return record
        return None

    def beat(self, state: State) -> None:
        """Say how far it is, and that it lives."""
        self._write("state.json", state | {"heartbeat": now()})

    def end(self, state: str, code: int, message: str) -> None:
        """The first ending stands, unless a driver did replace the output after all."""
        if state == "done" or not self.has_ended():
            ending = {"state": state, "code": code, "message": message, "ended": now()}
            self._write("end.json", ending)

    def has_ended(self) -> bool:
        return (self.folder / "end.json").exists()

    def ask_to_stop(self) -> None:
        (self.folder / "cancel").write(b"")

    def must_stop(self) -> bool:
        """Whether it was cancelled, or another of its drivers has ended it."""
        return (self.folder / "cancel").exists() or self.has_ended()

    def new_attempt(self) -> int:
        """The number of a driver that starts, which no other gets."""
        number = 1
        while True:
            with suppress(FileExistsError):
                self.log_of(number).create(b"")
                return number
            number += 1

    def log_of(self, attempt: int) -> Location:
        return self.folder / f"log-{attempt}.txt"

    def logs(self) -> list[str]:
        """What each of its drivers has said."""
        texts = list[str]()
        with suppress(FileNotFoundError):
            while True:
                texts.append(self.log_of(len(texts) + 1).read().decode(errors="replace"))
        return texts

    def _read(self, name: str) -> State:
        return dict(json.loads((self.folder / name).read()))

    def _write(self, name: str, content: State) -> None:
        (self.folder / name).write(json.dumps(content, indent=2).encode() + b"\n")
