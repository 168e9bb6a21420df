"""Nearest neighbours and imputing from them, against scikit-learn and against sorting all pairs."""

import pickle
import shutil

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from sklearn.impute import KNNImputer
from sklearn.neighbors import NearestNeighbors
from support import ROOT, read

import dprep
import dprep.steps.knn
from dprep.families.pairs import search, tree
from dprep.families.pairs.metrics import METRICS


def normal(rows, width, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, width))


def frame(x):
    return pd.DataFrame(x).add_prefix("x")


def with_gaps(x, share=0.2):
    return np.where(np.random.default_rng(9).random(x.shape) < share, np.nan, x)


def assert_as_sorted(x, k, **parameters):
    """The very bits and rows that a stable sort of the matrix gives."""
    all_pairs = dprep.distance_matrix(x, **parameters).compute()
    np.fill_diagonal(all_pairs, np.nan)
    order = np.argsort(all_pairs, axis=1, kind="stable")[:, :k]
    nearest = np.take_along_axis(all_pairs, order, 1)
    row, rank = np.nonzero(~np.isnan(nearest))
    want = np.column_stack([row, rank + 1, order[row, rank], nearest[row, rank]])
    np.testing.assert_array_equal(dprep.neighbors(x, k=k, **parameters), want)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine"])
def test_neighbours_match_scikit_learn_on_every_cut(jobs, metric):
    x = normal(400, 9)
    got = jobs.output(frame(x), [{"neighbors": {"k": 4, "metric": metric}}], "neighbors", rtol=0)
    distances, rows = NearestNeighbors(n_neighbors=4, metric=metric).fit(x).kneighbors()
    assert got["neighbor"].to_pylist() == rows.ravel().tolist()
    np.testing.assert_allclose(got["distance"], distances.ravel(), 1e-11)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("gaps", [0, 0.3])
def test_ties_go_to_the_earliest_row(metric, gaps):
    assert_as_sorted(with_gaps(normal(300, 4).round() / 10, gaps), 7, metric=metric)


AWKWARD = {
    "far from the origin": lambda x: x + 1e12,
    "clusters too tight for the grid": lambda x: x * 1e-4 + 1e4 * np.sign(x[:, :1]),
    "clusters a few steps wide": lambda x: x + 300 * np.sign(x[:, :1]),
    "far outliers": lambda x: x * np.where(x[:, :1] > 2, 1e100, 1),
    "tiny": lambda x: x * 1e-60,
    "all scales": lambda x: x * 10 ** (12 * x[:, :1]),
    "nearly equal distances": lambda x: np.sign(x) + x * 1e-8,
    "sorted": lambda x: np.sort(x, axis=0),
    "all alike": lambda x: x * 0,
}


@pytest.mark.parametrize("shape", AWKWARD.values(), ids=AWKWARD)
def test_the_sieve_loses_no_neighbour(shape):
    x = shape(normal(1100, 5))
    assert_as_sorted(x, 3)
    assert_as_sorted(with_gaps(x), 3)
    assert_as_sorted(x, 3, metric="cosine")


@pytest.mark.parametrize("width", [1, 2, 33])
def test_the_sieve_holds_at_the_corners_of_its_box(width):
    """All rows are wanted, however far, and those that pad a panel are not."""
    x = np.sign(normal(70, 1)) * (1 + normal(70, width, 1) / 1e4)
    assert_as_sorted(x, 69)
    assert_as_sorted(with_gaps(x), 69)


def test_a_reference_in_many_blocks_with_ids(jobs):
    x, y = normal(90, 3), normal(2500, 3, 1)
    known = frame(y).assign(name=[f"y{i}" for i in range(len(y))])
    step = {"neighbors": {"k": 2, "reference": "known", "id": "name", "max_distance": 0.2}}
    tables = {"known": jobs.write(known[:1500], known[1500:])}
    run = jobs.run(frame(x).assign(name=range(100, 190)), [step], tables=tables, block_rows=700)
    distances, rows = NearestNeighbors(n_neighbors=2).fit(y).kneighbors(x)
    row, rank = np.nonzero(distances <= 0.2)
    assert 0 < len(row) < 180
    got = run.result("neighbors").to_pydict()
    assert (got["row"], got["rank"]) == (list(row + 100), list(rank + 1))
    assert got["neighbor"] == [f"y{i}" for i in rows[row, rank]]


@pytest.fixture
def trees(monkeypatch):
    """Gives small blocks a tree, and lists what each was asked."""
    monkeypatch.setattr(tree, "FEWEST_POINTS", 50)
    monkeypatch.setattr(search, "TILE", (8, 64))
    asked, widen = [], tree._beyond_rounding
    monkeypatch.setattr(tree, "_beyond_rounding", lambda each: asked.append(each) or widen(each))
    return asked


FOR_TREES = AWKWARD | {
    "plain": lambda x: x,
    "some ties": lambda x: x.round(1),
    "gaps": lambda x: with_gaps(x, 0.05),
    "huge": lambda x: x * 1e149,
    "squares that vanish": lambda x: x * 1e-161,
}


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev"])
@pytest.mark.parametrize("shape", FOR_TREES.values(), ids=FOR_TREES)
def test_a_tree_loses_no_neighbour(trees, shape, metric):
    assert_as_sorted(shape(normal(600, 2)), 3, metric=metric)
    assert trees


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "mahalanobis"])
def test_trees_in_scratch_give_the_same_lists(jobs, request, metric):
    x = normal(900, 3).round(1)
    x[700::20, 1] = np.nan
    steps = [
        {"neighbors": {"metric": metric}},
        {"distances": {"metric": metric, "max_distance": 0.1}},
    ]
    plain = jobs.run(frame(x), steps, block_rows=300)
    trees = request.getfixturevalue("trees")
    request.getfixturevalue("shrink")(bucket_bytes=25_000)  # two blocks to the first tree
    with_trees = jobs.run(frame(x), steps, block_rows=300)
    assert {np.ndim(each) for each in trees} == {0, 1}
    for name in ("neighbors", "distances"):
        assert len(plain.result(name)) and with_trees.result(name).equals(plain.result(name))


def test_few_rows_give_fewer_neighbours():
    x = {"a": [1, 0, 1], "b": [0, 1, 1]}
    got = dprep.neighbors(x, k=10**12, metric="jaccard", similarity=True)
    assert got.to_numpy()[:2].tolist() == [[0, 1, 2, 0.5], [0, 2, 1, 0]]
    assert len(got) == 6
    assert dprep.neighbors({"a": [1]}).empty
    assert dprep.neighbors(x, reference=pd.DataFrame(x)[:0]).empty


def test_the_penguins_job(tmp_path):
    shutil.copytree(ROOT / "jobs", tmp_path / "jobs", ignore=shutil.ignore_patterns("out"))
    dprep.run(tmp_path / "jobs/similar_penguins.yaml")
    similar = read(tmp_path / "jobs/out/similar_penguins/neighbors.parquet").to_pandas()
    species = read(ROOT / "jobs/data/penguins.parquet").to_pandas()["species"].to_numpy()
    assert len(similar) == 3 * len(species)
    assert (species[similar["row"]] == species[similar["neighbor"]]).mean() > 0.9  # chance: 0.36


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("few_donors", [10, 5000])
def test_imputing_matches_scikit_learn(jobs, monkeypatch, weights, few_donors):
    monkeypatch.setattr(dprep.steps.knn, "FEW_DONORS", few_donors)
    x, new = with_gaps(normal(300, 4), 0.3), with_gaps(normal(40, 4, 1), 0.4)
    x[5], x[3:, 3] = np.nan, np.nan  # a row with nothing, and a column with fewer than k donors
    oracle, step = KNNImputer(n_neighbors=4, weights=weights), dprep.ImputeKNN(k=4, weights=weights)
    np.testing.assert_allclose(
        jobs.output(frame(x), [step]).to_pandas(), oracle.fit_transform(x), 1e-6
    )
    pipeline = dprep.Pipeline([step]).fit(frame(x))
    got = pipeline.transform(dd.from_pandas(frame(new), npartitions=3)).compute()
    np.testing.assert_allclose(got, oracle.transform(new), 1e-6)


def test_rows_dealt_to_several_tasks_come_home(jobs, monkeypatch):
    x = frame(with_gaps(normal(17_000, 3), 0.01))
    got = jobs.run(x, [dprep.ImputeKNN()], block_rows=6000).output.to_pandas()
    monkeypatch.setattr(dprep.steps.knn, "FEW_DONORS", len(x))
    pd.testing.assert_frame_equal(got, dprep.Pipeline([dprep.ImputeKNN()]).fit_transform(x))


def test_twins_ties_and_strangers():
    x = {"a": [0, 2, 2, 1, 2, None], "b": [10, 20, 40, None, None, None], "c": [None] * 5 + [1]}
    got = dprep.Pipeline([dprep.ImputeKNN(k=1)]).fit_transform(x)
    assert got["b"] == pytest.approx([10, 20, 40, 10, 20, 70 / 3])
    got = dprep.Pipeline([dprep.ImputeKNN(k=3, weights="distance")]).fit_transform(x)
    assert got["b"][4] == 30


def test_donors_travel_with_the_pipeline(jobs, tmp_path):
    x, new = with_gaps(normal(200, 3)), with_gaps(normal(20, 3, 1))
    want = KNNImputer().fit(x).transform(new)
    run = jobs.run(frame(x), [dprep.ImputeKNN()])
    source = jobs.write(frame(x))
    job = {"input": source, "steps": [dprep.ImputeKNN()], "results": run.results, "overwrite": True}
    dprep.run(job)
    moved = run.results.rename(tmp_path / "moved")
    (donors,) = moved.glob("donors-*.parquet")
    assert read(donors).column_names == ["x0", "x1", "x2"]
    dprep.run({"input": jobs.write(frame(new)), "pipeline": moved, "output": tmp_path / "new"})
    np.testing.assert_allclose(read(tmp_path / "new").to_pandas(), want)
    loaded = dprep.load(moved)
    loaded.save(tmp_path / "a.json")
    dprep.Pipeline([dprep.ImputeKNN()]).fit(frame(new)).save(tmp_path / "b.json")
    donors.write_bytes(donors.read_bytes()[:-9])
    with pytest.raises(dprep.JobError, match="is not as it was saved"):
        dprep.load(moved)
    donors.unlink()
    with pytest.raises(dprep.JobError, match=f"needs {donors.name} beside it"):
        dprep.load(moved)
    copies = dprep.load(tmp_path / "a.json"), dprep.load(tmp_path / "new.dprep")
    for copy in (*copies, pickle.loads(pickle.dumps(loaded))):
        np.testing.assert_allclose(copy.transform(frame(new)), want)


def test_too_many_donors_are_refused(shrink):
    shrink(state_bytes=2000)
    with pytest.raises(dprep.Error, match=r"100 donor rows need 1\.6 kB.*Fit on a sample"):
        dprep.Pipeline([dprep.ImputeKNN()]).fit(normal(100, 2))
