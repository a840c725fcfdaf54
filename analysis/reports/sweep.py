"""What lets the report of a whole library fit one screen."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from analysis.findings.finding import Kind
from analysis.findings.shared_cost import MANY_OPERATORS
from analysis.reports import cards
from analysis.reports.rows import Table
from analysis.reports.summary import Summary
from analysis.runs.operator_names import stem
from analysis.text import units

# How many operators get all their lines, by the kind of their first card.
_IN_FULL = {"suspect": 1, Kind.MISMATCH: 1, Kind.FAILED: 1, Kind.SLOWER: 2}
_MOST_REASONS, _MOST_NAMED, _LONGEST_CELL = 5, 3, 70
_FEWEST_REPEATS = 20


def leading(summary: Summary, most_rows: int) -> tuple[list[cards.Section], Table, str]:
    """The worst operators in full, a row for each further one with its variants, and a line on
    those left out. Each kind of finding has an even claim to the rows."""
    room, full = dict(_IN_FULL), []
    families: dict[str, dict[str, list[cards.Section]]] = defaultdict(lambda: defaultdict(list))
    for each in cards.sections(summary):
        kind = each.cards[0].kind
        if room.get(kind) and each.op != MANY_OPERATORS:
            room[kind] -= 1
            losses = [card for card in each.cards if card.kind != Kind.FASTER]
            full.append(replace(each, cards=losses, rest=each.rest * (losses == each.cards)))
        else:
            families[kind][stem(each.op)].append(each)
    places = [(n, kind) for kind, own in families.items() for n in range(len(own))]
    kept = set(sorted(places, key=lambda each: each[0])[:most_rows])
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
    if not (coverage := summary.run.coverage):
        return
    reasons = defaultdict(list)
    for each in summary.left_out:
        reasons["it is another name" if "another name" in each.reason else each.reason].append(
            each.op
        )
    measured = coverage.operators - len(summary.left_out)
    caught = smallest_caught(summary)
    reach = (
        f"; a case that got {units.change(caught)} would be caught 9 times in 10" if caught else ""
    )
    yield f"{measured:,} of {units.plural(coverage.operators, 'operator')} measured{reach}"
    ranked = sorted(reasons.items(), key=lambda each: ("new" not in each[0].split(), -len(each[1])))
    for reason, names in ranked[:_MOST_REASONS]:
        yield f"left out, as {reason}: {_listed(names)}"
    if others := [name for _, names in ranked[_MOST_REASONS:] for name in names]:
        yield f"left out for other reasons, which the JSON report gives: {_listed(others)}"


def smallest_caught(summary: Summary) -> float | None:
    """The threshold, and the error that a first measurement exceeds in one case of ten."""
    repeats = [each.measurements[:2] for each in summary.results if len(each.measurements) > 1]
    if len(repeats) < _FEWEST_REPEATS:
        return None
    errors = [abs(one.sample[0] - other.sample[0]) / math.sqrt(2) for one, other in repeats]
    return (1 + summary.threshold) * math.exp(statistics.quantiles(errors, n=10)[-1])


def _row(variants: Sequence[cards.Section]) -> list[str]:
    first, card = variants[0], variants[0].cards[0]
    names = "many" if first.op == MANY_OPERATORS else _listed([each.op for each in variants])
    where = "" if first.device == "cpu" else f" on {first.device}"
    change = card.change.partition(" ")[0]
    return [card.kind.upper(), change, names + where, units.clipped(card.inputs, _LONGEST_CELL)]


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
