"""Parquet as people have it."""

import datetime
import decimal

import fsspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import assert_same, read

import dprep
from dprep.io.inputs import Input
from dprep.io.scratch import Scratch


def save(root, files):
    for name, columns in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        pq.write_table(pa.table(columns), root / name)


@pytest.fixture
def copy(tmp_path):
    def run(given, **keys):
        dprep.run(
            {"input": given, "steps": [], "output": tmp_path / "out", "overwrite": True} | keys
        )
        return read(tmp_path / "out")

    return run


def test_row_order_follows_numbers_in_names_and_a_given_list(tmp_path, copy):
    save(tmp_path / "in", {f"p{i}.parquet": {"x": [i]} for i in (10, 2, 1)})
    for litter in ("_SUCCESS", "notes.txt", ".p1.parquet.crc"):
        (tmp_path / "in" / litter).write_text("text")
    assert copy(tmp_path / "in")["x"].to_pylist() == [1, 2, 10]
    assert copy(tmp_path / "in/p1*")["x"].to_pylist() == [1, 10]
    assert copy([tmp_path / f"in/p{i}.parquet" for i in (10, 1)])["x"].to_pylist() == [10, 1]


def test_links_odd_names_and_urls(tmp_path, copy):
    save(tmp_path, {"real/a.parquet": {"x": [1]}, "in [1]/b": {"x": [2]}})
    (tmp_path / "in [1]/a").symlink_to(tmp_path / "real")
    (tmp_path / "in [1]/c.parquet").symlink_to(tmp_path / "real/a.parquet")
    assert copy(tmp_path / "in [1]")["x"].to_pylist() == [1, 2, 1]
    fsspec.filesystem("memory").pipe("/t/k=1/a.parquet", (tmp_path / "real/a.parquet").read_bytes())
    given = {"path": "memory://t", "storage_options": {"secret": "hunter2"}}
    assert copy(given).to_pydict() == {"x": [1], "k": [1]}
    assert not any("hunter2" in file.read_text() for file in (tmp_path / "out.dprep").iterdir())


def test_hive_folders_become_columns(tmp_path, copy):
    names = ["y=2020/zip=007", "y=2021/zip=a%2Fb", "y=2021/zip=__HIVE_DEFAULT_PARTITION__"]
    save(tmp_path / "in", {f"{name}/f.parquet": {"x": [i]} for i, name in enumerate(names)})
    got = copy(tmp_path / "in").sort_by("x").to_pydict()
    assert got == {"x": [0, 1, 2], "y": [2020, 2021, 2021], "zip": ["007", "a/b", None]}


def test_schemas_that_drift(tmp_path, copy):
    first = {
        "n": pa.array([2**24 + 1], pa.int32()),
        "s": [None],
        "d": pa.array(["a"]).dictionary_encode(),
    }
    second = {
        "d": pa.array(["b"], pa.large_string()),
        "s": ["oak"],
        "n": pa.array([0.5], pa.float32()),
    }
    save(tmp_path / "in", {"1.parquet": first, "2.parquet": second | {"late": [True]}})
    want = {"n": [2**24 + 1, 0.5], "s": [None, "oak"], "d": ["a", "b"], "late": [None, True]}
    assert copy(tmp_path / "in").to_pydict() == want


@pytest.mark.parametrize(("a", "b"), [([1], ["free"]), ([2**53 + 1], [0.5])])
def test_types_that_cannot_be_joined_are_named_and_can_be_left_out(tmp_path, copy, a, b):
    save(
        tmp_path / "in", {"a.parquet": {"price": a, "k": [1]}, "b.parquet": {"price": b, "k": [2]}}
    )
    with pytest.raises(dprep.Error, match=r"'price'.*a\.parquet"):
        copy(tmp_path / "in")
    assert copy({"path": tmp_path / "in", "columns": ["k"]}).to_pydict() == {"k": [1, 2]}


def test_every_type_is_copied_as_it_is(jobs):
    columns = {
        "a.b": [2**63 - 1, None, 0],
        "a": [{"b": 1}, None, {"b": None}],
        "nan": [float("inf"), -0.0, None],
        "half": pa.array(np.array([1, 2, 3], np.float16)),
        "when": pa.array([1, None, 3], pa.timestamp("ns", "Asia/Tokyo")),
        "day": [datetime.date(1, 1, 1), None, datetime.date(9999, 12, 31)],
        "long": pa.array([1, 2, None], pa.duration("ms")),
        "money": [decimal.Decimal("1.10"), None, decimal.Decimal("-3.25")],
        "view": pa.array(["a", None, "a"], pa.string_view()),
        "large": pa.array(["a", None, ""], pa.large_string()),
        "ordered": pa.DictionaryArray.from_arrays([1, None, 0], ["low", "high"], ordered=True),
        "lists": [[1.5, None], None, []],
        "map": pa.array([[("k", 1)], None, []], pa.map_(pa.string(), pa.int8())),
        "nothing": [None] * 3,
    }
    assert_same(jobs.output(columns, []), pa.table(columns), rtol=0)
    assert_same(
        jobs.output(columns, [{"sample": {"fraction": 3, "replace": True}}])[:0],
        pa.table(columns)[:0],
    )


def test_small_files_share_a_block_and_a_huge_row_group_is_streamed(jobs, shrink):
    many = jobs.write(*({"x": [i]} for i in range(600)))
    assert [sum(part) for part in Input(path=many).open(Scratch(None))[0].sizes] == [256, 256, 88]
    assert dprep.Pipeline().fit_transform(many).compute()["x"].tolist() == list(range(600))
    shrink(block_bytes=2**18)
    table = Input(path=jobs.write({"x": np.random.default_rng(0).random(10**6)})).open(
        Scratch(None)
    )[0]
    before = pa.total_allocated_bytes()
    held = [pa.total_allocated_bytes() - before for _ in table.parts[0].read(("x",))]
    assert len(held) > 30
    assert max(held) < 3 * 2**20  # of 8 MB


def test_a_stored_pandas_index_is_not_scaled(tmp_path, copy):
    pd.DataFrame({"x": [1, 3]}, pd.Index([7, 20], name="key")).to_parquet(tmp_path / "f.parquet")
    assert copy(tmp_path / "f.parquet", steps=["scale_zscore"]).to_pydict() == {
        "x": [-1, 1],
        "key": [7, 20],
    }


def test_a_wide_table_keeps_its_rows_together(jobs):
    """Its numbers are read a few columns at a time, and the other columns streamed."""
    numbers = {f"x{j}": [None, *range(j, j + 99)] for j in range(60)}
    table = pa.table({"name": [f"n{i}" for i in range(100)], **numbers, "tags": [[1], []] * 50})
    assert jobs.output(table, []).to_pydict() == table.to_pydict()
