"""Reads the JSON documents in a text, whatever is printed before, between and after them."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from types import ModuleType
from typing import Any

from runner.analysis.errors import UserError
from runner.analysis.external.readers.entry import Entry
from runner.analysis.external.readers.line_scanner import line_end

DEEPEST_NESTING = 100
# What a reader raises if its input has another shape than it expects.
MISSHAPEN = (AttributeError, IndexError, KeyError, TypeError, ValueError, OverflowError)
_OPENING = r'(?=\{\s*+(?:"|$)|\[\s*+[\[{])'
SIGN = re.compile(rf"\n[ \t\r]*+{_OPENING}")
_ADJOINING = re.compile(rf"\s*+{_OPENING}")
# C and C++ print these, and JSON has no such words. Strings are matched so as to be left alone.
_WORD = r"[-+]?+\b(?:nan(?:\(\w*+\))?+|inf)(?=\s*+[,}\]])"
_WORD_OR_STRING = re.compile(rf'("(?:[^"\\\n]|\\.)*+")|{_WORD}')
# What a damaged document of a known format begins with, as against other JSON that a log prints.
_TELLING = re.compile(r'"(benchmarks|results|context|commit_hash|machine_info|devices|test_name)"')
_MOST_BROKEN = 100


def read_documents(text: str, modules: Sequence[ModuleType]) -> tuple[list[list[Entry]], str]:
    """The entries of each, and the text with only line breaks in place of the documents."""
    if not modules:
        return [], text
    text, found, rest, done, line = _repaired(text), [], [], 0, 0
    for document, start, end in _documents_in(text):
        if module := _reader_of(document, modules):
            spelled = text[start:end]
            line += text.count("\n", done, start)
            found.append(_located(list(module.read_document(document)), spelled, line))
            rest += [text[done:start], "\n" * spelled.count("\n")]
            done, line = end, line + spelled.count("\n")
    return found, "".join([*rest, text[done:]])


def _reader_of(document: Any, modules: Sequence[ModuleType]) -> ModuleType | None:
    for module in modules:
        with suppress(*MISSHAPEN):
            if module.is_document(document):
                return module
    return None


def _located(entries: list[Entry], text: str, first: int) -> list[Entry]:
    """Each at the first line that has its name as a string."""
    names = [json.dumps(entry.stem)[1:-1] for entry in entries]
    wanted, lines = set(names), dict[str, int]()
    if "\n" in text:
        for number, line in enumerate(text.split("\n"), start=first):
            for name in wanted.intersection(line.split('"')):
                lines.setdefault(name, number)
    named = zip(entries, names, strict=True)
    return [replace(entry, line=lines.get(name, first)) for entry, name in named]


def _repaired(text: str) -> str:
    """With the same lines."""
    if ("nan" in text or "inf" in text) and re.search(_WORD, text):
        text = _WORD_OR_STRING.sub(lambda found: found[1] or "NaN", text)
    # Old traces have a comma too many, or lack their last bracket.
    if text.lstrip().startswith("[") and '"ph"' in text and not _is_event(text, 0):
        text = text.rstrip().removesuffix("]").rstrip(", \t\r\n") + "]"
    return text


def _documents_in(text: str) -> Iterator[tuple[Any, int, int]]:
    """Of a text that starts with a line break. Each comes with its start and its end."""
    decoder, at, broken = json.JSONDecoder(), 0, 0
    too_deep = UserError(f"its JSON is nested past the limit of {DEEPEST_NESTING} levels")
    while broken < _MOST_BROKEN and (found := _ADJOINING.match(text, at) or SIGN.search(text, at)):
        start = found.end()
        if _is_event(text, start):
            at = line_end(text, start)
            continue
        try:
            document, at = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            is_whole_file = not text[:start].strip() and text.count("\n", error.pos) <= 1
            if is_whole_file or _TELLING.search(text, start, min(error.pos, start + 5000)):
                where = f"line {error.lineno - 1}: {error.msg}"
                raise UserError(f"its JSON is cut off or damaged at {where}") from None
            at, broken = max(start + 1, text.rfind("\n", 0, error.pos)), broken + 1
        except RecursionError:
            if not text[:start].strip() or _TELLING.search(text, start, start + 5000):
                raise too_deep from None
            at, broken = line_end(text, start), broken + 1
        else:
            if _is_too_deep(document):
                raise too_deep
            yield document, start, at


def _is_event(text: str, start: int) -> bool:
    """Whether a trace with an event on each line starts here, which is read as a log."""
    line = text[start : start + 5000].lstrip("[ \t\n").partition("\n")[0]
    is_one_object = line.rstrip(",] ").endswith("}") and line.count('"ph"') == 1
    return is_one_object and "traceEvents" not in line


def _is_too_deep(document: Any) -> bool:
    level = [document]
    for _ in range(DEEPEST_NESTING):
        contents = (node.values() if isinstance(node, dict) else node for node in level)
        level = [node for nodes in contents for node in nodes if isinstance(node, dict | list)]
        if not level:
            return False
    return True
