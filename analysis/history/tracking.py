"""From tonight's verdicts and the last night's memory to what is new, still open and fixed."""

import statistics
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from analysis.builds import identity
from analysis.cases import Case
from analysis.findings import Finding, Kind
from analysis.history.nights import Memory, Regression, State
from analysis.results import Result
from analysis.summary import Summary
from analysis.verdicts import Verdict

_WATCHED_EACH = 3
Results = Mapping[str, Result]


@dataclass(frozen=True)
class Tracker:
    """`remeasure` measures cases afresh, against the reference (None) or an earlier build. It
    gives no results for a build that is gone."""

    before: Memory
    summary: Summary
    remeasure: Callable[[Sequence[Case], str | None], Results]

    def memory(self) -> Memory:
        regressions = [self._carried_on(each) for each in self.before.open]
        findings = [each for each in self.summary.findings if each.kind is not Kind.FASTER]
        suspects = [(each, own) for each in findings if (own := self._unexplained(each))]
        worsening = [each for each in regressions if self._is_worse(each, self._results)]

        wanted: dict[str | None, list[Case]] = defaultdict(list)
        for finding, results in suspects:
            for each in results:
                wanted[self._judge_of(finding, each)].append(each.case)
        for regression in worsening:
            for build in (None, regression.environment):
                wanted[build] += regression.cases
        again = {build: self.remeasure(cases, build) for build, cases in wanted.items()}

        regressions = [
            self._worse(each) if each in worsening and self._stays_worse(each, again) else each
            for each in regressions
        ]
        doubted = []
        for finding, results in suspects:
            second = {r.case.id: again[self._judge_of(finding, r)].get(r.case.id) for r in results}
            confirmed = [r for r in results if (found := second[r.case.id]) and found.regressed]
            regressions += [self._new(finding, confirmed)] if confirmed else []
            doubted += [
                r.case for r in results if r not in confirmed and not self._judge_of(finding, r)
            ]
        closed = [c for e in regressions if not e.state.is_open for c in e.cases[:_WATCHED_EACH]]
        watched = {each.id: each for each in (*self.before.watched, *closed)}
        return Memory(
            tuple(sorted(regressions, key=lambda each: list(State).index(each.state))),
            tuple(watched.values()),
            tuple(doubted),
            self._ratios({each.id for each in doubted}),
            self._reference,
            tuple(sorted({*self.before.devices, *self.summary.by_device})),
        )

    @cached_property
    def _results(self) -> Results:
        return {each.case.id: each for each in self.summary.results}

    @cached_property
    def _reference(self) -> str:
        return identity(self.summary.manifest.ref)

    @property
    def _moved(self) -> bool:
        return self._reference != self.before.reference

    def _carried_on(self, regression: Regression) -> Regression:
        """An undecided or unmeasured case keeps it open."""
        results = [self._results.get(each.id) for each in regression.cases]
        cleared = (Verdict.SAME, Verdict.FASTER)
        gone = all(each and each.verdict in cleared and not each.regressed for each in results)
        closed = State.ACCEPTED if self._moved else State.FIXED
        ratios = _ratios_of(regression.cases, self._results)
        return replace(
            regression,
            state=closed if gone else State.OPEN,
            ratio=_mean(ratios),
            levels=ratios if self._moved else regression.levels,
        )

    def _related(self, finding: Finding) -> list[Regression]:
        key = (finding.op, finding.device, finding.kind)
        same = (each for each in self.before.open if (each.op, each.device, each.kind) == key)
        return [each for each in same if self._carried_on(each).state.is_open]

    def _unexplained(self, finding: Finding) -> list[Result]:
        """Beside an open regression, a case that was nearly this slow before is no news."""
        related = self._related(finding)
        known = {case.id for each in related for case in each.cases}
        results = [each for each in finding.results if each.regressed and each.case.id not in known]
        if not related:
            return results
        last = {} if self._moved else self.before.ratios
        return [
            each
            for each in results
            if not each.ratio
            or finding.kind is not Kind.SLOWER
            or each.ratio.low > last.get(each.case.id, 0) * (1 + self.summary.threshold)
        ]

    def _judge_of(self, finding: Finding, result: Result) -> str | None:
        """A case with no past may belong to an open regression. Then it was as slow in the build
        that alerted, which so takes the reference's place in the second run."""
        related = self._related(finding)
        has_past = not self._moved and result.case.id in self.before.ratios
        was_doubted = result.case.id in {each.id for each in self.before.doubted}
        if not related or has_past or was_doubted:
            return None
        return max(related, key=lambda each: each.since).environment

    def _is_worse(self, regression: Regression, results: Results) -> bool:
        if regression.kind is not Kind.SLOWER or not regression.state.is_open:
            return False
        now = _ratios_of(regression.cases, results)
        growth = {id: now[id] / level for id, level in regression.levels.items() if id in now}
        return (_mean(growth) or 0) > 1 + self.summary.threshold

    def _stays_worse(self, regression: Regression, again: Mapping[str | None, Results]) -> bool:
        """A large ratio drifts from night to night, so the build that alerted has a veto."""
        direct = _mean(_ratios_of(regression.cases, again[regression.environment]))
        is_vetoed = direct is not None and direct <= 1 + self.summary.threshold
        return self._is_worse(regression, again[None]) and not is_vetoed

    def _worse(self, regression: Regression) -> Regression:
        levels = _ratios_of(regression.cases, self._results)
        environment = self.summary.manifest.new.environment
        return replace(regression, state=State.WORSE, levels=levels, environment=environment)

    def _new(self, finding: Finding, confirmed: list[Result]) -> Regression:
        cases = sorted((each.case for each in confirmed), key=lambda each: each.elements)
        levels, manifest = _ratios_of(cases, self._results), self.summary.manifest
        rule = f"{finding.condition}; {finding.reason}" if finding.reason else finding.condition
        return Regression(
            cases[0].id, State.NEW, finding.kind, finding.op, finding.device, rule,
            manifest.started, tuple(cases), _mean(levels), levels, manifest.new.environment,
        )  # fmt: skip

    def _ratios(self, doubted: set[str]) -> dict[str, float]:
        return dict(self._kept_ratios(doubted, {} if self._moved else self.before.ratios))

    def _kept_ratios(
        self, doubted: set[str], last: Mapping[str, float]
    ) -> Iterator[tuple[str, float]]:
        for id, each in self._results.items():
            if each.ratio and each.verdict is not Verdict.UNDECIDED and id not in doubted:
                yield id, round(each.ratio.value, 4)
            elif id in last:
                yield id, last[id]


def _ratios_of(cases: Sequence[Case], results: Results) -> dict[str, float]:
    found = (results.get(each.id) for each in cases)
    return {each.case.id: each.ratio.value for each in found if each and each.ratio}


def _mean(ratios: Mapping[str, float]) -> float | None:
    return statistics.geometric_mean(ratios.values()) if ratios else None
