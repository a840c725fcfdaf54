"""What the commands show."""

import os
import pty
import re
import subprocess
from contextlib import suppress

import pytest

from runner.cli import terminal
from tests.support import ITSELF, command, runner, wait_for


def test_a_terminal_gets_a_bar_with_the_time_left(tmp_path):
    ours, theirs = pty.openpty()
    options = ("--op", "add", "--library", "numpy", "--cases", 40, "--out", tmp_path / "run")
    variables = {**os.environ, "TERM": "xterm"}
    shown = b""
    pipes = {"stderr": theirs, "stdout": subprocess.DEVNULL}
    with subprocess.Popen(command("e2e", *ITSELF, *options), env=variables, **pipes) as process:
        os.close(theirs)
        # Linux tells the end of a terminal by an error.
        with os.fdopen(ours, "rb", buffering=0) as screen, suppress(OSError):
            while chunk := screen.read(4096):
                if b" left" not in shown and b" left" in shown + chunk:
                    process.terminate()
                shown += chunk
    assert b" left" in shown
    assert b"\x1b[" in shown


def test_ops_lists_both_libraries():
    lines = runner("ops").out.splitlines()
    assert sum(line.startswith("torch ") for line in lines) >= 25
    assert sum(line.startswith("numpy ") for line in lines) >= 12


@pytest.mark.heavy
def test_a_log_names_each_stage(e2e):
    statements = ("--stmt", "np.sort(x)", "--new-stmt", "[np.sort(x) for _ in range(9)][0]")
    ran = e2e(*ITSELF, *statements, "--cases", 1)
    stages = re.findall(r"(?m)^\[\d+ s\] ([^,\n]+)", ran.err)
    wanted = ["importing", "set-up", "screening", "confirming", "hunting"]
    assert [stage for stage in dict.fromkeys(stages) if stage in wanted] == wanted


def test_a_log_is_not_silent_while_nothing_finishes(monkeypatch, capsys):
    assert terminal._SECONDS_BETWEEN_LINES < 10
    monkeypatch.setattr(terminal, "_SECONDS_BETWEEN_LINES", 0.01)
    with terminal.Terminal() as shown:
        shown.stage("importing")
        capsys.readouterr()
        assert wait_for(lambda: "importing" in capsys.readouterr().err, 5)
