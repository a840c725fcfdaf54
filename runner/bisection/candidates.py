"""The builds that a bisection chooses among: as given, or those between a run's sides."""

import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from runner.analysis.errors import UserError
from runner.analysis.findings.subject import subject_of
from runner.analysis.runs.manifest import Manifest, Side
from runner.envs.build import requirements
from runner.envs.build.checkout import PREFIX, Checkout
from runner.envs.build.compiling import BuildOptions
from runner.envs.build.kept_builds import KeptBuilds
from runner.envs.build.revision import Repository
from runner.envs.build.whole_build import Say
from runner.envs.environment import home, portable
from runner.envs.find import find
from runner.envs.tools import git, uv


@dataclass(frozen=True)
class Candidate:
    """`make` builds it if need be, and gives it as `runner e2e` takes it."""

    name: str
    make: Callable[[], str]
    describe: Callable[[], git.Commit | None] = lambda: None
    version: str = ""


@dataclass(frozen=True)
class Builds:
    """`between` gives the commits between two neighbours of the `first` list."""

    first: list[Candidate]
    between: Callable[[Candidate, Candidate], list[Candidate]] | None = None


@dataclass(frozen=True)
class Commits:
    """Those of the repository at `url`, which are compiled for that version of Python."""

    url: str
    python: str | None
    options: BuildOptions
    say: Say

    def of_range(self, span: str) -> list[Candidate]:
        first, dots, last = span.partition("..")
        if not (first and dots):
            raise UserError(f"with --repo, give one range such as v2.1.0..main, not {span!r}")
        repository = Repository(self.url)
        kept = KeptBuilds(home() / "commits", "bisect", self.python or uv.OWN_PYTHON, self.say)

        def make(commit: str) -> str:
            return str(kept.commit(repository, commit, self.options).prefix)

        return [
            Candidate(commit[:10], partial(make, commit), partial(repository.describe, commit))
            for commit in repository.commits(first, last or "HEAD")
        ]

    def of_releases(self, good: Candidate, slow: Candidate) -> list[Candidate]:
        return self.of_range("..".join(Repository(self.url).span(good.version, slow.version)))


def builds_for(manifest: Manifest, given: Sequence[str], commits: Commits | None) -> Builds:
    """A mistyped name is an error now, and not a skipped build later."""
    if given and commits:
        return Builds(commits.of_range(" ".join(given)))
    if given:
        return Builds([candidate for spec in given for candidate in _candidates(spec)])
    first, last = (_commit_of(side) for side in (manifest.ref, manifest.new))
    if first and last and commits:
        return Builds(commits.of_range(f"{first}..{last}"))
    if first and manifest.ref.project and manifest.new.project:
        working_tree = _candidates(PREFIX) if manifest.new.environment == PREFIX else []
        span = f"{PREFIX}{first}..{'' if working_tree else last}"
        return Builds(_candidates(span) + working_tree)
    if releases := _releases(manifest):
        return Builds(releases, commits.of_releases if commits else None)
    raise UserError(
        "the run's sides are neither two releases nor two commits, so name the builds to search, "
        "oldest first" + ", or give --repo" * bool(first and last)
    )


def _commit_of(side: Side) -> str:
    """That which runner built."""
    found = re.search(r"commit ([0-9a-f]{7,})", side.provenance)
    return found[1] if found else ""


def _candidates(spec: str) -> list[Candidate]:
    """`git:A..B` stands for each commit of that range."""
    if not spec.startswith(PREFIX):
        (requirements.parse if requirements.is_requirement(spec) else find)(spec)
        return [Candidate(spec, partial(portable, spec))]
    checkout, (first, dots, last) = Checkout.here(), spec.removeprefix(PREFIX).partition("..")
    if not first and not dots:
        return [Candidate(spec, partial(str, PREFIX))]
    if not dots:
        return [_of_checkout(checkout.root, checkout.commit(first), spec)]
    commits = checkout.commits(first, last or "HEAD")
    return [_of_checkout(checkout.root, commit, PREFIX + commit[:10]) for commit in commits]


def _of_checkout(root: Path, commit: str, name: str) -> Candidate:
    return Candidate(name, partial(str, PREFIX + commit), partial(git.describe, root, commit))


def _releases(manifest: Manifest) -> list[Candidate]:
    """From ref's to new's, those that have wheels for the run's Python. Each comes with all else
    that new was asked to have."""
    name, before, after = subject_of(manifest)
    try:
        low, high = sorted(map(Version, (before, after)))
    except InvalidVersion:
        return []
    if low == high or manifest.new.project or manifest.ref.project:
        return []
    spec, python = manifest.new.environment, manifest.new.build.python.rpartition(".")[0]
    asked = map(Requirement, requirements.parse(spec) if requirements.is_requirement(spec) else ())
    by_name = {str(canonicalize_name(own.name)): own for own in asked}
    extras = by_name.pop(name).extras if name in by_name else ()
    subject = f"{name}[{','.join(sorted(extras))}]" if extras else name
    versions = [
        low.public,
        *uv.releases_between(name, low.public, high.public, python),
        high.public,
    ]

    def candidate(version: str) -> Candidate:
        words = [f"{subject}=={version}", *map(str, by_name.values())]
        spec = " ".join(shlex.quote(word) if " " in word else word for word in words)
        return Candidate(f"{name}=={version}", partial(str, spec), version=version)

    return list(map(candidate, versions if Version(before) == low else versions[::-1]))
