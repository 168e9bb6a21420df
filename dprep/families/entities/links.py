"""From pairs that match to entities."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dprep.data.budget import budget
from dprep.data.types import Ints
from dprep.errors import Error, sized
from dprep.families.entities.blocking import Candidates
from dprep.families.entities.weights import MatchWeights
from dprep.movement import Stored

_LINK_BYTES = 48


def links(model: MatchWeights, needed: float, compared: int, candidates: Candidates) -> Ints:
    """As few pairs of row numbers as join all the pairs whose score is at least `needed`.

    A match must also agree in one of the first `compared` columns. The others are only keys.
    """
    columns, first = list(candidates.columns.values()), np.arange(len(candidates.numbers))
    best = np.array([each.weights.max(initial=0) for each in model.evidence])
    last = np.array([len(each.weights) - 1 for each in model.evidence])
    # Most pairs are out of reach after a few columns, if the cheap and the telling come first.
    # Ties only lower a score, so they can wait.
    order = np.lexsort((-best, last > 1))
    for left, right in candidates.pairs:
        levels = np.zeros((len(columns), len(left)), np.uint8)
        at, spare = np.arange(len(left)), np.full(len(left), best.sum() - needed + 1e-6)
        for j in order:
            levels[j, at] = own = columns[j].levels(left[at], right[at])
            spare += model.evidence[j].of(own) - best[j]
            at, spare = at[spare >= 0], spare[spare >= 0]
        levels = levels[:, at]
        at = at[(model.scores(levels) >= needed) & (levels < last[:, None])[:compared].any(axis=0)]
        first = _joined(first, left[at], right[at])
    later = np.flatnonzero(first != np.arange(len(first)))
    return candidates.numbers[np.array([later, first[later]])]


def _joined(first: Ints, left: Ints, right: Ints) -> Ints:
    """The first member of each one's group, once these pairs have joined their groups."""
    while (apart := first[left] != first[right]).any():
        left, right = first[left[apart]], first[right[apart]]
        np.minimum.at(first, np.maximum(left, right), np.minimum(left, right))
        while ((onward := first[first]) != first).any():
            first = onward
    return first


@dataclass(frozen=True, eq=False)
class Entities:
    """The rows that repeat an earlier one, in order, and the first row of each one's entity."""

    repeats: Ints
    firsts: Ints

    @classmethod
    def joining(cls, shares: Sequence[Stored]) -> Entities:
        """Join the links of all buckets, transitively."""
        count = sum(share.load().shape[1] for share in shares)
        if (size := count * _LINK_BYTES) > budget().state_bytes:
            raise Error(
                f"{count:,} matched pairs need {sized(size)} of memory, and the limit is "
                f"{sized(budget().state_bytes)}. Use drop_duplicates first, or allow more memory."
            )
        pairs = np.hstack([share.load() for share in shares])
        rows = np.sort(pairs, axis=None)
        rows = rows[np.diff(rows, prepend=-1) > 0]
        pairs = np.searchsorted(rows, pairs)
        first = rows[_joined(np.arange(len(rows)), *pairs)]
        return cls(rows[first != rows], first[first != rows])

    def first_rows(self, rows: Ints) -> Ints:
        """For consecutive rows, the first row of each one's entity."""
        first = rows.copy()
        if len(rows):
            at = slice(*np.searchsorted(self.repeats, [rows[0], rows[-1] + 1]))
            first[self.repeats[at] - rows[0]] = self.firsts[at]
        return first
