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
from runner.envs.tools import git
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
            root = Path(git.run(here, "rev-parse", "--show-toplevel"))
        except CannotMeasure as error:
            raise UserError(
                f"{PREFIX} needs a git repository, and {here} is in none: {error}"
            ) from None
        for folder in (here, *here.parents):
            has_project = any((folder / name).is_file() for name in _PROJECT_FILES)
            if has_project and folder.is_relative_to(root):
                return cls(root, folder.relative_to(root))
        raise UserError(
            f"{PREFIX} builds a project with pip, but there is no {' or '.join(_PROJECT_FILES)} "
            f"in {here} or above it"
        )

    def commit(self, revision: str) -> str:
        self._check_history()
        try:
            return git.commit(self.root, revision)
        except CannotMeasure:
            remote = git.run(self.root, "for-each-ref", "--format=%(refname:short)", "refs/remotes")
            close = [branch for branch in remote.split() if branch.partition("/")[2] == revision]
            hint = f"; did you mean {PREFIX}{close[0]}?" if close else ""
            raise UserError(f"{self.root} has no revision {revision}{hint}") from None

    def merge_base(self, revision: str) -> str:
        return git.run(self.root, "merge-base", self.commit(revision), "HEAD")

    def commits(self, first: str, last: str) -> list[str]:
        """From `first` to `last` along first parents, as they landed."""
        start, end = self.commit(first), self.commit(last)
        try:
            return git.commits(self.root, start, end)
        except CannotMeasure:
            raise UserError(f"{first} does not come before {last}") from None

    def digest(self) -> str:
        """Of the working tree, and of the commit from which a project may take its version."""
        total = hashlib.sha256(self._head().encode())
        for name in self.files():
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
        folder = self.root / self.project
        if commit is None:
            files = filter(Path.is_file, (folder / name for name in names))
            return {file.name: file.read_text(errors="replace") for file in files}
        present = git.run(folder, "ls-tree", "--name-only", commit, "--", *names).split()
        return {name: git.run(folder, "cat-file", "blob", f"{commit}:./{name}") for name in present}

    def copy(self, commit: str | None, folder: Path, say: Callable[[str], None]) -> None:
        """Of a commit, or else of the working tree. Its tags come along, to give it a version."""
        git.run(self.root, "clone", "--quiet", "--shared", "--no-checkout", self.root, folder)
        if commit:
            git.run(folder, "checkout", "--quiet", "--detach", commit)
            self._copy_submodules(folder)
            return
        for name in self.files():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self.root / name, folder / name, follow_symlinks=False)
        if head := self._head():
            git.run(folder, "reset", "--quiet", head)
            self._add_uninitialised_submodules(head, folder, say)

    def _add_uninitialised_submodules(
        self, head: str, folder: Path, say: Callable[[str], None]
    ) -> None:
        """A commit is built with all of them, so the working tree must not go without."""
        if not (self.root / ".gitmodules").is_file():
            return
        status = git.run(self.root, "submodule", "status", "--recursive")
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
            address = git.run(self.root, "remote", "get-url", "origin")
            git.run(folder, "remote", "set-url", "origin", address)
        listed = git.run(folder, "config", "--file", ".gitmodules", "--null", "--list")
        for key, _, path in (entry.partition("\n") for entry in listed.split("\0")):
            if key.endswith(".path") and (self.root / path / ".git").exists():
                git.run(folder, "config", f"{key.removesuffix('.path')}.url", self.root / path)
        update = ("submodule", "update", "--quiet", "--init", "--recursive")
        git.run(folder, "-c", "protocol.file.allow=always", *update)

    def files(self) -> list[Path]:
        """Those that git tracks, and those that it would offer to add."""
        tracked = git.run(self.root, "ls-files", "-z", "--recurse-submodules").split("\0")
        others = git.run(self.root, "ls-files", "-z", "--others", "--exclude-standard").split("\0")
        added = [Path(name) for name in others if name and not name.endswith(".pyc")]
        foreign = {path.parent for path in added if path.name in _NO_SOURCE} - {Path()}
        names = {*map(Path, tracked), *(path for path in added if foreign.isdisjoint(path.parents))}
        paths = ((name, self.root / name) for name in sorted(names))
        return [name for name, path in paths if path.is_symlink() or path.is_file()]

    def _head(self) -> str:
        """Empty before the first commit."""
        with suppress(CannotMeasure):
            return git.commit(self.root, "HEAD")
        return ""

    def _check_history(self) -> None:
        if git.run(self.root, "rev-parse", "--is-shallow-repository") == "true":
            raise UserError(
                f"{self.root} is a shallow clone, without the history to build a revision from; "
                "run `git fetch --unshallow`, or in CI set fetch-depth: 0 (GitHub) or GIT_DEPTH: 0 "
                "(GitLab)"
            )
