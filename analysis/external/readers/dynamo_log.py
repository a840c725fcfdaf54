"""Logs of PyTorch's dynamo benchmarks, old and current."""

import re
from dataclasses import dataclass, field
from functools import partial

from runner.analysis.external.readers import dynamo
from runner.analysis.external.readers.entry import Entry, Quantity, Status
from runner.analysis.external.readers.line_scanner import LineReader
from runner.analysis.external.readers.tracebacks import BEGINNING, CHAINED, Crash, Tracebacks
from runner.analysis.runs.cases import Argument
from runner.analysis.text.numbers import NUMBER, number

_DEVICES = "cuda|cpu|xpu|hpu|mps|xla|npu|mtia"
_START = re.compile(
    rf"(?:^|\] *+)({_DEVICES})(?::\d+)?[ \t]++(train|eval)[ \t]++([\w./+-]++)\s*+(.*)"
)
_LOAD_FAILURE = re.compile(r"(?:^|[:\s])([\w./+-]{1,200}) failed to load$")
_WORD = re.compile(r"[a-z]\w{0,60}|OOM")
_PARENT = re.compile(r"(TIMEOUT|timeout|ERROR)$|Run failed with return code")
# In these three, a group is named after its metric.
_SPEEDUP = re.compile(
    rf"(?:(?P<eager_latency>{NUMBER}) ms, (?P<abs_latency>{NUMBER}) ms, |{NUMBER}x -> )?"
    rf"(?P<speedup>{NUMBER})x(?: p={NUMBER}| SAME| \[{NUMBER}x\])?$"
)
_COVERAGE = re.compile(
    r"\d++/ *\d+ [-+]\d+ frames +-?\d+s +(?P<unique_graphs>\d{1,9}) graphs"
    r" +(?P<graph_calls>\d{1,9}) graph calls +(?P<captured_ops>\d{1,9})/ *(?P<total_ops>\d{1,9})"
    r" = *(?P<pct_ops>\d{1,3})% ops +(?P<pct_time>\d{1,4})% time"
)
_PRODUCED = re.compile(
    r"Dynamo produced (?P<unique_graphs>\d{1,9}) graph(?:s|\(s\))?"
    r" covering (?P<calls_captured>\d{1,9}) ops"
    r"(?: with (?P<graph_breaks>\d{1,9}) graph breaks \((?P<unique_graph_breaks>\d{1,9}) unique\))?"
)
_STAT = re.compile(r"\s*+\|?+\s*+([^|:]{1,200}+): *+(\d{1,18})")
_GIST = re.compile(r"https://gist\.github(?:usercontent)?\.com/[\w./-]{1,200}")


@dataclass
class _ModelRun:
    """`word` is the result as the log gave it. `hint` is what an earlier line suggested."""

    name: str
    line: int
    params: dict[str, Argument] = field(default_factory=dict)
    suite: str | None = None
    settings: dict[str, Argument] = field(default_factory=dict)
    word: str | None = None
    hint: str | None = None
    crashes: list[Crash] = field(default_factory=list)
    metrics: dict[str, Quantity] = field(default_factory=dict)

    @property
    def crash(self) -> Crash | None:
        """Of several tracebacks the last is the fatal one, unless it is the parent's."""
        of_child = [crash for crash in self.crashes if not _is_of_parent(crash)]
        return (of_child or self.crashes)[-1] if self.crashes else None

    def record(self, name: str, text: str | None, unit: str = "count", scale: float = 1) -> None:
        if text and (value := number(text)) is not None:
            self.metrics[name] = dynamo.metric(name, value * scale, unit)

    def record_groups(self, found: re.Match[str]) -> None:
        for name, text in found.groupdict().items():
            self.record(name, text, scale=0.01 if name.startswith("pct") else 1)


class DynamoLog(LineReader):
    STARTS = (
        rf"(?:{_DEVICES})[: \t]|[a-z]\w*+[ \t]*+$|OOM|TIM|STATS:|ERROR|Run failed|Dynamo produced"
        rf"|\d[\d.]*+(?:x| ms,|/)|{'|'.join(CHAINED)}|[+$ ]*+python"
    )
    WORDS = ("PASS", "FAIL", " failed", BEGINNING, "//gist.", "s]c", "s]x")

    def __init__(self, source: str) -> None:
        self._named = self._settings = dynamo.settings_in_name(source)
        self._runs: list[_ModelRun] = []
        self._tracebacks = Tracebacks()
        self._unclaimed: Crash | None = None
        self._suite: str | None = None
        self._gist: str | None = None
        self._recognised = False

    @property
    def wants_next(self) -> bool:
        return self._tracebacks.inside

    @property
    def _open(self) -> _ModelRun | None:
        """The last run, if it has no result yet."""
        return self._runs[-1] if self._runs and not self._runs[-1].word else None

    def read(self, line: str, at: int) -> None:
        text, in_traceback = line.strip(), self._tracebacks.inside
        if start := _START.search(text[:2000]):
            self._begin(start, at)
            text = text[start.start(4) :]
            in_traceback = False
        if crash := self._tracebacks.read(text if start else line, at):
            self._crashed(crash)
        elif failure := _LOAD_FAILURE.search(text[-300:]):
            self._failed_to_load(failure[1], at)
        elif parent := _PARENT.match(text):
            self._ended_by_parent((parent[1] or "error").lower(), at)
        elif not (in_traceback and _WORD.fullmatch(text) and line != text):
            self._read_result(text, at, on_start_line=bool(start))
            self._read_figures(text)
        if not self._gist and (gist := _GIST.search(text)):
            self._gist = gist[0].rstrip(".")
        if text.lstrip("+$ ").startswith("python"):
            script = re.search(rf"{dynamo.SCRIPT.pattern}\.py", text)
            self._suite = script[1] if script else None
            self._settings = self._named | (dynamo.settings_in_command(text) if script else {})

    def _begin(self, start: re.Match[str], at: int) -> None:
        self._tracebacks.abandon()
        self._flush()
        self._recognised = True
        params: dict[str, Argument] = {"device": start[1], "mode": start[2]}
        self._runs.append(_ModelRun(start[3], at, params, self._suite, self._settings))

    def _crashed(self, crash: Crash) -> None:
        last = self._runs[-1] if self._runs else None
        if last and (not last.word or (last.word == "model_fail_to_load" and not last.crashes)):
            last.crashes = [*last.crashes[-3:], crash]
        else:
            self._flush()
            self._unclaimed = crash

    def _flush(self) -> None:
        """A crash of the harness that no line explains is still a model that did not run."""
        crash = self._unclaimed
        if crash and (crash.model or _script(crash)) and not _is_of_parent(crash):
            self._nameless("error", crash.line)
        self._unclaimed = None

    def _nameless(self, word: str, at: int) -> None:
        name, script = "", None
        if crash := self._unclaimed:
            name, at, script = crash.model or "", crash.line, _script(crash)
        self._recognised |= bool(script)
        self._add_unstarted(name, at, script or self._suite, word)

    def _add_unstarted(self, name: str, at: int, suite: str | None, word: str) -> None:
        """A run that ended before it printed its first line. Any unclaimed crash is its own."""
        crashes, self._unclaimed = [self._unclaimed] if self._unclaimed else [], None
        self._runs.append(_ModelRun(name, at, {}, suite, self._settings, word, crashes=crashes))

    def _failed_to_load(self, name: str, at: int) -> None:
        if (run := self._open) and run.name == name:
            run.hint = "model_fail_to_load"
            return
        if self._unclaimed and self._unclaimed.model not in (None, name):
            self._flush()
        self._recognised |= dynamo.suite_of(name, self._suite) is not None
        self._add_unstarted(name, at, self._suite, "model_fail_to_load")

    def _ended_by_parent(self, word: str, at: int) -> None:
        self._tracebacks.abandon()
        if run := self._open:
            run.word = word
        elif self._runs or self._unclaimed:
            self._nameless(word, at)

    def _read_result(self, text: str, at: int, on_start_line: bool) -> None:
        run = self._open
        if on_start_line and run:
            tag, _, rest = text.partition(" ")
            is_alone = rest[:1] in ("", " ") or _SPEEDUP.match(rest) or rest in ("PASS", "FAIL")
            if re.fullmatch(r"[a-z][\w.-]*", tag) and is_alone and not _is_result(tag):
                run.params["tag"], text = tag, rest.strip()
        word = text if _WORD.fullmatch(text) else None
        known = word is not None and _is_result(word)
        if not run:
            if word and known and self._runs:
                self._nameless(word, at)
        elif known:
            run.word = word
        elif old := _old_result(text, on_start_line):
            run.word = "pass" if old == "PASS" else run.hint or "fail"
        elif "Accuracy failed" in text:
            run.hint = "fail_accuracy"
        elif "optimized model failed to run" in text:
            run.hint = run.hint or "fail_to_run"
        elif word and "_" in word:
            run.hint = run.hint or word
        elif figures := _SPEEDUP.match(text) or _COVERAGE.match(text):
            run.record_groups(figures)
            run.word = dynamo.MEASURED

    def _read_figures(self, text: str) -> None:
        if not self._runs:
            return
        run = self._runs[-1]
        if text.startswith("TIMING:"):
            for name, _, value in (timing.rpartition(":") for timing in text[7:].split()):
                run.record(name, value, "s")
        elif text.startswith("STATS:"):
            at = 6
            while stat := _STAT.match(text, at):
                run.record(stat[1].strip(), stat[2])
                at = stat.end()
        elif produced := _PRODUCED.match(text):
            run.record_groups(produced)

    def finish(self) -> list[Entry] | None:
        self._flush()
        return [self._entry(run) for run in self._runs] if self._recognised else None

    def _entry(self, run: _ModelRun) -> Entry:
        word = run.word or run.hint or ("error" if run.crash else "no result")
        status = dynamo.status_of(word)
        if status is Status.UNKNOWN and run.crash:
            status = Status.FAILED
        crash = run.crash if status is Status.FAILED else None
        suite = dynamo.suite_of(run.name, run.suite)
        details = {"suite": suite, "result": word, "gist": self._gist}
        if crash:
            details |= {"exception": crash.text, "place": crash.place}
            details["source_line"] = "" if crash.is_generated else crash.source
        reason = None if status is Status.OK else f"{word}: {crash.text}" if crash else word
        entry = partial(Entry, "dynamo", run.name, run.line, configuration=run.settings)
        return entry(status, reason, run.params, run.metrics, details)


def _script(crash: Crash) -> str | None:
    found = dynamo.SCRIPT.fullmatch(crash.outermost.rpartition("/")[2].removesuffix(".py"))
    return found[1] if found else None


def _is_of_parent(crash: Crash) -> bool:
    return crash.exception.startswith("subprocess.")


def _is_result(word: str) -> bool:
    return word in ("pass", "OOM") or ("_" in word and dynamo.status_of(word) is not Status.UNKNOWN)


def _old_result(text: str, on_start_line: bool) -> str | None:
    """PASS or FAIL, alone or glued to other output. After a blank it may just end a sentence."""
    before = "A-Z_" if on_start_line else r"A-Z_\s"
    found = re.match(r"(PASS|FAIL)(WARNING|ERROR|INFO|\[)", text)
    found = found or re.search(rf"(?<![{before}])(PASS|FAIL)$", text[-5:])
    return found[1] if found else None
