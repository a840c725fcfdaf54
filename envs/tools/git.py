"""Runs git, which then asks nothing, and works only where it is told to."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from runner.envs.tools import commands
from runner.envs.tools.janitor import scratch_folder

# A hook has these, which would point git at the user's index wherever it is told to work.
_OF_HOOKS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
# How GitHub marks a squashed and a merged pull request, and how PyTorch's bot does.
_SQUASHED = re.compile(r"(?P<title>.*?) *\(#(?P<number>\d+)\)")
_MERGED = re.compile(r"Merge pull request #(?P<number>\d+) .*\s*(?P<title>.*)")
_RESOLVED = re.compile(r"^Pull Request resolved: \S*/(\d+)\s*$", re.MULTILINE)


@dataclass(frozen=True)
class Commit:
    id: str
    title: str
    pull_request: int | None = None


def describe(folder: Path, id: str) -> Commit:
    message = run(folder, "log", "-1", "--format=%B", id, "--")
    subject = message.partition("\n")[0].strip()
    if found := _MERGED.match(message) or _SQUASHED.fullmatch(subject):
        return Commit(id, found["title"] or subject, int(found["number"]))
    resolved = _RESOLVED.search(message)
    return Commit(id, subject, int(resolved[1]) if resolved else None)


def variables() -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name not in _OF_HOOKS}
    return inherited | {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}


def run(folder: Path, *arguments: str | Path) -> str:
    return commands.output(["git", "-C", folder, *arguments], variables())


def commit(folder: Path, revision: str) -> str:
    return run(folder, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")


def merged(own: bytes | None, base: bytes | None, other: bytes | None) -> bytes | None:
    """Of one file's versions. None if one of them lacks it, or if their changes conflict."""
    if own is None or base is None or other is None:
        return None
    with scratch_folder() as folder:
        for name, content in {"own": own, "base": base, "other": other}.items():
            (folder / name).write_bytes(content)
        done = commands.attempt(["git", "merge-file", "own", "base", "other"], variables(), folder)
        return None if done.returncode else (folder / "own").read_bytes()


def commits(folder: Path, first: str, last: str) -> list[str]:
    """Along first parents, as they landed. It fails unless the commit `first` leads to `last`."""
    run(folder, "merge-base", "--is-ancestor", first, last)
    later = run(folder, "rev-list", "--first-parent", "--reverse", f"{first}..{last}")
    return [first, *later.split()]
