"""Haar, cosine and Fourier transforms and PCA, against PyWavelets, SciPy and scikit-learn."""

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import pywt
import scipy.fft
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA
from support import floats

import dprep
from dprep import Pipeline, ReduceDCT, ReduceDFT, ReduceHaar, ReducePCA

KINDS = {
    "haar": (ReduceHaar, {}),
    "haar-end": (ReduceHaar, {"pad": "end"}),
    "dct": (ReduceDCT, {}),
    "dct-4": (ReduceDCT, {"type": 4}),
    "dft": (ReduceDFT, {}),
    "pca": (ReducePCA, {}),
}
every_kind = pytest.mark.parametrize(("kind", "options"), KINDS.values(), ids=KINDS)
close = np.testing.assert_allclose


def walks(length, rows=40, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, length)).cumsum(axis=1) + 3


def wide(x):
    return pa.table({f"t{j}": column for j, column in enumerate(x.T)})


def matrix(table):
    return np.column_stack([floats(column) for column in table.columns])


def reduced(step, x):
    return Pipeline([step]).fit_transform(x)


def wavedec(x):
    return np.hstack(pywt.wavedec(x, "haar", axis=1))


def packed_fft(x):
    f, n = scipy.fft.fft(x, norm="ortho"), x.shape[1]
    pairs = [part(f[:, k]) * 2**0.5 for k in range(1, (n + 1) // 2) for part in (np.real, np.imag)]
    return np.column_stack([f[:, 0].real, *pairs, *[f[:, n // 2].real] * (1 - n % 2)])


def test_haar_gives_the_textbook_numbers_and_rebuilds_the_means_of_pairs():
    x, pipeline = np.array([[2, 5, 8, 9, 7, 4, -1, 1]]), Pipeline([ReduceHaar(keep=4)])
    y = pipeline.fit_transform(x)
    close(y, [[35 / 8**0.5, 13 / 8**0.5, -5, 5.5]])
    close(pipeline.inverse_transform(y), [[3.5, 3.5, 8.5, 8.5, 5.5, 5.5, 0, 0]], atol=1e-14)


def test_haar_is_pywavelets_on_the_padded_signal(jobs):
    x = walks(16)
    close(matrix(jobs.output(wide(x), [ReduceHaar()])), wavedec(x), atol=1e-12)
    close(matrix(reduced(ReduceHaar(keep=3), wide(x))), wavedec(x)[:, :3], atol=1e-12)
    close(reduced(ReduceHaar(pad="end"), x[:, :11]), wavedec(x * (np.arange(16) < 11)), atol=1e-12)
    for length, slots in {5: [0, 1, 2, 4, 6], 6: [0, 1, 2, 4, 5, 6]}.items():
        padded = np.zeros((len(x), 8))
        padded[:, slots] = x[:, :length]
        close(reduced(ReduceHaar(), x[:, :length]), wavedec(padded), atol=1e-12)


@pytest.mark.parametrize("length", [1, 2, 7, 24, 129, 130])
@pytest.mark.parametrize("few", [False, True])
def test_cosine_and_fourier_coefficients_are_scipys(length, few):
    x, keep = walks(length), min(length, 5) if few else None
    for type_ in (2, 4):
        want = scipy.fft.dct(x, type_, norm="ortho")
        close(reduced(ReduceDCT(type=type_, keep=keep), x), want[:, :keep], atol=1e-11)
    close(reduced(ReduceDFT(keep=keep), x), packed_fft(x)[:, :keep], atol=1e-11)


@every_kind
@pytest.mark.parametrize("length", [1, 2, 5, 24, 64, 101])
def test_lengths_are_kept_and_truncation_enlarges_no_distance(kind, options, length):
    x, pipeline = walks(length), Pipeline([kind(**options)])
    y = pipeline.fit_transform(x)
    centred = x - x.mean(axis=0) if kind is ReducePCA else x
    close(np.linalg.norm(y, axis=1), np.linalg.norm(centred, axis=1))
    close(pdist(y), pdist(x))
    new = walks(length, seed=1)
    close(pipeline.inverse_transform(pipeline.transform(new)), new, atol=1e-11)
    for more in [{}] if kind is ReducePCA else [{}, {"choose": "variance"}]:
        short = reduced(kind(keep=(length + 2) // 3, **options, **more), x)
        assert (pdist(short) <= pdist(x) * (1 + 1e-12)).all()


@every_kind
@pytest.mark.parametrize("type_", [pa.list_(pa.float64()), pa.list_(pa.float64(), 6)], ids=str)
def test_lists_give_what_columns_give_and_come_back(kind, options, type_, jobs):
    x, step = walks(6), kind(**options)
    lists = x.tolist()
    lists[5][2], x[5, 2] = None, np.nan
    if not pa.types.is_fixed_size_list(type_):  # whole blocks with no list
        lists[:4], x[:4] = [None] * 4, np.nan
    table = pa.table({"curve": pa.array(lists, type_), "name": list("ab" * 20)})
    got = jobs.output(table, [step])
    assert got.column_names[:2] == ["name", f"{step.prefix}_0"]
    close(matrix(got.drop(["name"])), reduced(step, x), atol=1e-11)
    gaps = np.isnan(x).any(axis=1)
    assert (np.isnan(matrix(got.drop(["name"]))) == gaps[:, None]).all()
    back = jobs.run(table, [step]).pipeline.inverse_transform(got)
    assert back.schema == table.schema
    assert back["curve"].is_null().to_pylist() == gaps.tolist()
    close(back["curve"].drop_null().to_pylist(), x[~gaps], atol=1e-11)


@every_kind
def test_dask_arrays_go_there_and_back_lazily(kind, options):
    x, pipeline = walks(12).astype(np.float32), Pipeline([kind(**options)])
    y = pipeline.fit_transform(da.from_array(x, (13, 5)))
    back = pipeline.inverse_transform(y)
    assert (type(back), back.shape, back.dtype, y.dtype) == (da.Array, x.shape, x.dtype, x.dtype)
    close(y.compute(), reduced(kind(**options), x.astype(float)), atol=1e-5)
    close(back.compute(), x, atol=1e-5)


def test_frames_of_arrays_and_single_rows_hold_signals():
    x = walks(4)
    frame, pipeline = pd.DataFrame({"curve": list(x)}), Pipeline([ReduceHaar(columns="curve")])
    with dask.config.set({"dataframe.convert-string": False}):
        close(pipeline.fit_transform(dd.from_pandas(frame, 3)).compute(), wavedec(x))
    close(pipeline.fit_transform(frame), wavedec(x))
    assert pipeline.transform({"curve": [1, 1, 1, 1]}) == {
        f"haar_{j}": 2 * (j == 0) for j in range(4)
    }


def test_columns_are_taken_in_the_order_given_and_return_to_their_places():
    x = walks(6)
    for columns in ([4, 2, 0], [1, 5, 2]):
        pipeline = Pipeline([dprep.ScaleZScore(), ReduceDCT(columns=columns), ReducePCA()])
        close(pipeline.inverse_transform(pipeline.fit_transform(x)), x, atol=1e-11)
        want = scipy.fft.dct(x[:, columns], norm="ortho")
        close(reduced(ReduceDCT(columns=columns), x)[:, 3:], want)


def test_the_inverse_needs_every_coefficient():
    pipeline = Pipeline([ReduceDCT(keep=3)])
    y = pipeline.fit_transform(wide(walks(6)))
    with pytest.raises(dprep.Error, match="no column 'dct_1'"):
        pipeline.inverse_transform(y.drop(["dct_1"]))
    with pytest.raises(dprep.Error, match="X has 2 columns, and transform gives 3"):
        pipeline.inverse_transform(np.zeros((1, 2)))


def test_variance_chooses_the_coefficients_and_names_them(jobs):
    spread = np.array([0.1, 0.1, 5, 0.1, 0.1, 0.1, 9, 0.1])
    y = 100 + spread * np.random.default_rng(0).normal(size=(40, 8))
    got = jobs.output(wide(scipy.fft.idct(y, norm="ortho")), [ReduceDCT(keep=2, choose="variance")])
    assert got.column_names == ["dct_2", "dct_6"]
    close(matrix(got), y[:, [2, 6]])


@pytest.mark.parametrize("writes", [True, False])
def test_the_share_of_energy_is_that_of_the_output(jobs, writes, tmp_path):
    x, step = walks(8), ReduceHaar(keep=5, threshold=1)
    want = pywt.threshold(wavedec(x)[:, :5], 1, "hard")
    x, share = np.vstack([x, [np.nan, *[1e6] * 7]]), (want**2).sum(axis=0) / (x**2).sum()
    keys = {} if writes else {"output": None, "results": tmp_path / "results"}
    run = jobs.run(wide(x), [step], block_rows=7, **keys)
    ((_, columns, learnt),) = dprep.load(keys.get("results", run.results)).fitted_.steps
    close(floats(learnt.table(columns)["energy_share"]), share)
    assert learnt.notes(columns) == [
        f"keeps 5 of 8 coefficients, with {share.sum():.2%} of the energy"
    ]
    if writes:
        close(matrix(run.output)[:-1], want)
        assert len(run.record["passes"]) == 1
        assert run.record["steps"][0]["counts"] == {"signals with a gap": 1}


def test_the_share_of_energy_is_known_when_a_later_step_rebuilds_the_table(jobs):
    run = jobs.run(wide(walks(8)), [ReduceDCT(), dprep.ReduceClusters(k=2)])
    assert run.record["steps"][0]["notes"] == [
        "keeps 8 of 8 coefficients, with 100.00% of the energy"
    ]


@pytest.mark.parametrize("keep", [None, 3, 0.9])
def test_pca_is_scikit_learns(jobs, keep):
    x = walks(7, rows=60)
    want = PCA(keep, svd_solver="full").fit(x)
    close(matrix(jobs.output(wide(x), [ReducePCA(keep=keep)])), want.transform(x), atol=1e-10)
    ((_, columns, learnt),) = Pipeline([ReducePCA(keep=keep)]).fit(x).fitted_.steps
    close(floats(learnt.table(columns)["energy_share"]), want.explained_variance_ratio_)
    close(floats(learnt.table(columns)["variance"]), want.explained_variance_)


@pytest.mark.parametrize("block_rows", [None, 700])
def test_pca_finds_components_whose_variance_is_lost_in_a_covariance_matrix(block_rows):
    rng, singular = np.random.default_rng(0), np.array([1, 1e-3, 1e-6, 1e-9])
    scores = np.linalg.qr(np.c_[np.ones(5000), rng.normal(size=(5000, 4))])[0][:, 1:]
    x = scores * singular @ np.linalg.qr(rng.normal(size=(4, 4)))[0] + 0.1
    learnt = Pipeline([ReducePCA()], block_rows=block_rows).fit(x).fitted_.steps[0].learnt
    close(np.sqrt(learnt.variance * 4999), singular, 1e-6)


def test_axes_that_the_data_leaves_open_do_not_depend_on_the_cut():
    x = walks(3)
    x, new = np.c_[x, x[:, 0], np.ones(40), x[:, 1] - x[:, 2]], walks(6, seed=1)
    a, b = (Pipeline([ReducePCA()], block_rows=n).fit(x).transform(new) for n in (None, 7))
    close(a, b, atol=1e-9)


@every_kind
def test_refusals_name_the_cause(kind, options):
    def refused(data, message, block_rows=None, **more):
        with pytest.raises(dprep.Error, match=message):
            Pipeline([kind(**options, **more)], block_rows=block_rows).fit_transform(data)

    refused(walks(4), "keep is 5, but a signal of length 4 has only 4", keep=5)
    refused({"s": [[1, 2], [3, 5]]}, "keep is 3, but a signal of length 2", keep=3)
    for block_rows in (None, 1):
        refused({"s": [[1, 2], [1, 2, 3]]}, "'s' is ragged: a list has 3 values", block_rows)
    refused({"s": [[1, 2], []]}, "'s' has an empty list")
    refused({"s": [[1, 2]], "x": [1]}, "Name the signal in columns")
    refused({"s": ["1,2"]}, "'s' holds string", columns="s")
    refused({"x": [1, 2], "y": [1, np.inf]}, "'y' has .*infinite")
    refused(pa.table({"s": pa.nulls(2, pa.list_(pa.float64()))}), "no row has a whole signal")
    with pytest.raises(dprep.Error, match="a list has 3 values, where others have 2"):
        Pipeline([kind(**options)]).fit({"s": [[1, 2], [2, 1]]}).transform({"s": [[1, 2, 3]]})
