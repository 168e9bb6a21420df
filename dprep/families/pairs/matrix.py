"""The distances between two sets of points as an array."""

from collections import deque
from collections.abc import Callable
from typing import Any

import numpy as np

from dprep.data.types import Floats
from dprep.families.pairs.metrics import Measure
from dprep.families.pairs.points import TILE, Points

_MIRRORED_TILE = 496, 248
"""Written both ways round. Rows a power of two apart would evict each other from the cache."""


def matrix(measure: Measure, x: Floats, y: Floats, run: Callable[..., Any] = map) -> Floats:
    """For points as rows. `run` maps a function over strips of rows, on threads if it likes.

    If `y` is `x`, each pair is measured once and written twice.
    """
    height, width = _MIRRORED_TILE if (mirror := y is x) else TILE
    out, right = np.empty((len(x), len(y))), list(Points(y.T).tiles(width))

    def fill(strip: tuple[slice, Points]) -> None:
        rows, left = strip
        for columns, points in right[rows.start // width if mirror else 0 :]:
            out[rows, columns] = tile = measure.shown(measure.between(left, points))
            if mirror and columns.stop > rows.stop:
                out[columns, rows] = tile.T

    deque(run(fill, Points(x.T).tiles(height)), maxlen=0)
    return out
