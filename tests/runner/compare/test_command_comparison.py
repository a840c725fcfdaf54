import json
import random

import pytest

from analysis.external.compare import match
from analysis.external.readers.entry import Better, Entry, Metric
from benchmarks.planting import layered
from tests.support import PYTHON, runner


def compared(tmp_path, ref, new, *options):
    (tmp_path / "ref").write_text(ref)
    (tmp_path / "new").write_text(new)
    return runner("compare", tmp_path / "ref", tmp_path / "new", *options)


def test_changes_failures_fixes_and_strays_are_told_apart(tmp_path):
    ref = {
        "drops": "2.0x",
        "rises": "1.0x",
        "steady": "1.0x",
        "breaks": "pass",
        "mends": "OOM",
        "goes": "pass",
    }
    new = {"drops": "1.6x", "rises": "1.5x", "steady": "1.02x", "mends": "pass", "comes": "pass"}
    ref, new = (
        "".join(f"cuda eval {name}\n{result}\n" for name, result in each.items())
        for each in (ref, new)
    )
    new += "WARNING:root:breaks failed to load\n"
    ran = compared(tmp_path, ref, new, "--format", "json")
    report = json.loads(ran.out)
    verdicts = {each["name"]: each["verdict"] for each in report["cases"]}
    assert (ran.status, verdicts) == (
        1,
        {"drops": "slower", "rises": "faster", "steady": "same", "breaks": "failed"},
    )
    assert report["cases"][0]["ratio"] == pytest.approx(1.25)
    assert [report[each][0].split()[0] for each in ("fixed", "only_in_ref", "only_in_new")] == [
        "mends",
        "goes",
        "comes",
    ]
    shown = compared(tmp_path, ref, new, "--exit-zero")
    assert (shown.status, "unconfirmed" in shown.out, "NEW FAILURE: breaks" in shown.out) == (
        0,
        True,
        True,
    )


def test_sets_with_nothing_in_common_are_no_pass(tmp_path):
    assert compared(tmp_path, "cuda eval a\n1.0x\n", "cuda eval b\n1.0x\n").refused(3, "too few")
    assert compared(tmp_path, "cuda eval a\n1.0x\n", "").refused(2, "it is empty")


def repeated(rng, name, seconds, noise, unit="s"):
    values = [seconds * rng.lognormvariate(0, noise) for _ in range(10)]
    return Entry("harness", name, 1, metrics={"time": Metric(unit, values, Better.LOWER, values)})


def test_repeats_give_intervals_across_units():
    rng = random.Random(0)
    [change] = match(
        [repeated(rng, "a", 1, 0.01)], [repeated(rng, "a", 1200, 0.01, "ms")], 0.05
    ).changes
    assert change.verdict == "slower"
    assert change.interval[0] < 1.2 < change.interval[1]


def test_noisy_repeats_rarely_raise_an_alarm():
    rng, alarms = random.Random(0), 0
    for _ in range(100):
        ref, new = ([repeated(rng, str(n), 1, 0.2) for n in range(20)] for _ in range(2))
        alarms += any(
            each.verdict in ("slower", "faster") for each in match(ref, new, 0.05).changes
        )
    assert alarms <= 10


HARNESS = """
import json, os, random, sys
new = "new" in sys.prefix.rpartition("/")[2]
cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 1
print(int(new), cores, file=open("order", "a"))
noise = lambda: random.uniform(0.99, 1.01)
print(f"cuda eval steady {2 * noise():.3f}x\\ncuda eval drops {(2 - new) * noise():.3f}x")
print("cuda eval breaks", "fail_to_run" if new else "1.000x")
json.dump([{"name": "copy", "ph": "X", "dur": (90 - 60 * new) * noise()}], open("trace.json", "w"))
"""


def test_a_command_runs_in_balanced_pairs_and_leaves_a_run(tmp_path):
    (tmp_path / "harness.py").write_text(HARNESS)
    sides = [
        each for side in ("ref", "new") for each in (f"--{side}", layered(PYTHON, tmp_path / side))
    ]
    options = ("--collect", "trace.json", "--out", "run", "--threshold", "10%")
    ran = runner("compare", *sides, *options, "--", "python", "harness.py", cwd=tmp_path)
    ran.folder = tmp_path / "run"
    verdicts = {each["op"].split()[0]: each["verdict"] for each in ran.cases}
    assert (ran.status, verdicts) == (
        1,
        {"steady": "same", "drops": "slower", "breaks": "failed", "copy": "faster"},
    )
    order = [each.split() for each in (tmp_path / "order").read_text().splitlines()]
    assert sorted(side for side, _ in order[:12:2]) == list("000111")
    assert {cores for _, cores in order} == {"1"}
    assert (ran.folder / "outputs" / "01-new" / "1-trace.json").exists()
    for name in ("markdown", "html", "junit", "pytorch", "csv"):
        assert "drops" in runner("report", ran.folder, "--format", name).out


def test_a_command_that_gives_nothing_is_no_pass(tmp_path):
    sides = ("compare", "--ref", PYTHON, "--new", PYTHON, "--")
    assert runner(*sides, "python", "-c", "exit(4)", cwd=tmp_path).refused(3, "exited with 4")
    assert runner(*sides, "no-such-program", cwd=tmp_path).refused(2, "has no program")


SUITE = """
import numpy as np
x = np.linspace(0, 1, 100_000)
def test_strings(benchmark): benchmark(np.char.add, *[x[:2000].astype("U8")] * 2)
"""


@pytest.mark.heavy
def test_a_pytest_benchmark_suite_on_two_numpy_releases(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)  # It turns pytest-benchmark off.
    (tmp_path / "test_speed.py").write_text(SUITE)
    ref, new = (f"numpy=={each} pytest-benchmark" for each in ("1.26.4", "2.2.6"))
    command = ("pytest", "--benchmark-json=result.json", "--benchmark-max-time=0.05")
    ran = runner(
        "compare",
        "--ref",
        ref,
        "--new",
        new,
        "--collect",
        "result.json",
        "--out",
        "run",
        "--",
        *command,
        cwd=tmp_path,
    )
    ran.folder = tmp_path / "run"
    # NumPy 2 made the string functions ufuncs.
    assert (ran.status, [(each["op"], each["verdict"]) for each in ran.cases]) == (
        0,
        [("test_speed.py::test_strings", "faster")],
    )
