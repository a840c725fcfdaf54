"""The absolute and relative tables of tf_cnn_benchmarks results."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from tabulate import tabulate

from runner.analysis.external.readers.entry import Entry, Status
from runner.analysis.text.tables import csv_table, one_line
from runner.analysis.text.units import plural

_LEGEND = """\
Columns are the global batch size, then flags:
X  XLA
R  ROCm fusion
C  no MIOpen tuning data for this GPU
F  16-bit floats
Absolute tables give images/sec, as the mean of any repeats. Relative tables give the percent gain
over the run of the same batch size with no flag.
na: not run, or no such run to compare with. failed: it ran and failed. done: it prints no total.
"""
_CORNER = "model batchsize="
# A table's runs, by model, batch size and flags.
Cells = dict[tuple[str, int, str], list[Entry]]


def render(entries: Sequence[Entry], aligned: bool = False) -> str:
    """Separated by tabs and by commas, as spreadsheets expect, unless `aligned` for reading."""
    tables: dict[str, Cells] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        batch, flags = int(entry.params["batch_size"] or 0), str(entry.params["flags"])
        tables[_title(entry)][entry.name or "unknown", batch, flags].append(entry)
    halves, kinds = [], (("images/sec", _absolute, "\t"), ("percent gain", _relative, ","))
    for heading, cell, separator in kinds:
        parts = []
        for title, cells in sorted(tables.items()):
            header, *rows = _rows(cells, cell)
            if aligned:
                body = tabulate(rows, header, "plain", disable_numparse=True, stralign="right")
                body += "\n"
            else:
                body = csv_table(header, rows, delimiter=separator)
            parts.append(f"{title}: {heading}\n{body}")
        halves.append("\n".join(parts))
    return f"{_LEGEND}\n" + ("\n" * (1 if aligned else 5)).join(halves)


def _title(entry: Entry) -> str:
    params = entry.params
    kind = " (synthetic)" if params["synthetic"] else ""
    dataset = f"{params['dataset'] or 'unknown dataset'}{kind}"
    settings = (f"{name}={params[name]}" for name in entry.configuration if params.get(name))
    devices = params["devices"] and plural(int(params["devices"]), "device")
    device = str(params["device"] or "unknown").upper()
    parts = (f"{device} {dataset}", params["mode"], devices, *settings)
    return one_line(" / ".join(map(str, filter(None, parts)))).replace(",", " ")


def _rows(cells: Cells, cell: Callable[[Cells, str, int, str], str]) -> Iterator[list[str]]:
    columns = sorted({(batch, flags) for _, batch, flags in cells})
    yield [_CORNER, *(f"{batch:03}{flags}" for batch, flags in columns)]
    for model in sorted({model for model, _, _ in cells}):
        yield [one_line(model), *(cell(cells, model, *column) for column in columns)]


def _mean(runs: Sequence[Entry]) -> float | None:
    totals = [total for run in runs if (total := run.value("images/sec")) is not None]
    return statistics.fmean(totals) if totals else None


def _absent(runs: Sequence[Entry]) -> str:
    finished = any(run.status is Status.OK for run in runs)
    return "done" if finished else "failed" if runs else "na"


def _absolute(cells: Cells, model: str, batch: int, flags: str) -> str:
    runs = cells.get((model, batch, flags), [])
    if (mean := _mean(runs)) is None:
        return _absent(runs)
    return f"{mean:.{2 if mean < 1 else 1 if mean < 100 else 0}f}"


def _relative(cells: Cells, model: str, batch: int, flags: str) -> str:
    runs = cells.get((model, batch, flags), [])
    mean, base = _mean(runs), _mean(cells.get((model, batch, ""), []))
    if mean is None:
        return _absent(runs)
    return f"{100 * (mean / base - 1):.2f}" if base else "na"
