"""How alike the values of columns are, from their specimens. Each measure runs from 0 to 1."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy from scipy.sparse import csr_array

from dprep.data import arrays
from dprep.data.casting import as_text
from dprep.data.hashing import hash_values
from dprep.data.types import Array, Floats
from dprep.summaries.specimens import KEPT, Specimen

_STEPS = (np.arange(128) + 0.5) / 128
_SHAPES = {r"\p{Lu}": "A", r"[^\PL\p{Lu}]+": "a", "A{4,}": "AAAA", r"\.9{4,}": ".9999"}
Side = Sequence[Specimen]


class Evidence(NamedTuple):
    """Arrays with a row for each column of one table, and a column for each of the other."""

    overlap: Floats
    """The same values, as often."""
    shape: Floats
    """The same patterns of letters, digits and signs, such as AA-999."""
    distribution: Floats
    """Of numbers and times, or else of the pairs of letters in text."""


def value_likeness(ours: Side, theirs: Side) -> Evidence:
    """Compare each column with each. Text that is all digits counts as numbers."""
    left, right = list(map(_as_numbers, ours)), list(map(_as_numbers, theirs))
    texts = [each._replace(values=as_text(each.values)) for each in left + right]
    features = map(_values, texts), _shapes(texts), map(_letters, texts)
    overlap, shape, letters = (_shared(each, len(left)) for each in features)
    by_rows = _closeness(left, right)
    # A sample may hit a very common value in one table, and miss it in the other.
    by_values = _closeness(*([_once(each) for each in side] for side in (left, right)))
    sampled = np.logical_or.outer(
        *([len(s.values) == KEPT for s in side] for side in (left, right))
    )
    numbers = np.where(sampled, np.maximum(by_rows, by_values), by_rows)
    return Evidence(overlap, shape, np.where(np.isnan(numbers), letters, numbers))


def is_numeric(specimen: Specimen) -> bool:
    """Whether it has values, and all read as numbers."""
    return len(specimen.values) > 0 and _as_numbers(specimen).values.type == pa.float64()


def _as_numbers(specimen: Specimen) -> Specimen:
    with suppress(pa.ArrowInvalid):
        return specimen._replace(values=specimen.values.cast(pa.float64()))
    return specimen


def _once(specimen: Specimen) -> Specimen:
    return specimen._replace(counts=np.ones_like(specimen.counts))


def _values(specimen: Specimen) -> tuple[Array, Array]:
    return hash_values(pc.utf8_lower(specimen.values)), specimen.counts


def _shapes(side: Side) -> Iterable[tuple[Array, Array]]:
    """All columns go together, since a pattern takes longer to compile than to apply to one."""
    distinct, counts = zip(*map(_in_nines, side), strict=True)
    texts = pa.concat_arrays(distinct)
    for pattern, mark in _SHAPES.items():
        texts = pc.replace_substring_regex(texts, pattern, mark)
    starts = np.cumsum(list(map(len, distinct)))[:-1]
    return zip(np.split(hash_values(texts), starts), counts, strict=True)


def _in_nines(specimen: Specimen) -> tuple[pa.Array, Array]:
    """The few texts that still differ once each digit is a 9, and the rows of each."""
    data, offsets = _bytes(specimen.values)
    nines = pa.py_buffer(np.where(data - ord("0") < 10, ord("9"), data))
    texts = pa.LargeStringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), nines)
    coded = texts.dictionary_encode()
    return coded.dictionary, np.bincount(arrays.to_numpy(coded.indices), specimen.counts)


def _letters(specimen: Specimen) -> tuple[Array, Array]:
    """Each pair of bytes, with a zero between values, as often as the root of its value's rows."""
    data, offsets = _bytes(pc.utf8_lower(specimen.values))
    codes = np.insert(data, offsets, 0).astype(np.int64)
    weights = np.repeat(specimen.counts**0.5, np.diff(offsets) + 1)
    totals = np.bincount(codes[:-1] * 256 + codes[1:], weights)
    return np.flatnonzero(totals), totals[totals > 0]


def _bytes(texts: pa.Array) -> tuple[Array, Array]:
    """All texts end to end, and where each starts."""
    _, offsets, data = pa.concat_arrays([texts.cast(pa.large_string())]).buffers()
    starts = np.frombuffer(offsets, np.int64, len(texts) + 1)
    return np.frombuffer(data, np.uint8, starts[-1]), starts


def _shared(features: Iterable[tuple[Array, Array]], left: int) -> Floats:
    """Bhattacharyya's coefficient of the frequencies of features, for the first `left` columns."""
    keys, weights = zip(*features, strict=True)
    known, places = np.unique(np.concatenate(keys), return_inverse=True)
    rows = np.repeat(np.arange(len(keys)), list(map(len, keys)))
    shares = np.concatenate([each / max(each.sum(), 1) for each in weights])
    roots = csr_array((shares, (rows, places)), (len(keys), len(known))).sqrt()
    shared: Floats = (roots[:left] @ roots[left:].T).toarray()
    return shared


class _Curve(NamedTuple):
    """A distribution function."""

    values: Floats
    shares: Floats
    size: float
    """As many independent rows would tell as much."""

    @classmethod
    def of(cls, specimen: Specimen) -> _Curve:
        values = arrays.to_floats(specimen.values)
        order, weights = np.argsort(values), specimen.counts / specimen.counts.sum()
        size = specimen.counts.sum() if len(values) < KEPT else 1 / np.sum(weights**2)
        return cls(values[order], np.append(0, np.cumsum(weights[order])), float(size))

    def at(self, points: Floats) -> Floats:
        return self.shares[np.searchsorted(self.values, points, "right")]

    def along(self, rising: Floats) -> Floats:
        """The same at very many points in order, for which a search each would be slow."""
        steps = np.searchsorted(rising, self.values)
        return np.repeat(self.shares, np.diff(steps, prepend=0, append=len(rising)))


def _closeness(left: Side, right: Side) -> Floats:
    """Falls with Kolmogorov and Smirnov's distance, as far as chance does not explain that."""
    at = [[j for j, each in enumerate(side) if is_numeric(each)] for side in (left, right)]
    result = np.full((len(left), len(right)), np.nan)
    if all(at):
        a, b = [_Curve.of(left[j]) for j in at[0]], [_Curve.of(right[j]) for j in at[1]]
        distance = np.maximum(_distances(a, b), _distances(b, a).T)
        chance = np.sqrt(np.add.outer(*([1 / curve.size for curve in side] for side in (a, b))))
        result[np.ix_(*at)] = 1 / (1 + (np.maximum(distance - chance, 0) / (0.05 + chance)) ** 3)
    return result


def _distances(left: Sequence[_Curve], right: Sequence[_Curve]) -> Floats:
    """The greatest gap between two curves, at the quantiles of the one on the right."""
    points = np.array([c.values[np.searchsorted(c.shares, _STEPS) - 1] for c in right])
    own = np.array([curve.at(row) for curve, row in zip(right, points, strict=True)])
    rising, places = np.unique(points, return_inverse=True)
    return np.array([np.abs(curve.along(rising)[places] - own).max(axis=1) for curve in left])
