"""Steps that compare or move whole rows. DuckDB is held to 1 GB, which dprep stays under."""

from harness import DATA, Benchmark

KEYS = ["customer", "channel", "weekday"]
PRODUCTS = str(DATA / "products-8000000")
AMOUNTS = ["x0", "x1", "x2"]


def _dask(source, target, change):
    import dask.dataframe as dd

    table = change(dd.read_parquet(source))
    text = [name for name in ("store", "channel", "brand") if name in table.columns]
    table.to_parquet(target, write_index=False, use_dictionary=text)


def _duckdb(source, target, query):
    import duckdb

    database = duckdb.connect(config={"memory_limit": "1GB", "temp_directory": f"{target}/spill"})
    # Keeping the order of rows, it runs out of memory in the join.
    database.sql("SET enable_progress_bar = false; SET preserve_insertion_order = false")
    database.sql(f"CREATE VIEW orders AS FROM '{source}/*.parquet'")
    database.sql(f"COPY ({query}) TO '{target}/out.parquet' (COMPRESSION snappy)")


class DropDuplicates(Benchmark):
    """Drop duplicates on three columns. Dask loses the order."""

    table = "orders"
    dprep = ({"drop_duplicates": {"columns": KEYS}},)

    def polars(source, target):
        import polars as pl

        table = pl.scan_parquet(source).unique(KEYS, keep="first", maintain_order=True)
        table.sink_parquet(f"{target}/out.parquet", compression="snappy")

    def dask(source, target):
        _dask(source, target, lambda table: table.drop_duplicates(KEYS))


class Sort(Benchmark):
    """Sort by a float column. Only dprep's sort is stable."""

    table = "orders"
    dprep = ({"sort": {"by": "x0"}},)

    def dask(source, target):
        _dask(source, target, lambda table: table.sort_values("x0"))

    def duckdb(source, target):
        _duckdb(source, target, "FROM orders ORDER BY x0")


class Join(Benchmark):
    """Left join to 8M rows. The peers lose the order."""

    table = "orders"
    others = (("products", 8_000_000),)
    dprep = ({"join": {"table": PRODUCTS, "keys": "product"}},)

    def dask(source, target):
        import dask.dataframe as dd

        _dask(source, target, lambda t: t.merge(dd.read_parquet(PRODUCTS), "left", "product"))

    def duckdb(source, target):
        _duckdb(source, target, f"FROM orders LEFT JOIN '{PRODUCTS}/*.parquet' USING (product)")


class Aggregate(Benchmark):
    """Count, mean and standard deviation of 3 columns by 1M keys, sorted."""

    table = "orders"
    dprep = (
        {
            "aggregate": {
                "by": "customer",
                "columns": AMOUNTS,
                "statistics": ["count", "mean", "std"],
            }
        },
    )

    def dask(source, target):
        def aggregate(table):
            groups = table.groupby("customer", sort=True)[AMOUNTS].agg(["count", "mean", "std"])
            groups.columns = list(map("_".join, groups.columns))
            return groups.reset_index()

        _dask(source, target, aggregate)

    def duckdb(source, target):
        columns = ", ".join(f"{f}({x})" for x in AMOUNTS for f in ("count", "avg", "stddev_samp"))
        _duckdb(source, target, f"SELECT customer, {columns} FROM orders GROUP BY 1 ORDER BY 1")
