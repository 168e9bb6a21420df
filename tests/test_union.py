"""union, against pandas' concat, and match_schemas, on tables whose pairs are known."""

import json
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import PENGUINS, WEATHER, assert_same, read

import dprep


def customers(rows, seed, start=0):
    rng = np.random.default_rng(seed)
    people = rng.choice(["Ann Lee", "Bo Berg", "Cy Ruiz", "Di Khan"], rows)
    return pa.table(
        {
            "cust_id": start + np.arange(rows),
            "name": people,
            "mail": [f"{p[:2].lower()}{rng.integers(10**6)}@example.org" for p in people],
            "spent": rng.gamma(2, 50, rows).round(2),
            "born": np.datetime64("1950-01-01") + rng.integers(20000, size=rows),
        }
    )


THEIRS = ["CustomerNumber", "f1", "f2", "f3", "f4"]


def test_union_is_concat(jobs, table):
    above = table.select(["id", "city", "humid", "visits"])
    below = pa.table(
        {
            "n": [0.5, None],
            "town": pa.array(["Oslo", "Rome"]).dictionary_encode(),
            "new": ["a", "b"],
        }
    )
    step = {"table": "more", "names": {"n": "visits", "town": "city"}, "source": "from"}
    got = jobs.output(above, [{"union": step}], tables={"more": jobs.write(below)})
    frames = [above.to_pandas(), below.to_pandas().rename(columns=step["names"])]
    want = pd.concat(frames).assign(**{"from": ["input"] * len(above) + ["more"] * 2})
    assert_same(got, pa.Table.from_pandas(want, preserve_index=False), types=False)
    assert [str(got[n].type) for n in ("id", "humid", "visits")] == ["int64", "float", "double"]


def test_unions_share_a_source_and_later_steps_learn_from_all_rows(jobs, tmp_path):
    (tmp_path / "c.csv").write_text("x;y\n8;a\n")
    tables = {"b": jobs.write({"x": [3]}), "c": tmp_path / "c.csv"}
    steps = [*({"union": {"table": name, "source": "from"}} for name in tables), "scale_center"]
    run = jobs.run({"x": [1]}, steps, tables=tables)
    want = {"x": [-3, -1, 4], "from": ["input", "b", "c"], "y": [None, None, "a"]}
    assert run.output.to_pydict() == want
    (tmp_path / "c.csv").unlink()
    assert run.pipeline.transform(pa.table({"x": [5]})).to_pydict() == {"x": [1]}


def test_on_new_data_it_runs_if_told_to_and_a_table_keeps_its_options(jobs, tmp_path):
    (tmp_path / "b.csv").write_text("y;z\n1,5;a\n")
    other = {"path": tmp_path / "b.csv", "csv": {"decimal_separator": ","}}
    step = {"union": {"table": "b", "names": {"y": "x"}, "on_new": "run"}}
    run = jobs.run({"x": [1]}, [step], tables={"b": other})
    dprep.run({"pipeline": run.results, "input": jobs.write({"x": [7]}), "output": tmp_path / "o"})
    assert read(tmp_path / "o").to_pydict() == {"x": [7, 1.5], "z": [None, "a"]}


def test_frames_in_memory():
    above, below = pd.DataFrame({"x": [1, 2]}, index=[7, 8]), pd.DataFrame({"x": [3]}, index=[7])
    got = dprep.Pipeline([dprep.Union(table="b")], tables={"b": below}).fit_transform(above)
    pd.testing.assert_frame_equal(
        got, pd.concat([above, below], ignore_index=True), check_dtype=False
    )


@pytest.mark.parametrize(
    ("below", "more", "message"),
    [
        ({"x": ["a"]}, {}, "'x' is int64, but 'x' is string"),
        ({"x": [0.5]}, {}, "'x' does not fit double"),
        ({"y": [1]}, {"names": {"x": "y"}}, "Its names come first: {y: x}"),
        ({"x": [1], "y": [1]}, {"names": {"y": "x"}}, "two columns named 'x'"),
        ({"y": [1]}, {"source": "y"}, "there is a column 'y'"),
        ({"y": ["a"]}, {"names": "match"}, "no two columns are alike"),
    ],
)
def test_refusals(jobs, below, more, message):
    with pytest.raises(dprep.Error, match=re.escape(message)):
        jobs.run({"x": [2**60 + 1]}, [{"union": {"table": str(jobs.write(below)), **more}}])


def test_union_by_match_says_what_it_chose(jobs):
    above, below = customers(300, 0), customers(200, 1, start=5000)
    other = jobs.write(below.rename_columns(THEIRS).select(THEIRS[::-1]))
    run = jobs.run(above, [{"union": {"table": "b", "names": "match"}}], tables={"b": other})
    assert_same(run.output, pa.concat_tables([above, below]))
    assert "CustomerNumber as cust_id" in run.record["steps"][0]["notes"][0]


def test_twins_are_in_doubt_and_the_refusal_gives_a_mapping(jobs):
    a, b, c, d = np.random.default_rng(0).normal(size=(4, 500))
    tables = {"b": jobs.write({"p": c, "q": d})}
    with pytest.raises(dprep.Error, match=r"in doubt: x = . might be") as refusal:
        jobs.run({"x": a, "y": b}, [{"union": {"table": "b", "names": "match"}}], tables=tables)
    names = json.loads(str(refusal.value).partition("names: ")[2])
    run = jobs.run({"x": a, "y": b}, [{"union": {"table": "b", "names": names}}], tables=tables)
    assert run.output.shape == (1000, 2)


@pytest.mark.parametrize("path", [PENGUINS, WEATHER])
def test_values_alone_match_real_columns_and_leave_decoys(path):
    table = pq.read_table(path)
    odd = np.random.default_rng(0).random(len(table)) < 0.4
    names = table.column_names
    below = table.filter(odd).rename_columns([f"c{i}" for i in range(len(names))])
    found = dprep.match_schemas(
        table.filter(~odd).drop_columns(names[2]), reference=below.drop_columns("c3")
    )
    want = {name: f"c{i}" for i, name in enumerate(names) if i not in (2, 3)}
    assert dict(zip(found["column"], found["other"], strict=True)) == want


def test_the_evidence_is_the_same_on_every_cut_of_many_values(jobs):
    other = {"b": jobs.write(customers(3000, 1, start=2000).rename_columns(THEIRS))}
    step = {"match_schemas": {"reference": "b"}}
    found = jobs.output(customers(5000, 0), [step], "match_schemas", rtol=0, tables=other)
    assert found["other"].to_pylist() == THEIRS


def test_overlap_is_bhattacharyyas_and_digits_match_numbers():
    found = dprep.match_schemas({"zip": [10, 10, 20, 30]}, reference={"PostCode": ["10", "20"]})
    want = np.sqrt(0.5 * 0.5) + np.sqrt(0.25 * 0.5)
    assert found[["type", "overlap"]].to_numpy().tolist() == [[0.9, round(want, 3)]]


def test_union_comes_before_a_split(jobs, table):
    steps = [{"split": {"fractions": {"train": 0.5, "test": 0.5}}}, {"union": {"table": "b"}}]
    with pytest.raises(dprep.Error, match="Put it before the split"):
        jobs.run(table, steps, tables={"b": jobs.write(table)})
