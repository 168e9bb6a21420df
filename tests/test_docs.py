"""The examples in the docs run, each page's in their order, and the links lead somewhere."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import dask
import pyarrow.parquet as pq
import pytest
from support import ROOT

import dprep
from dprep.cli import main
from dprep.job import read_job

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.S | re.M)
WEATHER = "jobs/data/weather.parquet"


def pages(chosen):
    return pytest.mark.parametrize("page", chosen, ids=lambda page: page.name)


class Reader:
    """Follows a page, with a method for each language."""

    def __init__(self, address, capsys):
        self.words = {"DATA": WEATHER, "ADDRESS": address}
        self.capsys = capsys

    def python(self, text):
        if "@register" in text:  # the step would stay, and other tests would find it
            subprocess.run([sys.executable, "-c", text], check=True)
        else:
            exec(text, {"__name__": "__main__"})

    def yaml(self, text):
        """A job that is headed by its file's name is left for the page's commands to run."""
        if named := re.match(r"# (\S+\.yaml)\n", text):
            Path(named[1]).write_text(text)
            return
        file = Path("jobs/example.yaml")
        steps = "" if re.search("^(steps|pipeline):", text, re.M) else "steps: []\n"
        file.write_text(f"input: in.parquet\nsteps:\n{text}" if text[0] == "-" else text + steps)
        if all(Path("jobs", path).exists() for path in read_job(file).settings.input.path):
            output = dprep.run(file)["output"]
            assert output["rows"] > 0
            shutil.rmtree("jobs/out")

    def sh(self, text):
        for variable, line in re.findall(r"^(?:(\w+)=\$\()?dprep (.*?)\)?$", text, re.M):
            line = re.sub(r"--workers \d+", "--scheduler ADDRESS", line)  # it is up already
            words = [self.words.get(word, word) for word in shlex.split(line, comments=True)]
            if words[0] == "cancel":  # the job has ended by now
                with pytest.raises(SystemExit, match="1"):
                    self.dprep(*words)
            elif words[0] == "submit":
                with dask.config.set(scheduler_address=self.words["ADDRESS"]):
                    self.words[f"${variable}"] = id_ = self.dprep(*words)
                self.dprep("logs", id_, "--follow")
                assert '"state": "done"' in self.dprep("status", id_, "--json")
            else:
                self.dprep(*words)

    def dprep(self, *words):
        self.capsys.readouterr()
        main(list(words))
        return self.capsys.readouterr().out.strip()


@pytest.fixture
def reader(tmp_path, cluster, capsys, monkeypatch):
    """In a clone, which also has the files that the pages make up."""
    shutil.copytree(ROOT / "jobs", tmp_path / "jobs", ignore=shutil.ignore_patterns("out"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / ".state"))
    monkeypatch.setattr("dprep.cli.submitting.POLL_SECONDS", 0.02)
    weather = pq.read_table(WEATHER)
    pq.write_table(weather.drop_columns("visib"), "new.parquet")
    pq.write_table(weather.rename_columns({"origin": "city", "temp": "price"}), "data.parquet")
    return Reader(cluster.scheduler_address, capsys)


@pages([page for page in PAGES if BLOCK.search(page.read_text())])
def test_examples_run(page, reader):
    for language, text in BLOCK.findall(page.read_text()):
        if language:
            getattr(reader, language)(text)


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pages(PAGES)
def test_links_resolve(page):
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link
