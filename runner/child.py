"""A command of runner in a process of its own, which hands its error to the caller as data."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import cache

_ERROR_DESCRIPTOR = "RUNNER_ERROR_DESCRIPTOR"


def run(arguments: Sequence[str], stdout: int | None = None) -> tuple[int, str]:
    """Its exit status and its error. Progress goes to `sys.stderr`, which a notebook shows."""
    with tempfile.TemporaryFile() as error:
        with subprocess.Popen(
            [sys.executable, "-P", "-m", "runner", *arguments],
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=subprocess.PIPE,
            errors="replace",
            env=os.environ | {_ERROR_DESCRIPTOR: str(error.fileno())},
            pass_fds=[error.fileno()],
        ) as process:
            try:
                sys.stderr.writelines(process.stderr or ())
            except BaseException:
                process.terminate()
                raise
        error.seek(0)
        status = process.returncode
        return status, error.read().decode() or f"runner ended with the status {status}"


@cache
def error_descriptor() -> int | None:
    """In such a process, where its error goes. Ask early, so that its own children never see it."""
    descriptor = os.environ.pop(_ERROR_DESCRIPTOR, None)
    return int(descriptor) if descriptor else None
