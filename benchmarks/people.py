"""Made-up people, some of whom are entered again with typos, gaps and changes."""

import numpy as np
import pyarrow as pa

SYLLABLES = [a + b + c for a in "bdfghjklmnprstvwz" for b in "aeiou" for c in ("", "n", "r", "l")]


def _words(count, syllables, seed):
    picks = np.random.default_rng(seed).choice(SYLLABLES, (count, syllables))
    return np.array(["".join(word) for word in picks], object)


def _skewed(rng, words, size):
    """As with real names, the commonest is some hundreds of times as common as the rarest."""
    shares = 1 / (np.arange(len(words)) + 30)
    return rng.choice(words, size, p=shares / shares.sum())


def _mistyped(text, kind, place, alphabet):
    at = int(place * (len(text) - 1))
    letter = alphabet[int(place * 1e6) % len(alphabet)]
    middle = ("", text[at] + letter, letter)[kind] if kind < 3 else text[at + 1] + text[at]
    return text[:at] + middle + text[at + 1 + (kind == 3) :]


def people(rng, start, rows):
    """A quarter of the rows repeat someone. `person` is the truth, for scoring alone."""
    count = rows - rows // 4
    postcode = rng.integers(20_000, size=count)
    numbers = rng.integers(1, 200, count).astype(str).astype(object)
    days = np.datetime64("1940-01-01") + rng.integers(24_000, size=count)
    fields = {
        "given": _skewed(rng, _words(3000, 2, 1), count),
        "surname": _skewed(rng, _words(50_000, 3, 2), count),
        "born": days.astype(str).astype(object),
        "street": numbers + " " + _skewed(rng, _words(20_000, 2, 3), count) + " road",
        "postcode": (10_000 + 4 * postcode).astype(str).astype(object),
        "town": _words(2000, 3, 4)[postcode // 10],
        "phone": rng.integers(10**9, 10**10, count).astype(str).astype(object),
    }
    person = np.concatenate([np.arange(count), rng.integers(count, size=rows - count)])
    order, columns = rng.permutation(rows), {}
    for name, values in fields.items():
        values, luck = values[person], np.where(np.arange(rows) < count, 1, rng.random(rows))
        alphabet = "0123456789" if name in ("born", "postcode", "phone") else "abdeiklmnorstu"
        for row in np.flatnonzero(luck < 0.15):
            values[row] = _mistyped(values[row], rng.integers(4), rng.random(), alphabet)
        values[luck < 0.04] = rng.choice(values, (luck < 0.04).sum())
        columns[name] = pa.array(values[order], pa.string(), mask=rng.random(rows) < 0.03)
    return pa.table({"id": start + np.arange(rows), "person": start + person[order], **columns})
