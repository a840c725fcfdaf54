import json
import shutil

import pytest

from runner.analysis.errors import UserError
from runner.analysis.findings.summary import Summary
from runner.analysis.reports import render
from runner.analysis.reports.notes import notes
from runner.analysis.runs.acceptance import Acceptance, Names, read_acceptances
from runner.analysis.runs.run_folder import read_run
from tests.analysis.made_up import case, made_up_run
from tests.support import ROOT, runner

ENTRY = '[[accept]]\nop = "so*"\nup_to = 1.5\nreason = "stable, at last"\n'


def summary_of(folder, ratios, *entries):
    cases = [
        (case(n + 9 * len(op), op), r) for op, own in ratios.items() for n, r in enumerate(own)
    ]
    made_up_run(folder, cases, accepted=tuple(Acceptance(*each) for each in entries))
    return Summary(read_run(folder))


def test_an_accepted_finding_is_shown_with_its_reason_and_passes(tmp_path):
    entries = ("so*", 1.5, "stable now"), ("add", 2, "old"), ("typo", 2, "lost")
    summary = summary_of(tmp_path, {"sort": [1.4] * 4, "add": [1] * 4}, *entries)
    text = render(summary, "text")
    assert summary.gate.status() == 0 and "1 operator slower but accepted" in text
    assert "ACCEPTED" in text and "accepted up to 1.50x: stable now" in text
    assert notes(summary) == [
        "the accept entry for add matches nothing that is slower",
        "the accept entry for typo matches nothing that was measured",
    ]
    assert json.loads(render(summary, "json"))["findings"][0]["accepted"] == "stable now"
    assert "<failure" not in render(summary, "junit")
    assert all("stable now" in render(summary, each) for each in ("markdown", "html", "junit"))


def test_one_case_past_the_bound_fails_the_run(tmp_path):
    summary = summary_of(tmp_path, {"sort": [1.4, 1.4, 1.4, 1.7]}, ("sort", 1.5, "stable now"))
    assert summary.gate.status() == 1 and "is past its bound" in render(summary, "text")


def test_a_regression_stands_before_a_larger_one_that_is_accepted(tmp_path):
    summary = summary_of(tmp_path, {"sort": [9] * 4, "add": [1.2] * 4}, ("sort", 10, "why"))
    assert summary.gate.status() == 1 and [each.op for each in summary.findings] == ["add", "sort"]


def test_a_stored_entry_with_no_metric_covers_all_that_its_run_measured(tmp_path):
    folder = shutil.copytree(ROOT / "tests/fixtures/release-859a46d/runs/memory", tmp_path / "run")
    assert Summary(read_run(folder)).gate.status() == 1
    stored = json.loads((folder / "run.json").read_text())
    stored["settings"]["accepted"] = [{"op": "*", "up_to": 20, "reason": "why", "metric": None}]
    (folder / "run.json").write_text(json.dumps(stored))
    assert Summary(read_run(folder)).gate.status() == 0


@pytest.mark.parametrize("op", ["test_a[8]", "test_a[[]8]", "*test_a*", "t/x.py::test_a[8]"])
def test_a_pytest_id_is_matched_as_people_write_it(op):
    assert Acceptance(op, 2, "why").covers(Names(("t/x.py::test_a[8]",)))
    assert not Acceptance(op, 2, "why").covers(Names(("t/x.py::test_b[8]",)))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_windows_is_read_like_any_other(tmp_path, encoding):
    (tmp_path / "a.toml").write_text(ENTRY, encoding, newline="\r\n")
    assert read_acceptances(tmp_path / "a.toml") == (
        Acceptance("so*", 1.5, "stable, at last", "time"),
    )


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("up_to", "upto", "did you mean up_to"),
        ("1.5", "0.5", "a ratio above 1"),
        ("1.5", "nan", "a ratio above 1"),
        ("1.5", '"50%"', "up_to: expected `float`"),
        ("stable, at last", " ", "needs an `op` and a `reason`"),
        ("[[accept]]", "[accept]", "expected `array`"),
        ("]]", "]", "line 1"),
    ],
)
def test_a_mistake_in_the_file_is_named(tmp_path, old, new, words):
    (tmp_path / "a.toml").write_text(ENTRY.replace(old, new))
    with pytest.raises(UserError, match=words):
        read_acceptances(tmp_path / "a.toml")


def test_two_result_files_take_it_too(tmp_path):
    (tmp_path / "a.toml").write_text(ENTRY)
    for name, seconds in {"ref": 1, "near": 1.4, "far": 2}.items():
        results = {"machine_info": {}, "benchmarks": [{"name": "sort", "stats": {"mean": seconds}}]}
        (tmp_path / name).write_text(json.dumps(results))
    near, far = (
        runner("compare", "ref", e, "--accept", "a.toml", cwd=tmp_path) for e in ("near", "far")
    )
    assert (near.status, far.status) == (0, 1)
    assert "stable, at last" in near.out and "PAST ITS BOUND" in far.out
