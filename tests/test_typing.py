"""What editors and type checkers see of dprep."""

import ast
import re
import subprocess
import sys

from support import ROOT

import dprep
from dprep.registry import registered
from dprep.stub import stub

RIGHT = """
import datetime
from pathlib import Path

import dprep

names: list[str] = ["a", "b"]
shares: dict[str, float] = {"train": 0.8, "test": 0.2}
steps = [
    dprep.ScaleZScore(columns=names, by="city"),
    dprep.ScaleZScore(columns="a", by=("city", "year")),
    dprep.ScaleMinMax(columns=[0, 2], range=[-1, 1]),
    dprep.ImputeMean(columns={"type": "numeric", "match": "x*", "except": names}),
    dprep.ImputeConstant(value={"age": 0, "born": datetime.date(2000, 1, 1)}),
    dprep.Split(fractions=shares),
    dprep.Split(along="time", at=datetime.date(2026, 1, 1)),
    dprep.SmoothWindow(size=datetime.timedelta(hours=1), along="time"),
    dprep.Cast(types={"a": float, "b": "int8"}),
]
dprep.Pipeline(steps, passthrough=names).fit(dprep.Input(path=Path("a"), csv={"skip": 1}))
dprep.correlation("data", columns=names, method="spearman")
dprep.quantiles("data", q=0.5, by=names)
dprep.neighbors("data", reference={"a": [1.0]})
dprep.distance_matrix("data", metric="minkowski", p=3)
"""
WRONG = """\
dprep.ScaleZscore()
dprep.ScaleZScore(colums=names)
dprep.ScaleZScore(names)
dprep.ScaleZScore(ddof="1")
dprep.ScaleZScore(columns={"typ": "numeric"})
dprep.ScaleMinMax(outside="clamp")
dprep.Filter()
dprep.correlation("data", methd="spearman")
dprep.distance_matrix("data", similar=True)
dprep.Pipeline([], targt="y")
"""


def test_the_stub_is_up_to_date():
    written = (ROOT / "dprep/__init__.pyi").read_text()
    assert ast.dump(ast.parse(written)) == ast.dump(ast.parse(stub())), "run make docs"


def test_the_stub_names_all_that_dprep_offers():
    declared = set(re.findall(r"^(?:class|def|from .* as) ([a-zA-Z]\w*)", stub(), re.M))
    own = {step.__name__ for step in registered().values() if step.__module__[:6] != "dprep."}
    assert declared == set(dir(dprep)) - own


def test_mypy_takes_what_users_write_and_finds_each_slip(tmp_path):
    (program := tmp_path / "program.py").write_text(RIGHT + WRONG)
    # To follow imports into NumPy and Dask would take many times as long.
    files = [program, ROOT / "dprep/__init__.pyi", ROOT / "dprep/pipeline.py"]
    options = ["--follow-imports=skip", "--ignore-missing-imports", "--config-file="]
    command = [sys.executable, "-m", "mypy", *options, *files]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    lines = (RIGHT + WRONG).splitlines()
    refused = {lines[int(n) - 1] for n in re.findall(r"program.py:(\d+): error", said)}
    assert refused == set(WRONG.splitlines()), said
