"""Reports of dynamo results."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from statistics import geometric_mean

from runner.analysis.external.readers.entry import Entry, Status
from runner.analysis.text.tables import csv_table, paragraph, text_table

_FIGURES = {
    "frame_time": "entire_frame_compile",
    "backend_time": "backend_compile",
    "graph_count": "unique_graphs",
    "op_count": "calls_captured",
    "graph_breaks": "graph_breaks",
    "unique_graph_breaks": "unique_graph_breaks",
}
_COLUMNS = ["bench", "name", "result", "component", "context", "explain", *_FIGURES]
_SETTINGS = ("device", "mode")
_APPENDED = [*_SETTINGS, "status", "speedup", "source", "line"]
_LONGEST_CONTEXT = 78


def overview(entries: Sequence[Entry]) -> str:
    results = Counter(entry.details["result"] for entry in entries)
    rows = ([str(count), word] for word, count in results.most_common())
    counts = text_table(["runs", "result"], rows)
    return "\n\n".join(filter(None, [counts, _speedups(entries), *_causes(entries)]))


def _speedups(entries: Sequence[Entry]) -> str:
    groups = defaultdict(list)
    for entry in entries:
        if (speedup := entry.value("speedup")) and speedup > 0:
            about = (entry.details["suite"] or "unknown suite", *map(entry.params.get, _SETTINGS))
            groups[" ".join(map(str, filter(None, about)))].append(speedup)
    rows = [[f"{geometric_mean(runs):.3f}x", str(len(runs)), key] for key, runs in groups.items()]
    return text_table(["speed-up (geometric mean)", "runs", "suite"], rows) if rows else ""


def _causes(entries: Sequence[Entry]) -> Iterator[str]:
    causes = defaultdict(list)
    for entry in entries:
        if entry.status is not Status.OK:  # Sizes and addresses differ within one cause.
            cause = re.sub(r"0x\w+|\d+", "N", entry.reason or "")
            causes[cause, entry.details.get("place")].append(entry)
    for runs in sorted(causes.values(), key=len, reverse=True):
        names = ", ".join(dict.fromkeys(run.name or f"(no name, line {run.line})" for run in runs))
        place = runs[0].details.get("place")
        below = (paragraph(text, " " * 6) for text in (place and f"at {place}", names) if text)
        yield "\n".join([paragraph(runs[0].reason or "", f"{len(runs):4}  "), *below])


def as_csv(entries: Sequence[Entry]) -> str:
    rows = [_row(entry) for entry in entries]
    if gist := next(filter(None, (entry.details.get("gist") for entry in entries)), None):
        rows.insert(0, [gist if name == "explain" else None for name in _COLUMNS + _APPENDED])
    return csv_table(_COLUMNS + _APPENDED, rows, line_end="\r\n")


def _row(entry: Entry) -> list[object]:
    details, word = entry.details, entry.details["result"]
    failure = {"timeout": "FAIL TIMEOUT", "fail_accuracy": "FAIL ACCURACY"}.get(word, "FAIL")
    context = details.get("source_line", "")
    return [
        details["suite"],
        entry.name,
        {Status.OK: "PASS", Status.FAILED: failure, Status.UNKNOWN: "UNKNOWN"}[entry.status],
        details.get("place"),
        context if len(context) <= _LONGEST_CONTEXT else "",
        details.get("exception"),
        *map(entry.value, _FIGURES.values()),
        *map(entry.params.get, _SETTINGS),
        word,
        entry.value("speedup"),
        entry.source,
        entry.line,
    ]
