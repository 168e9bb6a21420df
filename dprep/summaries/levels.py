"""The levels of a column: how often each comes up, and the order that a category gives them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.columns import is_subsequence
from dprep.data.groups import Groups, Keys, canonical
from dprep.errors import Error
from dprep.summaries.counts import Counted, Counts, CountState
from dprep.summary import Summary, TooLargeError

MOST_LEVELS = 5_000_000


@dataclass(frozen=True)
class LevelCounts(Counts):
    """Counts by one column, without its missing values. It stops once there are too many."""

    most: int = MOST_LEVELS
    remedy: str = "Use encode_hash, which learns nothing."

    def partial(self, block: Block, groups: Groups) -> CountState:
        self.check_size(len(groups), 0)
        return super().partial(block, groups)

    def check_size(self, groups: int, bytes_per_group: float) -> None:
        self._check(groups - 1)  # one may be that of the missing values

    def finish(self, keys: Keys, state: CountState) -> Counted:
        present = np.flatnonzero(~arrays.missing_in(keys.values[0]))
        self._check(len(present))
        return Counted(keys.take(present), state.rows[present])

    def _check(self, levels: int) -> None:
        if levels > self.most:
            raise TooLargeError(
                f"column {self.by[0]!r} has more than {self.most:,} levels. {self.remedy}"
            )


class OrderState(NamedTuple):
    """The different dictionaries that blocks came with."""

    dictionaries: tuple[pa.Array, ...]


@dataclass(frozen=True)
class CategoryOrder(Summary[OrderState]):
    """Answered by the `Keys` of one ordered category, in its own order, used or not."""

    remedy: str = "Give order."

    def partial(self, block: Block, groups: Groups) -> OrderState:
        array = block[self.columns[0]].arrow()
        if getattr(array.type, "ordered", False):
            return OrderState((canonical(array.dictionary),))
        if array.null_count < len(array):
            raise self._disagreement()
        return OrderState(())

    def merge(self, a: OrderState, b: OrderState) -> OrderState:
        new = (each for each in b.dictionaries if each not in a.dictionaries)
        return OrderState((*a.dictionaries, *new))

    def finish(self, keys: Keys, state: OrderState) -> Keys:
        fullest = max(state.dictionaries, key=len, default=arrays.texts([]))
        if not all(is_subsequence(each, fullest) for each in state.dictionaries):
            raise self._disagreement()
        return Keys(self.columns, (fullest,))

    def _disagreement(self) -> Error:
        return Error(
            f"column {self.columns[0]!r} is an ordered category, but parts of the data disagree "
            f"on its levels or their order. {self.remedy}"
        )
