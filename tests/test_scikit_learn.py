"""`Pipeline` among scikit-learn's own tools."""

import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import estimator_checks, estimator_html_repr

import dprep

DO_NOT_APPLY = {
    "check_estimators_empty_data_messages": "no rows is valid data, from which nothing is learnt",
    "check_fit1d": "an array of one dimension is one column",
}


def fill_and_scale():
    return dprep.Pipeline([dprep.ImputeMean(), dprep.ScaleZScore()])


def their_fill_and_scale():
    return make_pipeline(SimpleImputer(), StandardScaler())


with warnings.catch_warnings():
    warnings.filterwarnings("ignore", ".*does not inherit from")
    every_check = estimator_checks.parametrize_with_checks(
        [fill_and_scale()], expected_failed_checks=lambda _: DO_NOT_APPLY, xfail_strict=True
    )


@every_check
def test_the_estimator_checks(estimator, check):
    check(estimator)


@pytest.fixture
def x(table):
    return table.select(["temp", "wind"]).to_pandas()


@pytest.fixture
def y(table):
    return table["label"].to_numpy()


def test_cross_validation_scores_as_with_scikit_learns_own_steps(x, y):
    got, want = (
        cross_val_score(make_pipeline(first, LogisticRegression()), x, y, scoring="neg_log_loss")
        for first in (fill_and_scale(), their_fill_and_scale())
    )
    np.testing.assert_allclose(got, want, 1e-6)


def test_a_search_in_other_processes_sets_a_steps_parameters(x, y):
    steps = [dprep.ImputeMean(), dprep.BinWidth()]
    model = make_pipeline(dprep.Pipeline(steps), LogisticRegression())
    grid = {"pipeline__bin_width__bins": [2, 30]}
    one, two = (GridSearchCV(model, grid, cv=2, n_jobs=jobs).fit(x, y) for jobs in (1, 2))
    scores = one.cv_results_["mean_test_score"]
    assert scores[0] != scores[1]
    np.testing.assert_array_equal(two.cv_results_["mean_test_score"], scores)
    assert not hasattr(clone(two.best_estimator_[0]), "fitted_")
    assert "BinWidth" in estimator_html_repr(two)


def test_parameters_that_are_only_valid_together_are_set_together():
    pipeline = dprep.Pipeline([dprep.Sample(n=3)])
    assert pipeline.set_params(sample__n=None, sample__fraction=0.5).steps[0].fraction == 0.5
    with pytest.raises(dprep.JobError, match="Did you mean 'sample__seed'"):
        pipeline.set_params(sample__sed=1)


@pytest.mark.parametrize("output", ["default", "pandas", "polars"])
def test_in_a_column_transformer(table, output):
    frame = table.select(["temp", "wind", "sensor"]).to_pandas()[::-2]
    got, want = (
        make_column_transformer(
            (numbers, ["temp", "wind"]), (texts, ["sensor"]), verbose_feature_names_out=False
        )
        .set_output(transform=output)
        .fit_transform(frame)
        for numbers, texts in [
            (fill_and_scale(), dprep.Pipeline([dprep.EncodeOneHot()])),
            (their_fill_and_scale(), OneHotEncoder(sparse_output=False)),
        ]
    )
    assert type(got) is type(want)
    for labels in ("columns", "index"):
        assert list(getattr(got, labels, [])) == list(getattr(want, labels, []))
    np.testing.assert_allclose(got, want, atol=1e-12)


def test_set_output_outlives_a_clone_and_overrides_the_global_setting(x):
    as_polars = clone(fill_and_scale().set_output(transform="polars"))
    with sklearn.config_context(transform_output="pandas"):
        assert isinstance(fill_and_scale().fit_transform(x.to_numpy()), pd.DataFrame)
        assert isinstance(as_polars.fit_transform(x), pl.DataFrame)
        assert isinstance(as_polars.transform({"temp": 1, "wind": 2}), dict)


def test_columns_made_from_an_array_are_named_after_its_features(table):
    frame = table.select(["temp", "sensor"]).to_pandas()
    filling = SimpleImputer(strategy="most_frequent")
    both = make_pipeline(filling, dprep.Pipeline([dprep.EncodeOneHot()])).fit(frame)
    assert list(both.get_feature_names_out()) == ["temp", *(f"sensor_s{i}" for i in range(6))]


def test_y_may_have_one_column_or_several(x):
    y = np.random.default_rng(0).normal(size=(len(x), 2))
    assert make_pipeline(fill_and_scale(), Ridge()).fit(x, y).predict(x).shape == y.shape
    supervised = dprep.Pipeline([dprep.EncodeTarget()])
    levels = pd.DataFrame({"k": ["a", "b"] * (len(x) // 2)})
    want = supervised.fit_transform(levels, y[:, 0])
    for column in (y[:, :1], pd.DataFrame(y[:, :1]), pl.DataFrame(y[:, :1]), pl.Series(y[:, 0])):
        pd.testing.assert_frame_equal(supervised.fit_transform(levels, column), want)


@pytest.mark.parametrize("step", [dprep.DropMissing(), dprep.Sort(by="temp")])
def test_steps_that_move_rows_are_refused_wherever_y_could_not_follow(step, x, y):
    moving = dprep.Pipeline([step, dprep.ImputeMean()])
    model = LogisticRegression().fit(x.fillna(0), y)
    for call in (
        lambda: moving.fit_transform(x, y),
        lambda: make_pipeline(moving, LogisticRegression()).fit(x, y),
        lambda: make_column_transformer(
            (moving, ["temp"]), (moving, ["temp", "wind"])
        ).fit_transform(x),
        lambda: make_pipeline(FrozenEstimator(moving.fit(x)), model).predict(x),
    ):
        with pytest.raises(dprep.JobError, match=r"step 1: .* out of line with y"):
            call()
    assert not moving.fit_transform(x).isna().any(axis=None)


def test_a_fitted_pipeline_may_have_steps_that_drop_only_the_rows_learnt_from(x, y):
    fitted = dprep.Pipeline([dprep.OutliersIQR(action="drop"), dprep.ImputeMean()]).fit(x)
    model = make_pipeline(FrozenEstimator(fitted), LogisticRegression()).fit(x, y)
    assert len(model.predict(x)) == len(x)


def test_neither_scikit_learn_nor_polars_is_imported():
    program = (
        "import sys, dprep; p = dprep.Pipeline([dprep.ScaleZScore()]).fit({'x': [1, 2]});"
        "p.transform({'x': 1}), p.set_params(**p.get_params()).get_feature_names_out();"
        "assert not {'sklearn', 'polars'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
