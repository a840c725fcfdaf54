"""asv itself on a project's suite, with its defaults, in environments that exist already."""

import itertools
import json
import math
import os
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.planting import GUESTS

# A benchmark's name, and the place of a case among its parameters.
CaseKey = tuple[str, int]
_LOOPS = 5


@dataclass(frozen=True)
class Asv:
    """`suite` is the folder of the benchmarks. All that asv writes goes into `folder`."""

    suite: Path
    folder: Path

    def cases(self, python: Path) -> dict[str, int]:
        """How many each benchmark has."""
        file = self.folder / "found.json"
        self._run(python, "-m", "asv.benchmark", "discover", self.suite, file)
        found = json.loads(file.read_text())
        return {own["name"]: math.prod(map(len, own["params"])) for own in found}

    def times(self, python: Path, names: Sequence[str]) -> dict[CaseKey, float]:
        """By `asv run`. Cases that fail or are skipped have none."""
        git = ["git", "-c", "user.name=x", "-c", "user.email=x@invalid"]
        self._run(*git, "init", "--quiet", "--initial-branch=main")
        self._run(*git, "commit", "--quiet", "--allow-empty", "-m", python)
        commit = self._run(*git, "rev-parse", "HEAD").strip()
        settings = {"version": 1, "project": "peer", "repo": ".", "branches": ["main"]}
        settings |= {"environment_type": "existing", "benchmark_dir": str(self.suite)}
        (self.folder / "asv.conf.json").write_text(json.dumps(settings))
        self._run(python, "-m", "asv", "machine", "--yes")
        wanted = [word for name in names for word in ("--bench", rf"^{name}(\(|$)")]
        self._run(python, "-m", "asv", "run", "--python=same", "--set-commit-hash", commit, *wanted)
        [file] = self.folder.glob(f"results/*/{commit[:8]}-*.json")
        rows = json.loads(file.read_text())["results"]
        return {
            (name, place): seconds
            for name, row in rows.items()
            for place, seconds in enumerate(row[0] or ())
            if seconds and not math.isnan(seconds)
        }

    def in_a_loop(self, pythons: Sequence[Path], key: CaseKey) -> float:
        """A case's ratio, by the best of five processes a side. They take turns, and time nothing
        else, so that a slow spell of the host falls on both sides."""
        command = GUESTS / "peer_loop.py", self.suite, "-".join(map(str, key))
        times = [
            float(self._run(python, *command).splitlines()[-1])
            for _, python in itertools.product(range(_LOOPS), pythons)
        ]
        return min(times[1::2]) / min(times[::2])

    def _run(self, *command: object) -> str:
        own = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "HOME": str(self.folder)}
        words = list(map(str, command))
        done = subprocess.run(
            words, cwd=self.folder, env=os.environ | own, stdout=subprocess.PIPE, text=True
        )
        if done.returncode not in (0, 2):  # asv gives 2 if a benchmark fails.
            raise RuntimeError(f"{words[:4]} exited with {done.returncode}:\n{done.stdout}")
        return done.stdout
