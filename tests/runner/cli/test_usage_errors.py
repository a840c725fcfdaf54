"""Wrong usage gets one clear message."""

import gc
import signal
import subprocess
import sys

import pytest

from benchmarks.planting import site_packages
from runner.cli import main
from tests.support import ITSELF, PYTHON, Ran, runner


@pytest.fixture
def refusal(tmp_path, monkeypatch, capsys):
    """Runs `runner e2e` in this process, which saves starting Python for each message."""
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(gc, "set_threshold", lambda *_: None)

    def run(*arguments):
        out = tmp_path / "run"
        monkeypatch.setattr(sys, "argv", ["runner", "e2e", *map(str, arguments), "--out", str(out)])
        with pytest.raises(SystemExit) as ended:
            main()
        return Ran(ended.value.code, *capsys.readouterr(), out)

    return run


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--pr", 987654], "scripts/prepare_envs.sh 987654"),
        (["--ref", "/no/such/env", "--new", PYTHON], "/no/such/env"),
        (["--ref", PYTHON], "needs --new"),
        ([], "say what to compare"),
        (["--pr", 1, "--ref", PYTHON], "either --pr or"),
        (
            ["--ref", "numpy==0.0.0", "--new", "numpy==0.0.1", "--dtype", "float31"],
            "unknown dtype",
        ),
        ([*ITSELF, "--stmt", "np.sum(x"], "--stmt is not valid Python"),
        ([*ITSELF, "--dtype", "float"], "unknown dtype"),
        ([*ITSELF, "--device", "tpu"], "unknown device"),
        ([*ITSELF, "--threshold", "5"], "5%"),
        ([*ITSELF, "--budget", "soon"], "90s"),
        ([*ITSELF, "--check-only", "--no-check-outputs"], "nothing to do"),
        ([*ITSELF, "--shape", "9" * 30], "past the limit"),
        ([*ITSELF, "--shape", "99999x99999x99999"], "past the limit"),
        ([*ITSELF, "--stmt", "+".join("x" * 20_000)], "nests deeper"),
        ([*ITSELF, "--stmt", "+".join("x" * 1_000)], "nests deeper"),
        ([*ITSELF, "--cases-from", ""], "is empty"),
        ([*ITSELF, "--output", ""], "is empty"),
        ([*ITSELF, "--cache", "hot"], "warm or cold"),
        ([*ITSELF, "--suite", "missing.py"], "no suite file"),
        ([*ITSELF, "--op", "argsort", "--device", "cuda"], "runs on cuda"),
        ([*ITSELF, "--op", "argsort", "--cases", 10**9], "more than"),
        (
            [*ITSELF, "--stmt", "np.sum(x)", "--setup", "import nowhere"],
            "No module named 'nowhere'",
        ),
    ],
)
def test_wrong_usage_gets_one_clear_message_and_no_run_folder(refusal, arguments, words):
    ran = refusal(*arguments)
    assert ran.refused(2, words)
    assert not ran.folder.exists()


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("def broken(:", "line 2: SyntaxError"),
        ("import torch.nowhere", "a suite runs in the runner"),
        ("", "defines no operator"),
        (
            "@operator('numpy')\ndef f(draw):\n    draw.tensor('x').nothing",
            "line 4: AttributeError",
        ),
        ("@operator('numpy')\ndef f(draw):\n    draw.tensor('x')", "must return its statement"),
        ("@operator('numpy')\ndef f(draw):\n    draw.tensor('x'); return 'x +'", "SyntaxError"),
    ],
)
def test_a_broken_suite_is_named_with_its_line(refusal, tmp_path, body, words):
    (tmp_path / "suite.py").write_text(f"from runner import operator\n{body}\n")
    assert refusal(*ITSELF, "--suite", tmp_path / "suite.py").refused(2, "suite.py", words)


def test_a_side_without_the_library_or_with_a_broken_one_is_named(e2e, tmp_path):
    subprocess.run([PYTHON, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    options = ("--ref", PYTHON, "--new", tmp_path / "bare", "--op", "argsort")
    assert e2e(*options).refused(2, "new (", "has no numpy")
    (site_packages(tmp_path / "bare/bin/python") / "numpy.py").write_text(
        "raise ImportError('no libblas')"
    )
    assert e2e(*options).refused(3, "cannot import numpy", "no libblas")


@pytest.mark.parametrize("command", ["report", "history", "logs", "nightly", "model"])
def test_an_empty_file_name_is_not_the_working_directory(command):
    assert runner(command, "").refused(2, "file name is empty")


def test_code_that_nests_too_deep_for_a_reproducer_is_still_judged(e2e):
    statements = ("--stmt", "x + x", "--new-stmt", "+".join("x" * 600), "--library", "numpy")
    ran = e2e(*ITSELF, *statements, "--cases", 1, "--shape", 8, "--no-hunt")
    assert (ran.status, "other answers" in ran.out, "error" in ran.err) == (1, True, False)
