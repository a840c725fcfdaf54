"""Tells what a run has confirmed while it goes on, so that its user can stop early."""

from collections.abc import Iterator, Sequence

from runner.analysis.findings.wording import case_text
from runner.analysis.runs.metrics import Track
from runner.analysis.text import units
from runner.analysis.verdicts.decision import Verdict
from runner.analysis.verdicts.reasons import account_of
from runner.analysis.verdicts.results import Result

_MOST_AT_ONCE, _LONGEST_LINE = 6, 160


class News:
    """Each operator is told of once as a regression, and once as a gain."""

    def __init__(self) -> None:
        self._told: set[tuple[Track, bool]] = set()

    def lines(self, results: Sequence[Result]) -> Iterator[str]:
        """The worst case of each that is new, regressions first."""
        found = (own for own in results if own.regressed or own.verdict is Verdict.FASTER)
        fresh: dict[tuple[Track, bool], Result] = {}
        for result in sorted(found, key=_badness, reverse=True):
            if (key := (result.case.track, result.regressed)) not in self._told:
                fresh.setdefault(key, result)
        self._told.update(fresh)
        for result in list(fresh.values())[:_MOST_AT_ONCE]:
            case = result.case
            inputs = f" ({case_text(case)})" if case.is_described else ""
            line = f"confirmed: {units.in_one_line(case.text)} {account_of(result)}{inputs}"
            yield units.clipped(line, _LONGEST_LINE)
        if more := max(0, len(fresh) - _MOST_AT_ONCE):
            yield f"confirmed: changes in {units.plural(more, 'more operator')}"


def _badness(result: Result) -> tuple[bool, bool, float]:
    return result.regressed, bool(result.mismatch or result.failure), result.departure
