"""How many rows each group has, and from that, each row's rank in its group."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dprep.data.block import Block
from dprep.data.groups import Groups, Keys
from dprep.data.types import Array, Ints, Names
from dprep.kernels import binned, draws
from dprep.movement import Scan, Side
from dprep.summary import Fit, Grouped, Summary


class CountState(NamedTuple):
    """The rows in each group."""

    rows: Ints


class Counted(NamedTuple):
    """Keys, and how many rows hold each."""

    keys: Keys
    rows: Ints


@dataclass(frozen=True)
class Counts(Summary[CountState]):
    """Answered by `Counted`, with the keys sorted or in their order of appearance."""

    sort: bool = True

    def partial(self, block: Block, groups: Groups) -> CountState:
        return CountState(groups.sizes)

    def merge(self, a: CountState, b: CountState) -> CountState:
        return CountState(a.rows + b.rows)

    def in_order(self, total: Grouped[CountState]) -> Grouped[CountState]:
        return super().in_order(total) if self.sort else total

    def finish(self, keys: Keys, state: CountState) -> Counted:
        return Counted(keys, state.rows)


@dataclass(frozen=True)
class Ranking:
    """Numbers the rows of each group from 0, in row order."""

    keys: Keys
    sizes: Ints
    before: Side[CountState]

    def of(self, block: Block) -> tuple[Ints, Ints]:
        """Each row's group, as a position among `keys`, and its rank in that group."""
        groups = Groups.of(block, self.keys.names)
        rank = groups.ranks() + groups.spread(self.before.of(block).rows)
        return self.keys.find(groups.keys).take(groups.codes), rank


def rank_rows(by: Names = ()) -> Fit[Ranking]:
    """Number the rows. Without `by`, Parquet's footers can often tell, and no data is read."""
    total, before = yield Scan(Counts(by=by))
    return Ranking(total.keys, total.rows, before)


@dataclass(frozen=True)
class Dealer:
    """Finds the part of each rank: shuffle the stratum, then cut it at the parts' sizes."""

    sizes: Ints
    streams: Array | None

    def __call__(self, stratum: Ints, rank: Ints) -> Ints:
        if self.streams is not None:
            rank = draws.shuffle(self.streams, self.sizes.sum(axis=1), stratum, rank)
        ends = np.cumsum(self.sizes, axis=1, dtype=float)[:, :-1]
        return binned.locate(np.add(rank, 0.5, dtype=float), stratum, ends)
