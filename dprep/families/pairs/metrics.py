"""The metrics. Each is a formula for the distances of one tile, and a line in `METRICS`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from dprep.data.types import Floats, Kind
from dprep.families.pairs.points import Points, fold
lazy from dprep.kernels import distances

MetricName = Literal[
    "euclidean",
    "manhattan",
    "minkowski",
    "chebyshev",
    "min",
    "cosine",
    "dot",
    "correlation",
    "mahalanobis",
    "hamming",
    "matching",
    "jaccard",
    "tanimoto",
    "gower",
]


@dataclass(frozen=True, eq=False)
class Measure:
    """A metric with all that it needs to know."""

    name: MetricName = "euclidean"
    similarity: bool = False
    p: float = 2
    weights: Floats | float = 1
    """For Gower: one over each column's range, and infinite where values are only equal or not."""
    asymmetric: tuple[int, ...] = ()
    """For Gower: the columns that do not count for a pair if both have 0."""

    @property
    def metric(self) -> Metric:
        """Its declaration."""
        return METRICS[self.name]

    def between(self, x: Points, y: Points) -> Floats:
        """The distances, NaN for a pair that shares no column. They may be written to."""
        with np.errstate(all="ignore"):
            return self.metric.formula(self, x, y)

    def shown(self, distances: Floats) -> Floats:
        """The same as similarities, in place, if those were asked for."""
        if self.similarity:
            np.subtract(self.metric.similar_from or 0, distances, out=distances)
        return distances


@dataclass(frozen=True)
class Metric:
    """What the rest of dprep knows of a metric."""

    formula: Callable[[Measure, Points, Points], Floats]
    takes: tuple[Kind, ...] = ("numeric",)
    """The kinds of column that it picks by default."""
    similar_from: float | None = None
    """The similarity is this less the distance; None if it has none."""
    values: Literal["amounts", "levels", "presence", "mixed"] = "amounts"
    learns: Literal["ranges", "covariance"] | None = None
    space: Literal["values", "direction", "shape"] | None = None
    """The form of the points in which it grows with the Euclidean distance, if there is one."""
    norm: float | None = None
    """The p for which it is the p-norm of two points' difference, if a k-d tree can take that."""


def rounding(points: Points) -> float:
    """How far from 1 rounding can take the distance of two directions at a right angle."""
    return (points.width + 8) * 2.0**-52


def _shared(x: Points, y: Points) -> Floats | float:
    """The number of columns that both points have."""
    return fold("common_bits", x.present, y.present) if x.has_gaps or y.has_gaps else x.width


def _scaled_up(total: Floats, x: Points, y: Points) -> Floats:
    """A sum over the shared columns, as if the others were like them."""
    if not (x.has_gaps or y.has_gaps):
        return total
    shared = _shared(x, y)
    return np.where(shared < x.width, total * x.width / shared, total)


def _where_shared(values: Floats, x: Points, y: Points) -> Floats:
    return np.where(_shared(x, y), values, np.nan) if x.has_gaps or y.has_gaps else values


def _unequal(x: Points, y: Points) -> Floats:
    if x.is_binary and y.is_binary:
        return fold("differing_bits", x.zeros, y.zeros)
    return fold("capped_sizes", x, y, 1, np.inf)


def _euclidean(measure: Measure, x: Points, y: Points) -> Floats:
    if x.has_gaps or y.has_gaps:
        return np.sqrt(_scaled_up(fold("known_squares", x, y), x, y))
    return fold("lengths", x, y)


def _manhattan(measure: Measure, x: Points, y: Points) -> Floats:
    if x.has_gaps or y.has_gaps:
        return _scaled_up(fold("capped_sizes", x, y, np.inf), x, y)
    return fold("sizes", x, y)


def _minkowski(measure: Measure, x: Points, y: Points) -> Floats:
    total, p = fold("powers", x, y, measure.p), measure.p
    unit = None
    if total.min() < 1e-280 or total.max() > 1e280:  # redone in units of the greatest difference
        unit = fold("greatest", x, y) if p > 1 else np.zeros(total.shape)
        spoilt = ((total < 1e-280) | (total > 1e280)) & (unit > 0)
        unit[~spoilt] = 1
        for column in range(x.width if spoilt.any() else 0):
            sizes = np.abs(np.subtract.outer(x.values[column], y.values[column]))[spoilt]
            powers = np.nan_to_num(sizes / unit[spoilt]) ** p
            total[spoilt] = powers + total[spoilt] if column else powers
    root: Floats = _scaled_up(total, x, y) ** (1 / p)
    return root if unit is None else root * unit


def _extreme(term: str, measure: Measure, x: Points, y: Points) -> Floats:
    return _where_shared(fold(term, x, y), x, y)


def _angle(measure: Measure, x: Points, y: Points) -> Floats:
    centred = measure.metric.space == "shape"
    u, v = (x.shape, y.shape) if centred else (x.direction, y.direction)
    angles = fold("angles", u, v, rounding(u))
    if x.has_gaps or y.has_gaps:
        distances.mend_angles(x.values.T, y.values.T, centred, angles := angles.copy())
    return angles


def _dot(measure: Measure, x: Points, y: Points) -> Floats:
    products = _scaled_up(fold("products", x.filled, y.filled), x, y)
    return np.subtract(0, products, out=products)


def _tanimoto(measure: Measure, x: Points, y: Points) -> Floats:
    """1 - xy / (xx + yy - xy), in a form in which close points lose no digits."""
    squares, whole = fold("known_squares", x, y), fold("products", x.filled, y.filled)
    whole += squares
    return _where_shared(np.divide(squares, whole, out=squares, where=squares > 0), x, y)


def _hamming(measure: Measure, x: Points, y: Points) -> Floats:
    return _scaled_up(_unequal(x, y), x, y)


def _matching(measure: Measure, x: Points, y: Points) -> Floats:
    unequal = _unequal(x, y)
    return np.divide(unequal, _shared(x, y), out=unequal)


def _jaccard(measure: Measure, x: Points, y: Points) -> Floats:
    unequal = _unequal(x, y)
    if x.has_gaps or y.has_gaps:
        either = _shared(x, y) - fold("common_bits", x.zeros, y.zeros)
        return _where_shared(unequal / either.clip(1), x, y)
    twice_either = unequal + y.total
    twice_either += x.total.clip(1e-300)[:, None]  # so that 0 / 0 is 0
    unequal += unequal
    return np.divide(unequal, twice_either, out=unequal)


def _gower(measure: Measure, x: Points, y: Points) -> Floats:
    total = fold("capped_sizes", x, y, 1, measure.weights)
    count = _shared(x, y)
    if measure.asymmetric:
        a, b = (Points(each.values[list(measure.asymmetric)]).zeros for each in (x, y))
        count = count - fold("common_bits", a, b)
    return np.divide(total, count, out=total)


_BINARY: tuple[Kind, ...] = ("numeric", "boolean")
_ANY: tuple[Kind, ...] = ("numeric", "boolean", "categorical", "temporal")

METRICS: dict[MetricName, Metric] = {
    "euclidean": Metric(_euclidean, space="values", norm=2),
    "manhattan": Metric(_manhattan, norm=1),
    "minkowski": Metric(_minkowski),
    "chebyshev": Metric(partial(_extreme, "greatest"), norm=np.inf),
    "min": Metric(partial(_extreme, "least")),
    "cosine": Metric(_angle, similar_from=1, space="direction"),
    "dot": Metric(_dot, similar_from=0),
    "correlation": Metric(_angle, similar_from=1, space="shape"),
    "mahalanobis": Metric(_euclidean, learns="covariance", space="values", norm=2),
    "hamming": Metric(_hamming, _ANY, values="levels"),
    "matching": Metric(_matching, _ANY, similar_from=1, values="levels"),
    "jaccard": Metric(_jaccard, _BINARY, similar_from=1, values="presence"),
    "tanimoto": Metric(_tanimoto, _BINARY, similar_from=1),
    "gower": Metric(_gower, _ANY, similar_from=1, values="mixed", learns="ranges"),
}
