"""Whether a call runs any of the code that the other side lacks.

Native code is watched by the page: its pages are unmapped before the call, and those that are back
afterwards have run. That needs no privilege and changes no instruction.
"""

from __future__ import annotations

import ctypes
import mmap
import os
import sys
from pathlib import Path
from typing import Callable, Iterator

from ..wire.messages import ChangedCode
from .mappings import mappings

_PAGE = mmap.PAGESIZE
_MADV_RANDOM, _MADV_DONTNEED = 1, 4
_PRESENT = 0x80


class CodeWatch:
    def __init__(self, changed: ChangedCode) -> None:
        self._changed = changed
        self._pages: list[range] = []
        self._modules = 0
        self._madvise = ctypes.CDLL(None).madvise
        self._madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]

    def is_run_by(self, call: Callable[[], None]) -> bool:
        """Also true if the host cannot tell. An earlier call must have loaded what it needs."""
        try:
            if self._modules != len(sys.modules):
                self._modules, self._pages = len(sys.modules), list(self._mapped())
                # A fault brings in the pages around it too, but none of another mapping. Any advice
                # makes these pages a mapping of their own.
                self._advise(_MADV_RANDOM)
            self._advise(_MADV_DONTNEED)
            return any(map(self._has_changed, _functions_run_by(call))) or self._any_is_back()
        except OSError:
            self._modules = 0
            return True

    def _has_changed(self, function: tuple[str, int]) -> bool:
        file, line = function
        return any(first <= line < end for first, end in self._changed.python.get(file, ()))

    def _mapped(self) -> Iterator[range]:
        for mapping in mappings() if self._changed.native else ():
            shift = mapping.start - mapping.offset
            for start, end in self._changed.native.get(mapping.path, ()) if mapping.is_code else ():
                first, last = max(start + shift, mapping.start), min(end + shift, mapping.end)
                if first < last:
                    yield range(first // _PAGE, -(-last // _PAGE))

    def _advise(self, advice: int) -> None:
        for pages in self._pages:
            if self._madvise(pages.start * _PAGE, len(pages) * _PAGE, advice):
                raise OSError("the pages cannot be watched")

    def _any_is_back(self) -> bool:
        """An entry of pagemap has 8 bytes, and the top one says whether the page is present."""
        if not self._pages:
            return False
        with Path("/proc/self/pagemap").open("rb", buffering=0) as pagemap:
            entries = (os.pread(pagemap.fileno(), 8 * len(own), 8 * own[0]) for own in self._pages)
            return any(max(found[7::8]) >= _PRESENT for found in entries)


def _functions_run_by(call: Callable[[], None]) -> set[tuple[str, int]]:
    """Each Python function's file and first line."""
    found: set[tuple[str, int]] = set()
    sys.setprofile(
        lambda frame, *_: found.add((frame.f_code.co_filename, frame.f_code.co_firstlineno))
    )
    try:
        call()
    finally:
        sys.setprofile(None)
    return found
