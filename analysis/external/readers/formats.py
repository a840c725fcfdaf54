"""Tells a file's format from all of its content, and reads it."""

import csv
import itertools
from collections.abc import Callable, Iterable, Iterator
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
        entries = _SinglePass(source, only, warn).entries(itertools.chain([first], pieces))
    except (*documents.MISSHAPEN, csv.Error) as error:
        problem = f"{type(error).__name__}: {error}"
        raise UserError(f"it does not follow its format ({problem})") from None
    if entries is None:
        if "\0" in first or not first.strip():
            raise Unrecognised("it is binary" if "\0" in first else "it is empty")
        tried = f"not in the {only} format" if only else f"in no known format ({', '.join(NAMES)})"
        raise Unrecognised(f"it is {tried}")
    return [replace(entry, source=source) for entry in entries]


@dataclass
class _SinglePass:
    """A file may come from a pipe, and its telling line last. So it is read once, as a log, and
    kept meanwhile in case it shows a sign of JSON or of a table."""

    source: str
    only: str | None
    warn: Callable[[str], None]
    _kept: list[str] = field(default_factory=list)
    _size: int = 0
    _has_cut_line: bool = False
    _has_json: bool = False
    _has_table: bool = False

    def entries(self, pieces: Iterator[str]) -> list[Entry] | None:
        logged = self._log(self._watched(stream.whole_lines(self._keeping(pieces), self._cut)))
        embedded: list[list[Entry]] = []
        if self._size > LARGEST_DOCUMENT and (self._has_json or self._has_table) and not logged:
            limit = units.size(LARGEST_DOCUMENT)
            raise UserError(f"it is past the limit of {limit} for JSON and CSV")
        if self._kept and (self._has_json or self._has_table):
            text = stream.cleaned("\n" + "".join(self._kept))
            if self._has_json:
                embedded, text = documents.read_documents(text, self._wanted(DOCUMENTS))
            if embedded:
                logged = self._log([text])
            if self._has_table:
                embedded += self._tables(text, logged or [])
        if self._has_cut_line and not embedded:
            limit = units.size(stream.LONGEST_LINE)
            self.warn(
                f"{self.source} has a line of over {limit}, of which only the two ends were read"
            )
        if logged is None and not embedded:
            return None
        return sorted(itertools.chain(logged or (), *embedded), key=lambda entry: entry.line)

    def _wanted(self, readers: dict[str, Any]) -> list[Any]:
        return [reader for name, reader in readers.items() if self.only in (None, name)]

    def _cut(self) -> None:
        self._has_cut_line = True

    def _keeping(self, pieces: Iterable[str]) -> Iterator[str]:
        for piece in pieces:
            self._size += len(piece)
            self._kept.append(piece)
            if self._size > LARGEST_DOCUMENT:
                self._kept.clear()
            yield piece

    def _watched(self, pieces: Iterable[str]) -> Iterator[str]:
        for number, piece in enumerate(pieces):
            if self._kept or not number:
                self._has_json = self._has_json or bool(documents.SIGN.search(piece))
                self._has_table = self._has_table or tables.has_header(piece, self._wanted(TABLES))
            yield piece

    def _log(self, pieces: Iterable[str]) -> list[Entry] | None:
        readers = [make(self.source) for make in self._wanted(LOGS)]
        scan(pieces, readers)
        found = [entries for reader in readers if (entries := reader.finish()) is not None]
        return list(itertools.chain(*found)) if found else None

    def _tables(self, text: str, logged: list[Entry]) -> Iterator[list[Entry]]:
        """Where a log prints its own results as a table too, the log's account of a run stands."""
        told = {(entry.producer, entry.name) for entry in logged}
        for module, table in tables.tables_in(text[1:], self._wanted(TABLES)):
            entries = module.read_table(table, self.source)
            yield [entry for entry in entries if (entry.producer, entry.name) not in told]
