"""New data in which a column is there, but blank."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import dprep

KINDS = ["pandas", "csv", "parquet"]
DROPS = [dprep.DropMissing(columns="y"), dprep.Filter(where="y > 0")]


def given_as(kind, frame, folder):
    if kind == "pandas":
        return frame
    if kind == "dask":
        return dd.from_pandas(frame.astype({"y": float}), npartitions=2)
    getattr(frame, f"to_{kind}")(folder / f"new.{kind}", index=False)
    return folder / f"new.{kind}"


@pytest.mark.parametrize("kind", [*KINDS, "dask"])
@pytest.mark.parametrize("step", DROPS, ids=lambda step: step.step_name())
@pytest.mark.parametrize(("y", "kept"), [(np.nan, [5, 6]), (None, [5, 6]), ([np.nan, 1], [6])])
def test_a_target_left_blank_drops_no_row(tmp_path, kind, step, y, kept):
    pipeline = dprep.Pipeline([step], target="y").fit({"x": [1, 2], "y": [None, 1.5]})
    new = given_as(kind, pd.DataFrame({"x": [5, 6], "y": y}), tmp_path)
    assert list(pipeline.transform(new)["x"]) == kept


@pytest.mark.parametrize(("y", "kept"), [(np.nan, [5, 6]), (1, [6])])
def test_nor_does_it_in_a_dask_array(y, kept):
    pipeline = dprep.Pipeline([dprep.DropMissing(columns=1)], target=1).fit(np.ones((2, 2)))
    new = da.from_array(np.array([[5, np.nan], [6, y]]), (1, 2))
    assert pipeline.transform(new).compute()[:, 0].tolist() == kept


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("key", ["N1", pd.Timestamp("2013-01-01")])
def test_a_blank_key_that_pandas_made_floats_of_matches_nothing(tmp_path, kind, key):
    planes = pd.DataFrame({"key": [key], "seats": [55]})
    pipeline = dprep.Pipeline([dprep.Join(table="planes", keys="key")], tables={"planes": planes})
    pipeline.fit(pd.DataFrame({"x": [1], "key": [key]}))
    got = pipeline.transform(given_as(kind, pd.DataFrame({"x": [5], "key": np.nan}), tmp_path))
    assert list(got["seats"].isna()) == [True]
