"""Correlation, contingency tables and redundant columns against pandas and SciPy."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import stats
from support import floats, readings

import dprep
from dprep.summaries import contingency, ranks


def awkward(rows=300):
    rng = np.random.default_rng(0)
    a = rng.normal(size=rows)

    def gaps(values, share):
        return np.where(rng.random(rows) < share, np.nan, values)

    sparse = gaps(a + rng.normal(size=rows), 0.8)
    return pd.DataFrame(
        {
            "a": a,
            "ties": rng.poisson(np.exp(a)),
            "gappy": gaps(np.round(rng.normal(size=rows) - a, 1), 0.1),
            "sparse": sparse,
            "zeros": gaps(np.maximum(a - 1, 0), 0.3),
            "flat beside sparse": np.where(np.isnan(sparse), 1e6 * a, 0.1),
            "flat": 0.1,
            "none": np.nan,
        }
    )


def matrix(jobs, frame, name, **parameters):
    result = jobs.output(frame, [{name: parameters}], name).to_pandas().set_index("column")
    assert list(result.index) == list(result.columns)
    return result.to_numpy()


@pytest.mark.parametrize("method", ["pearson", "spearman"])
def test_correlation_is_pairwise_as_in_pandas(jobs, method):
    got = matrix(jobs, awkward(), "correlation", method=method)
    np.testing.assert_allclose(got, awkward().corr(method), 1e-10, 1e-13)


def test_covariance(jobs):
    np.testing.assert_allclose(matrix(jobs, awkward(), "covariance"), awkward().cov(), 1e-10, 1e-13)
    whole = awkward()[["a", "ties"]]
    got = matrix(jobs, whole, "covariance", method="spearman", ddof=0)
    np.testing.assert_allclose(got, whole.rank().cov(ddof=0))


def test_ranks_across_buckets_and_bands(jobs, monkeypatch, shrink):
    shrink(bucket_bytes=96 * 70)
    monkeypatch.setattr(ranks, "BAND", 2)
    frame = awkward()[["a", "ties", "gappy", "sparse", "zeros"]]
    want = frame.corr("spearman")
    frame["a"] = frame.a.mask(frame.a == frame.a.max(), np.inf)
    run = jobs.run(frame, [{"correlation": {"method": "spearman"}}], block_rows=110)
    np.testing.assert_allclose(run.result("correlation").to_pandas().iloc[:, 1:], want, 1e-12)


def test_a_large_offset_costs_no_digits(jobs):
    frame = (awkward()[["a", "gappy", "sparse"]] * 64).round()
    np.testing.assert_allclose(matrix(jobs, frame + 1e15, "correlation"), frame.corr(), 1e-12)


def test_correlation_by_group():
    frame, names = readings().to_pandas(), ["temp", "wind", "visits"]
    got = dprep.correlation(frame, columns=names, by="city")
    np.testing.assert_allclose(got[names], frame.groupby("city", dropna=False)[names].corr())


def test_chi_square_and_crosstab(jobs):
    table = readings()
    frame, result = table.to_pandas(), jobs.output(table, [{"chi_square": {}}], "chi_square")
    assert len(result) == 6
    for row in result.to_pylist():
        counts = pd.crosstab(frame[row["column"]], frame[row["other"]])
        test = stats.chi2_contingency(counts, correction=False)
        want = counts.sum(axis=None), test.statistic, test.dof, test.pvalue
        assert list(row.values())[2:] == pytest.approx(
            [*want, stats.contingency.association(counts)]
        )
    counts = pd.crosstab(frame.visits, frame.city)
    got = jobs.output(
        table, [{"crosstab": {"columns": ["visits", "city"]}}], "crosstab"
    ).to_pandas()
    assert (counts == 0).any(axis=None)
    assert list(zip(got.column_value, got.other_value, strict=True)) == list(counts.stack().index)
    assert list(got.observed) == list(counts.stack())
    np.testing.assert_allclose(got.expected, stats.contingency.expected_freq(counts).ravel())
    sparse = dprep.chi_square(table, columns=["visits", "city"]).statistic[0]
    assert sparse == pytest.approx(stats.chi2_contingency(counts).statistic)


def test_chi_square_of_one_value_and_of_none():
    table = pa.table({"a": list("xyx"), "b": list("kkk"), "c": pa.nulls(3, pa.string())})
    got = dprep.chi_square(table)[["n", "statistic", "df", "p_value"]]
    np.testing.assert_equal(got.to_numpy(float)[:2], [[3, 0, 0, 1], [0, np.nan, 0, np.nan]])


@pytest.mark.parametrize(
    ("values", "expected", "observed", "shares"),
    [
        (list("bbbacaa"), {"c": 1, "a": 2, "b": 3, "never": 1}, [1, 3, 3, 0], [1, 2, 3, 1]),
        ([1, 2, 2, None, 2], {2: 0.6, 1: 0.4}, [3, 1], [6, 4]),
        ([True, False, False], {True: 1, False: 3}, [1, 2], [1, 3]),
        ([0.5, 1.0, 1.0, 7.0], "uniform", [1, 2, 1], [1, 1, 1]),
    ],
)
def test_goodness_of_fit(jobs, values, expected, observed, shares):
    step = {"chi_square": {"columns": ["x"], "expected": expected}}
    result = jobs.output({"x": values}, [step], "chi_square")
    want = stats.chisquare(observed, np.array(shares) * sum(observed) / sum(shares))
    np.testing.assert_allclose([*floats(result["statistic"]), *floats(result["p_value"])], want)


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("correlation", {"columns": ["n", "inf"]}, "'inf' has 1 infinite"),
        ("correlation", {"columns": ["n", "tiny"]}, "'tiny' varies on a scale"),
        ("correlation", {"method": "spearman", "by": "a"}, "pearson only"),
        ("crosstab", {"columns": ["a"]}, "needs two columns"),
        ("chi_square", {}, "second column"),
        ("chi_square", {"expected": {"x": 1, "y": 1}}, "no share for 1 value of 'a': z"),
        ("chi_square", {"columns": ["n"], "expected": {"x": 1}}, "'n' holds int64"),
        ("chi_square", {"columns": ["a", "n"]}, "more than 2 combinations .* 'a'"),
    ],
)
def test_refusals(name, parameters, message, monkeypatch):
    monkeypatch.setattr(contingency, "MOST_CELLS", 2)
    table = {"a": list("xyz"), "n": [1, 2, 3], "inf": [1, 2, np.inf], "tiny": [0, 1e-200, 3e-200]}
    with pytest.raises(dprep.Error, match=message):
        getattr(dprep, name)(pa.table(table), **parameters)


def test_drop_redundant(jobs):
    rng = np.random.default_rng(1)
    x, other = rng.normal(size=(2, 100))
    city, row = rng.integers(4, size=100), np.arange(100)
    kept = {
        "name": [f"n{i}" for i in row],
        "x": x,
        "loosely x": x + other,
        "early": np.where(row < 53, other, np.nan),
        "late": np.where(row < 53, other, rng.normal(size=100)) + np.where(row < 50, np.nan, 0),
        "city": [f"c{i}" for i in city],
        "coin": rng.random(100) < 0.5,
        "none": pa.nulls(100, pa.float64()),
    }
    dropped = {
        "minus x": 5 - 3 * x + other / 100,
        "flat": np.where(row % 7, 0.1, np.nan),
        "north": city < 2,
        "one word": ["yes"] * 100,
    }
    table = pa.table(kept | dropped)
    assert jobs.output(table, [{"drop_redundant": {}}]).column_names == list(kept)
    run = jobs.run(table, [{"drop_redundant": {"max_levels": 50}}], block_rows=30)
    assert "too many values to compare in name" in str(run.record)
    ((_, columns, learnt),) = run.pipeline.fitted_.steps
    shown = learnt.table(columns).to_pydict()
    assert shown["because"] == ["like x", "constant", "like city", "constant"]
    assert shown["strength"][0] == pytest.approx(-np.corrcoef(x, dropped["minus x"])[0, 1])
    assert run.pipeline.transform(pa.table(kept)).column_names == list(kept)
