"""Situations against statuses, for every way of comparing two real sides with default options."""

import json
import subprocess
from pathlib import Path

import pytest

import runner as api
from benchmarks.planting import layered, site_packages
from runner.github.artifact import RUN, Artifact, Ending
from tests.support import PYTHON, runner

pytestmark = pytest.mark.heavy

# It spins by the CPU's clock, so that its time is the same on a busy host.
LIBRARY = """
import time

def work(seconds=0.0005, answer=4):
    {}
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass
    return answer
"""
HARNESS = """
import json, sys, time, kernel

def timed(function):
    began = time.thread_time()
    answers = [function() for _ in range(20)]
    return time.thread_time() - began, answers

seconds, answers = timed(kernel.work)
json.dump({"machine_info": {}, "benchmarks": [{"name": "work", "stats": {"mean": seconds}}]},
          open(sys.argv[1], "w"))
assert set(answers) == {4}
"""
# The first line of the function on ref and on new, and the status.
SITUATIONS = {
    "nothing changed": ("pass", "pass", 0),
    "a slowdown": ("pass", "seconds *= 10", 1),
    "it fails on new": ("pass", "raise KeyError", 1),
    "a wrong answer": ("pass", "answer = 5", 1),
    "it fails on both": ("raise KeyError", "raise KeyError", 3),
}
STATEMENT = ("--setup", "import kernel", "--stmt", "kernel.work()")


def e2e(ref, new):
    return runner("e2e", "--ref", ref, "--new", new, *STATEMENT, "--out", RUN).status


def model(ref, new):
    return runner("model", "step.py", "--ref", ref, "--new", new).status


def compare_command(ref, new):
    harness = ("--collect", "b.json", "--", "python", "harness.py", "b.json")
    return runner("compare", "--ref", ref, "--new", new, *harness).status


def nightly(ref, new):
    Path("night.toml").write_text(
        f'history = "h"\n[ref]\nenvironment = "{ref}"\n[new]\nenvironment = "{new}"\n'
        '[cases]\nsetup = "import kernel"\nstmt = "kernel.work()"\n'
    )
    return runner("nightly", "night.toml").status


def python_api(ref, new):
    return api.compare(ref=ref, new=new, setup="import kernel", stmt="kernel.work()").status


@pytest.fixture
def sides(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "harness.py").write_text(HARNESS)
    (tmp_path / "step.py").write_text("import kernel\ndef build(device): return kernel.work\n")
    *lines, status = SITUATIONS[request.param]
    pythons = [layered(PYTHON, tmp_path / side) for side in ("ref", "new")]
    for python, line in zip(pythons, lines, strict=True):
        (site_packages(python) / "kernel.py").write_text(LIBRARY.format(line))
    return *pythons, status


@pytest.mark.parametrize("sides", SITUATIONS, indirect=True)
@pytest.mark.parametrize("way", [model, compare_command, nightly, python_api])
def test_each_way_of_comparing(way, sides):
    ref, new, status = sides
    assert way(ref, new) == status


@pytest.mark.parametrize("sides", SITUATIONS, indirect=True)
def test_e2e_its_comment_and_its_bisection(sides, tmp_path):
    ref, new, status = sides
    assert e2e(ref, new) == status
    assert Artifact.write(tmp_path, Ending(status)).has_news == bool(status)
    [case] = api.load(RUN).cases
    bisected = runner("bisect", RUN, ref, new, "--case", case.id, "--format", "json")
    expected = (0, str(new)) if status == 1 else (3, None)
    assert (bisected.status, json.loads(bisected.out)["first_slow"]) == expected


@pytest.mark.parametrize("sides", ["nothing changed", "a slowdown"], indirect=True)
def test_two_result_files(sides):
    *pythons, status = sides
    for python, file in zip(pythons, ("ref.json", "new.json"), strict=True):
        subprocess.run([python, "harness.py", file], check=True)
    assert runner("compare", "ref.json", "new.json").status == status
