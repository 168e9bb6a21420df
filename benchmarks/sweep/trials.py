"""One operation through one interface, timed in a process that has already done it once."""

import functools
import gc
import logging
import os
import re
import tempfile
import time
import warnings
from pathlib import Path
from typing import ClassVar

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
from harness import DATA

import dprep
from dprep.engine.process import release_freed_memory
from dprep.registry import find, registered
from dprep.step import Analysis
from sweep import peers
from sweep.shapes import NUMBERS, TOUCHED, folder_of, other_tables

_IN_ARRAYS = [*NUMBERS, "id", "sensor", "city", "label"]
_FOR_ARRAYS = {
    **{name: {"columns": peers.C} for name in registered() if name.startswith("encode_")},
    "chi_square": {"columns": [*peers.C, "label"]},
    "bin_edges": {"columns": ["temp"], "edges": [0, 10, 20]},
    "generalize": {"columns": ["city"], "hierarchy": {"north": [1, 2], "south": [0, -1]}},
    "join": {"table": "cities", "keys": "city"},
    "derive": {"columns": {"chill": '"0" - 0.7 * "1"'}},
    "filter": {"where": '"1" < 100 AND "6" IN (0, 1)'},
    "check": {"rules": {"counted": '"3" >= 0'}},
    "union": {"table": "later"},
    "link_entities": {"block": ["sensor"], "compare": {"0": "numeric", "6": "exact"}},
    "impute_interpolate": {"along": "id", "by": "sensor"},
    "impute_mode": {"columns": ["city", "visits"]},
    "resample": {"along": "id", "every": 3, "by": "sensor"},
    "drop": {"columns": ["wind"]},
    "rename": {"names": {"0": "celsius"}},
    "cast": {"types": {"0": "float32"}},
}
"""In place of examples that need names or text."""
_AS_PEERS = {"scale_maxabs": {}, "drop_redundant": {"columns": NUMBERS, "threshold": 0.8}}
"""In place of examples that do more than their peers."""


class Trial:
    """`ours` and `peer` each do the whole job. Files are read and written, except by pandas."""

    peers = peers.ON_DASK

    def __init__(self, name, shape, rows, target):
        self.name, self.kind, self.target, self.passes = name, find(name), target, None
        self.source = folder_of(shape, rows)
        self.example = _AS_PEERS.get(name, self.kind.examples[0])
        self.writes = not issubclass(self.kind, Analysis)
        columns = pa.parquet.read_schema(min(self.source.iterdir())).names
        passthrough = [each for each in columns if each not in TOUCHED]
        self.roles = {"passthrough": passthrough, "target": "label", "tables": other_tables(shape)}

    def data(self):
        """Dask takes integers with gaps for plain ones, which its own functions then trip on."""
        return dd.read_parquet(self.source).astype({"visits": float})

    def ours(self):
        pipeline = dprep.Pipeline([self.kind(**self.example)], scratch=self.target, **self.roles)
        self.keep((pipeline.fit_transform if self.writes else pipeline.fit)(self.data()))

    def peer(self):
        self.keep(self.peers.get(self.name, lambda table: table.copy())(self.data()))

    def keep(self, result):
        if isinstance(result, dd.DataFrame):
            repeating = [each for each in ("sensor", "city", "label") if each in result.columns]
            result.to_parquet(self.target / "out", write_index=False, use_dictionary=repeating)


class Job(Trial):
    def ours(self):
        job = {"input": self.source, "steps": [{self.name: self.example}], **self.roles}
        job["output" if self.writes else "results"] = self.target / "out"
        self.passes = len(dprep.run(job)["passes"])


class Pandas(Trial):
    peers = peers.IN_MEMORY

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.frame = _frame(self.source)

    def data(self):
        return self.frame


class Array(Trial):
    """Text becomes codes. The peer gets the array as a frame, if it needs no text."""

    peers: ClassVar = {n: p for n, p in peers.ON_DASK.items() if n not in peers.NEED_TEXT}

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.array = _array(self.source)
        self.roles = _by_position({"passthrough": _IN_ARRAYS[4:], "target": "label"})
        cities = pa.table({"6": [0.0, 1.0, 2.0], "height": [154, 23, 560]})
        self.roles["tables"] = {"cities": cities, "later": self.array[:1000]}
        self.example = _by_position(_FOR_ARRAYS.get(self.name, self.example))

    def data(self):
        return self.array

    def peer(self):
        frame = dd.from_dask_array(self.array, _IN_ARRAYS)
        result = self.peers.get(self.name, lambda table: table.copy())(frame)
        self.keep(result.astype(float).values if isinstance(result, dd.DataFrame) else result)

    def keep(self, result):
        if hasattr(result, "numblocks"):
            result.map_blocks(lambda block: block[:1].copy()).compute()


@functools.lru_cache(2)
def _frame(source):
    return pd.read_parquet(source)


@functools.lru_cache(2)
def _array(source):
    frame = pd.read_parquet(source, columns=_IN_ARRAYS)
    codes = {each: frame[each].factorize()[0] for each in ("sensor", "city", "label")}
    return da.from_array(frame.assign(**codes).to_numpy(float), (1_000_000, -1))


INTERFACES = {"job": Job, "frame": Trial, "array": Array, "pandas": Pandas}


def started(workers):
    """The number of this process, once its imports and its cluster are up, which is not timed."""
    if workers:
        _client(workers).run(_settle)
    return os.getpid()


def measure(workers, interface, name, shape, rows, side):
    """Seconds, the most MB that a process grew by at its peak, and passes; or why there are none.

    It is the best of up to three runs, for as long as they add up to less than a second.
    """
    warnings.simplefilter("ignore")
    try:
        _once(workers, interface, name, shape, 1000, side)
        runs = []
        while len(runs) < 3 and sum(seconds for seconds, *_ in runs) < 1:
            runs.append(_once(workers, interface, name, shape, rows, side))
    except Exception as error:
        return f"{type(error).__name__}: {str(error)[:200]}"
    return min(runs)


def _once(workers, interface, name, shape, rows, side):
    def in_each_process(function):
        return np.array([function(), *(_client(workers).run(function).values() if workers else ())])

    with tempfile.TemporaryDirectory(dir=DATA) as target:
        trial = INTERFACES[interface](name, shape, rows, Path(target))
        before, start = in_each_process(_settle), time.perf_counter()
        getattr(trial, side)()
        seconds = time.perf_counter() - start
        return seconds, max(in_each_process(_peak) - before), trial.passes


def _settle():
    gc.collect()
    gc.freeze()
    release_freed_memory()
    pa.default_memory_pool().release_unused()
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts anew
    return _megabytes("VmRSS")


def _peak():
    return _megabytes("VmHWM")


def _megabytes(name):
    return int(re.search(rf"{name}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) // 1000


def _by_position(value):
    if isinstance(value, dict):
        return {key: _by_position(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(_by_position, value))
    return _IN_ARRAYS.index(value) if value in _IN_ARRAYS else value


@functools.cache
def _client(workers):
    """From now on, everything in this process runs there."""
    from distributed import Client

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    return Client(n_workers=workers, threads_per_worker=1, silence_logs=logging.CRITICAL, **options)
