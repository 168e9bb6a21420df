"""Integration: rows that are the same thing."""

from functools import partial
from typing import Annotated, Any, Self

import numpy as np
import pyarrow as pa
from pydantic import BeforeValidator, Field, model_validator

from dprep.data.block import Block
from dprep.data.types import Kind, Names
from dprep.errors import JobError, listed, unknown
from dprep.families.entities.agreement import LEVELS, MOST_COLUMNS, Method
from dprep.families.entities.blocking import Blocking
from dprep.families.entities.links import Entities, links
from dprep.families.entities.patterns import count_patterns
from dprep.families.entities.weights import Evidence, MatchWeights, bits, given, learn
from dprep.parameters import Name, NameList, as_list
from dprep.registry import register
from dprep.scope import Effect, Made, Scope
from dprep.step import Step
from dprep.summaries.counts import Ranking, rank_rows
from dprep.summary import Fit

_KINDS: dict[str, tuple[Kind, ...]] = {
    "numeric": ("numeric", "categorical"),
    "date": ("temporal", "categorical"),
}


Rules = Annotated[
    tuple[Annotated[NameList, Field(min_length=1)], ...],
    BeforeValidator(as_list, json_schema_input_type=str | int | list[NameList]),
]


@register
class LinkEntities(Step):
    """Add `entity`, a number shared by the rows that are the same person or thing.

    Two rows are compared if they have all the keys of some rule in `block` in common. So
    `[email, [surname, postcode]]` is two rules, and a typo in one key is caught by the other rule.
    A missing key pairs with nothing. Text is read without its case, accents and spaces, and blank
    text is missing. Each column in `compare` puts a pair at the first of these levels that fits:

    - `exact`: equal; different. Keys that are not in `compare` are weighed in this way too.
    - `jaro_winkler`, for names: equal; a similarity of 0.94; 0.88; 0.8; different.
    - `levenshtein`, for codes and addresses: equal; 1 edit; 2 edits; edits in up to a third of the
      longer text; different, as is any pair with over half of it edited.
    - `numeric`: equal; within 1% of the larger; within 10%; different.
    - `date`: the same day; one slip (the year, month or day is wrong, month and day are swapped,
      or it is the next day); within a year; different.

    Each level has a weight in bits, and a missing value has none. A pair matches if it agrees
    somewhere in `compare`, and its weights bring the prior odds up to `threshold` (Fellegi and
    Sunter). Matches are joined transitively, across the parts of a split too, and entities are
    numbered from 0 in the order of their first rows.

    Weights and the prior are learnt by EM, from all the pairs compared and from 262,144 random
    ones. Where strangers who agree in one column mostly agree in another, as with postcode and
    town, that counts once; `dprep show` lists it under `includes`. A common name weighs as much as
    a rare one, and twins at one address look like one person with a wrong first name: compare a
    column that tells them apart, or give the name a heavy weight for `different`.

    New data is linked within itself by the same weights. If it has more rows, the prior shrinks in
    proportion, since each row has more strangers. Up to 5.6 million matched pairs fit in memory.
    """

    compare: dict[Name, Method] = Field(min_length=1, description="{column: method}.")
    block: Rules = Field(
        (), description="Rules, each a key or a list of keys. Default: compare all pairs."
    )
    threshold: float = Field(
        0.9, gt=0, lt=1, description="The least probability at which a pair matches."
    )
    weights: dict[Name, tuple[float, ...]] = Field(
        {},
        description="{column: bits for each level}, in place of those learnt. "
        "If all of compare is given, other keys weigh nothing.",
    )
    prior: float | None = Field(
        None, gt=0, lt=1, description="The chance that two random rows match. Default: learnt."
    )
    max_block: int = Field(
        5000, ge=2, description="Refuse, before comparing, if more rows share a rule's keys."
    )
    seed: int = Field(0, ge=0, description="For the random pairs.")

    keeps_units = True
    passes = 2
    examples = (
        {
            "block": ["sensor", ["city", "visits"]],
            "compare": {"city": "jaro_winkler", "time": "date", "temp": "numeric"},
        },
        {
            "block": "sensor",
            "compare": {"city": "levenshtein", "visits": "exact"},
            "weights": {"city": [6, 4, 2, 0, -5], "visits": [5, -5]},
            "prior": 0.01,
        },
    )

    @model_validator(mode="after")
    def _fit_together(self) -> Self:
        methods = self._blocking.methods
        if len(methods) > MOST_COLUMNS:
            raise ValueError(f"compare and block name over {MOST_COLUMNS} columns. Use fewer")
        for name, weights in self.weights.items():
            if name not in methods:
                raise ValueError("weights: " + unknown("compared column", name, methods))
            if len(weights) != len(levels := LEVELS[methods[name]]):
                raise ValueError(f"weights: {name!r} needs one for each of: {listed(levels)}")
        return self

    @property
    def _blocking(self) -> Blocking:
        keys = [*rule for rule in self.block]
        methods = {name: self.compare.get(name, "exact") for name in (*self.compare, *keys)}
        return Blocking(self.block or ((),), methods)

    @property
    def _given(self) -> dict[str, Evidence]:
        methods, weights = self._blocking.methods, self.weights
        if weights.keys() >= self.compare.keys():
            weights = dict.fromkeys(methods, (0.0, 0.0)) | weights
        return {name: given(methods[name], own) for name, own in weights.items()}

    def select(self, scope: Scope) -> Names:
        for name, method in self._blocking.methods.items():
            scope.require(
                [name], _KINDS.get(method, ("categorical", "numeric", "temporal", "boolean"))
            )
            type_ = scope.types[name]
            if method == "date" and (pa.types.is_time(type_) or pa.types.is_duration(type_)):
                raise JobError(f"column {name!r} holds {type_}, not dates. Compare it by exact.")
        return tuple(self._blocking.methods)

    def effect(self, scope: Scope, learnt: Any) -> Effect:
        return Effect(adds={"entity": Made(pa.int64(), scope.columns, marker=True, complete=True)})

    def fit(self, scope: Scope) -> Fit[MatchWeights]:
        ranking, fixed = (yield from rank_rows()), self._given
        rows = int(ranking.sizes[0])
        yield from self._blocking.check(rows, self.max_block)
        if self.prior and len(fixed) == len(scope.columns):
            return MatchWeights(list(fixed.values()), np.zeros((0, 3), np.int64), self.prior, rows)
        patterns = yield from count_patterns(self._blocking, ranking, self.seed)
        return learn(patterns, self._blocking, fixed, self.prior)

    def prepare(self, scope: Scope, learnt: MatchWeights | None) -> Fit[tuple[Ranking, Entities]]:
        ranking = yield from rank_rows()
        rows = int(ranking.sizes[0])
        if scope.new or scope.parts:  # else `fit` has seen these very rows
            yield from self._blocking.check(rows, self.max_block)
        assert learnt is not None
        prior = self.prior or learnt.prior * min((learnt.rows + 1) / (rows + 1), 1)
        work = partial(links, learnt, bits(self.threshold) - bits(prior), len(self.compare))
        return ranking, Entities.joining((yield from self._blocking.visit(ranking, work)))

    def apply(self, block: Block, scope: Scope, prepared: tuple[Ranking, Entities]) -> Block:
        ranking, entities = prepared
        rows = ranking.of(block)[1]
        firsts = entities.first_rows(rows)
        block.tally["rows_linked"] += int(np.count_nonzero(firsts != rows))
        return block.write({"entity": firsts - np.searchsorted(entities.repeats, firsts)})
