"""The memory that calls leave behind."""

from __future__ import annotations

import ctypes
import gc
import mmap
import sys
import tracemalloc
from array import array
from contextlib import suppress
from pathlib import Path
from typing import Callable

from .memory import not_collecting

_GAUGES = NATIVE, PYTHON, PAGES, DEVICE = "native", "python", "pages", "device"
# Without tracing, one of Python's small blocks counts as so many bytes.
_BLOCK = 32
# Resident pages show what bypasses malloc, once they have grown by this much.
_LEAST_PAGES = 2**22
_WORKERS_OWN = str(Path(__file__).parents[1])


class _MallocInfo(ctypes.Structure):
    """glibc's. Its counts wrap around at 4 GB."""

    _fields_ = [("counts", ctypes.c_uint * 10)]


_libc = ctypes.CDLL(None)
_MAPPED, _IN_HEAP = 4, 7
if _has_malloc_info := hasattr(_libc, "mallinfo"):
    _libc.mallinfo.restype = _MallocInfo


def growth(work: Callable[[], None], on_device: Callable[[], int], exact: bool) -> dict[str, int]:
    """By gauge. The gauges overlap, so the largest counts.

    If it is to be `exact`, Python's allocations are traced from now on, which spoils any timing.
    """
    if exact and not tracemalloc.is_tracing():
        tracemalloc.start()
    # The first reading must not take memory of its own, which the second would count.
    before = array("q", [0] * len(_GAUGES))
    with not_collecting(unless=exact):
        before[:] = array("q", _in_use(on_device, exact))
        work()
        after = _in_use(on_device, exact)
    grown = {gauge: after[place] - before[place] for place, gauge in enumerate(_GAUGES)}
    grown[NATIVE] = (grown[NATIVE] + 2**31) % 2**32 - 2**31
    if grown[PAGES] < max(_LEAST_PAGES, 2 * grown[PYTHON], 2 * grown[NATIVE]):
        grown[PAGES] = 0
    return grown


def _in_use(on_device: Callable[[], int], exact: bool) -> list[int]:
    gc.collect(2 if exact else 0)
    # It counts its tables, but not the record of each block, nor malloc's headers.
    tracing = 2 * tracemalloc.get_tracemalloc_memory() if exact else 0
    counts = _libc.mallinfo().counts if _has_malloc_info else [0] * 10
    return [
        counts[_MAPPED] + counts[_IN_HEAP] - tracing,
        tracemalloc.get_traced_memory()[0] if exact else _BLOCK * sys.getallocatedblocks(),
        _resident() - tracing if exact else 0,
        on_device(),
    ]


def _resident() -> int:
    with suppress(AttributeError, OSError):
        _libc.malloc_trim(0)
        _, resident, of_files, *_ = Path("/proc/self/statm").read_text().split()
        return (int(resident) - int(of_files)) * mmap.PAGESIZE
    return 0


def place_of_growth(work: Callable[[], None]) -> str:
    """The file and line that allocated most of what stays, if that is a library's."""
    before = tracemalloc.take_snapshot()
    work()
    gc.collect()
    grown = tracemalloc.take_snapshot().compare_to(before, "lineno")
    tracemalloc.clear_traces()  # Or each snapshot would go through all that has ever leaked.
    own = [line for line in grown if line.traceback[0].filename != tracemalloc.__file__]
    for line in own[:1]:
        file, number = line.traceback[0].filename, line.traceback[0].lineno
        if line.size_diff > 0 and not file.startswith(("<", _WORKERS_OWN)):
            return f"{file.rpartition('-packages/')[2]}:{number}"
    return ""
