"""The script for real GPUs, with a python3 that only pretends to run its parts."""

import os
import subprocess

from tests.support import ROOT

PYTHON = """#!/bin/sh
echo "ran $*"
[ "$3" != gpu_power ]
"""


def check(tmp_path, *parts, seconds=570):
    (python := tmp_path / "python3").write_text(PYTHON)
    python.chmod(0o755)
    own = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "GPU_CHECK_SECONDS": str(seconds)}
    command = [ROOT / "scripts" / "gpu_check.sh", "--out", tmp_path / "out", *parts]
    return subprocess.run(command, env=os.environ | own, capture_output=True, text=True)


def test_it_goes_on_after_a_failure_writes_as_it_goes_and_names_what_is_left(tmp_path):
    done = check(tmp_path, seconds=100)
    written = (tmp_path / "out" / "results.md").read_text()
    outcomes = [line.split()[1:3] for line in written.splitlines() if line.startswith("gpu_check ")]
    assert outcomes[:3] == [["tests:", "passed"], ["false_alarms:", "passed"], ["power:", "FAILED"]]
    assert done.returncode == 1 and written.endswith("gpu_check.sh model cost sweep\n")


def test_it_runs_only_the_parts_that_are_named(tmp_path):
    done = check(tmp_path, "sweep")
    assert (done.returncode, done.stdout.count("-m benchmarks")) == (0, 1)
    assert "no part sweeps" in check(tmp_path, "sweeps").stderr
