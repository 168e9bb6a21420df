"""Fellegi and Sunter's model: each level of each column adds its weight to the odds of a match.

A weight is log2(m / u), where m is the level's share among matches and u among strangers. Plain EM
on the pairs that blocking finds goes wrong in three ways, and each has its remedy here:

- Those pairs agree on their keys by construction. So u comes from all pairs, and a column's m from
  the pairs that a rule finds without it.
- Columns that go together, as postcode and town do, make neighbours look like one person. So such
  agreement counts once (`_ties`).
- With few pairs or no matches, it calls any likeness a match. So it starts from the pairs that
  differ in nothing, and keeps to matches that mostly agree.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from dprep.data import arrays
from dprep.data.types import Array, Flags, Floats, Ints, Names
from dprep.errors import listed
from dprep.families.entities.agreement import LEVELS, MISSING
from dprep.families.entities.blocking import Blocking
from dprep.families.entities.patterns import Patterns
from dprep.learnt import Learnt

IMAGINED_MATCHES = 10
"""Added to those seen, so that a small table has something to go by. Of them, 3% differ in each
column, and 10%, 5% and 2% reach the levels after equal."""
IMAGINED_STRANGERS = 20
"""Likewise. They differ in every column."""
MOST_DIFFERENT = 0.25
"""The largest m of a column's last level."""


@dataclass(frozen=True, eq=False)
class Evidence:
    """For each level of one column. m and u are NaN if the weights were given."""

    method: str
    m: Floats
    u: Floats
    weights: Floats

    def of(self, levels: Array) -> Floats:
        """The weights of these levels. A missing value has none."""
        return np.pad(self.weights, (0, MISSING + 1 - len(self.weights))).take(levels)


@dataclass(frozen=True, eq=False)
class MatchWeights(Learnt):
    """The evidence of each column, and what is known of a pair before it is compared."""

    evidence: list[Evidence]
    ties: Ints
    """Rows of (column, level, other): at that level, the other's agreement adds nothing."""
    prior: float
    """The chance that two random rows match."""
    rows: int
    """How many it was learnt from."""

    def scores(self, levels: Array) -> Floats:
        """The summed weights of (columns, pairs) levels."""
        weights = np.array([each.of(own) for each, own in zip(self.evidence, levels, strict=True)])
        for column, level, other in self.ties:
            tied = (levels[column] == level) & (weights[column] > 0) & (weights[other] > 0)
            weights[other, tied] = 0
        return np.asarray(weights.sum(axis=0))

    def table(self, columns: Names) -> pa.Table:
        lines = [
            (columns[j], name, [columns[k] for *at, k in self.ties if at == [j, level]])
            for j, each in enumerate(self.evidence)
            for level, name in enumerate(LEVELS[each.method])
        ]
        names, levels, tied = zip(*lines, strict=True)
        m, u, weights = np.hstack([[each.m, each.u, each.weights] for each in self.evidence])
        table = {
            "column": [*names, None],
            "level": [*levels, "prior"],
            "m": np.append(m, self.prior),
            "u": np.append(u, 1 - self.prior),
            "weight": np.append(weights, bits(self.prior)),
            "includes": [*(", ".join(others) or None for others in tied), None],
        }
        return arrays.table(table)

    def notes(self, columns: Names) -> list[str]:
        pairs = zip(columns, self.evidence, strict=True)
        doubtful = [name for name, each in pairs if each.m[-1] >= MOST_DIFFERENT]
        note = f"a quarter or more of the matches differ in {listed(doubtful)}, so check a few"
        tied = dict.fromkeys(f"{columns[k]} with {columns[j]}" for j, _, k in self.ties)
        once = f"counts agreement once where strangers share both: {listed(tied)}"
        return [note] * bool(doubtful) + [once] * bool(tied)


def bits(chance: float) -> float:
    """A probability as the log2 of its odds."""
    return float(np.log2(chance / (1 - chance)))


def given(method: str, weights: Sequence[float]) -> Evidence:
    """Weights that were not learnt."""
    unknown = np.full(len(weights), np.nan)
    return Evidence(method, unknown, unknown, np.array(weights, float))


def learn(
    patterns: Patterns, blocking: Blocking, fixed: Mapping[str, Evidence], prior: float | None
) -> MatchWeights:
    """EM, for the columns that are not `fixed`, and for the prior unless there is one."""
    levels, pairs, found, rows, stands_for = patterns
    last = np.array([len(LEVELS[method]) - 1 for method in blocking.methods.values()])
    candidate = found.any(axis=0)
    common = [_too_common(np.bincount(own, pairs, MISSING + 1), rows)[own] for own in levels]
    alike = ~np.any((levels == last[:, None]) | common, axis=0)
    # Where every rule has a column, it is equal in all the matches that there are to find.
    without = [[name not in rule for rule in blocking.rules] for name in blocking.methods]
    unbiased = [pairs * (found[own].any(axis=0) if any(own) else candidate) for own in without]
    learnt = np.array([name not in fixed for name in blocking.methods])
    ties = _ties(patterns, last, np.array(list(blocking.methods.values())) == "jaro_winkler")
    ties = ties[learnt[ties[:, 2]]]

    chance = alike * 1.0
    for _ in range(200):
        # Pairs that differ somewhere stay among the strangers, or a wrong guess would feed itself.
        strangers = pairs * (1 - chance * alike)
        evidence = [
            fixed.get(name) or _evidence(method, own, chance * seen, strangers, stands_for)
            for (name, method), own, seen in zip(
                blocking.methods.items(), levels, unbiased, strict=True
            )
        ]
        matches = (pairs * chance)[candidate].sum()
        share = max(matches, 0.5) / (rows * (rows - 1) / 2 + IMAGINED_STRANGERS)
        model = MatchWeights(evidence, ties, prior or float(share), rows)
        odds = np.exp2(np.minimum(model.scores(levels) + bits(model.prior), 64))
        chance, before = odds / (1 + odds), chance
        if np.abs(chance - before).max(initial=0) < 1e-4:
            break
    return model


def _evidence(
    method: str, levels: Ints, matches: Floats, strangers: Floats, stands_for: float
) -> Evidence:
    count = len(LEVELS[method])
    near = [0.1, 0.05, 0.02][: count - 2]
    m = IMAGINED_MATCHES * np.array([0.97 - sum(near), *near, 0.03])
    m += np.bincount(levels, matches, count)[:count]
    m /= m.sum()
    m[-1] = min(m[-1], MOST_DIFFERENT)
    # A level that was not seen is not impossible, least of all if most pairs were not looked at.
    u = np.bincount(levels, strangers, count)[:count] + 0.1 + (stands_for - 1) / 2
    u[-1] += IMAGINED_STRANGERS
    u /= u.sum()
    return Evidence(method, m, u, np.minimum.accumulate(np.log2(m / u)))


def _too_common(totals: Array, rows: int) -> Flags:
    """Which levels have too many pairs for typos to explain, as serial numbers do."""
    return np.asarray((totals > max(rows, 2 * totals[0])) & (np.arange(len(totals)) != MISSING))


def _ties(patterns: Patterns, last: Ints, is_name: Flags) -> Ints:
    """Where strangers who agree in one column differ in another under half as often as usual.

    The pairs at a level are taken for strangers if most of them differ in a name or in two other
    columns. If they outnumber the rows any column will do, or none if they are `_too_common`.
    Rarer levels come first, and so keep their weight.
    """
    differ, agree = patterns.levels == last[:, None], patterns.levels < last[:, None]
    usual = agree @ patterns.pairs / np.maximum((agree | differ) @ patterns.pairs, 1)
    ties = []
    for column, own in enumerate(patterns.levels):
        totals = np.bincount(own, patterns.pairs, MISSING)
        for level in range(last[column]):
            at = np.flatnonzero(own == level)
            pairs, no, yes = patterns.pairs[at], differ[:, at], agree[:, at]
            apart = no @ pairs > yes @ pairs
            many, common = totals[level] > patterns.rows, _too_common(totals, patterns.rows)[level]
            if common or is_name[apart].any() or apart.sum() + many >= 2:
                pairs = pairs * ~yes[apart].any(axis=0)
                tied = (2 * (yes @ pairs) > (1 + usual) * ((yes | no) @ pairs)) & (yes @ pairs >= 3)
                others = [other for other in np.flatnonzero(tied) if other != column]
                ties += [(totals[level], column, level, other) for other in others]
    return np.array([tie[1:] for tie in sorted(ties)], np.int64).reshape(-1, 3)
