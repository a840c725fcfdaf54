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


def environment_specs(s: Sides) -> tuple[str, str]:
    if s.test_variance and (s.new_vars or s.new_setup or s.new_stmt):
        raise UserError(
            "--test-variance runs ref against itself, so new takes no settings of its own"
        )
    if s.pr is not None:
        if s.ref or s.new:
            raise UserError(
                "give either --pr or --ref and --new; --recipe runs a PR's cases on any builds"
            )
        return f"ref_{s.pr}", f"ref_{s.pr}" if s.test_variance else f"pr_{s.pr}"
    if not s.ref:
        raise UserError("say what to compare: --pr N, or --ref ENV --new ENV")
    if not (s.new or s.test_variance or s.differ_otherwise):
        raise UserError("--ref needs --new, or --test-variance to compare it with itself")
    return s.ref, s.new or s.ref


def launches_for(
    s: Sides, environments: Sequence[Environment], scratch: Path, withheld: Sequence[str] = ()
) -> list[Launch]:
    own = {"ref": (s.ref_vars, s.ref_setup, None), "new": (s.new_vars, s.new_setup, s.new_stmt)}
    if s.test_variance:
        own["new"] = own["ref"]
    variables = {each: activated(each, withheld) for each in set(environments)}
    return [
        Launch(
            side,
            environment.name,
            environment.python,
            variables[environment],
            scratch / side,
            logs=scratch / "logs",
            own=own[side][0],
            setups=(s.setup, own[side][1]),
            stmt=own[side][2],
            folder=s.folder if s.folder and Path(s.folder).is_dir() else str(Path.cwd()),
            modules=environment.modules,
        )
        for side, environment in zip(own, environments, strict=True)
    ]


def choose_library(candidates: Sequence[str], launches: Sequence[Launch]) -> str:
    """The first candidate that both sides have. A side named `numpy==2.2.6` means NumPy."""
    installed = [[*installed_libraries(each), NO_LIBRARY] for each in launches]
    shared = [each for each in candidates if all(each in side for side in installed)]
    if not shared:
        lacking = next(
            (
                each
                for each, has in zip(launches, installed, strict=True)
                if not set(has) & set(candidates)
            ),
            None,
        )
        if lacking is None:
            raise UserError("the two sides have no library in common")
        raise UserError(
            f"{lacking.side} ({lacking.environment}) has no {' or '.join(candidates)} installed"
        )
    required = re.match(r"(\w+)\s*[=<>~!@]", launches[0].environment)
    return required[1] if required and required[1] in shared else shared[0]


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
    paths = tuple(each for each in paths if not Path(each).is_relative_to(launch.scratch))
    return replace(launch, watched=paths, stamp=fingerprint.stamp(paths))
