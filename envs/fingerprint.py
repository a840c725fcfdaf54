"""Tells whether two packages hold the same code, and whether one has changed."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

_CODE = re.compile(r"\.(py|dylib|so(\.\d+)*|c|cc|cpp|cu|cuh|h)$")
# torch ships 10,000 headers that take no part in running it.
_PASSED_OVER = {"__pycache__", "include", ".git"}
# Of a larger file only the ends are read. A linker's build id, at the start, covers the rest.
_READ_WHOLE = 16 * 2**20


def digest(paths: Iterable[str]) -> str:
    """Follows the content, so it covers uncommitted edits and is equal for two installs."""
    total = hashlib.sha256()
    for name, path in code_files(paths):
        with Path(path).open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            total.update(os.fsencode(f"{name}\0{size}\0"))
            if size > _READ_WHOLE:
                total.update(file.read(2**20))
                file.seek(-(2**20), os.SEEK_END)
            total.update(file.read())
    return total.hexdigest()


def stamp(paths: Iterable[str]) -> str:
    """Follows sizes and modification times: cheap enough to check whenever a pair starts."""
    total = hashlib.sha256()
    for name, path in code_files(paths):
        try:
            status = os.stat(path)  # noqa: PTH116 (twice as fast, for thousands of files)
        except OSError:
            continue
        total.update(os.fsencode(f"{name}\0{status.st_size}\0{status.st_mtime_ns}\0"))
    return total.hexdigest()


def code_files(paths: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each one's name within its package, and its path."""
    for path in paths:
        if Path(path).is_file():
            yield Path(path).name, path
        for root in (path, f"{path}.libs"):  # Wheels keep the libraries they bundle next door.
            for folder, folders, files in os.walk(root):
                folders[:] = sorted(set(folders) - _PASSED_OVER)
                for name in sorted(filter(_CODE.search, files)):
                    if os.access(file := f"{folder}/{name}", os.R_OK):
                        yield file.removeprefix(root), file
