"""Fits regions to one operator's cases: the leaves of a shallow, pruned regression tree."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from runner.analysis.findings.case_table import CaseTable, Mask, Numbers
from runner.analysis.findings.conditions import are_apart, hull
from runner.analysis.findings.cost import cost_of
from runner.analysis.findings.leaf_search import LeafSearch
from runner.analysis.runs.cases import Origin
from runner.analysis.runs.regions import Conditions, Features, Region
from runner.analysis.verdicts.decision import Verdict
from runner.analysis.verdicts.results import Result

MOST_REGIONS = 3
# The share of a region's cases that must have changed its way.
RELIABLE = 0.8
VERDICTS = {1: Verdict.SLOWER, -1: Verdict.FASTER}
# The target of an unchanged case. That of a changed one is the root of its log ratio, which is 1
# at 2.7x, so that one huge change does not outweigh many large ones.
_UNCHANGED = -0.7
# Neighbours are one region unless their typical ratios differ by more than this factor.
_ALIKE = 1.6
# Three regions may not do for the large changes. The search is then repeated, also with a power
# that favours wide ones, and with less weight on the cases that crowd where the hunt aimed them.
_AIMED = 0.4
_NARROW, _WIDE = 2.0, 1.4
_LARGE, _COVERED = 1.25, 0.9


def is_confirmed(result: Result, sign: int) -> bool:
    return result.verdict is VERDICTS[sign] and result.case.origin.stage is Origin.DRAWN


def changed(result: Result, sign: int, threshold: float) -> bool:
    """Whether its ratio lies beyond the threshold that way, with a verdict or without."""
    return _has_ratio(result) and sign * result.log_ratio > math.log1p(threshold)


def fit_regions(results: Sequence[Result], threshold: float) -> list[Region]:
    """From the signed change of all of an operator's cases, undecided ones included."""
    results = list(filter(_has_ratio, results))
    confirmed = {
        sign: np.array([is_confirmed(result, sign) for result in results]) for sign in VERDICTS
    }
    if not any(mask.any() for mask in confirmed.values()):
        return []
    described = [result.case.features for result in results]
    weights = [_AIMED if result.case.origin is Origin.HUNTED else 1 for result in results]
    table, usual = CaseTable(described), CaseTable(described, weights)
    logs, limit = np.array([result.log_ratio for result in results]), math.log1p(threshold)
    targets = {sign: _targets(sign * logs, limit) for sign in VERDICTS}

    def are_alike(one: Region, other: Region) -> bool:
        masks = [table.members(region.conditions) for region in (one, other)]
        typical = [np.median(logs[mask]) for mask in masks]
        costs = [
            cost_of([results[index] for index in np.flatnonzero(mask & (targets[one.sign] > 0))])
            for mask in (*masks, masks[0] | masks[1])
        ]
        if any(cost and cost.fixed for cost in costs):
            return bool(costs[-1] and costs[-1].fixed)
        return bool(abs(typical[0] - typical[1]) < math.log(_ALIKE))

    def coverage(regions: Sequence[Region]) -> float:
        inside = (table.members(region.conditions) & (region.sign * logs > 0) for region in regions)
        return sum(usual.mean(mask, np.abs(logs) > large) for mask in inside)

    large = max(limit, math.log(_LARGE))
    narrow = _leaves(table, targets, confirmed, are_alike, _NARROW)
    if np.abs(logs).max() <= large or coverage(narrow) >= _COVERED:
        return narrow
    powers = (_NARROW, _WIDE) if _AIMED in weights else (_WIDE,)
    others = (_leaves(usual, targets, confirmed, are_alike, power) for power in powers)
    return max([narrow, *others], key=coverage)


def separating(cases: Sequence[Features], wanted: Sequence[bool]) -> list[Conditions]:
    """Regions that hold the wanted cases and not the others, as far as any do."""
    mask = np.array(wanted)
    targets = {1: np.where(mask, 1.0, -1.0)}
    leaves = _leaves(CaseTable(cases), targets, {1: mask}, lambda *_: True, _NARROW)
    return [region.conditions for region in leaves]


def _has_ratio(result: Result) -> bool:
    """A wrong answer is no gain, however soon it comes."""
    return result.ratio is not None and not (result.mismatch and result.ratio.value < 1)


def _targets(logs: Numbers, limit: float) -> Numbers:
    """Between half the threshold and all of it, a case tells less and less against a region."""
    unchanged = _UNCHANGED * np.clip(2 - 2 * logs / limit, 0, 1)
    against = unchanged - np.sqrt(np.maximum(-logs - limit, 0)) / 2
    return np.where(logs > limit, np.sqrt(np.abs(logs)), against)


def _leaves(
    table: CaseTable,
    targets: Mapping[int, Numbers],
    confirmed: Mapping[int, Mask],
    are_alike: Callable[[Region, Region], bool],
    power: float,
) -> list[Region]:
    """The leaf that explains most comes first. A later one may widen it and so take no place."""
    searches = {
        sign: LeafSearch(table, own, confirmed[sign], power) for sign, own in targets.items()
    }

    def is_reliable(region: Region) -> bool:
        return table.mean(targets[region.sign] > 0, table.members(region.conditions)) >= RELIABLE

    def union(leaf: Region, earlier: Region) -> Region | None:
        both = Region(leaf.sign, hull(earlier.conditions, leaf.conditions))
        rest = (region.conditions for region in leaves if region is not earlier)
        added = table.members(both.conditions) & ~table.members(earlier.conditions)
        fits = leaf.sign == earlier.sign and all(are_apart(both.conditions, own) for own in rest)
        is_pure = table.mean(targets[leaf.sign] > 0, added) >= RELIABLE
        return both if fits and is_pure and are_alike(leaf, earlier) else None

    def as_seen(region: Region) -> Region:
        """It lists only values with which a case has changed, unless they are a class."""
        changed = table.members(region.conditions) & (targets[region.sign] > 0)
        return Region(region.sign, tuple(table.narrowed(own, changed) for own in region.conditions))

    leaves: list[Region] = []
    while True:
        taken = [region.conditions for region in leaves]
        found = [(*search.best(taken), sign) for sign, search in searches.items()]
        found.sort(key=lambda candidate: -candidate[0])
        worthy = (Region(sign, conditions) for worth, conditions, sign in found if worth > 0)
        if not (leaf := next(filter(is_reliable, worthy), None)):
            return list(map(as_seen, leaves))
        for place, earlier in enumerate(leaves):
            if wider := union(leaf, earlier):
                leaves[place] = wider
                break
        else:
            if len(leaves) == MOST_REGIONS:
                return list(map(as_seen, leaves))
            leaves.append(leaf)
