"""Each kind of run that release 859a46d stored opens whole, and can be taken up again.

`expected.json` holds what that release printed for the same files. In them, the environment is
/env and the user's own folder is /project.
"""

import io
import json
import pickle
import shutil
from pathlib import Path

import pytest

from runner.analysis.runs import record_stream
from runner.analysis.runs.run_folder import read_run
from tests.promises.test_stored_data import as_json, assert_same_values, printed
from tests.support import PYTHON, ROOT, runner

RELEASE = ROOT / "tests" / "fixtures" / "release-859a46d"
EXPECTED = json.loads((RELEASE / "expected.json").read_text())
SIDES = ("--ref", PYTHON, "--new", PYTHON)


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(RELEASE, tmp_path / "stored")


def verdicts(cases):
    return {case["id"]: case["verdict"] for case in cases}


def first_case(name):
    return next(iter(EXPECTED["runs"][f"runs/{name}"]["cases"].items()))


@pytest.mark.parametrize("name", EXPECTED["runs"])
def test_a_run_opens_whole_with_its_case_ids_verdicts_and_findings(stored, name):
    report, released = as_json("report", stored / name), EXPECTED["runs"][name]
    assert not read_run(stored / name).damage
    assert report["complete"] == released["complete"]
    for key in ("cases", "hunted", "replayed"):
        assert verdicts(report[key]) == released.get(key, {})
    found = [[one["kind"], one["metric"], sorted(one["cases"])] for one in report["findings"]]
    assert sorted(found) == released["findings"]
    for format in ("text", "markdown", "html", "junit", "csv", "cases"):
        assert printed("report", stored / name, "--format", format)


def test_a_history_gives_the_same_series(stored):
    assert_same_values(as_json("history", stored / "history"), EXPECTED["history"])


@pytest.mark.heavy
def test_a_new_night_knows_the_regression_that_a_stored_one_alerted_on(stored):
    file = stored / "nightly.toml"
    file.write_text(file.read_text().replace("/env/bin/python", PYTHON))
    ran = runner("nightly", file, "--format", "json")
    [regression] = json.loads(ran.out)["regressions"]
    assert regression["since"] == EXPECTED["history"]["runs"][-1]["started"]
    assert regression["state"] != "new"


def test_a_case_file_gives_the_same_ids(stored, tmp_path):
    options = ("--setup", "WORK = 1", "--budget", "0.001s", "--out", tmp_path / "run")
    printed("e2e", *SIDES, "--cases-from", stored / "cases.jsonl", *options, status=3)
    assert sorted(verdicts(as_json("report", tmp_path / "run")["cases"])) == EXPECTED["cases.jsonl"]


@pytest.mark.parametrize("name", ["hunted", "catalogue", "memory", "first-call"])
@pytest.mark.heavy
def test_a_case_is_measured_again_with_the_same_verdict(stored, tmp_path, name):
    case, verdict = first_case(name)
    runner("again", stored / "runs" / name, case, *SIDES, "--out", tmp_path / "again")
    assert verdicts(as_json("report", tmp_path / "again")["cases"]) == {case: verdict}


@pytest.mark.heavy
def test_a_run_that_was_cut_short_is_resumed(stored, tmp_path):
    run = stored / "runs" / "cut-short"
    unmeasured = ("--stmt", "x + 1", "--cases", 1, "--budget", "0.001s")
    printed("e2e", *SIDES, *unmeasured, "--out", tmp_path / "b", status=3)
    move_here(run, like=tmp_path / "b")
    before = read_run(run).measurements
    printed("e2e", "--resume", "--out", run, status=1)
    after = read_run(run)
    assert (after.complete, after.damage) == (True, "")
    assert all(after.measurements[case][: len(kept)] == kept for case, kept in before.items())
    assert verdicts(as_json("report", run)["cases"]) == dict.fromkeys(before, "slower")


def move_here(run, like):
    """As if it had begun on this host, with the builds of the run `like`."""
    text = (run / "run.json").read_text().replace("/env/bin/python", PYTHON)
    manifest, here = json.loads(text), json.loads((like / "run.json").read_text())
    manifest["host"] = here["host"]
    for side in ("ref", "new"):
        manifest[side]["build"] = here[side]["build"]
        manifest[side]["variables"] |= here[side]["variables"]
    (run / "run.json").write_text(json.dumps(manifest))


@pytest.mark.heavy
def test_a_regression_is_bisected(stored, tmp_path):
    """The run's variables make `new` slow whatever the build, so even the first build shows it."""
    builds = (PYTHON, Path(PYTHON).parent.parent)
    run, (case, _) = stored / "runs" / "hunted", first_case("hunted")
    ran = runner("bisect", run, *builds, "--case", case, "--format", "json", cwd=tmp_path)
    trial = json.loads(ran.out)["trials"][0]
    assert verdicts(as_json("report", tmp_path / trial["run"])["cases"]) == {case: "slower"}


@pytest.mark.heavy
def test_a_models_step_is_measured_again(stored, tmp_path, torch_python):
    run, (case, verdict) = stored / "runs" / "model", first_case("model")
    records = io.BytesIO((run / "measurements.pkl").read_bytes())
    step = pickle.load(records)
    step["model"] = {"path": str(stored / "step.py"), "folder": str(stored)}
    del step["check"]
    (run / "measurements.pkl").write_bytes(record_stream.encoded(step) + records.read())
    sides = ("--ref", torch_python, "--new", torch_python, "--cpu-workers", 1)
    runner("again", run, case, *sides, "--out", tmp_path / "again")
    assert verdicts(as_json("report", tmp_path / "again")["cases"]) == {case: verdict}
