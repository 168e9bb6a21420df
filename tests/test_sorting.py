"""sort, aggregate and merge_rows, against pandas and DuckDB."""

import decimal

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support import assert_same, keyed

import dprep
from dprep.data import arrays
from dprep.engine import pieces

pytestmark = pytest.mark.usefixtures("tiny_buckets")
SPLIT = {"split": {"fractions": {"train": 0.5, "test": 0.5}}}


def in_memory(table, step):
    """In several blocks and buckets, like `jobs.output` on its cuts, but far sooner."""
    return dprep.Pipeline([step]).fit_transform(table)


def sql(query, table):
    rows = duckdb.from_arrow(table).select("* REPLACE (nullif(real, 'nan') + 0 AS real)")
    return rows.query("rows", query).to_arrow_table()


@pytest.mark.parametrize(
    ("by", "descending", "clause"),
    [
        ("big", False, "big"),
        ("x", True, "x DESC"),
        ("word", True, "word DESC"),
        (["real", "word", "n"], ["real", "n"], "real DESC, word, n DESC"),
        (["time", "big", "x"], [False, True, False], "time, big DESC, x"),
    ],
)
def test_sort_is_stable_with_missing_last(by, descending, clause):
    table = keyed(500)
    want = sql(f"SELECT id FROM rows ORDER BY {clause}, id", table)["id"]
    output = in_memory(table, dprep.Sort(by=by, descending=descending))
    assert_same(output, table.take(want))


@pytest.mark.parametrize(
    "values",
    [
        pa.array([0, 1, 2**63, 2**64 - 1], pa.uint64()),
        pa.array([-(2**63), -1, 0, 2**63 - 1]),
        pa.array([-1e30, -1e-30, 1e-30, 3], pa.float32()),
        pa.array(map(decimal.Decimal, ["-10.5", "-2", "9", "10.1"])),
        pa.array([b"", b"\0", b"a", b"\xff"]),
        pa.array([bytes([i]) * 16 for i in range(4)], pa.uuid()),
        pa.array([False, True]),
        pa.DictionaryArray.from_arrays([0, 1, 2], ["low", "middle", "high"], ordered=True),
    ],
    ids=lambda values: str(values.type),
)
def test_keys_of_any_plain_type(values):
    picks = np.random.default_rng(0).integers(len(values) + 1, size=150)
    table = pa.table({"k": values.take(pa.array(picks, mask=picks == len(values))), "pick": picks})
    steps = dprep.Sort(by="k"), dprep.Aggregate(by="k", statistics="median")
    sorted_, medians = (in_memory(table, step) for step in steps)
    assert sorted_["pick"].to_pylist() == sorted(picks)
    assert medians["pick_median"].to_pylist() == list(range(len(values) + 1))


def test_rows_keep_their_index_dtypes_and_objects():
    frame = pd.DataFrame(
        {"k": np.arange(200) % 7, "c": pd.Categorical(["b", "a"] * 100, ["z", "b", "a"])},
        index=pd.Index(np.arange(200) * 2, name="row"),
    )
    pipeline = dprep.Pipeline([dprep.Sort(by="k")])
    lazy = pipeline.fit_transform(dd.from_pandas(frame, npartitions=3))
    assert not lazy.known_divisions
    assert lazy.dtypes.equals(frame.dtypes)
    pd.testing.assert_frame_equal(lazy.compute(), frame.sort_values("k", kind="stable"))
    frame["anything"] = [1, "one"] * 100
    for data in (frame, frame[:0]):
        pd.testing.assert_frame_equal(
            pipeline.transform(data), data.sort_values("k", kind="stable")
        )


def test_parts_survive_a_sort(jobs):
    steps = [SPLIT, {"sort": {"by": "word"}}, {"scale_center": {"columns": "x"}}]
    frame = jobs.output(keyed(100), steps).to_pandas()
    assert frame.x[frame.split == "train"].mean() == pytest.approx(0, abs=1e-8)
    assert frame.x[frame.split == "test"].mean() != pytest.approx(0, abs=1e-3)


@pytest.mark.parametrize("by", [["word"], ["big"], ["real", "word"]])
def test_aggregate_agrees_with_duckdb(jobs, by, collisions):
    table, keys = keyed(200), ", ".join(by)
    names = {"count": "count", "sum": "sum", "mean": "avg", "std": "stddev_samp", "min": "min"}
    names |= {"max": "max", "median": "median"}
    columns = ", ".join(f"{f}({c})::DOUBLE AS {c}_{s}" for c in "xn" for s, f in names.items())
    want = sql(f"SELECT {keys}, {columns} FROM rows GROUP BY ALL ORDER BY {keys}", table)
    step = {"by": by, "columns": ["x", "n"], "statistics": list(names)}
    if by == ["word"]:
        output = jobs.run([table[:70], table[:0], table[70:]], [{"aggregate": step}]).output
    else:
        output = in_memory(table, dprep.Aggregate(**step))
    assert_same(output, want, 1e-8, types=False)
    assert (output["n_sum"].type, output["n_min"].type) == (pa.int64(), pa.int8())


def test_extremes_keep_their_type_and_every_digit():
    table = keyed(300)
    step = {"by": "n", "columns": ["big", "word", "time", "real"], "statistics": ["min", "max"]}
    columns = ", ".join(f"{s}({c}) AS {c}_{s}" for c in step["columns"] for s in ("min", "max"))
    want = sql(f"SELECT n, {columns} FROM rows GROUP BY n ORDER BY n", table)
    assert_same(in_memory(table, dprep.Aggregate(**step)), want, rtol=0)


def test_sums_are_exact_or_refused(jobs):
    step = [{"aggregate": {"by": "k", "statistics": ["sum", "mean", "std"]}}]
    table = {"k": [0] * 300, "n": [2**62, -(2**62), 1] * 100, "x": [np.inf] + [1.0] * 299}
    (row,) = jobs.run(table, step).output.to_pylist()
    assert [row[name] for name in ("n_sum", "x_sum", "x_mean", "x_std")] == [
        100,
        np.inf,
        np.inf,
        None,
    ]
    with pytest.raises(dprep.Error, match="a sum of column 'n' is too large for int64"):
        jobs.run({"k": [0, 0], "n": [2**62, 2**62]}, step)


@pytest.mark.parametrize("by", ["word", "big"])
def test_merge_rows_agrees_with_duckdb(jobs, by):
    table = keyed(200).append_column("tags", pa.array([None, [1], None, [], [2, 3]] * 40))
    step = {"by": by, "methods": {"x": "mean", "time": "last", "n": "mode", "real": "mode"}}
    output = jobs.run([table[:70], table[70:]], [{"merge_rows": step}]).output
    assert output.column_names == table.column_names

    def present(pick, name):
        return f"{pick}({name} ORDER BY id) FILTER ({name} IS NOT NULL) AS {name}"

    def mode(name):
        return (
            f"(SELECT {name} FROM rows b WHERE b.{by} IS NOT DISTINCT FROM a.{by} AND {name} IS NOT"
            f" NULL GROUP BY {name} ORDER BY count(*) DESC, {name} LIMIT 1) AS {name}"
        )

    firsts = [present("first", name) for name in ("id", "big", "word", "tags") if name != by]
    columns = ", ".join(
        [by, *firsts, present("last", "time"), "avg(x) AS x", *map(mode, ["n", "real"])]
    )
    want = sql(f"SELECT {columns} FROM rows a GROUP BY {by} ORDER BY {by}", table)
    assert_same(output, want.select(table.column_names), types=False)


def test_groups_do_not_reach_across_a_split(jobs):
    step = {"aggregate": {"by": "k", "statistics": "count"}}
    run = jobs.run(
        {"k": [1] * 10, "x": range(10)}, [SPLIT, step, {"scale_center": {"columns": "k"}}]
    )
    assert sorted(run.output["split"].to_pylist()) == ["test", "train"]
    assert run.output["x_count"].to_pylist() == [5, 5]


@pytest.mark.parametrize(
    "step",
    [
        dprep.Sort(by="word"),
        dprep.Aggregate(by="word", statistics=["median", "max"]),
        dprep.MergeRows(by=["word"], method="mode"),
        dprep.DropDuplicates(columns="word"),
    ],
    ids=lambda step: step.step_name(),
)
def test_a_key_with_half_the_rows_fills_no_bucket(jobs, step, monkeypatch):
    sizes, join = [], pieces.joined
    monkeypatch.setattr(pieces, "joined", lambda *a: sizes.append((b := join(*a)).rows) or b)
    words = [f"w{i % 700}" if i % 2 else "heavy" for i in range(1000)]
    jobs.run({"word": words, "x": np.arange(1000.0)}, [step])
    assert 0 < max(sizes) < 250


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ({"sort": {"by": "tags"}}, "cannot be a key"),
        ({"sort": {"by": "k", "descending": "kk"}}, "no key 'kk'"),
        ({"sort": {"by": "k", "descending": [True, False]}}, "one true or false for each key"),
        ({"aggregate": {"by": "k", "columns": "word"}}, "'word' holds string"),
        ({"merge_rows": {"by": "k", "methods": {"word": "mean"}}}, "'word' holds string"),
        ({"merge_rows": {"by": "k", "methods": {"k": "last"}}}, "is a key"),
    ],
)
def test_refusals(jobs, step, message):
    with pytest.raises(dprep.JobError, match=message):
        jobs.run({"k": [1], "word": ["a"], "tags": [[1]]}, [step])


@pytest.mark.parametrize("gaps", [False, True])
def test_taking_many_rows_gives_what_arrow_does(gaps):
    table, rng = keyed(3000)[5:], np.random.default_rng(0)
    positions, missing = rng.integers(len(table), size=2000), rng.random(2000) < 0.2 * gaps
    columns = [column.chunk(0) for column in table.drop_columns("real").columns]
    for array in [*columns, columns[2].dictionary_encode()[1:], pa.nulls(3000)]:
        at = np.where(missing, -1, positions % len(array))
        got = arrays.take(array, at, missing if gaps else None)
        assert got.equals(array.take(pa.array(at, mask=missing)))
