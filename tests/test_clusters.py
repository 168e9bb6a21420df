"""k-means and what is built on it, against scikit-learn and clusters that are known."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from support import floats

import dprep
from dprep import OutliersCluster, Pipeline, ReduceClusters
from dprep.summaries import points

close = np.testing.assert_allclose


def blobs(rows=300, k=3, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.integers(k, size=rows)
    x = rng.normal(size=(rows, 2)) + np.c_[20 * truth, 30 * (truth % 2)]
    return pd.DataFrame(x, columns=["x", "y"]), truth


def objective(x, centres):
    return cdist(x, centres, "sqeuclidean").min(axis=1).sum()


@pytest.fixture(params=[16_000, 40], ids=["in memory", "in passes"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(points, "_MOST_POINTS", request.param)


@pytest.mark.parametrize("offset", [0, 1e9])
def test_clear_clusters_are_found_and_numbered_by_their_centres(jobs, either_way, offset):
    frame, truth = blobs()
    got = jobs.output(frame + offset, [dprep.KMeans(k=3)], "kmeans").to_pandas()
    assert list(got) == ["cluster", "rows", "x", "y"]
    assert got["cluster"].tolist() == [0, 1, 2]
    assert got["rows"].tolist() == np.bincount(truth).tolist()
    close(got[["x", "y"]] - offset, frame.groupby(truth).mean(), atol=1e-6 if offset else 1e-12)


def test_scikit_learn_finds_nothing_to_move_and_nothing_much_better(either_way):
    x = np.random.default_rng(0).gamma(2, size=(600, 5))
    got = dprep.kmeans(x, k=4, tolerance=0)
    centres = got.to_numpy()[:, 2:]
    polished = KMeans(4, init=centres, n_init=1, tol=0).fit(x)
    close(centres, polished.cluster_centers_)
    assert got["rows"].tolist() == np.bincount(polished.labels_).tolist()
    assert objective(x, centres) < 1.05 * KMeans(4, n_init=10, random_state=0).fit(x).inertia_


@pytest.mark.parametrize("seed", range(4))
def test_a_small_cluster_among_large_ones_is_found(seed):
    rng = np.random.default_rng(0)
    centres, truth = rng.normal(size=(10, 32)), rng.choice(10, 3000, p=np.arange(1, 11) / 55)
    x = centres[truth] + rng.normal(size=(3000, 32))
    got = dprep.kmeans(x, k=10, seed=seed).to_numpy()[:, 2:]
    assert objective(x, got) < objective(x, centres)


def test_neither_the_cut_nor_the_order_shows_where_clusters_are_unclear(jobs, either_way):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["x", "y"])
    step = dprep.KMeans(k=4, max_iterations=3)
    got = jobs.output(frame, [step], "kmeans").to_pandas()
    close(dprep.kmeans(frame[::-1], k=4, max_iterations=3), got)


def test_an_extreme_that_the_sample_misses_gets_its_cluster():
    x = np.r_[np.random.default_rng(0).normal(size=200_000), 1e6]
    assert dprep.kmeans(x, k=2).to_numpy()[1].tolist() == [1, 1, 1e6]


def test_no_cluster_is_empty(jobs, either_way):
    table = {"x": [0.0] * 200 + [-0.0, 1, 2, 2, None], "empty": pa.nulls(205, pa.float64())}
    run = jobs.run(table, [ReduceClusters(k=5)], block_rows=50)
    want = {"cluster": [0, 1, 2], "rows": [201, 1, 2], "x": [0, 1, 2], "empty": [None] * 3}
    assert run.output.to_pydict() == want
    assert run.record["steps"][0]["notes"][1:] == [
        "1 row with a gap took no part in the clusters",
        "too few distinct rows for 5 clusters",
    ]


def test_each_group_has_its_own_clusters(jobs, either_way):
    frame, truth = blobs()
    frame["g"] = np.resize(["b", None, "a"], len(frame))
    got = jobs.output(frame, [ReduceClusters(k=3, by="g")]).to_pandas()
    want = frame.groupby(["g", truth], dropna=False).mean()
    assert got["g"].fillna("").tolist() == [*"aaabbb", "", "", ""]
    close(got[["x", "y"]], want)


def test_later_steps_see_the_centres_and_new_data_keeps_its_rows(jobs):
    frame, truth = blobs()
    run = jobs.run(frame, [ReduceClusters(k=3), dprep.ScaleZScore()])
    centres = frame.groupby(truth).mean()
    close(run.output.to_pandas()[["x", "y"]], (centres - centres.mean()) / centres.std(ddof=0))
    assert run.output["rows"].to_pylist() == np.bincount(truth).tolist()
    assert run.pipeline.transform(frame).shape == frame.shape
    again = Pipeline([ReduceClusters(k=3, on_new="run")]).fit(frame).transform(frame[:100])
    close(again[["x", "y"]], frame[:100].groupby(truth[:100]).mean())


def test_after_a_split_only_the_training_rows_are_replaced(jobs):
    frame, truth = blobs()
    frame["name"] = [f"n{i}" for i in range(len(frame))]
    split = dprep.Split(fractions={"train": 0.8, "test": 0.2}, shuffle=False)
    got = jobs.output(frame, [split, ReduceClusters(k=3)]).to_pandas()
    assert got["split"].tolist() == ["train"] * 3 + ["test"] * 60
    close(got[["x", "y"]][:3], frame[["x", "y"]][:240].groupby(truth[:240]).mean())
    assert got["rows"][:3].tolist() == np.bincount(truth[:240]).tolist()
    assert got["name"][:3].isna().all() and got["rows"][3:].isna().all()
    assert got[list(frame)][3:].to_numpy().tolist() == frame[240:].to_numpy().tolist()


def test_outliers_are_the_rows_far_from_scikit_learns_centres(jobs, either_way):
    frame, _ = blobs()
    model = KMeans(3, n_init=10, random_state=0).fit(frame)
    distance = pd.Series(model.transform(frame).min(axis=1))
    limit = 1.5 * (distance**2).groupby(model.labels_).transform("mean") ** 0.5
    got = jobs.output(frame, [OutliersCluster(k=3, threshold=1.5)])
    assert got["outlier"].to_pylist() == (distance > limit).tolist()
    clipped = Pipeline([OutliersCluster(k=3, threshold=1.5, action="clip")]).fit_transform(frame)
    close(model.transform(clipped).min(axis=1), np.minimum(distance, limit))


def test_an_extreme_row_does_not_hide_in_a_cluster_of_its_own(jobs):
    frame, _ = blobs()
    frame.loc[7] = 1e4, 1e4
    frame.loc[8:10] = [np.nan, 500], [np.nan, 30], [np.nan, np.nan]
    got = jobs.output(frame, [OutliersCluster(k=4)])
    assert np.flatnonzero(floats(got["outlier"])).tolist() == [7, 8]


def test_a_group_that_is_new_or_too_small_gets_the_overall_clusters():
    frame, _ = blobs()
    frame["g"] = np.where(frame["x"] < 10, "left", "right")
    frame.loc[0, "g"] = "lone"
    pipeline = Pipeline([OutliersCluster(k=3, by="g")]).fit(frame)
    new = {"x": [20, 20, 20, 20, 99], "y": [30] * 5, "g": ["left", "right", "lone", "new", "new"]}
    assert pipeline.transform(new)["outlier"] == [True, False, False, False, True]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"x": [1, np.inf]}, "'x' has 1 infinite value"),
        ({"x": [1, 1e200]}, "'x' has values whose square"),
        ({"x": [1e-200, 2e-200]}, "'x' varies on a scale"),
        ({"x": [1, None], "y": [None, 1]}, "every row has a gap in x, y"),
        ({"rows": [1, 2]}, "two columns named 'rows'"),
    ],
)
def test_refusals_name_the_cause(data, message):
    with pytest.raises(dprep.Error, match=message):
        dprep.kmeans(data, k=2)


def test_thousands_of_groups_of_uneven_size_in_several_blocks():
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.repeat(np.arange(2100), 2 + np.arange(2100) // 400))
    frame = pd.DataFrame({"g": groups, "x": rng.normal(size=len(groups))})
    pipeline = dprep.Pipeline([dprep.KMeans(k=1, by="g")], block_rows=3000).fit(frame)
    np.testing.assert_allclose(pipeline.results_["kmeans"].x, frame.groupby("g").x.mean())
