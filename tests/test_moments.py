"""scale_zscore and impute_mean, against scikit-learn, pandas and exact arithmetic."""

import ast
from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import floats

import dprep

NUMBERS = ["temp", "wind", "visits"]


def test_fill_and_scale_match_scikit_learn_in_two_passes(jobs, table):
    want = make_pipeline(SimpleImputer(), StandardScaler()).fit_transform(
        table.to_pandas()[NUMBERS]
    )
    for run in jobs.on_cuts(table, ["impute_mean", "scale_zscore"]):
        np.testing.assert_allclose(run.output.to_pandas()[NUMBERS], want, atol=1e-12)
        assert len(run.record["passes"]) == 2
        gaps = sum(table[name].null_count for name in [*NUMBERS, "humid"])
        assert run.record["steps"][0]["cells_changed"] == gaps


@pytest.mark.parametrize("fill_by", [[], ["city"], ["city", "label"], ["sensor"]])
def test_groups_match_pandas(jobs, table, fill_by):
    want = table.to_pandas().assign(all=0)
    means = want.groupby(fill_by or "all", dropna=False)[NUMBERS].transform("mean")
    want[NUMBERS] = want[NUMBERS].fillna(means)
    groups = want.groupby(["city", "label"], dropna=False)[NUMBERS]
    steps = [
        {"impute_mean": {"by": fill_by}},
        {"scale_zscore": {"by": ["city", "label"], "ddof": 1}},
    ]
    got = jobs.output(table, steps).to_pandas()[NUMBERS]
    scaled = (want[NUMBERS] - groups.transform("mean")) / groups.transform("std")
    np.testing.assert_allclose(got, scaled, atol=1e-12)


def test_long_blocks_give_what_short_ones_give(jobs):
    rng = np.random.default_rng(0)
    data = {name: np.where(rng.random(40_000) < 0.1, np.nan, rng.random(40_000)) for name in "ab"}
    steps = [{"impute_mean": {"suffix": "_f"}}, "scale_zscore"]
    runs = jobs.on_cuts(data, steps)
    counts = [[(s["rows_out"], s["cells_changed"]) for s in run.record["steps"]] for run in runs]
    assert counts[0] == counts[1] == counts[2]
    assert jobs.output(data, steps).column_names == ["a", "b", "a_f", "b_f"]


def test_a_small_spread_on_a_large_offset_is_kept(jobs):
    x = 1e12 + np.random.default_rng(1).random(200)
    exact = [Fraction(value) for value in x]
    mean = sum(exact) / len(x)
    variance = sum((value - mean) ** 2 for value in exact) / len(x)
    for run in jobs.on_cuts({"x": x}, ["scale_zscore"]):
        learnt = run.pipeline.fitted_.steps[0].learnt
        assert learnt.shift[0, 0] == float(mean)
        assert learnt.scale[0, 0] == pytest.approx(float(variance) ** 0.5, rel=1e-13)


def test_types(jobs):
    data = {
        "single": pa.array([1e20, 2e20, 3e20], pa.float32()),
        "small": pa.array([-100, 0, 100], pa.int8()),
        "money": pa.array([0.07, 0.14, 0.21]).cast(pa.decimal128(9, 2)),
        "constant": [0.1] * 3,
    }
    got = jobs.output(data, ["scale_zscore"])
    assert got.schema.types == [pa.float32(), pa.float64(), pa.float64(), pa.float64()]
    for name in ("single", "small", "money"):
        np.testing.assert_allclose(floats(got[name]), [-(1.5**0.5), 0, 1.5**0.5], atol=1e-6)
    assert got["constant"].to_pylist() == [0, 0, 0]


def test_new_and_empty_groups_get_the_overall_value(jobs):
    data = {"g": ["a", "a", None, None, "c"], "x": [1, 3, 10, 18, None]}
    pipeline = jobs.run(data, [{"impute_mean": {"by": "g"}}]).pipeline
    new = {"g": ["a", None, "c", "d"], "x": [None] * 4}
    assert pipeline.transform(new)["x"] == [2, 14, 8, 8]


@pytest.mark.parametrize(
    "keys",
    [
        pa.array([0.0, -0.0, None, float("nan")]),
        pa.array([True, True, None, None]),
        pa.array([5, 5, 2**63, 2**63], pa.uint64()),
        pa.array([1, 1, 2, 2], pa.timestamp("ns", "Europe/Oslo")),
        pa.array([1, 1, 2, 2], pa.date32()),
        pa.array([b"\xff", b"\xff", b"", b""]),
        pa.array([1, 1, 2, 2], pa.decimal128(5, 1)),
        pa.array(["b", "b", None, None]).dictionary_encode(),
    ],
    ids=lambda keys: str(keys.type),
)
def test_keys_of_any_type_survive_saving(jobs, keys):
    data = pa.table({"g": keys, "x": [1, None, 5, None]})
    for run in jobs.on_cuts(data, [{"impute_mean": {"by": "g"}}]):
        assert run.output["x"].to_pylist() == [1, 1, 5, 5]
        assert run.pipeline.transform(data)["x"].to_pylist() == [1, 1, 5, 5]


def test_a_column_with_nothing_to_learn_from(jobs):
    data = {"x": [1, None], "empty": pa.nulls(2, pa.int32())}
    run = jobs.run(data, ["impute_mean", "scale_zscore"])
    assert run.output["empty"].type == pa.int32()
    assert "empty" in run.record["steps"][0]["notes"][0]
    with pytest.raises(dprep.Error, match="'empty' has too few values"):
        jobs.run(data, [{"impute_mean": {"columns": ["empty"]}}])


@pytest.mark.parametrize(
    ("values", "words"),
    [([1, np.inf, -np.inf], "'x' has 2 infinite values"), ([1e200, 2e200], "Change its units")],
)
def test_values_that_would_spoil_the_result_are_refused(jobs, values, words):
    with pytest.raises(dprep.Error, match=words):
        jobs.run({"x": values}, ["scale_zscore"])


@pytest.mark.parametrize("key", ["{}", "{}000000", "'k{}'"], ids=["dense", "sparse", "text"])
def test_thousands_of_groups(jobs, key, monkeypatch, shrink):
    """Their rows are dealt out by key, but for those of a short block, which is summarised."""
    monkeypatch.setattr("dprep.engine.dealing.PROBE_ROWS", 2000)
    shrink(bucket_bytes=10_000)
    rng = np.random.default_rng(0)
    names = pa.array([ast.literal_eval(key.format(i + 1)) for i in range(6000)] + [None])
    data = pa.table({"g": names.take(rng.integers(6001, size=20_000)), "x": rng.random(20_000)})
    data = data.append_column("y", [rng.random(20_000)])
    want = data.to_pandas().groupby("g", dropna=False).transform("mean")
    for run in jobs.on_cuts(data, [{"scale_zscore": {"by": "g"}}]):
        zeros = {"g": data["g"], "x": np.zeros(20_000), "y": np.zeros(20_000)}
        means = run.pipeline.inverse_transform(pa.table(zeros)).to_pandas()
        np.testing.assert_allclose(means[["x", "y"]], want, 1e-12)
