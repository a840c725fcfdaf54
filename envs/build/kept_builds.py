"""Environments for what moves: the newest versions of a requirement, and a branch's commits."""

import hashlib
import json
import os
import shutil
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.requirements import Requirement

from runner.analysis.text.secrets import blanked
from runner.envs.build.compiling import BuildOptions, Compilation
from runner.envs.build.revision import Repository
from runner.envs.build.whole_build import Blueprint, Say
from runner.envs.environment import RECORD, Environment, unfinished_marker
from runner.envs.tools import uv


@dataclass(frozen=True)
class KeptBuilds:
    """A folder of environments. Each records its `owner`, which prunes no others."""

    folder: Path
    owner: str
    python: str
    say: Say

    @property
    def _cache(self) -> Path:
        """uv never drops a wheel by itself, and the user's own cache is not ours to clean."""
        return self.folder / ".uv-cache"

    def newest(self, requirements: Sequence[str], pre: bool, index: str | None) -> Environment:
        # In variables, since command lines are logged and an index's address may hold a password.
        chosen = {"UV_PRERELEASE": "allow" if pre else None, "UV_INDEX": index}
        chosen["UV_CACHE_DIR"] = str(self._cache)
        variables = {**os.environ, **{name: value for name, value in chosen.items() if value}}
        pins = uv.newest(requirements, self.python, variables)
        self.say(f"{' '.join(requirements)} is now {' '.join(pins)}")
        names = " ".join(Requirement(text).name for text in requirements)
        return self._build(" ".join(pins), uv.wheels(pins, variables), index, requested=names)

    def commit(self, repository: Repository, commit: str, options: BuildOptions) -> Environment:
        def install(environment: Environment, log: Path) -> None:
            checkout = environment.prefix / "checkout"
            self.say(f"compiling {commit[:10]}; the log is {log}")
            repository.check_out(commit, checkout, log)
            Compilation(environment, checkout, options, log, self.say).run()
            shutil.rmtree(checkout)

        holds = f"commit {commit[:10]} {options}".strip()
        return self._build(holds, install, commit, provenance=f"built from commit {commit[:10]}")

    def pinned(self, holds: str, pins: Sequence[str], record: Mapping[str, str]) -> Environment:
        def install(environment: Environment, log: Path) -> None:
            uv.install(environment, ["--no-deps", *pins], log)

        return self._build(holds, install, " ".join(pins), **record)

    def prune(self, keep: int, spared: Collection[Path]) -> None:
        """Removes all but the `keep` that were last asked for, and the `spared`."""
        own = list(filter(self._owns, self.folder.glob("*")))
        own.sort(key=lambda prefix: (prefix / RECORD).stat().st_mtime, reverse=True)
        for prefix in own[keep:]:
            if prefix.resolve() not in map(Path.resolve, spared):
                self.say(f"removing {prefix}")
                if self._cache.exists():
                    outdated = _pins(prefix) - _pins(own[0])
                    uv.forget(sorted(pin.partition("==")[0] for pin in outdated), self._cache)
                unfinished_marker(prefix).touch()
                shutil.rmtree(prefix)
                unfinished_marker(prefix).unlink()
                uv.log_for(prefix.name).unlink(missing_ok=True)

    def _owns(self, prefix: Path) -> bool:
        return not prefix.is_symlink() and Environment.at(prefix).record.get("owner") == self.owner

    def _build(
        self, holds: str, install: uv.Installer, origin: str | None, **more: str
    ) -> Environment:
        record = {"holds": f"{blanked(holds)} on Python {self.python}", "owner": self.owner, **more}
        origin = origin if blanked(holds) == holds else f"{origin} {holds}"
        name = hashlib.sha256(json.dumps([record, origin]).encode()).hexdigest()[:12]
        environment = Blueprint(record, self.python, install).build(self.folder / name, self.say)
        (environment.prefix / RECORD).touch()
        return environment


def _pins(prefix: Path) -> set[str]:
    return {word for word in Environment.at(prefix).record["holds"].split() if "==" in word}
