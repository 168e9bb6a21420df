"""Laws that every step and analysis joins by being registered, with each of its `examples`."""

import dataclasses
import gc
import pickle
from contextlib import suppress

import dask.config
import dask.dataframe as dd
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from support import assert_same, cuts, other_tables, readings

import dprep
from dprep.data import sharing
from dprep.data.groups import Keys
from dprep.data.source import Held
from dprep.registry import registered
from dprep.step import Analysis
from dprep.summary import Summary

EXAMPLES = {
    f"{name}-{number}": step(**example)
    for name, step in registered().items()
    for number, example in enumerate(step.examples)
}
STEPS = {key: step for key, step in EXAMPLES.items() if not isinstance(step, Analysis)}
UNSPLIT = {key: step for key, step in STEPS.items() if not isinstance(step, dprep.Split)}
OPTIONS = {"passthrough": ["id"], "target": "label"}


@pytest.fixture(scope="module", autouse=True)
def _other_tables(tmp_path_factory):
    """In files, so that saved pipelines find them again."""
    folder = tmp_path_factory.mktemp("tables")
    OPTIONS["tables"] = {name: str(folder / f"{name}.parquet") for name in other_tables()}
    for name, other in other_tables().items():
        pq.write_table(other, OPTIONS["tables"][name])


def each(examples):
    return pytest.mark.parametrize("step", examples.values(), ids=examples)


def result_name(step):
    return step.result_name if isinstance(step, Analysis) else None


def outcome(step, data, **options):
    """What the Python API gives, as an Arrow table."""
    pipeline = dprep.Pipeline([step], **OPTIONS, **options)
    result = pipeline.fit_transform(data)
    result = pipeline.results_.get(result_name(step), result)
    if isinstance(result, pa.Table):
        return result
    frame = result.compute() if isinstance(result, dd.DataFrame) else result
    return pa.Table.from_pandas(frame, preserve_index=False)


@each(EXAMPLES)
def test_the_cut_does_not_show_and_workers_give_the_very_same_bits(step, jobs, table, cluster):
    runs, name = jobs.on_cuts(table, [step], **OPTIONS), result_name(step)
    files, block_rows = list(cuts(table))[1]
    runs += [jobs.run(files, [step], cluster.scheduler_address, block_rows=block_rows, **OPTIONS)]
    whole, uneven, tiny, on_workers = (run.result(name) if name else run.output for run in runs)
    assert len(whole) and runs[-1].record["ran_on"] == "a cluster of 2 workers"
    assert_same(uneven, whole)
    assert_same(tiny, whole)
    assert_same(on_workers, uneven, rtol=0)


@each(EXAMPLES)
def test_all_kinds_of_input_agree(step, jobs, table):
    frame = table.to_pandas()
    frame = frame.astype({"visits": "Int64", "sunny": "boolean"})
    want = outcome(step, table)
    for data in (frame, dd.from_pandas(frame, npartitions=3), jobs.write(table[:99], table[99:])):
        assert_same(outcome(step, data, block_rows=100), want, types=False)


@each({key: step for key, step in EXAMPLES.items() if "by" in type(step).model_fields})
def test_merging_a_few_groups_at_a_time_changes_nothing(step, table, monkeypatch):
    step = step if step.by else step.model_copy(update={"by": ("sensor",)})
    want = outcome(step, table, block_rows=100)
    monkeypatch.setattr("dprep.summary._STRIDE", 1)
    assert_same(outcome(step, table, block_rows=100), want)


@each(EXAMPLES)
def test_sharing_columns_among_threads_changes_no_bit(step, table, monkeypatch):
    want = outcome(step, table)
    monkeypatch.setattr(sharing, "LEAST_ROWS", 0)
    with dask.config.set(num_workers=3):
        assert_same(outcome(step, table), want, rtol=0)


@each(EXAMPLES)
def test_no_partition_waits_for_the_garbage_collector(step, table):
    """It looks at the number of objects and not their size, so partitions would pile up."""
    frame = table.to_pandas().astype({"visits": "Int64", "sunny": "boolean"})
    gc.collect(0)
    gc.disable()
    try:
        outcome(step, dd.from_pandas(frame, npartitions=2))
        gc.set_debug(gc.DEBUG_SAVEALL)
        gc.collect(0)
        assert not any(isinstance(each, Held) for each in gc.garbage)
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
        gc.enable()


@each(STEPS)
def test_saving_and_loading_change_nothing(step, table, tmp_path):
    pipeline, new = dprep.Pipeline([step], **OPTIONS).fit(table), readings(60, seed=1)
    pipeline.save(tmp_path / "pipeline.json")
    want = pipeline.transform(new)
    assert list(pipeline.get_feature_names_out()) == want.column_names
    for copy in (dprep.load(tmp_path / "pipeline.json"), pickle.loads(pickle.dumps(pipeline))):
        assert_same(copy.transform(new), want, rtol=0)
    ((_, columns, learnt),) = copy.fitted_.steps
    assert learnt is None or learnt.table(columns).num_columns


@each(STEPS)
def test_columns_that_are_not_selected_keep_every_bit(step, table):
    bystander = pa.array([[2**62 + i] if i % 3 else None for i in range(len(table))])
    table = table.append_column("bystander", bystander)
    pipeline = dprep.Pipeline([step], **OPTIONS)
    output = pipeline.fit_transform(table)
    output = output[: len(table)] if isinstance(step, dprep.Union) else output  # its own rows
    if "id" in output.column_names and output["id"].null_count == 0:
        want = table.take(output["id"])
        named = str(step.model_dump())
        for name in set(output.column_names) & set(table.column_names):
            if name not in pipeline.fitted_.steps[0].columns and f"'{name}'" not in named:
                assert output[name].equals(want[name]), name


@each(UNSPLIT)
def test_a_pass_that_needs_one_column_gets_the_same_values(step, table):
    """The engine hands a step only the sources of the columns that are wanted."""
    output = dprep.Pipeline([step], **OPTIONS).fit_transform(table)
    numeric = [f.name for f in output.schema if pa.types.is_floating(f.type) or f.type == pa.int8()]
    for name in numeric[:1] + numeric[-1:]:
        probe = dprep.ImputeMean(columns=[name])
        learnt = dprep.Pipeline([step, probe], **OPTIONS).fit(table).fitted_.steps[1].learnt
        assert learnt.value[0, 0] == pytest.approx(pc.mean(output[name]).as_py(), 1e-6, 1e-6)


@each({key: s for key, s in STEPS.items() if s.learns() and not isinstance(s, dprep.Union)})
def test_nothing_is_learnt_from_the_test_part(step, table, tmp_path):
    """A union is refused after a split."""
    split = dprep.Split(fractions={"train": 0.75, "test": 0.25}, shuffle=False)
    new = readings(60, seed=1)
    want = dprep.Pipeline([step], **OPTIONS).fit(table[:180]).transform(new)
    assert_same(dprep.Pipeline([split, step], **OPTIONS).fit(table).transform(new), want)


@each({key: step for key, step in STEPS.items() if step.inverse() and step.is_formula})
def test_the_inverse_gives_the_values_back(step, table):
    pipeline = dprep.Pipeline([step], **OPTIONS)
    restored = pipeline.inverse_transform(pipeline.fit_transform(table))
    for name in pipeline.fitted_.steps[0].columns:
        got = pa.table({name: restored[step.output_name(name)]})
        assert_same(got, pa.table({name: table[name].cast(pa.float64())}), 1e-5, types=False)


def degenerate(table):
    numbers = ("temp", "wind", "humid", "visits")

    def with_numbers(make):
        return pa.table(
            {n: make(table[n]) if n in numbers else table[n] for n in table.column_names}
        )

    yield table[:0]
    yield table[:1]
    yield with_numbers(lambda column: pa.nulls(len(column), column.type))
    yield with_numbers(lambda column: pa.repeat(pa.scalar(3, column.type), len(column)))


@each(EXAMPLES)
def test_degenerate_tables_give_finite_values_or_a_refusal(step, jobs, table):
    for data in degenerate(table):
        with suppress(dprep.Error):
            run = jobs.run(data, [step], **OPTIONS)
            for column in run.output.columns:
                assert not (pa.types.is_floating(column.type) and pc.any(pc.is_inf(column)).as_py())


@each(STEPS)
def test_a_fitted_step_takes_no_rows_and_one_row(step, table):
    pipeline = dprep.Pipeline([step], **OPTIONS).fit(table)
    schema = pipeline.transform(table).schema
    assert [pipeline.transform(table[:rows]).schema for rows in (0, 1)] == [schema, schema]


def assert_alike(a, b):
    if isinstance(a, Keys):
        assert a.values == b.values
    elif dataclasses.is_dataclass(a):
        for field in dataclasses.fields(a):
            assert_alike(getattr(a, field.name), getattr(b, field.name))
    elif isinstance(a, tuple | list):
        for pair in zip(a, b, strict=True):
            assert_alike(*pair)
    elif isinstance(a, np.ndarray) and a.dtype.kind in "fiub":
        size = np.abs(np.nan_to_num(a * 1.0, posinf=0, neginf=0)).max(initial=1)
        np.testing.assert_allclose(a * 1.0, b * 1.0, 1e-9, 1e-9 * size)
    else:
        assert a == b


@each(EXAMPLES)
def test_merging_is_associative(step, table, monkeypatch):
    seen, summarise = {}, Summary.of

    def spy(summary, block):
        seen.setdefault(type(summary), (summary, block))
        return summarise(summary, block)

    monkeypatch.setattr(Summary, "of", spy)
    outcome(step, table)
    for summary, block in seen.values():
        edges = [0, block.rows // 5, block.rows // 2, block.rows]
        a, b, c = (summarise(summary, block.slice(*edges[i : i + 2])) for i in range(3))
        nothing = summarise(summary, block.slice(0, 0))
        left = summary.combine([summary.combine([nothing, a, b]), c])
        right = summary.combine([a, summary.combine([b, nothing, c])])
        assert_alike(summary.in_order(left), summary.in_order(right))


@pytest.mark.parametrize("seed", range(25))
def test_shared_passes_equal_fitting_step_by_step(seed, table):
    rng, steps, data = np.random.default_rng(seed), [], table
    # Markers and parts are remembered within a job, so one step at a time would select otherwise.
    candidates = list(UNSPLIT.values())
    while len(steps) < 4:
        step = candidates[rng.integers(len(candidates))]
        with suppress(dprep.Error):
            fitted = dprep.Pipeline([*steps, step], **OPTIONS).fit(table).fitted_
            if "columns" in type(step).model_fields and step.columns is None:
                step = step.model_copy(update={"columns": fitted.steps[-1].columns})
            data = dprep.Pipeline([step], **OPTIONS).fit_transform(data)
            steps.append(step)
            if not {"id", "label"} <= set(data.column_names):
                break
    assert_same(dprep.Pipeline(steps, **OPTIONS, block_rows=70).fit_transform(table), data, 1e-6)
