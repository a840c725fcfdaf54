"""What PyTorch's dynamo benchmarks mean by their names and words, in logs and CSVs alike."""

import re
import tomllib
from functools import cache
from pathlib import Path

from analysis.external.readers.entry import Better, Metric, Status

SCRIPT = re.compile(r"(torchbench|huggingface|timm_models)")
# The result of a performance run, for which the benchmarks print figures and no word.
MEASURED = "measured"
_PASSES = ("pass", "pass_due_to_skip")
_FAILURE = re.compile(r"(?i)fail|oom$|^timeout$|^error$|^eager_(two_runs_differ|variation)$")
# Unit and direction. The phases of compilation have none: they are short, and noisy.
_METRICS = {
    "speedup": ("x", Better.HIGHER),
    "abs_latency": ("ms", Better.LOWER),
    "eager_latency": ("ms", None),
    "compilation_latency": ("s", Better.LOWER),
    "entire_frame_compile": ("s", Better.LOWER),
    "compression_ratio": ("x", Better.HIGHER),
    "eager_peak_mem": ("GB", None),
    "dynamo_peak_mem": ("GB", Better.LOWER),
    "graph_breaks": ("count", Better.LOWER),
    "pct_ops": ("share", Better.HIGHER),
    "pct_time": ("share", None),
}


def status_of(word: str) -> Status:
    if word == MEASURED or word.lower() in _PASSES:
        return Status.OK
    return Status.FAILED if _FAILURE.search(word) else Status.UNKNOWN


def metric(name: str, value: float, unit: str = "count") -> Metric:
    unit, better = _METRICS.get(name, (unit, None))
    return Metric(unit, [value], better)


def suite_of(model: str, otherwise: str | None) -> str | None:
    return _suites().get(model, otherwise)


@cache
def _suites() -> dict[str, str]:
    listed = tomllib.loads(Path(__file__).with_name("dynamo_suites.toml").read_text())
    return {model: suite for suite, models in listed.items() for model in models.split()}
