"""How alike the names of columns are, word by word."""

import re
from collections.abc import Sequence

import numpy as np

from dprep.data.types import Floats

_SYNONYMS = [
    {"id", "identifier", "key", "code", "number", "num", "no", "nr", "ref"},
    {"customer", "cust", "client"},
    {"phone", "telephone", "tel", "mobile"},
    {"zip", "zipcode", "postcode", "postal"},
    {"surname", "last", "family", "lastname"},
    {"forename", "first", "given", "firstname"},
    {"city", "town"},
    {"sex", "gender"},
    {"email", "mail"},
    {"date", "day", "time", "timestamp"},
]


def name_likeness(ours: Sequence[str], theirs: Sequence[str]) -> Floats:
    """From 0 to 1 for each pair: the share of the words of each name that the other has too."""
    left, right = [_words(name) for name in ours], [_words(name) for name in theirs]
    known = [sorted({*words for words in side}) for side in (left, right)]
    alike = np.array([[_word_likeness(a, b) for b in known[1]] for a in known[0]])
    has = _holding(left, known[0]), _holding(right, known[1])
    both = (_covered(alike, *has) + _covered(alike.T, *has[::-1]).T) / 2
    # Words may be run together, or stand as initials.
    joined = [np.array(["".join(words) for words in side]) for side in (left, right)]
    initials = [np.array([_initials(words) for words in side]) for side in (left, right)]
    short = (joined[0][:, None] == initials[1]) | (initials[0][:, None] == joined[1])
    return np.where(joined[0][:, None] == joined[1], 1, np.maximum(0.95 * both, 0.8 * short))


def _words(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name)
    return re.findall(r"[^\W\d_]+|\d+", spaced.casefold()) or [name]


def _initials(words: list[str]) -> str:
    return "".join(word[:1] for word in words) if len(words) > 2 else " "


def _word_likeness(a: str, b: str) -> float:
    short, long = (a, b) if len(a) <= len(b) else (b, a)
    if a == b or a.isdigit() or len(short) < 2:
        return float(a == b)
    if long.startswith(short):
        return 0.9 if len(short) > 2 else 0.6
    if any(a in group and b in group for group in _SYNONYMS):
        return 0.8
    letters = iter(long)
    if a[0] == b[0] and all(letter in letters for letter in short):  # as qty for quantity
        return 0.8 if len(short) > 2 else 0.5
    return 0.7 if len(short) > 3 and short in long else 0


def _holding(names: list[list[str]], known: list[str]) -> Floats:
    """The weight of each word in each name. A word that many columns have tells little."""
    place, has = {word: j for j, word in enumerate(known)}, np.zeros((len(names), len(known)))
    for row, words in zip(has, names, strict=True):
        row[[place[word] for word in words]] = 1
    has /= np.sqrt(has.sum(axis=0))
    weights: Floats = has / has.sum(axis=1, keepdims=True)
    return weights


def _covered(alike: Floats, left: Floats, right: Floats) -> Floats:
    """How well each name on the left finds the words of each on the right."""
    covered: Floats = np.array([alike[words > 0].max(axis=0) for words in left]) @ right.T
    return covered
