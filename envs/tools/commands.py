"""Runs other programs. Arguments are always a list: no text reaches a shell."""

import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from subprocess import DEVNULL, PIPE
from typing import Any

from runner.analysis.errors import CannotMeasure
from runner.analysis.text import secrets
from runner.envs.tools.janitor import entrusted, kill_tree, stand_by

Command = Sequence[str | Path]


def attempt(
    command: Command, variables: Mapping[str, str] | None = None, cwd: Path | None = None
) -> subprocess.CompletedProcess[str]:
    return _run(command, stdout=PIPE, stderr=PIPE, errors="replace", env=variables, cwd=cwd)


def output(
    command: Command, variables: Mapping[str, str] | None = None, cwd: Path | None = None
) -> str:
    done = attempt(command, variables, cwd)
    if done.returncode:
        raise failure(f"{_shown(command)} failed", done.stderr)
    return done.stdout.strip()


def logged(
    command: Command, log: Path, variables: Mapping[str, str] | None = None, cwd: Path | None = None
) -> None:
    """For long commands: the output goes to `log` as it comes."""
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("a+", errors="replace") as file:
        print("$", _shown(command), file=file, flush=True)
        start = file.tell()
        if _run(command, stdout=file, stderr=file, env=variables, cwd=cwd).returncode:
            file.seek(start)
            raise CannotMeasure(
                f"{Path(command[0]).name} failed:\n{last_lines(file.read())}\nthe full log is {log}"
            )


def _run(command: Command, **options: Any) -> subprocess.CompletedProcess[str]:
    """However this process stops, the command ends with all that it started, such as compilers."""
    stand_by()
    try:
        process = subprocess.Popen(command, stdin=DEVNULL, **options)
    except OSError as error:
        raise CannotMeasure(f"cannot run {command[0]}: {error.strerror}") from None
    with process, entrusted(process.pid):
        try:
            printed = process.communicate()
        except BaseException:
            kill_tree(process.pid)
            raise
    return subprocess.CompletedProcess(command, process.returncode, *printed)


def failure(what: str, printed: str) -> CannotMeasure:
    return CannotMeasure(f"{what}:\n{last_lines(printed)}")


def last_lines(text: str, count: int = 12) -> str:
    return "\n".join(f"  {line}" for line in text.strip().splitlines()[-count:])


def _shown(command: Command) -> str:
    return shlex.join(secrets.hidden(list(map(str, command))))
