"""The short cuts that only long blocks take, against pandas and NumPy."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import dprep
from dprep.data import arrays
from dprep.data.groups import Groups
from dprep.data.matching import Index, numbered

ROWS = 20_000


def keys(kind):
    """With gaps and values that first come late."""
    rng = np.random.default_rng(0)
    codes, gaps = rng.integers(3, size=ROWS), rng.random(ROWS) < 0.1
    codes[-9:], gaps[:5000] = [7, 4, 4, 7, 5, 5, 0, 7, 4], False
    levels = pa.array(["a", "b", "c", "unused", "d", "a", "unused", "e"])
    return {
        "int8": pa.array((codes * 36 - 128).astype(np.int8), mask=gaps),
        "least": pa.array(codes + np.iinfo(np.int64).min),
        "greatest": pa.array(np.iinfo(np.int64).max - codes, mask=gaps),
        "bool": pa.array(codes > 3, mask=gaps),
        "none": pa.array(codes, mask=np.ones(ROWS, bool)),
        "coded": pa.DictionaryArray.from_arrays(pa.array(codes, pa.int8(), mask=gaps), levels),
    }[kind][3:]


@pytest.mark.parametrize("kind", ["int8", "least", "greatest", "bool", "none", "coded"])
def test_keys_are_numbered_in_order_of_appearance(kind):
    values, groups = keys(kind).to_pylist(), Groups.of_arrays(("k",), [keys(kind)])
    distinct = list(dict.fromkeys(values))
    assert groups.keys.values[0].to_pylist() == distinct
    assert groups.codes.tolist() == list(map(distinct.index, values))
    firsts, codes = numbered([keys(kind)])
    assert firsts.tolist() == list(map(values.index, distinct))
    assert codes.tolist() == groups.codes.tolist()
    assert arrays.missing_in(keys(kind)).tolist() == [value is None for value in values]


def test_coded_keys_are_found_as_plain_ones_are():
    known = ["e", None, "z", "a"]
    found = Index.of([pa.array(known, pa.large_string())]).find([keys("coded")])
    assert found.tolist() == [
        known.index(v) if v in known else -1 for v in keys("coded").to_pylist()
    ]


def test_a_table_in_several_blocks_comes_back_as_a_copy():
    frame = pd.DataFrame({"x": np.arange(10.0), "key": np.arange(10)})
    for step in (dprep.Sort(by="key"), dprep.OutliersZScore(action="clip"), dprep.DropMissing()):
        result = dprep.Pipeline([step], block_rows=3).fit_transform(frame)
        result.iloc[0, 0] = -1
        matrix = dprep.Pipeline([dprep.DropMissing()], block_rows=3).fit_transform(frame.values)
        matrix[0, 0] = -1
        assert frame.x.tolist() == list(range(10))
