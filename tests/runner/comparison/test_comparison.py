"""Whole runs on real workers. Planted changes are large, so that no test depends on the noise."""

import csv
import io

import pytest

from benchmarks.planting import layered, planted_pair, site_packages
from tests.support import ITSELF, PYTHON, runner


def test_a_planted_slowdown_is_found_for_its_inputs_alone(e2e, tmp_path):
    sides = planted_pair(PYTHON, tmp_path, {"numpy.sort": (3.0, "x.dtype == 'int64'")})
    ran = e2e(*sides, "--op", "sort", "--cases", 10, "--threshold", "40%", "--max-numel", 5000)
    assert ran.status == 1
    for case in ran.cases:
        assert case["verdict"] == ("slower" if case["params"]["dtype"] == "int64" else "same")
        assert case["low"] <= case["ratio"] <= case["high"]
    assert "2 slower (20%), 0 faster, 8 same (80%)" in ran.out
    assert max(map(len, ran.out.splitlines()[:-1])) <= 100
    assert runner("report", ran.folder).out == ran.out
    rows = list(csv.DictReader(io.StringIO(runner("report", ran.folder, "--format", "csv").out)))
    assert [each["verdict"] for each in rows] == 2 * ["slower"] + 8 * ["same"]


@pytest.mark.heavy
def test_exit_zero_hides_a_regression_and_nothing_else(e2e):
    slower = ("--stmt", "np.sort(x)", "--new-stmt", "[np.sort(x) for _ in range(5)][0]")
    ran = e2e(*ITSELF, *slower, "--cases", 1, "--exit-zero")
    assert (ran.status, ran.verdicts) == (0, ["slower"])
    ran = e2e(*ITSELF, "--stmt", "np.nothing(x)", "--cases", 2, "--exit-zero")
    assert ran.refused(3, "2 of 2 cases got no answer")
    assert ran.verdicts == ["skipped", "skipped"]


@pytest.mark.heavy
def test_every_built_in_numpy_operator_runs_and_equal_builds_are_flagged(e2e):
    ran = e2e(*ITSELF, "--library", "numpy", "--cases", 7)
    assert ran.status == 0
    assert len({each["op"] for each in ran.cases}) >= 12
    assert not {"failed", "skipped"} & set(ran.verdicts)
    assert "same build" in ran.err
    assert "same build" in ran.out


@pytest.mark.heavy
def test_every_built_in_torch_operator_runs_on_every_dtype_and_raises_no_alarm(e2e, torch_python):
    ran = e2e("--ref", torch_python, "--new", torch_python, "--cases", 8, "--max-numel", 3000)
    assert len({each["op"] for each in ran.cases}) >= 25
    assert [each for each in ran.cases if each["verdict"] not in ("same", "undecided")] == []
    assert ran.verdicts.count("same") > len(ran.cases) / 2
    assert (ran.status, ran.report["findings"]) == (0, [])
    assert ran.report["ref"]["build"]["config"]["BUILD_TYPE"] == "Release"


@pytest.mark.heavy
def test_test_variance_says_what_the_machine_can_detect(e2e):
    options = ("--op", "sum", "--library", "numpy", "--max-numel", 2000, "--threshold", "30%")
    ran = e2e("--ref", PYTHON, "--test_variance", *options, "--cases", 12)
    assert ran.status == 0
    [found] = ran.report["noise"]["devices"]
    assert found["false_alarms"] == 0
    assert 0.3 < found["smallest_caught"] < 1
    for words in (
        "operator sum on cpu",
        "numel under 1K",
        "9 times in 10",
        "suggested --threshold",
        "steal time",
    ):
        assert words in ran.out
    assert "same build" not in ran.out


@pytest.mark.heavy
def test_a_users_suite_runs_from_an_awkward_path(e2e, tmp_path):
    folder = tmp_path / """it's a "$(touch pwned)" folder"""
    python = layered(PYTHON, folder / "env")
    (folder / "suite.py").write_text("""
from runner import Draw, operator

@operator("numpy", dtypes=["float32"], setup="from numpy import roll")
def roll(draw: Draw) -> str:
    x = draw.tensor("x")
    return f"roll(x, {draw.integer('shift', 1, 9)}, axis={draw.dim(x)})"
""")
    options = ("--suite", folder / "suite.py", "--cases", 2, "--threshold", "40%")
    ran = e2e("--ref", python, "--new", folder / "env", *options, out=folder / "run", cwd=tmp_path)
    assert (ran.status, ran.verdicts) == (0, ["same", "same"])
    assert 1 <= ran.cases[0]["params"]["shift"] <= 9
    assert not list(tmp_path.rglob("pwned"))


def test_a_library_that_prints_and_a_decoy_in_the_working_directory_disturb_nothing(e2e, tmp_path):
    (tmp_path / "here").mkdir()
    for installed in ("iniconfig", "this"):
        (tmp_path / "here" / f"{installed}.py").write_text("raise ImportError('a decoy')")
    python = layered(PYTHON, tmp_path / "env")
    (site_packages(python) / "noisy.pth").write_text("import os; os.write(1, b'hello\\n')\n")
    setup = "import iniconfig, this"
    options = ("--setup", setup, "--stmt", "np; print('{', flush=True)", "--cases", 1)
    ran = e2e(*ITSELF, "--new", python, *options, cwd=tmp_path / "here")
    assert (ran.status, ran.verdicts) == (0, ["same"])
    assert "hello" in (ran.folder / "logs" / "cpu0-new.log").read_text()


@pytest.mark.heavy
def test_a_module_in_the_working_directory_is_imported_and_again_from_elsewhere(e2e, tmp_path):
    (here := tmp_path / "here").mkdir()
    (here / "mine.py").write_text("def work(n): return sum(range(n)) * 0")
    sides = ("--setup", "import mine; n = 10", "--new-setup", "n = 10000")
    ran = e2e(*ITSELF, *sides, "--stmt", "mine.work(n)", cwd=here)
    assert (ran.status, ran.verdicts) == (1, ["slower"])
    assert all(script.shows is not False for script in ran.run.reproducers.values())
    assert runner("again", ran.folder, ran.cases[0]["id"], cwd=tmp_path).status == 1
