"""Ends the commands and removes the folders that this process leaves, even after `kill -9`.

The janitor is a process of its own, which waits for the pipe from this one to close.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    made = tempfile.TemporaryDirectory(prefix=".runner-" if parent else "runner-", dir=parent)
    with entrusted(made.name), made:
        yield Path(made.name)


@contextmanager
def entrusted(item: int | str) -> Iterator[None]:
    """A process by its id, or a folder."""
    _tell(True, item)
    try:
        yield
    finally:
        _tell(False, item)


def stand_by() -> None:
    """Before a command starts, or it would run unwatched while the janitor is being started."""
    with suppress(OSError):
        _janitor()


def kill_tree(pid: int) -> None:
    import psutil

    with suppress(psutil.Error):
        root = psutil.Process(pid)
        for each in [root, *root.children(recursive=True)]:
            with suppress(psutil.Error):
                each.kill()


def _tell(is_held: bool, item: int | str) -> None:
    with suppress(OSError):
        pipe = _janitor().stdin
        assert pipe
        pipe.write(f"{json.dumps([is_held, item])}\n".encode())


@cache
def _janitor() -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        [sys.executable, "-P", __file__],
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        start_new_session=True,
    )


def _clean_up() -> None:
    held = {item: is_held for is_held, item in map(json.loads, sys.stdin)}
    left = [item for item, is_held in held.items() if is_held]
    for each in left:
        if isinstance(each, int):
            kill_tree(each)
    for _ in range(3 * bool(left)):  # Workers die a moment later, and may write until then.
        for each in left:
            if isinstance(each, str):
                shutil.rmtree(each, ignore_errors=True)
        time.sleep(0.3)


if __name__ == "__main__":
    _clean_up()
