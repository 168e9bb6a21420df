"""Kill a run before each change that it makes to the disk, and print what is found then.

A process of its own, since it forks. Arguments: a folder with `in`, and the job as JSON.
"""

import json
import os
import shutil
import signal
import sys
from itertools import count
from pathlib import Path

import dprep
from dprep.io import commit, lock

CHANGES = {"os.rename", "os.remove", "os.rmdir", "os.mkdir", "os.link"}


def state(root):
    """What readers see of the output and of the pipeline."""
    files = [*sorted((root / "out").rglob("*")), root / "out.dprep/pipeline.json"]
    seen = {str(file.relative_to(root)): file.read_bytes() for file in files if file.is_file()}
    return seen, seen.pop("out.dprep/pipeline.json", None)


def killed_at(moment, job):
    if not (child := os.fork()):
        changes = count()

        def hook(event, arguments):
            if event in CHANGES and next(changes) == moment:
                os.kill(os.getpid(), signal.SIGKILL)

        sys.addaudithook(hook)
        dprep.run(job)
        os._exit(0)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL


def main(root, job, swaps):
    lock.BEAT_SECONDS = 0.05
    if not swaps:
        commit._swap = lambda a, b: False
    shutil.copytree(root, before := root.with_name("before"))
    names = {"old": state(root), "none": ({}, None)}
    dprep.run(job)
    names["new"] = state(root)
    for moment in count():
        shutil.rmtree(root)
        shutil.copytree(before, root)
        if not killed_at(moment, job):
            return
        seen = [
            next((name for name, known in names.items() if known[i] == part), "mixed")
            for i, part in enumerate(state(root))
        ]
        dprep.run(job)
        print(json.dumps([*seen, state(root) == names["new"], sorted(os.listdir(root))]))


if __name__ == "__main__":
    main(Path(sys.argv[1]), json.loads(sys.argv[2]), sys.argv[3] == "True")
