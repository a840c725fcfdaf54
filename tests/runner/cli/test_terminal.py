"""What the commands show."""

import os
import pty
import subprocess
from contextlib import suppress

from tests.support import ITSELF, command, runner


def test_a_terminal_gets_a_bar_with_the_time_left(tmp_path):
    ours, theirs = pty.openpty()
    options = ("--op", "add", "--library", "numpy", "--cases", 40, "--out", tmp_path / "run")
    variables = {**os.environ, "TERM": "xterm"}
    shown = b""
    pipes = {"stderr": theirs, "stdout": subprocess.DEVNULL}
    with subprocess.Popen(command("e2e", *ITSELF, *options), env=variables, **pipes) as process:
        os.close(theirs)
        # Linux tells the end of a terminal by an error.
        with os.fdopen(ours, "rb", buffering=0) as terminal, suppress(OSError):
            while chunk := terminal.read(4096):
                if b" left" not in shown and b" left" in shown + chunk:
                    process.terminate()
                shown += chunk
    assert b" left" in shown
    assert b"\x1b[" in shown


def test_ops_lists_both_libraries():
    lines = runner("ops").out.splitlines()
    assert sum(each.startswith("torch ") for each in lines) >= 25
    assert sum(each.startswith("numpy ") for each in lines) >= 12
