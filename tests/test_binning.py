"""Unsupervised bins, against pandas, scikit-learn and the textbook."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.cluster import KMeans

import dprep

NUMBERS = ["temp", "wind", "visits"]
PROFITS = [-351, -159, -20, 0, 1, 90, *range(200, 1001, 100), 1001, 1200, 1400, 1600, 1838, 4700]


def edges_of(step, values):
    learnt = dprep.Pipeline([step]).fit(pa.table({"x": values})).fitted_.steps[0].learnt
    return learnt.edges[0].tolist()


def codes_of(step, values):
    return dprep.Pipeline([step]).fit_transform(pa.table({"x": values}))["x"].to_pylist()


@pytest.mark.parametrize("bins", [1, 7, 150])
def test_equal_widths_match_pandas(jobs, table, bins):
    got = jobs.output(table, [{"bin_width": {"bins": bins}}]).to_pandas()
    for name in ["temp", "wind"]:
        want = pd.cut(table.to_pandas()[name], bins, labels=False)
        np.testing.assert_array_equal(got[name], want)


def test_quantiles_match_pandas(jobs, table):
    got = jobs.output(table, [{"bin_quantile": {"bins": 8}}]).to_pandas()
    for name in NUMBERS:
        want = pd.qcut(table.to_pandas()[name], 8, labels=False, duplicates="drop")
        np.testing.assert_array_equal(got[name], want)


def test_a_quantile_that_is_a_value_is_that_very_value():
    assert edges_of(dprep.BinQuantile(), np.arange(91))[1:-1] == list(range(9, 90, 9))


def test_the_run_names_columns_with_fewer_bins(jobs):
    data = {"low": [0] * 7 + [5, 6, 9], "high": [0, 1] + [9] * 8, "none": [np.nan] * 10}
    run = jobs.run(data, [{"bin_quantile": {"bins": 3}}])
    assert run.output["low"].to_pylist() == [0] * 7 + [1] * 3
    assert run.output["none"].type == pa.float64()
    assert run.record["steps"][0]["notes"] == [
        "left as is, with nothing to learn from: none",
        "only one bin: high",
        "fewer than 3 bins: low (2)",
    ]


def test_infinities_are_binned_unless_an_edge_needs_them():
    values = [-np.inf, 1, 2, 3, 4, np.inf]
    assert codes_of(dprep.BinQuantile(bins=2), values) == [0, 0, 0, 1, 1, 1]
    for step in dprep.BinQuantile(bins=6), dprep.BinWidth(), dprep.BinNatural():
        with pytest.raises(dprep.Error, match=r"'x' has .*infinite"):
            codes_of(step, values)


def test_labels_are_ordered_and_keep_empty_bins(jobs):
    step = {"bin_edges": {"edges": [-1, 2.5, 2.5, 10, 1234567], "labels": True}}
    names = ["(-inf, -1]", "(-1, 2.5]", "(2.5, 10]", "(10, 1234567]", "(1234567, inf)"]
    for run in jobs.on_cuts({"x": [11, -1, None, np.inf, 2.5]}, [step]):
        got = pd.read_parquet(run.folder / "out")["x"]
        assert got.cat.ordered and got.cat.categories.tolist() == names
        assert got.cat.codes.tolist() == [3, 0, -1, 4, 1]


def test_labels_of_close_edges_differ():
    step = dprep.BinEdges(edges=[1, 1 + 1e-14], labels=True)
    assert codes_of(step, [1 + 5e-15]) == ["(1, 1.00000000000001]"]


def test_a_float32_on_a_given_edge_is_below_it():
    assert codes_of(dprep.BinEdges(edges=[0.1]), np.float32([0.1, 0.1000001])) == [0, 1]


def test_edges_out_of_order_are_refused():
    with pytest.raises(dprep.JobError, match="must rise, but 1 comes after 2"):
        dprep.BinEdges(edges=[2, 1])


def test_kmeans_bins_match_scikit_learn(jobs):
    rng = np.random.default_rng(0)
    x = rng.choice([0, 5, 6.5, 20], 300) + rng.normal(0, 0.3, 300)
    model = KMeans(4, n_init=10, tol=0, random_state=0).fit(x[:, None])
    want = model.cluster_centers_.ravel().argsort().argsort()[model.labels_]
    got = jobs.output({"x": x, "few": [1, 7, 7] * 100}, [{"bin_kmeans": {"bins": 4}}])
    assert got.to_pydict() == {"x": want.tolist(), "few": [0, 1, 1] * 100}


def test_natural_bins_match_the_textbook():
    assert edges_of(dprep.BinNatural(), PROFITS) == [-400, 0, 1000, 2000, 5000]
    want = [*range(-400, 0, 100), *range(0, 2000, 200), *range(2000, 5001, 1000)]
    assert edges_of(dprep.BinNatural(depth=2), PROFITS) == want
    labels = codes_of(dprep.BinNatural(labels=True), PROFITS)
    assert (labels[0], labels[-1]) == ("[-400, 0]", "(2000, 5000]")


@pytest.mark.parametrize(
    ("least", "low", "high", "most", "want"),
    [
        (-78, -75, -12, -11, [-80, -60, -30, -10]),
        (0.0003, 0.0003, 0.0006, 0.0006, [0.0003, 0.0004, 0.0005, 0.0006]),
        (1975, 1990, 2020, 2020, [1970, 1990, 2000, 2010, 2020]),
        (-351, 100, 2900, 2950, [-400, 0, 1000, 2000, 3000]),
        (-9000, -9000, 9000, 9000, [-9000, -5000, 0, 5000, 9000]),
        (0, 0, 0, 57, [0, 20, 40, 60]),
        (890, 900, 1450, 1460, [800, 1000, 1500]),
    ],
)
def test_natural_bins_where_the_textbook_is_silent(least, low, high, most, want):
    values = np.array([least, *[low] * 18, high, most], float)
    assert edges_of(dprep.BinNatural(), values) == want
    assert edges_of(dprep.BinNatural(), values.astype(np.float32)) == want
    assert edges_of(dprep.BinNatural(), -values) == [-edge for edge in reversed(want)]


@pytest.mark.parametrize("seed", range(30))
def test_natural_levels_nest_and_cover_the_data(seed):
    rng = np.random.default_rng(seed)
    x = (rng.standard_t(1.5, 50) + rng.choice([0, 3, -1e4, 1e9])) * 10.0 ** rng.integers(-200, 200)
    top, below = (edges_of(dprep.BinNatural(depth=depth), x) for depth in (1, 2))
    assert 2 <= len(top) <= 8 and top[0] <= x.min() < top[1] and top[-2] < x.max() <= top[-1]
    assert set(top) <= set(below)
    assert set(np.diff(np.searchsorted(below, top))) <= {2, 3, 4, 5}


@pytest.mark.parametrize("labels", [False, True])
@pytest.mark.parametrize("level", [1, 2, 3])
def test_generalize_climbs_the_natural_levels(jobs, labels, level):
    data = {"x": [*PROFITS, None]}
    steps = [
        {"bin_natural": {"depth": 3, "labels": labels, "suffix": "_bin"}},
        {"rename": {"names": {"x_bin": "band"}}},
        {"generalize": {"columns": ["band"], "level": level}},
    ]
    want = codes_of(dprep.BinNatural(depth=level, labels=True), data["x"])
    for run in jobs.on_cuts(data, steps):
        assert run.output["band"].to_pylist() == want
        assert run.pipeline.transform(pa.table(data))["band"].to_pylist() == want


def test_a_column_that_was_changed_has_no_hierarchy(jobs):
    with pytest.raises(dprep.JobError, match="'x' has no hierarchy"):
        jobs.run({"x": PROFITS}, ["bin_natural", "scale_zscore", {"generalize": {"columns": "x"}}])
