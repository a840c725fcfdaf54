"""What backs a finding up: a reproducer, and the choice of a case to profile on both sides."""

import ast
import math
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

# These findings get their causes before the others get their scripts tried: the first few, and all
# that have a case which changed by this factor.
_LEADING, _LARGE_FACTOR = 8, 2
# About what profiling both sides of a case takes a slot.
_SECONDS_PER_CAUSE = 0.7


def explain(scheduler: Scheduler, writer: RunWriter, until: float) -> None:
    """Gives findings their reproducers and causes, and begins no work after `until`."""
    summary, until = Summary(writer.run), min(until, scheduler.end_of_grace)
    cases = undiagnosed(summary)
    large = _with_large_changes(summary)
    first = sum(place < _LEADING or case.id in large for place, case in enumerate(cases))
    for_scripts = until - first * _SECONDS_PER_CAUSE / scheduler.slots
    write_reproducers(scheduler, writer, summary, for_scripts)
    diagnose(scheduler, writer, cases, until)
    if cases:
        scheduler.distrust_pairs()


def diagnose(
    scheduler: Scheduler, writer: RunWriter, cases: Sequence[Case], until: float = math.inf
) -> None:
    """The last thing that a pair does: a profiler leaves its mark on a process."""
    errands = list(map(Diagnose, cases))
    for diagnosis in filter(None, scheduler.run_errands("looking for causes", errands, until)):
        writer.append(diagnosis)


def write_reproducers(
    scheduler: Scheduler, writer: RunWriter, summary: Summary, until: float = math.inf
) -> None:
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
        answers = scheduler.run_errands("trying the reproducers", list(asked.values()), until)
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
    """The leading findings' cases, then those of large changes, and then the others."""
    witnesses = _witnesses(summary) if summary.timed else []
    wanted = {
        result.case.id: result.case
        for kind, result in witnesses
        # A profile shows nothing of a first call.
        if kind is not Kind.FAILED and not result.case.metric.needs_new_process
    }
    first = {*list(wanted)[:_LEADING], *_with_large_changes(summary)}
    cases = (case for case in wanted.values() if case.id not in summary.run.diagnoses)
    # Each metric takes a pair of its own.
    return sorted(cases, key=lambda case: (case.id not in first, case.metric.base))


def _with_large_changes(summary: Summary) -> set[str]:
    """The ids of the cases that show such findings."""
    return {
        finding.simplest.case.id
        for finding in summary.findings
        if any(result.departure >= math.log(_LARGE_FACTOR) for result in finding.results)
    }
