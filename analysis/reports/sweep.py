"""What lets the report of a whole library fit one screen."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from runner.analysis.findings.finding import Kind
from runner.analysis.findings.shared_cost import MANY_OPERATORS
from runner.analysis.findings.summary import Summary
from runner.analysis.reports import cards
from runner.analysis.reports.rows import Table
from runner.analysis.runs.operator_names import stem
from runner.analysis.text import units
from runner.analysis.verdicts.decision import Verdict
from runner.analysis.verdicts.results import Result

_SUSPECT = "suspect"
# By the kind of an operator's first card, in the order of the table: how many operators are told
# in full, and the kind's claim to the table's rows.
_ROOM = {
    Kind.MISMATCH: (1, 2),
    Kind.FAILED: (1, 2),
    Kind.SLOWER: (2, 4),
    _SUSPECT: (1, 1),
    cards.ACCEPTED: (1, 2),
    Kind.FASTER: (0, 1),
}
_MOST_DETAILS, _MOST_NAMED, _LONGEST_CELL = 3, 3, 70
_FEWEST_REPEATS = 20


def leading(summary: Summary, most_rows: int) -> tuple[list[cards.Section], Table, str]:
    """The worst findings in full, a row for each further operator with its variants, and a line
    on those left out. A suspect is told in full only if no confirmed slowdown is as large."""
    room, full = {kind: number for kind, (number, _) in _ROOM.items()}, []
    room[_SUSPECT] *= _worst(summary.suspects) > _worst(
        [each for each in summary.results if each.verdict is Verdict.SLOWER]
    )
    families: dict[str, dict[str, list[cards.Section]]] = {e: defaultdict(list) for e in _ROOM}
    for each in cards.sections(summary):
        kind = each.cards[0].kind
        if room[kind] and each.op != MANY_OPERATORS:
            room[kind] -= 1
            full.append(_shortened(each))
        else:
            families[kind][each.metric.naming(stem(each.op))].append(each)
    places = [(n, kind) for kind, own in families.items() for n in range(len(own))]
    kept = set(sorted(places, key=lambda each: each[0] / _ROOM[each[1]][1])[:most_rows])
    rows = [
        _row(variants)
        for kind, own in families.items()
        for n, (name, variants) in enumerate(own.items())
        if (n, kind) in kept or name == MANY_OPERATORS
    ]
    left = len(places) - len(rows)
    rest = f"{units.plural(left, 'more operator')} in the HTML and JSON reports" if left else ""
    return full, Table(["", "by", "operator", "inputs"], rows), rest


def coverage_lines(summary: Summary) -> Iterator[str]:
    """An operator that one side lacks is news. Of the others, a line gives the usual reasons."""
    if not (coverage := summary.run.coverage):
        return
    measured = coverage.operators - len(summary.left_out)
    caught = smallest_caught(summary)
    reach = (
        f"; a case that got {units.change(caught)} would be caught 9 times in 10" if caught else ""
    )
    yield f"{measured:,} of {units.plural(coverage.operators, 'operator')} measured{reach}"
    reasons = left_out(summary)
    for reason in [each for each in reasons if "new" in each.split()]:
        yield f"left out, as {reason}: {_listed(reasons.pop(reason))}"
    if reasons:
        told = [f"{len(names)} as {reason}" for reason, names in reasons.items()]
        others = sum(len(names) for names in list(reasons.values())[_MOST_NAMED:])
        told[_MOST_NAMED:] = [f"{others} for other reasons"] * bool(others)
        yield f"left out: {'; '.join(told)}"


def left_out(summary: Summary) -> dict[str, list[str]]:
    """The operators by reason, the commonest first."""
    reasons = defaultdict(list)
    for each in summary.left_out:
        reason = "it is another name" if "another name" in each.reason else each.reason
        reasons[reason].append(each.op)
    return dict(sorted(reasons.items(), key=lambda each: -len(each[1])))


def smallest_caught(summary: Summary) -> float | None:
    """The threshold, and the error that a first measurement exceeds in one case of ten."""
    repeats = [each.measurements[:2] for each in summary.of_time if len(each.measurements) > 1]
    if len(repeats) < _FEWEST_REPEATS:
        return None
    errors = [abs(one.sample[0] - other.sample[0]) / math.sqrt(2) for one, other in repeats]
    return (1 + summary.threshold) * math.exp(statistics.quantiles(errors, n=10)[-1])


def _worst(results: Sequence[Result]) -> float:
    return max((each.ratio.value for each in results if each.ratio), default=0)


def _shortened(section: cards.Section) -> cards.Section:
    first, *others = section.cards
    card = replace(first, details=first.details[:_MOST_DETAILS])
    rest = f"and {units.plural(len(others), 'more finding')} in the HTML and JSON reports"
    return replace(section, cards=[card], rest=rest if others else section.rest)


def _row(variants: Sequence[cards.Section]) -> list[str]:
    first, card = variants[0], variants[0].cards[0]
    names = "many" if first.op == MANY_OPERATORS else _listed([each.op for each in variants])
    where = "" if first.device == "cpu" else f" on {first.device}"
    change = card.change.partition(" ")[0]
    kind = first.metric.word(card.kind)
    names = first.metric.naming(names + where) if kind == card.kind else names + where
    return [kind.upper(), change, names, units.clipped(card.inputs, _LONGEST_CELL)]


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
