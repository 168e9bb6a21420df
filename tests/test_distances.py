"""Every metric against SciPy, scikit-learn, or its definition written out."""

import shutil
from itertools import combinations
from types import SimpleNamespace

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.spatial import distance
from scipy.spatial.distance import cdist, pdist
from sklearn.metrics.pairwise import nan_euclidean_distances
from support import PENGUINS, floats, read

import dprep
import dprep.families.pairs.listing
import dprep.functions
import dprep.runs
from dprep.families.pairs.metrics import METRICS


def tanimoto(a, b):
    return 1 - a @ b / (a @ a + b @ b - a @ b)


ORACLES = {name: name for name in ("euclidean", "chebyshev", "cosine", "correlation")} | {
    "manhattan": "cityblock",
    "min": lambda a, b: np.abs(a - b).min(),
    "dot": lambda a, b: -a @ b,
    "tanimoto": tanimoto,
    "mahalanobis": "mahalanobis",
}


def points(rows, width, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(rows, width))).add_prefix("x")


def matrix(*tables, **parameters):
    return dprep.distance_matrix(*tables, **parameters).compute()


@pytest.mark.parametrize("metric", ORACLES)
@pytest.mark.parametrize("width", [3, 33])
def test_numeric_metrics_match_scipy(metric, width):
    x, y = points(37, width), points(61, width, 1)
    want = cdist(x, y, ORACLES[metric])
    np.testing.assert_allclose(matrix(x, y, metric=metric), want, 1e-11, 1e-14)


@pytest.mark.parametrize("p", [0.5, 1, 1.5, 2, 3, 3.3, 20])
def test_minkowski_matches_scipy(p):
    x = points(30, 5)
    np.testing.assert_allclose(matrix(x, metric="minkowski", p=p), cdist(x, x, "minkowski", p=p))


@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_a_high_power_neither_overflows_nor_vanishes(unit):
    x = points(9, 4)
    got = matrix(x * unit, metric="minkowski", p=40)
    np.testing.assert_allclose(got, unit * cdist(x, x, "minkowski", p=40))


@pytest.mark.parametrize("width", [3, 64, 130])
def test_binary_metrics_match_scipy(width):
    x, y = (points(rows, width, rows).to_numpy() > 0.5 for rows in (40, 21))
    np.testing.assert_allclose(matrix(x, y, metric="matching"), cdist(x, y, "hamming"))
    assert (matrix(x, y, metric="hamming") == (x[:, None] != y).sum(axis=2)).all()
    for metric, left in [("jaccard", x), ("jaccard", x * -2.5), ("tanimoto", x)]:
        np.testing.assert_allclose(matrix(left, y, metric=metric), cdist(x, y, "jaccard"))
    np.testing.assert_allclose(matrix(x, y), cdist(x, y))


def test_every_kind_of_input_and_every_tile_gives_the_same_bits(jobs, monkeypatch):
    monkeypatch.setattr(dprep.functions, "TILE_BYTES", 8 * 256 * 150)
    x, y = points(331, 7), points(1101, 7, 1)
    want = matrix(x.to_numpy(), y.to_numpy())
    np.testing.assert_allclose(want, cdist(x, y), 1e-13)
    pairs = [
        (da.from_array(x.to_numpy(), (50, 3)), da.from_array(y.to_numpy(), 599)),
        (dd.from_pandas(x, npartitions=3), jobs.write(y[:7], y[7:])),
    ]
    for left, right in pairs:
        lazy = dprep.distance_matrix(left, right)
        assert isinstance(lazy, da.Array)
        assert (lazy.compute() == want).all()
        assert (lazy[5:].compute() == want[5:]).all()
    lazy[0] = -1
    assert (lazy.compute()[0] == -1).all()
    assert matrix(x[:0], y).shape == (0, 1101)


@pytest.mark.parametrize("metric", sorted(METRICS.keys() - {"dot"}))
def test_a_square_matrix_is_exactly_symmetric_with_a_zero_diagonal(metric):
    x = (points(1100, 4).round() + 1e9).mask(points(1100, 4, 1) > 3)
    x = x.dropna() if metric == "mahalanobis" else x
    square = matrix(x, metric=metric)
    np.testing.assert_array_equal(square, square.T)
    np.testing.assert_array_equal(square, dprep.distance_matrix(x, metric=metric)[:, ::1].copy())
    assert not square.diagonal().any()


def test_the_textbook_vectors():
    x = [[0, 0, 1, 1, 3, 0, 1], [0, 4, 3, 1, 1, 0, 0], [1, 3, 1, 0, 0, 1, 0]]
    want = {"cosine": [7 / 18, 1 / 12, 5 / 6], "dot": [7, 1, 15], "jaccard": [3 / 5, 1 / 7, 1 / 3]}
    for metric, values in want.items():
        got = dprep.distances(x, metric=metric, similarity=True)["distance"]
        np.testing.assert_allclose(got, values)
    assert list(dprep.distances(x, metric="manhattan")["distance"]) == [9, 10, 7]


@pytest.mark.parametrize("metric", ["cosine", "jaccard", "tanimoto", "correlation"])
def test_a_zero_vector_is_like_another_and_unlike_the_rest(metric):
    x = [[0, 0, 0], [0, 0, 0], [0.3, 0, 0.7], [0, 0, None]]
    got = dprep.distances(x, metric=metric)["distance"]
    assert list(got) == [0, 1, 0, 1, 0, 1]


@pytest.mark.parametrize(
    "metric", sorted([*ORACLES.keys() - {"mahalanobis"}, "hamming", "jaccard"])
)
def test_columns_with_a_gap_are_left_out(metric):
    x = points(25, 8).round(1).mask(points(25, 8, 1) > 1.2).to_numpy(copy=True)
    x[-1] = np.nan
    oracle = ORACLES.get(metric) or {
        "hamming": lambda a, b: (a != b).sum(),
        "jaccard": lambda a, b: distance.jaccard(a != 0, b != 0),
    }.get(metric)
    power = {"euclidean": 0.5, "manhattan": 1, "dot": 1, "hamming": 1}.get(metric, 0)

    def shared(a, b):
        both = ~np.isnan(a + b)
        if not both.any():
            return np.nan
        return cdist([a[both]], [b[both]], oracle)[0, 0] * both.mean() ** -power

    np.testing.assert_allclose(matrix(x, metric=metric), cdist(x, x, shared), 1e-11, 1e-14)
    if metric == "euclidean":
        np.testing.assert_allclose(matrix(x), nan_euclidean_distances(x), atol=1e-7)


def test_mahalanobis_ignores_units_and_columns_that_add_nothing(jobs):
    x = points(40, 3) @ points(3, 3, 1).to_numpy()
    more = (x * [1e-6, 1, 1e6]).add_prefix("x").assign(flat=0.1, sum=x[0] + x[1])
    got = jobs.output(more, [{"distances": {"metric": "mahalanobis"}}], "distances")
    np.testing.assert_allclose(floats(got["distance"]), pdist(x, "mahalanobis"), 1e-9)
    more.loc[0, "x0"] = np.nan
    assert np.isnan(matrix(more, metric="mahalanobis")).all(axis=1).tolist() == [1] + [0] * 39


def test_close_points_far_from_the_origin():
    result = dprep.distances({"a": [1e9, 1e9 + 3, -1e9], "b": [0, 4, 0]}, max_distance=5)
    assert result.to_numpy().tolist() == [[0, 1, 5]]
    near = [[1e9, 0], [1e9, 1]]
    assert matrix(near, metric="cosine")[0, 1] == pytest.approx(0.5e-18, rel=1e-6, abs=0)
    assert matrix(near, metric="tanimoto")[0, 1] == pytest.approx(1e-18, rel=1e-9, abs=0)


def gower(frame, nominal, asymmetric):
    ranges = {name: frame[name].max() - frame[name].min() for name in frame if name not in nominal}
    for a, b in combinations(frame.to_dict("records"), 2):
        terms = [
            a[n] != b[n] if n in nominal or not ranges[n] else abs(a[n] - b[n]) / ranges[n]
            for n in frame
            if pd.notna(a[n]) and pd.notna(b[n]) and (n != asymmetric or a[n] or b[n])
        ]
        yield np.mean(terms) if terms else np.nan


def test_gower_on_every_kind_of_column(jobs, table):
    frame = table[:40].drop_columns("id").to_pandas().astype({"humid": float}).assign(flat=7)
    ranks = np.arange(40) % 4
    size = pd.Categorical.from_codes(ranks - 1 + (ranks == 3), ["S", "M", "L", "XL", "XXL"], True)
    parameters = {
        "metric": "gower",
        "asymmetric": ["sunny"],
        "ordinal": {"city": ["Oslo", "Pune", "Lima"]},
    }
    got = jobs.output(frame.assign(size=size), [{"distances": parameters}], "distances")
    plain = frame.assign(
        size=np.where(size.codes < 0, np.nan, size.codes),
        city=frame["city"].map({"Oslo": 0, "Pune": 1, "Lima": 2}),
    )
    want = list(gower(plain, {"sensor", "label", "sunny"}, "sunny"))
    np.testing.assert_allclose(floats(got["distance"]), want, 1e-12)
    square = matrix(frame.assign(size=size), similarity=True, **parameters)
    np.testing.assert_allclose(1 - square[np.triu_indices(40, 1)], want, 1e-12)


def test_gower_matches_daisy_on_the_first_penguins():
    """R's cluster 2.1.4, with the size class as an ordered factor."""
    frame = read(PENGUINS)[:40].to_pandas()
    frame["size"] = pd.cut(frame["body_mass_g"], [0, 3400, 3900, np.inf], labels=["S", "M", "L"])
    want = [0.16994903958500873, 0.2903337844875935, 0.0, 0.22054893836475323]
    np.testing.assert_allclose(matrix(frame, metric="gower")[0, 1:5], want, 1e-13)


def test_categories_and_ranges_come_from_both_tables():
    x = pa.table({"c": ["a", "b"], "n": [0, 1], "t": pa.array([0, 2], pa.timestamp("s"))})
    y = pa.table({"c": ["b", "z"], "n": [4.0, 1], "t": pa.array([2000, 0], pa.timestamp("ms"))})
    assert matrix(x, y, metric="hamming").tolist() == [[3, 2], [1, 2]]
    np.testing.assert_allclose(3 * matrix(x, y, metric="gower"), [[3, 1.25], [0.75, 2]])


def test_ordered_categories_whose_files_hold_only_some_levels(jobs):
    def file(*levels):
        return pd.DataFrame({"size": pd.Categorical(levels, levels, ordered=True)})

    got = matrix(jobs.write(file("M", "L"), file("S", "M", "L")), columns=["size"])
    assert got[2].tolist() == [0.5, 1, 0, 0.5, 1]
    assert matrix({"size": ["L"]}, file("S", "M", "L"), metric="gower").tolist() == [[1, 0.5, 0]]
    with pytest.raises(dprep.Error, match=r"disagree on its levels.*ordinal"):
        matrix(jobs.write(file("S", "L"), file("M", "L")), metric="gower")


@pytest.mark.parametrize("limit", [None, 2.5])
def test_pairs_are_listed_once_and_in_order(jobs, monkeypatch, limit):
    monkeypatch.setattr(dprep.families.pairs.listing, "TILE_PAIRS", 50)
    monkeypatch.setattr(dprep.runs, "ONE_FILE_ROWS", 1500)
    x = points(70, 4)
    want = pd.DataFrame(dict(zip(["left", "right"], np.triu_indices(70, 1), strict=True)))
    want = want.assign(distance=pdist(x)).query(f"distance <= {limit or 99}")
    step = {"distances": {"max_distance": limit}}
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


def test_pairs_that_would_not_fit_are_refused_before_any_is_written(jobs, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1e6))
    x = points(1000, 2)
    with pytest.raises(
        dprep.Error, match=r"499,500 pairs would take .* MB.*neighbors.*max_distance"
    ):
        jobs.run(x, [{"distances": {}}])
    with pytest.raises(dprep.Error, match=r"about 4\d\d,\d+ pairs.*lower max_distance"):
        jobs.run(x, [{"distances": {"max_distance": 4}}])
    assert not list(jobs.root.rglob("*out*"))
    got = jobs.run(x, [{"distances": {"max_distance": 0.3}}]).result("distances")
    assert len(got) == (pdist(x) <= 0.3).sum()


@pytest.mark.filterwarnings("ignore:Increasing number of chunks")
def test_what_would_not_fit_in_memory_is_refused():
    x = np.zeros((1_000_000, 1))
    with pytest.raises(dprep.Error, match="TB, and memory has room"):
        dprep.distances(x)
    with pytest.raises(dprep.Error, match=r"8\.0 TB, and memory has room"):
        matrix(x)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"metric": "cosin"}, "Did you mean 'cosine'"),
        ({"similarity": True}, "euclidean has no similarity"),
        ({"p": 3}, "p is for minkowski"),
        ({"asymmetric": ["n"]}, "asymmetric is for gower"),
        ({"metric": "gower", "asymmetric": ["text"]}, "only boolean or numeric"),
        ({"columns": ["text"]}, "only numeric or boolean"),
        ({"columns": ["n"], "ordinal": {"text": ["a"]}}, "not among columns"),
        ({"columns": ["text"], "ordinal": {"text": ["a"]}}, "'b', which is not among its levels"),
        ({"metric": "jaccard", "ordinal": {"n": [1, 2]}}, "cannot be ordinal"),
        ({"columns": ["endless"]}, "1 infinite value"),
        ({"columns": ["huge"]}, "Change its units"),
        ({"columns": ["n"], "metric": "hamming"}, "Cast it to text"),
        ({"columns": ["gappy"], "metric": "mahalanobis"}, "needs a covariance"),
    ],
)
def test_refusals(parameters, message):
    x = {"n": [2**60, 2**60 + 1], "text": ["a", "b"], "endless": [0, np.inf], "huge": [0, 1e200]}
    with pytest.raises(dprep.Error, match=message):
        matrix(x | {"gappy": [1, None]}, **parameters)
