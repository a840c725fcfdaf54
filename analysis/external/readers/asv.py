"""asv's result files, in both versions of the format."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

from analysis.external.readers.entry import Better, Entry, Metric, Status, finite

# A result file does not say what it measured, but asv takes that from the name too.
_KINDS = {
    "time": ("time", "s"),
    "timeraw": ("time", "s"),
    "mem": ("memory", "B"),
    "peakmem": ("memory", "B"),
}


def is_document(document: Any) -> bool:
    """Also for benchmarks.json and machine.json, which lie among the results and hold none."""
    if "commit_hash" in document:
        return isinstance(document["results"], dict)
    described = (each for each in document.values() if isinstance(each, dict))
    is_machine = {"machine", "version"} <= document.keys()
    return is_machine or any("param_names" in each for each in described)


def read_document(document: Any) -> Iterator[Entry]:
    for name, stored in document["results"].items() if "commit_hash" in document else ():
        if "result_columns" in document:
            row = dict(zip(document["result_columns"], stored, strict=False))
        else:
            row = stored if isinstance(stored, dict) else {"result": stored}
        params, results = row.get("params") or [], row.get("result")
        if not isinstance(results, list):
            yield _entry(name, results, row, document)
            continue
        if math.prod(map(len, params)) != len(results):
            raise ValueError(f"{name} has {len(results)} results, which do not fit its parameters")
        for values, result in zip(itertools.product(*params), results, strict=True):
            label = f"{name}({', '.join(map(str, values))})" if values else name
            yield _entry(label, result, row, document)


def _entry(name: str, result: Any, row: dict[str, Any], document: Any) -> Entry:
    details = {"commit": str(document["commit_hash"]), "version": row.get("version")}
    if result is None:
        return Entry("asv", name, 1, Status.FAILED, "failed", details=details)
    if not (values := finite([result])):
        return Entry("asv", name, 1, Status.UNKNOWN, "skipped", details=details)
    prefix = name.partition("(")[0].rpartition(".")[2].partition("_")[0]
    kind, unit = _KINDS.get(prefix, ("value", "unknown"))
    metric = Metric(unit, values, Better.LOWER if prefix in _KINDS else None)
    return Entry("asv", name, 1, metrics={kind: metric}, details=details)
