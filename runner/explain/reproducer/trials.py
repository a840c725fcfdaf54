"""Chooses a finding's script, by running the candidates on both sides."""

import math
import re
from collections.abc import Generator
from dataclasses import replace

from runner.analysis.findings.finding import Kind
from runner.analysis.runs.records import Reproducer
from runner.analysis.verdicts.layout import MOST_FROM_LAYOUT
from runner.explain.reproducer.claim import Claim
from runner.explain.reproducer.inputs import has_plain_form
from runner.explain.reproducer.script import RESULT, script
from runner.explain.scripts import ScriptTrial, Tried

# It asks for trials, and is sent how each went: None if there was no time or no slot for it.
Choice = Generator[ScriptTrial, Tried | None, Reproducer]

# A script shows a change if it finds this share of it, on a log scale.
_ENOUGH = 0.5
_AS_EXPECTED, _MOST_TRIES = 1.3, 2
# A single call of fewer seconds is too noisy to time.
_LEAST_TO_REDRAW = 2e-5
# A script may miss a smaller slowdown by noise. A larger one is no accident of a process.
_REFUTABLE = math.log(1.2), math.log(MOST_FROM_LAYOUT)
_AMOUNT = re.compile(r": (\d[\d.,e+-]*) (\w+)[\w -]*\n\Z")
# Running these again would take the whole time limit, or the machine's memory.
_NOT_REPEATED = ("timeout:", "out of memory")


def untried(claim: Claim) -> Reproducer:
    return _written(claim, exact=not has_plain_form(claim.case))


def tried(claim: Claim) -> Choice:
    """The first script that shows it: the short one, that in several processes, the exact one, or
    one that draws new values for each call."""
    if claim.kind is Kind.FAILED and any(sign in claim.reason for sign in _NOT_REPEATED):
        return untried(claim)
    attempt = {Kind.FAILED: _failure, Kind.MISMATCH: _mismatch}.get(claim.kind, _change)
    short = untried(claim)
    ways = [(claim, not short.short)]
    if short.short and claim.case.inputs:
        ways.append((claim, True))
    if claim.is_timed and claim.case.metric.times_repeated_calls:
        several = replace(claim, in_several=True)
        ways = [*([] if claim.varies else ways[:1]), *((several, exact) for _, exact in ways)]
        can_redraw = short.short and claim.case.inputs and not (claim.is_in_place or claim.is_cold)
        if can_redraw and (claim.result.before or 0) >= _LEAST_TO_REDRAW:
            ways.append((replace(claim, redraws=True), False))
    failed: list[Reproducer] = []
    for way, exact in ways:
        if (found := (yield from attempt(way, _written(way, exact)))).shows is not False:
            if found.shows is None and failed:
                break
            return found
        failed.append(found)
    if not claim.is_timed:
        return failed[-1]
    refuted = _written(replace(ways[0][0], is_refuted=True), ways[0][1])
    were_all_timed = len(failed) == len(ways) and all(own.amounts for own in failed)
    refutes = were_all_timed and _REFUTABLE[0] <= claim.result.log_ratio < _REFUTABLE[1]
    return replace(refuted, amounts=failed[0].amounts, shows=False, refutes=refutes)


def _written(claim: Claim, exact: bool, shown: str = RESULT) -> Reproducer:
    case, text = claim.case, script(claim, exact, shown)
    return Reproducer(case.id, claim.name, text, short=not exact, metric=case.metric)


def _trial(claim: Claim, reproducer: Reproducer, compared: tuple[str, ...] = ()) -> ScriptTrial:
    case = claim.case
    return ScriptTrial(reproducer.script, case.device, case.threads, compared, case.metric)


def _change(claim: Claim, reproducer: Reproducer) -> Choice:
    """A change of an unexpected size is timed again. Noise only adds, so the least times count."""
    ref = new = math.inf
    for _ in range(_MOST_TRIES):
        if not (ran := (yield _trial(claim, reproducer))):
            break
        before, after = _amount(ran.ref.printed), _amount(ran.new.printed)
        if before is None or after is None or not claim.result.ratio:
            return replace(reproducer, amounts=None, shows=False)
        ref, new = min(ref, before), min(new, after)
        share = (new - ref) / (claim.result.added or math.inf)
        if reproducer.metric.has_factor:
            share = reproducer.metric.unit.log_ratio(ref, new) / claim.result.log_ratio
        reproducer = replace(reproducer, amounts=(ref, new), shows=share >= _ENOUGH)
        if 1 / _AS_EXPECTED <= share <= _AS_EXPECTED:
            break
    return reproducer


def _amount(printed: str) -> float | None:
    """In the metric's unit. A call can take no bytes, but a time of 0 measures nothing."""
    if not (found := _AMOUNT.search(printed)):
        return None
    amount = float(found[1].replace(",", "")) * (1e-6 if found[2] == "us" else 1)
    return amount if amount or found[2] not in ("us", "s") else None


def _failure(claim: Claim, reproducer: Reproducer) -> Choice:
    """The same sides must fail, with the same type of error."""
    if not ((ran := (yield _trial(claim, reproducer))) and (failure := claim.result.failure)):
        return reproducer
    as_before = [
        bool(error and error in failure.reason) if failure.side in (side, "both") else not error
        for side, error in (("ref", ran.ref.error), ("new", ran.new.error))
    ]
    return replace(reproducer, shows=all(as_before))


def _mismatch(claim: Claim, reproducer: Reproducer) -> Choice:
    """A first run finds where the answers differ most, and the script then prints that place."""
    inputs = tuple(x.name for x in claim.case.inputs)
    if not (ran := (yield _trial(claim, reproducer, (RESULT, *inputs, *sorted(claim.names))))):
        return reproducer
    difference = ran.difference
    if not difference or (reproducer.short and difference.may_be_rounding):
        return replace(reproducer, shows=False)
    if reproducer.short and inputs:  # Two releases may draw other numbers from one seed.
        drawn = yield _trial(claim, _written(_of_inputs(claim), exact=False), (RESULT,))
        if drawn and drawn.difference:
            return replace(reproducer, shows=False)
    pointed = _written(claim, not reproducer.short, difference.expression)
    if not (ran := (yield _trial(claim, pointed))):
        return pointed
    ref, new = (side.printed.rpartition(difference.expression)[2] for side in (ran.ref, ran.new))
    return replace(pointed, shows=ref != new and not (ran.ref.error or ran.new.error))


def _of_inputs(claim: Claim) -> Claim:
    """With the inputs themselves as the answer on both sides."""
    names = ", ".join(x.name for x in claim.case.inputs)
    case = replace(claim.case, stmt=f"[{names}]")
    manifest = replace(claim.manifest, new=replace(claim.manifest.new, stmt=None))
    return replace(claim, result=replace(claim.result, case=case), manifest=manifest)
