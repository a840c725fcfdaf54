from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from analysis.reports import FORMATS
from runner.cli.terminal import emit


def report(
    run: Annotated[Path, Argument(metavar="RUN", help="A run folder.")],
    format: Annotated[str, Option(metavar="NAME", help=f"One of {', '.join(FORMATS)}.")] = "text",
    output: Annotated[Path | None, Option(metavar="FILE", help="[default: stdout]")] = None,
) -> None:
    """Rebuild a report from a run folder. Exits with 0 whatever the report says."""
    from analysis.folder import read_run, write_file
    from analysis.reports import render
    from analysis.summary import Summary

    text = render(Summary(read_run(run)), format)
    if output:
        write_file(output, text)
    else:
        emit(text)
