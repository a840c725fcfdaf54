"""Feeds a text log's telling lines to line readers, and skips the rest at the speed of C."""

import re
from collections.abc import Iterable, Sequence
from typing import ClassVar, Protocol

from analysis.external.readers.entry import Entry


class LineReader(Protocol):
    """Is shown at least the lines that match `STARTS` after any blanks, or hold one of `WORDS`.

    While `wants_next` is true, it is shown every line. Lines come without trailing blanks.
    """

    STARTS: ClassVar[str]
    WORDS: ClassVar[tuple[str, ...]]

    @property
    def wants_next(self) -> bool: ...

    def read(self, line: str, at: int) -> None: ...

    def finish(self) -> list[Entry] | None:
        """None if the log showed no sign of this format."""


def scan(pieces: Iterable[str], readers: Sequence[LineReader]) -> None:
    starts = [re.compile(rf"\n[\r \t]*+(?:{each.STARTS})", re.MULTILINE) for each in readers]
    number = 0
    for text in pieces:
        for reader, pattern in zip(readers, starts, strict=True):
            _scan_piece(text, number, reader, pattern)
        number += _lines(text, 0, len(text))


def _scan_piece(text: str, number: int, reader: LineReader, starts: re.Pattern[str]) -> None:
    breaks = {match.start() for match in starts.finditer(text)}
    for word in reader.WORDS:
        at = text.find(word)
        while at >= 0:
            breaks.add(max(0, text.rfind("\n", 0, at)))
            at = text.find(word, _line_end(text, at))
    done = 0
    for wanted in (*sorted(breaks), len(text)):
        while done < len(text) and (start := done if reader.wants_next else wanted) <= wanted:
            if not done <= start < len(text):
                break
            end = _line_end(text, start + 1)
            number += _lines(text, done, end)
            reader.read(text[start + 1 : end].strip("\r").rstrip(), number)
            done = end


def _line_end(text: str, start: int) -> int:
    end = text.find("\n", start)
    return len(text) if end < 0 else end


def _lines(text: str, start: int, end: int) -> int:
    redrawn = text.count("\n\r", start, end) if text.find("\r", start, end) >= 0 else 0
    return text.count("\n", start, end) - redrawn
