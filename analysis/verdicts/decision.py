"""The one verdict rule, and when a case needs another pair."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from runner.analysis.runs.records import Stage
from runner.analysis.verdicts.posterior import Estimate, Series, estimate

# `same` takes this many pairs, or the fewest if their samples are adaptive or steady.
MIN_PAIRS, FEWEST_PAIRS = 3, 2
MAX_PAIRS = 24
# The share of runs of unchanged code in which the evidence alone may pass by chance.
FALSE_ALARM_RATE = 0.01
# As shares of the threshold: what two installs of one build may differ by, and what is suspect.
_MARGIN = 0.25
SUSPECT = 0.75
# Confirming pairs that must agree in a row; each that disagrees takes four more. This asks nothing
# of the errors' distribution, so it holds where a process lands by chance in a fast or slow mode.
AGREEMENTS = 5
_DISSENT_COST = 4
# Such modes are seldom far apart. So fewer adaptive samples will do for a change of at least this
# factor, provided that each shows half of it.
_FEWER_AGREEMENTS = ((10.0, 1), (3.0, 2), (1.5, 3))
# Up to this share of the cases may be left as stragglers: after so many samples, the fewer if no
# other case is open.
_MOST_STRAGGLERS, _STRAGGLING = 0.04, (4, 7)
# A case that lies within the threshold but too near it to prove so is given up after this many
# adaptive samples: the fewer if its interval is narrower than the threshold, unless it is the only
# case, as a model's step is, without which the run has no answer.
_TOO_NEAR = (6, 12)
# A case that runs no changed code needs no verdict once its bound is under so many thresholds.
_LIGHT_SCREEN = 1.5


class Verdict(StrEnum):
    SLOWER = "slower"
    FASTER = "faster"
    SAME = "same"
    UNDECIDED = "undecided"
    FAILED = "failed"
    SKIPPED = "skipped"
    # Of a benchmark that runs on new alone.
    NEW = "new"

    @classmethod
    def listed(cls, counts: Mapping["Verdict", int]) -> list["Verdict"]:
        """Those that a tally shows, even if it has none of them."""
        return [verdict for verdict in cls if verdict is not cls.NEW or counts.get(verdict)]


@dataclass(frozen=True)
class Judgement:
    """`next_stage` is that of the next measurement, or None if no more are needed."""

    verdict: Verdict
    estimate: Estimate | None
    next_stage: Stage | None


def judge(series: Sequence[Series], threshold: float) -> list[Judgement]:
    """Judge cases together: they share what is known of the noise, and the false-alarm rate."""
    limit = math.log1p(threshold)
    measured = [case for case in series if case.samples]
    estimated = list(zip(measured, estimate(measured, _MARGIN * limit), strict=True))
    needed = _needed_evidence(
        [found.evidence for case, found in estimated if _looks_changed(case, found, limit)],
        suspects=sum(bool(case.confirmations) for case in measured),
    )
    judged = [_judgement(case, found, needed, limit, len(series) == 1) for case, found in estimated]
    judgements = iter(_without_stragglers(measured, judged, limit))
    unmeasured = Judgement(Verdict.UNDECIDED, None, Stage.SCREEN)
    return [next(judgements) if case.samples else unmeasured for case in series]


def _without_stragglers(
    series: Sequence[Series], judged: list[Judgement], limit: float
) -> list[Judgement]:
    """A few noisy cases that look unchanged stay undecided, sooner than cost a pair each."""
    stragglers = {
        index
        for index, (case, judgement) in enumerate(zip(series, judged, strict=True))
        if judgement.next_stage and len(case.samples) >= _STRAGGLING[0]
        if judgement.estimate and abs(judgement.estimate.centre) < SUSPECT * limit
    }
    if len(stragglers) < sum(bool(judgement.next_stage) for judgement in judged):
        stragglers = {index for index in stragglers if len(series[index].samples) >= _STRAGGLING[1]}
    if len(stragglers) <= _MOST_STRAGGLERS * len(series):
        for index in stragglers:
            judged[index] = replace(judged[index], next_stage=None)
    return judged


def _looks_changed(series: Series, found: Estimate, limit: float) -> bool:
    size = abs(found.centre)
    shown = [value * math.copysign(1, found.centre) for value, _ in series.confirmations]
    ways = [(_MARGIN * limit, AGREEMENTS)]
    if series.adaptive and size > 2 * limit:
        ways += [(size / 2, n) for factor, n in _FEWER_AGREEMENTS if size >= math.log(factor)]
    return size > limit and any(
        sum(1 if value > bar else -_DISSENT_COST for value in shown) >= count for bar, count in ways
    )


def _needed_evidence(evidence: list[float], suspects: int) -> float:
    """The e-BH procedure (Wang and Ramdas, 2022): Bonferroni's bound for a run's first alarm,
    easing as more changes are certain."""
    passed = 1
    for rank, value in enumerate(sorted(evidence, reverse=True), start=1):
        if value >= suspects / (FALSE_ALARM_RATE * rank):
            passed = rank
    return suspects / (FALSE_ALARM_RATE * passed)


def _judgement(
    series: Series, found: Estimate, needed: float, limit: float, is_alone: bool
) -> Judgement:
    pairs = len(series.samples)
    if found.evidence >= needed and _looks_changed(series, found, limit):
        return Judgement(Verdict.SLOWER if found.centre > 0 else Verdict.FASTER, found, None)
    enough = FEWEST_PAIRS if series.steady or series.adaptive else MIN_PAIRS
    if (pairs >= enough or series.has_only_glance) and -limit < found.low and found.high < limit:
        # Where the code differs, a second pair looks at the case too, if there is time.
        is_final = pairs >= enough or series.same_code
        return Judgement(Verdict.SAME, found, None if is_final else Stage.SCREEN)
    suspect = series.confirmations or abs(found.centre) > SUSPECT * limit
    if series.same_code and not suspect and found.high < _LIGHT_SCREEN * limit:
        return Judgement(Verdict.UNDECIDED, found, None)
    is_near = series.adaptive and abs(found.centre) < limit
    sooner, later = _TOO_NEAR
    patience = later if is_alone or found.high - found.low > limit else sooner
    if pairs >= (patience if is_near else MAX_PAIRS):
        return Judgement(Verdict.UNDECIDED, found, None)
    return Judgement(Verdict.UNDECIDED, found, Stage.CONFIRM if suspect else Stage.SCREEN)
