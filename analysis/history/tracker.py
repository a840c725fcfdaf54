"""From tonight's verdicts and the last night's memory to what is new, still open and fixed."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf

from runner.analysis.findings.builds import identity
from runner.analysis.findings.finding import Finding, Kind
from runner.analysis.findings.region_fit import separating
from runner.analysis.findings.summary import Summary
from runner.analysis.findings.wording import case_text, region_text
from runner.analysis.history.nights import Memory, Regression, State
from runner.analysis.runs.cases import Case
from runner.analysis.runs.metrics import Track
from runner.analysis.verdicts.decision import Verdict
from runner.analysis.verdicts.results import Result

_WATCHED_EACH = 3
ResultsById = Mapping[str, Result]


@dataclass(frozen=True)
class Tracker:
    """`remeasure` measures cases afresh, against the reference (None) or an earlier build. It
    gives no results for a build that is gone."""

    before: Memory
    summary: Summary
    remeasure: Callable[[Sequence[Case], str | None], ResultsById]

    def memory(self) -> Memory:
        findings = [each for each in self.summary.findings if each.kind is not Kind.FASTER]
        suspects = [(each, own) for each in findings if (own := self._unexplained(each))]
        worsening = [each for each in self._known if self._is_worse(each, self._results)]
        again = self._second_runs(suspects, worsening)
        regressions = [
            self._worse(each) if each in worsening and self._stays_worse(each, again) else each
            for each in self._known
        ]
        new: list[tuple[Finding, list[Result]]] = []
        doubted: list[Case] = []
        for finding, results in sorted(suspects, key=lambda each: each[0].conditions is None):
            judges = [(result, self._judge_of(finding, result, again)) for result in results]
            second = [(each, judge, again[judge].get(each.case.id)) for each, judge in judges]
            confirmed = [each for each, _, found in second if found and found.regressed]
            doubted += [e.case for e, judge, _ in second if not judge and e not in confirmed]
            kin = next((own for other, own in new if _key(other) == _key(finding)), None)
            if kin and finding.conditions is None:  # What a rule left over is no second regression.
                kin += confirmed
            elif confirmed:
                new.append((finding, confirmed))
        regressions += [self._new(*each) for each in new]
        closed = [c for e in regressions if not e.state.is_open for c in e.cases[:_WATCHED_EACH]]
        return Memory(
            tuple(sorted(regressions, key=lambda each: list(State).index(each.state))),
            tuple({each.id: each for each in (*self.before.watched, *closed)}.values()),
            tuple(doubted),
            dict(self._last_ratios({each.id for each in doubted})),
            self._reference,
            tuple(sorted({*self.before.devices, *self.summary.by_device})),
        )

    def _second_runs(
        self, suspects: list[tuple[Finding, list[Result]]], worsening: list[Regression]
    ) -> dict[str | None, ResultsById]:
        wanted: dict[str | None, list[Case]] = defaultdict(list)
        for finding, results in suspects:
            for each in results:
                wanted[self._judge_of(finding, each, {})].append(each.case)
        for regression in worsening:
            for build in (None, regression.environment):
                wanted[build] += regression.cases
        again: dict[str | None, ResultsById] = {
            build: self.remeasure(cases, build) for build, cases in wanted.items() if build
        }
        wanted[None] += [
            result.case
            for finding, results in suspects
            for result in results
            if self._judge_of(finding, result, {}) and not self._judge_of(finding, result, again)
        ]
        return again | {None: self.remeasure(wanted[None], None) if wanted[None] else {}}

    @cached_property
    def _known(self) -> list[Regression]:
        return [part for each in self.before.open for part in self._carried_on(each)]

    @cached_property
    def _results(self) -> ResultsById:
        return {each.case.id: each for each in self.summary.results}

    @cached_property
    def _reference(self) -> str:
        return identity(self.summary.manifest.ref)

    @property
    def _moved(self) -> bool:
        return self._reference != self.before.reference

    @property
    def _earlier_ratios(self) -> Mapping[str, float]:
        return {} if self._moved else self.before.ratios

    def _carried_on(self, regression: Regression) -> Iterator[Regression]:
        """An undecided or unmeasured case keeps it open. Cases that have clearly recovered while
        others have not are a fix of their own."""
        results = {c.id: found for c in regression.cases if (found := self._results.get(c.id))}
        good = (Verdict.SAME, Verdict.FASTER)
        cleared = {
            id for id, each in results.items() if each.verdict in good and not each.regressed
        }
        if len(cleared) < len(regression.cases):
            now, limit = _ratios_of(regression.cases, results), 1 + self.summary.threshold
            cleared = {id for id in cleared if regression.levels.get(id, inf) > now[id] * limit**2}
        closed = State.ACCEPTED if self._moved else State.FIXED
        entries = {id: each.acceptance for id, each in results.items() if each.is_accepted}
        if (
            entries
            and regression.kind is Kind.SLOWER
            and len(cleared | entries.keys()) == len(regression.cases)
        ):
            rule = f"{regression.rule}; accepted {next(iter(entries.values()))}"
            ratio = _mean(_ratios_of(regression.cases, results))
            yield replace(regression, state=State.ACCEPTED, rule=rule, ratio=ratio)
            return
        for state, wanted in ((State.OPEN, False), (closed, True)):
            cases = tuple(each for each in regression.cases if (each.id in cleared) == wanted)
            ratios = _ratios_of(cases, results)
            if cases:
                is_whole = not wanted or len(cases) == len(regression.cases)
                yield replace(
                    regression,
                    state=state,
                    id=cases[0].id,
                    cases=cases,
                    rule=regression.rule if is_whole else _part(regression, cleared),
                    ratio=_mean(ratios),
                    levels=ratios if self._moved else regression.levels,
                )

    def _related(self, finding: Finding) -> list[Regression]:
        return [each for each in self._known if each.state.is_open and _key(each) == _key(finding)]

    def _unexplained(self, finding: Finding) -> list[Result]:
        """Beside an open regression, a case that was nearly this slow before is no news."""
        related = self._related(finding)
        known = {case.id for each in related for case in each.cases}
        own = (*finding.results, *finding.strays)
        results = [each for each in own if each.regressed and each.case.id not in known]
        if not related or finding.kind is not Kind.SLOWER:
            return results
        last, limit = self._earlier_ratios, 1 + self.summary.threshold
        return [e for e in results if not e.ratio or e.ratio.low > last.get(e.case.id, 0) * limit]

    def _judge_of(
        self, finding: Finding, result: Result, again: Mapping[str | None, ResultsById]
    ) -> str | None:
        """A case with no past may belong to an open regression. Then it was as slow in the build
        that alerted, which so takes the reference's place in the second run.

        If `again` shows that build to be gone, a case that is slower than any of the open
        regression's goes back to the reference.
        """
        related = self._related(finding)
        has_past = result.case.id in self._earlier_ratios
        was_doubted = result.case.id in {each.id for each in self.before.doubted}
        if not related or has_past or was_doubted:
            return None
        build = max(related, key=lambda regression: regression.since).environment
        worst = max((level for known in related for level in known.levels.values()), default=inf)
        is_beyond = result.ratio and result.ratio.low > worst * (1 + self.summary.threshold)
        return None if is_beyond and again.get(build) == {} else build

    def _is_worse(self, regression: Regression, results: ResultsById) -> bool:
        if regression.kind is not Kind.SLOWER or not regression.state.is_open:
            return False
        now = _ratios_of(regression.cases, results)
        growth = {id: now[id] / level for id, level in regression.levels.items() if id in now}
        return (_mean(growth) or 0) > 1 + self.summary.threshold

    def _stays_worse(self, regression: Regression, again: Mapping[str | None, ResultsById]) -> bool:
        """A large ratio drifts from night to night, so the build that alerted has a veto."""
        direct = _mean(_ratios_of(regression.cases, again[regression.environment]))
        is_vetoed = direct is not None and direct <= 1 + self.summary.threshold
        return self._is_worse(regression, again[None]) and not is_vetoed

    def _worse(self, regression: Regression) -> Regression:
        levels = _ratios_of(regression.cases, self._results)
        environment = self.summary.manifest.new.environment
        return replace(regression, state=State.WORSE, levels=levels, environment=environment)

    def _new(self, finding: Finding, confirmed: list[Result]) -> Regression:
        cases = sorted((each.case for each in confirmed), key=lambda each: each.size)
        levels, manifest = _ratios_of(cases, self._results), self.summary.manifest
        rule = f"{finding.condition}; {finding.reason}" if finding.reason else finding.condition
        return Regression(
            cases[0].id, State.NEW, finding.kind, finding.op, finding.device, rule,
            manifest.started, tuple(cases), _mean(levels), levels, manifest.new.environment,
        )  # fmt: skip

    def _last_ratios(self, doubted: set[str]) -> Iterator[tuple[str, float]]:
        for id, each in self._results.items():
            if each.ratio and each.verdict is not Verdict.UNDECIDED and id not in doubted:
                yield id, round(each.ratio.value, 4)
            elif id in self._earlier_ratios:
                yield id, self._earlier_ratios[id]


def _key(each: Finding | Regression) -> tuple[Track, Kind]:
    return each.track, each.kind


def _part(regression: Regression, ids: set[str]) -> str:
    cases = regression.cases
    described = [case.features for case in cases]
    regions = separating(described, [each.id in ids for each in cases])
    shared = "; or ".join(region_text(each, described) for each in regions if each)
    shared = shared or next(case_text(each) for each in cases if each.id in ids)
    return f"{shared}; part of: {regression.rule}"


def _ratios_of(cases: Sequence[Case], results: ResultsById) -> dict[str, float]:
    found = (results.get(each.id) for each in cases)
    return {each.case.id: each.ratio.value for each in found if each and each.ratio}


def _mean(ratios: Mapping[str, float]) -> float | None:
    return statistics.geometric_mean(ratios.values()) if ratios else None
