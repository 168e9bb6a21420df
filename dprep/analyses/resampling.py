"""Resampling."""

from typing import Self

import numpy as np
import pyarrow as pa
from pydantic import Field, model_validator

from dprep.analyses.association import exactly_two
from dprep.data.types import Names
from dprep.families.columnwise import By, Seed
from dprep.learnt import per_group_table, refuse_unlearnt
from dprep.registry import register
from dprep.scope import Scope
from dprep.step import Analysis
from dprep.summaries.bootstrap import bootstrap
from dprep.summaries.jackknife import jackknife
from dprep.summaries.resamples import Interval, Resampling
from dprep.summaries.statistics import Estimates, Statistic, StatisticName
from dprep.summary import Fit


class ResamplingAnalysis(Analysis):
    """Says how far a statistic can be trusted."""

    statistic: StatisticName = Field("mean", description="Of each column; correlation is of two.")
    by: By = ()
    ddof: int = Field(1, ge=0, description="Subtracted from n in variance and std.")
    confidence: float = Field(0.95, gt=0, lt=1, description="That of the interval, low to high.")

    also_takes = ("boolean",)

    def select(self, scope: Scope) -> Names:
        columns = super().select(scope)
        return exactly_two(columns) if self.statistic == "correlation" else columns

    def estimates(self, statistic: Statistic) -> Fit[Estimates]:
        """The numbers, for each group."""
        raise NotImplementedError

    def fit(self, scope: Scope) -> Fit[pa.Table]:
        statistic = Statistic(self.statistic, scope.columns, self.by, self.ddof)
        groups, count, estimate, bias, se, low, high = yield from self.estimates(statistic)
        units, rmse = statistic.units, np.hypot(bias, se)
        if isinstance(self.columns, tuple):
            refuse_unlearnt([units[j] for j in np.flatnonzero(~count.any(axis=0))])
        values = {"estimate": estimate, "bias": bias, "corrected": estimate - bias, "se": se}
        with np.errstate(over="ignore"):
            values |= {"mse": rmse**2, "rmse": rmse, "low": low, "high": high}
        labels = {"column": units, "statistic": [self.statistic] * len(units)}
        return per_group_table(groups, labels, values)


@register
class Jackknife(ResamplingAnalysis):
    """The bias and standard error of a statistic, from leaving out each value in turn.

    `corrected` is `estimate - bias`, and `mse` is `se**2 + bias**2`. The interval is Tukey's:
    `corrected` plus or minus `se` times Student's t, cut to what the statistic can be. Results are
    missing if leaving out some value leaves the statistic undefined.

    The jackknife's `se` of a median does not settle as rows are added, so prefer `bootstrap` there.
    The median's interval is instead that of the sign test, which needs 6 values at 95%.
    """

    examples = (
        {},
        {"statistic": "std", "by": "city"},
        {"statistic": "median"},
        {"statistic": "correlation", "columns": ["temp", "humid"]},
    )

    @property
    def passes(self) -> int:  # type: ignore[override]
        """The mean's follows from the variance."""
        return 1 if self.statistic == "mean" else 2

    def estimates(self, statistic: Statistic) -> Fit[Estimates]:
        return jackknife(statistic, self.confidence)


@register
class Bootstrap(ResamplingAnalysis):
    """The bias, standard error and interval of a statistic, from resamples of the rows.

    Each resample draws `size` rows of a group with replacement, the same for all columns. The
    statistic skips their gaps, and a resample in which it is undefined is left out. For the median,
    which needs no resample to be made, `size` counts the values that are present, and groups with
    as many share their draws.

    `bias` is the resamples' mean less `estimate`, `corrected` is `estimate - bias`, and `mse` is
    `se**2 + bias**2`. With `size`, all describe a sample of that size. Fewer than two values give
    none of them.

    `bca` corrects the `percentile` interval for bias and skew, as in SciPy; a median always gets
    the percentile one. `studentized` (bootstrap-t), for variance and std, measures each resample's
    error by its own standard error. From 20 normal values its 95% interval covers 94% of the time,
    and BCa's 89%. Its upper end is infinite if many resamples are constant. Every interval covers
    less often when values are few and skewed.
    """

    resamples: int = Field(1000, ge=2, le=100_000, description="How many to draw.")
    size: int | None = Field(None, ge=1, lt=2**31, description="Rows in each. Default: as many.")
    interval: Interval | None = Field(
        None, description="Default: studentized for variance and std, and else bca."
    )
    seed: Seed = 0

    examples = (
        {},
        {"statistic": "variance", "by": "city", "resamples": 200, "seed": 7},
        {"statistic": "median", "by": "label", "confidence": 0.9},
        {
            "statistic": "correlation",
            "columns": ["temp", "humid"],
            "size": 50,
            "interval": "percentile",
        },
    )

    @model_validator(mode="after")
    def _suits_the_statistic(self) -> Self:
        if self.interval == "studentized" and not self._of_spread:
            raise ValueError(f"studentized is for variance and std. Use bca for a {self.statistic}")
        return self

    @property
    def _of_spread(self) -> bool:
        return self.statistic in ("variance", "std")

    @property
    def passes(self) -> int:  # type: ignore[override]
        """All resamples share the last."""
        return 2 if self.interval == "percentile" or self.statistic == "median" else 3

    def estimates(self, statistic: Statistic) -> Fit[Estimates]:
        interval = self.interval or ("studentized" if self._of_spread else "bca")
        parameters = self.resamples, self.size, self.confidence, interval, self.seed
        return bootstrap(Resampling(statistic, *parameters))
