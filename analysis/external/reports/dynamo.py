"""Reports of dynamo results."""

import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence

from analysis.external.readers.entry import Entry, Status
from analysis.text.tables import csv_table, paragraph, text_table

_FIGURES = {
    "frame_time": "entire_frame_compile",
    "backend_time": "backend_compile",
    "graph_count": "unique_graphs",
    "op_count": "calls_captured",
    "graph_breaks": "graph_breaks",
    "unique_graph_breaks": "unique_graph_breaks",
}
_COLUMNS = ["bench", "name", "result", "component", "context", "explain", *_FIGURES]
_APPENDED = ["device", "mode", "status", "speedup", "source", "line"]
_LONGEST_CONTEXT = 78


def overview(entries: Sequence[Entry]) -> str:
    results = Counter(each.details["result"] for each in entries)
    sections = [
        text_table(["runs", "result"], ([str(n), word] for word, n in results.most_common()))
    ]
    speedups = defaultdict(list)
    for each in entries:
        if (speedup := each.value("speedup")) and speedup > 0:
            about = (
                each.details["suite"] or "unknown suite",
                each.params.get("device"),
                each.params.get("mode"),
            )
            speedups[" ".join(map(str, filter(None, about)))].append(speedup)
    means = [
        [f"{statistics.geometric_mean(own):.3f}x", str(len(own)), about]
        for about, own in speedups.items()
    ]
    sections.append(
        text_table(["speed-up (geometric mean)", "runs", "suite"], means) if means else ""
    )
    causes = defaultdict(list)
    for each in entries:
        if each.status is not Status.OK:  # Sizes and addresses differ within one cause.
            causes[re.sub(r"0x\w+|\d+", "N", each.reason or ""), each.details.get("place")].append(
                each
            )
    for (_, place), own in sorted(causes.items(), key=lambda item: -len(item[1])):
        names = ", ".join(
            dict.fromkeys(each.name or f"(no name, line {each.line})" for each in own)
        )
        lines = [
            paragraph(own[0].reason or "", f"{len(own):4}  "),
            *(paragraph(t, " " * 6) for t in (place and f"at {place}", names) if t),
        ]
        sections.append("\n".join(lines))
    return "\n\n".join(filter(None, sections))


def as_csv(entries: Sequence[Entry]) -> str:
    rows = [_row(each) for each in entries]
    if gist := next((each.details["gist"] for each in entries if each.details.get("gist")), None):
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
        entry.params.get("device"),
        entry.params.get("mode"),
        word,
        entry.value("speedup"),
        entry.source,
        entry.line,
    ]
