"""Small result files, and `runner aggregate` without the cost of a process."""

import csv
from dataclasses import dataclass
from pathlib import Path

import openpyxl
from typer.testing import CliRunner

from runner.analysis.errors import UserError
from runner.cli import app


def row(model, speedup=1.5, **columns):
    """A run that crashed if `speedup` is None."""
    own = {"suite": "S", "model_name": model, "exporter": "custom", "DATE": "2024-07-24"}
    if speedup:
        own |= {"speedup": speedup, "time_latency": 0.25 / speedup, "time_latency_eager": 0.25}
        own |= {"discrepancies_abs": 0.001, "time_export_success": 2.5, "version_torch": "2.5"}
    return own | columns


def write(path, rows, **dialect):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(k for r in rows for k in r)), **dialect)
        writer.writeheader()
        writer.writerows(rows)
    return path


def table(path, name):
    header, *rows = openpyxl.load_workbook(path)[name].values
    return [dict(zip(header, each, strict=True)) for each in rows]


@dataclass
class Aggregated:
    book: Path
    out: str
    err: str

    def sheet(self, name):
        return table(self.book, name)

    def figure(self, label, suite="All", sheet="SUMMARY"):
        """By configuration."""
        return {r["configuration"]: r[suite] for r in self.sheet(sheet) if r["METRIC"] == label}


def aggregate(folder, *arguments):
    """Raises the UserError that the command would print."""
    book = folder / "out.xlsx"
    done = CliRunner().invoke(app, ["aggregate", *map(str, (book, *arguments))])
    if isinstance(done.exception, UserError):
        raise done.exception
    assert done.exit_code == 0, (done.output, done.exc_info)
    return Aggregated(book, done.stdout, done.stderr)
