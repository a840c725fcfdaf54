"""Records for PyTorch's benchmark database, one for each metric: a list of them, or one a line."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from runner.analysis.external.readers import dynamo
from runner.analysis.external.readers.entry import Better, Entry, Quantity, Status
from runner.analysis.text.numbers import finite

PRODUCER = "pytorch-records"
_SETTINGS = ("device", "arch", "use_compile", "quantization", "batch_size")


def is_document(document: Any) -> bool:
    first = document[0] if isinstance(document, list) else document
    return "name" in first["benchmark"] and "name" in first["model"] and "name" in first["metric"]


def read_document(document: Any) -> Iterator[Entry]:
    return map(_entry, document if isinstance(document, list) else [document])


def _entry(record: Any) -> Entry:
    benchmark, model, given = record["benchmark"], record["model"], record["metric"]
    name, extra = str(given["name"]), benchmark.get("extra_info") or {}
    settings = {key: benchmark.get(key) for key in ("mode", "dtype")}
    settings |= {"backend": model.get("backend")} | {key: extra.get(key) for key in _SETTINGS}
    settings = {key: str(value) for key, value in settings.items() if value is not None}
    model_name = str(model["name"])
    entry = partial(Entry, PRODUCER, model_name, 1, params={"metric": name}, configuration=settings)
    # A word, such as the outcome of an accuracy test, stands in `extra_info`.
    words = (given.get("extra_info") or {}).get("benchmark_values") or ()
    if word := next((word for word in words if isinstance(word, str)), None):
        status = dynamo.status_of(word)
        return entry(status, None if status is Status.OK else word, details={"result": word})
    known, values = dynamo.metric(name, 0, ""), finite(given.get("benchmark_values") or ())
    better = known.better or (Better.LOWER if name.split()[0] == "latency" else None)
    return entry(metrics={name: Quantity(str(given.get("unit") or known.unit), values, better)})
