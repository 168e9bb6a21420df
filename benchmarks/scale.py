"""Does memory stay bounded, and time in proportion? Prints a Markdown table for each question.

python benchmarks/scale.py [larger] [growth] [shapes] [workers] [graphs] [--scale 0.1]
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
from harness import DATA, HERE, table_folder

SPLIT = {"split": {"fractions": {"train": 0.8, "test": 0.2}, "by": "channel"}}
FILL = ["impute_median", "scale_zscore"]
FOUR = ["drop_duplicates", SPLIT, *FILL]


class Measured(NamedTuple):
    seconds: float
    peak: int
    """Of the largest process, in MB."""
    estimate: int
    restarts: int


def measure(source, steps, memory="1GB", workers=0, threads=None):
    """Run a job from the command line, and watch its processes."""
    with tempfile.TemporaryDirectory(dir=DATA) as work:
        job, seen = Path(work, "job.json"), set()
        paths = source if isinstance(source, list) else str(source)
        keys = {"input": paths, "steps": steps, "output": "out", "passthrough": ["id"]}
        job.write_text(json.dumps(keys | {"memory": memory}))
        environment = os.environ | ({"DASK_NUM_WORKERS": str(threads)} if threads else {})
        dprep = [sys.executable, "-m", "dprep"]
        plan = json.loads(subprocess.check_output([*dprep, "plan", "--json", job], env=environment))
        options = ["--workers", str(workers)] if workers else []
        os.sync()
        start = time.perf_counter()
        process = psutil.Popen([*dprep, "run", "--quiet", job, *options], env=environment)
        while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
            with suppress(psutil.Error):
                children = process.children() if workers else ()
                seen |= {each.pid for each in children if "spawn_main" in str(each.cmdline())}
            time.sleep(0.25 if workers else 0.02)
        seconds = time.perf_counter() - start
        if ended[1]:
            raise SystemExit(f"the job on {source} failed")
    return Measured(
        round(seconds, 1),
        round(ended[2].ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6),
        round(plan["memory"] / 1e6),
        len(seen) - workers,
    )


def table(*header):
    print("\n| " + " | ".join(header) + " |\n|" + "---|" * len(header))


def row(*cells):
    texts = (f"{cell:,}" if isinstance(cell, int | float) else cell for cell in cells)
    print("| " + " | ".join(texts) + " |", flush=True)


def larger(scale):
    """80 million rows decode to 10.6 GB."""
    table("four steps, --memory 1GB", "rows", "seconds", "peak MB", "estimate MB", "restarts")
    source = table_folder("repeats", rows := int(80e6 * scale))
    for name, workers in {"threads": 0, "2 workers": 2}.items():
        got = measure(source, FOUR, workers=workers)
        row(name, rows, got.seconds, got.peak, got.estimate, got.restarts)


def growth(scale):
    """The first 4 and 40 files of the same table."""
    table("four steps, files of 1M rows", "seconds", "times the first", "peak MB")
    files, first = sorted(map(str, table_folder("repeats", int(80e6 * scale)).iterdir())), None
    for count in (-(-len(files) // 20), -(-len(files) // 2)):
        got = measure(files[:count], FOUR)
        first = first or got.seconds
        row(count, got.seconds, round(got.seconds / first, 1), got.peak)


def shapes(scale):
    table("median fill and z-score, --memory 1GB", "rows", "seconds", "peak MB", "estimate MB")
    for title, name, rows in [
        ("files of 400 rows", "small_files", 4e6),
        ("2,000 columns", "very_wide", 1e5),
        ("one row group", "one_group", 32e6),
    ]:
        got = measure(table_folder(name, int(rows * scale)), FILL)
        row(title, int(rows * scale), got.seconds, got.peak, got.estimate)


def workers(scale):
    """Start-up, with each process's imports, is taken out by timing two files by themselves."""
    table("stratified split, median fill, z-score", "seconds", "after two files", "peak MB")
    files = sorted(map(str, table_folder("measurements", int(32e6 * scale)).iterdir()))
    for name, count in {"2 threads": 0, "1 worker": 1, "2 workers": 2}.items():
        few, got = (measure(some, FOUR[1:], "1GB", count, 2) for some in (files[:2], files))
        row(name, got.seconds, round(got.seconds - few.seconds, 1), got.peak)


def graphs(scale):
    table("simulated pass", "blocks", "tasks", "graphs MB", "driver MB", "driver seconds")
    for kind in ("plain", "scan", "exchange"):
        for blocks in (int(1e5 * scale), int(1e6 * scale)):
            command = [sys.executable, HERE / "simulated.py", kind, str(blocks)]
            row(kind, blocks, *json.loads(subprocess.check_output(command)))


if __name__ == "__main__":
    questions = {each.__name__: each for each in (larger, growth, shapes, workers, graphs)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(questions)}; default: all")
    parser.add_argument("--scale", type=float, default=1, help="times the usual number of rows")
    options = parser.parse_args()
    for name in options.names or questions:
        questions[name](options.scale)
