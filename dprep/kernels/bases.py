"""Orthonormal bases for signals. Arrays are (values or coefficients, signals)."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
lazy from scipy.fft import dct, idct

from dprep.data.types import Array, Floats, Ints

_FEW = 64
"""Up to so many coefficients, a matrix product is faster than a whole fast transform."""


@dataclass(frozen=True)
class Basis(ABC):
    """A basis for signals of one length, in order of rising frequency."""

    length: int

    @property
    def size(self) -> int:
        """The number of coefficients."""
        return self.length

    @abstractmethod
    def forward(self, x: Floats, count: int) -> Floats:
        """The first `count` coefficients, in a fresh array."""

    @abstractmethod
    def backward(self, y: Floats) -> Floats:
        """The signals that have these coefficients, all `size` of them."""


@dataclass(frozen=True)
class Haar(Basis):
    """The sum, then the differences from coarse to fine, of the signal padded with zeros."""

    balanced: bool

    @property
    def size(self) -> int:
        return 1 << (self.length - 1).bit_length()

    @cached_property
    def slots(self) -> Ints:
        """Where the values go. Of an odd number of zeros, the later half gets the extra one."""
        if not self.balanced:
            return np.arange(self.length)
        counts = np.array([self.length])
        while len(counts) < self.size:
            counts = np.column_stack([(counts + 1) // 2, counts // 2]).ravel()
        return np.flatnonzero(counts)

    def forward(self, x: Floats, count: int) -> Floats:
        """Sums are scaled only at the end, so equal halves differ by exactly 0."""
        if self.size > self.length:
            x, values = np.zeros((self.size, x.shape[1])), x
            x[self.slots] = values
        y, coarse = np.empty((count, x.shape[1])), 1 << (count - 1).bit_length()
        if 2 * coarse < len(x) and x.flags.c_contiguous:  # the finer differences are not wanted
            x = x.reshape(coarse, len(x) // coarse, x.shape[1]).sum(axis=1)
        while half := len(x) // 2:
            wanted = y[half : 2 * half]
            if end := 2 * len(wanted):
                np.subtract(x[0:end:2], x[1:end:2], out=wanted)
                wanted *= np.sqrt(len(x) / self.size / 2)
            x = x[0::2] + x[1::2]
        y[0] = x[0] * np.sqrt(1 / self.size)
        return y

    def backward(self, y: Floats) -> Floats:
        x = y[:1] * np.sqrt(1 / self.size)
        while (half := len(x)) < self.size:
            step = y[half : 2 * half] * np.sqrt(half / self.size)
            x = np.stack([x + step, x - step], axis=1).reshape(2 * half, -1)
        return np.asarray(x[self.slots])


class Waves(Basis):
    """A basis of sinusoids, whose fast transform gives all coefficients or none."""

    @abstractmethod
    def whole(self, x: Floats) -> Floats:
        """All coefficients."""

    def forward(self, x: Floats, count: int) -> Floats:
        if count > _FEW or count * self.length > 2**20:
            return self.whole(x)[:count]
        return _first_waves(self, count) @ x


@lru_cache(maxsize=4)
def _first_waves(basis: Waves, count: int) -> Floats:
    return np.ascontiguousarray(basis.backward(np.eye(basis.size, count)).T)


@dataclass(frozen=True)
class Cosines(Waves):
    """The discrete cosine transform of type 2 or 4."""

    type: int

    def whole(self, x: Floats) -> Floats:
        return np.asarray(dct(x, self.type, axis=0, norm="ortho"))

    def backward(self, y: Floats) -> Floats:
        return np.asarray(idct(y, self.type, axis=0, norm="ortho"))


class Fourier(Waves):
    """The constant term, then each frequency's real and imaginary parts.

    Those stand for the conjugate frequency too, and so are scaled by the root of 2. The highest
    frequency of an even length is its own conjugate, and has only a real part.
    """

    def whole(self, x: Floats) -> Floats:
        parts = np.ascontiguousarray(np.fft.rfft(x.T, norm="ortho")).view(np.float64)
        parts[:, 1] = parts[:, 0]
        return np.asarray((parts[:, 1 : self.length + 1] * self._scale()).T)

    def backward(self, y: Floats) -> Floats:
        parts = np.zeros((y.shape[1], self.length // 2 * 2 + 2))
        parts[:, 1 : self.length + 1] = y.T / self._scale()
        parts[:, 0], parts[:, 1] = parts[:, 1], 0
        return np.fft.irfft(parts.view(np.complex128), self.length, norm="ortho").T

    def _scale(self) -> Array:
        scale = np.ones(self.length)
        scale[1 : self.length - 1 + self.length % 2] = np.sqrt(2)
        return scale
