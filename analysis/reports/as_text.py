"""The report for a terminal, 100 columns wide."""

import shlex
from collections.abc import Iterator, Sequence

from runner.analysis.findings.model.account import Account
from runner.analysis.findings.summary import Summary
from runner.analysis.reports import FORMATS, cards, model, noise, output_checks, rows, sweep
from runner.analysis.reports.headline import covered, headline
from runner.analysis.reports.notes import notes
from runner.analysis.text.tables import WIDTH, one_line, paragraph, printable, text_table
from runner.analysis.verdicts.decision import Verdict
from runner.analysis.verdicts.results import Result

_MOST_ROWS = {Verdict.SLOWER: 8, Verdict.UNDECIDED: 3, Verdict.FASTER: 4}
_MOST_FAILURES = 8
_MOST_FINDINGS, _MOST_SWEEP_ROWS = 8, 12


def render(summary: Summary) -> str:
    return "\n\n".join(filter(None, _sections(summary))) + "\n"


def _sections(summary: Summary) -> Iterator[str]:
    manifest, checks = summary.manifest, output_checks.lines(summary)
    opening = [headline(summary), *summary.gate.warnings, *covered(summary)]
    yield "\n".join(paragraph(line, rest="  ") for line in opening)
    is_sweep = bool(summary.run.coverage)
    if summary.account:
        yield "\n".join(_account(summary.account))
        shown, rest = cards.beside_account(summary), ""
    elif is_sweep:
        shown, brief, rest = sweep.leading(summary, _MOST_SWEEP_ROWS)
        rest = "\n".join(filter(None, [_table(brief) if brief.rows else "", rest]))
    else:
        shown, rest = cards.leading(summary, _MOST_FINDINGS)
    yield from ("\n".join(_lines(each)) for each in shown)
    yield rest
    yield "\n".join(
        [
            paragraph(rows.side_line(manifest, "ref"), "ref   "),
            paragraph(rows.side_line(manifest, "new"), "new   "),
            *(f"code  {one_line(each)}" for each in rows.import_lines(summary)),
            paragraph(rows.run_line(summary), "on    "),
            *(paragraph(each, "swept ") for each in sweep.coverage_lines(summary)),
            *(paragraph(each, "check ") for each in checks[: 1 if is_sweep else None]),
            *(paragraph(each, "diff  ") for each in rows.build_differences(summary)),
            *(paragraph(each, "note  ") for each in notes(summary)),
        ]
    )
    if summary.account:
        yield _workload(summary.account)
        return
    for name, results, operators in rows.parts(summary):
        if summary.timed:
            yield paragraph(rows.counts_line(results), f"{name}: ")
        if is_sweep:
            continue
        if summary.timed:
            yield _table(rows.operator_table(operators))
        yield _failures(results)
        for title, table in rows.extremes(results, _MOST_ROWS):
            yield f"{title}:\n{_table(table)}"
    yield from _noise(summary)
    folder = summary.run.folder
    file = folder / str(FORMATS["csv"])
    where = file if file.exists() else f"runner report {shlex.quote(str(folder))} --format csv"
    yield f"Every case:\n  {where}" if len(str(where)) > 85 else f"Every case: {where}"


def _lines(section: cards.Section) -> Iterator[str]:
    call = f"{section.call}  {section.remark}"
    if section.new_call:
        yield from (paragraph(call, "ref: "), paragraph(section.new_call, "new: "))
    else:
        yield paragraph(call, rest="    ")
    word = section.metric.word
    margin = 2 + max(len(word(each.kind)) for each in section.cards) + 2
    for card in section.cards:
        lead, indent = f"  {word(card.kind).upper()}".ljust(margin), " " * margin
        lead += f"{card.change}   " if card.change else ""
        whole = f"{lead}{one_line(card.inputs)}   {card.support}".rstrip()
        if len(whole) <= WIDTH:
            yield whole
        else:
            yield paragraph(card.inputs, lead)
            yield from [paragraph(card.support, indent)] * bool(card.support)
        yield from (paragraph(each, indent, indent + "  ") for each in card.details)
        if card.reproducer:
            yield paragraph(cards.reproducer_line(card.reproducer), f"{indent}reproduce: ")
    if section.rest:
        yield paragraph(section.rest, "  ", "    ")


def _account(account: Account) -> Iterator[str]:
    if failure := account.step.failure:
        yield printable(failure.reason)
    yield from filter(None, [paragraph(model.step_line(account), rest="  ")])
    margin = " " * 12
    for row in model.rows(account):
        interval = f" ({row.interval_text})" if row.interval else ""
        yield paragraph(row.title + interval, f"{row.amount:>10}  ")
        yield from (paragraph(each, margin, margin + "  ") for each in row.details)
        if row.reproducer:
            yield paragraph(cards.reproducer_line(row.reproducer), f"{margin}reproduce: ")
    if differing := model.differing_calls(account):
        yield "\nCalls that differ:"
        yield from (paragraph(each, "  ", "    ") for each in differing)


def _workload(account: Account) -> str:
    if not (line := model.workload_line(account)):
        return ""
    folder = shlex.quote(str(account.run.folder))
    return f"{paragraph(line)}. To keep them:\n  runner report {folder} --format cases"


def _table(table: rows.Table) -> str:
    return text_table(table.headers, table.rows)


def _failures(results: Sequence[Result]) -> str:
    lines = rows.failure_lines(results)
    if len(lines) > _MOST_FAILURES:
        lines[_MOST_FAILURES:] = [f"and {len(lines) - _MOST_FAILURES} other reasons"]
    return "\n".join(paragraph(each, rest="  ") for each in lines)


def _noise(summary: Summary) -> Iterator[str]:
    if study := summary.noise:
        yield _table(noise.spread_table(study)) if study.spreads else ""
        yield "\n".join(
            map(paragraph, [*noise.sensitivity_lines(summary, study), noise.DERIVATION])
        )
        if end := summary.run.end:
            yield "\n".join(["This host:", *(paragraph(each, "  ", "    ") for each in end.noise)])
