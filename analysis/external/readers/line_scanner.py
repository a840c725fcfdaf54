"""Feeds a text log's telling lines to line readers, and skips the rest at the speed of C."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar, Protocol

from runner.analysis.external.readers.entry import Entry

_LONG_LOG = 100_000  # lines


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
    """One search serves all readers, since each search costs as much as the lines that it skips."""
    starts = [_line_that_starts(reader.STARTS) for reader in readers]
    any_start, number = _line_that_starts("|".join(reader.STARTS for reader in readers)), 0
    words = [word for reader in readers for word in reader.WORDS]
    for text in pieces:
        found = [match.start() for match in any_start.finditer(text)] if readers else []
        # Polars seeks all words at once, but only a long log repays its import.
        present = _words_in(text, words) if readers and number > _LONG_LOG else set(words)
        for reader, pattern in zip(readers, starts, strict=True):
            breaks = {at for at in found if pattern.match(text, at)}
            breaks.update(breaks_before(text, present.intersection(reader.WORDS)))
            _scan_piece(text, number, reader, breaks)
        number += _lines(text, 0, len(text))


def _line_that_starts(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\n[\r \t]*+(?={pattern})", re.MULTILINE)


def _words_in(text: str, words: list[str]) -> set[str]:
    import polars

    return set(polars.Series([text]).str.extract_many(words, overlapping=True)[0].unique())


def breaks_before(text: str, words: Iterable[str]) -> Iterator[int]:
    """Where the lines that hold one of these words begin, with their line break."""
    for word in words:
        at = text.find(word)
        while at >= 0:
            yield max(0, text.rfind("\n", 0, at))
            at = text.find(word, line_end(text, at))


def _scan_piece(text: str, number: int, reader: LineReader, breaks: set[int]) -> None:
    done = 0
    for wanted in (*sorted(breaks), len(text)):
        while done < len(text) and (start := done if reader.wants_next else wanted) <= wanted:
            if not done <= start < len(text):
                break
            end = line_end(text, start + 1)
            number += _lines(text, done, end)
            reader.read(text[start + 1 : end].strip("\r").rstrip(), number)
            done = end


def line_end(text: str, start: int) -> int:
    end = text.find("\n", start)
    return len(text) if end < 0 else end


def _lines(text: str, start: int, end: int) -> int:
    redrawn = text.count("\n\r", start, end) if text.find("\r", start, end) >= 0 else 0
    return text.count("\n", start, end) - redrawn
