"""Findings, put into words once for every report: a section per operator, a card per finding."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from runner.analysis.findings.finding import Finding, Kind
from runner.analysis.findings.first_calls import apart_text
from runner.analysis.findings.moved_time import PYTHON
from runner.analysis.findings.summary import Summary, tally
from runner.analysis.findings.wording import acceptance_text, case_text, common_call, size_text
from runner.analysis.runs.cases import Case
from runner.analysis.runs.grouping import grouped
from runner.analysis.runs.metrics import Metric, Track
from runner.analysis.runs.operator_names import MANY_OPERATORS
from runner.analysis.runs.records import Reproducer
from runner.analysis.text import units
from runner.analysis.verdicts.decision import Verdict
from runner.analysis.verdicts.results import Result

ACCEPTED, SUSPECT, CHANGED, LAYOUT = "accepted", "suspect", "changed", "layout"
_MOST_WORST = 3
# The largest size is named if its change exceeds that of the example by this much, as a log.
_FAR_BEYOND = 0.3


@dataclass(frozen=True)
class Card:
    """`number` counts from 1 among the run's findings. A suspect has none."""

    number: int | None
    kind: str
    change: str
    condition: str
    support: str
    details: list[str]
    reproducer: Reproducer | None = None


@dataclass(frozen=True)
class Section:
    """`new_call` is what new ran, if that differs. `rest` tells of the inputs outside the cards."""

    op: str
    device: str
    metric: Metric
    call: str
    new_call: str | None
    cards: list[Card]
    rest: str

    @property
    def track(self) -> Track:
        return Track(self.op, self.device, self.metric)

    @property
    def name(self) -> str:
        op = self.call if self.op in ("stmt", MANY_OPERATORS) else self.op
        return self.metric.naming(on_device(op, self.device))

    @property
    def remark(self) -> str:
        """Follows the call: the operator, where the call does not name it, a GPU and a metric."""
        is_evident = self.op in ("stmt", MANY_OPERATORS) or self.op.split(".")[0] in self.call
        name = on_device("" if is_evident else self.op, self.device).strip()
        text = ", ".join(filter(None, [name, self.metric.label]))
        return f"({text})" if text else ""


def on_device(name: str, device: str) -> str:
    return name if device == "cpu" else f"{name} on {device}"


class Writer:
    """If it `counts`, an operator's first section tells of the cases that its cards leave out."""

    def __init__(self, summary: Summary, counts: bool = True) -> None:
        self._summary = summary
        self._operators = {operator.track: operator for operator in summary.operators}
        self._counted = set() if counts else set(self._operators)
        self._numbers = {id(finding): number for number, finding in enumerate(summary.findings, 1)}

    def section(self, findings: Sequence[Finding]) -> Section:
        """Of one operator. Its heading is a call only if all the findings' cases make it."""
        track, rest = findings[0].track, ""
        cases = [result.case for finding in findings for result in finding.results]
        call = "many operators"
        if operator := self._operators.get(track):
            call = operator.call or common_call(cases) or ""
            rest = "" if track in self._counted else self._others(operator.results, findings)
            self._counted.add(track)
        shown = [
            _card(
                self._summary, own, self._numbers[id(own)], "" if call else own.simplest.case.text
            )
            for own in findings
        ]
        return self._headed(track, call or track.op, shown, rest)

    def _others(self, results: Sequence[Result], shown: Sequence[Finding]) -> str:
        """Its slower findings with another cause have their own place in the report."""
        elsewhere = [
            finding
            for finding in self._summary.findings
            if finding.kind is Kind.SLOWER and finding.track == shown[0].track
            if not any(finding is own for own in shown)
        ]
        count = units.plural(len(elsewhere), "more slower finding")
        told = f"{count} under another cause" if elsewhere else ""
        return "; ".join(filter(None, [told, _rest(results, [*shown, *elsewhere])]))

    def suspects(self) -> Iterator[Section]:
        step = self._summary.account and self._summary.account.step.case.track
        for case, card in _suspect_cards(self._summary):
            if case.track != step:
                call = self._operators[case.track].call or case.text
                yield self._headed(case.track, call, [card], "")

    def _headed(self, track: Track, call: str, shown: list[Card], rest: str) -> Section:
        new_call = self._summary.manifest.new.stmt
        return Section(*track, call, None if new_call == call else new_call, shown, rest)


def reproducer_line(reproducer: Reproducer) -> str:
    parts = [reproducer.command or reproducer.path]
    if reproducer.amounts:
        parts.append(" -> ".join(map(reproducer.metric.amount, reproducer.amounts)))
    if reproducer.shows is False:
        parts.append("which does not show the change")
    return ", ".join(parts)


def cost_text(finding: Finding) -> str | None:
    if not finding.cost:
        return None
    fixed = finding.cost.fixed
    return f"a fixed {finding.metric.amount(fixed)} per call" if fixed else "grows with size"


def growth_text(finding: Finding) -> str:
    """Such as `linear in the columns before, quadratic now; 90x slower at 10,000 columns`."""
    if not (growth := finding.growth):
        return ""
    (before, now), top = growth.orders, growth.top
    orders = f"{before} in the {growth.feature} before, {now} now"
    orders = f"{now} in the {growth.feature} on both sides" if before == now else orders
    if not top.ratio or top.departure < finding.simplest.departure + _FAR_BEYOND:
        return orders
    return f"{orders}; {top.case.metric.change(top.ratio.value)} at {size_text(top.case)}"


def amounts_text(result: Result) -> str:
    """Before and after."""
    if result.case.is_rate or result.before is None or result.after is None:
        return ""
    unit = result.case.benchmark.unit if result.case.benchmark else ""
    amounts = " -> ".join(map(result.case.metric.amount, (result.before, result.after)))
    return f"{amounts} {unit}" if unit not in ("", "unit") else amounts


def _card(summary: Summary, finding: Finding, number: int, call: str) -> Card:
    """`call` is that of its simplest case, unless the section's heading says it."""
    checks = [result.outputs for result in finding.results if result.outputs and finding.ratio]
    details = [
        finding.reason,
        acceptance_text([*finding.results, *finding.strays]) if finding.acceptance else "",
        _example(finding, f"{call} on " if call else ""),
        growth_text(finding),
        _worst_cases(finding),
        _strays(finding),
        _exceptions(finding),
        _gpu_split(finding),
        *_evidence(summary, finding),
        _gauge(finding.simplest),
        *dict.fromkeys(note for check in checks for note in check.notes),
    ]
    return Card(
        number,
        _kind(finding),
        finding.size_of_change,
        finding.condition,
        _support(finding),
        list(filter(None, details)),
        summary.reproducer(finding),
    )


def _gauge(result: Result) -> str:
    if result.by_pages:
        return "counted in resident pages, as much of it bypasses the library's allocator"
    return f"counted apart: {text}" if (text := apart_text(result)) else ""


def _kind(finding: Finding) -> str:
    if finding.is_layout:
        return LAYOUT
    return ACCEPTED if finding.accepted else CHANGED if finding.may_be_meant else finding.kind


def _evidence(summary: Summary, finding: Finding) -> list[str]:
    """Beside a Python function, that the time is the interpreter's goes without saying."""
    is_named = summary.culprit(finding)
    return [line for line in summary.evidence(finding) if not (is_named and line.endswith(PYTHON))]


def _support(finding: Finding) -> str:
    count, test = len(finding.results), finding.validation
    case = finding.simplest.case
    is_plain = case.figure or (count == 1 and (finding.conditions is None or case.benchmark))
    parts = [] if is_plain else [f"seen in {units.plural(count, 'case')}"]
    extent = finding.extent if finding.metric.has_factor else None
    if extent and len(set(map(units.times, extent))) > 1:
        parts[-1:] = [" ".join([*parts, f"from {units.interval(*extent)}"])]
    if test:
        held = "the best rule held on only" if test.failed else "held on"
        parts.append(f"{held} {test.held} of {units.plural(test.tried, 'new case')}")
    return ", ".join(parts)


def _strays(finding: Finding) -> str:
    is_loss = finding.strays and finding.kind is Kind.SLOWER
    return f"also outside these inputs: {_counted(finding.strays)}" if is_loss else ""


def _example(finding: Finding, call: str) -> str:
    case = finding.simplest.case
    if not (finding.ratio and (times := amounts_text(finding.simplest))):
        is_told = finding.conditions is None and case is finding.results[0].case and not call
        is_told |= bool(case.benchmark) and len(finding.results) == 1
        return "" if is_told or case.figure else f"such as {call}{case_text(case)}"
    told = f"({call}{case_text(case)})" if case.load.is_found else f"for {call}{case_text(case)}"
    is_said = not case.is_described or (case.benchmark and finding.condition == case_text(case))
    parts = [times if is_said else f"{times} {told}"]
    if finding.cost and (finding.fixed_cost or not finding.growth):
        what = "the loss" if finding.kind is Kind.SLOWER else "the gain"
        parts.append(f"{what}{' is' if finding.fixed_cost else ''} {cost_text(finding)}")
    return "; ".join(parts)


def _worst_cases(finding: Finding) -> str:
    if not finding.ratio or finding.conditions is not None or finding.cost or finding.growth:
        return ""
    told = [
        f"{result.size_of_change} for {case_text(result.case)}"
        for result in finding.results[:_MOST_WORST]
        if result.ratio and not result.case.figure
    ]
    return f"the largest: {'; '.join(told)}" if len(told) > 1 else ""


def _exceptions(finding: Finding) -> str:
    if not finding.exceptions:
        return ""
    if not finding.ratio:
        return f"not in {units.plural(len(finding.exceptions), 'other case')} of these inputs"
    return f"exceptions among these inputs: {_counted(finding.exceptions)}"


def _gpu_split(finding: Finding) -> str:
    parts = []
    for clock, meaning in (("device", "kernels"), ("host", "launching")):
        ref, new = (finding.simplest.gpu_seconds(side, clock) for side in ("ref", "new"))
        if ref and new and finding.ratio:
            parts.append(f"{meaning} {units.seconds(ref)} on ref, {units.seconds(new)} on new")
    return "; ".join(parts)


def _rest(results: Sequence[Result], findings: Sequence[Finding]) -> str:
    """With those that its cards count, these are all of an operator's cases."""
    told = {result.case.id for found in findings for result in (*found.results, *found.exceptions)}
    losses = (found for found in findings if found.kind is Kind.SLOWER)
    told |= {result.case.id for found in losses for result in found.strays}
    rest = [result for result in results if result.case.id not in told]
    if not (rest and findings) or rest[0].case.figure:
        return ""
    if all(result.verdict is Verdict.SAME for result in rest):
        what = "parameters" if rest[0].case.benchmark else "inputs"
        return f"all other {what}: same ({units.plural(len(rest), 'case')})"
    return f"other cases: {_counted(rest)}"


def _counted(results: Sequence[Result]) -> str:
    """Such as `12 cases same, 2 faster (up to 1.30x)`."""
    parts: list[str] = []
    is_untimed = any(result.outputs and not result.measurements for result in results)
    for verdict, count in tally(results).most_common():
        word = results[0].case.metric.word(verdict)
        word = "not compared" if verdict is Verdict.UNDECIDED and is_untimed else word
        text = f"{count:,} {word}" if parts else f"{units.plural(count, 'case')} {word}"
        own = (result for result in results if result.verdict is verdict)
        worst = max(own, key=lambda result: result.departure)
        if worst.ratio and verdict in (Verdict.SLOWER, Verdict.FASTER):
            which = f" for {case_text(worst.case)}" if verdict is Verdict.SLOWER else ""
            text += f" ({'up to ' if count > 1 else ''}{worst.size_of_change}{which})"
        parts.append(text)
    return ", ".join(parts)


def _suspect_cards(summary: Summary) -> Iterator[tuple[Case, Card]]:
    """One per operator, for its worst case."""
    for track, (worst, *rest) in grouped(summary.suspects, lambda found: found.case.track).items():
        if not worst.ratio or worst.is_belied:  # The gate's own words tell of those.
            continue
        others = f"; {units.plural(len(rest), 'more case')} like it" if rest else ""
        support = f"not confirmed after {units.plural(worst.pairs, 'pair')}"
        support = ("no script shows it" if worst.is_refuted else support) + others
        details = [amounts_text(worst)]
        if summary.gate.regressions:
            folder = shlex.quote(str(summary.run.folder))
            details.append(f"to settle it: runner again {folder} {worst.case.id}")
        change, inputs = track.metric.change(worst.ratio.value), case_text(worst.case)
        yield worst.case, Card(None, SUSPECT, change, inputs, support, [*filter(None, details)])
