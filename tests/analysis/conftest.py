import shutil

import pytest

BROWSERS = ("chromium", "chromium-browser", "google-chrome")


@pytest.fixture(scope="module")
def browser():
    if not (program := next(filter(None, map(shutil.which, BROWSERS)), None)):
        pytest.skip("needs Chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page from a file. No script may fail, and nothing but files may be asked for."""
    context, problems = browser.new_context(offline=True), []
    context.set_default_timeout(20_000)
    context.on("weberror", lambda error: problems.append(error.error))
    context.on("console", lambda said: said.type == "error" and problems.append(said.text))
    context.on("request", lambda e: e.url.startswith("file:") or problems.append(e.url))

    def opened(html, ready, width=1280):
        (file := tmp_path / "page.html").write_text(html)
        page = context.new_page()
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(file.as_uri())
        page.wait_for_selector(ready, state="attached")
        return page

    yield opened
    context.close()
    assert problems == []
