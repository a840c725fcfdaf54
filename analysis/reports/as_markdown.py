"""The report for a pull request's comments."""

import html
from collections.abc import Iterator
from itertools import starmap

from runner.analysis.findings.builds import differences
from runner.analysis.findings.model.account import Account
from runner.analysis.findings.summary import Summary
from runner.analysis.reports import cards, model, noise, outline, rows
from runner.analysis.reports.coverage import covered
from runner.analysis.reports.entries import Entry
from runner.analysis.reports.headline import headline
from runner.analysis.runs.records import Reproducer
from runner.analysis.text import units
from runner.analysis.text.tables import markdown_block, markdown_code, markdown_table, markdown_text
from runner.analysis.verdicts.decision import Verdict

GITHUB_LIMIT = 65_536
_MOST_IN_FULL, _MOST_BRIEFLY, _MOST_NAMED = 16, 40, 30
_MOST_ROWS = {Verdict.SLOWER: 40, Verdict.UNDECIDED: 10, Verdict.FASTER: 20}
_MOST_LINES = 60
_LONGEST_TEXT = 300
# Short reproducers of the first regressions stand open, and the others are folded.
_MOST_OPEN, _LONGEST_SCRIPT = 2, 5000
_TOPICS = {"ref": "ref: ", "new": "new: ", "check": "Outputs: ", "note": "Note: "}
_CUT = "The rest does not fit in a comment; see `report.html` in the run folder."


def render(summary: Summary) -> str:
    """Sections come in order of importance, and whole ones are dropped from the end."""
    kept, room = [], GITHUB_LIMIT - len(_CUT) - 4
    for section in filter(None, _sections(summary)):
        room -= len(section.encode()) + 2
        if room < 0:
            kept.append(_CUT)
            break
        kept.append(section)
    return "\n\n".join(kept) + "\n"


def _text(text: str) -> str:
    return markdown_text(_clipped(text))


def _clipped(text: str) -> str:
    return units.clipped(text, _LONGEST_TEXT)


def _sections(summary: Summary) -> Iterator[str]:
    yield f"### {_text(headline(summary))}"
    yield from map(_text, [*summary.gate.warnings, *covered(summary)])
    if summary.account:
        yield from _account(summary.account)
    told = outline.leading(summary, _MOST_IN_FULL, _MOST_BRIEFLY)
    for place, entry in enumerate(told.full):
        yield from entry_parts(entry, is_first=place < _MOST_OPEN)
    yield markdown_table(told.table.headers, told.table.rows) if told.table.rows else ""
    yield from map(_text, told.rest)
    about = outline.about(summary).items()
    yield _list([_TOPICS.get(topic, "") + line for topic, lines in about for line in lines])
    for name, part in rows.parts(summary):
        if summary.timed:
            yield f"**{name}**: {rows.counts_line(part.results)}"
            if not summary.run.coverage:
                yield _folded("Operators", rows.operator_table(part.operators))
        yield _list(rows.failure_lines(part.results))
        yield from starmap(_folded, rows.extremes(part.results, _MOST_ROWS))
    differing = differences(summary.manifest.ref, summary.manifest.new)
    facts = [[name, *values] for name, values in differing.items()]
    yield _folded("How the builds differ", rows.Grid(["", "ref", "new"], facts))
    if study := summary.noise:
        yield _list(noise.sensitivity_lines(study, summary.threshold))
        yield _folded("Noise", noise.spread_table(study))


def entry_parts(entry: Entry, is_first: bool) -> Iterator[str]:
    if entry.title:
        yield f"#### {entry.number}. {_text(entry.title)}"
    yield from _evidence(entry)
    yield from _findings(entry.sections[0], "#####" if entry.title else "####", is_first)
    yield _also(entry)


def _evidence(entry: Entry) -> Iterator[str]:
    yield _list(entry.evidence)
    yield markdown_block("\n".join(entry.diff), "diff") if entry.diff else ""


def _also(entry: Entry) -> str:
    line = entry.also(_MOST_NAMED)
    return markdown_text(line[:1].upper() + line[1:])


def _findings(section: cards.Section, level: str, is_first: bool) -> Iterator[str]:
    heading = markdown_code(_clipped(section.call))
    if section.new_call:
        heading += f" on ref, {markdown_code(_clipped(section.new_call))} on new"
    yield f"{level} {heading} {_text(section.remark)}".strip()
    for card in section.cards:
        verdict = f"{section.metric.word(card.kind).upper()} {card.change}".strip()
        lines = list(filter(None, [card.support, *card.details]))
        yield f"**{verdict}**: {_text(card.condition)}\n{_list(lines)}".strip()
        is_regression = card.kind not in ("faster", cards.ACCEPTED, cards.LAYOUT)
        yield _reproducer(card.reproducer, is_first and is_regression and card is section.cards[0])
    yield _text(section.rest[:1].upper() + section.rest[1:])


def _account(account: Account) -> Iterator[str]:
    if failure := account.step.failure:
        yield markdown_block(failure.reason, "text")
    yield _text(model.step_line(account))
    for place, row in enumerate(model.rows(account)):
        yield f"**{row.amount}**{row.range}: {_text(row.title)}\n{_list(row.details)}".strip()
        yield _reproducer(row.reproducer, is_first=not place and row.seconds > 0)
    if differing := model.differing_calls(account):
        yield f"Calls that differ:\n{_list(differing)}"


def _reproducer(found: Reproducer | None, is_first: bool) -> str:
    if not found:
        return ""
    if found.command:
        return markdown_block(found.command, "sh")
    line = f"Reproduce: {cards.reproducer_line(found)}"
    if len(found.script) > _LONGEST_SCRIPT:
        return _text(line)
    tag = "details open" if found.short and is_first else "details"
    summary = f"<summary>{html.escape(line, quote=False)}</summary>"
    script = markdown_block(found.script, "python")
    return f"<{tag}>{summary}\n\n{script}\n\n</details>"


def _list(lines: list[str]) -> str:
    return "\n".join(f"- {_text(line)}" for line in lines[:_MOST_LINES])


def _folded(title: str, table: rows.Grid) -> str:
    if not table.rows:
        return ""
    body = markdown_table(table.headers, (list(map(_clipped, row)) for row in table.rows))
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"
