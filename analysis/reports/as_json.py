"""The report for programs. Keys are only ever added."""

import json
from typing import Any

from analysis.plain import to_plain
from analysis.results import Ratio, Result
from analysis.summary import Summary, tally
from analysis.verdicts import Verdict


def render(summary: Summary) -> str:
    manifest, end = summary.manifest, summary.run.end
    report = {
        "format": 1,
        "complete": summary.run.complete,
        "out_of_time": bool(end and end.out_of_time),
        "seconds": end.seconds if end else None,
        "started": manifest.started,
        "threshold": summary.threshold,
        "ref": to_plain(manifest.ref),
        "new": to_plain(manifest.new),
        "host": to_plain(manifest.host),
        "notes": summary.notes,
        "counts": {verdict: tally(summary.results)[verdict] for verdict in Verdict},
        "operators": [
            {
                "op": each.op,
                "device": each.device,
                "cases": len(each.results),
                **ratio_fields(each.pooled),
            }
            for each in summary.operators
        ],
        "noise": {**to_plain(summary.noise), "host": end.noise if end else []}
        if summary.noise
        else None,
        "cases": [case_fields(each) for each in summary.results],
    }
    return json.dumps(report) + "\n"


def ratio_fields(ratio: Ratio | None) -> dict[str, float | None]:
    if ratio is None:
        return dict.fromkeys(("ratio", "low", "high"))
    return {"ratio": ratio.value, "low": ratio.low, "high": ratio.high}


def case_fields(result: Result) -> dict[str, Any]:
    case, failure = result.case, result.failure
    fields = {
        "id": case.id,
        "op": case.op,
        "stmt": case.stmt,
        "device": case.device,
        "verdict": result.verdict,
        **ratio_fields(result.ratio),
        "ref_seconds": result.ref_seconds,
        "new_seconds": result.new_seconds,
        "pairs": len(result.measurements),
        "side": failure and failure.side,
        "reason": failure and failure.reason,
        "params": case.params(),
    }
    if case.device == "cuda":
        fields["device_ratio"] = result.device_ratio
        for side in ("ref", "new"):
            for clock in ("host", "device"):
                fields[f"{side}_{clock}_seconds"] = result.gpu_seconds(side, clock)
    return fields
