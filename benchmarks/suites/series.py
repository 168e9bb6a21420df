"""Windows along one series, and along 100,000 interleaved ones."""

from harness import Benchmark

from suites import FLOATS, X


def _median(size, **options):
    """Windows shrink at the ends, since every peer can do that."""
    step = {"columns": X, "size": size, "statistic": "median", "edges": "shrink", **options}
    return ({"smooth_window": step},)


def _median_peers(size):
    def polars(source, target):
        import polars as pl

        x = pl.col(FLOATS)
        median = pl.when(x.is_not_null()).then(x.rolling_median(size, min_samples=1, center=True))
        table = pl.scan_parquet(source).with_columns(median)
        table.sink_parquet(f"{target}/out.parquet", compression="snappy")

    def dask(source, target):
        import dask.dataframe as dd

        def smooth(frame):
            x = frame[FLOATS]
            median = x.rolling(size, min_periods=1, center=True).median().where(x.notna())
            return frame.assign(**median)

        table = dd.read_parquet(source)
        table = table.map_overlap(smooth, size // 2, size // 2, meta=table._meta)
        table.to_parquet(target, write_index=False, use_dictionary=["store", "channel"])

    return polars, dask


class WindowMedian(Benchmark):
    """Window median of 5 on 12 columns."""

    dprep = _median(5)
    polars, dask = _median_peers(5)


class WideWindowMedian(Benchmark):
    """Window median of 101 on 12 columns."""

    dprep = _median(101)
    polars, dask = _median_peers(101)


class InterleavedWindowMedian(Benchmark):
    """Window median of 5 in 100,000 interleaved series."""

    table = "customers"
    dprep = _median(5, by="customer")
    dprep_without_by = _median(5)


class InterleavedInterpolation(Benchmark):
    """Linear interpolation in 100,000 interleaved series."""

    table = "customers"
    dprep = ({"impute_interpolate": {"columns": X, "by": "customer"}},)
    dprep_without_by = ({"impute_interpolate": {"columns": X}},)


class InterleavedExponential(Benchmark):
    """Exponential smoothing in 100,000 interleaved series."""

    table = "customers"
    dprep = ({"smooth_exponential": {"columns": X, "alpha": 0.1, "by": "customer"}},)
    dprep_without_by = ({"smooth_exponential": {"columns": X, "alpha": 0.1}},)
