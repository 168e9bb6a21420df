"""The Python API on each kind of data."""

import decimal
import json
import pickle
import shutil
import subprocess
import sys

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from distributed import Client, get_task_stream
from sklearn.preprocessing import Normalizer, StandardScaler
from support import ROOT, read

import dprep
from dprep.engine.execute import Execution


def fill_and_scale(**options):
    return dprep.Pipeline([dprep.ImputeMean(), dprep.ScaleZScore()], **options)


@pytest.fixture
def frame():
    columns = {
        "x": [1.0, None, 5.0, 3.0],
        7: pd.array([1, 2, None, 3], "Float32"),
        "things": [{"a": 1}, [1], decimal.Decimal(1), "s"],
        "words": pd.Series(["a", "b", None, "d"], dtype=object),
        "kind": pd.Categorical(["u", "v", "u", None], ["w", "v", "u"], ordered=True),
    }
    return pd.DataFrame(columns).set_axis(pd.Index(list("pqrs"), name="key"))


@pytest.mark.parametrize("block_rows", [None, 1])
def test_pandas_keeps_its_index_labels_and_objects(frame, block_rows):
    before = frame.copy()
    got = fill_and_scale(block_rows=block_rows).fit_transform(frame)
    want = frame.assign(x=[-(2**0.5), 0, 2**0.5, 0])
    want[7] = pd.array([-(2**0.5), 0, 0, 2**0.5], "Float32")
    pd.testing.assert_frame_equal(got, want)
    got.iloc[0] = got.iloc[1]
    pd.testing.assert_frame_equal(frame, before)
    sample = dprep.Pipeline([dprep.Sample(n=2)], block_rows=block_rows).fit_transform(frame)
    pd.testing.assert_frame_equal(sample, frame.loc[sample.index])


def test_a_dask_frame_is_transformed_lazily_and_keeps_its_divisions(frame):
    with dask.config.set({"dataframe.convert-string": False}):
        lazy = dd.from_pandas(frame, npartitions=2)
    pipeline, calls = fill_and_scale().fit(lazy), []
    got = pipeline.transform(lazy.map_partitions(lambda p: calls.append(1) or p, meta=lazy._meta))
    assert (calls, got.divisions) == ([], lazy.divisions)
    pd.testing.assert_frame_equal(got.compute(), pipeline.transform(frame))
    pd.testing.assert_series_equal(got.dtypes, got.compute().dtypes)


def test_dask_writes_the_categories_that_steps_make(jobs, table, tmp_path):
    steps = [
        dprep.BinEdges(columns="temp", edges=range(-100, 100), labels=True),
        dprep.Split(fractions={"train": 0.5, "test": 0.5}),
    ]
    want = dprep.Pipeline(steps).fit_transform(table).select(["temp", "split"])
    for data in (jobs.write(table), dd.from_pandas(table.to_pandas(), npartitions=2)):
        lazy = dprep.Pipeline(steps).fit_transform(data)[["temp", "split"]]
        assert (lazy["temp"].cat.known, lazy["temp"].cat.ordered) == (False, True)
        lazy.to_parquet(tmp_path / "out", overwrite=True, write_index=False)
        assert read(tmp_path / "out").to_pylist() == want.to_pylist()


def test_a_collection_that_reorders_its_rows_is_pinned():
    rows = pd.DataFrame({"k": np.arange(300) % 3, "x": np.arange(300)})
    restless = dd.from_pandas(rows, npartitions=4).map_partitions(lambda p: p.sample(frac=1))
    got = dprep.Pipeline([dprep.Sample(n=30, by="k")]).fit_transform(restless[restless.x > 99])
    assert got.compute().groupby("k").size().tolist() == [10, 10, 10]
    pd.testing.assert_frame_equal(got.compute(), got.compute())


@pytest.mark.parametrize(
    "step",
    [dprep.Sample(n=30, by="city"), dprep.DropDuplicates(columns=["city", "visits"])],
    ids=repr,
)
def test_a_collection_that_keeps_its_order_is_not_copied(jobs, table, step, monkeypatch):
    def edited(rows):
        return rows[rows.id > 60].assign(twice=lambda t: 2 * t.temp).drop(columns="sunny")

    monkeypatch.delattr(Execution, "_pinned")
    lazy = edited(dd.read_parquet(jobs.write(table[:50], table[50:170], table[170:])))
    got = dprep.Pipeline([step]).fit_transform(lazy).compute()
    want = dprep.Pipeline([step]).fit_transform(edited(table.to_pandas()))
    assert got.id.tolist() == want.id.tolist()
    np.testing.assert_array_equal(got.twice, want.twice)


@pytest.mark.parametrize(
    "options",
    [
        {"blocksize": "8kB"},
        {"blocksize": "12kB", "split_row_groups": "adaptive", "aggregate_files": True},
        {"split_row_groups": 3},
        {"filters": [("id", ">", 100)], "split_row_groups": True},
        {"index": "id", "calculate_divisions": True},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:.*aggregate_files")
def test_the_way_that_dask_cuts_files_does_not_depend_on_the_columns_read(table, tmp_path, options):
    for start in (0, 120):
        pq.write_table(table[start : start + 120], tmp_path / f"{start}.parquet", 10)
    frame = dd.read_parquet(tmp_path, **options)
    pipeline = dprep.Pipeline([dprep.Sample(n=30, by="city")])
    got, want = pipeline.fit_transform(frame).compute(), pipeline.fit_transform(frame.compute())
    assert frame.npartitions > 1
    assert got.time.tolist() == want.time.tolist()


def test_a_collection_whose_files_change_is_refused(jobs, table):
    folder = jobs.write(table[:100], table[100:])
    lazy = dprep.Pipeline([dprep.Sample(n=30)]).fit_transform(dd.read_parquet(folder))
    pq.write_table(table[:99], folder / "part-0.parquet")
    with pytest.raises(dprep.Error, match="had 100 rows, and now has 99"):
        lazy.compute()


def test_scratch_that_a_killed_process_left_is_deleted_by_the_next(jobs, table, tmp_path):
    source, scratch = jobs.write(table), tmp_path / "scratch"
    pipeline = dprep.Pipeline([dprep.Sort(by="temp")], scratch=scratch)
    alive = pipeline.fit_transform(source)
    (own,) = scratch.iterdir()
    code = (
        "import dprep, os, sys\n"
        "dprep.Pipeline([dprep.Sort(by='temp')], scratch=sys.argv[2]).fit_transform(sys.argv[1])\n"
        "os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", code, source, scratch], check=True)
    (left,) = set(scratch.iterdir()) - {own}
    run, _, process = left.name.rsplit("-", 2)
    others = [scratch / run, scratch / f"{run}-{'0' * 12}-{process}"]  # a job's; another machine's
    for folder in others:
        folder.mkdir()
    pipeline.fit_transform(source)
    assert not left.exists()
    assert all(folder.exists() for folder in others)
    assert len(alive.compute()) == len(table)


@pytest.mark.parametrize(
    ("tail", "flags"),
    [([None], True), ([np.nan, pd.NA], True), ([np.True_], True), ([1], False), (["no"], False)],
)
def test_objects_are_booleans_only_if_all_are(tail, flags):
    frame = pd.DataFrame({"x": [True, None, False, True] * 5 + tail, "y": 0.0}, dtype=object)[::-1]
    step = dprep.ImputeConstant(value={"x": False})
    for rows in (frame, frame[::-1]):
        if flags:
            got = dprep.Pipeline([step]).fit_transform(rows)
            assert got.x.tolist() == [bool(pd.notna(each) and each) for each in rows.x]
        else:
            with pytest.raises(dprep.Error, match="no one type"):
                dprep.Pipeline([step]).fit_transform(rows)


@pytest.mark.parametrize("rows", [5, 10_001])
@pytest.mark.parametrize("width", [3, 40])
@pytest.mark.parametrize("first", [dprep.Drop(columns=[1]), dprep.Filter(where="x > 0")], ids=repr)
def test_writing_to_a_result_changes_nothing_else(rows, width, first):
    frame = pd.DataFrame(np.ones((rows, width)), np.arange(rows) // 2)
    frame = frame.assign(x=np.arange(rows), empty=np.nan, n=pd.array([1] * rows, "Int8"))
    before = frame.copy()
    center = dprep.ScaleCenter(columns={"match": "[xe]*"}, suffix="2")
    got = dprep.Pipeline([first, center]).fit_transform(frame)
    kept = frame.drop(columns=1) if isinstance(first, dprep.Drop) else frame[1:]
    want = kept.assign(x2=kept.x - kept.x.mean(), empty2=np.nan)
    pd.testing.assert_frame_equal(got, want)
    for name in (0, "empty", "n"):
        got.iloc[0, got.columns.get_loc(name)] = want.iloc[0, want.columns.get_loc(name)] = 7
    got.index.name = want.index.name = "changed"
    pd.testing.assert_frame_equal(frame, before)
    frame.iloc[:, 2] = 9.0
    pd.testing.assert_frame_equal(got, want)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_arrays_come_back_as_arrays(dtype):
    x = np.random.default_rng(0).normal(5, 2, (50, 4)).astype(dtype)
    want, pipeline = StandardScaler().fit_transform(x), dprep.Pipeline([dprep.ScaleZScore()])
    lazy = pipeline.fit_transform(da.from_array(x, (20, 3)))
    assert (lazy.shape, lazy.dtype, pipeline.transform(x).dtype) == (x.shape, dtype, dtype)
    np.testing.assert_allclose(lazy.compute(), want, atol=1e-5)
    np.testing.assert_allclose(pipeline.inverse_transform(want), x, atol=1e-5)
    one = dprep.Pipeline([dprep.ScaleZScore(columns=[2])]).fit_transform(x)
    np.testing.assert_array_equal(one[:, :2], x[:, :2])
    assert dprep.Pipeline([dprep.Sample(n=7)]).fit_transform(lazy).compute().shape == (7, 4)
    with pytest.raises(dprep.Error, match="X has 3 features, but Pipeline is expecting 4"):
        pipeline.transform(x[:, :3])


@pytest.mark.parametrize("block_rows", [None, 30])
@pytest.mark.parametrize("dtype", ["f8", "f4", "i2"])
@pytest.mark.parametrize("held", ["by rows", "by columns", "backwards", "pandas", "dask"])
def test_wide_arrays_are_scaled_and_left_alone(held, dtype, block_rows):
    x = np.random.default_rng(0).normal(0, 100, (100, 37)).astype(dtype)
    data = {
        "by rows": x.copy(),
        "by columns": np.asfortranarray(x),
        "backwards": x[::-1].copy()[::-1],
        "pandas": pd.DataFrame(x),
        "dask": da.from_array(x, (40, -1)),
    }[held]
    scaled, some = StandardScaler().fit_transform(x.astype(float)), list(range(3, 37, 2))
    for steps, want in [
        ([dprep.ImputeMean(), dprep.ScaleZScore()], scaled),
        ([dprep.ScaleZScore(columns=some)], np.where(np.isin(range(37), some), scaled, x)),
        ([dprep.ScaleZScore(), dprep.ScaleRows()], Normalizer().fit_transform(scaled)),
        ([dprep.Drop(columns=[36])], x[:, :36]),
    ]:
        got = dprep.Pipeline(steps, block_rows=block_rows).fit_transform(data)
        np.testing.assert_allclose(got, want, atol=1e-6 if dtype == "f4" else 1e-12)
        if isinstance(got, np.ndarray):
            got[:] = 0
        np.testing.assert_array_equal(data, x)
    assert not isinstance(data, np.ndarray) or data.flags.writeable


def test_one_row_as_a_dict(table):
    pipeline = fill_and_scale(passthrough="id").fit(table)
    for row, want in zip(
        table.to_pylist()[:30], pipeline.transform(table).to_pylist(), strict=False
    ):
        assert pipeline.transform(row) == want


def test_new_data_may_lack_the_target(table):
    steps = [dprep.ScaleZScore(columns=["temp", "wind"]), dprep.ImputeMean(columns=["wind"])]
    pipeline = dprep.Pipeline(steps, target="temp").fit(table)
    assert pipeline.transform(table.drop(["temp"])) == pipeline.transform(table).drop(["temp"])
    only = pipeline.inverse_transform(pipeline.transform(table).select(["temp"]))
    np.testing.assert_allclose(only["temp"], table["temp"])


def test_the_active_client_is_used(cluster, jobs, table):
    with Client(cluster) as client:
        for data in (jobs.write(table), dd.from_pandas(table.to_pandas(), npartitions=3)):
            with get_task_stream(client) as stream:
                pipeline = dprep.Pipeline([dprep.Sample(n=9, by="city"), dprep.ScaleZScore()])
                lazy = pipeline.fit_transform(data)
            assert any("dprep-part" in str(task["key"]) for task in stream.data)
            assert len(lazy.compute()) == 9
        with pytest.raises(dprep.Error, match="infinite"):
            dprep.distances(jobs.write({"x": [1, np.inf]}))


def test_the_first_saved_format_opens(tmp_path):
    saved = ROOT / "tests/saved/format-1.json"
    got = dprep.load(saved).transform({"g": ["a", "b"], "x": [None, 4], "y": [2, None]})
    assert got == {
        "g": ["a", "b"],
        "x": pytest.approx([-(3.5**-0.5), 3.5**-0.5]),
        "y": pytest.approx([2, 8]),
    }
    newer = shutil.copy(saved, tmp_path / "pipeline.json")
    newer.write_text(json.dumps(json.loads(saved.read_text()) | {"format": 2}))
    with pytest.raises(dprep.Error, match="upgrade"):
        dprep.load(newer)
    newer.write_text(saved.read_text()[:400])
    with pytest.raises(dprep.Error, match="not a whole pipeline"):
        dprep.load(newer)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: dprep.ScaleZScore(colums=["x"]), "Did you mean 'columns'"),
        (lambda: dprep.ScaleZScore(["x"]), "by name"),
        (lambda: dprep.Sample(), "either n or fraction"),
        (lambda: dprep.Pipeline([dprep.ScaleZScore]).fit({"x": [1]}), "is not a step"),
        (lambda: fill_and_scale().transform({"x": 1}), "not fitted"),
        (lambda: fill_and_scale().fit(3), "cannot take a int"),
        (lambda: fill_and_scale().fit(np.ones((2, 2, 2))), "1 or 2 dimensions"),
        (lambda: fill_and_scale().fit(pd.DataFrame([[1, 2]], columns=["a", "a"])), "two columns"),
        (lambda: fill_and_scale().fit({"x": [1]}).transform({"x": "a"}), "holds string"),
    ],
)
def test_refusals(call, words):
    with pytest.raises(dprep.Error, match=words):
        call()


def test_a_notebook_shows_what_was_learnt_and_names_stay_text():
    pipeline = dprep.Pipeline([dprep.ScaleCenter()])
    assert "scale_center" in pipeline._repr_html_()
    shown = pipeline.fit({"<b>x": [70.0, 84.0]})._repr_html_()
    assert ("77" in shown, "&lt;b&gt;x" in shown, "<b>x" in shown) == (True, True, False)
    assert "77" not in pipeline.set_params(steps=[dprep.ScaleMinMax()])._repr_html_()


@pytest.mark.parametrize("tables", [{}, {"${HOME}/a.parquet": {"path": "${HOME}/b.parquet"}}])
def test_a_saved_pipeline_cannot_read_the_environment(tmp_path, tables):
    join = dprep.Join(table="${HOME}/a.parquet", keys="k")
    pipe = dprep.Pipeline([join], tables={join.table: {"k": [1], "v": [2]}}).fit({"k": [1]})
    pipe.save(file := tmp_path / "pipeline.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | {"tables": tables}))
    with pytest.raises(dprep.JobError, match="names a variable"):
        dprep.load(file)


def test_a_run_returns_a_dict_that_a_notebook_shows(jobs, table, tmp_path):
    record = dprep.run(
        {"input": jobs.write(table), "steps": ["impute_mean"], "output": tmp_path / "o"}
    )
    assert json.loads(json.dumps(record)) == json.loads((tmp_path / "o.dprep/run.json").read_text())
    assert "impute_mean" in record._repr_html_()
    assert type(pickle.loads(pickle.dumps(record))) is dict
