"""--metric first-call, and calls that compile."""

import subprocess

import pytest

from tests.support import PYTHON, ROOT

# Stands for a compiler with a cache on disk. Its file has the name of one of Dynamo's.
COMPILER = """
import os, pathlib, time
def compiled():
    kernel = pathlib.Path(os.environ["TORCHINDUCTOR_CACHE_DIR"], "kernel")
    if not kernel.exists():
        end = time.perf_counter() + float(os.environ["COMPILING"])
        while time.perf_counter() < end:
            time.sleep(0.002)
        kernel.parent.mkdir(exist_ok=True)
        kernel.touch()
        with open(os.environ["LOG"], "a") as log:
            print(os.environ["COMPILING"], file=log)
"""
CLOCK = f"PYTHONPATH={ROOT}/tests/stand_ins/clock"
STAND_IN_CLOCK = (f"--ref-var={CLOCK}", f"--new-var={CLOCK}")


@pytest.fixture
def compiling(e2e, tmp_path, monkeypatch):
    def run(ref, new, *options, file="torch/_dynamo/convert_frame.py"):
        monkeypatch.setenv("LOG", str(tmp_path / "log"))
        setup = f"exec(compile({COMPILER!r}, '/{file}', 'exec')); os.system('sleep 0.05')"
        sides = ("--ref", PYTHON, f"--ref-var=COMPILING={ref}", f"--new-var=COMPILING={new}")
        return e2e(*sides, "--library", "numpy", "--setup", setup, "--stmt", "compiled()", *options)

    return run


@pytest.mark.heavy
def test_a_slower_compilation_is_caught_with_imports_and_set_up_apart(compiling, tmp_path):
    ran = compiling(0.1, 0.4, "--metric", "first-call", *STAND_IN_CLOCK)
    [case], [finding] = ran.cases, ran.report["findings"]
    assert (ran.status, case["metric"], case["verdict"]) == (1, "first-call", "slower")
    assert case["ref_seconds"] == pytest.approx(0.1, rel=0.03)
    assert case["ref_set_up_seconds"] >= 0.05
    assert case["new_imports_seconds"] > 0
    assert "slower on the first call" in ran.out
    assert "counted apart: imports" in ran.out
    assert finding["reproducer_seconds"] == pytest.approx([0.1, 0.4], rel=0.03)
    script = ["env", "COMPILING=0.2", PYTHON, ran.folder / finding["reproducer"]]
    for _ in range(2):  # It leaves no cache behind.
        assert float(subprocess.check_output(script, text=True).split()[2]) >= 0.2


def test_first_calls_that_differ_by_a_few_milliseconds_are_the_same(compiling):
    ran = compiling(0.001, 0.003, "--metric", "first-call", *STAND_IN_CLOCK)
    assert (ran.status, ran.verdicts) == (0, ["same"])
    assert "counted apart: imports" in ran.out


@pytest.mark.heavy
def test_under_time_each_side_compiles_once_and_may_outlast_the_timeout(compiling, tmp_path):
    ran = compiling(1.4, 1.5, "--timeout", "0.6s", "--threshold", "100%")
    assert (ran.verdicts, ran.cases[0]["pairs"] > 1) == (["same"], True)
    assert sorted((tmp_path / "log").read_text().split()) == ["1.4", "1.5"]


@pytest.mark.heavy
def test_a_first_call_that_is_stuck_elsewhere_has_hung(compiling):
    ran = compiling(0, 60, "--timeout", "0.5s", file="torch/_dynamo/eval_frame.py")
    assert (ran.verdicts, "timeout" in ran.cases[0]["reason"]) == (["failed"], True)


@pytest.mark.heavy
def test_a_real_compilation_is_no_hang_and_its_slower_phase_is_named(e2e, torch_python):
    setup = "import os\ndef backend(g, _): os.system('sleep $PAUSE'); return g"
    setup += "\nf = torch.compile(lambda x: x.sin(), backend=backend)"
    sides = ("--ref", torch_python, "--ref-var=PAUSE=0", "--new-var=PAUSE=3", "--timeout", "2s")
    options = ("--metric", "first-call", "--cases", 1, "--max-numel", 100, "--threshold", "30%")
    [finding] = e2e(*sides, "--setup", setup, "--stmt", "f(x)", *options).report["findings"]
    assert finding["kind"] == "slower"
    assert "of torch.compile" in finding["causes"][0]
