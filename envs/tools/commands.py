"""Runs other programs. Arguments are always a list: no text reaches a shell."""

import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from subprocess import DEVNULL

from runner.analysis.errors import CannotMeasure
from runner.analysis.text import secrets
from runner.envs.tools import keeper

Command = Sequence[str | Path]


def attempt(
    command: Command, variables: Mapping[str, str] | None = None, cwd: Path | None = None
) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(
            command, stdin=DEVNULL, capture_output=True, errors="replace", env=variables, cwd=cwd
        )
    except OSError as error:
        raise CannotMeasure(f"cannot run {command[0]}: {error.strerror}") from None


def output(
    command: Command, variables: Mapping[str, str] | None = None, cwd: Path | None = None
) -> str:
    done = attempt(command, variables, cwd)
    if done.returncode:
        raise failure(f"{_shown(command)} failed", done.stderr)
    return done.stdout.strip()


def logged(
    command: Command, log: Path, variables: Mapping[str, str] = os.environ, cwd: Path | None = None
) -> None:
    """For installs and builds. The output goes to `log` as it comes, and however this process
    stops, the command ends with all that it started, such as compilers."""
    log.parent.mkdir(parents=True, exist_ok=True)
    with log.open("a+", errors="replace") as file:
        print("$", _shown(command), file=file, flush=True)
        start = file.tell()
        # A compiler's cache may leave its server running.
        with keeper.running(command, variables, file.fileno(), cwd=cwd, may_detach=True) as process:
            if process.wait():
                file.seek(start)
                program, printed = Path(command[0]).name, last_lines(file.read())
                raise CannotMeasure(f"{program} failed:\n{printed}\nthe full log is {log}")


def failure(what: str, printed: str) -> CannotMeasure:
    return CannotMeasure(f"{what}:\n{last_lines(printed)}")


def last_lines(text: str, count: int = 12) -> str:
    return "\n".join(f"  {line}" for line in text.strip().splitlines()[-count:])


def _shown(command: Command) -> str:
    return shlex.join(secrets.hidden(list(map(str, command))))
