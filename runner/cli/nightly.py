import json
import os
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from runner.analysis.errors import UserError
from runner.analysis.text import parsers
from runner.cli.options import SLOTS, OutputOption, TextOrJsonOption, takes_settings
from runner.cli.terminal import Terminal, deliver, emit


@takes_settings("scheduler", "accept", *SLOTS)
def nightly(
    given: dict[str, Any],
    file: Annotated[
        Path | None, Argument(parser=parsers.path, metavar="CONFIG.toml", help="See --example.")
    ] = None,
    example: Annotated[bool, Option("--example", help="Print a commented configuration.")] = False,
    crontab: Annotated[bool, Option("--crontab", help="Print the line for a crontab.")] = False,
    format: TextOrJsonOption = "text",
    quiet: Annotated[bool, Option("--quiet", help="Print no progress.")] = False,
) -> None:
    """Refresh the new side, compare it with the reference, and say what is new, open and fixed.

    Exit status: 0 nothing new, 1 a new or worse regression, 2 wrong usage, 3 unknown.
    """
    from runner.analysis.history import bulletin
    from runner.nightly import config
    from runner.nightly.night import run_night

    if example:
        emit(config.EXAMPLE.read_text())
        return
    if not file:
        raise UserError("give a configuration; --example prints one")
    loaded = config.load(file)
    if crontab:
        emit(config.crontab_line(file, loaded) + "\n")
        return
    os.chdir(file.absolute().parent)
    with Terminal(quiet) as terminal:
        folder, night = run_night(loaded, given, terminal)
    as_json = json.dumps(bulletin.as_data(folder, night), indent=2) + "\n"
    emit(as_json if format == "json" else bulletin.as_text(folder, night))
    raise typer.Exit(night.status)


def history(
    folder: Annotated[Path, Argument(parser=parsers.path, metavar="DIR", help="A folder of runs.")],
    format: Annotated[Literal["text", "json", "html"], Option(help="Of the report.")] = "text",
    output: OutputOption = None,
) -> None:
    """Show each operator's trend over many nights, with its steps and its creep."""
    from runner.analysis.history.reports import render
    from runner.analysis.history.timeline import History
    from runner.analysis.text.tables import printable

    nights = History.read(folder)
    for reason in nights.passed_over:
        Terminal().warn(printable(reason))
    deliver(render(nights, format, output.parent if output else Path()), output)
