"""How closely two rows agree in a column: a level from 0, for equal, to the last, for different."""

from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
lazy from rapidfuzz import distance, process

from dprep.data import arrays
from dprep.data.block import Block
from dprep.data.casting import as_text, converted
from dprep.data.groups import Groups, canonical
from dprep.data.types import Array, Flags, Ints, is_text, plain
from dprep.errors import Error

Method = Literal["exact", "jaro_winkler", "levenshtein", "numeric", "date"]
Methods = Mapping[str, Method]

LEVELS: dict[str, tuple[str, ...]] = {
    "exact": ("equal", "different"),
    "jaro_winkler": ("equal", "0.94 or more", "0.88 or more", "0.8 or more", "different"),
    "levenshtein": ("equal", "1 edit", "2 edits", "a third edited", "different"),
    "numeric": ("equal", "within 1%", "within 10%", "different"),
    "date": ("equal", "one slip", "within a year", "different"),
}
MISSING = 7
"""The level of a pair that lacks a value. Levels take three bits, so 21 of them fit an integer."""
MOST_COLUMNS = 21


def cleaned(block: Block, methods: Methods) -> Block:
    """These columns, in the form in which they are compared."""
    columns = {name: _cleaned(name, block[name].arrow(), how) for name, how in methods.items()}
    return Block({}, block.rows).write(columns)


def _cleaned(name: str, array: pa.Array, method: Method) -> pa.Array:
    textual = is_text(plain(array.type))
    if textual and method in ("numeric", "date"):
        try:
            return canonical(
                converted(name, array, pa.date32() if method == "date" else pa.float64())
            )
        except Error as error:
            raise Error(f"{error} Convert it first, or compare it by levenshtein.") from None
    if method == "date":
        return array.cast(pa.date32(), safe=False)
    if textual and pa.types.is_dictionary(array.type) and len(array.dictionary) < len(array):
        return _folded(canonical(array.dictionary)).take(array.indices)
    array = canonical(array)
    return _folded(as_text(array)) if textual or method not in ("exact", "numeric") else array


def _folded(texts: pa.Array) -> pa.Array:
    """Text without its case, accents and spaces. If nothing is left it is missing."""
    if pc.ascii_is_printable(texts).false_count:
        texts = pc.utf8_lower(pc.utf8_upper(pc.utf8_normalize(texts, "NFKD")))
        texts = pc.replace_substring_regex(texts, r"[\s\pZ\p{Cf}\x{300}-\x{36f}]", "")
    else:  # The same, but quicker. `ascii_lower` garbles a slice that was cast, so it comes second.
        texts = pc.ascii_lower(pc.replace_substring(texts, " ", ""))
    blank = arrays.to_numpy(pc.binary_length(texts)) == 0
    return arrays.take(texts, np.arange(len(texts)), blank) if blank.any() else texts


class Compared:
    """One cleaned column, whose rows are compared in pairs."""

    def __init__(self, name: str, array: pa.Array, method: Method) -> None:
        groups = Groups.of_arrays((name,), [array])
        self.method, self.distinct = method, groups.keys.values[0]
        self.codes = np.where(arrays.missing_in(array), -1, groups.codes).astype(np.int32)

    def equal(self, left: Ints, right: Ints) -> Flags:
        """Which pairs have a value, and the same one."""
        a = self.codes.take(left)
        return np.asarray((a == self.codes.take(right)) & (a >= 0))

    def levels(self, left: Ints, right: Ints) -> Array:
        """The level of each pair."""
        a, b = self.codes.take(left), self.codes.take(right)
        levels = np.where((a | b) < 0, np.uint8(MISSING), a != b)
        if self.method != "exact" and len(at := np.flatnonzero(levels == 1)):
            tests = _NEARNESS[self.method](self._values.take(a[at]), self._values.take(b[at]))
            levels[at] = np.select(tests, range(1, len(tests) + 1), len(tests) + 1)
        return levels

    @cached_property
    def _values(self) -> Array:
        if is_text(self.distinct.type):
            return np.array(self.distinct.to_pylist(), object)
        return arrays.to_floats(self.distinct).astype(float)


def compared(rows: Block, methods: Methods) -> dict[str, Compared]:
    """The columns of cleaned rows."""
    return {name: Compared(name, rows[name].arrow(), how) for name, how in methods.items()}


def packed(levels: Iterable[Array]) -> Ints:
    """Each pair's levels in all columns as one number, which is its pattern."""
    return np.asarray(sum(own.astype(np.int64) << 3 * j for j, own in enumerate(levels)))


def unpacked(patterns: Ints, columns: int) -> Ints:
    """The levels, of shape (columns, patterns)."""
    return patterns >> 3 * np.arange(columns)[:, None] & 7


def _jaro_winkler(a: Array, b: Array) -> list[Flags]:
    scorer = distance.JaroWinkler.similarity
    similarity = process.cpdist(a, b, scorer=scorer, score_cutoff=0.79, dtype=np.float64)
    return [similarity >= least - 1e-9 for least in (0.94, 0.88, 0.8)]


def _levenshtein(a: Array, b: Array) -> list[Flags]:
    scorer = distance.Levenshtein.normalized_distance
    share = process.cpdist(a, b, scorer=scorer, score_cutoff=0.51, dtype=np.float64)
    near, edits = share <= 0.5, np.zeros(len(a), int)  # two edits make any short text any other
    edits[near] = process.cpdist(a[near], b[near], scorer=distance.Levenshtein.distance)
    return [edits == 1, edits == 2, share <= 1 / 3 + 1e-9]


def _numeric(a: Array, b: Array) -> list[Flags]:
    with np.errstate(invalid="ignore", over="ignore"):  # an infinity is near nothing
        share = np.abs(a - b) / np.maximum(np.abs(a), np.abs(b))
    return [share <= most + 1e-12 for most in (0.01, 0.1)]


def _date(a: Array, b: Array) -> list[Flags]:
    ours, theirs = _year_month_day(a), _year_month_day(b)
    swapped = (ours == theirs[[0, 2, 1]]).all(axis=0)
    days = np.abs(a - b)
    return [((ours != theirs).sum(axis=0) == 1) | swapped | (days == 1), days <= 366]


def _year_month_day(days: Array) -> Ints:
    dates = arrays.from_numpy(days.astype(np.int32)).view(pa.date32())
    return np.array([arrays.to_numpy(part(dates)) for part in (pc.year, pc.month, pc.day)])


_NEARNESS: dict[str, Callable[[Array, Array], list[Flags]]] = {
    "jaro_winkler": _jaro_winkler,
    "levenshtein": _levenshtein,
    "numeric": _numeric,
    "date": _date,
}
"""For values that are not equal: whether they reach each level between the first and the last."""
