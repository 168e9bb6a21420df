"""What a run keeps beside its destinations: their locks, its files so far, and how far it came."""

import json
import os
import re
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict
from itertools import takewhile
from pathlib import Path
from typing import Any

lazy import psutil

from dprep.errors import Error, InterruptedRunError, Terminated, reason, writing
from dprep.io.commit import Change, Staged
from dprep.io.lock import Lock, machine
from dprep.io.scratch import Scratch
from dprep.io.storage import Location

_STATE = "state.json"


class Workspace:
    """The first of `folders` is the main one, whose state counts.

    A run that is interrupted leaves it all. The next one goes on from there if it has the same
    fingerprint, and in any case completes a commit that was begun.
    """

    def __init__(self, folders: Sequence[Staged], scratch: Location | None) -> None:
        self.folders = folders
        self.scratch = Scratch(scratch or folders[0].work, resumable=True)
        self.recovered: str | None = None
        """The fingerprint of the run whose commit this one completed."""
        self._locks = [Lock(each.work, each.destination) for each in folders]
        self._state: dict[str, Any] = {}
        self._is_ours = False

    @contextmanager
    def held(self, wait: bool) -> Iterator[None]:
        """Lock the destinations. Afterwards delete the work, unless it is worth resuming."""
        local = (Path(each.work.path) for each in self.folders if not each.work.filesystem)
        made = {*takewhile(lambda p: not p.exists(), work.parents) for work in local}
        with ExitStack() as stack:
            stack.callback(_remove_empty, sorted(made, reverse=True))
            for folder, lock in zip(self.folders, self._locks, strict=True):
                stack.callback(_release, lock, folder.work)
                with writing(folder.destination):
                    lock.acquire(wait)
            try:
                with writing(self.folders[0].destination):
                    self._take_over()
                yield
            except InterruptedRunError, Terminated:
                self._is_ours &= not self._state.get("fingerprint")
                raise
            finally:
                with suppress(OSError):
                    if self._is_ours and all(lock.is_held() for lock in self._locks):
                        self._clear()

    def begin(self, fingerprint: str) -> None:
        """Go on from an interrupted run of the same fingerprint, or else drop its files."""
        self._is_ours = True
        with writing(self.folders[0].destination):
            if (earlier := self._state["fingerprint"]) not in (None, fingerprint):
                self._save(fingerprint=None)
            self.scratch.create()
            for folder in (self.scratch.passes, *(each.unsorted for each in self.folders)):
                if earlier != fingerprint:
                    folder.remove()
                folder.make_folder()
            self._save(fingerprint=fingerprint)

    def commit(self) -> None:
        """Put the staged files in their places. On a disk, a failure leaves all as it was."""
        main = self.folders[0].destination
        with writing(main):
            if not all(lock.is_held() for lock in self._locks):
                raise Error(
                    f"this run stalled, and another took {main} over. Nothing was replaced."
                )
            if any(folder.lost() for folder in self.folders):
                raise Error(f"files have vanished from {self.folders[0].work}. Run the job again.")
        self._is_ours = False  # until the destinations are whole again
        try:
            with writing(main):
                self._advance("retire", self.folders)
        except BaseException:
            if not any(folder.destination.filesystem for folder in self.folders):
                for folder in self.folders:
                    folder.restore(installing=self._state["phase"] != "retire")
                self._is_ours = True
                raise
            self._complete(self.folders)  # there is no way back
        self._is_ours = True

    def _take_over(self) -> None:
        states = [_read_state(folder.work) for folder in self.folders]
        self._state = state = states[0]
        same_run = [
            f for f, s in zip(self.folders, states, strict=True) if s["run"] == state["run"]
        ]
        if state.get("phase"):
            folders = [each for each in same_run if str(each.destination) in state["changes"]]
            for folder in folders:
                folder.change = Change(**state["changes"][str(folder.destination)])
            self._complete(folders)
            self.recovered = state["fingerprint"]
        parent, _, name = state.get("scratch", "").rpartition("/")
        if re.fullmatch(r"\.dprep-\w+", name) and parent == str(self.scratch.parent):
            self.scratch.name = name
        elif re.fullmatch(r"\.dprep-\w+", name) and "://" not in parent:
            Location.of(state["scratch"]).remove()
        if state.get("phase") or len(same_run) < len(states) or not self._is_sound():
            self._clear()
            self.scratch, self._is_ours = Scratch(self.scratch.parent, resumable=True), True
            self._state = {"run": uuid.uuid4().hex, "machine": machine(), "time": time.time()}
            self._save(fingerprint=None, phase=None, scratch=str(self.scratch.folder))

    def _is_sound(self) -> bool:
        """Whether the files of the earlier run can be trusted, which are pickles and not synced."""
        if self._state.get("scratch") != str(self.scratch.folder):
            return False
        local = [
            each for each in (self.folders[0].work, self.scratch.folder) if not each.filesystem
        ]
        owners = {os.stat(each.path).st_uid for each in local if each.exists()}
        rebooted = self._state["machine"] == machine() and psutil.boot_time() > self._state["time"]
        return owners <= {getattr(os, "geteuid", int)()} and not (local and rebooted)

    def _complete(self, folders: Sequence[Staged]) -> None:
        try:
            self._advance(self._state["phase"], folders)
        except (OSError, KeyboardInterrupt) as error:
            raise InterruptedRunError(
                f"cannot put the new files in {folders[0].destination}: {reason(error)}. They are "
                f"all in {folders[0].work}, and the next run of the job will put them in place."
            ) from error

    def _advance(self, phase: str, folders: Sequence[Staged]) -> None:
        def enter(phase: str) -> None:
            changes = {str(each.destination): asdict(each.change) for each in folders}
            self._state |= {"phase": phase, "changes": changes}
            (self.folders[0].work / _STATE).write(json.dumps(self._state).encode())

        if phase == "retire":
            enter("retire")
            for folder in folders:
                folder.retire()
        if phase != "done":
            enter("install")
            for folder in folders:
                folder.install()
        enter("done")

    def _save(self, **changes: Any) -> None:
        self._state |= changes
        for folder in self.folders[::-1]:
            (folder.work / _STATE).write(json.dumps(self._state).encode())

    def _clear(self) -> None:
        states = [folder.work / _STATE for folder in self.folders[::-1]]
        if self._state.get("fingerprint") and self._state.get("phase") != "done":
            try:  # no later run may count on files that are about to go
                self._save(fingerprint=None, phase=None)
            except OSError:
                states[-1].remove()
        self.scratch.folder.remove()
        for folder in self.folders:
            folder.change = Change()
            for child in folder.work.children():
                if child.name != _STATE and not child.name.startswith("lock-"):
                    child.remove()
        for state in states:
            state.remove()


def is_committing(folders: Sequence[Staged]) -> bool:
    """Whether a run is in the middle of its commit, or was interrupted there."""
    with writing(folders[0].destination):
        return bool(_read_state(folders[0].work).get("phase"))


def _read_state(work: Location) -> dict[str, Any]:
    try:
        return {"run": None, **json.loads((work / _STATE).read())}
    except FileNotFoundError, ValueError:
        return {"run": None}


def _release(lock: Lock, work: Location) -> None:
    with suppress(OSError):
        lock.release()
    _remove_empty([] if work.filesystem else [Path(work.path)])


def _remove_empty(folders: Sequence[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()
