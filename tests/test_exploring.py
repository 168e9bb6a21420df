"""dprep profile, analyze and init, and the command line in a real terminal."""

import datetime
import json
import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import suppress
from decimal import Decimal
from functools import partial
from pathlib import Path

import jsonschema
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from ruamel.yaml import YAML
from support import assert_same, read, readings

from dprep.cli import main
from dprep.starter import starter_job
from dprep.version import VERSION

DPREP = [sys.executable, "-m", "dprep"]
GAPPY = [None, 1000, *(n % 9 for n in range(38))]
NAMES = [
    "",
    " a ",
    "no",
    "NULL",
    "007",
    "1.50",
    "a: b #c",
    "x*",
    "é😀\x7f",
    "\n- drop",
    "'\"\\",
    "${X}",
]
AWKWARD = {
    "readings": readings(),
    "names": {name: [-999, *GAPPY[1:]] if name == "a: b #c" else GAPPY for name in NAMES},
    "taken names": dict.fromkeys(["x", "x_missing", "x_outlier", "split"], GAPPY),
    "no values": {"none": pa.nulls(40), "nan": [np.nan] * 40, "same": [1] * 39 + [None]},
    "numbers": {
        "infinite": [np.inf, -np.inf, *GAPPY[:38]],
        "only infinite": [np.inf] * 40,
        "mostly infinite": [np.inf] * 38 + [1, 2],
        "huge": [1.7e308, -1.7e308, None, 0] * 10,
        "tiny": [5e-324, 0, None, 1e-320] * 10,
        "close": [1, 1 + 2**-52] * 20,
        "long": [2**62 + 1, 2**62 + 2**20, None, 3] * 10,
        "money": [Decimal("0.10"), Decimal("2.35"), None, Decimal(7)] * 10,
        "half": pa.array(np.arange(40, dtype=np.float16)),
    },
    "ids alone": {"id": range(40), "code": [f"c{n}" for n in range(40)]},
    "text": {
        "many": [f"v{n // 2}" for n in range(400)],
        "dirty": ["a", "A ", "N/A", None, ""] * 80,
        "levels": pa.array(["x" * 5000, None] * 199 + ["y", "y"]).dictionary_encode(),
    },
    "nested and times": {
        "list": [[1], None] * 20,
        "struct": [{"a": 1}, None] * 20,
        "bytes": [b"\xff", None] * 20,
        "ns": pa.array(GAPPY, pa.timestamp("ns", "Asia/Tokyo")),
        "wait": pa.array(GAPPY, pa.duration("ns")),
        "day": [datetime.date(2020, 1, 1), datetime.date(9999, 12, 31)] * 20,
        "clock": [datetime.time(1), None] * 20,
    },
    "one row": readings()[:1],
    "no rows": readings()[:0],
}


@pytest.fixture
def cli(tmp_path, table, capsys, monkeypatch):
    """Runs a command beside in.parquet, and gives its code and what it printed."""
    pq.write_table(table, tmp_path / "in.parquet")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))

    def run(command, *more):
        try:
            main([*command.split(), *more])
        except SystemExit as stop:
            return stop.code, capsys.readouterr().err
        return 0, capsys.readouterr().out

    return run


def test_profile_prints_figures_and_findings(cli, table):
    printed = cli("profile in.parquet")[1]
    assert re.search(r"\nid +int64 +0 +240 +0 +119.5 +239 ", printed)
    assert "Outliers: wind (as far as 250)\nLikely id: id\n" in printed
    rows = json.loads(cli("profile in.parquet --json")[1])
    assert [row["missing"] for row in rows] == [column.null_count for column in table.columns]
    assert cli("profile in.parquet --quiet") == (0, "")
    assert os.listdir() == ["in.parquet"]


def test_what_is_printed_stays_text(cli):
    name = "\x1b[2J[bold]\x9b"
    pq.write_table(pa.table({name: [name, name, None], "x": [1, 2, 3]}), "in.parquet")
    assert r"Constant: \x1b[2J[bold]\x9b" in cli("profile in.parquet")[1]
    for command in "profile", "profile --json", "analyze profile", "analyze profile --json":
        printed = cli(command, "in.parquet")[1]
        assert "[bold]" in printed
        assert not {"\x1b", "\x9b"} & set(printed)


@pytest.mark.parametrize(
    "command", ["profile in.parquet --html", "analyze mle in.parquet --output"]
)
def test_only_a_file_of_the_same_command_is_replaced(cli, command):
    Path("mine").write_text("<!doctype html>")
    Path("link").symlink_to("in.parquet")
    before = {name: Path(name).read_bytes() for name in os.listdir()}
    for name in [*before, ".", "no/folder"]:
        assert cli(f"{command} {name} --overwrite")[0] == 2
    assert {name: Path(name).read_bytes() for name in os.listdir()} == before
    assert cli(f"{command} new")[0] == 0
    assert cli(f"{command} new") == (2, "new exists. Pass --overwrite to replace it.\n")
    assert cli(f"{command} new --overwrite --quiet") == (0, "")


def test_analyze_takes_parameters(cli, table):
    command = "analyze quantiles in.parquet --columns temp,wind --by label --q 0.1 --json"
    got = pd.DataFrame(json.loads(cli(command)[1]))
    want = table.to_pandas().groupby("label")[["temp", "wind"]].quantile(0.1).stack()
    np.testing.assert_allclose(got["value"], want)
    assert "humid" in cli("analyze em in.parquet --max-iterations 99 --columns", "{match: h*}")[1]
    pq.write_table(pa.table({"1.50": [1, np.inf], "007": [1, 3]}), "in.parquet")
    got = json.loads(cli("analyze quantiles in.parquet --columns 1.50,007 --q 1 --json")[1])
    assert [(row["column"], row["value"]) for row in got] == [("1.50", "Infinity"), ("007", 3)]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("analyze corelation in.parquet", "there is no analysis 'corelation'. Did you mean 'corr"),
        ("analyze drop in.parquet", "there is no analysis 'drop'"),
        ("analyze histogram in.parquet --bin 3", "histogram: there is no parameter 'bin'. Did you"),
        ("analyze histogram in.parquet --bins few", "histogram: bins should be a valid integer"),
        ("analyze histogram in.parquet --columns tmp", "histogram: there is no column 'tmp'. Did"),
        ("profile absent", "there is no Parquet or CSV file at"),
        ("init in.parquet --target lable", "--target: there is no column 'lable'. Did you mean"),
        ("init in.parquet in.parquet", "in.parquet exists, and init replaces nothing"),
    ],
)
def test_mistakes(cli, command, message):
    code, printed = cli(command)
    assert (code, printed[: len(message)], os.listdir()) == (2, message, ["in.parquet"])


def test_a_result_of_many_files(cli, monkeypatch, cluster):
    monkeypatch.setattr("dprep.runs.ONE_FILE_ROWS", 100)
    command = "analyze distances in.parquet --columns id"
    printed = cli(f"{command} --output d.parquet --scheduler {cluster.scheduler_address}")[1]
    assert printed.endswith("28,680 rows and 3 columns; --json or --output gives all.\n")
    assert printed.count("\n") < 50
    got = pq.read_table("d.parquet").to_pandas()
    assert (got["distance"] == got["right"] - got["left"]).sum() == 28_680
    assert json.loads(cli(f"{command} --json")[1]) == got.to_dict("records")
    assert cli(f"{command} --max-distance 0.5 --json") == (0, "[]\n")


@pytest.mark.parametrize("name", AWKWARD)
def test_a_starter_job_runs_and_loses_nothing(cli, tmp_path, name):
    pq.write_table(pa.table(AWKWARD[name]), "in.parquet")
    data = read(tmp_path / "in.parquet")
    assert cli("profile in.parquet")[0] == 0
    Path("dprep.schema.json").write_text("mine")
    assert cli("init in.parquet --quiet") == (0, "")
    assert Path("dprep.schema.json").read_text() == "mine"
    assert cli("run job.yaml --quiet") == (0, "")
    output = read(tmp_path / "out/in")
    for column in data.column_names:
        there = ~data[column].is_null(nan_is_null=True).to_numpy()
        assert output[column].filter(there).cast(data[column].type) == data[column].filter(there)
        assert (output[column].null_count == data[column].null_count) or (
            data[column].is_null() in output.columns
        )
    text = Path("job.yaml").read_text()
    Path("job.yaml").write_text(text.replace("  # - ", "  - "))
    if name not in ("no values", "one row", "no rows"):  # of which it would drop every column
        assert cli("run job.yaml --quiet --overwrite") == (0, "")


def test_a_starter_job_with_every_step_on_suits_a_model(cli, tmp_path):
    data = {"shop": [f"s{n % 150}" for n in range(600)], "sold": [None, 1.5, 2, 4] * 150}
    pq.write_table(pa.table(data), "in.parquet")
    assert cli("init in.parquet --target sold --quiet") == (0, "")
    Path("job.yaml").write_text(Path("job.yaml").read_text().replace("  # - ", "  - "))
    assert cli("run job.yaml --quiet") == (0, "")
    frame = read(tmp_path / "out/in").to_pandas().drop(columns="split")
    assert frame.shape == (450, 22)
    assert np.isfinite(frame.to_numpy(float)).all()


def test_a_starter_job_for_a_model(cli, tmp_path, table):
    assert json.loads(cli("init in.parquet jobs/first.yaml --target temp --json")[1])["job"]
    text = Path("jobs/first.yaml").read_text()
    job, schema = YAML().load(text), re.match(r"# yaml-language-server: \$schema=(.*)", text)[1]
    jsonschema.validate(job, json.loads(Path("jobs", schema).read_text()))
    assert (job["input"], job["passthrough"]) == ("../in.parquet", ["id"])
    assert cli("run jobs/first.yaml --quiet") == (0, "")
    output = read(tmp_path / "jobs/out/in")
    assert_same(output.select(["id", "temp"]), table.select(["id", "temp"]))
    frame = output.to_pandas()
    filled, train = frame["wind_missing"], frame["split"] == "train"
    assert set(frame["wind"][filled]) == {frame["wind"][train & ~filled].median()}


def test_a_starter_job_inside_a_folder_of_csv(cli, tmp_path, monkeypatch):
    Path("sales").mkdir()
    monkeypatch.chdir("sales")
    Path("a.csv").write_text("shop;sum\na;1,500\nb;\nc;2,500\n")
    for job, output in {"one.yaml": "sales_prepared", "two.yaml": "sales_prepared2"}.items():
        assert cli(f"init . {job} --quiet --csv", "{decimal_separator: ','}") == (0, "")
        assert cli(f"run {job} --quiet") == (0, "")
        assert read(tmp_path / output)["sum"].to_pylist() == [1.5, 2, 2.5]


def test_a_starter_job_holds_no_credential(cli):
    rows = json.loads(cli("profile in.parquet --json")[1])
    text = starter_job(rows, "s3://me:secret@bucket/t?sig=a/secret", None, Path("job.yaml"), None)
    assert "secret" not in text
    assert (YAML().load(text)["input"], YAML().load(text)["output"]) == ("${DPREP_INPUT}", "out/t")


def in_terminal(*arguments, stop_at):
    """The exit code, and what a terminal was sent. Ctrl-C is typed once `stop_at` appears."""
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    environment = os.environ | {"TERM": "xterm", "TMPDIR": os.getcwd()}
    process = subprocess.Popen([*DPREP, *arguments], **streams, env=environment, process_group=0)
    os.close(theirs)
    shown = b""
    with open(ours, "rb", 0) as terminal, suppress(OSError):  # which is how Linux ends it
        while more := terminal.read(4096):
            if stop_at in (shown + more) and stop_at not in shown:
                os.killpg(process.pid, signal.SIGINT)
            shown += more
    return process.wait(), shown.decode()


def test_progress_shows_on_a_terminal_alone(cli, capsys, monkeypatch):
    for is_terminal, more in (True, []), (True, ["--quiet"]), (False, []):
        monkeypatch.setattr(sys.stderr, "isatty", partial(bool, is_terminal))
        main(["analyze", "mle", "in.parquet", *more])
        assert ("pass 1: mle" in capsys.readouterr().err) == (is_terminal and not more)


@pytest.mark.parametrize("where", [(), ("--workers", "1")])
def test_ctrl_c_stops_cleanly(cli, where):
    endless = "analyze", "em", "in.parquet", "--iterations", "500000"
    code, shown = in_terminal(*endless, *where, stop_at=b"pass 1")
    assert (code, set(os.listdir()) - {"dask-scratch-space"}) == (130, {"in.parquet"})
    assert "Traceback" not in shown
    assert shown.endswith("\x1b[?25hStopped. Nothing was replaced.\r\n"), "with the cursor back"


def test_version_and_completion(cli):
    assert cli("--version")[1].strip() == VERSION
    script = cli("completion bash")[1]
    function = re.search(r"complete .*-F (\w+) dprep", script)[1]
    for line, want in {
        "pro": "profile",
        "profile in": "in.parquet",
        "run --sch": "--scheduler",
        "analyze boo": "bootstrap",
    }.items():
        words = f"COMP_LINE='dprep {line}'; COMP_WORDS=($COMP_LINE); COMP_CWORD={len(line.split())}"
        program = f'dprep() {{ {sys.executable} -m dprep "$@"; }}\n{script}\n{words}; {function}'
        offered = subprocess.check_output(["bash", "-c", program + '; echo "${COMPREPLY[@]}"'])
        assert offered.decode().split() == [want]
