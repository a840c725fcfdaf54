"""The controlling process's memory, and the time of a report, as the cases grow."""

import sys
import time
from collections.abc import Iterator

from benchmarks.harness import Figure, Workspace, peak_memory, runner


def scale(work: Workspace) -> Iterator[Figure]:
    for cases in (1_000, 10_000):
        out = work.new_folder("run")
        options: list[object] = ["--ref", sys.executable, "--new", sys.executable]
        options += ["--library", "numpy", "--op", "add", "--max-numel", 1000]
        options += ["--cases", cases, "--seed", work.seed, "--out", out]
        peak = peak_memory("e2e", *options)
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
