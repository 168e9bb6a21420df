"""Correlation, regression, cross-validation and the bootstrap.

The peers' regressions solve the normal equations, which is their fastest way, though not as exact.
Their folds are hashes or random draws, and so not of exact sizes.
"""

from itertools import combinations, combinations_with_replacement

from harness import Benchmark

from suites import FLOATS, X

PRODUCTS = list(combinations_with_replacement(["one", *FLOATS], 2))
"""What the normal equations need. The last column is the target."""


def _save(target, values):
    import numpy as np

    np.savetxt(f"{target}/out.txt", values)


def _by_file(source, summarise):
    """The sum over Dask's partitions of what `summarise` makes of each one's matrix."""
    import dask
    import dask.dataframe as dd

    parts = dd.read_parquet(source, columns=FLOATS).to_dask_array().to_delayed().ravel()
    return sum(dask.compute(*(dask.delayed(summarise)(x, i) for i, x in enumerate(parts))))


def _query(sql):
    import duckdb

    duckdb.sql("SET enable_progress_bar = false")
    return duckdb.sql(sql).fetchall()


class Correlation(Benchmark):
    """Pairwise correlation of 12 columns with gaps."""

    writes_output = False
    dprep = ({"correlation": {"columns": X}},)

    def polars(source, target):
        import polars as pl

        pairs = (pl.corr(a, b).alias(a + b) for a, b in combinations(FLOATS, 2))
        _save(target, pl.scan_parquet(source).select(pairs).collect(engine="streaming").row(0))

    def duckdb(source, target):
        pairs = ", ".join(f"corr({a}, {b})" for a, b in combinations(FLOATS, 2))
        _save(target, _query(f"SELECT {pairs} FROM '{source}/*.parquet'")[0])

    def dask(source, target):
        """Matrix products for each partition, which is much faster than DataFrame.corr."""
        import numpy as np

        def sums(x, number):
            present = x == x
            x, present = np.where(present, x, 0), present.astype(float)
            return np.array([present.T @ present, x.T @ present, (x * x).T @ present, x.T @ x])

        n, first, second, products = _by_file(source, sums)
        spread = np.sqrt(second - first**2 / n)
        matrix = (products - first * first.T / n) / spread / spread.T
        _save(target, matrix[np.triu_indices(len(FLOATS), 1)])


def _polars_sums(source, folds):
    import polars as pl

    table = pl.scan_parquet(source).select("id", *FLOATS).drop_nulls().with_columns(one=1.0)
    sums = [(pl.col(a) * pl.col(b)).sum().alias(a + b) for a, b in PRODUCTS]
    if folds > 1:
        table = table.group_by(pl.col("id").hash() % folds).agg(sums).drop("id")
    return _matrices(
        (table if folds > 1 else table.select(sums)).collect(engine="streaming").rows()
    )


def _duckdb_sums(source, folds):
    sums = ", ".join(f"sum({a} * {b})" for a, b in PRODUCTS)
    complete = " AND ".join(f"{c} IS NOT NULL" for c in FLOATS)
    table = f"(SELECT *, 1::DOUBLE AS one FROM '{source}/*.parquet' WHERE {complete})"
    return _matrices(
        _query(f"SELECT {sums} FROM {table}" + f" GROUP BY hash(id) % {folds}" * (folds > 1))
    )


def _dask_sums(source, folds):
    import numpy as np

    def sums(x, number):
        x = np.vstack([np.ones(len(x)), x.T]).compress(~np.isnan(x).any(axis=1), axis=1)
        if folds > 1:
            fold = np.random.default_rng(number).integers(folds, size=len(x.T), dtype=np.int8)
            x = x.take(np.argsort(fold, kind="stable"), axis=1)
        parts = np.split(x, np.cumsum(np.bincount(fold))[:-1], axis=1) if folds > 1 else [x]
        return np.array([part @ part.T for part in parts])

    return _by_file(source, sums)


def _matrices(rows):
    import numpy as np

    i, j = np.triu_indices(len(FLOATS) + 1)
    matrices = np.zeros((len(rows), len(FLOATS) + 1, len(FLOATS) + 1))
    matrices[:, i, j] = matrices[:, j, i] = rows
    return matrices


def _regression(sums):
    def contender(source, target):
        import numpy as np

        (matrix,) = sums(source, 1)
        inverse = np.linalg.inv(matrix[:-1, :-1])
        coefficients = inverse @ matrix[:-1, -1]
        variance = (matrix[-1, -1] - coefficients @ matrix[:-1, -1]) / (matrix[0, 0] - len(inverse))
        _save(target, [coefficients, np.sqrt(variance * inverse.diagonal())])

    return contender


def _validation(sums):
    def contender(source, target):
        import numpy as np

        test = sums(source, 10)
        train = test.sum(axis=0) - test
        weights = np.c_[
            np.linalg.solve(train[:, :-1, :-1], train[:, :-1, -1:])[..., 0], -np.ones(10)
        ]
        _save(target, np.vecdot(weights, np.matvec(test, weights)) / test[:, 0, 0])

    return contender


class Regression(Benchmark):
    """Regression of one column on 11 with gaps, with standard errors."""

    writes_output = False
    dprep = ({"regression": {"columns": FLOATS[:-1], "target": FLOATS[-1]}},)
    polars, duckdb, dask = map(_regression, (_polars_sums, _duckdb_sums, _dask_sums))


class CrossValidation(Benchmark):
    """10-fold validation of that regression."""

    writes_output = False
    dprep = ({"cross_validate": {"columns": FLOATS[:-1], "target": FLOATS[-1], "k": 10}},)
    polars, duckdb, dask = map(_validation, (_polars_sums, _duckdb_sums, _dask_sums))


class BootstrapMeans(Benchmark):
    """1,000 bootstrap means of 4 columns."""

    table = "points"
    rows = 1_000_000
    writes_output = False
    dprep = ({"bootstrap": {"columns": FLOATS[:4]}},)

    def scipy(source, target):
        """All columns share the draws, and batches keep it under 1 GB. Its BCa is quadratic."""
        import numpy as np
        import pyarrow.parquet as pq
        from scipy.stats import bootstrap

        x = np.array(pq.read_table(source, columns=FLOATS[:4]).columns)
        options = {"n_resamples": 1000, "batch": 5, "method": "percentile", "rng": 0}
        _save(target, bootstrap((x,), np.mean, axis=1, **options).standard_error)
