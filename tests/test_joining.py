"""join, against DuckDB and against Python's own equality."""

import datetime as dt
import subprocess
import sys
from contextlib import nullcontext
from decimal import Decimal

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support import assert_same, keyed, read

import dprep
from dprep.engine import pieces
from dprep.io.scratch import Scratch

pytestmark = pytest.mark.usefixtures("tiny_buckets")


def joined(left, right, block_rows=None, **parameters):
    step = dprep.Join(table="other", **{"keys": "k"} | parameters)
    pipeline = dprep.Pipeline([step], tables={"other": right}, block_rows=block_rows)
    return pipeline.fit_transform(left)


def oracle(left, right, keys, how):
    on = " AND ".join(f"a.{key} = b.{key}" for key in keys)
    if how in ("semi", "anti"):
        query = f"SELECT * FROM a {how} JOIN b ON {on} ORDER BY id"
    else:
        merged = ", ".join(f"coalesce(a.{key}, b.{key}) AS {key}" for key in keys)
        rows = f"a {how.replace('outer', 'full')} JOIN b ON {on}"
        query = f"SELECT a.* REPLACE ({merged}), b.row FROM {rows} ORDER BY a.id, b.row"
    return duckdb.connect().register("a", left).register("b", right).sql(query).to_arrow_table()


@pytest.mark.parametrize("how", ["left", "inner", "right", "outer", "semi", "anti"])
@pytest.mark.parametrize("many", [False, True])
@pytest.mark.parametrize("rows", [30, 150], ids=["small", "large"])
def test_it_agrees_with_duckdb(jobs, how, many, rows):
    keys, left = ["big", "word"], keyed(100).drop_columns("real")
    right = keyed(100, seed=1).select(keys)
    right = right.take(np.arange(rows) % 100).append_column("row", pa.array(range(rows)))
    right = right.append_column("text", pa.array(["x" * 20] * rows))
    if not many:
        frame = right.to_pandas(integer_object_nulls=True)
        right = right.filter(
            ~frame.duplicated(keys).to_numpy() | frame[keys].isna().any(axis=1).to_numpy()
        )
    step = {"table": "other", "keys": keys, "how": how, "many": many}
    other = jobs.write(right[:11], right[11:])
    run = jobs.run([left[:77], left[77:]], [{"join": step}], tables={"other": other})
    want = oracle(left, right, keys, how)
    assert_same(run.output.select(want.column_names), want)
    record = run.record["steps"][0]
    assert (record["rows_in"], record["rows_out"]) == (len(left), len(want))
    assert record["counts"]["unmatched"] == len(oracle(left, right, keys, "anti"))
    if how in ("right", "outer"):
        assert record["counts"]["unmatched_right"] == want["id"].null_count


@pytest.mark.parametrize("many", [False, True])
@pytest.mark.parametrize("rows", [20, 300])
def test_keys_decide_and_not_their_hashes(many, rows, collisions):
    right = pa.table({"k": [f"k{i}" for i in range(rows)], "row": range(rows)})
    left = pa.table({"k": [f"k{i * 7 % 400 * (i > 20)}" for i in range(200)], "id": range(200)})
    assert_same(joined(left, right, how="left", many=many), oracle(left, right, ["k"], "left"))


def test_heavy_keys_multiply_in_bounded_blocks(jobs, monkeypatch):
    sizes, join = [], pieces.joined
    monkeypatch.setattr(pieces, "joined", lambda *a: sizes.append((b := join(*a)).rows) or b)
    left = pa.table({"k": [0] * 3 + [1] * 600 + list(range(2, 99)), "id": range(700)})
    right = pa.table({"k": [0] * 600 + [1] * 2 + list(range(50, 148)), "row": range(700)})
    step = {"table": str(jobs.write(right)), "keys": "k", "how": "outer", "many": True}
    assert_same(jobs.run(left, [{"join": step}]).output, oracle(left, right, ["k"], "outer"))
    assert max(sizes) < 300


NOON = dt.datetime(2026, 3, 1, 12, tzinfo=dt.UTC)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (pa.array([-1, 5, 127], pa.int8()), pa.array([255, 5, 2**64 - 1], pa.uint64())),
        (pa.array([-1, 5, 2**63 - 1]), pa.array([2**63 - 1, 2**64 - 1], pa.uint64())),
        (pa.array([2**53, 2**53 + 1, 2**63 - 1, 0, 1]), pa.array([2.0**53, 2.0**63, -0.0, 1.5])),
        (pa.array([-(2**63), 3]), pa.array([np.nan, np.inf, 1e30, 3], pa.float32())),
        (pa.array([0.1, 0.5, -0.0, np.nan], pa.float32()), pa.array([0.1, 0.5, 0.0, np.nan])),
        (pa.array([Decimal("1.50"), Decimal("2.00")]), pa.array([1, 2])),
        (pa.array([Decimal("1.50"), Decimal("2.01")]), pa.array([Decimal("1.5"), Decimal("2.0")])),
        (pa.array(["a", "b", None]).dictionary_encode(), pa.array(["b", None], pa.large_string())),
        (
            pa.array([NOON, NOON.replace(microsecond=1)], pa.timestamp("ns", "Asia/Tokyo")),
            pa.array([NOON], pa.timestamp("s", "UTC")),
        ),
        (pa.array([None, None]), pa.array([1, None])),
    ],
)
def test_keys_of_two_types_match_where_their_values_are_equal(left, right):
    for ours, theirs in ((left, right), (right, left)):
        known = {each for each in theirs.to_pylist() if each is not None and each == each}
        output = joined(pa.table({"k": ours}), pa.table({"k": theirs}), how="semi")
        assert output["k"].to_pylist() == [each for each in ours.to_pylist() if each in known]


@pytest.mark.parametrize(
    ("parameters", "want"),
    [
        ({"suffix": "_b"}, {"v": [1, None, 3, 4], "v_b": [2.0, 5.0, None, None]}),
        ({"conflicts": "left"}, {"v": [1, 5, 3, 4]}),
        ({"conflicts": "right"}, {"v": [2, 5, 3, 4]}),
        ({"conflicts": "mean"}, {"v": [1.5, 5, 3, 4]}),
        ({"conflicts": "mean", "how": "outer"}, {"k": [0, 1, 2, 3, 9], "v": [1.5, 5, 3, 4, 7]}),
    ],
)
def test_names_that_both_tables_have(parameters, want):
    left = {"k": [0, 1, 2, 3], "v": [1, None, 3, 4]}
    right = {"key": [9, 0, 1, 2], "v": [7.0, 2.0, 5.0, np.nan]}
    assert joined(left, right, keys={"k": "key"}, **parameters) == {"k": left["k"]} | want


@pytest.mark.parametrize(
    ("right", "parameters", "message"),
    [
        ({"k": ["1"]}, {}, "holds int64, and 'k' of table 'other' holds string"),
        ({"t": [NOON]}, {"keys": "t"}, r"timestamp\[us, tz=UTC\], which cannot be compared"),
        ({"kk": [1]}, {}, "table 'other': there is no column 'k'. Did you mean 'kk'"),
        ({"k": [1], "t": [0]}, {}, "both tables have 't'. Set suffix"),
        ({"k": [1], "t": [0]}, {"conflicts": "left"}, "cannot be compared"),
        ({"k": [7, 1, 7]}, {}, "several rows with k=7"),
        ({"k": [7, *range(500)]}, {}, "several rows with k=7"),
        ({"k": [7, *range(500)]}, {"how": "outer"}, "several rows with k=7"),
        ({"k": [0.5]}, {"how": "outer"}, "'k' needs double"),
    ],
)
def test_refusals(right, parameters, message):
    with pytest.raises(dprep.Error, match=message):
        joined({"k": [2**62 + 1], "t": [NOON.replace(tzinfo=None)]}, right, 100, **parameters)


@pytest.mark.parametrize("many", [False, True])
@pytest.mark.parametrize("rows", [5, 300])
def test_rows_keep_their_index_and_dtypes(many, rows):
    left = pd.DataFrame({"k": np.arange(90, dtype=np.int16)}, pd.Index(np.arange(90) * 3, name="i"))
    right = pd.DataFrame({"k": np.arange(rows)[::-1], "v": np.arange(rows) / 2})
    want = left.join(right.set_index("k"), "k").astype({"k": np.int16})
    pd.testing.assert_frame_equal(joined(left, right, many=many), want)
    pd.testing.assert_frame_equal(joined(left[:0], right, many=many), want[:0])
    lazy = joined(dd.from_pandas(left, 3), dd.from_pandas(right, 2), many=many)
    assert lazy.dtypes.equals(want.dtypes)
    pd.testing.assert_frame_equal(lazy.compute(), want)
    lazy = joined(dd.from_pandas(left, 3), dd.from_pandas(right, 2), many=many, how="outer")
    assert len(lazy.compute()) == max(rows, 90)


def test_a_small_table_needs_no_pass_and_no_scratch(jobs, monkeypatch):
    step = dprep.Join(table=str(jobs.write({"k": [1, 2], "v": ["a", "b"]})), keys="k")
    passes = jobs.run({"k": [2, 3]}, [step]).record["passes"]
    assert [each["columns"] for each in passes] == [["k", "v"], ["k"]]
    pipeline = dprep.Pipeline([step]).fit({"k": [1]})
    monkeypatch.setattr(Scratch, "create", lambda self: pytest.fail("scratch was made"))
    assert pipeline.transform({"k": 2}) == {"k": 2, "v": "b"}
    frame = dd.from_pandas(pd.DataFrame({"k": [2, 1]}), 2)
    pipeline.transform(frame.map_partitions(lambda part: 1 / 0, meta=frame._meta))


@pytest.mark.parametrize("many", [False, True])
def test_parts_survive_a_join(jobs, many):
    other = str(jobs.write({"id": range(400), "v": np.arange(400.0) ** 2}))
    split = {"split": {"fractions": {"train": 0.5, "test": 0.5}}}
    steps = [split, {"join": {"table": other, "keys": "id", "many": many}}, "scale_center"]
    frame = jobs.run({"id": range(100)}, steps, passthrough="id").output.to_pandas()
    assert frame.v[frame.split == "train"].mean() == pytest.approx(0, abs=1e-9)
    with pytest.raises(dprep.JobError, match="belong to no part"):
        jobs.run({"id": [1]}, [split, {"join": {"table": other, "keys": "id", "how": "outer"}}])


def test_a_saved_pipeline_takes_a_new_table(jobs):
    tables = {"other": jobs.write({"k": [1], "v": ["old"]})}
    run = jobs.run({"k": [1]}, [{"join": {"table": "other", "keys": "k"}}], tables=tables)
    source, new = jobs.write({"k": [1, 2]}), jobs.write({"k": [2], "v": ["new"]})
    arguments = ["apply", run.results, source, run.folder / "new", "--table", f"other={new}"]
    subprocess.run([sys.executable, "-m", "dprep", *arguments], check=True, capture_output=True)
    assert read(run.folder / "new")["v"].to_pylist() == [None, "new"]


@pytest.mark.parametrize("ending", [None, dprep.Error, KeyboardInterrupt])
def test_scratch_is_gone_however_the_run_ends(jobs, tmp_path, ending):
    scratch, table = tmp_path / "scratch", keyed(300)
    other = jobs.write({"id": [*range(300), *[5] * (ending is dprep.Error)]})
    steps = [{"sort": {"by": "x"}}, {"join": {"table": str(other), "keys": "id"}}]
    job = {
        "input": jobs.write(table),
        "steps": steps,
        "output": tmp_path / "out",
        "scratch": scratch,
    }
    seen = []

    def progress(title, parts):
        seen.extend(path for path in scratch.rglob("*") if path.is_file())
        if seen and ending is KeyboardInterrupt:
            raise ending
        return lambda: None

    with pytest.raises(ending) if ending else nullcontext():
        dprep.run(job, progress=progress)
    assert seen
    assert not list(scratch.rglob("*"))


def test_the_other_table_does_not_count_as_input(tmp_path):
    for name in ("a.csv", "b.csv"):
        (tmp_path / name).write_text("k\n1\n")
    steps = [{"join": {"table": str(tmp_path / "b.csv"), "keys": "k"}}]
    job = {"input": tmp_path / "a.csv", "steps": steps, "output": tmp_path / "out"}
    read = dprep.run(job)["input"]
    assert (read["files"], read["bytes"]) == (1, 4)
