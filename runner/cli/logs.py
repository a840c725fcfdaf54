from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from runner.analysis.errors import Exit, UserError
from runner.analysis.text import parsers
from runner.cli.e2e import finish
from runner.cli.options import SLOTS, ExitZeroOption, OutputOption, takes_settings
from runner.cli.terminal import Terminal, deliver, say
from runner.settings import Settings, resources_of

FromOption = Annotated[
    str | None, Option("--from", metavar="NAME", help="The files' format. [default: detected]")
]


def logs(
    files: Annotated[
        list[str], Argument(metavar="FILE...", help="Files, folders, globs, .gz files or -.")
    ],
    format: Annotated[
        str,
        Option(metavar="NAME", help="text, json, csv, markdown, dynamo-csv, tf-tables or fai-pep."),
    ] = "text",
    only: FromOption = None,
    output: OutputOption = None,
) -> None:
    """Read other harnesses' logs and result files. Exits with 2 if a file could not be read."""
    from runner.analysis.external import reports
    from runner.analysis.external.readers.files import read_all

    reports.check_format(format)
    reading = read_all(files, only)
    for complaint in reading.complaints:
        _complain(complaint)
    if reading.entries or not reading.errors:
        deliver(reports.render(reading.entries, format, Terminal().warn), output)
    raise typer.Exit(Exit.USAGE if reading.errors else Exit.OK)


@takes_settings(
    "ref", "new", "ref_vars", "new_vars", "require", "threshold", "accept", "budget", "out", *SLOTS
)
def compare(
    given: dict[str, Any],
    arguments: Annotated[
        list[str],
        Argument(
            metavar="REF NEW | -- COMMAND...", help="Two files, folders or globs; or a command."
        ),
    ],
    metric: Annotated[
        list[str] | None, Option(metavar="NAME", help="With files: compare only these.")
    ] = None,
    allow_missing: Annotated[
        bool, Option("--allow-missing", help="With files: a benchmark that is gone has not failed.")
    ] = False,
    format: Annotated[str, Option(metavar="NAME", help="text, json, csv or markdown.")] = "text",
    only: FromOption = None,
    output: OutputOption = None,
    collect: Annotated[
        list[Path] | None,
        Option(
            parser=parsers.path,
            metavar="FILE|GLOB",
            help="Result or trace files that the command writes.",
        ),
    ] = None,
    pairs: Annotated[
        int, Option(min=1, max=24, metavar="N", help="The most runs on each side.")
    ] = 24,
    timeout: Annotated[
        str, Option(metavar="1h", help="A command that takes longer has hung.")
    ] = "1h",
    device: Annotated[
        str | None,
        Option(metavar="cpu|cuda", help="cuda gives the command a GPU. [default: by --num-gpus]"),
    ] = None,
    threads: Annotated[
        int, Option(min=1, metavar="N", help="Cores and threads for the command.")
    ] = 1,
    exit_zero: ExitZeroOption = False,
) -> None:
    """Compare two sets of results, or run a benchmark command in two environments, in pairs."""
    if format not in ("text", "json", "csv", "markdown"):
        raise UserError(f"unknown format {format!r}; the formats are text, json, csv, markdown")
    settings = Settings.of(**given)
    if not (settings.sides.ref or settings.sides.new or settings.sides.differ_otherwise):
        from runner.analysis.external.compare import compare_files
        from runner.analysis.external.reports.changes import render

        if len(arguments) != 2:
            raise UserError("give REF and NEW (quote globs), or --ref ENV --new ENV -- COMMAND")
        method = settings.for_new_run().method
        compared = compare_files(
            arguments, only, _complain, method.threshold, metric or [], allow_missing
        ).accepting(method.accepted)
        deliver(render(compared, format), output)
        if (status := compared.status(exit_zero)) is Exit.NOT_MEASURED:
            _complain(f"error: the result is unknown: {compared.gate.reasons[0]}")
        raise typer.Exit(status)
    from runner.comparison import comparison

    device = device or ("cuda" if given.get("num_gpus") else "cpu")
    if metric or allow_missing:
        raise UserError(f"{'--metric' if metric else '--allow-missing'} goes with files")
    if device not in ("cpu", "cuda"):
        raise UserError("--device is cpu or cuda")
    settings = settings.updated(
        command=tuple(arguments),
        collect=tuple(map(str, collect or ())),
        result_format=only,
        most_pairs=pairs,
        devices=(device,),
        threads=(threads,),
        timeout=parsers.duration(timeout, "--timeout"),
    )
    with Terminal() as terminal:
        outcome = comparison.compare(settings, resources_of(given), terminal)
    finish(outcome, exit_zero, format, output)


def _complain(text: str) -> None:
    from runner.analysis.text.tables import printable

    say(printable(text))
