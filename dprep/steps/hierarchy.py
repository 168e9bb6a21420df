"""Concept hierarchies."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from pydantic import Field, field_validator

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.casting import converted
from dprep.data.groups import Keys
from dprep.data.types import Array, Ints, Names, fractional, kind_of, plain
from dprep.errors import Error, JobError
from dprep.families.columnwise import ColumnStep
from dprep.families.levelwise import LevelStep, Unseen, labelled, levels_given
from dprep.parameters import as_written
from dprep.registry import register
from dprep.scope import Effect, NotYetError, Scope
from dprep.step import Selection
from dprep.summary import Fit

_RANGE = re.compile(r"\s*([\[(])\s*([^,]*?)\s*,\s*([^,]*?)\s*([])])\s*")
_UNBOUNDED = ("", "inf", "-inf", "+inf")


@dataclass(frozen=True)
class Lookup:
    """The concept of each of one column's values and ranges, as a position among `concepts`."""

    concepts: pa.Array
    values: Keys
    of_value: Ints
    """With a -1 at the end, for other values."""
    low: Array
    high: Array
    """The least and the greatest member of each range, in rising order."""
    of_range: Ints

    def codes(self, block: Block, name: str) -> Ints:
        """Each row's concept, or -1."""
        codes = np.full(block.rows, -1)
        if len(self.values):
            codes = self.of_value.take(self.values.locate(block))
        if len(self.of_range):
            column = block[name]
            x = column.floats() if self.low.dtype.kind == "f" else arrays.to_numpy(column.arrow())
            at = np.searchsorted(self.low, x, "right") - 1
            inside = (codes < 0) & (at >= 0) & (x <= self.high[at]) & ~column.missing()
            codes = np.where(inside, self.of_range[at], codes)
        return codes


@register
class Generalize(LevelStep, ColumnStep):
    """Replace each value by the concept that it falls under, at one level of a hierarchy.

    The hierarchy is a nested mapping of concepts, with a value or a list of values at the end of
    each branch. Level 1 is the outermost, and a branch that is too short gives its last concept.
    Text may itself be a concept, and then climbs from there.

    For numbers and times a value may be a range, in quotes: "(12, 19]" leaves out 12 and holds 19,
    and "[65, inf)" has no upper end. Ranges may not overlap, and a single value comes first.

    A column that `bin_natural` made earlier in the job needs no `hierarchy`: its levels are one.
    """

    columns: Selection = Field(description="Names, or {type, match, except}.")
    hierarchy: dict[str, Any] | None = Field(
        None, min_length=1, description="Concept: concepts, or values. Default: bin_natural's."
    )
    level: int = Field(1, ge=1, description="The level to climb to, counted from the top.")
    unseen: Unseen = "missing"

    examples = (
        {
            "columns": ["city"],
            "hierarchy": {
                "north": {"Norway": ["Oslo"], "India": ["Pune"]},
                "south": {"Peru": ["Lima", "Cusco"]},
            },
            "level": 2,
        },
        {
            "columns": ["temp"],
            "hierarchy": {
                "cold": {"frost": "(-inf, 0]", "chilly": "(0, 12]"},
                "warm": "(12, inf)",
            },
            "suffix": "_band",
        },
    )

    @field_validator("hierarchy", mode="before")
    @classmethod
    def _is_text(cls, hierarchy: Any) -> Any:
        return _as_text(hierarchy) if isinstance(hierarchy, Mapping) else hierarchy

    def output_type(self, type_: pa.DataType) -> pa.DataType:
        return pa.string()

    def effect(self, scope: Scope, learnt: None) -> Effect:
        for name in scope.columns:
            depth = max(len(path) for path, _ in _walk(self._hierarchy(name, scope)))
            if self.level > depth:
                raise JobError(f"level is {self.level}, and the hierarchy goes down to {depth}.")
        self._lookups(scope)  # refuses a hierarchy that does not suit the columns
        return super().effect(scope, learnt)

    def prepare(self, scope: Scope, learnt: None) -> Fit[list[Lookup]]:
        yield from ()
        return self._lookups(scope)

    def apply(self, block: Block, scope: Scope, prepared: list[Lookup]) -> Block:
        results = {}
        for j, name in block.among(scope.columns):
            codes = prepared[j].codes(block, name)
            self.meet_unseen(block, name, codes < 0)
            results[self.output_name(name)] = labelled(codes, prepared[j].concepts, codes < 0)
        return block.write(results)

    def _hierarchy(self, name: str, scope: Scope) -> Mapping[str, Any]:
        if (hierarchy := self.hierarchy or scope.hierarchies.get(name)) is None:
            raise JobError(
                f"column {name!r} has no hierarchy. Give one, or make the column with bin_natural."
            )
        if not hierarchy:
            raise NotYetError
        return hierarchy

    def _lookups(self, scope: Scope) -> list[Lookup]:
        try:
            return [self._lookup(name, scope) for name in scope.columns]
        except (Error, pa.ArrowException) as error:
            raise JobError(f"hierarchy: {error}") from None

    def _lookup(self, name: str, scope: Scope) -> Lookup:
        type_ = plain(scope.types[name])
        type_ = pa.string() if kind_of(type_) == "empty" else type_
        leaves: dict[str, str] = {}
        inner: dict[str, set[str]] = {}
        for path, values in _walk(self._hierarchy(name, scope)):
            concept = path[: self.level][-1]
            inner.setdefault(path[-1], set()).add(concept)
            for value in values:
                if leaves.setdefault(value, concept) != concept:
                    raise Error(f"{value!r} is under both {leaves[value]!r} and {concept!r}.")
        if kind_of(type_) == "categorical":
            leaves = {text: min(above) for text, above in inner.items() if len(above) == 1} | leaves
        number = {concept: i for i, concept in enumerate(dict.fromkeys(leaves.values()))}
        ordered = kind_of(type_) in ("numeric", "temporal")
        ranges = dict.fromkeys(text for text in leaves if ordered and _RANGE.fullmatch(text))
        single = [text for text in leaves if text not in ranges]
        low, high, rising = _bounds(name, list(ranges), type_)
        return Lookup(
            arrays.texts(list(number)),
            levels_given(name, single, type_),
            np.array([*(number[leaves[text]] for text in single), -1]),
            low,
            high,
            np.array([number[leaves[text]] for text in rising], np.int64),
        )


def _as_text(node: Any) -> Any:
    if isinstance(node, Mapping):
        return {as_written(concept): _as_text(below) for concept, below in node.items()}
    values = node if isinstance(node, list | tuple | range) else [] if node is None else [node]
    return [as_written(value) for value in values]


def _walk(node: Mapping[str, Any], above: Names = ()) -> Iterator[tuple[Names, list[str]]]:
    """The path to each concept, and the values that are directly under it."""
    for concept, below in node.items():
        yield (*above, concept), below if isinstance(below, list) else []
        if isinstance(below, Mapping):
            yield from _walk(below, (*above, concept))


def _bounds(name: str, ranges: list[str], type_: pa.DataType) -> tuple[Array, Array, list[str]]:
    """The least and the greatest member of each range, and the ranges, all in rising order."""
    if not ranges:
        return np.zeros(0), np.zeros(0), []
    opening, lows, highs, closing = zip(*(_RANGE.findall(text)[0] for text in ranges), strict=True)
    low = _ends(name, lows, np.array(opening) == "(", type_, inward=1)
    high = _ends(name, highs, np.array(closing) == ")", type_, inward=-1)
    if (low > high).any():
        raise Error(f"the range {ranges[(low > high).argmax()]!r} holds nothing.")
    order = np.argsort(low)
    low, high, ranges = low[order], high[order], [ranges[i] for i in order]
    for i in np.flatnonzero(low[1:] <= high[:-1]):
        raise Error(f"the ranges {ranges[i]!r} and {ranges[i + 1]!r} overlap.")
    return low, high, ranges


def _ends(name: str, texts: Names, is_open: Array, type_: pa.DataType, inward: int) -> Array:
    """One end of each range. An open end is a closed one on the next value inward."""
    ends = arrays.texts([None if text.lower() in _UNBOUNDED else text for text in texts])
    if kind_of(type_) == "numeric":
        x = arrays.to_floats(converted(name, ends, fractional(type_)))
        x, outermost = np.where(is_open, np.nextafter(x, inward * np.inf), x), -inward * np.inf
    else:
        x = arrays.to_numpy(converted(name, ends, type_)) + inward * is_open
        outermost = -inward * np.iinfo(np.int64).max
    return np.where(arrays.missing_in(ends), outermost, x)
