"""Sums of whatever an earlier pass makes it possible to work out for each row."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from dprep.data.block import Block
from dprep.data.groups import Groups, Keys
from dprep.data.types import Array
from dprep.summary import Summary


class SumState(NamedTuple):
    """An array whose first axis is the group."""

    total: Array


@dataclass(frozen=True, eq=False, kw_only=True)
class Sums(Summary[SumState]):
    """Answered by the sum over all blocks of `of_block`, whose first axis is the group."""

    of_block: Callable[[Block, Groups], Array]

    def partial(self, block: Block, groups: Groups) -> SumState:
        return SumState(self.of_block(block, groups))

    def merge(self, a: SumState, b: SumState) -> SumState:
        return SumState(a.total + b.total)

    def finish(self, keys: Keys, state: SumState) -> Array:
        return state.total
