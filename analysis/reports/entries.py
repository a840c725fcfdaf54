"""A run's findings in the order in which reports tell them: slowdowns by their cause, and the rest
by operator."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from runner.analysis.findings.causes import Cause
from runner.analysis.findings.finding import Finding, Kind
from runner.analysis.findings.subject import name_of_new
from runner.analysis.findings.summary import Summary
from runner.analysis.findings.wording import listed
from runner.analysis.reports import cards
from runner.analysis.reports.cards import Section
from runner.analysis.runs.grouping import grouped
from runner.analysis.text import units
from runner.analysis.verdicts.decision import Verdict
from runner.analysis.verdicts.results import Result
from runner.analysis.verdicts.standing import large_change

# Of the entries, by the kind of their first card.
_KINDS = (
    Kind.MISMATCH,
    Kind.FAILED,
    Kind.SLOWER,
    cards.SUSPECT,
    cards.ACCEPTED,
    cards.CHANGED,
    Kind.FASTER,
    cards.LAYOUT,
)
_MOST_NAMED = 6


@dataclass(frozen=True)
class Entry:
    """A section for each of its operators, the worst first. A `cause` has a `number`, from 1, and a
    `title` unless no cause of the run is known."""

    sections: list[Section]
    cause: Cause | None = None
    number: int = 0
    title: str = ""

    @property
    def kind(self) -> str:
        return self.sections[0].cards[0].kind

    @property
    def findings(self) -> list[int]:
        """Their numbers."""
        return [card.number for own in self.sections for card in own.cards if card.number]

    @property
    def evidence(self) -> list[str]:
        culprit = self.cause and self.cause.culprit
        if not culprit:
            return []
        caller = f"called under {culprit.caller}" if culprit.caller else ""
        is_elsewhere = culprit.diff and culprit.edited != str(culprit)
        edited = f"these lines differ in {culprit.edited}:" if is_elsewhere else ""
        return list(filter(None, [caller, "; ".join(culprit.counts), edited]))

    @property
    def diff(self) -> Sequence[str]:
        return self.cause.culprit.diff if self.cause and self.cause.culprit else ()

    def also(self, most: int = _MOST_NAMED) -> str:
        """The operators after the first, by name and ratio."""
        label = self.sections[0].metric.naming("")
        others = [
            f"{section.name.removesuffix(label)} {section.cards[0].change}".strip()
            for section in self.sections
        ]
        return f"also {listed(others[1:], most)}" if others[1:] else ""


def entries(summary: Summary) -> list[Entry]:
    """A suspect leads only if no confirmed slowdown is as large. An operator's gains stand beside
    its worst slowdown, and small ones are left to `small_gains`."""
    step = summary.account.step.case.track if summary.account else None
    left = [own for own in summary.findings if own.track != step and not _is_small(summary, own)]
    gains = grouped((own for own in left if own.kind is Kind.FASTER), lambda own: own.track)
    is_titled, version = any(own.is_known for own in summary.causes), name_of_new(summary.manifest)
    writer, found = cards.Writer(summary), []
    for number, cause in enumerate(summary.causes, 1):
        by_track = grouped(cause.findings, lambda own: own.track)
        is_alone = len(by_track) == 1 and not cause.is_layout
        sections = [
            writer.section(own + (gains.pop(track, []) if is_alone else []))
            for track, own in by_track.items()
        ]
        found.append(Entry(sections, cause, number, cause.text(version) if is_titled else ""))
    rest = [own for own in left if own.kind in (Kind.MISMATCH, Kind.FAILED)]
    rest += [gain for own in gains.values() for gain in own]
    found += _by_family(summary, writer, rest)
    suspects = [Entry([section]) for section in writer.suspects()]
    slower = [result for result in summary.results if result.verdict is Verdict.SLOWER]
    first = suspects[:1] if _worst(summary.suspects) > _worst(slower) else []
    found += suspects[len(first) :]
    return first + sorted(found, key=lambda entry: _KINDS.index(entry.kind))


def _worst(results: Sequence[Result]) -> float:
    return max((result.ratio.value for result in results if result.ratio), default=0)


def _by_family(
    summary: Summary, writer: cards.Writer, findings: Sequence[Finding]
) -> Iterator[Entry]:
    def family(finding: Finding) -> tuple[object, ...]:
        apart = finding.may_be_meant, finding.kind is Kind.FASTER
        return summary.family(finding.op), finding.device, finding.metric, apart

    for own in grouped(findings, family).values():
        yield Entry(list(map(writer.section, grouped(own, lambda one: one.op).values())))


def small_gains(summary: Summary) -> list[Finding]:
    return [finding for finding in summary.findings if _is_small(summary, finding)]


def small_gains_line(summary: Summary) -> str:
    if not (gains := small_gains(summary)):
        return ""
    most = max(1 / gain.extent[0] for gain in gains if gain.extent)
    labels = {operator.track: operator.label for operator in summary.operators}
    names = list(dict.fromkeys(labels.get(gain.track, "many operators") for gain in gains))
    counted = units.plural(len(gains), "small gain")
    return f"{counted}, of up to {units.times(most)}: {listed(names, _MOST_NAMED)}"


def _is_small(summary: Summary, finding: Finding) -> bool:
    """Of a gain that is not all that the run found."""
    if finding.kind is not Kind.FASTER or not finding.extent:
        return False
    is_beside = summary.findings[0].kind is not Kind.FASTER
    return is_beside and 1 / finding.extent[0] < large_change(summary.threshold)
