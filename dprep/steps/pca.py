"""Reduction: principal components."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
from pydantic import Field, field_validator

from dprep.data import arrays
from dprep.data.types import Floats, Names
from dprep.errors import counted
from dprep.families.signal_summaries import SignalFactors
from dprep.families.signalwise import Projection, Signal, SignalStep
from dprep.registry import register
from dprep.scope import Scope
from dprep.summary import Fit

_ROUNDING = 1e-13
"""Singular values this close, as a share of the largest, are equal for all that can be told."""


@dataclass(frozen=True, eq=False)
class Components(Projection):
    """The mean, and the directions that are kept as the rows of `axes`."""

    mean: Floats
    axes: Floats
    variance: Floats
    """Along every direction, kept or not, with divisor n - 1."""

    def table(self, columns: Names) -> pa.Table:
        variance = self.variance[self.kept]
        share = variance / (self.variance.sum() or np.nan)
        values = {"variance": variance, "energy_share": share, "cumulative": np.cumsum(share)}
        return arrays.table({"component": self.kept, **values})

    def notes(self, columns: Names) -> list[str]:
        total, kept = self.variance.sum(), self.variance[self.kept].sum()
        share = f", with {kept / total:.2%} of the energy about the mean" if total else ""
        return [f"keeps {len(self.kept):,} of {counted(self.length, 'component')}{share}"]


@register
class ReducePCA(SignalStep):
    """Replace a signal by its principal components `pc_0`, `pc_1`, ...

    A signal is the selected columns, or one column of lists, of up to 5,700 values. They are
    centred but not scaled, and each axis has its largest weight positive, as in scikit-learn.
    Rows with a gap are not learnt from, and give missing components. The axes come from a QR
    decomposition, so small components stay accurate beside large ones.
    """

    keep: int | float | None = Field(
        None, gt=0, description="A count, or with a point the share of variance. Default: all."
    )

    prefix = "pc"
    examples = (
        {"columns": ["temp", "wind", "humid"], "keep": 2},
        {"columns": ["temp", "wind", "humid", "visits"], "keep": 0.95},
    )

    @field_validator("keep")
    @classmethod
    def _is_count_or_share(cls, keep: float | None) -> float | None:
        if isinstance(keep, float) and keep > 1:
            raise ValueError("give a whole number, or a share of at most 1 (for 95%, write 0.95)")
        return keep

    def count(self, length: int) -> int | None:
        return None if isinstance(self.keep, float) else self.limited(self.keep, length, length)

    def fit(self, scope: Scope) -> Fit[Components]:
        found = yield SignalFactors(scope.columns, signal=Signal.of(scope))
        mean = found.mean[0]
        singular, axes = _principal(found.factor[0, 1:, 1:])
        variance = singular**2 / max(found.rows[0] - 1, 1)
        count = self.count(len(mean))
        if count is None:
            wanted = float(self.keep or 1) * variance.sum() * (1 - _ROUNDING)
            count = 1 + int(np.searchsorted(np.cumsum(variance)[:-1], wanted))
        return Components(len(mean), np.arange(count), mean, axes[:count], variance)

    def forward(self, x: Floats, learnt: Components) -> Floats:
        return learnt.axes @ (x - learnt.mean[:, None])

    def backward(self, y: Floats, learnt: Components) -> Floats:
        return learnt.axes.T @ y + learnt.mean[:, None]


def _principal(factor: Floats) -> tuple[Floats, Floats]:
    """Singular values and axes. Where the data leaves a choice, rounding does not make it."""
    _, singular, axes = np.linalg.svd(factor)
    # Any axes will do for equal values, so take those that lean most towards the first columns.
    steps = np.flatnonzero(-np.diff(singular) > _ROUNDING * singular[0]) + 1
    position = np.sqrt(np.arange(len(axes)))
    for start, stop in pairwise([0, *steps, len(axes)]):
        if len(tied := axes[start:stop]) > 1:
            axes[start:stop] = np.linalg.eigh(tied * position @ tied.T)[1].T @ tied
    largest = np.round(np.abs(axes), 9).argmax(axis=1)
    return singular, axes * np.sign(axes[np.arange(len(axes)), largest])[:, None]
