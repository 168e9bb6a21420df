"""Filling and scaling, sampling and EM."""

from harness import Benchmark

from suites import FLOATS, X


class FillAndScale(Benchmark):
    """Mean fill and z-score."""

    dprep = ({"impute_mean": {"columns": X}}, {"scale_zscore": {"columns": X}})

    def polars(source, target):
        """Statistics in one streaming pass; the spread after the fill follows from that before."""
        import polars as pl

        table, x = pl.scan_parquet(source), pl.col(FLOATS)
        spread = (x.var(ddof=0) * x.count() / pl.len()).sqrt().name.suffix("_std")
        learnt = table.select(x.mean(), spread).collect(engine="streaming").row(0, named=True)
        scaled = (((pl.col(c) - learnt[c]) / learnt[f"{c}_std"]).fill_null(0) for c in FLOATS)
        table.with_columns(scaled).sink_parquet(f"{target}/out.parquet", compression="snappy")

    def duckdb(source, target):
        import duckdb

        duckdb.sql("SET enable_progress_bar = false")
        table = f"'{source}/*.parquet'"
        wanted = ", ".join(f"avg({c}), sqrt(var_pop({c}) * count({c}) / count(*))" for c in FLOATS)
        learnt = duckdb.sql(f"SELECT {wanted} FROM {table}").fetchall()[0]
        scaled = ", ".join(
            f"coalesce(({c} - {mean:e}) / {std:e}, 0) AS {c}"
            for c, mean, std in zip(FLOATS, learnt[::2], learnt[1::2], strict=True)
        )
        duckdb.sql(f"COPY (SELECT * REPLACE ({scaled}) FROM {table}) TO '{target}/out.parquet'")

    def dask_ml(source, target):
        import dask.dataframe as dd
        from dask_ml.impute import SimpleImputer
        from dask_ml.preprocessing import StandardScaler

        table = dd.read_parquet(source)
        scaled = StandardScaler().fit_transform(SimpleImputer().fit_transform(table[FLOATS]))
        table = table.assign(**{c: scaled[c] for c in FLOATS})
        table.to_parquet(target, write_index=False, use_dictionary=["store", "channel"])


class SmallFillAndScale(Benchmark):
    """Mean fill and z-score."""

    rows = 300_000
    dprep = FillAndScale.dprep
    polars = FillAndScale.polars

    def importing_dask_ml(source, target):
        import dask_ml  # noqa: F401


class StratifiedSample(Benchmark):
    """Exact 1% sample in 200 strata."""

    dprep = ({"sample": {"fraction": 0.01, "by": "store"}},)

    def polars(source, target):
        """Rows are chosen from the key alone, and the other columns then stream past the choice."""
        import polars as pl

        table = pl.scan_parquet(source).with_row_index()
        chosen = pl.col("index").sample(fraction=0.01, seed=0)
        rows = table.group_by("store").agg(chosen).select(pl.col("index").explode()).collect()
        sample = table.filter(pl.col("index").is_in(rows["index"].implode())).drop("index")
        sample.sink_parquet(f"{target}/out.parquet", compression="snappy")

    def polars_window(source, target):
        import polars as pl

        rank = pl.int_range(pl.len()).shuffle(seed=0).over("store")
        sample = pl.scan_parquet(source).filter(rank < (pl.len().over("store") * 0.01).round())
        sample.sink_parquet(f"{target}/out.parquet", compression="snappy")

    def duckdb(source, target):
        import duckdb

        duckdb.sql("SET enable_progress_bar = false")
        table = f"'{source}/*.parquet'"
        chosen = f"""SELECT id FROM {table} QUALIFY row_number() OVER
            (PARTITION BY store ORDER BY hash(id))
            <= round(0.01 * count(*) OVER (PARTITION BY store))"""
        duckdb.sql(f"COPY (FROM {table} WHERE id IN ({chosen})) TO '{target}/out.parquet'")

    def dask(source, target):
        import dask.dataframe as dd

        table = dd.read_parquet(source)
        keys = table[["id", "store"]].compute()
        chosen = keys.groupby("store").sample(frac=0.01, random_state=0)["id"].to_numpy()
        table[table["id"].isin(chosen)].to_parquet(target, write_index=False)


class ImputeEM(Benchmark):
    """EM imputation of 12 columns."""

    dprep = ({"impute_em": {"columns": X}},)

    def polars_mean_fill(source, target):
        import polars as pl

        table = pl.scan_parquet(source)
        means = table.select(pl.col(FLOATS).mean()).collect(engine="streaming").row(0, named=True)
        filled = table.with_columns(pl.col(c).fill_null(means[c]) for c in FLOATS)
        filled.sink_parquet(f"{target}/out.parquet", compression="snappy")


class WideImputeEM(Benchmark):
    """EM imputation of 100 columns."""

    table = "wide"
    rows = 1_000_000
    dprep = ImputeEM.dprep
