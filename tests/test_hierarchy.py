"""generalize, against pandas' map and cut."""

from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dprep

PLACES = {"Europe": {"Norway": ["Oslo", "Bergen"], "Malta": None}, "Asia": "Singapore"}


def generalize(hierarchy, **others):
    return [{"generalize": {"columns": "x", "hierarchy": hierarchy, **others}}]


@pytest.mark.parametrize(
    ("level", "want"),
    [
        (1, ["Europe", "Asia", None, "Europe", "Europe", None]),
        (2, ["Norway", "Asia", None, "Norway", "Malta", None]),
    ],
)
def test_values_and_concepts_climb(jobs, level, want):
    table = {"x": ["Bergen", "Singapore", None, "Norway", "Malta", "Lima"]}
    for run in jobs.on_cuts(table, generalize(PLACES, level=level)):
        assert run.output["x"].to_pylist() == want
        assert run.record["steps"][0]["counts"] == {"unseen in x": 1}


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_ranges_are_as_in_pandas(jobs, dtype):
    x = np.r_[np.arange(-10, 30) / 10, np.nan, np.inf].astype(dtype)
    bands = {"low": {"a": "(-inf, 0.1]", "b": "(0.1, 1.3]"}, "high": {"c": "(1.3, )"}}
    got = jobs.output({"x": x}, generalize(bands, level=2))["x"]
    want = pd.cut(x, np.array([-np.inf, 0.1, 1.3, np.inf], dtype), labels=list("abc"))
    assert got.to_pylist() == pa.array(want).to_pylist()


def test_a_single_value_goes_before_a_range(jobs):
    ages = {"child": "[0, 18)", "adult": "[18, inf)", "unknown": [999]}
    got = jobs.output({"x": [17, 18, 999, -1]}, generalize(ages))
    assert got["x"].to_pylist() == ["child", "adult", "unknown", None]


def test_ranges_of_dates(jobs):
    eras = {"before": "(, 2026-01-01)", "after": "[2026-01-01, )"}
    got = jobs.output({"x": [date(2025, 12, 31), date(2026, 1, 1), None]}, generalize(eras))
    assert got["x"].to_pylist() == ["before", "after", None]


@pytest.mark.parametrize(
    ("x", "steps", "message"),
    [
        (["Lima"], generalize(PLACES, unseen="fail"), "column 'x' holds 'Lima'"),
        (["Oslo"], generalize(PLACES, level=3), "goes down to 2"),
        (["a"], generalize({"p": "a", "q": "a"}), "under both 'p' and 'q'"),
        ([1], generalize({"p": "[0, 5]", "q": "[5, 9]"}), "overlap"),
        ([1], generalize({"p": "[5, 0]"}), "holds nothing"),
        ([1], generalize({"p": "0-5"}), "'0-5' does not fit int64"),
        ([1], generalize({"p": [[0, 5]]}), "not a single value"),
    ],
)
def test_refusals(jobs, x, steps, message):
    with pytest.raises(dprep.Error, match=message):
        jobs.run({"x": x}, steps)
