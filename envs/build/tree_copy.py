"""Copies folders so that nothing done to the original can reach the copy."""

import fcntl
import os
import shutil
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

_FICLONE = 0x40049409


def copy_tree(source: Path, target: Path, passes_over: Callable[[Path], bool]) -> None:
    """Links that lead to another place in `source` stay links; the others become files.

    Disk is shared only by copy-on-write. A hard link would change with a rebuild in place.
    """
    target.mkdir(parents=True, exist_ok=True)
    root = source.resolve()

    def copy(folder: Path, into: Path) -> None:
        for entry in folder.iterdir():
            copied = into / entry.name
            if passes_over(entry) or not entry.exists() or os.path.lexists(copied):
                continue
            real = entry.resolve()
            if entry.is_symlink() and real.is_relative_to(root):
                copied.symlink_to(os.path.relpath(target / real.relative_to(root), into))
            elif entry.is_symlink() and (real.is_dir() or entry.name.startswith("python")):
                copied.symlink_to(real)  # An interpreter finds its library through the link.
            elif entry.is_dir():
                copied.mkdir()
                copy(entry, copied)
            elif entry.is_file():
                _copy_file(entry, copied)

    copy(source, target)


def _copy_file(source: Path, target: Path) -> None:
    cloned = False
    if sys.platform == "linux":
        with suppress(OSError), source.open("rb") as old, target.open("wb") as new:
            cloned = not fcntl.ioctl(new, _FICLONE, old.fileno())
    if not cloned:
        shutil.copyfile(source, target)
    shutil.copystat(source, target)  # With its time, the bytecode stays valid.
