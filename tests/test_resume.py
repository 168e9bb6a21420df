"""A run that is interrupted loses nothing, and the next one goes on from there."""

import json
import os
import shutil
import subprocess
import sys
import threading
import time
from itertools import count

import dask
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import ROOT, after, read

import dprep
from dprep.errors import Terminated
from dprep.io import lock
from dprep.io.storage import Location

STEPS = [
    {"split": {"fractions": {"train": 0.8, "test": 0.2}, "by": "city"}},
    {"impute_em": {"columns": ["temp", "wind"]}},
    {"smooth_window": {"columns": ["temp"], "size": 5, "by": "sensor"}},
    {"drop_duplicates": {"columns": ["visits", "city", "label", "sunny"]}},
    {"correlation": {"method": "spearman"}},
    {"distances": {"columns": ["temp", "wind"], "max_distance": 2}},
    "scale_robust",
]


@pytest.fixture
def job(jobs, table):
    source = jobs.write(*(table[at : at + 60] for at in range(0, 240, 60)))
    with dask.config.set(num_workers=1):
        yield {"input": source, "steps": STEPS, "output": source.parent / "out", "block_rows": 60}


def terminate():
    raise Terminated


def interrupt(job, parts):
    with pytest.raises(Terminated):
        dprep.run(job, progress=after(parts, terminate))


def written(job):
    folder = job["output"].parent
    assert sorted(os.listdir(folder)) == ["in", "out", "out.dprep"]
    files = [*folder.glob("out/*"), *folder.glob("out.dprep/*.parquet")]
    return {file: file.read_bytes() for file in [*files, folder / "out.dprep/pipeline.json"]}


def resumed(record):
    return sum(each.get("parts_resumed", 0) for each in record["passes"])


def test_a_resumed_run_skips_what_was_done_and_writes_the_same_bits(job):
    ticks = count()
    whole = dprep.run(job, progress=lambda *_: lambda: next(ticks))
    want, parts, job = written(job), next(ticks), job | {"overwrite": True}
    skipped = []
    for stop in range(2, parts + 1, parts // 7):
        interrupt(job, stop)
        record = dprep.run(job)
        assert written(job) == want
        assert [s["rows_out"] for s in record["steps"]] == [s["rows_out"] for s in whole["steps"]]
        skipped.append(resumed(record))
    assert resumed(whole) == 0
    assert skipped == sorted(set(skipped))
    assert skipped[0] >= 2


def test_blocks_that_were_written_are_not_read_again(job, monkeypatch):
    interrupt(job := job | {"steps": []}, 3)
    opened, opener = [], pq.ParquetWriter
    monkeypatch.setattr(pq, "ParquetWriter", lambda *a, **k: opened.append(a) or opener(*a, **k))
    record = dprep.run(job)
    assert resumed(record) >= 3
    assert len(opened) == 4 - resumed(record)
    assert read(job["output"])["id"].to_pylist() == list(range(240))


@pytest.mark.parametrize("change", ["input", "step", "blocks", "scratch"])
def test_nothing_is_resumed_after_a_change(job, change, tmp_path, table):
    job |= {"steps": ["scale_zscore"], "scratch": tmp_path / "scratch"}
    interrupt(job, 6)
    if change == "input":
        pq.write_table(table[:60].take(list(range(59, -1, -1))), job["input"] / "part-0.parquet")
    job |= {
        "step": {"steps": [{"scale_zscore": {"ddof": 1}}]},
        "blocks": {"block_rows": 70},
        "scratch": {"scratch": tmp_path / "other"},
    }.get(change, {})
    assert resumed(dprep.run(job)) == 0
    assert written(job)
    assert os.listdir(tmp_path / "scratch") == []


def test_a_mistake_in_the_job_does_not_cost_the_work_done(job):
    interrupt(job, 10)
    with pytest.raises(dprep.JobError):
        dprep.run(job | {"steps": [{"scale_zscore": {"columns": ["tmep"]}}]})
    assert resumed(dprep.run(job)) >= 10


def test_files_from_before_a_reboot_are_not_trusted(job, monkeypatch):
    interrupt(job, 10)
    monkeypatch.setattr("psutil.boot_time", lambda: time.time() + 1)
    assert resumed(dprep.run(job)) == 0


@pytest.mark.parametrize("parts", [1, 6])
@pytest.mark.parametrize("change", ["rewritten", "added", "removed"])
def test_input_that_changes_during_a_run(job, table, change, parts):
    def act():
        file = job["input"] / f"part-{9 if change == 'added' else 3}.parquet"
        file.unlink() if change == "removed" else pq.write_table(table[:60], file)

    with pytest.raises(dprep.Error, match=r"the input changed during the run: .*part-[39]"):
        dprep.run(job | {"steps": ["scale_zscore"]}, progress=after(parts, act))
    assert os.listdir(job["output"].parent) == ["in"]


@pytest.mark.parametrize("shared", ["output", "results"])
def test_two_runs_cannot_write_one_folder(job, shared, tmp_path):
    job |= {"steps": [], "results": job["output"].with_name("out.dprep")}
    rival = job | {"output": tmp_path / "o", "results": tmp_path / "r", shared: job[shared]}

    def second():
        with pytest.raises(dprep.Error, match=f"another run is writing {job[shared]} "):
            dprep.run(rival)

    dprep.run(job, progress=after(2, second))
    assert len(written(job)) == 6
    assert len(os.listdir(tmp_path)) == 1


def test_a_run_may_wait_for_another(job, monkeypatch):
    monkeypatch.setattr(lock, "BEAT_SECONDS", 0.05)
    later = job | {"steps": [{"sample": {"n": 7}}], "overwrite": True}
    waiting = threading.Thread(target=dprep.run, args=[later], kwargs={"wait": True})
    dprep.run(job | {"steps": []}, progress=after(1, waiting.start))
    waiting.join()
    assert len(read(job["output"])) == 7


def test_a_run_on_another_machine_is_alive_while_its_heart_beats(tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "BEAT_SECONDS", 0.1)
    folder, locks = Location.of(tmp_path), []
    for name in "ab":
        monkeypatch.setattr(lock, "machine", lambda name=name: name)
        locks.append(lock.Lock(folder, folder))
    locks[0].acquire(wait=False)
    with pytest.raises(dprep.Error, match="on a"):
        locks[1].acquire(wait=False)
    locks[0]._released.set()
    locks[1].acquire(wait=False)
    assert [each.is_held() for each in locks] == [False, True]
    for each in locks:
        each.release()
    assert os.listdir(tmp_path) == []


def test_a_run_that_was_taken_for_dead_commits_nothing(job):
    def take_over():
        (job["output"].with_name(".out.dprep-work") / "lock-1").write_text('{"run": "other"}')

    with pytest.raises(dprep.Error, match="another took"):
        dprep.run(job | {"steps": []}, progress=after(2, take_over))
    assert not job["output"].exists()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks")
@pytest.mark.parametrize(("overwrite", "swaps"), [("partitions", True), (True, False)])
def test_a_kill_before_any_change_to_the_disk(jobs, overwrite, swaps):
    root = jobs.write({"day": [1, 2], "x": [1.0, 3.0]}).parent
    output = {"path": str(root / "out"), "partition_by": "day"}
    job = {"input": str(root / "in"), "output": output, "overwrite": overwrite, "report": False}
    dprep.run(job | {"steps": []})
    pq.write_table(pa.table({"day": [2, 3], "x": [5.0, 9.0]}), root / "in/part-0.parquet")
    job["steps"] = [{"scale_center": {"columns": ["x"]}}]
    command = [sys.executable, ROOT / "tests/crashing.py", root, json.dumps(job), str(swaps)]
    lines = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()
    outcomes = list(map(json.loads, lines))
    assert len(outcomes) > 20
    assert all(each[2:] == [True, ["in", "out", "out.dprep"]] for each in outcomes)
    allowed = {("old", "old"), ("old", "none"), ("new", "none"), ("new", "new")}
    # Where folders cannot change places in one step, there is an instant with neither.
    assert {tuple(each[:2]) for each in outcomes} == allowed | ({("none", "none")}, set())[swaps]


def test_unfinished_output_is_refused(job, tmp_path):
    output = {"path": job["output"], "partition_by": "label"}
    dprep.run(job | {"steps": [], "output": output})
    copy = {"steps": [], "output": tmp_path / "copy", "overwrite": True}
    paths = [job["output"], job["output"] / "label=warm", job["output"] / "*/*.parquet"]
    for path in paths:
        dprep.run(copy | {"input": path})
    (job["output"] / "_SUCCESS").unlink()
    for path in paths:
        with pytest.raises(dprep.Error, match="unfinished output of dprep"):
            dprep.run(copy | {"input": path})
    one = shutil.copy(next(job["output"].glob("*/*.parquet")), tmp_path)
    assert dprep.run(copy | {"input": one})["output"]["rows"]


def test_a_folder_is_listed_while_a_heartbeat_is_rewritten_in_it(tmp_path, monkeypatch):
    (tmp_path / "state.json").write_text("{}")
    monkeypatch.setattr(
        type(tmp_path), "rglob", lambda *_: [tmp_path / ".gone", *tmp_path.iterdir()]
    )
    assert Location.of(tmp_path).files() == {"state.json": 2}
