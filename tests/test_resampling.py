"""Likelihood, the jackknife and the bootstrap against SciPy, brute force and simulation."""

import itertools

import numpy as np
import pyarrow as pa
import pytest
from scipy import stats
from support import floats, readings

import dprep
from dprep.kernels import draws
from dprep.summaries.resamples import tile_draws

STATISTICS = {
    "mean": lambda x: x[0].mean(axis=-1),
    "variance": lambda x: x[0].var(axis=-1, ddof=1),
    "std": lambda x: x[0].std(axis=-1, ddof=1),
    "median": lambda x: np.median(x[0], axis=-1),
    "correlation": lambda x: stats.pearsonr(*x, axis=-1).statistic,
}


def columns_for(statistic, names=("x", "y")):
    return list(names[: 1 + (statistic == "correlation")])


def test_maximum_likelihood(jobs):
    x = np.array([3, 0, 1, 4, 1, 5, 9, 2])

    def fitted(distribution, values):
        steps = [{"mle": {"distribution": distribution}}]
        result = jobs.output({"x": [None, *values.tolist()]}, steps, "mle")
        return result["parameter"].to_pylist(), floats(result["value"]), floats(result["se"])

    for distribution, values, names, density in [
        ("normal", x, ["mean", "std"], stats.norm.logpdf),
        ("bernoulli", x > 2, ["p"], stats.bernoulli.logpmf),
        ("poisson", x, ["rate"], stats.poisson.logpmf),
        ("exponential", x, ["rate"], lambda x, rate: stats.expon.logpdf(x, scale=1 / rate)),
    ]:
        parameters, best, se = fitted(distribution, values)
        assert parameters == names
        for step, own in zip(1e-4 * np.eye(len(best)), se, strict=True):
            below, at, above = (density(values * 1, *best + k * step).sum() for k in (-1, 0, 1))
            assert (above - below) / 2e-4 == pytest.approx(0, abs=1e-4)
            assert (2 * at - above - below) / 1e-8 == pytest.approx(own**-2, 1e-4)


@pytest.mark.parametrize("statistic", STATISTICS)
def test_the_jackknife_is_that_of_leaving_each_value_out(jobs, statistic):
    table, names = readings(), columns_for(statistic, ("temp", "wind"))
    step = {"jackknife": {"statistic": statistic, "columns": names, "by": "sensor"}}
    got = jobs.output(table, [step], "jackknife").to_pandas()
    groups = table.to_pandas().dropna(subset=names).groupby("sensor")
    assert {len(rows) % 2 for _, rows in groups} == {0, 1}
    for (_, rows), row in zip(groups, got.itertuples(), strict=True):
        x, n, of = rows[names].to_numpy().T, len(rows), STATISTICS[statistic]
        without = np.array([of(np.delete(x, i, axis=1)) for i in range(n)])
        bias, se = (n - 1) * (without.mean() - of(x)), np.sqrt((n - 1) * without.var())
        interval = stats.t.interval(0.95, n - 1, of(x) - bias, se)
        if statistic == "correlation":
            interval = np.clip(interval, -1, 1)
        if statistic == "median":
            interval = stats.quantile_test(x[0]).confidence_interval()
        mse = se**2 + bias**2
        assert row[4:] == pytest.approx(
            (of(x), bias, of(x) - bias, se, mse, mse**0.5, *interval), 1e-9, 1e-9
        )


@pytest.mark.filterwarnings("ignore:An input array is constant")
@pytest.mark.parametrize("size", [None, 4])
@pytest.mark.parametrize("statistic", STATISTICS)
def test_the_bootstrap_tends_to_that_of_all_possible_resamples(statistic, size):
    x = np.array([[1, 5, 10, 4, 7], [2, 3, 9, 6, 1]]) + 1e6
    every = STATISTICS[statistic](x[:, list(itertools.product(range(5), repeat=size or 5))])
    parameters = {"statistic": statistic, "columns": columns_for(statistic), "size": size}
    table, parameters["interval"] = pa.table(list(x), ["x", "y"]), "percentile"
    (got,) = dprep.bootstrap(table, resamples=40_000, confidence=0.8, **parameters).itertuples()
    assert got.estimate == pytest.approx(STATISTICS[statistic](x), 1e-9)
    assert got.estimate + got.bias == pytest.approx(np.nanmean(every), abs=4 * got.se / 200)
    assert got.se == pytest.approx(np.nanstd(every), 0.02)
    for end, share in ((got.low, 0.1), (got.high, 0.9)):
        least, most = np.nanquantile(every, [share - 0.01, share + 0.01])
        assert least - 1e-6 <= end <= most + 1e-6


@pytest.mark.parametrize("statistic", ["mean", "variance", "std", "correlation"])
def test_the_bca_interval_is_scipys(statistic):
    x = np.random.default_rng(3).exponential(size=(2, 40)).cumsum(axis=0)
    names = columns_for(statistic)
    parameters = {"statistic": statistic, "columns": names, "interval": "bca"}
    got = dprep.bootstrap(pa.table(list(x), ["x", "y"]), resamples=50_000, **parameters)
    want = stats.bootstrap(
        x[: len(names)],
        lambda *x, axis: STATISTICS[statistic](x),
        n_resamples=50_000,
        paired=True,
        rng=0,
    )
    assert (got.low[0], got.high[0]) == pytest.approx(want.confidence_interval, abs=0.1 * got.se[0])


@pytest.mark.parametrize(("statistic", "power"), [("variance", 1), ("std", 0.5)])
@pytest.mark.parametrize("scale", [1, 1e100])
def test_the_studentized_interval_is_that_of_its_definition(statistic, power, scale):
    rng, n = np.random.default_rng(3), 40
    x = rng.gamma(4, size=n)

    def se(x):
        kurtosis = stats.kurtosis(x, axis=-1, fisher=False)
        return x.var(axis=-1, ddof=1) * np.sqrt((kurtosis - (n - 3) / (n - 1)) / n)

    drawn = rng.choice(x, (50_000, n))
    errors = (drawn.var(axis=1, ddof=1) - x.var()) / se(drawn)
    want = x.var(ddof=1) - se(x) * np.quantile(errors, [0.975, 0.025])
    table = {"x": [None, *(x + 1e6) * scale]}
    got = dprep.bootstrap(table, statistic=statistic, resamples=50_000)
    assert (got.low[0], got.high[0]) == pytest.approx((want * scale**2) ** power, 0.02)


def test_a_variance_of_mostly_equal_values_has_no_upper_bound():
    got = dprep.bootstrap({"x": [1, 1, 1, 2]}, statistic="variance")
    assert 0 <= got.low[0] < got.estimate[0] < got.high[0] == np.inf


@pytest.mark.parametrize("statistic", STATISTICS)
def test_a_group_that_spans_tiles_and_buckets(jobs, statistic):
    rng, rows = np.random.default_rng(0), 50_000
    x, noise = rng.normal(size=(2, rows))
    x, group = np.sort(x), rng.choice(3, rows, p=[0.01, 0.98, 0.01])
    gaps = rng.random(rows) < 0.2
    table = {"x": pa.array(x, mask=gaps), "y": x + noise, "g": group}
    parameters = {"statistic": statistic, "columns": columns_for(statistic), "by": "g"}
    got = jobs.output(table, [{"bootstrap": parameters | {"resamples": 400}}], "bootstrap")
    theory = {"mean": 1, "variance": 2, "std": 0.5, "median": np.pi / 2, "correlation": 0.25}
    se = np.sqrt(theory[statistic] / np.count_nonzero(~gaps & (group == 1)))
    assert floats(got["se"])[1] == pytest.approx(se, 0.2)
    assert abs(floats(got["bias"])[1]) < se / 2
    assert floats(got["high"])[1] - floats(got["low"])[1] == pytest.approx(2 * 1.96 * se, 0.2)


def test_resamples_are_multinomial():
    rows, resamples, key = 9000, 600, draws.stream_keys(0, "test", 1)
    shares = list(tile_draws(1, rows, np.full(resamples, rows), range(3)))
    np.testing.assert_equal(
        list(tile_draws(1, rows, np.full(resamples, rows), range(1, 2))), shares[1:2]
    )
    sizes = [4096, 4096, 808]
    counts = np.hstack([draws.resampled_counts(key, t, sizes[t], 0, shares[t]) for t in range(3)])
    assert (counts.sum(axis=1) == rows).all()
    assert stats.chisquare(counts.sum(axis=0)).pvalue > 0.001
    want = stats.binom.pmf(range(5), rows, 1 / rows)
    np.testing.assert_allclose(np.bincount(counts.ravel())[:5] / counts.size, want, 0.01)
    assert shares[0].var() == pytest.approx(stats.binom.var(rows, 4096 / rows), 0.2)


@pytest.mark.parametrize("analysis", [dprep.jackknife, dprep.bootstrap])
@pytest.mark.parametrize("statistic", STATISTICS)
def test_95_percent_intervals_cover_about_95_percent(analysis, statistic):
    rng, groups = np.random.default_rng(1), 2000
    group = np.arange(groups).repeat(rng.integers(150, 250, groups))
    x, noise = rng.normal(size=(2, len(group)))
    table = pa.table({"x": 5 + 2 * x, "y": 0.6 * x + 0.8 * noise, "g": group})
    truth = {"mean": 5, "variance": 4, "std": 2, "median": 5, "correlation": 0.6}[statistic]
    got = analysis(table, statistic=statistic, columns=columns_for(statistic), by="g")
    assert 0.93 < ((got.low <= truth) & (truth <= got.high)).mean() < 0.97


def test_the_bootstrap_covers_the_variance_of_few_values():
    """BCa would cover 89%."""
    group = np.arange(3000).repeat(20)
    table = pa.table({"x": np.random.default_rng(1).normal(size=len(group)), "g": group})
    got = dprep.bootstrap(table, statistic="variance", by="g")
    assert 0.93 < ((got.low <= 1) & (got.high >= 1)).mean() < 0.97


@pytest.mark.parametrize("name", ["jackknife", "bootstrap"])
@pytest.mark.parametrize("statistic", ["mean", "std", "median"])
def test_groups_that_are_constant_or_too_small(jobs, name, statistic):
    table = {"x": [0.1] * 7 + [3, None], "g": list("aaaaaaabc")}
    got = jobs.output(table, [{name: {"statistic": statistic, "by": "g"}}], name).to_pydict()
    flat, single = (0, None) if statistic == "std" else (0.1, 3)
    assert got["estimate"] == [flat, single, None]
    assert got["se"] == got["bias"] == [0, None, None]
    assert got["low"] == got["high"] == [flat, None, None]


def test_one_far_outlier_does_not_blur_the_resamples_without_it():
    x = np.r_[1e12, np.random.default_rng(2).normal(size=99)]
    assert 0.7 < dprep.bootstrap(pa.table({"x": x}), statistic="std", interval="bca").low[0] < 1


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("mle", {"columns": "x", "distribution": "bernoulli"}, "'x' has 3 values .* 0 and 1"),
        ("mle", {"columns": "x", "distribution": "poisson"}, "'x' has 2 values"),
        ("mle", {"columns": "x", "distribution": "exponential"}, "'x' has 1 value"),
        ("mle", {"columns": "none"}, "too few values"),
        ("jackknife", {"columns": "none"}, "too few values"),
        ("jackknife", {"statistic": "correlation"}, "needs two columns"),
        ("jackknife", {"statistic": "median"}, "'inf' has infinite"),
        ("bootstrap", {"statistic": "median"}, "'inf' has infinite"),
        ("bootstrap", {"interval": "studentized"}, "for variance and std"),
        ("bootstrap", {}, "'inf' has 2 infinite"),
    ],
)
def test_refusals(name, parameters, message):
    table = {"x": [0.5, -1, 2, 1], "inf": [1, 2, np.inf, np.inf], "none": [np.nan] * 4}
    with pytest.raises(dprep.Error, match=message):
        getattr(dprep, name)(pa.table(table), **parameters)
