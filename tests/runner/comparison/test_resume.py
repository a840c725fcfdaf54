"""Runs that are cut short, and resumed."""

import os
import resource
import signal

import pytest

from benchmarks.planting import layered, site_packages
from tests.support import PYTHON, is_gone, measurements_in, runner, wait_for

SMALL = ("--threshold", "40%", "--max-numel", 500, "--library", "numpy")
ITSELF = ("--ref", PYTHON, "--new", PYTHON, *SMALL)
HANG_IN_C = "ctypes.PyDLL(None).sleep(1000)"


@pytest.mark.parametrize(
    ("number", "whole_group"),
    [
        (signal.SIGINT, True),
        (signal.SIGTERM, True),
        (signal.SIGTERM, False),
        (signal.SIGKILL, False),
        (signal.SIGINT, False),
        (signal.SIGKILL, True),
    ],
)
@pytest.mark.heavy
def test_a_stopped_run_leaves_no_worker_and_can_be_resumed(
    background, tmp_path, number, whole_group
):
    out, hang, hung = tmp_path / "run", tmp_path / "hang", tmp_path / "hung"
    stmt = f"x\nif os.path.exists({str(hang)!r}): open({str(hung)!r}, 'w'); {HANG_IN_C}"
    options = (*ITSELF, "--setup", "import ctypes, os", "--stmt", stmt, "--cases", 12, "--out", out)
    process = background("e2e", *options)
    wait_for(lambda: measurements_in(out))
    hang.touch()
    wait_for(hung.exists)
    children, finished = process.children(recursive=True), measurements_in(out)
    (os.killpg if whole_group else os.kill)(process.pid, number)
    assert process.wait(30) == (-number if number == signal.SIGKILL else 130)
    wait_for(lambda: all(map(is_gone, children)))
    assert "Traceback" not in process.stderr.read()
    assert measurements_in(out) >= finished
    assert "partial" in runner("report", out).out

    hang.unlink()
    kept = (out / "measurements.pkl").read_bytes()
    resumed = runner("e2e", *(options if whole_group else ("--out", out)), "--resume")
    assert resumed.status == 0
    assert "partial" not in resumed.out
    assert (out / "measurements.pkl").read_bytes().startswith(kept)


@pytest.fixture
def with_extension(tmp_path):
    python = layered(PYTHON, tmp_path / "env")
    module = site_packages(python) / "extension.py"
    module.write_text("version = 1\n")
    sides = ("--ref", python, "--new", python)
    return module, (*sides, *SMALL, "--setup", "import extension", "--op", "sum")


@pytest.mark.heavy
def test_a_run_is_never_overwritten_or_resumed_as_something_else(e2e, with_extension):
    module, options = with_extension
    out = e2e(*options, "--cases", 1).folder
    before = (out / "measurements.pkl").read_bytes()
    assert e2e(*options, "--cases", 1, out=out).refused(2, "already holds a run")
    assert e2e(*options, "--cases", 2, "--resume", out=out).refused(2, "cases was 1 and is now 2")
    assert e2e("--seed", 3, "--resume", out=out).refused(2, "seed")
    module.write_text("version = 2\n")
    assert e2e("--resume", out=out).refused(2, "has changed", "extension")
    assert (out / "measurements.pkl").read_bytes() == before


@pytest.mark.heavy
def test_a_resumed_run_goes_on_from_its_stored_cases(e2e, tmp_path):
    suite = tmp_path / "suite.py"
    code = "from runner import operator\nop = operator('numpy')(lambda d: d.tensor('x') and '{}')"
    suite.write_text(code.format("x + 1"))
    begun = e2e(*ITSELF, "--suite", suite, "--cases", 2, "--budget", "0.001s")
    stored = set(begun.run.cases)
    suite.write_text(code.format("x + 2"))
    resumed = e2e("--resume", "--budget", "5m", out=begun.folder)
    assert (resumed.status, set(resumed.run.cases)) == (0, stored)
    assert resumed.measurements and "has changed since the run began" in resumed.err


def test_a_build_that_changes_mid_run_stops_it(background, with_extension, tmp_path):
    module, options = with_extension
    process = background("e2e", *options, "--cases", 40, "--out", tmp_path / "run")
    wait_for(lambda: measurements_in(tmp_path / "run"))
    module.write_text("version = 22\n")
    out, err = process.communicate(timeout=60)
    assert process.returncode == 3
    assert "changed during the run" in err
    assert "partial" in out


@pytest.mark.heavy
def test_a_full_disk_gives_a_clear_error_and_a_run_that_resumes(e2e):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    ran = e2e(*ITSELF, "--op", "sum", "--cases", 12, preexec_fn=limit)
    assert ran.refused(3, "cannot write", "--resume")
    assert ran.measurements
    assert not ran.report["complete"]
    assert e2e("--resume", out=ran.folder).report["complete"]
