"""link_entities, against plain Python, and on tables that tempt it to merge strangers."""

import math
import random
import shutil
from collections import Counter
from datetime import date, timedelta
from itertools import combinations

import numpy as np
import pyarrow as pa
import pytest
from support import ROOT, read

import dprep
from dprep.families.entities import agreement, blocking, links

COMPARE = {
    "given": "jaro_winkler",
    "surname": "jaro_winkler",
    "street": "levenshtein",
    "born": "date",
    "height": "numeric",
    "phone": "exact",
}
BLOCK = [["surname"], ["phone"], ["born", "height"]]
WEIGHTS = {
    "given": [5, 4, 3, 1, -3],
    "surname": [4, 3, 2, 1, -3],
    "street": [6, 5, 2, 1, -4],
    "born": [7, 3, 0, -4],
    "height": [3, 1, -1, -2],
    "phone": [6, -3],
}


def word(rng, letters):
    return "".join(rng.choices("abcdeghiklmnoprstuwy", k=letters))


def people(count, repeats, typos=0.2, seed=0):
    """So many people, and so many more entries of them, as dicts in random order."""
    rng = random.Random(seed)
    names = [word(rng, rng.randint(4, 9)) for _ in range(60)]
    rows = [
        {
            "person": person,
            "given": rng.choice(names),
            "surname": rng.choice(names),
            "street": f"{rng.randint(1, 99)} {word(rng, 8)}",
            "born": date(1950, 1, 1) + timedelta(rng.randrange(15_000)),
            "height": rng.randint(150, 200),
            "phone": str(rng.randrange(10**9)),
        }
        for person in range(count)
    ]
    for row in [dict(row) for row in rng.sample(rows, repeats)]:
        for name in (name for name in COMPARE if rng.random() < typos):
            value = row[name]
            if rng.random() < 0.15:
                row[name] = None
            elif isinstance(value, str):
                at = rng.randrange(len(value))
                row[name] = value[:at] + word(rng, rng.randint(2, 3)) + value[at + 1 :]
            else:
                row[name] += type(value - value)(rng.choice([1, 3, 40]))
        rows.append(row)
    rng.shuffle(rows)
    return rows


def numbered(labels):
    seen = {}
    return [seen.setdefault(label, len(seen)) for label in labels]


def link(rows, **parameters):
    table = pa.Table.from_pylist(rows) if isinstance(rows, list) else pa.table(rows)
    pipeline = dprep.Pipeline([dprep.LinkEntities(**parameters)])
    return pipeline.fit_transform(table)["entity"].to_pylist(), pipeline.fitted_.steps[0].learnt


def edits(a, b):
    costs = list(range(len(b) + 1))
    for i, x in enumerate(a, 1):
        above, costs = costs, [i]
        for j, y in enumerate(b):
            costs.append(min(above[j] + (x != y), above[j + 1] + 1, costs[j] + 1))
    return costs[-1]


def jaro_winkler(a, b):
    reach, taken, ours = max(max(len(a), len(b)) // 2 - 1, 0), [], []
    for i, x in enumerate(a):
        free = [j for j, y in enumerate(b) if x == y and abs(i - j) <= reach and j not in taken]
        taken, ours = taken + free[:1], ours + [x] * bool(free)
    if not (n := len(ours)):
        return 0
    swaps = sum(x != b[j] for x, j in zip(ours, sorted(taken), strict=True)) // 2
    jaro = (n / len(a) + n / len(b) + (n - swaps) / n) / 3
    prefix = max(k for k in range(5) if a[:k] == b[:k] and k <= len(a))
    return jaro + (jaro > 0.7) * prefix * 0.1 * (1 - jaro)


def level(method, a, b):
    if a is None or b is None:
        return None
    if isinstance(a, str):
        a, b = a.replace(" ", ""), b.replace(" ", "")
    tests = []
    if method == "jaro_winkler":
        similarity = round(jaro_winkler(a, b), 10)
        tests = [similarity >= least for least in (0.94, 0.88, 0.8)]
    elif method == "levenshtein":
        n, size = edits(a, b), max(len(a), len(b))
        tests = [n == 1 and size >= 2, n == 2 and size >= 4, 3 * n <= size]
    elif method == "numeric":
        tests = [times * abs(a - b) <= max(abs(a), abs(b)) for times in (100, 10)]
    elif method == "date":
        same = (a.year == b.year) + (a.month == b.month) + (a.day == b.day)
        swapped = (a.year, a.month, a.day) == (b.year, b.day, b.month)
        tests = [same == 2 or swapped or abs(a - b).days == 1, abs(a - b).days <= 366]
    return [a == b, *tests, True].index(True)


def all_pairs(rows):
    """Each pair, its levels, and the rules that find it."""
    for (i, a), (j, b) in combinations(enumerate(rows), 2):
        levels = {name: level(method, a[name], b[name]) for name, method in COMPARE.items()}
        yield i, j, levels, [rule for rule in BLOCK if all(levels[key] == 0 for key in rule)]


def score(weights, levels, ties=()):
    names = list(levels)
    own = [0 if at is None else weights[name][at] for name, at in levels.items()]
    for column, at, other in ties:
        if levels[names[column]] == at and own[column] > 0:
            own[other] = min(own[other], 0)
    return sum(own)


def components(count, pairs):
    labels = list(range(count))
    for i, j in pairs:
        labels = [labels[i] if label == labels[j] else label for label in labels]
    return numbered(labels)


def truth(rows):
    """The people, as far as the rules let their rows be compared."""
    same = {
        (i, j) for (i, a), (j, b) in combinations(enumerate(rows), 2) if a["person"] == b["person"]
    }
    found = [(i, j) for i, j in same if next(all_pairs([rows[i], rows[j]]))[3]]
    return components(len(rows), found)


@pytest.mark.parametrize("method", agreement.LEVELS)
def test_levels(method):
    rng = random.Random(1)
    make = {
        "numeric": lambda: rng.choice([0, -100, 90, 99, 100, rng.uniform(80, 120)]),
        "date": lambda: date(rng.randint(1968, 1971), rng.randint(1, 4), rng.randint(1, 4)),
    }.get(
        method,
        lambda: "martha"[: rng.randint(1, 6)] + "".join(rng.choices("ah", k=rng.randrange(7))),
    )
    values = [None, *(make() for _ in range(70))]
    left, right = np.triu_indices(len(values), 1)
    got = agreement.Compared("x", pa.array(values), method).levels(left, right)
    want = [level(method, values[i], values[j]) for i, j in zip(left, right, strict=True)]
    assert [None if at == agreement.MISSING else at for at in got] == want
    assert set(want) == {None, *range(len(agreement.LEVELS[method]))}


@pytest.mark.parametrize("threshold", [0.01, 0.999])
def test_given_weights_link_the_pairs_that_plain_python_links(jobs, threshold, monkeypatch):
    monkeypatch.setattr(blocking, "CHUNK", 17)
    monkeypatch.setattr(blocking, "_CELL_BYTES", 150_000)  # which makes two buckets
    rows = people(40, 30, typos=0.35)
    needed = math.log2(threshold / (1 - threshold) * 99)
    pairs = all_pairs(rows)
    matches = [(i, j) for i, j, at, rules in pairs if rules and score(WEIGHTS, at) >= needed]
    step = dprep.LinkEntities(
        block=BLOCK, compare=COMPARE, weights=WEIGHTS, prior=0.01, threshold=threshold
    )
    output = jobs.output(pa.Table.from_pylist(rows), [step])
    assert output["entity"].to_pylist() == components(len(rows), matches)


def test_what_is_learnt_is_a_fixed_point_of_em_in_plain_python(jobs):
    rows = people(50, 30)
    runs = jobs.on_cuts(
        pa.Table.from_pylist(rows), [dprep.LinkEntities(block=BLOCK, compare=COMPARE)]
    )
    learnt, *others = (run.pipeline.fitted_.steps[0].learnt for run in runs)
    assert all(other.table(tuple(COMPARE)) == learnt.table(tuple(COMPARE)) for other in others)
    evidence = dict(zip(COMPARE, learnt.evidence, strict=True))
    weights = {name: each.weights for name, each in evidence.items()}
    m, u, matches, linked = Counter(), Counter(), 0, []
    pairs = list(all_pairs(rows))
    seen = Counter(each for _, _, levels, _ in pairs for each in levels.items())
    apart = {(name, at) for (name, at), n in seen.items() if at and n > max(80, 2 * seen[name, 0])}
    apart |= {(name, len(own) - 1) for name, own in weights.items()}
    for i, j, levels, rules in pairs:
        odds = learnt.prior / (1 - learnt.prior) * 2 ** score(weights, levels, learnt.ties)
        chance = odds / (1 + odds)
        alike = apart.isdisjoint(levels.items())
        matches += chance * bool(rules)
        linked += [(i, j)] * bool(rules and chance >= 0.9)
        for name, at in levels.items():
            m[name, at] += chance * any(name not in rule for rule in rules)
            u[name, at] += 1 - chance * alike
    assert learnt.prior == pytest.approx(matches / (80 * 79 / 2 + 20), 1e-3)
    for name, each in evidence.items():
        near = [1, 0.5, 0.2][: len(each.m) - 2]
        own_m = [m[name, at] + more for at, more in enumerate([9.7 - sum(near), *near, 0.3])]
        own_u = [u[name, at] + 0.1 + 20 * (at == len(near) + 1) for at in range(len(each.u))]
        np.testing.assert_allclose(each.m, np.divide(own_m, sum(own_m)), 1e-3)
        np.testing.assert_allclose(each.u, np.divide(own_u, sum(own_u)), 1e-3)
    assert all(run.output["entity"].to_pylist() == components(80, linked) for run in runs)


def test_blocking_biases_neither_m_nor_u(jobs):
    rows = people(1200, 1200, typos=0.25)
    step = dprep.LinkEntities(block=["surname", "phone"], compare=COMPARE)
    runs = jobs.on_cuts(pa.Table.from_pylist(rows), [step])
    learnt, *others = (run.pipeline.fitted_.steps[0].learnt for run in runs)
    assert all(other.table(tuple(COMPARE)) == learnt.table(tuple(COMPARE)) for other in others)
    # Among the pairs found, surnames are equal in 83% of matches and in nearly all strangers.
    assert learnt.evidence[1].m[0] == pytest.approx(0.75 / (1 - 0.25 * 0.15), abs=0.025)
    assert learnt.evidence[1].u[0] == pytest.approx(0.875**2 / 60, rel=0.15)


@pytest.mark.parametrize(("count", "repeats"), [(1, 1), (2, 0), (4, 1), (15, 5), (20, 0), (900, 0)])
def test_defaults_find_the_repeats_and_no_more(count, repeats):
    for seed in range(1 if count > 100 else 5):
        rows = people(count, repeats, typos=0.1, seed=seed)
        assert link(rows, block=BLOCK, compare=COMPARE)[0] == truth(rows)


@pytest.mark.parametrize(("count", "postcodes"), [(20, 3), (20, 12), (600, 20), (600, 500)])
@pytest.mark.parametrize("block", ["postcode", ["town", "name"], []])
def test_neighbours_are_not_one_person(count, postcodes, block):
    rng, rows = random.Random(count), []
    for person in range(count):
        code = rng.randrange(postcodes)
        place = {"postcode": code, "town": f"t{code // 2}", "state": code // 6}
        rows.append({"person": person, "name": word(rng, 12), **place})
    rows += [{**row, "name": row["name"].upper()} for row in rows[: count // 10]]
    compare = {"name": "jaro_winkler", "postcode": "exact", "town": "exact", "state": "exact"}
    assert link(rows, block=block, compare=compare)[0] == [row["person"] for row in rows]


def test_a_household_is_not_one_person():
    rows = [
        {**row, "given": own["given"] + str(member), "born": own["born"]}
        for member in range(3)
        for row, own in zip(people(40, 0), people(40, 0, seed=member + 1), strict=True)
    ]
    compare = {name: method for name, method in COMPARE.items() if name != "height"}
    entities, learnt = link(rows + rows[:9], block=["surname", "phone"], compare=compare)
    assert entities == [*range(120), *range(9)]
    assert "counts agreement once" in learnt.notes(tuple(compare))[0]


@pytest.mark.parametrize("count", [20, 300])
def test_names_that_differ_by_a_serial_number_are_not_typos(count):
    rows = [{"name": f"customer {i}", "email": f"customer{i}@example.com"} for i in range(count)]
    compare = {"name": "jaro_winkler", "email": "levenshtein"}
    assert link(rows + rows[:3], compare=compare)[0] == [*range(count), 0, 1, 2]


def test_few_people_with_many_rows_each():
    rows = people(4, 0) * 50
    assert link(rows, block=BLOCK, compare=COMPARE)[0] == [0, 1, 2, 3] * 50


SURE = {"compare": {"name": "exact"}, "weights": {"name": [20, -20]}, "prior": 0.01}


@pytest.mark.parametrize(
    "type_", [pa.string(), pa.large_string(), pa.dictionary(pa.int8(), pa.string())]
)
def test_case_accents_and_spaces_do_not_count_and_blanks_match_nothing(jobs, type_):
    names = ["Jose Ruiz", " JOSE  RUIZ ", "José\xa0Ruiz\t", "", " ", None, None, "Ana", "", "ana"]
    table = {"name": pa.array(names * 2).cast(type_)[:10]}
    output = jobs.output(table, [dprep.LinkEntities(block="name", **SURE)])
    assert output.to_pydict() == {"name": names, "entity": [0, 0, 0, 1, 2, 3, 4, 5, 6, 5]}


def test_a_missing_key_pairs_with_nothing():
    table = {"name": ["a"] * 6, "key": [1.0, math.nan, math.nan, None, 1.0, 2.0]}
    assert link(table, block="key", **SURE)[0] == [0, 1, 2, 3, 0, 4]


def test_a_long_chain_is_one_entity(jobs):
    places = np.random.default_rng(0).permutation(200)
    table = {"name": ["a"] * 200, "even": places // 2, "odd": (places + 1) // 2}
    output = jobs.output(table, [dprep.LinkEntities(block=["even", "odd"], **SURE)])
    assert output["entity"].to_pylist() == [0] * 200


def test_dates_and_numbers_may_be_text():
    table = {"born": ["1990-02-03", " 1990-03-02", "2001-01-01", ""], "x": ["1", "1.0", "1", "1"]}
    given = {"weights": {"born": [9, 9, -9, -9], "x": [3, -9, -9, -9]}, "prior": 0.01}
    compare = {"born": "date", "x": "numeric"}
    assert link(table, compare=compare, **given)[0] == [0, 0, 1, 2]
    with pytest.raises(dprep.Error, match=r"'born': the value '03/04/2026'.*levenshtein"):
        link({"born": ["03/04/2026"], "x": [1]}, compare=compare)


def test_new_data_is_linked_by_the_saved_weights(tmp_path):
    pipeline = dprep.Pipeline([dprep.LinkEntities(block=BLOCK, compare=COMPARE)])
    pipeline.fit(pa.Table.from_pylist(people(200, 80))).save(tmp_path / "p.json")
    rows = people(30, 10, typos=0.1, seed=5)
    output = dprep.load(tmp_path / "p.json").transform(pa.Table.from_pylist(rows))
    assert output["entity"].to_pylist() == truth(rows)


def test_a_huge_block_is_refused_before_any_comparing(jobs, monkeypatch):
    table = pa.table({"name": ["a"] * 90, "town": ["Oslo", "Unknown ", "unknown"] * 30})
    step = dprep.LinkEntities(block="town", compare={"name": "exact"}, max_block=50)
    fitted = dprep.Pipeline([step]).fit(table[:30])
    monkeypatch.setattr(agreement.Compared, "levels", None)
    for run in (lambda: jobs.run(table, [step], block_rows=7), lambda: fitted.transform(table)):
        with pytest.raises(dprep.Error, match="60 rows have town='unknown', which makes 1,770"):
            run()
    with pytest.raises(dprep.Error, match="all 4,005 pairs of 90 rows"):
        link(table, compare={"name": "exact"}, max_block=50)


def test_too_many_matches_are_refused(monkeypatch):
    monkeypatch.setattr(links, "_LINK_BYTES", 10**8)
    with pytest.raises(dprep.Error, match="9 matched pairs need 900 MB"):
        link({"name": ["a"] * 10}, **SURE)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"compare": {"nmae": "exact"}}, "Did you mean 'name'"),
        ({"compare": {"name": "exact"}, "block": [["name", "sise"]]}, "Did you mean 'size'"),
        ({"compare": {"name": "exact"}, "block": [[]]}, "block"),
        ({"compare": {"name": "soundex"}}, "jaro_winkler"),
        ({"compare": {"size": "date"}}, "'size' holds int64"),
        ({"compare": {"name": "exact"}, "weights": {"name": [1]}}, "each of: equal, different"),
        ({"compare": {"name": "exact"}, "weights": {"size": [1, 0]}}, "no compared column 'size'"),
        ({"compare": {f"x{j}": "exact" for j in range(22)}}, "over 21 columns"),
    ],
)
def test_wrong_parameters(parameters, message):
    with pytest.raises(dprep.JobError, match=message):
        link({"name": ["a"], "size": [1]}, **parameters)


def test_the_example_job_merges_two_customer_lists(tmp_path):
    shutil.copytree(ROOT / "jobs", tmp_path / "jobs", ignore=shutil.ignore_patterns("out"))
    dprep.run(tmp_path / "jobs/customers.yaml")
    output = read(tmp_path / "jobs/out/customers")
    names = "Amara Bruno Chen Dalia Samir Elena Farid Greta Hugo Imani José Keiko Lars Maya Noor"
    assert output["first_name"].to_pylist() == names.split()
    assert [column.null_count for column in output.columns] == [0] * 7
    rows = output.to_pylist()
    assert (rows[2]["phone"], rows[5]["birth_date"]) == ("07700 900318", date(1982, 9, 9))
    assert rows[11]["email"] == "keiko.tanaka@example.com"
