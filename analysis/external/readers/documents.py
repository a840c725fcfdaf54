"""Finds the JSON documents in a text, whatever is printed before, between and after them."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from runner.analysis.errors import UserError

DEEPEST_NESTING = 100
_OPENING = r'(?=\{\s*+(?:"|$)|\[\s*+[\[{])'
SIGN = re.compile(rf"\n[ \t\r]*+{_OPENING}")
_ADJOINING = re.compile(rf"\s*+{_OPENING}")
# C and C++ print these, and JSON has no such words. Strings are matched so as to be left alone.
_WORD = r"[-+]?+\b(?:nan(?:\(\w*+\))?+|inf)(?=\s*+[,}\]])"
_WORD_OR_STRING = re.compile(rf'("(?:[^"\\\n]|\\.)*+")|{_WORD}')
# What a damaged document of a known format begins with, as against other JSON that a log prints.
_TELLING = re.compile(r'"(benchmarks|results|context|commit_hash|machine_info|devices|test_name)"')
_MOST_BROKEN = 100


@dataclass(frozen=True)
class Document:
    value: Any
    start: int
    end: int


def repaired(text: str) -> str:
    """With the same lines."""
    if ("nan" in text or "inf" in text) and re.search(_WORD, text):
        text = _WORD_OR_STRING.sub(lambda found: found[1] or "NaN", text)
    # Old traces have a comma too many, or lack their last bracket.
    if text.lstrip().startswith("[") and '"ph"' in text and not _is_event(text, 0):
        text = text.rstrip().removesuffix("]").rstrip(", \t\r\n") + "]"
    return text


def documents_in(text: str) -> Iterator[Document]:
    """Of a text that starts with a line break."""
    decoder, at, broken = json.JSONDecoder(), 0, 0
    too_deep = UserError(f"its JSON is nested past the limit of {DEEPEST_NESTING} levels")
    while broken < _MOST_BROKEN and (found := _ADJOINING.match(text, at) or SIGN.search(text, at)):
        start = found.end()
        if _is_event(text, start):
            at = text.find("\n", start) % (len(text) + 1)
            continue
        try:
            value, at = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            is_whole_file = not text[:start].strip() and not text[error.pos :].count("\n") > 1
            if is_whole_file or _TELLING.search(text, start, min(error.pos, start + 5000)):
                where = f"line {error.lineno - 1}: {error.msg}"
                raise UserError(f"its JSON is cut off or damaged at {where}") from None
            at, broken = max(start + 1, text.rfind("\n", 0, error.pos)), broken + 1
        except RecursionError:
            if not text[:start].strip() or _TELLING.search(text, start, start + 5000):
                raise too_deep from None
            at, broken = text.find("\n", start) % (len(text) + 1), broken + 1
        else:
            if _is_too_deep(value):
                raise too_deep
            yield Document(value, start, at)


def _is_event(text: str, start: int) -> bool:
    """Whether a trace with an event on each line starts here, which is read as a log."""
    line = text[start : start + 5000].lstrip("[ \t\n").partition("\n")[0]
    return (
        line.rstrip(",] ").endswith("}") and line.count('"ph"') == 1 and "traceEvents" not in line
    )


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(DEEPEST_NESTING):
        inner = (each.values() if isinstance(each, dict) else each for each in level)
        if not (level := [e for each in inner for e in each if isinstance(e, dict | list)]):
            return False
    return True
