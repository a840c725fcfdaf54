"""Chooses a finding's script, by running the candidates on both sides."""

import math
import re
from collections.abc import Generator
from dataclasses import replace

from runner.analysis.findings.finding import Kind
from runner.analysis.runs.records import Reproducer
from runner.explain.reproducer.inputs import has_plain_form
from runner.explain.reproducer.script import RESULT, script
from runner.explain.reproducer.subject import Subject
from runner.explain.scripts import Trial, Tried

# It asks for trials, and is sent how each went: None if there was no time or no slot for it.
Trials = Generator[Trial, Tried | None, Reproducer]

# A script shows a change if it finds this share of it, on a log scale.
_ENOUGH = 0.5
_AS_EXPECTED, _MOST_TRIES = 1.3, 2
_AMOUNT = re.compile(r": ([\d.,]+) (us|s|bytes) [a-z ]+\n\Z")
# Running these again would take the whole time limit, or the machine's memory.
_NOT_REPEATED = ("timeout:", "out of memory")


def untried(subject: Subject) -> Reproducer:
    return _written(subject, exact=not has_plain_form(subject.case))


def tried(subject: Subject) -> Trials:
    """The short script, unless it fails to show the finding and the exact one may."""
    if subject.kind is Kind.FAILED and any(each in subject.reason for each in _NOT_REPEATED):
        return untried(subject)
    attempt = {Kind.FAILED: _failure, Kind.MISMATCH: _mismatch}.get(subject.kind, _change)
    first = yield from attempt(subject, untried(subject))
    if first.shows is not False or not (first.short and subject.case.inputs):
        return first
    exact = yield from attempt(subject, _written(subject, exact=True))
    return first if exact.shows is False and first.amounts else exact


def _written(subject: Subject, exact: bool, shown: str = RESULT) -> Reproducer:
    case, text = subject.case, script(subject, exact, shown)
    return Reproducer(case.id, subject.name, text, short=not exact, metric=case.metric)


def _trial(subject: Subject, reproducer: Reproducer, compared: tuple[str, ...] = ()) -> Trial:
    case = subject.case
    return Trial(reproducer.script, case.device, case.threads, compared, case.metric)


def _change(subject: Subject, reproducer: Reproducer) -> Trials:
    """A change of an unexpected size is timed again. Noise only adds, so the least times count."""
    ref = new = math.inf
    for _ in range(_MOST_TRIES):
        if not (ran := (yield _trial(subject, reproducer))):
            break
        before, after = _amount(ran.ref.printed), _amount(ran.new.printed)
        if before is None or after is None or not subject.result.ratio:
            return replace(reproducer, amounts=None, shows=False)
        ref, new = min(ref, before), min(new, after)
        share = reproducer.metric.unit.log_ratio(ref, new) / math.log(subject.result.ratio.value)
        reproducer = replace(reproducer, amounts=(ref, new), shows=share >= _ENOUGH)
        if 1 / _AS_EXPECTED <= share <= _AS_EXPECTED:
            break
    return reproducer


def _amount(printed: str) -> float | None:
    """In seconds or bytes. A call can take no bytes, but a time of 0 measures nothing."""
    if not (found := _AMOUNT.search(printed)):
        return None
    amount = float(found[1].replace(",", "")) * (1e-6 if found[2] == "us" else 1)
    return amount if amount or found[2] == "bytes" else None


def _failure(subject: Subject, reproducer: Reproducer) -> Trials:
    """The same sides must fail, with the same type of error."""
    if not ((ran := (yield _trial(subject, reproducer))) and (failure := subject.result.failure)):
        return reproducer
    as_before = [
        bool(error and error in failure.reason) if failure.side in (side, "both") else not error
        for side, error in (("ref", ran.ref.error), ("new", ran.new.error))
    ]
    return replace(reproducer, shows=all(as_before))


def _mismatch(subject: Subject, reproducer: Reproducer) -> Trials:
    """A first run finds where the answers differ most, and the script then prints that place."""
    inputs = tuple(each.name for each in subject.case.inputs)
    if not (ran := (yield _trial(subject, reproducer, (RESULT, *inputs, *sorted(subject.names))))):
        return reproducer
    difference = ran.difference
    if not difference or (reproducer.short and difference.may_be_rounding):
        return replace(reproducer, shows=False)
    if reproducer.short and inputs:  # Two releases may draw other numbers from one seed.
        drawn = yield _trial(subject, _written(_of_inputs(subject), exact=False), (RESULT,))
        if drawn and drawn.difference:
            return replace(reproducer, shows=False)
    pointed = _written(subject, not reproducer.short, difference.expression)
    if not (ran := (yield _trial(subject, pointed))):
        return pointed
    ref, new = (each.printed.rpartition(difference.expression)[2] for each in (ran.ref, ran.new))
    return replace(pointed, shows=ref != new and not (ran.ref.error or ran.new.error))


def _of_inputs(subject: Subject) -> Subject:
    """With the inputs themselves as the answer on both sides."""
    names = ", ".join(each.name for each in subject.case.inputs)
    case = replace(subject.case, stmt=f"[{names}]")
    manifest = replace(subject.manifest, new=replace(subject.manifest.new, stmt=None))
    return replace(subject, result=replace(subject.result, case=case), manifest=manifest)
