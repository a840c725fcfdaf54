"""Tells a file's format from all of its content, and reads it."""

import csv
import itertools
import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from io import BufferedReader
from types import ModuleType
from typing import Any

from runner.analysis.errors import UserError
from runner.analysis.external.readers import (
    asv,
    documents,
    dynamo_csv,
    google_benchmark,
    hyperfine,
    nvbench,
    operator_benchmark,
    pyperf,
    pytest_benchmark,
    pytorch_records,
    stream,
    tables,
    traces,
)
from runner.analysis.external.readers.dynamo_log import DynamoLog
from runner.analysis.external.readers.entry import Entry
from runner.analysis.external.readers.glow import GlowLog
from runner.analysis.external.readers.line_scanner import LineReader, scan
from runner.analysis.external.readers.tf_cnn import TfCnnLog
from runner.analysis.text import units

LOGS: dict[str, Callable[[str], LineReader]] = {
    "dynamo": DynamoLog,
    "tf_cnn_benchmarks": TfCnnLog,
    "glow": lambda _: GlowLog(),
}
# Each has `is_document` and `read_document`.
DOCUMENTS: dict[str, ModuleType] = {
    "pytest-benchmark": pytest_benchmark,
    "google-benchmark": google_benchmark,
    "pyperf": pyperf,
    "asv": asv,
    "glow": traces,
    "operator_benchmark": operator_benchmark,
    "pytorch-records": pytorch_records,
    "nvbench": nvbench,
    "hyperfine": hyperfine,
}
# Each has `is_header`, `NAME_COLUMN`, `TEXT_COLUMNS` and `read_table`.
TABLES: dict[str, ModuleType] = {
    "dynamo": dynamo_csv,
    "google-benchmark": google_benchmark,
    "operator_benchmark": operator_benchmark,
    "hyperfine": hyperfine,
}
NAMES = list(dict.fromkeys([*LOGS, *DOCUMENTS]))
LARGEST_DOCUMENT = 64 * 10**6
_MISSHAPEN = (AttributeError, IndexError, KeyError, TypeError, ValueError, OverflowError, csv.Error)


class Unrecognised(UserError):
    """The file is in none of the formats that were tried."""


def check_name(name: str | None) -> None:
    if name not in (None, *NAMES):
        raise UserError(f"unknown format {name!r}; --from takes {', '.join(NAMES)}")


def read_file(
    file: BufferedReader, source: str, only: str | None, warn: Callable[[str], None]
) -> list[Entry]:
    """With `only`, no other format is tried."""
    pieces = stream.decoded(file)
    first = next(pieces, "")
    try:
        entries = _Reading(source, only, warn).entries(itertools.chain([first], pieces))
    except _MISSHAPEN as error:
        problem = f"{type(error).__name__}: {error}"
        raise UserError(f"it does not follow its format ({problem})") from None
    if entries is None:
        if "\0" in first or not first.strip():
            raise Unrecognised("it is binary" if "\0" in first else "it is empty")
        tried = f"not in the {only} format" if only else f"in no known format ({', '.join(NAMES)})"
        raise Unrecognised(f"it is {tried}")
    return [replace(each, source=source) for each in entries]


@dataclass
class _Reading:
    """A file may come from a pipe, and its telling line last. So it is read once, as a log, and
    kept meanwhile in case it shows a sign of JSON or of a table."""

    source: str
    only: str | None
    warn: Callable[[str], None]
    _kept: list[str] = field(default_factory=list)
    _size: int = 0
    _cuts: int = 0
    _has_json: bool = False
    _has_table: bool = False

    def entries(self, pieces: Iterator[str]) -> list[Entry] | None:
        logged = self._log(self._watched(stream.whole_lines(self._keeping(pieces), self._cut)))
        found: list[list[Entry]] = []
        if self._size > LARGEST_DOCUMENT and (self._has_json or self._has_table) and not logged:
            limit = units.size(LARGEST_DOCUMENT)
            raise UserError(f"it is past the limit of {limit} for JSON and CSV")
        if self._kept and (self._has_json or self._has_table):
            text = stream.cleaned("\n" + "".join(self._kept))
            found, text = self._documents(text) if self._has_json else (found, text)
            logged = self._log([text]) if found else logged
            found += self._tables(text, logged or []) if self._has_table else []
        if self._cuts and not found:
            limit = units.size(stream.LONGEST_LINE)
            self.warn(
                f"{self.source} has a line of over {limit}, of which only the two ends were read"
            )
        if logged is None and not found:
            return None
        return sorted(itertools.chain(logged or (), *found), key=lambda each: each.line)

    def _wanted(self, readers: dict[str, Any]) -> list[Any]:
        return [each for name, each in readers.items() if self.only in (None, name)]

    def _cut(self) -> None:
        self._cuts += 1

    def _keeping(self, pieces: Iterable[str]) -> Iterator[str]:
        for each in pieces:
            self._size += len(each)
            self._kept.append(each)
            if self._size > LARGEST_DOCUMENT:
                self._kept.clear()
            yield each

    def _watched(self, pieces: Iterable[str]) -> Iterator[str]:
        for number, each in enumerate(pieces):
            if self._kept or not number:
                self._has_json = self._has_json or bool(documents.SIGN.search(each))
                self._has_table = self._has_table or tables.has_header(each, self._wanted(TABLES))
            yield each

    def _log(self, pieces: Iterable[str]) -> list[Entry] | None:
        readers = [make(self.source) for make in self._wanted(LOGS)]
        scan(pieces, readers)
        found = [entries for each in readers if (entries := each.finish()) is not None]
        return list(itertools.chain(*found)) if found else None

    def _documents(self, text: str) -> tuple[list[list[Entry]], str]:
        """Also the text with only line breaks in place of the documents."""
        text, found, rest, done, line = documents.repaired(text), [], [], 0, 0
        for each in documents.documents_in(text) if self._wanted(DOCUMENTS) else ():
            if module := next((m for m in self._wanted(DOCUMENTS) if _takes(m, each.value)), None):
                own = text[each.start : each.end]
                line += text.count("\n", done, each.start)
                found.append(_located(list(module.read_document(each.value)), own, line))
                rest += [text[done : each.start], "\n" * own.count("\n")]
                done, line = each.end, line + own.count("\n")
        return found, "".join([*rest, text[done:]])

    def _tables(self, text: str, logged: list[Entry]) -> list[list[Entry]]:
        """Where a log prints its own results as a table too, the log's account of a run stands."""
        told = {(each.producer, each.name) for each in logged}
        return [
            [
                e
                for e in each.module.read_table(each, self.source)
                if (e.producer, e.name) not in told
            ]
            for each in tables.tables_in(text[1:], self._wanted(TABLES))
        ]


def _takes(module: ModuleType, document: Any) -> bool:
    with suppress(*_MISSHAPEN):
        return bool(module.is_document(document))
    return False


def _located(entries: list[Entry], text: str, first: int) -> list[Entry]:
    """Each at the first line that has its name as a string."""
    lines: dict[str, int] = {}
    wanted = {json.dumps(_stem(e) if e.producer == "asv" else e.name)[1:-1] for e in entries}
    for number, line in enumerate(text.split("\n") if "\n" in text else (), start=first):
        for name in wanted.intersection(line.split('"')):
            lines.setdefault(name, number)
    found = (lines.get(json.dumps(e.name)[1:-1]) or lines.get(_stem(e), first) for e in entries)
    return [replace(each, line=line) for each, line in zip(entries, found, strict=True)]


def _stem(entry: Entry) -> str:
    """The name without the parameters that asv's reader appends."""
    return entry.name.partition("(")[0]
