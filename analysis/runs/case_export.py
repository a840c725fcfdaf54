"""A case as other programs read it: a line of a case file, or inputs for PyTorch's database."""

import json
import math
from typing import Any

from runner.analysis.runs.cases import Case, Mode
from runner.analysis.runs.codec import to_plain
from runner.analysis.runs.inputs import Input
from runner.analysis.runs.metrics import Metric

# More stored values than this are written compressed.
_MOST_LISTED = 100


def case_line(case: Case) -> dict[str, Any]:
    """A call stands in place of the code that was written from it."""
    plain = to_plain(case)
    keys = {
        "op": case.op,
        **({"call": plain["call"]} if case.call else {"stmt": case.stmt}),
        "inputs": list(map(_input_keys, case.inputs)),
        "args": case.args,
        "setup": case.own_setup,
        **{key: plain[key] for key in ("device", "threads", "seed")},
    }
    rare = {
        "outputs": {k: v for k, v in to_plain(case.outputs).items() if v not in (None, [])},
        "mode": case.mode is Mode.BACKWARD and plain["mode"],
        "metric": case.metric is not Metric.TIME and plain["metric"],
        "example": case.load.is_found and {"answer": plain["load"]["answer"]},
        "features": case.own_features,
        "makes": case.makes and {"dtype": case.makes.dtype, "shape": case.makes.shape},
    }
    keys |= {key: value for key, value in rare.items() if value}
    return keys | ({} if case.weight == 1 else {"weight": case.weight})


def database_inputs(case: Case) -> tuple[str, dict[str, Any]]:
    """The record's mode, and its inputs."""
    inputs = {
        x.name: {
            "dtype": x.dtype,
            "extra_info": {"shape": json.dumps(x.shape), "strides": json.dumps(x.strides)},
        }
        for x in case.inputs
    }
    return "training" if any(x.grad for x in case.inputs) else "inference", inputs


def _input_keys(x: Input) -> dict[str, Any]:
    keys = {k: v for k, v in to_plain(x).items() if v or k not in ("offset", "shares", "stored")}
    if x.stored and x.numel <= _MOST_LISTED and "complex" not in x.dtype:
        values = x.stored.array(x.numel).tolist()
        if all(map(math.isfinite, values)):
            keys["stored"] = values
    return keys
