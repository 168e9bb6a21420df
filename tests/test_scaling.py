"""The scaling steps, against scikit-learn, exact arithmetic and textbook numbers."""

from decimal import MAX_EMAX, MIN_EMIN, Decimal, localcontext

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn import preprocessing as sk
from sklearn.base import clone
from support import floats, readings

import dprep

NUMBERS = ["temp", "wind", "visits"]


def quantile_transformer(n=1000, output="uniform"):
    return sk.QuantileTransformer(n_quantiles=n, output_distribution=output, subsample=None)


PEERS = [
    ("scale_center", {}, sk.StandardScaler(with_std=False)),
    ("scale_minmax", {}, sk.MinMaxScaler()),
    ("scale_minmax", {"range": [-1, 3], "outside": "clip"}, sk.MinMaxScaler((-1, 3), clip=True)),
    ("scale_maxabs", {}, sk.MaxAbsScaler()),
    ("scale_robust", {}, sk.RobustScaler()),
    ("scale_robust", {"range": [0.1, 0.8]}, sk.RobustScaler(quantile_range=(10, 80))),
    ("scale_power", {}, sk.PowerTransformer()),
    ("scale_power", {"standardize": False}, sk.PowerTransformer(standardize=False)),
    ("scale_quantile", {}, quantile_transformer()),
    (
        "scale_quantile",
        {"distribution": "normal", "quantiles": 30},
        quantile_transformer(30, "normal"),
    ),
]


@pytest.mark.parametrize("by", [[], ["city"]])
@pytest.mark.parametrize(("name", "options", "peer"), PEERS, ids=[each[0] for each in PEERS])
def test_old_rows_new_rows_and_inverses_match_scikit_learn(jobs, table, name, options, peer, by):
    old, new = table.to_pandas(), readings(90, seed=1).to_pandas()
    new.loc[:5, "city"] = "Quito"
    new.loc[6, NUMBERS] = [-40, 300, -2]
    run = jobs.on_cuts(table, [{name: {"columns": NUMBERS, "by": by, **options}}])[2]
    got, got_new = run.output.to_pandas(), run.pipeline.transform(new)
    back = run.pipeline.inverse_transform(got_new)
    keys, new_keys = (f["city"].fillna("") if by else np.zeros(len(f)) for f in (old, new))
    tolerance = 2e-6 if name == "scale_power" else 1e-11  # where scikit-learn's search stops
    for key in set(new_keys):
        mine, theirs = keys == key, new_keys == key
        fitted = clone(peer).fit((old[mine] if mine.any() else old)[NUMBERS])
        pairs = [(got_new[theirs], fitted.transform(new[theirs][NUMBERS]))]
        pairs += [
            (back[theirs], fitted.inverse_transform(pd.DataFrame(pairs[0][1], None, NUMBERS)))
        ]
        pairs += [(got[mine], fitted.transform(old[mine][NUMBERS]))] if mine.any() else []
        for ours, want in pairs:
            np.testing.assert_allclose(ours[NUMBERS], want, tolerance, tolerance)


@pytest.mark.parametrize("ends", [(0, 1), (0.1, 0.3), (-0.7, 1e-9)])
def test_min_max_reaches_its_ends_exactly_and_comes_back_to_them(ends):
    x = np.random.default_rng(0).lognormal(0, 9, (3, 200)) - 0.1
    pipeline = dprep.Pipeline([dprep.ScaleMinMax(range=ends)])
    y = pipeline.fit_transform(x)
    assert (set(y.min(axis=0)), set(y.max(axis=0))) == ({ends[0]}, {ends[1]})
    back = pipeline.inverse_transform(y)
    assert (back.min(axis=0) == x.min(axis=0)).all()
    assert (back.max(axis=0) == x.max(axis=0)).all()


def test_min_max_can_refuse_new_values_outside_its_range():
    pipeline = dprep.Pipeline([dprep.ScaleMinMax(outside="fail", by="g")])
    pipeline.fit({"g": list("aabb"), "x": [-200, 800, 0, 1]})
    assert pipeline.transform({"g": list("aab"), "x": [400, 800, 0]})["x"] == [0.6, 1, 0]
    with pytest.raises(dprep.Error, match=r"'x' holds 2.0, outside the fitted range of 0.0 to 1.0"):
        pipeline.transform({"g": list("ab"), "x": [2, 2]})
    with pytest.raises(dprep.JobError, match="lower end comes first"):
        dprep.ScaleMinMax(range=[1, 0])


@pytest.mark.parametrize(
    ("values", "want"),
    [
        ([-986, 917], [-0.986, 0.917]),
        ([1000, 5], [0.1, 0.0005]),
        ([999_999_999_999_999, 0], [0.999999999999999, 0]),
        ([0.05, -0.001], [0.5, -0.01]),
        ([0.1, 0], [0.1, 0]),
        ([0, 0], [0, 0]),
    ],
)
def test_decimal_scaling(jobs, values, want):
    assert jobs.output({"x": values}, ["scale_decimal"])["x"].to_pylist() == want


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_decimal_scaling_stays_below_one_whatever_the_rounding(dtype):
    tens = (10.0 ** np.arange(-30, 30)).astype(dtype)
    x = np.concatenate([tens, np.nextafter(tens, dtype(0))])[None]
    y = dprep.Pipeline([dprep.ScaleDecimal()]).fit_transform(x)
    assert y.dtype == dtype
    assert 0.0999 < y.min() <= y.max() < 1


@pytest.mark.parametrize(
    "step",
    [
        dprep.ScaleCenter(),
        dprep.ScaleMinMax(),
        dprep.ScaleRobust(),
        dprep.ScalePower(),
        dprep.ScalePower(method="box-cox"),
        dprep.ScaleQuantile(),
        dprep.ScaleQuantile(distribution="normal"),
    ],
    ids=repr,
)
def test_a_constant_column_scales_to_zero_and_back(step):
    pipeline = dprep.Pipeline([step])
    scaled = pipeline.fit_transform({"x": [0.1, 0.1, None, 0.1], "empty": [np.nan] * 4})
    assert scaled["x"] == [0, 0, None, 0]
    assert pipeline.inverse_transform(scaled)["x"] == [0.1, 0.1, None, 0.1]


def exact_power(x, exponent, method):
    """The transformed values and their log-likelihood, by the definition in 150 digits."""
    with localcontext(prec=150, Emin=MIN_EMIN, Emax=MAX_EMAX):
        exponent, offset = Decimal(exponent), int(method == "yeo-johnson")
        values, where, counts = np.unique(x, return_inverse=True, return_counts=True)
        signs = np.array([-1 if value < 0 else 1 for value in values], object)
        logs = np.array([(abs(Decimal(value)) + offset).ln() for value in values])
        powers = np.where(signs < 0, 2 - exponent, exponent)
        ones = int(min(signs) != max(signs))  # with one sign they only shift
        y = signs * (np.exp(powers * logs) - ones) / powers
        y -= (y * counts).sum() / len(x)
        variance = (y * y * counts).sum() / len(x)
        likelihood = (exponent - 1) * (signs * logs * counts).sum() / len(x) - variance.ln() / 2
        return (y / variance.sqrt()).astype(float)[where], likelihood


def shapes(n=40):
    rng = np.random.default_rng(3)
    return {
        "lognormal": rng.lognormal(3, 2, n),
        "thirty_decades": rng.lognormal(0, 15, n),
        "left_skewed": 100 - rng.gamma(1, 5, n),
        "years": 2000 + rng.gamma(1, 4, n).round(),
        "large_offset": 1e12 + rng.gamma(2, 1, n),
        "tiny": rng.gamma(2, 1e-20, n),
        "negative": -rng.gamma(1, 50, n),
        "both_signs": rng.standard_cauchy(n) * 1000,
        "one_negative": np.append(rng.lognormal(8, 1, n), -1),
        "mostly_zero": np.append(np.zeros(20_000), rng.gamma(2, 1e6, 5)),
        "spike": np.append(rng.normal(50, 1, n), 1e9),
    }


@pytest.mark.parametrize(
    ("shape", "method"),
    [
        (shape, method)
        for shape, x in shapes().items()
        for method in ("yeo-johnson", "box-cox")[: 1 + (x.min() > 0)]
    ],
)
def test_the_exponent_is_the_likeliest_on_hard_data(jobs, shape, method):
    x = shapes()[shape]
    run = jobs.run({"x": x}, [{"scale_power": {"method": method}}], block_rows=len(x) // 3)
    exponent = run.pipeline.fitted_.steps[0].learnt.exponent.item()
    want, best = exact_power(x, exponent, method)
    assert all(exact_power(x, exponent * f, method)[1] < best for f in (1 - 1e-8, 1 + 1e-8))
    np.testing.assert_allclose(floats(run.output["x"]), want, atol=1e-10)
    assert len(run.record["passes"]) <= 8


def test_box_cox_matches_scikit_learn_and_refuses_what_it_cannot_take(jobs):
    x = shapes()["lognormal"]
    run = jobs.run({"x": x}, [{"scale_power": {"method": "box-cox", "standardize": False}}])
    want = sk.power_transform(x[:, None], "box-cox", standardize=False).ravel()
    np.testing.assert_allclose(floats(run.output["x"]), want, 1e-6)
    with pytest.raises(dprep.Error, match=r"'x' holds -1\.0, and Box-Cox"):
        run.pipeline.transform({"x": [None, -1]})
    with pytest.raises(dprep.Error, match=r"'x' holds 0\.0, and Box-Cox"):
        jobs.run({"x": [0, 1]}, [{"scale_power": {"method": "box-cox"}}])
    with pytest.raises(dprep.Error, match="Set standardize to true"):
        jobs.run({"x": shapes()["years"]}, [{"scale_power": {"standardize": False}}])


@pytest.mark.parametrize("sign", [1, -1])
def test_yeo_johnson_takes_new_values_of_the_other_sign(sign):
    x = sign * np.random.default_rng(0).gamma(2, 3, (50, 1))
    new = np.array([[-9.0], [-0.1], [0], [0.1], [9]])
    pipeline = dprep.Pipeline([dprep.ScalePower()]).fit(x)
    y = pipeline.transform(new)
    np.testing.assert_allclose(y, sk.PowerTransformer().fit(x).transform(new), 1e-6)
    np.testing.assert_allclose(pipeline.inverse_transform(y), new, atol=1e-12)


def test_thousands_of_tiny_groups_all_find_their_exponent():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"g": rng.integers(3000, size=12_000)})
    size = 10.0 ** (frame["g"] % 9 - 4)
    frame["x"] = (rng.standard_cauchy(len(frame)).round(1) + frame["g"] % 7 * 5) * size
    got = dprep.Pipeline([dprep.ScalePower(by="g")]).fit_transform(frame).groupby("g")["x"]
    np.testing.assert_allclose(got.mean(), 0, atol=1e-8)
    np.testing.assert_allclose(got.std(ddof=0), frame.groupby("g")["x"].nunique() > 1, atol=1e-8)


def test_quantile_scaling_of_more_rows_than_quantiles_with_heavy_ties(jobs):
    rng = np.random.default_rng(0)
    x = np.stack([rng.poisson(3, 2998), rng.lognormal(size=2998), rng.normal(size=2998).round(1)])
    got = jobs.output(dict(zip("abc", x, strict=True)), ["scale_quantile"])
    np.testing.assert_allclose(got.to_pandas(), quantile_transformer().fit_transform(x.T), 0, 1e-12)


@pytest.mark.parametrize("norm", ["l1", "l2", "max"])
def test_rows_match_scikit_learn_at_any_size(jobs, table, norm):
    frame = table.to_pandas()[NUMBERS]
    frame.loc[0], frame.loc[1] = 0, np.nan
    want = np.where(frame.isna(), np.nan, sk.normalize(frame.fillna(0), norm))
    sized = frame.mul(np.resize([1, 1e300, 1e-300], len(frame)), axis=0)
    got = jobs.output(pa.table(sized), [{"scale_rows": {"norm": norm}}])
    np.testing.assert_allclose(got.to_pandas(), want, 1e-14)


@pytest.mark.parametrize("name", ["minmax", "decimal", "maxabs", "power", "quantile", "rows"])
def test_an_infinity_is_refused(jobs, name):
    with pytest.raises(dprep.Error, match="'x' has 1 infinite value"):
        jobs.run({"x": [1, 2, np.inf]}, [f"scale_{name}"])
