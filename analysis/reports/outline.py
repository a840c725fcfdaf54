"""What the reports for people say, in parts that each format lays out in its own way."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from runner.analysis.findings.causes import LAYOUT
from runner.analysis.findings.finding import Kind
from runner.analysis.findings.summary import Summary
from runner.analysis.findings.wording import listed
from runner.analysis.reports import cards, coverage, output_checks, sides
from runner.analysis.reports.entries import Entry, entries, small_gains_line
from runner.analysis.reports.notes import notes
from runner.analysis.reports.rows import Grid
from runner.analysis.runs.grouping import grouped
from runner.analysis.runs.operator_names import MANY_OPERATORS
from runner.analysis.text import units
from runner.analysis.text.tables import WIDTH

# By the kind of an entry, in the order of the table: how many of a sweep's are told in full, and
# the kind's claim to the table's rows.
_ROOM = {
    Kind.MISMATCH: (1, 2),
    Kind.FAILED: (1, 2),
    Kind.SLOWER: (2, 6),
    cards.SUSPECT: (1, 1),
    cards.ACCEPTED: (1, 2),
    cards.CHANGED: (0, 1),
    Kind.FASTER: (0, 1),
    cards.LAYOUT: (0, 1),
}
_MOST_DETAILS, _LONGEST_NAMES, _LONGEST_CELL, _LEAST_ROOM = 3, 36, 48, 16
_LONGEST_NAME = 50


@dataclass(frozen=True)
class Outline:
    """The entries that are told in `full`, a row for each of the next, and lines on the `rest`."""

    full: list[Entry]
    table: Grid
    rest: list[str]


def leading(summary: Summary, most: int, most_rows: int) -> Outline:
    """`most` entries are told in full, or of a sweep so few that its report fits one screen."""
    every = entries(summary)
    if summary.run.coverage:
        full = _of_sweep(every)
    else:
        full = [entry for entry in every if entry.kind != cards.LAYOUT][:most] or every[:1]
    kinds = grouped((entry for entry in every if entry not in full), lambda entry: entry.kind)
    places = [(rank, kind) for kind in _ROOM for rank in range(len(kinds.get(kind, ())))]
    kept = sorted(places, key=lambda place: place[0] / _ROOM[place[1]][1])[:most_rows]
    rows = [_row(kinds[kind][rank]) for rank, kind in places if (rank, kind) in kept]
    left = [kinds[kind][rank] for rank, kind in places if (rank, kind) not in kept]
    noun = "benchmark" if summary.is_of_benchmarks else "operator"
    rest = list(filter(None, [small_gains_line(summary), _left_out(left, noun)]))
    room = WIDTH - sum(max((len(row[at]) for row in rows), default=0) + 2 for at in range(3))
    rows = [[*row[:-1], _with_words_within(row[-1], max(room, _LEAST_ROOM))] for row in rows]
    table = Grid(["", "by", f"{noun}s", "cause, or inputs"], rows)
    return Outline(list(map(_shortened, full)) if summary.run.coverage else full, table, rest)


def _of_sweep(every: Sequence[Entry]) -> list[Entry]:
    room = {kind: number for kind, (number, _) in _ROOM.items()}
    if every and every[0].kind != cards.SUSPECT:
        room[cards.SUSPECT] = 0
    own = (entry for entry in every if entry.sections[0].op != MANY_OPERATORS)
    by_kind = grouped(own, lambda entry: entry.kind)
    return [entry for kind, alike in by_kind.items() for entry in alike[: room[kind]]]


def _shortened(entry: Entry) -> Entry:
    section, *others = entry.sections
    first, *more = section.cards
    card = replace(first, details=first.details[:_MOST_DETAILS])
    rest = f"and {units.plural(len(more), 'more finding')} in the HTML and JSON reports"
    section = replace(section, cards=[card], rest=rest if more else section.rest)
    return replace(entry, sections=[section, *others])


def _row(entry: Entry) -> list[str]:
    first, card = entry.sections[0], entry.sections[0].cards[0]
    labels = [section.name for section in entry.sections]
    fitting = (text for most in (3, 2) if len(text := listed(labels, most)) <= _LONGEST_NAMES)
    room = _LONGEST_NAME - len(listed(["", *labels[1:]], 1))
    names = _with_words_within(next(fitting, listed(labels, 1)), room)
    told = card.details[0] if card.kind in (cards.CHANGED, Kind.FAILED) else card.condition
    if entry.cause and (entry.cause.culprit or entry.cause.is_layout):
        told = entry.cause.culprit.name if entry.cause.culprit else LAYOUT
    kind = first.metric.word(card.kind).upper()
    kind = f"{entry.number}. {kind}" if entry.title else kind
    change = card.change.partition(" ")[0] if first.metric.has_factor else card.change
    return [kind, change, names, units.clipped(told, _LONGEST_CELL)]


def _with_words_within(text: str, room: int) -> str:
    """One word that is too long would put the whole column below its rows."""
    return " ".join(units.abridged(word, room) for word in text.split())


def _left_out(left: Sequence[Entry], noun: str) -> str:
    causes = sum(bool(entry.cause) for entry in left)
    operators = sum(len(entry.sections) for entry in left if not entry.cause)
    counts = ((causes, "more cause"), (operators, f"more {noun}"))
    told = " and ".join(units.plural(count, noun) for count, noun in counts if count)
    return f"{told} in the HTML and JSON reports" if told else ""


def about(summary: Summary) -> dict[str, list[str]]:
    """Lines on the run itself, by a short word for their topic."""
    return {
        "ref": [sides.side_line(summary.manifest, "ref")],
        "new": [sides.side_line(summary.manifest, "new")],
        "code": sides.import_lines(summary.manifest),
        "on": [sides.run_line(summary)],
        "swept": list(coverage.swept(summary)),
        "check": output_checks.lines(summary),
        "diff": sides.other_packages(summary.manifest),
        "note": notes(summary),
    }
