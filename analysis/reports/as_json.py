"""The report for programs. A key goes only with an upgrade step in CHANGELOG.md."""

import json
from typing import Any

from runner.analysis.findings.builds import differences
from runner.analysis.findings.finding import Finding
from runner.analysis.findings.first_calls import apart
from runner.analysis.findings.subject import name_of_new
from runner.analysis.findings.summary import Summary, tally
from runner.analysis.reports import cards, model, output_checks
from runner.analysis.reports.coverage import smallest_caught
from runner.analysis.reports.notes import notes
from runner.analysis.reports.rows import ratio_fields
from runner.analysis.runs.codec import to_plain
from runner.analysis.runs.metrics import Unit
from runner.analysis.runs.profiles import Diagnosis
from runner.analysis.verdicts.decision import Verdict
from runner.analysis.verdicts.results import Result

_MOST_FUNCTIONS = 10


def render(summary: Summary) -> str:
    manifest, end, coverage = summary.manifest, summary.run.end, summary.run.coverage
    counts, replays = tally(summary.results), summary.account.replays if summary.account else {}
    report = {
        "format": 1,
        "status": summary.gate.status().value,
        "gate": summary.gate.fields(),
        "complete": summary.run.complete,
        "out_of_time": bool(end and end.out_of_time),
        "seconds": end.seconds if end else None,
        "started": manifest.started,
        "threshold": summary.threshold,
        "cache": manifest.options.cache,
        "code_copied": summary.code_copied,
        "ref": to_plain(manifest.ref),
        "new": to_plain(manifest.new),
        "host": to_plain(manifest.host),
        "notes": [*summary.gate.mishaps, *notes(summary)],
        "counts": {verdict: counts[verdict] for verdict in Verdict.listed(counts)},
        "outputs": output_checks.fields(summary),
        "operators": [
            {
                "op": operator.op,
                "device": operator.device,
                "metric": operator.metric,
                "cases": len(operator.results),
                "verdict": operator.verdict,
                "bound": operator.bound,
                **ratio_fields(operator.pooled),
            }
            for operator in summary.operators
        ],
        "noise": summary.noise and {**to_plain(summary.noise), "host": end.noise if end else []},
        "coverage": coverage
        and {
            "operators": coverage.operators,
            "measured": coverage.operators - len(summary.left_out),
            "left_out": to_plain(summary.left_out),
            "smallest_caught": smallest_caught(summary),
        },
        "model": summary.account and model.fields(summary.account),
        "differences": differences(manifest.ref, manifest.new),
        "causes": _causes(summary),
        "findings": [_finding_fields(summary, finding) for finding in summary.findings],
        "suspects": [suspect.case.id for suspect in summary.suspects],
        "cases": list(map(_described, summary.results)),
        "hunted": list(map(_described, summary.hunted)),
        "replayed": list(map(_described, replays.values())),
    }
    text = json.dumps(report)
    if "NaN" in text or "Infinity" in text:  # JSON has no such numbers, so they become text.
        text = json.dumps(json.loads(text, parse_constant=str))
    return text + "\n"


def _causes(summary: Summary) -> list[dict[str, Any]]:
    places = {id(finding): place for place, finding in enumerate(summary.findings)}
    return [
        {
            "text": cause.text(name_of_new(summary.manifest)),
            "function": {"name": culprit.name, "file": culprit.file}
            if culprit and culprit.file
            else None,
            "line": culprit and (culprit.line or None),
            "caller": culprit and (culprit.caller or None),
            "calls": culprit.counts if culprit else [],
            "diff": culprit.diff if culprit else [],
            "layout": cause.is_layout,
            "ops": cause.ops,
            "findings": [places[id(finding)] for finding in cause.findings],
        }
        for cause in summary.causes
        for culprit in [cause.culprit]
    ]


def _finding_fields(summary: Summary, finding: Finding) -> dict[str, Any]:
    least, most = finding.extent or (None, None)
    reproducer, growth = summary.reproducer(finding), finding.growth
    diagnosis, culprit = summary.profiled(finding)[1], summary.culprit(finding)
    named = [f"time moved into {culprit}", *culprit.counts] if culprit and culprit.line else []
    return {
        "op": finding.op,
        "device": finding.device,
        "kind": finding.kind,
        "metric": finding.metric,
        "rule": finding.condition,
        "conditions": to_plain(finding.conditions),
        "validation": to_plain(finding.validation),
        **ratio_fields(finding.ratio),
        "least": least,
        "most": most,
        "cases": [result.case.id for result in finding.results],
        "exceptions": [result.case.id for result in finding.exceptions],
        "strays": [result.case.id for result in finding.strays],
        "reproducer": reproducer and reproducer.path,
        "reproduced": reproducer and reproducer.shows,
        "reproducer_seconds": reproducer and reproducer.amounts_in(Unit.SECONDS),
        "reproducer_bytes": reproducer and reproducer.amounts_in(Unit.BYTES),
        "simplest": finding.simplest.case.id,
        "reason": finding.reason,
        "accepted": finding.accepted,
        "cost": cards.cost_text(finding),
        "growth": growth and {"feature": growth.feature, "ref": growth.ref, "new": growth.new},
        "may_be_meant": finding.may_be_meant,
        "others": ratio_fields(finding.others),
        "layout": finding.is_layout,
        "causes": [*named, *summary.evidence(finding)],
        "functions": {
            side: _functions(diagnosis, side) if diagnosis else [] for side in ("ref", "new")
        },
    }


def _functions(diagnosis: Diagnosis, side: str) -> list[dict[str, Any]]:
    """The native ones, and then those of Python. Each has the share of its own lines."""
    profile, python = getattr(diagnosis, side), diagnosis.python
    native = [(code.name, code.library, code.share) for code in profile.functions]
    used = [(own, getattr(own, side)) for own in (python.functions if python else ())]
    used.sort(key=lambda pair: -pair[1].own_share)
    return [
        {"name": name, "library": library, "share": share}
        for name, library, share in native[:_MOST_FUNCTIONS]
    ] + [
        {"name": own.name, "library": own.file, "share": use.own_share, "calls": use.calls}
        for own, use in used[:_MOST_FUNCTIONS]
        if use.own_share
    ]


def _described(result: Result) -> dict[str, Any]:
    more = {"features": result.case.features, "accepted": result.is_accepted}
    more["layout"] = result.is_layout
    return case_fields(result) | metric_fields(result) | more


def metric_fields(result: Result) -> dict[str, Any]:
    metric = result.case.metric
    fields: dict[str, Any] = {"metric": metric, "ref_bytes": None, "new_bytes": None}
    if not metric.is_in_seconds:
        fields |= {f"ref_{metric.unit}": result.before, f"new_{metric.unit}": result.after}
    for part, sides in apart(result).items():
        fields[f"ref_{part}_seconds"], fields[f"new_{part}_seconds"] = sides
    return fields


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
