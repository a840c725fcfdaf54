"""Environments with the user's own project, at a revision or as it is in the working tree."""

import hashlib
import json
import os
import re
import shutil
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import filterfalse
from pathlib import Path

from runner.analysis.errors import CannotMeasure
from runner.envs import distributions
from runner.envs.build import build_inputs
from runner.envs.build.checkout import PREFIX, Checkout
from runner.envs.build.compiler_variables import ccache_variables, with_aligned_functions
from runner.envs.build.kept_builds import KeptBuilds
from runner.envs.build.whole_build import Say, only_builder
from runner.envs.environment import Environment, home
from runner.envs.tools import uv
from runner.envs.tools.janitor import scratch_folder

# As a requirement, the project's own extras.
EXTRAS = re.compile(r"\.(\[[\w.,\s-]+\])")
# Wheels, and environments. Each edit of the working tree makes another.
_KEPT = 30


@dataclass(frozen=True)
class _Wheel:
    path: Path
    origin: str

    @property
    def project(self) -> str:
        return self.path.name.partition("-")[0]

    @property
    def modules(self) -> list[str]:
        """What it installs at the top level."""
        with zipfile.ZipFile(self.path) as archive:
            return sorted(distributions.top_level(archive.namelist(), self.project))

    def requirements(self, require: Sequence[str]) -> list[str]:
        extras = [found[1][1:-1] for found in filter(None, map(EXTRAS.fullmatch, require))]
        own = f"{self.project}[{','.join(extras)}]" if extras else self.project
        return [f"{own} @ {self.path.as_uri()}", *filterfalse(EXTRAS.fullmatch, require)]


def environments(
    specs: Sequence[str],
    require: Sequence[str],
    python: str,
    preferred: Mapping[str, str],
    other_sides: Sequence[Sequence[str]],
    say: Say,
) -> dict[str, Environment]:
    """By spec. All else is in the `preferred` versions, or in ones that `other_sides` allow too."""
    wheels = dict(zip(specs, _wheels(specs, python, say), strict=True))
    wanted = [wheel.requirements(require) for wheel in wheels.values()]
    pins = uv.pinned_alike([*wanted, *other_sides], python, preferred)
    kept, built = KeptBuilds(home() / "projects", "project", python, say), {}
    for (spec, wheel), own in zip(wheels.items(), pins, strict=False):
        record = {"project": wheel.project, "modules": " ".join(wheel.modules)}
        record["provenance"] = f"built from {wheel.origin}"
        holds = f"{wheel.project} from {wheel.origin}"
        built[spec] = replace(kept.pinned(holds, own, record), name=spec)
    replace(kept, say=lambda _: None).prune(_KEPT, [side.prefix for side in built.values()])
    return built


def _wheels(specs: Sequence[str], python: str, say: Say) -> Iterator[_Wheel]:
    """All are built with the same tools, and kept under all that decides what they hold."""
    checkout = Checkout.here()
    revisions = (spec.removeprefix(PREFIX) for spec in specs)
    commits = [checkout.commit(revision) if revision else None for revision in revisions]
    files = [checkout.texts(commit, build_inputs.BUILD_FILES) for commit in commits]
    tools = uv.pinned_alike(list(map(build_inputs.requirements, files)), python, {})
    interpreter = Path(uv.installed_python(python) or "/").resolve()
    host = [python, str(interpreter), build_inputs.compilers()]
    for commit, own_files, pins in zip(commits, files, tools, strict=True):
        source = [commit or checkout.digest(), str(checkout.project)]
        key = json.dumps([source, host, pins, build_inputs.variables(own_files)])
        folder = home() / "wheels" / hashlib.sha256(key.encode()).hexdigest()[:16]
        yield _wheel(folder, checkout, commit, python, pins, say)


def _wheel(
    folder: Path, checkout: Checkout, commit: str | None, python: str, tools: list[str], say: Say
) -> _Wheel:
    origin = f"commit {commit[:10]}" if commit else "the working tree"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with only_builder(folder, say):
        if not folder.exists():
            log = uv.log_for(folder.name)
            say(f"building a wheel from {origin}; the log is {log}")
            with scratch_folder(folder.parent) as scratch:
                tree, out, pins = scratch / "tree", scratch / "out", scratch / "pins.txt"
                pins.write_text("\n".join(tools))
                try:
                    checkout.copy(commit, tree, say)
                    project = tree / checkout.project
                    variables = with_aligned_functions(project, os.environ | ccache_variables(tree))
                    uv.build_wheel(project, out, python, log, variables, pins)
                except CannotMeasure as error:
                    raise CannotMeasure(f"cannot build {origin}: {error}") from None
                out.rename(folder)
            _prune_wheels(folder.parent)
        folder.touch()
    return _Wheel(next(folder.glob("*.whl")), origin)


def _prune_wheels(parent: Path) -> None:
    for folder in sorted(parent.glob("[!.]*"), key=lambda folder: -folder.stat().st_mtime)[_KEPT:]:
        shutil.rmtree(folder, ignore_errors=True)
        uv.log_for(folder.name).unlink(missing_ok=True)
