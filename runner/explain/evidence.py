"""What backs a finding up: a reproducer, and the choice of a case to profile on both sides."""

import ast
import math
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from runner.analysis.findings.find import MOST_WITNESSES
from runner.analysis.findings.finding import Finding, Kind
from runner.analysis.findings.summary import Summary
from runner.analysis.runs.cases import Case
from runner.analysis.runs.metrics import Metric
from runner.analysis.runs.run_folder import RunWriter
from runner.analysis.verdicts.layout import MOST_FROM_LAYOUT
from runner.analysis.verdicts.results import Result, hunted_results, results_of
from runner.analysis.verdicts.standing import Standing
from runner.explain.profiles import Diagnose
from runner.explain.reproducer import trials
from runner.explain.reproducer.claim import Claim
from runner.explain.reproducer.command import command_for
from runner.explain.scripts import Tried
from runner.schedule.scheduler import Scheduler

# These findings get their causes before the others get their scripts tried: all slowdowns, and the
# gains that have a case which changed by this factor.
_LARGE_FACTOR = 2


def explain(scheduler: Scheduler, writer: RunWriter, until: float) -> None:
    """Gives findings their causes and reproducers, and begins no work after `until`."""
    until = min(until, scheduler.end_of_grace)
    find_causes(scheduler, writer, (time.monotonic() + until) / 2, with_gains=True)
    for _ in range(MOST_WITNESSES):
        if not write_reproducers(scheduler, writer, Summary(writer.run), until):
            break
    find_causes(scheduler, writer, until, with_gains=True)
    if cases := undiagnosed(Summary(writer.run)):
        diagnose(scheduler, writer, cases, until)
        scheduler.distrust_pairs()


def find_causes(
    scheduler: Scheduler, writer: RunWriter, until: float, with_gains: bool = False
) -> None:
    """Of slowdowns. Where one is layout, each case that fails the gate needs its own profile."""
    asked: set[str] = set()
    while time.monotonic() < until:
        summary = Summary(writer.run)
        leading = [
            finding.simplest.case.id
            for finding in summary.findings
            if finding.kind is not Kind.FASTER or (with_gains and _is_large(finding))
        ]
        wanted = [case for case in undiagnosed(summary) if case.id in leading]
        if not (
            cases := [case for case in wanted or _beside_layout(summary) if case.id not in asked]
        ):
            break
        asked.update(case.id for case in cases)
        diagnose(scheduler, writer, cases, until)
    if asked:
        scheduler.distrust_pairs()


def diagnose(
    scheduler: Scheduler, writer: RunWriter, cases: Sequence[Case], until: float = math.inf
) -> None:
    """The last thing that a pair does: a profiler leaves its mark on a process."""
    run = writer.run
    ref, new = run.manifest.ref, run.manifest.new
    is_same_use = (ref.variables, ref.setup, ref.stmt) == (new.variables, new.setup, new.stmt)
    results = results_of(run) + hunted_results(run)
    slight = {own.case.id for own in results if 0 < own.log_ratio < math.log(MOST_FROM_LAYOUT)}
    errands = [
        Diagnose(case, (ref, new) if is_same_use and case.id in slight else None) for case in cases
    ]
    for diagnosis in filter(None, scheduler.run_errands("looking for causes", errands, until)):
        writer.append(diagnosis)


def _beside_layout(summary: Summary) -> list[Case]:
    """With any layout in a run, small suspects may be that too."""
    results = [*summary.results, *summary.hunted]
    if not any(result.is_layout for result in results):
        return []
    real = {
        own.case.track for own in results if own.regressed and own.case.id in summary.run.diagnoses
    }
    return [
        result.case
        for result in results
        if result.standing in (Standing.REGRESSED, Standing.SUSPECT)
        if 0 < result.log_ratio < math.log(MOST_FROM_LAYOUT) and result.case.track not in real
        if result.case.id not in summary.run.diagnoses and result.case.metric.times_repeated_calls
    ]


def write_reproducers(
    scheduler: Scheduler, writer: RunWriter, summary: Summary, until: float = math.inf
) -> bool:
    """Each is stored at once, and again when it has been tried. True if one did not show its
    finding, so that another case should be tried."""
    going: list[tuple[trials.Choice, Tried | None]] = []
    # Of the dozens of imports that one module can slow, one script is worth its seconds.
    is_wanting, leading = False, {cause.worst.simplest.case.id for cause in summary.causes}
    for claim in _claims(summary):
        if claim.case.load.is_collected:
            writer.append(command_for(claim))
            continue
        with suppress(RecursionError):  # `ast` cannot write out code that nests hundreds deep.
            writer.append(trials.untried(claim))
            if claim.case.metric is not Metric.IMPORTS or claim.case.id in leading:
                going.append((trials.tried(claim), None))
    while going:
        asked = {}
        for choice, answer in going:
            try:
                asked[choice] = choice.send(answer)
            except StopIteration as chosen:
                writer.append(chosen.value)
                is_wanting |= chosen.value.shows is False
            except RecursionError:
                continue
        answers = scheduler.run_errands("trying the reproducers", list(asked.values()), until)
        going = list(zip(asked, answers, strict=True))
    return is_wanting


def write_commands(writer: RunWriter) -> None:
    """The reproducers of a run of another harness's command."""
    for claim in _claims(Summary(writer.run)):
        writer.append(command_for(claim))


def _witnesses(summary: Summary) -> list[tuple[Kind, Result]]:
    """The case that shows each finding, or each part of a step's account. Each cause's leads."""
    leaders = [cause.worst for cause in summary.causes if cause.regressed]
    findings = sorted(
        summary.findings,
        key=lambda own: bool(own.ratio) and not any(own is leader for leader in leaders),
    )
    found = [(finding.kind, finding.simplest) for finding in findings]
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
    done = {
        case
        for case, script in stored.items()
        if script.shows is not None or script.command or not script.short
    }
    names = {case: script.name for case, script in stored.items()}
    for kind, result in _witnesses(summary):
        case = result.case
        is_news = case.load.is_collected and (result.ratio or result.regressed)
        if case.id not in done and (case.load.stands_alone or is_news):
            done.add(case.id)
            stem = re.sub(r"\W+", "_", _called(case.stmt) if case.op == "stmt" else case.op)
            stem = stem[-60:] if case.load.is_collected else stem[:40]
            if case.metric is not Metric.TIME:
                stem += f"-{case.metric}"
            number = 1 + sum(taken.rpartition("-")[0] == stem for taken in names.values())
            name = names.setdefault(case.id, f"{stem}-{number}.{'sh' if is_news else 'py'}")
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
    wanted = {
        result.case.id: result.case
        for kind, result in witnesses
        if kind is not Kind.FAILED and result.case.metric.shows_in_profile
        if not result.may_be_meant or kind is Kind.SLOWER
    }
    cases = (case for case in wanted.values() if case.id not in summary.run.diagnoses)
    return sorted(cases, key=lambda case: case.metric.base)  # Each metric takes a pair of its own.


def _is_large(finding: Finding) -> bool:
    return any(result.departure >= math.log(_LARGE_FACTOR) for result in finding.results)
