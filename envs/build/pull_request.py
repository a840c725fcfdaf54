"""Builds `ref_N` and `pr_N`, from the releases either side of a PR or from its source."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from analysis.errors import UserError
from envs import find
from envs.build import revision, whole_build
from envs.build.recipes import recipes
from envs.build.whole_build import Contents, Say
from envs.environment import Environment, home
from envs.tools import conda, uv

_SIDES = ("ref", "pr")
_RELEASES = "these are the releases either side of the PR, which hold other changes too"


@dataclass(frozen=True)
class SourceOptions:
    repo: str
    target: str | None
    build: revision.BuildOptions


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
    python = python or (recipe.python if recipe else uv.OWN_PYTHON)
    if options:
        sides = _from_source(pr, options, python, say)
    elif recipe and recipe.releases:
        sides = [_from_wheels(recipe.releases[side], python) for side in _SIDES]
    else:
        known = ", ".join(str(each.pr) for each in recipes().values() if each.releases)
        op = recipe.op if recipe else "NAME"
        raise UserError(
            f"no released builds are known to bracket PR {pr} (as they are for {known}). Add "
            "--source to compile it, which takes hours for PyTorch, or compare builds that you "
            f"have: runner e2e --ref A --new B --op {op} --num-gpus 4"
        )
    tool = conda.tool() if use_conda else None
    placed = {_prefix(f"{name}_{pr}", tool): side for name, side in zip(_SIDES, sides, strict=True)}
    for prefix, side in placed.items():
        whole_build.check_replaceable(prefix, side.record, force)
    return [side.build(prefix, say, force, tool) for prefix, side in placed.items()]


def _prefix(name: str, tool: Path | None) -> Path:
    if existing := find.lookup(name):
        return existing.prefix
    return conda.prefix_for(tool, name) if tool else home() / "envs" / name


def _from_wheels(requirements: list[str], python: str) -> Contents:
    record = {"holds": f"{' '.join(requirements)} on Python {python}", "provenance": _RELEASES}
    return Contents(record, python, uv.wheels(requirements))


def _from_source(pr: int, options: SourceOptions, python: str, say: Say) -> list[Contents]:
    say(f"fetching pull request {pr} from {options.repo}")
    repository = revision.Repository(options.repo)
    base, head = repository.pull_request(pr, options.target)
    provenance = f"built from source: PR {pr} at {head[:10]} against its merge-base {base[:10]}"

    def install(commit: str, environment: Environment, log: Path) -> None:
        checkout = home() / "checkouts" / environment.name
        say(f"compiling in {checkout}; the log is {log}")
        repository.check_out(commit, checkout, log)
        revision.compile_into(environment, checkout, options.build, log)

    def contents(commit: str) -> Contents:
        holds = f"{repository.url} at {commit[:10]} on Python {python} {options.build}".strip()
        labelled = {"provenance": provenance} if commit == head else {}
        return Contents({"holds": holds, **labelled}, python, partial(install, commit))

    return [contents(base), contents(head)]
