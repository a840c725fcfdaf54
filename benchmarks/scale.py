"""The controlling process's memory, and the time of a report, as the cases grow."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress

import psutil

from benchmarks.harness import Figure, Workspace, runner


def scale(work: Workspace) -> Iterator[Figure]:
    for cases in (1_000, 10_000):
        out = work.new_folder("run")
        options: list[object] = ["--ref", sys.executable, "--new", sys.executable]
        options += ["--library", "numpy", "--op", "add", "--max-numel", 1000]
        options += ["--cases", cases, "--seed", work.seed, "--out", out]
        peak = _peak_memory([sys.executable, "-m", "runner", "e2e", *map(str, options)])
        yield Figure(
            f"Controller's peak memory, {cases:,} cases",
            f"{peak / 1e6:.0f} MB",
            "under 300 MB",
            peak < 300e6,
        )
        for name in ("text", "json"):
            start = time.monotonic()
            runner("report", out, "--format", name).check_returncode()
            seconds = time.monotonic() - start
            yield Figure(
                f"Report as {name}, {cases:,} cases", f"{seconds:.1f} s", "under 5 s", seconds < 5
            )


def _peak_memory(command: list[str]) -> int:
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process, suppress(psutil.Error):
        while process.poll() is None:
            peak = max(peak, psutil.Process(process.pid).memory_info().rss)
            time.sleep(0.02)
    if process.returncode not in (0, 1):
        raise RuntimeError(f"runner e2e exited with {process.returncode}")
    return peak
