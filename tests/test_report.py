"""A profile's pictures against NumPy and pandas, and the reports in a real browser."""

import json
import shutil

import numpy as np
import pyarrow as pa
import pytest
from playwright.sync_api import sync_playwright
from support import WEATHER

import dprep
from dprep.cli import main
from dprep.fitted import Fitted
from dprep.learnt import Learnt
from dprep.report import run_fragment, steps_fragment
from dprep.report.findings import findings_of

PICTURES = {"profile": {"pictures": True}}
MARKUP = "<img src=x onerror=\"document.title='ran'\">{{ 7 * 7 }}&amp;'; skewed</style>"
OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("there is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def visit(browser):
    """Opens a file, which must fit a phone, ask for nothing else, and log nothing."""
    page, heard = browser.new_page(viewport={"width": 360, "height": 800}), []
    page.on("request", lambda request: heard.append(request.url))
    page.on("console", lambda message: heard.append(message.text))
    page.on("pageerror", lambda error: heard.append(error.message))

    def opened(file):
        page.goto(file.as_uri())
        heard.remove(file.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        return page

    yield opened
    page.close()
    assert heard == []


def texts(page, selector):
    return [" ".join(text.split()) for text in page.locator(selector).all_text_contents()]


def pictures(jobs, table):
    rows = jobs.output(table, [PICTURES], "profile").to_pylist()
    return {row["column"]: row for row in rows}


def test_pictures_match_numpy_and_pandas(jobs, table):
    got, frame = pictures(jobs, table), table.to_pandas()
    numbers = frame.select_dtypes("number")
    for name, column in numbers.items():
        bins = np.searchsorted(got[name]["edges"], column.dropna().astype(float))
        assert got[name]["counts"] == np.bincount(bins, minlength=len(got[name]["counts"])).tolist()
        low, high = column.quantile([0.25, 0.75])
        far = (column < low - 3 * (high - low)).sum(), (column > high + 3 * (high - low)).sum()
        assert (got[name]["counts"][0], got[name]["counts"][-1]) == far
        np.testing.assert_allclose(got[name]["correlations"], numbers.corr()[name], atol=1e-9)
    assert got["wind"]["counts"][-1] > 0
    assert got["id"]["counts"] == got["time"]["counts"] == [0, *[10] * 24, 0]
    assert got["visits"]["counts"][1:-1] == np.bincount(table["visits"].drop_null()).tolist()
    levels = dict(zip(got["city"]["top_values"], got["city"]["top_counts"], strict=True))
    assert list(levels.items()) == list(frame["city"].value_counts().items())
    bands = np.split(frame["city"].isna().to_numpy(), np.arange(1, 100) * len(frame) // 100)
    np.testing.assert_allclose(got["city"]["gaps"], [band.mean() for band in bands])


def test_redundancy_needs_rows_and_top_values_need_repeats(jobs):
    x = np.random.default_rng(0).normal(size=40)
    data = {
        "it's; skewed": x,
        "twin": 1 - 2 * x,
        "sparse": np.r_[x[:3], [np.nan] * 37],
        "mail": ["none", "none", *(f"{n}@example.org" for n in range(38))],
    }
    got = pictures(jobs, data)
    assert findings_of(got["twin"]) == [("redundant", 'correlation -1.00 with "it\'s; skewed"')]
    assert "redundant" not in got["sparse"]["findings"]
    assert got["mail"]["top_values"] == ["none"]


def test_the_weather_profile(visit, tmp_path):
    main(["profile", str(WEATHER), "--html", str(tmp_path / "w.html"), "--quiet"])
    page = visit(tmp_path / "w.html")
    assert texts(page, "h2") == ["Findings", "Columns", "Where values are missing", "Correlations"]
    assert texts(page, "article[data-kind=missing] li")[0] == "wind_gust 79.6%"
    assert texts(page, "article[data-kind=outliers] li")[0] == "wind_speed as far as 1048.36"
    assert texts(page, ".levels li") == ["JFK 8,706", "LGA 8,706", "EWR 8,703"]
    assert texts(page, "[data-search^=month] title")[1] == "2: 2,010 rows"
    assert texts(page, "[title='temp and dewp']") == ["0.89"]
    page.get_by_role("searchbox").fill("WIND outliers")
    assert texts(page, ".cards article:visible h3 span") == ["wind_speed", "wind_gust"]
    page.get_by_role("link", name="year").click()
    assert texts(page, "article:target:visible h3 span") == ["year"]
    for scheme, colour in {"light": "rgb(245, 246, 249)", "dark": "rgb(18, 21, 28)"}.items():
        page.emulate_media(color_scheme=scheme)
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") == colour


def test_a_run_is_reported_from_what_it_computed(jobs, table, visit):
    steps = [
        "profile",
        {"impute_em": {"columns": ["temp", "wind"]}},
        {"check": {"rules": {"calm": "wind < 200"}, "action": "drop"}},
        {"histogram": {"columns": "visits", "bins": 2}},
        "correlation",
        {"em": {"columns": ["temp", "humid"]}},
        {"neighbors": {"columns": ["temp", "wind"], "k": 1}},
    ]
    run, bare = jobs.run(table, steps), jobs.run(table, steps, report=False)
    assert not (bare.results / "report.html").exists()
    assert len(run.record["passes"]) == len(bare.record["passes"])
    page = visit(run.results / "report.html")
    profile, em, check, histogram, correlation, normal, neighbors = page.locator(".step").all()
    assert texts(page, "h2")[1] == "Findings"
    assert page.locator(".box").count() == 5
    assert "profile.parquet" in profile.inner_text()
    assert f"changed {table['temp'].null_count + table['wind'].null_count} cells" in em.inner_text()
    saved = json.loads((run.results / "pipeline.json").read_text())["steps"][1]["learnt"]
    assert texts(em, "td")[:2] == ["temp", f"{saved['mean']['values'][0]:.6g}"]
    assert em.locator("polyline").get_attribute("points").count(",") == len(saved["changes"])
    assert "turned 240 rows into 239" in check.inner_text()
    assert texts(check, "td") == [], "rejected rows stay out of a page that gets passed on"
    counts = [int(text.split()[-2]) for text in texts(histogram, "title")]
    assert counts == run.result("histogram")["count"].to_pylist()
    assert texts(correlation, "td.up")[0] == "1.00"
    assert normal.locator("polyline").count() == 1
    assert "The start of 239 rows and 4 columns" in neighbors.inner_text()
    assert page.locator(".panel.rows rect").count() == len(run.record["passes"])


def test_names_and_values_stay_text(jobs, visit):
    x = np.r_[np.arange(29.0), np.nan]
    data = pa.table({MARKUP: x, "twin": x, "text": [MARKUP, MARKUP.upper(), "\x1b[2J"] * 10})
    run = jobs.run(data, [PICTURES, {"impute_mean": {"columns": [MARKUP], "by": "text"}}])
    page = visit(run.results / "report.html")
    assert texts(page, ".cards h3 span")[0] == MARKUP
    assert MARKUP in texts(page, ".levels span")
    assert MARKUP in texts(page, ".step td")
    assert (page.locator("img").count(), page.title()) == (0, "out · dprep")
    policy = page.locator("meta[http-equiv]").get_attribute("content")
    assert policy.startswith("default-src 'none'")
    assert "unsafe" not in policy
    for fragment in steps_fragment(Fitted.load(run.results).steps), run_fragment(run.record):
        assert "&lt;img" in fragment
        assert "<img" not in fragment


def test_no_credential_is_shown():
    step = dprep.Distances(reference="s3://me:secret@bucket/t.parquet?signature=secret")
    fragment = steps_fragment([(step, (), None)])
    assert "s3://bucket/t.parquet" in fragment
    assert "secret" not in fragment


def test_a_step_of_ones_own_need_not_show_what_it_learnt():
    assert "scale_zscore" in steps_fragment([(dprep.ScaleZScore(), ("x",), Learnt())])


def test_500_columns(jobs, visit):
    values = np.random.default_rng(0).normal(size=(500, 60))
    values[499], values[:, 0] = values[7], np.nan
    jobs.run(
        {f"x{j}": x for j, x in enumerate(values)},
        [PICTURES],
        output=None,
        results=jobs.root / "wide",
    )
    assert (jobs.root / "wide/report.html").stat().st_size < 2e6
    page = visit(jobs.root / "wide/report.html")
    assert page.locator(".cards article").count() == 500
    assert page.locator("article[data-kind=missing] li:visible").count() == 4
    assert {"x7", "x499"} < set(names := texts(page, ".heat th[scope=row]"))
    assert len(names) == 30
    page.locator("input").fill("redundant")
    assert texts(page, ".cards article:not([hidden]) h3 span") == ["x499"]
    assert texts(page, "output") == ["1 of 500"]
    page.locator(".heading a").last.click()
    assert texts(page, ":target") == ["Correlations"]
