"""Nearest neighbours, imputing from them, and distance matrices.

A matrix of 20,000 rows itself takes 3,200 MB. Where SciPy and scikit-learn both have a metric and
one is always the faster, only that one is timed.
"""

from harness import Benchmark

from suites import FLOATS, X


def _points(source, columns=None):
    import numpy as np
    import pyarrow.parquet as pq

    table = pq.ParquetFile(f"{source}/part-0000.parquet").read(columns)
    if table.schema.types[0] != "double" or table[0].null_count:
        return np.column_stack([column.to_numpy() for column in table.columns])
    return np.column_stack([np.from_dlpack(column.combine_chunks()) for column in table.columns])


def _write(target, **columns):
    import pyarrow as pa
    import pyarrow.parquet as pq

    pq.write_table(pa.table(columns), f"{target}/out.parquet")


class Neighbors(Benchmark):
    """10 exact neighbours in 32 columns."""

    table = "points"
    rows = 100_000
    writes_output = False
    dprep = ({"neighbors": {"k": 10}},)

    def scikit_learn(source, target):
        from sklearn.neighbors import NearestNeighbors

        search = NearestNeighbors(n_neighbors=10, algorithm="brute").fit(_points(source))
        distances, rows = search.kneighbors()
        _write(target, neighbor=rows.ravel(), distance=distances.ravel())

    def faiss_float32(source, target):
        import faiss

        x = _points(source).astype("float32")
        index = faiss.IndexFlatL2(x.shape[1])
        index.add(x)
        squares, rows = index.search(x, 11)
        _write(target, neighbor=rows[:, 1:].ravel(), distance=squares[:, 1:].ravel() ** 0.5)


class NeighborsInSpace(Benchmark):
    """10 exact neighbours in 3 columns."""

    table = "points"
    rows = 1_000_000
    writes_output = False
    dprep = ({"neighbors": {"k": 10, "columns": FLOATS[:3]}},)

    def scikit_learn(source, target):
        from sklearn.neighbors import NearestNeighbors

        search = NearestNeighbors(n_neighbors=10, n_jobs=2).fit(_points(source, FLOATS[:3]))
        distances, rows = search.kneighbors()
        _write(target, neighbor=rows.ravel(), distance=distances.ravel())


class ImputeKNN(Benchmark):
    """Imputing 12 columns from 5 neighbours."""

    rows = 100_000
    dprep = ({"impute_knn": {"columns": X}},)

    def scikit_learn(source, target):
        """Smaller chunks than its default are quicker, and keep it under 1 GB."""
        import sklearn
        from sklearn.impute import KNNImputer

        with sklearn.config_context(working_memory=128):
            filled = KNNImputer().fit_transform(_points(source, FLOATS))
        _write(target, **dict(zip(FLOATS, filled.T, strict=True)))


def _dprep(metric, **more):
    def dprep(source, target):
        import dprep

        dprep.distance_matrix(source, metric=metric, **more).compute()

    return dprep


def _scipy(metric, **more):
    def scipy(source, target):
        from scipy.spatial.distance import pdist, squareform

        squareform(pdist(_points(source), metric, **more))

    return scipy


def _scikit_learn(metric, n_jobs=1, prepare=lambda x: x):
    """Those of its metrics that stand on BLAS use both cores as they are."""

    def scikit_learn(source, target):
        from sklearn.metrics import pairwise_distances

        pairwise_distances(prepare(_points(source)), metric=metric, n_jobs=n_jobs)

    return scikit_learn


def _centred(x):
    return x - x.mean(axis=1, keepdims=True)


def _whitened(x):
    import numpy as np

    return x @ np.linalg.cholesky(np.linalg.inv(np.cov(x.T)))


def _dask_ml(metric):
    def dask_ml(source, target):
        import dask.array as da
        import numpy as np
        from dask_ml.metrics import pairwise_distances

        x = _points(source)
        lazy = pairwise_distances(da.from_array(x, (400, -1)), x, metric=metric)
        lazy.store(np.empty(lazy.shape), lock=False)

    return dask_ml


class _Matrix:
    table = "points"
    rows = 20_000
    also_warm = True


class EuclideanMatrix(_Matrix, Benchmark):
    """Euclidean matrix of 32 columns, into memory."""

    dprep, scipy = _dprep("euclidean"), _scipy("euclidean")
    scikit_learn, dask_ml = _scikit_learn("euclidean"), _dask_ml("euclidean")


class ManhattanMatrix(_Matrix, Benchmark):
    """Manhattan matrix of 32 columns, into memory."""

    dprep, scipy = _dprep("manhattan"), _scipy("cityblock")
    scikit_learn, dask_ml = _scikit_learn("manhattan", n_jobs=-1), _dask_ml("manhattan")


class ChebyshevMatrix(_Matrix, Benchmark):
    """Chebyshev matrix of 32 columns, into memory."""

    dprep, scipy = _dprep("chebyshev"), _scipy("chebyshev")


class MinkowskiMatrix(_Matrix, Benchmark):
    """Minkowski matrix (p = 3) of 32 columns, into memory."""

    also_warm = False
    dprep, scipy = _dprep("minkowski", p=3), _scipy("minkowski", p=3)


class CosineMatrix(_Matrix, Benchmark):
    """Cosine matrix of 32 columns, into memory."""

    dprep, scikit_learn = _dprep("cosine"), _scikit_learn("cosine")


class CorrelationMatrix(_Matrix, Benchmark):
    """Correlation matrix of 32 columns, into memory."""

    dprep, scikit_learn = _dprep("correlation"), _scikit_learn("cosine", prepare=_centred)


class MahalanobisMatrix(_Matrix, Benchmark):
    """Mahalanobis matrix of 32 columns, into memory."""

    dprep, scikit_learn = _dprep("mahalanobis"), _scikit_learn("euclidean", prepare=_whitened)


class DotMatrix(_Matrix, Benchmark):
    """Dot products of 32 columns, into memory."""

    dprep = _dprep("dot", similarity=True)

    def scikit_learn(source, target):
        from sklearn.metrics.pairwise import linear_kernel

        linear_kernel(_points(source))


class JaccardMatrix(_Matrix, Benchmark):
    """Jaccard matrix of 256 bits, into memory."""

    table = "bits"
    dprep, scipy = _dprep("jaccard"), _scipy("jaccard")


class HammingMatrix(_Matrix, Benchmark):
    """Hamming and matching matrix of 256 bits, into memory.

    SciPy has one metric for both: the share of bits that differ.
    """

    table = "bits"
    dprep, dprep_matching, scipy = _dprep("hamming"), _dprep("matching"), _scipy("hamming")


class DistanceSums(_Matrix, Benchmark):
    """Each row's sum of Euclidean distances in 32 columns, with no matrix held."""

    def dprep(source, target):
        import dprep

        dprep.distance_matrix(source).sum(axis=1).compute()

    def scikit_learn(source, target):
        from sklearn.metrics import pairwise_distances_chunked

        options = {"reduce_func": lambda strip, start: strip.sum(axis=1), "working_memory": 16}
        list(pairwise_distances_chunked(_points(source), **options))
