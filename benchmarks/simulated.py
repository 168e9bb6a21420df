"""What the driver pays for a pass over very many blocks.

The source, the graphs and the driver's own work are real. No task runs: each is given a result of
the size that it would have. Prints the tasks, the MB of graphs and of memory, and CPU seconds.
"""

import json
import pickle
import resource
import sys
import tempfile
import time
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from dprep.data.block import Block
from dprep.engine.exchange import Scattering
from dprep.engine.gather import Round, Scanning
from dprep.engine.graphs import reduce_parts
from dprep.engine.pieces import Cut
from dprep.engine.relay import Spans
from dprep.io.listing import list_files
from dprep.io.parquet import read_parquet
from dprep.io.scratch import Scratch, Shelf
from dprep.movement import Exchange, Scan
from dprep.summaries.counts import Counts

GROUPS = 100


class Weighing:
    """A runner that pickles a graph as a client would, and runs nothing."""

    tasks = size = 0
    reads = ("x0",)

    def run(self, graph, result, watched, tick):
        self.tasks += len(graph)
        self.size += len(pickle.dumps(graph, 5))

    def weigh(self, work, source, sides):
        reduce_parts(work, source, sides, self, lambda ticks: None)


def source_of(blocks, folder):
    """Files of 100 row groups, each of which is a block."""
    table = pa.table({f"x{j}": np.zeros(GROUPS) for j in range(15)})
    pq.write_table(table, f"{folder}/file.parquet", row_group_size=1)
    (file,) = list_files([folder], {})
    return read_parquet([replace(file) for _ in range(blocks // GROUPS)], block_rows=1)


def plain(runner, source, scratch):
    """The first pass is all that there is."""


def scan(runner, source, scratch):
    """Counts of 8 groups, as for a stratified split."""
    scanning, sides = Scanning(Scan(Counts(by=("key",))), scratch.put), {}
    block = Block.of(pa.table({"key": list("abcdefgh")}))
    (sent,) = map(pickle.dumps, scanning.of(block))
    scanning.finish([pickle.loads(sent) for _ in source.parts], sides)
    runner.weigh(runner, source, sides)


def exchange(runner, source, scratch):
    """Whole rows, of which two blocks fill a bucket, with a result that goes home."""
    blocks, sides = len(source.parts), {}

    def cut(spans):
        pieces = len(spans.starts)
        shelf = Shelf(scratch.folder / np.random.bytes(16).hex(), np.arange(pieces + 3))
        return Cut(shelf, np.ones(pieces, np.uint32))

    request = Exchange((), blocks // 2, print, print, "side")
    out, home = Spans.over(request.buckets), Spans.over(blocks, request.buckets)
    left = Scattering(request, scratch.put).finish([cut(out) for _ in range(blocks)], sides)
    while isinstance(left, Round):
        runner.weigh(*left.as_pass(in_memory=False))
        results = [
            [cut(each.spans)] if hasattr(each, "spans") else cut(home) for each in left.given
        ]
        left = left.finish(results, sides)
    runner.weigh(runner, source, sides)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, Scratch(None) as scratch:
        scratch.create()
        start = time.process_time()
        runner, source = Weighing(), source_of(int(sys.argv[2]), folder)
        runner.weigh(runner, source, {})
        globals()[sys.argv[1]](runner, source, scratch)
    peak = resource.getrusage(0).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    sizes = (round(size / 1e6) for size in (runner.size, peak))
    print(json.dumps([runner.tasks, *sizes, round(time.process_time() - start, 1)]))
