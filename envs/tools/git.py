"""Runs git, which then asks nothing, and works only where it is told to."""

import os
from pathlib import Path

from runner.envs.tools import commands

# A hook has these, which would point git at the user's index wherever it is told to work.
_OF_HOOKS = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


def variables() -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if name not in _OF_HOOKS}
    return inherited | {"GIT_TERMINAL_PROMPT": "0", "GIT_OPTIONAL_LOCKS": "0"}


def run(folder: Path, *arguments: str | Path) -> str:
    return commands.output(["git", "-C", folder, *arguments], variables())


def commit(folder: Path, revision: str) -> str:
    return run(folder, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")


def commits(folder: Path, first: str, last: str) -> list[str]:
    """Along first parents, as they landed. It fails unless the commit `first` leads to `last`."""
    run(folder, "merge-base", "--is-ancestor", first, last)
    later = run(folder, "rev-list", "--first-parent", "--reverse", f"{first}..{last}")
    return [first, *later.split()]
