"""Chrome trace events, as Glow writes them."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from runner.analysis.external.readers.entry import Better, Entry, Quantity, Status
from runner.analysis.text.numbers import NUMBER, finite, number

_NAME = re.compile(r'"name": ?"(.{0,2000}?)", ?"(?:cat|ph)"')
_FIELD = re.compile(rf'"(ph|ts|dur|pid|tid)": ?(?:"(\w)"|({NUMBER}))')


class TraceEvents:
    def __init__(self) -> None:
        self.seen = False
        self._durations: dict[str, tuple[int, list[float]]] = {}
        self._begun: dict[str, list[tuple[str, float, int]]] = defaultdict(list)

    def read_line(self, text: str, at: int) -> None:
        """Glow does not escape names, so a line may not be JSON."""
        try:
            event = json.loads(text.removeprefix("[").rstrip(",] "))
        except (ValueError, RecursionError):
            name = _NAME.search(text[:5000])
            fields = _FIELD.findall(text[name.end(1) if name else 0 :])
            event = {key: word or number(digits) for key, word, digits in fields}
            event["name"] = name[1] if name else ""
            if not text.rstrip(",] ").endswith("}"):  # Its last number may be cut short.
                event = {**event, "ph": "B", "tid": "cut off"}
        self.read(event, at)

    def read(self, event: Any, at: int) -> None:
        if not (isinstance(event, dict) and isinstance(event.get("ph"), str)):
            return
        self.seen = True
        name, phase = str(event.get("name") or ""), event["ph"]
        stack = self._begun[f"{event.get('pid')}/{event.get('tid')}"]
        times = finite([event.get("dur" if phase == "X" else "ts")])
        if phase == "X":
            self._add(name, at, times)
        elif phase == "B":
            stack.append((name, times[0] if times else 0, at))
        elif phase == "E" and stack:
            name, start, at = stack.pop()
            self._add(name, at, [end - start for end in times])

    def _add(self, name: str, at: int, durations: list[float]) -> None:
        if name and durations:
            self._durations.setdefault(name, (at, []))[1].extend(durations)

    def entries(self) -> Iterator[Entry]:
        details = {"kind": "trace"}
        for name, (at, values) in self._durations.items():
            metrics = {"duration": Quantity("microsecond", values, Better.LOWER)}
            yield Entry("glow", name, at, metrics=metrics, details=details)
        unended = {name: at for stack in self._begun.values() for name, _, at in stack}
        for name, at in unended.items():
            reason = "the trace ends before this event does"
            yield Entry("glow", name, at, Status.UNKNOWN, reason, details=details)


def is_document(document: Any) -> bool:
    match document:
        case {"traceEvents": [{"ph": _}, *_]} | [{"ph": _}, *_]:
            return True
    return False


def read_document(document: Any) -> Iterator[Entry]:
    trace = TraceEvents()
    for event in document["traceEvents"] if isinstance(document, dict) else document:
        trace.read(event, 1)
    return trace.entries()
