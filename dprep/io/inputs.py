"""Input and output as a job describes them."""

import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from dprep.data.source import Source
from dprep.data.types import Types
from dprep.errors import JobError
from dprep.io.dialect import Csv, is_csv
from dprep.io.listing import File, list_files
from dprep.io.parquet import read_parquet
from dprep.io.scratch import Scratch
from dprep.io.storage import Location, redacted
from dprep.parameters import NameList, Parameters, as_list
lazy from dprep.io.csv import as_parquet


def _text(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


PathText = Annotated[str, Field(min_length=1), BeforeValidator(_text)]
Paths = Annotated[
    tuple[PathText, ...], BeforeValidator(as_list, json_schema_input_type=str | list[str])
]


class _Located(Parameters):
    """A mapping with a `path`, for which the path alone may stand."""

    storage_options: dict[str, Any] = Field(
        {}, repr=False, exclude=True, description="For fsspec. Never saved or logged."
    )

    def _options(self) -> dict[str, Any]:
        return dict(_expanded(self.storage_options))

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return value if isinstance(value, dict | cls) else {"path": value}

    @classmethod
    def __get_pydantic_json_schema__(cls, core: Any, handler: Any) -> Any:
        schema = handler.resolve_ref_schema(handler(core))
        return {"anyOf": [schema["properties"]["path"], schema]}


class Input(_Located):
    """Parquet or CSV files."""

    path: Paths = Field(min_length=1, description="Files, folders, patterns or URLs, in order.")
    columns: NameList = Field((), description="Read only these columns.")
    csv: Csv | None = Field(None, description="How CSV files are written, where that is in doubt.")

    def resolved(self, base: Path) -> Self:
        """With variables filled in, and relative paths started at `base`."""
        paths = tuple(resolve(path, base) for path in self.path)
        return self.model_copy(update={"path": paths, "storage_options": self._options()})

    def files(self) -> list[File]:
        """The files that it stands for now."""
        return list_files(self.path, self.storage_options)

    def open(
        self, scratch: Scratch, block_rows: int | None = None, fitted_on: Types | None = None
    ) -> tuple[Source, list[File]]:
        """The table, and the files that hold it."""
        files = self.files()
        stored = list(files)
        declared = self.csv is not None
        if texts := [i for i, file in enumerate(files) if is_csv(file.path, declared)]:
            given = self.csv or Csv(), self.columns, fitted_on or {}, scratch.file
            for i, file in zip(texts, as_parquet([files[i] for i in texts], *given), strict=True):
                stored[i] = file
        return read_parquet(stored, self.columns, block_rows, fitted_on), files

    def public(self) -> dict[str, Any]:
        """What may be saved of it."""
        saved = self.model_dump(include={"csv"}, exclude_defaults=True)
        return {"path": [redacted(path) for path in self.path], "columns": self.columns, **saved}


class Folder(_Located):
    """On a disk or in an object store."""

    path: PathText = Field(description="A path or a URL.")

    def resolved(self, base: Path) -> Self:
        """With variables filled in, and a relative path started at `base`."""
        path = resolve(self.path, base)
        return self.model_copy(update={"path": path, "storage_options": self._options()})

    def location(self, base: Path) -> Location:
        """With variables filled in, and a relative path started at `base`."""
        return Location.of(resolve(self.path, base), self._options())

    def destination(self, base: Path) -> Location:
        """The same for a folder to replace, which needs room beside it and a plain name."""
        found = self.location(base)
        if found.filesystem and ("/" not in found.path or re.search(r"[*?[]", found.path)):
            raise JobError(f"{found} must be a folder inside a bucket, with no * ? or [ in it.")
        return found


class Output(Folder):
    """A folder of Parquet files."""

    partition_by: NameList = Field((), description="Write Hive folders by these columns.")
    compression: Literal["snappy", "zstd", "gzip", "brotli", "lz4", "none"] = "snappy"


def _expanded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _expanded(each) for key, each in value.items()}
    return expand(value) if isinstance(value, str) else value


def expand(text: str) -> str:
    """Replace each ${NAME} by that variable of the environment."""

    def value(match: re.Match[str]) -> str:
        if not os.environ.get(match[1]):
            raise JobError(f"the environment variable {match[1]} is not set.")
        return os.environ[match[1]]

    return re.sub(r"\$\{(\w+)}", value, text)


def resolve(path: str, base: Path) -> str:
    """An absolute path or a URL, which means the same on every worker."""
    path = expand(path).removeprefix("file://")
    return path if "://" in path else os.path.abspath(base / os.path.expanduser(path))
