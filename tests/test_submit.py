"""Submitted jobs, on a scheduler that demands TLS and has one worker of one thread."""

import json
import re
import shutil
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import dask.config
import pyarrow.parquet as pq
import pytest
import s3fs
import stores
from distributed import Client, Event
from processes import Processes, eventually, tls_settings
from support import assert_same, read

import dprep
from dprep.cli import main
from dprep.engine.readiness import check_cluster
from dprep.engine.runners import Cluster
from dprep.io.listing import list_files
from dprep.io.storage import Location
from dprep.submitted import sending
from dprep.submitted.driver import drive

JOB = "input: in.parquet\nsteps: [impute_mean, scale_zscore]\nreport: false\noutput: out\n"


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    with Processes(folder, tls_settings(folder)) as processes:
        processes.scheduler("tls")
        processes.worker()
        yield processes


@pytest.fixture
def client(secure):
    """The cluster, which Dask's configuration names for the length of the test."""
    settings = dask.config.collect_env(secure.environment)
    merged = dask.config.merge(dask.config.config, settings)
    with (
        dask.config.set(distributed=merged["distributed"], scheduler_address=secure.address),
        Client(secure.address, set_as_default=False) as connected,
    ):
        connected.wait_for_workers(1, timeout=60)
        yield connected


@pytest.fixture
def cli(tmp_path, table, capsys, monkeypatch):
    """Runs a command in a folder that holds job.yaml, and gives its code, stdout and stderr."""
    pq.write_table(table, tmp_path / "in.parquet")
    (tmp_path / "job.yaml").write_text(JOB)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / ".state"))
    monkeypatch.setattr("dprep.cli.submitting.POLL_SECONDS", 0.02)

    def run(command):
        code = 0
        try:
            main(command.split())
        except SystemExit as stop:
            code = stop.code
        return code, *(text.strip() for text in capsys.readouterr())

    run.state = lambda id_: json.loads(run(f"status {id_} --json")[1])
    run.until = lambda id_, state: eventually(lambda: run.state(id_)["state"] == state)
    return run


class Busy:
    """Someone else's task, which takes the worker's thread after a driver, and before its tasks."""

    def __init__(self, client):
        self.began, self.over = (Event(uuid.uuid4().hex, client) for _ in range(2))
        # With a restriction, it waits on the worker and not on the scheduler.
        where = {"workers": "127.0.0.1", "priority": 500}
        self.task = client.submit(lambda a, b: (a.set(), b.wait()), self.began, self.over, **where)

    def end(self):
        self.over.set()


def submit_and_hold(cli, client, options=""):
    """The ID of a job that runs but cannot get on, and the task that is in its way."""
    first = Busy(client)
    first.began.wait()
    code, id_, said = cli(f"submit job.yaml {options}")
    assert (code, cli.state(id_)["state"]) == (0, "queued"), said
    second = Busy(client)
    eventually(lambda: second.task.key in str(client.processing()))
    first.end()
    eventually(lambda: "dprep-work" in str(client.processing()))
    assert cli.state(id_)["state"] == "running"
    return id_, second


def test_a_job_outlives_its_client_and_its_record_outlives_the_scheduler(
    cli, client, tmp_path, monkeypatch
):
    monkeypatch.setenv("DPREP_DAY", "monday")
    job = JOB.replace("in.parquet", "${DPREP_DAY}.parquet").replace("out\n", "out/${DPREP_DAY}\n")
    (tmp_path / "job.yaml").write_text(job + "scratch: tmp\n")
    shutil.copy("in.parquet", "monday.parquet")
    id_, busy = submit_and_hold(cli, client)
    assert not (tmp_path / "out/monday").exists()
    busy.end()
    cli.until(id_, "done")
    assert cli("run job.yaml --output here --quiet")[0] == 0  # on the cluster too
    assert_same(read(tmp_path / "out/monday"), read(tmp_path / "here"), rtol=0)
    with dask.config.set(scheduler_address=None):
        assert cli("run job.yaml --output threads --quiet")[0] == 0
        assert_same(read(tmp_path / "out/monday"), read(tmp_path / "threads"), rtol=0)
        for what in ("", id_, "job.yaml", "out/monday.dprep", f"out/monday.dprep/submitted/{id_}"):
            printed = cli(f"status {what}")[1]
            assert id_ in printed and "done" in printed
            assert not what or "wrote 240 rows" in cli(f"logs {what}")[1]
        assert cli(f"cancel {id_}") == (1, "", f"job {id_} had already ended: done.")
        shutil.rmtree(".state")  # as on another machine
        assert cli(f"status {id_}")[0] == 2
    assert cli.state(id_)["code"] == 0


def test_wait_gives_the_code_of_the_job(cli, client, tmp_path):
    code, first, log = cli("submit job.yaml --wait")
    assert code == 0 and "pass 2: write" in log
    (tmp_path / "job.yaml").write_text(JOB.replace("impute_mean", "check: {rules: {a: id < 7}}"))
    code, second, said = cli("submit job.yaml --wait --quiet --overwrite")
    assert code == 1 and "job.yaml:2: check" in said and "233" in said
    states = json.loads(cli("status job.yaml --json")[1])
    assert [(each["id"], each["state"]) for each in states] == [(first, "done"), (second, "failed")]


def test_mistakes_are_reported_at_once(cli, client, tmp_path):
    (tmp_path / "job.yaml").write_text(JOB.replace("impute_mean", "impute_mean: {by: cty}"))
    code, _, said = cli("submit job.yaml")
    assert code == 2 and "job.yaml:2: impute_mean: there is no column 'cty'" in said
    (tmp_path / "job.yaml").write_text(JOB)
    with dask.config.set(scheduler_address=None):
        assert cli("submit job.yaml")[0] == cli("logs nothing")[0] == 2
        assert sorted(path.name for path in tmp_path.iterdir()) == ["in.parquet", "job.yaml"]
        cli("run job.yaml")
    code, _, said = cli("submit job.yaml")
    assert code == 2 and "--overwrite" in said


def test_a_cancelled_job_replaces_nothing(cli, client, tmp_path, monkeypatch):
    cli("run job.yaml")
    before = {path: path.read_bytes() for path in tmp_path.glob("out*/*")}
    (tmp_path / "job.yaml").write_text(JOB.replace(", scale_zscore", ""))
    running, busy = submit_and_hold(cli, client, "--overwrite")
    assert "another run is writing" in cli("run job.yaml --overwrite")[2]
    queued = cli("submit job.yaml --overwrite")[1]
    with monkeypatch.context() as patch:  # it has no heartbeat yet, but the scheduler has it
        patch.setattr("dprep.submitted.state.DEAD_SECONDS", 0)
        assert cli.state(queued)["state"] == "queued"
    for id_ in (queued, running):
        assert cli(f"cancel {id_}") == (0, "Cancelled. Nothing was replaced.", "")
    busy.end()
    eventually(lambda: "dprep-" not in str(client.processing()))
    assert [cli.state(id_)["state"] for id_ in (queued, running)] == ["cancelled"] * 2
    assert {p: p.read_bytes() for p in tmp_path.glob("out*/*") if p.is_file()} == before
    assert [path.name for path in tmp_path.glob(".*")] == [".state"]


def test_a_driver_that_runs_twice_does_no_harm(cli, client, tmp_path, monkeypatch):
    orders, make = [], sending.Order
    monkeypatch.setattr(sending, "Order", lambda *a: orders.append(make(*a)) or orders[0])
    id_, busy = submit_and_hold(cli, client, "--overwrite")
    double = client.submit(drive, orders[0], key=f"double-{id_}", priority=1000)
    eventually(lambda: double.key in str(client.processing()))
    busy.end()
    double.result()
    cli.until(id_, "done")
    assert "Started again" in cli(f"logs {id_}")[1]
    written = (tmp_path / "out/part-00000.parquet").stat().st_mtime_ns
    client.submit(drive, orders[0], key=f"late-{id_}").result()
    (tmp_path / f"out.dprep/submitted/{id_}/end.json").unlink()  # as if killed after the commit
    with monkeypatch.context() as patch:
        patch.setattr("dprep.submitted.state.DEAD_SECONDS", 0)
        assert cli.state(id_)["state"] == "done"
    client.submit(drive, orders[0], key=f"later-{id_}").result()
    assert cli.state(id_)["state"] == "done"
    assert (tmp_path / "out/part-00000.parquet").stat().st_mtime_ns == written


def test_workers_and_a_scheduler_that_die(cli, tmp_path, tmp_path_factory, monkeypatch):
    with Processes(tmp_path_factory.mktemp("doomed")) as cluster:
        scheduler, on = cluster.scheduler(), f"--overwrite --scheduler {cluster.address}"
        with dask.config.set({"distributed.scheduler.no-workers-timeout": "0.1s"}):
            for command in ("run", "submit"):
                code, _, said = cli(f"{command} job.yaml {on}")
                assert code == 1 and "has had no workers" in said
        worker = cluster.worker()
        with Client(cluster.address, set_as_default=False) as client:
            client.wait_for_workers(1, timeout=60)
            id_, busy = submit_and_hold(cli, client, on)
            worker.kill()
            with monkeypatch.context() as patch:
                patch.setattr("dprep.submitted.state.DEAD_SECONDS", 0.1)
                cli.until(id_, "dead")
            busy.end()
            worker = cluster.worker()
            cli.until(id_, "done")
            written = read(tmp_path / "out")
            assert len(written) == 240

            id_, busy = submit_and_hold(cli, client, on)
            job = {"input": "in.parquet", "steps": [], "output": "other"}
            with pytest.raises(dprep.Error, match="the scheduler was lost"):
                dprep.run(job, scheduler=cluster.address, progress=killing(worker, scheduler))
    monkeypatch.setattr("dprep.submitted.state.DEAD_SECONDS", 0)
    monkeypatch.setattr("dprep.submitted.finding._CONNECT_SECONDS", 0.05)
    assert cli.state(id_)["state"] == "dead"
    assert "Started on worker" in cli(f"logs {id_} --follow")[1]
    assert read(tmp_path / "out") == written
    assert cli("run job.yaml --overwrite")[0] == 0
    assert read(tmp_path / "out") == written


def killing(*processes):
    """A progress callback, which kills them as the first pass waits for its tasks."""
    return lambda *_: threading.Timer(0.1, lambda: [each.kill() for each in processes]).start()


def test_other_versions_are_named(cli, client, tmp_path):
    (tmp_path / "numba-0.1.dist-info").mkdir()
    (tmp_path / "numba-0.1.dist-info/METADATA").write_text("Name: numba\nVersion: 0.1\n")
    (worker,) = client.nthreads()
    for run, who in [(client.run, f"worker {worker}"), (client.run_on_scheduler, "the scheduler")]:
        run(exec, f"import sys; sys.path.insert(0, {str(tmp_path)!r})")
        outcomes = [cli(f"{command} job.yaml") for command in ("run", "submit")]
        run(exec, "import sys; del sys.path[0]")
        for code, _, said in outcomes:
            assert code == 1 and f"{who}: numba is 0.1, not " in said


def test_what_a_worker_cannot_reach_is_named(cli, client, tmp_path):
    private = Location.of("memory://bucket/private")  # each process has a store of its own
    (private / "in.parquet").write(b"PAR1")
    files = list_files([str(private), str(tmp_path / "in.parquet")], {})
    folders = {"scratch": private, "output": Location.of(tmp_path / "new/out")}
    with pytest.raises(dprep.Error) as refusal:
        check_cluster(Cluster(client), files, folders)
    (worker,) = client.nthreads()
    _, first, second, _ = str(refusal.value).splitlines()
    assert first.startswith(f"  worker {worker}: cannot read the input /bucket/private/in.parquet")
    assert second == f"  worker {worker}: cannot write the scratch in {private} (it is not shared)"
    assert [each.name for each in private.children()] == ["in.parquet"]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.parquet", "job.yaml"]
    private.remove()


def test_a_worker_too_small_for_one_task_is_named(client):
    with pytest.raises(dprep.Error, match=r"worker tls:.*, and one task needs about 900 TB"):
        check_cluster(Cluster(client), [], {}, 9 * 10**14)


def test_a_client_without_a_certificate_is_turned_away(cli, client, secure, tmp_path):
    """It trusts the scheduler, so that the refusal is the scheduler's."""
    plain = secure.address.replace("tls:", "tcp:")
    tls = "distributed.comm.tls"
    for address, settings in [
        (secure.address, {f"{tls}.client.cert": None, f"{tls}.client.key": None}),
        (plain, {"distributed.comm.require-encryption": False}),
    ]:
        with dask.config.set(settings | {"distributed.comm.timeouts.connect": "1s"}):
            code, _, said = cli(f"submit job.yaml --scheduler {address}")
        assert code == 1 and said.startswith(f"cannot reach the scheduler at {address}: "), said
    assert not (tmp_path / "out.dprep").exists()


@pytest.fixture
def server(tmp_path):
    """Serves in.parquet to those who show every secret, while it is `open`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            data = (tmp_path / "in.parquet").read_bytes()
            shown = "SECRET" in self.path and "SECRET" in self.headers.get("Token", "")
            start, _, stop = self.headers.get("Range", "=0-").partition("=")[2].partition("-")
            data = data[int(start) : int(stop or len(data)) + 1]
            self.send_response(403 if not (shown and running.open) else 206 if stop else 200)
            self.send_header("Content-Length", len(data))
            self.end_headers()
            self.wfile.write(data if self.command == "GET" else b"")

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.open = True
        threading.Thread(target=running.serve_forever, args=[0.02], daemon=True).start()
        yield running
        running.shutdown()


def test_no_credential_is_written_or_said(cli, client, secure, server, tmp_path, monkeypatch):
    monkeypatch.setenv("DPREP_SIGNATURE", "SECRET-1")
    url = f"http://me:SECRET-2@127.0.0.1:{server.server_port}/in.parquet?sig=${{DPREP_SIGNATURE}}"
    source = json.dumps({"path": url, "storage_options": {"headers": {"Token": "SECRET-3"}}})
    (tmp_path / "job.yaml").write_text(JOB.replace("in.parquet", source).replace("false", "true"))
    outcomes = [cli("submit job.yaml --wait")]
    id_, busy = submit_and_hold(cli, client, "--overwrite")
    server.open = False
    busy.end()
    cli.until(id_, "failed")
    outcomes += [cli(each) for each in (f"logs {id_}", "status", "submit job.yaml --overwrite")]
    assert [code for code, _, _ in outcomes[:3]] == [0, 0, 0] and outcomes[3][0], outcomes
    told = [outcomes, secure.printed(), client.get_events(), client.get_metadata("dprep")]
    told += [client.run_on_scheduler(lambda dask_scheduler: str(dask_scheduler.transition_log))]
    assert re.findall(".{0,200}SECRET.{0,99}", str(told)) == []
    written = [path for path in tmp_path.rglob("*") if path.is_file() and path.name != "job.yaml"]
    assert {"run.json", "pipeline.json", "state.json", "log-1.txt"} <= {p.name for p in written}
    assert [path for path in written if b"SECRET" in path.read_bytes()] == []


@pytest.mark.skipif(not stores.SERVER, reason="minio is not installed")
def test_results_in_a_store_are_found_with_the_credentials_of_the_job(
    cli, client, secure, tmp_path, tmp_path_factory, monkeypatch
):
    with stores.server(tmp_path_factory.mktemp("s3")) as port:
        files = s3fs.S3FileSystem(**stores.options_for(port))
        files.mkdir("bucket")
        monkeypatch.setenv("DPREP_SECRET", stores.SECRET)
        options = stores.options_for(port) | {"secret": "${DPREP_SECRET}"}
        output = json.dumps({"path": "s3://bucket/out", "storage_options": options})
        (tmp_path / "job.yaml").write_text(JOB.replace("out\n", output))
        code, id_, log = cli("submit job.yaml --wait")
        assert code == 0, log
        assert cli(f"logs {id_}")[1] == cli("logs job.yaml")[1] == log
        assert cli.state(id_)["results"] == "s3://bucket/out.dprep"
        stored = files.cat("bucket", recursive=True, on_error="omit")
    assert {"bucket/out/_SUCCESS", f"bucket/out.dprep/submitted/{id_}/end.json"} <= stored.keys()
    notes = [path.read_text() for path in tmp_path.glob(".state/*/*/*")]
    assert stores.SECRET not in str([stored, notes, secure.printed()])
