"""What the benchmarks have in common."""

import json
import math
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
import tomllib
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from runner.analysis.errors import Exit
from runner.envs.build import requirements

TORCH = "torch==2.13.0 numpy==2.2.6"
NEXT_TORCH = "torch==2.14.1 numpy==2.2.6"
NUMPY = "numpy==2.2.6"
NEXT_NUMPY = "numpy==2.3.5"


@dataclass(frozen=True)
class Figure:
    """`met` is None for a figure that has no target."""

    measure: str
    value: str
    target: str = ""
    met: bool | None = None


@dataclass(frozen=True)
class Finished:
    seconds: float
    folder: Path
    report: dict[str, Any]
    peak_bytes: int

    def cases(self, *verdicts: str) -> list[dict[str, Any]]:
        return [
            each for each in self.report["cases"] if not verdicts or each["verdict"] in verdicts
        ]


@dataclass(frozen=True)
class Workspace:
    folder: Path
    seed: int

    def new_folder(self, label: str) -> Path:
        return Path(tempfile.mkdtemp(prefix=f"{label}-", dir=self.folder))

    def e2e(self, *options: object, seed: int = 0, cwd: Path | None = None) -> Finished:
        """A whole `runner e2e`, timed from outside. `seed` is added to the workspace's."""
        return self.run("e2e", *options, "--seed", self.seed + seed, cwd=cwd)

    def run(self, *arguments: object, cwd: Path | None = None) -> Finished:
        out = self.new_folder("run")
        start = time.monotonic()
        peak = peak_memory(*arguments, "--out", out, cwd=cwd)
        seconds = time.monotonic() - start
        report = json.loads(runner("report", out, "--format", "json").stdout)
        return Finished(seconds, out, report, peak)

    def recipe_sides(self, pr: int) -> list[str]:
        """The options for the releases either side of a PR, which are built if need be."""
        if (done := runner("envs", "prepare", pr)).returncode:
            raise RuntimeError(done.stderr)
        return ["--ref", f"ref_{pr}", "--new", f"pr_{pr}"]

    def second_install(self, python: Path) -> Path:
        """A new copy with files, and so pages in memory and luck, of its own."""
        copy = self.new_folder("install")
        shutil.copytree(python.parent.parent, copy, symlinks=True, dirs_exist_ok=True)
        os.sync()
        return copy / "bin" / "python"


Benchmark = Callable[[Workspace], Iterator[Figure]]


def runner(*arguments: object, cwd: Path | None = None) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-Pm", "runner", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd)


def peak_memory(*arguments: object, cwd: Path | None = None) -> int:
    """Runs a command. The memory is that of the `runner` process itself, without its children."""
    command, peak = [sys.executable, "-Pm", "runner", *map(str, arguments)], 0
    with tempfile.TemporaryFile("w+") as log:
        process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=log, cwd=cwd)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.05)
        log.seek(0)
        said = log.read()
        is_unknown = process.returncode == Exit.NOT_MEASURED and "the result is unknown" in said
        if process.returncode not in (Exit.OK, Exit.REGRESSION) and not is_unknown:
            raise RuntimeError(f"runner exited with {process.returncode}:\n{said}")
    return peak


def python_with(requirement: str) -> Path:
    return requirements.resolve([requirement], say)[0].python


def source_of(release: str, folder: Path) -> Path:
    """Unpacks its source distribution into the empty folder."""
    command = [
        sys.executable,
        "-m",
        "uv",
        "pip",
        "compile",
        "--no-deps",
        "-q",
        "--format=pylock.toml",
        "-",
    ]
    lock = subprocess.check_output(command, input=release, text=True)
    address = tomllib.loads(lock)["packages"][0]["sdist"]["url"]
    with urllib.request.urlopen(address) as source, tarfile.open(None, "r|gz", source) as archive:
        archive.extractall(folder, filter="data")
    [root] = folder.iterdir()
    return root


def import_seconds(python: Path) -> float:
    start = time.monotonic()
    subprocess.run([python, "-c", "import torch"], check=True)
    return time.monotonic() - start


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@contextmanager
def on_one_core() -> Iterator[None]:
    """For this process, and all that it starts meanwhile."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(allowed)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def off_by_5_percent(ratios: Sequence[float]) -> int:
    return sum(abs(math.log(each)) > math.log(1.05) for each in ratios)


def share(part: int, whole: int) -> str:
    return f"{part:,} of {whole:,} ({part / whole:.1%})"
