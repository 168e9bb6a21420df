"""Steps that read rows in order, against pandas and SciPy, by each way that a series can travel."""

import shutil
from datetime import timedelta

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.interpolate import BarycentricInterpolator, make_interp_spline
from scipy.stats import median_abs_deviation
from support import ROOT, assert_same, floats, read

import dprep
from dprep.families import series
from dprep.summaries import edges


def sensors(rows=300, seed=0):
    """Interleaved series of very different lengths, with uneven times, ties and long gaps."""
    rng = np.random.default_rng(seed)
    key = rng.choice(["a", "b", "c", "d", None], rows, p=[0.6, 0.2, 0.1, 0.02, 0.08])
    key[:3], key[-1] = "early", "late"
    x, y = rng.standard_t(2, rows), rng.integers(6, size=rows).astype(float)
    x[rng.random(rows) < 0.2] = np.nan
    y[:5] = y[rows // 3 : rows // 2] = y[-4:] = np.nan
    minutes = np.cumsum(rng.integers(1, 30, rows))
    time = pd.Timestamp("2026-03-01") + pd.to_timedelta(minutes, "min")
    return pd.DataFrame({"key": key, "time": time, "x": x, "y": y})


def each_series(frame, function):
    """The oracle: `function` of each column of each series, indexed by time."""
    result = frame[["x", "y"]].copy()
    for _, rows in frame.groupby("key", dropna=False):
        for name in result:
            result.loc[rows.index, name] = np.asarray(function(rows.set_index("time")[name]), float)
    return result


@pytest.fixture(params=["scan", "exchange", "both"])
def travel(request, monkeypatch, shrink):
    """Small tables are always scanned, unless the limits are as small."""
    if request.param != "scan":
        monkeypatch.setattr(series, "CHEAP_EDGES", 0)
        shrink(bucket_bytes=72 * (100 if request.param == "both" else 200))


def check(step, oracle, frame=None, block_rows=23):
    frame = sensors() if frame is None else frame
    got = dprep.Pipeline([step], block_rows=block_rows).fit_transform(frame)
    np.testing.assert_allclose(got[["x", "y"]], each_series(frame, oracle), 1e-9, 1e-9)


def values(jobs, x, step, **columns):
    return jobs.output({"x": x, **columns}, [step])["x"].to_pylist()


@pytest.mark.parametrize("statistic", ["mean", "median"])
@pytest.mark.parametrize(
    ("size", "center"), [(4, True), (41, False), ("90min", True), ("9h", False)]
)
def test_windows_are_those_of_pandas(travel, statistic, size, center):
    def oracle(x):
        return x.rolling(size, min_periods=1, center=center).agg(statistic).where(x.notna())

    options = {"statistic": statistic, "center": center, "edges": "shrink"}
    check(dprep.SmoothWindow(size=size, along="time", by="key", **options), oracle)


@pytest.mark.parametrize("size", [*range(1, 18), 32, 100, 1500, 1501, 2002])
def test_every_way_to_take_a_median_and_its_deviation(size):
    rng = np.random.default_rng(size)
    x = rng.integers(-20, 20, 2100) * rng.choice([1, 0.37, 9], 2100)
    x[rng.random(len(x)) < 0.1], x[rng.integers(len(x), size=8)] = np.nan, [-np.inf, np.inf] * 4
    rows = np.flatnonzero(~np.isnan(x))[:: 1 + size // 200]
    padded = np.pad(x, (size // 2, (size - 1) // 2), constant_values=np.nan)
    windows = np.lib.stride_tricks.sliding_window_view(padded, size)[rows]
    with np.errstate(invalid="ignore"):
        median = np.nanmedian(windows, axis=1)
        finite = np.isfinite(median)
        reach = 1.482602218505602 * np.nanmedian(abs(windows[finite].T - median[finite]), axis=0)
    steps = [
        dprep.SmoothWindow(size=size, statistic="median", edges="shrink", suffix="_median"),
        dprep.OutliersWindow(columns="x", size=size, threshold=1, action="clip"),
    ]
    got = dprep.Pipeline(steps, block_rows=800).fit_transform(pd.DataFrame({"x": x})).iloc[rows]
    np.testing.assert_allclose(got["x_median"], median, 1e-12, 1e-12)
    own, median = x[rows][finite], median[finite]
    want = np.where(reach > 0, np.clip(own, median - reach, median + reach), own)
    np.testing.assert_allclose(got["x"][finite], want, 1e-12, 1e-12)


def test_the_textbook_window_and_its_edges(jobs):
    x, median = [1, 3, 1, 4, 25, 3, 6], {"size": 3, "statistic": "median"}
    assert values(jobs, x, {"smooth_window": median}) == [1, 1, 3, 4, 4, 6, 6]
    blank = {"smooth_window": {"size": 3, "edges": "blank"}}
    assert values(jobs, x, blank) == [None, 5 / 3, 8 / 3, 10, 32 / 3, 34 / 3, None]


def test_a_duration_is_at_an_edge_until_the_series_covers_it(jobs):
    days = pa.array([0, 1, 2, 5, 6, 6], pa.int32()).view(pa.date32())
    step = dprep.SmoothWindow(size=timedelta(days=3), along="day", center=False, edges="blank")
    assert values(jobs, [1, 2, 3, 4, 6, 8], step, day=days) == [None, None, 2, 4, 5, 6]


@pytest.mark.parametrize("spike", [3e17, np.inf])
def test_a_spike_leaves_no_trace(spike):
    x = np.arange(50.0)
    x[7] = spike
    got = dprep.Pipeline([dprep.SmoothWindow(size=5)]).fit_transform({"x": x})["x"]
    assert list(got[10:]) == list(range(10, 50))


@pytest.mark.parametrize("alpha", [0.02, 0.6, 1])
def test_exponential_smoothing_is_that_of_pandas(travel, alpha):
    def oracle(x):
        return x.ewm(alpha=alpha, adjust=False, ignore_na=True).mean().where(x.notna())

    check(dprep.SmoothExponential(alpha=alpha, by="key"), oracle)


def test_hampel_agrees_with_scipy(travel):
    def oracle(x):
        windows = x.rolling(7, min_periods=1, center=True)
        spread = windows.apply(lambda w: median_abs_deviation(w[w == w], scale="normal"), raw=True)
        return x.mask(((x - windows.median()).abs() > 3 * spread) & (spread > 0))

    check(dprep.OutliersWindow(by="key", action="blank"), oracle, sensors(200))


def test_hampel_drops_rows_and_says_where_it_cannot_judge(jobs):
    table = {"x": [1, 2, 90, 3, 4, 5, 5, 5, 5, 70, 5, 5]}
    run = jobs.run(table, [{"outliers_window": {"size": 5, "action": "drop"}}], block_rows=2)
    assert run.output["x"].to_pylist() == [1, 2, 3, 4, 5, 5, 5, 5, 70, 5, 5]
    counts = run.record["steps"][0]["counts"]
    assert counts == {"outliers": 1, "values_whose_window_has_no_spread": 7}


def through_points(curve):
    def oracle(x):
        t, known = (x.index - x.index[0]).total_seconds().to_numpy(), x.notna().to_numpy()
        result = x.to_numpy().copy()
        for i in np.flatnonzero(~known):
            if known[:i].any() and known[i:].any():
                result[i] = curve(t[known], x.to_numpy()[known], t[i])
        return result

    return oracle


def polynomial(degree):
    def curve(t, y, at):
        first = max(0, min(np.searchsorted(t, at) - (degree + 2) // 2, len(t) - degree - 1))
        return BarycentricInterpolator(*(each[first : first + degree + 1] for each in (t, y)))(at)

    return through_points(curve)


def spline(degree):
    return through_points(lambda t, y, at: make_interp_spline(t, y, min(degree, len(t) - 1))(at))


@pytest.mark.parametrize(
    ("options", "oracle"),
    [
        ({"along": None}, lambda x: x.interpolate(limit_area="inside")),
        ({}, lambda x: x.interpolate("time", limit_area="inside")),
        ({"method": "forward"}, pd.Series.ffill),
        ({"method": "backward"}, pd.Series.bfill),
        *(({"method": "polynomial", "degree": n}, polynomial(n)) for n in (2, 3)),
        *(({"method": "spline", "degree": n}, spline(n)) for n in (2, 3)),
    ],
)
def test_interpolation_agrees_with_pandas_and_scipy(travel, options, oracle):
    check(dprep.ImputeInterpolate(**{"along": "time", "by": "key", **options}), oracle)


@pytest.mark.parametrize("degree", [1, 3, 5, 7])
def test_a_spline_from_nearby_points_is_the_spline_of_the_whole_series(degree):
    frame = sensors(900).assign(key="a", y=1.0)
    step = dprep.ImputeInterpolate(method="spline", degree=degree, along="time")
    check(step, spline(degree), frame, block_rows=100)


@pytest.mark.parametrize(
    ("options", "want"),
    [
        ({"max_gap": 2}, [None, 0, 1, 2, 3, None, None, None, 7, 8, 9, None, None, None]),
        ({"max_gap": "2s"}, [None, 0, None, None, 3, None, None, None, 7, 8, 9, None, None, None]),
        (
            {"max_gap": 2, "method": "forward"},
            [None, 0, 0, 0, 3, None, None, None, 7, 7, 9, None, None, None],
        ),
        (
            {"max_gap": "3s", "method": "forward"},
            [None, 0, 0, 0, 3, None, None, None, 7, 7, 9, 9, 9, 9],
        ),
        (
            {"max_gap": 1, "method": "backward"},
            [0, 0, None, None, 3, None, None, None, 7, 9, 9, None, None, None],
        ),
    ],
)
def test_long_gaps_are_left_whole(jobs, options, want):
    x = [None, 0, None, None, 3, None, None, None, 7, None, 9, None, None, None]
    time = np.arange(len(x)).astype("datetime64[s]")
    step = {"impute_interpolate": {"along": "time", **options}}
    assert values(jobs, x, step, time=time) == want


def test_nanoseconds_are_not_rounded(jobs):
    time = pa.array(1_800_000_000 * 10**9 + np.array([0, 1, 4]), pa.timestamp("ns"))
    for method in ("linear", "spline"):
        step = {"impute_interpolate": {"along": "time", "method": method}}
        assert values(jobs, [0, None, 8], step, time=time) == [0, 2, 8]


def test_carrying_a_value_keeps_its_type(jobs, travel):
    table = pa.table(
        {
            "key": [0, 1] * 20,
            "big": [2**62 + 1, 5] + [None] * 38,
            "text": ["a", None, None, "b"] + [None] * 36,
            "kind": pa.array(["u", "v"] + [None] * 38).dictionary_encode(),
            "nothing": pa.nulls(40, pa.float32()),
        }
    )
    got = jobs.output(table, [{"impute_interpolate": {"method": "forward", "by": "key"}}])
    assert got.schema.types == table.schema.types
    assert got[-2:].to_pydict() == {
        "key": [0, 1],
        "big": [2**62 + 1, 5],
        "text": ["a", "b"],
        "kind": ["u", "v"],
        "nothing": [None, None],
    }


@pytest.mark.parametrize(
    "step",
    [
        dprep.SmoothWindow(size=5, edges="shrink"),
        dprep.SmoothExponential(alpha=0.1, by="key"),
        dprep.ImputeInterpolate(along="time"),
        dprep.OutliersWindow(action="clip", threshold=1),
    ],
)
def test_nothing_reads_across_the_parts_of_a_split(travel, step):
    split = dprep.Split(fractions={"train": 0.7, "test": 0.3})
    parted = dprep.Pipeline([split]).fit_transform(sensors())
    got = dprep.Pipeline([split, step], block_rows=40).fit_transform(sensors())
    for _, rows in parted.groupby("split"):
        pd.testing.assert_frame_equal(
            got.loc[rows.index], dprep.Pipeline([step]).fit_transform(rows)
        )


def test_the_exchange_gives_what_the_scan_gives_on_a_cluster(jobs, cluster, monkeypatch, shrink):
    table, steps = (
        pa.table(sensors(2000)),
        [dprep.SmoothWindow(size=9, statistic="median", by="key")],
    )
    want = jobs.run(table, steps).output
    monkeypatch.setattr(series, "CHEAP_EDGES", 0)
    shrink(bucket_bytes=72 * 420)
    files = [table[:900], table[:0], table[900:]]
    assert_same(jobs.run(files, steps, cluster.scheduler_address, block_rows=200).output, want, 0)


@pytest.mark.parametrize(
    ("table", "step", "message"),
    [
        ({"t": [1, 3, 2]}, {"impute_interpolate": {"along": "t"}}, "'t' decreases 1 time.*sort"),
        ({"t": [1, None, 2]}, {"impute_interpolate": {"along": "t"}}, "'t' has missing"),
        ({"t": [1, 2, 2]}, {"impute_interpolate": {"along": "t", "method": "spline"}}, "repeats"),
        ({"t": ["a", "b", "c"]}, {"impute_interpolate": {"along": "t"}}, "Cast it first"),
        ({"t": [1, 2, 3]}, {"smooth_window": {"size": "1h", "along": "t"}}, "not times"),
        ({}, {"smooth_window": {"size": "1h"}}, "name the column of times in along"),
        ({}, {"smooth_window": {"size": "1M"}}, "Months and years"),
        ({}, {"smooth_window": {"size": 0}}, "above 0"),
        ({}, {"smooth_window": {"size": 10**8}}, "100,000,000 rows needs 800 MB.*Lower size"),
        ({"x": [1, np.inf, 2]}, {"smooth_exponential": {"alpha": 0.5}}, "'x' has an infinite"),
    ],
)
def test_refusals(jobs, table, step, message):
    for block_rows in (None, 1):
        with pytest.raises(dprep.Error, match=message):
            jobs.run({"x": [1.0, None, 3.0], **table}, [step], block_rows=block_rows)


def test_a_duration_that_holds_too_many_rows_is_refused(monkeypatch):
    monkeypatch.setattr(edges, "WINDOW_LIMIT", 1000)
    step = dprep.SmoothWindow(size="30d", along="time")
    with pytest.raises(dprep.Error, match=r"a window of \d+ rows needs .* kB.*resample first"):
        dprep.Pipeline([step], block_rows=40).fit_transform(sensors())


def test_the_sensor_job_removes_the_impossible_wind(tmp_path):
    shutil.copytree(ROOT / "jobs", tmp_path / "jobs", ignore=shutil.ignore_patterns("out"))
    dprep.run(tmp_path / "jobs/sensors.yaml")
    got = read(tmp_path / "jobs/out/sensors")
    assert np.nanmax(floats(got["wind_speed"])) < 50
    hours = got.to_pandas().groupby("origin")["time_hour"].diff().dropna()
    assert (hours == pd.Timedelta("1h")).all()
