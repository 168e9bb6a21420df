"""What `by` costs: steps on 100,000 groups, beside the same steps without them."""

from harness import Benchmark

from suites import X


class MinMaxByGroup(Benchmark):
    """Min-max scaling in 100,000 groups."""

    table = "customers"
    dprep = ({"scale_minmax": {"columns": X, "by": "customer"}},)
    without_by = ({"scale_minmax": {"columns": X}},)


class RobustByGroup(Benchmark):
    """Median and interquartile scaling in 100,000 groups."""

    table = "customers"
    dprep = ({"scale_robust": {"columns": X, "by": "customer"}},)
    without_by = ({"scale_robust": {"columns": X}},)


class ClipByGroup(Benchmark):
    """Clipping to Tukey's fences in 100,000 groups."""

    table = "customers"
    dprep = ({"outliers_iqr": {"columns": X, "action": "clip", "by": "customer"}},)
    without_by = ({"outliers_iqr": {"columns": X, "action": "clip"}},)
