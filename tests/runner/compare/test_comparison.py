"""Whole runs on real workers. Planted changes are large, so that no test depends on the noise."""

import csv
import io
import os
import pty
import subprocess
from pathlib import Path

import pytest

from benchmarks.planting import layered, planted_pair, site_packages
from runner.machine.cores import allowed_cores
from tests.support import PYTHON, command, runner

ITSELF = ("--ref", PYTHON, "--new", PYTHON, "--threshold", "40%", "--max-numel", 2000)
SIDES = ("--ref-setup", "new = False", "--new-setup", "new = True")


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


def test_exit_zero_hides_a_regression_and_nothing_else(e2e):
    slower = (
        "--stmt",
        "np.sort(x)",
        "--new-stmt",
        "[np.sort(x) for _ in range(5)][0]",
        "--cases",
        1,
    )
    ran = e2e(*ITSELF, *slower, "--exit-zero")
    assert (ran.status, ran.verdicts) == (0, ["slower"])
    ran = e2e(*ITSELF, "--stmt", "np.nothing(x)", "--cases", 2, "--exit-zero")
    assert ran.refused(3, "2 of 2 cases have no answer")
    assert ran.verdicts == ["skipped", "skipped"]


def test_every_built_in_numpy_operator_runs_and_equal_builds_are_flagged(e2e):
    ran = e2e(*ITSELF, "--library", "numpy", "--cases", 7)
    assert ran.status == 0
    assert len({each["op"] for each in ran.cases}) >= 12
    assert not {"failed", "skipped"} & set(ran.verdicts)
    assert "same build" in ran.err
    assert "same build" in ran.out


@pytest.mark.heavy
def test_every_built_in_torch_operator_runs_on_every_dtype(e2e, torch_python):
    sides = ("--ref", torch_python, "--new", torch_python, "--threshold", "500%")
    ran = e2e(*sides, "--cases", 8, "--max-numel", 3000)
    assert len({each["op"] for each in ran.cases}) >= 25
    assert [each["reason"] for each in ran.cases if each["reason"]] == []
    assert ran.status == 0
    assert ran.report["ref"]["build"]["config"]["BUILD_TYPE"] == "Release"


@pytest.mark.skipif(not Path("/proc/self/pagemap").exists(), reason="needs Linux's /proc")
def test_timed_calls_run_from_the_workers_own_copy_of_the_librarys_code(e2e, tmp_path):
    log = tmp_path / "seen"
    setup = f"""import re
def look():
    maps = open('/proc/self/smaps').read()
    code = maps[re.search(r'r-xp .*_multiarray_umath', maps).end():]
    size, own = (re.search(name + r':\\s+(\\d+)', code)[1] for name in ('Size', 'Anonymous'))
    print(int(own) / int(size), file=open({str(log)!r}, 'a'))"""
    ran = e2e(*ITSELF, "--setup", setup, "--stmt", "(np.sort(x), look())[0]", "--cases", 1)
    assert ran.status == 0
    shares = list(map(float, log.read_text().split()))
    assert shares[0] == 0
    assert 0 < shares[-1] < 1


def test_both_sides_get_the_same_bytes_and_strides_on_one_pinned_core(e2e, tmp_path):
    log = tmp_path / "seen"
    setup = f"""import os, zlib
pinned = len(os.sched_getaffinity(0)) if hasattr(os, 'sched_getaffinity') else 1
seen = x.shape, x.strides, zlib.crc32(x.tobytes()), pinned, os.environ['OMP_NUM_THREADS']
print(new, *map(repr, seen), sep='|', file=open({str(log)!r}, 'a'))"""
    sides = ("--ref-setup", f"new = 0\n{setup}", "--new-setup", f"new = 1\n{setup}")
    ran = e2e(*ITSELF, *sides, "--stmt", "np.sum(x, dim)", "--cases", 12, "--dtype", "int8")
    seen = [line.split("|") for line in log.read_text().splitlines()]
    ref, new = ({tuple(each[1:4]) for each in seen if each[0] == side} for side in "01")
    assert ref == new
    assert {each[:2] for each in ref} == {
        (str(c.x.shape), str(c.x.strides)) for c in ran.run.cases.values()
    }
    assert {tuple(each[4:]) for each in seen[2:]} == {("1", "'1'")}
    leads = ["".join(m.order[0] for m in taken) for taken in ran.run.measurements.values()]
    assert {each[:3] for each in leads} == {"rnr", "nrn"}
    assert all(
        len({m.pair for m in taken}) == len(taken) >= 3 for taken in ran.run.measurements.values()
    )


def test_a_call_of_known_length_is_timed_right_and_waiting_counts(e2e):
    sleeps = ("--stmt", "time.sleep(0.022)", "--new-stmt", "time.sleep(0.066)")
    ran = e2e(*ITSELF, "--setup", "import time", *sleeps, "--cases", 1, "--library", "numpy")
    [case] = ran.cases
    assert case["verdict"] == "slower"
    assert case["ref_seconds"] >= 0.022
    assert not any("s" in each.order for each in ran.measurements)


def test_long_calls_share_the_core_and_keep_their_own_time(e2e):
    spin = "end = time.process_time() + 0.03\nwhile time.process_time() < end: pass"
    ran = e2e(*ITSELF, "--setup", "import time", "--stmt", spin, "--cases", 5, "--library", "numpy")
    if not ran.measurements[0].ref.cpu[0]:
        pytest.skip("this system has no fine CPU clock")
    assert set(ran.verdicts) == {"same"}
    assert any(set(each.order) == {"s"} for each in ran.measurements)
    assert all(each["ref_seconds"] == pytest.approx(0.03, rel=0.1) for each in ran.cases)


@pytest.mark.alone
def test_a_call_that_sharing_slows_down_is_timed_in_turn(e2e):
    # Time that went to the other side is added to the call, as if it had emptied the caches.
    stmt = """
wall, cpu = time.perf_counter(), time.process_time()
while time.process_time() < cpu + 0.025: pass
lost = time.perf_counter() - wall - 0.025
while time.process_time() < cpu + 0.025 + min(3 * lost, 0.05): pass"""
    options = ("--setup", "import time", "--stmt", stmt, "--cases", 1, "--library", "numpy")
    ran = e2e(*ITSELF, *options, "--budget", "3s")
    if not (ran.measurements[0].ref.cpu[0] and hasattr(os, "sched_setaffinity")):
        pytest.skip("this system has no fine CPU clock, or no pinning")
    assert ran.measurements[0].sharing_distorts
    assert not any("s" in each.order for each in ran.measurements)


def test_a_cost_on_the_first_call_of_each_shape_is_never_timed(e2e):
    stmt = """
end = time.process_time() + (0.025 if id(x) in seen else 0.1 + 0.1 * new)
seen[id(x)] = x
while time.process_time() < end: pass"""
    options = ("--setup", "import time; seen = {}", "--stmt", stmt, "--library", "numpy")
    ran = e2e(*ITSELF, *SIDES, *options, "--cases", 5, "--dtype", "int8", "--cpu-workers", 1)
    assert set(ran.verdicts) == {"same"}
    assert max(each.new.median for each in ran.measurements) < 0.1


@pytest.mark.alone
@pytest.mark.skipif(len(allowed_cores()) < 2, reason="needs two cores")
def test_with_several_threads_the_idle_worker_is_stopped(e2e, tmp_path):
    stmt = f"""
for pid in os.listdir({str(tmp_path / "pids")!r}):
    if int(pid) != os.getpid() and psutil.pid_exists(int(pid)):
        states.append(psutil.Process(int(pid)).status())
assert len(states) < 20 or states.count('stopped') > len(states) / 2
assert os.environ['OMP_NUM_THREADS'] == '2'"""
    (tmp_path / "pids").mkdir()
    setup = f"import os, psutil; states = []; os.mkdir(f'{tmp_path}/pids/{{os.getpid()}}')"
    options = ("--setup", setup, "--stmt", stmt, "--library", "numpy", "--threshold", "300%")
    ran = e2e(*ITSELF, *options, "--threads", 2, "--cases", 3)
    assert [(each["verdict"], each["params"]["threads"]) for each in ran.cases] == 3 * [("same", 2)]


def test_the_budget_is_a_deadline_and_leaves_honest_undecideds(e2e):
    ran = e2e(*ITSELF, "--stmt", "import time; np; time.sleep(600)", "--cases", 2, "--budget", "2s")
    assert (ran.status, ran.verdicts) == (3, ["undecided", "undecided"])
    assert "budget ended" in ran.out


def test_a_short_budget_covers_cases_before_it_repeats_them(e2e):
    ran = e2e(*ITSELF, "--op", "add", "--library", "numpy", "--cases", 3000, "--budget", "4s")
    assert {each["pairs"] for each in ran.cases} == {0, 1}
    assert "got no measurement" in ran.notes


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
    (tmp_path / "here" / "decoy.py").touch()
    python = layered(PYTHON, tmp_path / "env")
    (site_packages(python) / "noisy.pth").write_text("import os; os.write(1, b'hello\\n')\n")
    setup = "import importlib.util as u; assert not u.find_spec('decoy')"
    options = ("--setup", setup, "--stmt", "np; print('{', flush=True)", "--cases", 1)
    ran = e2e(*ITSELF, "--new", python, *options, cwd=tmp_path / "here")
    assert (ran.status, ran.verdicts) == (0, ["same"])
    assert "hello" in (ran.folder / "logs" / "cpu0-new.log").read_text()


def test_a_terminal_gets_a_bar_with_the_time_left(tmp_path):
    ours, theirs = pty.openpty()
    options = ("--op", "add", "--library", "numpy", "--cases", 40, "--out", tmp_path / "run")
    variables = {**os.environ, "TERM": "xterm"}
    shown = b""
    with subprocess.Popen(
        command("e2e", *ITSELF, *options), stderr=theirs, stdout=subprocess.DEVNULL, env=variables
    ):
        os.close(theirs)
        with os.fdopen(ours, "rb", buffering=0) as terminal, pytest.raises((OSError, EOFError)):
            while chunk := terminal.read(4096):
                shown += chunk
            raise EOFError
    assert b" left" in shown
    assert b"\x1b[" in shown


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--pr", 987654], "scripts/prepare_envs.sh 987654"),
        (["--ref", "/no/such/env", "--new", PYTHON], "/no/such/env"),
        (["--ref", PYTHON], "needs --new"),
        ([], "say what to compare"),
        (["--pr", 1, "--ref", PYTHON], "either --pr or"),
        (
            ["--ref", "numpy==0.0.0", "--new", "numpy==0.0.1", "--op", "argsotr"],
            "did you mean argsort",
        ),
        ([*ITSELF, "--stmt", "np.sum(x"], "--stmt is not valid Python"),
        ([*ITSELF, "--dtype", "float"], "unknown dtype"),
        ([*ITSELF, "--device", "tpu"], "unknown device"),
        ([*ITSELF, "--threshold", "5"], "5%"),
        ([*ITSELF, "--budget", "soon"], "90s"),
        ([*ITSELF, "--suite", "missing.py"], "no suite file"),
        ([*ITSELF, "--op", "argsort", "--device", "cuda"], "runs on cuda"),
        ([*ITSELF, "--op", "argsort", "--cases", 10**9], "more than"),
        (
            [*ITSELF, "--stmt", "np.sum(x)", "--setup", "import nowhere"],
            "No module named 'nowhere'",
        ),
    ],
)
def test_wrong_usage_gets_one_clear_message_and_no_run_folder(e2e, arguments, words):
    ran = e2e(*arguments)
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
def test_a_broken_suite_is_named_with_its_line(e2e, tmp_path, body, words):
    (tmp_path / "suite.py").write_text(f"from runner import operator\n{body}\n")
    assert e2e(*ITSELF, "--suite", tmp_path / "suite.py").refused(2, "suite.py", words)


def test_a_side_without_the_library_or_with_a_broken_one_is_named(e2e, tmp_path):
    subprocess.run([PYTHON, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    options = ("--ref", PYTHON, "--new", tmp_path / "bare", "--op", "argsort")
    assert e2e(*options).refused(2, "new (", "has no numpy")
    (site_packages(tmp_path / "bare/bin/python") / "numpy.py").write_text(
        "raise ImportError('no libblas')"
    )
    assert e2e(*options).refused(3, "cannot import numpy", "no libblas")


def test_ops_lists_both_libraries():
    lines = runner("ops").out.splitlines()
    assert sum(each.startswith("torch ") for each in lines) >= 25
    assert sum(each.startswith("numpy ") for each in lines) >= 12
