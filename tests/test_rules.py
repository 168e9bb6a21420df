"""derive, filter and check, against pandas."""

import json
import subprocess
import sys
from datetime import datetime, timedelta
from decimal import Decimal

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support import assert_same, floats, read, readings

import dprep

RULES = {"calm": "wind < 12", "mild": "temp BETWEEN 5 AND 25"}
SPLIT = {"split": {"fractions": {"train": 0.5, "test": 0.5}, "shuffle": False}}


def derive(**columns):
    return [{"derive": {"columns": columns}}]


def check(action, rules=RULES, **others):
    return {"check": {"rules": rules, "action": action, **others}}


def breaches(table):
    frame = table.to_pandas()
    return pd.DataFrame({"calm": frame.wind >= 12, "mild": (frame.temp < 5) | (frame.temp > 25)})


def test_derive_is_as_assign(jobs, table):
    got = jobs.output(table, derive(temp="TEMP * 1.8 + 32", chill="temp - wind", h="hour(time)"))
    frame = table.to_pandas().assign(temp=lambda f: f.temp * 1.8 + 32)
    assert got.column_names == [*table.column_names, "chill", "h"]
    np.testing.assert_allclose(floats(got["chill"]), frame.temp - frame.wind)
    assert got["h"].to_pylist() == list(frame.time.dt.hour)


@pytest.mark.parametrize(
    ("x", "text", "want"),
    [
        ([np.nan, 1.0], "x IS NULL", [True, False]),
        ([2], "x * 1.5", [3.0]),
        ([Decimal("0.10")], "x * 3", [Decimal("0.30")]),
        ([1, 2], 7, [7, 7]),
        ([1], "NULL", [None]),
        ([-2], "x.abs() -- a comment", [2]),
        ([[1, 2]], "list_sum([y * 2 for y in x])::INT", [6]),
        ([{"a": 1}], "x.a", [1]),
        (['{"a": "b"}'], "x->'a'->>'$'", ["b"]),
        (["a;b'c"], "split_part(x, ';', 2)", ["b'c"]),
        ([datetime(2026, 1, 2, 3), None], "x - DATE '2026-01-01'", [timedelta(1, 10800), None]),
        (pa.array([0], pa.timestamp("ms", "Asia/Tokyo")), "hour(x + INTERVAL 1 HOUR)", [1]),
    ],
)
def test_values_and_types(jobs, x, text, want):
    got = jobs.run({"x": x}, derive(y=text)).output["y"].to_pylist()
    assert (got, type(got[0])) == (want, type(want[0]))


def test_only_the_columns_that_are_named_are_read(jobs, table):
    steps = [*derive(a="temp + 1", b="wind + 1"), {"impute_mean": {"columns": "b"}}]
    assert jobs.run(table, steps).record["passes"][0]["columns"] == ["wind"]
    frame = pd.DataFrame({"a b": [1], "objects": [object()]})
    got = dprep.Pipeline([dprep.Derive(columns={"y": '"a b" + 1'})]).fit_transform(frame)
    assert list(got["y"]) == [2]


def test_the_type_does_not_depend_on_the_batch():
    pipeline = dprep.Pipeline([dprep.Derive(columns={"y": "x * 2"})]).fit({"x": [0.5]})
    for x in ([1], [None]):
        assert pipeline.transform(pa.table({"x": x}))["y"].type == pa.float64()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("temps + 1", "Did you mean 'temp'"),
        ('city = "Lima"', "single quotes"),
        ("sqr(temp)", "sqrt"),
        ("temp +", "not a valid SQL"),
        ("city + 1", "No function matches"),
        ("sum(temp)", "aggregate"),
        ("geomean(temp)", "aggregate"),
        ("lag(temp) OVER ()", "window"),
        ("(SELECT 1)", "subquery"),
        ("unnest([1, 2])", "UNNEST"),
        ("COLUMNS('t.*')", "COLUMNS"),
        ("#1", "position"),
        ("block", "no column 'block'"),
        ("temp, wind", "one expression"),
        ("temp wind", "one expression"),
        ("1; SELECT 2", "one expression"),
        ("1 UNION SELECT 2", "one expression"),
        ("random()", "each run"),
        ("now()", "each run"),
        ("current_date", "each run"),
        ("current_date.year()", "each run"),
        ("age(time)", "each run"),
        ("ago(INTERVAL 1 DAY)", "each run"),
        ("current_setting('threads')", "each run"),
        ("getenv('LANG')", "getenv"),
        pytest.param("1" + " " * 100_000, "limit is 100,000", id="long"),
        pytest.param("+".join(["temp"] * 900), "too deeply|depth", id="deep"),
    ],
)
def test_refusals_come_before_any_data_is_read(table, text, message):
    with pytest.raises(dprep.JobError, match=message):
        dprep.Pipeline([dprep.Derive(columns={"y": text})]).fit(table)


def test_no_file_is_in_reach(tmp_path, table):
    (file := tmp_path / "own.csv").write_text("a\n1\n")
    for text in (f"(FROM '{file}')", f"a FROM '{file}'", f"read_text('{file}')"):
        with pytest.raises(dprep.JobError):
            dprep.Pipeline([dprep.Derive(columns={"y": text})]).fit(table)


def test_a_value_that_fails_is_named(jobs):
    with pytest.raises(dprep.Error, match=r"y: .*'n/a'.*TRY"):
        jobs.run({"x": ["1", "n/a"]}, derive(y="x::INT"))


def test_the_machines_time_zone_does_not_show_and_pandas_is_not_imported(jobs):
    source = jobs.write({"x": pa.array([0], pa.timestamp("ms", "UTC"))})
    job = {"input": str(source), "steps": derive(y="hour(x)"), "output": str(source.parent / "out")}
    code = f"""import os, sys, time; os.environ["TZ"] = "Asia/Tokyo"; time.tzset()
import dprep; dprep.run({json.dumps(job)}); sys.exit("pandas" in sys.modules)"""
    subprocess.run([sys.executable, "-c", code], check=True)
    assert read(source.parent / "out")["y"].to_pylist() == [0]


def test_filter_drops_false_and_null(jobs, table):
    got = jobs.output(table, [{"filter": {"where": "temp > 10 AND city = 'Lima'"}}])
    want = table.to_pandas().query("temp > 10 and city == 'Lima'")
    assert got["id"].to_pylist() == list(want["id"])
    with pytest.raises(dprep.JobError, match="true or false"):
        jobs.run(table, [{"filter": {"where": "visits"}}])


def test_rows_keep_their_order_in_a_large_block():
    x = np.arange(400_000)
    got = dprep.Pipeline([dprep.Derive(columns={"y": "x + 1"})]).fit_transform(pa.table({"x": x}))
    np.testing.assert_array_equal(got["y"], x + 1)


@pytest.mark.parametrize("keys", [{"block_rows": 7}, {"output": None}])
def test_fail_counts_all_parts_and_shows_the_first(jobs, table, tmp_path, keys):
    broken = breaches(table)
    first = table["wind"][int(broken.calm.idxmax())].as_py()
    message = f"'calm' is broken by {broken.calm.sum()} rows; the first has wind={first}. .*'mild'"
    with pytest.raises(dprep.Error, match=message):
        jobs.run(table, [SPLIT, check("fail")], results=tmp_path / "results", **keys)
    assert not (tmp_path / "results").exists()


def test_flag(jobs, table):
    got = jobs.output(table, [check("flag")]).to_pandas().iloc[:, -2:]
    pd.testing.assert_frame_equal(got, breaches(table).add_suffix("_broken"))


def test_blank_judges_the_row_as_it_came(jobs):
    table = {"a": [1, -1, 5], "b": [2, -2, 3], "c": ["x", "y", "z"]}
    rules = {"signed": "a > 0", "rising": "b > a"}
    got = jobs.output(table, [check("blank", rules)]).to_pydict()
    assert got == table | {"a": [1, None, None], "b": [2, None, None]}
    got = jobs.output(table, [check("blank", rules, only="a")]).to_pydict()
    assert got == table | {"a": [1, None, None]}


def assert_parted(kept, rejected, table):
    broken = breaches(table)
    bad = broken.any(axis=1).to_numpy()
    assert_same(kept, table.filter(~bad), rtol=0)
    assert_same(rejected.drop_columns("broken_rules"), table.filter(bad), rtol=0)
    names = [list(broken.columns[row]) for row in broken[bad].to_numpy()]
    assert rejected["broken_rules"].to_pylist() == names


def test_drop_moves_rows_to_the_results(jobs, table):
    for run in jobs.on_cuts(table, [check("drop")]):
        assert_parted(run.output, run.result("check"), table)
        assert run.record["steps"][0]["counts"]["broke calm"] == breaches(table).calm.sum()
    new = readings(3000, seed=1).drop_columns("sunny")
    applied = jobs.run(new, None, pipeline=run.results)
    assert_parted(applied.output, applied.result("check"), new)


def test_drop_on_a_cluster(jobs, cluster):
    table = readings(3000)
    run = jobs.run([table[:1000], table[1000:]], [check("drop")], cluster.scheduler_address)
    assert_parted(run.output, run.result("check"), table)


def test_no_rejected_row_is_an_empty_result(jobs):
    run = jobs.run({"x": [1]}, [check("drop", {"any": "x > 0"}, name="bad")])
    assert run.result("bad").to_pydict() == {"x": [], "broken_rules": []}


def test_rejected_rows_in_python(table):
    pipeline = dprep.Pipeline([dprep.Check(rules=RULES, action="drop")]).fit(table)
    assert len(pipeline.results_["check"]) == breaches(table).any(axis=1).sum()
    new = readings(50, seed=1)
    frame = new.select(["id", "wind", "temp"]).to_pandas()
    pipeline.transform(dd.from_pandas(frame, npartitions=3))
    assert list(pipeline.results_["check"]["id"]) == list(frame["id"][breaches(new).any(axis=1)])


@pytest.mark.parametrize("rule", [check("drop"), check("fail", {"counted": "visits >= 0"})])
def test_a_check_shares_the_pass_of_later_steps(jobs, table, rule):
    passes = jobs.run(table, [rule, {"scale_zscore": {}}]).record["passes"]
    assert passes[0]["for"] == "check, scale_zscore"


def test_new_data_may_lack_the_target_but_no_other_column_of_a_rule():
    rules = {"labelled": "y IS NOT NULL", "signed": "x > 0"}
    pipeline = dprep.Pipeline([dprep.Check(rules=rules)], target="y").fit({"x": [1], "y": [1]})
    assert pipeline.transform({"x": 2}) == {"x": 2}
    with pytest.raises(dprep.Error, match="'signed'"):
        pipeline.transform({"x": -2})
    with pytest.raises(dprep.Error, match="no column 'x'"):
        pipeline.transform({"y": 1})
