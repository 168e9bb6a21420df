"""Whether a cluster can run a job: its workers match this process, and see the files."""

import asyncio
import os
import uuid
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

from dprep.engine.runners import Cluster, Runner
from dprep.errors import Error, listed, sized, writing
from dprep.io.listing import File
from dprep.io.storage import Location, redacted
from dprep.version import installed

_FILES_TRIED = 16
_SECONDS = 60


def check_cluster(
    runner: Runner, files: Sequence[File], folders: Mapping[str, Location], task_bytes: int = 0
) -> None:
    """Refuse unless every worker can read the files, and write in the folders, named by their use.

    The folders need not exist yet, and nothing is left in them. `task_bytes` is the memory of a
    process that runs one task.
    """
    if not isinstance(runner, Cluster):
        return
    runner.await_workers()
    with runner.connected():
        _check_versions(runner.client)
        _check_memory(runner.client, task_bytes)
        _check_reach(runner.client, files, folders)


def _check_versions(client: Any) -> None:
    answers = client.run(installed, on_error="return")
    try:
        answers["the scheduler"] = client.run_on_scheduler(installed)
    except (ImportError, AttributeError) as error:
        answers["the scheduler"] = error
    ours = installed()

    def differences(theirs: Any) -> list[str]:
        if isinstance(theirs, ImportError | AttributeError):
            return [f"dprep {ours['dprep']} is not installed"]
        if isinstance(theirs, Exception):  # it is leaving
            return []
        names = (name for name in ours if theirs.get(name) != ours[name])
        return [f"{name} is {theirs.get(name) or 'missing'}, not {ours[name]}" for name in names]

    findings = {who: differences(theirs) for who, theirs in answers.items()}
    _refuse(findings, "Install the same versions there as here.")


def _check_memory(client: Any, need: int) -> None:
    findings = {
        who: [f"may take {sized(limit)}, and one task needs about {sized(need)}"]
        for who, facts in client.scheduler_info(n_workers=-1)["workers"].items()
        if 0 < (limit := facts["memory_limit"] or 0) < need
    }
    _refuse(findings, "Give them more, or set memory (--memory) to what each has.")


def _check_reach(client: Any, files: Sequence[File], folders: Mapping[str, Location]) -> None:
    apart = list({os.path.dirname(file.path): file for file in files}.values())
    tried = apart[:: len(apart) // _FILES_TRIED + 1] + apart[-1:]
    trials = {f"read the input {redacted(file.path)}": partial(_read, file) for file in tried}
    with ExitStack() as stack:
        for use, folder in folders.items():
            nearest = folder
            while not (nearest.filesystem or nearest.exists()):
                nearest = nearest.parent
            # A folder of the same name on another machine does not hold this file.
            mark = nearest / f".dprep-{uuid.uuid4().hex[:12]}"
            with writing(folder):
                mark.write(b"")
            stack.callback(mark.remove)
            trials[f"write the {use} in {folder}"] = partial(_write_beside, mark)
        findings = client.run(_attempt, _Trials(trials), on_error="ignore")
    _refuse(findings, "Every worker must see these under the same paths, with the right to do so.")


class _Trials(dict[str, Callable[[], None]]):
    def __repr__(self) -> str:
        """Dask logs the arguments of a call that fails, and these may hold credentials."""
        return "trials"


async def _attempt(trials: _Trials) -> list[str]:
    """On threads, since a worker whose own loop waits for a disk is taken for dead."""
    calls = (asyncio.wait_for(asyncio.to_thread(each), _SECONDS) for each in trials.values())
    outcomes = await asyncio.gather(*calls, return_exceptions=True)
    return [
        f"cannot {what} ({getattr(error, 'strerror', None) or str(error) or 'no answer'})"
        for what, error in zip(trials, outcomes, strict=True)
        if error
    ]


def _read(file: File) -> None:
    if file.filesystem:
        size = file.filesystem.size(file.path)
    else:
        with open(file.path, "rb") as stream:
            size = stream.seek(0, os.SEEK_END)
    if size != file.size:
        raise OSError("it is another file there")


def _write_beside(mark: Location) -> None:
    try:
        mark.read()
    except FileNotFoundError:
        raise OSError("it is not shared") from None
    own = mark.parent / f"{mark.name}-{uuid.uuid4().hex[:12]}"
    own.write(b"")
    own.remove()


def _refuse(findings: Mapping[str, Sequence[str]], remedy: str) -> None:
    """Say each finding once, with all of whom it is true."""
    holders = defaultdict(list)
    for who, found in sorted(findings.items()):
        for finding in found:
            holders[finding].append(f"worker {who}" if "://" in who else who)
    if holders:
        lines = (f"  {listed(who)}: {finding}" for finding, who in holders.items())
        raise Error("\n".join(["the cluster cannot run this job.", *lines, remedy]))
