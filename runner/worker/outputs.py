"""What a call returned, in a form that the slot can compare with the other side's."""

from __future__ import annotations

import array
import dataclasses
import itertools
import numbers
import sys
import types
import zlib
from contextlib import suppress
from typing import Any, Iterable, Iterator, Tuple

from .library import Library
from .messages import OutputHeader

# An array's bytes are in row-major order.
Exported = Tuple[OutputHeader, memoryview]

_MOST_OUTPUTS = 2000
_DEEPEST = 20
_LONGEST_TEXT = 60
# Numbers in a list this long travel as one array.
_PACKED_FROM = 16
_NUMBERS = ((bool, "bool", "B"), (int, "int64", "q"), (float, "float64", "d"))
_NO_BYTES = memoryview(b"")


def export(library: Library, name: str, value: Any) -> list[Exported]:
    """The value and all its parts, each container before its items."""
    parts = _parts(library, name, value, _DEEPEST)
    exported = list(itertools.islice(parts, _MOST_OUTPUTS))
    if next(parts, None):
        exported.append((OutputHeader("the rest", "very long collection"), _NO_BYTES))
    return exported


def _parts(library: Library, name: str, value: Any, depth: int) -> Iterator[Exported]:
    # Subclasses, such as the named tuples of operators, come and go between releases.
    kind = next((e for e in (tuple, list, dict) if isinstance(value, e)), type(value)).__name__
    dense = _array(library, value) or _numbers([value], [])
    if dense:
        kind = "array" if dense[0] else "number"
    elif isinstance(value, (tuple, list)) and len(value) >= _PACKED_FROM:
        dense = _numbers(value, [len(value)]) or _numpy_numbers(library, value)
    if dense:
        shape, dtype, data = dense
        yield OutputHeader(name, kind, shape, dtype, zlib.crc32(data)), data
        return
    text = _text(value, _DEEPEST, floats=not isinstance(value, (tuple, list, dict)))
    if text is not None:
        checksum = zlib.crc32(text.encode(errors="backslashreplace"))
        yield OutputHeader(name, kind, [], "", checksum, text[:_LONGEST_TEXT]), _NO_BYTES
        return
    items = _items(value) if depth else []
    yield OutputHeader(name, kind, [len(items)] if items else []), _NO_BYTES
    for label, item in items:
        yield from _parts(library, name + label, item, depth - 1)


def _array(library: Library, value: Any) -> tuple[list[int], str, memoryview] | None:
    found = library.export(value)
    if found is None and "numpy" in sys.modules:  # Such as the result of `x.numpy()`.
        from .numpy_adapter import export_array

        return export_array(value)
    return found


def _numbers(values: Any, shape: list[int]) -> tuple[list[int], str, memoryview] | None:
    if all(isinstance(each, complex) for each in values):
        parts = array.array("d", [part for each in values for part in (each.real, each.imag)])
        return shape, "complex128", memoryview(parts).cast("B")
    for kind, dtype, code in _NUMBERS:
        if all(isinstance(each, kind) for each in values):
            with suppress(OverflowError):
                return shape, dtype, memoryview(array.array(code, values)).cast("B")
    return None


def _numpy_numbers(library: Library, values: Any) -> tuple[list[int], str, memoryview] | None:
    numpy = sys.modules.get("numpy")
    if numpy and all(isinstance(each, numpy.number) for each in values):
        return _array(library, numpy.array(values))
    return None


def _items(value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, dict):
        items = [(f"[{_text(key, _DEEPEST) or ''}]", each) for key, each in value.items()]
        return sorted(items, key=lambda item: item[0])
    if isinstance(value, (tuple, list)):
        return [(f"[{at}]", each) for at, each in enumerate(value)]
    if isinstance(value, types.SimpleNamespace) or dataclasses.is_dataclass(type(value)):
        return [(f".{key}", each) for key, each in getattr(value, "__dict__", {}).items()]
    return []


def _text(value: Any, depth: int, floats: bool = True) -> str | None:
    """A spelling of a plain value that is the same in every process, if it has one."""

    def joined(items: Iterable[Any], order: Any, brackets: str) -> str | None:
        texts = []
        for each in items:
            texts.append(_text(each, depth - 1, floats))
            if texts[-1] is None:
                return None
        return brackets[0] + ", ".join(order(texts)) + brackets[1]

    numpy = sys.modules.get("numpy")
    if numpy and isinstance(value, (numpy.ndarray, numpy.generic)):
        if value.dtype.kind in "biufc" and (value.ndim or not floats):
            return None
        value = value.tolist()
    if isinstance(value, (float, complex)):
        return repr(value) if floats else None
    if value is None or isinstance(value, (str, bytes, bytearray, range, slice, numbers.Number)):
        return hex(value) if isinstance(value, int) and abs(value) >> 64 else repr(value)
    if type(value).__name__.lower().endswith("dtype") or type(value).__module__ == "datetime":
        return str(value)
    if depth and isinstance(value, (set, frozenset)):
        return joined(value, sorted, "{}")
    if depth and isinstance(value, dict):
        return joined(value.items(), sorted, "{}")
    if depth and isinstance(value, (tuple, list)):
        return joined(value, list, "[]" if isinstance(value, list) else "()")
    return None
