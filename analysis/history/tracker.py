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
from runner.analysis.history.nights import AlertState, Memory, Regression, distinct
from runner.analysis.runs.cases import Case
from runner.analysis.runs.metrics import Track
from runner.analysis.verdicts.decision import Verdict
from runner.analysis.verdicts.results import Result

_WATCHED_EACH = 3
ResultsById = Mapping[str, Result]
# By the build that took the reference's place, or None.
SecondRuns = dict[str | None, ResultsById]


@dataclass(frozen=True)
class Tracker:
    """`remeasure` measures cases afresh, against the reference (None) or an earlier build. It
    gives no results for a build that is gone."""

    before: Memory
    summary: Summary
    remeasure: Callable[[Sequence[Case], str | None], ResultsById]

    def memory(self) -> Memory:
        findings = [found for found in self.summary.findings if found.kind is not Kind.FASTER]
        suspects = [(found, news) for found in findings if (news := self._unexplained(found))]
        worsening = [known for known in self._known if self._is_worse(known, self._results)]
        again = self._second_runs(suspects, worsening)
        regressions = [
            self._worse(known) if known in worsening and self._stays_worse(known, again) else known
            for known in self._known
        ]
        new: list[tuple[Finding, list[Result]]] = []
        doubted: list[Case] = []
        for finding, results in sorted(suspects, key=lambda suspect: suspect[0].conditions is None):
            confirmed = []
            for result in results:
                judge = self._judge_of(finding, result, again)
                if (second := again[judge].get(result.case.id)) and second.regressed:
                    confirmed.append(result)
                elif not judge:
                    doubted.append(result.case)
            kin = next((theirs for other, theirs in new if _key(other) == _key(finding)), None)
            if kin and finding.conditions is None:  # What a rule left over is no second regression.
                kin += confirmed
            elif confirmed:
                new.append((finding, confirmed))
        regressions += [self._new(finding, confirmed) for finding, confirmed in new]
        closed = [regression for regression in regressions if not regression.state.is_open]
        watched = [case for regression in closed for case in regression.cases[:_WATCHED_EACH]]
        regressions.sort(key=lambda regression: list(AlertState).index(regression.state))
        return Memory(
            tuple(regressions),
            distinct([*self.before.watched, *watched]),
            tuple(doubted),
            dict(self._last_ratios({case.id for case in doubted})),
            self._reference,
            tuple(sorted({*self.before.devices, *self.summary.by_device})),
        )

    def _second_runs(
        self, suspects: list[tuple[Finding, list[Result]]], worsening: list[Regression]
    ) -> SecondRuns:
        doubts = [(finding, result) for finding, results in suspects for result in results]
        wanted: dict[str | None, list[Case]] = defaultdict(list)
        for finding, result in doubts:
            wanted[self._judge_of(finding, result, {})].append(result.case)
        for regression in worsening:
            for build in (None, regression.environment):
                wanted[build] += regression.cases
        again: SecondRuns = {
            build: self.remeasure(cases, build) for build, cases in wanted.items() if build
        }
        for finding, result in doubts:
            if self._judge_of(finding, result, {}) and not self._judge_of(finding, result, again):
                wanted[None].append(result.case)
        return again | {None: self.remeasure(wanted[None], None) if wanted[None] else {}}

    @cached_property
    def _known(self) -> list[Regression]:
        return [part for known in self.before.open for part in self._carried_on(known)]

    @cached_property
    def _results(self) -> ResultsById:
        return {result.case.id: result for result in self.summary.results}

    @cached_property
    def _reference(self) -> str:
        return identity(self.summary.manifest.ref)

    @property
    def _limit(self) -> float:
        return 1 + self.summary.threshold

    @property
    def _moved(self) -> bool:
        return self._reference != self.before.reference

    @property
    def _earlier_ratios(self) -> Mapping[str, float]:
        return {} if self._moved else self.before.ratios

    def _carried_on(self, regression: Regression) -> Iterator[Regression]:
        """An undecided or unmeasured case keeps it open. Cases that have clearly recovered while
        others have not are a fix of their own."""
        ids = [case.id for case in regression.cases]
        results = {id: self._results[id] for id in ids if id in self._results}
        now, then = _ratios_of(regression.cases, results), regression.levels
        good = {id for id in results if results[id].verdict in (Verdict.SAME, Verdict.FASTER)}
        cleared = {id for id in good if not results[id].regressed}
        if len(cleared) < len(ids):
            cleared = {id for id in cleared if then.get(id, inf) > now[id] * self._limit**2}
        accepted = {id: result.acceptance for id, result in results.items() if result.is_accepted}
        is_settled = len(cleared | accepted.keys()) == len(ids)
        if accepted and is_settled and regression.kind is Kind.SLOWER:
            rule = f"{regression.rule}; accepted {next(iter(accepted.values()))}"
            yield replace(regression, state=AlertState.ACCEPTED, rule=rule, ratio=_mean(now))
            return
        closed = AlertState.ACCEPTED if self._moved else AlertState.FIXED
        for state, is_cleared in ((AlertState.OPEN, False), (closed, True)):
            cases = tuple(case for case in regression.cases if (case.id in cleared) == is_cleared)
            ratios = _ratios_of(cases, results)
            if cases:
                is_whole = not is_cleared or len(cases) == len(ids)
                yield replace(
                    regression,
                    state=state,
                    id=cases[0].id,
                    cases=cases,
                    rule=regression.rule if is_whole else _part(regression, cleared),
                    ratio=_mean(ratios),
                    levels=ratios if self._moved else then,
                )

    def _related(self, finding: Finding) -> list[Regression]:
        """Open ones of its operator, or of its cause."""
        cause, still_open = self._cause(finding), (old for old in self._known if old.state.is_open)
        return [old for old in still_open if _key(old) == _key(finding) or "" != cause == old.cause]

    def _cause(self, finding: Finding) -> str:
        """Without its line, which any edit moves."""
        culprit = self.summary.culprit(finding)
        return str(replace(culprit, line=0)) if culprit else ""

    def _unexplained(self, finding: Finding) -> list[Result]:
        """Beside an open regression, a case that was nearly this slow before is no news."""
        related = self._related(finding)
        known = {case.id for regression in related for case in regression.cases}
        last = self._earlier_ratios if related and finding.kind is Kind.SLOWER else {}
        return [
            result
            for result in (*finding.results, *finding.strays)
            if result.regressed and result.case.id not in known
            if not result.ratio or result.ratio.low > last.get(result.case.id, 0) * self._limit
        ]

    def _judge_of(self, finding: Finding, result: Result, again: SecondRuns) -> str | None:
        """A case with no past may belong to an open regression. Then it was as slow in the build
        that alerted, which so takes the reference's place in the second run.

        If `again` shows that build to be gone, a case that is slower than any of the open
        regression's goes back to the reference.
        """
        related = self._related(finding)
        has_past = result.case.id in self._earlier_ratios
        was_doubted = result.case.id in {case.id for case in self.before.doubted}
        if not related or has_past or was_doubted:
            return None
        build = max(related, key=lambda regression: regression.since).environment
        worst = max((level for known in related for level in known.levels.values()), default=inf)
        is_beyond = result.ratio and result.ratio.low > worst * self._limit
        return None if is_beyond and again.get(build) == {} else build

    def _is_worse(self, regression: Regression, results: ResultsById) -> bool:
        if regression.kind is not Kind.SLOWER or not regression.state.is_open:
            return False
        now = _ratios_of(regression.cases, results)
        growth = {id: now[id] / level for id, level in regression.levels.items() if id in now}
        return (_mean(growth) or 0) > self._limit

    def _stays_worse(self, regression: Regression, again: SecondRuns) -> bool:
        """A large ratio drifts from night to night, so the build that alerted has a veto."""
        direct = _mean(_ratios_of(regression.cases, again[regression.environment]))
        is_vetoed = direct is not None and direct <= self._limit
        return self._is_worse(regression, again[None]) and not is_vetoed

    def _worse(self, regression: Regression) -> Regression:
        levels = _ratios_of(regression.cases, self._results)
        environment = self.summary.manifest.new.environment
        return replace(regression, state=AlertState.WORSE, levels=levels, environment=environment)

    def _new(self, finding: Finding, confirmed: list[Result]) -> Regression:
        cases = sorted((result.case for result in confirmed), key=lambda case: case.size)
        levels, manifest = _ratios_of(cases, self._results), self.summary.manifest
        rule = f"{finding.condition}; {finding.reason}" if finding.reason else finding.condition
        return Regression(
            cases[0].id, AlertState.NEW, finding.kind, finding.op, finding.device, rule,
            manifest.started, tuple(cases), _mean(levels), levels, manifest.new.environment,
            self._cause(finding),
        )  # fmt: skip

    def _last_ratios(self, doubted: set[str]) -> Iterator[tuple[str, float]]:
        for id, result in self._results.items():
            if result.ratio and result.verdict is not Verdict.UNDECIDED and id not in doubted:
                yield id, round(result.ratio.value, 4)
            elif id in self._earlier_ratios:
                yield id, self._earlier_ratios[id]


def _key(change: Finding | Regression) -> tuple[Track, Kind]:
    return change.track, change.kind


def _part(regression: Regression, ids: set[str]) -> str:
    cases = regression.cases
    described = [case.features for case in cases]
    regions = separating(described, [case.id in ids for case in cases])
    shared = "; or ".join(region_text(region, described) for region in regions if region)
    shared = shared or next(case_text(case) for case in cases if case.id in ids)
    return f"{shared}; part of: {regression.rule}"


def _ratios_of(cases: Sequence[Case], results: ResultsById) -> dict[str, float]:
    found = (results.get(case.id) for case in cases)
    return {result.case.id: result.ratio.value for result in found if result and result.ratio}


def _mean(ratios: Mapping[str, float]) -> float | None:
    return statistics.geometric_mean(ratios.values()) if ratios else None
