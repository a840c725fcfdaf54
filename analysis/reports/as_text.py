"""The report for a terminal, 100 columns wide."""

import shlex
from collections.abc import Iterator, Sequence

from analysis.reports import FORMATS, noise, rows
from analysis.results import Result
from analysis.summary import Summary
from analysis.tables import paragraph, text_table
from analysis.verdicts import Verdict

_MOST_ROWS = {Verdict.SLOWER: 12, Verdict.UNDECIDED: 4, Verdict.FASTER: 6}
_MOST_FAILURES = 8


def render(summary: Summary) -> str:
    return "\n\n".join(filter(None, _sections(summary))) + "\n"


def _sections(summary: Summary) -> Iterator[str]:
    manifest = summary.manifest
    yield "\n".join(
        [
            paragraph(rows.side_line(manifest.ref), "ref   "),
            paragraph(rows.side_line(manifest.new), "new   "),
            paragraph(rows.run_line(summary), "on    "),
            *(paragraph(each, "note  ") for each in summary.notes),
        ]
    )
    has_rows = False
    for device, results in summary.by_device.items():
        yield paragraph(rows.counts_line(results), f"{device}: ")
        yield _table(
            rows.operator_table([each for each in summary.operators if each.device == device])
        )
        yield _failures(results)
        for section in _changes(results):
            has_rows = True
            yield section
    if has_rows:
        on_gpu = " device: the change in kernel time alone." if "cuda" in summary.by_device else ""
        yield paragraph(rows.LEGEND + on_gpu)
    yield from _noise(summary)
    folder = summary.run.folder
    table = folder / str(FORMATS["csv"])
    where = table if table.exists() else f"runner report {shlex.quote(str(folder))} --format csv"
    yield f"Every case:\n  {where}" if len(str(where)) > 85 else f"Every case: {where}"


def _table(table: rows.Table) -> str:
    return text_table(table.headers, table.rows)


def _failures(results: Sequence[Result]) -> str:
    lines = rows.failure_lines(results)
    if len(lines) > _MOST_FAILURES:
        lines[_MOST_FAILURES:] = [f"and {len(lines) - _MOST_FAILURES} other reasons"]
    return "\n".join(paragraph(each, rest="  ") for each in lines)


def _changes(results: Sequence[Result]) -> Iterator[str]:
    """The extremes of each verdict. If nothing changed, those of `same` stand in."""
    ordered = [each for each in rows.by_change(results) if each.ratio]
    several_operators = len({each.case.op for each in results}) > 1
    unchanged = all(each.verdict is Verdict.SAME for each in ordered)
    for verdict, most in ({Verdict.SAME: 4} if unchanged else _MOST_ROWS).items():
        own = [each for each in ordered if each.verdict is verdict]
        largest = sorted(
            own, key=lambda r: -max(r.ratio.value, 1 / r.ratio.value) if r.ratio else 0
        )
        if shown := rows.by_change(largest[:most]):
            title = (
                f"the {len(shown)} largest changes of {len(own)}"
                if len(own) > most
                else "every case"
            )
            table = _table(rows.case_table(shown, several_operators))
            yield f"{verdict.capitalize()}, {title}:\n{table}"


def _noise(summary: Summary) -> Iterator[str]:
    if study := summary.noise:
        yield _table(noise.spread_table(study)) if study.spreads else ""
        yield "\n".join(
            map(paragraph, [*noise.sensitivity_lines(summary, study), noise.DERIVATION])
        )
        if end := summary.run.end:
            yield "\n".join(["This host:", *(paragraph(each, "  ", "    ") for each in end.noise)])
