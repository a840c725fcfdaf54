"""One comparison of two builds, on the cases of a bisection."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from runner.analysis.errors import UserError
from runner.analysis.text.secrets import hidden
from runner.analysis.verdicts.results import Result
from runner.bisection.candidates import Candidate
from runner.bisection.search import BuildTrial, Grade, graded
from runner.comparison.comparison import compare
from runner.comparison.display import Display
from runner.comparison.earlier_runs import settings_again
from runner.settings import Resources


@dataclass
class TrialRuns:
    """Each is a run of its own, in a folder under `resources.out`."""

    run: Path
    resources: Resources
    display: Display
    count: int = 0

    def measure(
        self, cases: dict[str, Result], builds: Sequence[Candidate], ref: int, new: int
    ) -> BuildTrial:
        assert self.resources.out
        before, after = builds[ref], builds[new]
        self.display.say(f"trying {after.name} against {before.name}")
        self.count += 1
        out = self.resources.out / str(self.count)
        try:
            settings = settings_again(self.run, list(cases), before.make(), after.make())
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
        grade, reason = graded(results, cases)
        if grade is Grade.GOOD and (mishaps := outcome.summary.gate.mishaps):
            grade, reason = Grade.UNDECIDED, mishaps[0]
        ratio = statistics.geometric_mean(ratios) if ratios else None
        return BuildTrial(ref, new, grade, ratio, reason, out)
