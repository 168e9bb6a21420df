"""Exact quantiles against NumPy and pandas, by every route that they can take."""

import numpy as np
import pandas as pd
import pytest

import dprep
from dprep.summaries import narrowing, quantiles

Q = [0, 0.001, 0.1, 1 / 3, 0.5, 0.9, 1]
ROWS = 1500


def awkward():
    rng = np.random.default_rng(0)
    normal = rng.normal(size=ROWS)
    columns = {
        "normal": normal,
        "sorted": np.sort(normal),
        "offset": 1e15 + rng.integers(100, size=ROWS) / 8,
        "mostly_zero": np.where(rng.random(ROWS) < 0.8, rng.choice([0.0, -0.0], ROWS), normal),
        "few_values": rng.integers(-2, 3, ROWS),
        "halves": rng.integers(-40, 40, ROWS) / 2,
        "whole_until_the_end": np.r_[rng.integers(0, 2, ROWS - 9), 1 + rng.random(9) / 10**6],
        "whole_and_far_apart": rng.integers(-(10**6), 10**6, ROWS),
        "constant": np.full(ROWS, 0.1),
        "sentinel": np.where(rng.random(ROWS) < 0.01, -9e99, normal),
        "every_scale": np.sign(normal) * 10 ** rng.uniform(-320, 307, ROWS),
        "empty": np.full(ROWS, np.nan),
    }
    return pd.DataFrame(columns).mask(rng.random((ROWS, len(columns))) < 0.1)


@pytest.fixture(params=["sorted in one bucket", "narrowed", "narrowed again", "both ways"])
def route(request, monkeypatch, shrink):
    """Shrinks the limits, so that a small table goes the way of a large one."""
    if request.param != "sorted in one bucket":
        shrink(bucket_bytes=8000)
    if request.param == "narrowed again":
        monkeypatch.setattr(narrowing, "FETCH", 12)
        monkeypatch.setattr(narrowing, "MOST_BINS", 64)
    if request.param == "both ways":
        monkeypatch.setattr(quantiles, "FEW_SLOTS", 0)


def test_ties_skew_and_order_do_not_matter(jobs, route):
    data = awkward()
    got = jobs.output(data, [{"quantiles": {"q": Q}}], "quantiles", rtol=0).to_pandas()
    for name, rows in got.groupby("column"):
        values = data[name].dropna()
        np.testing.assert_array_equal(
            rows["value"], np.quantile(values, Q) if len(values) else np.nan
        )


def test_whole_numbers_in_a_short_range_are_read_once(jobs, shrink):
    shrink(bucket_bytes=8000)
    data = awkward()[["few_values", "normal", "halves"]]
    passes = jobs.run(data, ["quantiles"]).record["passes"]
    assert [each["columns"] for each in passes[:2]] == [list(data), ["normal"]]
    assert len(jobs.run(data[["halves"]], ["quantiles"]).record["passes"]) == 2  # and the writing


def test_groups_of_very_different_sizes(jobs, route):
    data = awkward()[["normal", "mostly_zero", "sorted"]]
    data["g"] = np.random.default_rng(1).zipf(1.6, ROWS).clip(max=60)
    got = jobs.output(data, [{"quantiles": {"q": Q, "by": "g"}}], "quantiles", rtol=0).to_pandas()
    want = data.groupby("g").quantile(Q).unstack().to_numpy().ravel()
    np.testing.assert_allclose(got["value"], want, 1e-13, 1e-15)
    filled = jobs.output(data, [{"impute_median": {"by": "g"}}]).to_pandas()
    pd.testing.assert_frame_equal(
        filled, data.fillna(data.groupby("g").transform("median")).fillna(data.median())
    )


def test_infinities_count_as_values_until_a_result_depends_on_one(jobs, route):
    x = np.r_[np.full(100, -np.inf), np.arange(701.0), np.full(200, np.inf), np.nan]
    got = jobs.output({"x": x}, [{"quantiles": {"q": [0.05, 0.5, 0.9]}}], "quantiles", rtol=0)
    assert got["value"].to_pylist() == [-np.inf, 400, np.inf]
    assert jobs.output({"x": x}, ["impute_median"], rtol=0)["x"][-1].as_py() == 400
    with pytest.raises(dprep.Error, match="'x' has infinite values"):
        jobs.run({"x": x[750:]}, ["impute_median"])


def test_all_columns_and_quantiles_share_two_passes(jobs, shrink):
    shrink(bucket_bytes=8000)
    run = jobs.run(awkward(), [{"quantiles": {"q": Q}}, "impute_median"], block_rows=200)
    assert [each["for"] for each in run.record["passes"]] == ["quantiles, impute_median"] * 2 + [
        "write"
    ]
