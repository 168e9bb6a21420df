"""Bins by class, against brute force, scikit-learn and the textbook."""

from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest
from scipy.special import xlogy
from scipy.stats import chi2, entropy
from sklearn.metrics import mutual_info_score
from sklearn.tree import DecisionTreeClassifier
from support import PENGUINS

import dprep
from dprep.summaries import entropy as search
from dprep.summaries.intervals import Distinct

SPLIT = {"x": [10, 14, 22, 28, 26, 28, 34, 36, 38], "c": [1] * 4 + [2] * 5}
MERGE = {"x": [1, 7, 8, 9, 37, 45, 46, 59, 3, 11, 23, 39], "c": [1] * 8 + [2] * 4}


def cuts_of(step, data, **options):
    pipeline = dprep.Pipeline([step], target="c", **options).fit(pa.table(data))
    return pipeline.fitted_.steps[0].learnt.edges[0][1:-1].tolist()


def tabulated(x, labels):
    values, row = np.unique(x[x == x], return_inverse=True)
    counts = np.zeros((len(values), labels.max() + 1), int)
    np.add.at(counts, (row, labels[x == x]), 1)
    return values, counts


def mdlp(values, counts):
    """Fayyad and Irani, trying every midpoint."""
    if len(values) < 2:
        return []
    whole, left = counts.sum(axis=0), counts.cumsum(axis=0)[:-1]
    costs = sum(xlogy(s.sum(1), s.sum(1)) - xlogy(s, s).sum(1) for s in (left, whole - left))
    i, n = np.argmax(costs < costs.min() + 1e-9), whole.sum()
    kh, left_kh, right_kh = ((s > 0).sum() * entropy(s) for s in (whole, left[i], whole - left[i]))
    needed = np.log(n - 1) + np.log(3.0 ** (whole > 0).sum() - 2) - kh + left_kh + right_kh
    if (whole > 0).sum() < 2 or n * entropy(whole) - costs[i] < needed:
        return []
    below, above = mdlp(values[: i + 1], counts[: i + 1]), mdlp(values[i + 1 :], counts[i + 1 :])
    return [*below, min(values[i : i + 2].mean(), np.nextafter(values[i + 1], -np.inf)), *above]


def kerber(values, counts, alpha, fewest=1, most=10**9):
    """ChiMerge in exact fractions."""

    def statistic(a, b):
        cells = [
            (row[c], Fraction(sum(row) * (a[c] + b[c]), sum(a) + sum(b)))
            for row in (a, b)
            for c in range(len(a))
        ]
        return sum((seen - due) ** 2 / due for seen, due in cells if due)

    rows, cuts = counts.tolist(), list((values[:-1] + values[1:]) / 2)
    threshold = chi2.isf(alpha, counts.any(axis=0).sum() - 1)
    statistics = list(map(statistic, rows, rows[1:], strict=False))
    while len(rows) > fewest and (min(statistics) <= threshold or len(rows) > most):
        i = statistics.index(min(statistics))
        rows[i : i + 2] = [np.add(*rows[i : i + 2]).tolist()]
        del cuts[i], statistics[i]
        for j in range(max(i - 1, 0), min(i + 1, len(statistics))):
            statistics[j] = statistic(*rows[j : j + 2])
    return cuts


SHAPES = {
    "plain": lambda z: z,
    "tied": lambda z: z.round(1),
    "mostly zero": lambda z: np.maximum(z - 0.5, 0),
    "skewed": lambda z: np.exp(20 * z) * np.sign(z),
    "offset": lambda z: 1e9 + z * 1e-3,
    "with gaps": lambda z: np.where(z * 1e4 % 1 < 0.1, np.nan, z),
}


def labelled(rows, classes, shape="plain", seed=0):
    rng = np.random.default_rng(seed)
    z = rng.normal(size=rows)
    score = np.sin(2 * z) + rng.normal(0, 0.7, rows)
    return SHAPES[shape](z), score.argsort().argsort() * classes // rows


@pytest.mark.parametrize("cells", [search.CELLS, 2**12])
@pytest.mark.parametrize("classes", [2, 3, 12])
@pytest.mark.parametrize("shape", SHAPES)
def test_entropy_cuts_are_those_of_brute_force(shape, classes, cells, monkeypatch):
    """With few cells, the search meets what it would on billions of rows."""
    monkeypatch.setattr(search, "CELLS", cells)
    x, labels = labelled(80_000, classes, shape, seed=classes)
    want = mdlp(*tabulated(x, labels))
    assert len(want) > 3
    assert cuts_of(dprep.BinEntropy(), {"x": x, "c": labels}) == want


def test_entropy_cuts_do_not_depend_on_the_cut_or_the_order(jobs):
    x, labels = labelled(150_000, 2, "mostly zero")
    order, want = np.argsort(x), mdlp(*tabulated(x, labels))
    for run in jobs.on_cuts({"x": x[order], "c": labels[order]}, ["bin_entropy"], target="c"):
        np.testing.assert_array_equal(run.output["x"], np.searchsorted(want, x[order]))
        assert len(run.record["passes"]) <= 6


def test_counts_past_8_and_16_bits_are_kept():
    x = np.repeat([0.0, 1, 0, 1], [700_000, 1_400_000, 200_000, 1000])
    data = {"x": x, "c": np.arange(len(x)) < 2_100_000}
    for rows in None, 300_000:
        fitted = dprep.Pipeline([dprep.InformationGain()], target="c", block_rows=rows).fit(data)
        want = mutual_info_score(x, data["c"]) / np.log(2)
        assert fitted.results_["information_gain"]["gain"][0] == pytest.approx(want)


@pytest.mark.parametrize("rows", [500, 80_000])
def test_best_gain_first_is_the_order_of_scikit_learns_tree(rows):
    x, labels = labelled(rows, 4)
    x = x.astype(np.float32)
    tree = DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=14).fit(x[:, None], labels)
    want = np.sort(tree.tree_.threshold[tree.tree_.feature == 0])
    assert cuts_of(dprep.BinEntropy(max_bins=14), {"x": x, "c": labels}) == want.tolist()


def test_entropy_stops_as_in_the_textbook():
    assert cuts_of(dprep.BinEntropy(), SPLIT) == []
    assert cuts_of(dprep.BinEntropy(max_bins=3), SPLIT) == [24, 31]
    assert cuts_of(dprep.BinEntropy(max_bins=9), SPLIT) == [24, 27, 31]
    for bits, want in {1: [], 0.44: [24], 0.43: [24, 31], 0: [24, 27, 31]}.items():
        assert cuts_of(dprep.BinEntropy(max_info=bits), SPLIT) == want


def test_of_equal_cuts_the_lowest_is_taken():
    data = {"x": range(9), "c": list("aaabbbccc")}
    assert cuts_of(dprep.BinEntropy(max_bins=2), data) == [2.5]


def test_an_entropy_out_of_reach_is_refused():
    x, labels = labelled(80_000, 2)
    with pytest.raises(dprep.Error, match="needs more than 1,000 bins"):
        cuts_of(dprep.BinEntropy(max_info=0.1), {"x": x, "c": labels})


@pytest.mark.parametrize("step", [dprep.BinEntropy(), dprep.BinChiMerge()])
def test_awkward_values_are_parted(step):
    labels = ["a"] * 20 + ["b"] * 20
    for low, high in (1 + 2**-52, 1 + 2**-51), (1e308, 1.7e308), (-5e-324, 0), (-1.7e308, 1.7e308):
        (cut,) = cuts_of(step, {"x": np.repeat([low, high], 20), "c": labels})
        assert low <= cut < high
    assert cuts_of(step, {"x": np.repeat([-0.0, 0.0], 20), "c": labels}) == []
    assert cuts_of(step, {"x": np.repeat([-np.inf, 1, 2, np.inf], 10), "c": labels}) == [1.5]
    assert cuts_of(step, {"x": [*range(40), 19.1], "c": [*labels, None]}) == [19.5]
    with pytest.raises(dprep.Error, match="'x' has infinite values where an edge is needed"):
        cuts_of(step, {"x": np.repeat([0, np.inf], 20), "c": labels})


@pytest.mark.parametrize("step", [dprep.BinEntropy, dprep.BinChiMerge, dprep.InformationGain])
@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (np.arange(50) / 2, "values such as 0.5, so it is continuous"),
        (np.arange(50), "50 distinct values in 50 rows, so it is continuous"),
        (np.arange(9000) // 3, "more than 2,000 distinct values"),
        (["a", None, "a"], "a single class, 'a'"),
        ([None, None], "no class"),
    ],
)
def test_a_target_without_classes_is_refused(step, labels, cause):
    with pytest.raises(dprep.Error, match=f"target 'c' has {cause}"):
        dprep.Pipeline([step(target="c")]).fit(pa.table({"x": range(len(labels)), "c": labels}))


def test_a_target_is_needed_to_fit_but_not_to_apply():
    with pytest.raises(dprep.JobError, match="there is no target"):
        dprep.Pipeline([dprep.BinEntropy()]).fit(SPLIT)
    fitted = dprep.Pipeline([dprep.BinEntropy(target="c", max_bins=2)]).fit(SPLIT)
    assert fitted.transform({"x": [24, 25]}) == {"x": [0, 1]}


def test_chimerge_matches_the_textbook():
    assert cuts_of(dprep.BinChiMerge(alpha=0.1), MERGE) == [10, 42]
    assert cuts_of(dprep.BinChiMerge(), MERGE) == []
    assert cuts_of(dprep.BinChiMerge(min_bins=3), MERGE) == [10, 42]


@pytest.mark.parametrize("seed", range(12))
def test_chimerge_matches_exact_fractions(seed):
    x, labels = labelled(400, 2 + seed % 4, ["plain", "tied", "with gaps"][seed % 3], seed)
    fewest, most = [(1, 999), (1, 4), (30, 30), (300, 999), (1, 999)][seed % 5]
    step = dprep.BinChiMerge(alpha=0.1, min_bins=fewest, max_bins=most)
    want = kerber(*tabulated(x, labels), 0.1, fewest, most)
    assert cuts_of(step, {"x": x, "c": labels}, block_rows=90) == want


def test_chimerge_can_start_from_quantile_bins(jobs):
    x, labels = labelled(2000, 3)
    codes = np.searchsorted(np.quantile(x, np.arange(1, 32) / 32), x)
    want = np.searchsorted(kerber(*tabulated(codes, labels), 0.05), codes)
    got = jobs.output({"x": x, "c": labels}, [{"bin_chimerge": {"start_bins": 32}}], target="c")
    np.testing.assert_array_equal(got["x"], want)


@pytest.mark.parametrize("rows", [None, 100])
def test_too_many_intervals_are_refused(rows, monkeypatch):
    monkeypatch.setattr(Distinct, "limit", 10_000)
    x, labels = labelled(2000, 2)
    with pytest.raises(dprep.Error, match=r"'x' has .* distinct values .* Set start_bins"):
        cuts_of(dprep.BinChiMerge(), {"x": x, "c": labels}, block_rows=rows)


def test_information_gain_is_mutual_information_in_bits():
    got = dprep.information_gain(PENGUINS, target="species").set_index("column")
    binned = dprep.Pipeline([dprep.BinEntropy(target="species")]).fit_transform(PENGUINS).compute()
    assert list(got.index) == list(binned.columns.drop("species"))
    for name in got.index:
        rows = binned[[name, "species"]].dropna()
        assert got.gain[name] == pytest.approx(mutual_info_score(*rows.T.values) / np.log(2))
        assert got.loc[name].sum() == pytest.approx(entropy(rows.species.value_counts(), base=2))


def test_information_gain_of_one_cut_matches_the_textbook():
    got = dprep.information_gain(SPLIT, target="c", max_bins=2)
    assert [got.entropy[0], got.gain[0]] == pytest.approx([0.4333482810989027, 0.5577277787393196])
