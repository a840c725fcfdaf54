"""Other tools' methods, on the cases of a finished run, with one build on both sides."""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import runner.sides.input_data
from benchmarks.harness import Finished, off_by_5_percent
from benchmarks.planting import GUESTS
from runner.analysis.runs.cases import Case
from runner.analysis.runs.codec import to_plain
from runner.analysis.runs.run_folder import read_run

_BATCH = 8
_ASV_SUITE = """
from .peer_case import CASES, names_for

class Suite:
    params = list(range(len(CASES)))
    timeout = 600

    def setup(self, index):
        self.call = eval("lambda: " + CASES[index]["stmt"], names_for(CASES[index]))

    def time_case(self, index):
        self.call()
"""


@dataclass(frozen=True)
class Trial:
    """`flagged` cases are those that the tool calls changed: each is a false alarm."""

    seconds: float
    ratios: Sequence[float]
    flagged: int
    unanswered: int = 0

    @classmethod
    def of(cls, run: Finished) -> "Trial":
        ratios = [each["ratio"] for each in run.cases() if each["ratio"]]
        return cls(
            run.seconds, ratios, len(run.cases("slower", "faster")), len(run.cases("undecided"))
        )

    def __str__(self) -> str:
        return (
            f"{self.seconds:.0f} s; {off_by_5_percent(self.ratios)} of {len(self.ratios)} off by "
            f"over 5%, {self.flagged} flagged, {self.unanswered} with no answer"
        )


def cases_of(run: Finished) -> list[Case]:
    return [each for each in read_run(run.folder).cases.values() if each.origin == "drawn"]


class Peers:
    def __init__(self, python: Path, cases: Sequence[Case], folder: Path) -> None:
        self._python, self._cases, self._folder = python, cases, folder
        self._suite = folder / "suite"
        self._suite.mkdir()
        for file in (
            GUESTS / "peer_case.py",
            GUESTS / "peer_main.py",
            runner.sides.input_data.__file__,
        ):
            shutil.copy(file, self._suite)
        (self._suite / "cases.json").write_text(json.dumps(to_plain(cases)))

    def _run(self, *arguments: object) -> str:
        variables = {**os.environ, "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
        command = [str(each) for each in (self._python, *arguments)]
        return subprocess.check_output(command, text=True, cwd=self._folder, env=variables)

    def times(self, method: str, indices: Sequence[int] | None = None) -> list[list[float]]:
        indices = indices or range(len(self._cases))
        return list(json.loads(self._run(self._suite / "peer_main.py", method, *indices)))

    def floor(self) -> float:
        """Seconds for one call of every case on each side, and nothing else."""
        return 2 * sum(each[0] for each in self.times("one_call"))

    def baseline(self, replicates: int) -> Trial:
        """PyTorch's former end_to_end.py: per batch a process for ref, then one for the PR."""
        start = time.monotonic()
        sides: list[list[list[float]]] = [[[] for _ in self._cases] for _ in range(2)]
        for _ in range(replicates):
            for first in range(0, len(self._cases), _BATCH):
                batch = range(first, min(first + _BATCH, len(self._cases)))
                for side in sides:
                    for index, times in zip(batch, self.times("timer", batch), strict=True):
                        side[index] += times
        low, median, high = np.array(
            [[np.percentile(each, [25, 50, 75]) for each in side] for side in sides]
        ).T
        noisy = ((high - low) / median > 0.1).any(axis=1)
        ratios = median[:, 1] / median[:, 0]
        flagged = off_by_5_percent(ratios[~noisy])
        return Trial(time.monotonic() - start, ratios.tolist(), flagged, int(noisy.sum()))

    def asv(self, launch: str) -> Trial:
        """`asv run` twice in the existing environment, then `asv compare`, with its defaults.

        `launch` is `spawn`, for fresh interpreters, or `forkserver`.
        """
        (self._suite / "__init__.py").touch()
        (self._suite / "timed.py").write_text(_ASV_SUITE)
        git = ["git", "-C", str(self._folder), "-c", "user.name=x", "-c", "user.email=x@invalid"]
        subprocess.run([*git, "init", "--quiet", "--initial-branch=main"], check=True)
        settings = {"version": 1, "project": "peer", "repo": ".", "branches": ["main"]}
        settings |= {"environment_type": "existing", "benchmark_dir": "suite"}
        (self._folder / "asv.conf.json").write_text(json.dumps(settings))
        asv = ["-c", _ASV_AT_HOME, self._folder]
        self._run(*asv, "machine", "--yes")
        commits, start = [], time.monotonic()
        for side in ("ref", "new"):
            subprocess.run([*git, "commit", "--quiet", "--allow-empty", "-m", side], check=True)
            commits.append(subprocess.check_output([*git, "rev-parse", "HEAD"], text=True).strip())
            options = ["--python=same", "--launch-method", launch, "--set-commit-hash", commits[-1]]
            self._run(*asv, "run", *options)
        table = self._run(*asv, "compare", *commits)
        seconds = time.monotonic() - start
        ref, new = map(self._asv_times, commits)
        flagged = sum(line.startswith(("| +", "| -")) for line in table.splitlines())
        return Trial(seconds, (new / ref).tolist(), flagged)

    def _asv_times(self, commit: str) -> Any:
        [file] = self._folder.glob(f"results/*/{commit[:8]}-*.json")
        [row] = json.loads(file.read_text())["results"].values()
        return np.array(row[0])

    def pyperf(self) -> Trial:
        """`pyperf timeit` on each side, then `pyperf compare_to`, all with defaults."""
        start, ratios, flagged = time.monotonic(), [], 0
        for index, case in enumerate(self._cases):
            setup = f"import suite.peer_case as p; globals().update(p.names_for(p.CASES[{index}]))"
            files = [self._folder / f"{index}-{side}.json" for side in ("ref", "new")]
            for file in files:
                self._run("-m", "pyperf", "timeit", "--quiet", "-o", file, "-s", setup, case.stmt)
            ref, new = map(_pyperf_mean, files)
            ratios.append(new / ref)
            verdict = self._run("-m", "pyperf", "compare_to", "--min-speed", 5, *files)
            flagged += "slower" in verdict or "faster" in verdict
        return Trial(time.monotonic() - start, ratios, flagged)


# asv keeps its description of the machine in the home folder, which is not ours to write in.
_ASV_AT_HOME = (
    "import os, sys; os.environ['HOME'] = sys.argv.pop(1); from asv.main import main; main()"
)


def _pyperf_mean(file: Path) -> float:
    runs = json.loads(file.read_text())["benchmarks"][0]["runs"]
    return float(np.mean([value for run in runs for value in run.get("values", [])]))
