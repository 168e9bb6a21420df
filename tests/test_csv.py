"""CSV input: files as people save them give the clean table, or a refusal that names the cause."""

import datetime as dt
import gzip
import io
import zipfile
from decimal import Decimal
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import fsspec
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from support import WEATHER, assert_same, read, readings

import dprep
from dprep.data.budget import Budget, within
from dprep.io.inputs import Input
from dprep.io.scratch import Scratch

CLEAN = 'id,name,size\n1,Åsa,2.5\n2,"Lee, ""B""\nJr",\n3,#3,4\n'
TABLE = {"id": [1, 2, 3], "name": ["Åsa", 'Lee, "B"\nJr', "#3"], "size": [2.5, None, 4.0]}


def opened(path, **keys):
    with Scratch(None) as scratch:
        source, _ = Input(path=path, **keys).open(scratch)
        blocks = [block for part in source.parts for block in part.read(tuple(source.types))]
        columns = {n: [v for b in blocks for v in b[n].arrow().to_pylist()] for n in source.types}
        return pa.table(columns, pa.schema(source.types))


@pytest.fixture
def load(tmp_path):
    def load(content, name="data.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return opened(tmp_path / name, csv=options or None)

    return load


def parted(delimiter):
    return CLEAN.replace(",", delimiter).replace(f"Lee{delimiter}", "Lee,")


SAVED = {
    "clean": CLEAN,
    "semicolons": parted(";"),
    "tabs": parted("\t"),
    "bars": parted("|"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN[:-1],
    "blank rows": "\n\n" + CLEAN.replace("2.5\n", "2.5\n\n,,\n") + "\n,,\n",
    "title": "Sizes\n\n" + CLEAN,
    "title with a comma": "Sizes, 2026\n" + parted(";"),
    "padded title": "Sizes,,\nas of today,,\n,,\n" + CLEAN,
    "empty columns": 'id,name,size,,\n1,Åsa,2.5,,\n2,"Lee, ""B""\nJr",,,\n3,#3,4,,\n',
    "spaces": 'id, name, size\n1, Åsa, 2.5\n2, "Lee, ""B""\nJr", \n3, #3, 4\n',
    **{mark: CLEAN.replace('Jr",', f'Jr",{mark}') for mark in ("NA", "#N/A", "NULL", "?")},
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_it_is_saved_gives_the_clean_table(load, way):
    assert_same(load(SAVED[way]), pa.table(TABLE))


@pytest.mark.parametrize(("suffix", "codec"), [("csv.gz", "gzip"), ("TSV.zst", "zstd")])
def test_compressed(load, suffix, codec):
    packed = pa.compress(parted("\t").encode(), codec, asbytes=True)
    assert_same(load(packed, f"data.{suffix}"), pa.table(TABLE))
    with pytest.raises(dprep.Error, match="cannot read it as CSV"):
        load(packed[:-9], f"data.{suffix}")


def zipped(*names):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, CLEAN)
    return buffer.getvalue()


def test_a_zip_of_one_file(load):
    packed = zipped("in/", "in/a.csv", "__MACOSX/in/._a.csv")
    assert_same(load(packed, "a.csv.zip"), pa.table(TABLE))
    fsspec.filesystem("memory").pipe("/zipped/a.csv.zip", packed)
    assert_same(opened("memory://zipped"), pa.table(TABLE))
    with pytest.raises(dprep.Error, match=r"it holds 2 files: a\.csv, b\.csv\. Unzip it"):
        load(zipped("a.csv", "b.csv"), "a.csv.zip")
    with pytest.raises(dprep.Error, match="cannot unzip it"):
        load(packed[:-30], "a.csv.zip")


@pytest.mark.parametrize(
    ("cells", "options", "values"),
    [
        (["007", "12"], {}, ["007", "12"]),
        (["12345678901234567890", "1"], {}, ["12345678901234567890", "1"]),
        (["9007199254740993", "-1"], {}, [9007199254740993, -1]),
        (["9007199254740993", "0.5"], {}, ["9007199254740993", "0.5"]),
        (["+4712345678", "1"], {}, ["+4712345678", "1"]),
        (["0x1F", "1"], {}, ["0x1F", "1"]),
        (["1e3", "-.5", "-inf"], {}, [1000.0, -0.5, float("-inf")]),
        (["TRUE", "false", "NA"], {}, [True, False, None]),
        (["T", "F"], {}, ["T", "F"]),
        (["NO", "NA", ""], {}, ["NO", "NA", None]),
        (["NO", "NA"], {}, ["NO", "NA"]),
        (["Europe", "Asia", "NA"], {}, ["Europe", "Asia", "NA"]),
        (["male", "NA"], {}, ["male", None]),
        (["a\n  \n,\nb"], {}, ["a\n  \n,\nb"]),
        (["None", "Some"], {}, ["None", "Some"]),
        (["NA", ""], {}, [None, None]),
        (["2026-04-03"], {}, [dt.date(2026, 4, 3)]),
        (["2026-02-30"], {}, ["2026-02-30"]),
        (["3/4/2026", "13/04/2026"], {}, [dt.date(2026, 4, 3), dt.date(2026, 4, 13)]),
        (["4/3/2026", "4/13/2026"], {}, [dt.date(2026, 4, 3), dt.date(2026, 4, 13)]),
        (["NO", "NO"], {}, ["NO", "NO"]),
        (["2026-04-03T01:00+01:00"], {}, [dt.datetime(2026, 4, 3, tzinfo=dt.UTC)]),
        (["03/04/2026"], {"dateformat": "%m/%d/%Y"}, [dt.date(2026, 3, 4)]),
        (["03/04/26 10:00"], {"timestampformat": "%d/%m/%y %H:%M"}, [dt.datetime(2026, 4, 3, 10)]),
        (["1,5", "2"], {"decimal_separator": ","}, [1.5, 2.0]),
        (["1.234,5", "2"], {"thousands": ".", "decimal_separator": ","}, [1234.5, 2.0]),
        (["1,234", "2"], {"thousands": ","}, [1234, 2]),
        (["1,5"], {"types": {"x": "string"}}, ["1,5"]),
        (["007", "NA"], {"types": {"x": "int8"}}, [7, None]),
        (["0.10"], {"types": {"x": "decimal(20,2)"}}, [Decimal("0.10")]),
        (["-999", "1"], {"nullstr": -999}, [None, 1]),
    ],
)
def test_values(load, cells, options, values):
    table = load("id,x\n" + "".join(f'1,"{cell}"\n' for cell in cells), **options)
    assert list(map(repr, table["x"].to_pylist())) == list(map(repr, pa.array(values).to_pylist()))


@pytest.mark.parametrize(
    ("content", "message", "options", "first"),
    [
        (
            "a;b\n1,5;2,5\n3,5;4\n",
            "'a' has '1,5'.*decimal_separator",
            {"decimal_separator": ","},
            1.5,
        ),
        (
            "Title\na;b\n1,5;2,5\n3,5;4,5\n",
            "decimal_separator",
            {"delimiter": ";", "decimal_separator": ","},
            1.5,
        ),
        ("a;b\n1.234;x\n12;y\n", "thousands", {"thousands": ".", "decimal_separator": ","}, 1234),
        ("a,b\n03/04/2026,1\n", "dateformat", {"dateformat": "%d/%m/%Y"}, dt.date(2026, 4, 3)),
        ("a,b\nÅs,1\n".encode("cp1252"), "encoding: cp1252", {"encoding": "cp1252"}, "Ås"),
        ("a,b\nx,1\n".encode("utf-16-le"), "zero bytes.*encoding", {"encoding": "utf-16-le"}, "x"),
        (
            "a,b,c\n1,2,3\n4,5,6\nEnd\n",
            "line 4 has 1 cell.*null_padding",
            {"null_padding": True},
            "1",
        ),
        ("a,b\nNA,NA\nNO,1\n", "'a' has NA", {"types": {"a": "string"}}, "NA"),
        ("a,b\nNA,NA\nUS,2\n", "'a' has NA.*nullstr", {"nullstr": "NA"}, None),
        ("Who,,Size\na,b,c\nx,y,1\n", "line 1 .*skip", {"skip": 1}, "x"),
        ("a\n1\n2\n3\n#DIV/0!\n", "1 cell such as '#DIV/0!'", {"nullstr": "#DIV/0!"}, 1),
        ("a\nkg\n1\n2.5\n3\n", "1 cell such as 'kg'", {"types": {"a": "string"}}, "kg"),
        ("sep=;\na;b\n1;2\n", "skip", {"skip": 1}, 1),
        ("a,b\nx,1\n".encode("utf-16"), "encoding.*utf-16", {"encoding": "utf-16"}, "x"),
        ("1,x\n2,y\n", "header: false", {"header": False}, 1),
        ("a,2020\nx,1\n", "header: true", {"header": True}, "x"),
        ('a,b\n"x\\"y",1\n', "line 2 .*escape", {"escape": "\\"}, 'x"y'),
    ],
)
def test_a_refusal_names_the_option_that_settles_it(load, content, message, options, first):
    with pytest.raises(dprep.Error, match=rf"data\.csv: .*{message}"):
        load(content)
    assert load(content, **options)[0][0].as_py() == first


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b,c\n1,x,3\n2,y,3\n3,z,4,5\n", "line 4 has 4 cells"),
        ("a,b\n1,x,3\n2,y,3\n", "line 2 has 3 cells"),
        ('a,b\n1,"x\n2,y\n3,z\n', "quote that is left open"),
        ("a,b,a\n1,2,3\n", "two columns named 'a'"),
        ("a,b\nx,y\nz,w,q\nr,s,t\n", "line 3 has 3 cells"),
        ("a,b\n1,1\n2,2\n3,3\nTotal,6\n", "such as 'Total'"),
        ("a,b\n1,1\na,b\n2,2\n3,3\n", "such as 'a'"),
        ("a,b\n03/04/26 10:00,1\n", "no certain order"),
        pytest.param("a,b\n" + "1,2\n" * 9000 + "1,2,3\n1,2\n", "line 9,002 ", id="late"),
        ("a,b\n1,2\n  \n3,4\n", "line 3 has 1 cell"),
        ("Title\na,b\n1,2\nEnd\n", "line 2 has 2 cells"),
        ("", "empty"),
    ],
)
def test_nothing_is_passed_over(load, content, message):
    with pytest.raises(dprep.Error, match=message):
        load(content)


def test_na_in_text_is_missing_where_numbers_have_it_too(load):
    assert load("sex,x\nmale,NA\nNA,1\n").to_pydict() == {"sex": ["male", None], "x": [None, 1]}


def test_one_column_keeps_its_gaps(load):
    assert load("full name\nA B\n\nC D\n").to_pydict() == {"full name": ["A B", None, "C D"]}


def test_the_last_row_has_a_say_in_the_types(load):
    rows = "".join(f"{i},{i},9007199254740993\n" for i in range(30_000))
    with within(Budget(block_bytes=2**18)):
        table = load(f"a,b,c\n{rows}0.5,x,0.5\n")
    assert table["a"].to_pylist() == [*range(30_000), 0.5]
    assert table.schema.types == [pa.float64(), pa.string(), pa.string()]


def test_files_are_typed_together_and_may_drift(tmp_path):
    for folder, text in {"k=01": "zip,x\n1234,1\n", "k=02": "y;zip\nq;0123\n", "k=03": ""}.items():
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "part.csv.gz").write_bytes(gzip.compress(text.encode()))
    pq.write_table(pa.table({"x": [0.5]}), tmp_path / "k=03/more.parquet")
    assert opened(tmp_path).to_pydict() == {
        "zip": ["1234", "0123", None],
        "x": [1.0, None, 0.5],
        "y": [None, "q", None],
        "k": ["01", "02", "03"],
    }


def test_a_url_and_columns_that_are_left_out():
    fsspec.filesystem("memory").pipe("/csv/a.csv", b"a,when\n1,03/04/2026\n")
    assert opened("memory://csv", columns="a").to_pydict() == {"a": [1]}
    with pytest.raises(dprep.Error, match="Did you mean 'when'"):
        opened("memory://csv/*.csv", columns="wen")


def test_a_web_server_that_gives_no_ranges(tmp_path):
    (tmp_path / "a.csv").write_text("a,b\n" + f"1,{'x' * 999}\n" * 12_000)
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            assert opened(f"http://127.0.0.1:{server.server_port}/a.csv?k=v").shape == (12_000, 2)
        finally:
            server.shutdown()


def test_a_job_gives_what_it_gives_from_parquet(jobs, tmp_path):
    table = pq.read_table(WEATHER).drop_columns("time_hour")[:3000]
    pyarrow.csv.write_csv(table, tmp_path / "weather.csv")
    steps = [{"impute_median": {"by": "origin"}}, "scale_zscore"]
    dprep.run({"input": tmp_path / "weather.csv", "steps": steps, "output": tmp_path / "out"})
    assert_same(read(tmp_path / "out"), jobs.run(table, steps).output, types=False)
    assert not list(tmp_path.glob(".dprep*"))


def test_new_data_takes_the_fitted_types(tmp_path):
    pipeline = dprep.Pipeline([dprep.ScaleCenter(columns=["temp"])])
    pipeline.fit(readings().select(["sensor", "temp"]))
    (tmp_path / "new.csv").write_text("sensor,temp\n1.50,1\n2,\n")
    assert pipeline.transform(tmp_path / "new.csv").compute()["sensor"].tolist() == ["1.50", "2"]
