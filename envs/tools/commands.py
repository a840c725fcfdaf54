"""Runs other programs. Arguments are always a list: no text reaches a shell."""

import shlex
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import DEVNULL
from typing import Any

import psutil

from analysis.errors import CannotMeasure

Command = Sequence[str | Path]


def attempt(
    command: Command, variables: Mapping[str, str] | None = None, cwd: Path | None = None
) -> subprocess.CompletedProcess[str]:
    with _starting(command):
        return subprocess.run(
            command, stdin=DEVNULL, capture_output=True, errors="replace", env=variables, cwd=cwd
        )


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
        if _call(command, stdout=file, stderr=file, env=variables, cwd=cwd):
            file.seek(start)
            raise CannotMeasure(
                f"{Path(command[0]).name} failed:\n{last_lines(file.read())}\nthe full log is {log}"
            )


def _call(command: Command, **options: Any) -> int:
    """If the wait is interrupted, the command ends with all that it started, such as compilers."""
    with _starting(command):
        process = subprocess.Popen(command, stdin=DEVNULL, **options)
    try:
        return process.wait()
    except BaseException:
        with suppress(psutil.Error):
            root = psutil.Process(process.pid)
            for each in [root, *root.children(recursive=True)]:
                with suppress(psutil.Error):
                    each.kill()
        raise


@contextmanager
def _starting(command: Command) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CannotMeasure(f"cannot run {command[0]}: {error.strerror}") from None


def failure(what: str, printed: str) -> CannotMeasure:
    return CannotMeasure(f"{what}:\n{last_lines(printed)}")


def last_lines(text: str, count: int = 12) -> str:
    return "\n".join(f"  {line}" for line in text.strip().splitlines()[-count:])


def _shown(command: Command) -> str:
    return shlex.join(map(str, command))
