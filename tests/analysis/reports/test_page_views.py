"""Moving around the page of a sweep, in a real browser."""

import pytest

from runner.analysis.findings.summary import Summary
from runner.analysis.reports import render
from runner.analysis.runs.records import Coverage, End, LeftOut, Reproducer
from tests.analysis.made_up import case, in_python, made_up_run
from tests.analysis.on_pages import HOSTILE, ran_markup, scrolls_sideways

pytestmark = pytest.mark.heavy
SLOWER = {f"op{n}": 2 + n for n in range(14)}


@pytest.fixture(scope="module")
def html(tmp_path_factory):
    """Seven causes slow two operators each. One case of `clip` was never measured."""
    ratios = SLOWER | {f"same{n}": 1 for n in range(30)} | {"clip": 1}
    cases = [(case(size, op), ratio) for op, ratio in ratios.items() for size in (9000, 50_000)]
    extra = [Coverage(46, (LeftOut("busday", "it takes dates"),))]
    for place, (own, ratio) in enumerate(cases[: 2 * len(SLOWER)]):
        extra.append(in_python(f"shared{place // 4}{HOSTILE}")(own, ratio))
        extra.append(Reproducer(own.id, f"{own.op}-1.py", f"# of {own.op}\n", shows=True))
    run = made_up_run(tmp_path_factory.mktemp("page") / "run", cases, extra, threshold=0.2)
    run.add(case(7, "clip"))
    run.add(End(1.0, noise=("another process kept a core busy",)))
    return render(Summary(run), "html")


@pytest.fixture(params=[1280, 390])
def page(visit, html, request):
    return visit(html, "#count:not(:empty)", width=request.param)


def in_sight(page, selector):
    box = page.locator(selector).bounding_box()
    return bool(box) and -1 <= box["y"] < 900


def test_cause_operator_case_and_reproducer_lead_to_one_another_and_back(page):
    page.click("#cause-1 .aside >> nth=0")
    assert "op13: measured in 2 cases (2 slower)" in page.inner_text("#answer")
    page.click("#cases tbody a >> nth=1")
    case_address, id = page.url, page.inner_text("#cases .picked a")
    page.click("#case >> text=Reproducer")
    assert page.inner_text("details[id^=script][open] pre") == "# of op13\n"
    page.go_back()
    page.click("#case >> text=Cause 1")
    assert in_sight(page, "#cause-1")
    page.goto("about:blank")
    page.goto(case_address)
    page.wait_for_selector("#cases .picked")
    assert (page.inner_text("#cases .picked a"), page.input_value("#operator")) == (id, "op13")
    page.goto(case_address.partition("#")[0] + "#at=cause-7")
    page.wait_for_selector("#cause-7")
    assert in_sight(page, "#cause-7")
    assert not (scrolls_sideways(page) or ran_markup(page))


def test_back_undoes_a_selection_and_a_typed_word_is_one_step(page):
    page.select_option("#operator", "op3")
    page.type("#filter", "zzz")
    assert "none of op3 has all of these words" in page.inner_text("#count")
    page.go_back()
    assert (page.input_value("#filter"), page.inner_text("#count")) == ("", "2 of 91 cases")
    page.go_back()
    assert page.inner_text("#count") == "91 of 91 cases"


def test_any_name_gets_a_plain_answer(page):
    page.fill("#find", "np.busday")
    assert page.inner_text("#not-measured") == "busday was left out, as it takes dates."
    page.fill("#find", "nothing")
    assert "has no operator" in page.inner_text("#not-measured")
    page.fill("#find", "np.clip(x)")
    page.click("#overview tbody th a")
    assert "clip: measured in 2 cases, none slower" in page.inner_text("#answer")
    assert "it was not measured" in page.inner_text("#cases .undecided")


def test_the_flame_graph_shows_where_time_was_added(page):
    inner = page.locator("#flame-1 .flame button").nth(1)
    inner.hover()
    assert "calls 1 -> 1" in page.inner_text("#flame-1 p") and "shared6" in inner.inner_text()
    whole = page.locator("#flame-1 .flame").bounding_box()["width"]
    assert inner.bounding_box()["width"] == pytest.approx(whole * (1 - 0.5 / 15), abs=2)
    inner.click()
    assert inner.bounding_box()["width"] == pytest.approx(whole, abs=2)


def test_the_overview_is_one_tab_stop_and_keeps_its_headings(page):
    page.click("#all-operators")
    assert page.locator("#overview a[tabindex='0']").count() == 1
    page.press("#overview a[tabindex='0']", "ArrowDown")
    assert page.evaluate("document.activeElement.textContent") == "op12"
    page.locator(".tall").evaluate("each => each.scrollTop = 500")
    top, heading = (
        page.locator(each).first.bounding_box()["y"] for each in (".tall", "#overview th")
    )
    assert heading == pytest.approx(top, abs=2)
    assert "2026-01-01 00:00:00" in page.inner_text("#when") and "00:00:00" in page.title()
    assert "another process kept a core busy" in page.text_content("header")
