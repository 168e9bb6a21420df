"""resample and segment, against pandas and NumPy."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support import WEATHER, read

import dprep


@pytest.fixture(autouse=True)
def many_buckets(shrink):
    shrink(bucket_bytes=8000)


def irregular(zone=None, rows=200):
    rng = np.random.default_rng(0)
    minutes = np.cumsum(rng.integers(0, 200, rows) * rng.choice([1, 20], rows, p=[0.97, 0.03]))
    time = pd.Timestamp("2026-02-27 13:07", tz=zone) + pd.to_timedelta(minutes, "min")
    x = np.where(rng.random(rows) < 0.2, np.nan, rng.normal(size=rows))
    return pd.DataFrame({"key": rng.choice(["b", "a", "c"], rows), "time": time, "x": x})


@pytest.mark.parametrize(
    ("statistic", "every", "zone"),
    [
        ("mean", "5h", None),
        ("sum", "1D", "America/New_York"),
        ("min", "6h", "Asia/Kolkata"),
        ("max", "7D", None),
        ("first", "7h", "America/New_York"),
        ("last", "2D", "UTC"),
    ],
)
def test_resampling_agrees_with_pandas(jobs, statistic, every, zone):
    frame = irregular(zone)
    grouped = frame.set_index("time").groupby("key")["x"].resample(every)
    want = grouped.agg(statistic).where(grouped.count() > 0).reset_index()
    step = dprep.Resample(along="time", every=every, by="key", statistic=statistic)
    pd.testing.assert_frame_equal(jobs.output(frame, [step]).to_pandas(), want, check_dtype=False)


def test_absent_hours_become_rows_and_the_others_keep_every_bit(shrink):
    shrink(bucket_bytes=2 * 10**6)
    weather = read(WEATHER).replace_schema_metadata()
    step = dprep.Resample(along="time_hour", every="1h", by="origin")
    got = dprep.Pipeline([step], block_rows=5000).fit_transform(weather)
    hours = weather.to_pandas().groupby("origin")["time_hour"].agg(np.ptp) // pd.Timedelta("1h")
    assert len(got) == (hours + 1).sum() > len(weather)
    assert got.filter(got["year"].is_valid()).equals(weather)


@pytest.mark.parametrize(
    ("t", "every"),
    [
        (pa.array([1, 3, 9], pa.int8()), 2),
        (pa.array([0.2, 0.3, 0.6]), 0.1),
        (pa.array([100.2, 100.3, 100.6], pa.float32()), 0.1),
        (pa.array([1.8e9 + 0.02, 1.8e9 + 0.03, 1.8e9 + 0.06]), 0.01),
        (pa.array([3, 10, 31], pa.int32()).view(pa.date32()), "1w"),
    ],
)
def test_numbers_and_dates_count_from_the_first(jobs, t, every):
    got = jobs.output({"t": t, "x": [1, 2, 3]}, [{"resample": {"along": "t", "every": every}}])
    assert got["x"].to_pylist() == [1, 2, None, None, 3]
    assert got["t"].type == t.type and got["t"][0] == t[0]


@pytest.mark.parametrize("remainder", ["pad", "drop"])
def test_segments_are_the_rows_of_each_series_reshaped(jobs, remainder):
    frame = irregular()
    got = jobs.output(frame, [dprep.Segment(size=8, by="key", remainder=remainder)]).to_pandas()
    assert got["key"].is_monotonic_increasing
    for key, rows in frame.groupby("key"):
        own, padded = got[got["key"] == key], np.append(rows["x"], [np.nan] * 7)
        count = (len(padded) if remainder == "pad" else len(rows)) // 8
        np.testing.assert_array_equal(np.stack(own["x"]), padded[: 8 * count].reshape(-1, 8))
        assert list(own["time"]) == list(rows["time"][::8][:count])
        assert list(own["segment"]) == list(range(count))


def test_no_segment_reaches_across_a_split(jobs):
    split = dprep.Split(fractions={"train": 0.6, "test": 0.4}, shuffle=False)
    got = jobs.output({"x": [1, 2, 3, 4, 5]}, [split, dprep.Segment(size=2)])
    assert got["x"].to_pylist() == [[4, 5], [1, 2], [3, None]]
    assert got["split"].to_pylist() == ["test", "train", "train"]


def test_new_data_may_lack_columns_that_are_only_carried():
    steps = [dprep.Resample(along="t", every=1), dprep.Segment(columns="x", size=3)]
    pipeline = dprep.Pipeline(steps).fit(pa.table({"t": [0], "x": [1.0], "note": ["a"]}))
    got = pipeline.transform(pa.table({"t": [5, 7], "x": [1.0, 2.0]}))
    assert got.to_pydict() == {"t": [5], "x": [[1.0, None, 2.0]], "segment": [0]}


@pytest.mark.parametrize(
    ("t", "options", "message"),
    [
        ([0, 1, 5], {"every": 2}, "several rows in the interval from 0.*statistic"),
        ([0, 5, 1], {"every": 1}, "decreases"),
        ([0, 1, 10**12], {"every": 1}, "3 rows would become 1,000,000,000,001.*stray"),
        ([0, 1, 2], {"every": 0.5}, "finer type"),
        ([0, 1, 2], {"every": 1, "columns": "x"}, "give both or neither"),
        (np.arange(3).astype("datetime64[s]"), {"every": 60}, "give every a unit"),
    ],
)
def test_refusals(jobs, t, options, message):
    for block_rows in (None, 1):
        with pytest.raises(dprep.Error, match=message):
            step = {"resample": {"along": "t", **options}}
            jobs.run({"t": t, "x": [1, 2, 3]}, [step], block_rows=block_rows)
