"""Regression and its validation against exact arithmetic, NumPy and scikit-learn."""

from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import mean_squared_error, r2_score
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from support import floats, readings

import dprep
from dprep.data.block import Block
from dprep.kernels import draws
from dprep.summaries.least_squares import solve
from dprep.summaries.regression import RFactors
from dprep.summaries.resamples import tile_draws


def exact(design, y):
    """Coefficients and standard errors from the normal equations, in fractions."""
    design, y = np.array(design, object), np.array([Fraction(value) for value in y])
    width = design.shape[1]
    system = np.hstack([design.T @ design, np.eye(width, dtype=int).astype(object)])
    for j in range(width):
        system[j] = system[j] / Fraction(system[j, j])
        others = np.arange(width) != j
        system[others] -= np.outer(system[others, j], system[j])
    inverse = system[:, width:]
    coefficients = inverse @ (design.T @ y)
    variance = ((y - design @ coefficients) ** 2).sum() / (len(y) - width)
    return coefficients.astype(float), np.sqrt((inverse.diagonal() * variance).astype(float))


def fitted(jobs, table, rtol=1e-9, **parameters):
    result = jobs.output(table, [{"regression": parameters}], "regression", rtol)
    return floats(result["coefficient"]), floats(result["se"])


@pytest.mark.parametrize(("low", "high", "degree"), [(-9, -3, 10), (1e9, 1e9 + 60, 3), (0, 20, 5)])
def test_high_degrees_and_large_offsets_keep_their_digits(jobs, low, high, degree):
    rng = np.random.default_rng(0)
    x = np.sort(rng.uniform(low, high, 60))
    y = np.sin(8 * (x - low) / (high - low)) + rng.normal(0, 0.01, 60)
    want = exact([[Fraction(value) ** k for k in range(degree + 1)] for value in x], y)
    got = fitted(jobs, {"x": x, "y": y}, 1e-8, target="y", degree=degree)
    np.testing.assert_allclose(got, want, 1e-8)


@pytest.mark.parametrize("apart", [1, 1e-5])
def test_tall_blocks_with_distinct_and_with_nearly_equal_columns(apart):
    rng = np.random.default_rng(1)
    a, b, noise = rng.normal(size=(3, 5000))
    table = {"a": a, "b": a + apart * b, "y": 3 + a + noise}
    want = np.linalg.lstsq(np.c_[np.ones(5000), a, table["b"]], table["y"])[0]
    got = dprep.regression(pa.table(table), target="y")
    np.testing.assert_allclose(got["coefficient"], want, 1e-8)


def test_groups_and_gaps(jobs):
    table, names = readings(), ["temp", "sunny"]
    step = {"regression": {"target": "humid", "columns": names, "by": "city"}}
    result = jobs.output(table, [step], "regression").to_pandas().fillna({"city": "none"})
    frame = table.to_pandas().fillna({"city": "none"}).dropna(subset=[*names, "humid"])
    for city, rows in frame.groupby("city"):
        design = [[1, *map(Fraction, row)] for row in rows[names].to_numpy(float)]
        got = result[result.city == city]
        assert list(got.term) == ["intercept", *names]
        np.testing.assert_allclose([got.coefficient, got.se], exact(design, rows.humid.tolist()))


def test_a_group_that_cannot_be_fitted_has_missing_coefficients(jobs):
    table = {"g": list("aaabbc"), "x": [1, 2, 3, 5, 5, None], "y": [2, 4, 6, 1, 2, 3]}
    coefficients, _ = fitted(jobs, table, target="y", by="g", rtol=1e-6, ridge=0)
    np.testing.assert_allclose(coefficients, [0, 2, *[np.nan] * 4], atol=1e-12)


def test_ridge_is_scikit_learns_and_takes_collinear_columns(jobs):
    rng = np.random.default_rng(2)
    x, y = rng.normal(3, 1, (2, 50))
    design = np.c_[np.ones(50), x, x**2, 2 * x, 4 * x**2]
    want = Ridge(alpha=2).fit(design[:, 1:], y)
    got, se = fitted(jobs, {"a": x, "b": 2 * x, "y": y}, target="y", degree=2, ridge=2)
    np.testing.assert_allclose(got, [want.intercept_, *want.coef_], 1e-8)
    smoother = np.linalg.solve(design.T @ design + np.diag([0, 2, 2, 2, 2]), design.T)
    rest = np.eye(50) - design @ smoother
    variance = ((rest @ y) ** 2).sum() / (rest**2).sum()
    np.testing.assert_allclose(se, np.sqrt(variance * (smoother**2).sum(axis=1)), 1e-8)


A, B, C, Y = np.random.default_rng(3).normal(size=(4, 40))
NARROW = (A + 100).astype(np.float32), B.astype(np.float32)


@pytest.mark.parametrize(
    ("columns", "degree", "message"),
    [
        ({"a": A, "b": B, "c": C, "d": A - 2 * C + 7}, 1, "'d' is collinear with 'a', 'c',"),
        ({"a": A + 1e12, "b": A + B + 1e12, "c": B}, 1, "'c' is collinear with 'a', 'b',"),
        ({"a": NARROW[0], "b": NARROW[1], "c": sum(NARROW)}, 1, "'c' is collinear with 'a', 'b',"),
        ({"a": A, "b": np.full(40, 0.1)}, 1, "'b' is constant"),
        ({"a": A > 0}, 2, "'a\\^2' is .* Lower the degree"),
        ({"a": np.where(np.arange(40) < 2, A, np.nan), "b": B}, 1, "2 rows without a gap"),
        ({"a": np.full(40, np.nan)}, 1, "0 rows without a gap"),
        ({"a": A, "b": np.where(np.arange(40) < 2, np.inf, B)}, 1, "'b' has 2 infinite"),
        ({"a": A, "b": B * 1e100}, 4, "'b' varies on a scale"),
    ],
)
def test_refusals(columns, degree, message):
    with pytest.raises(dprep.Error, match=message):
        dprep.regression(
            pa.table({**columns, "y": Y}), target="y", columns=list(columns), degree=degree
        )


def test_the_target_must_be_given_and_be_no_predictor():
    table = pa.table({"a": A, "y": Y})
    with pytest.raises(dprep.Error, match="no target"):
        dprep.regression(table)
    with pytest.raises(dprep.Error, match="'y' is the target"):
        dprep.regression(table, target="y", columns=["a", "y"])


def test_predictions_leave_collinear_terms_out_and_serve_new_groups():
    table = pa.table({"a": A, "twin": 2 * A, "b": B, "y": Y, "g": np.arange(40) % 2})
    summary = RFactors(("a", "twin", "b"), "y", 2, by=("g",))
    model = solve(summary.finish(*summary.in_order(summary.of(Block.of(table))))).model
    design = np.c_[np.ones(40), A, A**2, B, B**2]
    for group, rows in {0: slice(0, None, 2), 1: slice(1, None, 2), 9: slice(None)}.items():
        block = Block.of(table).write({"g": np.full(40, group)})
        want = design @ np.linalg.lstsq(design[rows], Y[rows])[0]
        np.testing.assert_allclose(model.predict(block), want, 1e-9)


def held_out(x, y, train, test, ridge=0):
    model = Ridge(alpha=ridge) if ridge else LinearRegression()
    predicted = model.fit(x[train], y[train]).predict(x[test])
    mse = mean_squared_error(y[test], predicted)
    return len(predicted), mse, mse**0.5, r2_score(y[test], predicted)


@pytest.mark.parametrize(("k", "ridge"), [(2, 0), (7, 0), (10, 3)])
def test_k_fold_equals_refitting_on_the_folds_of_the_folds_step(jobs, k, ridge):
    model = {"target": "humid", "columns": ["temp", "wind"], "degree": 2, "ridge": ridge}
    steps = [{"folds": {"k": k, "seed": 4}}, {"cross_validate": {**model, "fold": "fold"}}]
    run = jobs.run(readings(), steps)
    frame = run.output.to_pandas().dropna(subset=["temp", "wind", "humid"])
    x, y = frame[["temp", "wind"]].to_numpy(), frame.humid.to_numpy(float)
    want = [
        (fold, *held_out(np.c_[x, x**2], y, frame.fold != fold, frame.fold == fold, ridge))
        for fold in range(k)
    ]
    steps = [{"cross_validate": {**model, "k": k, "seed": 4}}]
    for result in (run.result("cross_validate"), jobs.output(readings(), steps, "cross_validate")):
        np.testing.assert_allclose(result.to_pandas(), want, 1e-7)
    assert jobs.run(readings(), steps).record["steps"][0]["passes"] == [1]


def test_a_term_that_only_one_fold_could_settle_is_left_out_of_its_fit():
    x, row = np.c_[A, np.arange(40) < 3], np.arange(40)
    table = pa.table({"a": A, "rare": x[:, 1], "y": Y})
    got = dprep.cross_validate(table, target="y", k=4, shuffle=False)
    assert tuple(got.iloc[0, 1:]) == pytest.approx(held_out(x, Y, row >= 10, row < 10))


@pytest.mark.parametrize("ridge", [0, 3])
def test_leave_one_out_equals_refitting(jobs, ridge):
    table = {"a": [*A, None, 1], "b": [*B, 1, 1], "y": [*Y, 1, None]}
    step = {"target": "y", "degree": 2, "ridge": ridge, "method": "leave_one_out"}
    (got,) = jobs.output(table, [{"cross_validate": step}], "cross_validate").to_pylist()
    model = Ridge(alpha=ridge) if ridge else LinearRegression()
    predicted = cross_val_predict(model, np.c_[A, A**2, B, B**2], Y, cv=LeaveOneOut())
    mse = mean_squared_error(Y, predicted)
    assert list(got.values()) == pytest.approx([None, 40, mse, mse**0.5, r2_score(Y, predicted)])


def test_out_of_bag_equals_refitting_on_the_same_draws(jobs):
    x, y = np.random.default_rng(5).normal(size=(2, 5000))
    step = {"target": "y", "method": "out_of_bag", "resamples": 3}
    got = jobs.output({"x": x, "y": x + y}, [{"cross_validate": step}], "cross_validate")
    key = draws.stream_keys(0, "bootstrap", 1)
    shares = list(tile_draws(int(key[0]), 5000, np.full(3, 5000), range(2)))
    counts = np.hstack(
        [draws.resampled_counts(key, t, [4096, 904][t], 0, shares[t]) for t in (0, 1)]
    )
    want = [held_out(x[:, None], x + y, np.arange(5000).repeat(each), each == 0) for each in counts]
    np.testing.assert_allclose(got.to_pandas().iloc[:, 1:], want)
    np.testing.assert_allclose(floats(got["rows"]), 5000 / np.e, 0.05)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"columns": ["a", "twin"]}, "'twin' is collinear"),
        ({"columns": ["a", "twin"], "method": "out_of_bag"}, "'twin' is collinear"),
        ({"columns": ["a", "once"], "method": "leave_one_out"}, "1 row cannot be predicted"),
        ({"columns": ["a"], "k": 41}, "40 rows cannot fill 41 folds"),
        ({"columns": ["a"], "fold": "flat"}, "'flat' has one value"),
        ({"k": 3, "method": "leave_one_out"}, "k has no effect"),
    ],
)
def test_refusals_to_validate(parameters, message):
    table = pa.table({"a": A, "twin": -A, "once": np.eye(40)[3], "flat": np.ones(40), "y": Y})
    with pytest.raises(dprep.Error, match=message):
        dprep.cross_validate(table, target="y", **parameters)


@pytest.mark.parametrize("spoil", ["nothing", "an offset", "a constant", "an outlier"])
def test_a_few_large_groups_match_their_own_fits(jobs, spoil):
    rng, rows = np.random.default_rng(5), 20_011
    group = rng.choice(3, rows, p=[0.02, 0.18, 0.8])
    a, b, noise = rng.normal(size=(3, rows)).astype(np.float32).astype(float)
    a += (spoil == "an offset") * 1e7 * group
    b[0] = 1e9 if spoil == "an outlier" else np.nan
    y = (spoil != "a constant") * (a - b + noise) + 3
    gaps = rng.random(rows) < 0.1
    table = {"a": pa.array(a, mask=gaps), "b": b.astype(np.float32), "y": y, "g": group}
    step = {"regression": {"target": "y", "by": "g"}}
    got = floats(jobs.run(pa.table(table), [step]).result("regression")["coefficient"])
    for g, own in enumerate(got.reshape(3, 3)):
        x = np.c_[a, b, y][(group == g) & ~gaps & (b == b)]
        x -= x.mean(axis=0)
        np.testing.assert_allclose(own[1:], np.linalg.lstsq(x[:, :2], x[:, 2])[0], 1e-6, 1e-12)
