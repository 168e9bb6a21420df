"""Transforms of signals, PCA and k-means."""

from harness import Benchmark

from suites import X

KEEP = 32


def _haar(x):
    import numpy as np
    import pywt

    return np.hstack(pywt.wavedec(x, "haar", axis=1)[: KEEP.bit_length()])


def _dct(x):
    import scipy.fft

    return scipy.fft.dct(x, norm="ortho")[:, :KEEP]


def _dft(x):
    import numpy as np
    import scipy.fft

    parts = scipy.fft.rfft(x, norm="ortho")[:, : KEEP // 2 + 1].copy().view(float)
    return np.hstack([parts[:, :1], parts[:, 2 : KEEP + 1] * np.sqrt(2)])


def _with_dask(transform):
    def dask(source, target):
        import dask.config
        import dask.dataframe as dd
        import numpy as np
        import pandas as pd

        names = [f"c{j}" for j in range(KEEP)]

        def reduce(frame):
            ids = frame.pop("id")
            x = np.stack(frame["x"].to_numpy()) if "x" in frame else frame.to_numpy()
            return pd.DataFrame(transform(x), frame.index, names, copy=False).assign(id=ids)

        dask.config.set({"dataframe.convert-string": False})
        meta = dict.fromkeys(names, float) | {"id": "int64"}
        reduced = dd.read_parquet(source).map_partitions(reduce, meta=meta)
        reduced.to_parquet(target, write_index=False, use_dictionary=False)

    return dask


class Haar(Benchmark):
    """32 Haar coefficients of 256 columns."""

    table = "signals"
    rows = 2_000_000
    dprep = ({"reduce_haar": {"columns": X, "keep": KEEP}},)
    dask_pywavelets = _with_dask(_haar)


class DCT(Benchmark):
    """32 cosine coefficients of 256 columns."""

    table = "signals"
    rows = 2_000_000
    dprep = ({"reduce_dct": {"columns": X, "keep": KEEP}},)
    dask_scipy = _with_dask(_dct)


class DFT(Benchmark):
    """32 Fourier coefficients of 256 columns."""

    table = "signals"
    rows = 2_000_000
    dprep = ({"reduce_dft": {"columns": X, "keep": KEEP}},)
    dask_scipy = _with_dask(_dft)


class HaarOfLists(Benchmark):
    """32 Haar coefficients of lists of 256 values."""

    table = "signal_lists"
    rows = 2_000_000
    dprep = Haar.dprep
    dask_pywavelets = Haar.dask_pywavelets


def _persisted(source):
    """The table in memory, since dask-ml goes over it many times."""
    import dask.dataframe as dd

    return dd.read_parquet(source).to_dask_array().persist().compute_chunk_sizes()


class PCA(Benchmark):
    """8 principal components of 32 columns."""

    table = "blobs"
    rows = 8_000_000
    dprep = ({"reduce_pca": {"keep": 8}},)

    def dask_ml(source, target):
        import dask.dataframe as dd
        from dask_ml.decomposition import PCA

        x = _persisted(source)
        scores = PCA(8, svd_solver="full").fit(x).transform(x)
        frame = dd.from_dask_array(scores, [f"pc_{j}" for j in range(8)])
        frame.to_parquet(target, write_index=False, use_dictionary=False)


class KMeans(Benchmark):
    """k-means with 10 clusters in 32 columns."""

    table = "blobs"
    rows = 8_000_000
    writes_output = False
    dprep = ({"kmeans": {"k": 10}},)

    def dask_ml(source, target):
        from dask_ml.cluster import KMeans

        return KMeans(10, random_state=0).fit(_persisted(source)).cluster_centers_
