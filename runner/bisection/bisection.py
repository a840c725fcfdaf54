"""A whole bisection: for each target, a search among releases or commits, or both in turn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from runner.analysis.errors import UserError
from runner.analysis.findings.summary import Summary
from runner.analysis.runs import run_folder
from runner.analysis.runs.metrics import Metric
from runner.analysis.text import secrets
from runner.bisection.candidates import Builds, Candidate
from runner.bisection.search import BuildTrial, Conclusion, Search
from runner.bisection.targets import MOST_TARGETS, Target
from runner.bisection.trials import TrialRuns
from runner.comparison.display import Display
from runner.comparison.earlier_runs import settings_again
from runner.comparison.recording import unused_folder
from runner.envs.tools.git import Commit
from runner.settings import Resources


@dataclass(frozen=True)
class Searched:
    """One list of builds. `commit` is the first slow one, if it is a commit."""

    names: list[str]
    conclusion: Conclusion
    trials: list[BuildTrial]
    commit: Commit | None = None

    def name(self, build: int | None) -> str | None:
        return None if build is None else self.names[build]


@dataclass(frozen=True)
class Answer:
    """`searches` go from the coarse to the fine. `gap` says why no finer one was made."""

    target: Target
    searches: list[Searched]
    gap: str = ""

    @property
    def metric(self) -> Metric:
        return next(iter(self.target.cases.values())).case.metric

    @property
    def finest(self) -> Searched:
        return self.searches[-1]


@dataclass(frozen=True)
class Bisection:
    """`left` counts the targets that were not searched for."""

    summary: Summary
    answers: list[Answer]
    left: int


def bisect(
    summary: Summary,
    targets: Sequence[Target],
    builds: Builds,
    resources: Resources,
    display: Display,
) -> Bisection:
    if len(listed := builds.first) < 2:
        raise UserError("give two builds or more, oldest first")
    if resources.out:
        run_folder.check_unused(resources.out)
    run: Path = summary.run.folder
    # A secret that is not given is an error now, and not a skipped build later.
    settings_again(run, list(targets[0].cases), listed[0].name, listed[1].name)
    runs = TrialRuns(run, replace(resources, out=resources.out or unused_folder()), display)
    answers = []
    for target in targets[:MOST_TARGETS]:
        answer = Answer(target, [coarse := _searched(summary, runs, target, listed)])
        good, slow = coarse.conclusion.last_good, coarse.conclusion.first_slow
        if builds.between and good is not None and slow is not None:
            try:
                commits = builds.between(listed[good], listed[slow])
                answer.searches.append(_searched(summary, runs, target, commits))
            except UserError as error:
                answer = replace(answer, gap=secrets.hidden(str(error)))
        if target.cause and targets[1:]:
            found = answer.finest.name(answer.finest.conclusion.first_slow)
            display.say(f"cause {target.cause}: {found or 'undecided'}")
        answers.append(answer)
    return Bisection(summary, answers, len(targets[MOST_TARGETS:]))


def _searched(
    summary: Summary, runs: TrialRuns, target: Target, builds: Sequence[Candidate]
) -> Searched:
    names, slow = [secrets.hidden(build.name) for build in builds], summary.manifest.new
    own = (slow.environment, f"{slow.build.library}=={slow.build.version}", slow.provenance[-10:])
    likely = next((names.index(name) for name in own if name in names), None)
    search = Search(len(builds), lambda *pair: runs.measure(target.cases, builds, *pair), likely)
    found = search.run()
    commit = None if found.first_slow is None else builds[found.first_slow].describe()
    return Searched(names, found, search.trials, commit)
