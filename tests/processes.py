"""Real `dask scheduler` and `dask worker` processes, all on loopback."""

import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
from support import ROOT

LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]


def eventually(condition, seconds=20):
    """Wait for a true value, and return it."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def family(process):
    parent = psutil.Process(process.pid)
    return [parent, *parent.children(recursive=True)]


def listening(process):
    """The host of each socket that a process or its descendants listen on."""
    sockets = (each for member in family(process) for each in member.net_connections())
    return [each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN]


def tls_settings(folder):
    """Dask's configuration for one new certificate in every role, as environment variables."""
    from distributed import Security

    made = Security.temporary()
    (folder / "cert.pem").write_text(made.tls_ca_file)
    (folder / "key.pem").write_text(made.tls_client_key)
    files = {"CA_FILE": "cert"}
    for role in ("CLIENT", "SCHEDULER", "WORKER"):
        files |= {f"{role}__CERT": "cert", f"{role}__KEY": "key"}
    settings = {f"TLS__{key}": f"{folder}/{name}.pem" for key, name in files.items()}
    settings["REQUIRE_ENCRYPTION"] = "True"
    roles = "SCHEDULER", "NANNY", "WORKER"
    preloads = {f"DASK_DISTRIBUTED__{role}__PRELOAD": "['dprep.tls']" for role in roles}
    return preloads | {f"DASK_DISTRIBUTED__COMM__{key}": value for key, value in settings.items()}


class Processes:
    """Starts commands in a folder of their own, gathers what they print, and ends them all."""

    def __init__(self, folder, environment=None):
        self.folder, self.started = folder, []
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        own = {"PATH": path, "PYTHONPATH": str(ROOT), "DASK_TEMPORARY_DIRECTORY": str(folder)}
        own["OPENBLAS_NUM_THREADS"] = "2"  # no result may count on a nanny to set it to 1
        self.environment = os.environ | own | (environment or {})

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        for process in self.started:
            with suppress(psutil.NoSuchProcess):
                for member in family(process) if process.poll() is None else ():
                    member.kill()
            process.wait()

    def start(self, command):
        with (self.folder / "printed.txt").open("ab") as log:
            options = {"cwd": self.folder, "env": self.environment, "stdout": log, "stderr": log}
            self.started.append(subprocess.Popen(command, **options))
        return self.started[-1]

    def scheduler(self, protocol="tcp"):
        port = free_port()
        self.address = f"{protocol}://127.0.0.1:{port}"
        return self.start(
            ["dask", "scheduler", f"--port={port}", f"--protocol={protocol}", *LOOPBACK]
        )

    def worker(self):
        return self.start(["dask", "worker", self.address, "--nthreads=1", "--no-nanny", *LOOPBACK])

    def printed(self):
        return (self.folder / "printed.txt").read_text()
