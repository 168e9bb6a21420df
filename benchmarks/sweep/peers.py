"""What users would write instead of each step's first example.

A peer takes a pandas or Dask DataFrame, and returns a table or a small result. `IN_MEMORY` has
those for pandas, by scikit-learn where it has one, and `ON_DASK` those for Dask, by dask-ml.
"""

import dask
import dask.dataframe as dd
import dask_ml.cluster
import dask_ml.decomposition
import dask_ml.impute
import dask_ml.model_selection
import dask_ml.preprocessing
import numpy as np
import pandas as pd
import pywt
import scipy.fft
import scipy.stats
from sklearn import (
    cluster,
    covariance,
    decomposition,
    feature_selection,
    impute,
    linear_model,
    model_selection,
    neighbors,
    preprocessing,
    tree,
)

from sweep.shapes import NUMBERS as N

C, THREE = ["sensor", "city"], ["temp", "wind", "humid"]


def now(*lazy):
    values = dask.compute(*lazy)
    return values if len(values) > 1 else values[0]


def each(table, function, *arguments):
    """On every partition."""
    is_dask = isinstance(table, dd.DataFrame)
    return table.map_partitions(function, *arguments) if is_dask else function(table, *arguments)


def put(table, values, columns=N, suffix=""):
    if isinstance(values, np.ndarray):
        values = pd.DataFrame(values, table.index, columns)
    return table.assign(**{name + suffix: values[name] for name in columns})


def by(make, *arguments, columns=N, filled=False, **options):
    """A transformer that keeps the number of columns."""

    def peer(table):
        values = table[columns].fillna(0) if filled else table[columns]
        return put(table, make(*arguments, **options).fit_transform(values), columns)

    return peer


def matrix(table, columns=N):
    """The complete rows."""
    complete = table[columns].dropna().astype(float)
    if isinstance(table, pd.DataFrame):
        return complete.to_numpy()
    return complete.to_dask_array().compute_chunk_sizes()


def affine(shift, scale):
    def peer(table):
        centre, spread = now(shift(table[N]), scale(table[N]))
        return table.assign(**{c: (table[c] - centre[c]) / spread[c] for c in N})

    return peer


def fences(limits):
    def peer(table):
        low, high = limits(table[N])
        flags = {f"{c}_outlier": (table[c] < low[c]) | (table[c] > high[c]) for c in N}
        return table.assign(**flags)

    return peer


def around(centre, spread, times):
    centre, spread = now(centre, spread)
    return centre - times * spread, centre + times * spread


def quartile_fences(x):
    low, high = now(x.quantile([0.25, 0.75])).to_numpy()
    return (pd.Series(each, N) for each in (low - 1.5 * (high - low), high + 1.5 * (high - low)))


def mad_fences(x):
    median = now(x.quantile(0.5))
    return around(
        median, x.assign(**{c: x[c] - median[c] for c in N}).abs().quantile(0.5), 3.5 * 1.4826
    )


def cut(edges_of):
    def binned(part, edges):
        codes = {c: pd.cut(part[c], np.unique(edges[c]), labels=False) for c in edges}
        return part.assign(**{name: each.astype(float) for name, each in codes.items()})

    return lambda table: each(table, binned, edges_of(table))


def even_edges(table):
    low, high = now(table[N].min(), table[N].max())
    return {c: np.linspace(low[c] - 1e-9, high[c], 11) for c in N}


def quantile_edges(table):
    return now(table[N].quantile(list(np.linspace(0, 1, 11)))).to_dict("list")


def mapped(table, tables):
    meta = {"meta": (None, float)} if isinstance(table, dd.DataFrame) else {}
    return table.assign(**{c: table[c].map(values, **meta) for c, values in tables.items()})


def counts(table, columns=C):
    return dict(
        zip(columns, dask.compute(*(table[c].value_counts() for c in columns)), strict=True)
    )


def categories(table):
    is_dask = isinstance(table, dd.DataFrame)
    return table.categorize(C) if is_dask else table.astype(dict.fromkeys(C, "category"))


def one_hot(table):
    dummies = dd.get_dummies if isinstance(table, dd.DataFrame) else pd.get_dummies
    return dummies(categories(table), columns=C, dtype="int8")


def ordinal(table):
    table = categories(table)
    return table.assign(**{c: table[c].cat.codes for c in C})


def target_means(table):
    table = table.assign(y=(table.label == "warm").astype(float))
    return mapped(table, {c: now(table.groupby(c)[["y"]].mean()).y for c in C}).drop(columns="y")


def transformed(transform, columns):
    def whole(part):
        made = transform(part[columns].to_numpy(float))
        return part.drop(columns=columns).assign(**{f"c{j}": c for j, c in enumerate(made.T)})

    return lambda table: each(table, whole)


def per_sensor(function, suffix=""):
    def peer(table):
        if isinstance(table, pd.DataFrame):
            values = table.groupby("sensor")[N].transform(function) if len(table) else table
            return put(table, values, N, suffix)
        return table.shuffle("sensor").map_partitions(lambda part: peer(part.sort_values("id")))

    return peer


def hampel(series):
    median = series.rolling(9, center=True).median()
    far = (series - median).abs()
    return (far > 5.2 * far.rolling(9, center=True).median()).astype(float)


def crossed(table, a, b):
    return now(table.groupby([a, b]).size()).unstack(fill_value=0)


def line(table, columns):
    known = table[["temp", *columns]]
    slopes, means = now(known.cov(), known.mean())
    slopes = slopes.temp / slopes.temp.temp
    return {c: means[c] + slopes[c] * (table.temp - means.temp) for c in columns}


def least_squares(table):
    x = matrix(table.assign(one=1.0), ["one", "temp", "wind", "humid"])
    return now(np.linalg.lstsq(x[:, :3], x[:, 3])[0])


def principal(module):
    def peer(table):
        fitted = module.PCA(2).fit(matrix(table, THREE))
        return transformed(lambda x: (x - fitted.mean_) @ fitted.components_.T, THREE)(table)

    return peer


def redundant(table):
    above = np.triu(now(table[N].corr()).abs() > 0.8, 1).any(axis=0)
    return table.drop(columns=[c for c, drop in zip(N, above, strict=True) if drop])


def jackknife(table):
    count, mean = now(table[N].count(), table[N].mean())
    return now(*(((count[c] * mean[c] - table[c]) / (count[c] - 1)).var() for c in N))


def histogram(table):
    edges = even_edges(table)
    return now(*(np.histogram(table[c].dropna().values, edges[c])[0] for c in N))


def split(table):
    if isinstance(table, dd.DataFrame):
        train, test = table.random_split([0.8, 0.2], 7)
        return dd.concat([train.assign(split="train"), test.assign(split="test")])
    train, _ = model_selection.train_test_split(table.index, test_size=0.2, stratify=table.label)
    return table.assign(split=np.where(table.index.isin(train), "train", "test"))


def folds(table):
    fold = np.zeros(len(table), np.int8)
    parts = model_selection.StratifiedKFold(5, shuffle=True).split(fold, table.label)
    for number, (_, rows) in enumerate(parts):
        fold[rows] = number
    return table.assign(fold=fold)


def tree_edges(table):
    def edges(known):
        model = tree.DecisionTreeClassifier(criterion="entropy", max_leaf_nodes=8)
        nodes = model.fit(known.iloc[:, :1], known.label).tree_
        return [-np.inf, *nodes.threshold[nodes.feature == 0], np.inf]

    return {c: edges(table[[c, "label"]].dropna()) for c in N}


def far(distances):
    return lambda table: table.assign(outlier=distances(table) > 3)


STATISTICS = ["count", "sum", "mean", "std", "min", "max", "median"]
HEIGHTS = pd.DataFrame({"city": ["Lima", "Oslo", "Pune"], "height": [154, 23, 560]})
EITHER = {
    "aggregate": lambda t: now(t.groupby("city")[N].agg(STATISTICS)),
    "merge_rows": lambda t: now(t.groupby("sensor").first()),
    "bin_width": cut(even_edges),
    "bin_quantile": cut(quantile_edges),
    "bin_edges": cut(lambda t: {"temp": [-np.inf, 0, 10, 20, np.inf]}),
    "drop_duplicates": lambda t: t.drop_duplicates(),
    "encode_ordinal": ordinal,
    "encode_onehot": one_hot,
    "encode_count": lambda t: mapped(t, counts(t)),
    "encode_target": target_means,
    "pool_rare": lambda t: t.assign(
        city=t.city.where(t.city.isin(list(counts(t, ["city"])["city"].index[:2])), "other")
    ),
    "impute_constant": lambda t: t.fillna(dict.fromkeys(N, 0)),
    "flag_missing": lambda t: put(t, t.isna(), [*N, "city", "sunny"], "_missing"),
    "drop_missing": lambda t: t.dropna(),
    "generalize": lambda t: t.replace(
        {"city": {"Oslo": "north", "Pune": "north", "Lima": "south"}}
    ),
    "impute_interpolate": per_sensor(lambda x: x.interpolate(limit_area="inside")),
    "join": lambda t: t.merge(HEIGHTS, how="left"),
    "impute_mode": lambda t: t.fillna(
        {c: n.idxmax() for c, n in counts(t, ["city", "visits", "sunny"]).items()}
    ),
    "outliers_zscore": fences(lambda x: around(x.mean(), x.std(), 3)),
    "outliers_iqr": fences(quartile_fences),
    "outliers_mad": fences(mad_fences),
    "outliers_percentile": fences(
        lambda x: (row for _, row in now(x.quantile([0.01, 0.99])).iterrows())
    ),
    "reduce_haar": transformed(lambda x: np.hstack(pywt.wavedec(x, "haar", "zero")), THREE),
    "reduce_dct": transformed(lambda x: scipy.fft.dct(x, norm="ortho")[:, :2], N),
    "reduce_dft": transformed(lambda x: scipy.fft.rfft(x, norm="ortho").view(float)[:, :3], N),
    "drop_redundant": redundant,
    "impute_regression": lambda t: t.assign(
        **{c: t[c].fillna(fit) for c, fit in line(t, N[1:]).items()}
    ),
    "smooth_regression": lambda t: put(t, line(t, THREE[1:]), THREE[1:], "_fit"),
    "derive": lambda t: t.assign(chill=t.temp - 0.7 * t.wind, hour=t.time.dt.hour),
    "filter": lambda t: t[(t.wind < 100) & t.city.isin(["Lima", "Oslo"])],
    "check": lambda t: None if now((t.visits < 0).any()) else t,
    "sample": lambda t: each(t, lambda part: part.groupby(part.city.fillna("")).sample(frac=0.25)),
    "scale_decimal": affine(
        lambda x: dict.fromkeys(N, 0), lambda x: 10 ** np.ceil(np.log10(x.abs().max()))
    ),
    "scale_center": lambda t: t.assign(
        **{
            c: t[c] - mapped(t, {"city": m}).city
            for c, m in now(t.groupby("city")[N].mean()).items()
        }
    ),
    "scale_maxabs": affine(lambda x: dict.fromkeys(N, 0), lambda x: x.abs().max()),
    "scale_rows": lambda t: put(t, t[N].div((t[N] ** 2).sum(axis=1) ** 0.5, axis=0)),
    "sort": lambda t: t.sort_values("temp"),
    "split": split,
    "select": lambda t: t[["id", "label", "wind", "temp"]].copy(),
    "drop": lambda t: t.drop(columns=["time", "sunny"]),
    "rename": lambda t: t.rename(columns={"temp": "celsius", "city": "town"}),
    "cast": lambda t: t.astype({"visits": "Int16", "temp": "float32", "sunny": "string"}),
    "smooth_window": per_sensor(lambda x: x.rolling(5, center=True).median()),
    "outliers_window": per_sensor(hampel, "_outlier"),
    "correlation": lambda t: now(t[N].corr()),
    "covariance": lambda t: now(t[N].cov()),
    "crosstab": lambda t: crossed(t, "city", "label"),
    "chi_square": lambda t: [
        scipy.stats.chi2_contingency(crossed(t, a, b))[1]
        for a, b in (C, ("sensor", "sunny"), ("city", "sunny"))
    ],
    "quantiles": lambda t: now(t[N].quantile([0.25, 0.5, 0.75])),
    "histogram": histogram,
    "mle": lambda t: now(t[N].mean(), t[N].std()),
    "profile": lambda t: now(t[N].describe(), *(t[c].nunique() for c in t.columns[:10])),
    "regression": least_squares,
    "jackknife": jackknife,
}
NEED_TEXT = {"pool_rare", "flag_missing", "split", "generalize", "join", "derive", "filter"}
NEED_TEXT |= {"chi_square", "encode_target", "sample", "impute_mode", "drop", "cast"}

IN_MEMORY = EITHER | {
    "impute_mean": by(impute.SimpleImputer),
    "impute_median": by(impute.SimpleImputer, strategy="median"),
    "impute_knn": by(impute.KNNImputer),
    "scale_zscore": by(preprocessing.StandardScaler),
    "scale_minmax": by(preprocessing.MinMaxScaler),
    "scale_maxabs": by(preprocessing.MaxAbsScaler),
    "scale_robust": by(preprocessing.RobustScaler),
    "scale_power": by(preprocessing.PowerTransformer),
    "scale_quantile": by(preprocessing.QuantileTransformer, subsample=None),
    "bin_kmeans": by(
        preprocessing.KBinsDiscretizer,
        3,
        encode="ordinal",
        strategy="kmeans",
        subsample=None,
        filled=True,
    ),
    "bin_entropy": cut(tree_edges),
    "encode_target": lambda t: put(
        t, preprocessing.TargetEncoder().fit_transform(t[C], t.label), C
    ),
    "reduce_pca": principal(decomposition),
    "reduce_clusters": lambda t: cluster.KMeans(3).fit(matrix(t)).cluster_centers_,
    "kmeans": lambda t: cluster.KMeans(3).fit(matrix(t)).cluster_centers_,
    "outliers_cluster": far(lambda t: cluster.KMeans(3).fit_transform(t[N].fillna(0)).min(axis=1)),
    "outliers_mahalanobis": far(
        lambda t: covariance.EmpiricalCovariance().fit(matrix(t)).mahalanobis(t[N].fillna(0).values)
    ),
    "folds": folds,
    "smooth_exponential": lambda t: put(
        t, t[N].ewm(alpha=0.3, adjust=False, ignore_na=True).mean()
    ),
    "smooth_bins": lambda t: t.assign(
        **{c: t[c].groupby(pd.qcut(t[c], 3, duplicates="drop")).transform("mean") for c in N}
    ),
    "resample": lambda t: t.groupby("sensor").resample("30min", on="time")[N].mean(),
    "information_gain": lambda t: feature_selection.mutual_info_classif(
        ordinal(t)[C], t.label, discrete_features=True
    ),
    "neighbors": lambda t: (
        neighbors.NearestNeighbors(n_neighbors=3, metric="nan_euclidean").fit(t[THREE]).kneighbors()
    ),
    "distances": lambda t: neighbors.radius_neighbors_graph(
        t[THREE[:2]], 1.5, mode="distance", metric="nan_euclidean"
    ),
    "cross_validate": lambda t: model_selection.cross_val_score(
        linear_model.LinearRegression(), (x := matrix(t))[:, :3], x[:, 3], cv=10
    ),
    "bootstrap": lambda t: [
        scipy.stats.bootstrap(
            (t[c].dropna(),), np.mean, n_resamples=1000, batch=20, method="percentile"
        )
        for c in N
    ],
}
ON_DASK = EITHER | {
    "impute_mean": by(dask_ml.impute.SimpleImputer),
    "impute_median": by(dask_ml.impute.SimpleImputer, strategy="median"),
    "scale_zscore": by(dask_ml.preprocessing.StandardScaler),
    "scale_minmax": by(dask_ml.preprocessing.MinMaxScaler),
    "scale_robust": affine(
        lambda x: x.quantile(0.5), lambda x: x.quantile(0.75) - x.quantile(0.25)
    ),
    "reduce_pca": principal(dask_ml.decomposition),
    "reduce_clusters": lambda t: dask_ml.cluster.KMeans(3).fit(matrix(t)).cluster_centers_,
    "kmeans": lambda t: dask_ml.cluster.KMeans(3).fit(matrix(t)).cluster_centers_,
}
