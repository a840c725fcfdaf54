"""Statements and accidents that once gave a wrong verdict, on real workers."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from benchmarks.planting import layered, site_packages
from runner.machine.cores import allowed_cores
from tests.support import ITSELF, PYTHON

NUMPY = (*ITSELF, "--library", "numpy")
SIDES = ("--ref-setup", "new = False", "--new-setup", "new = True")
SPIN = """import itertools, time
calls = itertools.count(1)
def spin(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end: pass"""


@pytest.mark.heavy
def test_a_side_that_stalls_on_every_50th_call_is_slower_and_not_faster(e2e):
    stalling = "spin(0.0008 + 0.1 * (next(calls) % 50 == 0))"
    options = ("--setup", SPIN, "--stmt", "spin(0.001)", "--new-stmt", stalling, "--cases", 1)
    ran = e2e(*NUMPY, *options, "--threshold", "10%")
    assert (ran.status, ran.verdicts) == (1, ["slower"])
    assert ran.cases[0]["ratio"] == pytest.approx(2.8, rel=0.25)
    assert "total time" in ran.notes


@pytest.mark.parametrize("when", ["--stmt", "--setup"])
def test_one_sigterm_to_a_worker_fails_nothing(e2e, tmp_path, when):
    mark = str(tmp_path / "sent")
    code = {"--stmt": "np.sum(x)", "--setup": "import os"}
    code[when] += f"\nif not os.path.exists({mark!r}): os.mkdir({mark!r}); os.kill(os.getpid(), 15)"
    ran = e2e(*NUMPY, *sum(code.items(), ()), "--cases", 2)
    assert (ran.status, ran.verdicts) == (0, ["same", "same"])
    assert (tmp_path / "sent").exists()
    assert ("SIGTERM" in ran.notes) == (when == "--stmt")


@pytest.mark.heavy
def test_a_statement_that_forks_fails_its_case_and_one_whose_child_exits_does_not(e2e):
    stmt = """if new and x.dtype == 'float64': os.fork()
elif not os.fork(): os._exit(0)
else: os.wait()"""
    options = ("--setup", "import os", "--stmt", stmt, "--threshold", "200%", "--no-check-outputs")
    ran = e2e(*NUMPY, *SIDES, *options, "--cases", 2)
    assert (ran.status, ran.verdicts) == (1, ["same", "failed"])
    assert (ran.cases[1]["side"], "it forks" in ran.cases[1]["reason"]) == ("new", True)


@pytest.mark.parametrize("cores", [pytest.param(2, marks=pytest.mark.all_cores), 1])
@pytest.mark.heavy
def test_a_side_with_more_threads_gets_their_cores_or_a_warning(e2e, tmp_path, cores):
    if len(allowed_cores()) < cores:
        pytest.skip("needs two cores")
    seen = f"open(f'{tmp_path}/seen-{{new}}-{{len(os.sched_getaffinity(0))}}', 'w').close()"
    options = ("--setup", "import os", "--stmt", seen, "--threshold", "900%", "--cases", 1)
    cpus = {each.cpu for each in allowed_cores()[:cores]}
    ran = e2e(
        *NUMPY, *SIDES, *options, "--new-var", "OMP_NUM_THREADS=2",
        preexec_fn=lambda: os.sched_setaffinity(0, cpus),
    )  # fmt: skip
    assert {each.name for each in tmp_path.glob("seen-*")} == {"seen-False-1", f"seen-True-{cores}"}
    assert ("2 threads, but gets only 1 core" in ran.notes) == (cores == 1)


TABLE = f"""{SPIN}
class Table:
    _columns = None
def columns(table):
    if not hasattr(spin, "is_compiled"):
        spin.is_compiled = spin(0.02)
    if table._columns is None:
        table._columns = [spin(0.008 if new else 0.002)] if CACHES else []
    spin(0.0002)
table = Table()"""


@pytest.mark.heavy
@pytest.mark.parametrize("caches", [True, False])
def test_a_cache_on_the_input_hides_no_slowdown_and_warming_up_is_none(e2e, caches):
    ran = e2e(*NUMPY, *SIDES, "--setup", f"CACHES = {caches}\n{TABLE}", "--stmt", "columns(table)")
    verdicts = {case["metric"]: case["verdict"] for case in ran.cases}
    if caches:
        assert (ran.status, verdicts) == (1, {"time": "same", "fresh-input": "slower"})
        assert "slower on a fresh input" in " ".join(ran.out.split())
        assert [script.shows for script in ran.run.reproducers.values()] == [True]
    else:
        assert (ran.status, verdicts) == (0, {"time": "same"})


@pytest.mark.heavy
def test_work_left_to_a_pool_is_timed_by_the_run_and_by_its_reproducer(e2e):
    setup = "import time, concurrent.futures\npool = concurrent.futures.ThreadPoolExecutor(1)"
    stmt = "pool.submit(time.sleep, 0.02 if new else 0.002); None"
    ran = e2e(*NUMPY, *SIDES, "--setup", setup, "--stmt", stmt, "--threshold", "100%")
    assert (ran.status, ran.cases[0]["verdict"]) == (1, "slower")
    assert [script.shows for script in ran.run.reproducers.values()] == [True]


HASHING = """import hashlib, os, threading
def hash_on(count):
    threads = [threading.Thread(target=hashlib.pbkdf2_hmac, args=("sha1", b"", b"", 60_000))
               for _ in range(count)]
    for thread in threads: thread.start()
    for thread in threads: thread.join()"""


@pytest.mark.heavy
@pytest.mark.parametrize("cores", [pytest.param(2, marks=pytest.mark.all_cores), 1])
def test_a_statement_that_starts_threads_gets_their_cores_or_no_blame(e2e, tmp_path, cores):
    if len(allowed_cores()) < cores:
        pytest.skip("needs two cores")
    seen = f"open(f'{tmp_path}/seen-{{new}}-{{len(os.sched_getaffinity(0))}}', 'w').close()"
    cpus = {core.cpu for core in allowed_cores()[:cores]}
    ran = e2e(
        *NUMPY, *SIDES, "--setup", HASHING, "--stmt", f"hash_on(4 if new else 1); {seen}",
        preexec_fn=lambda: os.sched_setaffinity(0, cpus),
    )  # fmt: skip
    seen_on = {file.name for file in tmp_path.glob("seen-*")}
    assert {f"seen-False-{cores}", f"seen-True-{cores}"} <= seen_on
    assert (ran.status, ran.verdicts) == (3, ["undecided"])
    assert "more threads" in ran.notes
    [slot] = ran.run.manifest.host.slots
    assert len(slot.split(",")) == cores


def test_a_library_without_bytecode_is_compiled_once_and_its_folder_left_alone(e2e, tmp_path):
    python = layered(PYTHON, tmp_path / "env")
    own = site_packages(python) / "numpy"
    shutil.copytree(
        Path(np.__file__).parent, own, ignore=shutil.ignore_patterns("__pycache__", "tests")
    )
    own.with_suffix(".libs").symlink_to(Path(np.__file__).parent.with_suffix(".libs"))
    (own.parent / "watch.pth").write_text(
        "import sys; sys.addaudithook(lambda event, args, os=__import__('os'): event == 'compile' "
        "and "
        f"args[1] == '{own}/__init__.py' and print(os.getpid(), file=open('{tmp_path}/seen', 'a')))"
    )
    options = ("--ref", python, "--new", python, "--op", "sum", "--cases", 1)
    ran = e2e(*NUMPY, *options, env={"PYTHONDONTWRITEBYTECODE": "1"})
    assert len(ran.measurements) >= 2
    assert len(set((tmp_path / "seen").read_text().split())) in (1, 2)  # By the first pair alone.
    assert not list(own.rglob("*.pyc"))


@pytest.mark.heavy
def test_cold_caches_can_be_asked_for_and_the_report_says_which(e2e):
    options = ("--stmt", "x.sum()", "--shape", 20000, "--cases", 1, "--threshold", "200%")
    warm, cold = e2e(*NUMPY, *options), e2e(*NUMPY, *options, "--cache", "cold")
    assert ("warm caches" in warm.out, "cold caches" in cold.out) == (True, True)
    assert cold.cases[0]["ref_seconds"] > 1.5 * warm.cases[0]["ref_seconds"]


@pytest.mark.all_cores
@pytest.mark.heavy
def test_slots_that_write_a_file_of_one_name_leave_each_other_alone(e2e):
    stmt = "x; file.write_text(own); time.sleep(0.002); assert file.read_text() == own"
    setup = "import os, pathlib, time; file, own = pathlib.Path('data'), str(os.getpid())"
    ran = e2e(*ITSELF, "--setup", setup, "--stmt", stmt, "--cases", 8, "--no-check-outputs")
    assert not ran.run.failures and len(ran.verdicts) == 8
