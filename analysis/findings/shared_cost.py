"""A cost on every short call, as that of dispatch is. It is one finding for all the operators."""

import math
import statistics
from collections.abc import Sequence

from runner.analysis.findings.cost import BEYOND_FIXED, Cost
from runner.analysis.findings.finding import Finding, Kind
from runner.analysis.runs.grouping import grouped
from runner.analysis.runs.metrics import Metric
from runner.analysis.runs.operator_names import MANY_OPERATORS
from runner.analysis.text import units
from runner.analysis.verdicts.pooled_ratio import pooled_ratio
from runner.analysis.verdicts.results import Result

_SHORT_CALLS = (5e-6, 20e-6, 100e-6)
# So many operators must have such calls, and this share of them must lean the same way.
_FEWEST_OPERATORS, _AGREEING = 30, 0.8
# Two installs of one build can differ by a percent or two on the shortest calls.
_LEAST_CHANGE = math.log(1.03)


def shared_cost(results: Sequence[Result]) -> Finding | None:
    """Of one device's cases. So many cases show a change that is far below the threshold."""
    of_time = (result for result in results if result.case.metric is Metric.TIME)
    timed = [result for result in of_time if result.ratio and not result.mismatch]
    short: list[Result] = []
    sign, longest = 0, 0.0
    for limit in _SHORT_CALLS:
        band = [result for result in timed if longest <= (result.ref_seconds or 0) < limit]
        if not (way := leaning(band, _FEWEST_OPERATORS)) or way == -sign:
            break
        short, sign, longest = short + band, way, limit
    if not (ratio := pooled_ratio(short)):
        return None
    seconds = abs(statistics.median([result.added for result in short]))
    most = BEYOND_FIXED * seconds
    own = [result for result in short if 0 < sign * result.added <= most]
    if not own:
        return None
    simplest = min(own, key=lambda result: abs(result.log_ratio - math.log(ratio.value)))
    operators = units.plural(len({result.case.op for result in own}), "operator")
    return Finding(
        MANY_OPERATORS,
        simplest.case.device,
        Kind.SLOWER if sign > 0 else Kind.FASTER,
        None,
        f"calls under {longest * 1e6:.0f} us, of {operators}",
        sorted(own, key=lambda result: -result.departure),
        simplest,
        ratio=pooled_ratio(own),
        cost=Cost(seconds),
    )


def is_explained(finding: Finding, shared: Finding | None) -> bool:
    """Whether an operator's finding is no more than the shared cost."""
    if not (shared and finding.kind is shared.kind and finding.metric is Metric.TIME):
        return False
    return all(abs(result.added) <= BEYOND_FIXED * shared.fixed_cost for result in finding.results)


def leaning(results: Sequence[Result], fewest_operators: int) -> int:
    """1 if nearly all operators got slower, -1 if they got faster, and otherwise 0."""
    by_operator = grouped(results, lambda result: result.case.op).values()
    changes = [statistics.median(result.log_ratio for result in own) for own in by_operator]
    if len(changes) < fewest_operators or abs(centre := statistics.median(changes)) < _LEAST_CHANGE:
        return 0
    agreeing = sum(change * centre > 0 for change in changes)
    return int(math.copysign(1, centre)) if agreeing >= _AGREEING * len(changes) else 0
