"""What a run says of its outputs."""

import json
from dataclasses import replace

import pytest

from runner.analysis.findings.summary import Summary
from runner.analysis.reports import FORMATS, render
from runner.analysis.runs.cases import OutputRule
from runner.analysis.runs.records import Checked, End, OutputCheck
from runner.analysis.runs.run import Run
from runner.settings import Settings
from runner.sources.selection import select
from tests.analysis.made_up import case, made_up_run, manifest
from tests.runner.explain.test_findings import reproduce
from tests.support import ITSELF, PYTHON

CHECKS = [
    OutputCheck(tolerance=0),
    OutputCheck(tolerance=0, reordered=True, notes=("a remark",)),
    OutputCheck(tolerance=3e-6),
    OutputCheck(unchecked="it is random"),
]


def checked(folder, checks):
    run = Run(folder, manifest(check_only=True))
    for number, check in enumerate(checks):
        run.add(case(number))
        run.add(Checked(case(number).id, check))
    run.add(End(1.0))
    return Summary(run)


@pytest.mark.parametrize("name", ["text", "markdown", "html"])
def test_reports_say_how_many_cases_were_checked_and_how_tightly(tmp_path, name):
    said = " ".join(render(checked(tmp_path, CHECKS), name).replace("\\", "").split())
    assert "3 of 4 cases checked: 1 identical, 1 the same but for ties or order, 1 within" in said
    assert "1 not checked: it is random (sort: float32 4)" in said
    assert "in 1 case, a remark" in said


def test_a_check_alone_has_every_report_and_speaks_of_no_time(tmp_path):
    summary = checked(tmp_path, [*CHECKS, OutputCheck("with NaN values: wrong", "NaN")])
    reports = {name: render(summary, name) for name in FORMATS}
    for word in ("slower", "faster", "threshold", "per call", "undecided"):
        assert word not in reports["text"] + reports["markdown"]
    report = json.loads(reports["json"])
    assert (report["outputs"]["checked"], report["outputs"]["tolerance"]) == (4, 3e-6)
    assert report["outputs"]["left_out"][0]["cases"] == [case(3).id]
    assert report["cases"][4]["mismatch_values"] == "NaN"


@pytest.mark.parametrize(
    ("checks", "status"),
    [(CHECKS[2:] + CHECKS[3:], 0), (CHECKS[3:], 3), ([OutputCheck("wrong")], 1)],
)
def test_the_status_of_a_check_alone(tmp_path, checks, status):
    assert checked(tmp_path, checks).gate.status() == status


def test_a_mismatch_in_any_measurement_counts_and_is_never_a_gain(tmp_path):
    run = made_up_run(tmp_path, [(case(0), 0.01)])
    taken = run.measurements[case(0).id]
    taken[2] = replace(taken[2], outputs=OutputCheck("wrong"))
    summary = Summary(run)
    assert [each.kind for each in summary.findings] == ["mismatch"]
    assert (summary.gate.status(), summary.results[0].verdict) == (1, "undecided")


def test_a_declaration_survives_a_case_file_and_is_no_part_of_the_id(tmp_path):
    def cases(**settings):
        return select(Settings.of(library="numpy", **settings)).cases(["cpu"], print)

    drawn = cases(ops=("partition",), cases=3)
    assert [each.outputs.pivot for each in drawn] == [each.args["k"] - 1 for each in drawn]
    assert replace(drawn[0], outputs=OutputRule()).id == drawn[0].id
    run = made_up_run(tmp_path / "run", [(each, 1) for each in drawn])
    (tmp_path / "cases.jsonl").write_text(render(Summary(run), "cases"))
    for source in ("cases.jsonl", "run"):
        assert cases(cases_from=str(tmp_path / source)) == drawn


@pytest.mark.heavy
def test_a_check_alone_names_the_values_and_can_be_resumed(e2e):
    options = (*ITSELF, "--check-only", "--stmt", "abs(x)", "--new-stmt", "+x", "--cases", 2)
    ran = e2e(*options)
    assert (ran.status, ran.measurements) == (1, [])
    assert "with negative values" in ran.out
    [finding] = ran.report["findings"]
    assert reproduce(PYTHON, ran, finding, "ref") != reproduce(PYTHON, ran, finding, "new")
    assert e2e("--resume", out=ran.folder).cases == ran.cases


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("empty", "cached"),
    [
        ("{}", "kept[0] if kept else kept.setdefault(0, np.sort(x))"),
        ("[]", "kept or kept.append(np.sort(x)); kept[0]"),
    ],
)
def test_a_result_kept_from_the_first_call_is_a_mismatch_and_no_gain(e2e, empty, cached):
    statements = ("--setup", f"kept = {empty}", "--stmt", "np.sort(x)", "--new-stmt", cached)
    ran = e2e(*ITSELF, *statements, "--shape", 2000, "--cases", 1)
    [finding] = ran.report["findings"]
    assert (ran.status, finding["kind"], "FASTER" in ran.out) == (1, "mismatch", False)
    assert reproduce(PYTHON, ran, finding, "ref") != reproduce(PYTHON, ran, finding, "new")
