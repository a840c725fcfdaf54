"""The project of docs/tutorial.md, made by the manual's own commands."""

import os
import re
import subprocess
from pathlib import Path

from tests.support import PYTHON, ROOT, Ran

SLOWER = "def count(words): return len([w for n, w in enumerate(words) if w not in words[:n]])\n"
AUTHOR = {
    f"GIT_{who}_{what}": "a@b" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
}


def blocks(page, language):
    text = (ROOT / "docs" / f"{page}.md").read_text()
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def block(page, language, words):
    [found] = [code for code in blocks(page, language) if words in code]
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
    made = shell(block("tutorial", "sh", "git init"), parent)
    assert made.status == 0, made.err
    return parent / "words"
