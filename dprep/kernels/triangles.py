"""R factors of QR decompositions. Their diagonals are never negative, which makes them unique."""

import numpy as np

from dprep.data.types import Floats, Ints

_PANEL = 512
"""Rows that LAPACK factors at a time, so that they stay in the cache."""
TALL = 2048
"""Rows from which a group is worth calls of its own."""
TINY = 1e-280
"""A smaller sum of squares may have underflowed."""
_INDEPENDENT = 1e-5
"""The least eigenvalue of the terms' cosines at which their products still keep 11 digits."""


def triangle(*stacks: Floats) -> Floats:
    """The factor of matrices of shape (groups, rows, terms), set one on top of another."""
    factor = np.linalg.qr(np.concatenate(stacks, axis=1), mode="r")
    factor *= np.copysign(1, np.diagonal(factor, axis1=1, axis2=2))[:, :, None]
    return np.pad(factor, [(0, 0), (0, factor.shape[2] - factor.shape[1]), (0, 0)])


def triangles(terms: Floats, sizes: Ints) -> Floats:
    """Each group's factor, from `terms` of shape (terms, rows) in the order of the groups."""
    factors = np.zeros((len(sizes), len(terms), len(terms)))
    starts = np.cumsum(sizes) - sizes
    for group in np.flatnonzero(sizes >= TALL):
        factors[group] = _tall(terms[:, starts[group] : starts[group] + sizes[group]])
    # The others are padded with zeros to a power of two, and those of one height go together.
    heights = np.where((sizes > 0) & (sizes < TALL), 2 ** np.frexp(sizes - 1)[1], 0)
    for height in np.flatnonzero(np.bincount(heights)[1:]) + 1:
        alike, rank = np.flatnonzero(heights == height), np.arange(height)
        panels = terms.take(starts[alike, None] + rank, axis=1, mode="clip")
        panels[:, rank >= sizes[alike, None]] = 0
        factors[alike] = triangle(panels.transpose(1, 2, 0))
    return factors


def from_products(products: Floats) -> Floats | None:
    """Factors by Cholesky, which is five times as fast as Householder; None if that is not safe."""
    unit = np.eye(products.shape[-1])
    lengths = np.sqrt(np.diagonal(products, 0, -2, -1))[..., None, :]
    if not (lengths < 1e150).all():
        return None
    divisor = np.where(lengths > 0, lengths, 1)
    cosines = np.where(unit, 1, products / divisor / divisor.mT)
    try:
        np.linalg.cholesky(cosines - _INDEPENDENT * unit)
    except np.linalg.LinAlgError:
        return None
    return np.asarray(np.linalg.cholesky(cosines).mT * lengths)


def _tall(terms: Floats) -> Floats:
    (width, rows), products = terms.shape, terms @ terms.T
    underflows = terms[products.diagonal() < TINY].any()
    if not underflows and (factor := from_products(products)) is not None:
        return factor
    height = _PANEL if width <= _PANEL // 8 else rows
    whole = rows // height * height
    panels = np.linalg.qr(terms[:, :whole].reshape(width, -1, height).transpose(1, 2, 0), mode="r")
    return np.asarray(triangle(np.reshape(panels, (1, -1, width)), terms[:, whole:].T[None])[0])
