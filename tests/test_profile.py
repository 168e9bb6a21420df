"""profile, histogram and impute_mode, against pandas and NumPy."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support import WEATHER

import dprep
from dprep.summaries import frequencies


@pytest.fixture(params=["few values", "too many to merge"])
def route(request, monkeypatch, shrink):
    if request.param == "too many to merge":
        monkeypatch.setattr(frequencies.FewCounts, "limit", 8)
        shrink(bucket_bytes=3000)


def test_every_figure_matches_pandas(jobs, table, route):
    table = table.append_column("code", [[f"c{i}" for i in range(len(table))]])
    table = table.append_column(
        "large", [np.arange(len(table), dtype=np.uint64) % 50 + np.uint64(2**63)]
    )
    got = jobs.output(table, ["profile"], "profile").to_pandas().set_index("column")
    for name, column in table.to_pandas().items():
        row = got.loc[name]
        assert (row["missing"], row["distinct"]) == (column.isna().sum(), column.nunique())
        mode = pa.array([column.mode().min()], table[name].type, from_pandas=True)
        assert row["mode"] == mode.cast(pa.string())[0].as_py()
        if column.dtype.kind in "if":
            want = column.astype(float).describe()[
                ["min", "max", "mean", "std", "25%", "50%", "75%"]
            ]
            figures = row[["min", "max", "mean", "std", "q25", "median", "q75"]]
            np.testing.assert_allclose(figures.astype(float), want, 1e-12)
    assert got.loc["city", ["least", "greatest"]].tolist() == ["Lima", "Pune"]
    assert got.loc["large", "greatest"] == str(2**63 + 49)


def test_findings(jobs, route):
    rng = np.random.default_rng(0)
    normal = rng.normal(size=100)
    data = {
        "plain": normal,
        "empty": pa.nulls(100, pa.int8()),
        "same": [0.0, -0.0] * 50,
        "key": rng.permutation(100),
        "coded": np.r_[normal[2:], -999, -999],
        "spike": np.r_[normal[1:], 1048],
        "tail": np.linspace(0, 1, 100) ** 4,
        "town": ["New York", "new  york ", "Oslo", "N/A"] * 25,
        "odd": np.r_[normal[2:], np.inf, np.nan],
        "lists": [[1], None] * 50,
    }
    got = jobs.output(data, ["profile"], "profile").to_pandas().set_index("column")
    assert got["findings"].to_dict() == {
        "plain": "",
        "empty": "empty",
        "same": "constant",
        "key": "likely id",
        "coded": "stand-ins: -999",
        "spike": "outliers: as far as 1048",
        "tail": "skewed right",
        "town": "stand-ins: 'N/A'; spellings: 'New York' and 'new  york '",
        "odd": "",
        "lists": "",
    }
    assert got.loc["odd", ["missing", "infinite", "max"]].tolist() == [1, 1, normal[2:].max()]
    assert got.loc["lists", "missing"] == 50


def test_the_real_weather_has_a_wind_of_1048_mph():
    assert "1048.36" in dprep.profile(WEATHER).set_index("column").loc["wind_speed", "findings"]


def test_an_approximate_profile_takes_one_pass_and_is_close(jobs, monkeypatch):
    monkeypatch.setattr("dprep.analyses.profile.SAMPLE_CELLS", 30_000)
    rows = np.arange(200_000)
    data = pd.DataFrame({"id": rows, "text": (rows // 2).astype(str), "few": rows % 7 / 2})
    run = jobs.run(data, [{"profile": {"approximate": True}}], block_rows=70_000)
    got = run.result("profile").to_pandas()
    assert run.record["steps"][0]["passes"] == [1]
    np.testing.assert_allclose(got["distinct"], [200_000, 100_000, 7], 0.025)
    assert got["median"][0] == pytest.approx(100_000, rel=0.03)


def test_modes_match_pandas(jobs, table, route):
    names, frame = ["city", "visits", "sunny", "temp"], table.to_pandas()
    got = jobs.output(table, [{"impute_mode": {"columns": names, "by": "sensor"}}])
    assert got.schema.types == table.schema.types
    for name in names:
        want = frame[name].fillna(frame.groupby("sensor")[name].transform(lambda v: v.mode().min()))
        assert got[name].to_pylist() == want.tolist()


def test_a_mode_that_new_data_has_no_category_for():
    pipeline = dprep.Pipeline([dprep.ImputeMode(columns="k", by="g")])
    pipeline.fit(pd.DataFrame({"g": [1, 1, 2, 2, 2, 3], "k": pd.Categorical([*"zabbb", None])}))
    new = pd.DataFrame({"g": [1, 3, 4, 1], "k": pd.Categorical([None, None, None, "q"])})
    assert pipeline.transform(new)["k"].tolist() == ["a", "b", "b", "q"]


def test_histograms_match_pandas_cut(jobs, table):
    step = {"histogram": {"columns": ["temp", "visits"], "bins": 5, "by": "label"}}
    got = jobs.output(table, [step], "histogram").to_pandas()
    for (label, name), rows in got.groupby(["label", "column"]):
        values = table.to_pandas().query(f"label == {label!r}")[name]
        assert rows["count"].tolist() == pd.cut(values, 5).value_counts(sort=False).tolist()
        assert (rows["low"].min(), rows["high"].max()) == (values.min(), values.max())
    assert dprep.histogram({"x": [2, 2]}).to_numpy().tolist() == [["x", 2, 2, 2]]


def test_a_mode_of_whole_numbers_fills_new_data_with_fractions():
    pipeline = dprep.Pipeline([dprep.ImputeMode()]).fit({"x": [4, 4, 9]})
    assert pipeline.transform({"x": [1.5, None]}) == {"x": [1.5, 4]}
