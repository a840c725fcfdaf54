"""Builds from a git repository: finds a PR's two commits, checks them out and compiles them."""

import hashlib
import os
import re
import shlex
import shutil
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from analysis.errors import CannotMeasure, UserError
from envs.activation import activated
from envs.environment import Environment, home
from envs.tools import commands, uv

PYTORCH = "https://github.com/pytorch/pytorch.git"


@dataclass(frozen=True)
class BuildOptions:
    """What to install before compiling, and the variables to compile with."""

    requirements: Sequence[str] = ()
    variables: Mapping[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return shlex.join([*self.requirements, *(f"{k}={v}" for k, v in self.variables.items())])


class Repository:
    """A bare local copy of what has been fetched from `url`."""

    def __init__(self, url: str) -> None:
        self.url = str(Path(url).absolute()) if Path(url).exists() else url
        self._copy = home() / "repositories" / hashlib.sha256(self.url.encode()).hexdigest()[:12]
        self._copy.mkdir(parents=True, exist_ok=True)
        self.git("init", "--bare", "--quiet")

    def git(self, *arguments: str) -> str:
        return commands.output(["git", "-C", self._copy, *arguments], _git_variables())

    def references(self, *patterns: str) -> dict[str, str]:
        """The remote's matching references, with their commits."""
        try:
            lines = self.git("ls-remote", "--", self.url, *patterns).splitlines()
        except CannotMeasure as error:
            raise UserError(f"cannot read the repository {self.url}: {error}") from None
        return {name: commit for commit, name in map(str.split, lines)}

    def fetch(self, revision: str) -> str:
        """The commit of a remote branch, tag, reference or full commit id."""
        local = f"refs/fetched/{hashlib.sha256(revision.encode()).hexdigest()[:12]}"
        try:
            self.git("fetch", "--quiet", "--no-tags", "--", self.url, f"+{revision}:{local}")
        except CannotMeasure as error:
            raise UserError(f"cannot fetch {revision} from {self.url}: {error}") from None
        return self.git("rev-parse", f"{local}^{{commit}}")

    def commits(self, first: str, last: str) -> list[str]:
        """From `first` to `last` along first parents, as they landed."""
        branches = "refs/heads/*:refs/heads/*"
        self.git("fetch", "--quiet", "--force", "--tags", "--", self.url, branches)
        verify = partial(self.git, "rev-parse", "--verify", "--end-of-options")
        try:
            start, end = (
                self.fetch(e) if e == "HEAD" else verify(f"{e}^{{commit}}") for e in (first, last)
            )
            self.git("merge-base", "--is-ancestor", start, end)
        except CannotMeasure:
            raise UserError(f"{self.url} has no range {first}..{last}") from None
        later = self.git("rev-list", "--first-parent", "--reverse", f"{start}..{end}")
        return [start, *later.split()]

    def pull_request(self, number: int, target: str | None) -> tuple[str, str]:
        """The merge-base with the PR's target, and the PR's head."""
        pull = f"refs/pull/{number}"
        references = self.references(f"{pull}/*", "refs/heads/gh/*/head")
        if f"{pull}/head" not in references:
            raise UserError(f"{self.url} has no pull request {number} (no {pull}/head)")
        head = self.fetch(f"{pull}/head")
        stacked = [n for n, commit in references.items() if commit == head and n != f"{pull}/head"]
        if target:
            tip = self.fetch(target)
        elif stacked:  # ghstack: main would bring in the PRs below this one.
            tip = self.fetch(re.sub("head$", "base", stacked[0]))
        elif f"{pull}/merge" in references:
            tip = self.fetch(f"{pull}/merge") + "^1"
        else:
            tip = self.fetch("HEAD")
        base = self.git("merge-base", tip, head)
        if base == head:
            raise UserError(
                f"pull request {number} is already part of its target; "
                "give a commit of the target from before the merge with --target"
            )
        return base, head

    def check_out(self, commit: str, folder: Path, log: Path) -> None:
        """A checkout of its own, with submodules, so that no build sees another's leftovers."""
        shutil.rmtree(folder, ignore_errors=True)
        # Submodules on local paths are allowed only where the repository itself is one.
        local = Path(self.url).exists() or self.url.startswith("file://")
        allow = ["-c", "protocol.file.allow=always"] if local else []
        for arguments in (
            ["clone", "--quiet", "--no-checkout", str(self._copy), str(folder)],
            ["-C", str(folder), "remote", "set-url", "origin", self.url],
            ["-C", str(folder), "checkout", "--quiet", "--detach", commit],
            ["-C", str(folder), *allow, "submodule", "update", "--init", "--recursive"],
        ):
            commands.logged(["git", *arguments], log, _git_variables())


def _git_variables() -> dict[str, str]:
    return {**os.environ, "GIT_TERMINAL_PROMPT": "0"}


def compile_into(
    environment: Environment, checkout: Path, options: BuildOptions, log: Path
) -> None:
    """Install what the build needs, then build without isolation, as PyTorch asks."""
    needs: list[str | Path] = [*_build_requirements(checkout), *options.requirements]
    for name in ("requirements-build.txt", "requirements.txt"):
        if (checkout / name).exists():
            needs += ["--requirements", checkout / name]
    variables = activated(environment) | ccache_variables(checkout) | dict(options.variables)
    for arguments in (needs, ["--verbose", "--no-build-isolation", str(checkout)]):
        uv.install(environment, arguments, log, variables, checkout)


def _build_requirements(checkout: Path) -> list[str]:
    project = checkout / "pyproject.toml"
    try:
        declared = tomllib.loads(project.read_text()) if project.exists() else {}
    except ValueError as error:
        raise CannotMeasure(f"cannot read {project}: {error}") from None
    return list(declared.get("build-system", {}).get("requires", ["setuptools", "wheel"]))


def ccache_variables(checkout: Path) -> dict[str, str]:
    if not (ccache := shutil.which("ccache")):
        return {}
    launchers = {f"CMAKE_{each}_COMPILER_LAUNCHER": ccache for each in ("C", "CXX", "CUDA")}
    # With paths relative to the checkout, the second side reuses the first one's objects.
    return launchers | {"CCACHE_BASEDIR": str(checkout), "CCACHE_NOHASHDIR": "1"}
