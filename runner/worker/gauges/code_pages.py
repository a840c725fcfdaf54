"""Gives a worker its own copy of the machine code that it runs.

Every process of an install runs a library's code from the same pages of the page cache. Where they
happen to lie in physical memory can be worth 15%, and fresh pairs would only confirm that luck.
Copies land elsewhere in each process, which turns it into noise.
"""

from __future__ import annotations

import ctypes
import mmap
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Iterator

_PROC = Path("/proc/self")
_PAGE = mmap.PAGESIZE
_MADV_DONTNEED = 4
# Reads stay under 128 kB. Freeing a larger block would change how malloc treats the case's arrays.
_WINDOW = 8192 * _PAGE
_CODE_OF_A_FILE = re.compile(rb"(\w+)-(\w+) r-xp [^/]*/")
# An entry of pagemap has 8 bytes, and the top one has bits for "present" and "of a file".
_CACHED = re.compile(rb"[\xa0-\xbf]+")


class CodePages:
    """Does nothing unless it is `wanted`, or where /proc is missing or forbids it."""

    def __init__(self, wanted: bool) -> None:
        self._works, self._file_pages = wanted, 0

    def forget(self) -> None:
        """Unmap what has run so far. Most of it ran only to import, and is not worth copying."""
        with suppress(OSError):
            madvise = ctypes.CDLL(None).madvise
            for start, end in _shared_code() if self._works else ():
                madvise(ctypes.c_void_p(start), ctypes.c_size_t(end - start), _MADV_DONTNEED)

    def copy(self) -> bool:
        """Copy what has run since, by writing a byte of each page onto itself. False if refused."""
        try:
            if self._works and _file_pages() != self._file_pages:
                with (_PROC / "mem").open("r+b", buffering=0) as memory:
                    for start, end in _shared_code():
                        for page in range(start, end, _PAGE):
                            os.pwrite(memory.fileno(), os.pread(memory.fileno(), 1, page), page)
                self._file_pages = _file_pages()
        except OSError:
            self._works = False
        return self._works


def _file_pages() -> int:
    return int((_PROC / "statm").read_bytes().split()[2])


def _shared_code() -> Iterator[tuple[int, int]]:
    """The ranges of addresses at which code is mapped straight from the page cache."""
    with (_PROC / "maps").open("rb") as maps:
        mappings = [found.groups() for found in map(_CODE_OF_A_FILE.match, maps) if found]
    with (_PROC / "pagemap").open("rb", buffering=0) as pagemap:
        for low, high in mappings:
            end = int(high, 16)
            for start in range(int(low, 16), end, _WINDOW):
                pages = min(_WINDOW, end - start) // _PAGE
                entries = os.pread(pagemap.fileno(), 8 * pages, 8 * start // _PAGE)
                for run in _CACHED.finditer(entries[7::8]):
                    yield start + run.start() * _PAGE, start + run.end() * _PAGE
