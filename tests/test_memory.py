"""`memory` bounds a process, whatever the shape of the table, and limits are refused at once."""

import json
import os
import subprocess
import sys
import threading
import time
from contextlib import ExitStack

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import assert_same, readings
from threadpoolctl import threadpool_limits

import dprep
from dprep.data.block import Block
from dprep.data.budget import BLOCK_COPIES, BUCKET_COPIES, Budget, within
from dprep.data.source import Held, Source
from dprep.engine import graphs, process
from dprep.engine.gather import Round
from dprep.engine.runners import Threads, connect, thread_count
from dprep.io import parquet, row_groups
from dprep.io.inputs import Input
from dprep.io.scratch import Scratch
from dprep.job import read_job
from dprep.preview import preview


def opened(folder, block_rows=None):
    return Input(path=folder).open(Scratch(None), block_rows)[0]


def unwatched(ticks):
    return lambda: None


@pytest.mark.skipif(sys.platform != "linux", reason="other systems count a peak in other ways")
def test_a_table_larger_than_the_memory_stays_within_it_and_near_the_estimate(tmp_path):
    rng = np.random.default_rng(0)
    columns = {
        f"x{j}": pa.array(rng.random(2**18), mask=rng.random(2**18) < 0.1) for j in range(12)
    }
    pq.write_table(pa.table(columns), tmp_path / "in.parquet", use_dictionary=False)
    job = {
        "input": ["in.parquet"] * 22,
        "steps": ["impute_median", "scale_zscore"],
        "output": "out",
    }
    (tmp_path / "job.json").write_text(json.dumps(job))
    # A child starts with its parent's peak, so it tells of its own.
    script = "import dprep.cli; dprep.cli.main(); print(open('/proc/self/status').read())"
    command = [sys.executable, "-c", script, "run", "job.json", "--memory", "500MB", "--quiet"]
    many_cores = os.environ | {"DASK_NUM_WORKERS": "64"}
    status = subprocess.check_output(command, cwd=tmp_path, env=many_cores, text=True)
    peak = int(status.partition("VmHWM:")[2].split()[0]) * 1024
    planned = preview(read_job(tmp_path / "job.json", memory="500MB"))
    assert planned["rows"] * 96 > planned["bound"] == 500e6 > peak
    assert 0.6 < peak / planned["memory"] < 1.2


@pytest.mark.parametrize(
    ("memory", "message"),
    [
        ("100MB", "100 MB is too little. The least is 500 MB"),
        (4, "4 bytes is too little"),
        ("-1GB", "too little"),
        ("plenty", "no amount of memory"),
        ("1,5 GB", "no amount of memory"),
        ([1], "no amount of memory"),
    ],
)
def test_too_little_or_no_amount_is_refused(jobs, memory, message):
    with pytest.raises(dprep.JobError, match=message):
        jobs.run({"x": [1]}, [], memory=memory)
    with pytest.raises(dprep.JobError, match=message):
        dprep.Pipeline([], memory=memory).fit({"x": [1]})


def test_sizes_follow_the_memory_and_tasks_the_machine_too(jobs, monkeypatch):
    folder = jobs.write({"x": np.zeros(10**6)})
    monkeypatch.setattr("dask.system.CPU_COUNT", 64)
    seen = {}
    for machine in (2e9, 1e12):
        monkeypatch.setattr(process, "memory_ceiling", lambda size=machine: int(size))
        for memory in (None, "500 mb", "1G", "64GiB"):
            with within(memory):
                seen[machine, memory] = opened(folder).sizes, thread_count()
    assert [len(sizes[0]) for sizes, _ in seen.values()] == [2, 3, 2, 2] * 2
    assert [threads for _, threads in seen.values()] == [2, 1, 2, 2, 64, 1, 2, 64]


@pytest.mark.parametrize(
    "files",
    [
        {"a/memory.max": "700000000", "a/b/memory.max": "max"},
        {"memory/a/b/memory.limit_in_bytes": "700000000"},
        {"memory.max": "700000000"},
    ],
)
def test_a_control_group_lowers_the_ceiling(tmp_path, files):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (files | {"proc/self/cgroup": "0::/a/b"}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert process.memory_ceiling(tmp_path) == 700_000_000


def test_the_limit_on_what_is_learnt_reaches_workers(jobs, cluster, shrink):
    shrink(state_bytes=2000)
    with pytest.raises(dprep.Error, match=r"the limit is 2\.0 kB"):
        steps = [{"scale_zscore": {"by": "id"}}]
        jobs.run(readings(), steps, cluster.scheduler_address, block_rows=50)


def _company(given, running=[]):  # noqa: B006 (one for the process)
    running.append(threading.get_ident())
    time.sleep(0.05)
    together = len(running)
    running.pop()
    return together


def test_blas_has_one_thread_until_the_last_of_overlapping_tasks_ends():
    def threads():
        return {each["filepath"]: each["num_threads"] for each in process._thread_pools().info()}

    with threadpool_limits(2), ExitStack() as first, ExitStack() as second:
        before = threads()
        assert 2 in before.values()
        first.enter_context(process.single_threaded_blas())
        second.enter_context(process.single_threaded_blas())
        first.close()
        assert threads() == dict.fromkeys(before, 1)
        second.close()
        assert threads() == before


def test_a_worker_with_more_threads_than_memory_takes_turns():
    from distributed import LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp"}
    size = {"n_workers": 1, "threads_per_worker": 8, "memory_limit": "20GB", "processes": False}
    with (
        LocalCluster(**options, **size) as cluster,
        connect(scheduler=cluster.scheduler_address) as runner,
        within(Budget(reader_bytes=5 * 10**9)),
    ):
        work = Round(_company, range(12), print).as_pass(in_memory=False)
        assert max(graphs.reduce_parts(*work, runner, unwatched)) == 2


class Bracketing:
    """A work whose result shows the order of its merges."""

    reads = ()

    def on_block(self, block):
        return block.rows

    def on_part(self, results):
        return next(results)

    def combine(self, *results):
        return results


@pytest.mark.parametrize("parts", [9, 64, 65, 600])
def test_tasks_that_take_many_parts_merge_in_the_same_order(monkeypatch, parts):
    source = Source({}, [Held(Block({}, i)) for i in range(parts)])
    want = graphs.reduce_parts(Bracketing(), source, {}, Threads(), unwatched)
    monkeypatch.setattr(graphs, "MOST_TASKS", 8)
    asked = []

    class Counting(Threads):
        def run(self, graph, *rest):
            assert len(graph) <= 24
            return super().run(graph, *rest)

    def memo(number, compute):
        asked.append((number, compute()))
        return number

    assert graphs.reduce_parts(Bracketing(), source, {}, Counting(), unwatched, memo) == want
    assert sorted(asked) == [(i, i) for i in range(parts)]


@pytest.mark.parametrize("reader_bytes", [10**4, 10**6], ids=["in a file", "in memory"])
def test_wide_row_groups_are_decoded_in_bands(jobs, shrink, monkeypatch, reader_bytes):
    rng, base = np.random.default_rng(0), readings(1000)
    extra = {f"x{j}": rng.random(1000) for j in range(40)}
    nested = {"a": [{"b": i, "c": [i] * (i % 3)} for i in range(1000)], "a.b": np.arange(1000)}
    table = pa.table(nested | dict(zip(base.column_names, base.columns, strict=True)) | extra)
    monkeypatch.setattr(row_groups, "_BAND_BYTES", 10**5)
    shrink(reader_bytes=reader_bytes)
    assert_same(
        jobs.run([table, table[:70], table[:5]], [], block_rows=300).output[:1000], table, 0
    )


def test_a_wide_row_group_is_not_held_whole(jobs, shrink):
    rng = np.random.default_rng(0)
    folder = jobs.write({f"x{j}": rng.random(10_000) for j in range(400)})
    shrink(block_bytes=2**21, reader_bytes=2**22)
    source, before = opened(folder), pa.total_allocated_bytes()
    blocks = source.parts[0].read(tuple(source.types))
    assert max(pa.total_allocated_bytes() - before for _ in blocks) < 2**22


@pytest.mark.parametrize("memory", [500_000_000, 10**9, 64 * 10**9])
@pytest.mark.parametrize("columns", [1, 300, 1000, 100_000])
def test_a_wide_table_gets_longer_blocks_and_no_more_memory(memory, columns):
    usual = Budget.of(memory)
    wide = usual.for_width(columns)
    assert (wide.block_bytes > usual.block_bytes) == (columns > 256)
    assert wide.reader_bytes >= usual.reader_bytes / 2
    for copies, size in [(BLOCK_COPIES, "block_bytes"), (BUCKET_COPIES, "bucket_bytes")]:
        needs = [copies * getattr(each, size) + each.reader_bytes for each in (wide, usual)]
        assert needs[0] <= needs[1]


def test_a_file_that_changes_is_not_read(jobs):
    source = opened(folder := jobs.write({"x": [1, 2]}))
    pq.write_table(pa.table({"x": [1, 2, 3]}), folder / "part-0.parquet")
    with pytest.raises(dprep.Error, match="has changed"):
        next(source.parts[0].read(("x",)))


def test_too_many_columns_are_refused_unless_some_are_chosen(jobs, monkeypatch):
    monkeypatch.setattr(parquet, "MOST_COLUMNS", 3)
    with pytest.raises(dprep.Error, match=r"part-0\.parquet has 10 columns, and the limit is 3"):
        jobs.run(readings(), [])
    with pytest.raises(dprep.Error, match="the input has 4 columns"):
        jobs.run([{"a": [1], "b": [1]}, {"c": [1], "d": [1]}], [])
    chosen = Input(path=jobs.write(readings()), columns=["id"])
    assert list(chosen.open(Scratch(None))[0].types) == ["id"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        pytest.param("# a note\n" * 120_000, "1 MB at most", id="large"),
        pytest.param("input: " + "[" * 60 + "]" * 60, "50 levels", id="nested"),
        pytest.param("- " * 100_000, "nested too deeply", id="far too nested"),
        pytest.param("input: &a {path: [*a]}", "50 levels|input", id="an alias of itself"),
    ],
)
def test_job_files_past_a_limit_are_refused(tmp_path, text, message):
    (tmp_path / "job.yaml").write_text(text)
    with pytest.raises(dprep.JobError, match=message):
        read_job(tmp_path / "job.yaml")
