"""A cost on every short call, as that of dispatch is. It is one finding for all the operators."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence

from runner.analysis.findings.cost import BEYOND_FIXED, Cost
from runner.analysis.findings.finding import Finding, Kind
from runner.analysis.runs.metrics import Metric
from runner.analysis.text import units
from runner.analysis.verdicts.pooled_ratio import pooled_ratio
from runner.analysis.verdicts.results import Result

MANY_OPERATORS = "*"
_SHORT_CALLS = (5e-6, 20e-6, 100e-6)
# So many operators must have such calls, and this share of them must lean the same way.
_FEWEST_OPERATORS, _AGREEING = 30, 0.8
# Two installs of one build can differ by a percent or two on the shortest calls.
_LEAST_CHANGE = math.log(1.03)


def shared_cost(results: Sequence[Result]) -> Finding | None:
    """Of one device's cases. So many cases show a change that is far below the threshold."""
    timed = [e for e in results if e.ratio and not e.mismatch and e.case.metric is Metric.TIME]
    short: list[Result] = []
    sign, longest = 0, 0.0
    for limit in _SHORT_CALLS:
        band = [each for each in timed if longest <= (each.ref_seconds or 0) < limit]
        if not (way := leaning(band, _FEWEST_OPERATORS)) or way == -sign:
            break
        short, sign, longest = short + band, way, limit
    if not (ratio := pooled_ratio(short)):
        return None
    seconds = abs(statistics.median([each.added for each in short]))
    most = BEYOND_FIXED * seconds
    own = [each for each in short if 0 < sign * each.added <= most]
    if not own:
        return None
    simplest = min(own, key=lambda each: abs(_log_ratio(each) - math.log(ratio.value)))
    operators = units.plural(len({each.case.op for each in own}), "operator")
    return Finding(
        MANY_OPERATORS,
        simplest.case.device,
        Kind.SLOWER if sign > 0 else Kind.FASTER,
        None,
        f"calls under {longest * 1e6:.0f} us, of {operators}",
        sorted(own, key=lambda each: -abs(_log_ratio(each))),
        simplest,
        ratio=pooled_ratio(own),
        cost=Cost(seconds),
    )


def is_explained(finding: Finding, shared: Finding | None) -> bool:
    """Whether an operator's finding is no more than the shared cost."""
    if not (shared and shared.cost and shared.cost.fixed and finding.kind is shared.kind):
        return False
    if finding.metric is not Metric.TIME:
        return False
    most = BEYOND_FIXED * shared.cost.fixed
    return all(abs(each.added) <= most for each in finding.results)


def leaning(results: Sequence[Result], fewest_operators: int) -> int:
    """1 if nearly all operators got slower, -1 if they got faster, and otherwise 0."""
    by_operator = defaultdict(list)
    for each in results:
        by_operator[each.case.op].append(_log_ratio(each))
    changes = list(map(statistics.median, by_operator.values()))
    if len(changes) < fewest_operators or abs(centre := statistics.median(changes)) < _LEAST_CHANGE:
        return 0
    agreeing = sum(each * centre > 0 for each in changes)
    return int(math.copysign(1, centre)) * (agreeing >= _AGREEING * len(changes))


def _log_ratio(result: Result) -> float:
    return math.log(result.ratio.value) if result.ratio else 0
