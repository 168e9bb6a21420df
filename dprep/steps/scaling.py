"""Scaling."""

from pydantic import Field

from dprep.columnwise import Affine, AffineStep, divisor
from dprep.registry import register
from dprep.scope import Scope
from dprep.summaries.moments import Moments
from dprep.summary import Fit


@register
class ScaleZScore(AffineStep):
    """Subtract the mean and divide by the standard deviation. A constant column becomes 0."""

    ddof: int = Field(0, ge=0, description="Subtracted from n in the variance.")

    examples = ({}, {"columns": ["temp", "wind"], "by": "city", "ddof": 1, "suffix": "_z"})

    def fit(self, scope: Scope) -> Fit[Affine]:
        moments = yield Moments(scope.columns, by=self.by)
        return Affine(moments.groups, shift=moments.mean, scale=divisor(moments.std(self.ddof)))
