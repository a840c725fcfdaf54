"""Refuses a comparison whose sides were meant to run other code, but import the same files."""

import json
import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from runner.analysis.errors import CannotMeasure
from runner.analysis.runs.manifest import Package
from runner.envs.tools import commands
from runner.sides.launch import Launch

_WHERE = """
import importlib.util, json, sys
specs = {name: importlib.util.find_spec(name) for name in sys.argv[1:]}
print(json.dumps({name: spec.origin for name, spec in specs.items() if spec and spec.origin}))
"""
_INSTALLED = {"site-packages", "dist-packages"}
_ADVICE = (
    "Keep that folder off the path: unset PYTHONPATH, and for pytest add "
    "`-o pythonpath= --import-mode=importlib`, and call `pytest` or `python -P -m pytest`. "
    "Benchmarks that lie inside the package need `runner e2e` with --pytest PATH or --asv DIR"
)


def check_not_same_code(
    launches: Sequence[Launch], sides: Sequence[Mapping[str, Package]], program: str = ""
) -> None:
    """One file on both sides is in order for a benchmark's own code, and for a library that is
    installed in both while something else is compared. `program` is that of a user's command."""
    ref, new = sides
    if launches[0].python == launches[1].python:
        return
    shared = _suspects(ref, new, [name for launch in launches for name in launch.modules])
    installed = [_installed_at(launch, list(shared)) if shared else {} for launch in launches]
    is_all_same = (launches[0].own, launches[0].setups, launches[0].stmt, _digests(ref)) == (
        launches[1].own, launches[1].setups, launches[1].stmt, _digests(new),
    )  # fmt: skip
    for name, place in shared.items():
        problem = f"both sides imported {name} from {place}, so no change to it could show"
        for launch, own in zip(launches, installed, strict=True):
            if name in own and not own[name].is_relative_to(place.resolve()):
                raise CannotMeasure(
                    f"{problem}. That hides the copy in {launch.side} ({launch.environment}). "
                    f"{_advice(launch, place, program)}"
                )
        if is_all_same and not _is_installed(place) and all(name in own for own in installed):
            raise CannotMeasure(
                f"{problem}. Both have it as an editable install, and nothing else differs; "
                "compare revisions with --ref git:main --new git:"
            )


def foreign_program(program: str, launch: Launch) -> Path | None:
    """The program, if it is a Python or a script of another environment than the side's."""
    found = Path(shutil.which(program, path=launch.variables(1, None)["PATH"]) or "")
    with suppress(OSError), found.open("rb") as file:
        # pip starts a script through sh if the interpreter's path is long or has a space.
        is_script = re.match(rb"#!(?!\S*env )(/bin/sh\n'''exec')?.*python", file.read(1000))
        if (is_script or found.name.startswith("python")) and found.parent != launch.python.parent:
            return found
    return None


def _suspects(
    ref: Mapping[str, Package], new: Mapping[str, Package], project: Sequence[str]
) -> dict[str, Path]:
    """What both imported from one place, with the project first.

    A tool from a third environment may import its own packages, and start each side's Python. So
    an installed package counts only if it is the project, or if no side imported a file of its own.
    """
    is_one_environment = _places(ref) == _places(new)
    names = sorted(ref.keys() & new.keys(), key=lambda name: (name not in project, name))
    return {
        name: Path(place)
        for name in names
        for place in set(ref[name].paths) & set(new[name].paths)
        if name.isidentifier() and (name in project or not name.startswith("_"))
        if not _is_installed(Path(place))
        or is_one_environment
        or (name in project and ref[name].paths == new[name].paths)
    }


def _advice(launch: Launch, place: Path, program: str) -> str:
    if found := foreign_program(program, launch):
        return (
            f"{found} belongs to another environment. Install it into the sides, as with "
            f"--require {'pytest-benchmark' if found.name == 'pytest' else 'PACKAGE'}"
        )
    if program and _is_installed(place):
        return "Use --require for what the command runs, and keep that folder off PYTHONPATH"
    return _ADVICE


def _is_installed(place: Path) -> bool:
    return not _INSTALLED.isdisjoint(place.parts)


def _places(packages: Mapping[str, Package]) -> set[str]:
    return {place for package in packages.values() for place in package.paths}


def _installed_at(launch: Launch, names: Sequence[str]) -> dict[str, Path]:
    """Where its interpreter finds them with no help from PYTHONPATH or the working directory."""
    printed = commands.output([launch.python, "-I", "-c", _WHERE, *names], launch.inherited)
    found = json.loads(printed.splitlines()[-1])
    return {
        name: Path(file).resolve()
        for name, file in found.items()
        if Path(file).is_file() and name not in sys.stdlib_module_names
    }


def _digests(packages: Mapping[str, Package]) -> dict[str, str]:
    return {name: package.digest for name, package in packages.items()}
