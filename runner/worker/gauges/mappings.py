"""What lies where in this process's memory, on Linux."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Iterator, NamedTuple


class Mapping(NamedTuple):
    start: int
    end: int
    is_code: bool
    offset: int
    path: str


def mappings() -> Iterator[Mapping]:
    """Code that `CodePages` has copied still belongs to the mapping of its file."""
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        span, rights, offset, _, _, *path = os.fsdecode(line).split(maxsplit=5)
        start, end = (int(address, 16) for address in span.split("-"))
        yield Mapping(start, end, "x" in rights, int(offset, 16), "".join(path))
