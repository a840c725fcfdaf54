"""A value in a form that the slot can compare with the other side's."""

from __future__ import annotations

import itertools
import zlib
from dataclasses import replace
from functools import partial
from typing import Any, Iterable, Iterator, Tuple

from ..wire.messages import OutputHeader
from .containers import spelled
from .kind import Dense, Form, Part, kind_of

Exported = Tuple[OutputHeader, memoryview]

# So many parts are compared one by one. Further ones, up to a limit, share one checksum.
_MOST_OUTPUTS, _MOST_PARTS = 2000, 50_000
_DEEPEST = 20
_LONGEST_TEXT = 60
_NO_BYTES = memoryview(b"")


def export(name: str, value: Any) -> list[Exported]:
    """The value and all its parts, each container before its items."""
    exporter = _Exporter()
    parts = exporter.parts(name, "", value, "", ())
    exported = list(itertools.islice(parts, _MOST_OUTPUTS))
    if following := next(parts, None):
        checksum = _checksum(itertools.chain([following], parts))
        doubt = f"an output has over {_MOST_OUTPUTS:,} parts, and its last ones may differ"
        rest = OutputHeader(f"the rest of {name}", "rest", checksum=checksum, doubt=doubt)
        exported.append((rest, _NO_BYTES))
    return exported


def answer_checksum(headers: Iterable[Any]) -> int:
    """Of all that is compared of a call's outputs, by their headers."""
    compared = [header for header in headers if not header.doubt]
    return _of_text(
        repr([(header.kind, list(header.shape), header.checksum) for header in compared])
    )


def dense_of(value: Any) -> Dense | None:
    return _form(value).dense


def checksum_of(value: Any) -> int | None:
    return _checksum(_Exporter().parts("", "", value, "", ()))


class _Exporter:
    def __init__(self) -> None:
        self._room = _MOST_PARTS
        self._private: dict[int, tuple[Any, int | None]] = {}

    def parts(
        self, root: str, path: str, value: Any, attribute: str, above: tuple[int, ...]
    ) -> Iterator[Exported]:
        """`attribute` is the path of the innermost attribute that the value is, or lies in."""
        self._room -= 1
        if id(value) in above:
            form = Form("cycle", text=f"{above[::-1].index(id(value)) + 1} levels up")
        elif len(above) > _DEEPEST or self._room < 0:
            form = Form("very large structure")
        else:
            form = _form(value)
        yield _exported(root + path, form, attribute)
        above += (id(value),)
        for label, item in form.items:
            yield from self.parts(root, path + label, item, attribute, above)
            if self._room < 0:
                return
        for label, item in form.attributes:
            yield from self.parts(root, path + label, item, path + label, above)
        if form.private:
            of_state = self._of_private(form.private, above)
            doubt = f"the private state of a {form.kind} may differ, and may be only a cache"
            private = OutputHeader(f"{root}{path}._", "private", checksum=of_state, doubt=doubt)
            yield replace(private, attribute=f"{path}._"), _NO_BYTES

    def _of_private(self, parts: Iterable[Part], above: tuple[int, ...]) -> int | None:
        checksums = []
        for label, value in parts:
            if id(value) not in self._private:  # Many objects may share one that is large.
                text = spelled(value, floats=True)
                found = _of_text(text) if text else _checksum(self.parts("", "", value, "", above))
                self._private[id(value)] = value, found
            checksums.append((label, self._private[id(value)][1]))
        is_whole = all(checksum is not None for _, checksum in checksums)
        return _of_text(repr(checksums)) if is_whole else None


def _exported(name: str, form: Form, attribute: str) -> Exported:
    header = partial(OutputHeader, name, form.kind, attribute=attribute)
    if form.dense:
        shape, dtype, data = form.dense
        return header(shape, dtype, zlib.crc32(data)), data
    if form.text is not None:
        return header(checksum=_of_text(form.text), text=form.text[:_LONGEST_TEXT]), _NO_BYTES
    if form.items or form.attributes or form.private:
        return header([len(form.items) or 1]), _NO_BYTES
    return header(), _NO_BYTES


def _form(value: Any) -> Form:
    try:
        return kind_of(value).form(value)
    except Exception:  # Its class may do anything, and the call itself has not failed.
        return Form(type(value).__name__)


def _checksum(parts: Iterable[Exported]) -> int | None:
    """None if a part cannot be compared."""
    total = 0
    for header, _ in parts:
        if header.checksum is None and not header.shape:
            return None
        total = zlib.crc32(repr((header.kind, header.shape, header.checksum)).encode(), total)
    return total


def _of_text(text: str) -> int:
    return zlib.crc32(text.encode(errors="backslashreplace"))
