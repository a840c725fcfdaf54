"""The report for a terminal, 100 columns wide."""

import shlex
from collections.abc import Iterator, Sequence

from analysis.reports import FORMATS, cards, noise, output_checks, rows
from analysis.reports.summary import Summary
from analysis.text.tables import one_line, paragraph, text_table
from analysis.verdicts.decision import Verdict
from analysis.verdicts.results import Result

_MOST_ROWS = {Verdict.SLOWER: 8, Verdict.UNDECIDED: 3, Verdict.FASTER: 4}
_MOST_FAILURES = 8
_MOST_FINDINGS = 8


def render(summary: Summary) -> str:
    return "\n\n".join(filter(None, _sections(summary))) + "\n"


def _sections(summary: Summary) -> Iterator[str]:
    manifest = summary.manifest
    yield _findings(summary)
    yield "\n".join(
        [
            paragraph(rows.side_line(manifest.ref), "ref   "),
            paragraph(rows.side_line(manifest.new), "new   "),
            paragraph(rows.run_line(summary), "on    "),
            *(paragraph(each, "check ") for each in output_checks.lines(summary)),
            *(paragraph(each, "diff  ") for each in cards.build_differences(summary)),
            *(paragraph(each, "note  ") for each in summary.notes),
        ]
    )
    has_rows = False
    for device, results in summary.by_device.items():
        if summary.timed:
            yield paragraph(rows.counts_line(results), f"{device}: ")
            yield _table(rows.operator_table([e for e in summary.operators if e.device == device]))
        yield _failures(results)
        for title, table in rows.extremes(results, _MOST_ROWS):
            has_rows = True
            yield f"{title}:\n{_table(table)}"
    if has_rows and not manifest.terms.command:
        on_gpu = " device: the change in kernel time alone." if "cuda" in summary.by_device else ""
        yield paragraph(rows.LEGEND + on_gpu)
    yield from _noise(summary)
    folder = summary.run.folder
    file = folder / str(FORMATS["csv"])
    where = file if file.exists() else f"runner report {shlex.quote(str(folder))} --format csv"
    yield f"Every case:\n  {where}" if len(str(where)) > 85 else f"Every case: {where}"


def _findings(summary: Summary) -> str:
    shown, rest = cards.leading(summary, _MOST_FINDINGS)
    lines = []
    for card in shown:
        lines.append(
            paragraph(card.rule, f"{card.kind.upper():8}  {one_line(card.title)}   ", " " * 10)
        )
        lines += [paragraph(each, " " * 10, " " * 12) for each in card.details]
    return "\n".join([*lines, *filter(None, [rest]), paragraph(cards.closing_line(summary))])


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
