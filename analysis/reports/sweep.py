"""What lets the report of a whole library fit one screen."""

from collections.abc import Sequence
from dataclasses import replace

from runner.analysis.findings.finding import Kind
from runner.analysis.findings.summary import Summary
from runner.analysis.findings.wording import listed
from runner.analysis.reports import cards
from runner.analysis.reports.rows import Grid
from runner.analysis.runs.grouping import grouped
from runner.analysis.runs.operator_names import MANY_OPERATORS
from runner.analysis.text import units
from runner.analysis.verdicts.decision import Verdict
from runner.analysis.verdicts.results import Result

# By the kind of an operator's first card, in the order of the table: how many operators are told
# in full, and the kind's claim to the table's rows.
_ROOM = {
    Kind.MISMATCH: (1, 2),
    Kind.FAILED: (1, 2),
    Kind.SLOWER: (2, 4),
    cards.SUSPECT: (1, 1),
    cards.ACCEPTED: (1, 2),
    cards.CHANGED: (0, 1),
    Kind.FASTER: (0, 1),
}
_MOST_DETAILS, _MOST_NAMED, _LONGEST_CELL = 3, 3, 70


def leading(summary: Summary, most_rows: int) -> tuple[list[cards.Section], Grid, str]:
    """The worst findings in full, a row for each further operator with its variants, and a line
    on those left out. A suspect is told in full only if no confirmed slowdown is as large."""
    room, full = {kind: number for kind, (number, _) in _ROOM.items()}, []
    slower = [result for result in summary.results if result.verdict is Verdict.SLOWER]
    if _worst(summary.suspects) <= _worst(slower):
        room[cards.SUSPECT] = 0
    families: dict[str, dict[str, list[cards.Section]]] = {kind: {} for kind in _ROOM}
    for section in (part for whole in cards.sections(summary) for part in _parts(whole)):
        kind = section.cards[0].kind
        if room[kind] and section.op != MANY_OPERATORS:
            room[kind] -= 1
            full.append(_shortened(section))
        else:
            families[kind].setdefault(section.metric.naming(summary.family(section.op)), []).append(
                section
            )
    places = [(rank, kind) for kind, own in families.items() for rank in range(len(own))]
    kept = set(sorted(places, key=lambda place: place[0] / _ROOM[place[1]][1])[:most_rows])
    rows = [
        _row(variants)
        for kind, own in families.items()
        for rank, (name, variants) in enumerate(own.items())
        if (rank, kind) in kept or name == MANY_OPERATORS
    ]
    left = len(places) - len(rows)
    rest = f"{units.plural(left, 'more operator')} in the HTML and JSON reports" if left else ""
    return full, Grid(["", "by", "operator", "inputs"], rows), rest


def _parts(section: cards.Section) -> list[cards.Section]:
    """What a release may have changed on purpose is listed apart."""
    kinds = grouped(section.cards, lambda card: card.kind == cards.CHANGED).values()
    return [replace(section, cards=own) for own in kinds]


def _worst(results: Sequence[Result]) -> float:
    return max((result.ratio.value for result in results if result.ratio), default=0)


def _shortened(section: cards.Section) -> cards.Section:
    first, *others = section.cards
    card = replace(first, details=first.details[:_MOST_DETAILS])
    rest = f"and {units.plural(len(others), 'more finding')} in the HTML and JSON reports"
    return replace(section, cards=[card], rest=rest if others else section.rest)


def _row(variants: Sequence[cards.Section]) -> list[str]:
    first, card = variants[0], variants[0].cards[0]
    ops = [section.op for section in variants]
    names = "many" if first.op == MANY_OPERATORS else listed(ops, _MOST_NAMED)
    names = cards.on_device(names, first.device)
    change = card.change.partition(" ")[0]
    kind = first.metric.word(card.kind)
    names = first.metric.naming(names) if kind == card.kind else names
    told = card.details[0] if card.kind == cards.CHANGED else card.condition
    return [kind.upper(), change, names, units.clipped(told, _LONGEST_CELL)]
