"""The Summary contract, and how a step asks for one.

A step's `fit` is a generator. It yields a request, or a tuple of them, and is sent the answers.
One yield is one pass over the data, shared with every other step that is ready.
"""

import functools
from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from dprep.data.block import Block
from dprep.data.budget import budget
from dprep.data.groups import Groups, Keys
from dprep.data.types import Array, Ints, Names
from dprep.errors import Error, listed, sized

type Fit[T] = Generator[Any, Any, T]

_STRIDE = 2048
"""The groups merged at a time, so that the work stays in the cache."""


class Request(ABC):
    """Something to work out in a pass over the rows."""

    @property
    @abstractmethod
    def reads(self) -> Names:
        """The columns that it needs."""


class Grouped[S](NamedTuple):
    """A summary's state, with the key of each of its groups."""

    keys: Keys
    state: S


class TooLargeError(Error):
    """A summary outgrew its limit."""


@dataclass(frozen=True, eq=False)
class Summary[S](Request):
    """What to learn from each block, and how to combine it. Equal summaries are computed once.

    A state is a NamedTuple of arrays whose first axis is the group, and in which zeros mean that
    no row was seen. One of another form needs its own `select`, to be grouped or scanned.
    """

    columns: Names = ()
    by: Names = field(default=(), kw_only=True)
    any_order: ClassVar[bool] = False
    """Whether rows may come in any order and any blocks, which is quicker for very many groups."""
    is_ragged: ClassVar[bool] = False
    """Whether the shape of one group's state depends on the others, so all must merge at once."""
    tentative: ClassVar[bool] = False
    """Whether passing the limit is thrown into `fit`, which knows another way, or ends the run."""

    @property
    def reads(self) -> Names:
        return self.columns + self.by

    @property
    def limit(self) -> int:
        """The bytes that its state may take."""
        return budget().state_bytes

    def group(self, block: Block) -> Groups:
        """The group of each row."""
        return Groups.of(block, self.by)

    @abstractmethod
    def partial(self, block: Block, groups: Groups) -> S:
        """The state of one block, which may be empty."""

    @abstractmethod
    def merge(self, a: S, b: S) -> S:
        """The state of the rows of `a` followed by those of `b`, group by group. Associative."""

    def finish(self, keys: Keys, state: S) -> Any:
        """The answer, from the state of all rows with its keys in sorted order."""
        return state

    def select(self, state: S, positions: Ints) -> S:
        """The groups at these positions; -1 stands for a group with no rows."""
        absent = np.flatnonzero(positions < 0)

        def pick(values: Array) -> Array:
            if not len(values):
                return np.zeros((len(positions), *values.shape[1:]), values.dtype)
            # `take` is the quicker, but copies an array that is not contiguous.
            by_column = values.ndim == 2 and values.flags.f_contiguous
            picked = values.T.take(positions, axis=1).T if by_column else values[positions]
            picked[absent] = 0
            return picked

        return type(state)(*map(pick, state))  # type: ignore[call-overload]

    def check_size(self, groups: int, bytes_per_group: float) -> None:
        """Refuse a state that would pass the limit."""
        if (size := groups * bytes_per_group) > self.limit:
            keys = f" of {listed(self.by)}" if self.by else ""
            raise TooLargeError(
                f"{groups:,} groups{keys} need {sized(size)} of memory, and the limit is "
                f"{sized(self.limit)}. Group by a coarser key, or take fewer columns in one step."
            )

    # The rest is the same for every summary.

    def check_state(self, total: Grouped[S], copies: float) -> None:
        """Refuse a state that would pass the limit with so many times its groups."""
        groups = max(len(total.keys), 1)
        self.check_size(round(groups * copies), _bytes(total.state) / groups)

    def of(self, block: Block) -> Grouped[S]:
        """Summarise one block."""
        groups = self.group(block)
        return Grouped(groups.keys, self.partial(block, groups))

    def combine(self, parts: Sequence[Grouped[S]]) -> Grouped[S]:
        """Merge states in order, matching their groups by key."""
        if len(parts) == 1:
            return parts[0]
        if not parts[0].keys.names:
            return Grouped(parts[0].keys, functools.reduce(self.merge, (p.state for p in parts)))
        keys, places = parts[0].keys.union([part.keys for part in parts[1:]])
        self.check_size(len(keys), max(_bytes(p.state) / max(len(p.keys), 1) for p in parts))

        positions = np.full((len(parts), len(keys)), -1)
        for own, place in zip(positions, places, strict=True):
            own[place] = np.arange(len(place))

        def merged(groups: slice) -> Any:
            states = (
                self.select(p.state, at[groups]) for p, at in zip(parts, positions, strict=True)
            )
            return functools.reduce(self.merge, states)

        if len(keys) <= _STRIDE or self.is_ragged or type(self).select is not Summary.select:
            return Grouped(keys, merged(slice(None)))
        first = merged(slice(2))
        total = type(first)(*(np.empty_like(a, shape=(len(keys), *a.shape[1:])) for a in first))
        for start in range(0, len(keys), _STRIDE):
            groups = slice(start, start + _STRIDE)
            for whole, piece in zip(total, merged(groups), strict=True):
                whole[groups] = piece
        return Grouped(keys, total)

    def in_order(self, total: Grouped[S]) -> Grouped[S]:
        """Sort the groups by key, so that the cut of the data does not show."""
        order = total.keys.order()
        if (order[1:] > order[:-1]).all():
            return total
        return Grouped(total.keys.take(order), self.select(total.state, order))

    def overall(self, state: S, groups: int) -> S:
        """All groups merged into one, for summaries that do not depend on the order of rows."""
        if groups > _STRIDE:
            positions = np.arange(groups + -groups % _STRIDE).reshape(-1, _STRIDE)
            strides = (self.select(state, np.where(at < groups, at, -1)) for at in positions)
            state, groups = functools.reduce(self.merge, strides), _STRIDE
        while groups != 1:
            even = np.arange(0, max(groups, 1), 2)
            left, right = (np.where(at < groups, at, -1) for at in (even, even + 1))
            state = self.merge(self.select(state, left), self.select(state, right))
            groups = len(even)
        return state


def _bytes(state: Any) -> int:
    return sum(getattr(values, "nbytes", 0) for values in state)


def ask(request: Request | tuple[Request, ...]) -> Fit[Any]:
    """One request as a generator, for `together`."""
    return (yield request)


def together(*fits: Fit[Any]) -> Fit[list[Any]]:
    """Run several generators side by side, so that they share their passes."""
    results: list[Any] = [None] * len(fits)
    answers: dict[int, Any] = dict.fromkeys(range(len(fits)))
    while True:
        asked = {}
        for i, answer in answers.items():
            try:
                asked[i] = resume(fits[i], answer)
            except StopIteration as stop:
                results[i] = stop.value
        if not asked:
            return results
        replies = yield Separately(asked.values())
        answers = dict(zip(asked, replies, strict=True))


class Separately(tuple[Any, ...]):
    """Requests of several generators. Each gets its own answer or its own refusal."""


def resume(fit: Fit[Any], answer: Any) -> Any:
    """Send a generator its answer, or throw the refusal that stands in its place."""
    refusals = [] if isinstance(answer, Separately) else _refusals(answer)
    return fit.throw(refusals[0]) if refusals else fit.send(answer)


def _refusals(answer: Any) -> list[Error]:
    if type(answer) is tuple:
        return [*_refusals(each) for each in answer]
    return [answer] if isinstance(answer, Error) else []
