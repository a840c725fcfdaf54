from pathlib import Path
from typing import Annotated

from typer import Option

from runner.analysis.errors import UserError
from runner.analysis.text import parsers
from runner.cli.terminal import Terminal, emit


def ops(
    suite: Annotated[
        Path | None,
        Option(parser=parsers.path, metavar="FILE.py", help="List this file's instead."),
    ] = None,
    all: Annotated[bool, Option("--all", help="List the catalogue of --env instead.")] = False,
    env: Annotated[
        str | None, Option("--env", metavar="ENV", help="As --ref of `runner e2e`.")
    ] = None,
    library: Annotated[
        str | None, Option(metavar="NAME", help="The package, if --env does not name it.")
    ] = None,
    format: Annotated[str, Option(metavar="text|json")] = "text",
) -> None:
    """List the built-in operators or a library's catalogue, each with one drawn statement."""
    from runner.sources import listing
    from runner.sources.fuzzed import suites

    if format not in listing.FORMATS:
        raise UserError(f"--format is {' or '.join(listing.FORMATS)}, not {format!r}")
    if all != bool(env) or (all and suite) or (library and not all):
        raise UserError("a catalogue is listed with --all --env ENV, and no --suite")
    if env:
        from runner.sources.sweep import sweep_of

        found = sweep_of(env, library, Terminal())
        emit(listing.FORMATS[format](found.operators, found.left_out))
    else:
        operators = suites.from_file(suite) if suite else suites.built_in()
        emit(listing.FORMATS[format](operators, ()))
