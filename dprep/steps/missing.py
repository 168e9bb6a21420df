"""Missing values: one value per column and group."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from dprep.data import arrays
from dprep.data.groups import Keys
from dprep.data.types import Array, Floats
from dprep.families.columnwise import FormulaStep
from dprep.learnt import PerColumn
from dprep.registry import register
from dprep.scope import Scope
from dprep.summaries.moments import Moments, MomentState
from dprep.summaries.quantiles import quantiles
from dprep.summary import Fit, Grouped, Summary


@dataclass(frozen=True, eq=False)
class Fill(PerColumn):
    """What takes the place of a missing number."""

    value: Floats


class FillStep(FormulaStep):
    """Fills the gaps in numeric columns with what `fit` returns."""

    keeps_units = True

    def completes(self, name: str, scope: Scope) -> bool:
        return True

    def formula(self, x: Floats, learnt: Fill) -> Array:
        return arrays.without_gaps(x, learnt.value)

    def foresees(self, summary: Summary[Any], scope: Scope) -> bool:
        return (
            type(summary) is Moments
            and not self.suffix
            and set(self.by) <= set(summary.by)
            and set(scope.columns).isdisjoint(summary.by)
        )

    def foresee(
        self, summary: Summary[Any], before: Grouped[MomentState], scope: Scope, learnt: Fill
    ) -> Any:
        """Filling adds so many copies of one value, whose moments are known."""
        keys, state = before
        own = Keys(self.by, tuple(keys.columns()[name] for name in self.by))
        codes = learnt.groups.find(own) if self.by else np.zeros(len(keys), np.int64)
        value = np.full(state.mean.shape, np.nan)
        filled = {name: j for j, name in enumerate(scope.columns)}
        for j, name in enumerate(summary.columns):
            if name in filled:
                fills = learnt.at(filled[name], codes).value
                value[:, j] = self.finished(fills, name, scope)
        gaps = state.rows - state.present - state.infinite
        return summary.combine([before, Grouped(keys, MomentState.constant(gaps, value))]).state


@register
class ImputeMean(FillStep):
    """Fill each gap with its column's mean."""

    examples = ({}, {"by": ["city", "label"]})

    def fit(self, scope: Scope) -> Fit[Fill]:
        moments = yield Moments(scope.columns, by=self.by)
        return Fill(moments.groups, moments.mean)


@register
class ImputeMedian(FillStep):
    """Fill each gap with its column's exact median."""

    passes = 2
    examples = ({}, {"columns": ["temp", "wind"], "by": "city"})

    def fit(self, scope: Scope) -> Fit[Fill]:
        median = yield from quantiles(scope.columns, [0.5], self.by)
        return Fill(median.groups, median.values[..., 0])
