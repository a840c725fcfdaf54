"""A git repository to build from: finds a PR's two commits, and checks them out."""

import hashlib
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from runner.analysis.errors import CannotMeasure, UserError
from runner.envs.build.python_only import Edits
from runner.envs.environment import home
from runner.envs.tools import commands, git
from runner.envs.tools.git import Commit


@dataclass(frozen=True)
class PullRequest:
    """What a PR does is the difference from `base` to `head`. `doubt` says why it may be more."""

    base: str
    head: str
    files: Sequence[str]
    has_landed: bool = False
    doubt: str = ""


class Repository:
    """A bare local copy of what has been fetched from `url`."""

    def __init__(self, url: str) -> None:
        self.url = str(Path(url).absolute()) if Path(url).exists() else url
        self._copy = home() / "repositories" / hashlib.sha256(self.url.encode()).hexdigest()[:12]
        self._copy.mkdir(parents=True, exist_ok=True)
        self.git("init", "--bare", "--quiet")

    def git(self, *arguments: str) -> str:
        return git.run(self._copy, *arguments)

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
        return git.commit(self._copy, local)

    def commits(self, first: str, last: str) -> list[str]:
        """From `first` to `last` along first parents, as they landed."""
        self._fetch_all()
        try:
            return git.commits(self._copy, self._commit(first), self._commit(last))
        except CannotMeasure:
            raise UserError(f"{self.url} has no range {first}..{last}") from None

    def span(self, older: str, newer: str) -> tuple[str, str]:
        """Between two releases. The older one may lie on a branch of its own, and the range then
        begins where that parted."""
        self._fetch_all()
        tags, ends = self.git("tag", "--list").split(), []
        for version in (older, newer):
            is_its_tag = re.compile(rf"(\D*[-_/])?v?{re.escape(version)}(\.0)?").fullmatch
            if not (tag := min(filter(is_its_tag, tags), key=len, default=None)):
                raise UserError(f"{self.url} has no tag for {version}; give a range, as in A..B")
            ends.append(git.commit(self._copy, f"refs/tags/{tag}"))
        return self.git("merge-base", *ends), ends[1]

    def describe(self, commit: str) -> Commit:
        return git.describe(self._copy, commit)

    def _fetch_all(self) -> None:
        branches = "refs/heads/*:refs/heads/*"
        self.git("fetch", "--quiet", "--force", "--tags", "--", self.url, branches)

    def _commit(self, revision: str) -> str:
        return self.fetch(revision) if revision == "HEAD" else git.commit(self._copy, revision)

    def pull_request(self, number: int, target: str | None) -> PullRequest:
        pull = f"refs/pull/{number}"
        references = self.references(f"{pull}/*", "refs/heads/gh/*/head")
        if f"{pull}/head" not in references:
            raise UserError(f"{self.url} has no pull request {number} (no {pull}/head)")
        head, doubt = self.fetch(f"{pull}/head"), ""
        at_head = (name for name, commit in references.items() if commit == head)
        stacked = [name for name in at_head if name != f"{pull}/head"]
        if target:
            tip = self.fetch(target)
        elif stacked:  # ghstack: main would bring in the PRs below this one.
            tip = self.fetch(re.sub("head$", "base", stacked[0]))
        elif f"{pull}/merge" in references:
            tip = self.fetch(f"{pull}/merge") + "^1"
        elif landed := self._landed(number):
            base = self.git("rev-parse", f"{landed}^1")
            return PullRequest(base, landed, self._changed(base, landed), has_landed=True)
        else:
            tip = self.fetch("HEAD")
            doubt = (
                "its target is not on record, so the default branch was taken; if the PR is part "
                "of a stack or is against another branch, give --target"
            )
        base = self.git("merge-base", tip, head)
        if base == head:
            raise UserError(
                f"pull request {number} is already part of its target; "
                "give a commit of the target from before the merge with --target"
            )
        return PullRequest(base, head, self._changed(base, head), doubt=doubt)

    def _landed(self, number: int) -> str | None:
        """The newest commit that says it is this PR: on the default branch, or else a release's."""
        if found := self._landed_on(number, self.fetch("HEAD")):
            return found
        releases = "+refs/heads/release/*:refs/releases/*"
        self.git("fetch", "--quiet", "--no-tags", "--", self.url, releases)
        return self._landed_on(number, "--glob=refs/releases")

    def _landed_on(self, number: int, branches: str) -> str | None:
        """By the line that PyTorch's bot adds, or the subjects that GitHub writes."""
        resolved = re.compile(rf"^Pull Request resolved: \S*/{number}\s*$", re.MULTILINE)
        merged = re.compile(rf"Merge pull request #{number} .*|.* \(#{number}\)")
        mentions = ("--first-parent", "-z", "--format=%H %B", "-E", f"--grep=[#/]{number}")
        landings, reverts = list[str](), list[str]()
        for entry in filter(None, self.git("log", *mentions, branches).split("\0")):
            commit, _, message = entry.partition(" ")
            if resolved.search(message) or merged.fullmatch(message.partition("\n")[0]):
                # A revert quotes what it undoes, but the PR may also be a revert itself.
                is_revert = message.startswith(("Revert ", "Back out "))
                (reverts if is_revert else landings).append(commit)
        return next(iter(landings + reverts), None)

    def _changed(self, base: str, head: str) -> list[str]:
        names = self.git("diff", "--name-only", "--no-renames", "-z", base, head)
        return list(filter(None, names.split("\0")))

    def leads_to(self, older: str, newer: str) -> bool:
        command = ["git", "-C", str(self._copy), "merge-base", "--is-ancestor", older, newer]
        return not commands.attempt(command, git.variables()).returncode

    def carried_to(self, commit: str, change: PullRequest, files: Sequence[str]) -> Edits | None:
        """What the change makes of these files as another commit has them. None on a conflict."""
        edits = {}
        for file in files:
            now, base, head = (self._content(at, file) for at in (commit, change.base, change.head))
            merged = head if now == base else git.merged(now, base, head)
            if now != base and merged in (None, now):
                return None
            edits[file] = now, merged
        return edits

    def _content(self, commit: str, file: str) -> bytes | None:
        command = ["git", "-C", str(self._copy), "cat-file", "blob", f"{commit}:{file}"]
        done = subprocess.run(command, capture_output=True, env=git.variables())
        return None if done.returncode else done.stdout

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
            commands.logged(["git", *arguments], log, git.variables())
