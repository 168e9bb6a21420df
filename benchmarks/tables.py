"""The tables that the benchmarks read: seeded, made once, written with pyarrow's defaults."""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from people import people as people

FILE_ROWS = 1_000_000


def measurements(rng, start, rows, width=12):
    """An id, correlated float columns with 5% missing, and text columns of 200 and 8 levels."""
    shared = rng.normal(size=rows)
    columns = {"id": np.arange(start, start + rows)}
    for j in range(width):
        values = 10 * j + (j + 1) * (0.6 * shared + 0.8 * rng.normal(size=rows))
        columns[f"x{j}"] = pa.array(values, mask=rng.random(rows) < 0.05)
    for name, levels in {"store": 200, "channel": 8}.items():
        names = pa.array([f"{name}-{level:03}" for level in range(levels)])
        columns[name] = names.take(rng.integers(levels, size=rows))
    return pa.table(columns)


def wide(rng, start, rows):
    """The same with 100 float columns, so that nearly every row has its own gaps."""
    return measurements(rng, start, rows, width=100)


def customers(rng, start, rows):
    """The same with a key of 100,000 levels in random order."""
    table = measurements(rng, start, rows)
    return table.append_column("customer", pa.array(rng.integers(100_000, size=rows)))


def orders(rng, start, rows):
    """The same with 1M customers, 8.4M products and 7 weekdays, all in random order.

    Of 32M rows, a quarter repeat the customer, channel and weekday of an earlier one.
    """
    table = measurements(rng, start, rows)
    for name, levels in {"customer": 1_000_000, "product": 8_400_000, "weekday": 7}.items():
        table = table.append_column(name, pa.array(rng.integers(levels, size=rows)))
    return table


def products(rng, start, rows):
    """Distinct keys for `orders`, in no order, with two floats and a text column of 50 levels."""
    keys = np.arange(start, start + rows) * 2_654_435_761 % 8_400_000
    brands = pa.array([f"brand-{level:02}" for level in range(50)])
    numbers = {name: rng.gamma(2, 10, rows) for name in ("price", "weight")}
    return pa.table({"product": keys, **numbers, "brand": brands.take(rng.integers(50, size=rows))})


def points(rng, start, rows):
    """32 complete float columns."""
    return pa.table({f"x{j}": rng.normal(size=rows) for j in range(32)})


def blobs(rng, start, rows):
    """32 complete float columns, in 10 clusters of unequal sizes that overlap a little."""
    centres = np.random.default_rng(10**6).normal(size=(32, 10))
    cluster = rng.choice(10, rows, p=np.arange(1, 11) / 55)
    return pa.table({f"x{j}": centres[j, cluster] + rng.normal(size=rows) for j in range(32)})


def signals(rng, start, rows):
    """An id, and a random walk in 256 float columns."""
    walks = rng.normal(size=(256, rows)).cumsum(axis=0)
    columns = {f"x{j}": values for j, values in enumerate(walks)}
    return pa.table({"id": np.arange(start, start + rows), **columns})


def signal_lists(rng, start, rows):
    """The same walks as one column of lists."""
    walks = rng.normal(size=(256, rows)).cumsum(axis=0).T.ravel()
    lists = pa.FixedSizeListArray.from_arrays(walks, 256)
    return pa.table({"id": np.arange(start, start + rows), "x": lists})


signals.file_rows = signal_lists.file_rows = 62_500  # 128 MB, as Dask and Spark would write


def graded(rng, start, rows):
    """`measurements` with a label of three classes, about which every float column tells."""
    table = measurements(rng, start, rows)
    scores = [(table[f"x{j}"].to_numpy() - 10 * j) / (j + 1) for j in range(12)]
    score = np.nanmean(scores, axis=0) + 0.5 * rng.normal(size=rows)
    grades = pa.array(["low", "middle", "high"]).take(np.searchsorted([-0.3, 0.6], score))
    return table.append_column("grade", grades)


def bits(rng, start, rows):
    """256 boolean columns, a third of them true."""
    return pa.table({f"x{j}": rng.random(rows) < 1 / 3 for j in range(256)})


def repeats(rng, start, rows):
    """`measurements` in which one row in 50 repeats another. A row decodes to 132 bytes."""
    picks = np.where(rng.random(rows) < 0.02, rng.integers(rows, size=rows), np.arange(rows))
    return measurements(rng, start, rows).take(picks)


def small_files(rng, start, rows):
    """`measurements`, 400 rows to a file."""
    return measurements(rng, start, rows)


def very_wide(rng, start, rows):
    """`measurements` with 2,000 columns in all."""
    return measurements(rng, start, rows, width=1997)


def one_group(rng, start, rows):
    """`measurements` as a single row group."""
    pieces = range(0, rows, FILE_ROWS)
    return pa.concat_tables(measurements(rng, at, min(FILE_ROWS, rows - at)) for at in pieces)


small_files.file_rows, very_wide.file_rows = 400, 50_000
one_group.file_rows = one_group.group_rows = 2**26


def write(make, rows, path):
    """One file for each million rows, unless the table is very wide."""
    size = getattr(make, "file_rows", FILE_ROWS)
    unfinished = path.with_suffix(".unfinished")
    unfinished.mkdir(parents=True, exist_ok=True)
    for number, start in enumerate(range(0, rows, size)):
        table = make(np.random.default_rng(number), start, min(size, rows - start))
        file = unfinished / f"part-{number:04}.parquet"
        pq.write_table(table, file, getattr(make, "group_rows", None))
    unfinished.rename(path)


if __name__ == "__main__":
    write(globals()[sys.argv[1]], int(sys.argv[2]), Path(sys.argv[3]))
