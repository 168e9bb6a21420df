"""sample, split and folds: exact sizes, fair draws, and no leakage."""

import datetime
from collections import Counter
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dprep
from dprep.kernels import draws


def strata(**sizes):
    keys = np.random.default_rng(0).permutation(np.repeat(list(sizes), list(sizes.values())))
    return {"k": keys, "i": np.arange(len(keys))}


def counts(table, *names):
    return Counter(",".join(map(str, row.values())) for row in table.select(names).to_pylist())


@pytest.mark.parametrize(
    ("parameters", "want"),
    [
        ({"fraction": 0.35}, {"a": 19, "b": 10, "c": 3}),  # 31.5 rounds up; 19.2, 9.6, 3.2
        ({"n": 9}, {"a": 5, "b": 3, "c": 1}),
        ({"allocation": "equal"}, {"a": 9, "b": 9, "c": 9}),
        ({"n": 100, "allocation": "equal", "replace": True}, {"a": 34, "b": 33, "c": 33}),
        ({"fraction": 1}, {"a": 54, "b": 27, "c": 9}),
    ],
)
def test_sample_sizes_are_exact(jobs, parameters, want):
    got = jobs.output(strata(a=54, b=27, c=9), [{"sample": {"by": "k", **parameters}}])
    assert counts(got, "k") == want
    assert (np.diff(got["i"]) >= (0 if parameters.get("replace") else 1)).all()


def test_a_short_stratum_is_named(jobs):
    with pytest.raises(dprep.Error, match="k='b' has 2 rows, and 5 are wanted"):
        jobs.run(strata(a=20, b=2), [{"sample": {"by": "k", "n": 10, "allocation": "equal"}}])


@pytest.mark.parametrize("size", [2, 3, 5])
def test_every_order_of_a_small_stratum_is_as_likely(size):
    trials = 30_000
    stratum, rank = np.divmod(np.arange(trials * size), size)
    keys = draws.stream_keys(0, "test", trials)
    orders = draws.shuffle(keys, np.full(trials, size), stratum, rank).reshape(trials, size)
    seen = Counter(map(tuple, orders))
    assert set(seen) == set(permutations(range(size)))
    assert stats.chisquare(list(seen.values())).pvalue > 1e-4


@pytest.mark.parametrize("size", [4097, 100_003])
def test_a_large_shuffle_is_a_permutation_with_no_pattern(size):
    rank = np.arange(size)
    for seed in range(5):
        to = draws.shuffle(draws.stream_keys(seed, "test", 1), np.array([size]), 0 * rank, rank)
        assert (np.sort(to) == rank).all()
        for lag in (1, int(np.ceil(size**0.5))):
            cells = np.bincount(to[lag:] * 8 // size * 8 + to[:-lag] * 8 // size)
            assert stats.chisquare(cells).pvalue > 1e-4


def test_draws_with_replacement_are_multinomial():
    size, rank = 200_000, np.arange(200_000)
    keys, sizes = draws.stream_keys(3, "test", 1), np.array([size])
    hits = draws.multiplicities(keys, sizes, 2 * sizes, 0 * rank, rank)
    assert hits.sum() == 2 * size
    expected = np.diff([0, *stats.binom.cdf(range(7), 2 * size, 1 / size), 1]) * size
    assert stats.chisquare(np.bincount(np.minimum(hits, 7)), expected).pvalue > 1e-4


def test_split_totals_and_strata_are_both_exact(jobs):
    split = {"fractions": {"train": 0.6, "valid": 0.2, "test": 0.2}, "by": "k"}
    sizes = dict(zip("abcdefg", [3, 3, 3, 3, 3, 14, 21], strict=True))
    got = jobs.output(strata(**sizes), [{"split": split}])
    assert counts(got, "split") == {"train": 30, "valid": 10, "test": 10}
    cells = counts(got, "k", "split")
    for part, share in split["fractions"].items():
        assert all(abs(cells[f"{key},{part}"] - share * size) < 1 for key, size in sizes.items())


def test_a_group_stays_together(jobs, table):
    got = jobs.output(
        table, [{"split": {"fractions": {"train": 0.67, "test": 0.33}, "group": "sensor"}}]
    )
    assert Counter(key.split(",")[1] for key in counts(got, "sensor", "split")) == {
        "train": 4,
        "test": 2,
    }
    with pytest.raises(dprep.Error, match="several strata of label"):
        jobs.run(table, [{"folds": {"by": "label", "group": "sensor"}}])


def test_folds_match_scikit_learns_in_row_order_and_are_even_in_strata(jobs):
    from sklearn.model_selection import KFold

    data = strata(a=11, b=7, c=5)
    got = jobs.output(data, [{"folds": {"k": 4, "shuffle": False}}])["fold"].to_numpy()
    for fold, (_, rows) in enumerate(KFold(4).split(got)):
        assert (got[rows] == fold).all()
    got = jobs.output(data, [{"folds": {"k": 4, "by": "k"}}]).to_pandas()
    assert np.ptp(got.groupby(["k", "fold"]).size().unstack().to_numpy(), axis=1).max() == 1
    assert np.ptp(got.groupby("fold").size()) == 1


def test_other_parts_are_new_data(jobs):
    split = {"fractions": {"train": 0.5, "test": 0.5}, "shuffle": False}
    steps = [{"split": split}, {"sample": {"n": 2}}, {"folds": {"k": 2}}, "scale_zscore"]
    got = jobs.output({"x": [1, 2, 4, 8, 16, 32, 64, 128]}, steps).to_pydict()
    assert got["split"] == ["train"] * 2 + ["test"] * 4
    assert got["x"][:2] == [-1, 1]
    assert sorted(got["fold"][:2]) + got["fold"][2:] == [0, 1, None, None, None, None]


def test_on_new_and_learn_from_override(jobs):
    data = {"x": [1, 3, 10, 30]}
    split = {"fractions": {"early": 0.5, "late": 0.5}, "shuffle": False}
    with pytest.raises(dprep.JobError, match="learn_from to one of: early, late"):
        jobs.run(data, [{"split": split}, "scale_zscore"])
    steps = [{"split": split | {"learn_from": "late"}}, {"scale_zscore": {"on_new": "skip"}}]
    run = jobs.run(data, steps)
    assert run.output["x"].to_pylist() == [1, 3, -1, 1]
    assert run.pipeline.transform(data) == data
    sampler = jobs.run(data, [{"sample": {"n": 1, "on_new": "run"}}]).pipeline
    assert len(sampler.transform(data)["x"]) == 1


def test_row_numbers_come_from_the_footers(jobs, table):
    assert len(jobs.run([table, table], [{"sample": {"n": 3}}]).record["passes"]) == 1


def test_a_cut_by_time_keeps_equal_times_together(jobs):
    data = {"g": list("aaaaabbbbb"), "t": [5, 1, 3, 3, 2, 50, 40, 30, 20, 10]}
    split = {"fractions": {"train": 0.6, "test": 0.4}, "along": "t"}

    def parts(step):
        return "".join(str(part)[:2] for part in jobs.output(data, [step]).columns[-1].to_pylist())

    assert parts({"split": split}) == "tr" * 5 + "te" * 4 + "tr"
    assert parts({"split": split | {"by": "g"}}) == "te" + "tr" * 4 + "te" * 2 + "tr" * 3
    assert parts({"folds": {"k": 5, "along": "t"}}) == "2011044332"
    assert parts({"split": {"along": "t", "at": [3, 40]}}) == "vatrvavatrtetevavava"
    with pytest.raises(dprep.Error, match="'t' has gaps"):
        jobs.run({"t": [1, None, 2]}, [{"split": split}])


@pytest.mark.parametrize("at", ["2026-01-01", datetime.date(2026, 1, 1), "2025-12-31T23:00Z"])
def test_a_time_without_a_zone_is_in_the_columns(jobs, at):
    midnight = pd.Timestamp("2026-01-01", tz="Europe/Oslo").as_unit("ns")
    data = pd.DataFrame({"t": [midnight, midnight - pd.Timedelta(1, "ns")]})
    got = jobs.output(data, [{"split": {"along": "t", "at": at}}])
    assert got["split"].to_pylist() == ["test", "train"]


def test_more_folds_than_rows(jobs):
    with pytest.raises(dprep.Error, match="2 rows cannot fill 5 folds"):
        jobs.run({"x": [1, 2]}, ["folds"])
