"""Numbers, text and other values that have no parts."""

from __future__ import annotations

import array
import re
from contextlib import suppress
from typing import Any, Sequence

from .kind import Dense, Form, ValueKind

_NUMBERS = ((bool, "bool", "B"), (int, "int64", "q"), (float, "float64", "d"))
# Python refuses to write an integer of over 4,300 decimal digits.
_MOST_BITS = 14_000
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]{6,}")


class Scalar(ValueKind):
    def form(self, value: Any) -> Form:
        dense = packed([value], [])
        return Form("number", dense) if dense else Form(type(value).__name__, text=self.text(value))

    def text(self, value: Any) -> str:
        """A spelling that is the same in every process."""
        if isinstance(value, int):
            return hex(value) if value.bit_length() > _MOST_BITS else repr(value)
        if isinstance(value, str):
            return without_addresses(str.__repr__(value))
        return repr(value)


class PrintedScalar(Scalar):
    def text(self, value: Any) -> str:
        return str(value)


class NamedScalar(Scalar):
    def text(self, value: Any) -> str:
        return str(getattr(value, "__name__", None) or value.name)


def without_addresses(text: str) -> str:
    return _ADDRESS.sub("", text) if " at 0x" in text else text


def packed(numbers: Sequence[Any], shape: Sequence[int]) -> Dense | None:
    """As an array, if all are Python's numbers of one type."""
    if all(isinstance(number, complex) for number in numbers):
        parts = array.array("d", [part for z in numbers for part in (z.real, z.imag)])
        return Dense(shape, "complex128", memoryview(parts).cast("B"))
    for cls, dtype, code in _NUMBERS:
        if all(isinstance(number, cls) for number in numbers):
            with suppress(OverflowError):
                return Dense(shape, dtype, memoryview(array.array(code, numbers)).cast("B"))
    return None
