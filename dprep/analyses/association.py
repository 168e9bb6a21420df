"""Association between columns."""

from itertools import combinations
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import pyarrow as pa
from pydantic import BeforeValidator, Field, model_validator
lazy from scipy.special import chdtrc

from dprep.data import arrays
from dprep.data.groups import Keys, canonical
from dprep.data.types import Floats, Ints, Kind, Names
from dprep.errors import Error, JobError, counted, listed
from dprep.families.columnwise import By
from dprep.learnt import per_group_table
from dprep.registry import register
from dprep.scope import Scope
from dprep.step import Analysis
from dprep.summaries.contingency import MOST_CELLS, Contingency, PairCounts
from dprep.summaries.counts import Counted, Counts
from dprep.summaries.pairwise import Pairwise, pairwise
from dprep.summaries.ranks import pairwise_ranks
from dprep.summary import Fit


def exactly_two(columns: Names) -> Names:
    """Refuse any other number of columns."""
    if len(columns) != 2:
        raise JobError(
            f"it needs two columns, and has {len(columns)}: {listed(columns)}. "
            "Name the two, as in columns: [a, b]."
        )
    return columns


class MatrixAnalysis(Analysis):
    """A number for each two columns, from the rows in which both have a value."""

    method: Literal["pearson", "spearman"] = Field(
        "pearson", description="Of the values, or of their ranks."
    )
    by: By = ()

    also_takes = ("boolean",)

    @model_validator(mode="after")
    def _ranks_all_rows(self) -> Self:
        if self.by and self.method == "spearman":
            raise ValueError("by works with method pearson only. Filter to one group for spearman")
        return self

    @property
    def passes(self) -> int:  # type: ignore[override]
        """Ranks need the values' quantiles, their counts, the exchange and the sums."""
        return 1 if self.method == "pearson" else 5

    def select(self, scope: Scope) -> Names:
        if "column" in (columns := super().select(scope)):
            raise JobError("the result has its own 'column'. Rename that column first.")
        return columns

    def matrix(self, pairs: Pairwise) -> Floats:
        """Of shape (groups, columns, columns)."""
        raise NotImplementedError

    def fit(self, scope: Scope) -> Fit[pa.Table]:
        names, ranked = scope.columns, self.method == "spearman"
        pairs = yield from pairwise_ranks(names) if ranked else pairwise(names, self.by)
        values = dict(zip(names, self.matrix(pairs).transpose(2, 0, 1), strict=True))
        return per_group_table(pairs.groups, {"column": names}, values)


@register
class Correlation(MatrixAnalysis):
    """The correlation of each two columns, over the rows in which both have a value, as in pandas.

    It is missing where either is constant in those rows. Spearman's is exact: each pair is ranked
    over its own rows, and equal values share their mean rank. It sorts in scratch, which takes 20
    bytes a cell, and 4 more for each column that has gaps.
    """

    examples = ({}, {"method": "spearman"}, {"columns": ["temp", "sunny"], "by": "city"})

    def matrix(self, pairs: Pairwise) -> Floats:
        return pairs.correlation()


@register
class Covariance(MatrixAnalysis):
    """The covariance of each two columns, over the rows in which both have a value, as in pandas.

    With `spearman` it is that of their ranks, as in R.
    """

    ddof: int = Field(1, ge=0, description="Subtracted from n in the divisor.")

    def matrix(self, pairs: Pairwise) -> Floats:
        return pairs.covariance(self.ddof)


class CountingAnalysis(Analysis):
    """Treats each distinct value as a category."""

    takes: ClassVar[tuple[Kind, ...]] = ("categorical", "boolean")
    also_takes = ("numeric", "temporal")


@register
class Crosstab(CountingAnalysis):
    """For each two values of two columns: the rows that have both, and what independence expects.

    Values are in sorted order, empty cells are listed, and rows with a gap in either are left out.
    """

    examples = ({"columns": ["city", "label"]},)

    def select(self, scope: Scope) -> Names:
        return exactly_two(super().select(scope))

    def fit(self, scope: Scope) -> Fit[pa.Table]:
        left, right, counts = Contingency.of((yield PairCounts(scope.columns))[scope.columns])
        height, width = len(left.rows), len(right.rows)
        if height * width > MOST_CELLS:
            raise Error(
                f"the table would have {height:,} by {width:,} cells, and the limit is "
                f"{MOST_CELLS:,}. Bin the columns, or pool their rare values."
            )
        observed = np.zeros((height, width), np.int64)
        observed[left.codes, right.codes] = counts
        i, j = np.indices(observed.shape).reshape(2, -1)
        return arrays.table(
            {
                "column_value": arrays.take(left.values, i),
                "other_value": arrays.take(right.values, j),
                "observed": observed,
                "expected": np.outer(left.rows, right.rows) / max(int(counts.sum()), 1),
            }
        )


def _as_text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool | np.bool_) else str(value)


Level = Annotated[str, BeforeValidator(_as_text, json_schema_input_type=str | float | bool)]


@register
class ChiSquare(CountingAnalysis):
    """Pearson's test of independence for each two columns, with no continuity correction.

    Each pair uses the rows in which both have a value. If either has just one value, `df` is 0 and
    `p_value` is 1. Numbers count as categories, and are taken only when asked for.

    With `expected` it tests how well each column fits those shares, which are scaled to its rows.
    `other` is then missing, and `cramers_v` is the root of `statistic / (n * df)`.
    """

    expected: dict[Level, Annotated[float, Field(gt=0)]] | Literal["uniform"] | None = Field(
        None, description="Each value's share or count; or uniform, over the values that occur."
    )

    examples = ({}, {"columns": ["city"], "expected": {"Lima": 0.5, "Oslo": 0.3, "Pune": 0.2}})

    def select(self, scope: Scope) -> Names:
        if len(columns := super().select(scope)) < 2 and self.expected is None:
            raise JobError(
                f"there is only {columns[0]!r}. Name a second column to test for independence, "
                "or give expected to test the fit."
            )
        return columns

    def fit(self, scope: Scope) -> Fit[pa.Table]:
        pairs: list[tuple[str, str | None]]
        if self.expected is None:
            counts = yield PairCounts(scope.columns)
            pairs = list(combinations(scope.columns, 2))
            tests = [Contingency.of(counts[pair]).chi_square() for pair in pairs]
        else:
            counts = yield tuple(Counts(by=(name,)) for name in scope.columns)
            pairs, tests = [(name, None) for name in scope.columns], list(map(self._fit_of, counts))
        n, statistic, df, strength = np.array(tests, float).T
        return arrays.table(
            {
                "column": [a for a, _ in pairs],
                "other": [b for _, b in pairs],
                "n": n.astype(np.int64),
                "statistic": statistic,
                "df": df.astype(np.int64),
                "p_value": chdtrc(np.maximum(df, 1), statistic),
                "cramers_v": strength,
            }
        )

    def _fit_of(self, counts: Counted) -> tuple[float, float, float, float]:
        present = np.flatnonzero(~arrays.missing_in(counts.keys.values[0]))
        seen, observed = counts.keys.take(present), counts.rows[present].astype(float)
        if not (n := observed.sum()):
            return 0, np.nan, 0, np.nan
        shares = np.ones(len(seen))
        if isinstance(self.expected, dict):
            shares = np.array(list(self.expected.values()))
            observed = np.bincount(_places(seen, list(self.expected)), observed, len(shares))
        expected, df = n * shares / shares.sum(), len(shares) - 1
        statistic = ((observed - expected) ** 2 / expected).sum() if df else 0
        return n, statistic, df, np.sqrt(statistic / n / df) if df else np.nan


def _places(seen: Keys, written: list[str]) -> Ints:
    """Where each value of a column is among those that the user wrote."""
    (name,), (values,) = seen.names, seen.values
    try:
        levels = canonical(arrays.texts(written).cast(values.type))
    except pa.ArrowException:
        raise Error(
            f"column {name!r} holds {values.type}, and expected has: {listed(written)}. "
            "Write the values as the column has them."
        ) from None
    if len(levels.unique()) < len(levels):
        raise Error(f"expected has one value of {name!r} twice: {listed(written)}. Give it once.")
    places = Keys(seen.names, (levels,)).find(seen)
    if len(unknown := np.flatnonzero(places == len(levels))):
        raise Error(
            f"expected has no share for {counted(len(unknown), 'value')} of {name!r}: "
            f"{listed(arrays.take(values, unknown).to_pylist())}. Add them, or filter them out."
        )
    return places
