"""The builds that a bisection chooses among."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from runner.analysis.errors import UserError
from runner.envs.build import requirements
from runner.envs.build.checkout import PREFIX, Checkout
from runner.envs.build.compiling import BuildOptions
from runner.envs.build.kept_builds import KeptBuilds
from runner.envs.build.revision import Repository
from runner.envs.build.whole_build import Say
from runner.envs.environment import home, portable
from runner.envs.find import find
from runner.envs.tools import uv


@dataclass(frozen=True)
class Candidate:
    """`make` builds it if need be, and gives it as `runner e2e` takes it."""

    name: str
    make: Callable[[], str]


def listed_builds(specs: Sequence[str]) -> list[Candidate]:
    """A mistyped name is an error now, and not a skipped build later."""
    return [candidate for spec in specs for candidate in _candidates(spec)]


def _candidates(spec: str) -> list[Candidate]:
    """`git:A..B` stands for each commit of that range."""
    if not spec.startswith(PREFIX):
        (requirements.parse if requirements.is_requirement(spec) else find)(spec)
        return [Candidate(spec, partial(portable, spec))]
    checkout, (first, dots, last) = Checkout.here(), spec.removeprefix(PREFIX).partition("..")
    if not dots:
        return [Candidate(spec, partial(str, PREFIX + (first and checkout.commit(first))))]
    commits = checkout.commits(first, last or "HEAD")
    return [Candidate(PREFIX + commit[:10], partial(str, PREFIX + commit)) for commit in commits]


def git_builds(
    url: str, span: str, python: str | None, options: BuildOptions, say: Say
) -> list[Candidate]:
    first, dots, last = span.partition("..")
    if not (first and dots):
        raise UserError(f"with --repo, give one range such as v2.1.0..main, not {span!r}")
    repository = Repository(url)
    kept = KeptBuilds(home() / "commits", "bisect", python or uv.OWN_PYTHON, say)

    def make(commit: str) -> str:
        return str(kept.commit(repository, commit, options).prefix)

    commits = repository.commits(first, last or "HEAD")
    return [Candidate(commit[:10], partial(make, commit)) for commit in commits]
