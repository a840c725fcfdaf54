from functools import partial

import pytest

from benchmarks.planting import layered, site_packages
from tests.support import PYTHON, runner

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


@pytest.mark.heavy
def test_a_command_runs_in_balanced_pairs_and_leaves_a_run(tmp_path):
    (tmp_path / "harness.py").write_text(HARNESS)
    (tmp_path / "trace.json").write_text("the user's own")
    sides = [
        each for side in ("ref", "new") for each in (f"--{side}", layered(PYTHON, tmp_path / side))
    ]
    options = ("--collect", "tra*.json", "--out", "run", "--threshold", "10%")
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
    assert (tmp_path / "trace.json").read_text() == "the user's own"
    for name in ("markdown", "html", "junit", "pytorch", "csv"):
        assert "drops" in runner("report", ran.folder, "--format", name).out
    assert "--collect 'tra*.json' -- python harness.py\n" in ran.out

    [slower] = [each["id"] for each in ran.cases if each["verdict"] == "slower"]
    again = runner("again", ran.folder, slower[:6], "--out", "again", cwd=tmp_path)
    again.folder = tmp_path / "again"
    assert (again.status, [each["id"] for each in again.cases]) == (1, [slower])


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
    options = ("--ref", ref, "--new", new, "--collect", "result.json", "--out", "run")
    ran = runner("compare", *options, "--", *command, cwd=tmp_path)
    ran.folder = tmp_path / "run"
    # NumPy 2 made the string functions ufuncs.
    verdicts = {each["op"]: each["verdict"] for each in ran.cases}
    assert (ran.status, verdicts) == (0, {"test_speed.py::test_strings": "faster"})


@pytest.mark.all_cores
@pytest.mark.heavy
def test_slot_options_mean_what_they_do_for_e2e(tmp_path):
    (tmp_path / "harness.py").write_text("print('cuda eval steady 2.000x')")
    options = ("compare", "--new-var", "A=1", "--ref", PYTHON, "--out", "run")
    command = ("--", "python", "harness.py")
    assert runner(*options, "--cpu-workers", 0, *command, cwd=tmp_path).refused(2, "no slot")
    assert runner(*options, "--num-gpus", 1, *command, cwd=tmp_path).refused(3, "1 GPU asked for")
    ran = runner(*options, "--cpu-workers", 2, *command, cwd=tmp_path)
    ran.folder = tmp_path / "run"
    assert (ran.status, {each.slot for each in ran.measurements}) == (0, {"cpu0", "cpu1"})


@pytest.mark.heavy
def test_one_editable_install_on_both_sides_is_no_pass(tmp_path):
    (source := tmp_path / "source").mkdir()
    (source / "mylib.py").touch()
    (source / "sitecustomize.py").write_text("import builtins; builtins.SPEED = '2.000x'")
    ref, new = (layered(PYTHON, tmp_path / side) for side in ("ref", "new"))
    for each in (ref, new):
        (site_packages(each) / "mylib.pth").write_text(str(source))
    command = ("--", "python", "-c", "import mylib; print('cuda eval steady', SPEED)")
    compare = partial(runner, "compare", "--ref", ref, "--new", new, cwd=tmp_path)
    path = {"PYTHONPATH": str(source)}
    assert compare(*command, env=path).refused(3, "both sides imported mylib", "editable install")
    assert compare("--new-var", "MYLIB_FAST=1", *command, env=path).status == 0
