"""Reports of a run. A format is a module `as_NAME` with `render(summary) -> str`."""

import importlib
from typing import TYPE_CHECKING

from runner.analysis.errors import UserError

if TYPE_CHECKING:
    from runner.analysis.findings.summary import Summary

# Each format, with the file that every run leaves it in.
FORMATS = {
    "csv": "cases.csv",
    "text": "report.txt",
    "markdown": "report.md",
    "html": "report.html",
    "json": None,
    "junit": None,
    "pytorch": None,
    "cases": None,
}


def check_format(name: str) -> None:
    if name not in FORMATS:
        raise UserError(f"unknown format {name!r}; the formats are {', '.join(FORMATS)}")


def render(summary: "Summary", name: str) -> str:
    check_format(name)
    return str(importlib.import_module(f"{__name__}.as_{name}").render(summary))


def save_reports(summary: "Summary") -> None:
    from runner.analysis.text.files import write_file

    folder = summary.run.folder
    for reproducer in summary.run.reproducers.values():
        write_file(folder / reproducer.path, reproducer.script, make_folder=True)
    for name, file in FORMATS.items():
        if file:
            write_file(folder / file, render(summary, name))
