"""From the settings to the two sides of a run."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from runner.analysis.errors import UserError
from runner.analysis.runs.calls import NO_LIBRARY
from runner.analysis.runs.manifest import Side
from runner.envs import distributions, fingerprint
from runner.envs.activation import activated
from runner.envs.build import requirements
from runner.envs.environment import Environment
from runner.settings import Sides
from runner.sides.launch import Launch
from runner.sides.probe import installed_libraries


def environment_specs(sides: Sides) -> tuple[str, str]:
    if sides.test_variance and (sides.new_vars or sides.new_setup or sides.new_stmt):
        raise UserError(
            "--test-variance runs ref against itself, so new takes no settings of its own"
        )
    if sides.pr is not None:
        if sides.ref or sides.new:
            raise UserError(
                "give either --pr or --ref and --new; --recipe runs a PR's cases on any builds"
            )
        return f"ref_{sides.pr}", f"ref_{sides.pr}" if sides.test_variance else f"pr_{sides.pr}"
    if not sides.ref:
        raise UserError("say what to compare: --pr N, or --ref ENV --new ENV")
    if not (sides.new or sides.test_variance or sides.differ_otherwise):
        raise UserError("--ref needs --new, or --test-variance to compare it with itself")
    return sides.ref, sides.new or sides.ref


def launches_for(
    sides: Sides, environments: Sequence[Environment], scratch: Path, withheld: Sequence[str] = ()
) -> list[Launch]:
    own = {
        "ref": (sides.ref_vars, sides.ref_setup, None),
        "new": (sides.new_vars, sides.new_setup, sides.new_stmt),
    }
    if sides.test_variance:
        own["new"] = own["ref"]
    variables = {environment: activated(environment, withheld) for environment in set(environments)}
    return [
        Launch(
            side,
            environment.name,
            environment.python,
            variables[environment],
            scratch / side,
            logs=scratch / "logs",
            own=own[side][0],
            setups=(sides.setup, own[side][1]),
            stmt=own[side][2],
            folder=sides.folder
            if sides.folder and Path(sides.folder).is_dir()
            else str(Path.cwd()),
            modules=environment.modules,
        )
        for side, environment in zip(own, environments, strict=True)
    ]


def choose_library(candidates: Sequence[str], launches: Sequence[Launch]) -> str:
    """The first candidate that both sides have. A side named `numpy==2.2.6` means NumPy."""
    shared = list(candidates)
    for launch in launches:
        installed = {*installed_libraries(launch, candidates), NO_LIBRARY}
        if installed.isdisjoint(candidates):
            raise UserError(
                f"{launch.side} ({launch.environment}) has no {' or '.join(candidates)} installed"
            )
        shared = [library for library in shared if library in installed]
    if not shared:
        raise UserError("the two sides have no library in common")
    required = re.match(r"(\w+)\s*[=<>~!@]", launches[0].environment)
    return required[1] if required and required[1] in shared else shared[0]


def named_package(environments: Sequence[Environment]) -> str | None:
    """The main module of what the sides were built for: first of that whose versions differ."""
    ref, new = environments
    names = dict.fromkeys([*requirements.requested(new), *requirements.requested(ref)])
    before, after = map(distributions.installed, environments) if names else ({}, {})
    for name in sorted(names, key=lambda name: before.get(name) == after.get(name)):
        if modules := distributions.modules(ref, name):
            return modules[0]
    return None


def built_as(side: Side, environment: Environment) -> Side:
    """With what its environment holds, and what runner knows from having built it."""
    return replace(
        side,
        provenance=environment.provenance,
        project=environment.record.get("project", ""),
        modules=environment.modules,
        installed=distributions.installed(environment),
        requested=requirements.requested(environment),
    )


def watching(launch: Launch, side: Side) -> Launch:
    """The launch, set to notice any change to the code that the side imported."""
    paths = tuple(path for package in side.build.packages.values() for path in package.paths)
    # What the set-up compiles into the side's own caches is rebuilt at will.
    paths = tuple(path for path in paths if not Path(path).is_relative_to(launch.scratch))
    return replace(launch, watched=paths, stamp=fingerprint.stamp(paths))
