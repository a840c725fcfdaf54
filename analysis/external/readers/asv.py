"""asv's result files, in both versions of the format."""

import itertools
import math
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from runner.analysis.external.readers.entry import Better, Entry, Quantity, Status
from runner.analysis.text.numbers import finite

# A result file does not say what it measured, but asv takes that from the name too.
_PREFIX = re.compile(r"(timeraw|time|mem|peakmem)_|(Timeraw|Time|Mem|PeakMem)[A-Z_]")
# A machine's name stands for these, which change with an update of its system.
_OF_MACHINE = {"arch", "cpu", "num_cpu", "os", "ram"}


def is_document(document: Any) -> bool:
    """Also for benchmarks.json and machine.json, which lie among the results and hold none."""
    if "commit_hash" in document:
        return isinstance(document["results"], dict)
    benchmarks = (value for value in document.values() if isinstance(value, dict))
    is_machine = {"machine", "version"} <= document.keys()
    return is_machine or any("param_names" in benchmark for benchmark in benchmarks)


def read_document(document: Any) -> Iterator[Entry]:
    if "commit_hash" not in document:
        return
    for name, stored in document["results"].items():
        if "result_columns" in document:
            row = dict(zip(document["result_columns"], stored, strict=False))
        else:
            row = stored if isinstance(stored, dict) else {"result": stored}
        params, results = row.get("params") or [], row.get("result")
        combinations = math.prod(map(len, params))
        if params and results is None and combinations < 10**5:
            results = [None] * combinations  # asv writes one for them all.
        if not isinstance(results, list):
            yield _entry(name, results, row, document)
            continue
        if combinations != len(results):
            raise ValueError(f"{name} has {len(results)} results, which do not fit its parameters")
        for values, result in zip(itertools.product(*params), results, strict=True):
            label = f"{name}({', '.join(map(str, values))})" if values else name
            yield _entry(label, result, row, document)


def _entry(name: str, result: Any, row: dict[str, Any], document: Any) -> Entry:
    details = {"commit": str(document["commit_hash"]), "version": row.get("version")}
    entry = partial(Entry, "asv", name, 1, details=details, configuration=_configuration(document))
    if result is None:
        return entry(Status.FAILED, "failed")
    if not (values := finite([result])):
        return entry(Status.UNKNOWN, "skipped")
    if not (prefix := _PREFIX.match(name.partition("(")[0].rpartition(".")[2])):
        return entry(metrics={"value": Quantity("unknown", values)})
    kind, unit = ("time", "s") if prefix[0].lower().startswith("time") else ("memory", "B")
    return entry(metrics={kind: Quantity(unit, values, Better.LOWER)})


def _configuration(document: Any) -> dict[str, Any]:
    """The name of an environment only repeats the rest, apart from its tool, such as conda."""
    given = {"python": document.get("python"), "commit": str(document["commit_hash"])[:8]}
    given["environment"] = str(document.get("env_name") or "").partition("-py")[0]
    for key in ("requirements", "env_vars", "params"):
        given |= document.get(key) or {}
    return {name: str(value) for name, value in given.items() if value and name not in _OF_MACHINE}
