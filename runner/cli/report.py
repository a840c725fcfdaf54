from typing import Annotated

from typer import Option

from runner.analysis.errors import UserError
from runner.cli.options import FormatOption, OutputOption, RunArgument
from runner.cli.terminal import deliver, say


def report(
    run: RunArgument,
    format: FormatOption = "text",
    output: OutputOption = None,
    finding: Annotated[
        int | None, Option(metavar="N", help="With --format cases: only this one's.")
    ] = None,
) -> None:
    """Rebuild a report from a run folder. Exits with 0 whatever the report says."""
    from runner.analysis.findings.summary import Summary
    from runner.analysis.reports import render
    from runner.analysis.reports.as_cases import render_finding
    from runner.analysis.runs.run_folder import read_run
    from runner.analysis.text.tables import printable

    if finding is not None and format != "cases":
        raise UserError("--finding goes with --format cases")
    summary = Summary(read_run(run))
    text = render(summary, format) if finding is None else render_finding(summary, finding)
    deliver(text, output)
    for mishap in summary.gate.mishaps:  # A list of records or of cases has no place for them.
        say(f"warning: {printable(mishap)}")
