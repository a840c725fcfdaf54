"""Glow's microbenchmarks, Repro, net_runner, ready-made JSON records, and traces line by line."""

import json
import re
from collections import Counter
from typing import Any

from runner.analysis.external.readers.entry import Better, Entry, Quantity, Status, conversion
from runner.analysis.external.readers.line_scanner import LineReader
from runner.analysis.external.readers.traces import TraceEvents
from runner.analysis.runs.cases import Argument
from runner.analysis.text.numbers import GROUPED, NUMBER, finite, number
from runner.analysis.text.units import SECONDS

_BANDWIDTH = ("Add", "Concat", "Transpose", "Gather", "SLS", "EB", "TBE")
_ARITHMETIC = re.compile("Gemm|BERT|Conv|Pool")
# The int8 variants go by the same names, with one parameter fewer.
_INT8_FIELDS = {"GemmBench": 13, "GemmParallelBench": 12}
_SUMMARY = ("median runtime", "minimum runtime", "median throughput", "maximum throughput")
_REPRO = re.compile(
    rf"(Total inference duration|Avg inference duration|Avg inference per second)"
    rf"(?: \((\w{{1,9}})\))?: *+({GROUPED})"
)
_WALL_TIME = re.compile(r"(Card|Host) wall time \(us\)([p\d, ]{1,80}):(.*)")
_HEADING = re.compile(
    r"(?:\b(card)\W{0,3}\d{0,3}\W{0,3})?latency per ([\w ]{1,40}) \[([^\]]{1,80})\]", re.IGNORECASE
)
_LATENCY = re.compile(rf"latency\((\w{{1,12}})\): ([pP])({NUMBER}): *+({NUMBER})")
_INDIVIDUAL = re.compile(rf"individual inference latency \[([^\]]{{1,80}})\]: *+({NUMBER}) ?us")
_VERSUS = re.compile(r": (\S{1,80}) vs ([^\s(]{1,80})\(")
_ERROR = re.compile(rf"abs error [pP]({NUMBER}): *+({NUMBER})")
_FARTHEST_LINE = 5
_NO_HEADING = "percentiles with no heading"
Params = dict[str, Argument]


class GlowLog(LineReader):
    STARTS = r'\[?\{"'
    WORDS = ("Bench", "inference ", "latency", "wall time (us)", " vs ", "abs error")

    def __init__(self) -> None:
        self._entries: dict[str, Entry] = {}
        self._trace = TraceEvents()
        self._shapes: Counter[str] = Counter()
        self._wall_time: re.Match[str] | None = None
        # The heading in force, and where its block has got to: line, percentile and letter.
        self._heading: tuple[str, Params] | None = None
        self._position: tuple[int, float, str] = (0, 0, "")

    @property
    def wants_next(self) -> bool:
        return self._wall_time is not None

    def _entry(
        self, kind: str, name: str, at: int, params: Params | None = None, reason: str | None = None
    ) -> Entry:
        """Repeats of one benchmark gather in one entry."""
        key, status = repr((kind, name, params, reason)), Status.UNKNOWN if reason else Status.OK
        if key not in self._entries:
            details = {"kind": kind}
            self._entries[key] = Entry("glow", name, at, status, reason, params or {}, {}, details)
        return self._entries[key]

    def read(self, line: str, at: int) -> None:
        text = line.strip()
        if text.startswith(("{", "[{")):
            self._read_json(text, at)
        elif bench := re.search(r"Bench(Result|Summary),", text):
            self._read_bench([cell.strip() for cell in text[bench.start() :].split(",")], at)
        elif repro := _REPRO.search(text):
            name, unit, value = repro.groups()
            better = Better.LOWER if unit else Better.HIGHER
            entry = self._entry("repro", "Repro", at)
            _add(entry, name, unit or "scalar", value.replace(",", ""), better)
        elif heading := _WALL_TIME.search(text):
            self._read_wall_time(heading, heading[3], at)
        elif self._wall_time:
            self._read_wall_time(self._wall_time, text, at)
        elif single := _INDIVIDUAL.search(text):
            entry = self._entry("net_runner", "inference", at, {"backend": single[1]})
            _add(entry, "latency", "microsecond", single[2], Better.LOWER, repeat=False)
        else:
            self._read_blocks(text, at)

    def _read_bench(self, fields: list[str], at: int) -> None:
        kind, name, *rest = fields
        count = 2 if kind == "BenchResult" else len(_SUMMARY)
        figures = [re.match(NUMBER, cell) for cell in rest[-count:]]
        if len(rest) <= count or not all(figures):
            self._entry("bench", name, at, reason=f"a {kind} line that is cut off or garbled")
            return
        params: Params = {"parameters": ",".join(rest[1:-count])}
        if re.search("Conv|Pool", name):  # Their lines omit the shape, and a summary ends each one.
            series = f"{name} {params}"
            params["shape"] = self._shapes[series] + 1
            if kind == "BenchSummary":
                self._shapes[series] += 1
        is_int8 = len(fields) - count + 2 == _INT8_FIELDS.get(name) or "int8" in name.lower()
        rate = "GB/s" if name.startswith(_BANDWIDTH) else "unknown"
        if _ARITHMETIC.search(name):
            rate = "GOP/s" if is_int8 else "GFLOP/s"
        entry = self._entry("bench", name, at, params)
        labels = ("runtime", "throughput") if kind == "BenchResult" else _SUMMARY
        for label, figure in zip(labels, filter(None, figures), strict=True):
            better = {"runtime": Better.LOWER, "throughput": Better.HIGHER}.get(label)
            _add(entry, label, "second" if label.endswith("runtime") else rate, figure[0], better)

    def _read_wall_time(self, heading: re.Match[str], text: str, at: int) -> None:
        """The numbers follow on the same line, or on the next."""
        names, values = re.findall(r"p\d+", heading[2]), re.findall(NUMBER, text[:500])
        self._wall_time = heading if not values and heading is not self._wall_time else None
        title = f"{heading[1]} wall time"
        if len(values) >= len(names):
            entry = self._entry("wall time", title, at)
            for name, value in zip(names, values, strict=False):
                _add(entry, name, "microsecond", value, Better.LOWER)
        elif not self._wall_time:
            self._entry("wall time", title, at, reason="its percentiles are cut off")

    def _read_blocks(self, text: str, at: int) -> None:
        if heading := _HEADING.search(text):
            params: Params = {"backend": heading[3], **({"card": True} if heading[1] else {})}
            self._heading, self._position = (heading[2], params), (at, -1, "")
        elif latency := _LATENCY.search(text):
            name, params = self._block(at, float(latency[3]), latency[2], is_error=False)
            reason = None if name else _NO_HEADING
            entry = self._entry("net_runner", name or "latency", at, params, reason)
            _add(entry, f"p{latency[3]}", latency[1], latency[4], Better.LOWER)
        elif error := _ERROR.search(text):
            name, _ = self._block(at, float(error[1]), "", is_error=True)
            reason = None if name else _NO_HEADING
            entry = self._entry("error", name or "abs error", at, reason=reason)
            _add(entry, f"p{error[1]}", "scalar", error[2], Better.LOWER)
        elif versus := _VERSUS.search(text):
            self._heading, self._position = (" vs ".join(sorted(versus.groups())), {}), (at, -1, "")

    def _block(self, at: int, percentile: float, letter: str, is_error: bool) -> tuple[str, Params]:
        """A heading holds only while its percentiles keep rising, close together."""
        line, before, case = self._position
        goes_on = at - line <= _FARTHEST_LINE and percentile > before and case in ("", letter)
        if not (goes_on and self._heading and is_error == (not self._heading[1])):
            self._heading = None
        self._position = at, percentile, letter
        return self._heading or ("", {})

    def _read_json(self, text: str, at: int) -> None:
        if '"ph"' in text:
            self._trace.read_line(text, at)
            return
        try:
            record: Any = json.loads(text, parse_constant=lambda _: None)
        except (ValueError, RecursionError):
            return
        if isinstance(record, dict) and {"type", "metric"} <= record.keys():
            given = record.get("values", record.get("value"))
            entry = self._entry("record", str(record["metric"]), at, {"type": str(record["type"])})
            about = {key: value for key, value in record.items() if key not in ("value", "values")}
            entry.details.setdefault("record", about)
            unit = str(record.get("unit", ""))
            better = Better.LOWER if unit in SECONDS else None
            for value in given if isinstance(given, list) else [given]:
                _add(entry, "value", unit, str(value), better, repeat=False)

    def finish(self) -> list[Entry] | None:
        entries = [*self._entries.values(), *self._trace.entries()]
        return entries if entries or self._trace.seen else None


def _add(
    entry: Entry, name: str, unit: str, text: str, better: Better | None, repeat: bool = True
) -> None:
    if name not in entry.metrics:
        values: list[float] = []
        entry.metrics[name] = Quantity(unit, values, better, values if repeat else None)
    metric = entry.metrics[name]
    scale = conversion(unit, metric.unit) or 1
    metric.values.extend(value * scale for value in finite([number(text)]))
