"""The regions of a benchmark. Its cases are all its parameters, and no sample of them, so a region
only describes them and needs no test."""

from collections.abc import Iterator, Sequence

import numpy as np

from runner.analysis.findings.case_table import CaseTable, Mask
from runner.analysis.findings.region_fit import MOST_REGIONS, RELIABLE, changed, is_confirmed
from runner.analysis.runs.cases import Argument
from runner.analysis.runs.regions import Condition, Conditions, Features, Region, Relation
from runner.analysis.verdicts.results import Result

_Box = dict[str, list[Argument]]


def parameter_regions(results: Sequence[Result], threshold: float) -> list[Region]:
    """Each grows around the largest change that has none yet, and slowdowns come first."""
    results = [result for result in results if result.ratio]
    regions: list[Region] = []
    for sign in (1, -1):
        seeds = [result for result in results if is_confirmed(result, sign)]
        seeds.sort(key=lambda result: -result.departure)
        taken = [region.conditions for region in regions]
        showing = [changed(result, sign, threshold) for result in results]
        found = _grown(_features(results), np.array(showing), _features(seeds), taken)
        regions += [Region(sign, conditions) for conditions in found]
    return regions[:MOST_REGIONS]


def parameter_rules(cases: Sequence[Features], wanted: Sequence[bool]) -> list[Conditions]:
    """Regions that hold the wanted cases and no others."""
    seeds = [case for case, is_wanted in zip(cases, wanted, strict=True) if is_wanted]
    return list(_grown(cases, np.array(wanted), seeds, [], share=1))


def _features(results: Sequence[Result]) -> list[Features]:
    return [result.case.features for result in results]


def _grown(
    cases: Sequence[Features],
    showing: Mask,
    seeds: Sequence[Features],
    taken: Sequence[Conditions],
    share: float = RELIABLE,
) -> Iterator[Conditions]:
    """A parameter is dropped where that `share` of the cases which this adds show the change.
    Otherwise it gains each value for which they all do."""
    if not seeds:
        return
    table, taken = CaseTable(cases), list(taken)

    def fits(wider: _Box, box: _Box, share: float) -> bool:
        inside = table.members(_conditions(wider))
        added = inside & ~table.members(_conditions(box))
        is_free = not any((inside & table.members(other)).any() for other in taken)
        return is_free and bool(added.any()) and table.mean(showing, added) >= share

    for seed in seeds:
        if len(taken) == MOST_REGIONS:
            return
        if any(all(condition.holds(seed) for condition in other) for other in taken):
            continue
        box: _Box = {name: [seed.get(name)] for name in table.known}
        for name in sorted(box, key=lambda name: -len(table.known[name])):
            if fits(wider := {key: box[key] for key in box if key != name}, box, share):
                box = wider
        for name in box:
            for value in dict.fromkeys(case.get(name) for case in cases):
                if fits(wider := box | {name: [*box[name], value]}, box, 1):
                    box = wider
        taken.append(_conditions(box))
        yield taken[-1]


def _conditions(box: _Box) -> Conditions:
    return tuple(Condition(name, Relation.AMONG, tuple(values)) for name, values in box.items())
