"""Cases that break their worker."""

import os
from pathlib import Path

import psutil
import pytest

from runner.envs import limits
from runner.machine.slots import Slot
from runner.sides.launch import Launch
from runner.sides.worker_process import WorkerError, WorkerProcess
from runner.worker.main import Worker
from tests.support import PYTHON

SMALL = ("--threshold", "40%", "--max-numel", 500, "--library", "numpy")
ITSELF = ("--ref", PYTHON, "--new", PYTHON, *SMALL)
SIDES = ("--ref-setup", "side = 'ref'", "--new-setup", "side = 'new'")
HANG_IN_C = "ctypes.PyDLL(None).sleep(1000)"


def breaking(code, side="new"):
    stmt = f"if side == {side!r} and x.dtype == 'float64': {code}\nnp.sum(x)"
    return (*ITSELF, *SIDES, "--setup", "import ctypes, os", "--stmt", stmt, "--cases", 3)


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        ("raise ValueError('no way')", "ValueError: no way"),
        ("ctypes.string_at(0)", "SIGSEGV"),
        (HANG_IN_C, "timeout"),
        ("bytearray(2**60)", "out of memory"),
        ("os.kill(os.getpid(), 9)", "out of memory"),
        ("raise SystemExit(7)", "status 7"),
    ],
)
@pytest.mark.heavy
def test_a_case_that_breaks_on_new_fails_and_the_run_goes_on(e2e, code, reason):
    ran = e2e(*breaking(code), "--timeout", "2s")
    assert (ran.status, ran.verdicts) == (1, ["same", "failed", "same"])
    assert ran.cases[1]["side"] == "new"
    assert reason in ran.cases[1]["reason"]
    assert "1 failed on new" in ran.out


def test_a_case_that_breaks_on_ref_alone_is_no_regression(e2e):
    ran = e2e(*breaking("1 / 0", side="ref"))
    assert (ran.status, ran.cases[1]["side"]) == (0, "ref")


def test_a_worker_is_stopped_before_it_exhausts_the_machine(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "free_memory", lambda: 0)
    launch = Launch("new", "", Path(PYTHON), dict(os.environ), tmp_path, tmp_path)
    worker = WorkerProcess(launch, Slot("cpu0", (), memory=400 * 10**6), 1)
    worker.send(Worker.start, "numpy", 1, str(tmp_path), False, "", ())(60)
    greedy = "import time; held = np.ones(4 * 10**7); time.sleep(60)"
    with pytest.raises(WorkerError, match="out of memory"):
        worker.send(Worker.load, "0", [greedy], args={}, device="cpu")(60)
    assert not psutil.pid_exists(worker.pid)


def test_the_time_that_guarding_takes_is_no_timeout(tmp_path):
    launch = Launch("new", "", Path(PYTHON), dict(os.environ), tmp_path, tmp_path)
    worker = WorkerProcess(launch, Slot("cpu0", (), memory=2**40), 1)
    worker.send(Worker.start, "python", 1, str(tmp_path), False, "", ())(60)
    as_slow_as_a_huge_list = """
import time
class Huge(list):
    seconds = 0
    def __iter__(self):
        deadline = time.monotonic() + self.seconds
        while time.monotonic() < deadline:
            pass
        return super().__iter__()
w = Huge([1])"""
    stmt = "type(w).seconds = 2.5"
    worker.send(Worker.load, stmt, [as_slow_as_a_huge_list], {}, "cpu", guard=True)(60)
    assert not worker.send(Worker.first_call, keep=False)(1).mutates
    worker.close()
