"""impute_constant, flag_missing and drop_missing, against pandas."""

from datetime import date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support import assert_same

import dprep


def test_a_value_fills_the_columns_of_its_kind(jobs, table):
    steps = [{"impute_constant": {"value": value}} for value in (-1, "none", False)]
    fills = {"city": "none", "sunny": False} | dict.fromkeys(
        ["temp", "wind", "humid", "visits"], -1
    )
    want = pa.Table.from_pandas(table.to_pandas().fillna(fills), table.schema)
    assert_same(jobs.output(table, steps), want, rtol=0)


@pytest.mark.parametrize(
    ("column", "value", "want"),
    [
        (pa.array([2**60 + 1, None]), 0, [2**60 + 1, 0]),
        (pa.array([1, None]), 0.5, [1, 0.5]),
        (pa.array([np.nan, None]), 2, [2, 2]),
        (pa.array([Decimal("1.25"), None]), 0.1, [Decimal("1.25"), Decimal("0.10")]),
        (pa.nulls(1, pa.date32()), date(2026, 1, 2), [date(2026, 1, 2)]),
        (pa.nulls(1, pa.timestamp("ms")), "2026-01-02 03:00", [datetime(2026, 1, 2, 3)]),
        (pa.nulls(1, pa.time64("us")), "08:30", [time(8, 30)]),
        (pa.nulls(1, pa.duration("us")), "PT5M", [timedelta(minutes=5)]),
        (pa.array([b"a", None]), "b", [b"a", b"b"]),
        (pa.array([[1], None]), [], [[1], []]),
        (pa.array(["a", None], pa.large_string()), "", ["a", ""]),
        (pa.array(["a", None]).dictionary_encode(), "b", ["a", "b"]),
        (pa.nulls(1), "b", ["b"]),
    ],
)
def test_any_type_is_filled(jobs, column, value, want):
    run = jobs.run({"x": column}, [{"impute_constant": {"value": {"x": value}}}])
    assert run.output["x"].to_pylist() == want
    assert run.pipeline.transform(pa.table({"x": column}))["x"].to_pylist() == want


def test_an_ordered_category_keeps_its_order():
    frame = pd.DataFrame({"x": pd.Categorical(["high", None], ["low", "high"], ordered=True)})
    got = dprep.Pipeline([dprep.ImputeConstant(value="low")]).fit_transform(frame)
    pd.testing.assert_frame_equal(got, frame.fillna("low"))


@pytest.mark.parametrize(("name", "value"), [("temp", "none"), ("temp", ""), ("sunny", 2)])
def test_a_value_that_does_not_fit_is_refused(jobs, table, name, value):
    with pytest.raises(dprep.JobError, match=f"column '{name}' holds .* does not fit"):
        jobs.run(table, [{"impute_constant": {"columns": name, "value": value}}])


def test_flags_are_as_in_pandas_and_later_steps_leave_them(jobs, table):
    table = table.append_column("nan", pa.array([np.nan, 1] * 120))
    got = jobs.output(table, [{"flag_missing": {}}, {"flag_missing": {"suffix": "_again"}}])
    want = table.to_pandas().isna().add_suffix("_missing")
    pd.testing.assert_frame_equal(got.select(list(want)).to_pandas(), want)
    assert got.num_columns == 3 * table.num_columns


@pytest.mark.parametrize("most", [0, 1, 1000])
def test_drop_missing(jobs, table, most):
    got = jobs.output(table, [{"drop_missing": {"max_missing": most}}])
    want = table.to_pandas().dropna(thresh=table.num_columns - most)
    assert got["id"].to_pylist() == list(want["id"])


def test_a_target_that_new_data_lacks_drops_no_row():
    pipeline = dprep.Pipeline([dprep.DropMissing(columns=["x", "y"])], target="y")
    assert pipeline.fit_transform({"x": [1, None, 3], "y": [None, 1, 1]}) == {"x": [3], "y": [1]}
    assert pipeline.transform({"x": [1, None]}) == {"x": [1]}
