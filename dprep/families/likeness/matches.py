"""Pairing the columns of two tables, one to one."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
lazy from scipy.optimize import linear_sum_assignment

from dprep.data import arrays
from dprep.data.types import Floats, Types, kind_of, plain, visible
from dprep.errors import JobError
from dprep.families.likeness.names import name_likeness
from dprep.families.likeness.values import Side, is_numeric, value_likeness
from dprep.families.rebuilding import is_index
from dprep.movement import Elsewhere
from dprep.scope import Scope
from dprep.summaries.specimens import Specimens
from dprep.summary import Fit

MOST_COLUMNS = 2000
_CLEAR_LEAD = 0.1


class Match(NamedTuple):
    """Two columns that hold the same thing, and the evidence for that."""

    column: str
    other: str
    score: float
    name: float
    type: float
    overlap: float
    shape: float
    distribution: float
    rival: str | None
    """Another pair that would do nearly as well."""


def match_columns(scope: Scope, table: str, threshold: float) -> Fit[list[Match]]:
    """The pairs whose scores pass the threshold by the most in all, in the order of the columns."""
    sides = [_matchable(types) for types in (scope.types, scope.tables[table])]
    ours, theirs = map(tuple, sides)
    left, right = yield Specimens(ours), Elsewhere(table, Specimens(theirs))
    name, type_ = name_likeness(ours, theirs), _type_likeness(sides, left, right)
    overlap, shape, distribution = evidence = value_likeness(left, right)
    values = 0.25 * shape + 0.75 * np.maximum(overlap**2, distribution * shape**0.5)
    values = 0.9 * values + 0.1 * overlap * distribution
    score = type_ * (1 - (1 - 0.9 * values**3) * (1 - name**1.5 * (0.78 + 0.15 * values)))
    gain = np.maximum(score - threshold, 0)
    pairs = [(i, j) for i, j in zip(*linear_sum_assignment(-gain), strict=True) if gain[i, j] > 0]
    figures = np.stack([score, name, type_, *evidence], axis=-1).round(3)
    rivals = [pair and f"{ours[pair[0]]} = {theirs[pair[1]]}" for pair in _rivals(gain, pairs)]
    return [
        Match._make([ours[i], theirs[j], *figures[i, j].tolist(), rival])
        for (i, j), rival in zip(pairs, rivals, strict=True)
    ]


def data_columns(types: Types) -> Types:
    """Without those that only label the rows."""
    return {name: type_ for name, type_ in visible(types).items() if not is_index(name)}


def _matchable(types: Types) -> Types:
    types = data_columns(types)
    if not 0 < len(types) <= MOST_COLUMNS:
        raise JobError(f"a table has {len(types):,} columns. Select from 1 to {MOST_COLUMNS:,}.")
    return types


def _type_likeness(sides: list[Types], left: Side, right: Side) -> Floats:
    """1 for the same kind, and a little less where text or truth values stand for numbers."""
    a, b = (np.array([kind_of(plain(type_)) for type_ in side.values()]) for side in sides)
    a = a[:, None]
    numbers = np.logical_and.outer(list(map(is_numeric, left)), list(map(is_numeric, right)))
    numbers &= (a != "temporal") & (b != "temporal")
    return np.select([(a == b) | (a == "empty") | (b == "empty"), numbers], [1, 0.9], 0.3)


def _rivals(gain: Floats, pairs: list[tuple[int, int]]) -> list[tuple[int, int] | None]:
    """For each pair, one that could take its place, by a swap if need be, at hardly any loss."""
    held_left, held_right = np.zeros(gain.shape[0]), np.zeros(gain.shape[1])
    to_right, to_left = np.full(gain.shape[0], -1), np.full(gain.shape[1], -1)
    for i, j in pairs:
        held_left[i], held_right[j], to_right[i], to_left[j] = gain[i, j], gain[i, j], j, i
    padded, rivals = np.pad(gain, (0, 1)), list[tuple[int, int] | None]()
    for i, j in pairs:
        across = np.where(gain[i] > 0, gain[i] + padded[to_left, j] - held_right, -np.inf)
        down = np.where(gain[:, j] > 0, gain[:, j] + padded[i, to_right] - held_left, -np.inf)
        across[j] = down[i] = -np.inf
        best = (i, across.argmax()) if across.max() >= down.max() else (down.argmax(), j)
        close = max(across.max(), down.max()) > gain[i, j] - _CLEAR_LEAD
        rivals.append((int(best[0]), int(best[1])) if close else None)
    return rivals


def as_table(matches: list[Match]) -> pa.Table:
    """A row for each match."""
    texts = ("column", "other", "rival")
    columns = {field: [getattr(each, field) for each in matches] for field in Match._fields}
    return arrays.table({n: c if n in texts else np.array(c, float) for n, c in columns.items()})
