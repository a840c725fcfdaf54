"""A whole bisection, and what it prints."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from runner.analysis.errors import UserError
from runner.analysis.reports.summary import Summary
from runner.analysis.runs import run_folder
from runner.analysis.runs.metrics import Metric
from runner.analysis.text import secrets
from runner.analysis.text.tables import paragraph, text_table
from runner.bisect.search import Answer, Search, Showing, Trial
from runner.bisect.trials import Candidate, Trials, chosen_cases
from runner.comparison.display import Display
from runner.comparison.earlier_runs import settings_again
from runner.comparison.recording import unused_folder
from runner.settings import Resources


@dataclass(frozen=True)
class Bisection:
    names: list[str]
    answer: Answer
    trials: list[tuple[Trial, Path]]
    metric: Metric = Metric.TIME

    def as_text(self) -> str:
        names, answer = self.names, self.answer
        if answer.first_slow is not None:
            worse = (
                f"build that {self.metric.predicate(None)}" if self.metric.label else "slow build"
            )
            verdict = f"{names[answer.first_slow]} is the first {worse}"
        else:
            suspects = " or ".join(names[each] for each in answer.suspects)
            verdict = f"undecided: {answer.reason}{f'; it may be {suspects}' if suspects else ''}"
        if answer.last_good is not None:
            verdict += f"; {names[answer.last_good]} is good"
        rows = (
            [
                names[each.new],
                "itself" if each.ref == each.new else names[each.ref],
                self.metric.change(each.ratio) if each.ratio else "",
                self.metric.words[0] if is_more else each.showing,
                each.reason or str(run),
            ]
            for each, run in self.trials
            for is_more in [each.showing is Showing.SLOW and self.metric is Metric.MEMORY]
        )
        table = text_table(["build", "against", "change", "result", "run"], rows)
        return f"{paragraph(verdict)}\n\n{table}\n"

    def as_json(self) -> str:
        names: dict[int | None, str] = dict(enumerate(self.names))
        name, answer = names.get, self.answer
        trials = [
            {
                "build": name(each.new), "against": name(each.ref), "result": each.showing,
                "ratio": each.ratio, "reason": each.reason, "run": str(run),
            }
            for each, run in self.trials
        ]  # fmt: skip
        found = {
            "first_slow": name(answer.first_slow),
            "last_good": name(answer.last_good),
            "suspects": list(map(name, answer.suspects)),
            "reason": answer.reason,
        }
        return (
            json.dumps({"format": 1, "metric": self.metric, **found, "trials": trials}, indent=2)
            + "\n"
        )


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
    trials = Trials(run, cases, builds, resources, display)
    names = [secrets.hidden(build.name) for build in builds]
    slow = summary.manifest.new
    own = (slow.environment, f"{slow.build.library}=={slow.build.version}", slow.provenance[-10:])
    likely = next((names.index(each) for each in own if each in names), None)
    search = Search(len(builds), trials.measure, likely)
    answer = search.run()
    metric = next(iter(cases.values())).case.metric
    return Bisection(names, answer, list(zip(search.trials, trials.made, strict=True)), metric)
