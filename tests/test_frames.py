"""Polars and other Arrow streams, and the plans that are kept for few rows."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from polars.testing import assert_frame_equal

import dprep
from dprep.engine.plan import Plan
from dprep.frames.pandas_columns import PandasColumn

SIZES = pl.Enum(["small", "medium", "large"])


@pytest.fixture
def frame():
    return pl.DataFrame(
        {
            "x": [1.0, None, 5.0, 3.0],
            "word": ["b", None, "a word too long to be held inside its view", "b"],
            "kind": pl.Series(["v", "u", None, "v"], dtype=pl.Categorical),
            "size": pl.Series(["large", "small", "large", None], dtype=SIZES),
            "tags": [["a"], [], None, ["b", "c"]],
            "pair": pl.Series([["a", "b"]] * 4, dtype=pl.Array(pl.String, 2)),
            "record": [{"a": "s"}, {"a": None}, None, {"a": "t"}],
            "bytes": [b"a", None, b"", b"d"],
        }
    )


@pytest.mark.parametrize("block_rows", [None, 1])
def test_polars_comes_back_as_polars_with_its_types(frame, block_rows):
    steps = [dprep.DropMissing(columns="x"), dprep.ImputeMode(columns=["word", "kind", "size"])]
    got = dprep.Pipeline(steps, block_rows=block_rows).fit_transform(frame)
    fills = {"word": "b", "kind": "v", "size": "large"}
    want = frame.drop_nulls("x").with_columns(pl.col(n).fill_null(v) for n, v in fills.items())
    assert_frame_equal(got, want)
    fitted = dprep.Pipeline(steps).fit(frame)
    assert fitted.transform(frame[1:2]).schema == fitted.transform(frame[:0]).schema == frame.schema


def test_an_enum_is_encoded_in_its_own_order(frame):
    got = dprep.Pipeline([dprep.EncodeOrdinal()]).fit_transform(frame["word", "kind", "size"])
    assert got.to_dict(as_series=False) == {
        "word": [1, None, 0, 1],
        "kind": [1, 0, None, 1],
        "size": [2, 0, 2, None],
    }


def test_ordered_labels_become_an_enum(frame):
    got = dprep.Pipeline([dprep.BinEdges(edges=[2, 4], labels=True)]).fit_transform(frame)["x"]
    assert isinstance(got.dtype, pl.Enum)
    assert got.to_physical().to_list() == [0, None, 2, 1]


def test_an_arrow_table_keeps_its_views(frame):
    table = pa.table(frame).select(["x", "word", "tags", "record", "bytes"])
    got = dprep.Pipeline([dprep.DropMissing(columns="x")]).fit_transform(table)
    assert got.schema == table.schema
    assert got.to_pylist() == frame[table.column_names].drop_nulls("x").to_dicts()


def test_any_arrow_stream_gives_an_arrow_table():
    rows = pa.table({"x": [1.0, 3.0]})
    for stream in (rows.to_reader(1), duckdb.from_arrow(rows)):
        assert dprep.Pipeline([dprep.ScaleZScore()]).fit_transform(stream) == pa.table(
            {"x": [-1.0, 1.0]}
        )


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (pl.LazyFrame({"x": [1]}), r"collect\(\)"),
        (pl.Series([1]), r"to_frame\(\)"),
        (pd.Series([1]), r"to_frame\(\)"),
        (scipy.sparse.eye_array(2), r"toarray\(\)"),
        (pa.chunked_array([[1]]), "as an Arrow table"),
    ],
)
def test_what_is_nearly_a_table_is_refused_with_the_remedy(data, words):
    with pytest.raises(dprep.Error, match=words):
        dprep.Pipeline([dprep.ScaleZScore()]).fit(data)


@pytest.mark.parametrize(
    "values", [pd.cut([1, 1, 5, np.nan], 2), pd.Categorical([3, 3, 1, None], [3, 1], ordered=True)]
)
def test_pandas_categories_reach_steps_as_pyarrow_converts_them(values):
    assert PandasColumn.of(series := pd.Series(values), "x").arrow().equals(pa.array(series))


def test_rows_as_lists_keep_their_numbers():
    got = dprep.Pipeline([dprep.ScaleCenter()]).fit_transform([[1, "a"], [3, "b"]])
    assert got.tolist() == [[-1, "a"], [1, "b"]]


@pytest.fixture
def fitted(table):
    steps = [
        dprep.ImputeMean(by=["sensor", "city"]),
        dprep.OutliersZScore(action="clip"),
        dprep.ScaleZScore(by="city"),
        dprep.ImputeMode(columns=["city", "sunny"]),
        dprep.EncodeOneHot(),
    ]
    return dprep.Pipeline(steps, passthrough="id").fit(table)


def test_single_rows_on_many_threads_equal_the_whole_table(fitted, table):
    rows = [*table.to_pylist(), table.to_pylist()[0] | {"city": "Bern", "sensor": None}]
    want = pickle.loads(pickle.dumps(fitted)).set_params(block_rows=100)
    want = want.transform(pa.Table.from_pylist(rows, table.schema)).to_pylist()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(fitted.transform, rows)) == want


def test_one_row_of_pandas_equals_that_row_of_the_whole(fitted, table):
    frame = table.to_pandas().astype({"sensor": "category"})
    want = fitted.transform(frame)
    for i in np.flatnonzero(frame[["city", "temp"]].isna().any(axis=1) & frame.sunny.notna())[:5]:
        pd.testing.assert_frame_equal(fitted.transform(frame[i : i + 1]), want[i : i + 1])


def test_rows_of_the_same_types_are_planned_once(fitted, table, monkeypatch):
    plans, start, row = [], Plan.__init__, table.to_pylist()[0]
    monkeypatch.setattr(Plan, "__init__", lambda *given: plans.append(1) or start(*given))
    for change in ({}, {"temp": None}, {"temp": 3, "city": None}):
        fitted.transform(row | change)
    assert len(plans) == 1
    with pytest.raises(dprep.Error, match="holds string"):
        fitted.transform(row | {"temp": "warm"})


def test_a_kept_plan_ends_with_the_fit_that_it_came_from():
    pipeline = dprep.Pipeline([dprep.ScaleMinMax()]).fit({"x": [0.0, 2.0]})
    saved = pickle.dumps(pipeline)
    assert pipeline.transform({"x": 1}) == {"x": 0.5}
    assert pickle.dumps(pipeline).count(b"Outlet") == saved.count(b"Outlet") == 0
    assert pipeline.set_params(scale_minmax__range=(0, 10)).transform({"x": 1}) == {"x": 0.5}
    assert pipeline.fit({"x": [0.0, 4.0]}).transform({"x": 1}) == {"x": 2.5}


def test_steps_that_look_at_the_data_look_every_time():
    steps = [dprep.Check(rules={"positive": "x > 0"}), dprep.ImputeInterpolate()]
    pipeline = dprep.Pipeline(steps).fit({"x": [1.0, 2.0]})
    for high in (3.0, 5.0):
        assert pipeline.transform({"x": [1.0, None, high]})["x"][1] == (1 + high) / 2
    with pytest.raises(dprep.Error, match="is broken"):
        pipeline.transform({"x": [1.0, None, -1.0]})


@pytest.mark.parametrize("step", [dprep.ScaleZScore(), dprep.Sort(by="x"), dprep.DropMissing()])
def test_a_large_frame_and_its_result_can_each_be_written_to(step):
    rows = np.arange(30_000)
    columns = {"x": rows * 1.0, "n": rows, "text": "a", "objects": pd.Series("a", rows, object)}
    frame = pd.DataFrame(columns).set_axis(rows // 2)
    before = frame.copy()
    result = dprep.Pipeline([step], passthrough="n", block_rows=20_000).fit_transform(frame)
    pd.testing.assert_frame_equal(result.drop(columns="x"), before.drop(columns="x"))
    result.iloc[0] = [-1.0, -1, "b", "b"]
    pd.testing.assert_frame_equal(frame, before)
    frame.iloc[1] = [-2.0, -2, "c", "c"]
    assert result.iloc[:2, 1:].to_numpy().tolist() == [[-1, "b", "b"], [1, "a", "a"]]
