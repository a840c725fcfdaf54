"""What a reader who has never seen runner is told first."""

import json
from dataclasses import replace

import pytest

from runner.analysis.findings.summary import Summary
from runner.analysis.reports import render
from runner.analysis.runs.cases import Case
from runner.analysis.runs.inputs import Input
from runner.analysis.runs.records import Failure, Reproducer
from runner.analysis.text.tables import markdown_text
from tests.analysis.made_up import case, made_up_run, side


def unique(number, dtype="int64"):
    x = Input("x", dtype, (100 * (number + 1),), (1,))
    return Case("stmt", "np.unique(x)", (x,), seed=number)


def report(folder, ratios, name="text", **more):
    return render(Summary(made_up_run(folder, ratios, **more)), name)


MIXED = [(unique(n), 3 + n) for n in range(9)] + [(unique(n, "int8"), 1) for n in range(9)]


@pytest.mark.parametrize("name", ["text", "markdown"])
def test_a_report_opens_with_the_versions_the_call_the_range_and_the_times(tmp_path, name):
    opening = report(tmp_path, MIXED, name).replace("\\", "").partition("a CPU")[0]
    assert "numpy 1.0 -> 2.0: np.unique(x) is 6.5x slower on some inputs" in opening
    assert "seen in 9 cases from 3.0x to 11.0x" in opening
    assert " us -> " in opening
    assert "other inputs: same (9 cases)" in opening
    assert "stmt" not in opening


@pytest.mark.parametrize("name", ["text", "markdown"])
def test_both_statements_are_given_where_they_differ(tmp_path, name):
    about = {"new": replace(side("2.0"), stmt="fast_unique(x)")}
    opening = report(tmp_path, MIXED, name, about=about).partition("SLOWER")[0]
    assert "np.unique(x)" in opening
    assert "fast_unique(x) is " in opening.splitlines()[0]


def test_arguments_that_vary_are_named_in_the_call(tmp_path):
    cases = [
        replace(case(n, args={"dim": n % 2}), stmt=f"np.sort(x, axis={n % 2})[:5]")
        for n in range(6)
    ]
    assert "np.sort(x, axis=dim)[:5] is" in report(tmp_path, [(each, 2) for each in cases])


def test_a_run_with_no_change_says_what_it_covered(tmp_path):
    first, second, *_ = report(tmp_path, [(each, 1) for each, _ in MIXED]).splitlines()
    assert first == "numpy 1.0 -> 2.0: no change above 5% in np.unique(x)"
    assert second.startswith("Covered 18 cases of np.unique(x); int64, int8; 100 to 900 elements")


def test_a_run_that_measured_nothing_says_so_first(tmp_path):
    failures = [Failure(unique(n).id, "both", "TypeError", refused=True) for n in range(2)]
    text = report(tmp_path, [(unique(n), 1) for n in range(2)], extra=failures)
    assert text.startswith(
        "numpy 1.0 -> 2.0: unknown; nothing was measured (2 cases refused by both sides)"
    )


def test_operators_are_counted_once_each(tmp_path):
    ratios = {"sort": (2, 0.5), "sum": (0.5, 1), "max": (1, 1), "min": (1, 1)}
    cases = [(case(n, op), each) for op, own in ratios.items() for n, each in enumerate(own)]
    first = report(tmp_path, cases).splitlines()[0]
    assert first.endswith(": 1 operator slower (sort 2.00x), 1 faster, 2 with no change above 5%")


def test_the_markdown_holds_the_reproducer_and_its_times(tmp_path):
    script = 'print("``` </details>")\n'
    stored = Reproducer(unique(4).id, "unique-1.py", script, (41e-6, 250e-6), True, True)
    markdown = report(tmp_path, MIXED, "markdown", extra=[stored])
    assert "<details open><summary>Reproduce: repro/unique-1.py, 41.0 us -&gt; 250 us" in markdown
    assert f"````python\n{script}````" in markdown


def test_names_can_be_copied_from_markdown_and_notify_nobody():
    shown = markdown_text("aten::sum by @someone, see #12 :tada: www.a.example")
    assert shown == "aten::sum by `@someone,` see `#12` `:tada:` `www.a.example`"


def test_json_gives_conditions_that_the_features_of_its_cases_meet(tmp_path):
    printed = json.loads(report(tmp_path, MIXED, "json"))
    [finding] = printed["findings"]
    assert finding["conditions"] == [{"feature": "dtype", "test": "in", "value": ["int64"]}]
    assert finding["least"] < finding["ratio"] < finding["most"] == pytest.approx(11, rel=0.02)
    assert (finding["metric"], finding["validation"]) == ("time", None)
    assert finding["functions"] == {"ref": [], "new": []}
    inside = {e["id"] for e in printed["cases"] if e["features"]["dtype"] == "int64"}
    assert inside == set(finding["cases"])
