"""Discretisation."""

from harness import Benchmark

from suites import FLOATS, X


class EntropyBins(Benchmark):
    """Entropy bins of 12 columns by the MDL rule, fitted."""

    table = "graded"
    writes_output = False
    dprep = ({"bin_entropy": {"columns": X, "target": "grade"}},)
    dprep_deciles = ({"quantiles": {"columns": X, "q": [i / 10 for i in range(1, 10)]}},)


def _labelled(source, name):
    """One column's values that are not missing, and the codes of their classes."""
    import polars as pl

    rows = pl.read_parquet(source, columns=[name, "grade"]).drop_nulls()
    return rows[name].to_numpy(), rows["grade"].cast(pl.Categorical).to_physical().to_numpy()


class EntropyTree(Benchmark):
    """Entropy bins of 12 columns, 32 each, fitted."""

    table = "graded"
    rows = 2_000_000
    writes_output = False
    dprep = ({"bin_entropy": {"columns": X, "target": "grade", "max_bins": 32}},)

    def scikit_learn(source, target):
        """A tree per column, on threads, since growing one lets go of the GIL."""
        import os
        from concurrent.futures import ThreadPoolExecutor

        from sklearn.tree import DecisionTreeClassifier

        def grow(name):
            x, classes = _labelled(source, name)
            DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=32).fit(x[:, None], classes)

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            list(pool.map(grow, FLOATS))


class ChiMerge(Benchmark):
    """ChiMerge from every distinct value of one column, fitted."""

    table = "graded"
    rows = 1_053_000  # a million are not missing
    also_warm = True

    def dprep(source, target):
        import dprep

        dprep.Pipeline([dprep.BinChiMerge(columns=["x0"], target="grade")]).fit(source)

    def numpy_read_and_argsort(source, target):
        _values(source).argsort()

    def reading_alone(source, target):
        _values(source)


def _values(source):
    import pyarrow.parquet as pq

    return pq.read_table(source, columns=["x0"])["x0"].drop_null().to_numpy()


class QuantileBins(Benchmark):
    """Decile bins of 12 columns."""

    dprep = ({"bin_quantile": {"columns": X}},)

    def polars(source, target):
        import polars as pl

        table, shares = pl.scan_parquet(source), [i / 10 for i in range(1, 10)]
        edges = table.select(pl.col(FLOATS).quantile(shares, "linear")).collect().row(0, named=True)
        codes = (
            sum((pl.col(c) > edge).cast(pl.Int32) for edge in edges[c]).alias(c) for c in FLOATS
        )
        table.with_columns(codes).sink_parquet(f"{target}/out.parquet", compression="snappy")
