"""The report for programs. Keys are only ever added."""

import json
from typing import Any

from analysis.findings.builds import differences
from analysis.findings.finding import Finding
from analysis.reports import output_checks
from analysis.reports.summary import Summary, tally
from analysis.runs.codec import to_plain
from analysis.verdicts.decision import Verdict
from analysis.verdicts.results import Ratio, Result


def render(summary: Summary) -> str:
    manifest, end = summary.manifest, summary.run.end
    report = {
        "format": 1,
        "complete": summary.run.complete,
        "out_of_time": bool(end and end.out_of_time),
        "seconds": end.seconds if end else None,
        "started": manifest.started,
        "threshold": summary.threshold,
        "cache": manifest.terms.cache,
        "code_copied": summary.code_copied,
        "ref": to_plain(manifest.ref),
        "new": to_plain(manifest.new),
        "host": to_plain(manifest.host),
        "notes": summary.notes,
        "counts": {verdict: tally(summary.results)[verdict] for verdict in Verdict},
        "outputs": output_checks.fields(summary),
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
        "differences": differences(manifest.ref, manifest.new),
        "findings": [_finding_fields(summary, each) for each in summary.findings],
        "suspects": [each.case.id for each in summary.suspects],
        "cases": [case_fields(each) for each in summary.results],
        "hunted": [case_fields(each) for each in summary.hunted],
    }
    return json.dumps(report) + "\n"


def _finding_fields(summary: Summary, finding: Finding) -> dict[str, Any]:
    return {
        "op": finding.op,
        "device": finding.device,
        "kind": finding.kind,
        "rule": finding.condition,
        **ratio_fields(finding.ratio),
        "cases": [each.case.id for each in finding.results],
        "reproducer": summary.reproducer(finding),
        "simplest": finding.simplest.case.id,
        "reason": finding.reason,
        "cost": finding.cost,
        "agreement": to_plain(finding.agreement),
        "others": ratio_fields(finding.others),
        "causes": summary.causes(finding),
    }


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
        "pairs": result.pairs,
        "measurements": len(result.measurements),
        "side": failure and failure.side,
        "reason": failure and failure.reason,
        "mismatch": result.mismatch,
        **output_checks.case_fields(result),
        "params": case.params(),
    }
    if case.device == "cuda":
        fields["device_ratio"] = result.device_ratio
        for side in ("ref", "new"):
            for clock in ("host", "device"):
                fields[f"{side}_{clock}_seconds"] = result.gpu_seconds(side, clock)
    return fields
