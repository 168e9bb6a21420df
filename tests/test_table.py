"""select, drop, rename and cast."""

from datetime import date, datetime, time
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support import assert_same

import dprep

SPLIT = {"split": {"fractions": {"train": 0.5, "test": 0.5}, "shuffle": False}}


def test_select_by_name_gives_the_order(jobs, table):
    got = jobs.output(table, [{"select": {"columns": ["wind", "id"]}}], target="label")
    assert got.equals(table.select(["wind", "id"]))


def test_a_pattern_keeps_the_target_the_passthrough_and_the_markers(jobs, table):
    steps = [{"flag_missing": {"columns": "temp"}}, {"select": {"columns": {"type": "boolean"}}}]
    got = jobs.run(table, steps, passthrough="id", target="label").output
    assert got.column_names == ["id", "label", "sunny", "temp_missing"]


def test_a_split_outlives_its_column(jobs):
    steps = [SPLIT, {"drop": {"columns": "split"}}, {"impute_mean": {}}]
    got = jobs.output({"x": [1, 3, None, 100]}, steps)
    assert got.to_pydict() == {"x": [1, 3, 2, 100]}


def test_dropped_columns_are_not_read_and_new_data_may_lack_them(jobs, table):
    run = jobs.run(table, [{"drop": {"columns": ["wind", "time"]}}])
    assert not {"wind", "time"} & set(run.record["passes"][-1]["columns"])
    assert_same(run.pipeline.transform(table.drop_columns("wind")), run.output)


def test_names_swap_in_place(jobs):
    got = jobs.output(
        {"a": [1], "b": ["x"], "c": [2]}, [{"rename": {"names": {"a": "b", "b": "a"}}}]
    )
    assert list(got.to_pydict().items()) == [("b", [1]), ("a", ["x"]), ("c", [2])]


def test_renamed_columns_keep_their_roles(jobs, table):
    names = {"id": "key", "temp": "y", "fold": "group"}
    steps = [{"folds": {}}, {"rename": {"names": names}}, {"scale_zscore": {}}]
    run = jobs.run(table, steps, passthrough="id", target="temp")
    assert run.record["steps"][2]["columns"] == ["wind", "humid", "visits"]
    assert "y" not in run.pipeline.transform(table.drop_columns("temp")).column_names


def test_the_inverse_goes_back_through_a_rename(table):
    frame = table.select(["sensor", "temp", "wind"]).to_pandas()
    rename = dprep.Rename(names={"temp": "t", "sensor": "s"})
    pipeline = dprep.Pipeline([dprep.ScaleZScore(by="sensor"), rename, dprep.ScaleZScore()])
    scaled = pipeline.fit_transform(frame)
    pd.testing.assert_frame_equal(pipeline.inverse_transform(scaled), frame)
    with pytest.raises(dprep.Error, match="no column 's'"):
        pipeline.inverse_transform(scaled.drop(columns="s"))


def test_pandas_keeps_its_index_and_dtypes():
    frame = pd.DataFrame({"a": pd.Categorical(["x", "y"]), "b": [1, 2], "c": 0.5}, index=[7, 9])
    pipeline = dprep.Pipeline([dprep.Rename(names={"a": "z"}), dprep.Select(columns=["b", "z"])])
    want = frame.rename(columns={"a": "z"})[["b", "z"]]
    pd.testing.assert_frame_equal(pipeline.fit_transform(frame), want)
    lazy = pipeline.transform(dd.from_pandas(frame, npartitions=2))
    assert lazy.dtypes.equals(want.dtypes)
    pd.testing.assert_frame_equal(lazy.compute(), want)


@pytest.mark.parametrize(
    ("values", "type_", "want"),
    [
        ([" 12 ", "", "3.0", "+4", "-5", None], "int", pa.array([12, None, 3, 4, -5, None])),
        (["1e3", "NaN", " -inf"], "float", pa.array([1e3, None, -np.inf])),
        (["Yes", "FALSE", "n", "1"], "bool", pa.array([True, False, False, True])),
        (["2026-02-28"], "date", pa.array([date(2026, 2, 28)])),
        (["08:30"], "time", pa.array([time(8, 30)])),
        (["2026-02-28 08:30"], "timestamp", pa.array([datetime(2026, 2, 28, 8, 30)])),
        ([2.0, np.nan], "int8", pa.array([2, None], pa.int8())),
        ([2**60, 3], "float", pa.array([2.0**60, 3.0])),
        ([0.1], "float32", pa.array([0.1], pa.float32())),
        ([0.1, 12.0], "decimal(4, 2)", pa.array([Decimal("0.10"), Decimal("12.00")])),
        ([12], "decimal(4, 2)", pa.array([Decimal("12.00")])),
        ([Decimal("1.15")], "float", pa.array([1.15])),
        ([Decimal("3.00")], "int", pa.array([3])),
        ([12345678901234.0, 0.5, np.nan], "string", pa.array(["12345678901234", "0.5", None])),
        ([0, 1], "bool", pa.array([False, True])),
        ([datetime(2026, 2, 28)], "date", pa.array([date(2026, 2, 28)])),
        ([7, None], "category", pa.array(["7", None]).dictionary_encode()),
        ([None], "int", pa.array([None], pa.int64())),
    ],
)
def test_cast(jobs, values, type_, want):
    got = jobs.run({"x": values}, [{"cast": {"types": {"x": type_}}}]).output
    assert_same(got, pa.table({"x": want}), rtol=0)


@pytest.mark.parametrize(
    ("values", "type_", "shown"),
    [
        (["1", "2", "n/a", "?"], "int", "n/a"),
        (["1,5"], "float", "1,5"),
        (["1e999"], "float", "1e999"),
        (["2026-02-30"], "date", "2026-02-30"),
        ([1.0, 1.5], "int", "1.5"),
        ([np.inf], "int", "inf"),
        ([1, 300], "int8", "300"),
        ([-1], "uint8", "-1"),
        ([2**53 + 1], "float", "9007199254740993"),
        ([1e300], "float32", "1e.300"),
        ([1e-300], "float32", "1e-300"),
        ([1.005], "decimal(4, 2)", "1.005"),
        ([100], "decimal(4, 2)", "100"),
        ([Decimal("1.5")], "int", "1.5"),
        ([0, 2], "bool", "2"),
        ([datetime(2026, 2, 28, 12)], "date", "2026-02-28 12"),
    ],
)
def test_a_value_that_does_not_fit_is_named(jobs, values, type_, shown):
    with pytest.raises(dprep.Error, match=f"column 'x': the value '{shown}"):
        jobs.run({"x": values}, [{"cast": {"types": {"x": type_}}}])


def test_values_of_dropped_rows_need_not_fit(jobs):
    table = {"x": ["1", "bad", "1", "1"], "y": [1, None, 1, 1]}
    got = jobs.output(table, [{"drop_missing": {}}, {"cast": {"types": {"x": "int"}}}])
    assert got["x"].to_pylist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"select": {"columns": ["tmp"]}}, "Did you mean 'temp'"),
        ({"select": {}}, "'columns' is required"),
        ({"drop": {"columns": {"match": "*"}}}, "leave no column"),
        ({"rename": {"names": {"temp": "wind"}}}, "'wind', and there is one"),
        ({"rename": {"names": {"temp": "x", "wind": "x"}}}, "cannot all be called 'x'"),
        ({"cast": {"types": {"temp": "flaot"}}}, "Did you mean 'float'"),
        ({"cast": {"types": {"sunny": "date"}}}, "cannot be cast"),
    ],
)
def test_refusals(jobs, table, step, message):
    with pytest.raises(dprep.JobError, match=message):
        jobs.run(table, [step])
