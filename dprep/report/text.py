"""Numbers and values as people read them."""

from typing import Any

import pyarrow as pa


def rounded(value: float | None) -> str:
    """A figure at a glance. No comma below 10,000, where it may be a year."""
    if value is None:
        return ""
    return f"{value:,.0f}" if 9999.5 <= abs(value) < 1e9 else f"{value:.4g}"


def percent(share: float) -> str:
    """A share, which reads as none or all only if it is."""
    if 0 < share < 0.001 or 0.999 < share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.1%}".replace(".0", "")


def rows_of(table: pa.Table) -> list[tuple[Any, ...]]:
    """The rows of a small table. Times come as text, since Python's own hold no nanoseconds."""
    columns = (c.cast(pa.string()) if pa.types.is_temporal(c.type) else c for c in table.columns)
    return list(zip(*(column.to_pylist() for column in columns), strict=True))
