"""Environments with the user's own project, at a revision or as it is in the working tree."""

import hashlib
import os
import re
import shutil
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from runner.analysis.errors import CannotMeasure
from runner.envs import distributions
from runner.envs.build.checkout import PREFIX, Checkout
from runner.envs.build.compiler_variables import ccache_variables, with_aligned_functions
from runner.envs.build.shelf import Shelf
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
            code = [each for each in archive.namelist() if each.endswith((".py", ".so"))]
        return sorted({name for each in code if (name := re.split("[./]", each)[0]).isidentifier()})

    def requirements(self, require: Sequence[str]) -> list[str]:
        extras = [found[1][1:-1] for found in filter(None, map(EXTRAS.fullmatch, require))]
        own = f"{self.project}[{','.join(extras)}]" if extras else self.project
        return [f"{own} @ {self.path.as_uri()}", *(e for e in require if not EXTRAS.fullmatch(e))]


def environments(
    specs: Sequence[str],
    require: Sequence[str],
    python: str,
    beside: Sequence[Environment],
    say: Say,
) -> dict[str, Environment]:
    """By spec. They get the same versions of all else, and those that the sides `beside` have."""
    checkout = Checkout.here()
    commits = {e: checkout.commit(e.removeprefix(PREFIX)) if e != PREFIX else None for e in specs}
    wheels = {spec: _wheel(checkout, commit, python, say) for spec, commit in commits.items()}
    installed = [pin for environment in beside for pin in distributions.pins(environment)]
    pins = _pinned_alike(
        [each.requirements(require) for each in wheels.values()], python, installed
    )
    shelf, built = Shelf(home() / "projects", "project", python, say), {}
    for (spec, wheel), own in zip(wheels.items(), pins, strict=True):
        record = {"project": wheel.project, "modules": " ".join(wheel.modules)}
        record["provenance"] = f"built from {wheel.origin}"
        holds = f"{wheel.project} from {wheel.origin}"
        built[spec] = replace(shelf.pinned(holds, own, record), name=spec)
    replace(shelf, say=lambda _: None).prune(_KEPT, [each.prefix for each in built.values()])
    return built


def _pinned_alike(sides: list[list[str]], python: str, preferred: list[str]) -> list[list[str]]:
    """Each side prefers the other's versions, so they part only where their requirements do."""
    first = uv.pinned(sides[0], python, preferred)
    others = [uv.pinned(each, python, preferred + first) for each in sides[1:]]
    if others and {e for e in others[0] if "==" in e} != {e for e in first if "==" in e}:
        first = uv.pinned(sides[0], python, others[0])
    return [first, *others]


def _wheel(checkout: Checkout, commit: str | None, python: str, say: Say) -> _Wheel:
    origin = f"commit {commit[:10]}" if commit else "the working tree"
    source = f"{commit or checkout.digest()} {checkout.project} {python}"
    folder = home() / "wheels" / hashlib.sha256(source.encode()).hexdigest()[:16]
    folder.parent.mkdir(parents=True, exist_ok=True)
    with only_builder(folder, say):
        if not folder.exists():
            log = uv.log_for(folder.name)
            say(f"building a wheel from {origin}; the log is {log}")
            with scratch_folder(folder.parent) as scratch:
                tree, out = Path(scratch, "tree"), Path(scratch, "out")
                checkout.copy(commit, tree)
                project = tree / checkout.project
                variables = with_aligned_functions(project, os.environ | ccache_variables(tree))
                try:
                    uv.build_wheel(project, out, python, log, variables)
                except CannotMeasure as error:
                    raise CannotMeasure(f"cannot build {origin}: {error}") from None
                out.rename(folder)
            _prune_wheels(folder.parent)
        folder.touch()
    return _Wheel(next(folder.glob("*.whl")), origin)


def _prune_wheels(shelf: Path) -> None:
    for each in sorted(shelf.glob("[!.]*"), key=lambda each: -each.stat().st_mtime)[_KEPT:]:
        shutil.rmtree(each, ignore_errors=True)
        uv.log_for(each.name).unlink(missing_ok=True)
