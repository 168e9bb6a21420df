"""Reduction: wavelet, cosine and Fourier transforms.

A row is a signal: the selected columns in the order given, or one column of lists. Its
coefficients replace it, at the end of the table. Every transform is orthonormal: with all
coefficients it keeps lengths and distances, and with fewer no distance grows. A signal with a gap
gives missing coefficients. `inverse_transform` takes those that were not kept as 0.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
from pydantic import Field

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.types import HIDDEN, Floats, Names
from dprep.errors import counted
from dprep.families.signal_summaries import Energy, row_squares
from dprep.families.signalwise import Projection, Signal, SignalStep
from dprep.kernels.bases import Basis, Cosines, Fourier, Haar
from dprep.registry import register
from dprep.scope import Scope
from dprep.summary import Fit

_KEPT, _TOTAL = HIDDEN + "kept", HIDDEN + "total"


@dataclass(frozen=True, eq=False)
class Spectrum(Projection):
    """Which of `size` coefficients are kept, and how much of the signals they hold."""

    size: int
    energy: Floats
    """The sum of squares of each one that is kept."""
    total: float
    """That of all values; 0 if it is not known."""

    def tallied(self, tally: Mapping[str, Any]) -> Self:
        if self.total or _TOTAL not in tally:
            return self
        return replace(self, energy=tally[_KEPT], total=float(tally[_TOTAL]))

    def table(self, columns: Names) -> pa.Table:
        share = self.energy / (self.total or np.nan)
        values = {"coefficient": self.kept, "energy_share": share, "cumulative": np.cumsum(share)}
        return arrays.table(values)

    def notes(self, columns: Names) -> list[str]:
        share = f", with {self.energy.sum() / self.total:.2%} of the energy" if self.total else ""
        return [f"keeps {len(self.kept):,} of {counted(self.size, 'coefficient')}{share}"]


class TransformStep(SignalStep):
    """Writes the signal in a basis that is fixed beforehand."""

    keep: int | None = Field(None, ge=1, description="The number of coefficients. Default: all.")
    choose: Literal["lowest", "variance"] = Field(
        "lowest", description="Keep the lowest frequencies, or those that vary most between rows."
    )
    threshold: float = Field(0, ge=0, description="Coefficients of smaller magnitude become 0.")

    def basis(self, length: int) -> Basis:
        """The basis for signals of this length."""
        raise NotImplementedError

    def count(self, length: int) -> int | None:
        count = self.limited(self.keep, length, self.basis(length).size)
        return count if self.choose == "lowest" or self.keep is None else None

    def candidates(self, x: Floats) -> Floats:
        """The coefficients that may be kept."""
        basis = self.basis(len(x))
        return basis.forward(x, self.count(len(x)) or basis.size)

    def fit(self, scope: Scope) -> Fit[Spectrum]:
        signal = Signal.of(scope)
        count = self.count(signal.length) if signal.length else None
        if count and scope.is_written and not scope.parts:
            # Only the energy is left to learn, and `observe` adds that up without another pass.
            size = self.basis(signal.length).size
            return Spectrum(signal.length, np.arange(count), size, np.zeros(count), 0.0)
        found = yield Energy(
            scope.columns, self.threshold, signal=signal, transform=self.candidates
        )
        length = int(found.length)
        if not length or not (found.rows or self.count(length)):
            raise signal.refuse_none()
        kept = np.arange(len(found.kept))
        if not self.count(length):  # variances that differ only by rounding are tied
            spread = np.round(np.sqrt(found.squares / (found.squares.max() or 1)), 10)
            kept = np.sort(np.argsort(-spread, kind="stable")[: self.keep])
        return Spectrum(length, kept, self.basis(length).size, found.kept[kept], float(found.total))

    def forward(self, x: Floats, learnt: Spectrum) -> Floats:
        y = self.basis(learnt.length).forward(x, int(learnt.kept[-1]) + 1)
        y = y if len(y) == len(learnt.kept) else y[learnt.kept]
        return np.where(np.abs(y) < self.threshold, 0, y) if self.threshold else y

    def backward(self, y: Floats, learnt: Spectrum) -> Floats:
        coefficients = np.zeros((learnt.size, y.shape[1]))
        coefficients[learnt.kept] = y
        return self.basis(learnt.length).backward(coefficients)

    def observe(self, block: Block, coefficients: Floats, energy: Floats, learnt: Spectrum) -> None:
        if not learnt.total:
            whole = ~np.isnan(energy)
            kept = row_squares(coefficients if whole.all() else coefficients.compress(whole, 1))
            sums: dict[str, Any] = {_KEPT: kept, _TOTAL: energy[whole].sum()}
            block.tally.update(sums)


@register
class ReduceHaar(TransformStep):
    """Replace a signal by its Haar wavelet coefficients `haar_0`, `haar_1`, ...

    They come in the order of PyWavelets' `wavedec`: the sum, then differences from coarse to fine.
    A signal is padded with zeros to a power of two, and has that many coefficients. `balanced`
    shares the zeros between the halves, recursively, and the later half gets an odd one. Zeros far
    from the values take energy from the low coefficients, so centre such signals first.
    """

    pad: Literal["balanced", "end"] = Field("balanced", description="Where the zeros go.")

    prefix = "haar"
    examples = (
        {"columns": ["temp", "wind", "humid"]},
        {"columns": ["temp", "wind", "humid"], "keep": 2, "choose": "variance", "pad": "end"},
    )

    def basis(self, length: int) -> Basis:
        return Haar(length, self.pad == "balanced")


@register
class ReduceDCT(TransformStep):
    """Replace a signal by its discrete cosine coefficients `dct_0`, `dct_1`, ...

    They are those of SciPy's `dct` with `norm="ortho"`.
    """

    type: Literal[2, 4] = Field(2, description="The type of the transform.")

    prefix = "dct"
    examples = ({"columns": ["temp", "wind", "humid", "visits"], "keep": 2, "threshold": 1},)

    def basis(self, length: int) -> Basis:
        return Cosines(length, self.type)


@register
class ReduceDFT(TransformStep):
    """Replace a signal by its Fourier coefficients `dft_0`, `dft_1`, ..., as real numbers.

    `dft_0` is the constant term of NumPy's `rfft` with `norm="ortho"`. Coefficients 2k - 1 and 2k
    are the real and imaginary parts of frequency k, times the root of 2, so an odd `keep` holds
    whole frequencies. The last one of an even length is the highest frequency, which is real.
    """

    prefix = "dft"
    examples = ({"columns": ["temp", "wind", "humid", "visits"], "keep": 3},)

    def basis(self, length: int) -> Basis:
        return Fourier(length)
