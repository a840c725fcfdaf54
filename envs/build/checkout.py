"""The repository that the user works in. It is only ever read."""

import hashlib
import os
import re
import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from runner.analysis.errors import CannotMeasure, UserError
from runner.envs.tools import commands
from runner.envs.tools.janitor import scratch_folder

PREFIX = "git:"
_PROJECT_FILES = ("pyproject.toml", "setup.py")
# A folder that holds one of these is a run or an environment, even if git does not ignore it.
_NO_SOURCE = ("run.json", "pyvenv.cfg", "CACHEDIR.TAG")


@dataclass(frozen=True)
class Checkout:
    """`project` is the nearest folder, from the working directory up, that pip can install."""

    root: Path
    project: Path

    @classmethod
    def here(cls) -> "Checkout":
        here = Path.cwd()
        try:
            root = Path(_git(here, "rev-parse", "--show-toplevel"))
        except CannotMeasure as error:
            raise UserError(
                f"{PREFIX} needs a git repository, and {here} is in none: {error}"
            ) from None
        for folder in (each for each in (here, *here.parents) if each.is_relative_to(root)):
            if any((folder / name).is_file() for name in _PROJECT_FILES):
                return cls(root, folder.relative_to(root))
        raise UserError(
            f"{PREFIX} builds a project with pip, but there is no {' or '.join(_PROJECT_FILES)} "
            f"in {here} or above it"
        )

    def commit(self, revision: str) -> str:
        self._check_history()
        try:
            return _git(
                self.root, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}"
            )
        except CannotMeasure:
            remote = _git(self.root, "for-each-ref", "--format=%(refname:short)", "refs/remotes")
            close = [each for each in remote.split() if each.partition("/")[2] == revision]
            hint = f"; did you mean {PREFIX}{close[0]}?" if close else ""
            raise UserError(f"{self.root} has no revision {revision}{hint}") from None

    def merge_base(self, revision: str) -> str:
        return _git(self.root, "merge-base", self.commit(revision), "HEAD")

    def commits(self, first: str, last: str) -> list[str]:
        """From `first` to `last` along first parents, as they landed."""
        start, end = self.commit(first), self.commit(last)
        if _git(self.root, "merge-base", start, end) != start:
            raise UserError(f"{first} does not come before {last}")
        later = _git(self.root, "rev-list", "--first-parent", "--reverse", f"{start}..{end}")
        return [start, *later.split()]

    def digest(self) -> str:
        """Of the working tree, and of the commit from which a project may take its version."""
        total = hashlib.sha256(self._head().encode())
        for name in self._files():
            path = self.root / name
            total.update(os.fsencode(f"{name}\0{path.lstat().st_mode}\0"))
            if path.is_symlink():
                total.update(os.fsencode(path.readlink()))
            else:
                with path.open("rb") as file:
                    total.update(hashlib.file_digest(file, "sha256").digest())
        return total.hexdigest()

    def texts(self, commit: str | None, names: Sequence[str]) -> dict[str, str]:
        """Of those files in the project's folder that a commit has, or else the working tree."""
        if commit is None:
            files = filter(Path.is_file, (self.root / self.project / name for name in names))
            return {file.name: file.read_text(errors="replace") for file in files}
        folder = self.root / self.project
        present = _git(folder, "ls-tree", "--name-only", commit, "--", *names).split()
        return {name: _git(folder, "cat-file", "blob", f"{commit}:./{name}") for name in present}

    def copy(self, commit: str | None, folder: Path, say: Callable[[str], None]) -> None:
        """Of a commit, or else of the working tree. Its tags come along, to give it a version."""
        _git(
            self.root, "clone", "--quiet", "--shared", "--no-checkout", str(self.root), str(folder)
        )
        if commit:
            _git(folder, "checkout", "--quiet", "--detach", commit)
            self._copy_submodules(folder)
            return
        for name in self._files():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self.root / name, folder / name, follow_symlinks=False)
        if head := self._head():
            _git(folder, "reset", "--quiet", head)
            self._add_uninitialised_submodules(head, folder, say)

    def _add_uninitialised_submodules(
        self, head: str, folder: Path, say: Callable[[str], None]
    ) -> None:
        """A commit is built with all of them, so the working tree must not go without."""
        if not (self.root / ".gitmodules").is_file():
            return
        status = _git(self.root, "submodule", "status", "--recursive")
        if not (missing := re.findall(r"^-\w+ (.+)$", status, re.MULTILINE)):
            return
        say(f"not initialised, so fetched for the build: the submodule {', '.join(missing)}")
        with scratch_folder(folder.parent) as whole:
            self.copy(head, whole, say)
            without_git = shutil.ignore_patterns(".git")
            for path in missing:
                shutil.copytree(whole / path, folder / path, True, without_git, dirs_exist_ok=True)

    def _copy_submodules(self, folder: Path) -> None:
        """From the user's own copies where there are any, which needs no network."""
        if not (folder / ".gitmodules").is_file():
            return
        with suppress(CannotMeasure):  # Addresses may be relative to the remote's.
            _git(
                folder,
                "remote",
                "set-url",
                "origin",
                _git(self.root, "remote", "get-url", "origin"),
            )
        listed = _git(folder, "config", "--file", ".gitmodules", "--null", "--list")
        for key, _, path in (each.partition("\n") for each in listed.split("\0")):
            if key.endswith(".path") and (self.root / path / ".git").exists():
                _git(folder, "config", f"{key.removesuffix('.path')}.url", str(self.root / path))
        update = ("submodule", "update", "--quiet", "--init", "--recursive")
        _git(folder, "-c", "protocol.file.allow=always", *update)

    def _files(self) -> list[Path]:
        """Those that git tracks, and those that it would offer to add."""
        tracked = _git(self.root, "ls-files", "-z", "--recurse-submodules").split("\0")
        others = _git(self.root, "ls-files", "-z", "--others", "--exclude-standard").split("\0")
        added = [Path(each) for each in others if each and not each.endswith(".pyc")]
        foreign = {each.parent for each in added if each.name in _NO_SOURCE} - {Path()}
        names = {*map(Path, tracked), *(e for e in added if foreign.isdisjoint(e.parents))}
        return sorted(e for e in names if (self.root / e).is_symlink() or (self.root / e).is_file())

    def _head(self) -> str:
        return commands.attempt(
            ["git", "-C", self.root, "rev-parse", "-q", "--verify", "HEAD"]
        ).stdout.strip()

    def _check_history(self) -> None:
        if _git(self.root, "rev-parse", "--is-shallow-repository") == "true":
            raise UserError(
                f"{self.root} is a shallow clone, without the history to build a revision from; "
                "run `git fetch --unshallow`, or in CI set fetch-depth: 0 (GitHub) or GIT_DEPTH: 0 "
                "(GitLab)"
            )


def _git(folder: Path, *arguments: str) -> str:
    # A hook has variables that would point git at the user's index, wherever it is told to work.
    own = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
    variables = {name: value for name, value in os.environ.items() if name not in own}
    variables |= {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}
    return commands.output(["git", "-C", folder, *arguments], variables)
