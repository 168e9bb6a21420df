"""The encoders and pool_rare, against pandas and scikit-learn."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from sklearn.feature_extraction import FeatureHasher
from sklearn.preprocessing import OrdinalEncoder, TargetEncoder
from support import PENGUINS, ROOT, assert_same, floats, read, readings

import dprep
from dprep.job import read_job
from dprep.preview import preview

SIZES = ["small", "medium", "large"]


def ordered(values, levels=SIZES):
    return pd.DataFrame({"x": pd.Categorical(values, levels, ordered=True)})


def test_onehot_is_as_get_dummies_in_the_columns_place(jobs, table):
    got = jobs.output(table.select(["id", "city", "temp"]), [{"encode_onehot": {}}]).to_pandas()
    want = pd.get_dummies(table.select(["city"]).to_pandas(), dtype="int8")
    assert list(got) == ["id", *want, "temp"]
    pd.testing.assert_frame_equal(got[list(want)], want)


def test_levels_that_are_numbers_sort_and_are_named_as_numbers(jobs):
    for x in ([10, 2, None], [10.0, 2.0, np.nan]):
        got = jobs.output({"x": x}, [{"encode_onehot": {"columns": "x"}}])
        assert list(got.to_pydict().items()) == [("x_2", [0, 1, 0]), ("x_10", [1, 0, 0])]


def test_more_levels_than_a_byte_holds():
    x = np.arange(256)
    got = dprep.Pipeline([dprep.EncodeOneHot(columns=0, max_levels=256)]).fit(x).transform(x + 1)
    np.testing.assert_array_equal(got, np.eye(256, k=1))


def test_later_steps_can_name_the_new_columns(jobs):
    steps = [
        {"encode_onehot": {}},
        {"derive": {"columns": {"z": "x * t_elm"}}},
        {"check": {"rules": {"oak": "x < 3"}, "action": "drop"}},
        {"drop": {"columns": "t_oak"}},
        {"scale_zscore": {}},
    ]
    run = jobs.run({"t": ["oak", "elm", "oak"], "x": [1, 2, 3]}, steps)
    assert run.output.to_pydict() == {"t_elm": [0, 1], "x": [-1, 1], "z": [-1, 1]}
    assert run.result("check").column_names == ["t_elm", "t_oak", "x", "z", "broken_rules"]


@pytest.mark.parametrize("name", ["encode_onehot", "encode_ordinal", "encode_count"])
def test_unseen_levels_are_counted_or_refused(jobs, name):
    fitted, new = {"x": ["a"]}, {"x": ["a", "b", None, "c"]}
    run = jobs.run(new, None, pipeline=jobs.run(fitted, [{name: {}}]).results)
    assert run.record["steps"][0]["counts"] == {"unseen in x": 2}
    assert run.output[0].to_pylist()[1:] == [0 if name == "encode_onehot" else None] * 3
    with pytest.raises(dprep.Error, match="column 'x' holds 'b'"):
        jobs.run(fitted, [{name: {"unseen": "fail"}}]).pipeline.transform(new)


@pytest.mark.parametrize(
    "step", [dprep.EncodeOneHot(), dprep.EncodeOrdinal(), dprep.EncodeOrdinal(unit=True)]
)
def test_the_inverse_gives_the_levels_back(table, step):
    frame = table.select(["sensor", "temp", "city"]).to_pandas()
    scale = dprep.ScaleZScore(columns={"match": "*"})
    pipeline = dprep.Pipeline([dprep.ScaleZScore(by="sensor"), step, scale])
    pd.testing.assert_frame_equal(pipeline.inverse_transform(pipeline.fit_transform(frame)), frame)


@pytest.mark.parametrize("step", [dprep.EncodeOneHot(), dprep.EncodeOrdinal(), dprep.PoolRare()])
def test_a_column_with_no_level_is_left_as_it_is(step):
    table = pa.table({"x": [1.0, 2], "empty": pa.nulls(2, pa.string())})
    pipeline = dprep.Pipeline([step, dprep.ScaleZScore()]).fit(table)
    assert pipeline.transform({"x": 2, "empty": "a"}) == {"x": 1, "empty": "a"}


def test_ordinal_is_as_scikit_learn(jobs, table):
    got = jobs.output(table, [{"encode_ordinal": {}}])
    want = OrdinalEncoder().fit_transform(table.select(["sensor", "city"]).to_pandas())
    np.testing.assert_array_equal(np.c_[floats(got["sensor"]), floats(got["city"])], want)


def test_an_ordered_category_gives_its_own_order(jobs):
    frame = ordered(["large", None, "small", "large"])
    assert jobs.output(frame, [{"encode_ordinal": {}}])["x"].to_pylist() == [2, None, 0, 2]
    got = dprep.Pipeline([dprep.EncodeOrdinal(unit=True)]).fit(frame).transform({"x": "medium"})
    assert got == {"x": 0.5}
    files = [ordered(["large"], ["small", "large"]), ordered(["medium"])]
    assert jobs.run(files, [{"encode_ordinal": {}}]).output["x"].to_pylist() == [2, 1]
    for block_rows in (None, 1):
        with pytest.raises(dprep.Error, match="disagree"):
            files = [frame, ordered(SIZES, SIZES[::-1])]
            jobs.run(files, [{"encode_ordinal": {}}], block_rows=block_rows)


def test_an_order_is_read_in_the_columns_type(jobs):
    steps = [{"encode_ordinal": {"columns": ["n", "s"], "order": [3, 1]}}]
    got = jobs.output({"n": [1.0, 3.0, 2.0], "s": ["1", "3", "2"]}, steps)
    assert got.to_pydict() == {"n": [1, 0, None], "s": [1, 0, None]}


@pytest.mark.parametrize("share", [False, True])
def test_count_is_as_value_counts(jobs, table, share):
    got = jobs.output(table, [{"encode_count": {"share": share}}])["city"]
    city = table["city"].to_pandas()
    np.testing.assert_allclose(floats(got), city.map(city.value_counts(normalize=share)))


def test_hash_is_as_feature_hasher(jobs):
    words = ["", "a", "ab", "abc", "abcd", "abcde", "Tromsø", "東京" * 9, "7"]
    want = FeatureHasher(1000, input_type="string").transform([[w] for w in words]).indices.tolist()
    step = {"encode_hash": {"columns": "x", "buckets": 1000}}
    assert jobs.output({"x": [*words, None]}, [step])["x"].to_pylist() == [*want, None]
    for x in ([7, None], [7.0, np.nan]):
        assert jobs.run({"x": x}, [step]).output["x"].to_pylist() == [want[-1], None]


@pytest.mark.parametrize(
    ("limits", "kept"),
    [
        ({}, "abcd"),
        ({"min_count": 7}, "abc"),
        ({"min_share": 0.07}, "abc"),
        ({"max_levels": 2}, "ac"),
        ({"min_count": 1000}, ""),
    ],
)
def test_pool_rare(jobs, limits, kept):
    x = [*"b" * 7, *"a" * 7, *"c" * 85, "d", None]
    got = jobs.output({"x": x}, [{"pool_rare": limits}])["x"].to_pylist()
    assert got == [*(each if each in kept else "other" for each in x[:-1]), None]


def test_new_levels_join_the_pool_even_if_it_is_a_level():
    pipeline = dprep.Pipeline([dprep.PoolRare(), dprep.EncodeOneHot()]).fit({"x": ["a", "other"]})
    assert pipeline.transform({"x": ["new", "a"]}) == {"x_a": [0, 1], "x_other": [1, 0]}


def shops(kind):
    """Forty levels, some of which have one row."""
    rng = np.random.default_rng(0)
    shop = np.minimum(rng.geometric(0.12, 200), 40)
    score = shop % 3 + rng.normal(size=200)
    y = {"continuous": 1e6 + score, "binary": np.where(score > 1, "yes", "no")}
    y["multiclass"] = np.digitize(score, [0.5, 1.5])
    return pa.table({"shop": [f"s{each}" for each in shop], "y": y[kind]})


@pytest.mark.parametrize("smooth", ["auto", 0, 7.5])
@pytest.mark.parametrize("kind", ["continuous", "binary", "multiclass"])
def test_target_is_as_scikit_learn_on_the_same_folds(jobs, kind, smooth):
    table = shops(kind)
    step = {"smooth": smooth, "k": 4, "seed": 3, "classes": kind == "multiclass", "unseen": "mean"}
    runs = jobs.on_cuts(
        table, [{"folds": {"k": 4, "seed": 3}}, {"encode_target": step}], target="y"
    )
    x, y = table.select(["shop"]).to_pandas(), table["y"].to_pandas()
    fold = floats(runs[0].output["fold"])
    splits = [(np.flatnonzero(fold != i), np.flatnonzero(fold == i)) for i in range(4)]
    oracle = TargetEncoder(target_type=kind, smooth=smooth, cv=splits)
    want = oracle.fit_transform(x, y)
    names = list(oracle.get_feature_names_out())
    for run in runs:
        np.testing.assert_allclose(run.output.to_pandas()[names], want, 1e-13, 1e-12)
    new = pd.DataFrame({"shop": ["s1", "s9", "new"]})
    np.testing.assert_allclose(run.pipeline.transform(new), oracle.transform(new), 1e-13, 1e-12)


def test_after_a_split_only_training_rows_are_out_of_fold(jobs):
    table = readings().select(["city", "temp"])
    split = {"split": {"fractions": {"train": 0.7, "test": 0.3}}}
    got = jobs.output(table, [split, {"encode_target": {}}], target="temp")
    train = pc.equal(got["split"], "train")
    pipeline = dprep.Pipeline([dprep.EncodeTarget()], target="temp")
    wants = {"train": pipeline.fit_transform(table.filter(train))}
    wants["test"] = pipeline.transform(table.filter(pc.invert(train)))
    for part, want in wants.items():
        rows = got.filter(pc.equal(got["split"], part))
        np.testing.assert_allclose(floats(rows["city"]), floats(want["city"]))
    assert got["city"].is_null().equals(table["city"].is_null())


def test_no_row_sees_its_own_target():
    table = shops("continuous")
    x, y = table.select(["shop"]), floats(table["y"])
    pipeline = dprep.Pipeline([dprep.EncodeTarget()])
    before = floats(pipeline.fit_transform(x, y)["shop"])
    y[17] = 1e15
    after = floats(pipeline.fit_transform(x, y)["shop"])
    assert after[17] == before[17]
    assert (after != before).sum() == 160


@pytest.mark.parametrize(
    ("table", "step", "message"),
    [
        ({"x": list("abc")}, {"encode_onehot": {"max_levels": 2}}, "'x' has more than 2 levels"),
        ({"x": ["a"], "x_a": [1]}, {"encode_onehot": {}}, "'x_a', and there is one"),
        ({"x": ["a_b"], "x_a": ["b"]}, {"encode_onehot": {}}, "both give a column 'x_a_b'"),
        ({"x": pa.nulls(1, pa.string())}, {"encode_onehot": {"columns": "x"}}, "too few values"),
        ({"x": ["a"]}, {"encode_ordinal": {"order": ["a", "a"]}}, "twice"),
        ({"x": [1]}, {"encode_ordinal": {"order": {"x": ["low"]}}}, "'low' does not fit"),
        ({"x": ["a"]}, {"encode_target": {}}, "there is no target"),
        ({"x": ["a"], "y": [np.inf]}, {"encode_target": {"target": "y"}}, "infinite"),
        ({"x": ["a"], "y": [np.nan]}, {"encode_target": {"target": "y"}}, "no value"),
        (
            {"x": ["a"], "y": [None]},
            {"encode_target": {"target": "y", "classes": True}},
            "no value",
        ),
        (
            {"x": ["a"] * 101, "y": list(map(str, range(101)))},
            {"encode_target": {"target": "y"}},
            "101 classes",
        ),
    ],
)
def test_refusals(jobs, table, step, message):
    with pytest.raises(dprep.Error, match=message):
        jobs.run(table, [step])


def test_fill_clip_scale_and_onehot_share_their_passes(jobs, table):
    source = jobs.write(table.select(["temp", "wind", "city"]))
    steps = [
        "impute_mean",
        {"outliers_zscore": {"action": "clip"}},
        "scale_zscore",
        "encode_onehot",
    ]
    job = {"input": source, "steps": steps, "output": source.parent / "out"}
    planned = [(each["for"], list(each["columns"])) for each in preview(read_job(job))["passes"]]
    assert planned == [
        (["impute_mean", "outliers_zscore", "encode_onehot"], ["temp", "wind", "city"]),
        (["scale_zscore"], ["temp", "wind"]),
        (["write"], ["temp", "wind", "city"]),
    ]
    ran = dprep.run(job)["passes"]
    assert [(each["for"].split(", "), each["columns"]) for each in ran] == planned


def test_the_training_job_learns_nothing_from_its_test_rows(jobs):
    steps, penguins = read_job(ROOT / "jobs/training.yaml").steps, read(PENGUINS)
    penguins = penguins.filter(penguins["body_mass_g"].is_valid())
    keys = {"target": "body_mass_g", "passthrough": "year"}
    before = jobs.run(penguins, steps, **keys).output
    train, spoilt = pc.equal(before["split"], "train"), penguins.to_pandas()
    spoilt.loc[~train.to_numpy(), ["body_mass_g", "bill_length_mm"]] *= 10
    after = jobs.run(spoilt, steps, **keys).output
    assert_same(after.filter(train), before.filter(train), types=False)
    assert sum(column.null_count for column in before.columns) == 0
