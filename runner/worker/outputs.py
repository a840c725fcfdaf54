"""What a call returned, in a form that the slot can compare with the other side's."""

from __future__ import annotations

import struct
import zlib
from typing import Any, Iterator

from .library import Library
from .messages import OutputHeader

_MOST_OUTPUTS = 64
_NUMBERS = ((bool, "bool", "?"), (int, "int64", "q"), (float, "float64", "d"))


def export(library: Library, result: Any) -> list[tuple[OutputHeader, memoryview]]:
    """Each array or number in `result`: its description, and its bytes in row-major order."""
    exported = []
    for value in _leaves(result):
        found = library.export(value) or _number(value)
        if found:
            shape, dtype, data = found
            exported.append((OutputHeader(shape, dtype, zlib.crc32(data)), data))
        if len(exported) == _MOST_OUTPUTS:
            break
    return exported


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, (tuple, list, dict)):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _leaves(each)
    else:
        yield value


def _number(value: Any) -> tuple[list[int], str, memoryview] | None:
    for kind, dtype, code in _NUMBERS:
        if isinstance(value, kind) and (kind is not int or abs(value) < 2**63):
            return [], dtype, memoryview(struct.pack(code, value))
    return None
