"""Time every registered operation beside its peer, and print a Markdown table, worst first.

Run it from benchmarks/, on Linux: python -m sweep --help
"""

import argparse
import multiprocessing
import os
import re
import sys
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from itertools import product

import psutil

from dprep.registry import registered
from sweep.shapes import SHAPES, folder_of
from sweep.trials import INTERFACES, measure, started

MOST_ROWS = {"distances": 10_000, "neighbors": 20_000, "impute_knn": 20_000, "link_entities": 2000}
"""For operations whose work or result is quadratic in their example."""
MOST_ROWS |= {"bootstrap": 100_000, "wide": 100_000, "long_strings": 3_000_000}


class Timer:
    """One process for all trials, until a trial takes too long."""

    def __init__(self, seconds, workers):
        self.seconds, self.workers, self.pool = seconds, workers, None

    def __call__(self, *trial):
        self.pool = self.pool or ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        process = self.pool.submit(started, self.workers).result()
        try:
            return self.pool.submit(measure, self.workers, *trial).result(self.seconds)
        except (TimeoutError, BrokenProcessPool) as error:
            self.stop(process)
            return f"over {self.seconds:g} s" if isinstance(error, TimeoutError) else "it died"

    def stop(self, process):
        if psutil.pid_exists(process):
            for each in [
                *psutil.Process(process).children(recursive=True),
                psutil.Process(process),
            ]:
                each.kill()
        self.pool = None


def row(timer, interface, name, shape, rows, alone):
    rows = min(rows, MOST_ROWS.get(name, rows), MOST_ROWS.get(shape, rows))
    folder_of(shape, rows)
    ours = timer(interface, name, shape, rows, "ours")
    if isinstance(ours, str):
        return 0, [name, interface, shape, f"{rows:,}", ours]
    peer = "" if alone else timer(interface, name, shape, rows, "peer")
    cells = [name, interface, shape, f"{rows:,}", f"{ours[0]:.3f}", ours[1], ours[2] or ""]
    kind = "peer" if name in INTERFACES[interface].peers else "copy"
    if isinstance(peer, str):
        return 1 / ours[0] if alone else float("inf"), [*cells, kind * (not alone), peer]
    return peer[0] / ours[0], [*cells, kind, f"{peer[0]:.3f}", peer[1], f"{peer[0] / ours[0]:.2f}"]


def line(cells):
    return f"| {' | '.join(' '.join(str(cell).split()) for cell in cells)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="only operations whose name fits")
    parser.add_argument("--through", nargs="+", default=["job"], choices=INTERFACES)
    parser.add_argument("--shapes", nargs="+", default=["readings"], choices=SHAPES)
    parser.add_argument("--rows", nargs="+", default=[300_000], type=int)
    parser.add_argument("--workers", type=int, help="a local cluster, in place of threads")
    parser.add_argument("--alone", action="store_true", help="without the peers")
    parser.add_argument("--patience", type=float, default=120, help="for one trial, in seconds")
    options = parser.parse_args()
    names = [name for name in registered() if re.search(options.pattern, name)]
    timer, done = Timer(options.patience, options.workers), []
    for interface, shape, rows, name in product(
        options.through, options.shapes, options.rows, names
    ):
        done.append(row(timer, interface, name, shape, rows, options.alone))
        print(line(done[-1][1]), file=sys.stderr, flush=True)
    timer.stop(timer.pool.submit(os.getpid).result()) if timer.pool else None
    heads = (
        "Operation, Through, Shape, Rows, Seconds, MB, Passes, Beside, Seconds, MB, Times dprep's"
    )
    print(line(heads.split(", ")), line(["---"] * 11), sep="\n")
    print(*(line(cells) for _, cells in sorted(done, key=lambda each: each[0])), sep="\n")


if __name__ == "__main__":
    main()
