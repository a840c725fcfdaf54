"""The report for a terminal, 100 columns wide."""

import shlex
from collections.abc import Iterable, Iterator

from runner.analysis.findings.model.account import Account
from runner.analysis.findings.summary import Summary
from runner.analysis.reports import FORMATS, cards, model, noise, outline, rows, sides
from runner.analysis.reports.coverage import covered
from runner.analysis.reports.entries import Entry
from runner.analysis.reports.headline import headline
from runner.analysis.text.tables import WIDTH, one_line, paragraph, printable, text_table
from runner.analysis.verdicts.decision import Verdict

_MOST_ROWS = {Verdict.SLOWER: 8, Verdict.UNDECIDED: 3, Verdict.FASTER: 4}
_MOST_FAILURES = 8
_MOST_IN_FULL, _MOST_BRIEFLY = 6, 12


def render(summary: Summary) -> str:
    return "\n\n".join(filter(None, _sections(summary))) + "\n"


def _sections(summary: Summary) -> Iterator[str]:
    opening = [headline(summary), *summary.gate.warnings, *covered(summary)]
    yield _paragraphs(opening, rest="  ")
    if summary.account:
        yield "\n".join(_account(summary.account))
    told = outline.leading(summary, _MOST_IN_FULL, _MOST_BRIEFLY)
    yield from ("\n".join(_entry(entry)) for entry in told.full)
    yield "\n".join(filter(None, [_table(told.table), _paragraphs(told.rest, rest="  ")]))
    yield "\n".join(_about(summary))
    for name, part in rows.parts(summary):
        if summary.timed:
            yield paragraph(rows.counts_line(part.results), f"{name}: ")
        if not summary.run.coverage:
            yield from _tables(part)
    yield from _noise(summary)
    yield _workload(summary.account) if summary.account else _every_case(summary)


def _about(summary: Summary) -> Iterator[str]:
    about = outline.about(summary)
    if summary.run.coverage:
        del about["check"][1:]
    if summary.findings and (further := sides.further_differences(summary.manifest)):
        about["diff"].append(further)
    for topic, lines in about.items():
        lead = topic.ljust(6)
        for line in lines:  # A path is not wrapped, so that it can be copied.
            yield lead + one_line(line) if topic == "code" else paragraph(line, lead)


def _tables(part: Summary) -> Iterator[str]:
    if part.timed:
        yield _table(rows.operator_table(part.operators))
    failures = rows.failure_lines(part.results)
    if len(failures) > _MOST_FAILURES:
        failures[_MOST_FAILURES:] = [f"and {len(failures) - _MOST_FAILURES} other reasons"]
    yield _paragraphs(failures, rest="  ")
    for title, table in rows.extremes(part.results, _MOST_ROWS):
        yield f"{title}:\n{_table(table)}"


def _every_case(summary: Summary) -> str:
    folder = summary.run.folder
    file = folder / str(FORMATS["csv"])
    where = file if file.exists() else f"runner report {shlex.quote(str(folder))} --format csv"
    return f"Every case:\n  {where}" if len(str(where)) > 85 else f"Every case: {where}"


def _entry(entry: Entry) -> Iterator[str]:
    if entry.title:
        yield paragraph(entry.title, f"{entry.number}. ")
    yield from (paragraph(line, "   ", "     ") for line in entry.evidence)
    yield from (f"     {printable(line)}"[:WIDTH].rstrip() for line in entry.diff)
    yield from _lines(entry.sections[0])
    if also := entry.also():
        yield paragraph(also, "  ", "    ")


def _lines(section: cards.Section) -> Iterator[str]:
    call = f"{section.call}  {section.remark}"
    if section.new_call:
        yield from (paragraph(call, "ref: "), paragraph(section.new_call, "new: "))
    else:
        yield paragraph(call, rest="    ")
    word = section.metric.word
    margin = 2 + max(len(word(card.kind)) for card in section.cards) + 2
    for card in section.cards:
        lead, indent = f"  {word(card.kind).upper()}".ljust(margin), " " * margin
        lead += f"{card.change}   " if card.change else ""
        whole = f"{lead}{one_line(card.condition)}   {card.support}".rstrip()
        if len(whole) <= WIDTH:
            yield whole
        else:
            yield paragraph(card.condition, lead)
            if card.support:
                yield paragraph(card.support, indent)
        yield from _details(card, indent)
    if section.rest:
        yield paragraph(section.rest, "  ", "    ")


def _account(account: Account) -> Iterator[str]:
    if failure := account.step.failure:
        yield printable(failure.reason)
    yield from filter(None, [paragraph(model.step_line(account), rest="  ")])
    for row in model.rows(account):
        yield paragraph(row.title + row.range, f"{row.amount:>10}  ")
        yield from _details(row, " " * 12)
    if differing := model.differing_calls(account):
        yield f"\nCalls that differ:\n{_paragraphs(differing, '  ', '    ')}"


def _details(told: cards.Card | model.AccountRow, indent: str) -> Iterator[str]:
    yield from (paragraph(line, indent, indent + "  ") for line in told.details)
    if told.reproducer and told.reproducer.command:  # On one line, so that it can be copied.
        yield f"{indent}reproduce: {printable(told.reproducer.command)}"
    elif told.reproducer:
        yield paragraph(cards.reproducer_line(told.reproducer), f"{indent}reproduce: ")


def _workload(account: Account) -> str:
    if not (line := model.workload_line(account)):
        return ""
    folder = shlex.quote(str(account.run.folder))
    return f"{paragraph(line)}. To keep them:\n  runner report {folder} --format cases"


def _noise(summary: Summary) -> Iterator[str]:
    if study := summary.noise:
        yield _table(noise.spread_table(study))
        yield _paragraphs(noise.sensitivity_lines(study, summary.threshold))
        if end := summary.run.end:
            yield f"This host:\n{_paragraphs(end.noise, '  ', '    ')}".rstrip()


def _table(table: rows.Grid) -> str:
    return text_table(table.headers, table.rows) if table.rows else ""


def _paragraphs(lines: Iterable[str], first: str = "", rest: str | None = None) -> str:
    return "\n".join(paragraph(line, first, rest) for line in lines)
