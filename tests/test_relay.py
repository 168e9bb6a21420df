"""With very many buckets rows are relayed in rounds, which must not show in any answer."""

import numpy as np
import pyarrow as pa
import pytest
from support import assert_same, readings

from dprep.data.block import Block
from dprep.engine import relay
from dprep.engine.exchange import Scattering
from dprep.engine.gather import Round
from dprep.io.scratch import keep
from dprep.movement import Exchange


@pytest.fixture
def narrow(monkeypatch):
    monkeypatch.setattr(relay, "DIRECT", 3)
    monkeypatch.setattr(relay, "FAN", 3)


def answer(exchange, blocks):
    """The answer, the sides, and how many rounds it took."""
    gatherer, sides, rounds = Scattering(exchange, keep), {}, 0
    left = gatherer.finish(gatherer.combine(list(map(gatherer.of, blocks))), sides)
    while isinstance(left, Round):
        left, rounds = left.finish(list(map(left.work, left.given)), sides), rounds + 1
    return left, sides, rounds


def dealt(blocks, buckets, skew):
    rng = np.random.default_rng(blocks * buckets)
    edges = np.sort([0, *rng.integers(100, size=blocks - 1) * 4, 400])  # some blocks are empty
    to = rng.integers(buckets, size=400)
    to = {"none": to, "sorted": np.sort(to), "one bucket": np.full(400, buckets - 1)}[skew]
    table = Block.of(pa.table({"row": np.arange(400), "to": to}))
    return to, [table.slice(*edges[i : i + 2]) for i in range(blocks)]


def scatter(block):
    return block.only(["row"]), block.floats("to").astype(np.int64)


def numbered(bucket, rows):
    assert list(rows.columns) == ["row"]
    return rows.write({"bucket": np.full(rows.rows, bucket), "place": np.arange(rows.rows)})


@pytest.mark.parametrize("skew", ["none", "sorted", "one bucket"])
@pytest.mark.parametrize(
    ("blocks", "buckets", "rounds"),
    [(30, 3, 1), (2, 4, 2), (9, 9, 3), (30, 10, 6), (4, 28, 5), (1, 100, 5)],
)
def test_rows_reach_their_bucket_in_order_and_come_home(narrow, blocks, buckets, rounds, skew):
    to, pieces = dealt(blocks, buckets, skew)
    piles, _, _ = answer(Exchange((), buckets, scatter), pieces)
    want = [np.flatnonzero(to == bucket).tolist() for bucket in range(buckets)]
    assert [pile.load().floats("row").tolist() for pile in piles] == want
    side, sides, taken = answer(Exchange((), buckets, scatter, numbered, "side"), pieces)
    home = [each.load() for each in sides[side.token]]
    assert taken == rounds
    assert [each.rows for each in home] == [each.rows for each in pieces]
    home = Block.join(home)
    assert list(home.columns) == ["row", "bucket", "place"]
    assert home.floats("row").tolist() == list(range(400))
    assert home.floats("bucket").tolist() == to.tolist()
    assert home.floats("place").tolist() == [want[b].index(row) for row, b in enumerate(to)]


@pytest.mark.parametrize(
    "step",
    [
        {"drop_duplicates": {"columns": ["city", "visits", "sensor"], "keep": "last"}},
        {"resample": {"along": "time", "every": "30min", "by": "sensor"}},
    ],
)
def test_steps_give_the_same_when_relayed(jobs, step, shrink, request, monkeypatch):
    want = jobs.run(readings(), [step]).output
    request.getfixturevalue("narrow")
    shrink(bucket_bytes=1500)
    legs, relayed = [], relay._relayed
    monkeypatch.setattr(relay, "_relayed", lambda *given: legs.append(1) or relayed(*given))
    assert_same(jobs.run(readings(), [step], block_rows=30).output, want, 0)
    assert legs
