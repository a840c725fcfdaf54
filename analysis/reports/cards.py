"""Findings, put into words once for every report: a section per operator, a card per finding."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from runner.analysis.findings.finding import Finding, Kind
from runner.analysis.findings.first_calls import apart_text
from runner.analysis.findings.shared_cost import MANY_OPERATORS
from runner.analysis.findings.summary import Summary, tally
from runner.analysis.findings.wording import acceptance_text, case_text
from runner.analysis.runs.cases import Case
from runner.analysis.runs.metrics import Metric, Track
from runner.analysis.runs.operator_names import stem
from runner.analysis.runs.records import Reproducer
from runner.analysis.text import units
from runner.analysis.verdicts.decision import Verdict
from runner.analysis.verdicts.results import Result

ACCEPTED = "accepted"
_FEWEST_GAINS = 2
_MOST_SUSPECTS = 4
_MOST_WORST = 3


@dataclass(frozen=True)
class Card:
    """`number` counts from 1 among the run's findings. A suspect has none."""

    number: int | None
    kind: str
    change: str
    inputs: str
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
    def remark(self) -> str:
        """Follows the call: the operator, where the call does not name it, a GPU and a metric."""
        is_evident = self.op in ("stmt", MANY_OPERATORS) or self.op.split(".")[0] in self.call
        remarks = [self.op] * (not is_evident) + [f"on {self.device}"] * (self.device != "cpu")
        text = ", ".join(filter(None, [" ".join(remarks), self.metric.label]))
        return f"({text})" if text else ""


def sections(summary: Summary) -> list[Section]:
    """Strong suspects lead. Then each operator stands where the worst of its variants does."""
    operators = {each.track: each for each in summary.operators}
    common = {key: each.call for key, each in operators.items()}
    calls = {Track(MANY_OPERATORS, device): "many operators" for device in summary.by_device}
    shown = defaultdict(list)
    for case, card in _suspect_cards(summary):
        key = case.track
        calls[key] = common[key] or case.text
        shown[key].append(card)
    for number, each in enumerate(summary.findings, 1):
        key, text = each.track, each.simplest.case.text
        is_named = calls.setdefault(key, common.get(key) or text) == text or common.get(key)
        shown[key].append(_card(summary, each, number, "" if is_named else text))
    found, new_call = defaultdict(list), summary.manifest.new.stmt
    for key, cards in shown.items():
        findings = [summary.findings[each.number - 1] for each in cards if each.number]
        rest = _rest(operators[key].results, findings) if key in operators else ""
        section = Section(
            *key, calls[key], None if new_call == calls[key] else new_call, cards, rest
        )
        found[stem(key.op)].append(section)
    return [each for variants in found.values() for each in variants]


def beside_account(summary: Summary) -> list[Section]:
    """A step's account tells of its time alone."""
    return [each for each in sections(summary) if each.metric is not Metric.TIME]


def leading(summary: Summary, most: int) -> tuple[list[Section], str]:
    """The first findings, with room for the best gains, and a line on those left out."""
    found = sections(summary)
    numbers = range(1, len(summary.findings) + 1)
    gains = [each for each in numbers if summary.findings[each - 1].kind is Kind.FASTER]
    losses = numbers[: len(numbers) - len(gains)][: most - min(len(gains), _FEWEST_GAINS)]
    kept, shown = {*losses, *gains[: most - len(losses)]}, []
    for place, each in enumerate(found):
        cards = [
            e for e in each.cards if e.number in kept or (not e.number and place < _MOST_SUSPECTS)
        ]
        if cards:
            shown.append(each if cards == each.cards else replace(each, cards=cards, rest=""))
    left = sum(len(each.cards) for each in found) - sum(len(each.cards) for each in shown)
    rest = f"{units.plural(left, 'smaller finding')} in the HTML and JSON reports" if left else ""
    return shown, rest


def reproducer_line(reproducer: Reproducer) -> str:
    parts = [reproducer.path]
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


def amounts_text(result: Result) -> str:
    """Before and after."""
    if result.case.is_rate or result.before is None or result.after is None:
        return ""
    return " -> ".join(map(result.case.metric.amount, (result.before, result.after)))


def _card(summary: Summary, finding: Finding, number: int, call: str) -> Card:
    """`call` is that of its simplest case, unless the section's heading says it."""
    notes = (
        note for e in finding.results if e.outputs and finding.ratio for note in e.outputs.notes
    )
    details = [
        finding.reason,
        acceptance_text([*finding.results, *finding.strays]) if finding.acceptance else "",
        _example(finding, f"{call} on " if call else ""),
        _worst_cases(finding),
        _exceptions(finding),
        _gpu_split(finding),
        *summary.causes(finding),
        _gauge(finding.simplest),
        *dict.fromkeys(notes),
    ]
    return Card(
        number,
        ACCEPTED if finding.accepted else finding.kind,
        _change(finding),
        finding.condition,
        _support(finding),
        list(filter(None, details)),
        summary.reproducer(finding),
    )


def _gauge(result: Result) -> str:
    if result.by_pages:
        return "counted in resident pages, as much of it bypasses the library's allocator"
    return f"counted apart: {text}" if (text := apart_text(result)) else ""


def _change(finding: Finding) -> str:
    if not (finding.ratio and finding.extent):
        return ""
    typical, span = units.times(finding.ratio.value), units.interval(*finding.extent)
    return typical if len(set(map(units.times, finding.extent))) == 1 else f"{typical} ({span})"


def _support(finding: Finding) -> str:
    count, test = len(finding.results), finding.validation
    is_plain = finding.conditions is None and (count == 1 or finding.simplest.case.figure)
    parts = [] if is_plain else [f"seen in {units.plural(count, 'case')}"]
    if test:
        held = "the best rule held on only" if test.failed else "held on"
        parts.append(f"{held} {test.held} of {units.plural(test.tried, 'new case')}")
    return ", ".join(parts)


def _example(finding: Finding, call: str) -> str:
    case = finding.simplest.case
    if not (finding.ratio and (times := amounts_text(finding.simplest))):
        is_told = finding.conditions is None and case is finding.results[0].case and not call
        return "" if is_told or case.figure else f"such as {call}{case_text(case)}"
    parts = [f"{times} for {call}{case_text(case)}" if case.is_described else times]
    if finding.cost:
        what = "the loss" if finding.kind is Kind.SLOWER else "the gain"
        parts.append(f"{what}{' is' * bool(finding.cost.fixed)} {cost_text(finding)}")
    return "; ".join(parts)


def _worst_cases(finding: Finding) -> str:
    worst = [(each.case, each.ratio) for each in finding.results[:_MOST_WORST]]
    if not finding.ratio or finding.conditions is not None or worst[0][0].figure or finding.cost:
        return ""
    told = [f"{units.times(ratio.value)} for {case_text(case)}" for case, ratio in worst if ratio]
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
    told = {r.case.id for finding in findings for r in (*finding.results, *finding.exceptions)}
    rest = [result for result in results if result.case.id not in told]
    if not (rest and findings) or rest[0].case.figure:
        return ""
    if all(each.verdict is Verdict.SAME for each in rest):
        return f"all other inputs: same ({units.plural(len(rest), 'case')})"
    return f"other cases: {_counted(rest)}"


def _counted(results: Sequence[Result]) -> str:
    """Such as `12 cases same, 2 faster (up to 1.30x)`."""
    parts: list[str] = []
    is_untimed = any(each.outputs and not each.measurements for each in results)
    for verdict, count in tally(results).most_common():
        word = results[0].case.metric.word(verdict)
        word = "not compared" if verdict is Verdict.UNDECIDED and is_untimed else word
        text = f"{count:,} {word}" if parts else f"{units.plural(count, 'case')} {word}"
        own = [(e.ratio.value, e.case) for e in results if e.verdict is verdict and e.ratio]
        if verdict in (Verdict.SLOWER, Verdict.FASTER):
            ratio, case = max(own, key=lambda each: max(each[0], 1 / each[0]))
            which = f" for {case_text(case)}" * (verdict is Verdict.SLOWER)
            text += f" ({'up to ' * (count > 1)}{units.times(ratio)}{which})"
        parts.append(text)
    return ", ".join(parts)


def _suspect_cards(summary: Summary) -> Iterator[tuple[Case, Card]]:
    """One per operator, for its worst case."""
    by_operator = defaultdict(list)
    for suspect in summary.suspects:
        by_operator[suspect.case.track].append(suspect)
    for track, (worst, *rest) in by_operator.items():
        if not worst.ratio or worst.is_belied:  # The gate's own words tell of those.
            continue
        others = f"; {units.plural(len(rest), 'more case')} like it" if rest else ""
        support = f"not confirmed after {units.plural(worst.pairs, 'pair')}{others}"
        details = [amounts_text(worst)]
        if summary.gate.regressions and not summary.manifest.options.command:
            folder = shlex.quote(str(summary.run.folder))
            details.append(f"to settle it: runner again {folder} {worst.case.id}")
        change, inputs = track.metric.change(worst.ratio.value), case_text(worst.case)
        yield worst.case, Card(None, "suspect", change, inputs, support, [*filter(None, details)])
