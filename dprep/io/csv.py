"""CSV files as input. DuckDB reads each once, into a Parquet file in scratch for all the passes.

Cells wait as text until the last file is read, since that one too has a say in the types.
"""

import hashlib
import io
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from dprep.data.budget import budget
from dprep.data.casting import converted
from dprep.data.types import Names, Types, is_text, parse_type, plain
from dprep.errors import Error, InterruptedRunError, JobError, blame, listed, unknown, writing
from dprep.io import doubts
from dprep.io.dialect import Csv
from dprep.io.doubts import Column, literal
from dprep.io.listing import File
from dprep.io.packing import unpacked
from dprep.io.storage import Location, as_os_errors, redacted
from dprep.version import VERSION

_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "temp_directory": "",
    "threads": min(pa.cpu_count(), 4),
}
_BUFFER_BYTES = 2**22


def as_parquet(
    files: Sequence[File],
    options: Csv,
    columns: Names,
    fitted_on: Types,
    place: Callable[[str], Location],
) -> list[File]:
    """A Parquet file for each CSV file. Those that an interrupted run left are used again."""
    identities = [(file.path, file.size, file.version) for file in files]
    key = repr((VERSION, identities, options, columns, dict(fitted_on))).encode()
    digest = hashlib.sha256(key).hexdigest()[:24]
    targets = [place(f"csv-{digest}-{i}.parquet") for i in range(len(files))]
    if not all(target.exists() for target in targets):
        near = None if targets[0].filesystem else os.path.dirname(targets[0].path)
        with (
            writing(near or tempfile.gettempdir()),
            tempfile.TemporaryDirectory(dir=near) as folder,
            duckdb.connect(config=_SETTINGS) as database,
        ):
            database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            database.execute("SET parquet_metadata_cache = true")  # there is a query per column
            _Conversion(options, database, Path(folder), columns, fitted_on).run(files, targets)
    return [
        replace(file, path=target.path, size=target.size(), filesystem=target.filesystem)
        for file, target in zip(files, targets, strict=True)
    ]


@dataclass
class _Conversion:
    options: Csv
    database: Any
    folder: Path
    wanted: Names
    fitted_on: Types
    columns: dict[str, Column] = field(default_factory=dict)

    def run(self, files: Sequence[File], targets: Sequence[Location]) -> None:
        texts, headers = [str(self.folder / f"{i}.parquet") for i in range(len(files))], []
        for file, text in zip(files, texts, strict=True):
            with _reading(file):
                headers.append(self._parse(file, text))
        with blame(listed((redacted(file.path) for file in files), most=1)):
            if not self.columns:
                raise Error("it is empty, without even a header.")
            for name in self.options.types.keys() - self.columns.keys():
                raise JobError(f"csv: types: {unknown('column', name, self.columns)}")
            read = [each for each in self.columns.values() if each.files]
            doubts.settle(read, self.options, self.database)
        for file, text, names, target in zip(files, texts, headers, targets, strict=True):
            with _reading(file), target.created() as stream:
                self._write(text, [self.columns[name] for name in names], stream)

    def _parse(self, file: File, text: str) -> list[str]:
        """Set a file's cells aside, and note the types that DuckDB finds."""
        copy, options = self.folder / "copy", self.options
        with (
            unpacked(file) as raw,
            copy.open("w", encoding="utf-8", newline="") as out,
        ):
            shutil.copyfileobj(io.TextIOWrapper(raw, options.encoding), out)
        if not copy.stat().st_size:
            return []
        options = doubts.past_title(copy, options)
        given = options.model_dump(exclude={"encoding", "types"}, exclude_none=True)
        given |= {"nullstr": options.marks}
        self._limit_memory(copy)
        try:
            sniffed = self.database.sql(_call("sniff_csv", copy, **given, sample_size=-1))
            (found,) = sniffed.to_arrow_table().to_pylist()
        except duckdb.InvalidInputException:
            raise doubts.misfit(copy, options) from None
        names, padded = doubts.header(copy, found, options)
        cells = {f"c{i}": "VARCHAR" for i in range(len(names))}
        kept = []
        for cell, name, each in zip(cells, names, found["Columns"], strict=False):
            column = self.columns.setdefault(name, self._column(name))
            column.note(each["type"], found, text if name in (self.wanted or names) else None)
            value = f"nullif(trim({cell}), '')" if padded else cell
            kept.append(f"{value} AS {column.cell}")
        rows = _call(
            "read_csv",
            copy,
            auto_detect=False,
            columns=cells,
            delim=found["Delimiter"],
            quote=options.quote,
            escape=options.escape or options.quote,
            comment=options.comment,
            skip=found["SkipRows"],
            header=found["HasHeader"],
            null_padding=options.null_padding,
            parallel=not options.null_padding,  # which cannot tell where a quoted cell ends
            hive_partitioning=False,
        )
        # In one column, a blank row is a gap.
        filled = " OR ".join(f"trim({cell}) <> ''" for cell in cells) if len(cells) > 1 else "true"
        try:
            self.database.execute(
                f"COPY (SELECT {', '.join(kept)} {rows} WHERE {filled}) TO {literal(text)} "
                f"(ROW_GROUP_SIZE {self._rows(len(cells))}, DICTIONARY_SIZE_LIMIT 0)"
            )
        except duckdb.InvalidInputException:
            raise doubts.misfit(copy, options) from None
        copy.unlink()
        return names

    def _column(self, name: str) -> Column:
        """Steps take numbers of any type, but fitted text and decimals must not become those."""
        given, fitted = self.options.types.get(name), plain(self.fitted_on.get(name, pa.null()))
        binding = is_text(fitted) or pa.types.is_decimal(fitted)
        type_ = plain(parse_type(given)) if given else fitted if binding else None
        return Column(name, f"k{len(self.columns)}", type_)

    def _limit_memory(self, copy: Path) -> None:
        """DuckDB keeps what it has read until it must let go, and 2,048 rows of every column."""
        with copy.open("rb") as stream:
            width = max(sum(map(stream.readline(2**20).count, b",;|\t")) for _ in range(20))
        self.database.execute(f"SET memory_limit = '{200 + 2 * width}MB'")

    def _rows(self, columns: int) -> int:
        return max(2048, budget().block_bytes // (32 * columns))

    def _write(self, text: str, columns: list[Column], stream: Any) -> None:
        """Columns that the input leaves out are there by name alone, for messages to offer."""
        if not columns:
            pq.write_table(pa.table({}), stream)
            return
        values = ", ".join(f"{each.value(self.options)} AS {each.cell}" for each in columns)
        rows = self.database.sql(f"SELECT {values} FROM read_parquet({literal(text)})")
        batches = rows.to_arrow_reader(self._rows(len(columns)))
        types = zip(columns, batches.schema.types, strict=True)
        schema = pa.schema({each.name: each.arrow_type(type_) for each, type_ in types})
        coded = [each.name for each in schema if is_text(each.type)]
        with pq.ParquetWriter(stream, schema, use_dictionary=coded) as writer:
            for batch in batches:
                arrays = [
                    pa.nulls(len(batch)) if to.type == pa.null() else converted(to.name, a, to.type)
                    for to, a in zip(schema, batch.columns, strict=True)
                ]
                writer.write(pa.record_batch(arrays, schema))
        os.unlink(text)


def _call(function: str, path: Path, **options: Any) -> str:
    given = "".join(f", {name} = {literal(value)}" for name, value in options.items())
    return f"FROM {function}({literal(str(path))}, buffer_size = {_BUFFER_BYTES}{given})"


@contextmanager
def _reading(file: File) -> Iterator[None]:
    with blame(redacted(file.path)):
        try:
            with as_os_errors():
                yield
        except UnicodeError as error:
            raise Error(f"it is not in that encoding ({error}). {doubts.ENCODING}") from None
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            reason = str(error).strip().splitlines()[0].rstrip(".")
            lost = isinstance(error, ConnectionError | TimeoutError)
            kind = InterruptedRunError if lost else Error
            raise kind(f"cannot read it as CSV: {reason}.") from error
