"""The command line and job files."""

import json
import shutil
import subprocess
import sys

import jsonschema
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from ruamel.yaml import YAML
from support import ROOT, assert_same, read

from dprep.cli import main
from dprep.registry import registered

JOB = """\
input: in.parquet
passthrough: id
steps:
  - split: {fractions: {train: 0.8, test: 0.2}, by: label}
  - impute_mean:
      columns: [temp, wind]
      by: city
  - scale_zscore:
output: out
"""
EXAMPLE_JOBS = sorted(path.name for path in (ROOT / "jobs").glob("*.yaml"))


@pytest.fixture
def cli(tmp_path, table, capsys, monkeypatch):
    """Runs a command in a folder that holds job.yaml, and gives its code and what it printed."""
    pq.write_table(table, tmp_path / "in.parquet")
    (tmp_path / "job.yaml").write_text(JOB)
    monkeypatch.chdir(tmp_path)

    def run(command):
        try:
            main(command.split())
        except SystemExit as stop:
            return stop.code, capsys.readouterr().err
        return 0, capsys.readouterr().out

    return run


def test_run_show_and_apply(cli, tmp_path, table):
    code, printed = cli("run job.yaml")
    assert code == 0
    assert "Read 240 rows in 4 passes" in printed
    assert "Oslo" in cli("show out.dprep")[1]
    learnt = json.loads(cli("show out.dprep/pipeline.json --json")[1])[1]["learnt"]
    assert learnt[0].keys() == {"city", "column", "value", "overall"}
    pq.write_table(table.drop(["label", "sunny"]), "new.parquet")
    record = json.loads(cli("apply out.dprep/pipeline.json new.parquet scored --json")[1])
    assert record["steps"][0]["notes"] == ["skipped on new data"]
    assert_same(read(tmp_path / "scored"), read(tmp_path / "out").drop(["label", "sunny", "split"]))
    pq.write_table(table.rename_columns({"wind": "Wind"}), "new.parquet")
    code, printed = cli("apply out.dprep new.parquet other")
    assert (code, printed.endswith("no column 'wind'. Did you mean 'Wind'?\n")) == (2, True)


def test_the_plan_is_what_the_run_then_does(cli):
    planned = json.loads(cli("plan job.yaml --json")[1])["passes"]
    done = json.loads(cli("run job.yaml --json")[1])["passes"]
    assert [each["columns"] for each in planned] == [each["columns"] for each in done]
    assert planned[1]["columns"] == ["city", "label", "temp", "wind"]
    assert "Memory: about" in cli("plan job.yaml")[1]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("output:", "ouput:", "job.yaml:9: there is no key 'ouput'. Did you mean 'output'?"),
        ("scale_zscore", "scale_zcore", "job.yaml:8: there is no step 'scale_zcore'. Did you"),
        ("by: city", "bye: city", "job.yaml:7: impute_mean: there is no parameter 'bye'. Did you"),
        (
            "wind]",
            "wnd]",
            "job.yaml:5: impute_mean: there is no column 'wnd'. Did you mean 'wind'?",
        ),
        ("wind]", "label]", "column 'label' holds string, and only numeric columns will do"),
        ("wind]", "temp]", "job.yaml:6: impute_mean: columns: 'temp' is given twice"),
        ("[temp, wind]", "{mach: t*}", "no parameter 'mach'. Did you mean 'match'?"),
        ("[temp, wind]", "{match: z*}", "no column is selected"),
        (
            "zscore:",
            "zscore: {ddof: many}",
            "job.yaml:8: scale_zscore: ddof should be a valid integer",
        ),
        ("0.8", "80", "job.yaml:4: split: the fractions add up to 80.2"),
        ("      by", "    by", "job.yaml:5: a step is one name with its parameters indented"),
        ("      by", "\tby", "job.yaml:7: not valid YAML"),
        ("output: out", "input: x", 'job.yaml:9: not valid YAML: found duplicate key "input"'),
        ("in.parquet", "nothing/*.parquet", "job.yaml:1: there is no Parquet or CSV file at"),
        ("in.parquet", "${DPREP_UNSET}/x", "the environment variable DPREP_UNSET is not set"),
        ("passthrough: id", "passthrough: ID", "job.yaml:2: passthrough: there is no column 'ID'"),
        ("output: out", "output: {path: out, partition_by: cty}", "Did you mean 'city'?"),
        (JOB, "", "a job is a mapping"),
    ],
)
def test_mistakes_are_found_before_any_data_is_read(cli, tmp_path, old, new, message):
    (tmp_path / "job.yaml").write_text(JOB.replace(old, new))
    code, printed = cli("run job.yaml")
    assert (code, printed.count("\n")) == (2, 1)
    assert message in printed
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.parquet", "job.yaml"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_job_as_windows_saves_it(cli, tmp_path, encoding):
    (tmp_path / "job.yaml").write_text(JOB + "# café\n", encoding, newline="\r\n")
    assert cli("run job.yaml --quiet") == (0, "")


def test_names_that_yaml_takes_for_something_else(cli, tmp_path):
    names = ["no", "on", "2020", "007", "1.50", "true", "2020-01-01", "null"]
    pq.write_table(pa.table(dict.fromkeys([*names, "7"], (1, 3))), "in.parquet")
    job = "{input: in.parquet, output: out, steps: [scale_zscore: {columns: [%s]}]}"
    (tmp_path / "job.yaml").write_text(job % ", ".join(names[:4]))
    assert json.loads(cli("run job.yaml --json")[1])["steps"][0]["columns"] == names[:4]
    for name in names[4:]:
        (tmp_path / "job.yaml").write_text(job % name)
        assert "quotes" in cli("run job.yaml")[1]


def test_a_small_file_of_aliases_cannot_become_a_huge_job(cli, tmp_path):
    levels = (f"a{i}: &a{i} [{', '.join([f'*a{i - 1}'] * 9)}]" for i in range(1, 12))
    (tmp_path / "job.yaml").write_text("a0: &a0 [x]\n" + "\n".join(levels))
    assert "over 200,000 values" in cli("run job.yaml")[1]


def test_paths_start_at_the_job_file_or_at_the_shell(cli, tmp_path, monkeypatch):
    (tmp_path / "sub").mkdir()
    monkeypatch.chdir(tmp_path / "sub")
    assert cli("run ../job.yaml --output here --quiet") == (0, "")
    assert (tmp_path / "sub/here/_SUCCESS").exists()


def test_steps_schema_and_reference_cover_the_registry(cli):
    schema = json.loads(cli("schema")[1])
    jsonschema.validate(YAML().load(JOB), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(YAML().load(JOB.replace("by: city", "bye: city")), schema)
    steps = []
    for name, step in registered().items():
        assert all(field.description for field in step.model_fields.values()), name
        examples = json.loads(cli(f"steps {name} --json")[1])["examples"]
        steps += YAML(typ="safe").load("\n".join(examples))
    jsonschema.validate({"input": ["a", "b"], "steps": steps}, schema)
    assert "ddof" in cli("steps scale_zscore")[1]
    assert cli("steps --markdown")[1] == (ROOT / "docs/reference.md").read_text(), "run make docs"


@pytest.mark.parametrize("name", EXAMPLE_JOBS)
def test_example_jobs_run(cli, tmp_path, name):
    shutil.copytree(ROOT / "jobs", tmp_path / "jobs", ignore=shutil.ignore_patterns("out"))
    assert cli(f"plan jobs/{name}")[0] == 0
    code, printed = cli(f"run jobs/{name} --json")
    assert code == 0, printed
    assert json.loads(printed)["passes"]


def test_the_same_job_on_a_cluster_that_the_command_starts(cli, tmp_path):
    cli("run job.yaml")
    command = [
        sys.executable,
        "-m",
        "dprep",
        "run",
        "job.yaml",
        "--output",
        "two",
        "--workers",
        "2",
    ]
    done = subprocess.run([*command, "--json"], capture_output=True, text=True)
    assert (json.loads(done.stdout)["ran_on"], done.stderr) == ("a cluster of 2 workers", "")
    assert_same(read(tmp_path / "two"), read(tmp_path / "out"), rtol=0)


def test_a_plain_job_imports_nothing_heavy(cli, tmp_path):
    (tmp_path / "job.yaml").write_text(
        "{input: in.parquet, steps: [impute_mean, scale_zscore], output: o}"
    )
    script = "import sys, dprep.cli; dprep.cli.main(); print(*sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", script, "run", "job.yaml"], text=True)
    assert not {"pandas", "numba", "scipy", "distributed", "duckdb"} & set(printed.split())


@pytest.mark.parametrize(
    "step",
    [
        "impute_median: {columns: temp}",
        "outliers_mad: {columns: temp, by: city}",
        "smooth_window: {columns: temp, size: 3, by: sensor}",
        "resample: {along: time, every: 5min}",
        "impute_em: {columns: [temp, wind], draw: true}",
    ],
)
def test_the_plan_foresees_passes_that_follow_a_count(cli, tmp_path, shrink, step):
    shrink(bucket_bytes=100)  # as for a large table
    job = f"{{input: in.parquet, output: out, block_rows: 100, steps: [{step}]}}"
    (tmp_path / "job.yaml").write_text(job)
    planned, done = (json.loads(cli(f"{c} job.yaml --json")[1])["passes"] for c in ("plan", "run"))
    assert [each["columns"] for each in planned] == [each["columns"] for each in done]


def test_an_interrupted_run_cleans_up(cli, tmp_path, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr("dprep.io.commit.Staged.add_table", interrupt)
    assert cli("run job.yaml") == (130, "Stopped. Nothing was replaced.\n")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.parquet", "job.yaml"]
