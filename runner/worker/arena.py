"""Memory for large inputs that is kept from one case to the next.

Faulting in fresh pages for a strided input of 2 GB costs more than timing most operators on it.
The pages are huge, as those of NumPy's large arrays are: with small ones, the side that loads first
gets the scattered pages, and a strided copy is 10% slower there.
"""

from __future__ import annotations

import mmap
from contextlib import suppress


class Arena:
    def __init__(self) -> None:
        self._regions: dict[int, mmap.mmap] = {}
        self._taken = 0

    def take(self, size: int) -> memoryview:
        index, self._taken = self._taken, self._taken + 1
        if len(self._regions.get(index, b"")) < size:
            # Room to grow costs nothing until it is touched.
            room = min(4 * size, size + 2**31)
            self._regions[index] = mmap.mmap(-1, room, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
            with suppress(AttributeError, OSError):
                self._regions[index].madvise(mmap.MADV_HUGEPAGE)
        return memoryview(self._regions[index])[:size]

    def release_all(self) -> None:
        self._taken = 0
