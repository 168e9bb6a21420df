"""Profile."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pydantic import Field

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.columns import Column
from dprep.data.groups import Groups, Keys
from dprep.data.types import Floats, Names, is_text, kind_of, plain
from dprep.errors import listed
from dprep.kernels import draws
from dprep.movement import Collect
from dprep.registry import register
from dprep.scope import Scope
from dprep.step import Analysis
from dprep.summaries.counts import Counted, Counts, Ranking, rank_rows
from dprep.summaries.frequencies import Tally, commonest, count_values, tally_numbers
from dprep.summaries.moments import Moments
from dprep.summaries.pictures import pictures
from dprep.summaries.quantiles import quantiles
from dprep.summaries.sketches import DistinctEstimate, Ends, Gaps
from dprep.summary import Fit, ask, together

QUARTILES = (0.25, 0.5, 0.75)
SAMPLE_CELLS = 2_000_000
STAND_IN_NUMBERS = {sign * (10**digits - 1) for digits in range(2, 10) for sign in (1, -1)}
STAND_IN_TEXT = ("", "-", "?", "#n/a", "n/a", "na", "nan", "none", "null")


class Values(NamedTuple):
    """What the counts of one column's values tell."""

    tally: Tally
    stand_ins: tuple[str, ...] = ()
    spellings: tuple[str, ...] = ()
    """Two values that differ only in case or spaces, if there are such."""


@register
class Profile(Analysis):
    """One row per column: type, gaps, distinct values, mode, range, moments and quartiles.

    All are exact, on a unique id too. `min`, `max`, `mean` and `std` (divisor n - 1) are of the
    finite numbers. `mode` is text, as are `least` and `greatest`, the ends of all but floats.
    `findings` names what deserves a look: empty, constant, likely id, skew (the mean is over a
    fifth of a standard deviation from the median), outliers (over 3 interquartile ranges beyond
    the quartiles), stand-ins for missing values such as -999 or "N/A", and spellings that differ
    only in case or spaces.

    `pictures` adds lists, from which the report draws. `counts` are of the values between `edges`,
    and at either end of those beyond, which are the outliers. `top_values` and `top_counts` are of
    the six commonest levels that come more than once, in columns of up to 100,000 levels. `gaps` is
    the share that is missing in each hundredth of the rows. `correlations` are with each column
    that has such a list: the first 1,000 of finite numbers that vary. One above 0.95 with an
    earlier column, on 20 rows or more, is the finding redundant.
    """

    approximate: bool = Field(
        False,
        description="Take one pass: distinct is within about 2%, and quartiles, modes and "
        "spellings come from a random sample of 2 million cells.",
    )
    pictures: bool = Field(
        False,
        description="Take one more pass, for the report's histograms, top values, map of gaps and "
        "correlations.",
    )

    takes = None
    takes_markers = True
    examples = ({}, {"approximate": True}, {"pictures": True})

    @property
    def passes(self) -> int:  # type: ignore[override]
        """The pictures' bins follow from the figures."""
        return 2 + self.pictures

    def fit(self, scope: Scope) -> Fit[pa.Table]:
        names, types = scope.columns, scope.types
        numbers = tuple(name for name in names if kind_of(types[name]) == "numeric")
        ordered = tuple(name for name in names if kind_of(types[name]) not in ("other", "empty"))
        discrete = tuple(name for name in ordered if not pa.types.is_floating(types[name]))
        summaries = Gaps(names), Moments(numbers, skip_infinite=True), Ends(discrete)
        if self.approximate:
            details = _estimated(scope, numbers, ordered, (yield from rank_rows()))
        else:
            details = _exact(scope, numbers, ordered)
        (gaps, moments, ends), (values, quartiles) = yield from together(
            ask(summaries) if self.approximate else _once_counted(summaries), details
        )

        def spread(which: Names, found: Any, absent: Any = np.nan) -> list[Any]:
            known = dict(zip(which, found, strict=True))
            return [known.get(name, absent) for name in names]

        def figures(found: Floats) -> Floats:
            return np.array(spread(numbers, found), float)

        distinct = np.array(spread(ordered, (each.tally.distinct for each in values), -1), np.int64)
        table = arrays.table(
            {
                "column": names,
                "type": ["string" if is_text(types[name]) else str(types[name]) for name in names],
                "rows": np.repeat(gaps.rows, len(names)),
                "missing": gaps.missing,
                "infinite": np.array(spread(numbers, moments.infinite[0], 0), np.int64),
                "distinct": arrays.from_numpy(distinct, distinct < 0),
                "min": figures(moments.min[0]),
                "max": figures(moments.max[0]),
                "mean": figures(moments.mean[0]),
                "std": figures(moments.std(1)[0]),
                **dict(zip(("q25", "median", "q75"), map(figures, quartiles.T), strict=True)),
                "mode": spread(ordered, (_text(each.tally.mode) for each in values), None),
                "least": spread(discrete, (_text(each[:1]) for each in ends), None),
                "greatest": spread(discrete, (_text(each[1:]) for each in ends), None),
            }
        )
        rows, lists = table.to_pylist(), dict[str, pa.Array]()
        findings = {
            name: list(_findings(row, types[name], own))
            for name, row, own in zip(names, rows, spread(ordered, values, None), strict=True)
        }
        if self.pictures:
            extremes, ranking = dict(zip(discrete, ends, strict=True)), (yield from rank_rows())
            lists, redundant = yield from pictures(rows, types, extremes, ranking)
            for name, finding in redundant.items():
                findings[name].append(finding)
        more = {"findings": arrays.texts(list(map("; ".join, findings.values()))), **lists}
        return pa.Table.from_arrays([*table.columns, *more.values()], [*table.column_names, *more])


def _once_counted(request: Any) -> Fit[Any]:
    """The exact figures start from the row count, which takes no pass; so this waits for them."""
    yield Counts()
    return (yield request)


def _exact(scope: Scope, numbers: Names, ordered: Names) -> Fit[tuple[list[Values], Floats]]:
    types = scope.types
    sortable = {
        n: types[n] for n in ordered if pa.types.is_primitive(types[n]) and types[n] != pa.bool_()
    }
    others = [name for name in ordered if name not in sortable]
    quartiles, tallies, *counted = yield from together(
        _quartiles(numbers),
        tally_numbers(sortable),
        *(count_values((name,), _digest, _routed) for name in others),
    )
    values = dict(zip(sortable, map(Values, tallies), strict=True))
    for name, shares in zip(others, counted, strict=True):
        values[name] = Values(
            Tally.total([share.tally for share in shares]),
            tuple(sorted([*share.stand_ins for share in shares])),
            min(
                (share.spellings for share in shares if share.spellings),
                key=_first_tidied,
                default=(),
            ),
        )
    return [values[name] for name in ordered], quartiles


def _quartiles(numbers: Names) -> Fit[Floats]:
    if not numbers:
        return np.empty((0, 3))
    found = yield from quantiles(numbers, QUARTILES, allow_infinite=True)
    return np.asarray(found.values[0])


def _estimated(
    scope: Scope, numbers: Names, ordered: Names, ranking: Ranking
) -> Fit[tuple[list[Values], Floats]]:
    size = max(SAMPLE_CELLS // max(len(ordered), 1), 1000)
    distinct, blocks = yield (
        DistinctEstimate(ordered),
        Collect(ordered, partial(_drawn, ranking, size)),
    )
    empty = Block.blank({name: scope.types[name] for name in ordered})
    sample = Block.join([block.stored.load() for block in blocks] or [empty])
    values = []
    for name, count in zip(ordered, distinct, strict=True):
        groups = Groups.of(sample, (name,))
        own = _digest(Counted(groups.keys, groups.sizes))
        values.append(own._replace(tally=own.tally._replace(distinct=count)))
    return values, np.array([_sample_quartiles(sample[name]) for name in numbers]).reshape(-1, 3)


def _drawn(ranking: Ranking, size: int, block: Block) -> Block:
    order = draws.shuffle(draws.stream_keys(0, "profile", 1), ranking.sizes, *ranking.of(block))
    sample = block.take(np.flatnonzero(order < size))
    return Block(sample.columns, sample.rows)


def _sample_quartiles(column: Column) -> Floats:
    x = column.present().astype(float)
    with np.errstate(invalid="ignore"):
        return np.quantile(x, QUARTILES) if len(x) else np.full(3, np.nan)


def _tidied(array: pa.Array) -> pa.Array:
    spaced = pc.replace_substring_regex(pc.utf8_trim_whitespace(array), r"\s\s+", " ")
    return pc.utf8_lower(spaced)


def _first_tidied(texts: tuple[str, ...]) -> Any:
    return _tidied(arrays.texts(texts))[0].as_py()


def _routed(keys: Keys) -> list[pa.Array]:
    """Spellings of one word must meet in one bucket."""
    return [_tidied(array) if is_text(array.type) else array for array in keys.values]


def _digest(counted: Counted) -> Values:
    mode, values = commonest(counted), counted.keys.values[0].drop_null()
    tally = Tally(len(values), mode.keys.values[0], int(mode.rows.max(initial=0)))
    if not is_text(values.type):
        return Values(tally)
    tidied = _tidied(values)
    stand_ins = values.filter(pc.is_in(tidied, arrays.texts(STAND_IN_TEXT))).sort()
    words = Groups.of_arrays(("word",), [tidied])
    shared = np.flatnonzero(words.spread(words.sizes) > 1)
    variants = Keys(("word", "value"), (tidied, values)).take(shared)
    spellings = variants.take(variants.order()[:2]).values[1]
    return Values(tally, tuple(stand_ins.to_pylist()), tuple(spellings.to_pylist()))


def _text(value: pa.Array) -> str | None:
    return value.cast(pa.string())[0].as_py() if len(value) else None


def _findings(row: dict[str, Any], type_: pa.DataType, values: Values | None) -> Iterator[str]:
    present = row["rows"] - row["missing"]
    if not present or row["distinct"] == 1:
        yield "constant" if present else "empty"
        return
    if values is None:
        return
    could_be_id = pa.types.is_integer(type_) or is_text(plain(type_))
    if could_be_id and present >= 20 and values.tally.mode_rows == 1:
        yield "likely id"
    if values.stand_ins:
        yield f"stand-ins: {listed(map(repr, values.stand_ins))}"
    if values.spellings:
        yield "spellings: {!r} and {!r}".format(*values.spellings)
    if None in (row["std"], row["q25"], row["median"], row["q75"]):
        return
    if row["distinct"] > 2 and abs(row["mean"] - row["median"]) > row["std"] / 5:
        yield f"skewed {'right' if row['mean'] > row['median'] else 'left'}"
    reach = 3 * (row["q75"] - row["q25"])
    far = [
        end
        for end in (row["min"], row["max"])
        if not row["q25"] - reach <= end <= row["q75"] + reach
    ]
    # A stand-in may be so common that it is a quartile itself.
    common = [
        end
        for end in (row["min"], row["max"])
        if f"{end:.0f}" == row["mode"] and values.tally.mode_rows > 1
    ]
    if stand_ins := sorted(STAND_IN_NUMBERS.intersection(far + common)):
        yield f"stand-ins: {listed(f'{end:.0f}' for end in stand_ins)}"
    if reach and (far := [end for end in far if end not in stand_ins]):
        yield f"outliers: as far as {listed(f'{end:.6g}' for end in far)}"
