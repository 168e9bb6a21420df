"""Which files are CSV, and what users may say of how they are written."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from dprep.data.types import parse_type
from dprep.io.packing import PACKED
from dprep.io.storage import redacted
from dprep.parameters import Name, NameList, Parameters

_MARKS = ("NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "\\N", "?")


def _tab(value: Any) -> Any:
    """A shell, and YAML outside double quotes, leave \\t as two characters."""
    return "\t" if value in ("\\t", "tab") else value


def _encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError(f"there is no encoding {name!r}. Try cp1252, latin-1 or utf-16") from None
    return name


def _type(name: str) -> str:
    try:
        parse_type(name)
    except ValueError:
        raise ValueError(f"there is no type {name!r}. Try string, int64 or float64") from None
    return name


Character = Annotated[str, Field(pattern=r"^[^\r\n]$"), BeforeValidator(_tab)]


class Csv(Parameters):
    """How CSV files are written, in DuckDB's words. It finds what is left out."""

    delimiter: Character | None = Field(None, description="What stands between cells.")
    quote: str = Field('"', max_length=1, description="What encloses a cell; '' for nothing.")
    escape: Character | None = Field(None, description="Before a quote in a cell. Default: itself.")
    comment: str = Field("", max_length=1, description="Starts a remark, which is passed over.")
    encoding: Annotated[str, AfterValidator(_encoding)] = Field(
        "utf-8-sig", description="By Python's names, such as cp1252 or utf-16."
    )
    skip: int | None = Field(None, ge=0, description="The number of lines above the header.")
    header: bool | None = Field(None, description="Whether the first row names the columns.")
    null_padding: bool = Field(False, description="Fill rows that end early with missing values.")
    nullstr: NameList | None = Field(None, description="What means missing, besides an empty cell.")
    decimal_separator: str | None = Field(None, pattern="^[.,]$", description="'.' or ','.")
    thousands: Character | None = Field(None, description="What groups the digits of numbers.")
    dateformat: str | None = Field(None, description="Such as %d/%m/%Y.")
    timestampformat: str | None = Field(None, description="Such as %d/%m/%Y %H:%M.")
    types: dict[Name, Annotated[str, AfterValidator(_type)]] = Field(
        {}, description="Types by column, as in `cast`. A string is kept as it is written."
    )

    @property
    def marks(self) -> list[str]:
        """All that may mean missing."""
        return ["", " ", *(_MARKS if self.nullstr is None else self.nullstr)]


def is_csv(path: str, declared: bool) -> bool:
    """By its name. With `csv` options `declared`, any file is that is not named as Parquet."""
    name = redacted(f"://{path}").lower()  # a signed URL ends in its query
    if declared:
        return not name.endswith((".parquet", ".parq", ".pq"))
    return bool(re.search(rf"\.(csv|tsv|tab|psv|txt)({'|'.join(PACKED)})?$", name))
