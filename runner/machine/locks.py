"""Host-wide locks on cores and GPUs. The kernel frees them when their process ends."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Self

from filelock import lock_descriptor

from runner.analysis.errors import UserError


def lock_folder() -> Path:
    # Not TMPDIR, which differs between users and between the jobs of one host.
    return Path(os.environ.get("RUNNER_LOCK_DIR") or "/tmp/regression-runner-locks")


class Locks:
    def __init__(self) -> None:
        self._held: dict[str, int] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.keep_only(set())

    def take(self, name: str, wait: bool = False) -> bool:
        descriptor = _open(name)
        if not lock_descriptor(descriptor, blocking=wait):
            os.close(descriptor)
            return False
        self._held[name] = descriptor
        return True

    def keep_only(self, names: set[str]) -> None:
        for name in self._held.keys() - names:
            os.close(self._held.pop(name))


def _open(name: str) -> int:
    """Every user can lock every file: reading is all that a lock takes."""
    folder = lock_folder()
    path = folder / name.replace("/", "_")
    try:
        with suppress(FileExistsError):
            folder.mkdir(parents=True)
            folder.chmod(0o1777)
        with suppress(FileExistsError):
            descriptor = os.open(path, os.O_RDONLY | os.O_CREAT | os.O_EXCL)
            os.fchmod(descriptor, 0o444)
            return descriptor
        return os.open(path, os.O_RDONLY | os.O_NOFOLLOW)
    except OSError as error:
        raise UserError(
            f"cannot keep locks in {folder}: {error.strerror}; set RUNNER_LOCK_DIR to a folder "
            "that every user of this host can write to"
        ) from None
