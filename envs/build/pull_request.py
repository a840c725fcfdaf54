"""Builds `ref_N` and `pr_N`, from the releases either side of a PR or from its source."""

import shlex
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from analysis.errors import UserError
from envs import find
from envs.build import revision, whole_build
from envs.build.recipes import recipes
from envs.build.whole_build import Say
from envs.environment import Environment, home
from envs.tools import conda, uv

_RELEASES = "these are the releases either side of the PR, which hold other changes too"


@dataclass(frozen=True)
class SourceOptions:
    repo: str = revision.PYTORCH
    target: str | None = None
    requirements: Sequence[str] = ()
    flags: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _Contents:
    record: dict[str, str]
    install: Callable[[Environment, Path], None]


def prepare(
    pr: int,
    options: SourceOptions | None,
    python: str | None,
    use_conda: bool,
    force: bool,
    say: Say,
) -> list[Environment]:
    """From source if there are `options`, else from the recipe's releases."""
    recipe = recipes().get(pr) if not options or options.repo == revision.PYTORCH else None
    python = python or (recipe.python if recipe else "{}.{}".format(*sys.version_info))
    if options:
        sides = _from_source(pr, options, python, say)
    elif recipe and recipe.releases:
        sides = [_from_wheels(recipe.releases[side], python) for side in ("ref", "pr")]
    else:
        known = ", ".join(str(each.pr) for each in recipes().values() if each.releases)
        op = recipe.op if recipe else "NAME"
        raise UserError(
            f"no released builds are known to bracket PR {pr} (as they are for {known}). Add "
            "--source to compile it, which takes hours for PyTorch, or compare builds that you "
            f"have: runner e2e --ref A --new B --op {op} --num-gpus 4"
        )
    tool = conda.tool() if use_conda else None
    prefixes = [_prefix(name, tool) for name in (f"ref_{pr}", f"pr_{pr}")]
    for prefix, side in zip(prefixes, sides, strict=True):
        whole_build.check_replaceable(prefix, side.record, force)
    return [
        whole_build.build(
            prefix, side.record, partial(_fill, prefix, side, python, tool), say, force
        )
        for prefix, side in zip(prefixes, sides, strict=True)
    ]


def _prefix(name: str, tool: Path | None) -> Path:
    if existing := find.lookup(name):
        return existing.prefix
    return conda.prefix_for(tool, name) if tool else home() / "envs" / name


def _fill(prefix: Path, contents: _Contents, python: str, tool: Path | None) -> None:
    log = uv.log_for(prefix.name)
    if tool:
        conda.create(tool, prefix, python, log)
    else:
        uv.create(prefix, python, log)
    contents.install(Environment.at(prefix), log)


def _from_wheels(requirements: list[str], python: str) -> _Contents:
    return _Contents(
        {"holds": f"{' '.join(requirements)} on Python {python}", "provenance": _RELEASES},
        lambda environment, log: uv.install(environment, [*uv.WHEELS_ONLY, *requirements], log),
    )


def _from_source(pr: int, options: SourceOptions, python: str, say: Say) -> list[_Contents]:
    say(f"fetching pull request {pr} from {options.repo}")
    repository = revision.Repository(options.repo)
    base, head = repository.pull_request(pr, options.target)
    provenance = f"built from source: PR {pr} at {head[:10]} against its merge-base {base[:10]}"
    settings = shlex.join([*options.requirements, *(f"{k}={v}" for k, v in options.flags.items())])

    def install(commit: str, environment: Environment, log: Path) -> None:
        checkout = home() / "checkouts" / environment.name
        say(f"compiling in {checkout}; the log is {log}")
        repository.check_out(commit, checkout, log)
        revision.compile_into(environment, checkout, options.requirements, options.flags, log)

    def contents(commit: str) -> _Contents:
        holds = f"{repository.url} at {commit[:10]} on Python {python} {settings}".strip()
        labelled = {"provenance": provenance} if commit == head else {}
        return _Contents({"holds": holds, **labelled}, partial(install, commit))

    return [contents(base), contents(head)]
