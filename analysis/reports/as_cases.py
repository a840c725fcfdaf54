"""Cases as JSON lines, which `--cases-from` reads back with the same ids."""

import json
import math
from collections.abc import Iterable
from typing import Any

from runner.analysis.errors import UserError
from runner.analysis.findings.model.workload import workload_cases
from runner.analysis.findings.summary import Summary
from runner.analysis.runs.cases import Case, Mode
from runner.analysis.runs.codec import to_plain
from runner.analysis.runs.inputs import Input
from runner.analysis.runs.loaders import Step
from runner.analysis.runs.metrics import Metric

# More stored values than this are written compressed.
_MOST_LISTED = 100


def render(summary: Summary) -> str:
    """Of a model's run, the calls of its step."""
    if summary.account:
        return _lines(summary, workload_cases(summary.run, summary.account.step.case))
    if any(isinstance(result.case.load, Step) for result in summary.results):
        raise UserError("a step's calls are captured only under --metric time")
    return _lines(summary, (each.case for each in summary.results))


def render_finding(summary: Summary, number: int) -> str:
    """The cases of one finding. They are numbered from 1, in the order of the JSON report."""
    if any(isinstance(result.case.load, Step) for result in summary.results):
        raise UserError("a model's run gives all the calls of its step; leave out --finding")
    if not 1 <= number <= len(summary.findings):
        raise UserError(f"there is no finding {number}; this run has {len(summary.findings)}")
    return _lines(summary, (each.case for each in summary.findings[number - 1].results))


def _lines(summary: Summary, cases: Iterable[Case]) -> str:
    library = summary.manifest.ref.build.library
    return "".join(json.dumps({"library": library, **_keys(each)}) + "\n" for each in cases)


def _keys(case: Case) -> dict[str, Any]:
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
        "makes": case.makes and {"dtype": case.makes.dtype, "shape": case.makes.shape},
    }
    keys |= {key: value for key, value in rare.items() if value}
    return keys | ({} if case.weight == 1 else {"weight": case.weight})


def _input_keys(x: Input) -> dict[str, Any]:
    keys = {k: v for k, v in to_plain(x).items() if v or k not in ("offset", "shares", "stored")}
    if x.stored and x.numel <= _MOST_LISTED and "complex" not in x.dtype:
        values = x.stored.array(x.numel).tolist()
        if all(map(math.isfinite, values)):
            keys["stored"] = values
    return keys
