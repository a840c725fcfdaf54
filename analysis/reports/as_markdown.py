"""The report for a pull request's comments."""

import html
from collections.abc import Iterator

from runner.analysis.findings.builds import differences
from runner.analysis.findings.model.account import Account
from runner.analysis.findings.summary import Summary
from runner.analysis.reports import cards, model, noise, output_checks, rows, sweep
from runner.analysis.reports.headline import covered, headline
from runner.analysis.reports.notes import notes
from runner.analysis.runs.records import Reproducer
from runner.analysis.text import units
from runner.analysis.text.tables import markdown_block, markdown_code, markdown_table, markdown_text
from runner.analysis.verdicts.decision import Verdict

GITHUB_LIMIT = 65_536
_MOST_FINDINGS, _MOST_SWEEP_ROWS = 20, 40
_MOST_ROWS = {Verdict.SLOWER: 40, Verdict.UNDECIDED: 10, Verdict.FASTER: 20}
_MOST_LINES = 60
_LONGEST_TEXT = 300
# Short reproducers of the first regressions stand open, and the others are folded.
_MOST_OPEN, _LONGEST_SCRIPT = 2, 5000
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
    manifest = summary.manifest
    if summary.run.coverage:
        shown, brief, rest = sweep.leading(summary, _MOST_SWEEP_ROWS)
    else:
        (shown, rest), brief = cards.leading(summary, _MOST_FINDINGS), rows.Table([], [])
    yield f"### {_text(headline(summary))}"
    yield from map(_text, [*summary.gate.warnings, *covered(summary)])
    if summary.account:
        yield from _account(summary.account)
    for section in cards.beside_account(summary) if summary.account else shown:
        yield from _findings(section)
    yield markdown_table(brief.headers, brief.rows) if brief.rows else ""
    yield rest
    about = [
        f"ref: {rows.side_line(manifest, 'ref')}",
        f"new: {rows.side_line(manifest, 'new')}",
        *rows.import_lines(summary),
        *rows.other_packages(manifest),
        rows.run_line(summary),
        *sweep.coverage_lines(summary),
        *(f"Outputs: {each}" for each in output_checks.lines(summary)),
    ]
    yield _list([*about, *(f"Note: {each}" for each in notes(summary))])
    for name, results, operators in () if summary.account else rows.parts(summary):
        if summary.timed:
            yield f"**{name}**: {rows.counts_line(results)}"
            yield (
                "" if summary.run.coverage else _folded("Operators", rows.operator_table(operators))
            )
        yield _list(rows.failure_lines(results))
        for title, table in rows.extremes(results, _MOST_ROWS):
            yield _folded(title, table)
    differing = [
        [name, *values] for name, values in differences(manifest.ref, manifest.new).items()
    ]
    yield _folded("How the builds differ", rows.Table(["", "ref", "new"], differing))
    if study := summary.noise:
        yield _list([*noise.sensitivity_lines(summary, study), noise.DERIVATION])
        yield _folded("Noise", noise.spread_table(study))


def _findings(section: cards.Section) -> Iterator[str]:
    calls = filter(None, (section.call, section.new_call))
    heading = " on ref, ".join(markdown_code(_clipped(each)) for each in calls)
    yield f"#### {heading}{' on new' * bool(section.new_call)} {_text(section.remark)}".strip()
    for card in section.cards:
        verdict = f"{section.metric.word(card.kind).upper()} {card.change}".strip()
        lines = list(filter(None, [card.support, *card.details]))
        yield f"**{verdict}**: {_text(card.inputs)}\n{_list(lines)}".strip()
        is_first = card.kind not in ("faster", cards.ACCEPTED) and (card.number or 0) <= _MOST_OPEN
        yield _reproducer(card.reproducer, is_first)
    yield _text(section.rest[:1].upper() + section.rest[1:])


def _account(account: Account) -> Iterator[str]:
    if failure := account.step.failure:
        yield markdown_block(failure.reason, "text")
    yield _text(model.step_line(account))
    for place, row in enumerate(model.rows(account)):
        interval = f" ({row.interval_text})" if row.interval else ""
        yield f"**{row.amount}**{interval}: {_text(row.title)}\n{_list(list(row.details))}".strip()
        yield _reproducer(row.reproducer, is_first=not place and row.seconds > 0)
    if differing := model.differing_calls(account):
        yield f"Calls that differ:\n{_list(differing)}"


def _reproducer(found: Reproducer | None, is_first: bool) -> str:
    if not found:
        return ""
    line = f"Reproduce: {cards.reproducer_line(found)}"
    if len(found.script) > _LONGEST_SCRIPT:
        return _text(line)
    is_open = found.short and is_first
    summary = f"<summary>{html.escape(line, quote=False)}</summary>"
    script = markdown_block(found.script, "python")
    return f"<details{' open' * is_open}>{summary}\n\n{script}\n\n</details>"


def _list(lines: list[str]) -> str:
    return "\n".join(f"- {_text(each)}" for each in lines[:_MOST_LINES])


def _folded(title: str, table: rows.Table) -> str:
    if not table.rows:
        return ""
    body = markdown_table(table.headers, (list(map(_clipped, row)) for row in table.rows))
    return f"<details><summary>{title}</summary>\n\n{body}\n\n</details>"
