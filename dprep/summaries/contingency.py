"""How often each two values occur together, for each two columns."""

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.groups import Groups, Keys
from dprep.data.types import Floats, Ints, Names
from dprep.errors import Error, listed
from dprep.summaries.counts import Counted, Counts, CountState
from dprep.summary import Grouped, Summary

MOST_CELLS = 4_000_000
"""The combinations of values that may be held at once."""

Tables = list[Grouped[CountState]]


class Levels(NamedTuple):
    """A column's values in sorted order, the rows that have each, and each cell's value."""

    values: pa.Array
    rows: Floats
    codes: Ints


class Contingency(NamedTuple):
    """The cells that are not empty, in the table of two columns' rows that have both."""

    left: Levels
    right: Levels
    observed: Ints

    @classmethod
    def of(cls, cells: Counted) -> Contingency:
        """From the counts of each pair of values."""
        a, b = cells.keys.values
        both = np.flatnonzero(~arrays.missing_in(a) & ~arrays.missing_in(b))

        def levels(values: pa.Array) -> Levels:
            groups = Groups.of_arrays(("",), [arrays.take(values, both)])
            order = groups.keys.order()
            codes = np.argsort(order)[groups.codes]
            rows = np.bincount(codes, cells.rows[both], len(order)).astype(float)
            return Levels(groups.keys.take(order).values[0], rows, codes)

        return cls(levels(a), levels(b), cells.rows[both])

    def chi_square(self) -> tuple[float, float, float, float]:
        """The rows, Pearson's statistic, its degrees of freedom, and Cramér's V."""
        left, right, n = self.left, self.right, float(self.observed.sum())
        if not n:
            return 0, np.nan, 0, np.nan
        expected = left.rows[left.codes] * right.rows[right.codes] / n
        in_empty_cells = left.rows @ (n - np.bincount(left.codes, right.rows[right.codes])) / n
        statistic = ((self.observed - expected) ** 2 / expected).sum() + in_empty_cells
        a, b = len(left.rows) - 1, len(right.rows) - 1
        if not a * b:
            return n, 0, 0, np.nan
        return n, float(statistic), a * b, min(float(np.sqrt(statistic / n / min(a, b))), 1)


@dataclass(frozen=True)
class PairCounts(Summary[Tables]):
    """Answered by a `Counted` for each column alone and for each two, by their names.

    A column with more than `most_levels` values is given up, and is in none of them.
    """

    most_levels: float = np.inf

    def partial(self, block: Block, groups: Groups) -> Tables:
        numbered = [Groups.of(block, (name,)) for name in self.columns]
        numbered = [each for each in numbered if not self._is_wide(each.keys)]
        tables, held = [Grouped(each.keys, CountState(each.sizes)) for each in numbered], 0
        for left, right in combinations(numbered, 2):
            codes = left.codes * len(right)
            codes += right.codes
            if len(left) * len(right) <= 4 * block.rows:
                cells = np.flatnonzero(counts := np.bincount(codes))
                counts = counts[cells]
            else:
                cells, counts = np.unique_counts(codes)
            i, j = np.divmod(cells, max(len(right), 1))
            a, b = left.keys.take(i), right.keys.take(j)
            tables.append(Grouped(Keys(a.names + b.names, a.values + b.values), CountState(counts)))
            if (held := held + len(cells)) > MOST_CELLS:
                _refuse(tables)
        return tables

    def merge(self, a: Tables, b: Tables) -> Tables:
        others = {each.keys.names: each for each in b}
        pairs = ([each, others[each.keys.names]] for each in a if each.keys.names in others)
        tables = [Counts().combine(pair) for pair in pairs]
        wide = {keys.names[0] for keys, _ in tables if self._is_wide(keys)}
        tables = [each for each in tables if wide.isdisjoint(each.keys.names)]
        if sum(len(keys) for keys, _ in tables if len(keys.names) == 2) > MOST_CELLS:
            _refuse(tables)
        return tables

    def _is_wide(self, keys: Keys) -> bool:
        return len(keys.names) == 1 and len(keys) - keys.values[0].null_count > self.most_levels

    def in_order(self, total: Grouped[Tables]) -> Grouped[Tables]:
        return total._replace(state=[Counts().in_order(each) for each in total.state])

    def finish(self, keys: Keys, state: Tables) -> dict[Names, Counted]:
        return {each.keys.names: Counts().finish(*each) for each in state}


def _refuse(tables: Tables) -> None:
    largest = max((keys for keys, _ in tables), key=len)
    raise Error(
        f"there are more than {MOST_CELLS:,} combinations of values to count, most of them in "
        f"{listed(map(repr, largest.names))}. Leave such columns out, or pool their rare values."
    )
