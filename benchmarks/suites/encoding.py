"""From a dirty table to a model-ready one, and the encoders."""

from harness import Benchmark

from suites import FLOATS, X


class ModelReady(Benchmark):
    """Mean fill, z-score clip, z-score and one-hot in one job."""

    dprep = (
        {"impute_mean": {"columns": X}},
        {"outliers_zscore": {"columns": X, "action": "clip"}},
        {"scale_zscore": {"columns": X}},
        {"encode_onehot": {"columns": ["channel"]}},
    )

    def polars(source, target):
        """Two streaming passes to learn; the spread after the fill follows from that before."""
        import polars as pl

        def learn(*wanted):
            return table.select(*wanted).collect(engine="streaming").row(0, named=True)

        table, x = pl.scan_parquet(source), pl.col(FLOATS)
        reach = ((x.var(ddof=0) * x.count() / pl.len()).sqrt() * 3).name.suffix("_reach")
        first = learn(x.mean(), reach, pl.col("channel").unique().sort().implode())
        table = table.with_columns(
            pl.col(c)
            .fill_null(first[c])
            .clip(first[c] - first[f"{c}_reach"], first[c] + first[f"{c}_reach"])
            for c in FLOATS
        )
        second = learn(x.mean(), x.std(ddof=0).name.suffix("_std"))
        scaled = [(pl.col(c) - second[c]) / second[f"{c}_std"] for c in FLOATS]
        ones = {f"channel_{v}": (pl.col("channel") == v).cast(pl.Int8) for v in first["channel"]}
        table = table.with_columns(scaled, **ones).drop("channel")
        table.sink_parquet(f"{target}/out.parquet", compression="snappy")

    def dask_ml(source, target):
        import dask
        import dask.dataframe as dd
        import pandas as pd
        from dask_ml.impute import SimpleImputer
        from dask_ml.preprocessing import StandardScaler

        table = dd.read_parquet(source)
        filled = SimpleImputer().fit_transform(table[FLOATS])
        mean, std, levels = dask.compute(
            filled.mean(), filled.std(ddof=0), table["channel"].unique()
        )
        clipped = filled.map_partitions(pd.DataFrame.clip, mean - 3 * std, mean + 3 * std, axis=1)
        scaled = StandardScaler().fit_transform(clipped)
        table = table.assign(**{c: scaled[c] for c in FLOATS})
        table = table.astype({"channel": pd.CategoricalDtype(sorted(levels))})
        table = dd.get_dummies(table, columns=["channel"], dtype="int8")
        table.to_parquet(target, write_index=False, use_dictionary=["store"])


class EncodeTarget(Benchmark):
    """Out-of-fold target encoding of 200 levels, written with the target."""

    dprep = (
        {"select": {"columns": ["store", "x0"]}},
        {"drop_missing": {}},
        {"encode_target": {"target": "x0"}},
    )

    def scikit_learn(source, target):
        import pandas as pd
        from sklearn.preprocessing import TargetEncoder

        table = pd.read_parquet(source, columns=["store", "x0"], read_dictionary=["store"]).dropna()
        codes = table["store"].cat.codes.to_numpy()[:, None]
        table["store"] = TargetEncoder(target_type="continuous").fit_transform(codes, table["x0"])
        table.to_parquet(f"{target}/out.parquet", index=False)
