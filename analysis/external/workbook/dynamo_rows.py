"""The results of PyTorch's dynamo benchmarks as rows of result files."""

import re
from collections import defaultdict
from collections.abc import Sequence

import polars as pl

from runner.analysis.external.readers.entry import Entry, Status
from runner.analysis.external.workbook.columns import BLANK, FILE
from runner.analysis.external.workbook.ledger import Ledger
from runner.analysis.external.workbook.sources import ResultFile

Cells = dict[str, str | float | None]


def dynamo_rows(files: Sequence[tuple[ResultFile, list[Entry]]], ledger: Ledger) -> pl.DataFrame:
    """One row per model and day, from its latest accuracy run and its latest performance run."""
    runs: dict[tuple[object, ...], dict[bool, tuple[ResultFile, Entry]]] = defaultdict(dict)
    batches: dict[object, object] = {}
    for source, entries in sorted(files, key=lambda file: file[0].modified):
        timed_file = any(entry.value("speedup") for entry in entries)
        for entry in entries:
            identity = tuple(_identity(source, entry).items())
            timed = timed_file and not re.match("pass|fail_accuracy", entry.details["result"])
            # An accuracy run has a batch size of its own, and goes with the first that is timed.
            batch = entry.params.get("batch_size") if timed else None
            is_further = batch and batches.setdefault(identity, batch) != batch
            tests = runs[identity, batch if is_further else None]
            ledger.rows += 1
            if timed in tests:
                ledger.dropped["repeated later that day"] += 1
            tests[timed] = source, entry
    rows = [
        _row(tests) | ({"strategy": f"batch size {batch}"} if batch else {})
        for (_, batch), tests in runs.items()
    ]
    return pl.DataFrame(rows, infer_schema_length=None)


def _identity(source: ResultFile, entry: Entry) -> Cells:
    given = entry.configuration | entry.params
    params = {name: str(value) for name, value in given.items() if value}
    backend = params.get("tag") or params.get("backend") or params.get("file")
    return {
        "suite": entry.details["suite"] or BLANK,
        "model_name": entry.name or f"unnamed at {source.name}:{entry.line}",
        "exporter": backend or "dynamo",
        "dtype": params.get("dtype"),
        "device": params.get("device"),
        "flag_training": str(params["mode"] == "train") if "mode" in params else None,
        "DATE": source.modified.date().isoformat(),
    }


def _row(runs: dict[bool, tuple[ResultFile, Entry]]) -> Cells:
    """The runs are by whether they were timed."""
    source, entry = runs[max(runs)]
    reasons = [run.reason for _, run in runs.values() if run.status is not Status.OK]
    speedup, latency = entry.value("speedup"), entry.value("abs_latency")
    eager = entry.value("eager_latency") or (latency and speedup and latency * speedup)
    compiling = entry.value("compilation_latency") or entry.value("entire_frame_compile")
    numbers = {
        "speedup": speedup,
        "time_latency": latency and latency / 1e3,
        "time_latency_eager": eager and eager / 1e3,
        "time_export_success": None if reasons else compiling,
        "harness_passed": not reasons,
        "harness_accurate": runs[False][1].status is Status.OK if False in runs else None,
        **{f"torch_{name}": entry.value(name) for name in entry.metrics if name != "speedup"},
    }
    return {
        **_identity(source, entry),
        **{name: float(value) for name, value in numbers.items() if value is not None},
        "ERR_harness": reasons[0] if reasons else None,
        FILE: str(source),
    }
