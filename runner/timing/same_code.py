"""Refuses a comparison whose sides were meant to run other code, but import the same files."""

import json
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from runner.analysis.errors import CannotMeasure
from runner.analysis.runs.manifest import Package
from runner.envs.tools import commands
from runner.timing.launch import Launch

_WHERE = """
import importlib.util, json, sys
specs = {name: importlib.util.find_spec(name) for name in sys.argv[1:]}
print(json.dumps({name: spec.origin for name, spec in specs.items() if spec and spec.origin}))
"""
_INSTALLED = {"site-packages", "dist-packages"}
_ADVICE = (
    "Keep that folder off the path: unset PYTHONPATH, and for pytest add "
    "`-o pythonpath= --import-mode=importlib`, and call `pytest` or `python -P -m pytest`"
)


def check_not_same_code(launches: Sequence[Launch], sides: Sequence[Mapping[str, Package]]) -> None:
    """One file on both sides is in order for a benchmark's own code, and for a library that is
    installed in both while something else is compared."""
    ref, new = sides
    if launches[0].python == launches[1].python:
        return
    shared = {
        name: Path(place)
        for name in ref.keys() & new.keys()
        for place in set(ref[name].paths) & set(new[name].paths)
        if name.isidentifier() and name != "__main__" and _INSTALLED.isdisjoint(Path(place).parts)
    }
    installed = [_installed_at(each, sorted(shared)) if shared else {} for each in launches]
    is_all_same = (launches[0].own, launches[0].setups, launches[0].stmt, _digests(ref)) == (
        launches[1].own, launches[1].setups, launches[1].stmt, _digests(new),
    )  # fmt: skip
    for name, place in sorted(shared.items()):
        problem = f"both sides imported {name} from {place}, so no change to it could show"
        for launch, own in zip(launches, installed, strict=True):
            if name in own and not own[name].is_relative_to(place.resolve()):
                raise CannotMeasure(
                    f"{problem}. That hides the copy in {launch.side} ({launch.environment}). "
                    f"{_ADVICE}"
                )
        if is_all_same and all(name in each for each in installed):
            raise CannotMeasure(
                f"{problem}. Both have it as an editable install, and nothing else differs; "
                "compare revisions with --ref git:main --new git:"
            )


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
    return {name: each.digest for name, each in packages.items()}
