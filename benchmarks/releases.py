"""Nights over real NumPy releases, run as cron runs them, and their bisection."""

import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.harness import Figure, Workspace, runner
from runner.envs.environment import home

RELEASES = ("1.26.4", "2.0.2", "2.2.6", "2.3.5")
EXPECTED = [[], ["new"], ["still open"], ["fixed"]]
# The regression is in the AVX2 code.
_HIDDEN = "AVX512F AVX512CD AVX512_SKX AVX512_CLX AVX512_CNL AVX512_ICL"
_CONFIG = """
history = "history"
variables = {{ RUNNER_HOME = {home} }}
[ref]
environment = "numpy==1.26.4"
variables = {variables}
[new]
requirement = "numpy=={release}"
variables = {variables}
folder = "builds"
keep = 1
[cases]
cases_from = "sorted.jsonl"
"""


def nights(folder: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """The exit status and the summary of each."""
    inputs = (
        {"shape": [size], "dtype": dtype, "values": "sorted"}
        for size in (5000, 50_000)
        for dtype in ("int64", "float32")
    )
    lines = (json.dumps({"op": "argsort", "library": "numpy", "inputs": [each]}) for each in inputs)
    (folder / "sorted.jsonl").write_text("\n".join(lines))
    config, variables = folder / "numpy.toml", f'{{ NPY_DISABLE_CPU_FEATURES = "{_HIDDEN}" }}'
    for release in RELEASES:
        config.write_text(
            _CONFIG.format(home=json.dumps(str(home())), variables=variables, release=release)
        )
        command = [sys.executable, "-m", "runner", "nightly", str(config), "--format", "json"]
        done = subprocess.run(
            command, env={}, cwd="/", stdout=subprocess.PIPE, stdin=subprocess.DEVNULL
        )
        yield done.returncode, json.loads(done.stdout)


def first_slow(night: dict[str, Any], out: Path) -> str | None:
    builds = (f"numpy=={each}" for each in RELEASES)
    done = runner("bisect", night["folder"], *builds, "--out", out, "--format", "json")
    found: str | None = json.loads(done.stdout)["first_slow"]
    return found


def releases(work: Workspace) -> Iterator[Figure]:
    summaries = [summary for _, summary in nights(work.new_folder("nights"))]
    states = [[each["state"] for each in night["regressions"]] for night in summaries]
    shown = (
        ", ".join(f"{e['state']} {e['ratio']:.2f}x" for e in night["regressions"]) or "nothing"
        for night in summaries
    )
    value = "; ".join(f"{release}: {each}" for release, each in zip(RELEASES, shown, strict=True))
    yield Figure("argsort of sorted data", value, "new, still open, fixed", states == EXPECTED)
    named = first_slow(summaries[2], work.new_folder("bisect"))
    yield Figure("Bisection names", str(named), "2.0.2", named == "numpy==2.0.2")
