"""A whole bisection, and what it prints."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from runner.analysis.errors import UserError
from runner.analysis.findings.summary import Summary
from runner.analysis.runs import run_folder
from runner.analysis.runs.metrics import Metric
from runner.analysis.text import secrets
from runner.analysis.text.tables import paragraph, text_table
from runner.bisect.candidates import Candidate
from runner.bisect.search import BuildTrial, Conclusion, Grade, Search
from runner.bisect.trials import TrialRuns, chosen_cases
from runner.comparison.display import Display
from runner.comparison.earlier_runs import settings_again
from runner.comparison.recording import unused_folder
from runner.settings import Resources


@dataclass(frozen=True)
class Bisection:
    names: list[str]
    conclusion: Conclusion
    trials: list[BuildTrial]
    metric: Metric

    def as_text(self) -> str:
        names, found, metric = self.names, self.conclusion, self.metric
        if found.first_slow is None:
            verdict = f"undecided: {found.reason}"
        elif metric.label:
            verdict = f"{names[found.first_slow]} is the first build that {metric.predicate(None)}"
        else:
            verdict = f"{names[found.first_slow]} is the first slow build"
        if found.possible:
            verdict += f"; it may be {' or '.join(names[build] for build in found.possible)}"
        if found.last_good is not None:
            verdict += f"; {names[found.last_good]} is good"
        heading = ["build", "against", "change", "result", "run"]
        return f"{paragraph(verdict)}\n\n{text_table(heading, map(self._row, self.trials))}\n"

    def _row(self, trial: BuildTrial) -> list[str]:
        takes_more = trial.grade is Grade.SLOW and not self.metric.is_in_seconds
        return [
            self.names[trial.new],
            "itself" if trial.ref == trial.new else self.names[trial.ref],
            self.metric.change(trial.ratio) if trial.ratio else "",
            self.metric.words[0] if takes_more else trial.grade,
            trial.reason or str(trial.run),
        ]

    def as_json(self) -> str:
        names: dict[int | None, str] = dict(enumerate(self.names))
        trials = [
            {"build": names[trial.new], "against": names[trial.ref], "result": trial.grade}
            | {"ratio": trial.ratio, "reason": trial.reason, "run": str(trial.run)}
            for trial in self.trials
        ]
        document = {
            "format": 1,
            "metric": self.metric,
            "first_slow": names.get(self.conclusion.first_slow),
            "last_good": names.get(self.conclusion.last_good),
            "suspects": [names[build] for build in self.conclusion.possible],
            "reason": self.conclusion.reason,
            "trials": trials,
        }
        return json.dumps(document, indent=2) + "\n"


def bisect(
    run: Path,
    finding: int | None,
    ids: Sequence[str],
    builds: Sequence[Candidate],
    resources: Resources,
    display: Display,
) -> Bisection:
    if len(builds) < 2:
        raise UserError("give two builds or more, oldest first")
    summary = Summary(run_folder.read_run(run))
    cases = chosen_cases(summary, finding, ids)
    if resources.out:
        run_folder.check_unused(resources.out)
    resources = replace(resources, out=resources.out or unused_folder())
    # A secret that is not given is an error now, and not a skipped build later.
    settings_again(run, list(cases), builds[0].name, builds[1].name)
    trials = TrialRuns(run, cases, builds, resources, display)
    names = [secrets.hidden(build.name) for build in builds]
    slow = summary.manifest.new
    own = (slow.environment, f"{slow.build.library}=={slow.build.version}", slow.provenance[-10:])
    likely = next((names.index(name) for name in own if name in names), None)
    search = Search(len(builds), trials.measure, likely)
    metric = next(iter(cases.values())).case.metric
    return Bisection(names, search.run(), search.trials, metric)
