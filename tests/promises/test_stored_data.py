"""What release 8ae85ff stored opens whole, and the JSON that it printed only gains keys.

`expected/` holds what that release printed for the same files.
"""

import csv
import io
import json
import re
import shutil
import venv
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

from runner.cli import app
from tests.support import PYTHON, ROOT, runner

RELEASE = ROOT / "tests" / "fixtures" / "release-8ae85ff"
NIGHTS = sorted(each.name for each in (RELEASE / "history").iterdir())
RUNS = {
    "hunted": "runs/hunted",
    "variance": "runs/variance",
    "command": "runs/command",
    "night": f"history/{NIGHTS[2]}",
    "confirm": f"history/{NIGHTS[1]}/confirm-1",
}
every_run = pytest.mark.parametrize("name", RUNS)


def reports(*formats):
    """A noise study takes seconds to work out, so the test of its JSON stands for its pages."""
    return [
        (name, each) for name in RUNS for each in formats if name != "variance" or each == "junit"
    ]


@pytest.fixture
def stored(tmp_path):
    """A copy, since commands write beside what they read."""
    return shutil.copytree(RELEASE, tmp_path / "stored", ignore=shutil.ignore_patterns("expected"))


def expected(name):
    """Without a finding's `agreement`, which only repeated its `validation`."""
    text = (RELEASE / "expected" / f"{name}.json").read_text()
    return json.loads(text, object_hook=lambda keys: {k: keys[k] for k in keys if k != "agreement"})


def printed(*arguments, status=0):
    shown = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert shown.exit_code == status, shown.output
    return shown.stdout


def as_json(*arguments, status=0):
    return json.loads(printed(*arguments, "--format", "json", status=status))


@cache
def report_of(name):
    return as_json("report", RELEASE / RUNS[name])


def ids(cases):
    return sorted(each["id"] for each in cases)


def by_id(cases):
    return {each["id"]: each for each in cases}


def assert_same_keys(now, *released, at="$"):
    """`now` has the keys that all of `released` have, each of a type that one of them has."""
    types = {type(each) for each in released}
    if types <= {type(None)}:
        return
    assert type(now) in types | ({int} if float in types else set()), at
    alike = [each for each in released if type(each) is type(now)]
    if isinstance(now, dict):
        for key in set.intersection(*map(set, alike)):
            assert key in now, f"{at}.{key} is gone"
            assert_same_keys(now[key], *(each[key] for each in alike), at=f"{at}.{key}")
    elif isinstance(now, list):
        items = [item for each in alike for item in each]
        assert now or not all(alike), f"{at} is empty"
        for each in now:
            assert_same_keys(each, *items, at=f"{at}[]")


def assert_same_values(now, released, at="$"):
    """Objects may have gained keys."""
    if isinstance(released, dict):
        for key, value in released.items():
            assert key in now, f"{at}.{key} is gone"
            assert_same_values(now[key], value, f"{at}.{key}")
    elif isinstance(released, list):
        assert len(now) == len(released), at
        for index, value in enumerate(released):
            assert_same_values(now[index], value, f"{at}[{index}]")
    elif isinstance(released, float):
        assert now == pytest.approx(released, rel=1e-4), at
    else:
        assert now == released, at


@every_run
def test_the_json_report_keeps_its_keys_and_types(name):
    assert_same_keys(report_of(name), expected(name))


@every_run
def test_a_stored_run_keeps_its_cases_verdicts_ratios_pairs_and_times(name):
    now, released = report_of(name), expected(name)
    for key in ("cases", "hunted"):
        assert ids(now[key]) == ids(released[key])
        assert_same_values(by_id(now[key]), by_id(released[key]), key)
    about = ("format", "complete", "out_of_time", "seconds", "started", "threshold", "counts")
    assert_same_values(now, {key: released[key] for key in (*about, "ref", "new", "host")})
    for operator, before in zip(now["operators"], released["operators"], strict=True):
        assert_same_values(operator, {key: before[key] for key in ("op", "device", "cases")})
        # Releases pooled only the cases that were measured again.
        ratios = [c["ratio"] for c in released["cases"] if c["op"] == before["op"] and c["ratio"]]
        assert not ratios or min(ratios) / 1.001 < operator["ratio"] < max(ratios) * 1.001


@every_run
def test_a_stored_run_keeps_its_changes_in_findings_with_their_reproducers(name):
    now, released = (
        {(id, each["kind"], each["reproducer"]) for each in findings for id in each["cases"]}
        for findings in (
            report_of(name)["findings"],
            expected(name)["findings"],
        )
    )
    assert now == released


def test_a_finding_of_a_stored_run_gives_its_cases(stored):
    run = stored / RUNS["hunted"]
    lines = printed("report", run, "--format", "cases", "--finding", 1).splitlines()
    finding = as_json("report", run)["findings"][0]
    assert [json.loads(each)["op"] for each in lines] == [finding["op"]] * len(finding["cases"])


@pytest.mark.parametrize(("name", "format"), reports("text", "markdown"))
def test_a_report_for_people_names_what_changed_and_its_reproducers(stored, name, format):
    shown = printed("report", stored / RUNS[name], "--format", format).replace("\\", "")
    released = expected(name)
    assert released["host"]["cpu"] in shown
    for each in released["findings"]:
        assert each["op"].split()[0] in shown
        assert not each["reproducer"] or each["reproducer"] in shown


@pytest.mark.parametrize(("name", "format"), reports("html", "junit"))
def test_the_page_and_junit_hold_every_stored_case(stored, name, format):
    shown = printed("report", stored / RUNS[name], "--format", format)
    assert [each for each in ids(expected(name)["cases"]) if each not in shown] == []


def test_junit_counts_failures_errors_and_skips_as_it_did(stored):
    root = ElementTree.fromstring(printed("report", stored / RUNS["hunted"], "--format", "junit"))
    skipped = str(sum(int(suite.get("skipped")) for suite in root))  # The root may not have it.
    assert_same_values(root.attrib | {"skipped": skipped}, expected("formats")["junit"])


@every_run
def test_csv_keeps_its_columns_and_has_every_stored_case(stored, name):
    rows = csv.DictReader(io.StringIO(printed("report", stored / RUNS[name], "--format", "csv")))
    assert set(rows.fieldnames) >= set(expected("formats")["csv"][name])
    assert {each["id"]: each["verdict"] for each in rows} == {
        each["id"]: each["verdict"] for each in expected(name)["cases"]
    }


@every_run
def test_pytorch_records_keep_their_keys_and_have_every_stored_pair(stored, name):
    records = json.loads(printed("report", stored / RUNS[name], "--format", "pytorch"))
    released = expected("formats")["pytorch"][name]
    assert_same_keys(records, released)
    for metric in {each["metric"]["name"] for each in released}:
        pairs = {
            each["model"]["name"][-13:-1]: len(each["metric"]["benchmark_values"])
            for each in records
            if each["metric"]["name"] == metric
        }
        assert pairs == {e["id"]: e["pairs"] for e in expected(name)["cases"] if e["ratio"]}


@every_run
def test_case_lines_keep_their_keys_and_have_every_stored_case(stored, name):
    lines = printed("report", stored / RUNS[name], "--format", "cases").splitlines()
    assert len(lines) == len(expected(name)["cases"])
    assert_same_values(json.loads(lines[0]), expected("formats")["cases"][name])


def test_a_stored_run_gives_its_cases_to_a_new_one(stored, tmp_path):
    sides = ("--ref", PYTHON, "--new", PYTHON, "--setup", "new = 0", "--budget", "0.001s")
    printed(
        "e2e", *sides, "--cases-from", stored / RUNS["hunted"], "--out", tmp_path / "new", status=3
    )
    assert ids(as_json("report", tmp_path / "new")["cases"]) == ids(expected("hunted")["cases"])


def test_a_stored_case_is_measured_again_with_the_set_up_of_each_side(stored, tmp_path):
    broken = next(each for each in expected("hunted")["cases"] if each["verdict"] == "failed")
    options = ("--ref", PYTHON, "--new", PYTHON, "--out", tmp_path / "again")
    printed("again", stored / RUNS["hunted"], broken["id"][:8], *options, status=1)
    [case] = as_json("report", tmp_path / "again")["cases"]
    assert (case["id"], case["verdict"], case["side"]) == (broken["id"], "failed", "new")


@pytest.mark.parametrize("summaries", ["kept", "deleted"])
def test_a_stored_history_gives_the_same_series(stored, summaries):
    if summaries == "deleted":
        for each in NIGHTS:
            (stored / "history" / each / "summary.json").unlink()
    now, released = as_json("history", stored / "history"), expected("history")
    assert_same_keys(now, released)
    assert_same_values(now, released)


@pytest.mark.parametrize("format", ["text", "html"])
def test_a_stored_history_is_shown_to_people(stored, format):
    [series] = expected("history")["series"]
    assert series["hardware"] in printed("history", stored / "history", "--format", format)


def test_a_step_in_a_history_keeps_its_keys(stored):
    assert_same_keys(as_json("history", with_a_step(stored)), expected("step"))


def with_a_step(stored):
    """The good night four times, and then the slow one."""
    for day, night in enumerate([NIGHTS[0]] * 4 + [NIGHTS[2]] * 4, start=1):
        copy = shutil.copytree(stored / "history" / night, stored / "step" / f"night-{day}")
        manifest = json.loads((copy / "run.json").read_text())
        manifest["started"] = f"2026-01-0{day}T03:00:00+00:00"
        (copy / "run.json").write_text(json.dumps(manifest))
    return stored / "step"


@pytest.mark.heavy
def test_a_new_night_goes_on_from_the_stored_ones(stored):
    file = stored / "nightly.toml"
    file.write_text(file.read_text().replace("/env/bin/python", PYTHON))
    ran = runner("nightly", file, "--format", "json")
    assert ran.status == 0, ran.out + ran.err
    now, released = json.loads(ran.out), expected("nightly")
    assert_same_keys(now, released)
    kept = ("id", "state", "kind", "op", "device", "since", "cases")
    regressions = [{key: each[key] for key in kept} for each in released["regressions"]]
    assert_same_values(now["regressions"], regressions)
    runs = as_json("history", stored / "history")["runs"]
    assert sorted(each["run"] for each in runs) == sorted([*NIGHTS, Path(now["folder"]).name])


@pytest.mark.parametrize(
    ("name", "schedule"),
    [("requirement", "15 4 * * 1-5 "), ("git", "@daily "), ("environment", "0 3 * * * ")],
)
def test_a_nightly_configuration_still_loads(stored, name, schedule):
    line = printed("nightly", stored / "nightly" / f"{name}.toml", "--crontab")
    assert (line.startswith(schedule), f"{name}.toml" in line) == (True, True)


@pytest.mark.heavy
def test_a_bisection_that_names_no_build_keeps_its_json_and_exits_with_3(stored, tmp_path):
    venv.create(tmp_path / "no-numpy", symlinks=True)
    builds = [PYTHON, str(tmp_path / "no-numpy")]
    answer = as_json("bisect", stored / RUNS["confirm"], *builds, "--out", tmp_path / "b", status=3)
    assert_same_keys(answer, *expected("bisect"))
    assert (answer["first_slow"], answer["trials"][-1]["result"]) == (None, "skipped")


def test_logs_keep_their_json(stored, monkeypatch):
    monkeypatch.chdir(stored / "logs")
    now, released = as_json("logs", "ref.log", "new.log"), expected("logs")
    assert_same_keys(now, released)
    assert_same_values(now, released)


def test_a_comparison_of_files_keeps_its_json_and_its_exit_statuses(stored, monkeypatch):
    monkeypatch.chdir(stored / "logs")
    now, released = as_json("compare", "ref.log", "new.log", status=1), expected("compare")
    assert_same_keys(now, released)
    assert_same_values(now, released)
    assert as_json("compare", "ref.log", "new.log", "--exit-zero") == now


@every_run
def test_a_run_stored_without_a_metric_is_of_time(name):
    report = report_of(name)
    assert {each["metric"] for each in report["cases"] + report["findings"]} == {"time"}


def test_a_history_stored_without_a_metric_is_of_time(stored):
    history = printed("history", stored / "history", "--format", "json")
    assert set(re.findall(r'"metric": ?"(.*?)"', history)) == {"time"}
