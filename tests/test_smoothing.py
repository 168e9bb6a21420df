"""Smoothing by bins and by regression, against the textbook, pandas and scikit-learn."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.linear_model import LinearRegression
from support import floats

import dprep

PRICES = [4, 8, 9, 15, 21, 21, 24, 25, 26, 28, 29, 34]


@pytest.mark.parametrize(
    ("options", "want"),
    [
        ({}, [9] * 4 + [22.75] * 4 + [29.25] * 4),
        ({"replace": "median"}, [8.5] * 4 + [22.5] * 4 + [28.5] * 4),
        ({"replace": "boundary"}, [4, 4, 4, 15, 21, 21, 25, 25, 26, 26, 26, 34]),
        ({"binning": "width"}, [7] * 3 + [20.25] * 4 + [28.4] * 5),
    ],
)
def test_the_textbook_example(jobs, options, want):
    got = jobs.output({"x": PRICES}, [{"smooth_bins": {"bins": 3, **options}}])
    assert got["x"].to_pylist() == want


@pytest.mark.parametrize("by", [[], ["city"]])
@pytest.mark.parametrize("binning", ["frequency", "width"])
@pytest.mark.parametrize("replace", ["mean", "median", "boundary"])
def test_bins_match_pandas(jobs, table, by, binning, replace):
    def smooth(x):
        inner = x.quantile(np.arange(1, 8) / 8)
        inner = inner if binning == "frequency" else np.linspace(x.min(), x.max(), 9)[1:-1]
        bins = x.groupby(pd.cut(x, [-np.inf, *np.unique(inner), np.inf]))
        if replace != "boundary":
            return bins.transform(replace)
        low, high = bins.transform("min"), bins.transform("max")
        return low.where(x - low <= high - x, high)

    steps = [{"smooth_bins": {"by": by, "bins": 8, "binning": binning, "replace": replace}}]
    got = jobs.run(table, steps, block_rows=70).output
    groups = table.to_pandas().assign(all=0).groupby(by or "all", dropna=False)
    for name in ("temp", "wind", "visits"):
        np.testing.assert_allclose(floats(got[name]), groups[name].transform(smooth), 1e-12)


def test_a_value_on_a_quantile_ends_its_bin_whatever_the_rounding():
    for bins in (7, 22, 49):
        step = dprep.SmoothBins(bins=bins)
        got = dprep.Pipeline([step]).fit_transform({"x": list(range(bins + 1))})["x"]
        assert got == [0.5, 0.5, *range(2, bins + 1)]


def test_ties_share_a_bin_and_new_values_find_one(jobs):
    run = jobs.run({"x": [-3, -1] + [0.1] * 7}, [{"smooth_bins": {"bins": 8}}])
    assert run.output["x"].to_pylist() == [-2, -2] + [0.1] * 7
    assert run.record["steps"][0]["notes"] == ["fewer bins than asked hold values in: x"]
    assert run.pipeline.transform({"x": [-np.inf, 0, 9, None]})["x"] == [-2, 0.1, 0.1, None]


def test_one_bin_and_infinities(jobs):
    data = {"x": [1, 2, np.inf]}
    got = jobs.output(data, [{"smooth_bins": {"bins": 1, "replace": "median"}}])
    assert got["x"].to_pylist() == [2, 2, 2]
    with pytest.raises(dprep.Error, match="'x' has infinite values"):
        jobs.run(data, [{"smooth_bins": {"bins": 1}}])


@pytest.mark.parametrize("by", [[], ["label"]])
@pytest.mark.parametrize("degree", [1, 3])
def test_regression_matches_scikit_learn(jobs, table, by, degree):
    options = {"columns": ["wind", "visits"], "predictors": ["temp", "humid"]}
    options |= {"by": by, "degree": degree}
    filled = jobs.output(table, [{"impute_regression": options}])
    smoothed = jobs.output(table, [{"smooth_regression": options}])
    frame = table.to_pandas().assign(all=0)
    for _, group in frame.groupby(by or "all"):
        x = group[options["predictors"]].dropna().astype(float) / 30 - 1
        terms = pd.concat([x**k for k in range(1, degree + 1)], axis=1).to_numpy()
        for name in options["columns"]:
            y = group[name][x.index]
            model = LinearRegression().fit(terms[y.notna()], y.dropna())
            fitted, y = pd.Series(model.predict(terms), x.index).reindex(group.index), group[name]
            np.testing.assert_allclose(floats(filled[name])[y.index], y.fillna(fitted), 1e-8)
            want = fitted.fillna(y).where(y.notna())
            np.testing.assert_allclose(floats(smoothed[name])[y.index], want, 1e-8)


def test_regression_on_awkward_predictors(jobs):
    data = {"x": [1, 2, 3, 4, None], "twice": [2, 4, 6, 8, 10], "y": [3, 5, None, 9, None]}
    data["empty"] = pa.nulls(5, pa.int8())
    run = jobs.run(data, [{"impute_regression": {"predictors": ["x", "twice"]}}])
    np.testing.assert_allclose(floats(run.output["y"]), [3, 5, 7, 9, np.nan])
    assert run.output["empty"].type == pa.int8()
    assert run.record["steps"][0]["counts"] == {"missing_predictors": 1}
    assert run.record["steps"][0]["notes"][1] == "left out, as constant or collinear: twice"
    with pytest.raises(dprep.Error, match="'x' has 1 infinite value"):
        run.pipeline.transform({"x": [np.inf], "twice": [1], "y": [None], "empty": [None]})


def test_predictors_are_numbers_and_not_themselves_changed(jobs, table):
    with pytest.raises(dprep.JobError, match="'city' holds string"):
        jobs.run(table, [{"impute_regression": {"predictors": ["city"]}}])
    with pytest.raises(dprep.JobError, match="'temp' is a key"):
        jobs.run(table, [{"smooth_regression": {"columns": ["temp"], "predictors": ["temp"]}}])
