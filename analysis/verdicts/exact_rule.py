"""The verdict on an amount that is so nearly the same each time that it needs no statistics."""

import math
import statistics
from collections.abc import Sequence

from runner.analysis.runs.records import Stage
from runner.analysis.verdicts.decision import Judgement, Verdict
from runner.analysis.verdicts.posterior import Estimate

_AGREEING_PAIRS = 2


def judge_exact(log_ratios: Sequence[float], threshold: float) -> Judgement:
    """One pair can clear a case. A change must show in a second, or else there is no verdict."""
    if not log_ratios:
        return Judgement(Verdict.UNDECIDED, None, Stage.SCREEN)
    found = Estimate(statistics.median(log_ratios), min(log_ratios), max(log_ratios))
    limit = math.log1p(threshold)
    if -limit <= found.low and found.high <= limit:
        return Judgement(Verdict.SAME, found, None)
    if len(log_ratios) < _AGREEING_PAIRS:
        return Judgement(Verdict.UNDECIDED, found, Stage.CONFIRM)
    if found.low > limit or found.high < -limit:
        return Judgement(Verdict.SLOWER if found.centre > 0 else Verdict.FASTER, found, None)
    return Judgement(Verdict.UNDECIDED, found, None)
