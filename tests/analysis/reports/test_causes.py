"""Reports that lead with causes, and a gate that lets moved code pass. The profiles are made up."""

import json

import pytest

from runner.analysis.errors import Exit
from runner.analysis.findings.summary import Summary
from runner.analysis.history.bulletin import as_text
from runner.analysis.history.nights import Completion, Memory, Night
from runner.analysis.history.tracker import Tracker
from runner.analysis.reports import render
from runner.analysis.runs.records import Coverage
from tests.analysis.made_up import case, in_python, made_up_run, only_moved

SIZES = (50_000, 70_000, 90_000)


def swept(folder, ratios, profiles):
    """`profiles` makes the diagnosis of each case of an operator."""
    cases = [(case(size, op), ratio) for op, ratio in ratios.items() for size in SIZES]
    extra = [profiles[own.op](own, ratio) for own, ratio in cases if own.op in profiles]
    return Summary(made_up_run(folder, cases, [Coverage(len(ratios)), *extra], threshold=0.2))


def test_a_hundred_operators_with_few_causes_fit_one_screen_the_worst_first(tmp_path):
    ratios = {f"op{n}": 2 + n / 4 for n in range(100)}
    profiles = {op: in_python(f"shared{n % 20}") for n, op in enumerate(ratios)}
    summary = swept(tmp_path, ratios, profiles)
    lines, report = render(summary, "text").splitlines(), json.loads(render(summary, "json"))
    assert len(lines) <= 55
    assert "100 operators slower from 20 causes (worst: op99 26." in lines[0]
    assert lines[2] == "1. Time moved into shared19 (lib/core.py:12), changed in 2.0"
    assert any(line.startswith("  also op79 21.") for line in lines)
    assert report["causes"][0]["ops"] == ["op99", "op79", "op59", "op39", "op19"]
    assert sorted(place for own in report["causes"] for place in own["findings"]) == [*range(100)]


@pytest.mark.parametrize(("real", "status"), [(1, Exit.OK), (1.3, Exit.REGRESSION)])
def test_moved_code_is_listed_last_and_fails_no_gate(tmp_path, real, status):
    ratios = {"moved": 1.7, "shifted": 1.4, "edited": real, "gain": 0.4}
    summary = swept(tmp_path, ratios, dict.fromkeys(["moved", "shifted"], only_moved))
    text, report = render(summary, "text"), json.loads(render(summary, "json"))
    assert summary.gate.status() is status
    assert "2 slower but probably code layout" in " ".join(text.split())
    assert text.index("FASTER") < text.index("LAYOUT")
    assert (report["causes"][-1]["ops"], report["causes"][-1]["layout"]) == (
        ["moved", "shifted"],
        True,
    )
    assert render(summary, "junit").count("<failure") == 3 * (real > 1)


def test_one_case_that_was_not_shown_to_be_layout_still_fails(tmp_path):
    cases = [(case(size), 1.5) for size in SIZES]
    summary = Summary(made_up_run(tmp_path, cases, [only_moved(*own) for own in cases[:2]]))
    assert summary.gate.status() is Exit.REGRESSION
    assert summary.findings[0].simplest.case == cases[2][0]


def test_small_gains_are_one_line_beside_a_slowdown_and_the_answer_without_one(tmp_path):
    def text(name, ratios):
        cases = [(case(size, op), ratio) for op, ratio in ratios.items() for size in SIZES]
        return render(Summary(made_up_run(tmp_path / name, cases)), "text")

    beside = text("beside", {"a": 2, "b": 0.9, "c": 0.85})
    assert "2 small gains, of up to 1.1" in beside and "FASTER" not in beside
    assert text("alone", {"b": 0.9, "c": 0.85}).count("FASTER") == 2


def test_a_night_alerts_once_for_a_cause_and_not_again_for_another_of_its_operators(tmp_path):
    def night(name, ops, before):
        summary = swept(tmp_path / name, dict.fromkeys(ops, 3), dict.fromkeys(ops, in_python("f")))

        def remeasure(cases, against):
            again = made_up_run(
                tmp_path / f"{name}-{against}", [(c, 1 if against else 3) for c in cases]
            )
            return {result.case.id: result for result in Summary(again).results}

        memory = Tracker(before, summary, remeasure).memory()
        return Night("lib", "host", "2026-01-01", "", Completion.COMPLETE, memory=memory)

    first = night("first", ["a", "b", "c"], Memory())
    told = " ".join(as_text(tmp_path, first).split())
    assert (first.tally, told.count("NEW")) == (["1 new"], 1)
    assert "Cause: f (lib/core.py), which also slows" in told
    assert night("second", ["a", "b", "c", "d"], first.memory).status is Exit.OK


def test_an_operators_slowdown_of_another_cause_is_not_among_its_other_cases(tmp_path):
    ratios = [9.0] * 12 + [1.0] * 24 + [3.0] * 12
    run = made_up_run(tmp_path, [(case(n), ratio) for n, ratio in enumerate(ratios)])
    for finding, name in zip(Summary(run).findings, ("first", "second"), strict=True):
        run.add(in_python(name)(finding.simplest.case, finding.ratio.value))
    text = render(Summary(run), "text")
    assert "1 more slower finding under another cause" in text and "other cases" not in text
