"""Builds `ref_N` and `pr_N`, from wheels either side of a PR or from its source."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from packaging.version import Version

from runner.analysis.errors import CannotMeasure, UserError
from runner.analysis.text import units
from runner.analysis.text.secrets import blanked
from runner.analysis.text.tables import printable
from runner.envs import find
from runner.envs.build import preflight, python_only, pytorch, whole_build
from runner.envs.build.compiling import BuildOptions, Compilation, wheels_in
from runner.envs.build.nightly_wheels import NightlyWheels
from runner.envs.build.preflight import CardModel, CardsUnsupported
from runner.envs.build.recipes import Recipe, recipes
from runner.envs.build.revision import PullRequest, Repository
from runner.envs.build.whole_build import Blueprint, Say
from runner.envs.environment import Environment, home
from runner.envs.tools import conda, uv

_SIDES = ("ref", "pr")
_MOST_FILES = 20
_RELEASES = "these are the releases either side of the PR, which hold other changes too"


@dataclass(frozen=True)
class SourceOptions:
    repo: str
    target: str | None
    build: BuildOptions
    # Of PyTorch's nightly wheels, which then take the place of compiling.
    index: str | None = None


def prepare(
    pr: int,
    options: SourceOptions | None,
    python: str | None,
    use_conda: bool,
    force: bool,
    say: Say,
) -> list[Environment]:
    """From nightly wheels or from source if there are `options`, else from a recipe's releases."""
    is_of_pytorch = not options or (options.repo == pytorch.URL and not options.index)
    recipe = recipes().get(pr) if is_of_pytorch else None
    python = python or (recipe.python if recipe else uv.OWN_PYTHON)
    tool = conda.tool() if use_conda else None
    if options and options.index:
        repository, change = _fetched(pr, options, say)
        wheels = NightlyWheels(repository, options.index, python, options.build.requirements, say)
        sides = wheels.sides(pr, change)
    elif options:
        will_compile = force or not all(find.lookup(f"{side}_{pr}") for side in _SIDES)
        if options.repo == pytorch.URL and will_compile:
            with _advice_on_cards(recipe):
                options = replace(options, build=_for_its_cuda(recipe, options.build, say))
                _check_host(recipe, options.build, tool)
        sides = _from_source(pr, options, python, recipe.toolchain if recipe else [], say)
    elif recipe and recipe.releases:
        sides = [_from_wheels(recipe.releases[side], python) for side in _SIDES]
    else:
        known = ", ".join(str(other.pr) for other in recipes().values() if other.releases)
        op = recipe.op if recipe else "NAME"
        raise UserError(
            f"no released builds are known to bracket PR {pr} (as they are for {known}). Add "
            "--index with the address of PyTorch's nightly wheels if it is recent, or --source to "
            "compile it, which takes hours, or compare builds that you have: "
            f"runner e2e --ref A --new B --op {op} --num-gpus 4"
        )
    placed = {_prefix(f"{name}_{pr}", tool): side for name, side in zip(_SIDES, sides, strict=True)}
    for prefix, side in placed.items():
        whole_build.check_replaceable(prefix, side.record, force)
    with _advice_on_cards(recipe):
        return [side.build(prefix, say, force, tool) for prefix, side in placed.items()]


@contextmanager
def _advice_on_cards(recipe: Recipe | None) -> Iterator[None]:
    try:
        yield
    except CardsUnsupported as error:
        cases = f"--recipe {recipe.pr}" if recipe else "--all"
        raise CannotMeasure(
            f"{error}. To run its cases on two builds that can use these GPUs: "
            f"runner e2e --ref A --new B {cases} --device cuda"
        ) from None


def _prefix(name: str, tool: Path | None) -> Path:
    if existing := find.lookup(name):
        return existing.prefix
    return conda.prefix_for(tool, name) if tool else home() / "envs" / name


def _from_wheels(requirements: list[str], python: str) -> Blueprint:
    record = {"holds": f"{' '.join(requirements)} on Python {python}", "provenance": _RELEASES}
    return Blueprint(record, python, uv.wheels(requirements))


def _for_its_cuda(recipe: Recipe | None, build: BuildOptions, say: Say) -> BuildOptions:
    """A card that its toolkit does not know gets PTX."""
    if not (recipe and recipe.newest_cuda and recipe.newest_card and build.wanted_cards):
        return build
    variables = {**os.environ, **build.variables}
    if (release := preflight.cuda_release(variables)) > Version(recipe.newest_cuda):
        raise CardsUnsupported(
            f"PR {recipe.pr} compiles with no CUDA after {recipe.newest_cuda}, and "
            f"{preflight.nvcc(variables)} is {release}"
        )
    major, minor = recipe.newest_card
    newer = list(filter(recipe.is_older_than, build.cards))
    for card in newer:
        say(f"warning: {card} gets PTX, so the first start takes minutes, and cuBLAS may fail")
    cards = [
        CardModel(own.name, (major, minor), True) if own in newer else own for own in build.cards
    ]
    return replace(build, cards=cards)


def _check_host(recipe: Recipe | None, build: BuildOptions, tool: Path | None) -> None:
    """Before even fetching PyTorch, which takes minutes."""
    variables, cards = {**os.environ, **build.variables}, build.wanted_cards
    if recipe and recipe.toolchain and not tool:
        raise UserError(
            f"PR {recipe.pr} is built with {', '.join(recipe.toolchain)} from conda-forge; "
            "install micromamba or conda, and leave out --venv"
        )
    pytorch.check_room(len(_SIDES), bool(cards))
    if not (recipe and recipe.toolchain):  # Otherwise the compiler is yet to be installed.
        preflight.check_tools(variables, cards, {})


def _from_source(
    pr: int, options: SourceOptions, python: str, toolchain: list[str], say: Say
) -> list[Blueprint]:
    (repository, change), build = _fetched(pr, options, say), options.build
    ref, new = (home() / "checkouts" / f"{side}_{pr}" for side in _SIDES)

    def install(commit: str, checkout: Path, environment: Environment, log: Path) -> None:
        repository.check_out(commit, checkout, log)
        compilation = Compilation(environment, checkout, build, log, say)
        wheels = wheels_in(ref)  # There is none while ref itself is being built.
        files = python_only.python_files(change.files)
        edits = None if files is None else repository.carried_to(change.base, change, files)
        if wheels and edits is not None and python_only.fit(edits, *wheels):
            say("the PR changes only Python, so nothing is compiled again")
            compilation.follow(find.find(f"ref_{pr}"), *wheels)
            python_only.overlay(environment, edits)
        else:
            say(f"compiling in {checkout}; the log is {log}")
            compilation.run()

    def blueprint(commit: str, checkout: Path, **more: str) -> Blueprint:
        holds = blanked(f"{repository.url} at {commit[:10]} on Python {python} {build}".strip())
        record = {"holds": holds, **more}
        return Blueprint(record, python, partial(install, commit, checkout), toolchain)

    at, against = ("as it landed in", "parent") if change.has_landed else ("at", "merge-base")
    provenance = (
        f"built from source: PR {pr} {at} {change.head[:10]} against its {against} "
        f"{change.base[:10]}"
    )
    return [blueprint(change.base, ref), blueprint(change.head, new, provenance=provenance)]


def _fetched(pr: int, options: SourceOptions, say: Say) -> tuple[Repository, PullRequest]:
    say(f"fetching pull request {pr} from {options.repo}")
    repository = Repository(options.repo)
    change = repository.pull_request(pr, options.target)
    for side, commit in zip(_SIDES, (change.base, change.head), strict=True):
        say(printable(f"{side:4}{repository.git('log', '-1', '--format=%h %cs %s', commit)}"))
    names = list(change.files[:_MOST_FILES])
    if more := len(change.files) - len(names):
        names.append(f"and {more:,} more")
    say(printable("\n  ".join([f"{units.plural(len(change.files), 'file')} changed:", *names])))
    if change.doubt:
        say(f"warning: {change.doubt}")
    return repository, change
