"""The host memory that a call takes."""

from __future__ import annotations

import ctypes
import gc
import re
import resource
import tracemalloc
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Callable, Iterator

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _PR_SET_THP_DISABLE = -1, -3, 41
_LARGE_BLOCK = 2**17
# CUDA's libraries each have their own words, and on a MIG slice PyTorch fails an assertion.
_LACKING = re.compile(
    r"out of memory|can't allocate memory|_ALLOC_FAILED|NVML_SUCCESS == r"
    r"|CU(FFT|SOLVER_STATUS|DNN_STATUS)_INTERNAL_ERROR|CU(BLAS|DNN)_STATUS_NOT_INITIALIZED",
    re.IGNORECASE,
)


def may_be_lacking(error: str) -> bool:
    return bool(_LACKING.search(error))


@contextmanager
def not_collecting(unless: bool = False) -> Iterator[None]:
    if not unless:
        gc.disable()
    try:
        yield
    finally:
        gc.enable()


def page_faults(call: Callable[[], None]) -> int:
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    call()
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before


def traced_peak(call: Callable[[], None]) -> int:
    """Of Python's objects and NumPy's arrays."""
    tracemalloc.stop()
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def resident_peak(call: Callable[[], None]) -> int:
    """By how much the process grows, whoever allocates. 0 where the system cannot tell."""
    libc = ctypes.CDLL(None)
    if not hasattr(libc, "malloc_trim"):
        return 0
    with _holes_filled(libc):
        if not forget_peak():
            return 0
        before = high_water_mark()
        call()
        return max(0, high_water_mark() - before)


def forget_peak() -> bool:
    """The high-water mark starts again from what is in use. False if the system cannot do that."""
    try:
        ctypes.CDLL(None).malloc_trim(0)  # Or a call would reuse pages that are resident.
        Path("/proc/self/clear_refs").write_text("5")
    except (AttributeError, OSError):
        return False
    return True


@contextmanager
def _holes_filled(libc: ctypes.CDLL) -> Iterator[None]:
    """A large block in a hole of the heap stays resident once it is freed, and would count on."""
    libc.sbrk.restype = libc.malloc.restype = ctypes.c_void_p
    end, plugs = libc.sbrk(ctypes.c_long(0)), [libc.malloc(_LARGE_BLOCK)]
    while plugs[-1] and plugs[-1] + _LARGE_BLOCK <= end:
        plugs.append(libc.malloc(_LARGE_BLOCK))
    try:
        yield
    finally:
        for plug in plugs:
            libc.free(ctypes.c_void_p(plug))


def return_at_once() -> None:
    """From now on, resident pages follow the blocks in use, and not the history of the heap."""
    with suppress(AttributeError):
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, _LARGE_BLOCK)
        libc.mallopt(_M_TRIM_THRESHOLD, _LARGE_BLOCK)
        libc.prctl(_PR_SET_THP_DISABLE, *map(ctypes.c_ulong, (1, 0, 0, 0)))


def high_water_mark() -> int:
    """The most bytes that have been resident, or 0 if the system does not say."""
    with suppress(OSError):
        if found := re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text()):
            return 1024 * int(found[1])
    return 0
