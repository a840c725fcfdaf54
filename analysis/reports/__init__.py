"""Reports of a run. A format is a module `as_NAME` with `render(summary) -> str`."""

import importlib
from typing import TYPE_CHECKING

from analysis.errors import UserError

if TYPE_CHECKING:
    from analysis.summary import Summary

# Each format, with the file that every run leaves it in.
FORMATS = {"csv": "cases.csv", "text": "report.txt", "json": None}


def render(summary: "Summary", name: str) -> str:
    if name not in FORMATS:
        raise UserError(f"unknown format {name!r}; the formats are {', '.join(FORMATS)}")
    return str(importlib.import_module(f"analysis.reports.as_{name}").render(summary))


def save_reports(summary: "Summary") -> None:
    from analysis.folder import write_file

    for name, file in FORMATS.items():
        if file:
            write_file(summary.run.folder / file, render(summary, name))
