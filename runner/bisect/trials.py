"""The cases of a bisection, and one comparison of two builds on them."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from runner.analysis.errors import UserError
from runner.analysis.findings.finding import Kind
from runner.analysis.findings.summary import Summary
from runner.analysis.text.secrets import hidden
from runner.analysis.verdicts.results import Result
from runner.bisect.candidates import Candidate
from runner.bisect.search import BuildTrial, Grade, graded
from runner.comparison.comparison import compare
from runner.comparison.display import Display
from runner.comparison.earlier_runs import settings_again
from runner.settings import Resources

_MOST_CASES = 5


def chosen_cases(summary: Summary, finding: int | None, ids: Sequence[str]) -> dict[str, Result]:
    """The given cases, or those of a finding that show it best."""
    if ids:
        named = (_named(start, summary.results + summary.hunted) for start in ids)
        return {result.case.id: result for result in named}
    number, findings = finding or 1, summary.findings
    if number > len(findings) or findings[number - 1].kind is Kind.FASTER:
        raise UserError(
            f"finding {number} of {summary.run.folder} is no regression; name cases with --case"
        )
    results = findings[number - 1].results
    best = sorted(results, key=lambda result: -result.ratio.low if result.ratio else 0)
    return {result.case.id: result for result in best[:_MOST_CASES]}


def _named(start: str, results: Sequence[Result]) -> Result:
    found = [result for result in results if result.case.id.startswith(start)]
    if len(found) != 1:
        raise UserError(f"the run has {len(found) or 'no'} cases whose id starts with {start!r}")
    return found[0]


@dataclass
class TrialRuns:
    """Each is a run of its own, in a folder under `resources.out`."""

    run: Path
    cases: dict[str, Result]
    builds: Sequence[Candidate]
    resources: Resources
    display: Display
    count: int = 0

    def measure(self, ref: int, new: int) -> BuildTrial:
        assert self.resources.out
        before, after = self.builds[ref], self.builds[new]
        self.display.say(f"trying {after.name} against {before.name}")
        self.count += 1
        out = self.resources.out / str(self.count)
        try:
            settings = settings_again(self.run, list(self.cases), before.make(), after.make())
            settings = settings.updated(hunt=False, accepted=())
            outcome = compare(settings, replace(self.resources, out=out), self.display)
            if outcome.stopped_by:
                raise outcome.stopped_by
        except UserError as error:
            self.display.warn(f"skipping {after.name}: {error}")
            reason = hidden(str(error)).splitlines()[0]
            return BuildTrial(ref, new, Grade.SKIPPED, reason=reason, run=out)
        results = outcome.summary.results
        ratios = [result.ratio.value for result in results if result.ratio]
        grade, reason = graded(results, self.cases)
        if grade is Grade.GOOD and (mishaps := outcome.summary.gate.mishaps):
            grade, reason = Grade.UNDECIDED, mishaps[0]
        ratio = statistics.geometric_mean(ratios) if ratios else None
        return BuildTrial(ref, new, grade, ratio, reason, out)
