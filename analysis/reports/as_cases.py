"""Cases as JSON lines, which `--cases-from` reads back with the same ids."""

import json
from collections.abc import Iterable

from runner.analysis.errors import UserError
from runner.analysis.findings.model.workload import workload_cases
from runner.analysis.findings.summary import Summary
from runner.analysis.runs.case_export import case_line
from runner.analysis.runs.cases import Case
from runner.analysis.runs.loaders import Step


def render(summary: Summary) -> str:
    """Of a model's run, the calls of its step."""
    if summary.account:
        return _lines(summary, workload_cases(summary.run, summary.account.step.case))
    if any(isinstance(result.case.load, Step) for result in summary.results):
        raise UserError("a step's calls are captured only under --metric time")
    return _lines(summary, (result.case for result in summary.results))


def render_finding(summary: Summary, number: int) -> str:
    """The cases of one finding. They are numbered from 1, in the order of the JSON report."""
    if any(isinstance(result.case.load, Step) for result in summary.results):
        raise UserError("a model's run gives all the calls of its step; leave out --finding")
    if not 1 <= number <= len(summary.findings):
        raise UserError(f"there is no finding {number}; this run has {len(summary.findings)}")
    return _lines(summary, (result.case for result in summary.findings[number - 1].results))


def _lines(summary: Summary, cases: Iterable[Case]) -> str:
    if any(result.case.benchmark for result in summary.results):
        raise UserError(
            "a suite's benchmarks cannot be written as cases; `runner again` measures them"
        )
    library = summary.manifest.ref.build.library
    return "".join(json.dumps({"library": library, **case_line(case)}) + "\n" for case in cases)
