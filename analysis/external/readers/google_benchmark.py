"""Google Benchmark's result files, as JSON and as CSV."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

from runner.analysis.errors import UserError
from runner.analysis.external.readers.entry import Better, Entry, Quantity, Status
from runner.analysis.external.readers.tables import CsvRow, CsvTable
from runner.analysis.text.numbers import finite
from runner.analysis.text.units import SECONDS

_AGGREGATE = re.compile(r"(.*)_(mean|median|stddev|cv|BigO|RMS)")
_RATES = {"bytes_per_second": "B/s", "items_per_second": "items/s"}
_FAMILY = ("family_index", "per_family_instance_index")
_BOOKKEEPING = {*_FAMILY, "repetitions", "repetition_index", "threads", "iterations", "line"}
NAME_COLUMN = "name"
TEXT_COLUMNS = {"name", "time_unit", "label", "error_occurred", "error_message"}


def is_document(document: Any) -> bool:
    return "context" in document and isinstance(document["benchmarks"], list)


def read_document(document: Any) -> Iterator[Entry]:
    context = document["context"]
    keys = {"machine": context.get("host_name"), "executable": context.get("executable")}
    settings = {name: str(value).rpartition("/")[2] for name, value in keys.items() if value}
    return _entries(document["benchmarks"], settings)


def is_header(names: set[str]) -> bool:
    return {"name", "iterations", "real_time", "cpu_time"} <= names


def read_table(table: CsvTable, _source: str) -> Iterator[Entry]:
    return _entries(list(map(_as_json, table.rows)), {})


def _as_json(row: CsvRow) -> dict[str, Any]:
    """`error_occurred` is false for a benchmark that was skipped, and blank for one that ran."""
    cells, outcome = row.cells, row.cells.get("error_occurred", "").lower()
    if (unit := cells.get("time_unit")) and unit not in SECONDS:
        raise UserError(f"line {row.line}: time_unit is {unit[:40]!r}, and not ns, us, ms or s")
    filled = filter(cells.get, cells)
    given = {key: cells[key] if key in TEXT_COLUMNS else row.number(key) for key in filled}
    skipping = {"skipped": outcome == "false", "skip_message": cells.get("error_message", "")}
    return given | skipping | {"error_occurred": outcome == "true", "line": row.line}


def _entries(rows: list[Any], settings: dict[str, Any]) -> Iterator[Entry]:
    names = {str(row["name"]) for row in rows}
    repetitions: dict[tuple[str, object], list[Any]] = defaultdict(list)
    aggregates: dict[tuple[str, object], dict[str, Any]] = defaultdict(dict)
    repeated = {name.removesuffix("_mean") for name in names if name.endswith("_mean")}
    for row in rows:
        name = str(row["name"])
        # Two benchmarks may have one name. Where rows have no numbers, only a label tells.
        family = tuple(map(row.get, _FAMILY))
        which = repr(family) if family[0] is not None or name in repeated else row.get("label")
        # Old versions, and CSVs, mark an aggregate by its name alone.
        suffixed = _AGGREGATE.fullmatch(name) if "run_type" not in row else None
        if row.get("aggregate_name"):
            aggregates[str(row.get("run_name", name)), which][row["aggregate_name"]] = row
        elif suffixed and (
            suffixed[2] in ("BigO", "RMS") or names & {suffixed[1], f"{suffixed[1]}_stddev"}
        ):
            aggregates[suffixed[1], repr(family)][suffixed[2]] = row
        else:
            repetitions[name, which].append(row)
    plain = {name for name, _ in repetitions}
    for key, found in aggregates.items():  # As --benchmark_report_aggregates_only leaves them.
        if key[0] not in plain and (row := found.get("median") or found.get("mean")):
            repetitions[key] = [row]
    seen = Counter[tuple[str, object]]()
    for (name, _), runs in repetitions.items():
        label = str(runs[0].get("label") or "") or None
        seen[name, label] += 1
        yield _entry(name, runs, settings | {"label": label, "occurrence": seen[name, label]})


def _entry(name: str, rows: list[Any], settings: dict[str, Any]) -> Entry:
    line = rows[0].get("line") if type(rows[0].get("line")) is int else 1
    entry = partial(Entry, "google-benchmark", name, line, configuration=settings)
    for row in rows:
        if row.get("error_occurred"):
            return entry(Status.FAILED, str(row.get("error_message", "error")))
        if row.get("skipped"):
            return entry(Status.UNKNOWN, f"skipped: {row.get('skip_message', '')}")
    unit, metrics = rows[0].get("time_unit", "ns"), {}
    for key in rows[0]:
        if key in ("real_time", "cpu_time"):
            values = [
                time * (SECONDS[row.get("time_unit", "ns")] / SECONDS[unit])
                for row in rows
                for time in finite([row.get(key)])
            ]
            # With manual timing, the CPU time is not what the benchmark is about.
            judged = key == "real_time" or not re.search("/(manual|real)_time", name)
            metrics[key] = Quantity(unit, values, Better.LOWER if judged else None, values)
        elif key not in _BOOKKEEPING and (values := finite(row.get(key) for row in rows)):
            better = Better.HIGHER if key in _RATES else None
            metrics[key] = Quantity(_RATES.get(key, "counter"), values, better, values)
    return entry(metrics=metrics)
