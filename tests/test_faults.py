"""Real processes, killed at seeded moments. `make faults` runs these at 20 moments each."""

import hashlib
import json
import os
import shutil
import signal
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from processes import Processes, eventually
from support import after, readings

import dprep
from dprep.errors import InterruptedRunError

MOMENTS = int(os.environ.get("DPREP_FAULT_MOMENTS", 1))
STEPS = [
    {"split": {"fractions": {"train": 0.8, "test": 0.2}, "by": "city"}},
    {"impute_median": {"by": "city"}},
    {"smooth_window": {"columns": ["temp"], "size": 5, "by": "sensor"}},
    {"drop_duplicates": {"columns": ["wind", "humid"]}},
    {"neighbors": {"columns": ["temp", "wind"], "k": 1}},
    {"sort": {"by": "humid"}},
    "scale_zscore",
]
"""Summaries, scans, exchanges that go home or make a table, pairs, and writing."""


class Site:
    """A job file with an old output in place, and the digests of what it holds before and after."""

    def __init__(self, folder):
        self.folder, self.job = folder, folder / "job.json"
        (folder / "in").mkdir()
        pq.write_table(readings(16_000), folder / "in/0.parquet", row_group_size=2000)
        job = {"input": "in", "output": "out", "passthrough": "id", "block_rows": 2000}
        self.job.write_text(json.dumps(job | {"steps": STEPS, "overwrite": True}))
        self.graphs = []
        dprep.run(self.job, progress=lambda *graph: self.graphs.append(graph) or (lambda: None))
        self.new = self.seen()
        self.reset()
        self.old = self.seen()

    def reset(self):
        job = {"input": self.folder / "in", "output": self.folder / "out", "overwrite": True}
        dprep.run(job | {"steps": []})

    def seen(self, *patterns):
        patterns = patterns or ("out/*", "out.dprep/pipeline.json", "out.dprep/*.parquet")
        files = [file for pattern in patterns for file in sorted(self.folder.glob(pattern))]
        return [(file.name, hashlib.sha256(file.read_bytes()).hexdigest()) for file in files]

    def moments(self, seed):
        """Counts of finished parts, in each graph by turns."""
        rng, ends = np.random.default_rng(seed), np.cumsum([parts for _, parts in self.graphs])
        turns = np.resize(rng.permutation(len(ends)), MOMENTS)
        return [int(ends[i] - rng.integers(self.graphs[i][1])) for i in turns]

    def assert_done(self):
        assert self.seen() == self.new
        assert sorted(os.listdir(self.folder)) == ["in", "job.json", "out", "out.dprep"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return Site(tmp_path_factory.mktemp("site"))


@pytest.fixture
def processes(tmp_path):
    with Processes(tmp_path) as running:
        yield running


def test_workers_killed(site, processes):
    from distributed import Client

    processes.scheduler()
    workers = [processes.worker(), processes.worker()]
    with Client(processes.address, set_as_default=False, timeout=60) as client:
        for moment in site.moments(seed=1):
            site.reset()
            eventually(lambda: set(client.run(os.getpid).values()) == {w.pid for w in workers})
            victim = workers.pop(0)
            dprep.run(site.job, scheduler=processes.address, progress=after(moment, victim.kill))
            assert victim.wait() == -signal.SIGKILL
            site.assert_done()
            workers.append(processes.worker())


def test_the_scheduler_killed(site, processes):
    for moment in site.moments(seed=2)[:3]:
        site.reset()
        scheduler, worker = processes.scheduler(), processes.worker()
        with pytest.raises(InterruptedRunError, match="scheduler was lost"):
            dprep.run(site.job, scheduler=processes.address, progress=after(moment, scheduler.kill))
        assert site.seen() == site.old
        dprep.run(site.job)
        site.assert_done()
        worker.kill()


CLIENT = """
import itertools, os, sys, threading, dprep
job, scheduler, moment, delay = sys.argv[1:]
done, kill = itertools.count(1), threading.Timer(float(delay), os.kill, [os.getpid(), 9])
tick = lambda: kill.start() if next(done) == int(moment) else None
dprep.run(job, scheduler=scheduler or None, progress=lambda *_: tick)
kill.join()
"""


def test_the_client_killed(site, processes):
    """On threads, and every other time on workers, which go on writing for a while."""
    if MOMENTS > 1:
        processes.scheduler(), processes.worker(), processes.worker()
    delays = np.random.default_rng(3).uniform(0, 0.03, MOMENTS)
    for turn, (moment, delay) in enumerate(zip(site.moments(seed=3), delays, strict=True)):
        site.reset()
        arguments = [site.job, processes.address if turn % 2 else "", str(moment), str(delay)]
        client = processes.start([sys.executable, "-c", CLIENT, *arguments])
        assert client.wait() == -signal.SIGKILL, processes.printed()
        seen = site.seen("out/*")
        assert seen in (site.old[:-1], site.new[:-2])
        dprep.run(site.job)
        site.assert_done()


@pytest.mark.skipif("DPREP_SMALL_DISK" not in os.environ, reason="it needs a small file system")
def test_the_disk_full():
    """DPREP_SMALL_DISK names an empty folder on a file system of its own, of about 16 MB."""
    root = Path(os.environ["DPREP_SMALL_DISK"])
    (root / "site").mkdir()
    site, filler, failures = Site(root / "site"), root / "filler", 0
    for free in np.geomspace(4096, 8e6, MOMENTS):
        site.reset()
        filler.write_bytes(bytes(max(shutil.disk_usage(root).free - int(free), 0)))
        try:
            dprep.run(site.job)
        except dprep.Error as error:
            assert "No space left on device. Nothing was replaced." in str(error)
            assert site.seen() == site.old
            assert len(os.listdir(site.folder)) == 4
            failures += 1
        filler.unlink()
        dprep.run(site.job)
        site.assert_done()
    shutil.rmtree(site.folder)
    assert failures > MOMENTS // 2
