"""Distances against SciPy and scikit-learn."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist, pdist
from sklearn.metrics.pairwise import nan_euclidean_distances

import dprep
import dprep.functions
import dprep.pairs
import dprep.runs

METRICS = pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
SCIPY = {"euclidean": "euclidean", "manhattan": "cityblock"}


def points(rows, width, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, width))).add_prefix("x")


@METRICS
@pytest.mark.parametrize("width", [1, 7, 32])
def test_the_matrix_matches_scipy_for_every_kind_of_input(jobs, monkeypatch, metric, width):
    monkeypatch.setattr(dprep.functions, "TILE_BYTES", 8 * 64 * 150)
    x, y = points(131, width), points(301, width, 1)
    want = cdist(x, y, SCIPY[metric])
    pairs = [
        (x.to_numpy(), y.to_numpy()),
        (da.from_array(x.to_numpy(), (50, 3)), da.from_array(y.to_numpy(), 99)),
        (dd.from_pandas(x, npartitions=3), jobs.write(y[:7], y[7:]) if width > 1 else y),
    ]
    for left, right in pairs:
        lazy = dprep.distance_matrix(left, right, metric=metric)
        assert isinstance(lazy, da.Array)
        np.testing.assert_allclose(lazy.compute(), want, 1e-13)
    np.testing.assert_allclose(lazy[5:9].compute(), want[5:9], 1e-13)


@METRICS
def test_a_square_matrix_is_exactly_symmetric_with_a_zero_diagonal(metric):
    matrix = dprep.distance_matrix(points(200, 9) + 1e9, metric=metric).compute()
    assert (matrix == matrix.T).all()
    assert not matrix.diagonal().any()


@METRICS
@pytest.mark.parametrize("limit", [None, 2.5])
def test_pairs_are_listed_once_and_in_order(jobs, monkeypatch, metric, limit):
    monkeypatch.setattr(dprep.pairs, "TILE_PAIRS", 50)
    monkeypatch.setattr(dprep.runs, "ONE_FILE_ROWS", 1500)
    x = points(70, 4)
    want = pd.DataFrame(dict(zip(["left", "right"], np.triu_indices(70, 1), strict=True)))
    want = want.assign(distance=pdist(x, SCIPY[metric])).query(f"distance <= {limit or 99}")
    step = {"distances": {"metric": metric, "max_distance": limit}}
    np.testing.assert_allclose(jobs.output(x, [step], "distances").to_pandas(), want, 1e-13)


def test_a_reference_table_with_ids(jobs):
    x, y = points(5, 2).assign(name=list("abcde")), points(3, 2, 1).assign(name=list("xyz"))
    step = {"distances": {"reference": "known", "id": "name"}}
    got = jobs.output(x, [step], "distances", tables={"known": jobs.write(y)}).to_pandas()
    assert list(got["left"] + got["right"]) == [a + b for a in "abcde" for b in "xyz"]
    np.testing.assert_allclose(got["distance"], cdist(x[["x0", "x1"]], y[["x0", "x1"]]).ravel())
    pd.testing.assert_frame_equal(dprep.distances(x, reference=y, id="name"), got)
    with pytest.raises(dprep.JobError, match="reference: there is no column 'x1'"):
        dprep.distances(x, reference=y[["x0"]])


def test_gaps_are_treated_as_scikit_learn_treats_them():
    x = points(40, 3).mask(points(40, 3, 1) > 0.3).to_numpy()
    got = dprep.distance_matrix(x).compute()
    np.testing.assert_allclose(got, nan_euclidean_distances(x), atol=1e-7)
    assert dprep.distances([[1, None, 2.0], [4, 5, 3]], metric="manhattan")["distance"][0] == 6


def test_close_points_far_from_the_origin():
    result = dprep.distances({"a": [1e9, 1e9 + 3, -1e9], "b": [0, 4, 0]}, max_distance=5)
    assert result.to_numpy().tolist() == [[0, 1, 5]]
