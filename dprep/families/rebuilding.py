"""What the steps that move whole rows share: building a table from parts, and sorting one."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, groupby, pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from dprep.data.block import Block
from dprep.data.budget import budget
from dprep.data.ordering import Ordering
from dprep.data.source import Source, block_sizes
from dprep.data.types import HIDDEN, Array, Ints, Names, Types
from dprep.errors import JobError
from dprep.movement import Collect, Elsewhere, Exchange, Pile, Rebuilt, Stored, source_of
from dprep.scope import Effect, Made, NotYetError, Scope
from dprep.summaries.counts import Ranking, rank_rows
from dprep.summaries.survey import Surveyed, buckets_for, survey
from dprep.summary import Fit, Request, resume

ROW = HIDDEN + "number"
"""The column in which a row takes its position along."""


def is_index(name: str) -> bool:
    """Whether a column is a nameless pandas index, as files store it."""
    return bool(re.fullmatch(r"__index_level_\d+__|__null_dask_index__", name))


def require_keys(types: Types) -> None:
    """Refuse keys that have no order."""
    for name, type_ in types.items():
        if pa.types.is_nested(getattr(type_, "storage_type", type_)):
            raise JobError(f"column {name!r} holds {type_}, which cannot be a key. Derive one.")


def carried(scope: Scope) -> dict[str, Made]:
    """Every column as it is, with the parts of a split and a pandas index."""
    if scope.pending:
        raise NotYetError
    return {
        name: Made(type_, (name,), name in scope.markers, name in scope.complete)
        for name, type_ in scope.types.items()
    }


def types_of(effect: Effect) -> Types:
    """The columns of the table that a step rebuilds."""
    return {name: made.type for name, made in effect.adds.items()}


def reporting(source: Source, rows_in: int, counts: Mapping[str, int] | None = None) -> Rebuilt:
    """A new table, with what the run is to say of it."""
    tally = {"rows_in": rows_in, "rows_out": source.rows or 0, **(counts or {})}
    return Rebuilt(source.types, source.parts, source.sizes, source.in_memory, tally=tally)


def elsewhere[T](table: str | Source, fit: Fit[T]) -> Fit[T]:
    """Have another table answer all that a generator asks."""

    def there(asked: Any) -> Any:
        is_one = isinstance(asked, Request)
        return Elsewhere(table, asked) if is_one else type(asked)(map(there, asked))

    answer = None
    while True:
        try:
            asked = resume(fit, answer)
        except StopIteration as stop:
            result: T = stop.value
            return result
        answer = yield there(asked)


def set_aside(types: Types, most_rows: int = 0) -> Fit[Source]:
    """A copy of the table, in blocks of known sizes, which are joined as far as `most_rows`."""
    blocks = yield Collect(tuple(types), _bare)
    source = source_of(types, blocks)
    if not (most_rows and blocks):
        return source
    runs = [list(run) for _, run in groupby(blocks, lambda block: block.start // most_rows)]
    parts = [_Joined([block.stored for block in run]) for run in runs]
    return replace(source, parts=parts, sizes=[[sum(each.rows for each in run)] for run in runs])


@dataclass(frozen=True)
class _Joined:
    blocks: Sequence[Stored]

    def read(self, columns: Names) -> Iterator[Block]:
        yield Block.join([each.load().only(columns) for each in self.blocks])


def _bare(block: Block) -> Block:
    return Block(block.columns, block.rows)


def row_numbers(ranking: Ranking, block: Block) -> Ints:
    """For a ranking with no groups: the number of each row."""
    start = int(ranking.before.of(block).rows[0])
    return np.arange(start, start + block.rows)


def even_cuts(weights: Array) -> Ints:
    """The sampled rows, in sorted order, that start each bucket but the first."""
    count = buckets_for(weights.sum())
    return np.cumsum(weights).searchsorted(np.linspace(0, weights.sum(), count + 1)[1:-1])


def sort_rows(types: Types, by: Names, descending: Names = ()) -> Fit[Source]:
    """A stable sort. Buckets are ranges of keys, and where a key fills several, of row numbers."""
    found = yield from survey(types, by)
    ordering = Ordering.of(found.keys, by, descending)
    at = ordering.order(found.keys) if found.rows else found.numbers
    at = at[even_cuts(found.weights[at])]
    cuts = found.keys.take(at)
    ranking = (yield from rank_rows()) if _splits_a_key(found, ordering, cuts) else None
    scatter = partial(_by_range, ordering, ranking, cuts, found.numbers[at])
    piles: list[Pile] = yield Exchange(tuple(types), len(at) + 1, scatter)
    parts = [
        _Sorted(pile, ordering, block_sizes(pile.rows, found.row_bytes, len(types)))
        for pile in [each for each in piles if each.rows] or piles[:1]
    ]
    return Source(types, parts, [part.sizes for part in parts], piles[0].in_memory)


def _splits_a_key(found: Surveyed, ordering: Ordering, cuts: Block) -> bool:
    """Whether some key is so common that buckets cut by key alone would be too uneven."""
    sizes = np.bincount(ordering.rank(found.keys, cuts), found.weights, 1)
    return bool(sizes.max() > 1.1 * budget().bucket_bytes)


def _by_range(
    ordering: Ordering, ranking: Ranking | None, cuts: Block, numbers: Ints, block: Block
) -> tuple[Block, Ints]:
    ties = (row_numbers(ranking, block), numbers) if ranking else None
    return block, ordering.rank(block, cuts, ties)


@dataclass(frozen=True)
class _Sorted:
    """A bucket is sorted as it is read, which is quicker than storing it a second time."""

    pile: Pile
    ordering: Ordering
    sizes: Sequence[int]

    def read(self, columns: Names) -> Iterator[Block]:
        rows = self.pile.load(columns + self.ordering.names)
        order, rows = self.ordering.order(rows), rows.only(columns)
        # Slices of rows that are in memory anyway are joined again without a copy.
        whole = rows.take(order) if self.pile.in_memory else None
        for start, stop in pairwise(accumulate(self.sizes, initial=0)):
            yield whole.slice(start, stop) if whole else rows.take(order[start:stop])
