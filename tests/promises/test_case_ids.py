"""Settings draw the cases that they drew in release 8ae85ff, so that results stay comparable."""

import json
from collections import defaultdict

import pytest
from typer.testing import CliRunner

from runner.cli import app
from tests.support import PYTHON, ROOT

RELEASE = ROOT / "tests" / "fixtures" / "release-8ae85ff"
IDS = json.loads((RELEASE / "expected" / "case-ids.json").read_text())
SUITE = RELEASE / "suite.py"
SIDES = ("--ref", PYTHON, "--new", PYTHON, "--library", "numpy")
# A run lists its cases before it measures any.
UNMEASURED = (*SIDES, "--budget", "0.001s")


def torch_cases(device, **settings):
    """The one look inside: the command line draws these only where PyTorch is installed."""
    from runner.settings import Settings
    from runner.sources.selection import select

    cases = select(Settings.of(library="torch", **settings)).cases([device], print)
    return [{"op": each.op, "id": each.id} for each in cases]


@pytest.fixture
def run(tmp_path):
    """Gives the exit status and the report. In this process, which saves the imports."""

    def run(*arguments):
        ran = CliRunner().invoke(app, ["e2e", *map(str, arguments), "--out", str(tmp_path / "run")])
        shown = CliRunner().invoke(app, ["report", str(tmp_path / "run"), "--format", "json"])
        assert shown.exit_code == 0, (ran.output, ran.exception)
        return ran.exit_code, json.loads(shown.stdout)

    return run


def ids_of(cases):
    by_operator = defaultdict(list)
    for each in cases:
        by_operator[each["op"]].append(each["id"])
    return {op: " ".join(sorted(ids)) for op, ids in by_operator.items()}


def test_a_seed_draws_the_same_cases_of_every_numpy_operator(run):
    ops = [word for each in IDS["numpy"] for word in ("--op", each)]
    _, report = run(*UNMEASURED, *ops, "--cases", 8, "--seed", 7)
    assert ids_of(report["cases"]) == IDS["numpy"]


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_seed_draws_the_same_cases_of_every_torch_operator(device):
    released = IDS[f"torch on {device}"]
    assert ids_of(torch_cases(device, ops=tuple(released), cases=8, seed=7)) == released


@pytest.mark.parametrize("device", ["cpu", "cuda"])
@pytest.mark.parametrize("recipe", [39744, 39850, 39967])
def test_a_recipe_draws_the_same_cases(recipe, device):
    assert ids_of(torch_cases(device, recipe=recipe)) == IDS[f"recipe {recipe} on {device}"]


def test_a_statement_gets_the_same_cases_and_threshold_by_default(run):
    _, report = run(*UNMEASURED, "--stmt", "np.sum(x + y, axis=dim)")
    assert (ids_of(report["cases"]), report["threshold"]) == (IDS["statement"], 0.05)


def test_a_case_file_gives_the_same_cases(run):
    _, report = run(*UNMEASURED, "--cases-from", RELEASE / "cases.jsonl")
    assert ids_of(report["cases"]) == IDS["case file"]


def test_a_suite_draws_the_same_cases_and_a_run_without_a_regression_exits_with_0(run):
    options = ("--cases", 4, "--max-numel", "1K", "--threshold", "100000%")
    status, report = run(*SIDES, "--suite", SUITE, *options)
    cases = report["cases"]
    assert ids_of(cases) == IDS["suite"]
    assert (status, {each["verdict"] for each in cases}) == (0, {"same"})


def test_a_suite_draws_the_same_cases_for_a_gpu():
    assert ids_of(torch_cases("cuda", suite=str(SUITE), cases=4)) == IDS["suite on cuda"]
