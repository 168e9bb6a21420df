"""The clusters that dprep starts or describes listen on loopback only."""

import json
import re
import shutil
import subprocess
import sys

import psutil
import pytest
from processes import Processes, eventually, free_port, listening, tls_settings
from support import ROOT, read

PAUSING = """
import pathlib, sys, time, dprep

def pause(title, parts):
    pathlib.Path("paused").write_text(sys.modules["distributed"].Scheduler._instances.pop().address)
    while not pathlib.Path("go").exists():
        time.sleep(0.02)
    return lambda: None

dprep.run({"input": sys.argv[1], "steps": [], "output": "out"}, workers=2, progress=pause)
"""


def test_local_workers_listen_on_loopback_and_take_up_tls(tmp_path):
    with Processes(tmp_path, tls_settings(tmp_path)) as processes:
        data = ROOT / "jobs/data/penguins.parquet"
        run = processes.start([sys.executable, "-c", PAUSING, data])
        paused = tmp_path / "paused"
        eventually(lambda: run.poll() is not None or (paused.exists() and paused.read_text()))
        assert paused.read_text().startswith("tls://127.0.0.1:"), processes.printed()
        # The scheduler and each worker have an HTTP port besides, and each worker a nanny.
        assert listening(run) == ["127.0.0.1"] * 8
        (tmp_path / "go").touch()
        assert (run.wait(60), processes.printed()) == (0, "")


@pytest.fixture(scope="module")
def services():
    if not shutil.which("docker-compose"):
        pytest.skip("docker-compose is not installed")
    command = ["docker-compose", "--profile", "client", "config", "--format", "json"]
    return json.loads(subprocess.check_output(command, cwd=ROOT))["services"]


def test_compose_publishes_on_loopback_and_runs_as_no_root(services):
    ports = [port for service in services.values() for port in service.get("ports", ())]
    assert [(port["host_ip"], port["target"]) for port in ports] == [("127.0.0.1", 8787)]
    assert len({json.dumps([each["volumes"], each["build"]]) for each in services.values()}) == 1
    dockerfile = (ROOT / "Dockerfile").read_text()
    assert re.findall(r"^USER (.*)", dockerfile, re.M) == ["dprep"]
    allowed = re.findall(r"^!([^/\n]+)", (ROOT / ".dockerignore").read_text(), re.M)
    for line in re.findall(r"^COPY (?:--\S+ )?(.*) \S+$", dockerfile, re.M):
        assert all(name in allowed and (ROOT / name).exists() for name in line.split())


def test_the_commands_of_compose_run_the_example(services, tmp_path):
    shutil.copytree(ROOT / "jobs", tmp_path / "jobs", ignore=shutil.ignore_patterns("out"))
    ports = {port: str(free_port()) for port in ("8786", "8787", "8788")}

    def here(text):
        """With this machine's host name, free ports and folder."""
        text = re.sub(r"\b878\d\b", lambda match: ports[match[0]], text)
        return re.sub(r"^/data", str(tmp_path), text.replace("scheduler:", "127.0.0.1:"))

    def local(command):
        named = zip(["", *command], command, strict=False)
        return [own.get(flag) or here(word) for flag, word in named]

    interfaces = psutil.net_if_addrs().items()
    loopback = next(name for name, each in interfaces if "127.0.0.1" in [a.address for a in each])
    own = {"--host": "127.0.0.1", "--interface": loopback}
    for name in ("scheduler", "worker"):  # or Dask would listen on every interface
        assert own.keys() & services[name]["command"]
        assert "--dashboard-address" in services[name]["command"]
    environment = {name: here(text) for name, text in services["submit"]["environment"].items()}
    with Processes(tmp_path, environment) as processes:
        servers = {
            n: processes.start(local(services[n]["command"])) for n in ("scheduler", "worker")
        }
        for name, server in servers.items():
            check = local(services[name]["healthcheck"]["test"][1:])
            eventually(lambda check=check: processes.start(check).wait() == 0)
            assert set(listening(server)) == {"127.0.0.1"}
        assert processes.start(local(services["submit"]["command"])).wait(90) == 0, (
            processes.printed()
        )
    assert len(read(tmp_path / "jobs/out/weather")) == 26_115
