"""A sweep's cases on several threads, for which slots lend each other their cores."""

import os

import pytest

from runner.machine.cores import Core
from runner.machine.slots import Demand, divide
from tests.support import PYTHON

PACKAGE = '''
import hashlib, os
from concurrent.futures import ThreadPoolExecutor

def digests(count, n_jobs=1):
    """
    >>> digests(4)
    4
    """
    n_jobs = 1 if os.environ.get("SERIAL") else n_jobs
    with ThreadPoolExecutor(n_jobs) as pool:
        return len(list(pool.map(hashlib.md5, [DATA] * min(count, 4))))

DATA = bytes(3_000_000)
'''


def test_slots_of_one_node_form_teams_of_up_to_four():
    cores = [Core(cpu // 6, cpu, cpu) for cpu in range(12)]
    slots, _ = divide(Demand(1000, 0, cpu_workers=12), cores, [], None, 10**12)
    assert [slot.team for slot in slots if slot.borrowed] == [(0, 1, 2, 3), (6, 7, 8, 9)]
    [alone], _ = divide(Demand(1000, 0, cpu_workers=1), cores, [], None, 10**12)
    assert alone.team == alone.cpus


@pytest.mark.heavy
@pytest.mark.alone
@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores")
def test_a_function_that_takes_n_jobs_gets_both_and_its_loss_is_named(e2e, tmp_path):
    (tmp_path / "sums.py").write_text(PACKAGE)
    sides = "--ref", PYTHON, "--new-var=SERIAL=1", "--cpu-workers=2"
    ran = e2e(*sides, "--all", "--library=sums", "--no-hunt", env={"PYTHONPATH": str(tmp_path)})
    timed = [case for case in ran.cases if case["metric"] == "time"]
    assert {("n_jobs=2" in case["stmt"], case["features"]["threads"]) for case in timed} == {
        (False, 1),
        (True, 2),
    }
    assert {case["op"] for case in ran.cases if case["metric"] == "import"} == {"sums"}
    assert [case["features"]["threads"] for case in timed if case["verdict"] == "slower"] == [2]
    assert ran.report["causes"][0]["text"] == "It no longer runs in parallel", ran.out
