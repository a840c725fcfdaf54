"""One page that works offline. Its template, style and script are in `page/`."""

from typing import Any

from analysis.findings.builds import facts
from analysis.findings.features import features
from analysis.findings.finding import Finding
from analysis.reports import cards, headline, noise, output_checks, rows
from analysis.reports.pages import render_page
from analysis.reports.summary import Summary
from analysis.text import units
from analysis.text.tables import printable
from analysis.verdicts.results import Result

_COLOURINGS = ("dtype", "values", "contiguous", "layout", "threads")


def render(summary: Summary) -> str:
    manifest = summary.manifest
    ref, new = facts(manifest.ref), facts(manifest.new)
    builds = [(name, ref.get(name, ""), new.get(name, "")) for name in ref | new]
    numbers = {r.case.id: n for n, each in enumerate(summary.findings, 1) for r in each.results}
    return render_page(
        "report.html",
        summary=summary,
        rows=rows,
        noise=noise,
        sections=cards.sections(summary),
        title=headline.title(summary),
        closing=" ".join([headline.headline(summary), *headline.covered(summary)]),
        checks=output_checks.lines(summary),
        builds=sorted(
            (each for each in builds if any(each[1:])), key=lambda each: each[1] == each[2]
        ),
        data={
            "threshold": summary.threshold,
            "untimed": not summary.timed,
            "findings": list(map(_finding, summary.findings)),
            "cases": [
                _case(each, numbers.get(each.case.id)) for each in rows.by_change(summary.results)
            ],
        },
    )


def _finding(finding: Finding) -> dict[str, Any]:
    """The chart for a finding is coloured by what its rule names."""
    named = {each.feature for each in finding.conditions or ()}
    colour = next((each for each in ("values", *_COLOURINGS) if each in named), "verdict")
    return {"operator": f"{finding.op} on {finding.device}", "colour": colour}


def _remarks(result: Result) -> str:
    check = result.outputs
    return "; ".join(filter(None, (check.unchecked, *check.notes))) if check else ""


def _case(result: Result, finding: int | None) -> dict[str, Any]:
    case, ratio, described = result.case, result.ratio, features(result.case)
    change, interval = rows.ratio_cells(ratio)
    return {
        "id": case.id,
        "operator": f"{case.op} on {case.device}",
        "verdict": result.verdict.value,
        "finding": finding,
        "ratio": [round(each, 5) for each in (ratio.value, ratio.low, ratio.high)]
        if ratio
        else None,
        "change": change,
        "interval": interval,
        "seconds": result.ref_seconds,
        "time": units.seconds(result.ref_seconds) if result.ref_seconds else "",
        "numel": case.x.numel,
        "inputs": printable(case.summary),
        "stmt": printable(case.stmt),
        "reason": printable(
            result.failure.reason if result.failure else result.mismatch or _remarks(result)
        ),
        **{name: str(described.get(name)).lower() for name in _COLOURINGS},
    }
