"""The examples in the docs run."""

import re
import shutil
import subprocess
import sys

import pytest
from support import ROOT

import dprep

PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]


def examples(language):
    found = (
        (page, re.findall(f"```{language}\n(.*?)```", page.read_text(), re.S)) for page in PAGES
    )
    whole = (
        pytest.param(text, id=page.name)
        for page, texts in found
        for text in texts
        if text[0] != "-"
    )
    return pytest.mark.parametrize("text", list(whole))


@pytest.fixture
def clone(tmp_path):
    shutil.copytree(ROOT / "jobs/data", tmp_path / "jobs/data")
    return tmp_path


@examples("python")
def test_python(text, clone):
    done = subprocess.run([sys.executable, "-c", text], cwd=clone, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@examples("yaml")
def test_jobs(text, clone):
    (clone / "jobs/job.yaml").write_text(text)
    assert dprep.run(clone / "jobs/job.yaml")["output"]["rows"] == 26_115
