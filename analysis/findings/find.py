"""From one operator's results and regions to its findings."""

import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial

from runner.analysis.findings.cost import BEYOND_FIXED, cost_of
from runner.analysis.findings.finding import Finding, Kind, Validation
from runner.analysis.findings.growth import growth_of
from runner.analysis.findings.parameter_regions import parameter_regions, parameter_rules
from runner.analysis.findings.region_fit import (
    MOST_REGIONS,
    changed,
    fit_regions,
    is_confirmed,
    separating,
)
from runner.analysis.findings.wording import (
    case_text,
    ladder_text,
    parameters_text,
    region_text,
    shared_kind,
)
from runner.analysis.runs.cases import Origin
from runner.analysis.runs.regions import Conditions, Region, Regions, all_hold
from runner.analysis.runs.run import Run
from runner.analysis.verdicts.decision import Verdict
from runner.analysis.verdicts.pooled_ratio import pooled_ratio
from runner.analysis.verdicts.results import Result
from runner.analysis.verdicts.standing import Ratio

_KINDS = {1: Kind.SLOWER, -1: Kind.FASTER}
_OF_THE_WORST = 0.7
# A finding whose script does not show it gets the script of another case, up to so many in all.
MOST_WITNESSES = 3
# Profiles and a script take a dozen calls, so a call of more seconds gives way to a quicker one.
_DEAR_CALL = 1.0


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    def rank(finding: Finding) -> tuple[object, ...]:
        is_aside = finding.fails_on_ref, finding.may_be_meant
        place = list(Kind).index(Kind.SLOWER if any(is_aside) else finding.kind)
        return finding.is_layout, place, is_aside, bool(finding.accepted), -finding.weight

    return sorted(findings, key=rank)


class Finder:
    """`results` are those of one track. Hunted cases shape and test the regions, but only the
    run's own make a finding."""

    def __init__(self, run: Run, results: Sequence[Result]) -> None:
        self._run, self.results = run, results
        self._threshold = run.manifest.options.threshold
        self._track, self._is_benchmark = results[0].case.track, bool(results[0].case.benchmark)
        self._stored = run.regions.get(self._track)
        self.spent = self._stored.spent if self._stored else ()
        self._drawn = [result for result in results if result.case.origin.stage is Origin.DRAWN]

    @cached_property
    def regions(self) -> Sequence[Region]:
        """Those that the hunt stored, or else the best for the cases that test none."""
        if self._stored:
            return self._stored.regions
        fitted = [result for result in self.results if result.case.origin is not Origin.CHECK]
        basis = [(own.case.id, own.verdict, own.ratio, own.mismatch) for own in fitted]
        if self._run.fitted.get(self._track, [None])[0] != basis:
            fit = parameter_regions if self._is_benchmark else fit_regions
            self._run.fitted[self._track] = basis, fit(fitted, self._threshold)
        return list(self._run.fitted[self._track][1])

    def second_attempt(self) -> Regions | None:
        """Other regions, if one failed its test and the cases that refuted it suggest any."""
        tests = filter(None, map(self.validation, self.regions))
        if self.spent or not any(test.failed for test in tests):
            return None
        regions = tuple(fit_regions(self.results, self._threshold))
        if not regions or set(regions) == set(self.regions):
            return None
        return Regions.of(self._track, regions, (result.case.id for result in self._checks))

    @property
    def _checks(self) -> list[Result]:
        checks = (result for result in self.results if result.case.origin is Origin.CHECK)
        return [result for result in checks if result.case.id not in self.spent]

    def findings(self) -> Iterator[Finding]:
        yield from self._broken(Kind.MISMATCH, lambda result: bool(result.mismatch))
        # An input that runner made up, and that ref cannot take, says nothing of the library.
        for side in ("new",) if self.results[0].case.load.is_found else ("new", "ref", "both"):
            yield from self._broken(Kind.FAILED, partial(_failed_on, side))
        yield from self._timed()

    def _broken(self, kind: Kind, shows: Callable[[Result], bool]) -> Iterator[Finding]:
        if not (left := list(filter(shows, self._drawn))):
            return
        known = [result for result in self.results if result.was_run or shows(result)]
        described = [result.case.features for result in known]
        rules = parameter_rules if self._is_benchmark else separating
        for conditions in rules(described, list(map(shows, known))):
            if own := _inside(conditions, left):
                left = _without(left, own)
                showing = list(filter(shows, _inside(conditions, known)))
                inside = _without(_inside(conditions, self._drawn), own)
                rest = [result for result in inside if result.was_run]
                yield self._finding(kind, conditions, own, showing, rest)
        if left:
            yield self._finding(kind, None, left, left)

    def _timed(self) -> list[Finding]:
        """At most three. The least of the regions gives way to a slowdown that none describes."""
        tested = [(region, self.validation(region)) for region in self.regions]
        failed = {region.sign: test for region, test in reversed(tested) if test and test.failed}
        ruled = worst_first(
            replace(finding, validation=test)
            for region, test in tested
            if not (test and test.failed) and (finding := self._of_region(region))
        )
        if len(ruled) == MOST_REGIONS and self._outweighs(1, ruled, by=2):
            ruled.remove(min(ruled, key=lambda finding: sum(_departures(finding.results))))
        found = list(ruled)
        for sign, kind in _KINDS.items():
            left = self._left_over(sign, ruled)
            is_notable = sign in failed or self._outweighs(sign, ruled, by=1)
            if left and is_notable and len(found) < MOST_REGIONS:
                unruled = self._change(sign, None, left, left)
                found.append(replace(unruled, validation=failed.get(sign)))
            elif kin := [place for place, finding in enumerate(found) if finding.kind is kind]:
                found[kin[0]] = replace(found[kin[0]], strays=tuple(left))
        return [replace(finding, others=self._others(finding.kind, found)) for finding in found]

    def validation(self, region: Region) -> Validation | None:
        tried = list(filter(_is_tried, _inside(region.conditions, self._checks)))
        held = sum(changed(result, region.sign, self._threshold) for result in tried)
        return Validation(held, len(tried)) if tried else None

    def _of_region(self, region: Region) -> Finding | None:
        inside = _inside(region.conditions, self.results)
        if not (own := [result for result in inside if is_confirmed(result, region.sign)]):
            return None
        showing = [result for result in inside if changed(result, region.sign, self._threshold)]
        decided = (Verdict.SAME, Verdict.SLOWER, Verdict.FASTER)
        others = _without(_inside(region.conditions, self._drawn), own)
        rest = [result for result in others if result.verdict in decided]
        return self._change(region.sign, region.conditions, own, showing, rest)

    def _left_over(self, sign: int, ruled: Sequence[Finding]) -> list[Result]:
        """A gain inside a slower region is that region's exception. A slowdown is never hidden."""
        told = [result for finding in ruled for result in finding.results]
        if sign < 0:
            told += [result for finding in ruled for result in finding.exceptions]
        left = _without([result for result in self._drawn if is_confirmed(result, sign)], told)
        return sorted(left, key=lambda result: -result.departure)

    def _outweighs(self, sign: int, ruled: Sequence[Finding], by: float) -> bool:
        """Whether the cases outside the regions tell `by` times more than those of their kind
        inside, in their sum or in their worst. A fixed cost tells only of losses of its size."""
        kin = [finding for finding in ruled if finding.kind is _KINDS[sign]]
        growing = (finding for finding in kin if not finding.fixed_cost)
        told = _departures(result for finding in growing for result in finding.results)
        least = BEYOND_FIXED * max((finding.fixed_cost for finding in kin), default=0)
        unruled = self._left_over(sign, ruled)
        left = _departures(result for result in unruled if abs(result.added) > least)
        return sum(left) > by * sum(told) or max(left, default=0) > by * max(told, default=0)

    def _change(
        self,
        sign: int,
        conditions: Conditions | None,
        own: Sequence[Result],
        showing: Sequence[Result],
        exceptions: Sequence[Result] = (),
    ) -> Finding:
        own = sorted(own, key=lambda result: -result.departure)
        growth = growth_of(own, self.results)
        # Without a rule, the worst case is what a reader needs to reproduce.
        typical = own[0].departure if conditions is None else statistics.median(_departures(own))
        if own[0].case.load.is_found:  # Its least inputs may show little of what its largest do.
            typical = max(typical, _OF_THE_WORST * own[0].departure)
        finding = self._finding(_KINDS[sign], conditions, own, showing, exceptions, typical)
        cost = None if conditions is None else cost_of(showing)
        return replace(finding, ratio=pooled_ratio(own), cost=cost, growth=growth)

    def _finding(
        self,
        kind: Kind,
        conditions: Conditions | None,
        own: Sequence[Result],
        showing: Sequence[Result],
        exceptions: Sequence[Result] = (),
        typical: float = 0,
    ) -> Finding:
        """`showing` includes hunted cases. The simplest is one whose change is about `typical`.

        It is confirmed, unless a hunted one has a script already.
        """
        scripts, profiled = self._run.reproducers, self._run.diagnoses

        refuted = {id for id in scripts if scripts[id].shows is False}
        is_given_up = len(refuted & {one.case.id for one in (*own, *showing)}) >= MOST_WITNESSES

        def plainness(result: Result) -> tuple[object, ...]:
            id = result.case.id
            unproven = (
                is_given_up and id not in scripts,
                id in refuted,
                id not in scripts,
                id not in profiled,
            )
            atypical = result.departure < 0.9 * typical, result.departure > 1.4 * typical > 0
            cost = result.departure < typical / 2, (result.new_seconds or 0) > _DEAR_CALL
            return result.is_layout, unproven, cost, atypical, result.case.intricacy

        scripted = (result for result in showing if result.case.id in scripts)
        simplest = min([*own, *scripted], key=plainness)
        text = self._words(conditions, own, bool(exceptions))
        op, device, _ = self._track
        return Finding(op, device, kind, conditions, text, list(own), simplest, tuple(exceptions))

    def _words(self, conditions: Conditions | None, own: Sequence[Result], partly: bool) -> str:
        first = own[0].case
        if first.figure:
            return ", ".join(result.case.figure for result in own)
        if first.benchmark:
            cases = [result.case for result in self.results]
            others = f" and {len(own) - 1:,} more" * (len(own) > 1)
            if conditions is None or (len(own) == 1 and not partly):
                return case_text(first) + others
            return "nearly " * (partly and not conditions) + parameters_text(conditions, cases)
        if conditions is not None:
            text = region_text(conditions, [result.case.features for result in self.results])
            return f"nearly {text}" if partly and not conditions else text
        if len(own) == 1:
            is_plain = first.load.is_found or not first.is_described
            return case_text(first) if is_plain else f"one case: {case_text(first)}"
        if len({result.case.all_but_size for result in own}) == 1 and first.load.is_found:
            return ladder_text([result.case for result in own])
        if first.load.is_found:
            return f"some inputs; the worst: {case_text(first)}"
        shared = shared_kind([result.case for result in own], [each.case for each in self.results])
        return f"{f'some {shared}' if shared else 'no reliable rule'}; such as {case_text(first)}"

    def _others(self, kind: Kind, findings: Sequence[Finding]) -> Ratio | None:
        kin = (finding for finding in findings if finding.kind is kind)
        told = [result for finding in kin for result in (*finding.results, *finding.strays)]
        return pooled_ratio([result for result in _without(self._drawn, told) if result.ratio])


def _inside(conditions: Conditions, results: Sequence[Result]) -> list[Result]:
    return [result for result in results if all_hold(conditions, result.case.features)]


def _is_tried(result: Result) -> bool:
    """A case that the budget left without its two measurements does not count."""
    return len(result.measurements) > 1 or bool(result.ratio and not result.next_stage)


def _departures(results: Iterable[Result]) -> list[float]:
    return [result.departure for result in results]


def _failed_on(side: str, result: Result) -> bool:
    return bool(result.verdict is Verdict.FAILED and result.failure and result.failure.side == side)


def _without(results: Sequence[Result], taken: Sequence[Result]) -> list[Result]:
    ids = {result.case.id for result in taken}
    return [result for result in results if result.case.id not in ids]
