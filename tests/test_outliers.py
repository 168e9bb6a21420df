"""The outlier steps and their actions, against pandas, NumPy and SciPy."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy import stats
from scipy.spatial.distance import mahalanobis
from support import floats

import dprep

NUMBERS = ["temp", "wind", "visits"]


def fences(x):
    low, high = x.quantile([0.25, 0.75])
    return low - 1.5 * (high - low), high + 1.5 * (high - low)


def around(centre, reach):
    return centre - reach, centre + reach


BOUNDS = {
    "outliers_zscore": lambda x: around(x.mean(), 3 * x.std(ddof=0)),
    "outliers_iqr": fences,
    "outliers_mad": lambda x: around(
        x.median(), 3.5 * stats.median_abs_deviation(x.dropna(), scale="normal")
    ),
    "outliers_percentile": lambda x: tuple(x.quantile([0.01, 0.99])),
}


@pytest.mark.parametrize("by", [[], ["city"]])
@pytest.mark.parametrize("name", BOUNDS)
def test_every_action_matches_pandas(jobs, table, name, by):
    frame = table.to_pandas().assign(all=0)
    groups, x = frame.groupby(by or "all", dropna=False), frame[NUMBERS]
    low, high = (
        pd.DataFrame({n: groups[n].transform(lambda x, i=i: BOUNDS[name](x)[i]) for n in NUMBERS})
        for i in (0, 1)
    )
    outside = (x < low) | (x > high)
    assert outside.any(axis=None)

    def run(action):
        steps = [{name: {"columns": NUMBERS, "by": by, "action": action}}]
        return jobs.run(table, steps, block_rows=70)

    flagged = run("flag")
    assert flagged.output.column_names[-3:] == [f"{n}_outlier" for n in NUMBERS]
    np.testing.assert_array_equal(flagged.output.to_pandas().iloc[:, -3:], outside)
    assert flagged.record["steps"][0]["counts"] == {"outliers": outside.sum(axis=None)}
    assert run("drop").output.equals(table.filter(~outside.any(axis=1).to_numpy()))
    np.testing.assert_allclose(run("clip").output.to_pandas()[NUMBERS], x.clip(low, high), 1e-12)
    blanked = run("blank").output
    assert blanked.schema == table.schema
    np.testing.assert_array_equal(blanked.to_pandas()[NUMBERS], x.mask(outside))


@pytest.mark.parametrize("action", ["flag", "drop", "clip", "blank"])
def test_long_blocks_give_what_short_ones_give(jobs, action):
    data = dict(zip("ab", np.random.default_rng(0).standard_t(3, (2, 40_000)), strict=True))
    got = jobs.output(data, [{"outliers_zscore": {"action": action}}, "scale_center"])
    usual = (np.abs(stats.zscore([data["a"], data["b"]], axis=1)) <= 3).all(axis=0)
    assert len(got) == (usual.sum() if action == "drop" else 40_000)


def test_rows_are_dropped_from_the_training_part_alone(jobs):
    data = {"x": [1, 2, 3, 4, 1000, 2, 2000, 3, 4, 5]}
    split = {"split": {"fractions": {"train": 0.5, "test": 0.5}, "shuffle": False}}
    for on_new, kept in ((None, [2000]), ("run", [])):
        steps = [split, {"outliers_iqr": {"action": "drop", "on_new": on_new}}]
        assert jobs.output(data, steps)["x"].to_pylist() == [1, 2, 3, 4, 2, *kept, 3, 4, 5]
        assert jobs.run(data, steps).pipeline.transform({"x": [2, 2000]})["x"] == [2, *kept]


@pytest.mark.parametrize(
    "name", [*BOUNDS, "outliers_histogram", "outliers_mahalanobis"], ids=lambda name: name[9:]
)
def test_without_a_spread_nothing_is_an_outlier_and_the_run_says_so(jobs, name):
    run = jobs.run({"rain": [0.1] * 9}, [{name: {"action": "blank"}}], block_rows=4)
    assert run.record["steps"][0]["notes"] == ["the spread is 0, so nothing is an outlier in: rain"]
    assert run.pipeline.transform({"rain": [0.1, 50]})["rain"] == [0.1, 50]


def test_groups_that_are_flat_new_or_empty(jobs):
    data = {"g": list("aaaaabbbbbc"), "x": [0, 0, 0, 0, 9, 1, 2, 3, 4, 50, None]}
    run = jobs.run(data, [{"outliers_iqr": {"by": "g", "action": "clip"}}])
    assert run.output["x"].to_pylist() == [0, 0, 0, 0, 9, 1, 2, 3, 4, 7, None]
    assert "x (1 group)" in run.record["steps"][0]["notes"][0]
    assert run.pipeline.transform({"g": ["c", "d"], "x": [99, 99]})["x"] == [9.375, 9.375]


def test_blanking_keeps_every_digit_and_infinities_are_outliers(jobs):
    big = [2**60 + 1000 * i + 1 for i in range(6)]
    data = {"big": [*big, 5], "x": [1, 2, 3, 4, 5, 6, np.inf], "empty": pa.nulls(7, pa.int8())}
    for name in ("outliers_iqr", "outliers_mad"):
        got = jobs.output(data, [{name: {"action": "blank"}}]).to_pydict()
        assert got == {"big": [*big, None], "x": [1, 2, 3, 4, 5, 6, None], "empty": [None] * 7}
    with pytest.raises(dprep.Error, match="'x' has 1 infinite value"):
        jobs.run(data, ["outliers_zscore"])


def test_parameters_that_make_no_sense_are_refused():
    with pytest.raises(dprep.JobError, match="leave out suffix"):
        dprep.OutliersIQR(action="drop", suffix="_x")
    with pytest.raises(dprep.JobError, match="less than or equal to 1"):
        dprep.OutliersPercentile(range=[1, 99])


@pytest.mark.parametrize("by", [[], ["label"]])
def test_rare_bins_match_pandas(jobs, table, by):
    def rare(x):
        bins = pd.cut(x, 12, labels=False)
        return bins.map(bins.value_counts(normalize=True)) < 0.04

    groups = table.to_pandas().assign(all=0).groupby(by or "all")
    steps = [{"outliers_histogram": {"by": by, "bins": 12, "threshold": 0.04}}]
    got = jobs.output(table, steps, passthrough=["id"])
    for name in NUMBERS:
        assert got[f"{name}_outlier"].to_pylist() == groups[name].transform(rare).tolist()


def test_values_in_rare_bins_are_clipped_to_the_nearest_common_one(jobs):
    data = {"x": [0, 1, 2, 2, 4.5, 6, 9, 9, 9.5, 10, np.inf]}
    run = jobs.run(data, [{"outliers_histogram": {"bins": 5, "threshold": 0.3, "action": "clip"}}])
    assert run.output["x"].to_pylist() == [0, 1, 2, 2, 2, 9, 9, 9, 9.5, 10, 10]
    assert run.pipeline.transform({"x": [-np.inf, -1, 1.5, 3, 11]})["x"] == [0, 0, 1.5, 2, 10]


def distances(frame, fitted_on):
    """Each row's distance over the values that it has, and their number."""
    mean, covariance = fitted_on.dropna().mean(), fitted_on.dropna().cov(ddof=0)
    rows = [row.dropna() for _, row in frame.iterrows()]
    inverses = (np.linalg.inv(covariance.loc[row.index, row.index]) for row in rows)
    found = [mahalanobis(r, mean[r.index], i) for r, i in zip(rows, inverses, strict=True)]
    return np.array(found), frame.notna().sum(axis=1)


@pytest.mark.parametrize("by", [[], ["label"]])
def test_mahalanobis_matches_scipy_on_rows_with_gaps(jobs, table, by):
    frame, options = table.to_pandas().assign(all=0), {"columns": NUMBERS, "by": by}
    flagged = jobs.output(table, [{"outliers_mahalanobis": options | {"alpha": 0.1}}]).to_pandas()
    clip = options | {"threshold": 2, "action": "clip"}
    clipped = jobs.output(table, [{"outliers_mahalanobis": clip}]).to_pandas()
    for _, group in frame.groupby(by or "all"):
        x = group[NUMBERS]
        distance, freedom = distances(x, x)
        want = stats.chi2.sf(distance**2, freedom) < 0.1
        assert want.any()
        np.testing.assert_array_equal(flagged["outlier"][group.index], want)
        after, _ = distances(clipped.loc[group.index, NUMBERS], x)
        np.testing.assert_allclose(after, distance.clip(max=2), 1e-9)


def test_mahalanobis_copes_with_constant_collinear_and_empty_columns(jobs):
    x, y = np.random.default_rng(0).normal(size=(2, 300))
    step = [{"outliers_mahalanobis": {"alpha": 0.05}}]
    want = jobs.run({"x": x, "y": y}, step).output["outlier"]
    more = {"x": x, "y": y, "sum": x + y, "constant": [0.1] * 300, "empty": [np.nan] * 300}
    run = jobs.on_cuts(more, step)[2]
    assert run.output["outlier"].equals(want)
    new = {"x": [1, 1, np.inf], "y": [0] * 3, "sum": [1, 1.1, 1], "constant": [7] * 3}
    assert run.pipeline.transform(new | {"empty": [1] * 3})["outlier"] == [False, True, True]


def test_whole_rows_are_dropped_or_blanked(jobs):
    data = {"x": [*range(20), 3], "y": [*range(0, 38, 2), 39, 37], "g": ["a"] * 20 + ["b"]}
    for by in ([], ["g"]):  # a group of one row is judged as all rows are
        drop, blank = (
            [{"outliers_mahalanobis": {"action": a, "by": by}}] for a in ("drop", "blank")
        )
        assert 37 not in jobs.output(data, drop)["y"].to_pylist()
        got = jobs.output(data, blank)
        assert got[-1:].to_pylist() == [{"x": None, "y": None, "g": "b"}]
        assert floats(got["x"][:19]).tolist() == list(range(19))
