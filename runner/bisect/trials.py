"""The cases and builds of a bisection, and one comparison of two builds."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from runner.analysis.errors import UserError
from runner.analysis.findings.finding import Kind
from runner.analysis.reports.summary import Summary
from runner.analysis.text.secrets import hidden
from runner.analysis.verdicts.results import Result
from runner.bisect.search import Showing, Trial, showing
from runner.comparison.comparison import compare
from runner.comparison.display import Display
from runner.comparison.earlier_runs import settings_again
from runner.envs.build import requirements
from runner.envs.build.checkout import PREFIX, Checkout
from runner.envs.build.compiling import BuildOptions
from runner.envs.build.kept_builds import KeptBuilds
from runner.envs.build.revision import Repository
from runner.envs.build.whole_build import Say
from runner.envs.environment import home, portable
from runner.envs.find import find
from runner.envs.tools import uv
from runner.settings import Resources

_MOST_CASES = 5


@dataclass(frozen=True)
class Candidate:
    """`make` builds it if need be, and gives it as `runner e2e` takes it."""

    name: str
    make: Callable[[], str]


def listed_builds(specs: Sequence[str]) -> list[Candidate]:
    """A mistyped name is an error now, and not a skipped build later."""
    return [candidate for each in specs for candidate in _candidates(each)]


def _candidates(spec: str) -> list[Candidate]:
    """`git:A..B` stands for each commit of that range."""
    if not spec.startswith(PREFIX):
        (requirements.parse if requirements.is_requirement(spec) else find)(spec)
        return [Candidate(spec, partial(portable, spec))]
    checkout, (first, dots, last) = Checkout.here(), spec.removeprefix(PREFIX).partition("..")
    if not dots:
        return [Candidate(spec, partial(str, PREFIX + (first and checkout.commit(first))))]
    commits = checkout.commits(first, last or "HEAD")
    return [Candidate(PREFIX + each[:10], partial(str, PREFIX + each)) for each in commits]


def git_builds(
    url: str, span: str, python: str | None, options: BuildOptions, say: Say
) -> list[Candidate]:
    first, dots, last = span.partition("..")
    if not (first and dots):
        raise UserError(f"with --repo, give one range such as v2.1.0..main, not {span!r}")
    repository = Repository(url)
    kept = KeptBuilds(home() / "commits", "bisect", python or uv.OWN_PYTHON, say)

    def make(commit: str) -> str:
        return str(kept.commit(repository, commit, options).prefix)

    commits = repository.commits(first, last or "HEAD")
    return [Candidate(each[:10], partial(make, each)) for each in commits]


def chosen_cases(summary: Summary, finding: int | None, ids: Sequence[str]) -> dict[str, Result]:
    """The given cases, or those of a finding that show it best."""
    if ids:
        results = summary.results + summary.hunted
        matches = {each: [r for r in results if r.case.id.startswith(each)] for each in ids}
        for each, found in matches.items():
            if len(found) != 1:
                count = len(found) or "no"
                raise UserError(f"the run has {count} cases whose id starts with {each!r}")
        return {found[0].case.id: found[0] for found in matches.values()}
    number, findings = finding or 1, summary.findings
    if number > len(findings) or findings[number - 1].kind is Kind.FASTER:
        raise UserError(
            f"finding {number} of {summary.run.folder} is no regression; name cases with --case"
        )
    best = sorted(findings[number - 1].results, key=lambda r: -r.ratio.low if r.ratio else 0)
    return {each.case.id: each for each in best[:_MOST_CASES]}


@dataclass
class Trials:
    """Each is a run of its own, in a folder under `resources.out`."""

    run: Path
    cases: dict[str, Result]
    builds: Sequence[Candidate]
    resources: Resources
    display: Display
    made: list[Path] = field(default_factory=list)

    def measure(self, ref: int, new: int) -> Trial:
        assert self.resources.out
        before, after = self.builds[ref], self.builds[new]
        self.display.say(f"trying {after.name} against {before.name}")
        self.made.append(self.resources.out / str(len(self.made) + 1))
        try:
            settings = settings_again(self.run, list(self.cases), before.make(), after.make())
            settings = settings.but(hunt=False, accepted=())
            outcome = compare(settings, replace(self.resources, out=self.made[-1]), self.display)
            if outcome.stopped_by:
                raise outcome.stopped_by
        except UserError as error:
            self.display.warn(f"skipping {after.name}: {error}")
            return Trial(ref, new, Showing.SKIPPED, reason=hidden(str(error)).splitlines()[0])
        results = outcome.summary.results
        ratios = [each.ratio.value for each in results if each.ratio]
        shown, reason = showing(results, self.cases)
        if shown is Showing.GOOD and (mishaps := outcome.summary.gate.mishaps):
            shown, reason = Showing.UNDECIDED, mishaps[0]
        return Trial(ref, new, shown, statistics.geometric_mean(ratios) if ratios else None, reason)
