"""Tells a file's format from its content, and reads it."""

import csv
import itertools
import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from io import BufferedReader
from types import ModuleType
from typing import Any

from analysis.errors import UserError
from analysis.external.readers import (
    asv,
    dynamo_csv,
    google_benchmark,
    pyperf,
    pytest_benchmark,
    stream,
    traces,
)
from analysis.external.readers.dynamo_log import DynamoLog
from analysis.external.readers.entry import Entry
from analysis.external.readers.glow import GlowLog
from analysis.external.readers.line_scanner import LineReader, scan
from analysis.external.readers.tf_cnn import TfCnnLog
from analysis.text import units

LOGS: dict[str, Callable[[str], LineReader]] = {
    "dynamo": lambda _: DynamoLog(),
    "tf_cnn_benchmarks": TfCnnLog,
    "glow": lambda _: GlowLog(),
}
DOCUMENTS: dict[str, ModuleType] = {
    "pytest-benchmark": pytest_benchmark,
    "google-benchmark": google_benchmark,
    "pyperf": pyperf,
    "asv": asv,
    "glow": traces,
}
NAMES = list(dict.fromkeys([*LOGS, *DOCUMENTS]))
LARGEST_DOCUMENT = 64 * 10**6
DEEPEST_NESTING = 100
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
    head = stream.cleaned("\n" + first[:100_000])[1:]
    pieces = itertools.chain([first], pieces)
    try:
        if _is_document(head) and only in (None, *DOCUMENTS):
            entries = _read_document(_whole(pieces), only)
        elif only in (None, "dynamo") and dynamo_csv.find_header(head):
            entries = list(dynamo_csv.read(_whole(pieces).replace("\n\r", "\n"), source))
        else:
            entries = _read_log(pieces, source, only, warn)
    except _MISSHAPEN as error:
        problem = f"{type(error).__name__}: {error}"
        raise UserError(f"it does not follow its format ({problem})") from None
    if entries is None:
        if "\0" in first or not first.strip():
            raise Unrecognised("it is binary" if "\0" in first else "it is empty")
        tried = f"not in the {only} format" if only else f"in no known format ({', '.join(NAMES)})"
        raise Unrecognised(f"it is {tried}")
    return [replace(each, source=source) for each in entries]


def _is_document(head: str) -> bool:
    """Whether this is one JSON value, as against JSON lines or a trace with an event per line."""
    if not re.match(r'\s*+(\{\s*+("|$)|\[\s*+[\[{])', head):
        return False
    line, _, rest = head.lstrip("[ \t\n").partition("\n")
    if line.rstrip(", ").endswith("}") and line.count('"ph"') == 1 and "traceEvents" not in line:
        return False
    with suppress(ValueError, RecursionError):
        return not ("metric" in json.loads(line) or rest.strip("] \n"))
    return True


def _whole(pieces: Iterator[str]) -> str:
    kept, size = ["\n"], 0
    for piece in pieces:
        kept.append(piece)
        if (size := size + len(piece)) > LARGEST_DOCUMENT:
            limit = units.size(LARGEST_DOCUMENT)
            raise UserError(f"it is past the limit of {limit} for JSON and CSV")
    return stream.cleaned("".join(kept))[1:]


def _read_document(text: str, only: str | None) -> list[Entry] | None:
    document = _parsed(text.strip())
    for name, module in DOCUMENTS.items():
        recognised = False
        with suppress(*_MISSHAPEN):
            recognised = only in (None, name) and module.is_document(document)
        if recognised:
            return _located(list(module.read_document(document)), text)
    return None


def _parsed(text: str) -> Any:
    # Old traces have a comma too many, or lack their last bracket.
    if text.startswith("[") and '"ph"' in text:
        text = text.removesuffix("]").rstrip(", \t\r\n") + "]"
    too_deep = UserError(f"its JSON is nested past the limit of {DEEPEST_NESTING} levels")
    try:
        document = json.loads(text)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}: {error.msg}"
        raise UserError(f"its JSON is cut off or damaged at {where}") from None
    except RecursionError:
        raise too_deep from None
    level = [document]
    for _ in range(DEEPEST_NESTING):
        inner = (each.values() if isinstance(each, dict) else each for each in level)
        level = [value for each in inner for value in each if isinstance(value, dict | list)]
    if level:
        raise too_deep
    return document


def _located(entries: list[Entry], text: str) -> list[Entry]:
    """Each at the first line that has its name as a string."""
    if "\n" not in text.strip():
        return entries
    lines: dict[str, int] = {}
    wanted = {json.dumps(_stem(e) if e.producer == "asv" else e.name)[1:-1] for e in entries}
    for number, line in enumerate(text.split("\n"), start=1):
        for name in wanted.intersection(line.split('"')):
            lines.setdefault(name, number)
    found = (lines.get(json.dumps(e.name)[1:-1]) or lines.get(_stem(e), 1) for e in entries)
    return [replace(each, line=line) for each, line in zip(entries, found, strict=True)]


def _stem(entry: Entry) -> str:
    """The name without the parameters that asv's reader appends."""
    return entry.name.partition("(")[0]


def _read_log(
    pieces: Iterator[str], source: str, only: str | None, warn: Callable[[str], None]
) -> list[Entry] | None:
    """Every reader sees the one stream, since the telling line may come last, and from a pipe."""
    readers = [make(source) for name, make in LOGS.items() if only in (None, name)]
    cuts = itertools.count()
    scan(stream.whole_lines(pieces, lambda: next(cuts)), readers)
    if next(cuts):
        limit = units.size(stream.LONGEST_LINE)
        warn(f"{source} has a line of over {limit}, of which only the two ends were read")
    found = [entries for each in readers if (entries := each.finish()) is not None]
    return sorted(itertools.chain(*found), key=lambda each: each.line) if found else None
