"""Untouched columns are copied as they are stored, and four readers must not notice."""

import datetime
import decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import assert_same, read, readings

import dprep
from dprep.io import carrying

SCALE = [{"scale_zscore": {"columns": ["temp"]}}]
ROWS = 600


@pytest.fixture(autouse=True)
def short_row_groups(monkeypatch):
    monkeypatch.setattr(carrying, "LEAST_ROWS", 1)


@pytest.fixture
def carried(monkeypatch):
    """The columns that runs have carried."""
    names = set()

    def spy(*arguments):
        names.update(found := carrying.carriable(*arguments))
        return found

    monkeypatch.setattr("dprep.runs.carriable", spy)
    return names


def varied():
    rng, day = np.random.default_rng(1), datetime.date(2026, 1, 1)
    gaps = rng.random(ROWS) < 0.2
    more = {
        "unsigned": pa.array(rng.choice(np.array([1, 2**63 + 5], "u8"), ROWS), mask=gaps),
        "tiny": pa.array(rng.integers(-3, 3, ROWS).astype("i1")),
        "day": pa.array([day + datetime.timedelta(i % 3) for i in range(ROWS)]),
        "zoned": pa.array(rng.integers(3, size=ROWS), pa.timestamp("ms", "Europe/Oslo")),
        "odd": rng.choice([np.nan, -0.0, 0.0, np.inf], ROWS),
        "none": pa.nulls(ROWS, pa.string()),
        "note": pa.array([f"é{i}" * (i % 7) for i in range(ROWS)], pa.large_string()),
        "level": pa.array(pd.Categorical(rng.choice(["b", "a"], ROWS), ["b", "c", "a"], True)),
        "price": pa.array([decimal.Decimal(i) / 4 for i in range(ROWS)]),
        "a.b": pa.array([{"x": i, "y": [7] * (i % 3)} for i in range(ROWS)]),
    }
    return pa.table(
        {**dict(zip((t := readings(ROWS)).column_names, t.columns, strict=True)), **more}
    )


def by_arrow(**options):
    return lambda table, path: pq.write_table(table, path, **options)


WRITERS = {
    "pyarrow": by_arrow(),
    "row groups": by_arrow(row_group_size=70, data_page_size=64, write_batch_size=16),
    "old pages": by_arrow(data_page_version="1.0", write_page_checksum=True),
    "indexed": by_arrow(write_page_index=True, bloom_filter_options={"city": True}),
    "no statistics": by_arrow(write_statistics=False, use_dictionary=False),
    "polars": lambda table, path: pl.DataFrame(table).write_parquet(path, compression="snappy"),
    "duckdb": lambda table, path: duckdb.from_arrow(table).write_parquet(str(path)),
}


def both_ways(folder, steps=SCALE, scheduler=None, **output):
    """The output of a job, and of the same with `block_rows`, which decodes every column."""
    for name, more in {"carried": {}, "decoded": {"block_rows": ROWS}}.items():
        job = {"input": folder, "steps": steps, "output": {"path": folder.parent / name, **output}}
        dprep.run(job | more, scheduler=scheduler)
        yield folder.parent / name


def stored(tmp_path, write=pq.write_table):
    (folder := tmp_path / "in").mkdir()
    write(varied()[:250], folder / "a.parquet")
    write(varied()[250:], folder / "b.parquet")
    return folder


@pytest.mark.parametrize("writer", WRITERS)
def test_every_reader_finds_what_decoding_would_give(tmp_path, carried, writer):
    folder = stored(tmp_path, WRITERS[writer])
    ours, plain = both_ways(folder)
    assert carried >= {"sensor", "city", "label", "sunny", "note"}
    assert carried.isdisjoint({"temp", "price", "a.b"})
    assert read(ours).schema.equals(read(plain).schema)
    assert_same(read(ours), read(plain))
    assert_same(read(ours).drop_columns("temp"), read(folder).drop_columns("temp"), types=False)
    assert_same(pl.read_parquet(ours).to_arrow(), pl.read_parquet(plain).to_arrow())
    query = "SELECT * FROM read_parquet(?) WHERE city >= 'Oslo' AND unsigned > 7 AND tiny < 0"
    found = (duckdb.sql(query, params=[f"{each}/*.parquet"]) for each in (ours, plain))
    assert_same(*(each.to_arrow_table() for each in found))
    pd.testing.assert_frame_equal(pd.read_parquet(ours), pd.read_parquet(plain))


def test_statistics_are_those_of_the_rows(tmp_path, carried):
    ours = next(both_ways(stored(tmp_path, by_arrow(row_group_size=200))))
    assert carried >= {"odd", "unsigned", "day", "zoned", "level", "none"}
    for file in map(pq.ParquetFile, ours.glob("*.parquet")):
        for number in range(file.num_row_groups):
            pq.write_table(file.read_row_group(number), again := tmp_path / "again.parquet")
            got, want = file.metadata.row_group(number), pq.read_metadata(again).row_group(0)
            for leaf in range(want.num_columns):
                assert (
                    got.column(leaf).statistics.to_dict() == want.column(leaf).statistics.to_dict()
                )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"coerce_timestamps": "ms"},
        {"version": "1.0"},
        {"use_deprecated_int96_timestamps": True},
    ],
)
def test_a_type_that_is_stored_as_another_keeps_its_values(tmp_path, carried, options):
    ticks = pa.array([0, 86_400_000, None] * 100)
    types = [pa.timestamp("s"), pa.timestamp("ns"), pa.date64(), pa.duration("s"), pa.uint32()]
    table = pa.table({"text": ticks.cast(pa.string())} | {str(t): ticks.cast(t) for t in types})
    file = tmp_path / "in.parquet"
    pq.write_table(table, file, allow_truncated_timestamps=True, **options)
    ours, plain = both_ways(file, [])
    assert "text" in carried
    assert read(ours).equals(read(plain))


@pytest.mark.parametrize("codec", ["zstd", "gzip", "brotli", "lz4", "none"])
def test_only_the_codec_asked_for_is_written(tmp_path, carried, codec):
    def write(table, path):
        pq.write_table(
            table, path, compression=dict.fromkeys(["city", "label"], codec) | {"sensor": "snappy"}
        )

    folder = stored(tmp_path, lambda table, path: write(table.select(range(2, 6)), path))
    ours, plain = both_ways(folder, compression=codec)
    assert carried == {"city", "label"}
    assert_same(read(ours), read(plain))
    group = pq.read_metadata(min(ours.glob("*.parquet"))).row_group(0)
    names = {group.column(leaf).compression for leaf in range(3)}
    assert names == {codec.upper().replace("NONE", "UNCOMPRESSED")}


def test_columns_may_be_renamed_moved_and_dropped(tmp_path, carried, cluster):
    steps = [{"rename": {"names": {"city": "label", "label": "city"}}}]
    steps += [{"select": {"columns": ["sunny", "label", "city"]}}]
    ours, plain = both_ways(stored(tmp_path), steps, cluster.scheduler_address)
    assert carried == {"sunny", "label", "city"}
    assert read(ours)["label"].to_pylist() == varied()["city"].to_pylist()
    assert_same(read(ours), read(plain))
    assert all(b"s5" not in file.read_bytes() for file in ours.iterdir())


def test_a_column_whose_type_drifts_or_that_a_file_lacks_is_decoded(jobs, carried, table):
    narrow = table.set_column(8, "visits", table["visits"].cast(pa.int8())).drop_columns("sunny")
    output = jobs.run([table, narrow], SCALE).output
    assert "city" in carried
    assert carried.isdisjoint({"visits", "sunny"})
    assert output["visits"].to_pylist() == 2 * table["visits"].to_pylist()


@pytest.mark.parametrize("step", [{"filter": {"where": "city = 'Oslo'"}}, {"sort": {"by": "wind"}}])
def test_nothing_is_carried_once_rows_move(jobs, carried, table, step):
    assert len(jobs.run(table, [step]).output)
    assert not carried


def test_nothing_is_carried_if_the_other_columns_could_not_wait(jobs, carried, table, shrink):
    shrink(block_bytes=1000)
    jobs.run(table, SCALE)
    assert not carried


def test_labels_keep_their_order_through_a_row_group_of_several_blocks(jobs, carried, shrink):
    shrink(block_bytes=2**15)
    steps = [{"bin_edges": {"columns": ["temp"], "edges": [5, 10, 20], "labels": True}}]
    steps += [{"derive": {"columns": {"city": "upper(city)"}}}]
    ours, plain = both_ways(jobs.write(readings(1500).sort_by("temp")), steps)
    assert "sensor" in carried
    assert pq.read_metadata(min(ours.glob("*.parquet"))).num_row_groups == 1
    pd.testing.assert_frame_equal(pd.read_parquet(ours), pd.read_parquet(plain))


def test_the_output_grows_by_less_than_a_twentieth(jobs, carried):
    ours, plain = both_ways(jobs.write(readings(30_000)), [])
    assert carried == {"sensor", "city", "label", "visits", "sunny"}
    job = {"input": ours.parent / "in", "steps": [], "output": plain, "block_rows": 30_000}
    dprep.run(job | {"overwrite": True})
    size, least = (sum(file.stat().st_size for file in each.iterdir()) for each in (ours, plain))
    assert size < 1.05 * least


def test_damage_in_a_carried_column_is_refused(jobs, carried, table):
    file = jobs.write(table) / "part-0.parquet"
    at = pq.read_metadata(file).row_group(0).column(3).data_page_offset
    file.write_bytes((data := file.read_bytes())[:at] + b"\xff" * 40 + data[at + 40 :])
    with pytest.raises(dprep.Error, match=r"cannot read .*part-0\.parquet"):
        dprep.run({"input": file, "steps": SCALE, "output": (output := file.parent.parent / "out")})
    assert "city" in carried
    assert not output.exists()
