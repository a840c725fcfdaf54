"""Findings, put into words once for every report."""

import shlex
from collections import defaultdict
from dataclasses import dataclass

from analysis.findings.builds import differences
from analysis.findings.finding import Finding, Kind
from analysis.reports.summary import Summary, tally
from analysis.text import units
from analysis.verdicts.decision import Verdict
from analysis.verdicts.results import Ratio

_MOST_DIFFERENCES = 6
_LONGEST_VALUE = 60
_FEWEST_GAINS = 2
_MOST_SUSPECTS = 4


@dataclass(frozen=True)
class Card:
    kind: str
    title: str
    rule: str
    details: list[str]


def card(summary: Summary, finding: Finding) -> Card:
    facts = [units.plural(len(finding.results), "case")]
    if agreement := finding.agreement:
        facts.append(f"{agreement.agreeing} of {agreement.fresh} fresh cases agree")
    if finding.cost:
        facts.append(finding.cost)
    if finding.others:
        facts.append(f"other inputs take {units.factor(finding.others.value)}x")
    if reproducer := summary.reproducer(finding):
        facts.append(reproducer)
    details = [finding.reason, "; ".join(facts), _gpu_split(finding), *summary.causes(finding)]
    if finding.ratio:
        details += dict.fromkeys(n for e in finding.results if e.outputs for n in e.outputs.notes)
    factor = _factor(finding.ratio, finding.kind is Kind.FASTER)
    return Card(
        finding.kind,
        f"{_name(finding.op, finding.device)}  {factor}".strip(),
        finding.condition,
        list(filter(None, details)),
    )


def suspect_cards(summary: Summary) -> list[Card]:
    """One per operator, for its worst case. A confirmed slowdown that is half as large says it."""
    confirmed = [each for each in summary.results if each.verdict is Verdict.SLOWER]
    by_operator = defaultdict(list)
    for each in summary.suspects:
        by_operator[each.case.op, each.case.device].append(each)
    cards = []
    for key, (worst, *rest) in by_operator.items():
        own = [e.ratio.value for e in confirmed if e.ratio and (e.case.op, e.case.device) == key]
        if worst.ratio and worst.ratio.value > 2 * max(own, default=0):
            pairs = units.plural(worst.pairs, "pair")
            others = f"; {units.plural(len(rest), 'more case')} like it" if rest else ""
            again = f"runner again {shlex.quote(str(summary.run.folder))} {worst.case.id}"
            title = f"{_name(*key)}  {_factor(worst.ratio)} slower"
            detail = f"not confirmed after {pairs}{others}; to settle it: {again}"
            cards.append(Card("suspect", title, worst.case.summary, [detail]))
    return cards


def _name(op: str, device: str) -> str:
    return op if device == "cpu" else f"{op} on {device}"


def _factor(ratio: Ratio | None, faster: bool = False) -> str:
    """How many times slower, or how many times faster."""
    if not ratio:
        return ""
    values = [ratio.value, ratio.low, ratio.high]
    if faster:
        values = [1 / ratio.value, 1 / ratio.high, 1 / ratio.low]
    return "{}x [{}, {}]".format(*map(units.factor, values))


def _gpu_split(finding: Finding) -> str | None:
    parts = []
    for clock, meaning in (("device", "kernels"), ("host", "launching")):
        ref, new = (finding.simplest.gpu_seconds(side, clock) for side in ("ref", "new"))
        if ref and new and finding.ratio:
            parts.append(f"{meaning} {units.seconds(ref)} on ref, {units.seconds(new)} on new")
    return "; ".join(parts)


def leading(summary: Summary, most: int) -> tuple[list[Card], str]:
    """Strong suspects, the first findings with room for the best gains, and a line on the rest."""
    gains = [each for each in summary.findings if each.kind is Kind.FASTER]
    losses = [each for each in summary.findings if each.kind is not Kind.FASTER]
    losses = losses[: most - min(len(gains), _FEWEST_GAINS)]
    shown = losses + gains[: most - len(losses)]
    left = len(summary.findings) - len(shown)
    suspects = suspect_cards(summary)
    left += len(suspects[_MOST_SUSPECTS:])
    rest = f"{units.plural(left, 'smaller finding')} in the HTML and JSON reports" if left else ""
    return suspects[:_MOST_SUSPECTS] + [card(summary, each) for each in shown], rest


def closing_line(summary: Summary) -> str:
    counts = tally(summary.results)
    parts = [f"{counts[Verdict.SAME]} same within {units.percent(summary.threshold)}"]
    parts += [f"{counts[each]} {each}" for each in (Verdict.UNDECIDED, Verdict.FAILED)]
    if not summary.timed:
        wrong = sum(bool(each.mismatch) for each in summary.results)
        parts = [f"{counts[Verdict.SAME]} agree", f"{wrong} differ", parts[-1]]
    partial = "" if summary.run.complete else " (a partial run)"
    nothing = "Nothing confirmed: " if summary.suspects else "No finding: "
    return f"{'' if summary.findings else nothing}{', '.join(parts)}{partial}"


def build_differences(summary: Summary) -> list[str]:
    """The short ones that the sides' own lines do not show, if there is a change to explain."""
    manifest = summary.manifest
    library = manifest.ref.build.library
    found = differences(manifest.ref, manifest.new)
    shown = {library, "commit", "Python"} | ({f"package {library}"} if library in found else set())
    found = {name: values for name, values in found.items() if name not in shown}
    brief = [
        f"{name}: {ref or 'none'} -> {new or 'none'}"
        for name, (ref, new) in found.items()
        if max(len(ref), len(new)) <= _LONGEST_VALUE
    ][:_MOST_DIFFERENCES]
    if left := len(found) - len(brief):
        brief.append(f"{left} more in the HTML report")
    return ["; ".join(brief)] if brief and summary.findings else []
