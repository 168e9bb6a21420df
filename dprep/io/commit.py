"""Putting finished files in the place of old ones, so that no reader meets some of each.

`retire` takes the old files away, and `install` brings the new. Either may be repeated after a
crash, which is how the next run completes a commit.
"""

import ctypes
import os
import shutil
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from dprep.io.marks import SUCCESS, WORK
from dprep.io.storage import InStore, Location
from dprep.io.writer import Written


@dataclass
class Change:
    """What a commit does to one folder. Paths start at that folder."""

    new: dict[str, str] = field(default_factory=dict)
    """Each file, with its staged name. The last marks the folder as whole."""
    stale: list[str] = field(default_factory=list)
    """The files to go. The first marks the folder as whole."""
    inode: int | None = None
    """Tells the new folder from the old, once they may have changed places."""


class Staged(ABC):
    """Files that are written beside their destination, in its hidden work folder."""

    def __init__(self, destination: Location) -> None:
        self.destination, self.change = destination, Change()
        self.work = destination.parent / f".{destination.name}{WORK}"
        self.unsorted = self.work / "files"
        """Where tasks write. Only the files that they return are taken from here."""

    def add(self, name: str) -> Location:
        """Where to write a file of this name."""
        self.change.new[name] = uuid.uuid4().hex
        return self.unsorted / self.change.new[name]

    def add_table(self, files: Sequence[Written], folder: str = "") -> None:
        """Give files names that sort in row order, and mark their folder as whole."""
        digits = max(5, len(str(len(files))))
        for number, file in enumerate(files):
            name = f"part-{number:0{digits}}.parquet"
            self.change.new["/".join(filter(None, (folder, file.folder, name)))] = file.name
        self.add(f"{folder}/{SUCCESS}".lstrip("/")).write(b"")

    def lost(self) -> set[str]:
        """The staged files that are not there."""
        return set(self.change.new.values()) - self.unsorted.files().keys()

    @abstractmethod
    def retire(self) -> None: ...

    @abstractmethod
    def install(self) -> None: ...

    def restore(self, installing: bool) -> None:
        """Undo as much as was done. Only folders on a disk can."""
        raise NotImplementedError


def staged(destination: Location, in_place: bool) -> Staged:
    """With `in_place`, the folder stays, so that others may go on writing in it."""
    if destination.filesystem:
        return _Copied(destination)
    return _Moved(destination) if in_place else _Swapped(destination)


class _Swapped(Staged):
    """A whole folder is built, and changes places with the old one in one step."""

    def __init__(self, destination: Location) -> None:
        super().__init__(destination)
        self._place = Path(destination.path)
        self._new, self._old = Path(self.work.path, "new"), Path(self.work.path, "old")

    def retire(self) -> None:
        _move(((old, new) for new, old in self.change.new.items()), self.unsorted.path, self._new)
        for name in self.destination.files().keys() - {*self.change.stale, *self.change.new}:
            (self._new / name).parent.mkdir(parents=True, exist_ok=True)
            (self._new / name).unlink(missing_ok=True)
            try:
                os.link(self._place / name, self._new / name)
            except OSError:  # a file system without links
                shutil.copy2(self._place / name, self._new / name)
        if self._place.exists():
            shutil.copymode(self._place, self._new)
        self.change.inode = self._new.stat().st_ino

    def install(self) -> None:
        if self._is_installed():
            return
        if self._place.exists() and not _swap(self._new, self._place):
            self._place.rename(self._old)
        if not self._place.exists():
            self._new.rename(self._place)

    def restore(self, installing: bool) -> None:
        if self._is_installed() and not (self._new.exists() and _swap(self._new, self._place)):
            self._place.rename(self._new)
        if self._old.exists():
            self._old.rename(self._place)

    def _is_installed(self) -> bool:
        return self._place.exists() and self._place.stat().st_ino == self.change.inode


class _Moved(Staged):
    """Files are renamed one by one."""

    def retire(self) -> None:
        _move(((name, name) for name in self.change.stale), self.destination.path, self._old)

    def install(self) -> None:
        moves = ((staged, name) for name, staged in self.change.new.items())
        _move(moves, self.unsorted.path, self.destination.path)

    def restore(self, installing: bool) -> None:
        if installing:
            _move(reversed(self.change.new.items()), self.destination.path, self.unsorted.path)
        _move(((name, name) for name in self.change.stale[::-1]), self._old, self.destination.path)
        if not self.change.stale:
            with suppress(OSError):
                os.rmdir(self.destination.path)

    @property
    def _old(self) -> str:
        return (self.work / "old").path


class _Copied(Staged):
    """An object store cannot rename, so the folder lacks its mark while the store copies."""

    destination: InStore

    def retire(self) -> None:
        for names in (self.change.stale[:1], self.change.stale[1:]):
            self.destination.remove_files(names)
            if left := self.destination.files().keys() & names:  # S3 does not say so by itself
                raise PermissionError(f"{min(left)} may not be deleted")

    def install(self) -> None:
        moves = [(self.unsorted / old, self.destination / n) for n, old in self.change.new.items()]
        for some in (moves[:-1], moves[-1:]):
            self.destination.copy_files(some)


def _move(names: Iterable[tuple[str, str]], source: str, target: str | Path) -> None:
    """Rename those of the files that are still in `source`, and leave no empty folder in it."""
    for old, new in names:
        if Path(source, old).exists():
            Path(target, new).parent.mkdir(parents=True, exist_ok=True)
            Path(source, old).rename(Path(target, new))
            for folder in Path(old).parents[:-1]:
                with suppress(OSError):
                    Path(source, folder).rmdir()


def _swap(a: Path, b: Path) -> bool:
    """Exchange two folders in one step. False where the system cannot, as on NFS."""
    library: object = ctypes.CDLL(None) if os.name == "posix" else None
    first, second, here, exchange = os.fsencode(a), os.fsencode(b), -100, 2
    if rename := getattr(library, "renameat2", None):  # Linux
        return not rename(here, first, here, second, exchange)
    rename = getattr(library, "renamex_np", None)  # macOS
    return rename is not None and not rename(first, second, exchange)
