"""What backs a finding up: a reproducer, and the choice of a case to profile on both sides."""

import re

from analysis.findings.finding import Kind
from analysis.reports.summary import Summary
from analysis.runs.cases import Case
from analysis.runs.records import Reproducer
from analysis.runs.run_folder import RunWriter
from runner.explain.reproducer import reproducer

_MOST_DIAGNOSES = 8


def write_reproducers(writer: RunWriter, summary: Summary) -> None:
    stored = writer.run.reproducers
    for finding in summary.findings:
        result = finding.simplest
        if result.case.id not in stored:
            stem = re.sub(r"\W+", "_", finding.op)[:40]
            number = 1 + sum(each.name.startswith(f"{stem}-") for each in stored.values())
            about = (
                f"{finding.kind}: {finding.op}, {finding.condition}. This is case {result.case.id}."
            )
            restore = any(each.restored for each in result.measurements)
            script = reproducer(
                result.case,
                summary.manifest,
                about,
                restore,
                finding.kind is Kind.MISMATCH,
                result.outputs.values if result.outputs else None,
            )
            writer.append(Reproducer(result.case.id, f"{stem}-{number}.py", script))


def undiagnosed(summary: Summary) -> list[Case]:
    wanted = [
        each.simplest.case
        for each in summary.findings
        if each.kind is not Kind.FAILED and summary.timed
    ]
    return [each for each in wanted[:_MOST_DIAGNOSES] if each.id not in summary.run.diagnoses]
