"""The project of docs/pull-requests.md, made by the manual's own commands."""

import os
import re
import subprocess
from pathlib import Path

from tests.support import PYTHON, ROOT, Ran

MANUAL = (ROOT / "docs" / "pull-requests.md").read_text()
SLOWER = "def count(words): return len([w for n, w in enumerate(words) if w not in words[:n]])\n"
AUTHOR = {
    f"GIT_{who}_{what}": "a@b" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
}


def block(language, words):
    [found] = [e for e in re.findall(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL) if words in e]
    return found


def variables():
    """pytest-benchmark turns itself off under pytest-xdist."""
    own = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST")}
    return own | AUTHOR | {"PATH": f"{Path(PYTHON).parent}{os.pathsep}{os.environ['PATH']}"}


def shell(script, folder):
    done = subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=variables(), capture_output=True, text=True
    )
    latest = max(folder.glob("runs/*"), default=folder)
    return Ran(done.returncode, done.stdout, done.stderr, latest)


def make_project(parent):
    made = shell(block("sh", "git init"), parent)
    assert made.status == 0, made.err
    return parent / "words"
