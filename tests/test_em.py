"""EM against closed forms, a plain implementation, and SciPy's likelihood."""

import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

import dprep
from dprep.summaries.normal import PatternSums


def with_gaps(rows, width, share, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(rows, width)) @ (np.eye(width) + 0.4) * rng.uniform(1, 50, width) + 1000
    x[rng.random(x.shape) < share] = np.nan
    return x


def as_table(x):
    return pa.table({f"x{j}": column for j, column in enumerate(x.T)})


def plain_em(x, iterations=200):
    """The textbook's E and M steps, row by row: the mean, the covariance and the filled rows."""
    mean, covariance = np.nanmean(x, axis=0), np.diag(np.nanvar(x, axis=0))
    for _ in range(iterations):
        filled, extra = x.copy(), np.zeros_like(covariance)
        for row in filled[:]:
            m, o = np.isnan(row), ~np.isnan(row)
            if m.any():
                slope = np.linalg.solve(covariance[o][:, o], covariance[o][:, m]).T
                row[m] = mean[m] + slope @ (row - mean)[o]
                extra[np.ix_(m, m)] += covariance[m][:, m] - slope @ covariance[o][:, m]
        before, mean = covariance, filled.mean(axis=0)
        covariance = np.cov(filled.T, ddof=0) + extra / len(x)
        if np.allclose(before, covariance, rtol=1e-11, atol=0):
            break
    return mean, covariance, filled


def values(result, parameter):
    return result.loc[result["parameter"] == parameter, "value"].to_numpy()


@pytest.mark.parametrize("pass_per_iteration", [False, True])
def test_estimates_and_fills_match_plain_em(jobs, monkeypatch, pass_per_iteration):
    if pass_per_iteration:
        monkeypatch.setattr(PatternSums, "limit", 1000)
    x = with_gaps(150, 4, 0.25)
    mean, covariance, filled = plain_em(x)
    likelihood = sum(
        stats.multivariate_normal(mean[o], covariance[o][:, o]).logpdf(row[o])
        for row, o in zip(x, ~np.isnan(x), strict=True)
        if o.any()
    )
    for run in jobs.on_cuts(as_table(x), ["em", "impute_em"]):
        result = run.result("em").to_pandas()
        np.testing.assert_allclose(values(result, "mean"), mean, 1e-9)
        np.testing.assert_allclose(values(result, "covariance"), covariance.ravel(), 1e-7)
        np.testing.assert_allclose(values(result, "loglik"), likelihood, 1e-10)
        np.testing.assert_allclose(run.output.to_pandas(), filled, 1e-8)
        assert (len(run.record["passes"]) > 2) == pass_per_iteration


def test_a_hundred_columns_where_nearly_every_row_has_its_own_gaps(jobs):
    x = with_gaps(700, 100, 0.04)
    got = jobs.run([as_table(x[:300]), as_table(x[300:])], ["impute_em"], block_rows=200)
    assert len(got.record["passes"]) > 2
    np.testing.assert_allclose(got.output.to_pandas(), plain_em(x, 40)[2], 1e-7)


def test_andersons_closed_form_for_one_incomplete_column():
    x = with_gaps(500, 2, 0)
    x[x[:, 0] > 1000, 1] = np.nan  # missing at random, but not completely
    seen = x[~np.isnan(x[:, 1])]
    line = stats.linregress(*seen.T)
    want = line.intercept + line.slope * x[:, 0].mean()
    assert values(dprep.em(x), "mean")[1] == pytest.approx(want, rel=1e-10)


def test_the_textbooks_iterations():
    data = {"x": [1, 5, 10, 4, None, None]}
    for steps in range(5):
        result = dprep.em(data, start={"x": 3}, iterations=steps)
        assert values(result, "mean") == pytest.approx([5 - 2 / 3**steps])
    assert values(dprep.em(data), "covariance") == pytest.approx([10.5])


def test_collinear_and_constant_columns(jobs):
    x = with_gaps(200, 3, 0)
    whole = np.column_stack([x, 2 * x[:, 0] - x[:, 1], np.full(200, 0.1)])
    gappy = whole.copy()
    for j in (0, 3, 4):
        gappy[j::7, j] = np.nan
    np.testing.assert_allclose(
        jobs.output(as_table(gappy), ["impute_em"], rtol=1e-7).to_pandas(), whole, 1e-6
    )


def test_each_group_has_its_own_model(jobs):
    parts = {"a": with_gaps(80, 3, 0.2, 1), "b": -with_gaps(90, 3, 0.2, 2), "c": with_gaps(9, 3, 0)}
    parts["c"][:, 2] = np.nan
    x = np.vstack(list(parts.values()))
    data = as_table(x).append_column("g", [np.repeat(list(parts), [80, 90, 9])])
    got = jobs.output(data, [{"impute_em": {"by": "g"}}]).to_pandas().iloc[:, :3].to_numpy()
    want = np.vstack([plain_em(parts["a"])[2], plain_em(parts["b"])[2], plain_em(x, 2000)[2][170:]])
    np.testing.assert_allclose(got, want, 1e-6)


def test_draws_keep_the_covariance_that_means_shrink():
    x = with_gaps(20_000, 3, 0.4)
    want = values(dprep.em(x), "covariance").reshape(3, 3)
    drawn, means = (
        dprep.Pipeline([dprep.ImputeEM(draw=d)]).fit_transform(x) for d in (True, False)
    )
    np.testing.assert_allclose(np.cov(drawn.T), want, 0.03)
    assert (means.var(axis=0) < 0.9 * np.diag(want)).all()


def test_refusals():
    with pytest.raises(dprep.Error, match="did not converge in 2 iterations"):
        dprep.em(with_gaps(100, 3, 0.3), max_iterations=2)
    with pytest.raises(dprep.Error, match="'b' has 1 infinite value"):
        dprep.em({"a": [1, 2, None], "b": [np.inf, 1, 2]})
    with pytest.raises(dprep.Error, match="Did you mean 'temp'"):
        dprep.em({"temp": [1, 2]}, start={"tmp": 1})
