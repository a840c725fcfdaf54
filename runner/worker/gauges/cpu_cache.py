"""Empties the CPU's caches, by reading more than they hold."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

_LINE = 64
_LEAST_BYTES = 64 * 2**20


def flush() -> None:
    _ballast()[::_LINE]


@lru_cache(maxsize=None)
def _ballast() -> bytes:
    """Twice the largest cache. It is not zeros, which would all be one page."""
    sizes = [_LEAST_BYTES]
    for file in Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size"):
        with suppress(OSError, ValueError):
            sizes.append(2 * 1024 * int(file.read_text().rstrip("K\n")))
    return b"\1" * max(sizes)
