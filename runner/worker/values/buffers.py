"""Byte arrays, Python's typed arrays, and streams."""

from __future__ import annotations

import io
from contextlib import suppress
from functools import partial
from typing import Any

from .kind import Form, Guard, ValueKind


class Buffer(ValueKind):
    def guards(self, value: Any) -> list[Guard]:
        saved = value[:]
        restore = partial(value.__setitem__, slice(None), saved)
        return [Guard(lambda: bytes(value) != bytes(saved), restore)]

    def form(self, value: Any) -> Form:
        if getattr(value, "typecode", "") == "d":
            return Form("array", items=[(".tolist()", value.tolist())])
        return Form(type(value).__name__, text=repr(value))


class Stream(ValueKind):
    """One in memory gets its contents back, and a file that is only read its position."""

    def guards(self, value: Any) -> list[Guard]:
        with suppress(OSError, ValueError):  # It is closed, or a pipe.
            if _is_in_memory(value) or (value.seekable() and not value.writable()):
                return [_stream_guard(value)]
        return []

    def form(self, value: Any) -> Form:
        text = repr(value.getvalue()) if _is_in_memory(value) else None
        return Form(type(value).__name__, text=text)


def _is_in_memory(stream: Any) -> bool:
    return isinstance(stream, (io.BytesIO, io.StringIO))


def _contents(stream: Any) -> Any:
    return stream.getvalue() if _is_in_memory(stream) else None


def _stream_guard(stream: Any) -> Guard:
    position, contents = stream.tell(), _contents(stream)

    def changed() -> bool:
        try:
            return not stream.closed and (stream.tell(), _contents(stream)) != (position, contents)
        except OSError:  # A text file tells no position while its lines are iterated over.
            return True

    def restore() -> None:
        if _contents(stream) != contents:
            stream.seek(0)
            stream.truncate()
            stream.write(contents)
        stream.seek(position)

    return Guard(changed, restore)
