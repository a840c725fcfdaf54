"""The HTML report in a real browser."""

from dataclasses import replace

import pytest

from runner.analysis.findings.summary import Summary
from runner.analysis.reports import render
from runner.analysis.runs.cases import Case
from runner.analysis.runs.inputs import Input
from runner.analysis.runs.manifest import Host
from runner.analysis.runs.records import Failure, OutputCheck, Reproducer
from tests.analysis.made_up import case, made_up_run, side
from tests.analysis.on_pages import HOSTILE, labels, points, ran_markup, scrolls_sideways

pytestmark = pytest.mark.heavy
SCRIPT = f'import numpy as np\n\nprint("{HOSTILE} & more")  # {"long " * 40}\n'
FLAGS = "-O2 -Wall -fno-math-errno " + "-DLONG" * 30


def strided(number):
    return Case("sum", "np.sum(x)", (Input("x", "uint8", (number + 2,), (2,), "sorted"),))


@pytest.fixture(scope="module")
def html(tmp_path_factory):
    """int8 sorts are twice as slow, and uint8 sums are not contiguous."""
    slow = [case(3**n, dtype="int8") for n in range(12)]
    same = [case(3**n) for n in range(12)] + [strided(n) for n in range(6)]
    builds = {
        "ref": side(config={"flags": FLAGS, "compiler": "gcc"}),
        "new": side("2.0", config={"flags": FLAGS.replace("-O2", "-O0"), "compiler": "gcc"}),
    }
    run = made_up_run(
        tmp_path_factory.mktemp("page") / "run",
        [*((each, 2.0) for each in slow), *((each, 1.0) for each in same)],
        [Reproducer(each.id, "sort-1.py", SCRIPT, (1e-6, 2e-6)) for each in slow],
        builds,
    )
    return render(Summary(run), "html")


@pytest.fixture
def show(visit):
    def shown(run, **options):
        html = run if isinstance(run, str) else render(Summary(run), "html")
        return visit(html, "#count:not(:empty)", **options)

    return shown


def column(page, name):
    number = page.locator("#cases th").all_text_contents().index(name) + 1
    return page.locator(f"#cases td:nth-child({number})").all_text_contents()


def test_the_title_names_the_call_and_the_versions(show, tmp_path):
    page = show(made_up_run(tmp_path / "run", [(case(n), 2.0) for n in range(3)]))
    assert page.title() == "np.sort(x), numpy 1.0 -> 2.0, 2026-01-01 00:00:00"
    assert page.inner_text("h1").startswith("numpy 1.0 -> 2.0: np.sort(x) is 2.0")
    assert page.inner_text("#findings h3 code") == "np.sort(x)"


def test_a_page_holds_no_large_script(html):
    assert len(html) < 60_000


def test_the_reproducer_can_be_read_copied_and_saved(show, html):
    page = show(html)
    page.click("summary:has-text('repro/sort-1.py')")
    assert page.inner_text("pre") == SCRIPT
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.click("text=Copy")
    page.wait_for_selector("text=Copied")
    assert page.evaluate("navigator.clipboard.readText()") == SCRIPT
    with page.expect_download() as saved:
        page.click("button:text('Save')")
    assert (saved.value.suggested_filename, saved.value.path().read_text()) == ("sort-1.py", SCRIPT)


def test_with_no_clipboard_the_reproducer_is_selected(show, html):
    page = show(html)
    page.evaluate("delete Navigator.prototype.clipboard")
    page.click("summary:has-text('repro/sort-1.py')")
    page.click("text=Copy")
    assert page.evaluate("getSelection().toString()").strip() == SCRIPT.strip()


def test_a_finding_selects_its_cases_in_the_chart_and_the_table(show, html):
    page = show(html)
    assert len(points(page)) == 30
    page.click("[data-finding='1']")
    assert (len(points(page)), len(points(page, "context"))) == (12, 12)
    assert column(page, "verdict") == ["slower"] * 12
    assert page.inner_text("#legend").split("\n") == ["int8 (12)", "not selected (12)"]
    page.click("#clear")
    assert (len(points(page)), page.inner_text("#count")) == (30, "30 of 30 cases")


def test_a_point_leads_to_its_row(show, html):
    page = show(html)
    x, y = max(points(page), key=lambda each: (each[0], each[1]))
    page.click("#chart", position={"x": x, "y": y})
    picked = page.inner_text("#cases .picked")
    assert f"{3**11 + 1:,}" in picked and "same" in picked.lower()
    assert page.inner_text("#cases .picked a") in page.inner_text("#readout")
    assert column(page, "id")[0] not in picked or page.is_visible("#earlier")


def test_the_filter_knows_the_words_of_findings_and_moves_the_chart(show, html):
    page = show(html)
    expected = {"random": 24, "contiguous": 24, "not contiguous": 6, "int8": 12, "sorted": 6}
    expected |= {"same, float32": 12, "np.sum(": 6, "[::2]": 6, "*": 0}
    for words, count in expected.items():
        page.fill("#filter", words)
        found = words, page.inner_text("#count").partition(":")[0], len(points(page))
        assert found == (words, f"{count} of 30 cases", count)


def test_the_keyboard_sorts_the_table_and_walks_the_chart(show, html):
    page = show(html)
    page.press("#cases th :text('elements')", "Enter")
    assert column(page, "elements")[0] == f"{3**11 + 1:,}"
    page.keyboard.press("Space")
    assert column(page, "elements")[0] == "2"
    page.press("#chart", "ArrowLeft")
    assert str(3**11 + 1) in page.inner_text("#readout").replace(",", "")


def test_a_phone_needs_no_sideways_scrolling_and_the_legend_hides_no_point(show, html):
    page = show(html, width=390)
    assert not scrolls_sideways(page)
    chart, legend = (page.locator(each).bounding_box() for each in ("#chart", "#legend"))
    assert legend["y"] >= chart["y"] + chart["height"]
    assert all(0 < x < chart["width"] and 0 < y < chart["height"] for x, y in points(page))


@pytest.mark.parametrize("width", [390, 1280])
@pytest.mark.parametrize(
    ("sizes", "ratios"),
    [((999, 999), (1, 1)), ((300, 700), (1, 1.3)), ((0, 10**7), (0.02, 400)), ((5, 900), (1, 3))],
)
def test_both_axes_have_several_labels(show, tmp_path, width, sizes, ratios):
    run = made_up_run(tmp_path / "run", list(zip(map(case, sizes), ratios, strict=True)))
    page = show(run, width=width)
    assert 3 <= len(labels(page, "x")) <= width / 50
    assert 4 <= len(labels(page, "y")) <= 13
    assert "same" in labels(page, "y")


def test_the_build_flags_that_differ_are_marked(show, html):
    page = show(html)
    assert page.locator("#builds tr:has-text('flags') mark").all_inner_texts() == ["-O2", "-O0"]
    assert not page.is_visible("#builds tr:has-text('gcc')")


def test_many_operators_have_an_overview_that_leads_to_their_cases(show, tmp_path):
    dtypes = ("float16", "bfloat16", "int8")
    ratios = [
        (case(n, f"op{op}", dtype), 3.0 if (op % 10, dtype) == (7, "float16") else 1.0)
        for op in range(80)
        for dtype in dtypes
        for n in range(3)
    ]
    page = show(made_up_run(tmp_path / "run", ratios), width=390)
    assert page.locator("#findings article:visible").count() == 5
    assert page.locator("#overview tbody tr").count() == 15
    assert page.locator("#overview td .slower").all_inner_texts()[7].endswith("x slower")
    page.click("#all-operators")
    assert page.locator("#overview tbody tr").count() == 80
    assert not scrolls_sideways(page)
    page.fill("#find", "op57")
    page.click("#overview .slower")
    assert (column(page, "verdict"), len(points(page))) == (["slower"] * 3, 3)
    assert all("np.op57(x)" in each for each in column(page, "call"))
    page.click("#overview th a")
    assert page.inner_text("#count") == "9 of 720 cases"


def test_failures_and_mismatches_lead_to_their_reasons_and_text_stays_text(show, tmp_path):
    x = [(Input("x", "int8", (n,), (1,)),) for n in (1, 2)]
    broken, wrong = (Case(HOSTILE, HOSTILE, each, {"a": HOSTILE}) for each in x)
    run = made_up_run(
        tmp_path / "run",
        [(broken, 1.0), (wrong, 1.0), (case(1), 1.0)],
        [Failure(broken.id, "new", f"crashed {HOSTILE}")],
    )
    first, *rest = run.measurements[wrong.id]
    run.measurements[wrong.id] = [
        replace(first, outputs=OutputCheck("3 of 4 values differ")),
        *rest,
    ]
    page = show(run)
    assert HOSTILE in page.inner_text("#findings")
    for kind, reason in (("failed", f"on new: crashed {HOSTILE}"), ("mismatch", "3 of 4 values")):
        page.click(f".card.{kind} [data-finding]")
        assert column(page, "verdict") == [kind]
        assert reason in column(page, "call")[0]
    assert page.locator(".points").evaluate("each => getComputedStyle(each).stroke") != "none"
    assert not ran_markup(page)


def test_a_gpu_has_its_own_rows_and_the_change_of_its_kernels(show, tmp_path):
    on_gpu = case(5, device="cuda")
    host = Host("host", "Linux", "a CPU", ("a GPU",))
    run = made_up_run(tmp_path / "run", [(on_gpu, 2.0), (case(5), 1.0)], about={"host": host})
    run.measurements[on_gpu.id] = [
        replace(e, ref=replace(e.ref, device=(1e-6,)), new=replace(e.new, device=(4e-6,)))
        for e in run.measurements[on_gpu.id]
    ]
    page = show(run)
    assert "on cuda" in page.inner_text("#findings h3")
    assert page.locator("#overview tbody th").all_inner_texts() == ["sort on cuda", "sort"]
    assert column(page, "kernels") == ["4.0x slower", ""]


def test_a_partial_run_says_so_first_and_leads_to_its_suspects(show, tmp_path):
    run = made_up_run(tmp_path / "run", [(case(1), 5.0), (case(2), 1.0), (case(3), 1.0)])
    run.end = None
    for id, kept in zip(run.measurements, (1, 1, 0), strict=True):
        del run.measurements[id][kept:]
    page = show(run)
    assert "partial" in page.inner_text("header")
    page.click("[data-suspect]")
    assert column(page, "id") == [case(1).id]


def test_a_run_that_measured_nothing_has_no_chart(show, tmp_path):
    run = made_up_run(tmp_path / "run", [(case(1), 1.0)], [Failure(case(1).id, "both", "no")])
    assert not show(run).is_visible("#chart")


def test_cases_with_no_input_are_charted_by_their_time(show, tmp_path):
    run = made_up_run(tmp_path / "run", [(Case("step", "step()", ()), 1.5)])
    page = show(run)
    assert (page.input_value("#across"), len(points(page))) == ("time on ref", 1)
    assert "elements" not in page.inner_text("#cases")
