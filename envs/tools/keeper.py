"""Runs a command, so that nothing which it starts outlives this process, even after `kill -9`.

A keeper stands between the two. It adopts whatever the command detaches, and ends all of that
when the pipe from this process closes.
"""

import ctypes
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

import psutil

_PR_SET_CHILD_SUBREAPER = 36
# As a shell has them.
_NOT_STARTED, SIGNALLED = 127, 128


@contextmanager
def running(
    arguments: Sequence[str | Path],
    variables: Mapping[str, str],
    output: IO[bytes] | int,
    text: str = "",
    confine: Callable[[], None] | None = None,
    cwd: Path | None = None,
    may_detach: bool = False,
) -> Iterator["subprocess.Popen[bytes]"]:
    """The keeper, which exits as the command does. `text` is the command's input.

    If the command ends by itself, what it has detached ends too, unless it `may_detach`.
    """
    with subprocess.Popen(
        [sys.executable, "-P", __file__],
        stdin=subprocess.PIPE,
        stdout=output,
        stderr=output,
        start_new_session=True,
        preexec_fn=confine,
    ) as keeper:
        assert keeper.stdin
        order = [list(arguments), dict(variables), cwd, text, may_detach]
        try:
            with keeper.stdin as pipe:
                pipe.write(f"{json.dumps(order, default=str)}\n".encode())
                pipe.flush()
                yield keeper
        finally:
            keeper.wait()  # After an interrupt, Popen would not.


def _keep(
    arguments: list[str], variables: dict[str, str], cwd: str | None, text: str, may_detach: bool
) -> int:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1)
    with tempfile.TemporaryFile("w+", encoding="utf-8") as file:
        file.write(text)
        file.seek(0)
        try:
            command = subprocess.Popen(
                arguments, stdin=file, env=variables, cwd=cwd, start_new_session=True
            )
        except OSError as error:
            print(f"cannot run {arguments[0]}: {error.strerror}", file=sys.stderr)
            return _NOT_STARTED
    abandoned = threading.Event()

    def watch_the_pipe() -> None:
        os.read(0, 1)
        abandoned.set()
        _kill_descendants()

    threading.Thread(target=watch_the_pipe, daemon=True).start()
    while (ended := os.wait())[0] != command.pid:
        pass  # A process that was adopted.
    if abandoned.is_set() or not may_detach:
        with suppress(ProcessLookupError, PermissionError):  # Only Linux adopts.
            os.killpg(command.pid, signal.SIGKILL)
        while _kill_descendants():
            with suppress(ChildProcessError):
                os.wait()
    status = os.waitstatus_to_exitcode(ended[1])
    return status if status >= 0 else SIGNALLED - status


def _kill_descendants() -> bool:
    """Whether one of this process's own children was among them, and so can be waited for."""
    killed_a_child = False
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            process.kill()
            killed_a_child |= process.ppid() == os.getpid()
    return killed_a_child


if __name__ == "__main__":
    if line := sys.stdin.readline():
        sys.exit(_keep(*json.loads(line)))
