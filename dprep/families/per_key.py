"""A table with a row for each key, in the order of the keys, however many there are.

Rows are dealt to buckets by ranges of keys, where each group is at hand whole. The rows of a key
that a sample shows to be heavy stay where they are, and are summarised there.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.budget import budget
from dprep.data.groups import Groups, Keys, canonical
from dprep.data.matching import Index, comparable, numbered
from dprep.data.ordering import Ordering
from dprep.data.sharing import shared_map
from dprep.data.source import Source
from dprep.data.types import Floats, Ints, Names, Types
from dprep.families.rebuilding import elsewhere, even_cuts, reporting, set_aside
from dprep.kernels.selection import Runs
from dprep.movement import Exchange, Pile, source_of
from dprep.summaries.counts import Counted
from dprep.summaries.frequencies import commonest, count_values, joined
from dprep.summaries.narrowing import Values, narrow
from dprep.summaries.quantiles import between
from dprep.summaries.survey import Surveyed, survey
from dprep.summaries.totals import NEEDS, Totals, merged, numbered_groups, state_of, statistic_of
from dprep.summary import Fit, Summary, ask, together

HEAVY_SHARE = 1 / 16
"""A key that would take more of a bucket is heavy."""
_CODED = ("group", "value")


class Wanted(NamedTuple):
    """A column of the result."""

    column: str
    statistic: str
    type: pa.DataType


@dataclass(frozen=True, eq=False)
class PerKey:
    """What to work out, from columns of these types."""

    types: Types
    by: Names
    wanted: Mapping[str, Wanted]

    def table(self) -> Fit[Source]:
        """The keys, and the columns wanted."""
        found = yield from survey(self.types, self.by)
        types = {n: self.types[n] for n in self.by} | {n: w.type for n, w in self.wanted.items()}
        if not found.rows:
            return reporting(source_of(types, []), 0)
        ordering = Ordering.of(found.keys, self.by)
        heavy, cuts = self._divided(found, ordering)
        index = Index.of(self.keys(heavy)) if heavy.rows else None
        scatter = partial(self._scatter, ordering, cuts, index)
        deal = ask(Exchange(tuple(self.types), cuts.rows + 1, scatter))
        piles, *more = yield from together(deal, *([self._of_heavy(index)] if index else []))
        homes = ordering.rank(heavy, cuts)
        parts = [
            _Bucket(self, ordering, pile, [each.filter(homes == number) for each in more])
            for number, pile in enumerate(piles)
        ]
        lazy = Source(types, parts, in_memory=piles[0].in_memory)
        return reporting((yield from elsewhere(lazy, set_aside(types))), found.rows)

    def keys(self, rows: Block) -> list[pa.Array]:
        """The key columns of some rows."""
        return [comparable(rows[name], self.types[name]) for name in self.by]

    def totals(self, rows: Block, codes: Ints, groups: int) -> Totals:
        """The states that can be merged."""
        kinds = dict.fromkeys(
            (each.column, kind)
            for each in self.wanted.values()
            for kind in NEEDS.get(each.statistic, ())
        )
        grouping = numbered_groups(codes, groups)

        def state(wanted: tuple[str, str]) -> Any:
            name, kind = wanted
            return state_of(kind, rows[name], self.types[name], grouping)

        return dict(zip(kinds, shared_map(state, kinds, rows.rows), strict=True))

    def of_whole_groups(self, rows: Block) -> Block:
        """The result for the keys of these rows, in their order of appearance."""
        keys = self.keys(rows)
        firsts, codes = numbered(keys)
        others: dict[tuple[str, str], Any] = {}
        if ranked := self._columns("median"):
            runs = Runs(codes, len(firsts))
            medians = shared_map(partial(_medians, runs, rows), ranked, rows.rows)
            others = {(name, "median"): each for name, each in zip(ranked, medians, strict=True)}
        for name in self._columns("mode"):
            pairs = Groups.of_arrays(_CODED, [arrays.from_numpy(codes), rows[name].arrow()])
            others[name, "mode"] = _modes(commonest(Counted(pairs.keys, pairs.sizes)), len(firsts))
        keys = [arrays.take(key, firsts) for key in keys]
        return self._result(keys, self.totals(rows, codes, len(firsts)), others)

    def _of_heavy(self, index: Index) -> Fit[Block]:
        keys, ranked = Keys(self.by, tuple(map(canonical, index.keys))), self._columns("median")
        digest = partial(_commonest_among, index)
        fits = [count_values((*self.by, name), digest) for name in self._columns("mode")]
        fits += [narrow(Values(ranked, keys, None), _middle)] if ranked else []  # type: ignore[list-item]
        among = _Among(tuple(self.types), per_key=self, index=index)
        totals, *found = yield from together(ask(among), *fits)
        others: dict[tuple[str, str], Any] = {
            (name, "mode"): _modes(commonest(joined(shares)), len(keys))
            for name, shares in zip(self._columns("mode"), found, strict=False)
        }
        for j, name in enumerate(ranked):
            count, pairs = found[-1]
            others[name, "median"] = np.where(count[:, j] > 0, _halfway(pairs[:, j]), np.nan)
        return self._result(list(index.keys), totals, others)

    def _result(self, keys: list[pa.Array], totals: Totals, others: Totals) -> Block:
        # Which of a group's rows stands for it must not show: not as -0.0, nor as NaN.
        keys = [canonical(key) if pa.types.is_floating(key.type) else key for key in keys]
        rows = Block({}, len(keys[0])).write(dict(zip(self.by, keys, strict=True)))
        for name, (column, statistic, type_) in self.wanted.items():
            values = others.get((column, statistic))
            rows = rows.write(
                {name: statistic_of(totals, column, statistic) if values is None else values}
            )
            if pa.types.is_floating(type_) and statistic not in ("first", "last"):
                rows = rows.write({name: rows[name].typed(type_)})
        return rows

    def _columns(self, statistic: str) -> Names:
        return tuple(each.column for each in self.wanted.values() if each.statistic == statistic)

    def _divided(self, found: Surveyed, ordering: Ordering) -> tuple[Block, Block]:
        """The heavy keys, and the keys that start each bucket of the others but the first."""
        firsts, codes = numbered(self.keys(found.keys))
        keys, weights = found.keys.take(firsts), np.bincount(codes, found.weights)
        # Where all rows fit in one bucket, moving them costs less than more passes would.
        stay = found.buckets > 1 or not (self._columns("median") or self._columns("mode"))
        heavy = (weights > HEAVY_SHARE * budget().bucket_bytes) & stay
        order = ordering.order(keys)
        return keys.filter(heavy), keys.take(order[even_cuts((weights * ~heavy)[order])])

    def _scatter(
        self, ordering: Ordering, cuts: Block, heavy: Index | None, block: Block
    ) -> tuple[Block, Ints]:
        rows = block.filter(heavy.find(self.keys(block)) < 0) if heavy else block
        return rows, ordering.rank(rows, cuts)


@dataclass(frozen=True, eq=False, kw_only=True)
class _Among(Summary[Totals]):
    """The totals of the keys in an index."""

    per_key: PerKey
    index: Index

    def partial(self, block: Block, groups: Groups) -> Totals:
        codes = self.index.find(self.per_key.keys(block))
        if not (inside := codes >= 0).all():
            block, codes = block.filter(inside), codes[inside]
        return self.per_key.totals(block, codes, len(self.index.first))

    def merge(self, a: Totals, b: Totals) -> Totals:
        return {
            (name, kind): merged(kind, state, b[name, kind]) for (name, kind), state in a.items()
        }


@dataclass(frozen=True)
class _Bucket:
    per_key: PerKey
    ordering: Ordering
    pile: Pile
    heavy: list[Block]
    """The finished rows of the heavy keys that sort among the pile's."""

    def read(self, columns: Names) -> Iterator[Block]:
        results = [self.per_key.of_whole_groups(self.pile.load())] if self.pile.rows else []
        rows = Block.join(results + self.heavy) if results or self.heavy else Block({}, 0)
        yield rows.take(self.ordering.order(rows)) if rows.rows else rows


def _middle(count: Ints) -> Ints:
    return np.stack([np.maximum(count - 1, 0) // 2, count // 2], axis=-1)


def _halfway(pairs: Floats) -> Floats:
    return between(pairs[:, None], np.full((1, 1, 1), 0.5))[:, 0, 0] + 0.0


def _medians(runs: Runs, rows: Block, name: str) -> Floats:
    pairs = np.empty((runs.count, 2))
    for groups, values in runs.sorted(rows.floats(name)):
        pairs[groups] = np.take_along_axis(values, _middle(np.isnan(values).argmax(axis=1)), 1)
    return _halfway(pairs)


def _commonest_among(index: Index, counted: Counted) -> Counted:
    """`commonest`, for the keys in an index, which are given by their positions there."""
    *keys, values = counted.keys.values
    codes = index.find(keys)
    inside = np.flatnonzero(codes >= 0)
    pairs = Keys(_CODED, (arrays.from_numpy(codes), values)).take(inside)
    return commonest(Counted(pairs, counted.rows[inside]))


def _modes(counted: Counted, groups: int) -> pa.Array:
    codes, values = counted.keys.values
    places = np.full(groups, -1)
    places[arrays.to_numpy(codes)] = np.arange(len(codes))
    return arrays.take(values, places, places < 0)
