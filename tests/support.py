"""Runs the real command, as a user does."""

import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import psutil
import pytest

from runner.analysis.findings.summary import Summary
from runner.analysis.reports import render
from runner.analysis.runs.run_folder import read_run
from tests import zygote

ROOT = Path(__file__).parent.parent
PYTHON = sys.executable
ITSELF = ("--ref", PYTHON, "--new", PYTHON, "--threshold", "40%", "--max-numel", 2000)
needs_compiler = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")


@dataclass
class Ran:
    status: int
    out: str
    err: str
    folder: Path | None = None

    @cached_property
    def run(self):
        assert (self.folder / "run.json").exists(), self.err
        return read_run(self.folder)

    @cached_property
    def report(self):
        return json.loads(render(Summary(self.run), "json"))

    @property
    def cases(self):
        return self.report["cases"]

    @property
    def verdicts(self):
        return [each["verdict"] for each in self.cases]

    @property
    def measurements(self):
        return [each for taken in self.run.measurements.values() for each in taken]

    @property
    def notes(self):
        return "\n".join(self.report["notes"])

    def refused(self, status, *words):
        """Whether it ended with one clear message."""
        assert self.status == status, self.err
        assert "Traceback" not in self.err
        return all(each in self.err for each in words)


def command(*arguments):
    return [PYTHON, "-m", "runner", *map(str, arguments)]


def runner(*arguments, env=None, **options):
    variables = {**os.environ, **(env or {})}
    if options.keys() <= {"cwd"} and zygote.can_run(variables):
        done = zygote.run(list(map(str, arguments)), variables, options.get("cwd"), 600)
    else:
        pipes = {"capture_output": True, "text": True}
        done = subprocess.run(command(*arguments), env=variables, timeout=600, **pipes, **options)
    return Ran(done.returncode, done.stdout, done.stderr)


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def measurements_in(folder):
    if not (folder / "run.json").exists():
        return 0
    return sum(map(len, read_run(folder).measurements.values()))
