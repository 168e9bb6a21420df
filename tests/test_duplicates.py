"""drop_duplicates, against pandas and against Python's own equality."""

import decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from support import keyed

import dprep

pytestmark = pytest.mark.usefixtures("tiny_buckets")


def kept(jobs, table, **parameters):
    output = jobs.run([table[:70], table[:0], table[70:]], [{"drop_duplicates": parameters}]).output
    return output["id"].to_pylist()


@pytest.mark.parametrize("keep", ["first", "last", "none"])
@pytest.mark.parametrize("columns", [["big"], ["word", "real", "time"]])
def test_it_agrees_with_pandas(jobs, keep, columns, collisions):
    table = keyed(200)
    frame = table.to_pandas(integer_object_nulls=True)
    repeated = frame.duplicated(columns, keep != "none" and keep)
    lacking = frame[columns].isna().all(axis=1)
    assert kept(jobs, table, columns=columns, keep=keep) == list(frame.id[~repeated | lacking])
    step = dprep.DropDuplicates(columns=columns, keep=keep, missing="equal", action="flag")
    assert dprep.Pipeline([step], block_rows=70).fit_transform(frame).duplicate.equals(repeated)


KINDS = [
    (pa.list_(pa.float64()), [[1.0], [], None, [None], [1.0, 2.0], [2.0, 1.0], [None, None]]),
    (pa.list_(pa.list_(pa.string())), [[["a"], []], [[], ["a"]], [["a"]], [None], [[""]], None]),
    (pa.list_(pa.int64(), 2), [[2**62, 1], [2**62 + 1, 1], [None, 1]]),
    (pa.struct({"a": pa.int8(), "b": pa.string()}), [(1, "x"), (1, None), (None, None), None]),
    (pa.map_(pa.string(), pa.int8()), [[("a", 1)], [("a", 2)], [], None]),
    (pa.decimal128(30, 2), [decimal.Decimal(10**25), decimal.Decimal(10**25 + 1), None]),
    (pa.binary(), [b"", b"\0", b"\0\0", None]),
    (pa.uuid(), [bytes(16), b"x" * 16, None]),
    (pa.uint64(), [0, 2**64 - 1, None]),
    (pa.bool_(), [True, False, None]),
    (pa.null(), [None]),
]


@pytest.mark.parametrize(("type_", "values"), KINDS, ids=[str(type_) for type_, _ in KINDS])
def test_whole_rows_of_any_type(type_, values, collisions):
    picks = np.random.default_rng(0).integers(len(values), size=(2, 90))
    table = pa.table([pa.array(values, type_).take(each) for each in picks], ["a", "b"])
    first = np.sort(np.unique(picks, axis=1, return_index=True)[1])
    output = dprep.Pipeline([dprep.DropDuplicates()], block_rows=31).fit_transform(table)
    assert output.to_pylist() == table.take(first).to_pylist()


def test_nan_and_minus_zero_inside_lists():
    table = pa.table({"x": [[np.nan, 0.0], [None, -0.0], [0.0, None]]})
    assert len(dprep.Pipeline([dprep.DropDuplicates()]).fit_transform(table)) == 2


def test_whole_rows_hold_the_target_but_no_index(jobs):
    frame = pd.DataFrame({"x": [1, 1, 1], "y": [0, 1, 1]}, index=[7, 5, 9])
    pipeline = dprep.Pipeline([dprep.DropDuplicates()], target="y")
    assert pipeline.fit_transform(frame).equals(frame[:2])
    assert pipeline.transform(frame[["x"]]).equals(frame[["x"]][:1])
    assert len(pipeline.transform(frame.assign(more=[1, 2, 3]))) == 3
    run = jobs.run(frame, ["drop_duplicates"])
    assert run.record["steps"][0]["counts"] == {"duplicates": 1}


def test_each_part_of_a_split_is_searched_by_itself(jobs):
    split = {"split": {"fractions": {"train": 0.5, "test": 0.5}, "shuffle": False}}
    output = jobs.output({"x": [1, 1, 2, 2, 1, 1]}, [split, "drop_duplicates"])
    assert output["x"].to_pylist() == [1, 2, 2, 1]
