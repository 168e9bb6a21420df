"""Input, scratch, output and results in a real object store."""

import io
import json
import uuid
from itertools import count

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import s3fs
import stores
from support import after, assert_same

import dprep
from dprep.errors import InterruptedRunError, Terminated
from dprep.io import lock
from dprep.io.storage import Location

pytestmark = pytest.mark.skipif(not stores.SERVER, reason="minio is not installed")
STEPS = [
    {"impute_median": {"by": "city"}},
    {"smooth_window": {"columns": ["temp"], "size": 5, "by": "sensor"}},
    {"impute_knn": {"columns": ["wind", "humid"]}},
    {"correlation": {"method": "spearman"}},
]


class Bucket:
    def __init__(self, port):
        self.port, self.name, self.options = port, uuid.uuid4().hex, stores.options_for(port)
        self.files = s3fs.S3FileSystem(**self.options, use_listings_cache=False)
        self.files.mkdir(self.name)

    def at(self, path, port=None, **more):
        options = stores.options_for(port) if port else self.options
        return {"path": f"s3://{self.name}/{path}", "storage_options": options, **more}

    def put(self, tables):
        self.files.pipe({f"{self.name}/{name}": parquet(table) for name, table in tables.items()})

    def contents(self, folder=""):
        paths = self.files.find(f"{self.name}/{folder}")
        return {path.removeprefix(f"{self.name}/"): self.files.cat_file(path) for path in paths}

    def read(self, folder):
        files = (data for name, data in self.contents(folder).items() if name.endswith("parquet"))
        return pa.concat_tables(pq.read_table(io.BytesIO(data)) for data in files)

    def job(self, steps, port=None, **keys):
        return {"input": self.at("in", port), "output": self.at("out", port), "steps": steps} | keys


def parquet(table):
    pq.write_table(table, sink := io.BytesIO())
    return sink.getvalue()


@pytest.fixture(scope="module")
def port(tmp_path_factory):
    with stores.server(tmp_path_factory.mktemp("s3")) as running:
        yield running


@pytest.fixture
def bucket(port, table):
    made = Bucket(port)
    made.put({f"in/part-{i}.parquet": table[80 * i : 80 * i + 80] for i in range(3)})
    return made


@pytest.mark.parametrize("on_workers", [False, True])
def test_a_job_in_a_store_writes_what_it_does_on_a_disk(bucket, jobs, table, request, on_workers):
    scheduler = request.getfixturevalue("cluster").scheduler_address if on_workers else None
    want = jobs.run([table[:80], table[80:160], table[160:]], STEPS, block_rows=80)
    job = bucket.job(STEPS, block_rows=80, scratch=bucket.at("scratch"))
    record = dprep.run(job, scheduler=scheduler)
    stored = bucket.contents()
    assert {name.split("/")[0] for name in stored} == {"in", "out", "out.dprep"}
    for file in [*(want.folder / "out").iterdir(), want.results / "pipeline.json"]:
        assert stored[file.relative_to(want.folder).as_posix()] == file.read_bytes()
    assert json.loads(stored["out.dprep/run.json"]) == record
    assert not any(stores.SECRET.encode() in data for data in stored.values())
    again = {"input": bucket.at("in"), "pipeline": bucket.at("out.dprep"), "block_rows": 80}
    dprep.run(again | {"output": bucket.at("again")})
    assert_same(bucket.read("again"), want.output, rtol=0)


def test_listings_past_a_thousand_keys(bucket, table):
    dprep.run(bucket.job([], block_rows=80))
    bucket.files.pipe({f"{bucket.name}/out/a{i}/.DS_Store": b"" for i in range(999)})
    dprep.run(bucket.job([], input=bucket.at("out"), output=bucket.at("copy")))
    assert_same(bucket.read("copy"), table, rtol=0)
    dprep.run(bucket.job([], overwrite=True))
    assert list(bucket.contents("out")) == ["out/_SUCCESS", "out/part-00000.parquet"]


def test_only_the_partitions_written_are_replaced(bucket):
    bucket.put({"a/1.parquet": pa.table({"day": [1, 2], "x": [1, 2]})})
    bucket.put({"b/1.parquet": pa.table({"day": [2, 3], "x": [20, 30]})})
    job = {"steps": [], "output": bucket.at("out", partition_by="day"), "overwrite": "partitions"}
    for source in "ab":
        dprep.run(job | {"input": bucket.at(source)})
    assert bucket.read("out")["x"].to_pylist() == [1, 20, 30]


def test_passing_errors_change_nothing(bucket):
    dprep.run(bucket.job(STEPS[:2], block_rows=80))
    want, numbers = bucket.contents("out"), count()
    faults = {3: 503, 9: "lose", 21: "drop", 34: 500, 45: "lose", 70: 503, 110: "lose"}
    with stores.door(bucket.port, lambda *_: faults.get(next(numbers))) as port:
        dprep.run(bucket.job(STEPS[:2], port, block_rows=80, overwrite=True))
    assert next(numbers) > max(faults)
    assert bucket.contents("out") == want
    assert {name.split("/")[0] for name in bucket.contents()} == {"in", "out", "out.dprep"}


@pytest.mark.parametrize("size", [10, 9 * 2**20])
def test_a_file_is_written_though_every_first_answer_is_lost(bucket, size):
    seen = set()

    def fault(*request):
        return None if request in seen or request[0] == "HEAD" else seen.add(request) or "lose"

    with stores.door(bucket.port, fault) as port:
        file = Location.of(f"s3://{bucket.name}/file", stores.options_for(port))
        with pytest.raises(KeyError), (file / "no").created() as stream:
            raise KeyError(stream.write(bytes(10)))
        with file.created() as stream:
            stream.write(bytes(size))
    assert bucket.contents("file") == {"file": bytes(size)}


def test_csv_is_read_from_a_store_and_parsed_once_for_a_run_that_resumes(bucket, monkeypatch):
    bucket.files.pipe(f"{bucket.name}/text/a.csv", b"k;x\n007;1\n008;NA\n009;3\n")
    job = bucket.job(["impute_mean"], input=bucket.at("text"))
    with pytest.raises(Terminated):
        dprep.run(job, progress=after(1, terminate))
    monkeypatch.setattr("duckdb.connect", None)
    dprep.run(job)
    assert bucket.read("out").to_pydict() == {"k": ["007", "008", "009"], "x": [1, 2, 3]}


def terminate():
    raise Terminated


def test_a_commit_that_is_cut_short_is_refused_as_input_and_then_completed(bucket, table):
    dprep.run(bucket.job(["scale_zscore"]))
    broken = True

    def fault(method, path):
        return 403 if broken and method == "PUT" and "/out/part-00001" in path else None

    with stores.door(bucket.port, fault) as port:
        job = bucket.job([], port, block_rows=80, overwrite=True)
        with pytest.raises(InterruptedRunError, match="next run of the job will put them in place"):
            dprep.run(job)
        assert list(bucket.contents("out")) == [f"out/part-0000{i}.parquet" for i in (0, 2)]
        for path in ("out", "out/*.parquet"):
            with pytest.raises(dprep.Error, match="unfinished output"):
                dprep.run({"input": bucket.at(path), "steps": [], "output": bucket.at("next")})
        broken = False
        dprep.run(job | {"overwrite": False})
    assert_same(bucket.read("out"), table, rtol=0)
    assert {name.split("/")[0] for name in bucket.contents()} == {"in", "out", "out.dprep"}


def test_an_interrupted_run_keeps_no_credential_and_resumes(bucket):
    def stop(title, parts):
        return terminate() if "write" in title else lambda: None

    job = bucket.job(STEPS, block_rows=80)
    with pytest.raises(Terminated):
        dprep.run(job, progress=stop)
    assert not any(stores.SECRET.encode() in data for data in bucket.contents().values())
    *fitting, _ = dprep.run(job)["passes"]
    assert all(each["parts_resumed"] >= 3 for each in fitting)


def test_what_is_refused(bucket, table):
    bucket.put({"theirs/part-00000.parquet": table})
    before, wrong = bucket.contents(), bucket.options | {"secret": "mistaken"}
    for output, words in [
        (bucket.at("theirs"), "which dprep did not write"),
        (bucket.at("in/clean"), "overlaps the input"),
        (bucket.at(""), "inside a bucket"),
        (bucket.at("o*"), "inside a bucket"),
        (bucket.at("out") | {"path": "s3://no-such-bucket/out"}, "bucket does not exist"),
        (bucket.at("out") | {"storage_options": wrong}, "cannot write .* signature"),
    ]:
        with pytest.raises(dprep.Error, match=words):
            dprep.run(bucket.job([], output=output, overwrite=True))
    assert bucket.contents() == before


def test_two_runs_cannot_write_one_output(bucket):
    work = Location.of(f"s3://{bucket.name}/.out.dprep-work", bucket.options)
    (held := lock.Lock(work, work)).acquire(wait=False)
    with pytest.raises(FileExistsError):
        (work / "lock-0").create(b"")
    with pytest.raises(dprep.Error, match="another run is writing"):
        dprep.run(bucket.job([]))
    held.release()
    assert dprep.run(bucket.job([]))["output"]["rows"] == 240
