"""Cases with no arrays, which a source describes by features of its own."""

import csv
import io
import json
from dataclasses import replace

import pytest

from runner.analysis.findings.summary import Summary
from runner.analysis.findings.wording import case_text
from runner.analysis.reports import FORMATS, render
from runner.analysis.runs.cases import Case
from runner.analysis.runs.run_folder import read_run
from tests.analysis.made_up import made_up_run
from tests.analysis.on_pages import points

LENGTHS = [round(10 * 1.5**power) for power in range(20)]


def encoding(length, kind):
    features = {"length": length, "kind": kind}
    setup = f"text = make({length}, {kind!r})"
    return Case("encode", "text.encode()", (), setup=setup, own_features=features)


def summary_of(folder, ratio_of):
    ratios = [(encoding(n, kind), ratio_of(n, kind)) for n in LENGTHS for kind in ("ascii", "wide")]
    return Summary(read_run(made_up_run(folder / "run", ratios).folder))


@pytest.fixture
def summary(tmp_path):
    return summary_of(tmp_path, lambda length, kind: 3 if kind == "wide" and length > 250 else 1)


def test_they_get_a_region_in_words_with_its_simplest_case_and_its_growth(summary):
    [finding] = summary.findings
    assert finding.condition == "length 200 or more, kind=wide"
    assert case_text(finding.simplest.case) == "length=256, kind=wide"
    assert "linear in the length on both sides" in render(summary, "text")


def test_a_cost_that_does_not_grow_with_their_size_is_fixed(tmp_path):
    # A made-up call takes 1 us, and 1 us more for each 100 of its size.
    [finding] = summary_of(tmp_path, lambda length, _: 1 + 500 / (1 + length / 100)).findings
    assert finding.cost.fixed == pytest.approx(500e-6, rel=0.02)


def test_a_run_that_found_nothing_says_which_it_covered(tmp_path):
    text = render(summary_of(tmp_path, lambda *_: 1), "text")
    assert "Covered 40 cases of text.encode(); ascii, wide; length 10 to 22,168." in text


def test_every_format_has_their_features_and_no_array(summary):
    reports = {name: render(summary, name) for name in FORMATS}
    for name in ("text", "markdown", "junit", "pytorch"):
        assert "kind=wide" in reports[name] and "bool" not in reports[name]
    assert json.loads(reports["json"])["cases"][0]["features"] == {
        "length": 10, "kind": "ascii", "threads": 1, "pass": "forward",
    }  # fmt: skip
    rows = list(csv.DictReader(io.StringIO(reports["csv"])))
    assert {(row["kind"], row["verdict"]) for row in rows if int(row["length"]) > 250} == {
        ("wide", "slower"),
        ("ascii", "same"),
    }


def test_a_source_may_add_a_feature_without_changing_ids():
    case = encoding(10, "ascii")
    assert replace(case, own_features={}).id == case.id


@pytest.mark.heavy
def test_the_page_charts_them_by_their_size_and_sorts_them_by_their_kind(summary, visit):
    page = visit(render(summary, "html"), "#count:not(:empty)")
    assert (page.input_value("#across"), len(points(page))) == ("length", 40)
    assert "length" in page.locator("#cases th").all_text_contents()
    assert page.locator("#overview thead th").all_inner_texts()[3:] == ["wide", "ascii"]
    page.click("#overview .slower")
    assert page.inner_text("#count") == "20 of 40 cases"
    page.click("[data-finding='1']")
    assert page.inner_text("#legend").split("\n") == ["wide (12)", "not selected (28)"]
