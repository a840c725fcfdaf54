"""What PyTorch's dynamo benchmarks mean by their names and words, in logs and CSVs alike."""

import re
import tomllib
from functools import cache
from pathlib import Path, PurePath

from runner.analysis.external.readers.entry import Better, Quantity, Status
from runner.analysis.runs.cases import Argument

SCRIPT = re.compile(r"(torchbench|huggingface|timm_models)")
# The result of a performance run, for which the benchmarks print figures and no word.
MEASURED = "measured"
DTYPE = re.compile(r"b?float\d+|amp")
MODES = {"train": "train", "training": "train", "eval": "eval", "inference": "eval"}
TESTS = ("accuracy", "performance")
_NO_BACKEND = re.compile(
    rf"{DTYPE.pattern}|{'|'.join([*MODES, *TESTS])}|torchbench|huggingface|hf|timm|models|tb"
    r"|cuda|cpu|xpu|perf|speedup|output|results?|csv|log|txt|gz"
    r"|(shard|run|rep|repeat|trial|attempt)?\d*"
)
_VARIANTS = {"dynamic-shapes", "disable-cudagraphs", "freezing", "export", "export-aot-inductor"}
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


def is_pass(word: object) -> bool:
    return str(word).lower() in _PASSES


def settings_in_name(source: str) -> dict[str, Argument]:
    """A name such as inductor_huggingface_amp_inference_cuda_accuracy.csv holds what rows do not.

    `file` is the rest of it, which usually names the backend.
    """
    words = re.split(r"[\W_]+", PurePath(source).name.lower())
    return {
        "dtype": next(filter(DTYPE.fullmatch, words), None),
        "mode": next(filter(None, map(MODES.get, words)), None),
        "test": next((word for word in words if word in TESTS), None),
        "file": "_".join(word for word in words if not _NO_BACKEND.fullmatch(word)) or None,
    }


def settings_in_command(command: str) -> dict[str, Argument]:
    options = dict(re.findall(r"--([\w-]+)(?:[= ](?!-)(\S+))?", command[:10_000]))
    backend = options.get("backend") or ("inductor" if "inductor" in options else None)
    found = {
        "dtype": next(filter(DTYPE.fullmatch, options), None),
        "test": next((option for option in options if option in TESTS), None),
        "backend": backend and "_".join([backend, *sorted(_VARIANTS & options.keys())]),
    }
    return {name: value for name, value in found.items() if value}


def status_of(word: str) -> Status:
    if word == MEASURED or is_pass(word):
        return Status.OK
    return Status.FAILED if _FAILURE.search(word) else Status.UNKNOWN


def metric(name: str, value: float, unit: str = "count") -> Quantity:
    unit, better = _METRICS.get(name, (unit, None))
    return Quantity(unit, [value], better)


def suite_of(model: str, otherwise: str | None) -> str | None:
    return _suites().get(model, otherwise)


@cache
def _suites() -> dict[str, str]:
    listed = tomllib.loads(Path(__file__).with_name("dynamo_suites.toml").read_text())
    return {model: suite for suite, models in listed.items() for model in models.split()}
