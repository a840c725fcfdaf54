"""The one rule that turns what was measured into passed, regression or unknown.

Every command, report and service takes its result from here. docs/running.md has the rule in words.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from runner.analysis.errors import Exit
from runner.analysis.runs.grouping import grouped
from runner.analysis.runs.metrics import Metric
from runner.analysis.runs.run import Run
from runner.analysis.text import units
from runner.analysis.verdicts.reasons import account_of, mishaps_of, remedy_for
from runner.analysis.verdicts.results import Result, hunted_results, results_of
from runner.analysis.verdicts.standing import Standing

# A confirmed slowdown speaks for the suspects of its operator that are up to this much larger.
_SPOKEN_FOR = 2
_MOST_TOLD = 4


class Ruling(StrEnum):
    PASSED = "passed"
    REGRESSION = "regression"
    UNKNOWN = "unknown"


@dataclass(frozen=True)
class Evidence:
    """One case, as the gate sees it.

    question  what the user asked about, which one answered case can answer: an operator, say
    account   what was seen, to follow the `name`: "is 1.30x slower"
    insists   the user named the question, so it needs an answer even if no case can run
    """

    id: str
    name: str
    question: Hashable
    standing: Standing
    account: str
    ratio: float | None = None
    metric: Metric = Metric.TIME
    insists: bool = False


@dataclass(frozen=True)
class Gate:
    """Each part is in words.

    doubts     what looks like a regression but is unsettled, and what has no answer
    mishaps    what went wrong with runner itself or with its records
    suspects   the ids of the cases that look like regressions, the worst first
    unsettled  those, and the ids of the other cases that the doubts are about
    """

    regressions: tuple[str, ...] = ()
    doubts: tuple[str, ...] = ()
    mishaps: tuple[str, ...] = ()
    suspects: tuple[str, ...] = ()
    unsettled: tuple[str, ...] = ()
    # What would settle an unknown result.
    remedy: str = ""

    @property
    def ruling(self) -> Ruling:
        if self.regressions:
            return Ruling.REGRESSION
        return Ruling.UNKNOWN if self.doubts or self.mishaps else Ruling.PASSED

    @property
    def reasons(self) -> list[str]:
        if self.regressions:
            return [*self.regressions, *self.mishaps]
        reasons = [*self.mishaps, *self.doubts]
        return [*reasons, f"to settle it: {self.remedy}"] if reasons and self.remedy else reasons

    @property
    def warnings(self) -> list[str]:
        """What a report for people opens with. Its findings tell of the regressions."""
        if self.ruling is not Ruling.UNKNOWN:
            return [f"Incomplete: {mishap}" for mishap in self.mishaps]
        reasons = [*self.mishaps, *self.doubts]
        if len(reasons) > _MOST_TOLD:
            reasons[_MOST_TOLD - 1 :] = [f"{len(reasons) - _MOST_TOLD + 1} more in the JSON report"]
        remedy = [f"To settle it: {self.remedy}"] if self.remedy else []
        return [*(f"Unknown: {reason}" for reason in reasons), *remedy]

    def status(self, exit_zero: bool = False) -> Exit:
        """`exit_zero` forgives a regression, and nothing that came with it."""
        if self.ruling is Ruling.REGRESSION and not exit_zero:
            return Exit.REGRESSION
        return Exit.NOT_MEASURED if self.mishaps or self.ruling is Ruling.UNKNOWN else Exit.OK

    def fields(self) -> dict[str, object]:
        return {"result": self.ruling, "reasons": self.reasons}


def decide(cases: Sequence[Evidence], mishaps: Sequence[str] = ()) -> Gate:
    cases = sorted(cases, key=lambda case: -(case.ratio or float("inf")))
    questions = _by_question(cases)
    regressed = [case for case in cases if case.standing is Standing.REGRESSED]
    suspects = [case for own in questions for case in _suspects(own)]
    unanswered = [own for own in questions if _lacks_answer(own)]
    shortfalls = list(_shortfalls(cases))
    doubts = [*map(_told, _by_question(suspects)), *(shortfalls or _told_together(unanswered))]
    still_open = [case for own in unanswered for case in own]
    still_open += [case for case in cases if shortfalls and case.standing is Standing.OPEN]
    return Gate(
        tuple(map(_told, _by_question(regressed))),
        tuple(doubts),
        tuple(mishaps),
        tuple(case.id for case in suspects),
        tuple(dict.fromkeys(case.id for case in suspects + still_open)),
    )


def _by_question(cases: Sequence[Evidence]) -> list[list[Evidence]]:
    return list(grouped(cases, lambda case: case.question).values())


def _suspects(cases: Sequence[Evidence]) -> list[Evidence]:
    confirmed = [case.ratio or 0 for case in cases if case.standing is Standing.REGRESSED]
    spoken_for = _SPOKEN_FOR * max(confirmed, default=0)
    suspects = (case for case in cases if case.standing is Standing.SUSPECT)
    return [case for case in suspects if (case.ratio or 1) > spoken_for]


def _lacks_answer(cases: Sequence[Evidence]) -> bool:
    standings = {case.standing for case in cases}
    if standings & {Standing.REGRESSED, Standing.SUSPECT, Standing.ANSWERED}:
        return False
    return Standing.OPEN in standings or (cases[0].insists and Standing.UNANSWERABLE in standings)


def _shortfalls(cases: Sequence[Evidence]) -> Iterator[str]:
    """At least half of the cases need an answer, under each metric."""
    asked = [case for case in cases if case.standing is not Standing.UNASKED]
    if not asked:
        yield "nothing was compared"
    for metric, own in grouped(asked, lambda case: case.metric).items():
        lacking = [case for case in own if case.standing in (Standing.OPEN, Standing.UNANSWERABLE)]
        if 2 * len(lacking) > len(own):
            share = metric.naming(f"{len(lacking):,} of {units.plural(len(own), 'case')}")
            yield f"{share} got no answer; for example, {lacking[0].name} {lacking[0].account}"


def _told(cases: Sequence[Evidence]) -> str:
    worst, *others = cases
    more = f" (and {units.plural(len(others), 'more case')})" if others else ""
    return f"{worst.name} {worst.account}{more}"


def _told_together(unanswered: Sequence[Sequence[Evidence]]) -> list[str]:
    if not unanswered:
        return []
    first, more = unanswered[0][0], len(unanswered) - 1
    others = f", nor for {more:,} more" if more else ""
    return [f"there is no answer for {first.name}, which {first.account}{others}"]


def gate(run: Run, results: Sequence[Result] | None = None) -> Gate:
    """`results` saves working out those of the run's own cases again.

    A hunted case was chosen for its ratio, so it answers nothing. It can still raise a doubt.
    """
    hunted = hunted_results(run)
    counted = [
        *(results_of(run) if results is None else results),
        *(result for result in hunted if result.standing in (Standing.SUSPECT, Standing.REGRESSED)),
    ]
    found = decide([_evidence(run, result) for result in counted], list(mishaps_of(run)))
    bugs = [failure.case for failure in run.failures.values() if failure.internal]
    return replace(found, remedy=remedy_for(run, [*found.unsettled, *bugs]))


def _evidence(run: Run, result: Result) -> Evidence:
    case, options = result.case, run.manifest.options
    # Fuzzed cases are a sample of their operator's. Exact ones are each wanted for themselves.
    is_exact = bool(options.cases_from) or case.load.is_collected
    standing, insists = result.standing, case.op in options.ops or bool(options.suite)
    if standing is Standing.UNANSWERABLE and not (result.failure or result.ratio or insists):
        standing = Standing.UNASKED  # It ran, and what it gives is random or of no known kind.
    return Evidence(
        case.id,
        units.in_one_line(case.text if case.op == "stmt" or case.benchmark else case.op),
        case.id if is_exact else case.track,
        standing,
        account_of(result),
        result.ratio.value if result.ratio else None,
        case.metric,
        insists,
    )
