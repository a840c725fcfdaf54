"""The HTML report in a real browser."""

import shutil

import pytest

from analysis.reports import render
from analysis.reports.summary import Summary
from analysis.runs.cases import Case, Input
from analysis.runs.records import Failure
from tests.analysis.made_up import case, made_up_run

BROWSER = next(
    filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
)
pytestmark = [pytest.mark.heavy, pytest.mark.skipif(not BROWSER, reason="needs Chromium on PATH")]
HOSTILE = "</script><img src=x onerror='window.pwned=1'><a href='x'>"


def test_the_page_works_offline_and_keeps_text_as_text(tmp_path):
    from playwright.sync_api import sync_playwright

    hostile = [
        Case(HOSTILE, HOSTILE, (Input("x", "int8", (n,), (1,)),), {"a": HOSTILE}) for n in (1, 2)
    ]
    ratios = [(case(n), 1.0) for n in range(300)] + [
        (case(n, dtype="int8"), 2 + n / 50) for n in range(50)
    ]
    run = made_up_run(
        tmp_path / "run",
        [*ratios, *((each, 0.5) for each in hostile)],
        [Failure(hostile[0].id, "ref", HOSTILE)],
    )
    file = tmp_path / "report.html"
    file.write_text(render(Summary(run), "html"))
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=BROWSER).new_page()
        problems = []
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda request: request.url == file.as_uri() or problems.append(request))
        page.goto(file.as_uri())
        assert HOSTILE in page.inner_text("#findings")
        assert page.locator("#scatter .point").count() == 1

        page.click("[data-finding='2']")
        assert page.input_value("#colour") == "dtype"
        assert page.locator("#scatter .point").count() == 350
        assert page.locator("#histogram .bars").count() > 0
        assert page.inner_text("#count") == "50 of 352 cases"
        page.fill("#filter", "same float32")
        page.click("#cases th:text('numel')")
        assert page.inner_text("#cases tbody tr:first-child td:nth-child(5)") == "300"
        assert "2.0" in page.inner_text("#builds .differs")
        assert (problems, page.evaluate("window.pwned"), page.locator("img, a").count()) == (
            [],
            None,
            0,
        )
