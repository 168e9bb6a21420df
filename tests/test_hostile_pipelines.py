"""Loading and applying a pipeline.json runs no code, whatever it holds."""

import base64
import json
import pickle
import sys

import pytest

import dprep


class Touches:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def places(node, keys=()):
    """The keys that lead to every value, and to the first in each list of numbers."""
    yield keys
    if isinstance(node, dict):
        for key, value in node.items():
            yield from places(value, (*keys, key))
    elif isinstance(node, list):
        for i, value in enumerate(node if keys == ("steps",) else node[:1]):
            yield from places(value, (*keys, i))


def changed(node, keys, value):
    if not keys:
        return value
    copy = node.copy()
    copy[keys[0]] = changed(node[keys[0]], keys[1:], value)
    return copy


@pytest.fixture
def saved(tmp_path, table):
    steps = [dprep.ImputeMean(columns=["temp"], by="city"), dprep.Derive(columns={"x": "temp + 1"})]
    dprep.Pipeline(steps).fit(table).save(tmp_path / "p.json")
    return json.loads((tmp_path / "p.json").read_text())


def test_no_value_is_taken_for_code(saved, tmp_path, monkeypatch):
    mark = tmp_path / "ran"
    (tmp_path / "planted.py").write_text(f"open({str(mark)!r}, 'w')\nclass Step: ...")
    monkeypatch.syspath_prepend(tmp_path)
    payload = base64.b64encode(pickle.dumps(Touches(mark))).decode()
    hostile = [
        "planted.Step",
        "planted",
        f"__import__('builtins').open({str(mark)!r}, 'w')",
        {"type": "object", "shape": [1], "base64": payload},
        {"py/object": "planted.Step", "__class__": "planted.Step", "file": "planted.py"},
    ]
    outcomes = set()
    for keys in places(saved):
        for value in hostile:
            (tmp_path / "p.json").write_text(json.dumps(changed(saved, keys, value)))
            try:
                outcomes.add(type(dprep.load(tmp_path / "p.json")))
            except dprep.Error as error:
                outcomes.add(type(error))
    assert outcomes == {dprep.Pipeline, dprep.JobError}
    assert not mark.exists() and "planted" not in sys.modules


@pytest.mark.parametrize(
    "expression",
    [
        "(SELECT content FROM read_text('{file}'))",
        "1); COPY (SELECT 1) TO '{mark}'; SELECT (1",
        "getenv('HOME')",
    ],
)
def test_an_expression_reaches_no_file(saved, tmp_path, table, expression):
    text = expression.format(file=tmp_path / "p.json", mark=tmp_path / "ran")
    keys = ("steps", 1, "parameters", "columns", "x")
    (tmp_path / "p.json").write_text(json.dumps(changed(saved, keys, text)))
    with pytest.raises(dprep.Error):
        dprep.load(tmp_path / "p.json").transform(table)
    assert not (tmp_path / "ran").exists()
