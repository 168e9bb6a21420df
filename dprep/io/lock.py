"""One run at a time for each destination, on any storage that can create a file exclusively.

The holder is the run that made the file lock-N with the highest N. It rewrites that file as a
heartbeat. Taking over from a dead run is creating the next file, which only one contender can.
"""

import json
import os
import platform
import re
import threading
import time
import uuid
from contextlib import suppress
from typing import Any

lazy import psutil

from dprep.errors import Error
from dprep.io.storage import Location

BEAT_SECONDS = 3.0
DEAD_BEATS = 10
"""A run on another machine is dead once it has missed so many."""
_CLOCKS_DIFFER = 600
"""At most, in seconds. A heartbeat that is older need not be watched."""


def machine() -> str:
    """The same for processes that can see each other, which those of two containers cannot."""
    try:
        return f"{platform.node()} {os.stat('/proc/self/ns/pid').st_ino}"
    except OSError:
        return platform.node()


class Lock:
    """Kept in `folder`, for the sake of `destination`."""

    def __init__(self, folder: Location, destination: Location) -> None:
        self._folder, self._destination, self._number = folder, destination, -1
        self._holder = {"machine": machine(), "process": os.getpid(), "run": uuid.uuid4().hex}
        self._released = threading.Event()
        self._heart = threading.Thread(target=self._beat, daemon=True)

    def acquire(self, wait: bool) -> None:
        """Take it. If a live run has it, refuse, or `wait` for that to end."""
        while not self._try(wait):
            time.sleep(BEAT_SECONDS / 10)
        self._heart.start()

    def is_held(self) -> bool:
        """False once another run has taken over, having found this one silent for too long."""
        with suppress(FileNotFoundError):
            return self._latest() == self._number and self._is_ours(self._number)
        return False

    def release(self) -> None:
        """Give it up, with the files of those who held it before."""
        self._released.set()
        if self._heart.is_alive():
            self._heart.join()
        if self.is_held():
            for number in sorted(self._numbers()):
                self._file(number).remove()

    def _try(self, wait: bool) -> bool:
        try:
            self._folder.make_folder()
            if (latest := self._latest()) >= 0 and (holder := self._live_holder(latest)):
                if wait:
                    return False
                raise Error(
                    f"another run is writing {self._destination} (process {holder['process']} on "
                    f"{holder['machine'].split()[0]}). Wait for it to end, or write elsewhere."
                )
            self._number = latest + 1
            with suppress(FileExistsError):  # which a request that was sent twice gets too
                self._file(self._number).create(self._content())
            return self._is_ours(self._number)
        except FileNotFoundError:
            if self._folder.filesystem and self._number == 0:  # there is no such bucket
                raise
            return False  # the holder has just finished

    def _live_holder(self, number: int) -> dict[str, Any] | None:
        holder = self._read(number)
        if holder.get("machine") == self._holder["machine"]:
            return holder if _is_running(holder["process"], holder["time"]) else None
        if holder and time.time() - holder["time"] > _CLOCKS_DIFFER:
            return None
        for _ in range(DEAD_BEATS * 10):
            time.sleep(BEAT_SECONDS / 10)
            if (now := self._read(number)) != holder:
                return now
        return None

    def _beat(self) -> None:
        while not self._released.wait(BEAT_SECONDS):
            with suppress(OSError):
                if not self.is_held():
                    return
                self._file(self._number).write(self._content())

    def _content(self) -> bytes:
        return json.dumps(self._holder | {"time": time.time()}).encode()

    def _read(self, number: int) -> dict[str, Any]:
        try:
            return dict(json.loads(self._file(number).read()))
        except ValueError:  # made, but not yet written
            return {}

    def _is_ours(self, number: int) -> bool:
        return self._read(number).get("run") == self._holder["run"]

    def _file(self, number: int) -> Location:
        return self._folder / f"lock-{number}"

    def _numbers(self) -> list[int]:
        names = (re.fullmatch(r"lock-(\d+)", each.name) for each in self._folder.children())
        return [int(name[1]) for name in names if name]

    def _latest(self) -> int:
        return max(self._numbers(), default=-1)


def _is_running(number: int, seen: float) -> bool:
    """Whether the process that had this number when it was `seen` still runs."""
    try:
        process = psutil.Process(number)
        return bool(process.status() != psutil.STATUS_ZOMBIE and process.create_time() < seen + 2)
    except psutil.NoSuchProcess:
        return False
