"""Co-moments of the rows that have no gap."""

from dataclasses import dataclass

import numpy as np

from dprep.data.block import Block
from dprep.data.groups import Groups, Keys
from dprep.summaries.comoments import CoMoments
from dprep.summary import Summary


@dataclass(frozen=True)
class CompleteRows(Summary[CoMoments]):
    """Answered by the keys and their `CoMoments`. With `by` a last row holds the overall ones."""

    any_order = True

    def partial(self, block: Block, groups: Groups) -> CoMoments:
        self.check_size(len(groups), 8 * (len(self.columns) + 1) ** 2)
        x = block.matrix(self.columns)
        complete = ~np.isnan(x).any(axis=0)
        kept = type(groups)(groups.keys, groups.codes[complete])
        return CoMoments.of(x.compress(complete, axis=1), kept)

    def merge(self, a: CoMoments, b: CoMoments) -> CoMoments:
        return a.merge(b)

    def finish(self, keys: Keys, state: CoMoments) -> tuple[Keys, CoMoments]:
        if self.by:
            pairs = zip(state, self.overall(state, len(keys)), strict=True)
            state = CoMoments(*map(np.concatenate, pairs))
        return keys, state
