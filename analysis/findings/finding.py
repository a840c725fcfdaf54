"""From verdicts to findings: what changed, and for which inputs."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import product

from analysis.findings.features import features
from analysis.findings.rule_cover import covering_rules
from analysis.findings.rules import Rule
from analysis.runs.cases import Origin
from analysis.text import units
from analysis.verdicts.decision import Verdict
from analysis.verdicts.pooled_ratio import pooled_ratio
from analysis.verdicts.results import Ratio, Result

# By case id, as `_change_size` gives them.
_Sizes = dict[str, float | None]


class Kind(StrEnum):
    """In the order in which reports give them."""

    MISMATCH = "mismatch"
    FAILED = "failed"
    SLOWER = "slower"
    FASTER = "faster"


@dataclass(frozen=True)
class Agreement:
    """Of the cases drawn after the rule was fixed, how many came out as it predicts."""

    agreeing: int
    fresh: int


@dataclass(frozen=True)
class Finding:
    """`results` are the run's own cases that show it. `rule` is None if they share nothing.

    others    the pooled ratio of the operator's cases that belong to no finding of this kind
    simplest  the plainest case that still shows the change, hunted or not
    """

    op: str
    device: str
    kind: Kind
    rule: Rule | None
    results: list[Result]
    simplest: Result
    ratio: Ratio | None = None
    others: Ratio | None = None
    cost: str | None = None
    agreement: Agreement | None = None

    @property
    def condition(self) -> str:
        if not self.simplest.case.inputs:
            return ", ".join(str(each.case.args["metric"]) for each in self.results)
        if self.rule:
            return str(self.rule)
        count, example = len(self.results), self.simplest.case.summary
        return (
            f"{count} scattered cases, such as {example}" if count > 1 else f"one case: {example}"
        )

    @property
    def reason(self) -> str | None:
        """Of a failure or a mismatch."""
        if failure := self.simplest.failure:
            return f"on {failure.side}: {failure.reason}"
        return self.simplest.mismatch if self.kind is Kind.MISMATCH else None


def find(results: Sequence[Result], threshold: float) -> list[Finding]:
    """The worst first. Hunted cases shape the rules, but only drawn ones make a finding."""
    groups = defaultdict(list)
    for each in results:
        groups[each.case.op, each.case.device].append(each)
    sought = [*((each, "new") for each in Kind), (Kind.FAILED, "ref"), (Kind.FAILED, "both")]
    findings: list[Finding] = []
    for group, (kind, side) in product(groups.values(), sought):
        sizes = {each.case.id: _change_size(each, kind, threshold, side) for each in group}
        findings += _of_kind(group, kind, sizes)
    return sorted(findings, key=lambda f: (list(Kind).index(f.kind), -_weight(f)))


def _weight(finding: Finding) -> float:
    size = abs(math.log(finding.ratio.value)) if finding.ratio else 1
    return size * math.log(1 + len(finding.results))


def _change_size(result: Result, kind: Kind, threshold: float, side: str) -> float | None:
    """How much of this kind of change a case shows: 0 for none, and None if that is unknown."""
    if kind is Kind.FAILED:
        if result.verdict is Verdict.FAILED and result.failure:
            return float(result.failure.side == side)
        return 0.0 if result.measurements or result.outputs else None
    if kind is Kind.MISMATCH:
        return float(bool(result.mismatch)) if result.measurements or result.outputs else None
    if result.ratio is None or (kind is Kind.FASTER and result.mismatch):
        return None
    sign, limit = 1 if kind is Kind.SLOWER else -1, math.log1p(threshold)
    ratios = result.ratio.low, result.ratio.value, result.ratio.high
    low, centre, high = sorted(sign * math.log(each) for each in ratios)
    # A hunted case needs no verdict, since it only describes a change that is confirmed already.
    shows = centre > limit and low > 0 and not _is_drawn(result)
    if shows or result.verdict.value == kind.value:
        return centre
    return 0.0 if high < limit or centre < limit / 2 else None


def _of_kind(results: Sequence[Result], kind: Kind, sizes: _Sizes) -> Iterator[Finding]:
    if not any(sizes[each.case.id] for each in results if _is_drawn(each)):
        return
    described = {each.case.id: features(each.case) for each in results}
    fitted = [each for each in results if each.case.origin is not Origin.CHECK]
    rules = covering_rules(
        [described[each.case.id] for each in fitted], [sizes[each.case.id] for each in fitted]
    )
    by_rule = defaultdict(list)
    for each in results:
        by_rule[next((r for r in rules if r.holds(described[each.case.id])), None)].append(each)
    others = [each for each in by_rule[None] if _is_drawn(each) and not sizes[each.case.id]]
    outside = [sizes[each.case.id] for each in by_rule[None] if _is_check(each)]
    for rule in (*rules, None):
        showing = [each for each in by_rule[rule] if sizes[each.case.id]]
        if not (confirmed := list(filter(_is_drawn, showing))):
            continue
        case, showing = confirmed[0].case, showing if rule else confirmed
        typical = statistics.median(sizes[each.case.id] or 0 for each in confirmed)
        simplest = _simplest(showing, sizes, typical)
        found = Finding(case.op, case.device, kind, rule, confirmed, simplest)
        if kind in (Kind.SLOWER, Kind.FASTER):
            found = replace(
                found, ratio=_ratio(confirmed), others=_ratio(others), cost=_cost(showing)
            )
            if rule and (inside := [sizes[e.case.id] for e in by_rule[rule] if _is_check(e)]):
                agreeing = sum(map(bool, inside)) + outside.count(0)
                found = replace(found, agreement=Agreement(agreeing, len(inside + outside)))
        yield found


def _is_drawn(result: Result) -> bool:
    return result.case.origin.stage is Origin.DRAWN


def _is_check(result: Result) -> bool:
    """One that the budget left without its two pairs neither agrees nor disagrees."""
    return result.case.origin is Origin.CHECK and len(result.measurements) > 1


def _ratio(results: Sequence[Result]) -> Ratio | None:
    return results[0].ratio if len(results) == 1 else pooled_ratio(results)


def _simplest(results: Sequence[Result], sizes: _Sizes, typical: float) -> Result:
    def plainness(result: Result) -> tuple[object, ...]:
        case = result.case
        weak = (sizes[case.id] or 0) < 0.9 * typical
        return weak, not case.x.contiguous, case.x.ndim, case.x.values != "random", case.elements

    return min(results, key=plainness)


def _cost(results: Sequence[Result]) -> str | None:
    """Whether the time gained or lost grows with the input. Telling takes a range of sizes."""
    sizes = [each.case.x.numel for each in results]
    seconds = [abs((each.new_seconds or 0) - (each.ref_seconds or 0)) for each in results]
    if max(sizes) < 8 * min(sizes):
        return None
    line = statistics.linear_regression(list(map(math.log, sizes)), list(map(math.log, seconds)))
    if line.slope < 0.2:
        return f"a fixed {units.seconds(statistics.median(seconds))} per call"
    return "grows with size"
