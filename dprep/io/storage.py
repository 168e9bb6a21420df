"""Files and folders, on a disk or in an object store."""

import os
import posixpath
import re
import shutil
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np
lazy import fsspec

from dprep.errors import JobError, without_secrets

MAPPED_BYTES = 2**20
"""Smaller ranges are read. A mapping holds its file open, and a bucket has a piece per block."""
_UPLOAD_BYTES = 8 * 2**20


def redacted(path: str) -> str:
    """A URL without the password or the signed query that it may carry."""
    return re.sub(r"(?<=://)[^/]*@|\?.*=.*", "", path) if "://" in path else path


def filesystem_of(url: str, storage_options: Mapping[str, Any]) -> tuple[Any, str]:
    """The fsspec file system of a URL, and the path in it."""
    # Listings that are remembered go stale as soon as a worker writes.
    defaults = {"use_listings_cache": False} if url.startswith(("s3://", "s3a://")) else {}
    try:
        filesystem, path = fsspec.core.url_to_fs(url, **defaults | dict(storage_options))
    except ImportError as error:
        extra = "dprep with its extra s3, as in pip install '.[s3]'" if defaults else error
        raise JobError(f"{redacted(url)} needs another package. Install {extra}") from None
    except (ValueError, TypeError) as error:
        raise JobError(f"cannot open {redacted(url)}: {error}") from None
    return filesystem, path


@contextmanager
def as_os_errors() -> Iterator[None]:
    """s3fs turns the server's refusals into `OSError`s, but not its client's own failures."""
    try:
        yield
    except Exception as error:
        foreign = type(error).__module__.startswith(("botocore", "aiobotocore", "aiohttp"))
        if not foreign and without_secrets(str(error)) == str(error):
            raise
        lost = re.search("Connect|Timeout|HTTPClient|Payload|Incomplete", type(error).__name__)
        plain = (ConnectionError if lost else OSError)(without_secrets(str(error)))
        try:
            raise plain from None
        finally:
            plain.__context__ = None  # it holds the request's URL and headers, which Dask would log


@dataclass(frozen=True, repr=False)
class Location(ABC):
    """A file or a folder, which need not exist. Failures are `OSError`s."""

    path: str
    filesystem: Any = field(default=None, compare=False)
    """An fsspec file system, which may hold credentials; None for this machine's."""

    @staticmethod
    def of(
        path: str | os.PathLike[str], storage_options: Mapping[str, Any] | None = None
    ) -> Location:
        """A URL, or a path with its links resolved."""
        if "://" not in (text := os.fspath(path).removeprefix("file://")):
            return OnDisk(os.path.realpath(text))
        filesystem, inside = filesystem_of(text, storage_options or {})
        return InStore(inside.rstrip("/"), filesystem)

    def __truediv__(self, name: str) -> Self:
        return replace(self, path=posixpath.join(self.path, name) if name else self.path)

    def __repr__(self) -> str:
        return redacted(
            self.filesystem.unstrip_protocol(self.path) if self.filesystem else self.path
        )

    @property
    def name(self) -> str:
        """The last part of the path."""
        return os.path.basename(self.path)

    @property
    def parent(self) -> Self:
        """The folder that holds it."""
        return replace(self, path=os.path.dirname(self.path))

    def write(self, data: bytes) -> None:
        """Write the file, whole or not at all."""
        with self.created() as stream:
            stream.write(data)

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def is_file(self) -> bool: ...

    @abstractmethod
    def size(self) -> int: ...

    @abstractmethod
    def children(self) -> list[Self]:
        """What is directly in the folder, by name; nothing if there is no such folder."""

    @abstractmethod
    def files(self) -> dict[str, int]:
        """The size of each file in the folder, at any depth, by its path from here."""

    @abstractmethod
    def read(self) -> bytes: ...

    @staticmethod
    @abstractmethod
    def views(ranges: Sequence[tuple[Any, int, int]]) -> list[memoryview]:
        """The bytes from start to stop in each of some files, not to be written to."""

    @abstractmethod
    def opened(self, mode: str) -> AbstractContextManager[Any]:
        """What pyarrow best reads ("rb") or writes ("wb") the file through."""

    @abstractmethod
    def created(self) -> AbstractContextManager[BinaryIO]:
        """A stream whose file appears only if the block ends without an error."""

    @abstractmethod
    def create(self, data: bytes) -> None:
        """Write the file, or raise FileExistsError if there is one."""

    @abstractmethod
    def make_folder(self, mode: int = 0o777) -> None:
        """With its parents. No other method makes folders, so a late task leaves nothing."""

    @abstractmethod
    def remove(self) -> None:
        """Delete the file, or the folder and all in it, if it is there."""


class OnDisk(Location):
    """On a file system of this machine."""

    def exists(self) -> bool:
        return os.path.exists(self.path)

    def is_file(self) -> bool:
        return os.path.isfile(self.path)

    def size(self) -> int:
        return os.path.getsize(self.path)

    def children(self) -> list[Self]:
        try:
            return [self / name for name in sorted(os.listdir(self.path))]
        except FileNotFoundError, NotADirectoryError:
            return []

    def files(self) -> dict[str, int]:
        root, sizes = Path(self.path), {}
        for path in root.rglob("*"):
            with suppress(FileNotFoundError):  # a heartbeat's file may be renamed meanwhile
                if path.is_symlink() or not path.is_dir():
                    sizes[path.relative_to(root).as_posix()] = path.lstat().st_size
        return sizes

    def read(self) -> bytes:
        return Path(self.path).read_bytes()

    @staticmethod
    def views(ranges: Sequence[tuple[Any, int, int]]) -> list[memoryview]:
        def view(file: Location, start: int, stop: int) -> memoryview:
            if stop - start > MAPPED_BYTES:  # so that only the arrays that are used are read
                return np.memmap(file.path, mode="r", offset=start, shape=stop - start).data
            with open(file.path, "rb", 0) as stream:
                stream.seek(start)
                return memoryview(stream.read(stop - start))

        return [view(*each) for each in ranges]

    @contextmanager
    def opened(self, mode: str) -> Iterator[Any]:
        yield self.path

    @contextmanager
    def created(self) -> Iterator[BinaryIO]:
        unfinished = Path(self.parent.path, f".{uuid.uuid4().hex}")
        try:
            with unfinished.open("wb", 2**20) as stream:
                yield stream
            unfinished.replace(self.path)
        except BaseException:
            unfinished.unlink(missing_ok=True)
            raise

    def create(self, data: bytes) -> None:
        with open(self.path, "xb") as stream:
            try:
                stream.write(data)
                stream.flush()
            except OSError:  # as on a full disk
                os.unlink(self.path)
                raise

    def make_folder(self, mode: int = 0o777) -> None:
        os.makedirs(self.path, mode, exist_ok=True)

    def remove(self) -> None:
        with suppress(FileNotFoundError, NotADirectoryError):
            if os.path.islink(self.path) or not os.path.isdir(self.path):
                os.unlink(self.path)
        for _ in range(3):  # a cancelled task may still be adding a file
            shutil.rmtree(self.path, ignore_errors=True)


class InStore(Location):
    """In an object store, where a folder is only the start of some names."""

    def exists(self) -> bool:
        return bool(self._ask("exists", self.path))

    def is_file(self) -> bool:
        return bool(self._ask("isfile", self.path))

    def size(self) -> int:
        return int(self._ask("size", self.path))

    def children(self) -> list[Self]:
        try:
            paths = {path.rstrip("/") for path in self._ask("ls", self.path, detail=False)}
        except FileNotFoundError:
            return []
        return [replace(self, path=path) for path in sorted(paths - {self.path})]

    def files(self) -> dict[str, int]:
        found, start = self._ask("find", self.path, detail=True), f"{self.path}/"
        inside = (path for path in found if path.startswith(start) and not path.endswith("/"))
        return {path.removeprefix(start): found[path]["size"] for path in inside}

    def read(self) -> bytes:
        return bytes(self._ask("cat_file", self.path))

    @staticmethod
    def views(ranges: Sequence[tuple[Any, int, int]]) -> list[memoryview]:
        files, starts, stops = map(list, zip(*ranges, strict=True))
        paths = [file.path for file in files]
        fetched = files[0]._ask("cat_ranges", paths, starts, stops, on_error="raise")
        return [memoryview(each) for each in fetched]

    def opened(self, mode: str) -> AbstractContextManager[Any]:
        return self.created() if mode == "wb" else self._read_through()

    @contextmanager
    def _read_through(self) -> Iterator[Any]:
        with as_os_errors(), self.filesystem.open(self.path, "rb", cache_type="none") as stream:
            yield stream

    @contextmanager
    def created(self) -> Iterator[BinaryIO]:
        with as_os_errors():
            stream = self.filesystem.open(self.path, "wb", _UPLOAD_BYTES)
            try:
                yield stream
            except BaseException:
                stream.closed = True  # closing it would publish what there is
                with suppress(Exception):
                    stream.discard()
                raise
            try:
                stream.close()
            except FileNotFoundError:  # also the answer to the last request, if it is sent twice
                if self.size() != stream.tell():
                    raise

    def write(self, data: bytes) -> None:
        self._ask("pipe_file", self.path, data)

    def create(self, data: bytes) -> None:
        try:
            self._ask("pipe_file", self.path, data, mode="create")
        except OSError as error:  # s3fs knows only Amazon's own words for it
            if re.search("PreconditionFailed|ConditionalRequestConflict", str(error.__cause__)):
                raise FileExistsError(self.path) from None
            raise

    def make_folder(self, mode: int = 0o777) -> None:
        pass

    def remove(self) -> None:
        self.remove_files(["", *self.files()])

    def remove_files(self, names: Sequence[str]) -> None:
        """Delete these, by their paths from this folder, in as few requests as can be."""
        with suppress(FileNotFoundError):
            self._ask("rm", [(self / name).path for name in names])

    def copy_files(self, pairs: Sequence[tuple[Location, Location]]) -> None:
        """Have the store copy each file to its partner, many at a time."""
        self._ask("copy", [old.path for old, _ in pairs], [new.path for _, new in pairs])

    def _ask(self, method: str, *arguments: Any, **options: Any) -> Any:
        with as_os_errors():
            return getattr(self.filesystem, method)(*arguments, **options)
