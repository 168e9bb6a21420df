# `make docs` writes this file from the steps' own fields.
# ruff: noqa: E501, F401, I001, UP013

import datetime
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Protocol, Required, TypedDict

import pandas as pd  # type: ignore[import-untyped, unused-ignore]

from dprep.analyses.association import ChiSquare as _ChiSquare
from dprep.analyses.association import Correlation as _Correlation
from dprep.analyses.association import Covariance as _Covariance
from dprep.analyses.association import Crosstab as _Crosstab
from dprep.analyses.clusters import KMeans as _KMeans
from dprep.analyses.distribution import Histogram as _Histogram
from dprep.analyses.distribution import Quantiles as _Quantiles
from dprep.analyses.estimation import EM as _EM
from dprep.analyses.estimation import MLE as _MLE
from dprep.analyses.information import InformationGain as _InformationGain
from dprep.analyses.profile import Profile as _Profile
from dprep.analyses.proximity import Distances as _Distances
from dprep.analyses.proximity import Neighbors as _Neighbors
from dprep.analyses.regression import CrossValidate as _CrossValidate
from dprep.analyses.regression import Regression as _Regression
from dprep.analyses.resampling import Bootstrap as _Bootstrap
from dprep.analyses.resampling import Jackknife as _Jackknife
from dprep.analyses.schemas import MatchSchemas as _MatchSchemas
from dprep.errors import Error as Error
from dprep.errors import JobError as JobError
from dprep.io.inputs import Input as _Input
from dprep.pipeline import load as load
from dprep.pipeline import Pipeline as Pipeline
from dprep.runs import run as run
from dprep.steps.aggregation import Aggregate as _Aggregate
from dprep.steps.aggregation import MergeRows as _MergeRows
from dprep.steps.binning import BinEdges as _BinEdges
from dprep.steps.binning import BinKMeans as _BinKMeans
from dprep.steps.binning import BinQuantile as _BinQuantile
from dprep.steps.binning import BinWidth as _BinWidth
from dprep.steps.clusters import OutliersCluster as _OutliersCluster
from dprep.steps.clusters import ReduceClusters as _ReduceClusters
from dprep.steps.duplicates import DropDuplicates as _DropDuplicates
from dprep.steps.em import ImputeEM as _ImputeEM
from dprep.steps.encoding import EncodeCount as _EncodeCount
from dprep.steps.encoding import EncodeHash as _EncodeHash
from dprep.steps.encoding import EncodeOrdinal as _EncodeOrdinal
from dprep.steps.encoding import PoolRare as _PoolRare
from dprep.steps.encoding_onehot import EncodeOneHot as _EncodeOneHot
from dprep.steps.encoding_target import EncodeTarget as _EncodeTarget
from dprep.steps.entities import LinkEntities as _LinkEntities
from dprep.steps.gaps import DropMissing as _DropMissing
from dprep.steps.gaps import FlagMissing as _FlagMissing
from dprep.steps.gaps import ImputeConstant as _ImputeConstant
from dprep.steps.hierarchy import Generalize as _Generalize
from dprep.steps.interpolation import ImputeInterpolate as _ImputeInterpolate
from dprep.steps.joining import Join as _Join
from dprep.steps.knn import ImputeKNN as _ImputeKNN
from dprep.steps.missing import ImputeMean as _ImputeMean
from dprep.steps.missing import ImputeMedian as _ImputeMedian
from dprep.steps.modes import ImputeMode as _ImputeMode
from dprep.steps.natural import BinNatural as _BinNatural
from dprep.steps.outliers import OutliersHistogram as _OutliersHistogram
from dprep.steps.outliers import OutliersIQR as _OutliersIQR
from dprep.steps.outliers import OutliersMAD as _OutliersMAD
from dprep.steps.outliers import OutliersMahalanobis as _OutliersMahalanobis
from dprep.steps.outliers import OutliersPercentile as _OutliersPercentile
from dprep.steps.outliers import OutliersZScore as _OutliersZScore
from dprep.steps.pca import ReducePCA as _ReducePCA
from dprep.steps.redundancy import DropRedundant as _DropRedundant
from dprep.steps.regression import ImputeRegression as _ImputeRegression
from dprep.steps.regression import SmoothRegression as _SmoothRegression
from dprep.steps.regridding import Resample as _Resample
from dprep.steps.regridding import Segment as _Segment
from dprep.steps.rules import Check as _Check
from dprep.steps.rules import Derive as _Derive
from dprep.steps.rules import Filter as _Filter
from dprep.steps.sampling import Sample as _Sample
from dprep.steps.scaling import ScaleCenter as _ScaleCenter
from dprep.steps.scaling import ScaleDecimal as _ScaleDecimal
from dprep.steps.scaling import ScaleMaxAbs as _ScaleMaxAbs
from dprep.steps.scaling import ScaleMinMax as _ScaleMinMax
from dprep.steps.scaling import ScaleRobust as _ScaleRobust
from dprep.steps.scaling import ScaleRows as _ScaleRows
from dprep.steps.scaling import ScaleZScore as _ScaleZScore
from dprep.steps.scaling_shape import ScalePower as _ScalePower
from dprep.steps.scaling_shape import ScaleQuantile as _ScaleQuantile
from dprep.steps.smoothing import SmoothBins as _SmoothBins
from dprep.steps.sorting import Sort as _Sort
from dprep.steps.splitting import Folds as _Folds
from dprep.steps.splitting import Split as _Split
from dprep.steps.supervised import BinChiMerge as _BinChiMerge
from dprep.steps.supervised import BinEntropy as _BinEntropy
from dprep.steps.table import Cast as _Cast
from dprep.steps.table import Drop as _Drop
from dprep.steps.table import Rename as _Rename
from dprep.steps.table import Select as _Select
from dprep.steps.transforms import ReduceDCT as _ReduceDCT
from dprep.steps.transforms import ReduceDFT as _ReduceDFT
from dprep.steps.transforms import ReduceHaar as _ReduceHaar
from dprep.steps.union import Union as _Union
from dprep.steps.windows import OutliersWindow as _OutliersWindow
from dprep.steps.windows import SmoothExponential as _SmoothExponential
from dprep.steps.windows import SmoothWindow as _SmoothWindow

__version__: str

class _Array(Protocol):
    def tolist(self) -> Any: ...

_SelectorDict = TypedDict(
    "_SelectorDict",
    {
        "type": Literal["numeric", "categorical", "boolean", "temporal"] | None,
        "match": str | None,
        "except": str | int | Sequence[str | int] | _Array,
        "except_": str | int | Sequence[str | int] | _Array,
    },
    total=False,
)
_CsvDict = TypedDict(
    "_CsvDict",
    {
        "delimiter": str | None,
        "quote": str,
        "escape": str | None,
        "comment": str,
        "encoding": str,
        "skip": int | None,
        "header": bool | None,
        "null_padding": bool,
        "nullstr": str | int | Sequence[str | int] | _Array | None,
        "decimal_separator": str | None,
        "thousands": str | None,
        "dateformat": str | None,
        "timestampformat": str | None,
        "types": Mapping[Any, str],
    },
    total=False,
)

class Aggregate(_Aggregate):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        by: str | int | Sequence[str | int] | _Array,
        statistics: Literal["count", "sum", "mean", "std", "min", "max", "median"]
        | Sequence[Literal["count", "sum", "mean", "std", "min", "max", "median"]]
        | _Array = ...,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class MergeRows(_MergeRows):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        by: str | int | Sequence[str | int] | _Array,
        method: Literal["first", "last", "mode", "mean"] = "first",
        methods: Mapping[Any, Literal["first", "last", "mode", "mean"]] = ...,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class BinWidth(_BinWidth):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        suffix: str | None = None,
        labels: bool = False,
        bins: int = 10,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class BinQuantile(_BinQuantile):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        suffix: str | None = None,
        labels: bool = False,
        bins: int = 10,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class BinKMeans(_BinKMeans):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        suffix: str | None = None,
        labels: bool = False,
        bins: int = 10,
        seed: int = 0,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class BinEdges(_BinEdges):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        suffix: str | None = None,
        labels: bool = False,
        edges: Sequence[float] | _Array,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class ReduceClusters(_ReduceClusters):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        by: str | int | Sequence[str | int] | _Array = ...,
        k: int = 8,
        seed: int = 0,
        tolerance: float = 0.0001,
        max_iterations: int = 300,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class OutliersCluster(_OutliersCluster):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        suffix: str | None = None,
        action: Literal["flag", "drop", "clip", "blank"] = "flag",
        by: str | int | Sequence[str | int] | _Array = ...,
        k: int = 8,
        seed: int = 0,
        tolerance: float = 0.0001,
        max_iterations: int = 300,
        threshold: float = 3,
        min_rows: int | None = None,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class DropDuplicates(_DropDuplicates):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        keep: Literal["first", "last", "none"] = "first",
        action: Literal["drop", "flag"] = "drop",
        missing: Literal["distinct", "equal"] = "distinct",
        into: str | int = "duplicate",
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class ImputeEM(_ImputeEM):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        suffix: str | None = None,
        by: str | int | Sequence[str | int] | _Array = ...,
        draw: bool = False,
        seed: int = 0,
        tolerance: float = 1e-10,
        max_iterations: int = 1000,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class EncodeOrdinal(_EncodeOrdinal):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        suffix: str | None = None,
        order: Sequence[str | float | bool]
        | _Array
        | Mapping[Any, Sequence[str | float | bool] | _Array]
        | None = None,
        unit: bool = False,
        unseen: Literal["missing", "fail"] = "missing",
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class EncodeCount(_EncodeCount):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        suffix: str | None = None,
        share: bool = False,
        unseen: Literal["missing", "fail"] = "missing",
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class EncodeHash(_EncodeHash):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        suffix: str | None = None,
        buckets: int = 64,
        seed: int = 0,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class PoolRare(_PoolRare):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        suffix: str | None = None,
        min_count: int | None = None,
        min_share: float | None = None,
        max_levels: int | None = None,
        other: str | int = "other",
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class EncodeOneHot(_EncodeOneHot):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        max_levels: int = 100,
        unseen: Literal["missing", "fail"] = "missing",
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class EncodeTarget(_EncodeTarget):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        target: str | int | None = None,
        classes: bool = False,
        smooth: Literal["auto"] | float = "auto",
        k: int = 5,
        seed: int = 0,
        unseen: Literal["missing", "mean", "fail"] = "missing",
        suffix: str | None = None,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class LinkEntities(_LinkEntities):
    def __init__(
        self,
        *,
        compare: Mapping[Any, Literal["exact", "jaro_winkler", "levenshtein", "numeric", "date"]],
        block: str | int | Sequence[str | int | Sequence[str | int] | _Array] | _Array = ...,
        threshold: float = 0.9,
        weights: Mapping[Any, Sequence[float] | _Array] = ...,
        prior: float | None = None,
        max_block: int = 5000,
        seed: int = 0,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class ImputeConstant(_ImputeConstant):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        suffix: str | None = None,
        value: bool
        | int
        | float
        | str
        | datetime.datetime
        | datetime.date
        | Sequence[Any]
        | _Array
        | Mapping[
            Any,
            bool | int | float | str | datetime.datetime | datetime.date | Sequence[Any] | _Array,
        ],
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class FlagMissing(_FlagMissing):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        suffix: str = "_missing",
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class DropMissing(_DropMissing):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        max_missing: int = 0,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class Generalize(_Generalize):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict,
        suffix: str | None = None,
        hierarchy: Mapping[str, Any] | None = None,
        level: int = 1,
        unseen: Literal["missing", "fail"] = "missing",
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class ImputeInterpolate(_ImputeInterpolate):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        suffix: str | None = None,
        by: str | int | Sequence[str | int] | _Array = ...,
        method: Literal["linear", "forward", "backward", "polynomial", "spline"] = "linear",
        degree: int = 3,
        along: str | int | None = None,
        max_gap: int | str | datetime.timedelta | None = None,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class Join(_Join):
    def __init__(
        self,
        *,
        table: str,
        keys: str | int | Sequence[str | int] | _Array | Mapping[Any, str | int],
        how: Literal["left", "inner", "right", "outer", "semi", "anti"] = "left",
        many: bool = False,
        suffix: str | None = None,
        conflicts: Literal["left", "right", "mean"] | None = None,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class ImputeKNN(_ImputeKNN):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        suffix: str | None = None,
        k: int = 5,
        weights: Literal["uniform", "distance"] = "uniform",
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class ImputeMean(_ImputeMean):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        suffix: str | None = None,
        by: str | int | Sequence[str | int] | _Array = ...,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class ImputeMedian(_ImputeMedian):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        suffix: str | None = None,
        by: str | int | Sequence[str | int] | _Array = ...,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class ImputeMode(_ImputeMode):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        suffix: str | None = None,
        by: str | int | Sequence[str | int] | _Array = ...,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class BinNatural(_BinNatural):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        suffix: str | None = None,
        labels: bool = False,
        depth: int = 1,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class OutliersZScore(_OutliersZScore):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        suffix: str | None = None,
        action: Literal["flag", "drop", "clip", "blank"] = "flag",
        by: str | int | Sequence[str | int] | _Array = ...,
        threshold: float = 3,
        ddof: int = 0,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class OutliersIQR(_OutliersIQR):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        suffix: str | None = None,
        action: Literal["flag", "drop", "clip", "blank"] = "flag",
        by: str | int | Sequence[str | int] | _Array = ...,
        threshold: float = 1.5,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class OutliersMAD(_OutliersMAD):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        suffix: str | None = None,
        action: Literal["flag", "drop", "clip", "blank"] = "flag",
        by: str | int | Sequence[str | int] | _Array = ...,
        threshold: float = 3.5,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class OutliersPercentile(_OutliersPercentile):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        suffix: str | None = None,
        action: Literal["flag", "drop", "clip", "blank"] = "flag",
        by: str | int | Sequence[str | int] | _Array = ...,
        range: Sequence[float] | _Array = ...,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class OutliersHistogram(_OutliersHistogram):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        suffix: str | None = None,
        action: Literal["flag", "drop", "clip", "blank"] = "flag",
        by: str | int | Sequence[str | int] | _Array = ...,
        bins: int = 10,
        threshold: float = 0.01,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class OutliersMahalanobis(_OutliersMahalanobis):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        suffix: str | None = None,
        action: Literal["flag", "drop", "clip", "blank"] = "flag",
        by: str | int | Sequence[str | int] | _Array = ...,
        alpha: float = 0.001,
        threshold: float | None = None,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class ReducePCA(_ReducePCA):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        keep: int | float | None = None,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class DropRedundant(_DropRedundant):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        threshold: float = 0.95,
        max_levels: int = 1000,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class ImputeRegression(_ImputeRegression):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        suffix: str | None = None,
        predictors: str | int | Sequence[str | int] | _Array,
        degree: int = 1,
        by: str | int | Sequence[str | int] | _Array = ...,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class SmoothRegression(_SmoothRegression):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        suffix: str | None = None,
        predictors: str | int | Sequence[str | int] | _Array,
        degree: int = 1,
        by: str | int | Sequence[str | int] | _Array = ...,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class Resample(_Resample):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        by: str | int | Sequence[str | int] | _Array = ...,
        along: str | int,
        every: int | float | str | datetime.timedelta,
        statistic: Literal["mean", "sum", "min", "max", "first", "last"] | None = None,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class Segment(_Segment):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        by: str | int | Sequence[str | int] | _Array = ...,
        size: int,
        remainder: Literal["pad", "drop"] = "pad",
        into: str | int = "segment",
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class Derive(_Derive):
    def __init__(
        self,
        *,
        columns: Mapping[Any, str | float | bool],
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class Filter(_Filter):
    def __init__(
        self,
        *,
        where: str | float | bool,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class Check(_Check):
    def __init__(
        self,
        *,
        rules: Mapping[Any, str | float | bool],
        action: Literal["fail", "flag", "drop", "blank"] = "fail",
        only: str | int | Sequence[str | int] | _Array = ...,
        name: str | None = None,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class Sample(_Sample):
    def __init__(
        self,
        *,
        n: int | None = None,
        fraction: float | None = None,
        by: str | int | Sequence[str | int] | _Array = ...,
        allocation: Literal["proportional", "equal"] = "proportional",
        replace: bool = False,
        seed: int = 0,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class ScaleZScore(_ScaleZScore):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        suffix: str | None = None,
        by: str | int | Sequence[str | int] | _Array = ...,
        ddof: int = 0,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class ScaleCenter(_ScaleCenter):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        suffix: str | None = None,
        by: str | int | Sequence[str | int] | _Array = ...,
        ddof: int = 0,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class ScaleMinMax(_ScaleMinMax):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        suffix: str | None = None,
        by: str | int | Sequence[str | int] | _Array = ...,
        range: Sequence[float] | _Array = ...,
        outside: Literal["extend", "clip", "fail"] = "extend",
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class ScaleDecimal(_ScaleDecimal):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        suffix: str | None = None,
        by: str | int | Sequence[str | int] | _Array = ...,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class ScaleMaxAbs(_ScaleMaxAbs):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        suffix: str | None = None,
        by: str | int | Sequence[str | int] | _Array = ...,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class ScaleRobust(_ScaleRobust):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        suffix: str | None = None,
        by: str | int | Sequence[str | int] | _Array = ...,
        range: Sequence[float] | _Array = ...,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class ScaleRows(_ScaleRows):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        suffix: str | None = None,
        norm: Literal["l2", "l1", "max"] = "l2",
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class ScalePower(_ScalePower):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        suffix: str | None = None,
        by: str | int | Sequence[str | int] | _Array = ...,
        method: Literal["yeo-johnson", "box-cox"] = "yeo-johnson",
        standardize: bool = True,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class ScaleQuantile(_ScaleQuantile):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        suffix: str | None = None,
        by: str | int | Sequence[str | int] | _Array = ...,
        distribution: Literal["uniform", "normal"] = "uniform",
        quantiles: int = 1000,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class SmoothBins(_SmoothBins):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        suffix: str | None = None,
        by: str | int | Sequence[str | int] | _Array = ...,
        bins: int = 10,
        binning: Literal["frequency", "width"] = "frequency",
        replace: Literal["mean", "median", "boundary"] = "mean",
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class Sort(_Sort):
    def __init__(
        self,
        *,
        by: str | int | Sequence[str | int] | _Array,
        descending: bool | Sequence[bool] | _Array | str | int | Sequence[str | int] = False,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class Split(_Split):
    def __init__(
        self,
        *,
        by: str | int | Sequence[str | int] | _Array = ...,
        group: str | int | Sequence[str | int] | _Array = ...,
        along: str | int | None = None,
        at: float
        | str
        | Sequence[float | str]
        | _Array
        | datetime.date
        | Sequence[datetime.date] = ...,
        shuffle: bool = True,
        seed: int = 0,
        fractions: Mapping[Any, float] = ...,
        into: str | int = "split",
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class Folds(_Folds):
    def __init__(
        self,
        *,
        by: str | int | Sequence[str | int] | _Array = ...,
        group: str | int | Sequence[str | int] | _Array = ...,
        along: str | int | None = None,
        at: float
        | str
        | Sequence[float | str]
        | _Array
        | datetime.date
        | Sequence[datetime.date] = ...,
        shuffle: bool = True,
        seed: int = 0,
        k: int = 5,
        into: str | int = "fold",
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class BinEntropy(_BinEntropy):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        suffix: str | None = None,
        labels: bool = False,
        target: str | int | None = None,
        max_bins: int | None = None,
        max_info: float | None = None,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class BinChiMerge(_BinChiMerge):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        suffix: str | None = None,
        labels: bool = False,
        target: str | int | None = None,
        alpha: float = 0.05,
        max_bins: int | None = None,
        min_bins: int = 1,
        start_bins: int | None = None,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class Select(_Select):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class Drop(_Drop):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class Rename(_Rename):
    def __init__(
        self,
        *,
        names: Mapping[Any, str | int],
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class Cast(_Cast):
    def __init__(
        self,
        *,
        types: Mapping[Any, Any],
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class ReduceHaar(_ReduceHaar):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        keep: int | None = None,
        choose: Literal["lowest", "variance"] = "lowest",
        threshold: float = 0,
        pad: Literal["balanced", "end"] = "balanced",
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class ReduceDCT(_ReduceDCT):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        keep: int | None = None,
        choose: Literal["lowest", "variance"] = "lowest",
        threshold: float = 0,
        type: Literal[2, 4] = 2,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class ReduceDFT(_ReduceDFT):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        keep: int | None = None,
        choose: Literal["lowest", "variance"] = "lowest",
        threshold: float = 0,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class Union(_Union):
    def __init__(
        self,
        *,
        table: str,
        names: Mapping[Any, str | int] | Literal["match"] = ...,
        source: str | int | None = None,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class SmoothWindow(_SmoothWindow):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        suffix: str | None = None,
        by: str | int | Sequence[str | int] | _Array = ...,
        size: int | str | datetime.timedelta,
        along: str | int | None = None,
        center: bool = True,
        statistic: Literal["mean", "median"] = "mean",
        edges: Literal["keep", "shrink", "blank"] = "keep",
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class SmoothExponential(_SmoothExponential):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        suffix: str | None = None,
        by: str | int | Sequence[str | int] | _Array = ...,
        alpha: float,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class OutliersWindow(_OutliersWindow):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        suffix: str | None = None,
        action: Literal["flag", "drop", "clip", "blank"] = "flag",
        by: str | int | Sequence[str | int] | _Array = ...,
        size: int | str | datetime.timedelta = 7,
        along: str | int | None = None,
        center: bool = True,
        threshold: float = 3,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

class Correlation(_Correlation):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        name: str | None = None,
        method: Literal["pearson", "spearman"] = "pearson",
        by: str | int | Sequence[str | int] | _Array = ...,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

def correlation(
    data: Any,
    *,
    columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
    name: str | None = None,
    method: Literal["pearson", "spearman"] = "pearson",
    by: str | int | Sequence[str | int] | _Array = ...,
    on_new: Literal["run", "skip"] | None = None,
    learn_from: str | int | None = None,
) -> pd.DataFrame:
    """The correlation of each two columns, over the rows in which both have a value, as in pandas."""

class Covariance(_Covariance):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        name: str | None = None,
        method: Literal["pearson", "spearman"] = "pearson",
        by: str | int | Sequence[str | int] | _Array = ...,
        ddof: int = 1,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

def covariance(
    data: Any,
    *,
    columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
    name: str | None = None,
    method: Literal["pearson", "spearman"] = "pearson",
    by: str | int | Sequence[str | int] | _Array = ...,
    ddof: int = 1,
    on_new: Literal["run", "skip"] | None = None,
    learn_from: str | int | None = None,
) -> pd.DataFrame:
    """The covariance of each two columns, over the rows in which both have a value, as in pandas."""

class Crosstab(_Crosstab):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        name: str | None = None,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

def crosstab(
    data: Any,
    *,
    columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
    name: str | None = None,
    on_new: Literal["run", "skip"] | None = None,
    learn_from: str | int | None = None,
) -> pd.DataFrame:
    """For each two values of two columns: the rows that have both, and what independence expects."""

class ChiSquare(_ChiSquare):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        name: str | None = None,
        expected: Mapping[Any, float] | Literal["uniform"] | None = None,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

def chi_square(
    data: Any,
    *,
    columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
    name: str | None = None,
    expected: Mapping[Any, float] | Literal["uniform"] | None = None,
    on_new: Literal["run", "skip"] | None = None,
    learn_from: str | int | None = None,
) -> pd.DataFrame:
    """Pearson's test of independence for each two columns, with no continuity correction."""

class KMeans(_KMeans):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        name: str | None = None,
        by: str | int | Sequence[str | int] | _Array = ...,
        k: int = 8,
        seed: int = 0,
        tolerance: float = 0.0001,
        max_iterations: int = 300,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

def kmeans(
    data: Any,
    *,
    columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
    name: str | None = None,
    by: str | int | Sequence[str | int] | _Array = ...,
    k: int = 8,
    seed: int = 0,
    tolerance: float = 0.0001,
    max_iterations: int = 300,
    on_new: Literal["run", "skip"] | None = None,
    learn_from: str | int | None = None,
) -> pd.DataFrame:
    """The k-means clusters: how many rows each has, and their mean."""

class Quantiles(_Quantiles):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        name: str | None = None,
        q: float | Sequence[float] | _Array = ...,
        by: str | int | Sequence[str | int] | _Array = ...,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

def quantiles(
    data: Any,
    *,
    columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
    name: str | None = None,
    q: float | Sequence[float] | _Array = ...,
    by: str | int | Sequence[str | int] | _Array = ...,
    on_new: Literal["run", "skip"] | None = None,
    learn_from: str | int | None = None,
) -> pd.DataFrame:
    """Exact quantiles of each column, interpolated linearly as NumPy's are."""

class Histogram(_Histogram):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        name: str | None = None,
        bins: int = 10,
        by: str | int | Sequence[str | int] | _Array = ...,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

def histogram(
    data: Any,
    *,
    columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
    name: str | None = None,
    bins: int = 10,
    by: str | int | Sequence[str | int] | _Array = ...,
    on_new: Literal["run", "skip"] | None = None,
    learn_from: str | int | None = None,
) -> pd.DataFrame:
    """Counts in bins of equal width between each column's least and greatest value."""

class MLE(_MLE):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        name: str | None = None,
        distribution: Literal["normal", "bernoulli", "poisson", "exponential"] = "normal",
        by: str | int | Sequence[str | int] | _Array = ...,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

def mle(
    data: Any,
    *,
    columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
    name: str | None = None,
    distribution: Literal["normal", "bernoulli", "poisson", "exponential"] = "normal",
    by: str | int | Sequence[str | int] | _Array = ...,
    on_new: Literal["run", "skip"] | None = None,
    learn_from: str | int | None = None,
) -> pd.DataFrame:
    """The maximum-likelihood parameters of a distribution for each column, with standard errors."""

class EM(_EM):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        name: str | None = None,
        by: str | int | Sequence[str | int] | _Array = ...,
        start: Mapping[Any, float] = ...,
        tolerance: float = 1e-10,
        max_iterations: int = 1000,
        iterations: int | None = None,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

def em(
    data: Any,
    *,
    columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
    name: str | None = None,
    by: str | int | Sequence[str | int] | _Array = ...,
    start: Mapping[Any, float] = ...,
    tolerance: float = 1e-10,
    max_iterations: int = 1000,
    iterations: int | None = None,
    on_new: Literal["run", "skip"] | None = None,
    learn_from: str | int | None = None,
) -> pd.DataFrame:
    """The maximum-likelihood mean and covariance (divisor n) of columns with gaps."""

class InformationGain(_InformationGain):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        name: str | None = None,
        target: str | int | None = None,
        max_bins: int | None = None,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

def information_gain(
    data: Any,
    *,
    columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
    name: str | None = None,
    target: str | int | None = None,
    max_bins: int | None = None,
    on_new: Literal["run", "skip"] | None = None,
    learn_from: str | int | None = None,
) -> pd.DataFrame:
    """How many bits each column tells about the class."""

class Profile(_Profile):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        name: str | None = None,
        approximate: bool = False,
        pictures: bool = False,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

def profile(
    data: Any,
    *,
    columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
    name: str | None = None,
    approximate: bool = False,
    pictures: bool = False,
    on_new: Literal["run", "skip"] | None = None,
    learn_from: str | int | None = None,
) -> pd.DataFrame:
    """One row per column: type, gaps, distinct values, mode, range, moments and quartiles."""

class Distances(_Distances):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        name: str | None = None,
        metric: Literal[
            "euclidean",
            "manhattan",
            "minkowski",
            "chebyshev",
            "min",
            "cosine",
            "dot",
            "correlation",
            "mahalanobis",
            "hamming",
            "matching",
            "jaccard",
            "tanimoto",
            "gower",
        ] = "euclidean",
        p: float | None = None,
        similarity: bool = False,
        ordinal: Mapping[Any, str | int | Sequence[str | int] | _Array] = ...,
        asymmetric: str | int | Sequence[str | int] | _Array = ...,
        reference: str | None = None,
        id: str | int | None = None,
        max_distance: float | None = None,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

def distances(
    data: Any,
    *,
    columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
    name: str | None = None,
    metric: Literal[
        "euclidean",
        "manhattan",
        "minkowski",
        "chebyshev",
        "min",
        "cosine",
        "dot",
        "correlation",
        "mahalanobis",
        "hamming",
        "matching",
        "jaccard",
        "tanimoto",
        "gower",
    ] = "euclidean",
    p: float | None = None,
    similarity: bool = False,
    ordinal: Mapping[Any, str | int | Sequence[str | int] | _Array] = ...,
    asymmetric: str | int | Sequence[str | int] | _Array = ...,
    reference: Any = None,
    id: str | int | None = None,
    max_distance: float | None = None,
    on_new: Literal["run", "skip"] | None = None,
    learn_from: str | int | None = None,
) -> pd.DataFrame:
    """The distance between each two rows, once, or from each row to each row of another table."""

class Neighbors(_Neighbors):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        name: str | None = None,
        metric: Literal[
            "euclidean",
            "manhattan",
            "minkowski",
            "chebyshev",
            "min",
            "cosine",
            "dot",
            "correlation",
            "mahalanobis",
            "hamming",
            "matching",
            "jaccard",
            "tanimoto",
            "gower",
        ] = "euclidean",
        p: float | None = None,
        similarity: bool = False,
        ordinal: Mapping[Any, str | int | Sequence[str | int] | _Array] = ...,
        asymmetric: str | int | Sequence[str | int] | _Array = ...,
        reference: str | None = None,
        id: str | int | None = None,
        max_distance: float | None = None,
        k: int = 5,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

def neighbors(
    data: Any,
    *,
    columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
    name: str | None = None,
    metric: Literal[
        "euclidean",
        "manhattan",
        "minkowski",
        "chebyshev",
        "min",
        "cosine",
        "dot",
        "correlation",
        "mahalanobis",
        "hamming",
        "matching",
        "jaccard",
        "tanimoto",
        "gower",
    ] = "euclidean",
    p: float | None = None,
    similarity: bool = False,
    ordinal: Mapping[Any, str | int | Sequence[str | int] | _Array] = ...,
    asymmetric: str | int | Sequence[str | int] | _Array = ...,
    reference: Any = None,
    id: str | int | None = None,
    max_distance: float | None = None,
    k: int = 5,
    on_new: Literal["run", "skip"] | None = None,
    learn_from: str | int | None = None,
) -> pd.DataFrame:
    """Each row's k nearest among the other rows, or among those of another table."""

class Regression(_Regression):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        name: str | None = None,
        target: str | int | None = None,
        degree: int = 1,
        ridge: float = 0,
        by: str | int | Sequence[str | int] | _Array = ...,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

def regression(
    data: Any,
    *,
    columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
    name: str | None = None,
    target: str | int | None = None,
    degree: int = 1,
    ridge: float = 0,
    by: str | int | Sequence[str | int] | _Array = ...,
    on_new: Literal["run", "skip"] | None = None,
    learn_from: str | int | None = None,
) -> pd.DataFrame:
    """Least-squares coefficients and their standard errors, by QR, from the rows with no gap."""

class CrossValidate(_CrossValidate):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        name: str | None = None,
        target: str | int | None = None,
        degree: int = 1,
        ridge: float = 0,
        method: Literal["kfold", "leave_one_out", "out_of_bag"] = "kfold",
        k: int = 5,
        shuffle: bool = True,
        fold: str | int | None = None,
        resamples: int = 100,
        seed: int = 0,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

def cross_validate(
    data: Any,
    *,
    columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
    name: str | None = None,
    target: str | int | None = None,
    degree: int = 1,
    ridge: float = 0,
    method: Literal["kfold", "leave_one_out", "out_of_bag"] = "kfold",
    k: int = 5,
    shuffle: bool = True,
    fold: str | int | None = None,
    resamples: int = 100,
    seed: int = 0,
    on_new: Literal["run", "skip"] | None = None,
    learn_from: str | int | None = None,
) -> pd.DataFrame:
    """How well `regression` predicts rows that it was not fitted to."""

class Jackknife(_Jackknife):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        name: str | None = None,
        statistic: Literal["mean", "variance", "std", "median", "correlation"] = "mean",
        by: str | int | Sequence[str | int] | _Array = ...,
        ddof: int = 1,
        confidence: float = 0.95,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

def jackknife(
    data: Any,
    *,
    columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
    name: str | None = None,
    statistic: Literal["mean", "variance", "std", "median", "correlation"] = "mean",
    by: str | int | Sequence[str | int] | _Array = ...,
    ddof: int = 1,
    confidence: float = 0.95,
    on_new: Literal["run", "skip"] | None = None,
    learn_from: str | int | None = None,
) -> pd.DataFrame:
    """The bias and standard error of a statistic, from leaving out each value in turn."""

class Bootstrap(_Bootstrap):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        name: str | None = None,
        statistic: Literal["mean", "variance", "std", "median", "correlation"] = "mean",
        by: str | int | Sequence[str | int] | _Array = ...,
        ddof: int = 1,
        confidence: float = 0.95,
        resamples: int = 1000,
        size: int | None = None,
        interval: Literal["studentized", "bca", "percentile"] | None = None,
        seed: int = 0,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

def bootstrap(
    data: Any,
    *,
    columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
    name: str | None = None,
    statistic: Literal["mean", "variance", "std", "median", "correlation"] = "mean",
    by: str | int | Sequence[str | int] | _Array = ...,
    ddof: int = 1,
    confidence: float = 0.95,
    resamples: int = 1000,
    size: int | None = None,
    interval: Literal["studentized", "bca", "percentile"] | None = None,
    seed: int = 0,
    on_new: Literal["run", "skip"] | None = None,
    learn_from: str | int | None = None,
) -> pd.DataFrame:
    """The bias, standard error and interval of a statistic, from resamples of the rows."""

class MatchSchemas(_MatchSchemas):
    def __init__(
        self,
        *,
        columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
        name: str | None = None,
        reference: str,
        threshold: float = 0.5,
        on_new: Literal["run", "skip"] | None = None,
        learn_from: str | int | None = None,
    ) -> None: ...

def match_schemas(
    data: Any,
    *,
    columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
    name: str | None = None,
    reference: Any,
    threshold: float = 0.5,
    on_new: Literal["run", "skip"] | None = None,
    learn_from: str | int | None = None,
) -> pd.DataFrame:
    """Find which columns of another table hold the same things, whatever they are called."""

class Input(_Input):
    def __init__(
        self,
        *,
        storage_options: Mapping[str, Any] = ...,
        path: str | os.PathLike[str] | Sequence[str | os.PathLike[str]],
        columns: str | int | Sequence[str | int] | _Array = ...,
        csv: _CsvDict | None = None,
    ) -> None: ...

def distance_matrix(
    x: Any,
    y: Any = None,
    *,
    columns: str | int | Sequence[str | int] | _Array | _SelectorDict | None = None,
    metric: Literal[
        "euclidean",
        "manhattan",
        "minkowski",
        "chebyshev",
        "min",
        "cosine",
        "dot",
        "correlation",
        "mahalanobis",
        "hamming",
        "matching",
        "jaccard",
        "tanimoto",
        "gower",
    ] = "euclidean",
    p: float | None = None,
    similarity: bool = False,
    ordinal: Mapping[Any, str | int | Sequence[str | int] | _Array] = ...,
    asymmetric: str | int | Sequence[str | int] | _Array = ...,
) -> Any:
    """The distance from each row of `x` to each row of `y` (or of `x`), as a lazy Dask Array."""
