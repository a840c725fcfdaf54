from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument

from runner.analysis.errors import Exit, UserError
from runner.analysis.reports import check_format
from runner.cli.options import (
    SLOTS,
    ExitZeroOption,
    FormatOption,
    OutputOption,
    ResumeOption,
    RunArgument,
    takes_settings,
)
from runner.cli.terminal import Terminal, deliver, fail
from runner.settings import DECLARED, Settings, resources_of

if TYPE_CHECKING:
    from runner.comparison.recording import Outcome


@takes_settings(*DECLARED)
def e2e(
    given: dict[str, Any],
    resume: ResumeOption = False,
    format: FormatOption = "text",
    output: OutputOption = None,
    exit_zero: ExitZeroOption = False,
) -> None:
    """Time fuzzed operator calls in two environments, and say what got slower.

    Exit status: 0 passed, 1 a regression, 2 wrong usage, 3 unknown, 130 interrupted.
    """
    check_delivery(format, output)
    finish(begun_or_resumed(given, resume), exit_zero, format, output)


@takes_settings("ref", "new", "out", "budget", *SLOTS)
def again(
    given: dict[str, Any],
    run: RunArgument,
    ids: Annotated[list[str], Argument(metavar="ID...", help="Case ids, or their beginnings.")],
    format: FormatOption = "text",
    output: OutputOption = None,
    exit_zero: ExitZeroOption = False,
) -> None:
    """Measure cases of a run again, as a new run. This runs the code that the run holds.

    The sides are the run's own, unless --ref or --new names another.
    """
    from runner.comparison.comparison import compare
    from runner.comparison.earlier_runs import settings_again

    check_delivery(format, output)
    settings = settings_again(run, ids, given.get("ref"), given.get("new"))
    with Terminal() as terminal:
        outcome = compare(settings, resources_of(given), terminal)
    finish(outcome, exit_zero, format, output)


def begun_or_resumed(given: dict[str, Any], resume: bool) -> "Outcome":
    from runner.cluster.hosts import hosts_for
    from runner.comparison import comparison

    resources = resources_of(given)
    tls = resources.tls_ca_file or resources.tls_cert or resources.tls_key
    if not resources.scheduler and (resources.hosts > 1 or tls):
        raise UserError("--hosts and the TLS options go with --scheduler")
    with Terminal() as terminal:
        if resume:
            return comparison.resume(given, resources, terminal, hosts_for)
        return comparison.compare(Settings.of(**given), resources, terminal, hosts_for)


def check_delivery(format: str, output: Path | None) -> None:
    """Before a run, which may take hours."""
    check_format(format)
    if output and (output.is_dir() or not output.absolute().parent.is_dir()):
        raise UserError(f"--output {output} is a folder, or lies in none that exists")


def finish(outcome: "Outcome", exit_zero: bool, format: str, output: Path | None) -> None:
    from runner.analysis.reports import render
    from runner.analysis.text.tables import printable

    deliver(render(outcome.summary, format), output)
    status = outcome.status(exit_zero)
    if isinstance(outcome.stopped_by, UserError):
        fail(str(outcome.stopped_by), status)
    if status is Exit.NOT_MEASURED:
        gate = outcome.summary.gate
        fail(f"the result is unknown: {printable((gate.mishaps or gate.doubts)[0])}", status)
    raise typer.Exit(status)
