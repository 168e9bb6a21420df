"""What the tests share: a small dirty table, ways to cut a table, and ways to compare two."""

import json
from itertools import count
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import dprep
from dprep.data.signals import is_list

ROOT = Path(__file__).parent.parent
WEATHER = ROOT / "jobs/data/weather.parquet"
PENGUINS = ROOT / "jobs/data/penguins.parquet"


def readings(rows=240, seed=0):
    """The table that every step's `examples` run on. Sensors report in turn, every 10 minutes."""
    rng = np.random.default_rng(seed)

    def gaps(values, share=0.08):
        return pa.array(values, mask=rng.random(rows) < share)

    temp = rng.normal(15, 8, rows)
    wind = rng.gamma(2, 3, rows) + 0.2 * temp
    wind[rng.integers(rows)] = 250
    minutes = np.arange(rows) * np.timedelta64(10, "m")
    return pa.table(
        {
            "id": np.arange(rows),
            "time": (np.datetime64("2026-03-01") + minutes).astype("datetime64[us]"),
            "sensor": [f"s{i % 6}" for i in range(rows)],
            "city": gaps(rng.choice(["Lima", "Oslo", "Pune"], rows, p=[0.5, 0.3, 0.2])),
            "label": np.where(temp + rng.normal(0, 4, rows) > 18, "warm", "cool"),
            "temp": gaps(temp),
            "wind": gaps(wind),
            "humid": gaps((60 - temp + rng.normal(0, 5, rows)).astype(np.float32)),
            "visits": gaps(rng.poisson(4, rows)),
            "sunny": gaps(rng.random(rows) < 0.4),
        }
    )


def other_tables():
    """The job's `tables`, for `examples` to name."""
    return {
        "cities": pa.table({"name": ["Oslo", "Lima", "Kyiv"], "altitude": [23.0, 161.0, 179.0]}),
        "repairs": pa.table({"sensor": ["s1", "s9", "s4", "s1"], "cost": [20.0, 5.0, 8.0, 12.0]}),
        "later": readings(60, seed=2),
    }


def cuts(table):
    """The same rows as (files, block_rows): whole; uneven, with an empty file; in tiny blocks."""
    third, size = len(table) // 3, max(1, len(table) // 13)
    yield [table], None
    yield [table[:third], table[:0], table[third:]], max(1, len(table) // 4)
    yield [table[at : at + size] for at in range(0, len(table), size)] or [table], size


def read(path):
    """An output folder, or a result."""
    files = sorted(path.rglob("*.parquet")) if path.is_dir() else [path]
    return pa.concat_tables(pq.ParquetFile(file).read() for file in files)


class Run:
    """A finished job."""

    def __init__(self, folder):
        self.folder, self.results = folder, folder / "out.dprep"

    @property
    def output(self):
        return read(self.folder / "out")

    @property
    def record(self):
        return json.loads((self.results / "run.json").read_text())

    @property
    def pipeline(self):
        return dprep.load(self.results)

    def result(self, name):
        return read(self.results / f"{name}.parquet")


class Jobs:
    """Runs jobs in folders of their own. Tables may be Arrow, pandas, or dicts of lists."""

    def __init__(self, root):
        self.root, self.numbers = root, count()

    def write(self, *files):
        folder = self.root / f"job{next(self.numbers)}" / "in"
        folder.mkdir(parents=True)
        for number, file in enumerate(files):
            pq.write_table(pa.table(file), folder / f"part-{number}.parquet")
        return folder

    def run(self, files, steps, scheduler=None, **keys):
        source = self.write(*files) if isinstance(files, list) else self.write(files)
        job = {"input": source, "steps": steps, "output": source.parent / "out", **keys}
        dprep.run(job, scheduler=scheduler)
        return Run(source.parent)

    def on_cuts(self, table, steps, **keys):
        return [self.run(files, steps, block_rows=n, **keys) for files, n in cuts(pa.table(table))]

    def output(self, table, steps, result=None, rtol=1e-9, **keys):
        """The output or a named result, once it is seen to be the same on every cut."""
        runs = self.on_cuts(table, steps, **keys)
        first, *others = (run.result(result) if result else run.output for run in runs)
        for other in others:
            assert_same(other, first, rtol)
        return first


def floats(column):
    return np.array(column.to_pylist(), float)


def assert_same(got, want, rtol=1e-9, types=True):
    """The same columns and values. Floats may differ by rounding, relative to the column's size."""
    assert got.column_names == want.column_names
    for name in want.column_names:
        a, b = got[name], want[name]
        assert not types or a.type == b.type, name
        if rtol and pa.types.is_floating(b.type):
            tolerance = max(rtol, 1e-6) if b.type == pa.float32() else rtol
            size = np.abs(np.nan_to_num(floats(b), posinf=0, neginf=0)).max(initial=0)
            np.testing.assert_allclose(
                floats(a), floats(b), tolerance, tolerance * size, True, name
            )
        elif rtol and is_list(b.type) and pa.types.is_floating(b.type.value_type):
            assert_same(*(pa.table({name: c.combine_chunks().flatten()}) for c in (a, b)), rtol)
        else:
            assert a.to_pylist() == b.to_pylist(), name


def keyed(rows, seed=0):
    """Awkward keys, with gaps: integers that floats would round, NaN, -0.0, and one heavy word."""
    rng = np.random.default_rng(seed)

    def gaps(values):
        return pa.array(values, mask=rng.random(rows) < 0.1)

    words = np.where(rng.random(rows) < 0.5, "heavy", rng.choice(["", "a", "B", "é", "zz"], rows))
    return pa.table(
        {
            "id": np.arange(rows),
            "big": gaps(
                rng.choice([-1, 1], rows) * (2**62 + rng.integers(rows // 4 + 1, size=rows))
            ),
            "word": gaps(words),
            "real": gaps(rng.choice([np.nan, -0.0, 0.0, 1.5, -2.5, np.inf, -np.inf], rows)),
            "time": gaps(rng.integers(-3, 3, rows).astype("datetime64[ms]")),
            "x": gaps(1e6 + rng.normal(size=rows)),
            "n": gaps(rng.integers(-5, 5, rows).astype(np.int8)),
        }
    )


def after(parts, action):
    """A `progress` that acts once so many parts are done."""
    done = count(1)
    return lambda *_: lambda: action() if next(done) == parts else None
