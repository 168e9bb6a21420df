"""Quantiles and profiles."""

from harness import Benchmark

from suites import FLOATS, X

DECILES = [i / 10 for i in range(1, 10)]


class Deciles(Benchmark):
    """Nine exact deciles of 12 columns."""

    writes_output = False
    dprep = ({"quantiles": {"columns": X, "q": DECILES}},)

    def polars(source, target):
        import polars as pl

        pl.scan_parquet(source).select(pl.col(FLOATS).quantile(DECILES, "linear")).collect()

    def duckdb(source, target):
        import duckdb

        duckdb.sql("SET enable_progress_bar = false")
        wanted = ", ".join(f"quantile_cont({c}, {DECILES})" for c in FLOATS)
        duckdb.sql(f"SELECT {wanted} FROM '{source}/*.parquet'").fetchall()

    def dask_approximate(source, target):
        import dask.dataframe as dd

        dd.read_parquet(source, columns=FLOATS).quantile(DECILES).compute()


class Profile(Benchmark):
    """Profile of 15 columns."""

    writes_output = False
    dprep = ("profile",)
    dprep_approximate = ({"profile": {"approximate": True}},)

    def duckdb_approximate(source, target):
        import duckdb

        duckdb.sql("SET enable_progress_bar = false")
        duckdb.sql(f"SUMMARIZE FROM '{source}/*.parquet'").fetchall()
