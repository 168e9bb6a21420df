"""Regression against exact arithmetic, NumPy and scikit-learn."""

from fractions import Fraction

import numpy as np
import pyarrow as pa
import pytest
from sklearn.linear_model import Ridge
from support import floats, readings

import dprep
from dprep.data.block import Block
from dprep.summaries.least_squares import solve
from dprep.summaries.regression import RFactors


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
        dprep.regression(pa.table({**columns, "y": Y}), target="y", degree=degree)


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
