"""SQL expressions, which DuckDB works out on one block at a time.

An expression sees the columns that it names and nothing else: no other row, no clock, no file, no
network and no Python.
"""

import functools
import json
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple

import numpy as np
import pyarrow as pa
from pydantic import AfterValidator, BeforeValidator
lazy import duckdb

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.columns import Column
from dprep.data.types import Flags, Names, Types, is_text, plain, visible
from dprep.errors import Error, JobError, unknown
from dprep.scope import NotYetError, Scope

MOST_CHARACTERS = 100_000
_SETTINGS = {
    "enable_external_access": False,
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
    "temp_directory": "",
    "threads": 1,  # each block has a thread of Dask's already
}
_NOT_ROW_WISE = {
    "WINDOW": "a window",
    "SUBQUERY": "a subquery",
    "STAR": "* or COLUMNS",
    "PARAMETER": "a parameter",
    "POSITIONAL_REFERENCE": "a column by its position",
}
_CLOCK = re.compile(r"current_(date|time|timestamp)|local(time|timestamp)", re.IGNORECASE)
"""Functions that are written like columns."""
_opening = threading.Lock()


def _short(text: str) -> str:
    if len(text) > MOST_CHARACTERS:
        raise ValueError(
            f"an expression has {len(text):,} characters, and the limit is {MOST_CHARACTERS:,}. "
            "Put a long list of values in a table, and join it"
        )
    return text


def _literal(value: Any) -> Any:
    return str(value) if isinstance(value, int | float) else value


SQL = Annotated[
    str,
    BeforeValidator(_literal, json_schema_input_type=str | float | bool),
    AfterValidator(_short),
]


@dataclass(frozen=True)
class Expression:
    """An expression that has been checked against the columns that it reads."""

    query: str
    inputs: Types
    type: pa.DataType

    @classmethod
    def of(cls, text: str, scope: Scope) -> Expression:
        """Refuse all but one row-wise, repeatable expression of this table's columns."""
        names = dict.fromkeys(_column(name, scope) for name in _names_in(text))
        if len({name.lower() for name in names}) < len(names):
            raise JobError("SQL cannot tell apart names that differ only in case. Rename one.")
        return _bound(text, tuple((name, scope.types[name]) for name in names))

    @classmethod
    def condition(cls, text: str, scope: Scope) -> Expression:
        """The same, for an expression that must be true or false."""
        expression = cls.of(text, scope)
        if expression.type not in (pa.bool_(), pa.null()):
            raise JobError(f"it gives {expression.type}, and must be true or false, as x > 0 is.")
        return expression

    @property
    def reads(self) -> Names:
        """The columns that it needs."""
        return tuple(self.inputs)

    def values(self, block: Block) -> pa.Array:
        """Its value in each row."""
        with _refusing(Error):
            result = _ask(self.query, block, self.inputs)
        return _as_duration(result) if pa.types.is_interval(result.type) else result

    def holds(self, block: Block, if_null: bool) -> Flags:
        """Where a condition is true."""
        result = self.values(block).cast(pa.bool_())
        flags = arrays.to_numpy(result)
        return np.where(arrays.valid(result), flags, if_null) if result.null_count else flags


@functools.lru_cache(maxsize=1024)
def _bound(text: str, columns: tuple[tuple[str, pa.DataType], ...]) -> Expression:
    inputs, value = dict(columns), f"(\n{text}\n)"
    empty = Block.blank(inputs)
    with _refusing(JobError):  # WHERE takes no aggregate, even inside a macro, and no unnest
        type_ = _ask(f"SELECT {value} FROM block WHERE {value} IS NULL", empty, inputs).type
    exact = re.search(r"(?i)\b(decimal|numeric|u?hugeint)\b", text)
    if (
        pa.types.is_decimal(type_)
        and not exact
        and not any(map(pa.types.is_decimal, inputs.values()))
    ):
        value, type_ = f"{value}::DOUBLE", pa.float64()  # to SQL, 1.5 is a decimal
    type_ = pa.duration("us") if pa.types.is_interval(type_) else plain(type_)
    return Expression(f"SELECT {value} FROM block", inputs, type_)


def _column(name: str, scope: Scope) -> str:
    """The column that a name stands for. As in SQL, case does not count."""
    names = visible(scope.types)
    alike = [name] if name in names else [each for each in names if each.lower() == name.lower()]
    if len(alike) == 1:
        return alike[0]
    if _CLOCK.fullmatch(name):
        raise _not_repeatable(name)
    if name.lower().startswith(tuple(prefix.lower() for prefix in scope.pending)):
        raise NotYetError
    raise JobError(f"{unknown('column', name, names)} (Text goes in 'single quotes'.)")


# Reading an expression.


@functools.lru_cache(maxsize=1024)
def _names_in(text: str) -> Names:
    """The names that stand for columns. Refuses what is not row-wise or not repeatable."""
    try:
        return tuple(_walk(_parsed(text), frozenset()))
    except RecursionError:
        raise JobError("it is nested too deeply. Split it, or use list_sum([a, b, ...]).") from None


def _parsed(text: str) -> dict[str, Any]:
    with _refusing(JobError), _cursor() as cursor:
        trees = "SELECT json_serialize_sql(?), json_serialize_sql('SELECT 1')"
        given, bare = map(json.loads, cursor.execute(trees, [f"SELECT {text}"]).fetchall()[0])
    if given["error"]:
        raise JobError(f"it is not a valid SQL expression: {given['error_message']}.")
    nodes = [statement["node"] for statement in given["statements"]]
    values = nodes[0].get("select_list", [])
    is_bare = nodes == [bare["statements"][0]["node"] | {"select_list": values}]
    if not is_bare or len(values) != 1 or values[0]["alias"] or "\0" in text:
        raise JobError(
            'it must be one expression, with no clause or alias. Put names with spaces in "quotes".'
        )
    return dict(values[0])


def _walk(node: Any, variables: frozenset[str]) -> Iterator[str]:
    """The names in a tree, other than those of the lambdas' variables."""
    kind = node.get("class") if isinstance(node, dict) else None
    if kind in _NOT_ROW_WISE:
        raise JobError(f"it has {_NOT_ROW_WISE[kind]}, and may use only its own row's values.")
    names = node["column_names"] if kind == "COLUMN_REF" else []
    if kind == "FUNCTION":
        _check_function(node["function_name"].lower(), len(node["arguments"]))
        names = [n for n in node["qualified_name"]["path"][:-1] if n not in ("system", "main")]
    elif kind == "LAMBDA" and node["syntax_type"] == "LAMBDA_KEYWORD":
        variables |= {name.lower() for name in _walk(node["lhs"], frozenset())}
    yield from (name for name in names[:1] if name.lower() not in variables)
    for child in node.values() if isinstance(node, dict) else node:
        if isinstance(child, dict | list):
            yield from _walk(child, variables)


class _Function(NamedTuple):
    is_aggregate: bool
    varies: bool
    """Whether no form of it is constant. Some vary only with the time zone, which is fixed."""
    macros: list[str] | None


@functools.cache
def _functions() -> dict[str, _Function]:
    query = """
        SELECT function_name, bool_and(function_type = 'aggregate'),
            NOT bool_or(stability = 'CONSISTENT') AND function_name != 'error',
            list(macro_definition) FILTER (function_type = 'macro')
        FROM duckdb_functions() WHERE function_type IN ('scalar', 'macro', 'aggregate') GROUP BY 1
    """
    with _cursor() as cursor:
        return {name: _Function(*rest) for name, *rest in cursor.execute(query).fetchall()}


def _check_function(name: str, arguments: int) -> None:
    if (function := _functions().get(name)) is None:
        return  # DuckDB has more to say on it
    if function.is_aggregate:
        raise JobError(f"{name} is an aggregate, and it may use only its own row's values.")
    if function.varies or (name == "age" and arguments < 2):  # which counts from today
        raise _not_repeatable(name)
    for macro in function.macros or ():
        if not macro.startswith(f"{name}(") and any(map(_CLOCK.fullmatch, _names_in(macro))):
            raise _not_repeatable(name)


def _not_repeatable(name: str) -> JobError:
    return JobError(
        f"{name} would give another result on each run. Write out a date, as in "
        "DATE '2026-01-31', and draw rows with sample or split."
    )


# Running one.


@functools.cache
def _database() -> Any:
    database = duckdb.connect(config=dict[str, Any](_SETTINGS))
    database.execute(
        "SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'; "
        "SET lock_configuration = true"
    ).fetchall()
    return database


def _cursor() -> Any:
    """A connection of the caller's own, since threads cannot share one."""
    with _opening:
        return _database().cursor()


@contextmanager
def _refusing(kind: type[Error]) -> Iterator[None]:
    try:
        yield
    except duckdb.Error as error:
        lines = str(error).split("\n\n")[0].splitlines()[:2]  # the rest quotes the whole query
        reason = re.sub(r",? or SET .*", "", " ".join(lines)).rstrip(".")
        reason = reason.replace("WHERE clause", "an expression")
        remedy = (
            "" if kind is JobError or "TRY" in reason else " TRY(...) makes such values missing."
        )
        raise kind(f"{reason:.400}.{remedy}") from None


class _Stream:
    """A table that shows only Arrow's C interface, so that DuckDB does not import pandas."""

    def __init__(self, table: pa.Table) -> None:
        self.table = table

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self.table.__arrow_c_stream__(requested_schema)


def _ask(query: str, block: Block, inputs: Types) -> pa.Array:
    columns = {name: _for_sql(block[name], type_) for name, type_ in inputs.items()}
    with _cursor() as cursor:
        cursor.register(
            "block", _Stream(arrays.table(columns or {"_": np.zeros(block.rows, bool)}))
        )
        return arrays.whole(cursor.sql(query).to_arrow_table().column(0))


def _for_sql(column: Column, type_: pa.DataType) -> pa.Array:
    """NaN is null there too, and text stays in its dictionary."""
    if pa.types.is_floating(type_):
        return arrays.from_numpy(column.floats())
    array = column.arrow()
    return array if is_text(plain(array.type)) else array.cast(plain(type_))


def _as_duration(intervals: pa.Array) -> pa.Array:
    """Parquet has no place for SQL's intervals, which hold months, days and nanoseconds."""
    layout = np.dtype([("months", "i4"), ("days", "i4"), ("nanoseconds", "i8")])
    parts = np.frombuffer(
        intervals.buffers()[1] or b"", layout, len(intervals), 16 * intervals.offset
    )
    missing = arrays.missing_in(intervals)
    if parts["months"][~missing].any():
        raise Error("an interval of months has no fixed length. Count them with date_diff.")
    microseconds = parts["days"] * np.int64(86_400 * 10**6) + parts["nanoseconds"] // 1000
    return arrays.from_numpy(microseconds, missing).cast(pa.duration("us"))
