"""The host memory that a call takes."""

from __future__ import annotations

import ctypes
import re
import resource
import tracemalloc
from contextlib import suppress
from pathlib import Path
from typing import Callable


def page_faults(call: Callable[[], None]) -> int:
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    call()
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before


def peak_bytes(call: Callable[[], None]) -> int:
    """By tracemalloc, which sees NumPy's arrays, or by Linux, which sees everyone's pages."""
    before = None
    with suppress(OSError, AttributeError):
        ctypes.CDLL(None).malloc_trim(0)  # Or the call would reuse pages that are resident.
        Path("/proc/self/clear_refs").write_text("5")
        before = _high_water_mark()
    tracemalloc.start()
    call()
    traced = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    # The kernel counts pages in batches, so it is believed only about large amounts.
    resident = 0 if before is None else _high_water_mark() - before
    return max(traced, resident if resident > 2**20 else 0)


def _high_water_mark() -> int:
    found = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return 1024 * int(found[1]) if found else 0
