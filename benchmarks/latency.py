"""Time one row through a fitted five-step pipeline, beside scikit-learn, and print a table."""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import dprep

PENGUINS = Path(__file__).parent.parent / "jobs/data/penguins.parquet"
ROUNDS = 3


def ours():
    return dprep.Pipeline(
        [
            dprep.ImputeMedian(),
            dprep.OutliersPercentile(action="clip"),
            dprep.ScaleZScore(),
            dprep.ImputeMode(columns={"type": "categorical"}),
            dprep.EncodeOneHot(),
        ]
    )


def theirs(frame):
    numbers = frame.select_dtypes("number")
    low, high = numbers.fillna(numbers.median()).quantile([0.01, 0.99]).to_numpy()
    clip = FunctionTransformer(lambda x: np.clip(x, low, high))
    one_hot = OneHotEncoder(sparse_output=False, handle_unknown="ignore")
    return make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="most_frequent"), one_hot), texts_of(frame)),
        (make_pipeline(SimpleImputer(strategy="median"), clip, StandardScaler()), list(numbers)),
    )


def texts_of(frame):
    return list(frame.select_dtypes(exclude="number"))


def timed(call, row):
    start = time.perf_counter()
    call(row)
    return (time.perf_counter() - start) * 1e3


def main():
    frame = pd.read_parquet(PENGUINS)
    frame = frame[[*texts_of(frame), *frame.select_dtypes("number")]]
    pipeline, peer = ours().fit(frame), theirs(frame).fit(frame)
    np.testing.assert_allclose(pipeline.transform(frame), peer.transform(frame), atol=1e-9)
    frames = [frame[i : i + 1] for i in range(len(frame))]
    dicts = frame.astype(object).where(frame.notna(), None).to_dict("records")
    contenders = {
        "dprep, a dict": (pipeline.transform, dicts),
        "dprep, a DataFrame": (pipeline.transform, frames),
        "ColumnTransformer, a DataFrame": (peer.transform, frames),
    }
    times = {name: [] for name in contenders}
    for _ in range(ROUNDS):  # in turns, so that drift of the machine hits all alike
        for name, (call, rows) in contenders.items():
            times[name].append([timed(call, row) for row in rows])
    best = {name: min(rounds, key=np.median) for name, rounds in times.items()}
    print("| One row | Median ms | 99th percentile ms | Times faster |\n|---|--:|--:|--:|")
    slowest = np.median(best["ColumnTransformer, a DataFrame"])
    for name, each in best.items():
        median, high = np.quantile(each, [0.5, 0.99])
        print(f"| {name} | {median:.2f} | {high:.2f} | {slowest / median:.1f} |")


if __name__ == "__main__":
    main()
