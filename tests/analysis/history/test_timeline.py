"""What a history says came and went, on its page too, and what old nights keep."""

import shutil
from functools import partial

import pytest

from runner.analysis.errors import UserError
from runner.analysis.findings.summary import Summary
from runner.analysis.history.nights import Completion, Memory, Night, nights_of, write_night
from runner.analysis.history.reports import render
from runner.analysis.history.thinning import thin
from runner.analysis.history.timeline import History
from runner.analysis.history.tracker import Tracker
from runner.analysis.runs.run_folder import read_run
from tests.analysis.history.test_history import build
from tests.analysis.made_up import case, made_up_run
from tests.analysis.on_pages import HOSTILE, labels, points, ran_markup, scrolls_sideways
from tests.support import ROOT

DAYS = range(1, 17)


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    """sort is 1.3 times slower on days 5 to 8, and its fresh case more so. The other operator is
    twice as slow from day 13."""

    def remeasure(tonight, cases, earlier_build):
        """The fresh case was as slow in the build that alerted."""
        unchanged = [(wanted, 1) for wanted in cases]
        if earlier_build:
            tonight = Summary(made_up_run(tmp_path_factory.mktemp("again") / "run", unchanged))
        return {result.case.id: result for result in tonight.results}

    history, memory = tmp_path_factory.mktemp("nights"), Memory()
    for day in DAYS:
        folder, started = history / f"{day:02} #-nightly", f"2026-01-{day:02}T03:00:00+00:00"
        ratios = [(case(n), 1.3 if 5 <= day <= 8 else 1) for n in range(4)]
        ratios += [(case(100 + day), 2.0 if day == 6 else 1)]
        ratios += [(case(n, HOSTILE), 2 if day >= 13 else 1) for n in range(4)]
        about = {"started": started, "ref": build("first"), "new": build(f"b{day}")}
        summary = Summary(made_up_run(folder, ratios, about=about))
        memory = Tracker(memory, summary, partial(remeasure, summary)).memory()
        night = Night("nightly", "host", started, "", Completion.COMPLETE, memory=memory)
        write_night(folder, night)
        (folder / "report.html").write_text(f"night {day}")
    return history


@pytest.fixture
def show(visit, stored, tmp_path):
    def shown(**options):
        page = visit(render(History.read(stored), "html", tmp_path), ".chart", **options)
        page.locator(".chart").first.scroll_into_view_if_needed()
        page.locator(".chart svg").nth(1).wait_for()
        return page

    return shown


def test_the_text_says_what_came_went_and_is_open(stored):
    text = " ".join(render(History.read(stored), "text", stored).split())
    assert text.startswith("nightly: 1 regression open, 1 fixed, 1 operator slower than at first")
    assert "2026-01-05 NEW sort on cpu is 1.30x slower on 4 cases" in text
    assert "2026-01-09 FIXED sort on cpu has recovered on 4 cases" in text
    assert "in one step, which undoes the step of 2026-01-05" in text


@pytest.mark.heavy
def test_the_page_says_what_came_went_and_is_open(show):
    page = show()
    [still_open] = page.locator("#open .event").all_inner_texts()
    assert f"{HOSTILE} on cpu is 2.00x slower on 4 cases, since 2026-01-13" in still_open
    kinds = page.locator("#events .kind").all_text_contents()
    assert kinds == ["new", "slower", "fixed", "faster", "new", "slower"]
    assert page.locator(".chart .rule").count() == len(kinds)
    assert not ran_markup(page)


@pytest.mark.heavy
def test_the_nights_are_listed_and_the_keyboard_opens_one(show):
    page = show()
    page.press("#all-nights", "Enter")
    assert page.locator("#nights tbody tr:visible").count() == len(DAYS)
    assert "1 fixed" in page.inner_text("#nights tr:has-text('2026-01-09')")
    page.keyboard.press("Enter")
    page.wait_for_url("**/report.html")
    assert page.inner_text("body") == "night 2"


@pytest.mark.heavy
def test_a_point_gives_its_own_figure_and_the_reports_and_opens_the_night(show):
    page = show()
    chart = page.locator(".chart").last
    x, y = points(page)[len(DAYS) + 5]
    chart.hover(position={"x": x, "y": y})
    said = page.locator(".readout").last.inner_text()
    assert "2026-01-06: 1.30x slower on the repeated cases" in said
    assert "Its report: 1.42x slower over all cases" in said
    chart.press("ArrowRight")
    chart.press("Enter")
    page.wait_for_url("**/report.html")
    assert page.inner_text("body") == "night 7"
    page = show()
    page.locator(".chart").last.click(position={"x": x, "y": y})
    page.wait_for_url("**/06*/report.html")


@pytest.mark.heavy
def test_the_page_fits_a_phone(show):
    page = show(width=390)
    assert not scrolls_sideways(page)
    assert min(len(labels(page, "x")), len(labels(page, "y"))) >= 3


@pytest.mark.heavy
def test_stored_nights_of_one_morning_stand_apart_under_their_statement(visit, tmp_path):
    stored = ROOT / "tests" / "fixtures" / "release-8ae85ff" / "history"
    history = History.read(shutil.copytree(stored, tmp_path / "history"))
    page = visit(render(history, "html", tmp_path), ".chart svg")
    assert "sum(range(WORK)) * 0" in page.inner_text("#trends h3")
    left, middle, right = sorted(x for x, _ in points(page))
    assert min(middle - left, right - middle) > 10
    assert "10:22" in labels(page, "x")


def test_old_nights_lose_only_their_timings(stored, tmp_path):
    history, warnings = shutil.copytree(stored, tmp_path / "history"), []
    before = render(History.read(history), "json", history)
    (history / "03 #-nightly" / "summary.json").unlink()
    thin(list(nights_of(history, "nightly", "host", warnings.append)), 2, warnings.append)
    whole = sorted(each.parent.name[:2] for each in history.glob("*/measurements.pkl"))
    assert (whole, warnings) == (["13", "15", "16"], [])
    assert render(History.read(history), "json", history) == before
    assert case(0).id in (history / "05 #-nightly" / "report.html").read_text()
    with pytest.raises(UserError, match="keep_timings"):
        read_run(history / "05 #-nightly")


def test_a_damaged_night_is_named_and_left_as_it_is(stored, tmp_path):
    history, warnings = shutil.copytree(stored, tmp_path / "history"), []
    (records := history / "01 #-nightly" / "measurements.pkl").write_bytes(b"damaged")
    thin(list(nights_of(history, "nightly", "host", warnings.append)), 15, warnings.append)
    assert records.exists()
    assert ["01 #-nightly" in each for each in warnings] == [True]


def test_a_history_names_a_night_whose_outcome_is_damaged(stored, tmp_path):
    History.read(history := shutil.copytree(stored, tmp_path / "history"))
    (history / "01 #-nightly" / "night.json").write_text("{")
    [warning] = History.read(history).passed_over
    assert "01 #-nightly/night.json is damaged" in warning
