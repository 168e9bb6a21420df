"""CSV files as input. Each is parsed once, into a Parquet file in scratch that all passes read.

The cells wait as text until the last file is parsed, since any cell can change a column's type.
"""

import hashlib
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq

from dprep.data.types import Names, Types, is_text, parse_type, plain
from dprep.errors import Error, InterruptedRunError, JobError, blame, listed, unknown, writing
from dprep.io.cells import Layout, read_cells
from dprep.io.dialect import Csv
from dprep.io.guessing import MARKS, Guess, refuse_doubts, settle_marks
from dprep.io.listing import File
from dprep.io.spellings import spellings
from dprep.io.storage import Location, as_os_errors, redacted
from dprep.version import VERSION

_THREADS = min(pa.cpu_count(), 4)
_SETTINGS: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
    "threads": _THREADS,
}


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
            ThreadPoolExecutor(_THREADS) as pool,
        ):
            conversion = _Conversion(options, columns, fitted_on, Path(folder), database, pool)
            conversion.run(files, targets)
    return [
        replace(file, path=target.path, size=target.size(), filesystem=target.filesystem)
        for file, target in zip(files, targets, strict=True)
    ]


class _Conversion:
    def __init__(
        self, options: Csv, columns: Names, fitted_on: Types, folder: Path, database: Any, pool: Any
    ) -> None:
        self.options, self.columns, self.fitted_on = options, columns, fitted_on
        self.folder, self.database, self.pool = folder, database, pool
        self.guesses: dict[str, Guess] = {}

    def run(self, files: Sequence[File], targets: Sequence[Location]) -> None:
        texts = [self.folder / str(i) for i in range(len(files))]
        headers = []
        for file, text in zip(files, texts, strict=True):
            with _reading(file):
                headers.append(self._parse(file, text))
        with blame(listed((redacted(file.path) for file in files), most=1)):
            self._settle(texts, headers)
        for file, text, names, target in zip(files, texts, headers, targets, strict=True):
            with blame(redacted(file.path)):
                self._write(text, names, target)
            text.unlink()

    def _parse(self, file: File, text: Path) -> list[str]:
        layout, batches = read_cells(file, self.options, self.database, self.folder)
        names = [name for name in layout.names if name in (self.columns or layout.names)]
        self.guesses |= {n: self._guess(n, layout) for n in names if n not in self.guesses}
        schema = pa.schema(dict.fromkeys(names or layout.names[:1], pa.string()))
        packed = pa.ipc.IpcWriteOptions(compression="lz4")
        with pa.ipc.new_stream(str(text), schema, options=packed) as writer:
            for batch in batches:
                self._each(Guess.see, batch, names)
                writer.write(batch.select(schema.names))
        return layout.names

    def _guess(self, name: str, layout: Layout) -> Guess:
        given = self.options.types.get(name)
        type_ = plain(parse_type(given) if given else self.fitted_on.get(name, pa.null()))
        left = spellings(self.options, layout.delimiter == ";")
        marks = MARKS if self.options.nullstr is None else self.options.nullstr
        if is_text(type_):
            return Guess(name, left[-1:], () if given else marks, pa.string())
        # Steps take numbers of any type, but a fitted decimal must not pass through floats.
        return Guess(name, left, marks, type_ if given or pa.types.is_decimal(type_) else None)

    def _settle(self, texts: Sequence[Path], headers: Sequence[list[str]]) -> None:
        if not (known := [name for names in headers for name in names]):
            raise Error("it is empty, without even a header.")
        for name in self.options.types.keys() - known:
            raise JobError(f"csv: types: {unknown('column', name, known)}")
        guesses = self.guesses.values()
        while stale := [each.name for each in guesses if each.is_stale]:
            for each in guesses:
                each.is_stale = False
            for batch in (batch for text in texts for batch in _batches(text)):
                self._each(Guess.see, batch, [name for name in stale if name in batch.column_names])
        if self.options.header is None:
            for names in headers:
                self._refuse_values(names)
        refuse_doubts(guesses)
        if self.options.nullstr is None:
            settle_marks(guesses)

    def _refuse_values(self, names: list[str]) -> None:
        """Refuse a header that has a number or a time above each column of those."""
        guesses = [self.guesses[name] for name in names if name in self.guesses]
        typed = [each.name for each in guesses if each.example and not each.is_text]
        is_value = [bool(re.fullmatch(r"[-+]?\.?\d[-+\d.,:/ TZeE]*", name)) for name in typed]
        is_empty = [bool(re.fullmatch(r"(?i)column\d+|true|false|NA", name)) for name in typed]
        if any(is_value) and all(map(max, is_value, is_empty)):
            raise Error(
                f"the first row ({listed(names)}) may be names or values. Say which, with "
                "csv: {header: true} or {header: false}."
            )

    def _write(self, text: Path, names: list[str], target: Location) -> None:
        """Columns that the input leaves out are there by name alone, for messages to offer."""
        read = [name for name in names if name in self.guesses]
        nothing = pa.nulls(0, pa.string())
        types = {name: self.guesses[name].read(nothing, self.database).type for name in read}
        schema = pa.schema({name: types.get(name, pa.null()) for name in names})
        coded = [name for name in read if is_text(types[name])]
        with target.created() as out, pq.ParquetWriter(out, schema, use_dictionary=coded) as writer:
            for batch in _batches(text):
                values = dict(zip(read, self._each(Guess.read, batch, read), strict=True))
                columns = [values.get(name, pa.nulls(len(batch))) for name in names]
                writer.write(pa.record_batch(columns, schema))

    def _each(self, method: Any, batch: pa.RecordBatch, names: Iterable[str]) -> list[Any]:
        def call(name: str) -> Any:
            return method(self.guesses[name], batch[name], self.database)

        return list(self.pool.map(call, names))


def _batches(text: Path) -> Iterator[pa.RecordBatch]:
    with pa.OSFile(str(text)) as stream:
        yield from pa.ipc.open_stream(stream)


@contextmanager
def _reading(file: File) -> Iterator[None]:
    with blame(redacted(file.path)):
        try:
            with as_os_errors():
                yield
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            reason = str(error).strip().splitlines()[0].rstrip(".")
            kind = (
                InterruptedRunError if isinstance(error, ConnectionError | TimeoutError) else Error
            )
            raise kind(f"cannot read it as CSV: {reason}.") from error
