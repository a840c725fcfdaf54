"""Cases as JSON lines, which `--cases-from` reads back with the same ids."""

import json
from collections.abc import Iterable
from typing import Any

from analysis.errors import UserError
from analysis.reports.summary import Summary
from analysis.runs.cases import Case
from analysis.runs.codec import to_plain
from analysis.verdicts.results import Result


def render(summary: Summary) -> str:
    return _lines(summary, summary.results)


def render_finding(summary: Summary, number: int) -> str:
    """The cases of one finding. They are numbered from 1, in the order of the JSON report."""
    if not 1 <= number <= len(summary.findings):
        raise UserError(f"there is no finding {number}; this run has {len(summary.findings)}")
    return _lines(summary, summary.findings[number - 1].results)


def _lines(summary: Summary, results: Iterable[Result]) -> str:
    library = summary.manifest.ref.build.library
    return "".join(json.dumps({"library": library, **_keys(e.case)}) + "\n" for e in results)


def _keys(case: Case) -> dict[str, Any]:
    keys = {k: v for k, v in to_plain(case).items() if k not in ("origin", "outputs")}
    declared = {k: v for k, v in to_plain(case.outputs).items() if v not in (None, [])}
    return keys | ({"outputs": declared} if declared else {})
