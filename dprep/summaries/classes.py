"""The classes of a target, and the entropy of class counts."""

from dataclasses import dataclass

import numpy as np

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.groups import Groups, Keys
from dprep.data.types import Array, Floats, kind_of
from dprep.errors import Error
from dprep.summaries.counts import Counted, Counts, CountState

MOST_CLASSES = 2000


@dataclass(frozen=True)
class Classes(Counts):
    """Answered by `Counted` for the one column in `by`, without the rows where it is missing.

    Refuses a target that is continuous, or has fewer than two classes.
    """

    def partial(self, block: Block, groups: Groups) -> CountState:
        (levels,) = groups.keys.values
        if kind_of(levels.type) == "numeric":
            values = arrays.to_floats(levels)
            if len(fractions := values[values > np.floor(values)]):
                raise self._continuous(f"values such as {fractions[0]:g}")
        self.check_size(len(groups), 0)
        return super().partial(block, groups)

    def check_size(self, groups: int, bytes_per_group: float) -> None:
        if groups > MOST_CLASSES:
            raise self._continuous(f"more than {MOST_CLASSES:,} distinct values")

    def finish(self, keys: Keys, state: CountState) -> Counted:
        known = np.flatnonzero(~arrays.missing_in(keys.values[0]))
        keys, rows = keys.take(known), state.rows[known]
        if len(keys) < 2:
            found = f"a single class, {keys.values[0][0].as_py()!r}" if len(keys) else "no class"
            raise Error(
                f"target {self.by[0]!r} has {found}, so there is nothing to tell apart. "
                "Name a column with two classes or more."
            )
        if kind_of(keys.values[0].type) == "numeric" and len(keys) > max(rows.sum() / 2, 20):
            raise self._continuous(f"{len(keys):,} distinct values in {rows.sum():,} rows")
        return Counted(keys, rows)

    def _continuous(self, finding: str) -> Error:
        return Error(
            f"target {self.by[0]!r} has {finding}, so it is continuous, and classes are needed "
            f"here. Make it a few first, as with bin_quantile: {{columns: [{self.by[0]}]}}, "
            "or with pool_rare if it is text."
        )


def information(counts: Array) -> Floats:
    """For class counts along the last axis: their entropy in nats, times their total."""
    total = counts.sum(axis=-1, keepdims=True)
    return np.asarray((counts * np.log(np.maximum(total, 1) / np.maximum(counts, 1))).sum(axis=-1))
