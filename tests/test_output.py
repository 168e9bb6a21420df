"""Output appears whole or not at all, and every reader opens it."""

import os
import subprocess
import sys
from pathlib import Path

import dask.dataframe as dd
import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import assert_same, read

import dprep
from dprep.io import commit
from dprep.job import read_job


def snapshot(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def job(jobs, table):
    """A job that has run once, and may replace what it wrote."""
    source = jobs.write(table[:100], table[100:])
    job = {"input": source, "steps": ["impute_mean"], "output": source.parent / "out"}
    dprep.run(job | {"block_rows": 100})
    return job | {"overwrite": True}


def refused(job, words, root):
    before = snapshot(root)
    with pytest.raises(dprep.Error, match=words):
        dprep.run(job)
    assert snapshot(root) == before


def test_every_reader_opens_the_folder(job, table):
    folder = job["output"]
    assert sorted(os.listdir(folder)) == ["_SUCCESS", "part-00000.parquet", "part-00001.parquet"]
    want = read(folder).to_pandas()
    queried = duckdb.sql(f"FROM '{folder}/*.parquet'").df()
    for got in (
        pd.read_parquet(folder),
        dd.read_parquet(folder).compute(),
        pl.read_parquet(folder),
        queried,
    ):
        assert list(got["id"]) == list(table["id"].to_pylist())
        assert list(got["sensor"]) == list(want["sensor"])
        assert list(got["temp"]) == list(want["temp"])


@pytest.mark.parametrize("kind", ["int8", "int32", "uint32", "int64", "uint64"])
def test_every_reader_takes_integers_whose_differences_overflow(jobs, kind):
    rng, limits = np.random.default_rng(0), np.iinfo(kind)
    drawn = rng.integers(limits.min, limits.max, 5000, kind).tolist()
    values = [limits.max, limits.min, None, limits.max, *drawn]
    times = pa.array(rng.integers(-(2**62), 2**62, len(values)), pa.timestamp("ns"))
    folder = jobs.run({"n": pa.array(values, kind), "t": times}, []).folder / "out"
    queried = duckdb.sql(f"FROM '{folder}/*.parquet'").to_arrow_table()
    for got in (read(folder), pl.read_parquet(folder).to_arrow(), queried):
        assert got["n"].to_pylist() == values
        assert got["t"].combine_chunks() == times


def test_partitions_read_back_as_they_were(jobs, table, tmp_path):
    table = table.set_column(2, "sensor", [["007", "a/b=c %", "..", None] * 60])
    for number, cut in enumerate([[table], [table[:50], table[50:]]]):
        output = {"path": tmp_path / f"out{number}", "partition_by": ["sensor", "label"]}
        jobs.run(cut, [], output=output | {"compression": "zstd"}, block_rows=40)
        back = jobs.root / f"back{number}"
        dprep.run({"input": output["path"], "steps": [], "output": back})
        assert_same(read(back).sort_by("id").select(table.column_names), table, rtol=0)
        one = read(output["path"] / "sensor=007/label=warm")["id"].to_pylist()
        assert one == sorted(one)


def test_no_rows_give_one_file_with_the_columns(jobs, table):
    assert jobs.run(table, [{"sample": {"n": 0}}]).output.schema == table.schema


def test_dropped_rows_leave_no_trace_in_the_file(jobs):
    run = jobs.run(
        {"email": [f"user{i:03}@example.org" for i in range(200)]}, [{"sample": {"n": 2}}]
    )
    stored = pq.read_table(run.folder / "out", read_dictionary=["email"])["email"].chunk(0)
    assert len(stored.dictionary) == 2


def test_output_is_replaced_only_when_asked(job, tmp_path):
    refused(job | {"overwrite": False}, "exists. Set overwrite", tmp_path)
    dprep.run(job | {"steps": [{"sample": {"n": 5}}]})
    assert len(read(job["output"])) == 5
    assert sorted(os.listdir(job["output"].parent)) == ["in", "out", "out.dprep"]


@pytest.mark.parametrize("name", ["out/notes.txt", "out/part-00007.parquet", "out.dprep/mine.csv"])
def test_files_of_others_are_never_replaced(job, tmp_path, name):
    (job["output"].parent / name).write_bytes((job["input"] / "part-0.parquet").read_bytes())
    refused(job, "which dprep did not write", tmp_path)


def test_output_that_overlaps_the_input(job, tmp_path):
    source = job["input"]
    (tmp_path / "link").symlink_to(source)
    for output in (source, source / "clean", source.parent, tmp_path / "link/clean"):
        refused(job | {"output": output}, "overlaps the input", tmp_path)
    refused(job | {"input": source / "**/*.parquet", "output": source / "x"}, "overlaps", tmp_path)
    refused(job | {"input": job["output"]}, "overlaps the input", tmp_path)
    refused(job | {"results": job["output"] / "results"}, "Keep output and results apart", tmp_path)


@pytest.mark.parametrize(
    "damage", [lambda b: b[:-20], lambda b: b"", lambda b: b[:4] + b"\xff" * 900 + b[904:]]
)
def test_a_damaged_file_is_named(job, tmp_path, damage):
    file = job["input"] / "part-1.parquet"
    file.write_bytes(damage(file.read_bytes()))
    refused(job, r"cannot read .*part-1\.parquet", tmp_path)


@pytest.mark.parametrize(
    ("name", "swaps"), [("out", False), ("out.dprep/run.json", False), ("out.dprep/run.json", True)]
)
def test_a_failure_in_the_commit_restores_both_folders(job, tmp_path, monkeypatch, name, swaps):
    rename, failures = Path.rename, [OSError(28, "full")]
    monkeypatch.setattr(commit, "_swap", commit._swap if swaps else lambda a, b: False)

    def failing(path, target):
        if target == job["output"].parent / name and failures:
            raise failures.pop()
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", failing)
    refused(job | {"steps": []}, "No space left", tmp_path)


@pytest.mark.parametrize("room", [50_000, 10], ids=["for the rows", "for the lock"])
def test_a_disk_that_takes_no_more(jobs, tmp_path, room):
    run = jobs.run({"x": np.random.default_rng(0).random(100_000)}, [])
    (run.folder / "job.yaml").write_text("{input: in, steps: [scale_zscore], output: out}")
    before = snapshot(tmp_path)
    limited = (
        f"import resource as r, dprep.cli as c; r.setrlimit(r.RLIMIT_FSIZE, [{room}] * 2); c.main()"
    )
    command = [sys.executable, "-B", "-c", limited, "run", run.folder / "job.yaml", "--overwrite"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    assert (
        done.stderr == f"cannot write {run.folder / 'out'}: File too large. Nothing was replaced.\n"
    )
    assert snapshot(tmp_path) == before


def test_only_the_partitions_written_are_replaced(jobs, tmp_path):
    output = {"path": tmp_path / "out", "partition_by": ["month", "day"]}

    def run(days, values, steps=(), **keys):
        source = jobs.write({"month": [1] * len(days), "day": days, "x": values})
        job = {"input": source, "steps": list(steps), "output": output, "overwrite": "partitions"}
        return job | keys

    none = [{"sample": {"n": 0}}]
    for job in (run([1], [0], none), run([1, 1, 2], [1, 2, 3]), run([3, 1], [4, 5])):
        dprep.run(job | {"block_rows": 1})
    dprep.run(run([2], [0], none))
    assert pd.read_parquet(output["path"])[["day", "x"]].to_numpy().tolist() == [
        [1, 5],
        [2, 3],
        [3, 4],
    ]
    refused(run([1], [0.5]), "'x' is int64 in the partitions .* would be double", tmp_path)
    other = output | {"partition_by": "day"}
    refused(run([1], [0], output=other), "partitioned by month, day, and the job by day", tmp_path)
    refused(run([1], [0], output=output["path"]), "needs output: {path, partition_by}", tmp_path)
    dprep.run(read_job(run([4], [6]), overwrite=True))  # as --overwrite does
    assert len(pd.read_parquet(output["path"])) == 4


def test_a_part_of_very_many_blocks_is_several_files_in_order(jobs, table, monkeypatch):
    monkeypatch.setattr("dprep.io.writer._MOST_CHUNKS", 25)
    run = jobs.run(table, [], block_rows=20)
    assert len(list(run.folder.glob("out/*.parquet"))) == 4
    assert_same(run.output, table, rtol=0)
