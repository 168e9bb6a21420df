"""What a benchmark is, and how one contender is timed. Imports nothing heavy."""

import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).parent
DATA = Path(os.environ.get("DPREP_BENCH_DATA", HERE / "data"))


class Benchmark:
    """One job on one table, done by dprep and by its peers.

    `dprep` is a list of steps, run from the command line. Every other public attribute is a
    contender too: another list of steps, or a `function(source, target)` that imports what it
    needs, reads the folder `source` and writes into the folder `target`.
    """

    table = "measurements"
    rows = 32_000_000
    others = ()
    """The names and rows of other tables that the job reads, at any scale."""
    writes_output = True
    also_warm = False
    """Also time each function in a process that has already called it on a small table."""

    @classmethod
    def contenders(cls):
        return [name for name in vars(cls) if name[0] != "_" and name not in vars(Benchmark)]


def table_folder(name, rows):
    """Made in another process, so that this one stays small."""
    path = DATA / f"{name}-{rows}"
    if not path.exists():
        subprocess.run([sys.executable, HERE / "tables.py", name, str(rows), path], check=True)
    return path


def measure(benchmark, contender, source, warm=False):
    """The seconds and the peak memory in MB of a whole process, or of a warm call in one.

    One that fails takes for ever.
    """
    work = Path(tempfile.mkdtemp(dir=DATA))
    entry = getattr(benchmark, contender)
    if callable(entry):
        (work / "out").mkdir()
        call = f"{benchmark.__name__}.{contender}({{!r}}, {str(work / 'out')!r})".format
        lines = [f"from {benchmark.__module__} import {benchmark.__name__}", call(str(source))]
        if warm:
            small = call(str(table_folder(benchmark.table, 1000)))
            lines[1:1] = [small, "import time", "start = time.perf_counter()"]
            lines += [f"print(time.perf_counter() - start, file=open({str(work / 'warm')!r}, 'w'))"]
        arguments = ["-c", "\n".join(lines)]
    else:
        job = {"input": str(source), "steps": entry}
        job["output" if benchmark.writes_output else "results"] = str(work / "out")
        (work / "job.json").write_text(json.dumps(job))
        arguments = ["-m", "dprep", "run", "--quiet", str(work / "job.json")]
    try:
        folders = [source, *(table_folder(*other) for other in benchmark.others)]
        for file in [file for folder in folders for file in folder.iterdir()]:  # into the cache
            with file.open("rb", 0) as stream:
                while stream.read(2**22):
                    pass
        os.sync()  # so that no contender pays for another's writing
        start = time.perf_counter()
        process = subprocess.Popen([sys.executable, *arguments], cwd=HERE)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if warm and not status:
            seconds = float((work / "warm").read_text())
    finally:
        shutil.rmtree(work)
    return math.inf if status else seconds, usage.ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    ) / 1e6
