"""What the columns of the result files mean."""

import re

MODEL = ("suite", "model_task", "model_name")
BLANK = "-"
ALL = "All"
FILE = "RAWFILENAME"
CONFIGURATION = "configuration"

# Keys that a benchmark job sets, and what a blank one stands for.
REQUESTED = {
    "exporter": BLANK,
    "opt_patterns": BLANK,
    "rtopt": "1",
    "dynamic": "0",
    "strategy": BLANK,
    "dtype": "default",
    "device": BLANK,
}
# Keys that a run reports of itself, and so leaves blank when it crashes.
HARDWARE = ("architecture", "machine", "device_name", "processor", "processor_name")
FLAGS = ("flag_fake_tensor", "flag_no_grad", "flag_training")
_VERSIONED = "python onnx onnxruntime onnxscript tag torch transformers monai timm"
VERSIONS = tuple(f"version_{package}" for package in _VERSIONED.split())
REPORTED = ("model_attn_impl", *HARDWARE, *FLAGS, *VERSIONS)
KEYS = (*REQUESTED, *REPORTED)
DATES = ("DATE", "date", "date_start")

# The columns that figures are made of, in which a cell that is no number is worth a warning.
MEASURED = re.compile(
    r"speedup(_increase|_med)?|TIME_ITER|discrepancies_(dynamic_abs|abs|avg)|mema_gpu_\w+"
    r"|time_(latency(_eager)?|export_success|warmup_first_iteration)|onnx_weight_size_(torch|proto)"
    r"|memory_(gpu\d+_)?(begin|peak|end)"
)
TEXT = re.compile(
    "|".join([*MODEL, *KEYS, *DATES, FILE, r"version.*|ERR.*|.*_qu(_.*)?|STEP|CMD|OUTPUT|METRIC"])
)
_UPPER_CASE = {"DATE", "TIME_ITER", "ITER", "STEP", "CMD", "OUTPUT", "ERROR", "METRIC", FILE}
_LOWER_CASE = re.compile(r"(time|speedup|discrepancies|mema?|memory|onnx|version)(_.*)?|value")


def canonical(headers: list[str]) -> list[str]:
    """The usual spelling of each header. `date` is `DATE`, unless the file has both."""
    names = [_canonical(header) for header in headers]
    if names.count("DATE") > 1:
        kept = headers.index("DATE") if "DATE" in headers else names.index("DATE")
        names = ["date" if name == "DATE" and at != kept else name for at, name in enumerate(names)]
    return names


def _canonical(header: str) -> str:
    joined = re.sub(r"[\s-]+", "_", header.strip())
    lower = joined.lower()
    if joined.upper() in _UPPER_CASE:
        return joined.upper()
    if lower.startswith("err_"):
        return "ERR_FIRST" if lower == "err_first" else f"ERR_{lower[4:]}"
    is_known = lower in (*MODEL, *KEYS, *DATES, "timestamp") or _LOWER_CASE.fullmatch(lower)
    return lower if is_known else header.strip()
