"""Numbers, text and other values that have no parts."""

from __future__ import annotations

import array
import re
import sys
from contextlib import suppress
from typing import Any, Sequence

from .growth import LONGER, REPEATED, SIZE, VALUE, Growth, Rank, Way, call
from .kind import Dense, Form, ValueKind

_NUMBERS = ((bool, "bool", "B"), (int, "int64", "q"), (float, "float64", "d"))
# Python refuses to write an integer of over 4,300 decimal digits.
_MOST_BITS = 14_000
_NEAR = f"{VALUE} * np.linspace(0.5, 1, {SIZE})"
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

    def growth(self, value: Any) -> Growth | None:
        if type(value) in (str, bytes) and value:
            length, has_lines = ("characters",), isinstance(value, str) and "\n" in value.strip()
            longer = call(more_lines if has_lines else more_words)
            plain = Way(f"{VALUE} * ({SIZE} // {len(value)})", length)
            is_prose = isinstance(value, str) and len(value.split()) > 1
            ways = {LONGER: Way(longer, length) if is_prose else plain, REPEATED: plain}
            changes = {"not ASCII": f"{VALUE}.replace('e', 'é')"} if is_prose else {}
            return Growth(Rank.TEXT, {length[0]: len(value)}, ways, changes, globals())
        if type(value) is range and value:
            longer = f"range({value.start}, {value.start} + {SIZE} * {value.step}, {value.step})"
            return Growth(Rank.ITEMS, {"items": len(value)}, {LONGER: Way(longer, ("items",))})
        if type(value) not in (int, float):
            return None
        ways = {"larger": Way(SIZE, ("size",))} if isinstance(value, int) and value > 1 else {}
        if numpy := sys.modules.get("numpy"):
            code = f"np.full({SIZE}, {VALUE})" if isinstance(value, int) else _NEAR
            ways["array for a number"] = Way(code, ("size",))
        return Growth(Rank.NUMBER, {"size": 1}, ways, names={"np": numpy}) if ways else None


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


def more_words(text: str, size: int) -> str:
    return " ".join([text] * (size // (len(text) + 1)))


def more_lines(text: str, size: int) -> str:
    """The first line may be a heading, and is not repeated."""
    first, _, rest = text.strip("\n").partition("\n")
    return first + "\n" + (rest + "\n") * (size // (len(rest) + 1))
