"""Time steps on every column of a matrix in memory, beside scikit-learn, and print a table."""

import timeit

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import MinMaxScaler, Normalizer, RobustScaler, StandardScaler

import dprep

PEERS = [
    (dprep.ScaleZScore(), StandardScaler()),
    (dprep.ImputeMean(), SimpleImputer()),
    (dprep.ScaleRobust(), RobustScaler()),
    (dprep.ScaleMinMax(), MinMaxScaler()),
    (dprep.ScaleRows(), Normalizer()),
    (dprep.ReducePCA(keep=2), PCA(2)),
]
KINDS = {"pandas": pd.DataFrame, "NumPy": np.asarray, "NumPy, float32": np.float32}


def seconds(transformer, data):
    return min(timeit.repeat(lambda: transformer.fit_transform(data), number=1, repeat=3))


def main():
    names = " | ".join(f"`{step.step_name()}`" for step, _ in PEERS)
    print(f"| Data | Columns | {names} |\n|---|--:|{'--:|' * len(PEERS)}")
    for kind, convert in KINDS.items():
        for width in (4, 30, 200):
            data = convert(np.random.default_rng(0).normal(size=(300_000, width)))
            times = (
                (seconds(dprep.Pipeline([step]), data), seconds(peer, data)) for step, peer in PEERS
            )
            cells = (f"{ours * 1e3:.0f}, **{theirs / ours:.2f}**" for ours, theirs in times)
            print(f"| {kind} | {width} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
