"""Byte arrays, Python's typed arrays, and streams."""

from __future__ import annotations

import io
from contextlib import suppress
from typing import Any

from .kind import Form, Guard, ValueKind


class Buffer(ValueKind):
    def guards(self, value: Any) -> list[Guard]:
        return [_BufferGuard(value)]

    def form(self, value: Any) -> Form:
        if getattr(value, "typecode", "") == "d":
            return Form("array", items=[(".tolist()", value.tolist())])
        return Form(type(value).__name__, text=repr(value))


class Stream(ValueKind):
    """One in memory gets its contents back, and a file that is only read its position."""

    def guards(self, value: Any) -> list[Guard]:
        with suppress(OSError, ValueError):  # It is closed, or a pipe.
            if _is_in_memory(value) or (value.seekable() and not value.writable()):
                return [_StreamGuard(value)]
        return []

    def form(self, value: Any) -> Form:
        text = repr(value.getvalue()) if _is_in_memory(value) else None
        return Form(type(value).__name__, text=text)


def _is_in_memory(stream: Any) -> bool:
    return isinstance(stream, (io.BytesIO, io.StringIO))


class _BufferGuard(Guard):
    def __init__(self, buffer: Any) -> None:
        self._buffer, self._saved = buffer, buffer[:]

    def changed(self) -> bool:
        return bytes(self._buffer) != bytes(self._saved)

    def restore(self) -> None:
        self._buffer[:] = self._saved


class _StreamGuard(Guard):
    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self._position, self._contents = self._state()

    def _state(self) -> tuple[int, Any]:
        return self._stream.tell(), self._stream.getvalue() if _is_in_memory(self._stream) else None

    def changed(self) -> bool:
        try:
            return not self._stream.closed and self._state() != (self._position, self._contents)
        except OSError:  # A text file tells no position while its lines are iterated over.
            return True

    def restore(self) -> None:
        if self._contents is not None and self._stream.getvalue() != self._contents:
            self._stream.seek(0)
            self._stream.truncate()
            self._stream.write(self._contents)
        self._stream.seek(self._position)
