"""The report of a whole library, from made-up timings."""

import json
from dataclasses import replace

import pytest

from runner.analysis.errors import Exit
from runner.analysis.findings.summary import Summary
from runner.analysis.reports import render
from runner.analysis.runs.records import Coverage, Failure, LeftOut
from runner.settings import Resources, Settings
from runner.sources.selection import select
from tests.analysis.made_up import case, made_up_run

NAMES = [f"op{n}" for n in range(60)]
# A made-up call takes 1 us, and 1 us more for each 100 elements.
SIZES = (0, 10, 50_000, 90_000)


def swept(folder, ratio_of, names=NAMES, extra=()):
    cases = [(case(size, op), ratio_of(op, size)) for op in names for size in SIZES]
    coverage = Coverage(len(names) + 1, (LeftOut("gone", "new has removed it"),))
    return Summary(made_up_run(folder, cases, [coverage, *extra], threshold=0.2))


def test_an_unchanged_library_has_no_finding_and_says_what_it_covered(tmp_path):
    refused = [Failure(case(size, "op0").id, "both", "it is odd", refused=True) for size in SIZES]
    summary = swept(tmp_path, lambda *_: 1, extra=refused)
    report, text = json.loads(render(summary, "json")), render(summary, "text")
    assert report["findings"] == []
    assert report["coverage"] == {
        "operators": 61,
        "measured": 59,
        "left_out": [
            {"op": "gone", "reason": "new has removed it"},
            {"op": "op0", "reason": "it is odd"},
        ],
        "smallest_caught": pytest.approx(1.2, abs=0.02),
    }
    assert "59 of 61 operators measured" in text
    assert "left out, as new has removed it: gone" in text


@pytest.mark.parametrize(("shared", "status"), [(1.05, Exit.OK), (1.5, Exit.REGRESSION)])
def test_a_cost_on_every_short_call_is_one_finding(tmp_path, shared, status):
    summary = swept(tmp_path, lambda op, size: shared if size < 100 else 1)
    [finding] = summary.findings
    assert (finding.op, finding.condition) == ("*", "calls under 5 us, of 60 operators")
    assert finding.ratio.value == pytest.approx(shared, rel=0.01)
    assert summary.gate.status() is status
    for name in ("text", "markdown", "html"):
        assert "calls under 5 us" in render(summary, name)


def test_a_shared_cost_hides_no_operator_of_its_own(tmp_path):
    summary = swept(tmp_path, lambda op, size: 1.5 if size < 100 else 4 if op == "op7" else 1)
    assert {each.op for each in summary.findings} == {"op7", "*"}


def test_many_findings_fit_one_screen_with_the_worst_first_and_variants_together(tmp_path):
    ratios = {"erfinv": 9, "sinc": 8, "div": 7, "div.floor": 1.5, "gain": 0.2}
    ratios |= dict.fromkeys(NAMES[:25], 2)
    summary = swept(tmp_path, lambda op, size: ratios.get(op, 1) if size > 100 else 1, [*ratios])
    lines = render(summary, "text").splitlines()
    assert len(lines) <= 50
    assert lines[2] == "np.erfinv(x)"
    assert any("div, div.floor" in each for each in lines)
    assert any(each.startswith("FASTER") for each in lines)


@pytest.mark.parametrize(("suspected", "leader"), [(3, "sinc"), (20, "op0")])
def test_a_suspect_leads_only_if_it_looks_worse_than_all_that_is_confirmed(
    tmp_path, suspected, leader
):
    ratios = {"sinc": 8, "erfinv": 2.5, "div": 2, "op0": suspected}
    run = replace(swept(tmp_path, lambda op, size: ratios.get(op, 1), [*ratios]).run)
    for size in SIZES:
        del run.measurements[case(size, "op0").id][1:]
    lines = render(Summary(run), "text").splitlines()
    assert lines[2] == f"np.{leader}(x)"
    table = [each.split()[0] for each in lines if each.startswith(("SLOWER", "SUSPECT"))]
    assert table == ["SLOWER", *["SUSPECT"] * (leader == "sinc")]


def test_the_text_counts_what_was_left_out_and_the_page_names_it(tmp_path):
    reasons = [f"it takes kind {min(n, 4)}" for n in range(8)]
    left = tuple(LeftOut(f"odd{n}", each) for n, each in enumerate(reasons))
    summary = swept(tmp_path, lambda *_: 1, NAMES[:2], [Coverage(10, left)])
    text = " ".join(render(summary, "text").split())
    assert "left out: 4 as it takes kind 4; 1 as it takes kind 0;" in text
    assert "; 2 for other reasons" in text
    assert "As it takes kind 4: odd4, odd5, odd6, odd7" in render(summary, "html")


def test_a_longer_budget_buys_more_cases_and_smaller_changes():
    def swept(budget=None, **given):
        return select(Settings.of(**{"all": True, **given}), Resources(budget=budget)).settings

    usual, long = swept(), swept(7200)
    assert (usual.cases.cases, long.cases.cases) == (None, 48)
    assert long.method.threshold < usual.method.threshold
    assert swept(7200, all=False) == Settings()
    assert swept(threshold=Settings().method.threshold).method.threshold == 0.05
