"""What the reports for people say, in parts that each format lays out in its own way."""

from runner.analysis.findings.summary import Summary
from runner.analysis.reports import cards, coverage, output_checks, sides, sweep
from runner.analysis.reports.notes import notes
from runner.analysis.reports.rows import Grid


def leading(summary: Summary, most: int, most_rows: int) -> tuple[list[cards.Section], Grid, str]:
    """The findings that are told in full, those that get a row, and a line on the rest."""
    if summary.run.coverage:
        return sweep.leading(summary, most_rows)
    shown, rest = (cards.sections(summary), "") if summary.account else cards.leading(summary, most)
    return shown, Grid([], []), rest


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
