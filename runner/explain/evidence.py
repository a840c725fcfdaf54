"""What backs a finding up: a reproducer, and the choice of a case to profile on both sides."""

import ast
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from runner.analysis.findings.finding import Kind
from runner.analysis.findings.summary import Summary
from runner.analysis.runs.cases import Case
from runner.analysis.runs.metrics import Metric
from runner.analysis.runs.run_folder import RunWriter
from runner.analysis.verdicts.results import Result
from runner.explain.profiles import Diagnose
from runner.explain.reproducer import trials
from runner.explain.reproducer.claim import Claim
from runner.explain.scripts import Tried
from runner.schedule.scheduler import Scheduler

_MOST_DIAGNOSES = 8


def diagnose(scheduler: Scheduler, writer: RunWriter, cases: Sequence[Case]) -> None:
    """The last thing that slots do: a profiler leaves its mark on a process."""
    errands = list(map(Diagnose, cases))
    for diagnosis in filter(None, scheduler.run_errands("looking for causes", errands)):
        writer.append(diagnosis)


def write_reproducers(scheduler: Scheduler, writer: RunWriter, summary: Summary) -> None:
    """Each is stored at once, in case the run is stopped, and again when it has been tried."""
    going: list[tuple[trials.Choice, Tried | None]] = []
    for claim in _claims(summary):
        with suppress(RecursionError):  # `ast` cannot write out code that nests hundreds deep.
            writer.append(trials.untried(claim))
            going.append((trials.tried(claim), None))
    while going:
        asked = {}
        for choice, answer in going:
            try:
                asked[choice] = choice.send(answer)
            except StopIteration as chosen:
                writer.append(chosen.value)
            except RecursionError:
                continue
        answers = scheduler.run_errands("trying the reproducers", list(asked.values()))
        going = list(zip(asked, answers, strict=True))


def _witnesses(summary: Summary) -> list[tuple[Kind, Result]]:
    """The case that shows each finding, or each part of a step's account."""
    found = [(finding.kind, finding.simplest) for finding in summary.findings]
    if not summary.account:
        return found
    return [
        (Kind.SLOWER if part.added.seconds > 0 else Kind.FASTER, part.witness)
        for part in sorted(summary.account.parts, key=lambda part: -abs(part.added.seconds))
        if part.witness
    ] + [witness for witness in found if witness[1].case.metric is not Metric.TIME]


def _claims(summary: Summary) -> Iterator[Claim]:
    """A resumed run tries the scripts that it had no time for, under the names that they have."""
    stored = summary.run.reproducers
    done = {case for case, script in stored.items() if script.shows is not None or not script.short}
    names = {case: script.name for case, script in stored.items()}
    for kind, result in _witnesses(summary):
        case = result.case
        if case.id not in done and case.load.stands_alone:
            done.add(case.id)
            stem = re.sub(r"\W+", "_", _called(case.stmt) if case.op == "stmt" else case.op)[:40]
            if case.metric is not Metric.TIME:
                stem += f"-{case.metric}"
            number = 1 + sum(taken.rpartition("-")[0] == stem for taken in names.values())
            name = names.setdefault(case.id, f"{stem}-{number}.py")
            yield Claim(name, kind, result, summary.manifest)


def _called(stmt: str) -> str:
    """The outermost function or operation of the last line: `unique`, or `pow` for `x ** 2`."""
    for node in ast.walk(ast.Module(ast.parse(stmt).body[-1:], [])):
        match node:
            case ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name)):
                return name
            case ast.BinOp(op=op) | ast.AugAssign(op=op) | ast.Compare(ops=[op, *_]):
                return type(op).__name__.lower()
    return "stmt"


def undiagnosed(summary: Summary) -> list[Case]:
    witnesses = _witnesses(summary) if summary.timed else []
    wanted = [result.case for kind, result in witnesses if kind is not Kind.FAILED]
    return [
        case
        for metric in Metric
        if not metric.needs_new_process  # A profile shows nothing of a first call.
        for case in [case for case in wanted if case.metric.base is metric][:_MOST_DIAGNOSES]
        if case.id not in summary.run.diagnoses
    ]
